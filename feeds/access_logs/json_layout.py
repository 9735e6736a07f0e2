"""JSON lines that all have the same keys in the same order, as most servers write them.

Cutting these at their quotes is three times as quick as parsing them. Any other line is left to `json_lines`.
"""

import json
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import polars as pl

from feeds.access_logs.fields import cut_at_quotes, where
from feeds.access_logs.formats import Format
from feeds.access_logs.json_lines import best_value, formats_among, requests_of

_SAMPLES = 8
_MOST_PIECES = 400
_BARE_VALUE = re.compile(r"(?<=:) *[-\w.+]+")


def split_objects(text: bytes) -> tuple[pl.DataFrame, int] | None:
    """The lines that are laid out as the first few are, and the number of lines. None if those differ."""
    samples = text[: 1 << 14].split(b"\n")[:-1][:_SAMPLES] if text.startswith(b"{") else []
    layouts = {_layout(sample.decode().rstrip("\r")) for sample in samples if b"\\" not in sample}
    if len(layouts) != 1 or not (known := _columns(pieces := layouts.pop(), escapes=b"\\" in text)):
        return None
    found = cut_at_quotes(text, len(pieces), known[1], ragged=True).with_row_index("line")
    return requests_of(known[0], where(found, found.drop_in_place("fits"))), len(found)


@lru_cache(maxsize=64)
def _columns(pieces: tuple[str, ...], *, escapes: bool) -> tuple[Format, list[pl.Expr]] | None:
    """The layout's format, and its fields with whether each line `fits`."""
    try:
        places = dict(_places(json.loads('"'.join(pieces)))) if len(pieces) <= _MOST_PIECES else {}
    except (ValueError, RecursionError):
        return None
    format, paths = next(iter(formats_among(frozenset(places))), (None, {}))
    if not format or "skip" in paths or "logger" in places:  # some such lines are not requests
        return None

    def value(path: str) -> pl.Expr:
        piece = pl.col(str(places[path]))
        return piece.fill_null("") if places[path] % 2 else piece.str.strip_chars(":,} ").replace("null", None)

    fields = {field: best_value([value(path) for path in some]) for field, some in paths.items()}
    if "agent" in paths or format.has_agent:
        fields["agent"] = fields.get("agent", pl.lit("")).fill_null("")
    fits = [pl.col(str(place)) == pieces[place] for place in range(1, len(pieces), 2) if _is_key(pieces, place)]
    fits += [pl.col("0") == pieces[0], pl.col(str(len(pieces) - 1)).str.ends_with("}")]
    fits += [~each.fill_null("").str.contains("\\", literal=True) for each in fields.values() if escapes]
    return format, [column.alias(name) for name, column in (fields | {"fits": pl.all_horizontal(fits)}).items()]


def _layout(line: str) -> tuple[str, ...]:
    """The line's pieces, with each value replaced by the number of the piece that holds it."""
    pieces = line.split('"')
    return tuple(
        _BARE_VALUE.sub(str(place), piece) if place % 2 == 0 else piece if _is_key(pieces, place) else str(place)
        for place, piece in enumerate(pieces)
    )


def _is_key(pieces: list[str] | tuple[str, ...], place: int) -> bool:
    return place + 1 < len(pieces) and pieces[place + 1].lstrip().startswith(":")


def _places(tree: dict[str, Any], above: str = "") -> Iterator[tuple[str, int]]:
    for key, value in tree.items():
        if isinstance(value, dict):
            yield from _places(value, f"{above}{key}/")
        elif isinstance(value, list):
            raise ValueError("a list may differ in length from line to line")
        else:
            yield above + key, int(value)
