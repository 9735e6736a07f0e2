"""Cut delimited text into cells, and find the tables in a grid of cells."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice, pairwise

import numpy as np
import pandas as pd

from feeds.batch import Ints
from feeds.count_files import names
from feeds.count_files.cells import LIMITS, SAMPLE_ROWS, Table, check_limit, check_size, shown, where
from feeds.count_files.numbers import MISSING, is_number
from feeds.count_files.times import is_numeric_time, is_time
from feeds.errors import FeedError

_NO_SEPARATOR = "\x1f"
# Columns that are lined up, or else single spaces that are not within a time.
_SPACES = (rb" {2,}", rb"(?i):? +(?!\d\d?:\d\d|[ap]m\b|[-+]\d\d:?\d\d|utc\b|(?<=date )time| )")
_COMMENT = re.compile(rb"^#[ ~-].*", re.MULTILINE)
_DUCKDB_TYPES = re.compile("^│.*(?=\n├)".encode(), re.MULTILINE)
_SPLIT_NUMBER = re.compile(r"(?:^|,)\d{1,3},\d{3},")
_RULE = re.compile(r"[-+=:─-╿ ]*")


def read_grid(text: bytes, source: str) -> Table:
    """Every line of UTF-8 text as a row, titles and all."""
    check_limit(source, text.count(b"\n"), "rows")
    if text.startswith("┌".encode()):
        text = _DUCKDB_TYPES.sub(b"", text, count=1).replace("│".encode(), b"|")
    if b"#" in text:  # a comment is one cell
        text = _COMMENT.sub(lambda comment: re.sub(rb'[",;|\t ]', b"~", comment[0]), text)
    text, separator = _separated(text)
    characters = np.frombuffer(text.removesuffix(b"\n") + b"\n", np.uint8)
    ends = np.flatnonzero(characters == ord("\n"))
    check_limit(source, int(np.diff(ends, prepend=0).max()), "bytes in a line")
    check_size(source, len(ends), text.count(separator.encode()) // len(ends))
    marks = np.diff(np.searchsorted(np.flatnonzero(characters == ord(separator)), ends), prepend=0)
    check_size(source, len(ends), width := 1 + int(marks.max()))
    # A first row of the full width makes pandas refuse a longer one. A quoted line break may hide a cell.
    width += b'"' in text
    stream = io.BytesIO(separator.join("x" * width).encode() + b"\n" + text)
    try:
        frame = pd.read_csv(
            stream, sep=separator, names=range(width), dtype=object, na_filter=False, skip_blank_lines=False,
            skipinitialspace=True,
        )[1:]  # fmt: skip
    except ValueError as error:
        raise FeedError(f"{source}: has a stray quote: {shown(str(error))}") from error
    columns = [frame[column].to_numpy() for column in frame]
    grid = Table(source, [""] * width, columns, np.arange(len(frame)) + 1, separator=separator)
    if len(frame) < len(ends):
        breaks = _occurrences("\n", grid)
        grid.lines += breaks.cumsum() - breaks
        for row in np.flatnonzero(breaks).tolist():
            line = separator.join(grid.row(row))
            if sum(map(is_time, re.split(f"[\n{separator}]", line))) > sum(map(is_time, grid.row(row))):
                raise grid.fault(row, line, "has a stray quote, which swallows the next rows")
    # pandas pads a short row, so its cells are counted by the separators that are not within quotes.
    grid.widths = 1 + np.add.reduceat(marks, grid.lines - 1) - (_occurrences(separator, grid) if b'"' in text else 0)
    return grid


def _occurrences(character: str, grid: Table) -> Ints:
    """In each row's cells."""
    total = np.zeros(len(grid.lines), np.int64)
    for cells in grid.columns:
        if character in "".join(cells.tolist()):
            total += [cell.count(character) for cell in cells]
    return total


def _separated(text: bytes) -> tuple[bytes, str]:
    """Choose the separator that shows the most times and numbers. Spaces become tabs."""
    lines = (line for line in text[:200_000].split(b"\n") if line.strip() and not _COMMENT.match(line))
    top = b"\n".join(islice(lines, SAMPLE_ROWS))[:100_000]

    def merit(sample: bytes, separator: str) -> tuple[int, bool]:
        lines = sample.decode(errors="replace").split("\n")
        rows = [next(csv.reader([line], delimiter=separator, skipinitialspace=True)) for line in lines]
        found = [kinds(row) + "t" * any(is_numeric_time(cell, serial=False) for cell in row) for row in rows]
        # 1,204 is one number, unless a header has two names.
        return sum(2 * ("t" in row) + ("n" in row) for row in found), len(found[0]) > 1 and not is_number(lines[0])

    def tabbed(sample: bytes, spaces: bytes) -> bytes:
        return re.sub(spaces, b"\t", re.sub(rb"(?m)^ +", b"", sample))

    marks = [mark for mark in "\t;|," if mark.encode() in top]
    separator = max([_NO_SEPARATOR, *marks], key=lambda mark: merit(top, mark))
    if separator == _NO_SEPARATOR and b" " in top:
        spaces = max(_SPACES, key=lambda spaces: merit(tabbed(top, spaces), "\t"))
        if merit(tabbed(top, spaces), "\t")[0] > 1.4 * merit(top, separator)[0]:  # not just in a footer
            return tabbed(text, spaces), "\t"
    return text, separator


def kinds(cells: list[str]) -> str:
    """A letter for each cell: n for a number, t for a time, x for other text, and a space for nothing."""
    return "".join(
        " " if _RULE.fullmatch(cell) or cell.strip().lower() in MISSING
        else "n" if is_number(cell) else "t" if is_time(cell) else "x"
        for cell in cells
    ).rstrip()  # fmt: skip


def tables_in(grid: Table) -> Iterator[Table]:
    """A report may hold several, and so may exports that were joined end to end."""
    headers = list(_known_headers(grid))
    top = grid.take(slice(headers[0] if headers else None))
    if found := _first_row(top):
        header, first, usual = found
        # Above a known header, only rows like its own are more than a title.
        below = _first_row(grid.take(slice(headers[0], None))) if headers else None
        if not below or below[2] == usual:
            yield _table(top, header, first, ())
    dates: tuple[str, ...] = ()
    previous = None
    for header, end in pairwise([*headers, len(grid.lines)]):
        comments = " ".join(cell for cell in grid.columns[0][max(header - 10, 0) : header] if cell.startswith("#"))
        dates = tuple(re.findall(r"\b20\d{6}\b", comments)[-2:]) or dates
        table = _table(grid.take(slice(end)), header, header + 1, dates)
        if previous and _carries_on(previous, table):
            reason = "is another header amid the rows; remove it, or save its table as a file of its own"
            raise grid.fault(header, ", ".join(table.names), reason)
        yield (previous := table)


def _carries_on(above: Table, below: Table) -> bool:
    """Whether the rows below a different header may be more of the timed rows above it.

    A report's next table comes after a comment, has other kinds of cell, or starts again from the same time.
    """
    is_same = [*map(names.plain, above.names)] == [*map(names.plain, below.names)]
    if is_same or not any(map(names.is_time, above.names)):
        return False
    (first, last), (following, _) = _ends(above), _ends(below)
    ranks = {min(map(names.count_rank, each.names)) for each in (above, below)}
    if "t" in kinds(following) and len(ranks - {0}) < 2 and max(ranks) < names.LIKELY:
        return False  # another export of the same metric, which is joined on
    is_alike = all(
        one == other or " " in (one, other) for one, other in zip(kinds(first), kinds(following), strict=False)
    )
    starts_again = following[0] == first[0] and following[:-1] == first[:-1]
    return is_alike and not starts_again and not last[0].startswith("#")


def _ends(table: Table) -> tuple[list[str], list[str]]:
    """The first and last rows that are not blank."""
    filled = np.flatnonzero(np.any([cells != "" for cells in table.columns], axis=0))
    return table.row(filled.item(0)), table.row(filled.item(-1))


def _known_headers(grid: Table) -> Iterator[int]:
    """The rows that name a time or a count, and are about as wide as the data below them."""
    rows = np.arange(len(grid.lines))
    for cells in grid.columns:
        rows = rows[~np.strings.isdigit(cells[rows].astype("U1"))]
    rows = rows[np.any([where(cells[rows], _is_known) for cells in grid.columns], axis=0)]
    rows = rows[
        ~np.any([where(cells[rows], lambda cell: kinds([cell]) in ("n", "t")) for cells in grid.columns], axis=0)
    ]
    check_limit(grid.source, len(rows), "rows without data")
    for row in rows[~where(grid.columns[0][rows], re.compile("#.").match)].tolist():
        own = kinds(grid.row(row))
        following = (grid.row(each) for each in range(row + 1, min(row + 20, len(grid.lines))))
        below = next((kind for each in following if (kind := kinds(each)) and not re.match("#[~-]", each[0])), "")
        if re.search("[nt]", below) and (own.count("x") > 1 or len(own) >= len(below)):
            yield row


def _is_known(cell: str) -> bool:
    return not re.search(r"\d\d|^/", cell) and (names.is_time(cell) or names.count_rank(cell) < names.LIKELY)


def _first_row(grid: Table) -> tuple[int | None, int, str] | None:
    """Where the header and the first row of data are, and the kinds of cell that most rows have."""
    filled = np.flatnonzero(np.any([cells[:50_000] != "" for cells in grid.columns], axis=0)).tolist()
    texts = (row for row in filled if not re.match("#.", grid.columns[0][row]))
    rows = {row: kinds(grid.row(row)) for row in islice(texts, SAMPLE_ROWS)}
    data = Counter(kind for kind in reversed(rows.values()) if re.search("[nt]", kind))
    if not data:
        return None
    usual = max(data, key=lambda kind: (data[kind], "t" in kind, len(kind)))
    column = usual.index("t" if "t" in usual else "n")
    first = next(row for row, kind in rows.items() if kind[column : column + 1] == usual[column])
    above = [row for row, kind in rows.items() if row < first and kind and len(kind) >= len(usual)]
    if above and "n" in rows[above[-1]] and grid.row(above[-1])[:2] != ["", "0"]:  # pandas calls a column 0
        return above[-2] if len(above) > 1 else None, above[-1], usual
    return above[-1] if above else None, first, usual


def _table(grid: Table, header: int | None, first: int, dates: tuple[str, ...]) -> Table:
    body = grid.take(slice(first, None))
    titles = grid.names if header is None else grid.row(header)
    used = [place for place, cells in enumerate(body.columns) if titles[place] or any(map(str.strip, cells))]
    if header is not None and grid.separator == "," and used and not titles[used[-1]]:
        for row in np.flatnonzero(extra := where(body.columns[used[-1]], bool))[: LIMITS["rows without data"]].tolist():
            line = ",".join(body.row(row)[: used[-1] + 1])
            if line.rpartition(",")[2].isdigit() or (_SPLIT_NUMBER.search(line) and not extra.all()):
                raise body.fault(row, line, "has too many cells; a number with a comma needs quotes")
    return replace(
        body, names=[titles[each] for each in used], columns=[body.columns[each] for each in used], dates=dates
    )
