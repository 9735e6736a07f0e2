"""A monitor of one series, for ingestion code that must survive a restart."""

import os
from contextlib import AbstractContextManager
from datetime import datetime
from pathlib import Path
from typing import SupportsFloat

from feeds.batch import SITE
from feeds.count_periods import CountAggregator
from feeds.feed import Controls
from feeds.observation import Observation
from feeds.options import FeedOptions
from feeds.periods import HOUR, format_period, to_seconds
from monitor.models import ModelOptions, Models
from monitor.monitor import Monitor
from monitor.reading import Reading
from monitor.store.database import Database
from monitor.store.store import Store


class StoredMonitor(AbstractContextManager["StoredMonitor"]):
    """Writes each count to a state file before it reaches `monitor`, and resumes from that file.

    `like` is a monitor that has seen nothing yet, and gives the prior, model, period, sensitivity and holidays.
    """

    def __init__(self, path: str | os.PathLike[str], like: Monitor | None = None) -> None:
        self._like = like = like or Monitor()
        if like.informed:
            raise ValueError("`like` must be a new Monitor: the counts come from the state file")
        self._database = Database(Path(path), write=True)
        try:
            self._load()
        except BaseException:
            self._database.close()
            raise

    def _load(self) -> None:
        like, store = self._like, Store(self._database)
        store.stage_settings({"kind": "counts", "every": format_period(like.period), "by": None})
        self._store = store
        self._aggregator = CountAggregator(like.period, FeedOptions(), Controls(), dict(store.checkpoints))
        store.load_table(table := self._aggregator.table)
        self._aggregator.resume()
        options = ModelOptions(prior=like.prior, model=like.model, sensitivity=like.sensitivity, holidays=like.holidays)
        self._models = Models(table, options, like.metric, stored=store.snapshot)
        self.monitor = self._models.monitor("count", SITE, table.begun)

    def is_new(self, time: datetime) -> bool:
        """Whether a period comes after all that is stored."""
        table = self._aggregator.table
        return not table.begun or to_seconds(time)[0] > table.edges.item(table.begun - 1)

    def update(self, count: SupportsFloat, time: datetime, hours: float | None = None) -> Reading:
        """As `Monitor.update`. Once it returns, the count is on disk."""
        if isinstance(time, datetime) and not self.is_new(time):
            raise ValueError(f"{time} is stored already; skip the periods for which is_new() is false")
        checked = self.monitor.preview(count, time, self.monitor.period / HOUR if hours is None else hours)
        table, store = self._aggregator.table, self._store
        try:
            self._aggregator.append(Observation(checked.count, time, checked.hours))
            reading = self._models.reading("count", SITE, table.closed - 1)
            store.stage_table(table, "count")
            store.stage_checkpoints(self._aggregator.checkpoints())
            store.stage_snapshots(self._models.unsaved)
            store.commit()
        except BaseException:
            self._load()
            raise
        return reading

    def close(self) -> None:
        self._database.close()

    def __exit__(self, *exception: object) -> None:
        self.close()
