"""The common and combined formats: `head [time] "request" status "first" "second" tail`.

Sites put their own fields before, between and after, so the client, agent, host and response time are looked for
among the pieces, and only in the lines that a rule asks about.
"""

from functools import cache

import polars as pl

from feeds.access_logs.fields import ascii_only, either, first_match, nulls, only, timed
from feeds.access_logs.formats import QUOTED

ADDRESS = r"(?:\d{1,3}(?:\.\d{1,3}){3}|[\da-fA-F:]*::[\da-fA-F:.]*|(?:[\da-fA-F]{1,4}:){5,7}[\da-fA-F.]+)"
_NAME = r"[\w.-]+\.[A-Za-z]{2,}"
_START = r'(?:^|[ "]|\x1b\[\d*m)'
_STAMP = len("[17/Mar/2026:10:01:00 +0000] ")
_ISO_STAMP = len("[2026-03-17T10:01:00+00:00] ")
_MOST_QUOTES = 24
_TWO_WORDS = [pl.col("head").str.head("space").alias("site"), pl.col("head").str.slice(pl.col("space") + 1)]
_WRAPPED = "stdout P |stderr P |message repeated"
_REST = rf'^[^"]*"(?P<first>{QUOTED})(?:"[^"]+"(?P<second>{QUOTED})(?:"(?P<tail>.*))?)?'

_SITE = rf"{_NAME}(?::\d+)?|[A-Za-z][\w.-]*:\d+"
_WHOLE_SITE = ascii_only(f"^(?:{_SITE})$")
_CLIENTS_IN_HEAD = (
    rf'{_START}({ADDRESS})(?:,[^"]*"?(?: \S+)?| \S+)?? \S+ \S+ (?:\[.*)?$',  # of a list, the first
    r"(\S+) - \S+ (?:\[.*)?$",  # a host name
    rf'(?:^|[^\w:.])({ADDRESS})(?::\d+)?[ \t,|\]"]',
)
_HOSTS_IN_HEAD = (
    rf"{_START}({_SITE}) {ADDRESS}(?:, \S+)* \S+ \S+ (?:\[.*)?$",
    rf'\] "?({_NAME})"? $',
)
_HOST_IN_TAIL = rf'(?:[ "]host="?|")({_NAME})(?:[ "]|$)'
_FORWARDED_IN_TAIL = rf'(?:^ |(?:xff|forwarded[_-]for)=)"({ADDRESS})(?:[,"]|$)'
# nginx writes seconds to three places, and Traefik ends with milliseconds. A bare whole number could be anything.
_SECONDS_IN_TAIL = r'(?:[ "]|[ "]rt=|request_time[=:])(\d{1,5}\.\d{3})(?:[ "]|$)'
_MILLISECONDS_IN_TAIL = r'" (\d+)ms$'

# A product and version, as in Mozilla/5.0, marks an agent wherever a site has put it.
_PRODUCT = r"(?:[A-GI-Za-z]|H[^T])[\w .+-]*/ ?v?\d"  # but not HTTP/1.1
_TRAEFIK_OR_HAPROXY = r'^ \d+ (?:\d+ )?"'  # they leave the agent's place empty unless told otherwise
_FIRST, _SECOND, _TAIL = pl.col("first"), pl.col("second"), pl.col("tail").fill_null("")
# The second quoted field, unless only another names a product. Null if the format logs none.
_AGENT = pl.coalesce(
    *(pl.when(piece.str.contains(ascii_only(f"^{_PRODUCT}"))).then(piece) for piece in (_SECOND, _FIRST)),
    _TAIL.str.extract(ascii_only(f'"({_PRODUCT}{QUOTED})')),
    pl.when((_SECOND.str.len_bytes() > 1) | ~_TAIL.str.contains(ascii_only(_TRAEFIK_OR_HAPROXY))).then(_SECOND),
)


def split_at_quotes(text: bytes) -> tuple[pl.DataFrame, int] | None:
    """The lines that need no pattern, which are nearly all, and the number of lines. None if it cannot be done."""
    samples = [line for line in text[: 1 << 14].split(b"\n") if b'] "' in line and line[:1] != b"{"]
    if not samples:
        return None
    usual = sorted(samples, key=lambda line: line.count(b'"'))[len(samples) // 2]
    stamp = _ISO_STAMP if usual.partition(b'"')[0][-_ISO_STAMP:].startswith(b"[") else _STAMP
    schema, columns, fits = _layout(min(max(usual.count(b'"'), 6), _MOST_QUOTES), stamp, b"\\" in text)
    pieces = pl.read_csv(
        text, separator='"', quote_char=None, has_header=False, schema=schema, truncate_ragged_lines=True,
        missing_columns="insert", extra_columns="ignore",
    ).rechunk()  # fmt: skip
    if (pieces["0"].str.len_bytes() > 2 * _STAMP).any() and pieces["0"].str.contains(_WRAPPED).any():
        return None
    table = pieces.with_row_index("line").select_seq(*columns, fits=fits)
    return timed(table.filter(table.drop_in_place("fits"))), len(pieces)


@cache
def _layout(quotes: int, stamp: int, escapes: bool) -> tuple[pl.Schema, list[pl.Expr], pl.Expr]:
    """Two spare pieces show a line that has more quotes, even if a pair of them holds nothing."""
    schema = pl.Schema({str(place): pl.String() for place in range(quotes + 3)})
    head, request, answer, first, gap, second, *tail, spare, last = pieces = [pl.col(name) for name in schema]
    fits = spare.is_null() & last.is_null() & head.str.ends_with("] ") & (head.str.slice(-stamp, 1) == "[")
    fits &= answer.str.contains("^ [0-9]{3}(?: |$)")
    fits &= (gap.is_not_null() & second.is_not_null()) | pl.all_horizontal(
        piece.is_null() for piece in (gap, second, *tail)
    )
    if escapes:
        fits &= ~pl.any_horizontal(piece.str.ends_with("\\").fill_null(False) for piece in pieces)
    joined = pl.concat_str([piece.fill_null("") for piece in tail], separator='"').str.strip_chars_end('"')
    columns = {
        "line": pl.col("line"),
        "head": head.str.head(-stamp),
        "time": head.str.slice(1 - stamp, stamp - len("[] ")),
        "request": request.fill_null(""),
        "status": answer.str.slice(1, 3).cast(pl.UInt16, strict=False),
        "first": first,
        "second": second,
        "tail": joined if len(tail) > 1 else tail[0],
    }
    return schema, [column.alias(name) for name, column in columns.items()], fits


def split_rest(table: pl.DataFrame) -> pl.DataFrame:
    """For the lines that a pattern found."""
    pieces = table.with_columns(pl.col("rest").str.extract_groups(_REST)).unnest("rest")
    return pieces.with_columns(pl.col("tail").str.strip_chars_end('"'))


def find(table: pl.DataFrame, field: str) -> pl.Series:
    """One of the fields that other formats name."""
    head, first, second, tail = (table[name] for name in ("head", "first", "second", "tail"))
    match field:
        case "agent":
            return _agents(table)
        case "referrer":
            return either(only(second, second.str.starts_with("http")), first)
        case "client":
            _, clients, others = _sites_and_clients(head)
            return either(clients, first_match(others, *_CLIENTS_IN_HEAD))
        case "host":
            sites, _, others = _sites_and_clients(head)
            sites = either(sites, first_match(others, *_HOSTS_IN_HEAD))
            return either(sites, first_match(only(tail, sites.is_null()), _HOST_IN_TAIL))
        case "took":
            return _seconds(tail)
    return first_match(tail, {"forwarded": _FORWARDED_IN_TAIL, "purpose": '"(prefetch)'}[field])


def _agents(table: pl.DataFrame) -> pl.Series:
    second = table["second"]
    unusual = second.is_null() | ~second.str.starts_with("Mozilla/")
    others = pl.DataFrame([table["first"], second, table["tail"]]).filter(unusual)
    if others.is_empty() or (agents := others.select_seq(_AGENT).to_series()).equals(others["second"]):
        return second
    return second.clone().scatter(unusual.arg_true(), agents)


def _sites_and_clients(heads: pl.Series) -> tuple[pl.Series, pl.Series, pl.Series]:
    """Of the heads `client - - ` and `site client - - `, which need no pattern. Also the other heads."""
    words = heads.str.strip_suffix(" - - ")
    if not (spaces := words.str.find(" ", literal=True)).count():
        return nulls(len(heads)), words, nulls(len(heads))
    sites, clients = words.to_frame().with_columns(space=spaces).select_seq(_TWO_WORDS)
    alone = spaces.is_null()
    both = ~alone & ~clients.str.contains(" ", literal=True) & sites.str.contains(_WHOLE_SITE)
    return only(sites, both), either(only(clients, both), only(words, alone)), only(heads, ~alone & ~both)


def _seconds(tails: pl.Series) -> pl.Series:
    if not tails.count():
        return tails.cast(pl.Float32)
    bare = only(tails, tails.str.contains(r"^ [0-9]{1,5}\.[0-9]{3}$")).str.slice(1)
    seconds = either(bare, first_match(only(tails, bare.is_null()), _SECONDS_IN_TAIL)).cast(pl.Float32)
    return either(seconds, first_match(only(tails, seconds.is_null()), _MILLISECONDS_IN_TAIL).cast(pl.Float32) / 1000)
