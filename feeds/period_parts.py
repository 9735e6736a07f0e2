"""The rows of the periods that exports have covered only in part, so that the next export can add the rest."""

from collections.abc import Mapping

import msgspec
import numpy as np

from feeds.batch import SITE, Ints, Rows, Stretch
from feeds.coverage import joined, within
from feeds.feed import Changes
from feeds.packing import pack_rows, unpack_rows
from feeds.table import CountTable

ROWS, _COVERED = "aggregator/parts/rows", "aggregator/parts/covered"
_MOST_PERIODS = 50


class PeriodParts:
    """Rows here have two values: a count, and the seconds that it covers. Where `covered`, an absent row is 0."""

    def __init__(self, stored: Mapping[str, bytes]) -> None:
        self._rows = unpack_rows(stored[ROWS]) if ROWS in stored else Rows.empty(2)
        self._covered = msgspec.json.decode(stored.get(_COVERED, b"[]"), type=list[Stretch])
        self._has_changed = False

    def added_to(self, rows: Rows, covered: list[Stretch], start: int, end: int) -> tuple[Rows, list[Stretch]]:
        """An export's rows and stretches, with the earlier ones between those times that it says nothing of."""
        old = self._rows.take((start <= self._rows.time) & (self._rows.time < end))
        if len(old.time):
            timed = rows.take(rows.values[:, 1] > 0)
            own: Ints = np.column_stack((timed.time, timed.time + timed.values[:, 1]))
            spans = np.vstack((own, (0, 0), *covered))
            starts, ends = spans[spans[:, 0].argsort()].T
            latest = starts.searchsorted(old.time + old.values[:, 1].clip(1)) - 1
            is_replaced = np.maximum.accumulate(ends)[latest] > old.time
            kept = ~np.isin(old.time, old.time[is_replaced & (old.key == SITE)])
            if _is_next_page(old, rows):
                kept |= (cut := old.time == rows.time.min())
                old.values[cut, 1] = 0  # the time is covered once
            rows = Rows.joined([rows, old.take(kept)])
        return rows, joined([*covered, *within(self._covered, start, end)], seam=0)

    def keep(self, rows: Rows, covered: list[Stretch], table: CountTable, taken: Ints) -> None:
        """Once the table has taken those periods from what `added_to` gave."""
        edges, seconds = table.edges, table.seconds
        known = np.flatnonzero(seconds)
        is_part = seconds[known] < np.diff(edges)[known]
        is_part[-1:] = True  # the last may lack some of its keys, or end in an unfinished row
        parts = known[is_part][-_MOST_PERIODS:]
        is_taken = np.isin(parts, taken)
        new, old = _of(rows, covered, edges, parts[is_taken]), _of(self._rows, self._covered, edges, parts[~is_taken])
        self._rows, self._covered, self._has_changed = Rows.joined([old[0], new[0]]), old[1] + new[1], True

    def checkpoints(self) -> Changes:
        has_changed, self._has_changed = self._has_changed, False
        return {ROWS: pack_rows(self._rows), _COVERED: msgspec.json.encode(self._covered)} if has_changed else {}


def _is_next_page(old: Rows, new: Rows) -> bool:
    """Whether they have other keys for the time at which the one ends and the other begins."""
    first = new.time.min(initial=1 << 62)
    ours, theirs = (each.key[(each.time == first) & (each.key != SITE)] for each in (old, new))
    return bool(len(ours) and len(theirs) and not np.isin(ours, theirs).any())


def _of(rows: Rows, covered: list[Stretch], edges: Ints, periods: Ints) -> tuple[Rows, list[Stretch]]:
    stretches = [*within(covered, *edges[index : index + 2].tolist()) for index in periods]
    rows = rows.take(rows.time >= edges[periods].min(initial=edges[-1]))
    return rows.take(np.isin(edges.searchsorted(rows.time, "right") - 1, periods)), stretches
