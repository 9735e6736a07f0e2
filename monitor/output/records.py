"""Records for other programs, as CSV or JSON lines, with numbers at full precision."""

import csv
import json
from collections.abc import Callable, Sequence
from datetime import datetime
from typing import TextIO

from monitor.formatting import printable

type Value = datetime | float | str | None
type Write = Callable[[Sequence[Value]], object]


def record_writer(style: str, fields: Sequence[str], out: TextIO) -> Write:
    """`style` is csv or jsonl. CSV's header is written at once."""
    if style == "jsonl":
        encode = json.JSONEncoder(default=datetime.isoformat).encode
        return lambda values: out.write(encode(dict(zip(fields, values, strict=True))) + "\n")
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(fields)
    return lambda values: writer.writerow(map(_cell, values))


def _cell(value: Value) -> Value:
    if isinstance(value, datetime):
        return value.isoformat()
    if isinstance(value, str):
        # A spreadsheet would run these as a formula.
        return printable(f"'{value}" if value.lstrip().startswith(("=", "+", "-", "@")) else value)
    return value
