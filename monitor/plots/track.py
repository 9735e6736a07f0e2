"""Readings and forecasts as arrays that a timeline can draw."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

import numpy as np

from feeds.periods import DAY, HOUR
from monitor.bayes.poisson import Floats
from monitor.reading import Expectation, Reading

_EPOCH = datetime(1970, 1, 1)  # matplotlib counts days from here


class Track(NamedTuple):
    """One entry for each period. All values are rates an hour, or NaN where there is nothing to show."""

    start: Floats  # days on the data's own clock, or the period's number if it has no time
    end: Floats
    hours: Floats
    seen: Floats
    mean: Floats
    low: Floats
    high: Floats
    expected_low: Floats
    expected_high: Floats
    usual: Floats

    def averaged(self, width: float, origin: float) -> Track:
        """Over bins of that width, one of which starts at `origin`."""
        bins = ((self.start - origin + 1e-6) // width).astype(int)
        first = bins.min()

        def total(values: Floats) -> Floats:
            return np.asarray(np.bincount(bins - first, np.nan_to_num(self.hours * values)), dtype=float)

        edges = np.clip(origin + width * np.arange(first, bins.max() + 2), self.start[0], self.end[-1])
        with np.errstate(invalid="ignore"):
            averages = [total(values) / total(np.isfinite(values) * 1.0) for values in self[3:]]
        return Track(edges[:-1], edges[1:], total(np.ones(len(bins))), *averages)

    def steps(self, values: Floats) -> tuple[Floats, Floats]:
        """The corners of a line that is level through each period, and broken where periods are missing."""
        missing = np.append(self.start[1:] - self.end[:-1] > 0.5 * (self.end - self.start)[:-1], False)
        corners = np.column_stack([values, values, np.where(missing, np.nan, values)])
        return np.column_stack([self.start, self.end, self.end]).ravel(), corners.ravel()


def past_track(readings: Sequence[Reading], period: timedelta, level: float) -> Track:
    rows = []
    for reading, whole in zip(readings, whole_periods(readings), strict=True):
        if reading.count is None:
            rows.append((reading.hours, *(np.nan,) * 7))
            continue
        rate, hours = reading.posterior, reading.hours
        seen = reading.count / hours if whole else np.nan
        low, high = reading.forecast.interval(level) if whole and reading.informed else (np.nan, np.nan)
        expected = low / hours, high / hours, reading.usual / hours if reading.informed else np.nan
        rows.append((hours, seen, rate.mean, *rate.interval(level), *expected))
    return Track(*_spans(readings, period, 0), *np.array(rows).T)


def coming_track(coming: Sequence[Expectation], period: timedelta, level: float, first_number: int) -> Track:
    hours = np.array([each.hours for each in coming])
    mean, low, high = np.array([(each.forecast.mean, *each.forecast.interval(level)) for each in coming]).T / hours
    unknown = np.full(len(coming), np.nan)
    return Track(*_spans(coming, period, first_number), hours, unknown, mean, unknown, unknown, low, high, unknown)


def whole_periods(readings: Sequence[Reading]) -> list[bool]:
    """A part of a period, scaled up, would look like a spike or a drop. It is shown only if there is nothing else."""
    known = [reading.count is not None for reading in readings]
    whole = [reading.count is not None and reading.whole for reading in readings]
    return whole if any(whole) else known


def day_number(time: datetime) -> float:
    return (time.replace(tzinfo=None) - _EPOCH) / DAY


def _spans(periods: Sequence[Reading | Expectation], period: timedelta, first_number: int) -> tuple[Floats, Floats]:
    times = [each.time for each in periods if each.time]
    if len(times) < len(periods):
        start = first_number + np.arange(len(periods), dtype=float)
        return start, start + 1.0
    start = np.array([day_number(time) for time in times])
    hours = np.maximum([each.hours for each in periods], period / HOUR)
    end = start + hours / 24
    end[:-1] = np.clip(start[1:], start[:-1], end[:-1])
    return start, end
