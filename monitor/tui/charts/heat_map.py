"""The usual rate in each hour of the week."""

import calendar
from collections.abc import Hashable
from functools import cache

import numpy as np
from textual.color import Color, Gradient
from textual.content import Content

from monitor.formatting import format_rate
from monitor.tui.charts.axes import label_bottom, short_number
from monitor.tui.charts.canvas import BLOCKS, Canvas
from monitor.tui.dashboard_state import DashboardState
from monitor.tui.panel import Chart
from monitor.tui.themes import Palette

_DAY_NAMES = 4  # columns
_SHADES = 21
_ROOM_FOR_A_NUMBER = 5


def why_no_week(state: DashboardState) -> str:
    """Empty if there is a weekly rhythm to show."""
    if state.overview.week is None:
        return state.why_empty
    if state.overview.steady:
        return "The steady model has no rhythm"
    return "" if state.time_at(0) else "These counts have no times"


class HeatMap(Chart):
    """So that colour is not the only sign, a tile holds its number or, lacking room, is a bar of that height."""

    def inputs(self) -> Hashable:
        return self.state.overview.history, self._today()

    def _today(self) -> int | None:
        time = self.state.time_at(self.state.index)
        return time.weekday() if time else None

    def draw(self, canvas: Canvas) -> None:
        week, palette = self.state.overview.week, self.palette
        title = self.state.titled(f"The usual week, in {self.state.unit} an hour")
        width, height = (canvas.width - _DAY_NAMES) // 24, (canvas.height - 1) // 7
        if (reason := why_no_week(self.state)) or week is None or min(width, height) < 1:
            self.caption(title)
            canvas.notice(reason or "Too small")
            return
        low, high = float(week.min()), float(week.max())
        colours = _shades(palette)
        ramp = [(block, colour.hex) for block, colour in zip(BLOCKS[1:8], colours[1::3], strict=True)]
        self.caption(title, Content.assemble(f"{format_rate(low)} ", *ramp, f" {format_rate(high)}"))

        left, top = (canvas.width - _DAY_NAMES - 24 * width) // 2, (canvas.height - 1 - 7 * height) // 2
        sheet = canvas.part(left, top, _DAY_NAMES + 24 * width, 7 * height + 1)
        # Differences of a few percent are no rhythm, and should not fill the scale.
        span = max(high - low, 0.2 * high) or 1.0
        shades = np.rint((1 - (high - week) / span) * (_SHADES - 1)).astype(int)
        tiles = np.array([colour.rgb for colour in colours], float)[shades]
        for day, name in enumerate(calendar.day_abbr):
            colour, mark = (palette.foreground, "▸") if day == self._today() else (palette.muted, "")
            sheet.text(0, day * height + (height - 1) // 2, name[:3] + mark, colour)
            row = sheet.part(_DAY_NAMES, day * height, 24 * width, height)
            tile_colours = np.repeat(tiles[day], width, axis=0)
            if width < _ROOM_FOR_A_NUMBER:
                heat = np.repeat(shades[day] / (_SHADES - 1), width)
                row.paper[:] += (0.15 + 0.45 * heat[:, None]) * (palette.band.rgb - row.paper)
                row.bars(0.13 + heat * (height - 0.25), tile_colours)
                continue
            row.paper[:] = tile_colours
            for hour, rate in enumerate(week[day].tolist()):
                ink = _readable_on(colours[shades[day, hour]], palette)
                row.text(hour * width, (height - 1) // 2, _brief(rate).center(width), ink)
        every = 1 if width >= _ROOM_FOR_A_NUMBER else 3 if width > 1 else 6
        label_bottom(sheet, 24 * width, [(hour * width, f"{hour:02}") for hour in range(0, 24, every)])


@cache
def _shades(palette: Palette) -> list[Color]:
    """Their brightness moves one way only."""
    stops = palette.band, palette.band.blend(palette.secondary, 0.6), palette.primary
    return [Gradient.from_colors(*stops).get_color(shade / (_SHADES - 1)) for shade in range(_SHADES)]


def _readable_on(tile: Color, palette: Palette) -> Color:
    return max(palette.foreground, palette.background, key=lambda ink: abs(ink.brightness - tile.brightness))


def _brief(rate: float) -> str:
    """At most four characters."""
    if rate < 1:
        return f"{rate:.{3 if rate < 0.1 else 2}f}".removeprefix("0")
    label = short_number(float(f"{rate:.3g}"))
    return label if len(label) <= 4 and rate >= 100 else short_number(float(f"{rate:.2g}"))
