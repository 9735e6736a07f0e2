"""One run of a command: its settings, turned into a feed, a pipeline and whatever they hold open."""

import signal
from collections import deque
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from threading import Event

import click

from feeds.options import FeedOptions
from monitor.cli.settings import Settings
from monitor.cli.stderr import say, show_progress
lazy from feeds.aggregator import aggregated
lazy from feeds.feed import Controls, Feed
lazy from feeds.sources import Sources
lazy from feeds.table import CountTable
lazy from monitor.cli.cluster import cluster_executor
lazy from monitor.models import ModelOptions
lazy from monitor.notify.announcer import Announcer
lazy from monitor.notify.outbox import Outbox
lazy from monitor.notify.targets import targets_of
lazy from monitor.pipeline import Pipeline
lazy from monitor.remarks import Remarks
lazy from monitor.store.database import Database
lazy from monitor.store.store import Store, settings_of

# When a run ends, messages in flight get this long to arrive.
_WATCH_DELIVERY_SECONDS = 5
_CHECK_DELIVERY_SECONDS = 35


class Run(ExitStack):
    """Until it is closed, Ctrl-C and SIGTERM ask the feed to wind up, and a second one kills.

    Notes and progress go to stderr, or to `remarks` if the dashboard is to show them.
    """

    def __init__(self, settings: Settings, remarks: Remarks | None = None) -> None:
        super().__init__()
        self.settings = settings
        self.remarks = remarks
        self.stop = Event()
        self._note = remarks.note if remarks else say
        self._signal = 0
        for number in (signal.SIGINT, signal.SIGTERM):
            usual_handler = signal.signal(number, self._wind_up)
            self.callback(signal.signal, number, usual_handler)

    def _wind_up(self, number: int, _: object) -> None:
        self._signal = number
        self.stop.set()
        signal.signal(number, signal.SIG_DFL)

    def exit_if_cut_short(self) -> None:
        """A script must not take part of a result for the whole."""
        if self._signal:
            raise click.exceptions.Exit(128 + self._signal)

    @property
    def title(self) -> str:
        names = ["stdin" if name == "-" else Path(name).absolute().name for name in self.settings.sources]
        names = names or [Path(self.settings.state or "simulated site").name]
        return ", ".join(names) if len(names) <= 2 else f"{names[0]} and {len(names) - 1} more"

    @cached_property
    def store(self) -> Store | None:
        if not self.settings.state:
            return None
        return Store(self.enter_context(Database(self.settings.state, write=bool(self.settings.sources))))

    @cached_property
    def options(self) -> FeedOptions:
        """A reader takes the state as it was made, save for what it asks for by name. It may show any zone."""
        options, store = self.settings.reading, self.store
        if store is None:
            return options
        wanted = settings_of(options)
        if self.settings.sources:
            store.require(wanted)
            return options
        store.require({name: value for name, value in wanted.items() if value and name not in ("tz", "metric")})
        return replace(options, metric=self.settings.metric or store.settings.get("metric", "pages"))

    def pipeline(self, feed: Feed | None = None, *, live: bool = False, follow: bool = False) -> Pipeline:
        """Of the sources and the state file, unless a feed is given."""
        settings, announcer = self.settings, None
        if follow or (live and settings.sources and settings.state):
            announcer = self._announcer(_WATCH_DELIVERY_SECONDS if follow else _CHECK_DELIVERY_SECONDS)
        controls = self._controls(live=live, follow=follow, whole_site=True)
        return Pipeline(
            feed or self._sources(controls),
            ModelOptions(
                prior=settings.prior, model=settings.model, sensitivity=settings.sensitivity, holidays=settings.holidays
            ),
            options=feed.options if feed else self.options,
            controls=controls,
            store=self.store,
            planned=settings.planned,
            announcer=announcer,
            time_range=settings.time_range,
        )

    def judged(self, *, live: bool = False) -> Pipeline:
        """A pipeline that has taken in everything."""
        pipeline = self.pipeline(live=live)
        deque(pipeline.events(steps=False), maxlen=0)
        return pipeline

    def counts(self) -> tuple[CountTable, str, range]:
        """The table, the metric that leads, and the periods that are asked for. Only a state file needs them judged."""
        if self.store:
            aggregator = self.judged().aggregator
        else:
            feed = self._sources(self._controls())
            assert feed
            if not (last := deque(aggregated(feed), maxlen=1)):
                self.exit_if_cut_short()
                raise click.ClickException("the sources hold no counts")
            aggregator = last[0]
        return aggregator.table, aggregator.metric, self.settings.time_range.periods(aggregator.table)

    def _announcer(self, last_delivery_seconds: float) -> Announcer:
        outbox = Outbox(self.store, targets_of(self.settings.notify, self.settings.exec), self.title, self._note)
        self.callback(outbox.drain, last_delivery_seconds)
        return Announcer(outbox, self.store, self._note, self.settings.notify_from)

    def _controls(self, *, live: bool = False, follow: bool = False, whole_site: bool = False) -> Controls:
        executor = None
        if self.settings.cluster and self.settings.sources:
            executor = self.enter_context(cluster_executor(self.settings.cluster))
        return Controls(
            live=live or follow,
            follow=follow,
            stop=self.stop,
            checkpoints=dict(self.store.checkpoints) if self.store else None,
            whole_site=whole_site,
            note=self._note,
            progress=self.remarks.progress if self.remarks else show_progress,
            executor=executor,
        )

    def _sources(self, controls: Controls) -> Feed | None:
        """None where a state file is only read."""
        if not self.settings.sources:
            if self.settings.state:
                return None
            raise click.UsageError("name a SOURCE: a count file, an access log, a folder, or - for stdin")
        return Sources(*self.settings.sources, options=self.options, controls=controls)
