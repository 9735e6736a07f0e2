"""The Poisson log probability, in a form that keeps its digits for huge counts."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray
lazy from scipy import special

type Floats = NDArray[np.float64]

_STIRLING_FROM = 30.0


def log_peak(count: ArrayLike) -> Floats:
    """log Poisson(count | mean = count). The count need not be whole."""
    count = np.asarray(count, dtype=float)
    direct: Floats = special.xlogy(count, count) - count - special.gammaln(count + 1.0)
    # Stirling's series, since those three terms cancel to nothing for a large count.
    large = np.maximum(count, _STIRLING_FROM)
    square = large * large
    series = (1 / 12 - (1 / 360 - (1 / 1260 - 1 / (1680 * square)) / square) / square) / large
    stirling: Floats = -0.5 * np.log(math.tau * large) - series
    return np.where(count < _STIRLING_FROM, direct, stirling)


def log_fall(count: ArrayLike, mean: ArrayLike) -> Floats:
    """How far log Poisson(count | mean) lies below its peak: count·log(count/mean) + mean − count."""
    count, mean = np.asarray(count, dtype=float), np.asarray(mean, dtype=float)
    excess = mean - count
    with np.errstate(all="ignore"):
        near = excess - count * np.log1p(excess / count)
    return np.where(np.abs(excess) < 0.5 * count, near, special.kl_div(count, mean))


def log_poisson(count: ArrayLike, mean: ArrayLike) -> Floats:
    return log_peak(count) - log_fall(count, mean)


def unwrapped(values: Floats) -> float | Floats:
    """A plain float where the caller gave a single number."""
    return values if values.ndim else float(values)
