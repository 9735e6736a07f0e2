"""The adaptive model: the baseline and its correction, put together as forecasts and a belief about the rate."""

import math
from typing import NamedTuple

import numpy as np

from monitor.bayes.gamma import Gamma
from monitor.bayes.poisson import Floats
from monitor.model.baseline import Baseline, BaselineForecast
from monitor.model.constancy import Constancy
from monitor.model.correction import Correction
from monitor.model.count_forecast import MOST_EXCESS, CountForecast
from monitor.model.precedents import between
from monitor.model.spans import WEEK_HOURS, Span
from monitor.model.spread import Spread
from monitor.reading import Expectation, Forecast, Outlook

_LARGEST_CORRECTION = 40.0  # in logs: past any count
_LEAST_RATE = 1e-3
_UNREST = 1.5  # far from the baseline, counts are less predictable
_FADE = 0.85  # of a correction, with each hour ahead
_FAR_EXCESS = 1.1  # times the baseline's, once the correction has faded
_DRIFT = 0.04  # of the excess, for each unit of persistence and each day ahead
# Persistence is measured on clipped counts, but a total takes bursts in full. Of days, the level drifts meanwhile too.
_HOURS_ALLOWANCE, _DAYS_ALLOWANCE = 1.25, 2.0
_FORGET_HOURS = 4.0 * WEEK_HOURS
# How much of a forecast's variance is uncertainty about the rate: the part that carries over, and the rhythm's error.
# It is up to twice that where the variance is below `_SHARP`, since counts then resolve finer movements.
_CARRIED_SHARE, _RHYTHM_SHARE, _SHARP = 0.75, 0.025, 0.02
_FIRST_DAY_SHARE = 0.9  # the level and the rhythm are both still unknown
_JUMP = 4.0  # standard deviations
_LULL = 1.2  # a forecast within this factor of the usual is only noise
_RACE_PERIODS = 96
_HEADROOM = 3.0  # no forecast reaches past this many times the largest recent count


class Expected(NamedTuple):
    """What the model expects of one span, before its count is seen."""

    forecast: Forecast
    moving: CountForecast  # the forecast, unless a constant rate leads
    usual: BaselineForecast
    signals: Floats
    missed: int  # periods with no count since the last that had one
    exact: Gamma | None  # the prior at first, or the constant rate while it leads: no approximation is needed


class AdaptiveModel:
    def __init__(self, prior: Gamma) -> None:
        self._start_from(prior)

    def _start_from(self, prior: Gamma) -> None:
        self.prior = prior
        self.baseline = Baseline(prior)
        self.correction = Correction()
        self.spread = Spread(excess=0.05, recent_gain=0.3, largest_score=4.0)
        self.constancy = Constancy(prior)
        self.end: float | None = None  # of the last period that was learned from
        self.planned_end = -math.inf
        self.peak = 0.0  # the largest rate of a period, discounted

    def has_lapsed(self, span: Span) -> bool:
        """Whether so long has passed with no counts that the site must be learned again."""
        return self.end is not None and span.start - max(self.end, self.planned_end) > _FORGET_HOURS * span.stretch

    def is_learning(self, span: Span) -> bool:
        return not self.baseline.knows_a_week or self.has_lapsed(span)

    def expect(self, span: Span) -> Expected:
        ceiling = _HEADROOM * (self.peak * max(span.hours, span.whole) + 5.0) if self.baseline.knows_a_day else math.inf
        usual = self.baseline.expect(span, ceiling)
        signals = self.correction.signals(usual)
        if self.end is None:
            return Expected(self.prior.predictive(span.hours), usual.forecast, usual, signals, 0, self.prior)
        shift = min(float(signals.dot(self.correction.weights)), _LARGEST_CORRECTION)
        excess, calibration = usual.forecast.excess, self.spread.calibration.scores
        if self.baseline.knows_a_day:
            excess = self.spread.excess(span.slot % 24, usual.season) * span.roughness * (1.0 + _UNREST * abs(shift))
            excess += usual.added_excess
        missed = max(round((span.start - self.end) / span.whole), 0)
        if missed:
            # Further ahead, the correction fades, and the spread becomes the baseline's.
            kept = _FADE ** (missed * min(span.whole, 1.0))
            days = (span.start - self.end) / (24.0 * span.stretch)
            far = usual.forecast.excess * (_FAR_EXCESS + _DRIFT * self.baseline.persistence * days)
            excess += (1.0 - kept**2) * (far + usual.added_excess - excess) + kept * (1.0 - kept) * shift**2
            shift, calibration = kept * shift, usual.forecast.calibration
        mean = max(min(usual.forecast.mean * math.exp(shift), usual.forecast.ceiling / 2.0), _LEAST_RATE * span.hours)
        moving = CountForecast(mean, min(excess, MOST_EXCESS), calibration, usual.forecast.ceiling)
        constant = None if self.has_lapsed(span) else self._constant_rate()
        forecast = CountForecast(constant.mean * span.hours, 1.0 / constant.shape) if constant else moving
        return Expected(forecast, moving, usual, signals, missed, constant)

    def posterior(self, count: int | None, span: Span, expected: Expected) -> Gamma:
        """The belief about the rate in the span, given its count. Call it before `learn`."""
        visits, hours = (0, 0.0) if count is None else (count, span.hours)
        moving = expected.moving
        if count is not None and self.end is not None and abs(moving.surprise(count)) > _JUMP * span.roughness:
            # The rate has jumped, so the past is worth no more than one visit.
            return Gamma(1.0 + count, hours + hours / max(moving.mean, count))
        if exact := expected.exact:
            return Gamma(exact.shape + visits, exact.rate + hours)
        # The variance is part uncertainty about the rate, which a count reduces, and part passing bursts.
        whole_excess = moving.excess / span.roughness
        variance = whole_excess + span.hours / (moving.mean * max(span.whole, span.hours))
        share = (_CARRIED_SHARE * self.correction.gain + _RHYTHM_SHARE) * (1.0 + _SHARP / (_SHARP + variance))
        uncertainty = min(share * variance, max(whole_excess, 0.1 * variance))
        if not self.baseline.knows_a_day:
            uncertainty = _FIRST_DAY_SHARE * whole_excess
        worth = 1.0 / (1.0 + max(moving.excess - uncertainty, 0.0) * moving.mean)
        return Gamma(1.0 / uncertainty + worth * visits, span.hours / (uncertainty * moving.mean) + worth * hours)

    def sure_rate(self, span: Span, expected: Expected, calm: bool) -> float:
        """A cautious rate to judge silence by. While `calm`, a lull in recent traffic lowers it."""
        if not self.baseline.knows_a_day or self.has_lapsed(span):
            return 0.0
        usual = self.baseline.nearest(0, span, expected.usual.forecast).mean
        rate = (between(usual / 3.0, _LULL * expected.moving.mean, usual) if calm else usual) / span.hours
        if span.whole > 1.0:
            return rate if self.baseline.knows_a_week else 0.0
        return min(rate, self.baseline.rate_ceiling(span))

    def learn(self, count: int, span: Span, expected: Expected, alert_periods: int) -> None:
        if span.planned:
            self.planned_end = self.planned_end if self.has_lapsed(span) else span.start + span.hours
            return
        if self.has_lapsed(span):
            self._start_from(Gamma(1.0, span.hours / max(expected.moving.mean, count)))
        if self.baseline.level != expected.usual.level:  # a new one was accepted, or learning began again
            self.correction.forget()
            expected = self.expect(span)
        if span.is_part and span.whole > 1.0 and self.end is not None:
            return  # long periods show nothing of the rhythm within them, so a part of one could mean anything
        baseline, moving = self.baseline, expected.moving
        if expected.missed > 2:
            self.correction.forget()
        if baseline.knows_a_day and not (expected.missed or span.is_part or span.holiday):
            score = moving.surprise(count)
            self.spread.learn(count, score, moving, span.slot % 24, span.hours, baseline.level * span.hours)
            self.correction.learn_weights(expected.signals, score, moving.relative_variance)
        clipped = baseline.learn(count, span, expected.usual, alert_periods)
        if self.end is not None:
            self.correction.add(count, clipped, expected.usual, span.hours)
            self.constancy.race(count, span.hours, moving)
        self.constancy.add(count, span.hours, span.stretch)
        discount = math.exp(-span.hours / (_FORGET_HOURS * span.stretch))
        self.peak = max(discount * self.peak, count / max(span.hours, span.whole))
        self.end = span.start + max(span.hours, span.whole if span.time else 0.0)

    def outlook(self, spans: list[Span]) -> Outlook:
        expected = [self.expect(span) for span in spans]
        periods = tuple(Expectation(s.time, s.hours, e.forecast) for s, e in zip(spans, expected, strict=True))
        if len(periods) == 1:
            return Outlook(periods, periods[0].forecast)
        if exact := expected[0].exact:
            return Outlook(periods, exact.predictive(sum(span.hours for span in spans)))
        means, excesses = np.array([(e.moving.mean, e.moving.excess) for e in expected]).T
        # Errors that persist add up faster than independent ones: by the measured factor over 24 hours or 4 days.
        allowance, measured_over = (_HOURS_ALLOWANCE, 24) if spans[0].whole < 23.0 else (_DAYS_ALLOWANCE, 4)
        power = math.log(len(spans), measured_over)
        shared = min(max(allowance * self.baseline.persistence, 1.0) ** power, len(spans))
        total = float(means.sum())
        excess = (shared * float((means + excesses * means**2).sum()) - total) / total**2
        excess, ceiling = min(max(excess, 1e-18), MOST_EXCESS), sum(e.moving.ceiling for e in expected)
        return Outlook(periods, CountForecast(total, excess, expected[-1].moving.calibration, ceiling))

    def weekly_rates(self) -> Floats:
        constant, factors = self._constant_rate(), self.baseline.rhythm.table[:, 0].astype(float)
        return np.full((7, 24), constant.mean) if constant else self.baseline.level * factors.reshape(7, 24)

    def _constant_rate(self) -> Gamma | None:
        # Constancy starts ahead, so it is not believed until a rhythm has had time to show.
        return self.constancy.rate if self.baseline.knows_a_day and self.baseline.periods >= _RACE_PERIODS else None
