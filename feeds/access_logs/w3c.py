"""The W3C extended format of IIS and CloudFront, whose `#Fields` lines name the columns."""

from collections.abc import Iterator
from functools import lru_cache
from urllib.parse import unquote

import polars as pl

from feeds.access_logs.fields import matched, typed
from feeds.access_logs.formats import W3C_DEFAULTS, W3C_NAMES
from feeds.access_logs.texts import Coded, ascii_only

# A request's text can spell the directive too, but that comes after its path.
_HEADER = r"^(?:[^ \t]|[ \t]+[^/ \t])*?[ \t]*#Fields:([0-9A-Za-z_ \t().-]*)"
_MOST_FIELDS = 100
_MOST_LAYOUTS = 50  # in a block
_SHAPES = {"date": r"\d{4}-\d\d-\d\d", "time": r"\d[\d:.]{7,}", "status": r"\d{1,3}|-", "method": r"[A-Z_-]+"}
# IIS counts in whole milliseconds. The standard, and so the others, in seconds with a point.
_SECONDS = pl.col("took").str.replace("^([0-9]+)$", "${1}e-3")


def read_w3c(lines: pl.DataFrame, fields: str) -> Iterator[pl.DataFrame]:
    """`fields` is the header in force before these lines."""
    headers = pl.when(pl.col("text").str.contains("#Fields:", literal=True)).then("text").str.extract(_HEADER)
    lines = lines.with_columns(layout=headers.forward_fill().fill_null(fields))
    for layout in lines["layout"].unique(maintain_order=True)[:_MOST_LAYOUTS]:
        own = lines.filter(pl.col("layout") == layout)
        for names in [layout] if layout else W3C_DEFAULTS:
            for pattern in _patterns(names):
                if len(own) and len(found := matched(own, pattern)):
                    own = own.join(found, "line", "anti", maintain_order="left")
                    found = found.with_columns(pl.col(pl.String).str.strip_chars('"'))
                    found = found.with_columns(_SECONDS) if "took" in found.columns else found
                    yield decode_agents(typed(found, utc="time-local" not in names.lower()))


def decode_agents(table: pl.DataFrame) -> pl.DataFrame:
    """IIS writes a space as `+`, and CloudFront as `%20` or `%2520`."""

    def plain(agent: str) -> str:
        return unquote(unquote(agent)) if "%2" in agent else agent if " " in agent else agent.replace("+", " ")

    if "agent" not in table.columns:
        return table
    agents = Coded.of(table["agent"])
    return table.with_columns(
        agent=pl.Series([each and plain(each) for each in agents.texts], dtype=pl.String)[agents.codes]
    )


@lru_cache(maxsize=64)
def _patterns(layout: str) -> list[str]:
    """A quick one for plain lines, then one that allows a prefix and quoted values."""
    names = layout.lower().split()[:_MOST_FIELDS]
    places = {}
    for name, choices in W3C_NAMES:
        if present := [choice for choice in choices.lower().split() if choice in names]:
            places[names.index(present[0])] = name
    if not {"time", "status", "path"} <= set(places.values()):
        return []

    def values(any_value: str) -> str:
        return r"[ \t]".join(
            f"(?P<{field}>{_SHAPES.get(field, any_value)})" if (field := places.get(place)) else f"(?:{any_value})"
            for place in range(len(names))
        )

    patterns = "^" + values(r'[^ \t"]*'), "(?:^|[ m])" + values(r'"[^"\t]*"|\S*')
    return [ascii_only(pattern + r"(?:[ \t]|$)") for pattern in patterns]
