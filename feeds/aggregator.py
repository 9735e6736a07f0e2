"""Batches in, periods out. Only the aggregator decides which period a time is in, whether it is known, when it closes,
and what a late line changes. This file has what all sources share; `log_periods` and `count_periods` have the rest.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import pairwise

import msgspec
import numpy as np

from feeds.arrivals import LONGEST_STEP_SECONDS, Arrivals, LogArrivals, WallClock
from feeds.batch import NO_ZONE, SITE, Batch, CountBatch, Ints, Keyed, Offsets, Rows, Stretch
from feeds.errors import FeedError
from feeds.feed import Changes, Controls, Feed
from feeds.observation import Observation
from feeds.options import FeedOptions
from feeds.periods import HOUR, check_span, from_seconds, to_seconds
from feeds.table import CountTable
lazy from feeds.count_periods import CountAggregator
lazy from feeds.log_periods import LogAggregator

PROGRESS = "aggregator/progress"
STALE, PIPE_CLOSED = "the source is stale", "the pipe has closed"
_ROTATION_SECONDS = 20
_MATERIAL_CHANGE = 0.1


@dataclass
class Progress:
    """How far the source has been followed. It is stored with the counts."""

    covered: list[Stretch] = field(default_factory=list)
    doubled: list[Stretch] = field(default_factory=list)  # what a clock with no zone went through twice
    offsets: list[tuple[int, int]] = field(default_factory=list)  # the clock's changes, which may be within a period
    complete: int | None = None  # a whole minute, before which nothing more is expected
    closed_until: int = 0
    begun_until: int = 0
    is_previewed: bool = True  # the running period's count is up to date, and so can be judged
    blind: str = ""  # why the source cannot be seen
    arrivals: Arrivals = field(default_factory=Arrivals)
    logs: LogArrivals = field(default_factory=LogArrivals)


@dataclass
class Revision:
    """What a batch did to the past."""

    corrected: list[int] = field(default_factory=list)  # the starts of finished periods whose counts changed
    relearn_from: int | None = None  # the first that changed enough to matter to a model
    reopened: int | None = None  # from this time on, what passed for silence was late lines or a wrong clock
    late: Rows | None = None  # the new rows of minutes that have been judged without them


class Aggregator(ABC):
    def __init__(
        self, table: CountTable, options: FeedOptions, controls: Controls, stored: Mapping[str, bytes]
    ) -> None:
        self.table = table
        self.progress = msgspec.json.decode(stored[PROGRESS], type=Progress) if PROGRESS in stored else Progress()
        self.present: int | None = None  # now, on the data's clock; only when live
        self.wall_clock = WallClock(controls.now)
        self._blind_since: int | None = None
        self._options = options
        self._controls = controls

    @property
    @abstractmethod
    def metric(self) -> str:
        """The series that leads."""

    @abstractmethod
    def _add(self, batch: Batch, revision: Revision) -> None: ...

    def add(self, batch: Batch) -> Revision:
        table, revision = self.table, Revision()
        if batch.offsets is not None:
            self._learn_offsets(batch.offsets)
        starts, counts = table.edges[: table.closed], None
        if batch.rows is not None:
            counts = table.series(self.metric, stop=table.closed)
        self._add(batch, revision)
        if counts is not None and len(counts):
            self._note_corrections(starts, counts, revision)
        return revision

    def resume(self) -> None:
        """Once the table holds the stored counts."""
        table, progress = self.table, self.progress
        if progress.offsets and len(table.seconds) and not table.clock.zone:
            table.clock.changes, last = list(progress.offsets), table.edges.item(-2)
            if progress.offsets[-1][0] > last:
                table.edges[-1] = table.clock.edges(last, last)[-1]
        table.closed, table.begun = (
            table.edges[:-1].searchsorted([progress.closed_until, progress.begun_until]).tolist()
        )

    def checkpoints(self) -> Changes:
        table, progress = self.table, self.progress
        progress.closed_until, progress.begun_until = table.edges.item(table.closed), table.edges.item(table.begun)
        progress.offsets = [] if table.clock.zone else table.clock.changes
        return {PROGRESS: msgspec.json.encode(self.progress)}

    def seconds(self, time: datetime) -> int:
        """A time on the data's clock. Where that has no zone, an instant is taken as this machine shows it."""
        clock = self.table.clock
        if time.tzinfo and clock.zoneless:
            return to_seconds(time.astimezone().replace(tzinfo=None))[0] + self.progress.arrivals.shift
        return clock.seconds(time)

    def _read_clock(
        self, batch: Batch, newest: int | None, longest_step: int = LONGEST_STEP_SECONDS
    ) -> datetime | None:
        """Set `present`. New data that agrees with a clock that has jumped shows it to be right."""
        if not (self._controls.live or self._controls.follow) or self.table.clock.timeless:
            return None
        now = self.wall_clock.read(
            longest_step, lambda now: newest is not None and abs(self._on_data_clock(now) - newest) <= longest_step
        )
        self.present = self._on_data_clock(now)
        return now

    def _lasting_blindness(self, batch: Batch) -> str:
        """A followed file may be missing for a moment, while it is rotated or replaced."""
        if not batch.blind or self.present is None:
            self._blind_since = None
            return batch.blind
        self._blind_since = self._blind_since or self.present
        lasts = (
            self.progress.blind or not self._controls.follow or self.present - self._blind_since >= _ROTATION_SECONDS
        )
        return batch.blind if lasts else ""

    def _on_data_clock(self, now: datetime) -> int:
        if self.table.clock.zoneless:
            return to_seconds(now.replace(tzinfo=None))[0] + self.progress.arrivals.shift
        return to_seconds(now)[0]

    def _learn_offsets(self, offsets: Offsets) -> None:
        table, clock = self.table, self.table.clock
        if clock.zone or not len(offsets.time):
            return
        if clock.changes and clock.zoneless != (offsets.offset[offsets.weight.argmax()] == NO_ZONE):
            raise FeedError(
                "times with an offset cannot be mixed with times that have none; use --tz, and another state file"
            )
        known = self.progress.arrivals.newest
        clock.learn(offsets, (table.edges.item(0), known - 1) if known is not None and len(table.seconds) else None)

    def _lay_periods(self, first: int, last: int) -> None:
        """Make room in the table for those times."""
        table, clock = self.table, self.table.clock
        old = table.edges if len(table.seconds) else None
        if old is not None:
            if old.item(0) <= first and last < old.item(-1) and table.period <= HOUR:
                return
            first, last = min(first, old.item(0)), max(last, old.item(-2))
        check_span(from_seconds(first, None), from_seconds(last, None), table.period, "the data")
        if old is None:
            before, edges = 0, clock.edges(first, last)
        else:
            # The last period's end is laid again, since the clock may have changed within it.
            earlier, later = clock.edges(first, old.item(0)), clock.edges(old.item(-2), last)
            earlier = earlier[earlier < old[0]] if first < old[0] else earlier[:0]
            before, edges = len(earlier), np.concatenate((earlier, old[:-1], later[later > old[-2]]))
        if (after := len(edges) - 1 - before - len(table.seconds)) or before:
            table.touch(edges.item(0 if before else -after - 1))
            table.seconds = np.pad(table.seconds, (before, after))
            table.site = np.pad(table.site, ((before, after), (0, 0)))
        table.edges = edges
        table.closed += before
        table.begun += before

    def _by_period(self, rows: Rows) -> Iterator[tuple[int, Rows]]:
        """The rows of each period that has any, in order."""
        if not len(rows.time):
            return
        rows = rows.in_order()
        first, last = self.table.index_at(rows.time.item(0)), self.table.index_at(rows.time.item(-1))
        cuts = rows.time.searchsorted(self.table.edges[first : last + 2]).tolist()
        for index, (start, end) in enumerate(pairwise(cuts), first):
            if start < end:
                yield index, rows.take(slice(start, end))

    def _added_to_block(self, index: int, rows: Rows) -> Keyed:
        key, values = Keyed.summed(rows.key, rows.values).plus(self.table.keyed(index))
        first = key.searchsorted(SITE, "right")
        return Keyed(key[first:], np.maximum(values[first:], 0))  # what is taken back may never have been kept

    def _name_keys(self, batch: Batch, keys: Ints) -> None:
        table = self.table
        if unnamed := [key for key in keys.tolist() if key not in table.keys]:
            table.add_keys(batch.names(np.array(unnamed)))

    def _note_corrections(self, starts: Ints, counts: Ints, revision: Revision) -> None:
        """Against the finished periods as they were."""
        table = self.table
        first = table.index_at(starts.item(0))
        old = np.concatenate((np.full(first, -1), counts))[: table.closed]
        new = table.series(self.metric, stop=len(old))
        changed = np.flatnonzero(new != old)
        revision.corrected = table.edges[changed].tolist()
        material = changed[(old[changed] < 0) | (abs(new - old)[changed] > _MATERIAL_CHANGE * (old[changed] + 10))]
        # A caller with its own clock chose its grace, and may have too many keys to learn again for each late event.
        if first or (len(material) and self.progress.is_previewed):
            revision.relearn_from = table.edges.item(0 if first else material[0])


def aggregator_for(
    kind: str, period: timedelta, options: FeedOptions, controls: Controls, stored: Mapping[str, bytes]
) -> Aggregator:
    """With an empty table. `kind` is "logs" or "counts"."""
    return (LogAggregator if kind == "logs" else CountAggregator)(period, options, controls, stored)


def kind_of(batch: Batch, options: FeedOptions) -> tuple[str, timedelta] | None:
    """The kind of source and its period, or None until it has shown them."""
    if batch.rows is None:
        return None
    return ("counts", batch.period) if isinstance(batch, CountBatch) else ("logs", options.every or HOUR)


def aggregated(feed: Feed) -> Iterator[Aggregator]:
    """After each batch that has caught up, from the first with any rows."""
    aggregator = None
    for batch in feed.batches():
        if aggregator is None and (kind := kind_of(batch, feed.options)):
            aggregator = aggregator_for(*kind, feed.options, feed.controls, {})
        if aggregator:
            aggregator.add(batch)
            if batch.caught_up:
                yield aggregator


def observations_of(feed: Feed) -> Iterator[Observation]:
    """Each period once: as it closes, or at the end if it is still open."""
    aggregator, given = None, -(1 << 62)
    for aggregator in aggregated(feed):
        table = aggregator.table
        if (first := max(table.index_at(given), 0)) < table.closed:
            yield from table.observations(aggregator.metric, SITE, first, table.closed)
            given = table.edges.item(table.closed)
    if aggregator:
        yield from aggregator.table.observations(aggregator.metric, SITE, aggregator.table.closed)
