"""Plain Poisson counts at a constant rate, which stand in for the moving model while they forecast better."""

import math

from monitor.bayes.gamma import Gamma
from monitor.model.count_forecast import CountForecast

# The first memory stands for the constant rate. The shorter ones are there to catch it drifting.
_MEMORY_HOURS = (320.0, 80.0, 25.0)
# Minus the log prior odds of each memory, then of the moving model: constancy holds until it is clearly beaten.
_HANDICAPS = (0.0, 2.5, 3.0, 4.0)
# None falls further behind than this, so each can come back once it fits again.
_FLOORS = (-20.0, -4.5, -5.0, -8.0)
_LARGEST_WIN = 2.0  # over the moving model in one period, so that one wild count decides nothing


class Constancy:
    """Discounted Gammas with no rhythm and no bursts, which race the moving model on log probability."""

    def __init__(self, prior: Gamma) -> None:
        self.beliefs = [(prior.shape, prior.rate)] * len(_MEMORY_HOURS)
        self.scores = [-handicap for handicap in _HANDICAPS]

    @property
    def rate(self) -> Gamma | None:
        """The belief about the constant rate, while that leads."""
        return Gamma(*self.beliefs[0]) if self.scores[0] == 0.0 else None

    def race(self, count: int, hours: float, moving: CountForecast) -> None:
        rival = _log_chance(count, 1.0 / moving.excess, moving.mean)
        wins = [min(_log_chance(count, a, a * hours / b) - rival, _LARGEST_WIN) for a, b in self.beliefs]
        scores = [score + win for score, win in zip(self.scores, [*wins, 0.0], strict=True)]
        best = max(scores)
        self.scores = [max(score - best, floor) for score, floor in zip(scores, _FLOORS, strict=True)]

    def add(self, count: int, hours: float, stretch: float) -> None:
        discounts = [math.exp(-hours / (memory * stretch)) for memory in _MEMORY_HOURS]
        self.beliefs = [
            (d * shape + count + 0.5 * (1.0 - d), d * rate + hours)
            for d, (shape, rate) in zip(discounts, self.beliefs, strict=True)
        ]


def _log_chance(count: int, shape: float, mean: float) -> float:
    """The negative binomial's log probability, but for a term that depends on the count alone."""
    ways = math.lgamma(shape + count) - math.lgamma(shape)
    return ways - shape * math.log1p(mean / shape) - count * math.log1p(shape / mean)
