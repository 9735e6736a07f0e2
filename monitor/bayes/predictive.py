"""The negative-binomial distribution of a Poisson count whose mean is Gamma distributed."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import overload

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy.special.cython_special import betainc, betaincc, gammaincinv

from monitor.bayes.checks import checked_probability, tail_of
from monitor.bayes.poisson import Floats, log_poisson, unwrapped


@dataclass(frozen=True, slots=True)
class Predictive:
    """The count to expect. Its variance is mean + mean² / shape."""

    shape: float
    mean: float

    @property
    def variance(self) -> float:
        return self.mean + self.mean * self.mean / self.shape

    @property
    def std(self) -> float:
        return math.sqrt(self.variance)

    @overload
    def pmf(self, k: float) -> float: ...
    @overload
    def pmf(self, k: ArrayLike) -> Floats: ...
    def pmf(self, k: ArrayLike) -> float | Floats:
        given = np.asarray(k, dtype=float)
        possible = (given >= 0) & (given == np.floor(given)) & np.isfinite(given)
        count = np.where(possible, given, 0.0)
        # NB(k) = a/n · Poisson(a | n·p) · Poisson(k | n·q) / Poisson(n | n), with n = a + k: no huge terms cancel.
        total = self.shape + count
        share = total / (self.shape + self.mean)
        log_ratio = log_poisson(self.shape, share * self.shape) + log_poisson(count, share * self.mean)
        return unwrapped(np.where(possible, self.shape / total * np.exp(log_ratio - log_poisson(total, total)), 0.0))

    @overload
    def cdf(self, k: float) -> float: ...
    @overload
    def cdf(self, k: ArrayLike) -> Floats: ...
    def cdf(self, k: ArrayLike) -> float | Floats:
        if isinstance(k, int | float):
            return self._cdf(k)
        return unwrapped(np.vectorize(self._cdf, otypes=[float])(k))

    def _cdf(self, k: float) -> float:
        if k < 0 or k == math.inf:
            return float(k > 0)
        # Whichever of p and 1 − p is the smaller keeps its digits.
        if self.shape < self.mean:
            return float(betainc(float(self.shape), k // 1 + 1.0, self.shape / (self.shape + self.mean)))
        return float(betaincc(k // 1 + 1.0, float(self.shape), self.mean / (self.shape + self.mean)))

    def quantile(self, p: float) -> int:
        """The smallest count whose cdf reaches `p`."""
        if checked_probability(p) == 1.0:
            raise ValueError("a count has no upper bound, so p must be below 1")
        # A Gamma with the same mean and variance lands within a step or two.
        scale = 1.0 + self.mean / self.shape
        guess = gammaincinv(self.mean / scale, float(p)) * scale if self.mean else 0.0
        return first_count_where(lambda k: self._cdf(k) >= p, int(guess))

    def interval(self, level: float = 0.95) -> tuple[int, int]:
        tail = tail_of(level)
        return self.quantile(tail), self.quantile(1.0 - tail)


def first_count_where(reached: Callable[[int], bool], guess: int) -> int:
    """Gallop away from a guess, then bisect, so that even a poor guess costs few steps."""
    step = 1
    if reached(guess):
        below, above = guess - 1, guess
        while below >= 0 and reached(below):
            step *= 2
            below, above = max(below - step, -1), below
    else:
        below, above = guess, guess + 1
        while not reached(above):
            step *= 2
            below, above = above, above + step
    while above - below > 1:
        middle = (below + above) // 2
        below, above = (below, middle) if reached(middle) else (middle, above)
    return above
