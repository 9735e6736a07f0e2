"""A column of counts, however its numbers are spelled."""

import re
import unicodedata

import numpy as np
import pandas as pd

from feeds.batch import UNKNOWN, Ints
from feeds.count_files.cells import Cells, Table
from feeds.limits import MAX_COUNT

MISSING = frozenset(("", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "undefined", "-", "–", "—", "\\n"))
_GROUPED = r"[1-9]\d{{0,2}}(?:{0}\d{{2,3}})*{0}\d{{3}}"  # India groups by twos
_SPACED = _GROUPED.format(r"[\s'’_]")
# By the mark between thousands. The other mark starts the decimals.
_SPELLINGS = {
    mark: re.compile(rf"[-+−]?(?:\d+|{_SPACED}|{_GROUPED.format(re.escape(mark))})(?:[{point}]\d*)?(?:[eE][-+]?\d+)?")
    for mark, point in (",.", ".,")
}


def is_number(cell: str) -> bool:
    return len(cell) < 100 and any(spelling.fullmatch(cell.strip()) for spelling in _SPELLINGS.values())


def read_counts(table: Table, cells: Cells, usual_mark: str) -> Ints:
    """`usual_mark` is what files laid out like this one have between thousands."""
    codes, distinct = pd.factorize(cells)
    texts = [unicodedata.normalize("NFKC", cell[:100]).strip() for cell in distinct]
    known = np.array([text.lower() not in MISSING for text in texts], bool)
    usual, other = (np.array([_value(text, mark) for text in texts]) for mark in (usual_mark, ",.".strip(usual_mark)))
    # Cells that can be read only one way settle the mark for the whole column.
    only_usual, only_other = (np.any(np.isnan(b) & ~np.isnan(a)) for a, b in ((usual, other), (other, usual)))
    values = other if only_other and not only_usual else usual
    if not (only_usual or only_other or table.conventions.increase):
        either_way = np.abs(usual - other) > 0
        all_decimals = np.array_equal(either_way, known) and not np.any(np.minimum(usual, other)[known] % 1)
        doubtful = either_way & ((usual < other) != all_decimals)
        table.refuse(doubtful[codes], cells, "may have decimals or a thousands mark; save the counts with neither")
    if table.conventions.increase:
        table.refuse(((values > 0) & (values < 0.5))[codes], cells, "looks like a rate; query increase() instead")
        values = values.round()
    table.refuse((known & np.isnan(values))[codes], cells, "is not a number; export the counts unformatted")
    table.refuse((values < 0)[codes], cells, "is negative")
    table.refuse((values > MAX_COUNT)[codes], cells, f"is past the limit of {MAX_COUNT:,} visits")
    table.refuse((values % 1 > 0)[codes], cells, "is not a whole number of visits")
    return np.where(known, values, UNKNOWN).astype(np.int64)[codes]


def _value(text: str, mark: str) -> float:
    if text.isdecimal():
        return float(text)
    if not _SPELLINGS[mark].fullmatch(text):
        return np.nan
    return min(float(re.sub(rf"[\s'’_{mark}]", "", text).replace(",", ".").replace("−", "-")), 1e300)
