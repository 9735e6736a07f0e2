"""Daylight saving: when a zone changes its offset, and which instant a time on its wall clock means."""

from datetime import UTC, datetime
from functools import cache
from itertools import pairwise
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np

from feeds.batch import Ints, Mask, Stretch
from feeds.periods import DAY_SECONDS, WEEK_SECONDS, from_seconds

# One zone for each widely used rule. North America changes at the same local hour in every zone; Europe does not.
_COMMON_ZONES = (
    *("America/New_York", "Europe/London", "Europe/Berlin", "Europe/Athens", "Australia/Sydney", "Pacific/Auckland"),
    *("America/Mexico_City", "America/Santiago", "America/Sao_Paulo", "Asia/Jerusalem", "Africa/Cairo"),
)
_YEARS = range(1800, 2400)  # a time outside these keeps the nearest offset


class Instants(NamedTuple):
    time: Ints
    skipped: Mask  # the clock never showed this time, so it is read with the offset from before the change
    doubled: Mask  # the clock showed it twice


def offset_changes(zone: ZoneInfo, first: int, last: int) -> list[tuple[int, int]]:
    """From when each offset holds, over at least that stretch. The first holds before its time too."""
    years = [min(max(1970 + time // 31_556_952, _YEARS[0]), _YEARS[-1]) for time in (first - WEEK_SECONDS, last)]
    changes = [*_changes_in(year, zone) for year in range(years[0], years[1] + 2)]
    start = _new_year(years[0])
    return [(start, _offset(start, zone)), *changes]


def to_instants(wall: Ints, zone: ZoneInfo, second_pass: Mask | None = None) -> Instants:
    """Times on the zone's wall clock, in seconds since 1970. A doubled one is its first pass unless marked."""
    since, offsets = np.array(offset_changes(zone, int(wall.min(initial=1 << 31)), int(wall.max(initial=0)))).T
    before, after = since[1:] + offsets[:-1], since[1:] + offsets[1:]
    early, late = (offsets[np.searchsorted(pick(before, after), wall, "right")] for pick in (np.maximum, np.minimum))
    doubled = late < early
    chosen = early if second_pass is None else np.where(doubled & second_pass, late, early)
    return Instants(wall - chosen, late > early, doubled)


def common_changes(first: int, last: int, *, skipped: bool) -> list[Stretch]:
    """The wall-clock stretches that some widely used zone skips, or else doubles. Only data can tell where it was."""
    stretches = set()
    for name in _COMMON_ZONES:
        changes = offset_changes(ZoneInfo(name), first, last)
        for (_, before), (since, after) in pairwise(changes):
            if (after > before) == skipped:
                stretches.add((since + min(before, after), since + max(before, after)))
    return sorted((start, end) for start, end in stretches if end > first and start < last)


@cache
def _changes_in(year: int, zone: ZoneInfo) -> list[tuple[int, int]]:
    changes, end = [], _new_year(year + 1)
    for start in range(_new_year(year), end, 10 * DAY_SECONDS):
        low, high = start, min(start + 10 * DAY_SECONDS, end)
        if (before := _offset(low, zone)) != (after := _offset(high, zone)):
            while high - low > 1:
                middle = (low + high) // 2
                low, high = (middle, high) if _offset(middle, zone) == before else (low, middle)
            changes.append((high, after))
    return changes


def _new_year(year: int) -> int:
    return int(datetime(year, 1, 1, tzinfo=UTC).timestamp())


def _offset(time: int, zone: ZoneInfo) -> int:
    offset = from_seconds(time, 0).astimezone(zone).utcoffset()
    return int(offset.total_seconds()) if offset else 0
