"""The periods that a report is about, with their incidents and timelines."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import get_args

import numpy as np

from feeds.batch import SITE, UNKNOWN
from feeds.periods import DAY, HOUR, WEEK
from feeds.table import CountTable
from monitor.bayes.gamma import Gamma
from monitor.bayes.poisson import Floats
from monitor.formatting import per, period_name, unit_of
from monitor.incidents.incident import Incident, Kind, Severity
from monitor.output.incident_list import cost_of
from monitor.pipeline import Pipeline
from monitor.reading import Reading
from monitor.report.document import Card
from monitor.report.drawing import Drawing, Shading, bar_chart

_MOST_CARDS = 15
_TITLES: dict[Kind, str] = {
    "spike": "Traffic spiked",
    "drop": "Traffic dropped",
    "silence": "Traffic stopped",
    "failing": "Visitors got errors",
    "slow": "Responses were slow",
    "flood": "A flood of requests",
    "blind": "The traffic could not be seen",
}


@dataclass(frozen=True)
class Scope:
    """`pipeline` has taken in everything, and has kept the keys' counts. `periods` are indexes of its table."""

    pipeline: Pipeline
    periods: range
    level: float

    @property
    def table(self) -> CountTable:
        return self.pipeline.table

    @property
    def bounds(self) -> tuple[int, int]:
        return self.table.edges.item(self.periods.start), self.table.edges.item(self.periods.stop)

    @property
    def dates(self) -> str:
        first, end = map(self.table.clock.shown, self.bounds)
        if not (first and end):
            return "The counts have no dates"
        if first.time() == end.time() == datetime.min.time():
            return " to ".join(dict.fromkeys(f"{day_of(day)} {day.year}" for day in (first, end - HOUR))) + self.zone
        return f"{day_of(first)} {first:%Y, %H:%M} to {day_of(end)} {end:%Y, %H:%M}{self.zone}"

    @property
    def zone(self) -> str:
        """A sentence to follow a time."""
        offsets = dict.fromkeys(each.tzname() or "" for each in map(self.table.clock.shown, self.bounds) if each)
        name = self.table.clock.zone or ", then ".join(offsets)
        return f". Times are in {name}" if name and self.table.period < DAY else ""

    @property
    def week_before(self) -> range | None:
        """The same periods, as few whole weeks earlier as will not overlap them, if the data goes back that far."""
        weeks = max(math.ceil((len(self.periods) * self.table.period - HOUR) / WEEK), 1)  # clocks may add an hour
        first = self.periods.start - math.ceil(weeks * WEEK / self.table.period)
        return range(first, first + len(self.periods)) if first >= 0 else None

    @cached_property
    def incidents(self) -> list[Incident]:
        start, end = self.bounds
        spans = ((each, *self.span(each)) for each in self.pipeline.log)
        return [each for each, first, last in spans if first < end and last > start]

    @cached_property
    def cards(self) -> list[Card]:
        """The worst incidents, in order of time."""
        chosen = {each.id for each in sorted(self.incidents, key=by_harm)[:_MOST_CARDS]}
        return [
            Card(number, each.severity, title_of(each), when_of(each), account_of(each), cost_of(each), each.id)
            for number, each in enumerate((each for each in self.incidents if each.id in chosen), 1)
        ]

    def span(self, incident: Incident) -> tuple[int, int]:
        """One with no times spans all the data."""
        seconds, edges = self.table.clock.seconds, self.table.edges
        start = seconds(incident.start) if incident.start else edges.item(0)
        return start, max(seconds(incident.end), start + 1) if incident.end else edges.item(self.table.begun)

    def unit(self, metric: str) -> str:
        unit = self.pipeline.unit if metric == self.pipeline.metric else unit_of(metric)
        is_distinct = unit == "visitors" and metric != "sessions"
        return f"visitors (counted anew each {period_name(self.table.period)})" if is_distinct else unit

    def total(self, metric: str, key: int = SITE) -> int | None:
        """None unless the site's is known wherever the metric that leads is: a file from 0.1 knows only that one.

        A key's total lacks the periods in which it was too quiet to be kept.
        """
        if metric not in self.table.site_metrics:
            return None
        span, series = (self.periods.start, self.periods.stop), self.table.series
        counts, leading = series(metric, SITE, *span), series(self.pipeline.metric, SITE, *span)
        return int(series(metric, key, *span).clip(0).sum()) if (counts[leading != UNKNOWN] != UNKNOWN).all() else None

    @cached_property
    def upgraded(self) -> int:
        """The first period after those that 0.1 stored, whose page views and visitors include more machines."""
        if self.pipeline.metric not in ("pages", "visitors"):
            return 0
        old = (self.table.series(self.pipeline.metric) != UNKNOWN) & (self.table.series("sessions") == UNKNOWN)
        return int(np.flatnonzero(old).max(initial=-1)) + 1

    def readings(self, metric: str, key: int = SITE) -> list[Reading]:
        return [self.pipeline.shown_models.so_far(metric, key, index) for index in self.periods]

    def timeline(self, readings: Sequence[Reading], metric: str, place: str = "") -> Drawing:
        counts = np.array([np.nan if each.count is None else each.count for each in readings])
        band = np.array([_usual_range(each, self.level) for each in readings])
        drawing = self.chart(per(self.unit(metric), self.table.period) + (place and f", {place}"), counts, band)
        if np.isfinite(band).any():
            drawing.legend = {"bars": "Counted", "band": "Usual range"} | drawing.legend
        return drawing

    def chart(self, caption: str, heights: Floats, band: Floats | None = None) -> Drawing:
        """Of a value for each period, with the incidents and the planned and unknown stretches shaded."""
        edges = self.table.edges[self.periods.start : self.periods.stop + 1]
        turns = edges[np.flatnonzero(np.diff(np.isnan(heights), prepend=False, append=False))].reshape(-1, 2).tolist()
        numbers = {card.id: str(card.number) for card in self.cards}
        shadings = [Shading(start, end, "unknown") for start, end in turns]
        shadings += [Shading(each.start, each.end, "planned") for each in self.pipeline.planned]
        for each in self.incidents:
            if each.start:
                shadings.append(Shading(*self.span(each), each.severity, numbers.get(each.id, "")))
        return bar_chart(caption[0].upper() + caption[1:], self.table.clock, edges, heights, band, shadings)


def by_harm(incident: Incident) -> tuple[int, float]:
    return get_args(Severity).index(incident.severity), -(incident.lost or 0)


def title_of(incident: Incident) -> str:
    return _TITLES[incident.kind] + (incident.where and f": {incident.where}")


def account_of(incident: Incident) -> str:
    return " ".join(f"{sentence}." for sentence in (incident.message, incident.cause) if sentence)


def when_of(incident: Incident) -> str:
    start, end = incident.start, incident.end
    if not start:
        return ""
    if not end:
        return f"From {moment_of(start)}, and still going on when the data ends"
    return f"{moment_of(start)} to {f'{end:%H:%M}' if end.date() == start.date() else moment_of(end)}"


def day_of(time: datetime) -> str:
    return f"{time:%a} {time.day} {time:%b}"


def moment_of(time: datetime) -> str:
    return f"{day_of(time)}, {time:%H:%M}"


def _usual_range(reading: Reading, level: float) -> tuple[float, float]:
    """Incidents are judged against this. The forecast would follow an outage down."""
    if reading.learning or not reading.informed or reading.count is None or reading.usual * reading.usual_variance <= 0:
        return np.nan, np.nan
    return Gamma(1 / reading.usual_variance, 1 / (reading.usual_variance * reading.usual)).interval(level)
