"""The stretch of the past that --since and --until choose."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from monitor.formatting import format_time
lazy from feeds.table import CountTable


@dataclass(frozen=True)
class TimeRange:
    """From `since`, and before `until`. A duration counts back from the end of the data."""

    since: datetime | timedelta | None = None
    until: datetime | timedelta | None = None

    def __bool__(self) -> bool:
        return self.since is not None or self.until is not None

    @property
    def is_relative(self) -> bool:
        return isinstance(self.since, timedelta) or isinstance(self.until, timedelta)

    def bounds(self, end: datetime | None) -> tuple[datetime | None, datetime | None]:
        """As times, given where the data ends."""
        since, until = (
            _known(end) - each if isinstance(each, timedelta) else each for each in (self.since, self.until)
        )
        return since, until

    def holds(self, time: datetime | None, end: datetime | None = None) -> bool:
        since, until = self.bounds(end)
        return not (since and is_before(time, since)) and (until is None or is_before(time, until))

    def periods(self, table: CountTable) -> range:
        """The indexes of those that start within it."""
        if not (self and table.begun):
            return range(table.begun)
        since, until = self.bounds(_known(end_of(table)))
        starts = table.edges[: table.begun]
        first = starts.searchsorted(table.clock.seconds(since)) if since else 0
        return range(first, starts.searchsorted(table.clock.seconds(until)) if until else table.begun)


def end_of(table: CountTable) -> datetime | None:
    """Periods longer than an hour follow the wall clock, so a duration is counted back on that."""
    end = table.time(table.begun)
    return end.replace(tzinfo=None) if end and table.period > timedelta(hours=1) else end


def nothing_in_range(table: CountTable) -> ValueError:
    if not table.begun:
        return ValueError("there are no counts to show")
    first, last = format_time(table.time(0)), format_time(table.time(table.begun - 1))
    return ValueError(f"there is nothing between --since and --until: the data runs from {first} to {last}")


def is_before(time: datetime | None, limit: datetime) -> bool:
    """A time without an offset is read on the other's clock."""
    time = _known(time)
    return time < limit if time.tzinfo and limit.tzinfo else time.replace(tzinfo=None) < limit.replace(tzinfo=None)


def _known(time: datetime | None) -> datetime:
    if time is None:
        raise ValueError("these counts have no times, so they cannot be cut at a date")
    return time
