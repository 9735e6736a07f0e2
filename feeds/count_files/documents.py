"""Tables in JSON: lines of records, vendors' responses, and the layouts of data frames."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice, zip_longest
from typing import Any
from zoneinfo import ZoneInfo

import msgspec
import numpy as np

from feeds.count_files.cells import LIMITS, Conventions, NotCountsError, Table, as_cells, check_limit, check_size, shown
from feeds.count_files.grids import kinds
from feeds.count_files.names import UNNAMED, count_rank
from feeds.count_files.times import is_numeric_time, is_time
from feeds.count_files.vendors import COUNTER, INCREASE, RESPONSES, Response
from feeds.errors import FeedError

_MAX_DEPTH = 8


def read_json(text: bytes, source: str) -> list[Table]:
    check_limit(source, sum(map(text.count, (b",", b"[", b"{", b"\n"))), "values")
    if b"NaN" in text:  # as Python writes it
        text = re.sub(rb"\bNaN(?=\s*[,}\]])", b"null", text)
    try:
        documents = [msgspec.json.decode(text)]
    except (msgspec.DecodeError, RecursionError) as error:
        documents = _lines(text, source, error)
    first = next(filter(None, documents), None)
    is_record = _is_record(first) or (len(documents) > 1 and not any(map(_is_nested, _children(first))))
    if is_record and not any(pick(first, shape.sign) for shape in RESPONSES):
        return [_from_rows(documents, source, unit="line")]
    return [*islice((*_tables(document, source) for document in documents), LIMITS["tables"] + 1)]


def _lines(text: bytes, source: str, error: Exception) -> list[Any]:
    documents: list[Any] = []
    for number, line in enumerate(text.rstrip().split(b"\n"), 1):
        try:
            documents.append(msgspec.json.decode(line) if line.strip() else {})
        except msgspec.DecodeError, RecursionError:
            if not any(documents):
                raise NotCountsError(f"{source}: {error}") from error
            raise FeedError(f"{source}, line {number}: {shown(line.decode())} is not JSON") from None
    return documents


def pick(node: Any, paths: str) -> list[Any]:
    """All that the paths lead to. See vendors.py."""
    found = []
    for path in paths.split():
        nodes = [node]
        for step in path.split("."):
            if step == "*":
                nodes = [*_children(each) for each in nodes]
            elif step.isdigit():
                nodes = [each[int(step)] for each in nodes if isinstance(each, list) and int(step) < len(each)]
            else:
                nodes = [each[step] for each in nodes if isinstance(each, dict) and step in each]
        found += nodes
    return found


def _tables(document: Any, source: str) -> Iterator[Table]:
    shapes = [shape for shape in RESPONSES if pick(document, shape.sign)]
    for shape in shapes:
        yield from _response(document, shape, source)
    if not shapes:
        names = pick(document, "columns.* meta.*.name")
        yield from _search(document, source, [name for name in names if isinstance(name, str)], "", _MAX_DEPTH)


def _response(document: Any, shape: Response, source: str) -> list[Table]:
    tables: dict[tuple[tuple[str, ...], Conventions], list[Any]] = {}
    for series in pick(document, shape.series) if shape.series else [document]:
        rows = [pick(row, shape.cells) for row in pick(series, shape.rows)]
        if shape.by_column:
            rows = _transposed(rows, source)
        for total in pick(series, shape.row_count):
            if isinstance(total, int) and total > len(rows):
                raise FeedError(f"{source}: holds {len(rows)} of the report's {total} rows; raise the request's limit")
        labels: dict[str, Any] = {}
        for found in pick(series, shape.labels):
            labels = found if isinstance(found, dict) else {shape.labels: found}
        if COUNTER.fullmatch(name := str(labels.get("__name__"))):
            raise FeedError(f"{source}: {shown(name)} is a running total; query sum(increase(...[1h])) with step=1h")
        names = [*(shape.columns or map(str, pick(series, shape.names)))]
        if any(len(row) != len(names) for row in rows):
            raise FeedError(f"{source}: a row does not match the columns {shown(', '.join(names))}")
        listed = [str(label) for label in pick(series, shape.listed)]
        conventions = Conventions(
            omits_zeros=shape.omits_zeros,
            increase=shape.increase or bool(INCREASE.search(str(pick(document, shape.query)))),
            zone=next((_zone(str(name), source) for name in pick(series, shape.zone)), None),
            listed=(*listed[:1], *listed[-1:]),
            asked_until="".join(map(str, pick(series, shape.asked_until))),
        )
        records = (labels | dict(zip(names, row, strict=True)) for row in rows)
        tables.setdefault((tuple(names), conventions), []).extend(records)
    return [replace(_from_rows(rows, source), conventions=conventions) for (_, conventions), rows in tables.items()]


def _zone(name: str, source: str) -> ZoneInfo:
    with suppress(KeyError, ValueError, OSError):
        return ZoneInfo(name)
    raise FeedError(f"{source}: {shown(name)} is not a time zone")


def _search(node: Any, source: str, names: list[str], key: str, depth: int) -> Iterator[Table]:
    """Every table in a part of a document of no declared shape. `key` is what that part is called."""
    if not (depth and _is_nested(node) and node):
        return
    children = _children(node)
    if isinstance(node, list):
        if not isinstance(node[0], dict) or _is_record(node[0]) or not any(map(_is_nested, node[0].values())):
            table = _from_rows(["null" if row is None else row for row in node], source, names)
            if len(table.columns) > 1 or not key or count_rank(key) < UNNAMED:  # else labels, perhaps, but no table
                yield table
            return
    elif _is_a_time(next(iter(node))):
        # Matomo gives an empty list for a period without visits.
        zeros = next((dict.fromkeys(value, 0) for value in children if isinstance(value, dict)), 0)
        parts = {time: value if isinstance(value, list) else [value] for time, value in node.items()}
        rows = [{"time": time, key or "count": value} for time in parts for value in parts[time] or [zeros]]
        yield _from_rows(rows, source)
        return
    elif all(name.isdigit() for name in node):  # pandas' records by their number
        yield _from_rows(children, source)
        return
    elif columns := _as_columns(node, names):
        yield _from_rows(_transposed([*columns.values()], source), source, list(columns))
        return
    for name, child in node.items() if isinstance(node, dict) else ((key, child) for child in node):
        if name not in ("schema", "meta", "columns", "totals"):
            yield from _search(child, source, names, name, depth - 1)


def _as_columns(node: dict[str, Any], names: list[str]) -> dict[str, Sequence[Any]]:
    """The columns of an object that holds its table column by column."""
    lists = {name: value for name, value in node.items() if isinstance(value, list) and value}
    if {"index", "data"} <= lists.keys():  # pandas' split layout
        columns = zip(*(_children(row) or [row] for row in lists["data"]), strict=False)
        return {"": lists["index"], **dict(zip(names or ["count"], columns, strict=False))}
    index, *others = node.values()
    if (
        others
        and isinstance(index, dict)
        and all(isinstance(each, dict) and each.keys() == index.keys() for each in others)
    ):
        return {"": list(index)} | {name: [value[row] for row in index] for name, value in node.items()}
    flat: dict[str, Sequence[Any]] = {name: value for name, value in lists.items() if not _is_nested(value[0])}
    return flat if len(flat) > 1 else {}


def _transposed(columns: Sequence[Sequence[Any]], source: str) -> list[list[Any]]:
    if len(set(map(len, columns))) > 1:
        raise NotCountsError(f"{source}: its columns differ in length")
    return [list(row) for row in zip(*columns, strict=True)]


def _from_rows(rows: list[Any], source: str, names: Sequence[str] = (), unit: str = "record") -> Table:
    lines = np.arange(len(rows)) + 1
    if isinstance(first := next(filter(None, rows), None), dict):
        if any(isinstance(value, dict) for value in first.values()) or not all(isinstance(row, dict) for row in rows):
            rows = [_flattened(row if isinstance(row, dict) else {"": row}) for row in rows]
        names = list(dict.fromkeys(chain.from_iterable(rows)))
        check_size(source, len(rows), len(names), "values")
        return Table(source, names, [as_cells([row.get(name) for row in rows]) for name in names], lines, unit)
    rows = [row if isinstance(row, list) else [row] for row in rows]
    check_size(source, len(rows), max(map(len, rows), default=0), "values")
    table = Table(source, list(names), [as_cells(list(column)) for column in zip_longest(*rows)], lines, unit)
    if len(names) != len(table.columns):
        top = [cells[0] for cells in table.columns]
        has_header = set(kinds(top)) == {"x"}
        table.names = top if has_header else [""] * len(top)
        return table.take(slice(has_header, None))
    return table


def _flattened(record: dict[str, Any], parent: str = "", depth: int = _MAX_DEPTH) -> dict[str, Any]:
    """Nested objects' values under their own keys, or with their parent's where that is needed."""
    flat = {parent if key == "value" and parent else key: v for key, v in record.items() if not _is_nested(v)}
    for key, value in record.items():
        if isinstance(value, dict) and depth:
            for name, leaf in _flattened(value, key, depth - 1).items():
                flat[f"{key}.{name}" if name in flat else name] = leaf
    return flat


def _is_record(node: Any) -> bool:
    """Whether it is one row, and not a report or a map by time that holds rows of its own."""
    if not isinstance(node, dict) or not node or _is_a_time(first := next(iter(node))) or first.isdigit():
        return False
    holds_rows = any(_is_nested(row) for rows in node.values() if isinstance(rows, list) for row in rows[:1])
    flat = _flattened(node)
    if holds_rows or any(name.isdigit() or _is_a_time(name) for name in flat):
        return False
    return any(map(_is_a_time, as_cells(list(flat.values())))) or not any(map(_is_nested, node.values()))


def _is_a_time(text: str) -> bool:
    return is_time(text) or is_numeric_time(text, serial=False)


def _is_nested(value: Any) -> bool:
    return isinstance(value, dict | list)


def _children(node: Any) -> list[Any]:
    return list(node.values()) if isinstance(node, dict) else node if isinstance(node, list) else []
