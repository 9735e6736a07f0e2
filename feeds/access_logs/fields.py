"""Turn the text that any format found into a table of one shape, without the lines whose time or status is not one.

The table has `line`, `time`, `offset`, `status` and `request`, and whichever other fields the format gave.
"""

import re
from collections.abc import Callable
from datetime import date
from functools import cache, lru_cache

import numpy as np
import polars as pl
from numpy.typing import NDArray

from feeds.batch import NO_ZONE

_UNREADABLE = (0, -NO_ZONE)
_EPOCH_TIME = r"^([0-9]{10})(?:[0-9]{3}){0,3}(?:\.[0-9]+)?$"  # in seconds, or down to nanoseconds
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_DAYS = {  # by their length
    11: re.compile(r"(?P<day>\d\d)/(?P<month>[A-Za-z]{3})/(?P<year>\d{4})", re.ASCII),
    10: re.compile(r"(?P<year>\d{4})[-/](?P<month>\d\d)[-/](?P<day>\d\d)", re.ASCII),
}
_OFFSET = re.compile(r" ?(?:Z|UTC|GMT|(?P<hours>[+-][01]\d):?(?P<minutes>[0-5]\d)?(?: \w+)?)", re.ASCII)
_CLOCK_DIGITS = {0: (2, 36000), 1: (9, 3600), 3: (5, 600), 4: (9, 60), 6: (6, 10), 7: (9, 1)}  # highest, and seconds
_STATUS = pl.col("status").replace(["-", "-1"], "0").cast(pl.UInt16, strict=False)  # proxies write - for no answer


def ascii_only(pattern: str) -> str:
    """Classes that span Unicode are slow to compile and to run."""
    return pattern.replace(r"\d", "[0-9]").replace(r"\w", "[0-9A-Za-z_]").replace(r"\S", r"[^ \t]")


def nulls(length: int) -> pl.Series:
    return pl.Series([None], dtype=pl.String).new_from_index(0, length)


def only(values: pl.Series, wanted: pl.Series) -> pl.Series:
    """Null where not wanted. Nulls cost almost nothing to work on, and keep the rows in their places."""
    return values.zip_with(wanted, pl.Series([None], dtype=values.dtype))


def either(first: pl.Series, second: pl.Series | str) -> pl.Series:
    """As `fill_null`, which costs many times as much on a few rows."""
    if not first.has_nulls():
        return first
    if isinstance(second, pl.Series) and not (first.count() and second.count()):
        return first if first.count() else second
    return first.zip_with(first.is_not_null(), pl.Series([second]) if isinstance(second, str) else second)


def first_match(texts: pl.Series, *patterns: str) -> pl.Series:
    """In each text, the first group of the first pattern that matches."""
    if not patterns or not texts.count():
        return nulls(len(texts))
    found = texts.str.extract(ascii_only(patterns[0]))
    return either(found, first_match(only(texts, found.is_null()), *patterns[1:]))


def per_value(texts: pl.Series, function: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """Run a function on each distinct text once. Nulls stay null."""
    if not texts.count():
        return function(texts.clear()).extend_constant(None, len(texts))
    categories = pl.Categories.random()
    coded = texts.cast(pl.Categorical(categories))
    return function(categories.to_series()).gather(coded.to_physical())


def without(lines: pl.DataFrame, taken: pl.DataFrame) -> pl.DataFrame:
    """Less those that were taken from among them, by `line`."""
    if len(taken) == len(lines):
        return lines.clear()
    return lines.filter(~pl.col("line").is_in(taken["line"].implode())) if len(taken) else lines


def matched(lines: pl.DataFrame, pattern: str) -> pl.DataFrame:
    """The `line` and the groups of those whose `text` matches."""
    return lines.select("line", pl.col("text").str.extract_groups(pattern)).unnest("text").drop_nulls("time")


def typed(found: pl.DataFrame, tick: float = 1, utc: bool = False) -> pl.DataFrame:
    """`tick` is the seconds in a unit of `took`, and `utc` says that times with no zone are in UTC."""
    have, col = found.columns, pl.col
    time = col("time")
    if found["time"].str.starts_with("[").any():  # as Apache's %t
        time = time.str.strip_chars("[]")
    if "date" in have:
        time = pl.when(time.str.slice(2, 1) == ":").then(col("date") + " " + time).otherwise(time)
    columns = {"time": time, "status": _STATUS if "status" in have else pl.lit(200, pl.UInt16)}
    if "took" in have:
        took = col("took").str.strip_suffix("s").cast(pl.Float32, strict=False) * tick
        columns["took"] = pl.when(took.is_between(0, 1e6)).then(took)
    if "head" not in have:
        columns["request"] = _request(have)
    table = timed(found.with_columns(**columns).filter(col("status") < 1000, col("request").is_not_null()))
    return table.with_columns(col("offset").replace(NO_ZONE, 0)) if utc else table


def _request(have: list[str]) -> pl.Expr:
    """A request line says what the client asked for, where a path may have been rewritten."""
    method = pl.col("method").fill_null("GET") + " " if "method" in have else pl.lit("GET ")
    path = pl.col("path") if "path" in have else pl.lit(None if "request" in have else "/", pl.String)
    if "query" in have:
        query = pl.col("query").str.strip_prefix("?")
        apart = ~query.is_in(["", "-"]) & ~path.str.contains("?", literal=True)
        path = pl.when(apart).then(path + "?" + query).otherwise(path)
    if "request" not in have:
        return method + path
    request = pl.col("request")
    is_path = request.str.starts_with("/") | request.str.starts_with("http")
    return pl.coalesce(pl.when(is_path).then(method + request).otherwise(request), method + path)


def timed(table: pl.DataFrame) -> pl.DataFrame:
    """Only each run of lines in one day and zone has its date parsed. The time of day is arithmetic."""
    time, offset = np.zeros(len(table), np.int64), np.full(len(table), _UNREADABLE[1], np.int32)
    for length in _DAYS:
        day, clock, zone = table.select_seq(_cut_time(length))
        seconds, readable = _read_clocks(clock)
        if not readable.any():
            continue
        new = np.ones(len(table), np.bool_)
        new[1:] = (day[1:].ne_missing(day[:-1]) | zone[1:].ne_missing(zone[:-1])).to_numpy()
        days = np.array(list(map(_read_day, day.filter(new).to_list(), zone.filter(new).to_list())), np.int64)
        starts, offsets = days.T.repeat(np.diff(np.flatnonzero(new), append=len(new)), axis=1)
        readable &= offsets != _UNREADABLE[1]
        np.copyto(time, starts + seconds, where=readable)
        np.copyto(offset, offsets, where=readable)
        if readable.all():
            return table.drop("time").hstack([pl.Series("time", time), pl.Series("offset", offset)])
    epochs = table["time"].str.extract(_EPOCH_TIME).cast(pl.Int64).fill_null(0).to_numpy()
    offset[epochs > 0] = 0
    return table.with_columns(time=time + epochs, offset=offset).filter(offset != _UNREADABLE[1])


@cache
def _cut_time(day_length: int) -> list[pl.Expr]:
    text, zone = pl.col("time"), day_length + len("T10:01:00")
    clock = text.cast(pl.Binary).bin.slice(day_length + 1, 8).bin.reinterpret(dtype=pl.UInt64).fill_null(0)
    after_fraction = text.str.slice(zone).str.strip_chars_start(".,0123456789")
    return [text.str.head(day_length).alias("day"), clock.alias("clock"), after_fraction.alias("zone")]


def _read_clocks(clocks: pl.Series) -> tuple[NDArray[np.int32], NDArray[np.bool_]]:
    """The seconds in each 8 bytes such as `10:01:00`, and whether they are such."""
    digits = np.ascontiguousarray(clocks.to_numpy().view(np.uint8).reshape(-1, 8).T) - np.uint8(ord("0"))
    seconds = np.zeros(len(clocks), np.int32)
    readable = (digits[2] == ord(":") - ord("0")) & (digits[5] == digits[2])
    for place, (highest, worth) in _CLOCK_DIGITS.items():
        readable &= digits[place] <= highest
        seconds += digits[place] * np.int32(worth)
    return seconds, readable & (seconds <= 86400)


@lru_cache(maxsize=4096)
def _read_day(day: str | None, zone: str) -> tuple[int, int]:
    """The start and offset of `17/Mar/2026` or `2026-03-17`."""
    found = _DAYS[len(day)].fullmatch(day) if day and len(day) in _DAYS else None
    if not found or not 1 < int(found["year"]) < 9999:  # leaves room for any period and offset
        return _UNREADABLE
    try:
        month = int(found["month"]) if found["month"].isdigit() else _MONTHS.index(found["month"].lower()) + 1
        start = 86400 * (date(int(found["year"]), month, int(found["day"])) - date(1970, 1, 1)).days
    except ValueError:
        return _UNREADABLE
    if not zone:
        return start, NO_ZONE
    if not (found := _OFFSET.fullmatch(zone)):
        return _UNREADABLE
    hours = found["hours"] or "+0"
    offset = 3600 * int(hours) + 60 * int(hours[0] + (found["minutes"] or "0"))
    return start - offset, offset
