"""One thing that went wrong, as every output shows it."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

Kind = Literal["spike", "drop", "silence", "failing", "slow", "flood", "blind"]
Severity = Literal["critical", "warning", "note"]

FIELDS = (
    *("id", "kind", "severity", "where", "start", "end", "raised", "observed", "usual"),
    *("lost", "lost_low", "lost_high", "message", "cause"),
)


@dataclass(frozen=True, slots=True, kw_only=True)
class Incident:
    """An incident as it stands. Its id stays the same while its kind, place and figures may change."""

    id: str  # the same on every run over the same lines
    kind: Kind
    severity: Severity  # nobody is told of a note
    where: str = ""  # a host, a section, a referrer or a key; empty for the whole site
    start: datetime | None = None  # None for counts with no time
    end: datetime | None = None  # None while it lasts
    raised: datetime | None = None  # when the lines so far first showed it
    observed: int | None = None  # the count during it
    usual: float | None = None  # and what would have been usual
    lost: float | None = None  # the page views that it cost; negative for a gain
    lost_low: float | None = None
    lost_high: float | None = None
    message: str = ""
    cause: str = ""

    unit: str = "page views"  # what `lost` counts
    key: int = 0  # the id of its place in the table of counts
    statuses: dict[int, int] = field(default_factory=dict)  # how many visitors got each failing status
    address: str = field(default="", compare=False)  # of a lone client: for the terminal, and never stored or sent
    over: bool = False  # it has ended; only counts with no time need this, since they have no `end`

    @property
    def changes_counts(self) -> bool:
        return self.kind not in ("slow", "flood", "blind")

    @property
    def is_open(self) -> bool:
        return self.end is None and not self.over
