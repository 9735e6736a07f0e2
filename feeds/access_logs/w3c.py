"""The W3C extended format of IIS and CloudFront, whose `#Fields` lines name the columns."""

from collections.abc import Iterator
from functools import lru_cache
from urllib.parse import unquote

import polars as pl

from feeds.access_logs.fields import ascii_only, per_value, typed
from feeds.access_logs.formats import W3C_DEFAULTS, W3C_NAMES

# A request's text can spell the directive too, but that comes after its path.
_HEADER = r"^(?:[^ \t]|[ \t]+[^/ \t])*?[ \t]*#Fields:([0-9A-Za-z_ \t().-]*)"
_MOST_FIELDS = 100
_MOST_LAYOUTS = 50  # in a block
_SHAPES = {"date": r"\d{4}-\d\d-\d\d", "time": r"\d[\d:.]{7,}", "status": r"\d{1,3}|-", "method": r"[A-Z_-]+"}


def read_w3c(lines: pl.DataFrame, fields: str) -> Iterator[pl.DataFrame]:
    """`fields` is the header in force before these lines."""
    headers = pl.when(pl.col("text").str.contains("#Fields:", literal=True)).then("text").str.extract(_HEADER)
    lines = lines.with_columns(layout=headers.forward_fill().fill_null(fields))
    for layout in lines["layout"].unique(maintain_order=True)[:_MOST_LAYOUTS]:
        own = lines.filter(pl.col("layout") == layout)
        for names in [layout] if layout else W3C_DEFAULTS:
            if pattern := _pattern(names):
                found = own.filter(pl.col("text").str.contains(pattern))
                found = found.with_columns(pl.col("text").str.extract_groups(pattern)).unnest("text").drop("layout")
                if len(found):
                    # IIS counts in whole milliseconds. The standard, and so the others, in seconds with a point.
                    tick = 1 if "took" in found.columns and "." in found["took"][0] else 1e-3
                    found = found.with_columns(pl.col(pl.String).str.strip_chars('"'))
                    yield decode_agents(typed(found, tick, utc="time-local" not in names))


def decode_agents(table: pl.DataFrame) -> pl.DataFrame:
    """IIS writes a space as `+`, and CloudFront as `%20` or `%2520`."""

    def plain(agent: str) -> str:
        return unquote(unquote(agent)) if "%2" in agent else agent if " " in agent else agent.replace("+", " ")

    if "agent" not in table.columns:
        return table
    return table.with_columns(
        agent=per_value(table["agent"], lambda each: pl.Series(map(plain, each), dtype=pl.String))
    )


@lru_cache(maxsize=64)
def _pattern(layout: str) -> str | None:
    names = layout.lower().split()[:_MOST_FIELDS]
    places = {}
    for field, choices in W3C_NAMES:
        if present := [name for name in choices.lower().split() if name in names]:
            places[names.index(present[0])] = field
    if not {"time", "status", "path"} <= set(places.values()):
        return None
    any_value = r'"[^"\t]*"|\S*'
    values = (
        f"(?P<{field}>{_SHAPES.get(field, any_value)})" if (field := places.get(place)) else f"(?:{any_value})"
        for place in range(len(names))
    )
    return ascii_only(r"(?:^|[ m])" + r"[ \t]".join(values) + r"(?:[ \t#]|$)")
