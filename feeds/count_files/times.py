"""A column of times, however they are spelled.

With every digit made 0, a column has only a few shapes. Each shape is matched once, and says where the fields are in
all its cells. Unlike `pandas.to_datetime`, this keeps each cell's offset, and never guesses the day or the month.
"""

import re
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from feeds.batch import NO_ZONE, Ints, Mask
from feeds.count_files.cells import Cells, Table
from feeds.count_files.names import plain
from feeds.errors import FeedError
from feeds.periods import DAY_SECONDS, HOUR_SECONDS

_MONTHS = (
    *("jan|ene|gen", "fe[bv]", "ma?r|maa|maer", "a[pbv]r", "ma[iyg]|mei", "jun|juin|giu"),
    *("jul|juil|lug", "aug|aou|ago", "se[pt]", "o[cktu]t", "nov", "de[cz]|dic"),
)
_ZONES = {"z": 0, "utc": 0, "gmt": 0, "wet": 0, "west": 1, "bst": 1, "cet": 1, "cest": 2, "mez": 1, "mesz": 2, "eet": 2}
_ZONES |= {"eest": 3, "jst": 9, "aest": 10, "aedt": 11}
_ZONES |= {"est": -5, "edt": -4, "cst": -6, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7}
_WEEKDAY = r"(?:(?:mo|tu|we|th|fr|sa|su|di|mi|do|so|lu|ma|me|je|ju|ve|vi)[^\W\d]*\.?,? )?"
_DAY, _NAME, _YEAR = r"(?P<day>00?)(?:st|nd|rd|th|er|\.)?", r"(?P<name>[^\W\d_]{3,10})\.?", r"(?P<year>0000|00(?!0))"
_GAP = r"(?: de |,? +|[-/]?)"
_DATES = (
    r"(?P<year>0000)[-/.年] ?(?P<month>00?)[-/.月] ?(?P<day>00?)(?!0)[.日]?(?:,0000-00-00)?",
    r"(?P<year>0000)(?P<month>00)(?P<day>00)",
    rf"(?P<day>00?)(?P<either>[-/.]) ?(?P<month>00?)[-/.] ?{_YEAR}",
    rf"{_DAY}{_GAP}{_NAME}{_GAP}{_YEAR}",
    rf"{_NAME}{_GAP}{_DAY}(?!0){_GAP}{_YEAR}",
    rf"(?P<year>0000){_GAP}{_NAME}{_GAP}{_DAY}",
)
_CLOCK = (
    r"(?P<hour>00|0(?!0))(?:(?P<mark>[:.h])?(?P<minute>00)(?:(?(mark)[:.])(?P<second>00)(?:[.,]0+)?)?)?(?: ?h| uhr)?"
    r"(?:\s?(?P<half>[ap])\.? ?m\.?)?(?:(?: - | ?– ?)00?:00(?: ?[ap]m)?)?"
    rf"(?: ?(?P<zone>{'|'.join(_ZONES)}))?"
    r"(?: ?(?P<sign>[-+])(?P<zone_hour>00?)(?::?(?P<zone_minute>00))?(?: [a-z]{3,4}| \(.*\)|\[.*\])?)?"
)
_LAYOUTS = (
    *(rf"{date}(?:(?:,? +(?:at |um |à |@ |- )?|[t_:-]?){_CLOCK})?" for date in _DATES),
    *(rf"(?=00?:){_CLOCK},? {date}" for date in _DATES),
    rf"{_NAME} +{_DAY} {_CLOCK} {_YEAR}",
    r"(?P<year>0000)-(?P<month>00)",
    rf"{_NAME}[ -](?P<year>0000)",
)
_FIELDS = ("year", "month", "day", "hour", "minute", "second", "zone_hour", "zone_minute")
_ZEROED = str.maketrans("123456789", "0" * 9)
_COMPACT = re.compile(r"(19[7-9]\d|20\d\d)(0[1-9]|1[0-2])[0-3]\d(\d\d){0,3}")
_EPOCH = re.compile(r"([6-9]\d{8}|[12]\d{9})(\d{3}){0,3}(\.\d+)?")
_SERIAL = re.compile(r"[3-6]\d{4}([.,]\d+)?")
_SERIAL_OF_1970 = 25_569
_Field = NDArray[np.int32]


class Times(NamedTuple):
    wall: Ints  # seconds since 1970, on the cell's own clock
    offset: Ints
    valid: Mask
    has_clock: bool = True
    is_epoch: bool = False  # so the offsets say nothing of the site's own clock
    day_first: bool | None = None


def is_time(cell: str) -> bool:
    if cell.isdigit():
        return bool(_COMPACT.fullmatch(cell))
    return _layout(cell[:100].translate(_ZEROED)) is not None


def has_clock(cell: str) -> bool:
    layout = _layout(cell[:100].translate(_ZEROED))
    return bool(layout.groupdict().get("hour")) if layout else not (cell.isdigit() and len(cell) <= 8)


def is_numeric_time(cell: str, serial: bool) -> bool:
    return bool(_COMPACT.fullmatch(cell) or _EPOCH.fullmatch(cell) or (serial and _SERIAL.fullmatch(cell)))


def read_times(table: Table, cells: Cells, sample: list[str], day_first: bool | None) -> Times:
    """The sample says whether bare numbers are dates, epoch times or a spreadsheet's serial numbers."""
    compact, epoch, serial = (
        sum(bool(kind.fullmatch(cell)) for cell in sample) * 2 > len(sample) for kind in (_COMPACT, _EPOCH, _SERIAL)
    )
    if compact or not (epoch or serial):
        return _read_text(table, cells, day_first)
    spelled = [cell.replace(",", ".") for cell in cells] if serial else cells
    values = pd.to_numeric(pd.Series(spelled, dtype=object), errors="coerce").to_numpy(float, na_value=0).clip(0, 1e20)
    if serial:
        valid, seconds = (values > 20_000) & (values < 80_000), np.round((values - _SERIAL_OF_1970) * DAY_SECONDS)
    else:
        seconds = values / 1000.0 ** np.searchsorted([1e11, 1e14, 1e17], values)
        valid = (seconds > 6e8) & (seconds < 3e9)
    wall = np.where(valid, seconds + 1e-4, 0).astype(np.int64)
    return Times(wall, np.full(len(wall), 0 if epoch else NO_ZONE), valid, epoch or any(map(has_clock, sample)), epoch)


@lru_cache(maxsize=4096)
def _layout(shape: str) -> re.Match[str] | None:
    if "00" not in shape or len(shape) >= 100:
        return None
    matches = (re.fullmatch(rf"[\s\[']*{_WEEKDAY}{layout}[\s\]']*", shape, re.IGNORECASE) for layout in _LAYOUTS)
    return next((match for match in matches if match and _month(match.groupdict().get("name") or "jan")), None)


def _month(name: str) -> int:
    return next((number for number, start in enumerate(_MONTHS, 1) if re.match(start, plain(name))), 0)


def _read_text(table: Table, cells: Cells, day_first: bool | None) -> Times:
    text = "\0".join(cells.tolist())
    zeroed, shapes = text.translate(_ZEROED) + "\0", np.array([cells[0].translate(_ZEROED)], object)
    codes = np.zeros(len(cells), np.intp)
    if len(zeroed) != (len(cells[0]) + 1) * len(cells) or zeroed != (shapes[0] + "\0") * len(cells):
        codes, shapes = pd.factorize(np.array(zeroed.split("\0")[:-1], object))
    characters = np.frombuffer(text.encode("ascii", "replace"), np.uint8)
    starts = np.append(0, np.flatnonzero(characters == 0) + 1)
    fields = np.zeros((len(_FIELDS), len(cells)), np.int32)
    offset = np.full(len(cells), NO_ZONE)
    either, short_year = np.zeros((2, len(cells)), bool)
    clocked = dotted = False
    order, ends = np.argsort(codes, kind="stable"), np.append(0, np.bincount(codes).cumsum())
    for number, shape in enumerate(shapes[:10_000]):  # no column of times has more
        if not (layout := _layout(shape)):
            continue
        found = {name: value.lower() for name, value in layout.groupdict().items() if value}
        if "day" not in found:
            raise monthly(table.source)
        rows = order[ends[number] : ends[number + 1]] if len(shapes) > 1 else slice(None)
        first = starts[rows]
        value = {name: np.zeros(len(first), np.int32) for name in _FIELDS}
        for name in found.keys() & value.keys():
            for place in range(*layout.span(name)):
                value[name] = value[name] * 10 + (characters[place:][first] - ord("0"))
        if len(found["year"]) == 2:
            value["year"] += np.where(value["year"] < 70, 2000, 1900)
            short_year[rows] = "either" in found
        if "name" in found:
            value["month"] += _month(found["name"])
        if "half" in found:
            hour = value["hour"]
            value["hour"] = np.where(hour > 12, hour, hour % 12 + 12 * (found["half"] == "p"))
        if "sign" in found:
            offset[rows] = int(found["sign"] + "60") * (60 * value["zone_hour"] + value["zone_minute"])
        elif "zone" in found:
            offset[rows] = _ZONES[found["zone"]] * HOUR_SECONDS
        fields[:, rows], either[rows] = list(value.values()), "either" in found
        clocked, dotted = clocked or "hour" in found, dotted or found.get("either") == "."

    year, month, day, hour, minute, second, zone_hour, zone_minute = fields
    clock = hour * HOUR_SECONDS + minute * 60 + np.minimum(second, 59)
    sound = (clock <= DAY_SECONDS) & (minute < 60) & (second <= 60) & (zone_hour <= 14) & (zone_minute < 60)

    def reading(day_first: bool | None) -> Times:
        swap = either & (day_first is False)
        days, valid = _days(year, np.where(swap, day, month), np.where(swap, month, day))
        return Times(days * DAY_SECONDS + clock, offset, valid & sound, clocked, day_first=day_first)

    if short_year.any() and (~either & (year > 0)).any():
        table.refuse(short_year, cells, "is not spelled as the other times are; save its year with four digits")
    if day_first is not None or not either.any():
        return reading(day_first)
    if short_year.any() and np.ptp(day[short_year]) == 0 and np.ptp(year[short_year]) > 0:
        table.refuse(short_year, cells, "may start with its year; save the years with four digits")
    readings = [reading(True), reading(False)]
    merits = [(int(each.valid.sum()), _fits_title(each, table), _passes_midnight(each)) for each in readings]
    if merits[0] != merits[1] or dotted:  # nobody writes the month first with dots
        return readings[merits[1] > merits[0]]
    doubtful = either & readings[0].valid & readings[1].valid & (day != month)
    table.refuse(doubtful, cells, "may have the day or the month first; pass --day-first or --month-first")
    return readings[0]._replace(day_first=None)


def _days(year: _Field, month: _Field, day: _Field) -> tuple[Ints, Mask]:
    """Days since 1970, and whether the calendar has such a date."""
    months = np.arange("1900-01", "2200-02", dtype="datetime64[M]").astype("datetime64[D]").astype(np.int64)
    place = ((year - 1900) * 12 + month - 1).clip(0, len(months) - 2)
    days = months[place] + day - 1
    return days, (year >= 1900) & (year < 2200) & (month >= 1) & (month <= 12) & (day >= 1) & (days < months[1:][place])


def _fits_title(times: Times, table: Table) -> bool:
    days = pd.to_datetime(times.wall[times.valid], unit="s").strftime("%Y%m%d") if table.dates else ()
    return all(table.dates[0] <= day <= table.dates[-1] for day in days)


def _passes_midnight(times: Times) -> bool:
    wall = np.sort(times.wall[times.valid])
    return bool(np.any((np.diff(wall // DAY_SECONDS) == 1) & (np.diff(wall) <= DAY_SECONDS // 2)))


def monthly(source: str) -> FeedError:
    return FeedError(f"{source}: has one row a month, which is too coarse to monitor; export days or hours")
