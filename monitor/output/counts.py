"""Counts as CSV that reads back in."""

from collections.abc import Callable
from datetime import date
from typing import Any, TextIO

import numpy as np
from numpy.typing import NDArray

from feeds.batch import SITE, UNKNOWN
from feeds.periods import DAY_SECONDS, from_seconds
from feeds.table import CountTable
from monitor.output.records import record_writer

_ROWS_A_WRITE = 50_000
_Texts = NDArray[np.object_]


def write_counts(table: CountTable, metric: str, periods: range, out: TextIO) -> None:
    """No cell holds text, so none needs quoting."""
    out.write("time,count,hours\n")
    for first in periods[::_ROWS_A_WRITE]:
        stop = min(first + _ROWS_A_WRITE, periods.stop)
        counts = _texts(table.series(metric, SITE, first, stop), lambda count: "," if count == UNKNOWN else f",{count}")
        hours = _texts(table.hours(first, stop), lambda length: f",{_hours(length)}\n")
        out.write("".join(np.column_stack((*_times(table, first, stop), counts, hours)).ravel().tolist()))


def write_keyed_counts(table: CountTable, periods: range, out: TextIO) -> None:
    """A row for each key in each period, from the one in which the key was first seen."""
    write = record_writer("csv", ("time", "key", "count", "hours"), out)
    keys = np.array(sorted(table.first_seen, key=table.name), np.int64)
    names = [table.name(key) for key in keys.tolist()]
    firsts = [table.index_at(table.first_seen[key]) for key in keys.tolist()]
    times, lengths = np.add(*_times(table, periods.start, periods.stop)), table.hours(periods.start, periods.stop)
    cells = zip(times, _texts(lengths, _hours), strict=True)
    for index, (time, hours) in zip(periods, cells, strict=True):
        counts = table.keyed(index).of(keys)[:, 0].tolist() if table.seconds[index] else [None] * len(keys)
        for name, first, count in zip(names, firsts, counts, strict=True):
            if first <= index:
                write((time, name, count, hours))


def _texts(values: NDArray[Any], text_of: Callable[[Any], str]) -> _Texts:
    """Each distinct value is formatted once, which is what makes a million rows quick."""
    distinct, places = np.unique(values, return_inverse=True)
    texts: _Texts = np.array(list(map(text_of, distinct.tolist())), object)
    return texts.take(places)


def _times(table: CountTable, first: int, stop: int) -> tuple[_Texts, _Texts]:
    """ISO 8601, as the dates and what follows them."""
    clock, starts = table.clock, table.edges[first:stop]
    if clock.timeless:
        return np.full(len(starts), "", object), np.full(len(starts), "", object)

    def time_of_day(packed: int) -> str:
        offset, second = divmod(packed, DAY_SECONDS)
        return from_seconds(second - offset, None if clock.zoneless else offset).isoformat()[10:]

    offsets = clock.offsets_at(starts)
    days, seconds = np.divmod(starts + offsets, DAY_SECONDS)
    return _texts(days.astype("datetime64[D]"), date.isoformat), _texts(offsets * DAY_SECONDS + seconds, time_of_day)


def _hours(length: float) -> str:
    return str(length if length % 1 else int(length))
