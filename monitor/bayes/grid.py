"""The posterior under any prior, worked out on a grid."""

from collections.abc import Callable, Iterable
from typing import Any, Protocol, SupportsFloat, overload

import numpy as np
from numpy.typing import ArrayLike

from monitor.bayes.checks import checked_probability, tail_of
from monitor.bayes.poisson import Floats, log_fall, unwrapped
from monitor.bayes.updater import Updater

_POINTS = 20_001
_WIDEST = (-690.0, 40.0)  # in log rate
_NEGLIGIBLE = 36.0  # this far below the peak, in logs, is under a float's precision
_ZOOMS = 8


class HasLogDensity(Protocol):
    def logpdf(self, x: Any, /) -> Any: ...


class GridPosterior:
    """Likelihood × prior, normalised in log space, for a prior that is not conjugate.

    The prior is anything with `logpdf`, such as a scipy distribution, or a function from an array of rates to
    their densities. It need not be normalised. The grid is even in log rate and closes in on the posterior.

    >>> from scipy.stats import lognorm
    >>> grid = GridPosterior(lognorm(s=1, scale=5), [7, 4, 6])
    >>> round(grid.mean, 2)
    5.64
    """

    def __init__(
        self,
        prior: HasLogDensity | Callable[[Floats], ArrayLike],
        counts: Iterable[SupportsFloat] = (),
        hours: float = 1.0,
    ) -> None:
        self._prior = prior
        self._data = Updater()  # for its totals and likelihood; its own prior plays no part
        self._solved: _Solution | None = None
        self.update_many(counts, hours)

    def update(self, count: SupportsFloat, hours: float = 1.0) -> None:
        self._data.update(count, hours)
        self._solved = None

    def update_many(self, counts: Iterable[SupportsFloat], hours: float | Iterable[float] = 1.0) -> None:
        self._data.update_many(counts, hours)
        self._solved = None

    def _log_height(self, rates: Floats) -> Floats:
        """log(likelihood × prior), with the likelihood's peak taken as 1."""
        with np.errstate(all="ignore"):
            prior = self._prior
            log_prior = prior.logpdf(rates) if hasattr(prior, "logpdf") else np.log(np.asarray(prior(rates)))
            height: Floats = log_prior - log_fall(self._data.visits, rates * self._data.hours)
        return np.where(np.isnan(height), -np.inf, height)

    @property
    def _solution(self) -> _Solution:
        if self._solved is None:
            self._solved = _Solution(self._log_height, self._landmarks())
        return self._solved

    def _landmarks(self) -> Floats:
        """Rates that a coarse grid must not step over, in case the prior is narrow."""
        marks = [self._data.mle]
        if hasattr(self._prior, "median"):
            marks.append(self._prior.median())
        return np.array([mark for mark in marks if mark > 0])

    @property
    def mle(self) -> float:
        return self._data.mle

    @property
    def log_evidence(self) -> float:
        """The log probability of the counts seen, if the prior is normalised."""
        peak = self._data.log_likelihood(self.mle) if self._data.hours else 0.0
        return peak + self._solution.log_area

    @property
    def mean(self) -> float:
        return self._solution.average(self._solution.rates)

    @property
    def std(self) -> float:
        return float(np.sqrt(self._solution.average((self._solution.rates - self.mean) ** 2)))

    @property
    def map(self) -> float:
        rates = self._solution.rates
        best = int(np.argmax(self._log_height(rates)))
        nearby = np.linspace(rates[best - 1] if best else 0.0, rates[min(best + 1, _POINTS - 1)], _POINTS)
        return float(nearby[np.argmax(self._log_height(nearby))])

    @overload
    def pdf(self, x: float) -> float: ...
    @overload
    def pdf(self, x: ArrayLike) -> Floats: ...
    def pdf(self, x: ArrayLike) -> float | Floats:
        rates = np.asarray(x, dtype=float)
        return unwrapped(np.where(rates < 0, 0.0, np.exp(self._log_height(rates) - self._solution.log_area)))

    @overload
    def cdf(self, x: float) -> float: ...
    @overload
    def cdf(self, x: ArrayLike) -> Floats: ...
    def cdf(self, x: ArrayLike) -> float | Floats:
        return unwrapped(np.asarray(np.interp(np.asarray(x, dtype=float), self._solution.rates, self._solution.below)))

    def quantile(self, p: float) -> float:
        return float(self._solution.quantiles(checked_probability(p)))

    def interval(self, level: float = 0.95) -> tuple[float, float]:
        """The central credible interval."""
        tail = tail_of(level)
        return self.quantile(tail), self.quantile(1.0 - tail)

    def hdi(self, level: float = 0.95) -> tuple[float, float]:
        """The shortest interval that holds `level` of the belief."""
        below = np.linspace(0.0, 2.0 * tail_of(level), _POINTS)
        lows, highs = self._solution.quantiles(below), self._solution.quantiles(below + level)
        best = np.argmin(highs - lows)
        return float(lows[best]), float(highs[best])


class _Solution:
    """A grid over all the rates that matter, and the posterior mass between its points."""

    def __init__(self, log_height: Callable[[Floats], Floats], landmarks: Floats) -> None:
        logs = np.union1d(np.linspace(*_WIDEST, _POINTS), np.log(landmarks))
        for _ in range(_ZOOMS):
            mass = log_height(np.exp(logs)) + logs  # a step in log rate is worth rate × step
            if not np.isfinite(mass.max()):
                raise ValueError("the prior gives no weight to any rate that could have made these counts")
            first, last = np.flatnonzero(mass >= mass.max() - _NEGLIGIBLE)[[0, -1]]
            logs = np.linspace(logs[max(first - 1, 0)], logs[min(last + 1, len(logs) - 1)], _POINTS)
        if logs[-1] == _WIDEST[1]:
            raise ValueError("the posterior cannot be normalised: give some counts, or a prior with a finite area")
        self.rates = np.exp(logs)
        mass = log_height(self.rates) + logs
        heights = np.exp(mass - mass.max())
        self._weights = heights / heights.sum()
        area = np.append(0.0, np.cumsum(heights[1:] + heights[:-1]) / 2.0)
        self.below = area / area[-1]
        self.log_area = float(mass.max() + np.log(area[-1] * (logs[-1] - logs[0]) / (_POINTS - 1)))

    def average(self, values: Floats) -> float:
        return float(self._weights @ values)

    def quantiles(self, p: ArrayLike) -> Floats:
        return np.asarray(np.interp(np.asarray(p, dtype=float), self.below, self.rates))
