"""Whether one constant Poisson rate explains the counts."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
lazy from scipy import special

from monitor.bayes.poisson import Floats

_TOO_FEW_PERIODS = 10
_REJECT_BELOW = 0.01


@dataclass(frozen=True)
class PoissonFit:
    """Bin i holds the counts from edges[i] up to, but not including, edges[i + 1]."""

    edges: NDArray[np.int64]
    observed: Floats  # share of the periods in each bin
    expected: Floats  # Poisson probability of each bin, at the mean count
    periods: int
    mean: float
    dispersion: float  # variance over mean: 1 for Poisson
    p_value: float  # of Fisher's dispersion test, two-sided

    @property
    def fits(self) -> bool:
        return self.p_value >= _REJECT_BELOW

    @property
    def verdict(self) -> str:
        if self.periods < _TOO_FEW_PERIODS or not self.mean:
            return "Too little data to tell whether a constant rate fits"
        fits = "fits" if self.fits else "does not fit"
        times = f"{self.dispersion:,.0f}" if self.dispersion >= 100 else f"{self.dispersion:.2f}"
        return f"A constant rate {fits}: the variance is {times}× Poisson's"


def poisson_fit(frequencies: Mapping[int, int], most_bins: int = 40) -> PoissonFit:
    """`frequencies` tells how many whole periods had each count. It must not be empty."""
    counts = np.fromiter(frequencies.keys(), float)
    weights = np.fromiter(frequencies.values(), float)
    periods = int(weights.sum())
    mean = float(np.average(counts, weights=weights))
    statistic = float(weights @ (counts - mean) ** 2) / mean if mean else 0.0
    freedom = max(periods - 1, 1)

    low = int(max(min(counts.min(), mean - 3.5 * math.sqrt(mean)), 0))
    high = int(max(counts.max(), mean + 3.5 * math.sqrt(mean))) + 1
    width = math.ceil((high - low) / most_bins)
    edges = np.arange(low, high + width, width)
    below = np.where(edges > 0, special.pdtr(np.maximum(edges - 1, 0), mean), 0.0)
    return PoissonFit(
        edges=edges,
        observed=np.histogram(counts, edges, weights=weights)[0] / periods,
        expected=np.diff(below),
        periods=periods,
        mean=mean,
        dispersion=statistic / freedom,
        p_value=2.0 * float(min(special.chdtr(freedom, statistic), special.chdtrc(freedom, statistic))),
    )
