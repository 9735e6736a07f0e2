"""Simulated hourly counts whose true rate is known."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from itertools import batched, islice, pairwise
from typing import Literal, get_args
from zoneinfo import ZoneInfo

import numpy as np

from feeds.batch import NO_ZONE, SITE, CountBatch, Offsets, Rows
from feeds.clock import Clock
from feeds.errors import FeedError
from feeds.feed import Feed
from feeds.limits import MAX_COUNT
from feeds.observation import Observation
from feeds.options import FeedOptions
from feeds.periods import DAY, HOUR, HOUR_SECONDS, from_seconds, to_seconds

START = datetime(2026, 1, 5, tzinfo=UTC)  # a Monday

_WEEKDAY_FACTORS = (1.08, 1.14, 1.12, 1.08, 1.0, 0.76, 0.82)
_DRIFT_HOURS = 21 * 24
_DRIFT_SIZE = 0.12
_BURST_SHAPE = 120.0  # each hour strays about 9% from its rate
_PERIODS_AT_ONCE = 168

FaultKind = Literal["failing", "slow", "flood", "drop"]


@dataclass(frozen=True, slots=True)
class Incident:
    """Traffic times `factor`, for `hours`, from `at` hours after the start. A factor of 0 is an outage.

    `where` is a section such as "/checkout", or a referrer: the part that drops or that a spike's visitors go to or
    come from. The other kinds show only in a simulated log: "failing" answers 5xx there, "slow" takes `factor` times
    as long (30 unless it is over 1), and "flood" adds `factor` failed logins for each page view (10 unless over 1).
    """

    at: float
    hours: float
    factor: float = 0.0
    kind: FaultKind | None = None
    where: str = ""

    def __post_init__(self) -> None:
        if self.kind not in (None, *get_args(FaultKind)):
            raise FeedError(f"{self.kind!r} cannot be simulated: the kinds are {', '.join(get_args(FaultKind))}")

    @property
    def changes_counts(self) -> bool:
        return self.kind in (None, "drop") and (not self.where or self.factor > 1)


@dataclass(slots=True, kw_only=True)
class SimulatedObservation(Observation):
    time: datetime
    count: int
    true_rate: float  # visits an hour, incidents included, before this period's burst
    incidents: tuple[Incident, ...] = ()  # those under way, with `at` counted from this period's start


@dataclass(kw_only=True)
class Simulator(Feed):
    """Plain Poisson counts at `rate`, or else a site around `average` with rhythm, drift and bursts.

    The same seed gives the same counts on every pass. It begins with the period that holds `start`, and without
    `hours` it never ends.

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
        factors = [each.factor for each in self.incidents if each.changes_counts]
        peak = (self.average if self.rate is None else self.rate) * max([1.0, *factors])
        if not 0 <= peak <= MAX_COUNT / 1000:
            raise FeedError(f"a simulated rate must be from 0 to {MAX_COUNT / 1000:.0e} an hour, not {peak}")
        zone = self.start.tzinfo
        self.options = FeedOptions(every=self.period, tz=zone if isinstance(zone, ZoneInfo) else None)

    def batches(self) -> Iterator[CountBatch]:
        for chunk in batched(self, _PERIODS_AT_ONCE, strict=False):
            offsets = offsets_of(chunk)
            yield CountBatch(
                rows=Rows(offsets.time, np.full(len(chunk), SITE), np.array([[each.count] for each in chunk])),
                offsets=offsets,
                period=self.period,
                seconds=np.array([round(each.hours * HOUR_SECONDS) for each in chunk]),
                true_rates=true_rates_of(chunk),
            )

    def __iter__(self) -> Iterator[SimulatedObservation]:
        random = np.random.default_rng(self.seed)
        persistence = math.exp(-(self.period / HOUR) / _DRIFT_HOURS)
        periods = None if self.hours is None else math.ceil(round(self.hours / (self.period / HOUR), 6))
        drift = 0.0
        for time, begin, length in islice(self._periods(), periods):
            if self.rate is None:
                drift = persistence * drift + _DRIFT_SIZE * math.sqrt(1 - persistence**2) * random.standard_normal()
                usual = self.average * _rhythm(time, self.period) * math.exp(drift)
                burst = random.gamma(_BURST_SHAPE, 1 / _BURST_SHAPE)
            else:
                usual, burst = self.rate, 1.0
            under_way = tuple(replace(i, at=i.at - begin) for i in self.incidents if -i.hours < i.at - begin < length)
            rate = usual * _mean_factor(under_way, length)
            count = int(random.poisson(rate * burst * length))
            yield SimulatedObservation(count=count, time=time, hours=length, true_rate=rate, incidents=under_way)

    def _periods(self) -> Iterator[tuple[datetime, float, float]]:
        """Each period's start, the hours from the first one's, and its length in hours."""
        start, offset = to_seconds(self.start)
        clock = Clock(self.period, self.options.tz, changes=[(start, NO_ZONE if offset is None else offset)])
        first = start = clock.edges(start, start).item(0)
        while True:
            edges = clock.edges(start, start + _PERIODS_AT_ONCE * int(self.period.total_seconds()))
            for (start, end), shift in zip(pairwise(edges.tolist()), clock.offsets_at(edges).tolist(), strict=False):
                time = from_seconds(start, None if offset is None else shift)
                yield time, (start - first) / HOUR_SECONDS, (end - start) / HOUR_SECONDS
            start = edges.item(-1)


def _mean_factor(incidents: Sequence[Incident], length: float) -> float:
    factor = 1.0
    for incident in incidents:
        overlap = min(length, incident.at + incident.hours) - max(0, incident.at)
        if incident.changes_counts:
            factor *= 1.0 + (incident.factor - 1.0) * overlap / length
    return factor


def offsets_of(periods: Sequence[SimulatedObservation]) -> Offsets:
    starts = [to_seconds(period.time) for period in periods]
    return Offsets(*np.array([(start, NO_ZONE if offset is None else offset, 1) for start, offset in starts]).T)


def true_rates_of(periods: Sequence[SimulatedObservation]) -> dict[int, float]:
    return {to_seconds(period.time)[0]: period.true_rate for period in periods}


def _rhythm(time: datetime, period: timedelta) -> float:
    """Quiet before dawn, busiest in the afternoon, and calmer at weekends. Averages 1 over a week."""
    if period > DAY:
        return 1.0
    angle = math.tau * (time.hour + time.minute / 60) / 24
    daily = 1.0 - 0.58 * math.cos(angle - 0.8) - 0.16 * math.cos(2 * angle - 1.9) if period < DAY else 1.0
    return daily * _WEEKDAY_FACTORS[time.weekday()]
