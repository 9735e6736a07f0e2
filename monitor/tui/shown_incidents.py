"""The log's incidents as they stood at the time shown, each with the counts around it."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from feeds.batch import LOG_METRICS, SITE, milliseconds_of
from feeds.periods import DAY, HOUR_SECONDS, MINUTE_SECONDS
from feeds.table import CountTable
from monitor.bayes.poisson import Floats
from monitor.breakdown import metric_of
from monitor.events import Step
from monitor.formatting import format_time, plural
from monitor.incidents.incident import Incident
from monitor.pipeline import Pipeline

_MARGIN_PERIODS, _MARGIN_SECONDS = 12, HOUR_SECONDS // 2  # shown on each side of an incident
_LONGEST_BY_MINUTE = 3 * HOUR_SECONDS
_PHRASES = {"spike": "been unusually busy", "drop": "been unusually quiet", "silence": "had no visitors"}
_PHRASES |= {"flood": "been flooded", "blind": "been out of sight"}


class BarSeries(NamedTuple):
    """One measure of one place, by the minute or by the period."""

    metric: str  # or "milliseconds"
    start: int
    step: int  # seconds
    values: Floats  # NaN where unknown
    failed: Floats  # visitors who met a failure

    @property
    def end(self) -> int:
        return self.start + self.step * len(self.values)


class ShownIncident(NamedTuple):
    incident: Incident
    start: int  # in the seconds of the table of counts
    end: int | None  # None while it lasts
    bars: BarSeries

    def overlaps(self, start: float, end: float) -> bool:
        return self.start < end and (self.end is None or max(self.end, self.start + 1) > start)


def by_minute(pipeline: Pipeline, key: int, metric: str, until: int) -> BarSeries | None:
    """The last hours before that time. Count files and pages have no minutes."""
    start, rows = pipeline.minutes.of(key, until)
    if not rows.any() and not (len(rows) and key == SITE):
        return None
    columns = dict(zip(LOG_METRICS, rows.T.astype(float), strict=True))
    return _bars("sessions" if metric == "visitors" else metric, start, MINUTE_SECONDS, columns)


def _by_period(table: CountTable, key: int, metric: str, first: int, stop: int) -> BarSeries:
    needed = {metric, "failed", "timed", "log_time", "denied", "machines"} & {*table.site_metrics}
    columns = {each: table.series(each, key, first, stop) for each in needed}
    known = {each: np.where(counts < 0, np.nan, counts) for each, counts in columns.items()}
    return _bars(metric, table.edges.item(first), int(table.period.total_seconds()), known)


def _bars(metric: str, start: int, step: int, columns: dict[str, Floats]) -> BarSeries:
    if metric == "flood":  # of whichever rose more
        metric = max("denied", "machines", key=lambda each: np.ptp(np.nan_to_num(columns[each])))
    if metric == "milliseconds":
        values = milliseconds_of(columns["log_time"] / np.where(columns["timed"] > 0, columns["timed"], np.nan))
    else:
        values = columns[metric]
    return BarSeries(metric, start, step, values, columns.get("failed", 0 * values))


class ShownIncidents:
    """The judge runs ahead of a replay, so what the log says of the future is held back. For the player's thread."""

    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        self._spans: dict[str, tuple[int, int]] = {}  # for counts with no time, whose incidents have none either
        self._shown: dict[str, ShownIncident] = {}

    def note(self, step: Step, end: int) -> None:
        for incident in step.incidents:
            self._spans[incident.id] = self._spans.get(incident.id, (step.start,))[0], end

    def at(self, now: int, since: int, is_latest: bool) -> list[ShownIncident]:
        """Oldest first. Unless the time shown `is_latest`, the log knows more than there was to know."""
        placed = (self._placed(incident, now, is_latest) for incident in self._pipeline.log)
        self._shown = {each.incident.id: each for each in placed if each and (each.end is None or each.end > since)}
        return list(self._shown.values())

    def _placed(self, incident: Incident, now: int, is_latest: bool) -> ShownIncident | None:
        table, known = self._pipeline.table, self._shown.get(incident.id)
        margin = _MARGIN_PERIODS * int(table.period.total_seconds())
        if known and known.incident is incident and known.end is not None and known.end + margin <= known.bars.end:
            return known
        if incident.start:
            start, raised = map(table.clock.seconds, (incident.start, incident.raised or incident.start))
            end = table.clock.seconds(incident.end) if incident.end else None
        elif incident.id in self._spans:
            raised, (start, end) = 0, self._spans[incident.id]
            end = None if incident.is_open or (end >= now and not is_latest) else end
        else:
            return None
        if not is_latest and max(raised, start + 1) > now:
            return None
        if not is_latest and (end is None or end > now):
            incident, end = self._so_far(incident, start, now), None
        if known and known.bars.step == MINUTE_SECONDS and end is not None and end + _MARGIN_SECONDS <= known.bars.end:
            return ShownIncident(incident, start, end, known.bars)  # the pipeline soon forgets its minutes
        return ShownIncident(incident, start, end, self._around(incident, start, end or now, now))

    def _so_far(self, incident: Incident, start: int, now: int) -> Incident:
        table, kind = self._pipeline.table, incident.kind
        since = format_time(incident.start)[slice(10) if table.period >= DAY else slice(11, None)]
        if table.period < DAY and now - start >= 12 * HOUR_SECONDS:
            since = format_time(incident.start)
        message = f"{incident.where or 'The site'} has {_PHRASES.get(kind, f'been {kind}')}{since and ' since '}{since}"
        if kind == "failing":
            failed = table.series("failed", incident.key, max(table.index_at(start), 0), table.index_at(now - 1) + 1)
            message += f": {plural(int(failed.clip(0).sum()), 'visitor')} got an error"
        return replace(
            incident, end=None, over=False, message=message, observed=None, usual=None, lost=None, statuses={}
        )

    def _around(self, incident: Incident, start: int, end: int, now: int) -> BarSeries:
        pipeline, table = self._pipeline, self._pipeline.table
        metric = {"slow": "milliseconds", "flood": "flood"}.get(incident.kind)
        metric = metric or metric_of(table, incident.key, pipeline.metric)
        minutes = by_minute(pipeline, incident.key, metric, min(end + _MARGIN_SECONDS + MINUTE_SECONDS, now))
        if minutes and end - start <= _LONGEST_BY_MINUTE and minutes.start < start < minutes.end:
            cut = max(start - _MARGIN_SECONDS - minutes.start, 0) // MINUTE_SECONDS
            first = minutes.start + cut * MINUTE_SECONDS
            return minutes._replace(start=first, values=minutes.values[cut:], failed=minutes.failed[cut:])
        stop = min(table.index_at(end) + 1 + _MARGIN_PERIODS, table.index_at(now - 1) + 1, table.begun)
        return _by_period(table, incident.key, metric, max(min(table.index_at(start) - _MARGIN_PERIODS, stop), 0), stop)
