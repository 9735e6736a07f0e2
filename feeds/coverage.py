"""The stretches of time that a source has covered. Within them a period with no count is a zero; outside, unknown."""

from collections.abc import Iterable, Sequence

import numpy as np

from feeds.batch import Ints, Stretch

SEAM_SECONDS = 60  # a gap this short is only the pause between two files


def joined(stretches: Iterable[Stretch], seam: int = SEAM_SECONDS) -> list[Stretch]:
    """In order, and apart."""
    result: list[Stretch] = []
    for start, end in sorted(stretches):
        if result and start <= result[-1][1] + seam:
            result[-1] = result[-1][0], max(result[-1][1], end)
        elif start < end:
            result.append((start, end))
    return result


def within(stretches: Iterable[Stretch], start: int, end: int) -> list[Stretch]:
    return [(max(first, start), min(last, end)) for first, last in stretches if first < end and last > start]


def without(stretches: Sequence[Stretch], start: int, end: int) -> list[Stretch]:
    return [*within(stretches, -(1 << 62), start), *within(stretches, end, 1 << 62)]


def seconds_between(stretches: Sequence[Stretch], edges: Ints) -> Ints:
    """How much of the time from each edge to the next is covered. The stretches are in order, and apart."""
    if not stretches:
        return np.zeros(len(edges) - 1, np.int64)
    bounds = np.array(stretches)
    after = np.cumsum(bounds[:, 1] - bounds[:, 0])
    before = np.concatenate(([0], after[:-1]))
    so_far: Ints = np.interp(edges, bounds.ravel(), np.column_stack((before, after)).ravel()).round().astype(np.int64)
    return np.diff(so_far)
