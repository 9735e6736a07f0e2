"""Every period of one series, with running totals, so that any stretch can be drawn at the same cost."""

import bisect
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from feeds.batch import Ints
from feeds.observation import Observation
from monitor.bayes.poisson import Floats
from monitor.reading import Reading


@dataclass(slots=True, init=False)
class ShownPeriod:
    """A reading, with its count as since corrected, and the interval that was expected."""

    reading: Reading
    start: int  # in the seconds of the table of counts
    end: int
    count: int | None
    hours: float
    true_rate: float | None  # known only to the simulator
    _level: float
    _interval: tuple[int, int]

    def __init__(self, reading: Reading, start: int, end: int, level: float, true_rate: float | None = None) -> None:
        self.reading, self.start, self.end, self.true_rate = reading, start, end, true_rate
        self.count, self.hours = reading.count, reading.hours
        self._level, self._interval = level, reading.forecast.interval(level)

    @property
    def foreseen(self) -> bool:
        """Whether there is a forecast to set the count against. The prior's alone may be a billion visits."""
        return self.reading.informed and self.count is not None

    def expected(self, level: float) -> tuple[int, int]:
        if level != self._level:
            self._level, self._interval = level, self.reading.forecast.interval(level)
        return self._interval


class Rates(NamedTuple):
    """Visits an hour in each of several stretches, NaN where unknown."""

    seen: Floats
    low: Floats
    high: Floats
    usual: Floats


class SeriesHistory:
    """Finished periods, then running ones, under one index."""

    def __init__(self, level: float, periods: Iterable[ShownPeriod] = ()) -> None:
        self.level = level  # of the intervals in the totals
        self.finished: list[ShownPeriod] = []
        self.running: list[ShownPeriod] = []
        self.first_known: int | None = None
        self.frequencies: Counter[int] = Counter()  # of the counts of whole periods
        # Row i sums the periods before i: visits and their hours, then the bounds, the usual count and their hours.
        self._totals = np.zeros((1024, 6))
        self.extend(periods)

    def __len__(self) -> int:
        return len(self.finished) + len(self.running)

    def __getitem__(self, index: int) -> ShownPeriod:
        done = len(self.finished)
        return self.finished[index] if index < done else self.running[index - done]

    def extend(self, periods: Iterable[ShownPeriod]) -> None:
        start, rows = len(self.finished), []
        for index, period in enumerate(periods, start):
            self.finished.append(period)
            self._tally(period, 1)
            if self.first_known is None and period.count is not None:
                self.first_known = index
            foreseen = (*period.expected(self.level), period.reading.usual, period.hours)
            rows.append((*_visits_and_hours(period), *(foreseen if period.foreseen else (0, 0, 0, 0))))
        if not rows:
            return
        end = len(self.finished)
        if end >= len(self._totals):
            self._totals = np.pad(self._totals, ((0, end), (0, 0)))
        self._totals[start + 1 : end + 1] = self._totals[start] + np.cumsum(np.array(rows, float), axis=0)

    def correct(self, start: int, observation: Observation) -> None:
        """A period from before the first one seen has no place here, and is left out."""
        index = self.index_at(start)
        if index >= len(self.finished) or (period := self.finished[index]).start != start:
            return
        self._tally(period, -1)
        before = _visits_and_hours(period)
        period.count, period.hours = observation.count, observation.hours
        self._tally(period, 1)
        self._totals[index + 1 :, :2] += np.subtract(_visits_and_hours(period), before)

    def index_at(self, time: int) -> int:
        """Of the period that holds this time, or else of the nearest."""
        return max(bisect.bisect_right(range(len(self)), time, key=lambda index: self[index].start) - 1, 0)

    def seconds_at(self, positions: Floats) -> Floats:
        """The times at those positions, which are counted in periods."""
        indexes = positions.astype(int).clip(0, len(self) - 1)
        starts, ends = np.array([(self[index].start, self[index].end) for index in indexes.tolist()]).T
        seconds: Floats = starts + (positions - indexes) * (ends - starts)
        return seconds

    def rates(self, edges: Ints) -> Rates:
        """The averages of the finished periods between each edge and the next."""
        visits, hours, *foreseen, foreseen_hours = np.diff(self._totals[edges], axis=0).T
        hours, foreseen_hours = (np.where(each > 1e-6, each, np.nan) for each in (hours, foreseen_hours))
        return Rates(visits / hours, *(each / foreseen_hours for each in foreseen))

    def _tally(self, period: ShownPeriod, change: int) -> None:
        if period.count is not None and period.reading.whole:
            self.frequencies[period.count] += change
            if not self.frequencies[period.count]:
                del self.frequencies[period.count]


def _visits_and_hours(period: ShownPeriod) -> tuple[int, float]:
    return (0, 0.0) if period.count is None else (period.count, period.hours)
