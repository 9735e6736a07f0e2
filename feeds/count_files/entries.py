"""Read a table's rows of data, leaving out its totals, footers and whatever is no visit."""

import io
import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from feeds.batch import NO_ZONE, SITE, Ints, Key, Mask, key_id
from feeds.count_files import names
from feeds.count_files.cells import LIMITS, Cells, Conventions, NotCountsError, Table, check_limit, shown, where
from feeds.count_files.columns import ColumnRoles
from feeds.count_files.grids import kinds
from feeds.count_files.numbers import is_number, read_counts
from feeds.count_files.times import Times
from feeds.count_files.vendors import EVENT_TABLES, INCREASE, SITE_ROWS
from feeds.errors import FeedError
from feeds.limits import MAX_COUNT
from feeds.options import FeedOptions
from feeds.periods import HOUR_SECONDS

_DOTTED_DATE = re.compile(r"\d\d?\. ?\w+[. ]")
_COMMENT = re.compile(r"#(?!#{2,}$|[A-Z/0]+[!?]$)")  # not what a spreadsheet shows for a narrow or bad cell
_LACKS_A_CELL = "lacks a cell, and it is unclear which; add the separator where the cell is empty"
_DAMAGED_TIME = re.compile(r"\W?\d+([-/.:T]|$)")


@dataclass(kw_only=True)
class Entries:
    """A table's rows, in its own order."""

    source: str
    # wall, offset, count, seconds (NaN unless stated), key, label (a hash of the other cells), and in_site.
    # Where rows are of different things, subject is the key, or else a hash of the cells that are text.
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
    first_line: int | None  # where rows are lines of text
    notes: list[str]  # for the user, if the table is used


def read_entries(table: Table, options: FeedOptions) -> Entries:
    if INCREASE.search(" ".join(table.names)):
        table.conventions = replace(table.conventions, increase=True)
    columns = ColumnRoles(table, options)
    dates = columns.samples[columns.time[0]] if columns.time else []
    mark = "." if table.separator == ";" or any(map(_DOTTED_DATE.match, dates[:1])) else ","  # between thousands
    times = _timed_rows(columns, options, mark) if columns.time else _timeless_rows(table)
    _check_widths(columns, times.valid)
    notes: list[str] = []
    kept = times.valid & _wanted(columns, times.valid, options, notes.append)
    if not kept.any():
        raise NotCountsError(f"{table.source}: holds no counts")
    rows = slice(None) if kept.all() else kept  # a slice copies nothing
    body = table.take(rows)

    frame = _frame(times.wall[rows] if columns.time else np.arange(len(body.lines)), times.offset[rows], 1)
    frame["key"], keys = _keys(body, columns.key)
    labels = list(filter(columns.holds_text, columns.others))
    if columns.hours is not None:
        frame["seconds"] = _seconds(body, body.columns[columns.hours])
    if columns.count is not None:
        frame["count"] = read_counts(body, body.columns[columns.count], mark)
        frame["label"] = _hashes(body, columns.others)
        if keys or labels:
            frame["subject"] = frame.key.astype(np.uint64) if keys else _hashes(body, labels)
        if columns.rivals:
            taken, rivals = columns.title(columns.count), columns.titles(columns.rivals)
            notes.append(f"{table.source}: counting {taken}, not {rivals}; --column chooses another")
    if columns.time and (is_total := _totals(body, columns, frame, options)).any():
        frame["in_site"] = is_total | ~(moment := frame.wall - frame.offset).isin(moment[is_total])
        frame["key"] = frame.key.where(~is_total, SITE)
    return Entries(
        source=table.source,
        frame=frame,
        keys=keys,
        conventions=table.conventions,
        rank=columns.rank,
        count_title="" if columns.count is None else columns.title(columns.count),
        label_titles=columns.titles(labels or columns.others),
        timeless=not columns.time,
        has_clock=times.has_clock,
        is_epoch=times.is_epoch,
        day_first=times.day_first,
        first_line=int(table.lines[0]) if table.unit == "line" else None,
        notes=notes,
    )


def read_plain(rows: bytes) -> pd.DataFrame | None:
    """The frame of lines that each hold an ISO time and a count, or None if any is otherwise."""
    marks = rows.translate(None, b"0123456789-:T Z+\r").removesuffix(b"\n") + b"\n"
    if (lines := len(marks) // 2) > LIMITS["rows"] or marks != b",\n" * lines:
        return None
    try:
        frame = pd.read_csv(io.BytesIO(rows), header=None, parse_dates=[0], low_memory=False)
    except ValueError:
        return None
    time, count = frame[0], frame[1]
    if time.dtype.kind != "M" or count.dtype != np.int64 or time.hasnans or not count.between(0, MAX_COUNT).all():
        return None
    offset = time.dt.tz.utcoffset(None) if time.dt.tz else None
    wall = time.dt.tz_localize(None).to_numpy().astype("datetime64[s]").view(np.int64)
    return _frame(wall, NO_ZONE if offset is None else int(offset.total_seconds()), count.to_numpy())


def _frame(wall: Ints, offset: Ints | int, count: Ints | int) -> pd.DataFrame:
    defaults = {"seconds": np.nan, "key": SITE, "label": np.uint64(0), "in_site": True}
    return pd.DataFrame({"wall": wall, "offset": offset, "count": count} | defaults, copy=False)


def _hashes(table: Table, columns: list[int]) -> NDArray[np.uint64]:
    """One for each row, of its cells in those columns."""
    hashes = np.zeros(len(table.lines), np.uint64)
    for column in columns:
        hashes = hashes * 31 + pd.util.hash_array(table.columns[column], categorize=False)
    return hashes


def _timed_rows(columns: ColumnRoles, options: FeedOptions, mark: str) -> Times:
    cells, times = columns.read_times(options.day_first)
    _check_others_hold_no_data(columns.table, columns.count, cells, times.valid, mark)
    is_naive = times.offset == NO_ZONE
    if (times.valid & ~is_naive).any() and not options.tz:
        reason = "has no offset, though other times do; name its zone with --tz"
        columns.table.refuse(times.valid & is_naive, cells, reason)
    return times


def _check_others_hold_no_data(table: Table, count: int | None, cells: Cells, timed: Mask, mark: str) -> None:
    """A row without a time must be blank, a comment, a footer or a total."""
    data, others = np.flatnonzero(timed), np.flatnonzero(~timed)
    others = others[np.any([column[others] != "" for column in table.columns], axis=0)]
    for number, row in enumerate(others.tolist()):
        check_limit(table.source, number, "rows without data")
        texts, time = table.row(row), cells[row].strip(" ?")
        if _COMMENT.match(texts[0]) or _mentions_total(time):
            continue
        if _DAMAGED_TIME.match(time):
            raise table.fault(row, time, "is not a time")
        has_data = len(kinds(texts).replace(" ", "")) > 1 if count is None else is_number(texts[count])
        is_within = len(data) > 0 and data[0] < row < data[-1]
        if is_within and kinds(texts) == "x" * len(texts) and texts != table.names:
            raise table.fault(row, ", ".join(texts), "is not a time, and may start a table of something else")
        if not has_data or any(map(_mentions_total, texts)):
            continue
        if count is not None and len(data) and not is_within:
            # Google Analytics' total is of distinct users, so it need not be the sum.
            both = table.take(timed | (table.lines == table.lines[row]))
            counts = read_counts(both, both.columns[count], mark).clip(0)
            if table.dates or 2 * counts[0 if row < data[0] else -1] == counts.sum():
                continue
        raise table.fault(row, time or ", ".join(filter(None, texts)), "is not a time" if time else "has no time")


def _check_widths(columns: ColumnRoles, kept: Mask) -> None:
    """A row may leave off its last cells, or add a remark. It is refused if its cells may instead be out of place."""
    table = columns.table
    if table.widths is None or not kept.any():
        return
    usual = np.median(table.widths[kept])
    most = int(max(usual, sum(map(bool, table.names))))
    short = np.flatnonzero(kept & (table.widths < usual))
    long = np.flatnonzero(kept & (table.widths > most))
    filters = [each for each, name in enumerate(columns.names) if names.FILTER.fullmatch(name)]
    used = [*columns.time, *filters, columns.count, columns.key, columns.hours, columns.metric]
    last_used = max(each or 0 for each in used)
    held = [set(kinds(sample)) for sample in columns.samples] if len(short) + len(long) else []
    for row in short.tolist():
        own = kinds(table.row(row))
        moved = range(min(last_used, len(own) - 1), len(own))
        if own and all(any(own[each] in later for later in held[each + 1 :]) for each in moved if own[each] != " "):
            raise table.fault(row, table.separator.join(table.row(row)[: len(own)]), _LACKS_A_CELL)
    for row in long.tolist():
        cells = table.row(row)
        following, line = kinds(cells[last_used + 1 : last_used + 2]), table.separator.join(cells)
        if "" in cells[: last_used + 1] and following in held[last_used]:
            raise table.fault(row, line, "has too many cells; remove the doubled separator")
        if columns.count == last_used and following == "n" and "n" in kinds(cells[most:]):
            raise table.fault(row, line, "has too many numbers; remove the one with no heading")


def _mentions_total(cell: str) -> bool:
    return not cell.startswith("/") and any(map(names.TOTAL.fullmatch, names.plain(cell).split()))


def _timeless_rows(table: Table) -> Times:
    is_filled = np.any([where(cells, bool) for cells in table.columns], axis=0)
    is_other = where(table.columns[0], lambda cell: _COMMENT.match(cell) or _mentions_total(cell))
    return Times(table.lines, np.full(len(table.lines), NO_ZONE), is_filled & ~is_other, has_clock=True)


def _wanted(columns: ColumnRoles, kept: Mask, options: FeedOptions, note: Callable[[str], None]) -> Mask:
    """The page views among events, or the rows of one metric among several."""
    table = columns.table
    named = dict(zip(columns.names, table.columns, strict=True))
    if columns.metric is not None:
        return where(table.columns[columns.metric], lambda cell: cell == options.column)
    for signs, page_view in EVENT_TABLES:
        if signs <= named.keys():
            tests = [where(named[name], re.compile(cell, re.IGNORECASE).fullmatch) for name, cell in page_view.items()]
            return np.asarray(np.all(tests, axis=0))
    for column in columns.others if columns.hours is None else ():
        name, cells = columns.names[column], table.columns[column]
        values = sorted({cell.strip() for cell in pd.unique(cells[kept])[:100]}, key=names.count_rank)
        ranks, listed = [names.count_rank(value) for value in values], ", ".join(map(shown, values[:6]))
        if len(values) < 2:
            continue
        if columns.count is None and names.EVENT.fullmatch(name) and not options.column:
            raise FeedError(
                f"{table.source}: {columns.title(column)} holds {listed}, so not every row is a page view; "
                "name the one to count with --column, or count them all with --column none"
            )
        if names.METRIC.fullmatch(name) and ranks[0] < min(names.LIKELY, *ranks[1:]):
            note(f"{table.source}: counting {shown(values[0])} among {listed}; --column chooses another")
            return where(cells, values[0].__eq__)
        are_metrics = names.METRIC.fullmatch(name) or (ranks[-1] <= names.LIKELY and "/" not in listed)
        if are_metrics and columns.count is not None and not options.sum:
            raise FeedError(f"{table.source}: has rows for {listed}; name one with --column, or add them with --sum")
    return kept


def _totals(body: Table, columns: ColumnRoles, frame: pd.DataFrame, options: FeedOptions) -> Mask:
    """The rows that are the whole site's, beside those of its parts."""
    for signs, name, label in SITE_ROWS:
        if signs <= set(columns.names):
            return np.asarray(body.columns[columns.names.index(name)] == label)
    is_total = np.zeros(len(frame), bool)
    for column in [*columns.others, columns.key] if columns.count is not None else ():
        if column is not None and columns.holds_text(column):
            is_total |= where(body.columns[column], lambda cell: names.TOTAL.fullmatch(cell.strip(" ():").lower()))
    if not is_total.any():
        return is_total
    counts, moment = frame["count"].clip(0), frame.wall - frame.offset
    totals, parts = (counts.where(rows, 0).groupby(moment).agg(["sum", "max"]) for rows in (is_total, ~is_total))
    beside = moment.isin(moment[is_total]).groupby(moment).any() & (parts["sum"] > 0)
    if (is_sum := (totals["sum"] == parts["sum"])[beside]).all():
        return is_total
    if (is_sum.mean() > 0.5 or (totals["sum"] >= parts["max"])[beside].all()) and not options.sum:
        row = int(is_total.argmax())
        reason = "may be a total, but is not the sum of the rest; remove such rows, or pass --sum to add them in"
        raise body.fault(row, ", ".join(body.row(row)), reason)
    return np.zeros(len(frame), bool)


def _keys(body: Table, column: int | None) -> tuple[Ints, dict[int, Key]]:
    if column is None:
        return np.full(len(body.lines), SITE), {}
    codes, distinct = pd.factorize(body.columns[column])
    check_limit(body.source, len(distinct), "keys")
    labels = [unicodedata.normalize("NFC", cell.strip()) for cell in distinct]  # macOS writes é as e and an accent
    labels = [re.sub(r"^'(?=[-+=@])", "", label) for label in labels]  # as guarded for a spreadsheet
    ids = [key_id(label) if label else SITE for label in labels]
    return np.array(ids)[codes], {each: Key("key", label) for each, label in zip(ids, labels, strict=True) if label}


def _seconds(body: Table, cells: Cells) -> pd.Series[float]:
    codes, distinct = pd.factorize(cells)
    hours = pd.to_numeric(pd.Series([cell.replace(",", ".") for cell in distinct]), errors="coerce").to_numpy()[codes]
    body.refuse(~((hours > 0) & (hours < 200)) & (cells != ""), cells, "is not a number of hours, up to a week's")
    return pd.Series(np.ceil(hours * HOUR_SECONDS - 0.5).clip(1))
