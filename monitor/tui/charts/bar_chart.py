"""Counts as bars, with failures in red, and the marks of incidents and planned events that all timelines share."""

import math
from collections.abc import Sequence
from datetime import timedelta

import numpy as np
from textual.content import Content

from monitor.bayes.poisson import Floats
from monitor.formatting import format_duration, per
from monitor.tui.charts.axes import Plot, label_bottom, time_ticks, times_before
from monitor.tui.charts.canvas import Canvas
from monitor.tui.dashboard_state import DashboardState
from monitor.tui.labels import MARKS, PLANNED_MARK, colour_of, legend
from monitor.tui.shown_incidents import BarSeries, ShownIncident

_FEWEST_MINUTES = 120  # in view
_WIDEST_BAR = 4


def draw_bars(
    canvas: Canvas,
    state: DashboardState,
    bars: BarSeries,
    unit: str,
    incidents: Sequence[ShownIncident],
    until: int | None = None,
) -> tuple[str, Content]:
    """Draw all of them, or the last hours before `until`. Returns the title and the legend."""
    step, room = timedelta(seconds=bars.step), Plot.width_in(canvas)
    title = "Response time, in ms" if bars.metric == "milliseconds" else per(unit.capitalize(), step)
    stop = len(bars.values) if until is None else min((until - bars.start) // bars.step, len(bars.values))
    if stop <= 0 or np.isnan(bars.values).all():
        canvas.notice("These counts are no longer kept")
        return title, Content()
    pooled = math.ceil(min(stop, stop if until is None else _FEWEST_MINUTES) / room)
    count = min(stop // pooled, room)
    first, width = stop - count * pooled, min(room // count, _WIDEST_BAR)
    values, failed = (_means(each[first:stop].reshape(count, pooled)) for each in (bars.values, bars.failed))
    failed *= bars.metric != "milliseconds"
    edges = bars.start + bars.step * (first + pooled * np.arange(count * width + 1) / width)

    plot = Plot.up_to(canvas, max(values.max(), failed.max(), 1.0), finest=1 / pooled)
    plot.bars(values, width, "spark")
    plot.bars(failed, width, "error")
    mark_stretches(plot.canvas.part(0, 0, count * width, plot.canvas.height), state, incidents, edges)
    plot.draw_grid()
    if times := times_before(state.overview.clock, edges):
        label_bottom(canvas, room, time_ticks(times, step))
    if pooled > 1:
        title += f" · mean of {format_duration(pooled * step)}"
    entries = [("██", "$spark", unit), ("██", "$error", "visitors who met a failure")]
    return title, legend(entries if failed.any() else entries[:1], canvas.width)


def _means(groups: Floats) -> Floats:
    """Of each row's known values, or 0."""
    means: Floats = np.nansum(groups, axis=1) / np.maximum(np.isfinite(groups).sum(axis=1), 1)
    return means


def mark_stretches(area: Canvas, state: DashboardState, incidents: Sequence[ShownIncident], edges: Floats) -> None:
    """Tint those incidents and the planned events, among the columns between those times, and give each its mark."""
    stretches = [(each.start, each.end, PLANNED_MARK, "secondary") for each in state.overview.planned] + [
        (each.start, each.end or state.overview.now, MARKS[each.incident.kind], colour_of(each.incident))
        for each in incidents
        if each.overlaps(edges[0], edges[-1])
    ]
    # Gathered by colour and by column, since years hold far more incidents than the screen has columns.
    tints = {colour: np.zeros(area.width, bool) for *_, colour in stretches}
    marks = {}
    for start, end, mark, colour in stretches:
        left, right = max(int(edges.searchsorted(start, "right")) - 1, 0), int(edges[:-1].searchsorted(end))
        if left < right:
            # Zoomed far out, a stretch is a sliver of its column, and gets only its mark.
            tints[colour][left:right] |= end - start >= (edges[1] - edges[0]) / 4
            marks[(left + right - 1) // 2] = mark, colour
    for colour, columns in tints.items():
        area.highlight(columns, colour)
    for column, (mark, colour) in marks.items():
        area.text(column, 0, mark, colour)
