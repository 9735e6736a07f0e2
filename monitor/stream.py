"""Raw events in, incidents out: the same aggregator, models, incident log and store as the commands."""

import logging
import os
from ast import literal_eval
from collections import deque
from collections.abc import Iterable
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import ArrayLike
lazy import pandas as pd

from feeds.batch import NO_ZONE, SITE, key_id
from feeds.event_times import seconds_of
from feeds.options import FeedOptions
from feeds.periods import HOUR, MINUTE, format_period, parse_period
from feeds.recorder import Recorder
from monitor.incidents.incident import Incident
from monitor.models import ModelOptions
from monitor.monitor import Sensitivity
from monitor.output.rows import FIELDS, row_of
from monitor.pipeline import Pipeline
from monitor.reading import Reading
from monitor.store.database import Database
from monitor.store.store import Store

type Time = datetime | np.datetime64 | float

_CHECKPOINT = "stream/checkpoint"
_KEPT_PERIODS = 24  # in memory, where the state file has the rest
_logger = logging.getLogger("visitmon")


class Stream(AbstractContextManager["Stream"]):
    """Counts events by key, and follows each key and their total. Use it from one thread.

    `path` is a state file to resume from and commit to. A period closes once `grace` has passed since its end.

    >>> stream = Stream()
    >>> stream.record_many([3600, 3700, 3800], ["acme", "acme", "zenith"])
    >>> stream.advance(7500)
    []
    >>> stream.reading("acme").count
    2
    """

    def __init__(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        period: timedelta = HOUR,
        grace: timedelta = MINUTE,
        sensitivity: Sensitivity = "normal",
        holidays: str | None = None,
    ) -> None:
        model = ModelOptions(sensitivity=sensitivity, holidays=holidays)
        model.monitor(period)  # it refuses what is not valid
        if period % MINUTE:
            raise ValueError(f"the period must be whole minutes, not {period}")
        if not isinstance(grace, timedelta) or grace < timedelta():
            raise ValueError(f"the grace must be a timedelta of 0 or more, not {grace!r}")
        parse_period(format_period(period))
        self._grace = int(grace.total_seconds())
        self._is_closed = False
        self._database = Database(Path(path), write=True) if path is not None else None
        try:
            store = Store(self._database) if self._database else None
            if store:
                store.stage_settings({"kind": "counts", "every": format_period(period), "by": "key"})
                store.commit()
            stored = dict(store.checkpoints) if store else {}
            self._recorder = recorder = Recorder(period, stored)
            recorder.options = FeedOptions(every=period, by="key")
            self._pipeline = Pipeline(recorder, model, store=store)
        except BaseException:
            self.close()
            raise
        self._pipeline.kept_periods = _KEPT_PERIODS if store else self._pipeline.kept_periods
        # What the last committed `advance` was given.
        self.checkpoint: Any = literal_eval(stored.get(_CHECKPOINT, b"None").decode())
        self._open = {(each.id, each.severity) for each in self._pipeline.log.open}
        self._untold: dict[str, Incident] = {}
        recorder.follow(self._keys())

    def record(self, time: Time, key: str | None = None) -> None:
        """One event. With no key, it counts only toward the total."""
        if self._is_closed:
            raise ValueError("the stream is closed")
        self._recorder.record(time, key)

    def record_many(
        self, times: ArrayLike | Iterable[Time], keys: ArrayLike | Iterable[str | None] | None = None
    ) -> None:
        """Events in any order: all of them or, if any is refused, none. One string is the key of them all."""
        if self._is_closed:
            raise ValueError("the stream is closed")
        self._recorder.record_many(times, keys)

    def advance(self, now: Time, checkpoint: object = None) -> list[Incident]:
        """Close the periods whose grace has passed, and commit them with the open ones and the checkpoint.

        It returns the incidents that opened, ended or changed severity. A `now` before the last one only commits.
        """
        if self._is_closed:
            raise ValueError("the stream is closed")
        literal, recorder, pipeline = _literal(checkpoint), self._recorder, self._pipeline
        seconds, was_too_late, was_closed = seconds_of(now), recorder.too_late, pipeline.table.closed
        offset, zone = self._offset(now), now.tzinfo if isinstance(now, datetime) else None
        recorder.prepare(
            seconds, offset, zone if isinstance(zone, ZoneInfo) and offset != NO_ZONE else None, self._grace
        )
        recorder.changes[_CHECKPOINT] = literal.encode()
        try:
            deque(pipeline.events(steps=False), maxlen=0)
        finally:  # if the commit fails, the next `advance` commits all this too, and returns these incidents
            self._untold |= {
                each.id: each
                for each in pipeline.status.changed
                if not (each.is_open and (each.id, each.severity) in self._open)
            }
            self._open = {(each.id, each.severity) for each in pipeline.log.open}
        if late := recorder.too_late - was_too_late:
            _logger.warning("%d events came too late to be counted, and %d in all", late, recorder.too_late)
        if pipeline.table.closed != was_closed:
            recorder.follow(self._keys())
        self.checkpoint, incidents, self._untold = literal_eval(literal), list(self._untold.values()), {}
        return incidents

    @property
    def too_late(self) -> int:
        """How many events came too late to be counted."""
        return int(self._recorder.too_late)

    @property
    def incidents(self) -> list[Incident]:
        """All of them, oldest first."""
        return list(self._pipeline.log)

    def reading(self, key: str | None = None) -> Reading:
        """Of the key's latest finished period, or of its running one while it has none. With no key, of the total."""
        table, models = self._pipeline.table, self._pipeline.models
        id = SITE if key is None else key_id(key)
        if id not in table.keys or not table.begun:
            raise KeyError(f"no event{'' if key is None else f' of {key!r}'} has been counted; `advance` counts them")
        if table.first_index("count", id, table.closed) < table.closed:
            reading = models.reading("count", id, table.closed - 1)
            count = table.observation("count", id, table.closed - 1).count
            return replace(reading, count=count)  # late events may have changed it
        return models.preview("count", id, table.begun - 1)

    def to_frame(self, level: float = 0.95) -> pd.DataFrame:
        """A row for each key in use, with its latest reading and its open incident."""
        incidents = {each.key: each for each in reversed(self._pipeline.log.open)}
        keys = dict(sorted(self._keys().items()))
        rows = [row_of(self.reading(name), incidents.get(id, incidents.get(SITE)), level) for name, id in keys.items()]
        frame = pd.DataFrame(rows, pd.Index(list(keys), name="key"), list(FIELDS))
        return frame.drop(columns=["cause", "where"])

    def close(self) -> None:
        """What was recorded since the last `advance` is not committed, since its checkpoint was not."""
        self._is_closed = True
        if self._database:
            self._database.close()

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _keys(self) -> dict[str, int]:
        table = self._pipeline.table
        ids = [*self._pipeline.followed_keys, *table.totals(table.closed, table.begun).key.tolist()]
        return {table.keys[id].name: id for id in ids}

    def _offset(self, now: Time) -> int:
        """Periods follow the clock that `now` is on. Whether that has a zone is settled by the first."""
        clock = self._pipeline.table.clock
        offset = now.utcoffset() if isinstance(now, datetime) else None
        if clock.zoneless or (isinstance(now, datetime) and offset is None and not clock.changes):
            return NO_ZONE
        return int(offset.total_seconds()) if offset is not None else clock.changes[-1][1] if clock.changes else 0


def _literal(checkpoint: object) -> str:
    """As Python writes it, so that tuples, bytes and a dict's integer keys read back as they were."""
    text = repr(checkpoint.item() if isinstance(checkpoint, np.generic) else checkpoint)
    with suppress(ValueError, SyntaxError):
        if literal_eval(text) == checkpoint:
            return text
    raise TypeError(f"a checkpoint must be made of plain numbers, strings, bytes, lists, tuples and dicts, not {text}")
