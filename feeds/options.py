"""What the user chose about how sources are read."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Literal
from zoneinfo import ZoneInfo

Metric = Literal["pages", "visitors", "requests", "errors"]


@dataclass(frozen=True, kw_only=True)
class FeedOptions:
    """The command's reading options, under the same names."""

    every: timedelta | None = None  # an hour, or a count file's own coarser step
    tz: ZoneInfo | None = None  # the zone shown, and the zone of times without one

    # Count files
    column: str | None = None
    day_first: bool | None = None  # False for --month-first
    gaps: Literal["zero", "unknown"] | None = None
    sum: bool = False
    by: str | None = None

    # Access logs
    metric: Metric = "pages"
    path: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    host: tuple[str, ...] = ()
    exclude_client: tuple[str, ...] = ()
    pattern: str | None = None
