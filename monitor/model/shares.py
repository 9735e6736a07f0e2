"""Discounted conjugate rates for many keys at once, such as each section's visitors for every visitor to its host."""

from typing import Self

import numpy as np
from msgspec import Struct

from feeds.batch import Ints, Mask
from monitor.bayes.poisson import Floats


class Shares(Struct):
    """Counts are Poisson in share × exposure, so a share's posterior is Gamma(counts, exposure). A column is a key."""

    counts: Floats
    exposure: Floats
    squares: Floats  # each period's squared error, over its exposure
    periods: Floats  # that had any exposure

    @classmethod
    def empty(cls, measures: int, keys: int) -> Self:
        return cls(*np.zeros((4, measures, keys)))

    @property
    def mean(self) -> Floats:
        """Of the counts alone, and 0 where nothing has been seen."""
        return self.counts / np.maximum(self.exposure, 1e-9)

    @property
    def variance(self) -> Floats:
        """Of a count, for each unit of exposure. It is the mean where counts are truly Poisson."""
        return self.squares / np.maximum(self.periods, 1.0)

    def learn(self, counts: Floats, exposure: Floats, discounts: Floats, usable: Mask) -> None:
        """Take in some periods, along the first axis. A share that is not usable in one neither learns nor forgets."""
        compared = usable & (exposure > 0) & (self.exposure > 0)
        error = (counts - self.mean * exposure) ** 2 / np.maximum(exposure, 1e-9)
        kept = np.where(usable, discounts[:, None, None], 1.0).prod(axis=0)
        self.counts = kept * self.counts + counts.sum(axis=0, where=usable)
        self.exposure = kept * self.exposure + exposure.sum(axis=0, where=usable)
        self.squares = kept * self.squares + error.sum(axis=0, where=compared)
        self.periods = kept * self.periods + compared.sum(axis=0)

    def forget(self, chosen: Mask) -> None:
        for sums in (self.counts, self.exposure, self.squares, self.periods):
            sums[chosen] = 0.0

    def rearranged(self, columns: Ints) -> Self:
        """With those columns, where -1 is a new key."""
        parts = (self.counts, self.exposure, self.squares, self.periods)
        return type(self)(*(sums[:, columns] * (columns >= 0) for sums in parts))
