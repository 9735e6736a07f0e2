"""The local clock that periods follow: the zone given, or else the offsets that the data carries."""

from bisect import bisect_right
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np

from feeds.batch import NO_ZONE, Ints, Offsets
from feeds.daylight import offset_changes
from feeds.periods import (
    DAY_SECONDS,
    HOUR,
    HOUR_SECONDS,
    QUARTER_SECONDS,
    floor_to_period,
    from_seconds,
    in_zone,
    to_seconds,
)


@dataclass
class Clock:
    """Times are seconds since 1970: instants, or the data's own wall time if it names no zone and none is given."""

    period: timedelta = HOUR
    zone: ZoneInfo | None = None
    timeless: bool = False  # the counts have no times, and only follow one another
    changes: list[tuple[int, int]] = field(default_factory=list)  # from when each offset holds; the first always has
    last_used: dict[int, int] = field(default_factory=dict)  # each offset's latest time

    @property
    def zoneless(self) -> bool:
        return self.timeless or (not self.zone and bool(self.changes) and self.changes[0][1] == NO_ZONE)

    def shown(self, time: int) -> datetime | None:
        if self.zoneless:
            return None if self.timeless else from_seconds(time, None)
        changes = self._changes(time, time)
        return from_seconds(time, changes[bisect_right(changes, (time, NO_ZONE), 1) - 1][1])

    def seconds(self, time: datetime) -> int:
        """The inverse of `shown`. A time without an offset is on this clock, and so is any where the data has none."""
        if time.tzinfo and not self.zoneless:
            return to_seconds(time)[0]
        if self.zone:
            return to_seconds(in_zone(time, self.zone))[0]
        wall = to_seconds(time.replace(tzinfo=None))[0]
        return wall - self.offsets_at(wall - self.offsets_at(np.array([wall]))).item()

    def offsets_at(self, times: Ints) -> Ints:
        if not len(times):
            return times
        since, offsets = np.array(self._changes(int(times.min()), int(times.max()))).T
        found: Ints = offsets[np.searchsorted(since[1:], times, "right")]
        return found

    def edges(self, first: int, last: int) -> Ints:
        """The starts of the periods from the one that holds `first` to the one that holds `last`, then its end."""
        length = int(self.period.total_seconds())
        low, high = first - length - DAY_SECONDS, last + length + DAY_SECONDS
        changes = self._changes(low, high)
        bounds = [low, *(min(max(since, low), high) for since, _ in changes[1:]), high]
        grids = [
            np.arange(floor_to_period(start + offset - 1, self.period) + length - offset, end, length)
            for start, end, (_, offset) in zip(bounds, bounds[1:], changes, strict=False)
        ]
        edges = np.concatenate(grids)
        if len(changes) > 1 and self.period > HOUR:
            # A doubled hour makes two hours, but only lengthens a longer period. A skipped one may hold its start.
            edges = np.union1d(edges, bounds[1:-1])
            walls = np.maximum.accumulate(floor_to_period(edges + self.offsets_at(edges), self.period))
            edges = edges[np.diff(walls, prepend=walls[0] - 1) > 0]
        return edges[np.searchsorted(edges, first, "right") - 1 : np.searchsorted(edges, last, "right") + 1]

    def learn(self, seen: Offsets, fixed: tuple[int, int] | None) -> None:
        """Take up the data's offsets outside the `fixed` stretch, within which periods must stay as they are."""
        if self.zone or self.zoneless or not len(seen.time):
            return
        time, offset = (
            seen.time,
            np.where(seen.offset == NO_ZONE, NO_ZONE, seen.offset // QUARTER_SECONDS * QUARTER_SECONDS),
        )
        kinds, places = np.unique(offset, return_inverse=True)
        main = self.changes[0][1] if self.changes else int(kinds[np.bincount(places, seen.weight).argmax()])
        if main == NO_ZONE:
            self.changes = [(int(time[0]), NO_ZONE)]
            return
        # Servers in several zones share the hours of the busiest.
        usable = ((offset - main) % HOUR_SECONDS == 0) & (offset != NO_ZONE)
        if fixed and self.changes and (older := usable & (time < fixed[0])).any():
            earlier = Clock(self.period)
            earlier.learn(Offsets(time[older], offset[older], seen.weight[older]), None)
            self.changes = [*earlier.changes, (fixed[0], self.changes[0][1]), *self.changes[1:]]
        if fixed and self.changes:
            usable &= time >= fixed[1]
        time, offset = time[usable], offset[usable]
        if not self.changes:
            first_day = offset[time < time[0] + DAY_SECONDS]
            self.changes = [(int(time[0]), main if offset[0] == main or _interleaved(first_day) else int(offset[0]))]
        self._follow(time, offset)

    def relearned(self, sure: Ints, seen: Offsets) -> Clock:
        """The clock that `seen` would have given, had it come together with the data that this one is `sure` of."""
        times = np.append(sure, [since for since, _ in self.changes])
        old = times, self.offsets_at(times), np.ones_like(times)
        time, offset, weight = map(np.concatenate, zip(old, seen, strict=True))
        order, clock = time.argsort(kind="stable"), Clock(self.period)
        clock.learn(Offsets(time[order], offset[order], weight[order]), None)
        return clock

    def _follow(self, time: Ints, offset: Ints) -> None:
        """An offset gives way once it goes out of use, so that servers in two zones do not flap the clock."""
        place = 0
        while len(others := np.flatnonzero(offset[place:] != (current := self.changes[-1][1])) + place):
            uses = np.append(time[offset == current], 1 << 62)
            free = others[uses[np.searchsorted(uses, time[others])] >= time[others] + DAY_SECONDS]
            if not len(free):
                break
            place, start, new = int(free[0]), time.item(free[0]), offset.item(free[0])
            if min(self.last_used.get(each, -(1 << 62)) for each in (current, new)) > start - DAY_SECONDS:
                break
            # Clocks change on the hour, however long after it the first line comes.
            self.changes.append((max(start - (start + new) % HOUR_SECONDS, self.changes[-1][0] + 1), new))
        self.last_used |= {each: int(time[offset == each][-1]) for each in np.unique(offset).tolist()}

    def _changes(self, first: int, last: int) -> list[tuple[int, int]]:
        if self.zone and not self.timeless:
            changes = offset_changes(self.zone, first, last)
            return [(since, offset - offset % QUARTER_SECONDS) for since, offset in changes]
        return [(first, 0)] if self.zoneless or not self.changes else self.changes


def _interleaved(offsets: Ints) -> bool:
    return bool(np.count_nonzero(np.diff(offsets)) > 1)
