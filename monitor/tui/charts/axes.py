"""Scales with round numbers, and their labels."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np

from feeds.clock import Clock
from monitor.bayes.poisson import Floats
from monitor.formatting import round_steps
from monitor.tui.charts.canvas import Canvas

_SUFFIXES = ("", "k", "M", "B", "T", "Q")
_GUTTER = 6
_MONTH_HOURS = 730.5
_TICK_HOURS = (
    *(minutes / 60 for minutes in (5, 15, 30, 60, 120, 180, 360, 720)),
    *(24 * days for days in (1, 2, 7, 14)),
    *(_MONTH_HOURS * months for months in (1, 2, 3, 6, 12, 24, 60, 120, 600)),
)


def short_number(value: float, step: float | None = None) -> str:
    """`250`, `1.5k` or `20M`, with the digits needed to tell values `step` apart."""
    if not value:
        return "0"
    thousands = min(max(int(math.log10(value) + 1e-9) // 3, 0), len(_SUFFIXES) - 1)
    digits = max(math.floor(math.log10(value)) - math.floor(math.log10(step)) + 1, 3) if step else 3
    if digits > 4 and thousands:
        return f"{value:,.{max(digits - 1 - int(math.log10(value)), 0)}f}"
    return f"{float(f'{value / 1000**thousands:.{digits}g}'):.12g}{_SUFFIXES[thousands]}"


@dataclass(frozen=True)
class Plot:
    """The area inside the axes. Zero lies in the middle of its bottom row, as each tick does in its own."""

    canvas: Canvas
    per_row: float
    tick_rows: range

    @classmethod
    def up_to(cls, canvas: Canvas, most: float, finest: float = 1e-9, suffix: str = "") -> Plot:
        """Label the left edge from 0 to at least `most`, and leave the bottom row for the other axis."""
        rows, most = canvas.height - 1, max(most, finest)
        spacings = range(3 if rows > 12 else 2, max(rows // 2, 3) + 1) if rows > 3 else [1]
        options = [(next(round_steps(max(most * each / (rows - 0.6), finest))), each) for each in spacings]
        # The closest ticks among the scales that waste little height.
        tightest = min(step / spacing for step, spacing in options)
        step, spacing = next(option for option in options if option[0] / option[1] <= 1.15 * tightest)
        tick_rows = range(rows - 1, -1, -spacing)
        for number, row in enumerate(tick_rows):
            canvas.text(0, row, (short_number(number * step) + suffix).rjust(_GUTTER - 1), "muted")
        return cls(canvas.inset(left=_GUTTER, bottom=1), step / spacing, tick_rows)

    @staticmethod
    def width_in(canvas: Canvas) -> int:
        return canvas.width - _GUTTER

    def height_of(self, values: Floats) -> Floats:
        return values / self.per_row + 0.5

    def bars(self, values: Floats, width: int, colour: str) -> None:
        """Bars of that many columns each. Wide ones have a gap between them."""
        heights = np.zeros(self.canvas.width)
        # They stand on the bottom edge, where zero's label is half a row up.
        heights[: len(values) * width] = np.repeat(np.where(values > 0, self.height_of(values), 0.0), width)
        if width >= 3:
            heights[width - 1 :: width] = 0
        self.canvas.bars(heights, colour)

    def draw_grid(self) -> None:
        """Draw this last: it fills only what is still empty."""
        for row in self.tick_rows:
            self.canvas.grid_line(row)


def label_bottom(canvas: Canvas, width: int, ticks: Iterable[tuple[int, str]], centred: bool = False) -> None:
    """Label the bottom row under the last `width` columns, leaving out labels that would collide."""
    free = 0
    for column, label in ticks:
        start = canvas.width - width + column - (len(label) // 2 if centred else 0)
        text = label if centred else f"╵{label}"
        if free <= start <= canvas.width - len(text):
            canvas.text(start, canvas.height - 1, text, "muted")
            free = start + len(text) + 1


def number_ticks(low: float, high: float, width: int, finest: float = 0.0) -> list[tuple[int, str]]:
    """Round numbers along `width` columns that run from `low` to `high`."""
    span = high - low
    for step in round_steps(max(span * 6 / width, finest)):
        values = [number * step for number in range(math.ceil(low / step), math.floor(high / step) + 1)]
        ticks = [(int((value - low) / span * width), short_number(value, step)) for value in values if value >= 0]
        if all(len(label) + 3 <= step / span * width for _, label in ticks):
            break
    return ticks


def times_before(clock: Clock, edges: Floats) -> list[datetime]:
    """A second before each, so that a round time falls in the column that it begins. Counts with no time have none."""
    return [time for edge in edges.tolist() if (time := clock.shown(math.ceil(edge) - 1))]


def time_ticks(edges: Sequence[datetime], period: timedelta) -> list[tuple[int, str]]:
    """Dates and times for the columns between these edges: one wherever a round time falls."""
    column_hours = (edges[-1] - edges[0]).total_seconds() / 3600 / (len(edges) - 1)
    least = max((10 if len(edges) > 90 else 7) * column_hours, period.total_seconds() / 3600)
    hours = next((step for step in _TICK_HOURS if step >= least), _TICK_HOURS[-1])
    numbers = [_step_number(time, hours) for time in edges]
    crossings = [column for column in range(len(edges) - 1) if numbers[column + 1] > numbers[column]]
    return [(column, _time_label(edges[column + 1], hours, hours / column_hours)) for column in crossings]


def _step_number(time: datetime, step_hours: float) -> int:
    if step_hours >= _MONTH_HOURS:
        return (time.year * 12 + time.month - 1) // round(step_hours / _MONTH_HOURS)
    # Day 1 was a Monday, so weeks start on one.
    return ((time.toordinal() - 1) * 1440 + time.hour * 60 + time.minute) // round(step_hours * 60)


def _time_label(time: datetime, step_hours: float, room: float) -> str:
    """Names the round time that this one has just passed."""
    if step_hours >= _MONTH_HOURS:
        months = round(step_hours / _MONTH_HOURS)
        return f"{time:%b}" if time.month > months else f"{time.year - time.year % max(months // 12, 1)}"
    if step_hours >= 168:
        time -= timedelta(days=time.weekday())
    minutes = time.hour * 60 + time.minute
    minutes -= minutes % round(step_hours * 60)
    if minutes:
        return f"{minutes // 60:02}:{minutes % 60:02}"
    return f"{time:%a} {time.day} {time:%b}" if room >= 12 and step_hours < 168 else f"{time.day} {time:%b}"
