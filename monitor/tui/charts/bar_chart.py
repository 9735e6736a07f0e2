"""Counts as bars, with failures in red, and the marks of incidents and planned events that all timelines share."""

import math
from datetime import timedelta

import numpy as np
from textual.color import Color

from feeds.batch import Mask
from monitor.bayes.poisson import Floats
from monitor.formatting import format_duration, per
from monitor.tui.charts.axes import Plot, label_bottom, time_ticks
from monitor.tui.charts.canvas import Canvas
from monitor.tui.dashboard_state import DashboardState
from monitor.tui.labels import MARKS, PLANNED_MARK, colour_of
from monitor.tui.shown_incidents import BarSeries, ShownIncident

_FEWEST_MINUTES = 120  # in view
_WIDEST_BAR = 4


def draw_bars(
    canvas: Canvas,
    state: DashboardState,
    bars: BarSeries,
    unit: str,
    until: int | None = None,
    only: ShownIncident | None = None,
) -> tuple[str, list[tuple[str, str, str]]]:
    """Draw all of them, or the last hours before `until`. Returns the title and the legend's entries."""
    palette, step, room = canvas.palette, timedelta(seconds=bars.step), Plot.width_in(canvas)
    title = "Response time, in ms" if bars.metric == "milliseconds" else per(unit.capitalize(), step)
    stop = len(bars.values) if until is None else min((until - bars.start) // bars.step, len(bars.values))
    if stop <= 0 or np.isnan(bars.values).all():
        canvas.notice("These counts are no longer kept")
        return title, []
    pooled = math.ceil(min(stop, stop if until is None else _FEWEST_MINUTES) / room)
    count = min(stop // pooled, room)
    first, width = stop - count * pooled, min(room // count, _WIDEST_BAR)
    values, failed = (_means(each[first:stop].reshape(count, pooled)) for each in (bars.values, bars.failed))
    failed *= bars.metric != "milliseconds"
    plot = Plot.up_to(canvas, max(values.max(), failed.max(), 1.0), finest=1 / pooled)
    area = plot.canvas
    # Each column's bar. Wide ones have a gap between them.
    owner, place = np.divmod(np.arange(area.width), width)
    filled = (owner < count) & ((place < width - 1) | (width < 3))
    edges = bars.start + bars.step * (first + pooled * np.arange(count * width + 1) / width)
    for counts, colours in ((values, area.fading(palette.primary)), (failed, np.array(palette.error.rgb, float))):
        heights = np.where(filled, counts[np.minimum(owner, count - 1)], 0.0)
        area.bars(np.where(heights > 0, plot.height_of(heights), 0.0), colours)
    mark_stretches(area.part(0, 0, count * width, area.height), state, edges, only)
    plot.draw_grid()
    times = [time for edge in edges.tolist() if (time := state.overview.clock.shown(math.ceil(edge) - 1))]
    label_bottom(canvas, area.width, time_ticks(times, step) if times else [])
    title += f" · mean of {format_duration(pooled * step)}" * (pooled > 1)
    return title, [("██", "$primary", unit), *[("██", "$error", "visitors who met a failure")] * bool(failed.any())]


def _means(groups: Floats) -> Floats:
    """Of each row's known values, or 0."""
    means: Floats = np.nansum(groups, axis=1) / np.maximum(np.isfinite(groups).sum(axis=1), 1)
    return means


def mark_stretches(area: Canvas, state: DashboardState, edges: Floats, only: ShownIncident | None = None) -> None:
    """Tint the incidents and planned events among the columns between those times, and give each its mark."""
    palette, overview = area.palette, state.overview
    stretches = [(each.start, each.end, PLANNED_MARK, palette.secondary) for each in overview.planned] + [
        (each.start, each.end or overview.now, MARKS[each.incident.kind], palette.named(colour_of(each.incident)))
        for each in ([only] if only else overview.incidents)
        if each.overlaps(edges[0], edges[-1]) and (only or not overview.name or each.incident.key in overview.lineage)
    ]
    tints: dict[Color, Mask] = {}
    marks = {}
    for start, end, mark, colour in stretches:
        left, right = max(int(edges.searchsorted(start, "right")) - 1, 0), int(edges[:-1].searchsorted(end))
        if left >= right:
            continue
        # Zoomed far out, a stretch is a sliver of its column, and gets only a faint mark.
        is_sliver = end - start < (edges[1] - edges[0]) / 4 and end < overview.now
        if not is_sliver:
            tints.setdefault(colour, np.zeros(area.width, bool))[left:right] = True
        marks[(left + right - 1) // 2] = mark, palette.faded(colour, 0.55) if is_sliver else colour
    for colour, columns in tints.items():
        area.highlight(columns, colour)
    for column, (mark, colour) in marks.items():
        area.text(column, 0, mark, colour)
