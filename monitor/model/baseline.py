"""The slow baseline, which says what is usual: a level, times the rhythm, with a spread."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from monitor.bayes.gamma import Gamma
from monitor.model.count_forecast import MOST_EXCESS, CountForecast
from monitor.model.precedents import Precedents, between
from monitor.model.rhythm import Rhythm
from monitor.model.spans import WEEK_HOURS, Span
from monitor.model.spread import Spread

_LEVEL_HOURS = 168.0
_LEVEL_PERIODS = 4.0  # the memory where periods are days or weeks, each of which shows the level well
_FIRST_DAY_HOURS = 23.001  # a log's first hour is seldom whole
_REFRESH_HOURS = 10.5
_LEAST_VISITS = 0.5  # Jeffreys' prior, which keeps the level above zero
_FIRST_DAY_EXCESS = 0.3  # the rhythm is still unknown
_CLIP = 2.5  # standard deviations
_CLEARLY_LESS, _CLEARLY_MORE = 0.7, 2.0  # times the usual count, for a precedent to matter
_LEARNING_PERIODS = 14
_LAUNCH_HOURS = 3.0 * WEEK_HOURS
_ONSET_PERIODS = 3
_RUN_DISCOUNT, _RUN_PERIODS = 0.9, 500
_HOLIDAY_LOW, _HOLIDAY_EXCESS = 0.7, 0.02  # a holiday may be as quiet as that share of a Sunday
_SHAPE_EXCESS = 0.15  # of half a day
_SHIFT_PROOF = 12.0  # in nats


class BaselineForecast(NamedTuple):
    forecast: CountForecast
    level: float
    season: float  # the rhythm's factor
    parts: list[float]  # the log of each part of the rhythm
    added_excess: float  # for a holiday, or an unfinished day


class Baseline:
    def __init__(self, prior: Gamma) -> None:
        # The level is a discounted Gamma(visits, exposure), where an hour's exposure is its rhythm factor.
        self.visits, self.exposure = prior.shape, prior.rate
        self.rhythm = Rhythm()
        self.spread = Spread(excess=0.1, recent_gain=0.0, largest_score=2.0)
        self.precedents = Precedents()
        self.hours, self.periods = 0.0, 0
        self.knows_a_day = self.knows_a_week = False
        self.refresh_at = _FIRST_DAY_HOURS
        self.hours_met = np.zeros(48, np.float32)  # of each hour of a weekday, then of a weekend day
        self.run = 0.0  # a discounted sum of recent scores
        self.persistence = 3.0  # its variance, as a multiple of what independent scores would give
        self.shift_evidence = 0.0  # that the audience has followed a clock change

    @property
    def level(self) -> float:
        return self.visits / self.exposure

    def expect(self, span: Span, ceiling: float = math.inf) -> BaselineForecast:
        season, *parts = self.rhythm.at(span)
        # Daily counts do not show what share of a day its first hours hold.
        added = unfinished = _SHAPE_EXCESS * (span.whole / span.hours - 1) if span.is_part and span.whole > 1 else 0.0
        if span.holiday:
            added += _HOLIDAY_EXCESS + math.log(self._mean(replace(span, holiday=False)) / self._mean(span)) ** 2 / 2
        excess = self.spread.excess(span.slot % 24, season) if self.knows_a_day else _FIRST_DAY_EXCESS
        excess = min(excess * span.roughness + 1.0 / self.visits + unfinished, MOST_EXCESS)
        mean = self.level * season * span.hours
        forecast = CountForecast(mean, excess, self.spread.calibration.scores, max(ceiling, 2.0 * mean))
        return BaselineForecast(forecast, self.level, season, parts, added)

    def nearest(self, count: float, span: Span, usual: CountForecast, in_alert: bool = False) -> CountForecast:
        """The forecast to judge a count by: the usual one, moved toward the count as far as there is a reason to."""
        rate = usual.mean / span.hours
        agreed = self.precedents.agreed(span.slot, rate)
        means = [] if _CLEARLY_LESS < agreed / rate < _CLEARLY_MORE else [agreed * span.hours]
        if self.hours < _LAUNCH_HOURS and count < usual.mean and not in_alert:
            # A launch in the first week looks like part of the rhythm, until two more weeks have not repeated it.
            # During an alert, the quieter days are its own.
            least = self.precedents.quiet_day(span.slot, rate)
            means += [least * span.hours] * (least < _CLEARLY_LESS * rate)
        if span.holiday:
            means += [_HOLIDAY_LOW * usual.mean, self._mean(replace(span, holiday=False))]
        if span.clock_change:
            moved = replace(span, wall=span.wall + span.clock_change)
            means.append(self.precedents.agreed(moved.slot, self._mean(moved) / span.hours) * span.hours)
        if not means:
            return usual
        mean = between(min(usual.mean, *means), max(usual.mean, *means), count)
        return usual.with_mean(max(mean, min(usual.mean, _LEAST_VISITS)))

    def rate_ceiling(self, span: Span) -> float:
        """The most that can be counted on throughout a short span: a site may open or close within its hour."""
        slots = [(span.slot + step) % WEEK_HOURS for step in (-1, 0, 1, 2 * span.clock_change)]
        rates = [self.level * self.rhythm.table.item(slot, 0) for slot in slots]
        rates += [self.precedents.agreed(slot, rate) for slot, rate in zip(slots, rates, strict=True)]
        if not self.knows_a_week:
            if self._is_first_of_kind(span) and 0.0 in self.precedents.rates:
                return 0.0  # a site that closes for the night may close for the weekend
            # The rhythm is still shrunk toward flat, so yesterday's own counts say more about the night.
            rates += [self.precedents.latest(slot - 24, math.inf) for slot in slots]
        return 2.0 * min(rates)

    def learn(self, count: int, span: Span, usual: BaselineForecast, alert_periods: int) -> float:
        """Take in a count, and return it clipped to the usual range."""
        forecast = usual.forecast
        score = forecast.surprise(count)
        clipped = float(count)
        if abs(score) > _CLIP and self.knows_a_day:
            bound = forecast.edge(math.copysign(_CLIP, score))
            clipped = min(clipped, bound) if score > 0 else max(clipped, bound - 0.5)
        if span.holiday and self.knows_a_day:
            return clipped
        # Leaving out every incident would make the spread too narrow, and a long one would make it too wide.
        if self.knows_a_day and alert_periods <= _ONSET_PERIODS and not (span.is_part or self._is_first_of_kind(span)):
            self.spread.learn(count, score, forecast, span.slot % 24, span.hours, self.level * span.hours)
            self.run = _RUN_DISCOUNT * self.run + between(-_CLIP, score, _CLIP)
            gain = 1.0 / min(self.spread.periods + 24, _RUN_PERIODS)
            self.persistence += gain * (self.run**2 * (1.0 - _RUN_DISCOUNT**2) - self.persistence)
        alert_hours = alert_periods * span.whole
        if (believed := self._believed(count, clipped, span, alert_hours)) is not None:
            self._add(believed, span, usual.season)
        elif not alert_periods:
            self._add(clipped, span, usual.season)
        if alert_hours < WEEK_HOURS:
            self.precedents.add(count, span, alert_periods > 0)
        if not span.clock_change:
            self.shift_evidence = 0.0
        elif self.knows_a_week and not alert_periods:
            self._learn_shift(count, score, span, forecast)
        self.hours_met[span.kind_of_hour] += span.hours
        self.hours += span.hours
        self.periods += 1
        if not self.knows_a_day and self.hours > _FIRST_DAY_HOURS:
            self.knows_a_day = True
            self.rhythm.sums[:, 1] *= self.level  # which only a whole day can show
        self.knows_a_week = self.hours > WEEK_HOURS - 1e-6 and self.periods >= _LEARNING_PERIODS
        if self.hours > self.refresh_at:
            self.rhythm.refresh(math.exp(self.spread.slow))
            # The count varies the wait, so that thousands of monitors do not all refresh in the same hour.
            self.refresh_at = self.hours + _REFRESH_HOURS + count % 3
        return clipped

    def rescale(self, factor: float) -> None:
        """Accept a new level."""
        self.visits = max(self.visits * factor, _LEAST_VISITS)
        self.precedents = Precedents()

    def _mean(self, span: Span) -> float:
        return self.level * self.rhythm.at(span)[0] * span.hours

    def _learn_shift(self, count: int, score: float, span: Span, usual: CountForecast) -> None:
        """Move the rhythm by an hour, once the counts show that the audience's clocks changed and ours did not."""
        shifted = usual.with_mean(self._mean(replace(span, wall=span.wall + span.clock_change))).surprise(count)
        # The log likelihood ratio for Student's t errors. It is judged by whole days, to weigh both flanks.
        self.shift_evidence += 3.0 * math.log((5.0 + score**2) / (5.0 + shifted**2)) * span.hours
        if span.slot % 24 == 23 and self.shift_evidence > _SHIFT_PROOF:
            self.rhythm.table = np.roll(self.rhythm.table, -span.clock_change, axis=0)
            self.rhythm.sums = np.roll(self.rhythm.sums, -span.clock_change, axis=-1)
            self.precedents.rates = np.roll(self.precedents.rates, -span.clock_change, axis=-1)
        if span.slot % 24 == 23 and not 0.0 < self.shift_evidence <= _SHIFT_PROOF:
            self.shift_evidence = 0.0

    def _believed(self, count: int, clipped: float, span: Span, alert_hours: float) -> float | None:
        """How much of a count to learn from in full, however odd it is, if there is reason to."""
        if self._is_first_of_kind(span):
            return count  # the first weekend may be nothing like the days before it
        if clipped != count:
            # What also happened a week or a day ago, in another incident, is part of the rhythm as far as both went.
            for ago in (WEEK_HOURS, 24):
                earlier = self.precedents.latest(span.slot - ago, clipped / span.hours) * span.hours
                if alert_hours < ago and abs(earlier - count) < abs(earlier - clipped):
                    return between(clipped, earlier, count)
        return None

    def _is_first_of_kind(self, span: Span) -> bool:
        return bool(self.hours_met.item(span.kind_of_hour) < 0.999)

    def _add(self, visits: float, span: Span, season: float) -> None:
        memory = _LEVEL_HOURS if span.whole < 23.0 else _LEVEL_PERIODS * span.whole
        discount = math.exp(-span.hours / memory) if self.periods else 1.0
        self.visits = discount * self.visits + visits + (1.0 - discount) * _LEAST_VISITS
        self.exposure = discount * self.exposure + season * span.hours
        self.rhythm.add(visits, span, self.level if self.knows_a_day else 1.0)
