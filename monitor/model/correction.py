"""How the next period will differ from the baseline, given how the last few did."""

import math
from operator import mul

import numpy as np

from monitor.bayes.poisson import Floats
from monitor.model.baseline import BaselineForecast
from monitor.model.rhythm import PARTS

_FILTER_SHAPE = 3.0
# The prior mean and variance of each signal's weight, in the order of `Correction.signals`.
_PRIORS = np.array(
    [
        (0.4, 0.15),  # the last period, against the baseline
        (0.1, 0.04),  # the last few
        (0.15, 0.04),  # the last ten hours or so
        (0.0, 0.01),  # the period before the last
        (0.6, 0.01),  # how far the last rose past the clip
        (0.9, 0.001),  # how far it fell past the clip: outages last
        *[(0.0, 0.2)] * PARTS,  # the step that each part of the rhythm takes now
        *[(0.0, 0.01)] * PARTS,  # each part itself
    ]
)
_DRIFT = np.diag(_PRIORS[:, 1]) * 3e-4
_TAIL_FREEDOM = 5.0


class Correction:
    """Short-memory Gamma filters, pooled in logs with weights that a robust Kalman regression learns."""

    def __init__(self) -> None:
        self.weights = _PRIORS[:, 0].copy()
        self.covariance = np.diag(_PRIORS[:, 1])
        self.forget()

    def forget(self) -> None:
        """Drop the recent past, and keep the weights."""
        self.filters = [(0.0, 0.0)] * 3  # discounted visits, and visits expected
        self.recent = [0.0] * 6
        self.last_parts: list[float] | None = None

    def signals(self, usual: BaselineForecast) -> Floats:
        steps = [now - last for now, last in zip(usual.parts, self.last_parts or usual.parts, strict=True)]
        return np.array(self.recent + steps + usual.parts)

    def learn_weights(self, signals: Floats, score: float, variance: float) -> None:
        """The forecast missed by `score` standard deviations, and its log had that `variance`."""
        # Student's t errors: a far miss counts as a noisy one.
        noise = variance * (_TAIL_FREEDOM + score * score) / (_TAIL_FREEDOM + 1.0)
        reach = self.covariance.dot(signals)
        total = noise + float(reach.dot(signals))
        self.weights += reach * (score * math.sqrt(variance) / total)
        self.covariance += _DRIFT - reach[:, None] * reach / total

    def add(self, count: int, clipped: float, usual: BaselineForecast, hours: float) -> None:
        pace, expected = min(hours, 1.0), usual.forecast.mean
        discounts = (0.0, 0.6 ** math.sqrt(pace), 0.9**pace)
        self.filters = [(d * a + clipped, d * b + expected) for d, (a, b) in zip(discounts, self.filters, strict=True)]
        ratios = [math.log((_FILTER_SHAPE + a) / (_FILTER_SHAPE + b)) for a, b in self.filters]
        beyond = math.log((count + 0.5) / (clipped + 0.5))
        self.recent = [*ratios, self.recent[0], max(beyond, 0.0), min(beyond, 0.0)]
        self.last_parts = usual.parts

    @property
    def gain(self) -> float:
        """How much of a surprise carries into the next period."""
        last = self.filters[0][1]
        pulls = [last / (_FILTER_SHAPE + expected) for _, expected in self.filters]
        return max(float(sum(map(mul, self.weights.tolist(), pulls))), 0.0)
