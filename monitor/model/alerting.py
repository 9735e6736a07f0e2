"""Opens an alert when one series' counts are unusual, and ends it."""

import math
from dataclasses import replace
from typing import Literal

from feeds.options import Metric
from monitor.formats import noun_of
from monitor.model.adaptive import AdaptiveModel, Expected
from monitor.model.count_forecast import MOST_EXCESS, CountForecast
from monitor.model.cusum import Cusum, Direction, fresh_cusums, z_score
from monitor.model.open_alert import OpenAlert, against_range, alert_id
from monitor.model.spans import Span
from monitor.reading import Alert, AlertKind

Sensitivity = Literal["low", "normal", "high"]

_STRICTNESS = {"low": 1.3, "normal": 1.0, "high": 0.75}
_ALERTS_KEPT = 100
_SILENCE_FROM = 5.0  # visits missed; with fewer, an empty period is just part of a drop
_MISSED_CLUMPS = 15.0  # that many are all missing by chance once in e¹⁵
_LARGEST_CLUMP = 10.0
# A site that has just had a spike needs a larger one for the next alert, by this many standard deviations.
_RAISE = 1.0
_RAISE_HOURS = 336.0
_EARLY_MARGIN = 1.0  # standard deviations
_COLLAPSE_HOURS = 0.25


class Alerting:
    def __init__(self, sensitivity: Sensitivity, metric: Metric) -> None:
        self.noun = noun_of(metric)
        self.falls_matter = metric != "errors"
        self.strictness = _STRICTNESS[sensitivity]
        self.open: OpenAlert | None = None
        self.past: list[Alert] = []
        self.raised_threshold = 0.0
        self.last: Span | None = None
        self._forget_evidence()

    def _forget_evidence(self) -> None:
        self.cusums = fresh_cusums(self.strictness, self.falls_matter)
        self.silent_since: Span | None = None
        self.missed = 0.0  # the visits that the empty periods since then should surely have had

    @property
    def alert(self) -> Alert | None:
        return self.open.alert if self.open else None

    def judge(self, count: int, span: Span, expected: Expected, model: AdaptiveModel) -> Alert | None:
        """Take in a closed period, before the model learns from it. Returns the alert that it ended."""
        if self._is_fresh_start(span):
            self._forget_evidence()
        self.last = span
        usual, ended = expected.usual.nearest_to(count), None
        if count:
            self.silent_since, self.missed = None, 0.0
        else:
            self.silent_since = self.silent_since or span
            self.missed += model.sure_rate(span, expected, calm=False) * span.hours
        if span.is_part:
            return None
        self.raised_threshold *= math.exp(-span.hours / (_RAISE_HOURS * span.stretch))
        if current := self.open:
            if model.has_lapsed(span) or not current.goes_on(count, span, usual):
                ended = self._close(current, current.recovered(span))
            elif count and (factor := current.new_level(span)):
                before = float(model.weekly_rates().mean())
                model.accept(factor)
                return self._close(current, current.accepted(span, before, before * factor))
            else:
                current.add(count, span, usual, self._kind(current.direction, count))
                return None
        self._look_for_alert(count, span, usual, model.is_learning(span))
        return ended

    def preview(self, count: int, span: Span, expected: Expected, model: AdaptiveModel) -> Alert | None:
        """The alert for the period now running. Changes nothing."""
        usual = expected.usual.nearest_to(count)
        message = against_range(count, usual, self.noun, " so far") if self.open else ""
        if current := self.open:
            roughest = min(usual.excess * span.roughness, MOST_EXCESS)  # as if all bursts were clumps
            if not current.goes_on(count, span, replace(usual, excess=roughest)):
                return None
            if count and current.alert.kind == "silence":
                return replace(current.alert, kind="drop", message=message)
            return current.alert
        direction = None if model.is_learning(span) else self._early_direction(count, span, model)
        if direction is None:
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

    def _early_direction(self, count: int, span: Span, model: AdaptiveModel) -> Direction | None:
        """Alert only if the whole period would, by a margin, even were the rest of it ordinary.

        The test is of the period's final count, so it gains next to no false alarms from being tried every second.
        """
        done = min(span.hours / span.whole, 1.0)
        whole = model.baseline.expect(replace(span, hours=span.hours / done)).nearest_to(count / done)
        rest = whole.mean * (1.0 - done)
        # Visits may crowd into one end of a period; in a long one, any share of them may.
        least, most = (rest / 2.0, rest) if span.whole <= 1.0 else (0.0, whole.mean if rest else 0.0)
        rise, fall = self._score(count + least, whole), z_score(count + most, whole)
        if span.whole <= 1.0 and span.hours >= _COLLAPSE_HOURS:
            # A collapse to a trickle is not left to wait for the period's end.
            so_far = model.baseline.expect(span).forecast
            sure = min(so_far.mean, model.baseline.rate_ceiling(span) * span.hours)
            fall = min(fall, z_score(count, replace(so_far, mean=max(sure, 1.0))))
        scores = {"up": rise - _EARLY_MARGIN, "down": fall + _EARLY_MARGIN}
        cusums = fresh_cusums(self.strictness, self.falls_matter) if self._is_fresh_start(span) else self.cusums
        return next((c.direction for c in cusums if c.total_with(scores[c.direction], span) > c.limit), None)

    def _look_for_alert(self, count: int, span: Span, usual: CountForecast, learning: bool) -> None:
        score = 0.0 if learning else self._score(count, usual)
        direction = next((c.direction for c in self.cusums if c.total_with(score, span) > c.limit), None)
        # Clumps of geometric size and mean c make the variance 2c − 1 times the mean, which bounds c.
        clump = min(1.0 + usual.excess * usual.mean / 2.0, _LARGEST_CLUMP)
        if self.falls_matter and self.missed / clump > _MISSED_CLUMPS * self.strictness:
            direction = "down"
        if direction is None:
            for cusum in self.cusums:
                cusum.add(score, span, count, usual.mean)
            return
        origin, visits, usual_visits = self._lead_up(direction, count, span)
        if origin is self.silent_since:
            usual_visits = max(usual_visits - usual.mean, 0.0)
        kind = self._kind(direction, count)
        alert = Alert(alert_id(origin, direction), kind, origin.time, None, "", "", visits, usual_visits)
        self.open = OpenAlert(alert, direction, origin.start, self.noun, span.planned)
        self.open.add(count, span, usual, kind)
        self.cusums = fresh_cusums(self.strictness, self.falls_matter)

    def _score(self, count: float, usual: CountForecast) -> float:
        score = z_score(count, usual)
        return max(score - self.raised_threshold, min(score, 0.0))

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

    def _close(self, current: OpenAlert, ended: Alert) -> Alert:
        self.open = None
        self.raised_threshold += _RAISE * (ended.kind == "spike" and not current.planned)
        self.past = [*self.past[1 - _ALERTS_KEPT :], ended]
        return ended
