"""Compare the rates of some data sets."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import Any, NamedTuple, get_args

from feeds.observation import Observation
from feeds.periods import HOUR
from monitor.bayes.checks import checked_count, checked_positive, tail_of
from monitor.bayes.fit import poisson_fit
from monitor.bayes.gamma import Gamma
from monitor.bayes.updater import Updater
from monitor.compare.like_days import LikeDays
from monitor.compare.ratio import CONSTANT, Ratio, widened
from monitor.monitor import Model
lazy from monitor.frame import unpack

MOST_DATA_SETS = 40


class Summary(NamedTuple):
    """Totals alone."""

    hours: float
    visits: int


@dataclass(frozen=True, slots=True)
class Estimate:
    label: str
    hours: float
    visits: int
    posterior: Gamma  # visits an hour
    exact: bool  # the conjugate posterior of a constant rate; otherwise that of like days


@dataclass(frozen=True, slots=True)
class Difference:
    """The rate of `label` over the rate of `versus`."""

    label: str
    versus: str
    probability: float  # that the ratio is above 1
    ratio: float  # the posterior median
    low: float
    high: float


@dataclass(frozen=True, slots=True)
class Comparison:
    prior: Gamma
    level: float
    estimates: tuple[Estimate, ...]
    differences: tuple[Difference, ...]  # each data set against each earlier one


def compare(
    data: Mapping[str, Summary | Iterable[Any]],
    prior: Gamma | None = None,
    *,
    model: Model = "adaptive",
    level: float = 0.95,
) -> Comparison:
    """Each data set is a Summary, a feed, observations, readings, hourly counts, or a pandas Series of counts.

    >>> result = compare({"old": Summary(hours=100, visits=30), "new": Summary(hours=100, visits=49)})
    >>> round(result.differences[0].probability, 3)
    0.984
    """
    tail = tail_of(level)
    if model not in get_args(Model):
        raise ValueError(f"the model must be one of {', '.join(get_args(Model))}, not {model!r}")
    if not 1 <= len(data) <= MOST_DATA_SETS:
        raise ValueError(f"from 1 to {MOST_DATA_SETS} data sets can be compared, not {len(data)}")
    groups = {label: _known_periods(label, counts) for label, counts in data.items()}
    totals = {
        label: (sum(period.hours for period in group), sum(period.count or 0 for period in group))
        for label, group in groups.items()
    }
    # Each data set gets a conjugate posterior, which is then widened if its rate is not constant.
    varying = {label: group for label, group in groups.items() if model != "steady" and not _is_poisson(group)}
    days, prior = LikeDays(varying) if varying else None, Updater(prior).prior
    counted = {**totals, **days.totals} if days else totals
    rates = {label: Gamma(prior.shape + visits, prior.rate + hours) for label, (hours, visits) in counted.items()}

    differences, variances = [], dict.fromkeys(groups, 0.0)
    for versus, label in combinations(groups, 2):
        mixture = days.apart(label, versus) if days else CONSTANT
        ratio = Ratio(rates[label], rates[versus], mixture)
        differences.append(Difference(label, versus, ratio.above(0.0), *map(ratio.quantile, (0.5, tail, 1.0 - tail))))
        # Swings that one shares with every other data set are left out of its own rate, as they are from the ratios.
        for each, own in (label, mixture.top), (versus, mixture.bottom):
            variances[each] = max(variances[each], float(mixture.weights @ own))
    if days and not differences:
        variances = {label: float(days.weights @ days.variance(label)) for label in groups}
    estimates = (
        Estimate(label, *totals[label], widened(rates[label], variances[label]), exact=label not in varying)
        for label in groups
    )
    return Comparison(prior, level, tuple(estimates), tuple(differences))


def _is_poisson(group: list[Observation]) -> bool:
    if group[0].time:
        return False
    fit = poisson_fit(Counter(period.count or 0 for period in group))
    return fit.dispersion <= 1.0 or fit.fits


def _known_periods(label: str, data: Summary | Iterable[Any]) -> list[Observation]:
    given: Iterable[Any] = data
    if isinstance(data, Summary):
        given = [Observation(data.visits, hours=data.hours)]
    elif hasattr(data, "iloc"):
        given = _series_periods(data)
    periods = [
        Observation(checked_count(period.count), period.time, checked_positive(period.hours, "hours"))
        for period in (each if hasattr(each, "hours") else Observation(each) for each in given)
        if period.count is not None
    ]
    if not periods:
        raise ValueError(f"there are no counts in {label!r}")
    if len({period.time is None for period in periods}) > 1:
        raise ValueError(f"some counts in {label!r} have a time and some have none")
    return periods


def _series_periods(series: Any) -> list[Observation]:
    counts, times, period = unpack(series.sort_index())
    return [Observation(count, time, period / HOUR) for count, time in zip(counts, times, strict=True)]
