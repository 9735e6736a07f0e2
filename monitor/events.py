"""What a pipeline yields, and every output reads."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from feeds.observation import Observation
from monitor.incidents.incident import Incident
from monitor.reading import Reading


@dataclass(frozen=True, slots=True)
class Step:
    """One period of the series that leads. Finished periods come once each, in order."""

    reading: Reading  # its own `alert` is only that series' view: the incidents are the site's
    incidents: Sequence[Incident] = ()  # those that it overlaps, as they then stood, worst first
    start: int = 0  # as the table of counts has it
    true_rate: float | None = None  # known only to the simulator


@dataclass(frozen=True, slots=True)
class Recount:
    """A finished period whose count has since changed."""

    observation: Observation


@dataclass(frozen=True, slots=True, kw_only=True)
class Status:
    """All that the feed has was taken in, and this is how things stand. When following, it comes every second."""

    running: Sequence[Step] = ()  # periods still open, oldest first; they replace the last Status's
    latest: Reading | None = None  # of the last running period, or else of the last finished one
    incidents: Sequence[Incident] = ()  # the open ones, worst first
    changed: Sequence[Incident] = ()  # those that opened, changed or ended since the last Status
    blind: str = ""  # why nothing can be said about now; only when live
    newest: datetime | None = None  # a log's last line, or the end of the last count
    age: timedelta | None = None  # how long ago that was; only when live
    unreadable: int = 0  # lines


type Event = Step | Recount | Status


def steps_of(events: Iterable[Event]) -> Iterator[Step]:
    """Each period once: as it closes, or at the end if it is still open."""
    running: Sequence[Step] = ()
    for event in events:
        if isinstance(event, Step):
            running = ()
            yield event
        elif isinstance(event, Status):
            running = event.running
    yield from running
