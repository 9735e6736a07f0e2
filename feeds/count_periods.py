"""The aggregator of ready-made counts."""

from collections.abc import Mapping
from datetime import timedelta

import numpy as np

from feeds.aggregator import PIPE_CLOSED, STALE, Aggregator, Revision
from feeds.batch import COUNT_METRICS, NO_ZONE, SITE, Batch, CountBatch, Ints, Keyed, Mask, Offsets, Rows, Stretch
from feeds.clock import Clock
from feeds.coverage import joined, seconds_between
from feeds.errors import FeedError
from feeds.feed import Changes, Controls
from feeds.limits import MAX_COUNT
from feeds.observation import Observation
from feeds.options import FeedOptions
from feeds.period_parts import PeriodParts
from feeds.periods import HOUR_SECONDS, to_seconds
from feeds.table import CountTable

_PERIODS_MISSED_WHEN_STALE = 2


class CountAggregator(Aggregator):
    metric = "count"

    def __init__(
        self, period: timedelta, options: FeedOptions, controls: Controls, stored: Mapping[str, bytes]
    ) -> None:
        super().__init__(CountTable(Clock(period, options.tz), COUNT_METRICS), options, controls, stored)
        self._is_first = True  # of this run's batches
        self._parts = PeriodParts(stored)

    def checkpoints(self) -> Changes:
        return super().checkpoints() | self._parts.checkpoints()

    def append(self, period: Observation) -> None:
        """A finished period that comes after all the others, and need not keep to the clock."""
        assert period.time and period.count is not None
        table, (start, offset) = self.table, to_seconds(period.time)
        self._learn_offsets(Offsets(*np.array([[start], [NO_ZONE if offset is None else offset], [1]])))
        table.append(start, round(period.hours * HOUR_SECONDS), np.array([period.count]))
        table.closed = table.begun = len(table.seconds)
        self.progress.arrivals.newest = self.progress.complete = start + table.seconds.item(-1)

    def _learn_offsets(self, offsets: Offsets) -> None:
        clock, newest = self.table.clock, self.progress.arrivals.newest
        is_late = newest is not None and (offsets.time < newest).any()
        if is_late and not (clock.zone or clock.zoneless or NO_ZONE in offsets.offset):
            self._relearn_offsets(offsets)
        else:
            super()._learn_offsets(offsets)

    def _relearn_offsets(self, offsets: Offsets) -> None:
        """Counts that come out of order may show that the clocks changed at another time than was supposed."""
        table, clock = self.table, self.table.clock
        whole = table.edges[:-1][table.seconds >= np.diff(table.edges)]
        anew = clock.relearned(whole, offsets)
        if not np.array_equal(anew.edges(table.edges.item(0), table.edges.item(-2))[:-1], table.edges[:-1]):
            raise FeedError(
                "these counts change their offset at another time than the earlier ones implied, which would move "
                "periods; name the zone with --tz, or all the files together, and use another state file"
            )
        if anew.changes != clock.changes:
            clock.changes = anew.changes
            table.touch(table.edges.item(0))

    def _add(self, batch: Batch, revision: Revision) -> None:
        table, arrivals = self.table, self.progress.arrivals
        if isinstance(batch, CountBatch) and batch.rows is not None:
            table.clock.timeless = batch.timeless
            self._take_in(batch, batch.rows)
            self._is_first = False
            if batch.clock:
                self._follow_callers_clock(*batch.clock)
                return
        known = np.flatnonzero(table.seconds[table.closed :]) + table.closed
        newest = table.edges.item(known[-1]) + table.seconds.item(known[-1]) if len(known) else arrivals.newest
        is_new = newest != arrivals.newest
        self._read_clock(batch, newest if is_new else None)
        if len(known):
            # Only the last period may yet be filled in, and only while time is left in it.
            table.begun = max(table.begun, int(known[-1]) + 1)
            table.closed = int(known[-1]) + (newest is not None and newest >= table.edges.item(known[-1] + 1))
        if self.present is not None and newest is not None:
            if is_new and len(known):
                arrivals.observe(min(table.edges.item(known[0] + 1), newest), self.present)
            arrivals.checked = self.present
            self.progress.blind = self._lasting_blindness(batch) or self._staleness(batch, self.present - newest)
        arrivals.newest = self.progress.complete = newest

    def _follow_callers_clock(self, now: int, closes: int) -> None:
        table, progress = self.table, self.progress
        if table.seconds.any():
            table.begun = max(table.begun, table.index_at(now - 1) + 1)
            table.closed = max(table.closed, table.index_at(closes))
            progress.arrivals.newest, progress.complete, progress.is_previewed = now, closes, False

    def _staleness(self, batch: Batch, age: int) -> str:
        if age >= _PERIODS_MISSED_WHEN_STALE * self.table.period.total_seconds() + self.progress.arrivals.lag:
            return STALE
        return PIPE_CLOSED if batch.ended and batch.piped and self._controls.follow else ""

    def _take_in(self, batch: CountBatch, rows: Rows) -> None:
        table, covered = self.table, joined(batch.covered, seam=0)
        bounds = [*(start, end - 1) for start, end in covered]
        bounds += [int(rows.time.min()), int(rows.time.max())] if len(rows.time) else []
        if not bounds:
            return
        self._lay_periods(min(bounds), max(bounds))
        first, stop = table.index_at(min(bounds)), table.index_at(max(bounds)) + 1
        seconds = np.zeros(len(rows.time), np.int64) if batch.seconds is None else batch.seconds
        rows = rows._replace(values=np.column_stack((rows.values[:, 0], seconds)))
        if batch.totals:
            self._replace_periods(rows, covered, first, stop, batch.revises)
        else:
            self._add_to_periods(rows, covered, first, stop)
        self._meet_keys(batch, _of_keys(rows))

    def _add_to_periods(self, rows: Rows, covered: list[Stretch], first: int, stop: int) -> None:
        table = self.table
        counts, seconds = _sums(rows, covered, table.edges[first : stop + 1])
        self._set_site(np.arange(first, stop), counts + table.site[first:stop, 0], seconds + table.seconds[first:stop])
        for index, own in self._by_period(_of_keys(rows)):
            table.set_block(index, self._added_to_block(index, own))

    def _replace_periods(self, rows: Rows, covered: list[Stretch], first: int, stop: int, revises: bool) -> None:
        table, edges = self.table, self.table.edges[first : stop + 1]
        rows, covered = self._parts.added_to(rows, covered, edges.item(0), edges.item(-1))
        counts, seconds = _sums(rows, covered, edges)
        taken = self._to_replace(first, counts, seconds, revises)
        periods = first + np.flatnonzero(taken)
        changed = self._set_site(periods, counts[taken], seconds[taken])
        if table.first_seen:  # where the site's count is now 0, no row will replace those of the keys
            for index in changed[table.site[changed, 0] == 0].tolist():
                table.set_block(index, Keyed.empty(1))
        for index, own in self._by_period(_of_keys(rows)):
            if taken[index - first]:
                table.set_block(index, Keyed.summed(own.key, own.values))
        table.begun = max(table.begun, stop if self.present is None else 0)  # its unknown periods are shown too
        self._parts.keep(rows, covered, table, periods)

    def _set_site(self, periods: Ints, counts: Ints, seconds: Ints) -> Ints:
        """Returns the periods that it changed."""
        table = self.table
        changed: Ints = periods[(counts != table.site[periods, 0]) | (seconds != table.seconds[periods])]
        table.site[periods, 0], table.seconds[periods] = counts, seconds
        if len(changed):
            table.touch(table.edges.item(changed[0]))
        return changed

    def _meet_keys(self, batch: CountBatch, keyed: Rows) -> None:
        table, (keys, firsts) = self.table, np.unique(keyed.key, return_index=True)
        self._name_keys(batch, keys)
        for key, time in zip(keys.tolist(), keyed.time[firsts].tolist(), strict=True):
            if time < table.first_seen.get(key, time + 1):
                table.first_seen[key] = time
                table.unsaved.keys.add(key)

    def _to_replace(self, first: int, counts: Ints, seconds: Ints, revises: bool) -> Mask:
        """The counts at hand are like one more export of the same site, so they must agree with the new ones."""
        table, stop = self.table, first + len(counts)
        old, known, was_known = table.site[first:stop, 0], seconds > 0, table.seconds[first:stop] > 0
        was_unfinished = ~np.append(table.seconds[first + 1 : stop + 1] > 0, False)[: len(counts)]
        # An export may begin or end within a period that is already known in full.
        lacking = table.seconds[first:stop] - seconds
        known &= (lacking <= 0) | (was_unfinished & np.append(False, known[:-1]))
        if not (self._is_first and (shared := known & was_known).any()):
            return known
        # Any export may end in an unfinished period, whose count gives way to a higher one.
        is_unfinished = ~np.append(known[1:], False)
        gives_way = shared & is_unfinished & (counts < old) & ~(revises & was_unfinished)
        conflicts = shared & (counts != old) & ~gives_way & ~((was_unfinished | (lacking < 0)) & (counts > old))
        # Analytics tools revise their last days. The same source, mostly unchanged, is taken to be such a revision.
        if conflicts.any() and not (revises and 2 * conflicts.sum() < shared.sum()):
            at = int(conflicts.argmax())
            raise FeedError(
                f"the source has {counts[at]} for {table.time(first + at)}, but {old[at]} is stored; "
                "use another state file (--sum adds up only the files named together, never the stored counts)"
            )
        if conflicts.any():
            self._controls.note(f"the source has been revised, so {conflicts.sum()} of the stored counts are too")
        taken: Mask = known & ~gives_way
        return taken


def _of_keys(rows: Rows) -> Rows:
    """The keys' rows, in order, without their seconds."""
    return rows._replace(values=rows.values[:, :1]).take(rows.key != SITE).in_order()


def _sums(rows: Rows, covered: list[Stretch], edges: Ints) -> tuple[Ints, Ints]:
    """The site's count in each period, and the seconds that it covers."""
    site = rows.take(rows.key == SITE)
    places, sums = edges.searchsorted(site.time, "right") - 1, np.zeros((2, len(edges) - 1), np.int64)
    if np.bincount(places, site.values[:, 0]).max(initial=0) > MAX_COUNT:
        raise FeedError(f"a period's count is past the limit of {MAX_COUNT:.0e}")
    for total, column in zip(sums, site.values.T, strict=True):
        np.add.at(total, places, column)
    return sums[0], np.maximum(sums[1], seconds_between(covered, edges))
