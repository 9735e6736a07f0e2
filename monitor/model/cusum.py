"""Evidence that traffic has left its baseline, gathered over periods by cumulative sums."""

import math
from dataclasses import dataclass
from typing import Literal

from monitor.model.count_forecast import CountForecast
from monitor.model.spans import Span

Direction = Literal["up", "down"]
SIGNS = {"up": 1.0, "down": -1.0}

# However regular the site, a change of a tenth is no more than one standard deviation: it is real, but not news.
_LEAST_CHANGE = 0.1
_UNDER_WAY = 0.3


def z_score(count: float, usual: CountForecast) -> float:
    """How far the count is above its usual range, in standard deviations."""
    return usual.surprise(count) / math.sqrt(1.0 + _LEAST_CHANGE**2 / usual.relative_variance)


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

    def total_with(self, score: float, span: Span) -> float:
        # Short periods come often and stray together, so each counts for less.
        step = (min(SIGNS[self.direction] * score, self.most) - self.slack) * math.sqrt(min(span.whole, 1.0))
        return max(self.total + step, 0.0)

    def add(self, score: float, span: Span, count: int, usual: float) -> None:
        if not self.total:
            self.since, self.visits, self.usual = span, 0, 0.0
        self.total = self.total_with(score, span)
        self.visits += count
        self.usual += usual

    @property
    def is_under_way(self) -> bool:
        """Whether an incident that opened now should be dated from `since`."""
        return self.total > _UNDER_WAY * self.limit


def fresh_cusums(strictness: float, falls_matter: bool) -> list[Cusum]:
    """Real traffic bursts upward far more often than it falls, so a rise needs more proof."""
    return [
        *([Cusum("down", slack=1.5 * strictness, limit=5.0 * strictness)] if falls_matter else []),
        Cusum("up", slack=2.0 * strictness, limit=10.0 * strictness, most=3.5 * strictness),
        Cusum("up", slack=3.5 * strictness, limit=1.5 * strictness),
    ]
