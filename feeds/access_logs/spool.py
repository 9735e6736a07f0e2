"""Hold the requests at hand, and give them back in order of time, less those whose times cannot be right."""

import os
import pickle
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import pairwise
from tempfile import TemporaryFile
from typing import BinaryIO, NamedTuple

import numpy as np

from feeds.access_logs.dimensions import Texts
from feeds.access_logs.groups import Columns, in_order, join, take
from feeds.access_logs.requests import EXCLUDED, PAGE, Account, is_error, is_served
from feeds.batch import NO_ZONE, Mask, Offsets, Stretch, changes
from feeds.errors import FeedError
from feeds.options import FeedOptions
from feeds.periods import DAY_SECONDS, HOUR, MINUTE_SECONDS, QUARTER_SECONDS, WEEK_SECONDS, check_span, from_seconds

CHUNK_ROWS = 60_000
_MEMORY_BYTES = 16 << 20
_YEAR_SECONDS = 366 * DAY_SECONDS
_ABSURD_SECONDS = 10 * _YEAR_SECONDS
_FEW_LINES = 10


class _Part(NamedTuple):
    first: int  # time
    last: int
    place: bytes | tuple[int, int]  # the requests themselves, or their size and offset in the file


class Spool:
    def __init__(self, options: FeedOptions) -> None:
        self._options = options
        self._file: BinaryIO | None = None
        self._bytes = 0
        self._parts: list[_Part] = []
        self._lines: Counter[tuple[int, bool]] = Counter()  # by the day, and by whether the time has no zone
        self._set_aside: dict[str, Callable[[Columns], Mask]] = {}  # by reason
        self.extent: Stretch | None = None  # of the lines so far
        self.zoneless: bool | None = None  # what most lines are, once they have been checked

    def close(self) -> None:
        if self._file:
            self._file.close()

    def add(self, requests: Columns, texts: Texts) -> Stretch:
        """Return their earliest and latest times."""
        times, zoneless = requests["time"], requests["offset"] == NO_ZONE
        first, last = int(times.min()), int(times.max())
        starts = np.flatnonzero(changes(times // DAY_SECONDS) | changes(zoneless))
        lines = np.add.reduceat(requests["requests"], starts, dtype=np.int64)
        for time, is_zoneless, count in zip(
            times[starts].tolist(), zoneless[starts].tolist(), lines.tolist(), strict=True
        ):
            self._lines[time - time % DAY_SECONDS, is_zoneless] += count
        self._parts.append(_Part(first, last, self._put(pickle.dumps((requests, texts), pickle.HIGHEST_PROTOCOL))))
        self.extent = min(first, (self.extent or (first,))[0]), max(last + 1, (self.extent or (last,))[-1])
        return first, last

    def check_times(
        self, known: Stretch | None, zoneless: bool | None, now: int | None, expired: Sequence[Stretch]
    ) -> None:
        """Decide what to set aside. The first two say what earlier lines were, and `now` is given when live."""
        lines, aside = self._lines, self._set_aside
        without = sum(count for (_, bare), count in lines.items() if bare)
        self.zoneless = zoneless = 2 * without > lines.total() if zoneless is None else zoneless
        if odd := lines.total() - without if zoneless else without:
            if odd > max(1, lines.total() // 100):
                raise FeedError("some lines give a time zone and others give none: name the zone of those with --tz")
            aside["with a time zone" if zoneless else "with no time zone"] = lambda rows: (
                (rows["offset"] == NO_ZONE) != zoneless
            )
        days = {day: count for (day, bare), count in sorted(lines.items()) if bare == zoneless}
        if now is not None and self.extent and self.extent[1] > (limit := now + WEEK_SECONDS):
            aside["dated in the future"] = lambda rows: rows["time"] > limit
            days = {day: count for day, count in days.items() if day <= limit}
        if outlying := _outlying(days, known, now):
            aside["dated years from the rest"] = lambda rows: np.isin(
                rows["time"] // DAY_SECONDS * DAY_SECONDS, outlying
            )
        if self.extent and (met := [each for each in expired if each[0] < self.extent[1] and each[1] > self.extent[0]]):
            bounds = np.ravel(met)
            aside["dated within logs that were counted long ago"] = lambda rows: (
                bounds.searchsorted(rows["time"], "right") % 2 == 1
            )
        if kept := sorted({*days} - {*outlying}):
            first, last = from_seconds(kept[0], None), from_seconds(kept[-1], None)
            check_span(first, last, self._options.every or HOUR, "the logs")

    def chunks(self, account: Account, breaks: Sequence[int] = ()) -> Iterator[tuple[Columns, Texts]]:
        """Whole minutes in order of time. None reaches across a break. What is set aside goes into the account."""
        parts, held, rows = sorted(self._parts, key=lambda part: part[:2]), [], 0
        starts, named = [part.first - part.first % MINUTE_SECONDS for part in parts[1:]], list[tuple[int, Texts]]()
        for part, later in zip(parts, [*starts, 1 << 62], strict=True):
            requests, texts = pickle.loads(self._get(part.place))
            held.append(self._kept(requests, account))
            named.append((part.last, texts))
            rows += len(held[-1]["time"])
            if rows >= CHUNK_ROWS or part is parts[-1]:
                requests, texts = in_order(join(*held)), Texts([*some.parts for _, some in named])
                times = requests["time"]
                ready = int(times.searchsorted(later))
                for start, end in pairwise(sorted({0, ready, *np.minimum(times.searchsorted(breaks), ready).tolist()})):
                    yield take(requests, slice(start, end)), texts
                # What is carried over is sorted again only once as much more has come.
                held, rows = [take(requests, slice(ready, None))], min(0, CHUNK_ROWS - (len(times) - ready))
                named = [(last, texts) for last, texts in named if last >= later]

    def _put(self, packed: bytes) -> bytes | tuple[int, int]:
        """In memory up to a bound, and also when the disk is full."""
        self._bytes += len(packed)
        if self._bytes > _MEMORY_BYTES:
            with suppress(OSError):
                self._file = self._file or TemporaryFile(buffering=0)  # noqa: SIM115
                if self._file.write(packed) == len(packed):
                    return len(packed), self._file.tell() - len(packed)
        return packed

    def _get(self, place: bytes | tuple[int, int]) -> bytes:
        if isinstance(place, bytes):
            return place
        assert self._file
        return os.pread(self._file.fileno(), *place)

    def _kept(self, requests: Columns, account: Account) -> Columns:
        for reason, is_aside in self._set_aside.items():
            kind, status, aside = requests["kind"], requests["status"], is_aside(requests)
            counts = {"requests": kind != EXCLUDED, "errors": (kind != EXCLUDED) & is_error(status)}
            was_counted = counts.get(self._options.metric, (kind == PAGE) & is_served(status))
            account.take_back(reason, int(requests["requests"][aside & was_counted].sum()))
            requests = take(requests, ~aside)
        return requests


def offsets_of(requests: Columns) -> Offsets:
    """Of each run with one offset within a quarter of an hour, for requests in order of time."""
    time, offset = requests["time"], requests["offset"]
    starts = np.flatnonzero(changes(time // QUARTER_SECONDS) | changes(offset))
    return Offsets(
        time[starts], offset[starts].astype(np.int64), np.add.reduceat(requests["requests"], starts, dtype=np.int64)
    )


def _outlying(lines: dict[int, int], known: Stretch | None, now: int | None) -> list[int]:
    """The days, given in order, that have only a line or a few, and are over a year from any others."""
    days = list(lines)
    cuts = [place for place in range(1, len(days)) if days[place] - days[place - 1] > _YEAR_SECONDS]
    runs = [days[first:end] for first, end in pairwise([0, *cuts, len(days)]) if first < end]
    sizes = [sum(lines[day] for day in run) for run in runs]
    largest, main = max(zip(sizes, runs, strict=True), default=(0, [0]))
    trusted = [*([known] if known else []), *([] if now is None else [(now, now)])]
    outlying = []
    for run, size in zip(runs, sizes, strict=True):
        near = any(first - _YEAR_SECONDS <= run[-1] and run[0] <= last + _YEAR_SECONDS for first, last in trusted)
        # A server that starts with its clock in 1970 writes a few lines before it is set.
        few = size <= (_FEW_LINES if abs(run[0] - main[0]) > _ABSURD_SECONDS else 1) + largest // 1000
        if not near and few and (2 * size <= largest or (known and size == 1)):
            outlying += run
    return outlying
