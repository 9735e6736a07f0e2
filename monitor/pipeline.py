"""The one path from a feed to readings and incidents, shared by the dashboard and every command."""

import copy
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace
from datetime import datetime, timedelta

from feeds.aggregator import Aggregator, Revision, aggregator_for, kind_of
from feeds.batch import SITE, Batch, CountBatch, LogBatch
from feeds.feed import Controls, Feed
from feeds.options import FeedOptions
from feeds.periods import HOUR, format_period
from feeds.table import CountTable
from monitor.blindness import why_blind
from monitor.events import Event, Recount, Status, Step
from monitor.incidents.incident import Incident
from monitor.incidents.log import IncidentLog
from monitor.judging import POSITION, Judging
from monitor.minutes import RecentMinutes
from monitor.models import ModelOptions, Models
from monitor.monitor import Monitor
from monitor.planned import PlannedEvent
from monitor.plans import Plans
from monitor.reading import Outlook, Reading
from monitor.steps import Steps
from monitor.store.store import Store, settings_of
from monitor.store.writer import Writer
from monitor.time_range import TimeRange, end_of, is_before
lazy from monitor.notify.announcer import Announcer

KEPT_PERIODS = 400  # of the keys' counts, in memory: enough for the judge and the screen


class Pipeline:
    """Loop over `events()` in one thread, and use the other members between events, in that same thread.

    With no feed it only reads the store. The table, the models and the log are replaced once the source shows its kind.
    """

    table: CountTable
    models: Models
    log: IncidentLog
    minutes: RecentMinutes
    shown_models: Models  # for outputs, which may be behind the judge and must not wind its models back

    def __init__(
        self,
        feed: Feed | None,
        model: ModelOptions | None = None,
        *,
        options: FeedOptions | None = None,
        controls: Controls | None = None,
        store: Store | None = None,
        planned: Sequence[PlannedEvent] = (),
        announcer: Announcer | None = None,
        time_range: TimeRange | None = None,
    ) -> None:
        self.options = options or (feed.options if feed else FeedOptions())
        self.controls = controls or (feed.controls if feed else Controls())
        self.stop = self.controls.stop  # set it, from any thread, to wind up
        self.store = store
        self.time_range = time_range or TimeRange()  # of the steps that are yielded
        self._plans = Plans(planned, store)
        self.planned = self._plans.placed
        self.status = Status()
        self.listeners: list[Callable[[Status], None]] = []
        self.kept_periods: int | None = KEPT_PERIODS  # None keeps them all
        self._feed = feed
        self._model = model or ModelOptions()
        self._announcer = announcer
        self._shown_until = -(1 << 62)
        self._read_until = -(1 << 62)
        self._corrected: set[int] = set()
        self._changed: dict[str, Incident] = {}  # since they were last stored and announced
        self._withdrawn: list[Incident] = []
        with store.as_last_committed() if store and not feed else nullcontext():
            self._stored = dict(store.checkpoints) if store else {}
            self._kind: str | None = store.settings.get("kind") if store else None
            self._start(self._kind or "counts", store.period if store and self._kind else self.options.every or HOUR)
        self._writer = None
        if store and feed:
            self._writer = Writer(store, self._stored, self.controls.note, follows=self.controls.follow)

    def _start(self, kind: str, period: timedelta) -> None:
        store, stored = self.store, self._stored
        self.aggregator: Aggregator = aggregator_for(kind, period, self.options, self.controls, stored)
        self.table, self.metric = self.aggregator.table, self.aggregator.metric
        incidents = []
        if store:
            store.load_table(self.table)
            self.aggregator.resume()
            incidents = store.incidents(self.table.clock)
        self.models = Models(
            self.table, self._model, self.options.metric, self.planned, store.snapshot if store else None
        )
        self._judging = Judging(self.aggregator, self.models, self.planned, stored, incidents)
        is_judged_otherwise = POSITION in stored and self._judging.position.options != str(self._model)
        if kind == "counts" and not self._feed and (is_judged_otherwise or self._plans.given):
            # Counts hold all that their incidents rest on, so a reader may judge them in its own way.
            self._judging = Judging(self.aggregator, self.models, self.planned, {}, [])
        self.log, self.minutes = self._judging.log, self._judging.minutes
        self._steps = Steps(self.table, self.log)
        self.shown_models = Models(self.table, self._model, self.options.metric, self.planned)

    @property
    def monitor(self) -> Monitor:
        """Of the series that leads, as far as periods have been yielded."""
        models = self.models if self._shown_until >= self._read_until else self.shown_models
        return models.monitor(self.metric, SITE, self.shown)

    @property
    def end(self) -> datetime | None:
        """Of the last period that has begun."""
        return end_of(self.table) if self.table.begun else None

    @property
    def shown(self) -> int:
        """How many of the table's periods are finished and have been passed. The table itself may be further on."""
        return min(int(self.table.edges.searchsorted(self._shown_until)), self.table.closed)

    @property
    def unit(self) -> str:
        return f"{self.models.noun}s"

    @property
    def followed_keys(self) -> list[int]:
        """Of the caller's own keys, those that are not retired."""
        return self._judging.judge.keys

    def incidents(self) -> list[Incident]:
        """Those that overlap the time range, oldest first."""
        since, until = self.time_range.bounds(self.end) if len(self.log) else (None, None)
        return [
            each
            for each in self.log
            if not (since and each.end and not is_before(since, each.end))
            and not (until and not is_before(each.start, until))
        ]

    def outlook(self, hours: float = 24, *, after_running: bool = False) -> Outlook:
        monitor = self.monitor
        if after_running:
            monitor = copy.deepcopy(monitor)
            for period in self.table.observations(self.metric, SITE, self.shown):
                monitor.update(period.count, period.time, period.hours)
        return monitor.forecast(hours, self.options.tz)

    def plan(self, event: PlannedEvent) -> None:
        self._plans.add(event)
        self._read_plans()

    def cancel(self, now: datetime) -> None:
        self._plans.cancel(now)
        self._read_plans()

    def events(self, *, steps: bool = True) -> Iterator[Event]:
        """Without `steps` the finished periods are judged but not yielded, which is far quicker for stored ones.

        The status then has readings only if the run is live or stored, since they may take a model of their own.
        """
        # With a state file, all is stored first, since whoever reads the events may be slow, or may quit.
        waits = self._writer is not None or self.time_range.is_relative
        for batch in self._feed.batches() if self._feed else [Batch()]:
            self._take_in(batch)
            for index in self._judge_finished(steps):
                self._steps.add(index, self.models.reading(self.metric, SITE, index))
                if not waits and not self.log.open:
                    yield from self._release()
            if batch.caught_up:
                self._conclude(batch, readings=steps or self.controls.live or self._writer is not None)
                yield from self._release()
                self._shown_until = self._read_until
                corrected, self._corrected = sorted(self._corrected) if steps else [], set()
                for index in map(self.table.index_at, corrected):
                    yield Recount(self.table.observation(self.metric, SITE, index))
                running = [step for step in self.status.running if self._is_wanted(step.reading.time)]
                yield replace(self.status, running=running) if self.time_range else self.status
            if self.kept_periods and (batch.caught_up or not self._writer):
                self.table.forget_blocks((self.shown if steps else self.table.closed) - self.kept_periods)
        if self._writer and self.controls.follow and self._kind:
            self._commit(self._writer)

    def _release(self) -> Iterator[Event]:
        for step, end in self._steps.release():
            self._shown_until = end
            if self._is_wanted(step.reading.time):
                yield step

    def _is_wanted(self, time: datetime | None) -> bool:
        return not self.time_range or self.time_range.holds(time, self.end)

    def _take_in(self, batch: Batch) -> None:
        if self._feed and (kind := kind_of(batch, self.options)):
            if self.store:
                self.store.stage_settings(
                    {**settings_of(self.options), "kind": kind[0], "every": format_period(kind[1])}
                )
            if not self._kind:
                self._kind = kind[0]
                self._start(*kind)
        revision = self.aggregator.add(batch) if self._feed and self._kind else Revision()
        table, judging = self.table, self._judging
        if isinstance(batch, LogBatch | CountBatch):
            self._steps.true_rates |= batch.true_rates
        if isinstance(batch, LogBatch):
            judging.judge.addresses |= batch.addresses
        self._read_plans()
        if revision.reopened is not None:
            self._withdrawn += judging.reopen(revision.reopened)
            self._relearn_from(min(table.edges.item(table.closed), revision.reopened))
        if revision.late is not None:
            self._withdrawn += judging.judge.withdraw_refuted(revision.late)
        if revision.relearn_from is not None:
            self._relearn_from(revision.relearn_from)
        if self._feed and not self.aggregator.progress.blind:
            judging.set_blind("", 0, self.aggregator.present or self.aggregator.progress.arrivals.newest or 0)
        self._corrected.update(start for start in revision.corrected if start < self._read_until)

    def _judge_finished(self, steps: bool) -> Iterator[int]:
        """Yield the index of each period that needs a step, as soon as it is judged."""
        table, judging = self.table, self._judging
        unread = int(table.edges.searchsorted(self._read_until))
        for index in range(min(unread, judging.next_period) if steps else judging.next_period, table.closed):
            judging.finish(index)
            if index < unread:  # it had passed for silent
                self._corrected.add(table.edges.item(index))
            elif steps:
                judging.judge.catch_up()
                self._collect_changes()
                self._read_until = table.edges.item(index + 1)
                yield index
        judging.judge.catch_up()
        if table.closed:
            self._read_until = max(self._read_until, table.edges.item(table.closed))

    def _relearn_from(self, time: int) -> None:
        self.models.forget_after(time)
        self.shown_models.forget_after(time)
        if self.store:
            self.store.drop_snapshots_after(time)

    def _read_plans(self) -> None:
        if (since := self._plans.read(self.aggregator.seconds)) is not None:
            for models in (self.models, self.shown_models):
                models.forget_after(since)

    def _collect_changes(self) -> None:
        if changed := self.log.take_changed():
            self._changed |= {each.id: each for each in changed}
            self._steps.note(changed)

    def _conclude(self, batch: Batch, *, readings: bool) -> None:
        """Judge up to now, then store and announce."""
        aggregator, table = self.aggregator, self.table
        self._judging.catch_up()
        blind = why_blind(aggregator, self.controls, batch if self._feed else None, self._stored)
        newest, present = aggregator.progress.arrivals.newest, aggregator.present
        if blind and present is not None and newest is not None:
            self._judging.set_blind(blind, min(newest, present), present)
        self._judging.judge.settle(present)
        self._collect_changes()
        running, latest = self._latest_readings() if readings else ([], None)
        changed, withdrawn = list(filter(None, map(self.log.get, self._changed))), self._withdrawn
        self._changed, self._withdrawn = {}, []
        self.status = Status(
            running=running,
            latest=latest,
            incidents=self.log.open,
            changed=changed,
            blind=blind,
            newest=None if newest is None else table.clock.shown(newest),
            age=None if newest is None or present is None else timedelta(seconds=max(present - newest, 0)),
            unreadable=batch.unreadable,
        )
        is_current = not self.stop.is_set() and not (batch.ended and self.controls.follow and not blind)
        has_messages = bool(
            self._announcer and is_current and self._announcer.follow(self.log, changed, withdrawn, self.status.newest)
        )
        if self.store and self._writer and self._kind:
            self.store.stage_incidents(changed, withdrawn)
            news = batch.rows is not None and len(batch.rows.time) > 0
            if self._writer.is_due(aggregator.wall_clock.last, news=news or self.store.has_staged, urgent=has_messages):
                self._commit(self._writer)
        if self._announcer:
            self._announcer.outbox.pump()
        for listener in self.listeners:
            listener(self.status)

    def _latest_readings(self) -> tuple[list[Step], Reading | None]:
        table, models = self.table, self.models
        indexes = range(table.closed, table.begun)
        if running := [self._steps.running(index, models.preview(self.metric, SITE, index)) for index in indexes]:
            return running, running[-1].reading
        return [], models.reading(self.metric, SITE, table.closed - 1) if table.closed else None

    def _commit(self, writer: Writer) -> None:
        writer.commit(self._stage, self.aggregator.wall_clock.last, self.table.period)

    def _stage(self) -> None:
        assert self.store and self._feed
        self.store.stage_table(self.table, self.metric)
        self.store.stage_checkpoints(
            self._feed.checkpoints() | self.aggregator.checkpoints() | self._judging.checkpoints()
        )
        self.store.stage_snapshots(self.models.unsaved)
