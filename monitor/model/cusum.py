"""Evidence that traffic has left its baseline, gathered over periods by Page's cumulative sums."""

import math
from dataclasses import dataclass

from monitor.model.count_forecast import CountForecast
from monitor.model.spans import Span

# However regular the site, a small change is real but not news, so a standard deviation is never less than these.
_LEAST_CHANGE = 0.1  # of the usual count
_LEAST_RISE = 4.0  # visits in an hour
_LONG_POWER = 0.4
UNDER_WAY = 0.3  # a sum past this dates the alert


def z_score(count: float, usual: CountForecast, span: Span) -> float:
    """How far the count is above its usual range, in standard deviations."""
    score = usual.surprise(count) / math.sqrt(1.0 + _LEAST_CHANGE**2 / usual.relative_variance)
    return min(score, max(count - usual.mean, 0.0) / (_LEAST_RISE * math.sqrt(min(span.whole, 1.0))))


def weight_of(span: Span) -> float:
    """Short periods come often and move together, so each counts for less than an hour. Long ones count for more."""
    return math.pow(min(span.whole, 24.0), 0.5 if span.whole < 1.0 else _LONG_POWER)


@dataclass(frozen=True, slots=True)
class Cusum:
    """A sum of steps that never falls below zero and calls for an alert past 1, with the counts since it left zero."""

    total: float = 0.0
    since: Span | None = None
    visits: int = 0
    usual: float = 0.0

    def after(self, step: float, span: Span, count: int, usual: float) -> Cusum:
        total = self.total + step
        if total <= 0.0:
            return NO_EVIDENCE
        if self.since is None or (self.total < UNDER_WAY and total > 1.0):
            return Cusum(total, span, count, usual)
        return Cusum(total, self.since, self.visits + count, self.usual + usual)


NO_EVIDENCE = Cusum()
