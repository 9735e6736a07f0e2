"""Opens an alert when one series' counts are unusual, and ends it."""

import math
from dataclasses import replace
from typing import Literal

from feeds.options import Metric
from monitor.formats import noun_of
from monitor.model.adaptive import AdaptiveModel, Expected
from monitor.model.count_forecast import MOST_EXCESS, CountForecast
from monitor.model.cusum import SIGNS, Cusum, Direction, fresh_cusums, z_score
from monitor.model.open_alert import OpenAlert, against_range, alert_id
from monitor.model.precedents import between
from monitor.model.spans import Span
from monitor.reading import Alert, AlertKind

Sensitivity = Literal["low", "normal", "high"]

_STRICTNESS = {"low": 1.3, "normal": 1.0, "high": 0.75}
_ALERTS_KEPT = 100
_SILENCE_FROM = 5.0  # visits missed; with fewer, an empty period is just part of a drop
_SILENCE_NATS = 15.0  # a run of empty periods this unlikely is an alert, even while learning
# On a site that often spikes, the threshold for a spike rises toward the second largest of the recent ones.
_PEAKS = 2
_PEAK_HOURS = 1344.0
_ORDINARY_PEAK = 4.0
_LEAST_NEW_LEVEL = 1.25  # times the old, or that fraction of it
_RETURN_HOURS = 672.0
_RETURN_SCORE = 2.5
_EARLY_MARGIN = 1.0  # standard deviations
_COLLAPSE_HOURS = 0.25


class Alerting:
    def __init__(self, sensitivity: Sensitivity, metric: Metric) -> None:
        self.noun = noun_of(metric)
        self.falls_matter = metric != "errors"
        self.strictness = _STRICTNESS[sensitivity]
        self.open: OpenAlert | None = None
        self.past: list[Alert] = []
        self.peaks = [0.0] * _PEAKS  # the largest z-scores of past bursts, discounted, in order
        self.peak = 0.0  # of the burst now under way
        self.old_level = 0.0  # before a new one was accepted
        self.return_until = -math.inf
        self.last: Span | None = None
        self._forget_evidence()

    def _forget_evidence(self) -> None:
        self.cusums = fresh_cusums(self.strictness, self.falls_matter)
        self.silent_since: Span | None = None
        self.missed = 0.0  # the visits that the empty periods since then should surely have had
        self.silence_nats = 0.0

    @property
    def alert(self) -> Alert | None:
        return self.open.alert if self.open else None

    @property
    def raised(self) -> float:
        """How many more standard deviations a short spike needs, on a site that has many."""
        return max(self.peaks[0] - _ORDINARY_PEAK, 0.0)

    def judge(self, count: int, span: Span, expected: Expected, model: AdaptiveModel) -> Alert | None:
        """Take in a closed period, before the model learns from it. Returns the alert that it ended."""
        if self._is_fresh_start(span):
            self._forget_evidence()
        self.last = span
        usual, ended = model.baseline.nearest(count, span, expected.usual.forecast), None
        if count:
            self.silent_since, self.missed, self.silence_nats = None, 0.0, 0.0
        else:
            self.silent_since = self.silent_since or span
            due = model.sure_rate(span, expected, calm=False) * span.hours
            self.missed += due
            # The negative binomial's chance of a zero, discounted on bursty sites, whose lulls run together.
            self.silence_nats += math.log1p(usual.excess * due) / usual.excess / (1.0 + usual.excess)
        if span.is_part:
            return None
        score = z_score(count, usual, span)
        if not span.planned and model.baseline.knows_a_day:
            self._note_peak(score, span)
        if current := self.open:
            if model.has_lapsed(span) or not current.goes_on(count, span, usual):
                ended = self._close(current.recovered(span))
            elif count and (factor := current.new_level(span)):
                return self._close(self._accept(current, factor, span, model))
            else:
                current.add(count, span, usual, self._kind(current.direction, count))
                return None
        self._look_for_alert(count, 0.0 if model.is_learning(span) else score, span, usual, model)
        return ended

    def preview(self, count: int, span: Span, expected: Expected, model: AdaptiveModel) -> Alert | None:
        """The alert for the period now running. Changes nothing."""
        usual = model.baseline.nearest(count, span, expected.usual.forecast)
        message = against_range(count, usual, self.noun, " so far") if self.open else ""
        if current := self.open:
            roughest = min(usual.excess * span.roughness, MOST_EXCESS)  # as if all bursts were clumps
            if not current.goes_on(count, span, replace(usual, excess=roughest)):
                return None
            if count and current.alert.kind == "silence":
                return replace(current.alert, kind="drop", message=message)
            return current.alert
        direction = None if model.is_learning(span) else self._early_direction(count, span, usual, model)
        if direction is None or self._return_factor(direction, count, span, usual, model):
            return None
        kind: AlertKind = "spike" if direction == "up" else "drop" if count else "silence"
        origin, visits, usual_visits = self._lead_up(direction, count, span)
        message = against_range(count, usual, self.noun, " so far")
        return Alert(
            alert_id(origin, direction), kind, origin.time, None, message, "", visits + count, usual_visits + usual.mean
        )

    def _is_fresh_start(self, span: Span) -> bool:
        """Evidence does not carry over a gap, nor into or out of a planned event."""
        last = self.last
        return last is None or last.planned != span.planned or span.start - last.start > last.hours + 2.5 * span.whole

    def _early_direction(self, count: int, span: Span, usual: CountForecast, model: AdaptiveModel) -> Direction | None:
        """Alert only if the whole period would, by a margin, even were the rest of it ordinary.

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
            fall = min(fall, z_score(count, replace(usual, mean=max(sure, 1.0)), span))
        elif span.whole >= 23.0 and done >= 0.5:
            fall = min(fall, z_score(count, usual, span))
        scores = {"up": rise - _EARLY_MARGIN, "down": fall + _EARLY_MARGIN}
        cusums = fresh_cusums(self.strictness, self.falls_matter) if self._is_fresh_start(span) else self.cusums
        return next((c.direction for c in cusums if c.passes(scores[c.direction], span, self.raised)), None)

    def _look_for_alert(self, count: int, score: float, span: Span, usual: CountForecast, model: AdaptiveModel) -> None:
        direction = next((c.direction for c in self.cusums if c.passes(score, span, self.raised)), None)
        if self.falls_matter and self.silence_nats > _SILENCE_NATS * self.strictness:
            direction = "down"
        if direction is None:
            for cusum in self.cusums:
                cusum.add(score, span, self.raised, count, usual.mean)
            return
        if not span.planned and (factor := self._return_factor(direction, count, span, usual, model)):
            model.accept(factor)
            self._forget_evidence()
            return
        origin, visits, usual_visits = self._lead_up(direction, count, span)
        if origin is self.silent_since:
            usual_visits = max(usual_visits - usual.mean, 0.0)
        kind = self._kind(direction, count)
        alert = Alert(alert_id(origin, direction), kind, origin.time, None, "", "", visits, usual_visits)
        self.open = OpenAlert(alert, direction, origin.start, self.noun, span.planned)
        self.open.add(count, span, usual, kind)
        self.cusums = fresh_cusums(self.strictness, self.falls_matter)

    def _note_peak(self, score: float, span: Span) -> None:
        if score > 1.0 or self.open:
            self.peak = max(self.peak, score)
        else:
            discount = math.exp(-span.hours / (_PEAK_HOURS * math.sqrt(max(span.whole, 1.0))))
            self.peaks, self.peak = [discount * peak for peak in sorted([*self.peaks, self.peak])[1:]], 0.0

    def _accept(self, current: OpenAlert, factor: float, span: Span, model: AdaptiveModel) -> Alert:
        if math.pow(factor, SIGNS[current.direction]) < _LEAST_NEW_LEVEL:
            return current.recovered(span)
        before = float(model.weekly_rates().mean())
        if span.start > self.return_until:
            self.old_level = model.baseline.level
        self.return_until = span.start + _RETURN_HOURS * span.stretch
        model.accept(factor)
        return current.accepted(span, before, before * factor)

    def _return_factor(
        self, direction: Direction, count: int, span: Span, usual: CountForecast, model: AdaptiveModel
    ) -> float | None:
        """The step toward the old level, if this is only traffic going back to it after a new one was accepted."""
        if span.start > self.return_until or not count:
            return None
        factor, sign = self.old_level / model.baseline.level, SIGNS[direction]
        beyond = sign * z_score(count, replace(usual, mean=usual.mean * factor), span)
        if math.pow(factor, sign) < _LEAST_NEW_LEVEL or beyond > _RETURN_SCORE:
            return None
        return between(1.0, count / usual.mean, factor) if beyond < -_RETURN_SCORE else factor

    def _lead_up(self, direction: Direction, count: int, span: Span) -> tuple[Span, int, float]:
        """Where an alert that opens in this span began, and the visits and usual visits since."""
        origins = [(span, 0, 0.0)]
        if self.last is span or not self._is_fresh_start(span):
            rising: list[Cusum] = [c for c in self.cusums if c.direction == direction and c.is_under_way]
            origins += [(c.since, c.visits, c.usual) for c in rising if c.since]
            if direction == "down" and not count and self.silent_since:
                origins.append((self.silent_since, 0, self.missed))
        return min(origins, key=lambda origin: origin[0].start)

    def _kind(self, direction: Direction, count: int) -> AlertKind:
        if direction == "up":
            return "spike"
        still_silent = self.alert is not None and self.alert.kind == "silence"
        return "silence" if not count and (still_silent or self.missed >= _SILENCE_FROM) else "drop"

    def _close(self, ended: Alert) -> Alert:
        self.open = None
        self.past = [*self.past[1 - _ALERTS_KEPT :], ended]
        return ended
