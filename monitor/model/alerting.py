"""Opens an alert when one series' counts are unusual, and ends it."""

import math
from dataclasses import replace
from datetime import UTC
from typing import Literal

from feeds.options import Metric
from monitor.formatting import noun_of
from monitor.model.adaptive import AdaptiveModel, Expected
from monitor.model.count_forecast import MOST_EXCESS, CountForecast
from monitor.model.cusum import NO_EVIDENCE, UNDER_WAY, Cusum, weight_of, z_score
from monitor.model.open_alert import OpenAlert
from monitor.model.precedents import between
from monitor.model.spans import Span
from monitor.reading import Alert, AlertKind

Sensitivity = Literal["low", "normal", "high"]

STRICTNESS = {"low": 1.3, "normal": 1.0, "high": 0.75}
_ALERTS_KEPT = 100
# Each test sums z-scores beyond a slack, up to a limit. Real traffic bursts upward, so a rise needs more proof.
_FALLS = ((1.5, 5.0), (1.2, 7.0))  # for sharp ones and for shallow ones: the larger step counts
_BURST_SLACK, _BURST_LIMIT = 3.5, 1.5
_RISE_SLACK, _RISE_LIMIT, _RISE_MOST = 3.0, 2.5, 4.5
_SILENCE_LIMIT = 15.0  # in nats
_SILENCE_FROM = 5.0  # visits missed; with fewer, an empty period is just part of a drop
# On a site that often bursts, a new burst must stand out from the least of its few largest.
_PEAKS, _PEAK_HOURS, _ORDINARY_PEAK = 2, 1344.0, 4.0
_LEAST_NEW_LEVEL = 1.25  # times the old, or that fraction of it
_RETURN_HOURS, _RETURN_SCORE, _REBOUND_HOURS = 672.0, 2.5, 48.0
_EARLY_MARGIN = 1.0  # standard deviations
_COLLAPSE_HOURS = 0.25
_FRESH = (NO_EVIDENCE,) * 4  # for silence, a fall, a burst and a lasting rise


class Alerting:
    def __init__(self, sensitivity: Sensitivity, metric: Metric) -> None:
        self.noun, self.falls_matter, self.strictness = noun_of(metric), metric != "errors", STRICTNESS[sensitivity]
        self.cusums: tuple[Cusum, ...] = _FRESH
        self.last: Span | None = None
        self.open: OpenAlert | None = None
        self.past: list[Alert] = []
        self.peaks = [0.0] * _PEAKS  # the largest z-scores of past bursts, discounted, the least first
        self.peak = 0.0  # of the burst now under way
        self.rises = 0.0  # discounted count of spikes that alerted only by lasting; each makes the next last longer
        self.old_levels = {1: (0.0, -math.inf), -1: (0.0, -math.inf)}  # above and below, and when each is forgotten

    def judge(self, count: int, span: Span, expected: Expected, model: AdaptiveModel) -> Alert | None:
        """Take in a closed period, before the model learns from it. Returns the alert that it ended."""
        if span.is_part:
            return None
        usual = model.baseline.nearest(count, span, expected.usual.forecast, in_alert=bool(self.open))
        score, current, ended = z_score(count, usual, span), self.open, None
        if not span.planned and model.baseline.knows_a_day:
            self._note_peak(score, span)
        if current and (model.has_lapsed(span) or not current.goes_on(count, span, usual)):
            ended = self._close(current.recovered(span))
        elif current and count and (factor := current.new_level(span)):
            return self._close(self._accept(current, factor, span, model))
        score = 0.0 if model.is_learning(span) else score
        due = 0.0 if count else model.sure_rate(span, expected, calm=False) * span.hours
        self.cusums, self.last = self._summed(count, span, usual, score, score, due), span
        if not self.open and (opening := self._opening(self.cusums, span)):
            if not span.planned and (factor := self._return_factor(opening.sign, count, span, usual, model)):
                self._move_level(factor, span.start + _REBOUND_HOURS * span.stretch, span, model)
                self.cusums = _FRESH
            else:
                self.open = opening
                self.rises += opening.sign > 0 and self.cusums[2].total <= 1.0 and not span.planned
        if self.open:
            self.open.add(count, span, usual, _kind(self.open, count, self.cusums[0]))
        return ended

    def preview(self, count: int, span: Span, expected: Expected, model: AdaptiveModel) -> Alert | None:
        """The alert for the period now running. Changes nothing."""
        usual = model.baseline.nearest(count, span, expected.usual.forecast, in_alert=bool(self.open))
        if (current := self.open) and (span.planned or not current.planned):
            roughest = min(usual.excess * span.roughness, MOST_EXCESS)  # as if all bursts were clumps
            if not current.goes_on(count, span, replace(usual, excess=roughest)):
                return None
            if not count or current.alert.kind != "silence":
                return current.alert
            running = replace(current)
        else:
            scores = (0.0, 0.0) if model.is_learning(span) else _early_scores(count, span, usual, model)
            opening = self._opening(self._summed(count, span, usual, *scores, 0.0), span)
            if opening is None or self._return_factor(opening.sign, count, span, usual, model):
                return None
            running = opening
        running.add(count, span, usual, "spike" if running.sign > 0 else "drop" if count else "silence")
        return running.alert

    def _summed(
        self, count: int, span: Span, usual: CountForecast, rise: float, fall: float, due: float
    ) -> tuple[Cusum, ...]:
        """The sums after a period with those z-scores, in which `due` visits were sure to come."""
        strictness, weight, last = self.strictness, weight_of(span), self.last
        # The negative binomial's chance of a zero, discounted on bursty sites, whose lulls run together.
        nats = -math.inf if count else math.log1p(usual.excess * due) / usual.excess / (1.0 + usual.excess)
        burst = rise / max(self.peaks[0] / _ORDINARY_PEAK, 1.0)
        steps = (
            self.falls_matter and nats / strictness / _SILENCE_LIMIT,
            self.falls_matter and weight * max([(-fall / strictness - slack) / limit for slack, limit in _FALLS]),
            min(weight, 1.0) * (burst / strictness - _BURST_SLACK) / _BURST_LIMIT,
            min(weight, 1.0) * (min(rise / strictness, _RISE_MOST) - _RISE_SLACK) / _RISE_LIMIT / (1 + self.rises / 2),
        )
        # Evidence does not carry over a gap, nor into or out of a planned event.
        follows = last and last.planned == span.planned and span.start - last.start < last.hours + 2.5 * span.whole
        cusums = self.cusums if follows else _FRESH
        return tuple([each.after(step, span, count, usual.mean) for each, step in zip(cusums, steps, strict=True)])

    def _opening(self, cusums: tuple[Cusum, ...], span: Span) -> OpenAlert | None:
        for sign, pair in ((-1, cusums[:2]), (1, cusums[2:])):
            if pair[0].total > 1.0 or pair[1].total > 1.0:
                begun = [(each.since, each) for each in pair if each.since and each.total > UNDER_WAY]
                origin, first = min(begun, key=lambda each: each[0].start)
                time = origin.time.astimezone(UTC) if origin.time and origin.time.tzinfo else origin.time
                name = f"{f'{time:%Y%m%dT%H%M}' if time else origin.number}-{'up' if sign > 0 else 'down'}"
                alert = Alert(name, "drop", origin.time, None, "", observed=first.visits, usual=first.usual)
                return OpenAlert(alert, sign, origin.start, self.noun, span.planned)
        return None

    def _note_peak(self, score: float, span: Span) -> None:
        if score > 1.0 or self.open:
            self.peak = max(self.peak, score)
        else:
            discount = math.exp(-span.hours / (_PEAK_HOURS * math.sqrt(max(span.whole, 1.0))))
            self.peaks, self.peak = [discount * peak for peak in sorted([*self.peaks, self.peak])[1:]], 0.0
            self.rises *= discount

    def _accept(self, current: OpenAlert, factor: float, span: Span, model: AdaptiveModel) -> Alert:
        if factor**current.sign < _LEAST_NEW_LEVEL:
            return current.recovered(span)
        before = model.baseline.level * float(model.baseline.rhythm.table[:, 0].mean())
        self._move_level(factor, span.start + _RETURN_HOURS * span.stretch, span, model)
        return current.accepted(span, before, before * factor)

    def _move_level(self, factor: float, until: float, span: Span, model: AdaptiveModel) -> None:
        """Until then, traffic may go back to the level that it leaves."""
        side = 1 if factor < 1.0 else -1
        level, forgotten = self.old_levels[side]
        self.old_levels[side] = (level if span.start < forgotten else model.baseline.level, max(until, forgotten))
        model.baseline.rescale(factor)

    def _return_factor(self, sign: int, count: int, span: Span, usual: CountForecast, model: AdaptiveModel) -> float:
        """The step toward the old level, if this is only traffic going back to it. Otherwise 0."""
        level, forgotten = self.old_levels[sign]
        factor = level / model.baseline.level
        if span.start > forgotten or not count or factor**sign < _LEAST_NEW_LEVEL:
            return 0.0
        beyond = sign * z_score(count, usual.with_mean(usual.mean * factor), span)
        if beyond < -_RETURN_SCORE:
            return between(1.0, count / usual.mean, factor)
        return factor if beyond < _RETURN_SCORE else 0.0

    def _close(self, ended: Alert) -> Alert:
        self.open, self.cusums, self.past = None, _FRESH, [*self.past[1 - _ALERTS_KEPT :], ended]
        return ended


def _kind(current: OpenAlert, count: int, silence: Cusum) -> AlertKind:
    if current.sign > 0:
        return "spike"
    return "silence" if not count and (current.alert.kind == "silence" or silence.usual >= _SILENCE_FROM) else "drop"


def _early_scores(count: int, span: Span, usual: CountForecast, model: AdaptiveModel) -> tuple[float, float]:
    """The z-scores, for a rise and a fall, that a running period would end with if the rest of it were ordinary.

    The test is of the period's final count, so it gains next to no false alarms from being tried every second.
    """
    done = min(span.hours / span.whole, 1.0)
    baseline, full = model.baseline, replace(span, hours=span.hours / done)
    whole = baseline.nearest(count / done, full, baseline.expect(full).forecast)
    rest = whole.mean * (1.0 - done)
    # Visits may crowd into one end of a period; in a long one, any share of them may.
    least, most = (rest / 2.0, rest) if span.whole <= 1.0 else (0.0, whole.mean if rest else 0.0)
    rise, fall = z_score(count + least, whole, span), z_score(count + most, whole, span)
    # A collapse to a trickle is not left to wait for the end of an hour, or of a day that is past its night.
    if span.whole <= 1.0 and span.hours >= _COLLAPSE_HOURS:
        sure = min(usual.mean, baseline.rate_ceiling(span) * span.hours)
        fall = min(fall, z_score(count, usual.with_mean(max(sure, 1.0)), span))
    elif span.whole >= 23.0 and done >= 0.5:
        fall = min(fall, z_score(count, usual, span))
    return rise - _EARLY_MARGIN, fall + _EARLY_MARGIN
