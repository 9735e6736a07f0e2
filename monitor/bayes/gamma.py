"""The Gamma distribution of a visit rate."""

import math
from dataclasses import dataclass
from typing import Self, overload

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy import special
lazy from scipy.optimize import brentq
lazy from scipy.special.cython_special import gammainccinv, gammaincinv

from monitor.bayes.checks import checked_positive, checked_probability, tail_of
from monitor.bayes.poisson import Floats, log_poisson, unwrapped
from monitor.bayes.predictive import Predictive


@dataclass(frozen=True, slots=True, init=False)
class Gamma:
    """A belief about a rate in visits an hour, worth `shape` visits seen in `rate` hours.

    >>> belief = Gamma(shape=5, rate=1)
    >>> belief.mean, belief.map
    (5.0, 4.0)
    """

    shape: float
    rate: float

    def __init__(self, shape: float, rate: float) -> None:
        object.__setattr__(self, "shape", checked_positive(shape, "shape"))
        object.__setattr__(self, "rate", checked_positive(rate, "rate"))

    @classmethod
    def exponential(cls, scale: float) -> Self:
        """The exponential distribution whose mean is `scale`."""
        return cls(1.0, 1.0 / checked_positive(scale, "scale"))

    @classmethod
    def between(cls, low: float, high: float, level: float = 0.95) -> Self:
        """The Gamma whose central interval runs from `low` to `high`."""
        ratio = checked_positive(low, "low") / checked_positive(high, "high")
        if ratio >= 1.0:
            raise ValueError(f"low must be below high, not {low} and {high}")

        # The ratio of the bounds depends on the shape alone, and rises with it.
        def miss(log_shape: float) -> float:
            lower, upper = cls(math.exp(log_shape), 1.0).interval(level)
            return lower - ratio * upper

        shape = math.exp(brentq(miss, -6.0, 90.0, xtol=1e-14))
        return cls(shape, cls(shape, 1.0).interval(level)[1] / high)

    @property
    def mean(self) -> float:
        return self.shape / self.rate

    @property
    def map(self) -> float:
        """The most probable rate."""
        return (self.shape - 1.0) / self.rate if self.shape > 1.0 else 0.0

    @property
    def std(self) -> float:
        return math.sqrt(self.shape) / self.rate

    @overload
    def logpdf(self, x: float) -> float: ...
    @overload
    def logpdf(self, x: ArrayLike) -> Floats: ...
    def logpdf(self, x: ArrayLike) -> float | Floats:
        rates = np.asarray(x, dtype=float)
        scaled = self.rate * rates
        with np.errstate(invalid="ignore"):
            if self.shape >= 1.0:
                # Gamma(x | a, b) = b · Poisson(a − 1 | b·x)
                log_density = log_poisson(self.shape - 1.0, scaled)
            else:
                log_density = special.xlogy(self.shape - 1.0, scaled) - scaled - math.lgamma(self.shape)
        return unwrapped(np.where((rates < 0) | (rates == np.inf), -np.inf, log_density + math.log(self.rate)))

    @overload
    def pdf(self, x: float) -> float: ...
    @overload
    def pdf(self, x: ArrayLike) -> Floats: ...
    def pdf(self, x: ArrayLike) -> float | Floats:
        return unwrapped(np.exp(self.logpdf(x)))

    @overload
    def cdf(self, x: float) -> float: ...
    @overload
    def cdf(self, x: ArrayLike) -> Floats: ...
    def cdf(self, x: ArrayLike) -> float | Floats:
        return unwrapped(special.gammainc(self.shape, self.rate * np.maximum(np.asarray(x, dtype=float), 0.0)))

    def quantile(self, p: float) -> float:
        return float(gammaincinv(self.shape, checked_probability(p))) / self.rate

    def interval(self, level: float = 0.95) -> tuple[float, float]:
        """The central credible interval."""
        tail = tail_of(level)
        return gammaincinv(self.shape, tail) / self.rate, gammainccinv(self.shape, tail) / self.rate

    def hdi(self, level: float = 0.95) -> tuple[float, float]:
        """The shortest interval that holds `level` of the belief."""
        spare = 2.0 * tail_of(level)

        def bounds(below: float) -> tuple[float, float]:
            return self.quantile(below), gammainccinv(self.shape, spare - below) / self.rate

        # The density is equal at its two ends, unless it only falls.
        def imbalance(below: float) -> float:
            low, high = bounds(below)
            return self.pdf(low) - self.pdf(high)

        return bounds(brentq(imbalance, 0.0, spare, xtol=1e-15) if self.shape > 1.0 else 0.0)

    def predictive(self, hours: float = 1.0) -> Predictive:
        """The count to expect in that many hours."""
        return Predictive(self.shape, self.mean * checked_positive(hours, "hours"))


# All but flat, so it suits a site of any size, and its MAP is the maximum-likelihood rate.
DEFAULT_PRIOR = Gamma(1.0, 1e-9)
