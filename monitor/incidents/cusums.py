"""Page's cumulative sums for every test at every followed place, run over many minutes at once."""

from typing import Self

import numpy as np
from msgspec import Struct

from feeds.batch import Ints, Mask
from feeds.periods import MINUTE_SECONDS
from monitor.bayes.poisson import Floats

_GRAIN = 4096.0  # steps are multiples of one over this, so that sums are exact however minutes are grouped
_RECORD_KEPT = 0.95  # from one day to the next


class Cusums(Struct):
    """A row is a test and a column is a place. While a test has a case open, it sums the evidence of recovery."""

    total: Floats
    since: Ints  # when the total last was zero, which is the most likely time of a change
    held: Mask  # it has crossed its limit, and another place's case explains that
    peak: Floats  # the highest total today, as a part of the test's plain limit
    record: Floats  # and that of the days before, which fades

    @classmethod
    def empty(cls, tests: int, places: int) -> Self:
        total, peak, record = np.zeros((3, tests, places))
        return cls(total, np.zeros(total.shape, np.int64), np.zeros(total.shape, bool), peak, record)

    def run(self, start: int, steps: Floats, limits: Floats, recorded: Floats) -> int:
        """Add each minute's steps, up to the first minute in which a total reaches its limit. Returns how many."""
        # Most totals are zero, and stay so.
        moving = np.nonzero((steps.max(axis=2) > 0) | (self.total > 0))
        before, limits = self.total[moving], limits[moving]
        totals = np.rint(steps[moving] * _GRAIN).cumsum(axis=1) / _GRAIN
        totals -= np.minimum(np.minimum.accumulate(totals, axis=1), -before[:, None])
        if ((highest := totals.max(axis=1)) >= limits).any():
            totals = totals[:, : (totals >= limits[:, None]).any(axis=0).argmax() + 1]
            highest = totals.max(axis=1)
        minutes, zeros = totals.shape[1], totals[:, ::-1] == 0
        since = np.where(before > 0, self.since[moving], start)
        self.since[:] = end = start + MINUTE_SECONDS * minutes
        self.since[moving] = np.where(zeros.any(axis=1), end - MINUTE_SECONDS * zeros.argmax(axis=1), since)
        self.total[moving] = totals[:, -1]
        self.peak[moving] = np.maximum(self.peak[moving], np.minimum(highest, limits) * recorded[moving])
        return int(minutes)

    def restart(self, tests: int | slice | Mask, places: int | slice | Mask, now: int) -> None:
        self.total[tests, places], self.since[tests, places], self.held[tests, places] = 0.0, now, False

    def end_day(self) -> None:
        self.record = np.maximum(_RECORD_KEPT * self.record, np.minimum(self.peak, 2.0))
        self.peak = np.zeros_like(self.peak)

    def rearranged(self, columns: Ints) -> Self:
        """With those columns, where -1 is a new place."""
        old = columns >= 0
        total, peak, record = (each[:, columns] * old for each in (self.total, self.peak, self.record))
        return type(self)(total, self.since[:, columns], self.held[:, columns] & old, peak, record)
