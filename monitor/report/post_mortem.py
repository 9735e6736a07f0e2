"""The report on one incident."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from feeds.batch import UNKNOWN, dimension_of, milliseconds_of
from monitor.bayes.poisson import Floats
from monitor.breakdown import metric_of
from monitor.formatting import format_duration, per
from monitor.incidents.incident import Incident
from monitor.output.incident_list import cost_of
from monitor.pipeline import Pipeline
from monitor.report.document import Chapter, Headline, Listing, Report
from monitor.report.drawing import Drawing
from monitor.report.parts import part_chapters
from monitor.report.scope import Scope, account_of, moment_of, title_of, when_of

_LEAST_MARGIN = 12  # periods that are drawn on each side
_MOST_IDS = 20


def post_mortem(pipeline: Pipeline, id: str, level: float, source: str) -> Report:
    incident, table = pipeline.log.get(id), pipeline.table
    if not incident:
        ids = [each.id for each in pipeline.log]
        valid = f"the {'latest ' * (len(ids) > _MOST_IDS)}ids are {', '.join(ids[-_MOST_IDS:])}"
        raise ValueError(f"there is no incident {id!r}: {valid if ids else 'this data has none'}")
    everything = Scope(pipeline, range(table.begun), level)
    start, end = everything.span(incident)
    first, last = (min(max(table.index_at(time), 0), table.begun - 1) for time in (start, end - 1))
    margin = max(last - first, _LEAST_MARGIN)
    during = replace(everything, periods=range(first, last + 1))
    around = replace(everything, periods=range(max(first - margin, 0), min(last + 1 + margin, table.begun)))

    metric, cost = metric_of(table, incident.key, pipeline.metric), cost_of(incident)
    if around.total(metric, incident.key):
        timeline = around.timeline(around.readings(metric, incident.key), metric, incident.where)
    else:  # its own would be empty: it is a login form, say, or its page views were too few to be kept
        timeline = around.timeline(around.readings(pipeline.metric), pipeline.metric, "the whole site")
    chapters = [Chapter("Timeline", drawings=[*_symptom(around, incident), timeline], listings=list(_times(incident)))]
    if len(around.cards) > 1:
        chapters.append(Chapter("Incidents around that time", cards=around.cards))
    if incident.start and incident.key in table.keys and dimension_of(incident.key) in ("site", "host", "section"):
        begins, ends = (table.clock.shown(time) for time in during.bounds)
        heading = f", {when_of(replace(incident, start=begins, end=ends))}"
        parts = part_chapters(during, incident.key)
        chapters += [replace(each, title=each.title + heading) for each in parts if each.listings]
    return Report(
        title=title_of(incident),
        source=f"{source}, incident {id}",
        dates=when_of(incident) + during.zone or during.dates,
        opening=[account_of(incident), *([f"{cost}."] if cost else [])],
        headlines=list(_headlines(incident)),
        chapters=chapters,
    )


def _headlines(incident: Incident) -> Iterator[Headline]:
    if incident.start and incident.end:
        yield Headline(format_duration(incident.end - incident.start), "from start to end")
    if incident.lost and round(incident.lost):
        change = f"{incident.unit} {'lost' if incident.lost > 0 else 'gained'}"
        yield Headline(f"{abs(incident.lost):,.0f}", change, "an estimate")
    yield Headline(incident.severity.title(), "severity", "still going on" * incident.is_open)


def _times(incident: Incident) -> Iterator[Listing]:
    times = {"It began": incident.start, "The data first showed it": incident.raised, "It ended": incident.end}
    if rows := sorted((time, what) for what, time in times.items() if time):
        yield Listing(("What happened", "When"), [(what, moment_of(time)) for time, what in rows])


def _symptom(scope: Scope, incident: Incident) -> Iterator[Drawing]:
    """A chart of what was wrong, for the kinds that the traffic itself need not show."""

    def series(metric: str) -> Floats:
        counts = scope.table.series(metric, incident.key, scope.periods.start, scope.periods.stop)
        return np.where(counts == UNKNOWN, np.nan, counts)

    if incident.kind == "failing":
        yield scope.chart(per("visitors", scope.table.period) + " who met a failure", series("failed"))
    elif incident.kind == "slow":
        milliseconds = milliseconds_of(series("log_time") / np.maximum(series("timed"), 1))
        yield scope.chart("typical response time, in milliseconds", milliseconds)
    elif incident.kind == "flood":
        for metric in "denied", "machines":
            if np.nansum(counts := series(metric)):
                yield scope.chart(per(scope.unit(metric), scope.table.period), counts)
