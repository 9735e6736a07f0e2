"""The common and combined formats: `head [time] "request" status "first" "second" tail`.

Sites put their own fields before, between and after, so the client, agent, host and response time are looked for
among the pieces, and only in the lines that a rule asks about.
"""

import re
from functools import cache

import polars as pl

from feeds.access_logs.fields import ascii_only, first_match, only, timed
from feeds.access_logs.formats import QUOTED

ADDRESS = r"(?:\d{1,3}(?:\.\d{1,3}){3}|[\da-fA-F:]*::[\da-fA-F:.]*|(?:[\da-fA-F]{1,4}:){5,7}[\da-fA-F.]+)"
_NAME = r"[\w.-]+\.[A-Za-z]{2,}"
_START = r'(?:^|[ "]|\x1b\[\d*m)'
_STAMP = len("[17/Mar/2026:10:01:00 +0000] ")
_MOST_QUOTES = 24
_WRAPPED = " std(?:out|err) P |message repeated"
_REST = rf'^[^"]*"(?P<first>{QUOTED})(?:"[^"]*"(?P<second>{QUOTED})(?:"(?P<tail>.*))?)?'

_SITE_AND_CLIENT = ascii_only(rf"^(?:{_NAME}(?::\d+)?|[A-Za-z][\w.-]*:\d+) {ADDRESS} - - $")
_CLIENTS_IN_HEAD = (
    rf'{_START}({ADDRESS})(?:,[^"]*"?(?: \S+)?| \S+)?? \S+ \S+ (?:\[.*)?$',  # of a list, the first
    r"(\S+) - \S+ (?:\[.*)?$",  # a host name
    rf'(?:^|[^\w:.])({ADDRESS})(?::\d+)?[ \t,|\]"]',
)
_HOSTS_IN_HEAD = (
    rf"{_START}({_NAME}(?::\d+)?|[A-Za-z][\w.-]*:\d+) {ADDRESS}(?:, \S+)* \S+ \S+ (?:\[.*)?$",
    rf'\] "?({_NAME})"? $',
)
_HOST_IN_TAIL = rf'(?:[ "]host="?|")({_NAME})(?:[ "]|$)'
_FORWARDED_IN_TAIL = rf'(?:^ |(?:xff|forwarded[_-]for)=)"({ADDRESS})(?:[,"]|$)'
# nginx writes seconds to three places, and Traefik ends with milliseconds. A bare whole number could be anything.
_SECONDS_IN_TAIL = r'(?:[ "]|[ "]rt=|request_time[=:])(\d{1,5}\.\d{3})(?:[ "]|$)'
_MILLISECONDS_IN_TAIL = r'" (\d+)ms$'

# A product and version, as in Mozilla/5.0, marks an agent wherever a site has put it.
_PRODUCT = ascii_only(r"[A-Za-z][\w .+-]*/ ?v?\d")
_NO_AGENT = ascii_only(r"^(?:HTTP/|[\w+-]+://|[\d.:, ]+$)")
_TRAEFIK_OR_HAPROXY = ascii_only(r'^ \d+ (?:\d+ )?"')  # they leave the agent's place empty unless told otherwise


def split_at_quotes(text: bytes) -> tuple[pl.DataFrame, int] | None:
    """The lines that need no pattern, which are nearly all, and the number of lines. None if it cannot be done."""
    found = re.search(rb'(?m)^[^"\n{]*\] ".*', text[: 1 << 16])
    if not found:
        return None
    quotes = min(max(found[0].count(b'"'), 6), _MOST_QUOTES)
    schema, columns, fits = _layout(quotes, b"\\" in text and b'\\"' in text)
    pieces = pl.read_csv(
        text, separator='"', quote_char=None, has_header=False, schema=schema, truncate_ragged_lines=True,
        missing_columns="insert", extra_columns="ignore",
    )  # fmt: skip
    heads = pieces["0"]
    if only(heads, heads.str.len_bytes() > 2 * _STAMP).str.contains(_WRAPPED).any():
        return None
    return timed(pieces.with_row_index("line").filter(fits).select(columns)), len(pieces)


@cache
def _layout(quotes: int, escapes: bool) -> tuple[pl.Schema, list[pl.Expr], pl.Expr]:
    """Two spare pieces show a line that has more quotes, even if a pair of them holds nothing."""
    schema = pl.Schema({str(place): pl.String() for place in range(quotes + 3)})
    head, request, answer, first, gap, second, *tail, spare, last = pieces = [pl.col(name) for name in schema]
    fits = spare.is_null() & last.is_null() & head.str.ends_with("] ") & (head.str.slice(-_STAMP, 1) == "[")
    fits &= answer.str.contains("^ [0-9]{3}(?: |$)") & ~head.str.starts_with("{")
    fits &= gap.is_not_null() | pl.all_horizontal(piece.is_null() for piece in (second, *tail))
    if escapes:
        fits &= ~pl.any_horizontal(piece.str.ends_with("\\").fill_null(False) for piece in pieces)
    joined = pl.concat_str([piece.fill_null("") for piece in tail], separator='"').str.strip_chars_end('"')
    columns = {
        "line": pl.col("line"),
        "head": head.str.head(-_STAMP),
        "time": head.str.slice(1 - _STAMP, _STAMP - len("[] ")),
        "request": request.fill_null(""),
        "status": answer.str.slice(1, 3).cast(pl.UInt16, strict=False),
        "first": first,
        "second": pl.when(gap.is_not_null()).then(second.fill_null("")),
        "tail": joined if len(tail) > 1 else tail[0],
    }
    return schema, [column.alias(name) for name, column in columns.items()], fits


def split_rest(table: pl.DataFrame) -> pl.DataFrame:
    """For the lines that a pattern found."""
    pieces = table.with_columns(pl.col("rest").str.extract_groups(_REST)).unnest("rest")
    return pieces.with_columns(pl.col("tail").str.strip_chars_end('"'))


def _agent() -> pl.Expr:
    usual = pl.col("second").str.starts_with("Mozilla/").fill_null(False)
    first, second, tail = (pl.when(~usual).then(name) for name in ("first", "second", "tail"))
    in_place = ~second.str.contains(_NO_AGENT)
    unlogged = second.is_in(["", "-"]) & tail.str.contains(_TRAEFIK_OR_HAPROXY).fill_null(False)
    return (
        pl.when(usual | (in_place & second.str.contains(f"^{_PRODUCT}")))
        .then("second")
        .when(first.str.contains(f"^{_PRODUCT}") & ~first.str.starts_with("HTTP/"))
        .then("first")
        .otherwise(tail.str.replace_all('"HTTP/', '"', literal=True).str.extract(f'"({_PRODUCT}{QUOTED})'))
        .fill_null(pl.when(in_place & ~unlogged).then("second"))
    )


_COLUMNS = {
    "agent": _agent(),
    "referrer": pl.when(pl.col("second").str.starts_with("http")).then("second").otherwise("first"),
    "purpose": pl.when(pl.col("tail").str.contains('"prefetch', literal=True)).then(pl.lit("prefetch")),
}


def find(table: pl.DataFrame, field: str) -> pl.Series:
    """One of the fields that other formats name."""
    if field in _COLUMNS:
        return table.lazy().select(_COLUMNS[field]).collect(engine="in-memory").to_series()
    head, tail = table["head"], table["tail"]
    if field in ("client", "host"):
        return _clients(head) if field == "client" else _hosts(head, tail)
    if tail.null_count() == len(tail):
        return tail if field == "forwarded" else tail.cast(pl.Float32)
    if field == "forwarded":
        return first_match(tail, _FORWARDED_IN_TAIL)
    seconds = tail.str.slice(1).cast(pl.Float32, strict=False)
    seconds = only(seconds, (tail.str.slice(-4, 1) == ".") & (seconds >= 0) & (seconds < 1e5))
    if len(others := only(tail, seconds.is_null())) == others.null_count():
        return seconds
    seconds = seconds.fill_null(first_match(others, _SECONDS_IN_TAIL).cast(pl.Float32))
    return seconds.fill_null(first_match(others, _MILLISECONDS_IN_TAIL).cast(pl.Float32) / 1000)


def _clients(heads: pl.Series) -> pl.Series:
    words = heads.str.strip_suffix(" - - ")
    if (plain := ~words.str.contains(" ", literal=True)).all():
        return words
    with_site = heads.str.contains(_SITE_AND_CLIENT)
    clients = only(words, plain).fill_null(only(words, with_site).str.splitn(" ", 2).struct[1])
    return clients.fill_null(first_match(only(heads, ~plain & ~with_site), *_CLIENTS_IN_HEAD))


def _hosts(heads: pl.Series, tails: pl.Series) -> pl.Series:
    others = heads.str.strip_suffix(" - - ").str.contains(" ", literal=True)
    with_site = only(heads, others).str.contains(_SITE_AND_CLIENT).fill_null(False)
    hosts = only(heads, with_site).str.splitn(" ", 2).struct[0]
    if not with_site.all():
        hosts = hosts.fill_null(first_match(only(heads, others & ~with_site), *_HOSTS_IN_HEAD))
        hosts = hosts.fill_null(first_match(tails, _HOST_IN_TAIL))
    return hosts
