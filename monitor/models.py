"""A Monitor for each series that is followed, kept in step with the table of counts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import NamedTuple

from feeds.batch import SITE
from feeds.observation import Observation
from feeds.options import Metric
from feeds.table import CountTable
from monitor.bayes.gamma import Gamma
from monitor.formatting import noun_of
from monitor.monitor import Model, Monitor, Sensitivity
from monitor.planned import Planned
from monitor.reading import Reading

type SeriesId = tuple[str, int]  # a metric, and a key's id

_SNAPSHOTS_A_PERIOD = 2500  # with more keys than this, they take turns


@dataclass(frozen=True, kw_only=True)
class ModelOptions:
    """The command's model options, under the same names."""

    prior: Gamma | None = None
    model: Model = "adaptive"
    sensitivity: Sensitivity = "normal"
    holidays: str | None = None

    def monitor(self, period: timedelta, metric: Metric = "pages") -> Monitor:
        return Monitor(
            self.prior,
            model=self.model,
            period=period,
            sensitivity=self.sensitivity,
            metric=metric,
            holidays=self.holidays,
        )


class Snapshot(NamedTuple):
    """A disposable copy of a Monitor, so that years of history need not be replayed at each start."""

    until: int  # it has seen the periods before this time
    settings: str  # all else that it depends on
    content: bytes


@dataclass(slots=True)
class _Followed:
    monitor: Monitor
    seen: int  # periods
    reading: Reading | None = None  # of the last of those
    saved: int | None = None  # how many its snapshot has seen


class Models:
    """`metric` says what ready-made counts are counts of. `stored` gives a series' snapshot, where they are kept."""

    def __init__(
        self,
        table: CountTable,
        options: ModelOptions,
        metric: Metric = "pages",
        planned: Sequence[Planned] = (),
        stored: Callable[[SeriesId], Snapshot | None] | None = None,
    ) -> None:
        self.table = table
        self.options = options
        self.noun = noun_of(metric, logs="count" not in table.metrics)
        self.unsaved: dict[SeriesId, Snapshot | None] = {}  # None deletes
        self._metric = metric
        self._planned = planned
        self._stored = stored
        self._followed: dict[SeriesId, _Followed] = {}

    def monitor(self, metric: str, key: int, index: int) -> Monitor:
        """The series' Monitor, once it has seen every period before `index`."""
        followed = self._followed.get((metric, key))
        if followed is None or followed.seen > index:
            followed = self._followed[metric, key] = self._resume((metric, key), index)
        if followed.seen < index:
            for observation in self.table.observations(metric, key, followed.seen, index):
                self._update((metric, key), followed, observation)
        return followed.monitor

    def reading(self, metric: str, key: int, index: int) -> Reading:
        """Of a finished period."""
        followed = self._followed.get((metric, key))
        if followed and followed.reading and followed.seen == index + 1:
            return followed.reading
        self.monitor(metric, key, index)
        return self._update((metric, key), self._followed[metric, key], self.table.observation(metric, key, index))

    def preview(self, metric: str, key: int, index: int) -> Reading:
        """Of a period that is still open."""
        period = self.table.observation(metric, key, index)
        monitor = self.monitor(metric, key, self.table.closed)
        reading = monitor.preview(period.count or 0, period.time, period.hours, planned=self.is_planned(index))
        if period.count is None:
            return replace(
                reading, count=None, posterior=monitor.posterior, overall=monitor.updater.posterior, alert=None
            )
        return reading

    def so_far(self, metric: str, key: int, index: int) -> Reading:
        """Of a period, whether it is finished or open."""
        return (self.reading if index < self.table.closed else self.preview)(metric, key, index)

    def new_monitor(self, metric: str, key: int = SITE) -> Monitor:
        options = self.options
        if key != SITE or metric not in ("count", self._metric):  # the user's prior is about the series that leads
            options = ModelOptions(model=options.model, sensitivity=options.sensitivity, holidays=options.holidays)
        return options.monitor(self.table.period, "visitors" if metric == "sessions" else self._metric)

    def forget(self, metric: str, key: int) -> None:
        self._followed.pop((metric, key), None)
        self.unsaved[metric, key] = None

    def forget_after(self, time: int) -> None:
        """What was learned from that time on no longer holds. The store's snapshots are the caller's to drop."""
        index = self.table.index_at(time)
        self._followed = {series: each for series, each in self._followed.items() if each.seen <= index}
        self.unsaved = {series: each for series, each in self.unsaved.items() if not each or each.until <= time}

    def is_planned(self, index: int) -> bool:
        edges = self.table.edges
        return any(each.start < edges.item(index + 1) and each.end > edges.item(index) for each in self._planned)

    def _update(self, series: SeriesId, followed: _Followed, period: Observation) -> Reading:
        index = followed.seen
        # Before the latest period and not after it, so that a restart has that period's reading.
        if self._stored and index == self.table.closed - 1 and self._is_due(series, followed):
            until = self.table.edges.item(index)
            self.unsaved[series] = Snapshot(until, self._settings(until), followed.monitor.snapshot())
            followed.saved = index
        planned = self.is_planned(index) if self._planned else False
        followed.reading = followed.monitor.update(period.count, period.time, period.hours, planned=planned)
        followed.seen += 1
        return followed.reading

    def _is_due(self, series: SeriesId, followed: _Followed) -> bool:
        turns = 1 + len(self.table.first_seen) // _SNAPSHOTS_A_PERIOD
        if followed.saved is None or followed.seen - followed.saved > turns:
            return True
        return followed.saved < followed.seen and (series[1] // 8 + followed.seen) % turns == 0

    def _resume(self, series: SeriesId, index: int) -> _Followed:
        snapshot = self.unsaved.get(series) or (self._stored and self._stored(series))
        if snapshot and snapshot.settings == self._settings(snapshot.until):
            seen = self.table.index_at(snapshot.until)
            try:
                if 0 <= seen <= index:
                    return _Followed(Monitor.restore(snapshot.content), seen, saved=seen)
            except ValueError:  # from another version of the model, so it is rebuilt from the counts
                pass
        return _Followed(self.new_monitor(*series), self.table.first_index(*series, index))

    def _settings(self, until: int) -> str:
        planned = sorted((each.start, min(each.end, until)) for each in self._planned if each.start < until)
        return f"{self.options} {self._metric} {self.table.clock.zone} {planned}"
