"""Hold the requests at hand, and give them back in order of time, less those whose times cannot be right."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from io import BytesIO
from itertools import pairwise
from tempfile import TemporaryFile
from typing import BinaryIO, NamedTuple

import numpy as np
import polars as pl

from feeds.access_logs.requests import EXCLUDED, PAGE, Account
from feeds.batch import NO_ZONE, Offsets, Stretch
from feeds.errors import FeedError
from feeds.options import FeedOptions
from feeds.periods import DAY_SECONDS, HOUR, MINUTE_SECONDS, WEEK_SECONDS, check_span, from_seconds

CHUNK_ROWS = 60_000
_MEMORY_BYTES = 16 << 20
_YEAR_SECONDS = 366 * DAY_SECONDS
_ABSURD_SECONDS = 10 * _YEAR_SECONDS
_FEW_LINES = 10
_QUARTER_HOUR = 900

_TIME, _ZONELESS = pl.col("time"), pl.col("offset") == NO_ZONE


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
        self._set_aside: dict[str, pl.Expr] = {}  # by reason
        self.extent: Stretch | None = None  # of the lines so far
        self.zoneless: bool | None = None  # what most lines are, once they have been checked

    def close(self) -> None:
        if self._file:
            self._file.close()

    def add(self, requests: pl.DataFrame) -> Stretch:
        """Return their earliest and latest times."""
        times, zoneless = requests["time"].to_numpy(), requests["offset"].to_numpy() == NO_ZONE
        first, last = int(times.min()), int(times.max())
        keys = (times // DAY_SECONDS - first // DAY_SECONDS) * 2 + zoneless
        lines = np.bincount(keys, requests["requests"].to_numpy())
        for key in np.flatnonzero(lines).tolist():
            self._lines[(first // DAY_SECONDS + key // 2) * DAY_SECONDS, bool(key % 2)] += int(lines[key])
        requests.write_ipc(packed := BytesIO(), compat_level=pl.CompatLevel.oldest())  # the smaller layout
        self._parts.append(_Part(first, last, self._put(packed.getvalue())))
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
            aside["with a time zone" if zoneless else "with no time zone"] = _ZONELESS.ne(zoneless)
        days = {day: count for (day, bare), count in sorted(lines.items()) if bare == zoneless}
        if now is not None and self.extent and self.extent[1] > (limit := now + WEEK_SECONDS):
            aside["dated in the future"] = _TIME.gt(limit)
            days = {day: count for day, count in days.items() if day <= limit}
        if outlying := _outlying(days, known, now):
            aside["dated years from the rest"] = (_TIME // DAY_SECONDS * DAY_SECONDS).is_in(outlying)
        if self.extent and (met := [each for each in expired if each[0] < self.extent[1] and each[1] > self.extent[0]]):
            within = (_TIME.is_between(first, end, "left") for first, end in met)
            aside["dated within logs that were counted long ago"] = pl.any_horizontal(within)
        if kept := sorted({*days} - {*outlying}):
            first, last = from_seconds(kept[0], None), from_seconds(kept[-1], None)
            check_span(first, last, self._options.every or HOUR, "the logs")

    def chunks(self, account: Account, breaks: Sequence[int] = ()) -> Iterator[pl.DataFrame]:
        """Whole minutes in order of time. None reaches across a break. What is set aside goes into the account."""
        parts, held, rows = sorted(self._parts, key=lambda part: part[:2]), [], 0
        starts = [part.first - part.first % MINUTE_SECONDS for part in parts[1:]]
        for part, later in zip(parts, [*starts, None], strict=True):
            held.append(self._kept(pl.read_ipc(BytesIO(self._get(part.place))), account))
            rows += len(held[-1])
            if rows >= CHUNK_ROWS or later is None:
                requests = pl.concat(held, rechunk=True)
                if not requests["time"].is_sorted():
                    requests = requests.sort("time", maintain_order=True)
                times = requests["time"].to_numpy()
                ready = len(times) if later is None else int(times.searchsorted(later))
                cuts = sorted({0, ready, *np.minimum(times.searchsorted(breaks), ready).tolist()})
                yield from (requests[start:end] for start, end in pairwise(cuts))
                # What is carried over is sorted again only once as much more has come.
                held, rows = [requests[ready:]], min(0, CHUNK_ROWS - (len(times) - ready))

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

    def _kept(self, requests: pl.DataFrame, account: Account) -> pl.DataFrame:
        status = pl.col("status")
        counts = {"requests": pl.col("kind") != EXCLUDED, "errors": (pl.col("kind") != EXCLUDED) & (status // 100 == 5)}
        views = (pl.col("kind") == PAGE) & ((status // 100 == 2) | (status == 304))
        for reason, which in self._set_aside.items():
            counted = int(requests.filter(which & counts.get(self._options.metric, views))["requests"].sum())
            account.counted -= counted
            account.filtered[reason] += counted
            requests = requests.filter(~which)
        return requests


def offsets_of(requests: pl.DataFrame) -> Offsets:
    """By the quarter of an hour, of requests in order of time."""
    quarter = (_TIME // _QUARTER_HOUR).alias("quarter")
    rows = requests.group_by(quarter, "offset").agg(_TIME.min(), pl.col("requests").sum()).sort("time", "offset")
    return Offsets(*(rows[name].cast(pl.Int64).to_numpy() for name in ("time", "offset", "requests")))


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
