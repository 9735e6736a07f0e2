"""Find lines that were read before, wherever they turn up: in a trimmed log, or in a pipe that was started again.

Some lines of each log are kept as samples: the line's number, its hash, and the sum of all the hashes so far. A new
line that equals a sample suggests how the new lines lie against that log. The sums then prove that every line between
two samples is the same, which is not so for another server's log, however many health checks the two share.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from io import BytesIO
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from feeds.batch import Mask
from feeds.feed import Changes

type Hashes = NDArray[np.uint32]

_WIDEST_STEP = 256  # lines from one sample to the next
_FIRST_LINES, _LAST_LINES = 32, 4  # all of which are samples
_SURE_LINES = 2 * _WIDEST_STEP  # so many in a row are a repeat, though the lines around them are not
_PART_LINES = 1 << 15  # samples are stored in parts, so that a growing log rewrites only its last
_MOST_GUESSES = 2000
_MOST_PLACES = 8  # for one line, since servers share health checks, and any number of logs may share a header
_SIEVE_SHIFT = 10
_NO_HASHES = np.zeros(0, np.uint32)


def line_hashes(text: bytes) -> Hashes:
    return np.fromiter(map(xxh3_64_intdigest, BytesIO(text)), np.uint64).astype(np.uint32)


class Repeats:
    """Logs go by the numbers of their checkpoints."""

    def __init__(self, stored: Mapping[str, bytes]) -> None:
        self._stored = dict(stored)  # unpacked only once there are new lines
        self._samples: dict[int, Hashes] = {}  # rows of line number, hash and sum
        self._places: dict[int, tuple[tuple[int, int], ...]] = {}  # by a sample's hash, its logs and line numbers
        self._sieve = np.zeros(1 << 32 - _SIEVE_SHIFT, np.bool_)  # rules out most lines without a look-up
        self._recent: dict[int, Hashes] = {}  # each log's last lines, to place a few more that follow them
        self._changed: dict[int, set[int]] = {}  # the parts of each log

    def take(self, log: int, lines_before: int, hashes: Hashes, *, own: bool) -> tuple[Mask, set[int]]:
        """Add these lines to a log. Return which of them were read before, and in what logs. `own` may be this one."""
        self._unpack()
        recent = self._recent.pop(log, _NO_HASHES)
        lines = np.concatenate((recent, hashes))
        known, found = np.zeros(len(lines), np.bool_), set()
        for other, shift in self._guesses(lines):
            if own or other != log:
                for start, end in _matches(self._samples[other], lines, shift, len(recent)):
                    known[start:end] = True
                    found |= {other} if end > len(recent) else set()
        self._recent[log] = lines[-_SURE_LINES:].copy()
        self._extend(log, lines_before, hashes)
        return known[len(recent) :], found

    def forget(self, log: int) -> None:
        self._unpack()
        self._recent.pop(log, None)
        if (samples := self._samples.pop(log, None)) is not None:
            self._unplace(log, samples)
            self._changed.setdefault(log, set()).update((samples[:, 0] // _PART_LINES).tolist())

    def changes(self) -> Changes:
        """Since the last call."""
        changes: Changes = {}
        for log, parts in self._changed.items():
            samples = self._samples.get(log, _NO_HASHES.reshape(0, 3))
            for part in parts:
                changes[f"{log}/{part}"] = samples[samples[:, 0] // _PART_LINES == part].astype("<u4").tobytes() or None
        self._changed = {}
        return changes

    def _unpack(self) -> None:
        parts: dict[int, list[bytes]] = {}
        for name in sorted(self._stored, key=lambda name: list(map(int, name.split("/")))):
            parts.setdefault(int(name.split("/")[0]), []).append(self._stored.pop(name))
        for log, values in parts.items():
            self._samples[log] = np.frombuffer(b"".join(values), "<u4").reshape(-1, 3)
            self._place(log, self._samples[log])

    def _guesses(self, lines: Hashes) -> list[tuple[int, int]]:
        """Logs, each with the line number that the first of these lines would have in it."""
        hits = np.flatnonzero(self._sieve.take(lines >> _SIEVE_SHIFT))
        places = zip(hits.tolist(), map(self._places.get, lines[hits].tolist()), strict=True)
        votes = Counter((place[0], place[1] - hit) for hit, found in places for place in found or ())
        return [guess for guess, _ in votes.most_common(_MOST_GUESSES)]

    def _extend(self, log: int, lines_before: int, hashes: Hashes) -> None:
        old = self._samples.get(log, _NO_HASHES.reshape(0, 3))
        first, total = (old.item(-1, 0) + 1, old.item(-1, 2)) if len(old) else (lines_before, 0)
        numbers = np.array(_sample_numbers(first, end := first + len(hashes)), np.uint32)
        sums = hashes.cumsum(dtype=np.uint32)[numbers - first] + np.uint32(total)
        self._place(log, new := np.column_stack((numbers, hashes[numbers - first], sums)))
        if len(old):
            # Once the step is at its widest, only the last lines stop being samples.
            settled = max(len(old) - _LAST_LINES, 0) * (first > 64 * _WIDEST_STEP)
            kept = np.isin(old[settled:, 0], _sample_numbers(old.item(settled, 0), end))
            self._unplace(log, old[settled:][~kept])
            new = np.concatenate((old[:settled], old[settled:][kept], new))
        self._samples[log] = new
        self._changed.setdefault(log, set()).update(
            range(max(first - _LAST_LINES, 0) // _PART_LINES, end // _PART_LINES + 1)
        )

    def _place(self, log: int, samples: Hashes) -> None:
        self._sieve[samples[:, 1] >> _SIEVE_SHIFT] = True
        for number, digest, _ in samples.tolist():
            self._places[digest] = (*self._places.get(digest, ()), (log, number))[-_MOST_PLACES:]

    def _unplace(self, log: int, samples: Hashes) -> None:
        for number, digest, _ in samples.tolist():
            if others := tuple(place for place in self._places.pop(digest, ()) if place != (log, number)):
                self._places[digest] = others


def _sample_numbers(first: int, end: int) -> list[int]:
    """In a log of `end` lines. They thin out as it grows, but stay close at the start, where logs may open alike."""
    step = min(1 << (end // 64).bit_length(), _WIDEST_STEP)
    close = (*range(_FIRST_LINES), *(1 << power for power in range(step.bit_length())), *range(end - _LAST_LINES, end))
    return sorted({*range(first + -first % step, end, step), *(number for number in close if first <= number < end)})


def _matches(samples: Hashes, lines: Hashes, shift: int, first_new: int) -> Iterator[tuple[int, int]]:
    """The stretches of these lines that are in a log, if the first of them has the number `shift` there."""
    places = samples[:, 0].astype(np.int64) - shift
    log_end, inside = places.item(-1) + 1, slice(*places.searchsorted([0, len(lines)]))
    places, (_, hashes, sums) = places[inside], samples[inside].T
    same = lines[places] == hashes
    if np.count_nonzero(same) < 2:
        return
    linked = same[:-1] & same[1:] & (np.diff(lines.cumsum(dtype=np.uint32)[places]) == np.diff(sums))
    for first, end in pairwise([0, *(np.flatnonzero(~linked) + 1).tolist(), len(places)]):
        if len(set(hashes[first:end].tolist())) < 2:  # one line proves nothing, however often it comes
            continue
        if end - first == 2 and 1 < places[end - 1] - places[first] < _WIDEST_STEP // 2:
            continue  # two that are close may both lie in one run of health checks
        # Where no sample says otherwise, the match runs on to the end of the lines or of the log.
        from_start, to_end = first == 0 or places[first - 1] < first_new, end == len(places)
        if (from_start and to_end) or places[end - 1] - places[first] >= _SURE_LINES:
            start = max(-shift, 0 if first == 0 else first_new) if from_start else places.item(first)
            yield start, min(log_end, len(lines)) if to_end else places.item(end - 1) + 1
