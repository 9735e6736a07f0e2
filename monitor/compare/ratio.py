"""The posterior of the ratio of two rates."""

import math
from typing import NamedTuple

import numpy as np
from scipy import special
from scipy.optimize import brentq

from monitor.bayes.gamma import Gamma
from monitor.bayes.poisson import Floats

_LOG_LIMIT = 700.0  # about where floats end


def widened(posterior: Gamma, variance: float) -> Gamma:
    """The same mean, with that much more relative variance."""
    factor = 1.0 + variance * posterior.shape
    return Gamma(posterior.shape / factor, posterior.rate / factor)


class Mixture(NamedTuple):
    """Scenarios: the weight of each, and the relative variance that it adds to each of two rates."""

    weights: Floats
    top: Floats
    bottom: Floats


CONSTANT = Mixture(np.ones(1), np.zeros(1), np.zeros(1))


class Ratio:
    """`top` over `bottom`."""

    def __init__(self, top: Gamma, bottom: Gamma, mixture: Mixture) -> None:
        likely = mixture.weights > 1e-9
        self._weights = mixture.weights[likely] / mixture.weights[likely].sum()
        top_factor = 1.0 + mixture.top[likely] * top.shape
        bottom_factor = 1.0 + mixture.bottom[likely] * bottom.shape
        self._shapes = top.shape / top_factor, bottom.shape / bottom_factor
        self._log_rates = np.log(top.rate / top_factor) - np.log(bottom.rate / bottom_factor)

    def above(self, log_ratio: float) -> float:
        # For X ~ Gamma(a, b) and Y ~ Gamma(c, d), dY / (bX + dY) is Beta(c, a).
        each = special.betainc(self._shapes[1], self._shapes[0], special.expit(-log_ratio - self._log_rates))
        return min(float(self._weights @ each), 1.0)

    def quantile(self, p: float) -> float:
        def miss(log_ratio: float) -> float:
            return 1.0 - p - self.above(log_ratio)

        if miss(-_LOG_LIMIT) >= 0 or miss(_LOG_LIMIT) <= 0:
            return 0.0 if miss(-_LOG_LIMIT) >= 0 else math.inf
        return math.exp(brentq(miss, -_LOG_LIMIT, _LOG_LIMIT, xtol=1e-13, maxiter=300))
