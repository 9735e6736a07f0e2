"""Whole figures. Each shows the readings given, which may be any stretch of those that the monitor made."""

from collections.abc import Iterable, Sequence
from datetime import tzinfo

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from feeds.periods import DAY, HOUR
from monitor.bayes.checks import tail_of
from monitor.bayes.updater import Updater
from monitor.compare import Comparison
from monitor.incidents.incident import Incident
from monitor.monitor import Monitor
from monitor.planned import PlannedEvent
from monitor.plots.densities import draw_comparison, draw_posterior
from monitor.plots.diagnostics import draw_calibration, draw_frequencies
from monitor.plots.style import new_sheet
from monitor.plots.timeline import draw_timeline
from monitor.plots.week import draw_week
from monitor.reading import Reading


class _Panels:
    def __init__(self, readings: Iterable[Reading], monitor: Monitor, level: float, unit: str) -> None:
        tail_of(level)
        self._readings = list(readings)
        self._monitor, self._level, self._unit = monitor, level, unit
        if all(reading.count is None for reading in self._readings):
            raise ValueError("there are no counts to draw")
        last = self._readings[-1]
        # What the monitor now believes belongs in the figure only if the readings run up to now.
        self._current = last.overall.rate >= monitor.updater.posterior.rate

    def timeline(
        self,
        axes: Axes,
        hours: float | None,
        zone: tzinfo | None,
        incidents: Sequence[Incident] | None,
        planned: Sequence[PlannedEvent],
    ) -> None:
        period, last = self._monitor.period, self._readings[-1]
        if hours is None:
            hours = (DAY if period < DAY else 7 * period) / HOUR
        outlook = self._monitor.forecast(hours, zone).periods if hours and self._current else ()
        # Periods still open were shown to the monitor, but not taught to it.
        coming = [each for each in outlook if not (each.time and last.time) or each.time > last.time]
        draw_timeline(axes, self._readings, coming, period, self._level, self._unit, incidents, planned)

    def posterior(self, axes: Axes) -> None:
        known = [(reading.count, reading.hours) for reading in self._readings if reading.count is not None]
        updater = Updater(self._monitor.prior)
        updater.update_many(*zip(*known, strict=True))
        draw_posterior(axes, updater, self._level, self._unit)

    def fit(self, left: Axes, right: Axes) -> None:
        draw_frequencies(left, self._readings, self._monitor.period, self._unit)
        draw_calibration(right, self._readings, self._level)

    def week(self, axes: Axes) -> None:
        knows_rhythm = self._current and self._monitor.model == "adaptive" and not self._readings[-1].learning
        learned = self._monitor.weekly_rates() if knows_rhythm else None
        draw_week(axes, self._readings, learned, self._monitor.period, self._unit)


def plot_overview(
    readings: Iterable[Reading],
    monitor: Monitor,
    *,
    level: float = 0.95,
    title: str = "",
    unit: str = "visits",
    hours: float | None = None,
    zone: tzinfo | None = None,
    incidents: Sequence[Incident] | None = None,
    planned: Sequence[PlannedEvent] = (),
) -> Figure:
    """The timeline, the posterior, the week and the fit on one sheet. Options are as for `plot_timeline`."""
    panels = _Panels(readings, monitor, level, unit)
    with new_sheet(12, 11, title) as sheet:
        rows = sheet.add_gridspec(2, height_ratios=[1, 1.5])
        top, bottom = sheet.add_subfigure(rows[0]), sheet.add_subfigure(rows[1])
        (posterior, week), (frequencies, calibration) = bottom.subplots(2, 2, height_ratios=[1.15, 1])
        panels.timeline(top.subplots(), hours, zone, incidents, planned)
        panels.posterior(posterior)
        panels.week(week)
        panels.fit(frequencies, calibration)
    return sheet


def plot_timeline(
    readings: Iterable[Reading],
    monitor: Monitor,
    *,
    level: float = 0.95,
    title: str = "",
    unit: str = "visits",
    hours: float | None = None,
    zone: tzinfo | None = None,
    incidents: Sequence[Incident] | None = None,
    planned: Sequence[PlannedEvent] = (),
) -> Figure:
    """Counts, what was expected, the rate and the incidents, then a forecast if the readings run up to now.

    The forecast covers `hours`: by default a day, or 7 periods of a day or more. It follows daylight saving in `zone`.
    Unless `incidents` are given, those marked are the alerts in the readings.
    """
    panels = _Panels(readings, monitor, level, unit)
    with new_sheet(12, 5, title) as sheet:
        panels.timeline(sheet.subplots(), hours, zone, incidents, planned)
    return sheet


def plot_posterior(
    readings: Iterable[Reading], monitor: Monitor, *, level: float = 0.95, title: str = "", unit: str = "visits"
) -> Figure:
    """The prior, the likelihood and the exact posterior of one constant rate."""
    panels = _Panels(readings, monitor, level, unit)
    with new_sheet(7.5, 4.5, title) as sheet:
        panels.posterior(sheet.subplots())
    return sheet


def plot_fit(
    readings: Iterable[Reading], monitor: Monitor, *, level: float = 0.95, title: str = "", unit: str = "visits"
) -> Figure:
    """How often each count occurred beside the Poisson probabilities, and how well the forecasts were calibrated."""
    panels = _Panels(readings, monitor, level, unit)
    with new_sheet(11, 4, title) as sheet:
        panels.fit(*sheet.subplots(1, 2))
    return sheet


def plot_week(readings: Iterable[Reading], monitor: Monitor, *, title: str = "", unit: str = "visits") -> Figure:
    """The rate in each hour of the week."""
    panels = _Panels(readings, monitor, 0.95, unit)
    with new_sheet(9, 4, title) as sheet:
        panels.week(sheet.subplots())
    return sheet


def plot_comparison(comparison: Comparison, *, title: str = "", unit: str = "visits") -> Figure:
    """The prior, with every posterior over it."""
    with new_sheet(7.5, 4 + 0.2 * len(comparison.estimates), title) as sheet:
        draw_comparison(sheet.subplots(), comparison, unit)
    return sheet
