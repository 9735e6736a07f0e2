"""The slow baseline, which says what is usual: a level, times the rhythm, with a spread."""

import math
from dataclasses import replace
from typing import NamedTuple

from monitor.bayes.gamma import Gamma
from monitor.model.count_forecast import MOST_EXCESS, CountForecast
from monitor.model.precedents import Precedents, between
from monitor.model.rhythm import WEEKEND_SLOT, Rhythm
from monitor.model.spans import WEEK_HOURS, Span
from monitor.model.spread import Spread

_LEVEL_HOURS = 168.0
_FIRST_DAY_HOURS = 23.001  # a log's first hour is seldom whole
_REFRESH_HOURS = 12.0
_LEAST_VISITS = 0.5  # Jeffreys' prior, which keeps the level above zero
_FIRST_DAY_EXCESS = 0.3  # the rhythm is still unknown
_CLIP = 2.5  # standard deviations
_CLEAR_PRECEDENT = 2.0  # times the usual count, or that fraction of it
_DOUBT = 0.1  # an odd count teaches the rhythm less
_LEARNING_PERIODS = 14
_ONSET_PERIODS = 3
_RUN_DISCOUNT = 0.9
_RUN_PERIODS = 500


class BaselineForecast(NamedTuple):
    """What the baseline expects of one span."""

    forecast: CountForecast
    season: float
    parts: list[float]  # the log of each part of the rhythm
    precedent: float  # the count that the last two weeks agree on

    def nearest_to(self, count: float) -> CountForecast:
        """The forecast to judge this count by: it moves toward the count as far as a clear precedent allows."""
        usual = self.forecast
        if usual.mean / _CLEAR_PRECEDENT < self.precedent < usual.mean * _CLEAR_PRECEDENT:
            return usual
        return replace(usual, mean=max(between(usual.mean, self.precedent, count), min(usual.mean, _LEAST_VISITS)))


class Baseline:
    def __init__(self, prior: Gamma) -> None:
        # The level is a discounted Gamma(visits, exposure), where an hour's exposure is its rhythm factor.
        self.visits, self.exposure = prior.shape, prior.rate
        self.rhythm = Rhythm()
        self.spread = Spread(excess=0.1, recent_gain=0.0, largest_score=_CLIP)
        self.hours = 0.0
        self.periods = 0
        self.refresh_at = _FIRST_DAY_HOURS
        self.precedents = Precedents()
        self.hours_met = [0.0] * 48  # of each hour of a weekday, then of a weekend day
        self.run = 0.0  # a discounted sum of recent scores
        self.persistence = 3.0  # its variance, as a multiple of what independent scores would give

    @property
    def level(self) -> float:
        return self.visits / self.exposure

    @property
    def knows_a_day(self) -> bool:
        return self.hours > _FIRST_DAY_HOURS

    @property
    def knows_a_week(self) -> bool:
        return self.hours > WEEK_HOURS - 1e-6 and self.periods >= _LEARNING_PERIODS

    def expect(self, span: Span) -> BaselineForecast:
        season, *parts = self.rhythm.at(span)
        excess = self.spread.excess(span.slot % 24, season) if self.knows_a_day else _FIRST_DAY_EXCESS
        excess = min(excess * span.roughness + 1.0 / self.visits, MOST_EXCESS)
        rate = self.level * season
        forecast = CountForecast(rate * span.hours, excess, self.spread.calibration.scores)
        return BaselineForecast(forecast, season, parts, self.precedents.agreed(span.slot, rate) * span.hours)

    def rate_ceiling(self, span: Span) -> float:
        """The most that can be counted on throughout a short span: a site may open or close within its hour."""
        slots = (span.slot - 1, span.slot, span.slot + 1 - WEEK_HOURS)
        rates = [self.level * self.rhythm.factors.item(slot) for slot in slots]
        rates += [self.precedents.agreed(slot, rate) for slot, rate in zip(slots, rates, strict=True)]
        if not self.knows_a_week:
            if self._is_new_kind_of_hour(span) and self.precedents.has_empty_hours():
                return 0.0  # a site that closes for the night may close for the weekend
            # The rhythm is still shrunk toward flat, so yesterday's own counts say more about the night.
            rates += [self.precedents.latest(slot - 24, math.inf) for slot in slots]
        return 2.0 * min(rates)

    def learn(self, count: int, span: Span, usual: BaselineForecast, incident_periods: int) -> float:
        """Take in a count, and return it clipped to the usual range."""
        forecast = usual.forecast
        score = forecast.surprise(count)
        clipped = float(count)
        if abs(score) > _CLIP and self.knows_a_day:
            bound = forecast.edge(math.copysign(_CLIP, score))
            clipped = min(clipped, bound) if score > 0 else max(clipped, bound - 0.5)
        # Leaving out every incident would make the spread too narrow, and a long one would make it too wide.
        if self.knows_a_day and not span.is_part and incident_periods <= _ONSET_PERIODS:
            self.spread.learn(count, score, forecast, span.slot % 24, span.hours, self.level * span.hours)
            self._learn_persistence(between(-_CLIP, score, _CLIP))
        incident_hours = incident_periods * span.whole
        if (believed := self._believed(count, clipped, span, incident_hours)) is not None:
            self._add(believed, 1.0, span, usual.season)
        elif not incident_periods:
            self._add(clipped, 1.0 / (1.0 + _DOUBT * score**2) if self.knows_a_week else 1.0, span, usual.season)
        if incident_hours < WEEK_HOURS:
            self.precedents.add(count, span)
        self.hours_met[_kind_of_hour(span)] += span.hours
        self.hours += span.hours
        self.periods += 1
        if self.hours > self.refresh_at - 1e-6:
            # Nothing is forgotten while an incident keeps anything from being learned.
            self._refresh(max(_REFRESH_HOURS, span.hours) / span.stretch if self.rhythm.fresh.any() else 0.0)
            self.refresh_at = self.hours + _REFRESH_HOURS
        return clipped

    def _believed(self, count: int, clipped: float, span: Span, incident_hours: float) -> float | None:
        """How much of a count to learn from in full, however odd it is, if there is reason to."""
        if self._is_new_kind_of_hour(span):
            return count  # the first weekend may be nothing like the days before it
        if clipped != count:
            # What also happened a week or a day ago, in another incident, is part of the rhythm as far as both went.
            for ago in (WEEK_HOURS, 24):
                earlier = self.precedents.latest(span.slot - ago, clipped / span.hours) * span.hours
                if incident_hours < ago and abs(earlier - count) < abs(earlier - clipped):
                    return between(clipped, earlier, count)
        return None

    def _is_new_kind_of_hour(self, span: Span) -> bool:
        return self.hours_met[_kind_of_hour(span)] < 0.999

    def rescale(self, factor: float) -> None:
        """Accept a new level."""
        self._refresh(0.0)
        self.visits = max(self.visits * factor, _LEAST_VISITS)
        self.precedents = Precedents()
        self.run = 0.0

    def _add(self, visits: float, weight: float, span: Span, season: float) -> None:
        discount = math.exp(-span.hours / (_LEVEL_HOURS * span.stretch)) if self.periods else 1.0
        self.visits = discount * self.visits + visits + (1.0 - discount) * _LEAST_VISITS
        self.exposure = discount * self.exposure + season * span.hours
        self.rhythm.add(visits, span, weight)

    def _refresh(self, age: float) -> None:
        self.rhythm.refresh(self.level, math.exp(self.spread.slow), age)

    def _learn_persistence(self, score: float) -> None:
        self.run = _RUN_DISCOUNT * self.run + score
        gain = max(1.0 / _RUN_PERIODS, 1.0 / (self.spread.periods + 24))
        self.persistence += gain * (self.run**2 * (1.0 - _RUN_DISCOUNT**2) - self.persistence)


def _kind_of_hour(span: Span) -> int:
    return span.slot % 24 + 24 * (span.slot >= WEEKEND_SLOT)
