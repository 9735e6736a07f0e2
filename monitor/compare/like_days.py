"""Each data set's rate on like days, and how unsure rhythm, bursts and drift leave it."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np
from scipy.ndimage import median_filter

from feeds.batch import Ints
from feeds.observation import Observation
from monitor.bayes.poisson import Floats
from monitor.compare.days import TINY, to_days
from monitor.compare.drift import covariances, scenario_weights
from monitor.compare.ratio import Mixture

# The log of a weekday's factor is this times standard normals: the weekend's, then each day's own.
_WEEK = np.column_stack([0.35 * (np.arange(7) >= 5), 0.08 * np.eye(7)])
_WEEK -= _WEEK.mean(0)
_WORKING_NOISE = 0.05  # weighs the days while the weekday factors are fitted
_ROUNDS = 12
_ONE_OFF_SIGMAS = 4.0
_SHARED_TO_PAIR = 0.9


class LikeDays:
    """Variances here are relative, come on top of Poisson noise, and have one value for each scenario."""

    def __init__(self, data: Mapping[str, Sequence[Observation]]) -> None:
        self._labels, groups = list(data), list(data.values())
        days = self._days = to_days(groups)
        members = np.eye(len(groups))[days.group]
        effects = days.weekdays @ _WEEK
        visits = days.visits @ members

        # Fit visits = data set's rate × weekday's factor × hours, by reweighted least squares on the log scale.
        design = np.column_stack([members, effects])
        ridge = np.diag([TINY] * len(groups) + [1.0] * _WEEK.shape[1])
        fitted = np.zeros(_WEEK.shape[1])
        for _ in range(_ROUNDS):
            week = np.exp(_WEEK @ fitted)
            hours = days.hours * (1.0 + days.weekdays @ (week / week.mean() - 1.0))
            total_hours = hours @ members
            means = hours * ((visits + TINY) / total_hours)[days.group]
            self._deviations = days.visits / means - 1.0
            self._bursts = days.bursts + _one_offs(self._deviations, 1.0 / means + days.bursts, days.group)
            self._known = 1.0 / means + self._bursts
            weighted = design.T / (self._known + _WORKING_NOISE**2)
            to_effects = np.linalg.solve(weighted @ design + ridge, weighted)[len(groups) :]
            values = self._deviations + effects @ fitted
            fitted += np.clip(to_effects @ values - fitted, -1.0, 1.0)
        self.totals = dict(zip(data, zip(total_hours, visits, strict=True), strict=True))

        # Each log rate is, to first order, a weighted sum of the days: its own, less the weekday correction.
        shares = (members * hours[:, None] / total_hours).T
        averages = shares - shares @ effects @ to_effects
        order, gaps = self._calendar(groups)
        self.weights = scenario_weights(values[order], gaps, self._known[order], members[order], effects[order])
        left_in = averages @ effects
        # The Poisson noise of a data set's own days is in its Gamma already.
        known = (averages * self._bursts) @ averages.T + ((averages - shares) / (means + 1.0)) @ (averages - shares).T
        self._covariances: Floats = covariances(averages[:, order], gaps) + left_in @ left_in.T + known

    def variance(self, label: str) -> Floats:
        """Of one data set's rate. One that was not given has a constant rate."""
        if label not in self._labels:
            return np.zeros_like(self.weights)
        place = self._labels.index(label)
        return self._covariances[:, place, place]

    def apart(self, label: str, versus: str) -> Mixture:
        """Each one's part of the variance of their ratio. What moves both alike drops out."""
        top, bottom = self.variance(label), self.variance(versus)
        if label not in self._labels or versus not in self._labels:
            return Mixture(self.weights, top, bottom)
        one, other = self._labels.index(versus), self._labels.index(label)
        kept = 1.0 - 2.0 * self._covariances[:, one, other] / (top + bottom)
        return self._paired(one, other) or Mixture(self.weights, top * kept, bottom * kept)

    def _paired(self, one: int, other: int) -> Mixture | None:
        """For data sets that cover the same dates, from their ratio day by day."""
        days = self._days
        first, second = (np.flatnonzero((days.group == group) & days.weekdays.any(1)) for group in (one, other))
        dates, in_first, in_second = np.intersect1d(days.date[first], days.date[second], return_indices=True)
        if len(dates) < max(_SHARED_TO_PAIR * max(len(first), len(second)), 2):
            return None
        first, second = first[in_first], second[in_second]
        gaps = np.diff(dates, prepend=-np.inf)
        ratios = self._deviations[first] - self._deviations[second]
        known = self._known[first] + self._known[second]
        level, no_effects = np.ones((len(dates), 1)), np.empty((len(dates), 0))
        # On the same dates, a gap that lasts for months is more likely a difference than a drift.
        weights = scenario_weights(ratios, gaps, known, level, no_effects, slowest_odds=0.5)
        average = days.hours[first] / days.hours[first].sum()
        bursts = average**2 @ (self._bursts[first] + self._bursts[second])
        half = (covariances(average[None], gaps)[:, 0, 0] + bursts) / 2
        return Mixture(weights, half, half)

    def _calendar(self, groups: Sequence[Sequence[Observation]]) -> tuple[Ints, Floats]:
        """The days in order, with the gap before each. Data sets that follow one another share one drift."""
        days = self._days
        if _follow_one_another(groups):
            order = np.argsort(days.date, kind="stable")
            return order, np.diff(days.date[order], prepend=-np.inf)
        gaps = np.where(np.diff(days.group, prepend=-1), np.inf, np.diff(days.date, prepend=0))
        return np.arange(len(gaps)), gaps


def _one_offs(deviations: Floats, variance: Floats, groups: Ints) -> Floats:
    """A variance of its own for each day far from its neighbours, so that an outage is not taken for a wild drift."""
    around = [median_filter(deviations[groups == group], size=7, mode="mirror") for group in np.unique(groups)]
    misses = deviations - np.concatenate(around)
    # Of normal noise, 68% lies within one standard deviation.
    usual = np.maximum(np.quantile(np.abs(misses), 0.68) ** 2, variance)
    squares: Floats = misses**2
    return np.where(squares > _ONE_OFF_SIGMAS**2 * usual, squares, 0.0)


def _follow_one_another(groups: Sequence[Sequence[Observation]]) -> bool:
    ends = [(group[0].time, group[-1].time) for group in groups]
    spans = sorted((first.replace(tzinfo=None), last.replace(tzinfo=None)) for first, last in ends if first and last)
    return len(spans) == len(groups) and all(before[1] < after[0] for before, after in pairwise(spans))
