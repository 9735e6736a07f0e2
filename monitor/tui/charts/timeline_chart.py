"""Counts through time, over the band of what was expected."""

import numpy as np
from textual.events import Click

from feeds.batch import Mask
from monitor.bayes.poisson import Floats
from monitor.formatting import format_duration, per, percent
from monitor.tui.charts import traces
from monitor.tui.charts.axes import Plot, label_bottom, number_ticks, short_number, time_ticks, times_before
from monitor.tui.charts.bar_chart import draw_bars, mark_stretches
from monitor.tui.charts.canvas import Canvas
from monitor.tui.history import Trace
from monitor.tui.labels import WAITING, legend
from monitor.tui.panel import Chart


class Timeline(Chart):
    _edges: Floats = np.empty(0)  # of the columns last drawn, counted in periods

    async def on_click(self, click: Click) -> None:
        """Choose the period under the pointer."""
        if len(self._edges) and (offset := click.get_content_offset(self)):
            middles = (self._edges[:-1] + self._edges[1:]) / 2
            index = int(middles[max(offset.x - self.size.width, -len(middles))])
            await self.app.run_action(f"choose({index})")

    def draw(self, canvas: Canvas) -> None:
        state = self.state
        if not len(state.history):
            self.explain(canvas, state.unit.capitalize(), WAITING)
        elif state.shows_minutes and (minutes := state.overview.minutes):
            self._edges = np.empty(0)
            title, key = draw_bars(canvas, state, minutes, state.unit, state.own_incidents, state.period.end)
            self.caption(state.titled(title), key)
        else:
            self._draw_periods(canvas)

    def _draw_periods(self, canvas: Canvas) -> None:
        state, window = self.state, self.state.window
        pooled = traces.pool_size(state, len(window), 2 * canvas.width)
        past, running = traces.past_trace(state, window, pooled), traces.running_trace(state, window)
        ahead = state.overview.outlook.periods if state.overview.outlook else ()
        # The room for the forecast is kept even in the past, so that the scale holds still as the cursor moves.
        stop = window.stop + min(max(len(window) // 7, 4), len(ahead) + 1)
        has_room = (stop - window.stop) * canvas.width >= 2 * len(window)
        first = state.history.finished
        coming = traces.coming_trace(ahead[: max(stop - first, 0)] if has_room else (), first, state.level)
        usual = traces.usual_counts(state, past) if pooled == 1 else past.seen * np.nan
        self._write_captions(pooled, bool(len(coming.positions)), bool(np.isfinite(usual).any()))

        plot = Plot.up_to(canvas, traces.ceiling(past, usual, running, coming), finest=1 / pooled)
        area = plot.canvas
        self._edges = edges = np.linspace(window.start, stop, area.width + 1)
        seconds = state.history.seconds_at(edges)

        def x_of(positions: Floats) -> Floats:
            return (positions - window.start) * (area.width / (stop - window.start))

        for trace, size, colour in ((past, pooled, "band"), (coming, 1, "coming")):
            low, high = _band(trace, size, edges)
            area.band(plot.height_of(low), plot.height_of(high), colour)
        area.line(x_of(coming.positions), plot.height_of(coming.seen), "secondary", dotted=True)
        area.line(x_of(past.positions), plot.height_of(past.seen), "primary")
        mark_stretches(area, state, state.own_incidents, seconds)
        self._label_peaks(area, x_of(past.positions), past.seen, plot.height_of(past.seen) > area.height)
        area.line(x_of(past.positions), plot.height_of(usual), "foreground", dotted=True, behind=True)
        for x, y in zip(x_of(running.positions), plot.height_of(running.seen), strict=True):
            area.mark(x, y, "○", "foreground")
        if (cursor := state.cursor) is not None and cursor in window:
            column = int(x_of(np.array(cursor + 0.5)))
            area.highlight(np.arange(area.width) == column, "accent")
            area.upright(column, "accent")
        plot.draw_grid()
        if times := times_before(state.overview.clock, seconds):
            label_bottom(canvas, area.width, time_ticks(times, state.overview.period))
        else:
            label_bottom(canvas, area.width, number_ticks(window.start + 1, stop + 1, area.width, finest=1))

    def _write_captions(self, pooled: int, has_forecast: bool, has_usual: bool) -> None:
        state = self.state
        title = f"{per(state.unit.capitalize(), state.overview.period)} · {state.zoom[0]}"
        if pooled > 1:
            title += f" · mean of {format_duration(pooled * state.overview.period)}"
        level = percent(state.level if pooled == 1 else state.history.level)
        entries = [("⠒⠒", "$primary", "seen"), ("██", "$band", f"{level} expected")]
        entries += [("○", "$foreground", "pace")] * bool(state.history.running)
        entries += [("⠂⠂", "$foreground", "usual")] * has_usual
        entries += [("⠂⠂", "$secondary", "forecast")] * has_forecast
        self.caption(state.titled(title), legend(entries, self.size.width))

    def _label_peaks(self, area: Canvas, xs: Floats, counts: Floats, too_high: Mask) -> None:
        """Say how high the counts go that run off the top. The highest come first, where labels would collide."""
        taken: list[float] = []
        for count, x in sorted(zip(counts[too_high].tolist(), xs[too_high].tolist(), strict=True), reverse=True):
            if all(abs(x - other) > 9 for other in taken):
                taken.append(x)
                label = f"↑{short_number(float(f'{count:.2g}'))}"
                column = int(x) + 2 if x + 2 + len(label) <= area.width else int(x) - 1 - len(label)
                area.text(column, 0, label, "warning")


def _band(trace: Trace, size: int, edges: Floats) -> tuple[Floats, Floats]:
    """The bounds in each column, NaN in gaps and beyond the trace."""
    middles = (edges[:-1] + edges[1:]) / 2
    known = np.isfinite(trace.low)
    if not known.any():
        return middles * np.nan, middles * np.nan
    inside = np.interp(middles, trace.positions, known.astype(float)) >= 0.5
    inside &= (middles >= trace.positions[0] - size / 2) & (middles < trace.positions[-1] + size / 2)
    low, high = (np.interp(middles, trace.positions[known], bound[known]) for bound in (trace.low, trace.high))
    return np.where(inside, low, np.nan), np.where(inside, high, np.nan)
