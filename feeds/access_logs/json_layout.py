"""JSON lines that all have the same keys in the same order, as most servers write them.

Cutting these at their quotes is about twice as quick as parsing them. Any other line is left to `json_lines`.
"""

import json
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import polars as pl

from feeds.access_logs.fields import cut_at_quotes
from feeds.access_logs.formats import Format
from feeds.access_logs.json_lines import best_value, formats_among, requests_of

_SAMPLES = 8
_MOST_PIECES = 400
_BARE_VALUE = re.compile(r"(?<=:)\s*[-\w.+]+")
_SCALAR = r" *(?:-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?|null|true|false)"


def split_objects(text: bytes) -> tuple[pl.DataFrame, int] | None:
    """The lines that are laid out as the first few are, and the number of lines. None if those differ."""
    samples = text[: 1 << 14].split(b"\n")[:-1][:_SAMPLES] if text.startswith(b"{") else []
    layouts = {_layout(sample.decode().rstrip("\r")) for sample in samples if b"\\" not in sample}
    if len(layouts) != 1 or len(pieces := layouts.pop()) > _MOST_PIECES:
        return None
    if not (known := _columns(pieces, escapes=b"\\" in text)):
        return None
    format, columns, fits = known
    found, lines = cut_at_quotes(text, len(pieces), columns, fits)
    return requests_of(format, found), lines


@lru_cache(maxsize=64)
def _columns(pieces: tuple[str, ...], *, escapes: bool) -> tuple[Format, list[pl.Expr], pl.Expr] | None:
    """The layout's format, its fields, and whether a line fits."""
    try:  # of a key that comes twice, the parser takes the first
        places = dict(_places(json.loads('"'.join(pieces), object_pairs_hook=lambda pairs: dict(reversed(pairs)))))
    except ValueError, RecursionError:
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
    fits = [_fits(place, piece) for place, piece in enumerate(pieces) if place % 2 == 0 or _is_key(pieces, place)]
    fits += [~each.fill_null("").str.contains("\\", literal=True) for each in fields.values() if escapes]
    return format, [column.alias(name) for name, column in fields.items()], pl.all_horizontal(fits)


def _fits(place: int, piece: str) -> pl.Expr:
    """Whether a key, or what lies between the quoted texts, is as in the layout."""
    if place % 2 or not _BARE_VALUE.search(piece):
        return pl.col(str(place)) == piece
    return pl.col(str(place)).str.contains(f"^{_SCALAR.join(map(pl.escape_regex, _BARE_VALUE.split(piece)))}$")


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
        elif "/" not in key:
            yield above + key, int(value)
