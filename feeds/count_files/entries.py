"""Read a table's rows of data, leaving out its totals, footers and whatever is no visit."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from feeds.batch import NO_ZONE, SITE, Ints, Key, Mask, key_id
from feeds.count_files import names
from feeds.count_files.columns import Columns, Layout
from feeds.count_files.grids import kinds, row_of
from feeds.count_files.numbers import is_number, read_counts
from feeds.count_files.table import Cells, Conventions, NotCountsError, Table, check_limit, shown
from feeds.count_files.vendors import EVENT_TABLES, INCREASE, SITE_ROWS
from feeds.errors import FeedError
from feeds.options import FeedOptions
from feeds.periods import HOUR_SECONDS

MAX_KEYS = 100_000
_DAMAGED_TIME = re.compile(r"\W?\d+([-/.:T]|$)|.*\d:\d\d")


@dataclass(kw_only=True)
class Entries:
    """A table's rows, in its own order."""

    source: str
    # wall, offset, count, seconds (NaN unless stated), key, label (a hash of the other cells), and in_site
    frame: pd.DataFrame
    keys: dict[int, Key]
    conventions: Conventions
    rank: int  # of the count's name
    count_title: str  # empty where each row is a visit
    label_titles: str
    timeless: bool
    has_clock: bool
    is_epoch: bool
    day_first: bool | None


def read_entries(table: Table, options: FeedOptions, note: Callable[[str], None]) -> Entries:
    if INCREASE.search(" ".join(table.names)):
        table.conventions = replace(table.conventions, increase=True)
    columns = Columns(table)
    layout = columns.layout(options)
    cells, times = columns.times(layout.time, options.day_first) if layout.time else (None, None)
    is_dotted = bool(layout.time) and bool(re.match(r"\d\d?\. ?\w+[. ]", "".join(columns.samples[layout.time[0]][:1])))
    mark = "." if table.separator == ";" or is_dotted else ","
    if cells is not None and times:
        kept = times.valid
        _check_others_hold_no_data(table, layout, cells, kept, mark)
        is_naive = times.offset == NO_ZONE
        if (kept & ~is_naive).any() and not options.tz:
            table.refuse(kept & is_naive, cells, "has no offset, though other times do; name its zone with --tz")
    else:
        kept = _timeless_rows(table, layout)
    kept = kept & _wanted(columns, layout, kept, options, note)
    if not kept.any():
        raise NotCountsError(f"{table.source}: holds no counts")
    rows = slice(None) if kept.all() else kept
    body = table.take(rows)

    size = len(body.lines)
    count = np.ones(size, np.int64) if layout.count is None else read_counts(body, body.columns[layout.count], mark)
    key, keys = _keys(body, layout.key)
    label = np.zeros(size, np.uint64)
    for column in layout.others if layout.count is not None else ():
        label = label * 31 + pd.util.hash_array(body.columns[column])
    frame = pd.DataFrame(
        {
            "wall": times.wall[rows] if times else np.arange(size),
            "offset": times.offset[rows] if times else NO_ZONE,
            "count": count,
            "seconds": np.nan if layout.hours is None else _seconds(body, body.columns[layout.hours]),
            "key": key,
            "label": label,
        },
        copy=False,
    )
    is_total = _totals(body, columns, layout, frame, options) if times else np.zeros(size, bool)
    frame["in_site"] = True
    if is_total.any():
        frame["in_site"] = is_total | ~(moment := frame.wall - frame.offset).isin(moment[is_total])
        frame["key"] = np.where(is_total, SITE, key)
    if layout.count is not None and layout.rivals:
        taken, rivals = columns.title(layout.count), columns.titles(layout.rivals)
        note(f"{table.source}: counting {taken}, not {rivals}; --column chooses another")
    labels = [each for each in layout.others if not all(map(is_number, columns.samples[each]))]
    return Entries(
        source=table.source,
        frame=frame,
        keys=keys,
        conventions=table.conventions,
        rank=layout.rank,
        count_title="" if layout.count is None else columns.title(layout.count),
        label_titles=columns.titles(labels or layout.others),
        timeless=not times,
        has_clock=not times or times.has_clock,
        is_epoch=bool(times and times.is_epoch),
        day_first=times.day_first if times else None,
    )


def _check_others_hold_no_data(table: Table, layout: Layout, cells: Cells, timed: Mask, mark: str) -> None:
    """A row without a time must be blank, a comment, a footer or a total."""
    if timed.all():
        return
    data = np.flatnonzero(timed)
    others = np.flatnonzero(~timed)
    others = others[np.any([column[others] != "" for column in table.columns], axis=0)]
    for row in others.tolist():
        texts, time = row_of(table, row), cells[row].strip(" ?")
        if texts[0].startswith("#") or any(map(_mentions_total, texts)):
            continue
        has_count = layout.count is not None and is_number(texts[layout.count])
        if not _DAMAGED_TIME.fullmatch(time) and not re.match(r"\d+[-/.:]", time):
            if not has_count and (layout.count is not None or len(kinds(texts).replace(" ", "")) < 2 or time):
                continue
            if layout.count is not None and len(data) and not data[0] < row < data[-1]:
                # Google Analytics' total is of distinct users, so it need not be the sum.
                counts = read_counts(
                    table, np.where(timed | (table.lines == table.lines[row]), table.columns[layout.count], ""), mark
                )
                if table.dates or counts[row] == counts[timed].clip(0).sum():
                    continue
        whole = np.array([", ".join(filter(None, texts))], object)
        culprit, reason = (cells[row : row + 1], "is not a time") if time else (whole, "has no time")
        table.take(slice(row, row + 1)).refuse(np.array([True]), culprit, reason)


def _mentions_total(cell: str) -> bool:
    return "/" not in cell[:1] and any(map(names.TOTAL.fullmatch, names.plain(cell).split()))


def _timeless_rows(table: Table, layout: Layout) -> Mask:
    if layout.count is None:
        raise NotCountsError(f"{table.source}: has no column of times, so its rows cannot be counted as visits")
    is_filled: Mask = np.any([_where(cells, lambda cell: bool(cell.strip())) for cells in table.columns], axis=0)
    return is_filled & ~_where(table.columns[0], lambda cell: cell.startswith("#") or _mentions_total(cell))


def _where(cells: Cells, test: Callable[[str], object]) -> Mask:
    codes, distinct = pd.factorize(cells)
    return np.array([bool(test(cell)) for cell in distinct], bool)[codes]


def _wanted(columns: Columns, layout: Layout, kept: Mask, options: FeedOptions, note: Callable[[str], None]) -> Mask:
    """The page views among events, or the rows of one metric among several."""
    table = columns.table
    named = dict(zip(columns.names, table.columns, strict=True))
    if layout.metric:
        return _where(table.columns[layout.metric[0]], lambda cell: cell.strip() in layout.metric[1:])  # type: ignore[index]
    for signs, page_view in EVENT_TABLES:
        if signs <= named.keys():
            layout.count, layout.rank = None, 0
            tests = (_where(named[name], re.compile(cell, re.I).fullmatch) for name, cell in page_view.items())
            return np.logical_and.reduce([*tests])  # type: ignore[no-any-return]
    if not layout.time and "key" in named and "hours" in named:
        return _where(named["key"], lambda cell: not cell)
    for column in layout.others:
        name = columns.names[column]
        values = sorted(
            {cell.strip() for cell in pd.unique(table.columns[column][kept])[:100]} - {""}, key=names.count_rank
        )
        if len(values) < 2 or all(map(is_number, values)) and not names.EVENT.fullmatch(name):
            continue
        listed = ", ".join(map(shown, values[:6]))
        if layout.count is None and names.EVENT.fullmatch(name) and not options.column:
            raise FeedError(
                f"{table.source}: {columns.title(column)} holds {listed}, so not every row is a page view; "
                "name the one to count with --column, or count them all with --column none"
            )
        ranks = [names.count_rank(value) for value in values if not value.startswith("/")]
        if names.METRIC.fullmatch(name) and ranks and ranks[0] < min(names.LIKELY, *ranks[1:]):
            note(f"{table.source}: counting {shown(values[0])} among {listed}; --column chooses another")
            return _where(table.columns[column], lambda cell, best=values[0]: cell.strip() == best)  # type: ignore[misc]
        are_metrics = names.METRIC.fullmatch(name) or (len(ranks) == len(values) and ranks[-1] <= names.LIKELY)
        if are_metrics and layout.count is not None and not options.sum:
            raise FeedError(f"{table.source}: has rows for {listed}; name one with --column, or add them with --sum")
    return kept


def _totals(body: Table, columns: Columns, layout: Layout, frame: pd.DataFrame, options: FeedOptions) -> Mask:
    """The rows that are the whole site's, beside those of its parts."""
    for signs, name, label in SITE_ROWS:
        if signs <= set(columns.names):
            return np.asarray(body.columns[columns.names.index(name)] == label)
    is_total = np.zeros(len(frame), bool)
    for column in [*layout.others, *([] if layout.key is None else [layout.key])] if layout.count is not None else ():
        if not all(map(is_number, columns.samples[column])):
            is_total |= _where(body.columns[column], lambda cell: names.TOTAL.fullmatch(cell.strip(" ():").lower()))
    if not is_total.any():
        return is_total
    counts, moment = frame["count"].clip(0), frame.wall - frame.offset
    totals, parts = (counts.where(rows, 0).groupby(moment).agg(["sum", "max"]) for rows in (is_total, ~is_total))
    beside = moment.isin(moment[is_total]).groupby(moment).any() & (parts["sum"] > 0)
    if (totals["sum"] == parts["sum"])[beside].all():
        return is_total
    if (totals["sum"] >= parts["max"])[beside].all() and not options.sum:
        rows = np.array([", ".join(row_of(body, int(is_total.argmax())))] * len(frame), object)
        body.refuse(is_total, rows, "may be a total, but is not the sum of the rest; remove such rows, or pass --sum")
    return np.zeros(len(frame), bool)


def _keys(body: Table, column: int | None) -> tuple[Ints, dict[int, Key]]:
    if column is None:
        return np.full(len(body.lines), SITE), {}
    codes, distinct = pd.factorize(body.columns[column])
    check_limit(body.source, len(distinct), MAX_KEYS, "keys")
    labels = [cell.strip() for cell in distinct]
    ids = [key_id(label) if label else SITE for label in labels]
    return np.array(ids)[codes], {each: Key("key", label) for each, label in zip(ids, labels, strict=True) if label}


def _seconds(body: Table, cells: Cells) -> "pd.Series[float]":
    codes, distinct = pd.factorize(cells)
    hours = pd.to_numeric(pd.Series([cell.replace(",", ".") for cell in distinct]), errors="coerce").to_numpy()[codes]
    body.refuse(~((hours > 0) & (hours < 200)) & (cells != ""), cells, "is not a number of hours, up to a week's")
    return pd.Series(np.ceil(hours * HOUR_SECONDS - 0.5).clip(1))
