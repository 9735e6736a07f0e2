"""Counts through time, over what was expected, with the rate, the incidents and the forecast."""

from collections.abc import Sequence
from datetime import UTC, timedelta
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

from feeds.periods import HOUR
from monitor.bayes.poisson import Floats
from monitor.formatting import format_rate, per, percent, period_name, plural
from monitor.incidents.incident import Incident
from monitor.planned import PlannedEvent
from monitor.plots.marks import draw_marks, draw_planned, marks_of_alerts, marks_of_incidents, touched
from monitor.plots.style import BLUE, GREEN, GREY, INK, PALE, heading, plain_numbers
from monitor.plots.track import Track, coming_track, past_track
from monitor.reading import Expectation, Reading

_MOST_POINTS = 1600
_BINS = {"hour": 1 / 24, "day": 1.0, "week": 7.0, "four weeks": 28.0}
_MONDAY = 4.0  # a day number, for weeks to start on


class _EvenDates(AutoDateLocator):
    """Leaves out a tick, such as the 31st, that would run into the first of the next month."""

    def __call__(self) -> list[float]:
        ticks = np.asarray(super().__call__())  # type: ignore[no-untyped-call]
        room = np.diff(ticks, append=np.inf)
        return list(ticks[room >= 0.7 * np.median(room[:-1])] if len(ticks) > 2 else ticks)


def draw_timeline(
    axes: Axes,
    readings: Sequence[Reading],
    coming: Sequence[Expectation],
    period: timedelta,
    level: float,
    unit: str,
    incidents: Sequence[Incident] | None,
    planned: Sequence[PlannedEvent],
) -> None:
    timed = all(reading.time for reading in readings)
    each = past_track(readings, period, level)
    width, averaging = _bin_width(each, timed)
    marks = list(
        marks_of_alerts(readings, each) if incidents is None or not timed else marks_of_incidents(incidents, each)
    )
    each = each._replace(usual=np.where(touched(each, () if width else marks), each.usual, np.nan))
    past = each.averaged(width, _MONDAY if timed else 0.0) if width else each
    scale = period / HOUR

    def band(track: Track, low: Floats, high: Floats, **style: Any) -> None:
        axes.fill_between(*track.steps(scale * low), track.steps(scale * high)[1], linewidth=0, **style)

    size = float(np.clip(45 / len(past.start) ** 0.5, 1.8, 5))
    axes.plot((past.start + past.end) / 2, scale * past.seen, "o", color=INK, ms=size, mew=0, zorder=3, label="Count")
    band(past, past.expected_low, past.expected_high, color=GREY, alpha=0.25, label=f"Expected ({percent(level)})")
    axes.plot(*past.steps(scale * past.mean), color=BLUE, lw=0.35 * size, label="Posterior mean")
    band(past, past.low, past.high, color=BLUE, alpha=0.25, label=f"Its {percent(level)} interval")
    # Forecasts soon follow an incident, so they do not show what it cost.
    if np.isfinite(past.usual).any():
        axes.plot(*past.steps(scale * past.usual), color=INK, lw=0.25 * size, ls=(0, (2, 1)), label="Usual")
    shown = [past]
    if coming:
        future = coming_track(coming, period, level, len(readings))
        future = future.averaged(width, future.start[0]) if width else future
        band(future, future.expected_low, future.expected_high, color=GREEN, alpha=0.2)
        axes.plot(*future.steps(scale * future.mean), color=GREEN, lw=0.35 * size, label="Forecast")
        shown.append(future)

    axes.set_xlim(past.start[0], shown[-1].end[-1])
    draw_marks(axes, marks)
    draw_planned(axes, planned if timed else ())
    _scale_heights(axes, shown, scale, per(unit, period))
    _label_times(axes, readings, period, timed)
    last = next(reading.posterior for reading in reversed(readings) if reading.count is not None)
    finding = f"Last rate {format_rate(scale * last.mean, scale * last.std)} {per(unit, period)}"
    alarms = sum(mark.incident.severity != "note" for mark in marks)
    finding += f", {plural(alarms, 'incident')}" if alarms else ""
    heading(axes, "Timeline", finding + averaging)
    columns = (len(axes.get_legend_handles_labels()[1]) + 1) // 2
    axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=columns, borderaxespad=0, handlelength=1.4)


def _bin_width(track: Track, timed: bool) -> tuple[float, str]:
    """What to average over, if there are more points than a page can show, and a word on that."""
    if len(track.start) <= _MOST_POINTS:
        return 0.0, ""
    least = (track.end[-1] - track.start[0]) / _MOST_POINTS
    if timed:
        name, width = next((each for each in _BINS.items() if each[1] >= least), ("year", 365.25))
        return width, f". Averaged by {name}"
    width = 24.0 * np.ceil(least / 24)
    return width, f". Averaged {width:,.0f} at a time"


def _scale_heights(axes: Axes, tracks: Sequence[Track], scale: float, label: str) -> None:
    """Every count fits. The widest bands need not, as early ones rest on next to nothing."""
    past = tracks[0]
    counts = scale * past.seen[~np.isnan(past.seen)]
    bands = scale * np.concatenate([np.fmax(track.high, track.expected_high) for track in tracks])
    band = min(np.nanquantile(bands, 0.95), 2 * counts.max() + 4)
    top = 1.14 * max(counts.max(), band, scale * np.nan_to_num(past.usual).max(), scale * np.nanmedian(past.mean), 1.0)
    plain_numbers(axes.yaxis, whole=True)
    if top > 8 * max(np.quantile(counts, 0.9), 5.0):
        # A huge spike would flatten all the rest.
        axes.set_yscale("function", functions=(lambda y: np.sign(y) * np.abs(y) ** 0.5, lambda y: y * np.abs(y)))
        axes.set_yticks([0, *(float(f"{top * share:.1g}") for share in (0.02, 0.1, 0.3, 0.7))])
        axes.yaxis.set_major_formatter("{x:,.14g}")
        axes.set_ylim(-0.0002 * top, top)
        label += " (square-root scale)"
    else:
        axes.set_ylim(-0.015 * top, top)
    axes.set_ylabel(label[0].upper() + label[1:])
    axes.grid(axis="y", color=PALE, linewidth=0.5)


def _label_times(axes: Axes, readings: Sequence[Reading], period: timedelta, timed: bool) -> None:
    if not timed:
        plain_numbers(axes.xaxis, 10, whole=True)
        axes.set_xlabel(
            f"Periods from the start, each of {'one ' * period_name(period).isalpha()}{period_name(period)}"
        )
        return
    locator = _EvenDates(tz=UTC, minticks=4, maxticks=12)  # type: ignore[no-untyped-call]
    axes.xaxis.set_major_locator(locator)
    days = ["%Y", "%b", "%d %b", "%H:%M", "%H:%M", "%H:%M:%S"]
    firsts = ["", "%Y", "%d %b", "%d %b", "%H:%M", "%H:%M"]
    axes.xaxis.set_major_formatter(
        ConciseDateFormatter(locator, UTC, days, zero_formats=firsts, show_offset=False)  # type: ignore[no-untyped-call]
    )
    first, last = (f"{reading.time:%d %b %Y}".lstrip("0") for reading in (readings[0], readings[-1]))
    zones = dict.fromkeys(filter(None, (reading.time.tzname() for reading in readings if reading.time)))
    axes.set_xlabel(", ".join([first if first == last else f"{first} to {last}", *list(zones)[:3]]))
