"""Turn a file's content, whatever its format, into tables."""

import io
import json
import re
import zipfile
from collections.abc import Iterator

import numpy as np
lazy import polars as pl
lazy from python_calamine import CalamineWorkbook

from feeds.count_files.cells import NotCountsError, Table, as_cells, check_limit, check_size, shown
from feeds.count_files.documents import read_json
from feeds.count_files.grids import read_grid, tables_in
from feeds.count_files.vendors import PLAUSIBLE_TOTALS
from feeds.errors import FeedError

_PARQUET, _ZIP, _OLD_EXCEL = BINARY = b"PAR1", b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
JSON_START = re.compile(rb'\s*(\{\s*"|\[\s*([\[{"]|(null|[\d.]+)\s*[,\]]))')
# Bytes that are not UTF-8 are Windows-1252.
_WINDOWS = {0xDC00 + byte: bytes([byte]).decode("cp1252", "replace") for byte in range(128, 256)} | {0xFEFF: ""}


def read_tables(content: bytes, source: str) -> list[Table]:
    """A workbook, an archive or a report may hold several."""
    if not content.startswith(BINARY):
        return _read_text(content, source)
    try:
        if content.startswith(_PARQUET):
            return [_read_parquet(content, source)]
        return list(_read_zip(content, source) if content.startswith(_ZIP) else _read_workbook(content, source))
    except FeedError, KeyboardInterrupt, SystemExit:
        raise
    except BaseException as error:  # each library has its own kinds, and a panic in Rust is no Exception
        raise FeedError(f"{source}: is damaged or cut short: {shown(str(error))}") from error


def not_counts(content: bytes, source: str) -> NotCountsError:
    if content.startswith(BINARY):
        return NotCountsError(f"{source}: holds no rows of counts")
    if not (lines := content[:1000].decode("utf-8-sig", "replace").strip().splitlines()):
        return NotCountsError(f"{source}: is empty")
    return NotCountsError(
        f"{source}: found neither counts nor a known log format; it starts {shown(lines[0])} "
        "(--pattern reads other log formats)"
    )


def _read_text(content: bytes, source: str) -> list[Table]:
    reader = io.TextIOWrapper(io.BytesIO(content), json.detect_encoding(content), "surrogateescape")
    try:
        text = b"".join(part.translate(_WINDOWS).encode() for part in iter(lambda: reader.read(1 << 20), ""))
    except UnicodeError as error:
        raise NotCountsError(f"{source}: is damaged or cut short: {error}") from error
    if b"\0" in text or not text.strip():
        return []
    check_limit(source, len(text), "bytes")
    return read_json(text, source) if JSON_START.match(text) else list(tables_in(read_grid(text, source)))


def _read_parquet(content: bytes, source: str) -> Table:
    scan = pl.scan_parquet(io.BytesIO(content))
    kinds = {name: kind for name, kind in scan.collect_schema().items() if not (kind.is_nested() or kind == pl.Binary)}
    check_size(source, rows := scan.select(pl.len()).collect().item(), len(kinds), "values")
    # A dictionary of long values takes little room until it is spelled out.
    lengths = pl.col(pl.String).str.len_bytes(), pl.col(pl.Categorical, pl.Enum).cat.len_bytes()
    sizes = scan.select(each.cast(pl.Int64).sum() for each in lengths).collect(engine="streaming")
    check_limit(source, sum(each.item() for each in sizes), "bytes")
    frame = scan.select(pl.selectors.by_name(kinds)).collect()
    # Times are quicker to spell here, with their offsets, than as Python's objects.
    columns = [each if each.dtype.is_float() else each.cast(pl.String) for each in frame]
    names = ["" if name.startswith("__index_level") else name for name in kinds]
    return Table(source, names, [as_cells(each.to_list()) for each in columns], np.arange(rows) + 1, "row")


def _read_zip(content: bytes, source: str) -> Iterator[Table]:
    """A workbook, or an export of several CSV files."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        check_limit(source, sum(member.file_size for member in archive.infolist()), "bytes")
        members = archive.namelist()
        if "mimetype" in members or any(member.startswith("xl/") for member in members):
            parts = map(archive.read, filter(re.compile(r"xl/worksheets/|content\.xml").match, members))
            cells = sum(_area(sheet) for part in parts for sheet in part.split(b"<table:table "))
            check_limit(source, cells, "values")
            yield from _read_workbook(content, source)
        exports = [each for each in members if each.lower().endswith((".csv", ".tsv")) and "__MACOSX" not in each]
        for member in list(filter(PLAUSIBLE_TOTALS.search, exports)) or exports:
            yield from _read_text(archive.read(member), f"{source}, {shown(member)}")


def _area(sheet: bytes) -> int:
    """How many cells a sheet's values span, for calamine sets memory aside for all that lie between."""
    rows = columns = row = column = 0
    for cell in re.finditer(rb"""<(?:\w+:)?c [^>]*?\br=["']([A-Za-z]{1,7})(\d{1,10})["'][^>]*(?<!/)>""", sheet):
        rows = max(rows, int(cell[2]))
        columns = max(columns, sum((letter & 31) * 26**place for place, letter in enumerate(cell[1][::-1])))
    for tag in re.finditer(rb"<table:table-(row|cell)\b[^>]*>", sheet):  # OpenDocument repeats them instead
        repeats = int(found[1]) if (found := re.search(rb'-repeated="(\d{1,10})', tag[0])) else 1
        row, column = (row + repeats, 0) if tag[1] == b"row" else (row, column + repeats)
        if b"value-type" in tag[0]:
            rows, columns = row, max(columns, column)
    return rows * columns


def _read_workbook(content: bytes, source: str) -> Iterator[Table]:
    workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
    cells = 0
    for name in workbook.sheet_names:
        sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
        check_limit(source, cells := cells + sheet.total_height * sheet.total_width, "values")
        check_size(source, 1, sheet.total_width)
        if rows := sheet.to_python(skip_empty_area=False):
            columns = [as_cells(list(column)) for column in zip(*rows, strict=True)]
            where = f"{source}, sheet {shown(name)}" if len(workbook.sheet_names) > 1 else source
            yield from tables_in(Table(where, [""] * len(columns), columns, np.arange(len(rows)) + 1, "row"))
