"""Simulated hourly counts whose true rate is known."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import numpy as np

from feeds.batch import Batch
from feeds.errors import FeedError
from feeds.feed import Feed
from feeds.limits import MAX_COUNT
from feeds.observation import Observation
from feeds.periods import DAY, HOUR, in_zone

START = datetime(2026, 1, 5, tzinfo=UTC)  # a Monday

_WEEKDAY_FACTORS = (1.08, 1.14, 1.12, 1.08, 1.0, 0.76, 0.82)
_DRIFT_HOURS = 21 * 24
_DRIFT_SIZE = 0.12
_BURST_SHAPE = 120.0  # each hour strays about 9% from its rate


@dataclass(frozen=True, slots=True)
class Incident:
    """Traffic times `factor`, for `hours`, from `at` hours after the start. A factor of 0 is an outage."""

    at: float
    hours: float
    factor: float


@dataclass(slots=True, kw_only=True)
class SimulatedObservation(Observation):
    time: datetime
    count: int
    true_rate: float  # visits an hour, incidents included, before this period's burst
    incident_factor: float


@dataclass(kw_only=True)
class Simulator(Feed):
    """Plain Poisson counts at `rate`, or else a site around `average` with rhythm, drift and bursts.

    The same seed gives the same counts on every pass. Without `hours` it never ends.

    >>> [hour.true_rate for hour in Simulator(rate=5, hours=3, incidents=[Incident(at=1, hours=1, factor=0)])]
    [5.0, 0.0, 5.0]
    """

    rate: float | None = None
    average: float = 600.0
    hours: float | None = None
    seed: int | None = None
    incidents: Sequence[Incident] = ()
    start: datetime = START
    period: timedelta = HOUR

    def __post_init__(self) -> None:
        peak = (self.average if self.rate is None else self.rate) * max([1.0, *(i.factor for i in self.incidents)])
        if not 0 <= peak <= MAX_COUNT / 1000:
            raise FeedError(f"a simulated rate must be from 0 to {MAX_COUNT / 1000:.0e} an hour, not {peak}")

    def batches(self) -> Iterator[Batch]:
        raise NotImplementedError

    def __iter__(self) -> Iterator[SimulatedObservation]:
        random = np.random.default_rng(self.seed)
        length = self.period / HOUR
        persistence = math.exp(-length / _DRIFT_HOURS)
        drift = 0.0
        for index in itertools.count() if self.hours is None else range(math.ceil(round(self.hours / length, 6))):
            time = self._time_of(index)
            if self.rate is None:
                drift = persistence * drift + _DRIFT_SIZE * math.sqrt(1 - persistence**2) * random.standard_normal()
                usual = self.average * _rhythm(time, self.period) * math.exp(drift)
                burst = random.gamma(_BURST_SHAPE, 1 / _BURST_SHAPE)
            else:
                usual, burst = self.rate, 1.0
            factor = self._incident_factor(index * length, length)
            count = int(random.poisson(usual * factor * burst * length))
            yield SimulatedObservation(
                count=count, time=time, hours=length, true_rate=usual * factor, incident_factor=factor
            )

    def _time_of(self, index: int) -> datetime:
        zone = self.start.tzinfo
        if zone is None:
            return self.start + index * self.period
        # Hours follow the instant, and longer periods the wall clock.
        origin = self.start.astimezone(UTC) if self.period <= HOUR else self.start
        return in_zone(origin + index * self.period, zone)

    def _incident_factor(self, begin: float, length: float) -> float:
        factor = 1.0
        for incident in self.incidents:
            overlap = min(begin + length, incident.at + incident.hours) - max(begin, incident.at)
            factor *= 1.0 + (incident.factor - 1.0) * min(max(overlap / length, 0.0), 1.0)
        return factor


def _rhythm(time: datetime, period: timedelta) -> float:
    """Quiet before dawn, busiest in the afternoon, and calmer at weekends. Averages 1 over a week."""
    if period > DAY:
        return 1.0
    angle = math.tau * (time.hour + time.minute / 60) / 24
    daily = 1.0 - 0.58 * math.cos(angle - 0.8) - 0.16 * math.cos(2 * angle - 1.9) if period < DAY else 1.0
    return daily * _WEEKDAY_FACTORS[time.weekday()]
