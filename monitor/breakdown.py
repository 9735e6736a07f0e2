"""What each host, section, page, referrer, machine or key counted in a range of periods, and how that has changed."""

from typing import NamedTuple

import numpy as np
lazy from scipy import special

from feeds.batch import (
    DIMENSION_BITS,
    DIMENSIONS,
    FAILED,
    LOG_TIME,
    PAGES,
    SESSIONS,
    SITE,
    TIMED,
    UNKNOWN,
    Dimension,
    Ints,
    Mask,
    dimension_of,
    milliseconds_of,
)
from feeds.table import CountTable
from monitor.bayes.gamma import Gamma
from monitor.bayes.poisson import Floats

_JEFFREYS = 0.5
_FALSE_CHANGES = 0.05  # the chance that any row at all is called changed, when none has
_LEAST_CHANGE = 1.2  # a busy page drifts by less than this all the time
_MOSTLY_KNOWN = 0.8  # of the hours, for an earlier range to be compared at all
_NEGLIGIBLE = 0.02  # of a key's count, for the most that may have been left out of it


class KeySummary(NamedTuple):
    """One row of a breakdown. Its name is the user's own text, and has not been escaped."""

    key: int
    name: str  # empty for the whole site
    dimension: Dimension
    metric: str  # what is counted
    total: int
    counts: Floats  # by period, NaN where unknown
    rate: Gamma  # the average over the range, an hour
    failing: float | None  # the share of its visitors who met a failure
    seconds: float | None  # a visitor's first response takes about this long: the geometric mean
    earlier: int | None  # the total in the earlier range
    change: float | None  # the rate over the earlier rate; None if that had no count, or the row is rough
    changed: bool  # by more than chance explains, given how many rows there are
    gain: float  # the least that was gained on the earlier rate, or lost if it is negative
    left_out: int  # the most that the total may lack, from the periods in which the key was too quiet to be kept
    left_out_earlier: int

    @property
    def is_rough(self) -> bool:
        return bool(self.left_out or self.left_out_earlier)


class _Sums(NamedTuple):
    """Of a range of periods. A row is a key."""

    counts: Floats  # a column for each period
    totals: Ints  # a column for each metric
    hours: Floats  # of each period, 0 where unknown
    left_out: Ints


def metric_of(table: CountTable, key: int, metric: str) -> str:
    """What a key counts when the site counts `metric`. Only the site knows its visitors, so a part has sessions."""
    dimension = dimension_of(key)
    if "count" in table.metrics:
        return "count"
    if dimension == "machine":
        return "machines"
    if metric == "visitors" and key != SITE:
        return "pages" if dimension == "page" else "sessions"
    return "pages" if dimension == "referrer" else metric


def breakdown(
    table: CountTable, periods: range, earlier: range | None = None, metric: str = "pages"
) -> list[KeySummary]:
    """The whole site, and each named key that counted anything in either range, busiest first.

    The ranges are of the table's indexes. Set like against like: the same hours of the week before, say.
    """
    keys = np.array(sorted(key for key in table.keys if dimension_of(key) != "status"))
    metrics = [metric_of(table, key, metric) for key in keys.tolist()]
    indexes = np.arange(max(periods.start, 0), min(periods.stop, table.begun))
    now = _sums(table, indexes, keys, metrics)
    if not now.hours.any():
        return []
    # The day and the week have their rhythms, so each period is set against its own like, or else against none.
    likes = indexes + earlier.start - periods.start if earlier else np.full_like(indexes, -1)
    then = _sums(table, np.where(now.hours > 0, likes, -1), keys, metrics)
    if now.hours[then.hours > 0].sum() < _MOSTLY_KNOWN * now.hours.sum():
        then = _sums(table, np.full_like(indexes, -1), keys, metrics)
    total, total_then = np.nansum(now.counts, axis=1), np.nansum(then.counts, axis=1)
    paired, hours, hours_then = (
        np.nansum(now.counts[:, then.hours > 0], axis=1),
        now.hours[then.hours > 0].sum(),
        then.hours.sum(),
    )
    all_hours = now.hours.sum()
    listed = (keys == SITE) | (total + total_then > 0) | now.totals.any(axis=1)
    clump, changed, gain = _clump_size(now), np.zeros(len(keys), bool), total
    if hours_then:
        pooled = np.maximum(clump, _clump_size(then))
        # Whatever was left out is taken to have brought the two rates as close as it could.
        closest = np.clip(total_then * hours / hours_then, paired, paired + now.left_out)
        closest_then = np.clip(closest * hours_then / hours, total_then, total_then + then.left_out)
        changed = _has_changed(closest, hours, closest_then, hours_then, pooled, _FALSE_CHANGES / listed.sum())
        gain = closest - closest_then * hours / hours_then
    left_out = np.column_stack((now.left_out, then.left_out))
    left_out *= left_out > _NEGLIGIBLE * np.column_stack((total, total_then))
    failing, seconds = _health(now.totals, keys)
    order = np.flatnonzero(listed)[np.argsort(-total[listed], kind="stable")]
    columns = (
        order,
        *(each[order] for each in (keys, total, paired, total_then, clump, failing, seconds, changed, gain, left_out)),
    )
    return [
        KeySummary(
            *(key, table.name(key), dimension_of(key), metrics[row], round(count), now.counts[row]),
            # Counts that come in clumps tell as much as fewer single ones would, in less time.
            rate=Gamma((count + _JEFFREYS) / size, all_hours / size),
            failing=failed if failed >= 0 else None,
            seconds=took if took >= 0 else None,
            earlier=round(before) if hours_then else None,
            change=float(count_paired / hours * hours_then / before) if before and not any(lacking) else None,
            changed=is_changed,
            gain=gained,
            left_out=lacking[0],
            left_out_earlier=lacking[1],
        )
        for row, key, count, count_paired, before, size, failed, took, is_changed, gained, lacking in zip(
            *(column.tolist() for column in columns), strict=True
        )
    ]


def _sums(table: CountTable, periods: Ints, keys: Ints, metrics: list[str]) -> _Sums:
    """A period with a negative index is unknown."""
    columns = np.array([table.site_metrics.index(metric) for metric in metrics])
    counts, hours = np.full((len(keys), len(periods)), np.nan), table.hours()[periods.clip(0)] * (periods >= 0)
    totals, rows = np.zeros((len(keys), len(table.site_metrics)), np.int64), np.arange(len(keys))
    left_out = np.zeros(len(keys), np.int64)
    for place, index in zip(np.flatnonzero(periods >= 0).tolist(), periods[periods >= 0].tolist(), strict=True):
        block, site = table.keyed(index), table.site[index]
        only_site_was_kept = len(keys) > 1 and not len(block.key) and site[columns[0]] > 0
        if not table.seconds[index] or site[columns[0]] == UNKNOWN or only_site_was_kept:
            hours[place] = 0
            continue
        values = np.zeros_like(totals)
        values[:, : len(table.metrics)] = block.of(keys)
        values[0] = site
        totals += values.clip(min=0)
        counts[:, place] = values[rows, columns].clip(min=0)
        left_out += table.left_out(index, keys)
    return _Sums(counts, totals, hours, left_out)


def _clump_size(sums: _Sums) -> Floats:
    """The variance of each key's counts over their mean, which is 1 where they are Poisson.

    It comes from the steps between neighbouring periods, so that the day's rhythm does not pass for noise.
    """
    counts, hours = sums.counts[:, sums.hours > 0], sums.hours[sums.hours > 0]
    steps = (counts[:, 1:] * hours[:-1] - counts[:, :-1] * hours[1:]) ** 2 / (hours[1:] * hours[:-1])
    pairs = counts[:, 1:] + counts[:, :-1]
    size = np.maximum(steps.sum(axis=1) / np.maximum(pairs.sum(axis=1), 1), 1)
    # An estimate from few busy periods may be far too low, so it is raised, as Student's t raises a normal's bounds.
    raised: Floats = size * (1 + 8 / np.maximum((pairs > 0).sum(axis=1), 3))
    return raised


def _has_changed(now: Floats, hours: float, then: Floats, hours_then: float, clump: Floats, risk: float) -> Mask:
    # The chance that one Gamma rate is below another is a Beta distribution's tail.
    fell = special.betainc(now / clump + _JEFFREYS, then / clump + _JEFFREYS, hours / (hours + hours_then))
    rates = now / hours, then / hours_then
    is_large = np.maximum(*rates) >= _LEAST_CHANGE * np.minimum(*rates)
    changed: Mask = is_large & (2 * np.minimum(fell, 1 - fell) < risk)
    return changed


def _health(totals: Ints, keys: Ints) -> tuple[Floats, Floats]:
    """The share of failures and the response time, or NaN where the table does not hold them."""
    if totals.shape[1] <= LOG_TIME:
        return np.full(len(keys), np.nan), np.full(len(keys), np.nan)
    dimensions = np.array(DIMENSIONS)[keys & DIMENSION_BITS]
    served = np.where(dimensions == "page", totals[:, PAGES], totals[:, SESSIONS])
    with np.errstate(invalid="ignore"):
        failing = np.where(dimensions == "referrer", np.nan, totals[:, FAILED] / (totals[:, FAILED] + served))
        return failing, milliseconds_of(totals[:, LOG_TIME] / totals[:, TIMED]) / 1000
