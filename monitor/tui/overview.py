"""What the screen needs from the pipeline, copied out in the player's thread so that it never touches it."""

import copy
import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta
from typing import NamedTuple

from feeds.batch import SITE
from feeds.clock import Clock
from feeds.periods import DAY, DAY_SECONDS, HOUR, WEEK
from monitor.bayes.gamma import DEFAULT_PRIOR, Gamma
from monitor.bayes.poisson import Floats
from monitor.breakdown import KeySummary, breakdown, metric_of
from monitor.events import Event, Recount, Status, Step
from monitor.formatting import unit_of
from monitor.incidents.places import lineage
from monitor.monitor import Monitor
from monitor.pipeline import Pipeline
from monitor.planned import Planned
from monitor.reading import Outlook, Reading
from monitor.tui.history import SeriesHistory, ShownPeriod
from monitor.tui.shown_incidents import BarSeries, ShownIncident, ShownIncidents, by_minute

_FEWEST_PERIODS = 7  # in the forecast, and in the Site tab's range
_KEPT_PERIODS = 5 * 168  # of the keys' counts: enough for a key's own model to learn the week


class Focus(NamedTuple):
    """What the screen wants."""

    key: int = SITE  # of the series that leads
    lists_keys: bool = False
    until: int | None = None  # the end of the period chosen for that list


@dataclass(frozen=True, eq=False)
class Overview:
    """How things stand at the time shown."""

    history: SeriesHistory  # of the series that leads
    site: SeriesHistory
    unit: str = "visits"
    site_unit: str = "visits"
    name: str = ""
    lineage: Sequence[int] = (SITE,)  # its key, then those of the places that hold it
    period: timedelta = HOUR
    clock: Clock = field(default_factory=Clock)
    prior: Gamma = DEFAULT_PRIOR
    steady: bool = False  # the model, whose rate now is the overall rate
    outlook: Outlook | None = None
    week: Floats | None = None
    now: int = 0
    is_latest: bool = False  # nothing later has been read
    minutes: BarSeries | None = None
    incidents: Sequence[ShownIncident] = ()  # oldest first
    planned: Sequence[Planned] = ()
    keys: Sequence[KeySummary] = ()
    keys_span: timedelta = DAY
    keys_earlier: timedelta = WEEK  # how long before is the range that they are set against


class Overviews:
    """Takes the pipeline's events, and makes an overview when asked."""

    def __init__(self, pipeline: Pipeline, level: float, live: bool) -> None:
        pipeline.kept_periods = _KEPT_PERIODS
        self._pipeline, self._live = pipeline, live
        self._site = self._history = SeriesHistory(level)  # the second is of the series that leads
        self.latest = Overview(SeriesHistory(level), SeriesHistory(level), pipeline.unit, pipeline.unit)
        self.status = Status()
        self._is_caught_up = False  # no period has finished since that status
        self._key, self._metric = SITE, ""  # of the series that leads
        self._monitor: Monitor | None = None  # its model, unless it is the site or has to begin again
        self._incidents = ShownIncidents(pipeline)
        self._since, self._until = 1 << 62, -(1 << 62)  # the finished periods that have been shown
        self._inputs: dict[str, Hashable] = {}

    def take(self, event: Event) -> None:
        table = self._pipeline.table
        if not self._live:  # the judge may be that far ahead
            self._pipeline.minutes.kept_seconds = 2 * DAY_SECONDS
        match event:
            case Step():
                index = table.index_at(event.start)
                self._site.append(period := self._period(event.reading, index, event.true_rate))
                self._incidents.note(event, period.end)
                self._is_caught_up, self._since, self._until = False, min(self._since, period.start), period.end
                if self._monitor:
                    self._history.append(own := self._own_period(self._monitor, index))
                    # After a period in which the key was too quiet to be kept, its model may have to begin later.
                    if own.count is None and self._monitor.informed:
                        self._monitor = None
            case Recount(observation) if observation.time:
                start = table.clock.seconds(observation.time)
                self._site.correct(start, observation)
                if self._monitor:
                    self._history.correct(start, table.observation(self._metric, self._key, table.index_at(start)))
                self._inputs.pop("now", None)
            case Status():
                self.status, self._is_caught_up = event, True

    def update(self, focus: Focus) -> Overview:
        """Each part of the overview is made again only if what it rests on has changed."""
        table, present = self._pipeline.table, self._pipeline.aggregator.present or 0
        stop = max(table.index_at(self._until), 0)
        running = [step for step in self.status.running if step.start >= self._until and self._is_caught_up]
        self._metric = metric_of(table, focus.key, self._pipeline.metric)
        if focus.key != self._key or (focus.key != SITE and not self._monitor):
            self._follow(focus.key, stop)
        if self._has_changed("model", (focus.key, self._until, id(table), tuple(self._pipeline.planned))):
            self._forecast(stop)
        pace = tuple((step.start, step.reading.count) for step in running)
        told = tuple((each.message, each.severity) for each in self.status.incidents), bool(self.status.blind)
        # A second's passing is not worth a redraw, so an idle screen is drawn every ten.
        if self._has_changed("now", (self._inputs["model"], self._is_caught_up, pace, told, present // 10)):
            self._take_stock(running)
        wanted = (focus.until, pace, present // 60) if focus.lists_keys else None
        # When live the player may be asleep in the feed, so a list is kept at hand.
        is_listed = focus.lists_keys or (self._live and self._is_caught_up)
        if is_listed and self._has_changed("keys", (self._until, wanted)):
            self._list_keys(stop + len(running) if focus.until is None else table.index_at(focus.until - 1) + 1)
        return self.latest

    def _has_changed(self, part: str, inputs: Hashable) -> bool:
        before, self._inputs[part] = self._inputs.get(part), inputs
        return inputs != before

    def _period(self, reading: Reading, index: int, true_rate: float | None = None) -> ShownPeriod:
        edges = self._pipeline.table.edges
        return ShownPeriod(reading, edges.item(index), edges.item(index + 1), reading.count, reading.hours, true_rate)

    def _own_period(self, monitor: Monitor, index: int, is_running: bool = False) -> ShownPeriod:
        """Of the key that leads. Its model learns from a finished one."""
        seen = self._pipeline.table.observation(self._metric, self._key, index)
        planned = self._pipeline.models.is_planned(index)
        if is_running:
            reading = monitor.preview(seen.count or 0, seen.time, seen.hours, planned=planned)
            return self._period(replace(reading, count=seen.count), index)
        return self._period(monitor.update(seen.count, seen.time, seen.hours, planned=planned), index)

    def _follow(self, key: int, stop: int) -> None:
        """Let that series lead. A key gets a model of its own, which learns from the periods that are kept."""
        self._key, self._history, self._monitor = key, self._site, None
        if key != SITE:
            self._history = SeriesHistory(self._site.level)
            self._monitor = self._pipeline.models.new_monitor(self._metric, key)
            first = self._pipeline.table.first_telling(self._metric, key, max(stop - _KEPT_PERIODS, 0), stop)
            for index in range(max(min(first, stop - 1), 0), stop):
                if (period := self._own_period(self._monitor, index)).start >= self._since:
                    self._history.append(period)

    def _forecast(self, stop: int) -> None:
        pipeline, table, key, metric = self._pipeline, self._pipeline.table, self._key, self._metric
        # --until may hold the screen behind the pipeline.
        monitor = self._monitor or (
            pipeline.monitor if stop == pipeline.shown else pipeline.shown_models.monitor(metric, key, stop)
        )
        hours = max(24.0, _FEWEST_PERIODS * table.period / HOUR)
        self.latest = replace(
            self.latest,
            unit=pipeline.unit if key == SITE or metric == "count" else unit_of(metric),
            site_unit=pipeline.unit,
            name=table.name(key),
            lineage=[*lineage(table, key)],
            period=table.period,
            clock=copy.deepcopy(table.clock),
            prior=monitor.prior,
            steady=monitor.model == "steady",
            outlook=monitor.forecast(hours, pipeline.options.tz) if monitor.informed else None,
            week=monitor.weekly_rates() if monitor.informed else None,
            planned=tuple(pipeline.planned),
        )

    def _take_stock(self, steps: Sequence[Step]) -> None:
        pipeline, table = self._pipeline, self._pipeline.table
        running, now = [], self._until
        for step in steps:
            index = table.index_at(step.start)
            if self._monitor:
                running.append(self._own_period(self._monitor, index, is_running=True))
            else:
                running.append(self._period(step.reading, index, step.true_rate))
            self._incidents.note(step, now := running[-1].end)
        is_latest = self._live or (self._is_caught_up and now >= table.edges.item(table.begun))
        if is_latest and self._is_caught_up and self.status.newest:
            now = pipeline.aggregator.present or table.clock.seconds(self.status.newest)
        self.latest = replace(
            self.latest,
            history=self._history.snapshot(running),
            site=self._site.snapshot(()),
            now=now,
            is_latest=is_latest,
            minutes=by_minute(pipeline, self._key, self._metric, now),
            incidents=self._incidents.at(now, min([self._since, *(each.start for each in running)]), is_latest),
        )

    def _list_keys(self, stop: int) -> None:
        """The last day is set against the same hours of the week before, or else against the day before."""
        pipeline, period = self._pipeline, self._pipeline.table.period
        length = max(math.ceil(DAY / period), _FEWEST_PERIODS)
        back = max(WEEK // period, length)
        back = back if back + length <= min(stop, _KEPT_PERIODS) else length
        periods = range(stop - length, stop)
        keys = breakdown(pipeline.table, periods, range(periods.start - back, stop - back), pipeline.metric)
        self.latest = replace(
            self.latest, keys=_without_doubles(keys), keys_span=length * period, keys_earlier=back * period
        )


def _without_doubles(rows: list[KeySummary]) -> list[KeySummary]:
    """A section that holds nothing but its own page is that page, and is listed once."""

    def mark(row: KeySummary) -> tuple[str, int]:
        return row.name.rstrip("/"), -1 if row.left_out else row.total  # two lower bounds may be of one count

    pages = {mark(row) for row in rows if row.dimension == "page" and not row.left_out}
    sections = {mark(row) for row in rows if row.dimension == "section"}
    return [
        row._replace(dimension="page") if row.dimension == "section" and mark(row) in pages else row
        for row in rows
        if row.dimension != "page" or mark(row) not in sections
    ]
