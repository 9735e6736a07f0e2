"""Counts as CSV that reads back in."""

from typing import TextIO

import numpy as np

from feeds.batch import SITE, UNKNOWN
from feeds.periods import from_seconds
from feeds.table import CountTable
from monitor.output.records import record_writer

_ROWS_A_WRITE = 50_000


def write_counts(table: CountTable, metric: str, periods: range, out: TextIO, *, header: bool = True) -> None:
    """No cell holds text, so none needs quoting."""
    if header:
        out.write("time,count,hours\n")
    for first in periods[::_ROWS_A_WRITE]:
        stop = min(first + _ROWS_A_WRITE, periods.stop)
        counts = table.series(metric, SITE, first, stop).tolist()
        rows = zip(_times(table, first, stop), counts, _hours(table, first, stop), strict=True)
        out.write("".join([f"{time},{'' if count == UNKNOWN else count},{hours}\n" for time, count, hours in rows]))


def write_keyed_counts(table: CountTable, periods: range, out: TextIO) -> None:
    """A row for each key in each period, from the one in which the key was first seen."""
    write = record_writer("csv", ("time", "key", "count", "hours"), out)
    keys = np.array(sorted(table.first_seen, key=table.name), np.int64)
    names, firsts = (
        list(map(table.name, keys.tolist())),
        [table.index_at(table.first_seen[key]) for key in keys.tolist()],
    )
    cells = zip(_times(table, periods.start, periods.stop), _hours(table, periods.start, periods.stop), strict=True)
    for index, (time, hours) in zip(periods, cells, strict=True):
        counts = table.keyed(index).of(keys)[:, 0].tolist() if table.seconds[index] else [None] * len(keys)
        for name, first, count in zip(names, firsts, counts, strict=True):
            if first <= index:
                write((time, name, count, hours))


def _times(table: CountTable, first: int, stop: int) -> list[str]:
    """ISO 8601. Each day and each time of day is formatted once, which is what makes a million rows quick."""
    clock, starts = table.clock, table.edges[first:stop]
    if clock.timeless:
        return [""] * len(starts)
    offsets = clock.offsets_at(starts)
    days, seconds = np.divmod(starts + offsets, 86_400)
    (days, day_places), (kinds, places) = (
        np.unique(each, return_inverse=True) for each in (days, offsets * 86_400 + seconds)
    )
    dates = np.datetime_as_string(days.astype("datetime64[D]")).astype(object)
    clocks = [
        from_seconds(second - offset, None if clock.zoneless else offset).isoformat()[10:]
        for offset, second in (divmod(kind, 86_400) for kind in kinds.tolist())
    ]
    times: list[str] = (dates[day_places] + np.array(clocks, object)[places]).tolist()
    return times


def _hours(table: CountTable, first: int, stop: int) -> list[str]:
    lengths, places = np.unique(table.hours(first, stop), return_inverse=True)
    texts: list[str] = np.array([str(each if each % 1 else int(each)) for each in lengths.tolist()], object)[
        places
    ].tolist()
    return texts
