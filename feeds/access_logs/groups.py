"""Tables of numbers, and questions about the rows that share a hash."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from feeds.batch import Ints, Mask, changes

NEVER = -(1 << 50)  # in place of the time of something that has not happened
SCATTER = 0x2545F4914F6CDD1D  # small numbers times this pass for hashes

type Columns = dict[str, NDArray[Any]]


def take(rows: Columns, which: Ints | Mask | slice) -> Columns:
    if isinstance(which, slice):
        return {name: column[which] for name, column in rows.items()}
    places = np.flatnonzero(which) if which.dtype == bool else which
    return {name: column.take(places) for name, column in rows.items()}


def in_order(rows: Columns) -> Columns:
    """Of time. Most are already, and are not copied."""
    time = rows["time"]
    return take(rows, np.argsort(time, kind="stable")) if (time[1:] < time[:-1]).any() else rows


def join(first: Columns, *others: Columns) -> Columns:
    return {name: np.concatenate((column, *(each[name] for each in others))) for name, column in first.items()}


class Groups:
    """Rows in order of hash, and otherwise as they were given. Masks and times go in and out in the rows' own order."""

    def __init__(self, hashes: Ints) -> None:
        # The row's number takes the place of the hash's lowest bits, because a plain sort is far quicker than argsort.
        bits = len(hashes).bit_length()
        packed = hashes & -(1 << bits)
        packed |= np.arange(len(hashes))
        packed.sort()
        self.order: Ints = packed & (1 << bits) - 1
        self.hashes: Ints = packed >> bits

    def starts(self) -> Mask:
        """In sorted order, whether each row is its group's first."""
        return changes(self.hashes)

    def labels(self) -> Ints:
        """Each row's group, numbered from 0."""
        return self.unsorted(np.cumsum(self.starts()) - 1)

    def firsts(self) -> Ints:
        """Each group's first row."""
        return self.order[self.starts()]

    def sizes(self) -> Ints:
        return np.diff(np.flatnonzero(self.starts()), append=len(self.order))

    def unsorted(self, values: Ints) -> Ints:
        result = np.empty_like(values)
        result[self.order] = values
        return result

    def beyond(self, rows: int) -> Ints:
        """The rows that have at least that many before them in their group."""
        found: Ints = self.order[rows:][self.hashes[rows:] == self.hashes[:-rows]]
        return found

    def earlier(self, values: Ints, rows: int = 1) -> Ints:
        """The value that many rows earlier in the same group, or NEVER."""
        result = np.full(len(values), NEVER)
        places = np.flatnonzero(self.hashes[rows:] == self.hashes[:-rows])
        result[self.order[places + rows]] = values[self.order[places]]
        return result

    def latest(self, chosen: Mask, values: Ints) -> Ints:
        """The value at the group's latest chosen row so far, or NEVER."""
        places = np.maximum.accumulate(np.where(chosen[self.order] | self.starts(), np.arange(len(values)), 0))
        return self.unsorted(np.where(chosen, values, NEVER)[self.order[places]])

    def running_sum(self, values: Ints) -> Ints:
        values, starts = values[self.order], self.starts()
        sums = np.cumsum(values)
        return self.unsorted(sums - (sums - values)[starts][np.cumsum(starts) - 1])

    def least_to_come(self, times: Ints) -> Ints:
        """The least of the times at this row and the later ones of its group."""
        lifted = np.cumsum(self.starts()) << 39  # no time is as far as this from another
        return self.unsorted(np.minimum.accumulate((times[self.order] + lifted)[::-1])[::-1] - lifted)

    def last(self, rows: int = 1) -> Ints:
        """Each group's last rows, in the rows' own order."""
        followed = np.zeros(len(self.order), bool)
        followed[:-rows] = self.hashes[rows:] == self.hashes[:-rows]
        return np.sort(self.order[~followed])


def distinct(hashes: Ints) -> tuple[Ints, Ints]:
    """The last row with each hash, and each row's place among those. It needs no sort, so a few hashes come twice."""
    rows, bits = np.arange(len(hashes)), max(len(hashes).bit_length() + 1, 16)
    slots, last = hashes >> 32 & (1 << bits) - 1, np.empty(1 << bits, np.int32)
    last[slots] = rows
    like = last.take(slots).astype(np.int64)
    clashes = np.flatnonzero(hashes.take(like) != hashes)
    like[clashes] = clashes
    chosen = np.flatnonzero(like == rows)
    rows[chosen] = np.arange(len(chosen))
    return chosen, rows.take(like)


def distinct_before(members: Ints, times: Ints, at: Ints, seconds: int) -> Ints:
    """How many distinct members had a row in the seconds before each time in `at`. A member's times must not fall."""
    following = Groups(members[::-1]).earlier(times[::-1])[::-1]
    ends = np.where(following == NEVER, times + seconds, np.minimum(following, times + seconds))
    return np.sort(times).searchsorted(at) - np.sort(ends).searchsorted(at)
