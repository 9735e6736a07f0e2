"""Read the lines' times. Only each run of lines in one day and zone has its date parsed. The rest is arithmetic."""

import re
from collections.abc import Iterable, Sequence
from datetime import date
from functools import cache, lru_cache
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from feeds.batch import NO_ZONE, Ints, Mask

UNREADABLE = -NO_ZONE  # in place of the offset of what is no time

_EPOCH_TIME = r"^([0-9]{10})(?:[0-9]{3}){0,3}(?:\.[0-9]+)?$"  # in seconds, or down to nanoseconds
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_DAYS = {  # by their length
    11: re.compile(r"(?P<day>\d\d)/(?P<month>[A-Za-z]{3})/(?P<year>\d{4})", re.ASCII),
    10: re.compile(r"(?P<year>\d{4})[-/](?P<month>\d\d)[-/](?P<day>\d\d)", re.ASCII),
}
_OFFSET = re.compile(r" ?(?:Z|UTC|GMT|(?P<hours>[+-][01]\d):?(?P<minutes>[0-5]\d)?(?: \w+)?)", re.ASCII)


def timed(table: pl.DataFrame) -> pl.DataFrame:
    """With seconds in place of the text in `time`, and an `offset`. Lines whose time is not one are left out."""
    time, offset = np.zeros(len(table), np.int64), np.full(len(table), UNREADABLE, np.int32)
    for length in _DAYS:
        day, clock, zone = table.select_seq(_cut_time(length))
        new = np.ones(len(table), np.bool_)
        if not (clocks := read_clocks(clock.to_numpy()))[1].any():
            continue
        new[1:] = (day[1:].ne_missing(day[:-1]) | zone[1:].ne_missing(zone[:-1])).to_numpy()
        times, offsets = read_times(
            clocks, new, zip(day.filter(new).to_list(), zone.filter(new).to_list(), strict=True)
        )
        readable = offsets != UNREADABLE
        time, offset = np.where(readable, times, time), np.where(readable, offsets, offset)
        if readable.all():
            return table.drop("time").hstack([pl.Series("time", time), pl.Series("offset", offset)])
    epochs = table["time"].str.extract(_EPOCH_TIME).cast(pl.Int64).fill_null(0).to_numpy()
    offset[epochs > 0] = 0
    return table.with_columns(time=time + epochs, offset=offset).filter(offset != UNREADABLE)


def read_times(
    clocks: tuple[NDArray[np.int32], Mask], new: Mask, days: Iterable[tuple[str | None, str]]
) -> tuple[Ints, NDArray[np.int32]]:
    """Each line's time and offset. `days` has the date and the zone of each line that is `new` in one of them."""
    starts, offsets = np.array([_read_day(*day) for day in days], np.int64).reshape(-1, 2).T
    lengths, (seconds, readable) = np.diff(np.flatnonzero(new), append=len(new)), clocks
    offset = offsets.astype(np.int32).repeat(lengths)
    offset[~readable] = UNREADABLE
    return starts.repeat(lengths) + seconds, offset


def read_clocks(words: NDArray[np.uint64]) -> tuple[NDArray[np.int32], Mask]:
    """The seconds in each 8 bytes such as `10:01:00`, and whether they are such."""
    seconds, readable = read_digits(words, "29:59:69", (36000, 3600, 0, 600, 60, 0, 10, 1))
    return seconds, readable & (seconds <= 86400)


def read_digits(words: NDArray[Any], highest: str, worths: Sequence[int]) -> tuple[NDArray[np.int32], Mask]:
    """Each word's bytes as a number, and whether they have the shape of `highest`. It is far quicker than a cast."""
    digits = np.ascontiguousarray(np.ascontiguousarray(words).view(np.uint8).reshape(-1, len(highest)).T)
    digits = digits - np.uint8(ord("0"))
    numbers, readable = np.zeros(len(words), np.int32), np.ones(len(words), np.bool_)
    for digit, most, worth in zip(digits, highest, worths, strict=True):
        if worth:
            readable &= digit <= int(most)
            numbers += digit * np.int32(worth)
        else:
            readable &= digit == (ord(most) - ord("0")) % 256
    return numbers, readable


@cache
def _cut_time(day_length: int) -> list[pl.Expr]:
    text, zone = pl.col("time"), day_length + len("T10:01:00")
    clock = text.cast(pl.Binary).bin.slice(day_length + 1, 8).bin.reinterpret(dtype=pl.UInt64).fill_null(0)
    after_fraction = text.str.slice(zone).str.strip_chars_start(".,0123456789")
    return [text.str.head(day_length).alias("day"), clock.alias("clock"), after_fraction.alias("zone")]


@lru_cache(maxsize=4096)
def _read_day(day: str | None, zone: str) -> tuple[int, int]:
    """The start and offset of `17/Mar/2026` or `2026-03-17`."""
    found = _DAYS[len(day)].fullmatch(day) if day and len(day) in _DAYS else None
    if not found or not 1 < int(found["year"]) < 9999:  # leaves room for any period and offset
        return 0, UNREADABLE
    try:
        month = int(found["month"]) if found["month"].isdigit() else _MONTHS.index(found["month"].lower()) + 1
        start = 86400 * (date(int(found["year"]), month, int(found["day"])) - date(1970, 1, 1)).days
    except ValueError:
        return 0, UNREADABLE
    if not zone:
        return start, NO_ZONE
    if not (found := _OFFSET.fullmatch(zone)):
        return 0, UNREADABLE
    hours = found["hours"] or "+0"
    offset = 3600 * int(hours) + 60 * int(hours[0] + (found["minutes"] or "0"))
    return start - offset, offset
