"""The weekly rhythm: a factor for each hour of the week, built in layers from coarse to fine."""

import numpy as np

from monitor.bayes.poisson import Floats
from monitor.model.spans import WEEK_HOURS, Span

WEEKEND_SLOT = 5 * 24
_SLOTS = np.arange(WEEK_HOURS)
_HOURS_APART = np.abs((_SLOTS[:, None] - _SLOTS + 12) % 24 - 12)
_WEEKEND = _SLOTS >= WEEKEND_SLOT
_SAME_KIND_OF_DAY = _WEEKEND[:, None] == _WEEKEND


def _near(hours: float) -> Floats:
    nearness: Floats = np.maximum(1.0 - _HOURS_APART / hours, 0.0)
    return nearness


_WEEKS, _DAYS = 0, 1
_MEMORY_HOURS = np.array([400.0, 72.0])
# Each layer: how much each hour of the week tells of each other, its prior's shape, and its memory.
_LAYERS = (
    (_near(3), 2.0, _WEEKS),
    (_near(1), 200.0, _WEEKS),
    (_near(3) * _SAME_KIND_OF_DAY, 8.0, _WEEKS),
    (_near(1) * _SAME_KIND_OF_DAY, 40.0, _WEEKS),
    (np.eye(WEEK_HOURS), 10.0, _WEEKS),
    (_near(1.5), 30.0, _DAYS),
)
# The layers add up to four parts: the day, weekday or weekend, the hour of the week, and the last few days.
_PART_STARTS = (0, 2, 4, 5)
PARTS = len(_PART_STARTS)
_LASTING_LAYERS = 5


class Rhythm:
    """Each layer's factor is the mean of a Gamma(k + visits, k + visits expected by the layers before it)."""

    def __init__(self) -> None:
        self.sums = np.zeros((len(_MEMORY_HOURS), 3, WEEK_HOURS))  # visits, visits at a flat level, periods
        self.fresh = np.zeros((3, WEEK_HOURS))  # visits, hours and periods since the last refresh
        self.table = np.zeros((WEEK_HOURS, 1 + PARTS))  # the lasting factor, then the log of each part
        self.table[:, 0] = 1.0

    @property
    def factors(self) -> Floats:
        return self.table[:, 0]

    def at(self, span: Span) -> list[float]:
        """The table's row, averaged over the span."""
        row: Floats
        if span.hours > 1.0:
            row = _cover(span) @ self.table / span.hours
        elif span.whole >= 1.0:
            row = self.table[span.slot]
        else:
            # Short periods slide from one hour's middle to the next, rather than jump on the hour.
            slot, share = divmod(span.wall + span.hours / 2 - 0.5, 1.0)
            row = (1.0 - share) * self.table[int(slot) % WEEK_HOURS] + share * self.table[int(slot + 1) % WEEK_HOURS]
        values: list[float] = row.tolist()
        return values

    def add(self, visits: float, span: Span, weight: float) -> None:
        if span.hours > 1.0:
            hours = _cover(span)
            expected = hours * self.factors
            self.fresh += weight * np.array([visits * expected / expected.sum(), hours, hours / span.hours])
        else:
            self.fresh[:, span.slot] += (weight * visits, weight * span.hours, weight)

    def refresh(self, level: float, excess: float, age: float) -> None:
        """Discount the sums by `age` hours, take in the fresh counts, and work the factors out again."""
        self.fresh[1] *= level
        self.sums = self.sums * np.exp(-age / _MEMORY_HOURS)[:, None, None] + self.fresh
        self.fresh = np.zeros_like(self.fresh)
        layers, product = np.empty((len(_LAYERS), WEEK_HOURS)), np.ones(WEEK_HOURS)
        for index, (kernel, shape, memory) in enumerate(_LAYERS):
            visits, flat, periods = self.sums[memory]
            expected = flat * product
            # Bursty visits are worth fewer independent ones.
            worth = 1.0 / (1.0 + excess * expected / (periods + 1e-9))
            layers[index] = (shape + kernel @ (worth * visits)) / (shape + kernel @ (worth * expected))
            product *= layers[index]
        self.table[:, 0] = layers[:_LASTING_LAYERS].prod(axis=0)
        self.table[:, 1:] = np.add.reduceat(np.log(layers), _PART_STARTS).T


def _cover(span: Span) -> Floats:
    """How many hours of the span fall in each hour of the week."""

    def until(wall: float) -> Floats:
        weeks, rest = divmod(wall, WEEK_HOURS)
        within: Floats = np.clip(rest - _SLOTS, 0.0, 1.0)
        return weeks + within

    start = span.wall % WEEK_HOURS
    return until(start + span.hours) - until(start)
