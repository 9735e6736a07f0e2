"""Choose a table's columns of times and of counts."""

import re

import numpy as np

from feeds.batch import NO_ZONE, UNKNOWN
from feeds.count_files import names
from feeds.count_files.cells import SAMPLE_ROWS, Cells, NotCountsError, Table, shown
from feeds.count_files.numbers import MISSING, is_number
from feeds.count_files.times import Times, has_clock, is_numeric_time, is_time, read_times
from feeds.count_files.vendors import EVENT_TABLES, LOG_COLUMNS
from feeds.options import FeedOptions
from feeds.periods import DAY_SECONDS, HOUR_SECONDS, WEEK_SECONDS

_CLOCK = re.compile(r"(\d\d?(?:[:.]\d\d){0,2}(?:\.\d+)? ?(?:h|uhr|[ap]\.?m\.?)?)(?: ?[-–] ?[\d:]+ ?(?:[ap]m)?)?", re.I)
_LOG_CELL = re.compile(r"\b(GET|POST|HEAD|INFO|WARN(ING)?|DEBUG|ERROR)\b|HTTP/\d|^(info|warn|debug|notice)$")
_LOG_NAME = re.compile(r"\b(ip|addr|agent|bytes)\b")
_UNITS = {"minute": 60, "hour": HOUR_SECONDS, "day": DAY_SECONDS, "week": WEEK_SECONDS}


class ColumnRoles:
    """What each column of a table is for, judged by its name and a sample of its cells. Columns go by their place."""

    time: list[int]  # none, one, or the parts of one from the largest down
    count: int | None  # None where each row is a visit
    rank: int  # of the count's name; 0 if the user chose
    hours: int | None
    key: int | None
    metric: int | None  # where each metric has a row, the column that holds the one asked for
    rivals: list[int]  # other columns that could have been the count
    others: list[int]

    def __init__(self, table: Table, options: FeedOptions) -> None:
        self.table = table
        self.names = [names.plain(name) for name in table.names]
        self.samples = [_sample(cells) for cells in table.columns]
        # Then no column under another name is taken for times, however like epoch times its numbers are.
        self._has_times = any(map(names.is_time, table.names)) or any(is_time(top[0]) for top in self.samples if top)
        self._choose(options)

    def title(self, column: int) -> str:
        name = self.table.names[column]
        return shown(name if name and self.table.names.count(name) == 1 else str(column + 1))

    def titles(self, columns: list[int]) -> str:
        return ", ".join(map(self.title, columns[:12]))

    def holds_text(self, column: int) -> bool:
        return not all(map(is_number, self.samples[column]))

    def _choose(self, options: FeedOptions) -> None:
        source, every, asked = self.table.source, [*range(len(self.names))], options.column
        if LOG_COLUMNS & {*self.names} and not asked:
            raise NotCountsError(f"{source}: is an access log; write it as JSON lines, or describe it with --pattern")
        by_row = (asked or "").lower() == "none" or any(signs <= {*self.names} for signs, _ in EVENT_TABLES)
        self.count, self.key, self.metric = None if by_row else self._find(asked), self._find(options.by), None
        if self.count is None and not by_row:
            self.metric = next((each for each in every if asked in self.samples[each]), None)
        free = [each for each in every if each not in (self.count, self.key)]
        self.time = self._time(free)
        free = [each for each in free if each not in self.time]
        self.hours = next((n for n in free if self.names[n] == "hours" and len(every) > len(self.time) + 1), None)
        free = [each for each in free if each != self.hours]
        ranks = {each: names.count_rank(self.table.names[each]) for each in free if self._holds_counts(each)}
        if not self.time:
            self._check_timeless(free, (self.count is not None or bool(ranks)) and not (options.by or by_row))
        if asked and not by_row and self.count is None and self.metric is None:
            raise NotCountsError(f"{source}: has no column {shown(asked)}; --column takes {self.titles(every)}")
        if options.by and self.key is None:
            raise NotCountsError(f"{source}: has no column {shown(options.by)}; --by takes {self.titles(every)}")

        rank = min(ranks.values(), default=names.UNNAMED + 1)
        self.rank = 0 if asked or by_row else rank
        if self.rank >= names.LIKELY:
            self._check_not_a_log(free)
        if self.count is None and ranks and not by_row:
            best = [each for each in ranks if ranks[each] == rank or rank >= names.LIKELY]
            if len(best) > 1:
                raise NotCountsError(f"{source}: the count could be any of {self.titles(best)}; choose with --column")
            self.count = best[0]
        self.rivals = [each for each in ranks if each != self.count and ranks[each] < names.LIKELY and not asked]
        self.others = [each for each in free if each != self.count and ranks.get(each, names.UNNAMED) == names.UNNAMED]

    def read_times(self, day_first: bool | None) -> tuple[Cells, Times]:
        """The times as text, and as read."""
        table = self.table
        cells, *parts = (table.columns[each] for each in self.time)
        if unit := self._index_unit(self.time[0]):
            steps = np.array([int(cell) if re.fullmatch(r" *\d{1,6} *", cell) else UNKNOWN for cell in cells])
            start = read_times(table, np.array(table.dates[:1], object), [], None).wall
            return cells, Times(start + steps * unit, np.full(len(cells), NO_ZONE), steps >= 0, unit < DAY_SECONDS)
        if parts:
            joints = ["-", "-", " ", ":"] if names.time_part(table.names[self.time[0]]) == "year" else [" ", ":"]
            cells = np.array([cell.strip().removesuffix(" 00:00:00") for cell in cells], object)
            for part, joint in zip(parts, joints, strict=False):
                cells = cells + _spelled(part, joint)
        return cells, read_times(table, cells, _sample(cells), day_first)

    def _find(self, name: str | None) -> int | None:
        if not name:
            return None
        for spelled, known in (name, self.table.names), (names.plain(name) or name, self.names):
            if spelled in known:
                return known.index(spelled)
        return int(name) - 1 if re.fullmatch(r"[1-9]\d{0,3}", name) and int(name) <= len(self.names) else None

    def _mostly(self, column: int, fits: list[object]) -> bool:
        return bool(self.samples[column]) and 2 * sum(map(bool, fits)) >= len(fits)

    def _holds_counts(self, column: int) -> bool:
        name, sample = self.table.names[column], self.samples[column]
        if names.count_rank(name) < names.LIKELY:
            return True
        is_row_number = len(self.names) > 1 + column and not self.names[column] and _counts_up(sample)
        numeric = self._mostly(column, [is_number(cell) for cell in sample])
        return numeric and not (names.is_no_count(name) or is_row_number or self._holds_times(column))

    def _holds_times(self, column: int) -> bool:
        name, sample = self.table.names[column], self.samples[column]
        if self._index_unit(column) or self._mostly(column, [is_time(cell) for cell in sample]):
            return True
        is_otherwise = names.count_rank(name) < names.UNNAMED or names.is_no_count(name)
        if not names.is_time(name) and (is_otherwise or (name and self._has_times)):
            return False
        is_alone = len(self.names) == 1 and not name
        serial = names.is_time(name) or (not name and column == 0 and not is_alone)
        in_order = not is_alone or (len({*sample}) > 1 and sample in (sorted(sample), sorted(sample, reverse=True)))
        return in_order and self._mostly(column, [is_numeric_time(cell, serial) for cell in sample])

    def _index_unit(self, column: int) -> int | None:
        unit = names.index_unit(self.table.names[column])
        is_index = unit and self.table.dates and self._mostly(column, [cell.isdigit() for cell in self.samples[column]])
        return _UNITS.get(unit or "") if is_index else None

    def _time(self, free: list[int]) -> list[int]:
        parts = {names.time_part(self.table.names[each]): each for each in reversed(free) if self.samples[each]}
        if not (found := [each for each in free if self._holds_times(each)]):
            whole = {"year", "month", "day"} <= parts.keys()
            units = ("year", "month", "day", "hour", "minute")[: 5 if "hour" in parts else 3]
            return [parts[unit] for unit in units if unit in parts and whole]

        def merit(column: int) -> tuple[bool, int, bool]:
            sample = self.samples[column]
            return not names.END.search(self.names[column]), len(set(sample)), any(map(has_clock, sample))

        time = max(found, key=merit)
        dates = self.samples[time]
        if self._index_unit(time) or any(has_clock(cell.removesuffix(" 00:00:00")) for cell in dates if is_time(cell)):
            return [time]
        free = [each for each in free if each not in found]
        for column in sorted(free, key=lambda each: each != parts.get("hour")):
            sample = self.samples[column]
            if names.DURATION.search(self.names[column]) or not self._mostly(column, [*map(_CLOCK.fullmatch, sample)]):
                continue
            is_bare = any(map(is_number, sample))
            # Hours under any other name must be what tells a date's rows apart, and leave a column for the count.
            tells_apart = len(set(dates)) < len(dates) == len(set(zip(dates, sample, strict=False))) and len(free) > 1
            are_hours = all(cell.isdecimal() and int(cell) < 24 for cell in sample if is_number(cell))
            is_unnamed = names.count_rank(self.table.names[column]) == names.UNNAMED and column != free[-1]
            if not is_bare or names.is_time(self.table.names[column]) or (tells_apart and are_hours and is_unnamed):
                return [time, column, *([parts["minute"]] if "minute" in parts and is_bare else [])]
        return [time]

    def _check_timeless(self, free: list[int], has_counts: bool) -> None:
        """Counts are taken in order only where nothing else could be their time or their label."""
        for column in free:
            name, sample = self.table.names[column], self.samples[column]
            if sample and names.is_time(name) and (self.table.dates or not _counts_up(sample)):
                raise NotCountsError(f"{self.table.source}: {shown(sample[0])} is not a time with a full date")
        is_printed = {"time", "count", "hours"} <= set(self.names)  # by visitmon
        labels = [each for each in free if self.samples[each] and not any(map(is_number, self.samples[each]))]
        if not has_counts or (labels and not is_printed) or self.table.dates:
            raise NotCountsError(
                f"{self.table.source}: has no column of times, so it holds neither counts nor a known log format "
                "(--pattern reads other log formats)"
            )

    def _check_not_a_log(self, free: list[int]) -> None:
        is_named_so = any("status" in name for name in self.names) and any(map(_LOG_NAME.search, self.names))
        if is_named_so or any(self._mostly(each, [*map(_LOG_CELL.search, self.samples[each])]) for each in free):
            raise NotCountsError(f"{self.table.source}: looks like a log, in a format that needs --pattern")


def _sample(cells: Cells) -> list[str]:
    """Filled cells from the top, and from all the way down."""
    filled = cells[cells != ""] if len(cells) and not cells[-1] else cells
    spread = [*filled[:SAMPLE_ROWS], *filled[SAMPLE_ROWS :: 1 + len(filled) // SAMPLE_ROWS]]
    return [
        text for cell in spread if (text := cell.strip()).lower() not in MISSING and not re.fullmatch("[-+:─┼]+", text)
    ]


def _counts_up(sample: list[str]) -> bool:
    top = [cell for cell in sample[:SAMPLE_ROWS] if cell.isdecimal() and len(cell) < 10]
    return bool(top) and int(top[0]) < 2 and all(np.diff([int(cell) for cell in top]) == 1)


def _spelled(part: Cells, joint: str) -> Cells:
    """A part of a time, ready to be joined on. An empty one spoils the time, and does not pass for midnight."""
    texts = {cell: (found[1] if (found := _CLOCK.fullmatch(cell.strip())) else cell.strip()) for cell in set(part)}
    texts = {cell: joint + (f"{int(text):02}" if text.isdecimal() else text or "?") for cell, text in texts.items()}
    return np.array([texts[cell] for cell in part], object)
