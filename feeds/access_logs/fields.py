"""Turn the text that any format found into a table of one shape, without the lines whose time or status is not one.

The table has `line`, `time`, `offset`, `status` and `request`, and whichever other fields the format gave.
"""

import re
from datetime import date
from functools import cache, lru_cache
from urllib.parse import unquote

import numpy as np
import polars as pl

from feeds.batch import NO_ZONE

_UNREADABLE = (0, -NO_ZONE)
_EPOCH_TIME = r"^([0-9]{10})(?:[0-9]{3}){0,3}(?:\.[0-9]+)?$"  # in seconds, or down to nanoseconds
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_HOUR_AND_ZONE = r"[:T ](?P<hour>[01]\d|2[0-3]): ?(?P<zone>Z|UTC|GMT|(?P<hours>[+-][01]\d):?(?P<minutes>[0-5]\d)?(?: \w+)?)?"
# By the place of the minutes.
_HOURS = {
    15: re.compile(r"(?P<day>\d\d)/(?P<month>[A-Za-z]{3})/(?P<year>\d{4})" + _HOUR_AND_ZONE, re.ASCII),
    14: re.compile(r"(?P<year>\d{4})[-/](?P<month>\d\d)[-/](?P<day>\d\d)" + _HOUR_AND_ZONE, re.ASCII),
}
_STATUS = pl.col("status").str.replace("^-1?$", "0").cast(pl.UInt16, strict=False)
_NEW_HOUR = (
    pl.any_horizontal(pl.col(name).ne_missing(pl.col(name).shift()) for name in ("hour", "zone"))
    | (pl.int_range(pl.len()) == 0)
).alias("new")
_READABLE = (pl.col("offset") != _UNREADABLE[1]) & (pl.col("status") < 1000) & pl.col("request").is_not_null()


def ascii_only(pattern: str) -> str:
    """Classes that span Unicode are slow to compile and to run."""
    return pattern.replace(r"\d", "[0-9]").replace(r"\w", "[0-9A-Za-z_]").replace(r"\S", r"[^ \t]")


def first_match(texts: pl.Series, *patterns: str) -> pl.Series:
    """In each text, the first group of the first pattern that matches."""
    found = texts.str.extract(ascii_only(patterns[0]))
    if len(patterns) == 1 or found.null_count() == texts.null_count():
        return found
    return found.fill_null(first_match(only(texts, found.is_null()), *patterns[1:]))


def only(texts: pl.Series, wanted: pl.Series) -> pl.Series:
    """Nulls cost almost nothing to work on, and keep the rows in their places."""
    return texts.zip_with(wanted, pl.Series([None], dtype=texts.dtype))


def typed(found: pl.DataFrame, tick: float = 1, zone: str = "") -> pl.DataFrame:
    have, col = found.columns, pl.col
    time = col("time").str.strip_chars("[]")  # as Apache's %t
    if "date" in have:
        time = pl.when(time.str.slice(2, 1) == ":").then(col("date") + " " + time).otherwise(time)
    if zone:
        time = pl.when(time.str.contains(r"[-/].*[ T].*:[0-9.]+$")).then(time + zone).otherwise(time)
    columns = {"time": time, "status": _STATUS if "status" in have else pl.lit(200, pl.UInt16)}
    if "took" in have:
        took = col("took").str.strip_suffix("s").cast(pl.Float32, strict=False) * tick
        columns["took"] = pl.when(took.is_between(0, 1e6)).then(took)
    if "head" not in have:
        columns["request"] = _request(have)
    return timed(found.with_columns(**columns))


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
    """Only each run of lines in one hour has its date parsed. Minutes and seconds are arithmetic."""
    time, offset = np.zeros(len(table), np.int64), np.full(len(table), _UNREADABLE[1], np.int32)
    for place in _HOURS:
        cut = table.lazy().select(_cut_time(place)).with_columns(_NEW_HOUR).collect(engine="in-memory")
        starts = np.flatnonzero(cut["new"].to_numpy())
        hours = [_read_hour(hour or "", zone or "") for hour, zone, *_ in cut[starts].rows()]
        seconds, offsets = np.array(hours, np.int64).reshape(-1, 2).T.repeat(np.diff(starts, append=len(cut)), axis=1)
        readable = offsets != _UNREADABLE[1]
        np.copyto(time, seconds + cut["seconds"].to_numpy(), where=readable)
        np.copyto(offset, offsets, where=readable)
        if readable.all():
            break
    else:
        epochs = table["time"].str.extract(_EPOCH_TIME).cast(pl.Int64).fill_null(0).to_numpy()
        time += epochs
        offset[epochs > 0] = 0
    return table.with_columns(time=time, offset=offset).filter(_READABLE)


@cache
def _cut_time(place: int) -> list[pl.Expr]:
    text = pl.col("time").str
    minute, second = (text.slice(start, 2).cast(pl.UInt16, strict=False) for start in (place, place + 3))
    valid = (minute < 60) & (second <= 60) & (text.slice(place + 2, 1) == ":")
    hour = pl.when(valid).then(text.head(place))
    zone = pl.when(valid).then(text.slice(place + 5)).str.strip_chars_start(".,0123456789").str.head(16)
    return [hour.alias("hour"), zone.alias("zone"), (minute * 60 + second).fill_null(0).alias("seconds")]


@lru_cache(maxsize=4096)
def _read_hour(hour: str, zone: str) -> tuple[int, int]:
    """The start and offset of `17/Mar/2026:10:` or `2026-03-17T10:`."""
    found = _HOURS[len(hour)].fullmatch(hour + zone) if len(hour) in _HOURS else None
    if not found or not 1 < int(found["year"]) < 9999:  # leaves room for any period and offset
        return _UNREADABLE
    try:
        month = int(found["month"]) if found["month"].isdigit() else _MONTHS.index(found["month"].lower()) + 1
        days = (date(int(found["year"]), month, int(found["day"])) - date(1970, 1, 1)).days
    except ValueError:
        return _UNREADABLE
    hours = found["hours"] or "+0"
    offset = 3600 * int(hours) + 60 * int(hours[0] + (found["minutes"] or "0"))
    return 86400 * days + 3600 * int(found["hour"]) - offset, offset if found["zone"] else NO_ZONE


def decode_agents(table: pl.DataFrame) -> pl.DataFrame:
    """IIS writes a space as `+`, and CloudFront as `%20` or `%2520`."""
    if "agent" not in table.columns:
        return table
    agents = table["agent"].drop_nulls().unique().to_list()
    plain = [unquote(unquote(agent)) if "%2" in agent else agent if " " in agent else agent.replace("+", " ") for agent in agents]
    return table.with_columns(pl.col("agent").replace(agents, plain)) if agents else table
