"""Every period of one series, with running totals, so that any stretch can be drawn at the same cost."""

import bisect
import copy
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from feeds.batch import Ints
from feeds.observation import Observation
from monitor.bayes.poisson import Floats
from monitor.reading import Reading


@dataclass(slots=True)
class ShownPeriod:
    """A reading, with its count and hours as since corrected."""

    reading: Reading
    start: int  # in the seconds of the table of counts
    end: int
    count: int | None
    hours: float
    true_rate: float | None = None  # known only to the simulator

    @property
    def foreseen(self) -> bool:
        """Whether there is a forecast to set the count against. The prior's alone may be a billion visits."""
        return self.reading.informed and self.count is not None


class Trace(NamedTuple):
    """What was seen and expected at several positions, which are counted in periods. NaN is unknown."""

    positions: Floats
    seen: Floats
    low: Floats
    high: Floats
    usual: Floats


class SeriesHistory:
    """Finished periods, then running ones, under one index. The player adds to it, and the screen reads snapshots."""

    def __init__(self, level: float) -> None:
        self.level = level  # of the intervals in the totals
        self.finished = 0  # the number of finished periods
        self.running: Sequence[ShownPeriod] = ()
        self.first_known: int | None = None
        self._periods: list[ShownPeriod] = []
        # Row i sums the periods before i: visits and their hours, then the bounds, the usual count and their hours.
        self._totals = np.zeros((1024, 6))

    def __len__(self) -> int:
        return self.finished + len(self.running)

    def __getitem__(self, index: int) -> ShownPeriod:
        return self._periods[index] if index < self.finished else self.running[index - self.finished]

    def snapshot(self, running: Sequence[ShownPeriod]) -> Self:
        """It shares the periods and totals, and never looks at those that are added later."""
        snapshot = copy.copy(self)
        snapshot.running = running
        return snapshot

    def append(self, period: ShownPeriod) -> None:
        if self.first_known is None and period.count is not None:
            self.first_known = self.finished
        self._periods.append(period)
        self.finished += 1
        if self.finished == len(self._totals):
            self._totals = np.pad(self._totals, ((0, self.finished), (0, 0)))
        reading = period.reading
        expected = (*reading.forecast.interval(self.level), reading.usual, period.hours) if period.foreseen else [0] * 4
        self._totals[self.finished] = self._totals[self.finished - 1] + np.array([*_seen(period), *expected], float)

    def correct(self, start: int, observation: Observation) -> None:
        """A period from before the first one seen has no place here, and is left out."""
        index = self.index_at(start)
        if index < self.finished and (period := self[index]).start == start:
            before = _seen(period)
            period.count, period.hours = observation.count, observation.hours
            self._totals = self._totals.copy()  # the screen may be drawing from the old ones
            self._totals[index + 1 :, :2] += np.subtract(_seen(period), before)

    def index_at(self, time: int) -> int:
        """Of the period that holds this time, or else of the nearest."""
        return max(bisect.bisect_right(range(len(self)), time, key=lambda index: self[index].start) - 1, 0)

    def seconds_at(self, positions: Floats) -> Floats:
        """The times at those positions, which are counted in periods."""
        indexes = positions.astype(int).clip(0, len(self) - 1)
        starts, ends = np.array([(self[index].start, self[index].end) for index in indexes.tolist()]).T
        seconds: Floats = starts + (positions - indexes) * (ends - starts)
        return seconds

    def averages(self, edges: Ints, per_hours: float) -> Trace:
        """Of the finished periods between each edge and the next, as counts in that many hours."""
        visits, hours, *expected, expected_hours = np.diff(self._totals[edges], axis=0).T
        hours, expected_hours = (np.where(each > 1e-6, each / per_hours, np.nan) for each in (hours, expected_hours))
        return Trace((edges[:-1] + edges[1:]) / 2, visits / hours, *(each / expected_hours for each in expected))

    def frequencies(self) -> Counter[int]:
        """How many whole periods had each count."""
        finished = self._periods[: self.finished]
        return Counter(each.count for each in finished if each.count is not None and each.reading.whole)


def _seen(period: ShownPeriod) -> tuple[int, float]:
    return (0, 0.0) if period.count is None else (period.count, period.hours)
