"""The adaptive model's distribution of a count: a negative binomial, calibrated on past counts."""

import math
from bisect import bisect
from dataclasses import dataclass

lazy from scipy.special.cython_special import ndtr, ndtri

from monitor.bayes.checks import checked_probability, tail_of
from monitor.bayes.predictive import first_count_where

type Knots = tuple[float, ...]

# A calibration maps these normal scores to the ones that the record supports, and is linear in between.
KNOTS: Knots = (-6.0, -4.0, -3.0, -2.25, -1.5, -1.0, -0.5, 0.0, 0.5, 1.0, 1.5, 2.25, 3.0, 4.0, 6.0, 10.0)
MOST_EXCESS = 2.0  # past this the normal score stops being a good approximation


@dataclass(frozen=True, slots=True)
class CountForecast:
    """The count to expect. Before calibration, its variance is mean + excess · mean²."""

    mean: float
    excess: float
    calibration: Knots = KNOTS
    ceiling: float = math.inf  # the heavy tail is cut here, where it would run past anything that the site has seen

    @property
    def relative_variance(self) -> float:
        return 1.0 / self.mean + self.excess

    def with_mean(self, mean: float) -> CountForecast:
        return CountForecast(mean, self.excess, self.calibration, self.ceiling)

    def score(self, edge: float) -> float:
        """Φ⁻¹ P(count < edge) before calibration, by Camp and Paulson's cube root. It never underflows."""
        root, rate_term, count_term = math.cbrt(edge / self.mean), self.excess / 9.0, 1.0 / (9.0 * edge)
        return ((1.0 - count_term) * root - 1.0 + rate_term) / math.sqrt(count_term * root * root + rate_term)

    def surprise(self, count: float) -> float:
        """The normal score of the middle of a count's range. A zero is never on the high side."""
        score = self.score(count + 0.5)
        return score if count else min(score, -min(self.mean, 1.0))

    def edge(self, score: float) -> float:
        """The inverse of `score`, to within a count or so."""
        rate_term, edge = self.excess / 9.0, max(self.mean, 1.0)
        for _ in range(3):
            # With the count's own term held still, the cube root solves a quadratic.
            count_term = 1.0 / (9.0 * edge)
            lead = (1.0 - count_term) ** 2 - score * score * count_term
            if lead < 0.1:
                edge *= 2.0
                continue
            reach = score * math.sqrt(rate_term * lead + count_term * (1.0 - rate_term) ** 2)
            edge = max(self.mean * (((1.0 - rate_term) * (1.0 - count_term) + reach) / lead) ** 3, 0.5)
        return edge

    def cdf(self, k: float) -> float:
        if k < 0 or k >= self.ceiling:
            return float(k >= 0)
        return float(ndtr(_interpolate(self.score(k // 1 + 1.0), KNOTS, self.calibration)))

    def quantile(self, p: float) -> int:
        """The smallest count whose cdf reaches `p`."""
        if checked_probability(p) == 1.0:
            raise ValueError("a count has no upper bound, so p must be below 1")
        guess = self.edge(_interpolate(ndtri(float(p)), self.calibration, KNOTS)) if p else 0
        return first_count_where(lambda k: self.cdf(k) >= p, int(min(guess, self.ceiling)))

    def interval(self, level: float = 0.95) -> tuple[int, int]:
        tail = tail_of(level)
        return self.quantile(tail), self.quantile(1.0 - tail)


def _interpolate(x: float, xs: Knots, ys: Knots) -> float:
    """Linear, and carried on past both ends."""
    i = bisect(xs, x, 1, len(xs) - 1)
    return ys[i - 1] + (x - xs[i - 1]) * (ys[i] - ys[i - 1]) / (xs[i] - xs[i - 1])
