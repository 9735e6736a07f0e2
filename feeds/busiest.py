"""Which keys the table keeps. A site has any number of paths and referrers, so each period keeps the busiest."""

import numpy as np

from feeds.batch import DENIED, DIMENSION_BITS, DIMENSIONS, FAILED, MACHINES, PAGES, Ints, Mask
from feeds.table import CountTable, Keyed

MOST_KEPT = {"host": 50, "section": 100, "page": 100, "referrer": 30, "machine": 20, "status": 30}

_LIMITS = np.array([MOST_KEPT.get(dimension, 1 << 40) for dimension in DIMENSIONS])
_RECENT_PERIODS = 24
_RECENT_WEIGHT = 0.25


class Busiest:
    """A key that was busy lately stays in its quiet periods too, or else its counts would add up to too little."""

    def __init__(self, table: CountTable) -> None:
        self._table = table
        self._recent: tuple[int, Keyed] | None = None

    def of(self, block: Keyed, index: int, slack: int = 1) -> Keyed:
        dimensions = block.key & DIMENSION_BITS
        crowded = np.flatnonzero(np.bincount(dimensions, minlength=len(_LIMITS)) > slack * _LIMITS)
        if not len(crowded):
            return block
        stop = index - index % _RECENT_PERIODS
        if self._recent is None or self._recent[0] != stop:
            totals = self._table.totals(stop - _RECENT_PERIODS, stop)
            self._recent = stop, Keyed(totals.key, _busyness(totals.values)[:, None])
        scores = _busyness(block.values) + _RECENT_WEIGHT * self._recent[1].of(block.key)[:, 0]
        kept: Mask = np.ones(len(scores), bool)
        for dimension in crowded:
            rows = np.flatnonzero(dimensions == dimension)
            most, own = slack * _LIMITS[dimension], scores[rows]
            least = np.partition(own, -most)[-most]
            kept[rows[own < least]] = False
            kept[rows[own == least][most - np.count_nonzero(own > least) :]] = False
        return block.take(kept)


def _busyness(values: Ints) -> Ints:
    return values[:, PAGES] + values[:, FAILED] + values[:, DENIED] + values[:, MACHINES]
