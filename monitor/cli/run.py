"""One run of a command: its settings, turned into a feed, a pipeline and whatever they hold open."""

import signal
import sys
from collections import deque
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Self

import click

from feeds.options import FeedOptions
from monitor.cli.settings import Settings
from monitor.cli.stderr import Stderr

if TYPE_CHECKING:
    from feeds.feed import Controls, Feed
    from feeds.table import CountTable
    from monitor.notify.announcer import Announcer
    from monitor.pipeline import Pipeline
    from monitor.remarks import Remarks
    from monitor.store.store import Store


class Run:
    """Use it as a context manager. Within it, Ctrl-C and SIGTERM ask the feed to wind up, and a second one kills."""

    def __init__(self, settings: Settings, remarks: "Remarks | None" = None) -> None:
        self.settings = settings
        self.stop = Event()
        self.held = ExitStack()
        self.remarks = remarks or self.held.enter_context(Stderr())
        self._signal = 0

    def __enter__(self) -> Self:
        for number in (signal.SIGINT, signal.SIGTERM):
            self.held.callback(signal.signal, number, signal.signal(number, self._wind_up))
        return self

    def __exit__(self, *exception: object) -> None:
        self.held.close()

    def _wind_up(self, number: int, _: object) -> None:
        self._signal = number
        self.stop.set()
        signal.signal(number, signal.SIG_DFL)

    def exit_if_cut_short(self) -> None:
        """A script must not take part of a result for the whole."""
        if self._signal:
            sys.stdout.flush()
            raise click.exceptions.Exit(128 + self._signal)

    @property
    def title(self) -> str:
        names = ["stdin" if name == "-" else Path(name).absolute().name for name in self.settings.sources]
        names = names or [Path(self.settings.state or "simulated site").name]
        return ", ".join(names) if len(names) <= 2 else f"{names[0]} and {len(names) - 1} more"

    @cached_property
    def store(self) -> "Store | None":
        if not self.settings.state:
            return None
        from monitor.store.database import Database
        from monitor.store.store import Store

        return Store(self.held.enter_context(Database(self.settings.state, write=bool(self.settings.sources))))

    @cached_property
    def options(self) -> FeedOptions:
        """A reader takes the state as it was made, save for what it asks for by name. It may show any zone."""
        options, store = self.settings.reading, self.store
        if store is None:
            return options
        from monitor.store.store import settings_of

        if self.settings.sources:
            store.require(settings_of(options))
            return options
        store.require(
            {name: value for name, value in settings_of(options).items() if value and name not in ("tz", "metric")}
        )
        return replace(options, metric=self.settings.metric or store.settings.get("metric", "pages"))

    def pipeline(
        self,
        feed: "Feed | None" = None,
        *,
        live: bool = False,
        follow: bool = False,
        announcer: "Announcer | None" = None,
    ) -> "Pipeline":
        """Of the sources and the state file, unless a feed is given."""
        from monitor.models import ModelOptions
        from monitor.pipeline import Pipeline

        settings, controls = self.settings, self._controls(live=live, follow=follow, whole_site=True)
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

    def judged(self, *, live: bool = False, announcer: "Announcer | None" = None) -> "Pipeline":
        """A pipeline that has taken in everything."""
        pipeline = self.pipeline(live=live, announcer=announcer)
        deque(pipeline.events(steps=False), maxlen=0)
        return pipeline

    def counts(self) -> "tuple[CountTable, str, range]":
        """The table, the metric that leads, and the periods that are asked for. Only a state file needs them judged."""
        from feeds.aggregator import aggregated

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

    def announcer(self, last_delivery_seconds: float) -> "Announcer":
        """When the run ends, messages in flight get that long to arrive."""
        from monitor.notify.announcer import Announcer
        from monitor.notify.outbox import Outbox
        from monitor.notify.targets import targets_of

        outbox = Outbox(self.store, targets_of(self.settings.notify, self.settings.exec), self.title, self.remarks.note)
        self.held.callback(outbox.drain, last_delivery_seconds)
        return Announcer(outbox, self.store, self.remarks.note, self.settings.notify_from)

    def _controls(self, *, live: bool = False, follow: bool = False, whole_site: bool = False) -> "Controls":
        from feeds.feed import Controls

        executor = None
        if self.settings.cluster and self.settings.sources:
            from monitor.cli.cluster import cluster_executor

            executor = self.held.enter_context(cluster_executor(self.settings.cluster))
        return Controls(
            live=live or follow,
            follow=follow,
            stop=self.stop,
            checkpoints=dict(self.store.checkpoints) if self.store else None,
            whole_site=whole_site,
            note=self.remarks.note,
            progress=self.remarks.progress,
            executor=executor,
        )

    def _sources(self, controls: "Controls") -> "Feed | None":
        """None where a state file is only read."""
        if not self.settings.sources and not self.settings.state:
            raise click.UsageError("name a SOURCE: a count file, an access log, a folder, or - for stdin")
        if not self.settings.sources:
            return None
        from feeds.sources import Sources

        return Sources(*self.settings.sources, options=self.options, controls=controls)
