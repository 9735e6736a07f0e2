"""One JSON object to a line, after any prefix. Values are read from exact paths, so no header can pose as a field."""

import re
from collections.abc import Iterable
from functools import cache, lru_cache
from typing import Any

import polars as pl

from feeds.access_logs.fields import typed, without
from feeds.access_logs.formats import JSON_FORMATS, TIME, W3C_NAMES, Format
from feeds.access_logs.texts import ascii_only
from feeds.access_logs.w3c import decode_agents

_ENVELOPE_KEYS = ("log", "message", "MESSAGE")  # Docker, log shippers and journald
_MOST_BRACKETS = 400  # the parser overflows its stack on very deep nesting
_KEY = re.compile(r'"([^"]{1,40})" *: *(\{?)')
CADDY_MESSAGE = r'(?:"logger" ?: ?"|\t)http\.(?:log\.error|handlers)'  # it repeats a request that has its own line


def as_text(lines: pl.Series) -> bytes:
    text: bytes = lines.str.join("\n").cast(pl.Binary).item()
    return text + b"\n"


class Objects:
    """Those of some lines that hold an object."""

    def __init__(self, lines: pl.DataFrame, text: bytes | None = None) -> None:
        """`text` is the same lines as bytes, if they are at hand."""
        col = pl.col("text").str
        deep = pl.when(col.len_bytes() > _MOST_BRACKETS).then("text").str.count_matches(r"[\[{]") > _MOST_BRACKETS
        self.table = lines.filter(col.ends_with("}"), ~deep.fill_null(False))
        bare = self.table["text"].str.starts_with("{").all()
        self._text = text if bare and len(self.table) == len(lines) else None
        if not bare:
            start = col.find(r'\{ ?"')
            self.table = self.table.with_columns(text=col.slice(start), prefix=col.head(start)).drop_nulls()
        self._keys = _keys_in(self.table["text"])

    def requests(self) -> Iterable[pl.DataFrame]:
        for format, paths in formats_among(_paths_of(self._keys, "prefix" in self.table.columns)):
            if len(self.table) and len(table := requests_of(format, self._fields(format, paths))):
                yield table
                self.table, self._text = without(self.table, table), None

    def contents(self) -> pl.DataFrame:
        """The `line` and `text` of the envelopes among them, and whether each is `docker`'s."""
        keys = [key for key in _ENVELOPE_KEYS if key in self._keys]
        if not keys or not len(self.table):
            return pl.DataFrame(schema={"line": pl.UInt32, "text": pl.String, "docker": pl.Boolean})
        docker = self.table["text"].str.contains(r'^\{ ?"log"')
        found = self._read(keys).select(line=self.table["line"], text=pl.coalesce(keys), docker=docker)
        return found.drop_nulls("text")

    def _fields(self, format: Format, paths: dict[str, list[str]]) -> pl.DataFrame:
        values = self._read({*some for some in paths.values()} - {"prefix"})
        if "prefix" in paths["time"]:
            values = values.with_columns(prefix=self.table["prefix"].str.extract(ascii_only(TIME)))
        fields = {field: best_value(list(map(_value, some))) for field, some in paths.items()}
        found = values.select(self.table["line"], **fields)
        texts = self.table["text"]
        if format.has_agent:
            found = found.with_columns(agent=pl.col("agent").fill_null("") if "agent" in paths else pl.lit(""))
        elif "agent" in paths and found["agent"].has_nulls():  # null, rather than absent, means that it had none
            logged = texts.str.contains_any([f'"{path.rpartition("/")[2]}"' for path in paths["agent"]])
            found = found.with_columns(pl.col("agent").fill_null(pl.when(logged).then(pl.lit(""))))
        if "request{" in self._keys:
            repeated = pl.any_horizontal(pl.col(pl.String).str.contains(CADDY_MESSAGE))
            found = found.filter(~self.table.select(repeated).to_series())
        return found.filter(pl.col("skip").is_null()) if "skip" in paths else found

    def _read(self, paths: Iterable[str]) -> pl.DataFrame:
        """A column for each path. A key that is an object in some lines and text in others takes a second pass."""
        paths = sorted(paths)
        parents = [path for path in paths if any(other.startswith(f"{path}/") for other in paths)]
        tree: dict[str, Any] = {}
        columns = {}
        for path in (path for path in paths if path not in parents):
            first, *others = keys = path.split("/")
            branch, columns[path] = tree, pl.col(first)
            for key in keys[:-1]:
                branch = branch.setdefault(key, {})
            branch[keys[-1]] = None
            for key in others:
                columns[path] = columns[path].struct.field(key)
        values = _decode(self.table["text"], self._text, _struct(tree).to_schema()).select(**columns)
        if not parents:
            return values
        texts = self._read(parents)
        return values.hstack(texts.select(pl.when(~pl.all().str.starts_with("{")).then(pl.all())))


@lru_cache(maxsize=256)
def formats_among(present: frozenset[str]) -> list[tuple[Format, dict[str, list[str]]]]:
    """The formats that lines with these paths may be in, each with those paths that it has for each field."""
    found = []
    for format in JSON_FORMATS:
        paths = {field: some for field, every in format.paths if (some := [p for p in every.split() if p in present])}
        if {"time", "status"} <= paths.keys() and paths.keys() & {"request", "path"}:
            found.append((format, paths))
    return found


def requests_of(format: Format, fields: pl.DataFrame) -> pl.DataFrame:
    table = typed(fields, format.tick, format.utc)
    return decode_agents(table) if format.paths is W3C_NAMES else table


def best_value(values: list[pl.Expr]) -> pl.Expr:
    """The first that is not empty."""
    return pl.coalesce(*(pl.when(value != "").then(value) for value in values), *values) if values[1:] else values[0]


def _value(path: str) -> pl.Expr:
    """Of a header's list of values, the text inside its brackets."""
    return pl.col(path).str.strip_prefix('["').str.strip_suffix('"]') if "headers/" in path else pl.col(path)


def _struct(tree: dict[str, Any]) -> pl.Struct:
    return pl.Struct({key: _struct(branch) if branch else pl.String for key, branch in tree.items()})


def _decode(texts: pl.Series, text: bytes | None, schema: Any, mended: bool = False) -> pl.DataFrame:
    """A row for each text, of nulls where it is not JSON. One such text makes the parser refuse them all."""
    try:
        values = pl.read_ndjson(text or as_text(texts), schema=schema, ignore_errors=True)
        if len(values) == len(texts):
            return values
    except pl.exceptions.PolarsError:
        pass
    if not mended:  # unless told otherwise, nginx escapes as \x22
        texts = texts.str.replace_many(["\\\\", "\\x"], ["\\\\", "\\u00"]).str.replace_all(r"[\x00-\x1f]", " ")
        texts = texts.str.replace_all(r"([:,\[] ?)-?[0-9]{20,}([,}\]])", "${1}0$2")  # past 64 bits
        texts = texts.zip_with(texts.str.json_path_match("$").is_not_null(), pl.Series(["{}"]))
        return _decode(texts, None, schema, mended=True)
    if len(texts) == 1:
        return pl.DataFrame(schema=schema).clear(1)
    half = len(texts) // 2
    return pl.concat(_decode(part, None, schema, mended=True) for part in (texts[:half], texts[half:]))


def _keys_in(texts: pl.Series) -> frozenset[str]:
    """The keys of any format that occur, with `{` after one that holds an object. Each key read costs time."""
    found: frozenset[str] = frozenset()
    shown = texts.gather_every(len(texts) // 8 + 1).str.head(10_000)
    while len(texts):
        found |= {key + brace for text in shown for key, brace in _KEY.findall(text)} & _all_keys()
        texts = texts.filter(texts.str.contains(_other_keys(found)))
        shown = texts.str.extract(_other_keys(found), 0).unique()
    return found


@lru_cache(maxsize=64)
def _other_keys(known: frozenset[str]) -> str:
    others = [*sorted(_all_keys() - known), "\n", "\n{"]  # no line has these, and they keep each list from being empty
    leaves, parents = (
        "|".join(pl.escape_regex(key.rstrip("{")) for key in others if key.endswith("{") == brace)
        for brace in (False, True)
    )
    return rf'"(?:{leaves})" *: *[^{{ ]|"(?:{parents})" *: *\{{'


def _keys_of(paths: str) -> list[str]:
    return paths.replace("/", "{ ").split()


@cache
def _all_keys() -> frozenset[str]:
    return frozenset(_ENVELOPE_KEYS).union(*(_keys_of(paths) for each in JSON_FORMATS for _, paths in each.paths))


@lru_cache(maxsize=256)
def _paths_of(keys: frozenset[str], prefixed: bool) -> frozenset[str]:
    """Those of any format that these keys allow."""
    keys = keys - {"prefix"} | ({"prefix"} if prefixed else set())
    every = (path for format in JSON_FORMATS for _, paths in format.paths for path in paths.split())
    return frozenset(path for path in every if keys.issuperset(_keys_of(path)))
