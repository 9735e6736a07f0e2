"""The counts of the latest minutes, and what was usual in them, for as far back as a case may reach."""

from typing import NamedTuple

import numpy as np
from msgspec import Struct, field

from feeds.batch import DENIED, FAILED, LOG_METRICS, MACHINES, Ints, Rows
from feeds.periods import HOUR_SECONDS
from feeds.table import Keyed

_FEW_ROWS = 300  # are not worth merging
_MANY_ROWS = 5000


class Due(NamedTuple):
    """A stretch of known time, with the usual visitors an hour at the site and at each host that has a model."""

    start: int
    end: int
    rates: dict[int, float]
    excess: dict[int, float]  # the variance of each rate, over its square


class Recent(Struct):
    rows: list[Rows] = field(default_factory=list)
    due: list[Due] = field(default_factory=list)

    def add(self, rows: Rows, due: Due) -> None:
        self.rows.append(rows)
        if self.due and self.due[-1].end == due.start and self.due[-1].rates == due.rates:
            due = due._replace(start=self.due.pop().start)
        self.due.append(due)

    def between(self, start: int, end: int) -> Rows:
        self.rows = [Rows.joined(self.rows or [Rows.empty(len(LOG_METRICS))])]
        return self.rows[0].take((self.rows[0].time >= start) & (self.rows[0].time < end))

    def totals(self, start: int, end: int) -> Keyed:
        """Exact between any two of the times that `shrink` was given, or later ones."""
        _, key, values = self.between(start, end)
        return Keyed.summed(key, values)

    def minutes(self, start: int, end: int) -> float:
        """That were known."""
        return sum(max(min(end, each.end) - max(start, each.start), 0) for each in self.due) / 60

    def usual(self, key: int, start: int, end: int) -> tuple[float, float]:
        """The visitors that were due, and that figure's excess variance."""
        visitors = excess = 0.0
        for each in self.due:
            part = each.rates.get(key, 0.0) * max(min(end, each.end) - max(start, each.start), 0) / HOUR_SECONDS
            visitors, excess = visitors + part, excess + part * each.excess.get(key, 0.0)
        return visitors, excess and excess / visitors

    def shrink(self, times: Ints, fine_from: int, followed: Ints | None = None) -> None:
        """Forget what came before these times, and merge the rows between them, up to `fine_from`."""
        first = min(int(times.min(initial=fine_from)), fine_from)
        self.due = [each for each in self.due if each.end > first]
        rows = self.between(first, 1 << 62)
        if followed is not None and len(rows.time) > _MANY_ROWS:
            rows = rows.take(np.isin(rows.key, followed) | rows.values[:, [FAILED, DENIED, MACHINES]].any(axis=1))
        self.rows = [rows]
        if (old := rows.time < fine_from).sum() > _FEW_ROWS:
            times = np.unique(times)
            time, key, values = rows.take(old)
            time = times[times.searchsorted(time, "right") - 1]
            order = np.lexsort((key, time))
            time, key = time[order], key[order]
            firsts = np.flatnonzero(np.diff(time, prepend=-1) | np.diff(key, prepend=-1))
            merged = Rows(time[firsts], key[firsts], np.add.reduceat(values[order], firsts))
            self.rows = [Rows.joined([merged, rows.take(~old)])]
