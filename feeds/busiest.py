"""Which keys the table keeps. A site has any number of paths and referrers, so each period keeps the busiest."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from feeds.batch import DENIED, DIMENSION_BITS, DIMENSIONS, FAILED, MACHINES, PAGES, Ints, Keyed, Mask

MOST_KEPT = {"host": 50, "section": 100, "page": 100, "referrer": 30, "machine": 20, "status": 30}

_LIMITS = np.array([MOST_KEPT.get(dimension, 1 << 40) for dimension in DIMENSIONS])
_RECENT_PERIODS = 24
_RECENT_WEIGHT = 0.25


class Busiest:
    """A key that was busy lately stays in its quiet periods too, or else its counts would add up to too little."""

    def __init__(self, totals: Callable[[int, int], Keyed]) -> None:
        self._totals = totals
        self._recent: tuple[int, Keyed] | None = None

    def of(self, block: Keyed, index: int, slack: int = 1) -> Keyed:
        dimensions = block.key & DIMENSION_BITS
        crowded = np.flatnonzero(np.bincount(dimensions, minlength=len(_LIMITS)) > slack * _LIMITS)
        if not len(crowded):
            return block
        scores = _busyness(block.values) + self._head_start(block.key, index)
        kept: Mask = np.ones(len(scores), bool)
        for dimension in crowded:
            rows = np.flatnonzero(dimensions == dimension)
            most, own = slack * _LIMITS[dimension], scores[rows]
            least = np.partition(own, -most)[-most]
            kept[rows[own < least]] = False
            kept[rows[own == least][most - np.count_nonzero(own > least) :]] = False
        return block.take(kept)

    def left_out(self, block: Keyed, index: int, keys: Ints) -> Ints:
        """The most that each key may have counted without being kept: any more, and it would have taken a place."""
        dimensions = block.key & DIMENSION_BITS
        is_full = np.bincount(dimensions, minlength=len(_LIMITS)) == _LIMITS
        if not is_full.any():
            return np.zeros(len(keys), np.int64)
        least = np.where(is_full, np.inf, 0)
        np.minimum.at(least, dimensions, _busyness(block.values) + self._head_start(block.key, index))
        most: Ints = (least[keys & DIMENSION_BITS] - self._head_start(keys, index)).clip(min=0).astype(np.int64)
        return most * ~np.isin(keys, block.key)

    def _head_start(self, keys: Ints, index: int) -> NDArray[np.floating]:
        stop = index - index % _RECENT_PERIODS
        if self._recent is None or self._recent[0] != stop:
            totals = self._totals(stop - _RECENT_PERIODS, stop)
            self._recent = stop, Keyed(totals.key, _busyness(totals.values)[:, None])
        return _RECENT_WEIGHT * self._recent[1].of(keys)[:, 0]


def _busyness(values: Ints) -> Ints:
    return values[:, PAGES] + values[:, FAILED] + values[:, DENIED] + values[:, MACHINES]
