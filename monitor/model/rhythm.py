"""The weekly rhythm: a factor for each hour of the week, built in layers from coarse to fine."""

import numpy as np
from numpy.typing import NDArray

from monitor.bayes.poisson import Floats
from monitor.model.spans import WEEK_HOURS, WEEKEND_SLOT, Span

_SLOTS = np.arange(WEEK_HOURS)
_HOURS_APART = np.abs((_SLOTS[:, None] - _SLOTS + 12) % 24 - 12)
_SAME_KIND_OF_DAY = (_SLOTS[:, None] >= WEEKEND_SLOT) == (_SLOTS >= WEEKEND_SLOT)
_NEAR = {hours: np.maximum(1.0 - _HOURS_APART / hours, 0.0) for hours in (1, 1.5, 3)}
_WEEKS, _DAYS = 0, 1
_MEMORY_HOURS = np.array([400.0, 72.0])
# Each layer: how much each hour of the week tells of each other, its prior's shape, and its memory.
_LAYERS = (
    (_NEAR[3], 2.0, _WEEKS),
    (_NEAR[3] * _SAME_KIND_OF_DAY, 8.0, _WEEKS),
    (_NEAR[1] * _SAME_KIND_OF_DAY, 40.0, _WEEKS),
    (np.eye(WEEK_HOURS), 10.0, _WEEKS),
    (_NEAR[1.5], 30.0, _DAYS),
)
# The layers add up to four parts: the day, weekday or weekend, the hour of the week, and the last few days.
_PART_STARTS = (0, 1, 3, 4)
PARTS = len(_PART_STARTS)


class Rhythm:
    """Each layer's factor is the mean of a Gamma(k + visits, k + visits expected by the layers before it)."""

    def __init__(self) -> None:
        self.sums = np.zeros((2, 3, WEEK_HOURS), np.float32)  # for each memory: visits, visits at a flat level, periods
        self.unaged = 0.0  # hours added since the last refresh: nothing is forgotten while nothing is learned
        self.table = np.zeros((WEEK_HOURS, 1 + PARTS), np.float32)  # the lasting factor, then the log of each part
        self.table[:, 0] = 1.0

    def at(self, span: Span) -> list[float]:
        """The table's row, averaged over the span."""
        row: NDArray[np.floating]
        if span.hours > 1.0:
            row = _cover(span) @ self.table / span.hours
        elif span.whole >= 1.0:
            row = self.table[span.slot]
        else:
            # Short periods slide from one hour's middle to the next, rather than jump on the hour.
            slot, share = divmod(span.phase + span.hours / 2 - 0.5, 1.0)
            row = (1.0 - share) * self.table[int(slot) % WEEK_HOURS] + share * self.table[int(slot + 1) % WEEK_HOURS]
        values: list[float] = row.tolist()
        return values

    def add(self, visits: float, span: Span, level: float) -> None:
        self.unaged += span.hours / span.stretch
        if span.hours > 1.0:
            hours = _cover(span)
            expected = hours * self.table[:, 0]
            self.sums += np.array([visits * expected / expected.sum(), level * hours, hours])
        else:
            self.sums[:, :, span.slot] += (visits, level * span.hours, 1.0)

    def refresh(self, excess: float) -> None:
        """Discount the sums, and work the factors out again."""
        self.sums *= np.exp(-self.unaged / _MEMORY_HOURS)[:, None, None]
        self.unaged = 0.0
        sums = self.sums.astype(float)
        clumping = excess * sums[:, 1] / (sums[:, 2] + 1e-9)
        layers, product = np.empty((len(_LAYERS), WEEK_HOURS)), np.ones(WEEK_HOURS)
        for index, (pool, shape, memory) in enumerate(_LAYERS):
            # Bursty visits are worth fewer independent ones.
            counts = sums[memory, :2] / (1.0 + clumping[memory] * product)
            counts[1] *= product
            visits, expected = shape + counts.dot(pool)
            layers[index] = visits / expected
            product *= layers[index]
        self.table[:, 0] = layers[:-1].prod(axis=0)  # the last few days are left to the correction
        self.table[:, 1:] = np.add.reduceat(np.log(layers), _PART_STARTS).T


def _cover(span: Span) -> Floats:
    """How many hours of the span fall in each hour of the week."""
    weeks, end = divmod(span.phase + span.hours, WEEK_HOURS)
    hours: Floats = weeks + np.clip(end - _SLOTS, 0.0, 1.0) - np.clip(span.phase - _SLOTS, 0.0, 1.0)
    return hours
