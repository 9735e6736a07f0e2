"""What every feed yields: sparse counts by time and key, and what the feed knows about the time that they cover."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any, Literal, NamedTuple, Self, get_args

import numpy as np
from numpy.typing import NDArray
lazy from xxhash import xxh3_64_intdigest

type Ints = NDArray[np.int64]
type Mask = NDArray[np.bool_]
type Stretch = tuple[int, int]  # from a time up to another, in seconds since 1970

NO_ZONE = 1 << 20  # in place of the offset of a time that has none, and so is counted on its own clock
UNKNOWN = -1  # in place of a count

# "key" is the caller's own. A status's parent is the section that gave it.
Dimension = Literal["site", "host", "section", "page", "referrer", "machine", "status", "key"]
DIMENSIONS: tuple[Dimension, ...] = get_args(Dimension)
DIMENSION_BITS = 7  # a key's id is a hash, with the dimension's place in DIMENSIONS as its low three bits
SITE = 0  # the id of the whole site

_MANY_RUNS = 500  # `reduceat` is slow for each run, and `add.at` for each call

COUNT_METRICS = ("count",)
LOG_METRICS = (
    "pages",  # page views by people; taken back if the client later turns out to be a machine
    "requests",
    "errors",  # requests answered 5xx
    # The rest is evidence for incidents. It rests on earlier lines alone, so live and replayed runs agree.
    "sessions",  # people who were served here, and had not been for half an hour
    "failed",  # people who met a failure here, and had not for a while
    "active",  # page views by clients not yet known to be machines
    "timed",  # sessions whose first response has a time
    "log_time",  # the sum of those times, each as 100 ln(1 + milliseconds)
    "denied",  # failed logins
    "machines",  # requests from clients known to be machines
)
PAGES, REQUESTS, ERRORS, SESSIONS, FAILED, ACTIVE, TIMED, LOG_TIME, DENIED, MACHINES = range(len(LOG_METRICS))


class Key(NamedTuple):
    """What a key's id stands for. A section's parent is its host, or the section above it."""

    dimension: Dimension
    name: str
    parent: int = SITE


def key_id(name: str) -> int:
    """The id of one of the caller's own keys. It is stored, so it cannot change."""
    return xxh3_64_intdigest(name.encode(errors="surrogatepass")) >> 1 & ~DIMENSION_BITS | DIMENSIONS.index("key")


def dimension_of(key: int) -> Dimension:
    return DIMENSIONS[key & DIMENSION_BITS]


def have_dimension(keys: Ints, dimension: Dimension) -> Mask:
    found: Mask = keys & DIMENSION_BITS == DIMENSIONS.index(dimension)
    return found


class Rows(NamedTuple):
    """Sparse counts, in any order. A time and key may come more than once, and the site has rows of its own."""

    time: Ints  # seconds since 1970
    key: Ints
    values: NDArray[Any]  # whole numbers, with a column for each metric

    @classmethod
    def empty(cls, metrics: int) -> Self:
        return cls(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros((0, metrics), np.int32))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return parts[0] if len(parts) == 1 else cls(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, rows: Ints | Mask | slice) -> Self:
        if isinstance(rows, slice):
            return type(self)(self.time[rows], self.key[rows], self.values[rows])
        # On a matrix, `take` is several times as quick as an index.
        places = np.flatnonzero(rows) if rows.dtype == np.bool_ else rows
        return type(self)(*(each.take(places, axis=0) for each in self))

    def in_order(self) -> Self:
        """Of time. Most are already, and are not copied."""
        return self.take(np.argsort(self.time, kind="stable")) if (np.diff(self.time) < 0).any() else self

    def between(self, start: int, end: int) -> Self:
        """Of rows that are in order."""
        return self.take(slice(*self.time.searchsorted((start, end)).tolist()))


class Keyed(NamedTuple):
    """Counts by key, in order of id. An absent key had none, or was too quiet to be kept."""

    key: Ints
    values: Ints  # a column for each metric

    @classmethod
    def empty(cls, metrics: int) -> Self:
        return cls(np.zeros(0, np.int64), np.zeros((0, metrics), np.int64))

    @classmethod
    def summed(cls, key: Ints, values: Ints) -> Self:
        if not len(key):
            return cls(key, values.astype(np.int64))
        order = np.argsort(key)
        key = key[order]
        starts = changes(key)
        return cls(key[starts], summed(order, starts, values))

    def plus(self, other: Self) -> Self:
        return self.summed(*map(np.concatenate, zip(self, other, strict=True))) if len(other.key) else self

    def of(self, keys: Ints) -> Ints:
        """A row for each of those keys."""
        if not len(self.key):
            return np.zeros((len(keys), self.values.shape[1]), np.int64)
        places = np.minimum(np.searchsorted(self.key, keys), len(self.key) - 1)
        rows: Ints = self.values[places] * (self.key[places] == keys)[:, None]
        return rows

    def at(self, key: int) -> list[int]:
        """One key's counts, by metric."""
        return list(self.of(np.array([key]))[0].tolist())

    def take(self, rows: Ints | Mask) -> Self:
        return type(self)(self.key[rows], self.values[rows])

    def only(self, dimension: Dimension) -> Self:
        return self.take(have_dimension(self.key, dimension))


def changes(values: NDArray[Any]) -> Mask:
    """Whether each value differs from the one before it."""
    differs = np.ones(len(values), bool)
    np.not_equal(values[1:], values[:-1], out=differs[1:])
    return differs


def among(hashes: Ints, wanted: Ints) -> Mask:
    """A quick filter, which passes all the wanted hashes and a few others."""
    bits = min(len(wanted).bit_length() + 6, 22)
    table = np.zeros(1 << bits, bool)
    table[wanted >> 8 & (1 << bits) - 1] = True
    passed: Mask = table[hashes >> 8 & (1 << bits) - 1]
    return passed


def summed(order: Ints, starts: Mask, values: NDArray[Any]) -> Ints:
    """The sum of each run of rows, once they are in that order."""
    if np.count_nonzero(starts) < _MANY_RUNS:
        return np.asarray(np.add.reduceat(values.take(order, axis=0), np.flatnonzero(starts), dtype=np.int64))
    runs, sums = np.empty_like(order), np.zeros((values.shape[1], np.count_nonzero(starts)), np.int64)
    runs[order] = starts.cumsum() - 1
    for total, column in zip(sums, values.T.astype(np.int64), strict=True):
        np.add.at(total, runs, column)
    return sums.T


class Offsets(NamedTuple):
    """The UTC offsets that the data carries, in seconds, in order of time."""

    time: Ints
    offset: Ints  # NO_ZONE for a time without one
    weight: Ints  # how many lines or rows say so


@dataclass(kw_only=True)
class Batch:
    """What a feed has read since its last batch. With no rows, it says that the feed has looked and found nothing."""

    rows: Rows | None = None
    offsets: Offsets | None = None  # with `--tz` none are needed: times are then instants already
    # The names of those among these ids that the batch has rows for. One person's own page is given none.
    names: Callable[[Ints], Mapping[int, Key]] = lambda ids: {}

    caught_up: bool = True  # False while more is at hand, all of it later than this
    ended: bool = False  # the source has closed, as a pipe does
    piped: bool = False
    blind: str = ""  # why the source cannot be seen just now
    unreadable: int = 0  # lines, since the feed began


@dataclass(kw_only=True)
class LogBatch(Batch):
    """Its rows are LOG_METRICS by the minute, to be added to those before. Pages may be coarser, within a period."""

    visitors: Rows | None = None  # keyed by the visitor's hash, with the change in their page views as the one value
    lines: Stretch | None = None  # from the earliest new line to just after the latest
    at_hand: Stretch | None = None  # the same for all the logs at hand, with the lines that were counted before
    # The same as `lines`, for each log whose name is hashed. Only the first of several batches has them.
    lines_by_log: Mapping[int, Stretch] = field(default_factory=dict)
    lost: bool = False  # lines before these were lost unread
    written: float | None = None  # when a log file was last written, by this machine's clock
    repeated: Sequence[int] = ()  # times with no zone that were written well after later ones, as when clocks go back
    addresses: Mapping[int, str] = field(default_factory=dict)  # a machine key's busiest client; for the terminal only
    true_rates: Mapping[int, float] = field(default_factory=dict)  # by the period's start; the simulator knows them


@dataclass(kw_only=True)
class CountBatch(Batch):
    """Its rows are ready-made counts, as COUNT_METRICS. An unknown count has no row, or one of 0 in 0 seconds."""

    period: timedelta  # the caller's, or else the data's own
    seconds: Ints | None = None  # how much time each row covers; only the site's rows matter
    covered: Sequence[Stretch] = ()  # where an absent row is a zero
    timeless: bool = False  # the counts have no times, so these are made up: 0, one period, two periods
    # The rows are all that there is in their periods, and take the place of what was known of those.
    # Otherwise both counts and seconds are added, and may be negative.
    totals: bool = True
    clock: tuple[int, int] | None = None  # the caller's own: now, and the time up to which periods close
    revises: bool = False  # these totals come from the sources that gave the earlier ones, and so may differ from them
    true_rates: Mapping[int, float] = field(default_factory=dict)


def milliseconds_of(log_time: float | NDArray[np.float64]) -> NDArray[np.float64]:
    """The response time that a mean of `log_time` stands for."""
    return np.expm1(np.asarray(log_time, np.float64) / 100)
