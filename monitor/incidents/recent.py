"""The counts of the latest minutes, and what was usual in them, for as far back as a case may reach."""

from typing import NamedTuple

import numpy as np
from msgspec import Struct, field

from feeds.batch import DENIED, FAILED, LOG_METRICS, MACHINES, Ints, Keyed, Rows, changes, summed
from feeds.periods import HOUR_SECONDS
from monitor.bayes.poisson import Floats

LEAD = -1  # in place of a key, for the rate of all requests where they lead
_MANY_PARTS = 48
_MANY_ROWS = 20_000
_RING = 240  # minutes
_CLEAR = 2.0  # nats


class Due(NamedTuple):
    """A stretch of known time, with the usual visitors an hour at the site and at each host that has a model."""

    start: int
    end: int
    rates: dict[int, float]
    excess: dict[int, float]  # the variance of each rate, over its square


class Turn(NamedTuple):
    """The minute at which traffic changed, and what it adds to an incident's figures to count from or up to it."""

    time: int
    views: int
    usual: float  # visitors


class Recent(Struct):
    rows: list[Rows] = field(default_factory=list)  # in order of time
    due: list[Due] = field(default_factory=list)
    # The visitors and views of the keys that have models, in a ring of the latest minutes.
    rings: dict[int, Ints] = field(default_factory=dict)

    def add(self, rows: Rows, due: Due) -> None:
        if self.due and self.due[-1].end > due.start:  # these minutes passed for silent, and are judged again
            self.rows = [self.between(-(1 << 62), due.start)]
            self.due = [each._replace(end=min(each.end, due.start)) for each in self.due if each.start < due.start]
        self.rows.append(rows)
        if self.due and self.due[-1].end == due.start and self.due[-1].rates == due.rates:
            due = due._replace(start=self.due.pop().start)
        self.due.append(due)

    def keep_minutes(self, key: int, start: int, counts: Floats) -> None:
        if key not in self.rings:
            self.rings[key] = np.zeros((2, _RING), np.int64)
        minutes = np.arange(start // 60, start // 60 + counts.shape[1])
        self.rings[key][:, minutes[-_RING:] % _RING] = counts[:, -_RING:]

    def turn(self, key: int, near: int, ratio: float, earliest: int, now: int, sign: int) -> Turn | None:
        """When, within an hour of `near`, traffic most likely became (1) or ceased to be (-1) that many times usual."""
        first, last = max(near - HOUR_SECONDS, earliest, now - 60 * _RING), min(near + HOUR_SECONDS, now)
        if key not in self.rings or not first <= near <= last:
            return None
        times = np.arange(first, last, 60)
        usual = np.zeros(len(times))
        for each in self.due:
            usual[(each.start <= times) & (times < each.end)] = each.rates.get(key, 0.0) / 60
        visitors, views = self.rings[key][:, times // 60 % _RING] * (usual > 0)
        evidence = visitors * np.log(ratio) - usual * (ratio - 1.0)
        sums = np.pad(np.cumsum([evidence, views, usual], axis=1), ((0, 0), (1, 0)))
        best = int(np.argmin(sign * sums[0]))
        nats, more_views, more_usual = (sign * (sums[:, (near - first) // 60] - sums[:, best])).tolist()
        return Turn(first + 60 * best, round(more_views), more_usual) if nats > _CLEAR else None

    def between(self, start: int, end: int) -> Rows:
        self.rows = [rows := Rows.joined(self.rows or [Rows.empty(len(LOG_METRICS))])]
        return rows.between(start, end)

    def totals(self, start: int, end: int) -> Keyed:
        """Exact between any two of the times that `merge` was given, or later ones."""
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

    @property
    def is_bulky(self) -> bool:
        return len(self.rows) > _MANY_PARTS or sum(len(each.time) for each in self.rows) > _MANY_ROWS

    def forget(self, first: int, now: int) -> None:
        self.due = [each for each in self.due if each.end > min(first, now - 60 * _RING)]
        self.rows = [each for each in self.rows if len(each.time) and each.time.item(-1) >= first]

    def merge(self, times: Ints, now: int, suspects: Ints, followed: Ints | None) -> None:
        """Sum the rows between these times, save the suspects' failures. If many are left, keep only what matters."""
        rows, times = self.between(int(times.min(initial=now)), now), np.unique(times)
        apart = rows.values[:, FAILED] > 0
        apart[apart] = np.isin(rows.key[apart], suspects)
        time = np.where(apart, rows.time, times[times.searchsorted(rows.time, "right") - 1])
        # Small numbers are sorted by radix, which makes this several times as quick as `lexsort`.
        order, minutes = np.argsort(rows.key), (time - time.min(initial=now)) // 60
        order = order[np.argsort(minutes.astype(np.min_scalar_type(minutes.max(initial=0)))[order], kind="stable")]
        time, key = time[order], rows.key[order]
        starts = changes(time) | changes(key)
        rows = Rows(time[starts], key[starts], summed(order, starts, rows.values))
        if followed is not None and len(rows.key) > _MANY_ROWS:
            harm = rows.values[:, FAILED] | rows.values[:, DENIED] | rows.values[:, MACHINES]
            rows = rows.take((harm != 0) | (followed.take(followed.searchsorted(rows.key), mode="clip") == rows.key))
        self.rows = [rows]
