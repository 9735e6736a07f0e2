"""The weekly rhythm, as a heat map."""

from collections.abc import Sequence
from datetime import timedelta
from itertools import compress

import numpy as np
from matplotlib.axes import Axes

from feeds.periods import DAY, HOUR
from monitor.bayes.poisson import Floats
from monitor.formatting import format_rate, per
from monitor.plots.style import INK, heading, nothing_to_draw, plain_numbers
from monitor.plots.track import whole_periods
from monitor.reading import Reading

_DAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
_TITLE = "Weekly rhythm"


def draw_week(axes: Axes, readings: Sequence[Reading], learned: Floats | None, period: timedelta, unit: str) -> None:
    """Shows the rates that a model `learned`, or else the readings' own averages. Hours never seen stay blank."""
    if period > DAY or not any(reading.time for reading in readings):
        nothing_to_draw(
            axes, _TITLE, "The periods are longer than a day" if period > DAY else "The counts have no times"
        )
        return
    rates = _average_rates(list(compress(readings, whole_periods(readings))), max(period // HOUR, 1))
    if learned is not None:
        rates = np.where(np.isnan(rates), np.nan, learned)
    shown = DAY if period == DAY else HOUR
    rates = rates * (shown / HOUR)
    top = np.fmax.reduce(rates, axis=None, initial=0.0) or 1.0
    cells = axes.pcolormesh(np.ma.masked_invalid(rates), cmap="YlGnBu", vmin=0, vmax=top)
    axes.hlines(range(1, 7), 0, 24, color="white", linewidth=1.5)
    axes.set(ylim=(7, 0), facecolor="#f4f5f7")
    axes.set_yticks(np.arange(7) + 0.5, _DAYS)
    axes.set_xticks([])
    if period < DAY:
        axes.set_xticks(range(0, 25, 3), [f"{hour:02}" for hour in range(0, 25, 3)])
        axes.set_xlabel("Hour of the day")
    else:
        for day in np.flatnonzero(np.isfinite(rates[:, 0])):
            colour = "white" if rates[day, 0] > top / 2 else INK
            axes.text(12, day + 0.5, format_rate(rates[day, 0]), ha="center", va="center", color=colour)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    bar = axes.figure.colorbar(cells, ax=axes, pad=0.02, aspect=25)
    bar.ax.spines[:].set_visible(False)
    plain_numbers(bar.ax.yaxis)
    source = "Average" if learned is None else "Usual"
    heading(axes, _TITLE, f"{source} {per(unit, shown)}{'' if learned is None else ', at the latest level'}")


def _average_rates(readings: Sequence[Reading], period_hours: int) -> Floats:
    visits, hours = np.zeros((2, 7, 24))
    for reading in readings:
        if reading.time and reading.count is not None and not reading.alert:
            first = reading.time.hour - reading.time.hour % period_hours
            cells = reading.time.weekday(), slice(first, first + period_hours)
            visits[cells] += reading.count
            hours[cells] += reading.hours
    return np.asarray(visits / np.where(hours > 0, hours, np.nan))
