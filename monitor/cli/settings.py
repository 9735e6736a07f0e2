"""The options that commands share, as typed values."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from datetime import datetime, timedelta
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from feeds.options import FeedOptions, Metric
from monitor.time_range import TimeRange

if TYPE_CHECKING:  # a dataclass would load a lazy import, and with it numpy
    from feeds.simulator.traffic import Incident
    from monitor.bayes.gamma import Gamma
    from monitor.incidents.incident import Severity
    from monitor.monitor import Model, Sensitivity
    from monitor.planned import PlannedEvent


@dataclass(frozen=True, kw_only=True)
class Settings:
    """An option that is not given, or that the command lacks, has its default here."""

    sources: tuple[str, ...] = ()
    state: Path | None = None
    reading: FeedOptions
    metric: Metric | None = None  # None unless it was typed, since a state file has its own
    cluster: str | None = None

    model: Model = "adaptive"
    prior: Gamma | None = None
    sensitivity: Sensitivity = "normal"
    holidays: str | None = None
    planned: tuple[PlannedEvent, ...] = ()

    level: float = 0.95
    output: Literal["table", "csv", "jsonl"] | None = None
    since: datetime | timedelta | None = None
    until: datetime | timedelta | None = None

    notify: tuple[str, ...] = ()
    exec: tuple[str, ...] = ()
    notify_from: Severity = "warning"

    rate: float | None = None
    average: float = 600
    seed: int | None = None
    spike: tuple[Incident, ...] = ()
    outage: tuple[Incident, ...] = ()
    incident: tuple[Incident, ...] = ()

    @property
    def time_range(self) -> TimeRange:
        return TimeRange(self.since, self.until)


def with_settings(command: Callable[..., None]) -> Callable[..., None]:
    """The command takes the shared options as one `Settings`, and then its own by name."""

    @wraps(command)
    def run(**options: Any) -> None:
        def take(kind: type) -> dict[str, Any]:
            values = {field.name: options.pop(field.name, None) for field in fields(kind)}
            return {name: value for name, value in values.items() if value is not None}

        metric = options.get("metric")
        command(Settings(reading=FeedOptions(**take(FeedOptions)), metric=metric, **take(Settings)), **options)

    return run
