"""The exact conjugate update for a constant rate."""

import math
from collections.abc import Iterable
from typing import SupportsFloat, overload

import numpy as np
from numpy.typing import ArrayLike

from monitor.bayes.checks import checked_count, checked_counts, checked_positive
from monitor.bayes.gamma import DEFAULT_PRIOR, Gamma
from monitor.bayes.poisson import Floats, log_fall, log_poisson, unwrapped

_ONE_HOUR = 1.0


class Updater:
    """The posterior of a constant Poisson rate: Gamma(shape + visits, rate + hours).

    >>> updater = Updater(Gamma(shape=5, rate=1))
    >>> updater.update_many([7, 4, 6])
    >>> updater.posterior
    Gamma(shape=22.0, rate=4.0)
    """

    def __init__(self, prior: Gamma | None = None, *, backlog: int = 2048) -> None:
        if not isinstance(prior, Gamma | None):
            raise TypeError(f"the prior must be a Gamma, not {prior!r}; GridPosterior takes any other")
        self.prior = prior or DEFAULT_PRIOR
        self.visits = 0
        self.hours = 0.0
        # The likelihood is P(total | rate) times the chance that the total splits among the periods as it did.
        # Only the evidence needs that chance, so periods wait here and are pooled many at a time.
        self._backlog = backlog
        self._log_split = 0.0
        self._whole_hours: dict[int, int] = {}  # how many hours had each count
        self._others: list[tuple[int, float]] = []  # count and hours

    def update(self, count: SupportsFloat, hours: float = _ONE_HOUR) -> None:
        """Take in `count` visits seen over `hours`."""
        if type(count) is int and hours is _ONE_HOUR:
            try:
                self._whole_hours[count] += 1
            except KeyError:
                pass
            else:  # a count that is in the tally was checked when it got there
                self.visits += count
                self.hours += hours
                return
        visits, hours = checked_count(count), checked_positive(hours, "hours")
        self.visits += visits
        self.hours += hours
        if hours == 1.0:
            self._whole_hours[visits] = self._whole_hours.get(visits, 0) + 1
        else:
            self._others.append((visits, hours))
        if len(self._whole_hours) + len(self._others) > self._backlog:
            self._pool(self._waiting())

    def update_many(self, counts: Iterable[SupportsFloat], hours: float | Iterable[float] = 1.0) -> None:
        """Take in a list, array or Series, whole or not at all. `hours` is one length for all, or one for each."""
        visits = checked_counts(counts)
        if isinstance(hours, Iterable):
            lengths = np.array([checked_positive(length, "hours") for length in hours])
        else:
            lengths = np.full(len(visits), checked_positive(hours, "hours"))
        if len(lengths) != len(visits):
            raise ValueError(f"there are {len(visits)} counts but {len(lengths)} lengths in hours")
        self.visits += sum(visits.tolist())
        self.hours += float(lengths.sum())
        self._pool(np.vstack([self._waiting(), np.column_stack([visits, lengths, np.ones(len(visits))])]))

    def merge(self, other: Updater) -> Updater:
        """Take in what another updater saw, in other periods, and return this one. The prior counts once."""
        if other is self:
            raise ValueError("an updater cannot be merged with itself: its counts would be taken twice")
        if other.prior != self.prior:
            raise ValueError(f"updaters must share a prior to be merged, not {self.prior} and {other.prior}")
        self.visits += other.visits
        self.hours += other.hours
        self._log_split += other._log_split
        self._pool(np.vstack([self._waiting(), other._waiting()]))
        return self

    def _waiting(self) -> Floats:
        """Rows of count, hours, and how many such periods there were."""
        rows = [(count, 1.0, times) for count, times in self._whole_hours.items()]
        return np.array(rows + [(count, hours, 1) for count, hours in self._others], dtype=float).reshape(-1, 3)

    def _pool(self, periods: Floats) -> None:
        self._log_split += self._log_chance_of_split(periods)
        self._whole_hours, self._others = {}, [(self.visits, self.hours)]

    def _log_chance_of_split(self, periods: Floats) -> float:
        if not self.visits:
            return 0.0
        # multinomial(counts | total) = Π Poisson(count | mle·hours) / Poisson(total | total)
        counts, hours, times = periods.T
        return float(times @ log_poisson(counts, self.mle * hours) - log_poisson(self.visits, self.visits))

    @property
    def posterior(self) -> Gamma:
        return Gamma(self.prior.shape + self.visits, self.prior.rate + self.hours)

    @property
    def mle(self) -> float:
        """The maximum-likelihood rate. NaN before any data."""
        return self.visits / self.hours if self.hours else math.nan

    @property
    def log_evidence(self) -> float:
        """The log probability of the counts seen, averaged over the prior."""
        if not self.hours:
            return 0.0
        # Bayes' rule holds at any rate: evidence = likelihood · prior / posterior.
        rate = self.posterior.mean
        return self.log_likelihood(rate) + self.prior.logpdf(rate) - self.posterior.logpdf(rate)

    @overload
    def log_likelihood(self, rate: float) -> float: ...
    @overload
    def log_likelihood(self, rate: ArrayLike) -> Floats: ...
    def log_likelihood(self, rate: ArrayLike) -> float | Floats:
        """The log probability of the counts seen, at each rate."""
        split = self._log_split + self._log_chance_of_split(self._waiting())
        return unwrapped(split + log_poisson(self.visits, np.asarray(rate) * self.hours))

    @overload
    def likelihood(self, rate: float) -> float: ...
    @overload
    def likelihood(self, rate: ArrayLike) -> Floats: ...
    def likelihood(self, rate: ArrayLike) -> float | Floats:
        """The likelihood curve, scaled to a peak of 1, since its true height soon underflows."""
        return unwrapped(np.exp(-log_fall(self.visits, np.asarray(rate) * self.hours)))
