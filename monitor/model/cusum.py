"""Evidence that traffic has left its baseline, gathered over periods by cumulative sums."""

import math
from dataclasses import dataclass
from typing import Literal

from monitor.model.count_forecast import CountForecast
from monitor.model.spans import Span

Direction = Literal["up", "down"]
SIGNS = {"up": 1.0, "down": -1.0}

# However regular the site, a small change is real but not news: one standard deviation is at least about this much.
_LEAST_CHANGE = 0.1  # of the usual count
_LEAST_RISE = 4.0  # visits in an hour
_LONG_POWER = 0.33
_UNDER_WAY = 0.3
# Slack, limit and most. Real traffic bursts upward far more often than it falls, so a rise needs more proof.
_TESTS: tuple[tuple[Direction, float, float, float], ...] = (
    ("down", 1.5, 5.0, math.inf),
    ("up", 2.0, 10.0, 3.5),
    ("up", 3.5, 1.5, math.inf),
)


def z_score(count: float, usual: CountForecast, span: Span) -> float:
    """How far the count is above its usual range, in standard deviations."""
    score = usual.surprise(count) / math.sqrt(1.0 + _LEAST_CHANGE**2 / usual.relative_variance)
    return min(score, max(count - usual.mean, 0.0) / (_LEAST_RISE * math.sqrt(min(span.whole, 1.0))))


def weight_of(span: Span) -> float:
    """Short periods come often and stray together, so each counts for less than an hour. Long ones count for more."""
    return math.pow(min(span.whole, 24.0), 0.5 if span.whole < 1.0 else _LONG_POWER)


@dataclass(slots=True)
class Cusum:
    """Page's test: the sum of each period's z-score beyond `slack`, which never falls below zero."""

    direction: Direction
    slack: float
    limit: float
    most: float = math.inf  # the z-score that one period can count for
    total: float = 0.0
    since: Span | None = None
    visits: int = 0
    usual: float = 0.0

    def passes(self, score: float, span: Span, raised: float) -> bool:
        return self._total_with(score, span, raised) > self.limit

    def _total_with(self, score: float, span: Span, raised: float) -> float:
        if self.direction == "down":
            step = (-score - self.slack) * weight_of(span)
        else:
            # However often a site bursts, a rise that lasts is news.
            step = (min(score, self.most) if self.most < math.inf else score - raised) - self.slack
            step *= min(weight_of(span), 1.0)
        return max(self.total + step, 0.0)

    def add(self, score: float, span: Span, raised: float, count: int, usual: float) -> None:
        self.total = self._total_with(score, span, raised)
        if self.total:
            self.since, self.visits, self.usual = self.since or span, self.visits + count, self.usual + usual
        else:
            self.since, self.visits, self.usual = None, 0, 0.0

    @property
    def is_under_way(self) -> bool:
        """Whether an incident that opened now should be dated from `since`."""
        return self.total > _UNDER_WAY * self.limit


def fresh_cusums(strictness: float, falls_matter: bool) -> list[Cusum]:
    return [
        Cusum(direction, slack * strictness, limit * strictness, most * strictness)
        for direction, slack, limit, most in _TESTS
        if falls_matter or direction == "up"
    ]
