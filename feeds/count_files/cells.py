"""A table of text cells, whatever it was read from, and the limits on one."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from feeds.batch import Ints, Mask
from feeds.errors import FeedError
from feeds.limits import MAX_KEYS, MAX_LINE_BYTES

type Cells = NDArray[np.object_]

LIMITS = {
    "bytes": 200_000_000,
    "bytes in a line": MAX_LINE_BYTES,
    "rows": 5_000_000,
    "rows without data": 50_000,  # headers, comments and totals
    "columns": 500,
    "cells": 15_000_000,
    "values": 6_000_000,  # in JSON, Parquet or a workbook, where each takes more memory than a cell of text
    "tables": 2000,
    "keys": MAX_KEYS,
}
SAMPLE_ROWS = 200


class NotCountsError(FeedError):
    """No counts are here, so a folder or a report may still have them elsewhere."""


@dataclass(frozen=True, kw_only=True)
class Conventions:
    """What a table's maker says about its rows."""

    omits_zeros: bool = False
    increase: bool = False  # Prometheus' increase(): a time ends its window, and the count is extrapolated
    zone: ZoneInfo | None = None
    listed: tuple[str, ...] = ()  # the first and last periods that the report is of
    asked_until: str = ""  # the end of the range that was asked for


@dataclass
class Table:
    source: str
    names: list[str]
    columns: list[Cells]
    lines: Ints  # where each row is in the source
    unit: str = "line"
    separator: str = ""
    widths: Ints | None = None  # how many cells each row of delimited text has
    dates: tuple[str, ...] = ()  # the first and last day, as a Google Analytics report's comments give them
    conventions: Conventions = field(default_factory=Conventions)

    def take(self, rows: Mask | slice) -> Table:
        widths = None if self.widths is None else self.widths[rows]
        return replace(self, columns=[cells[rows] for cells in self.columns], lines=self.lines[rows], widths=widths)

    def refuse(self, bad: Mask, cells: Cells, reason: str) -> None:
        """Name the first bad cell, if there is one."""
        if bad.any():
            raise self.fault(row := int(bad.argmax()), cells[row], reason)

    def fault(self, row: int, text: str, reason: str) -> FeedError:
        return FeedError(f"{self.source}, {self.unit} {self.lines[row]}: {shown(text)} {reason}")

    def row(self, row: int) -> list[str]:
        return [cells[row].strip() for cells in self.columns]


def where(cells: Cells, test: Callable[[str], object]) -> Mask:
    """Tests each distinct cell once."""
    codes, distinct = pd.factorize(cells)
    return np.array([bool(test(cell.strip())) for cell in distinct], bool)[codes]


def check_size(source: str, rows: int, columns: int, unit: str = "cells") -> None:
    check_limit(source, rows, "rows")
    check_limit(source, columns, "columns")
    check_limit(source, rows * columns, unit)


def check_limit(source: str, size: int, unit: str) -> None:
    if size > LIMITS[unit]:
        raise FeedError(f"{source}: is past the limit of {LIMITS[unit]:,} {unit} for a count file")


def shown(text: str) -> str:
    """Quoted, short, and safe to print."""
    return repr(text.strip() if len(text) <= 80 else text[:77] + "...")


def as_cells(values: list[Any]) -> Cells:
    return np.array([_as_text(value) for value in values], object)


def _as_text(value: Any) -> str:
    if isinstance(value, float):
        text = str(int(value)) if value.is_integer() and abs(value) < 1e19 else repr(value)
        return text + "0" if text[-4:-3] == "." else text  # 1.204 must not pass for a number with a thousands mark
    if isinstance(value, datetime) and value.microsecond > 990_000:  # a column filled by adding 1/24 drifts
        value += timedelta(milliseconds=10)
    return "" if value is None or isinstance(value, list | dict) else str(value).replace("\0", " ")
