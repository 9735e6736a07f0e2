"""The Week tab: the usual rate in each hour of the week, as the model has learned it."""

import calendar

import numpy as np

from monitor.bayes.poisson import Floats
from monitor.formatting import format_rate
from monitor.tui.charts.axes import label_bottom, short_number
from monitor.tui.charts.canvas import Canvas
from monitor.tui.panel import Chart

_DAY_NAMES = 4  # columns
_ROOM_FOR_A_NUMBER = 5


class HeatMap(Chart):
    """So that colour is not the only sign, a tile holds its number or, lacking room, is a bar of that height."""

    def draw(self, canvas: Canvas) -> None:
        state, week = self.state, self.state.overview.week
        title = state.titled(f"The usual week, in {state.unit} an hour")
        width, height = (canvas.width - _DAY_NAMES) // 24, (canvas.height - 1) // 7
        if week is None or not len(state.history):
            self.explain(canvas, title, state.why_empty)
        elif state.overview.steady:
            self.explain(canvas, title, "The steady model has no rhythm")
        elif not state.period.reading.time:
            self.explain(canvas, title, "These counts have no times")
        elif not (width and height):
            self.explain(canvas, title, "Too small")
        else:
            self.caption(title, _extremes(week))
            left, top = (canvas.width - _DAY_NAMES - 24 * width) // 2, (canvas.height - 1 - 7 * height) // 2
            _draw_week(canvas.part(left, top, _DAY_NAMES + 24 * width, 7 * height + 1), week, width, height)


def _draw_week(sheet: Canvas, week: Floats, width: int, height: int) -> None:
    """Each hour's tile has that width and height."""
    for day, rates in enumerate(week):
        sheet.text(0, day * height + (height - 1) // 2, calendar.day_abbr[day], "muted")
        row = sheet.part(_DAY_NAMES, day * height, 24 * width, height)
        heat = np.repeat(rates / (week.max() or 1.0), width)
        if width < _ROOM_FOR_A_NUMBER:
            row.bars(heat * (height - 0.25), "spark")
        else:
            row.tint(0.8 * heat, "spark")
            row.text(0, (height - 1) // 2, "".join(_brief(rate).center(width) for rate in rates), "foreground")
    every = 1 if width >= _ROOM_FOR_A_NUMBER else 3
    label_bottom(sheet, 24 * width, [(hour * width, f"{hour:02}") for hour in range(0, 24, every)])


def _extremes(week: Floats) -> str:
    def hour(index: int) -> str:
        return f"{calendar.day_abbr[index // 24]} {index % 24:02}:00 {format_rate(week.flat[index])}"

    if np.ptp(week) <= 0.05 * week.max():
        return f"No rhythm so far: every hour has about {format_rate(week.mean())}"
    return (
        f"Busiest {hour(int(week.argmax()))} · Quietest {hour(int(week.argmin()))} · A week {format_rate(week.sum())}"
    )


def _brief(rate: float) -> str:
    """At most four characters."""
    if rate < 1:
        return f"{rate:.{3 if rate < 0.1 else 2}f}".removeprefix("0")
    label = short_number(float(f"{rate:.3g}"))
    return label if len(label) <= 4 and rate >= 100 else short_number(float(f"{rate:.2g}"))
