"""Stretches of time that are expected to differ: they are shown, not learned from, and their incidents are notes."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Self

from monitor.time_range import is_before


@dataclass(frozen=True, slots=True)
class PlannedEvent:
    """As the user gave it. A time without an offset is on the data's own clock."""

    start: datetime
    end: datetime
    maintenance: bool = False  # failures are expected too
    reason: str = ""
    number: int | None = None  # in the state file

    def cut_short(self, now: datetime) -> Self | None:
        """Ended now, if it is under way."""
        if is_before(now, self.start) or not is_before(now, self.end):
            return None
        return replace(self, end=now.replace(tzinfo=now.tzinfo if self.start.tzinfo else None, microsecond=0))


@dataclass(frozen=True, slots=True)
class Planned:
    """A planned event, in the seconds of the table of counts."""

    start: int
    end: int
    maintenance: bool = False
    reason: str = ""
    number: int | None = None


def planned_events(planned: Iterable[Planned], shown: Callable[[int], datetime | None]) -> list[PlannedEvent]:
    """With their times as the table's clock shows them."""
    spans = ((shown(each.start), shown(each.end), each) for each in planned)
    return [PlannedEvent(start, end, each.maintenance, each.reason) for start, end, each in spans if start and end]
