"""The aggregator of access logs, whose lines add up, may come late, and are silent where there are none."""

from collections.abc import Mapping
from datetime import datetime, timedelta

import numpy as np

from feeds.aggregator import PIPE_CLOSED, STALE, Aggregator, Revision
from feeds.arrivals import DISORDER_SECONDS, LONGEST_STEP_SECONDS, STALE_SECONDS
from feeds.batch import (
    ERRORS,
    LOG_METRICS,
    REQUESTS,
    SITE,
    UNKNOWN,
    Batch,
    Ints,
    LogBatch,
    Rows,
    Stretch,
    have_dimension,
)
from feeds.busiest import Busiest
from feeds.clock import Clock
from feeds.coverage import SEAM_SECONDS, joined, seconds_between, within, without
from feeds.daylight import common_changes
from feeds.feed import Changes, Controls
from feeds.options import FeedOptions
from feeds.packing import pack_rows, unpack_rows
from feeds.periods import DAY_SECONDS, HOUR_SECONDS, MINUTE_SECONDS
from feeds.table import CountTable
from feeds.visitors import Visitors

_EVIDENCE = "aggregator/evidence"
_GRACE_SECONDS = 60  # after a period ends, before it closes
_LONGEST_QUIET_SECONDS = 366 * DAY_SECONDS  # between two lines that were read together; a longer gap is unknown
_LATEST_EVIDENCE_SECONDS = 900
_FEW_STRAGGLERS = 3
_CLOCK_SLACK_SECONDS = 120
_OPEN_PERIOD_SLACK = 20  # a key that is quiet so far may yet be among the busiest


class LogAggregator(Aggregator):
    def __init__(
        self, period: timedelta, options: FeedOptions, controls: Controls, stored: Mapping[str, bytes]
    ) -> None:
        super().__init__(CountTable(Clock(period, options.tz), LOG_METRICS), options, controls, stored)
        self._evidence = unpack_rows(stored[_EVIDENCE]) if _EVIDENCE in stored else Rows.empty(len(LOG_METRICS))
        self._visitors = Visitors(stored, must_be_exact=options.metric == "visitors" and not controls.follow)
        self._busiest = Busiest(self.table.totals)
        self._watching = False  # this run has seen the logs up to where the coverage ends, so nothing can be missed
        self._in_backlog = False
        self._was_live = False

    @property
    def metric(self) -> str:
        return self._options.metric

    def take_evidence(self, until: int) -> Rows:
        """The rows before that time that have not been taken yet, in order of time."""
        cut = int(self._evidence.time.searchsorted(until))
        taken, self._evidence = self._evidence.take(slice(cut)), self._evidence.take(slice(cut, None))
        return taken

    def checkpoints(self) -> Changes:
        return super().checkpoints() | {_EVIDENCE: pack_rows(self._evidence)} | self._visitors.checkpoints()

    def _add(self, batch: Batch, revision: Revision) -> None:
        batch = batch if isinstance(batch, LogBatch) else LogBatch(blind=batch.blind)
        # A pipe's backlog may take some seconds to follow a machine's waking.
        longest_step = MINUTE_SECONDS if batch.piped else LONGEST_STEP_SECONDS
        stragglers = self._are_stragglers(batch)
        if now := self._read_clock(batch, batch.lines and batch.lines[1], longest_step):
            self._follow_arrivals(batch, now, stragglers, revision)
        elif self._is_late(batch) and not stragglers and (self.progress.complete or 0) > self.heard_until:
            self._reopen(revision)
        if batch.lost or batch.blind:
            self._watching = False
        was_complete = self.progress.complete
        if batch.lines:
            self._cover_lines(batch, *batch.lines)
        if batch.caught_up and self.present is not None:
            self._cover_silence(batch, self.present)
        self._in_backlog = not batch.caught_up
        if batch.rows is not None and len(batch.rows.time):
            self._lay_periods(int(batch.rows.time.min()), int(batch.rows.time.max()))
        was_closed = self.table.closed
        self._close_periods(batch)
        self._count(batch, was_closed)
        if batch.rows is not None and self._controls.whole_site:
            self._keep_evidence(batch.rows.in_order(), was_complete, revision)

    def _follow_arrivals(self, batch: LogBatch, now: datetime, stragglers: bool, revision: Revision) -> None:
        """Learn how late the lines come, and take back a silence that they, or the clock, show to be none."""
        progress, arrivals = self.progress, self.progress.arrivals
        newest, checked = arrivals.newest, arrivals.checked
        if batch.lines and self.table.clock.zoneless and batch.lines[1] > (newest or 0) - 2 * HOUR_SECONDS:
            is_fresh = checked is not None and abs(self._on_data_clock(now) - checked) <= LONGEST_STEP_SECONDS
            ago = max(now.timestamp() - batch.written, 0) if batch.written else 0
            ahead = batch.lines[1] - (self._on_data_clock(now) - arrivals.shift - ago)
            shift = arrivals.shift
            arrivals.learn_shift(ahead, sure=is_fresh or batch.piped)
            checked = arrivals.checked = checked and checked + arrivals.shift - shift
        present = self.present = self._on_data_clock(now)
        learns = not (self._in_backlog or self.wall_clock.jumped or progress.blind or stragglers)
        progress.logs.observe(batch.lines_by_log, present, learns=learns)
        if newest is None or progress.complete is None:
            return
        went_back = checked is not None and present < checked - _CLOCK_SLACK_SECONDS
        if newest > present + 2 * HOUR_SECONDS and not went_back:
            newest = arrivals.newest = present  # a run that was not live could not tell a line dated in the future
        if learns and batch.lines and batch.lines[1] > newest:
            arrivals.observe(max(batch.lines[0], newest), present)
        was_ahead = present < progress.complete - _CLOCK_SLACK_SECONDS
        if (was_ahead or (self._is_late(batch) and not stragglers)) and progress.complete > self.heard_until:
            self._reopen(revision)
        elif went_back and progress.blind:
            revision.reopened = progress.complete

    def _is_late(self, batch: LogBatch) -> bool:
        """Whether its lines are of a time that has passed for silent."""
        newest, complete = self.progress.arrivals.newest, self.progress.complete
        if not batch.lines or newest is None or complete is None or batch.lines[1] <= newest:
            return False
        return max(batch.lines[0], newest) < complete - MINUTE_SECONDS

    def _are_stragglers(self, batch: LogBatch) -> bool:
        """Requests that hung in an outage are logged long after their times, and do not show the log to be late."""
        if not (batch.lines and batch.rows and batch.caught_up and self.progress.complete):
            return False
        requests, errors = batch.rows.values[batch.rows.key == SITE][:, [REQUESTS, ERRORS]].sum(axis=0).tolist()
        behind = self.progress.complete - batch.lines[1]
        is_few = requests < _FEW_STRAGGLERS and behind > _LATEST_EVIDENCE_SECONDS
        return bool(requests and (is_few or (errors == requests and behind > MINUTE_SECONDS)))

    @property
    def heard_until(self) -> int:
        """The end of the newest line's minute. Anything later rests on the clock alone, and may be taken back."""
        return -(-(self.progress.arrivals.newest or 0) // MINUTE_SECONDS) * MINUTE_SECONDS

    def _reopen(self, revision: Revision) -> None:
        table, progress = self.table, self.progress
        revision.reopened = progress.complete = time = self.heard_until
        progress.covered = within(progress.covered, -(1 << 62), time)
        table.closed = min(table.closed, max(table.index_at(time - _GRACE_SECONDS), 0))
        table.begun = table.index_at(time - 1) + 1
        self._measure(time, table.edges.item(-1))

    def _cover_lines(self, batch: LogBatch, first: int, end: int) -> None:
        progress, arrivals, present = self.progress, self.progress.arrivals, self.present
        if present is not None:  # a line dated in the future waits for its time, and moves nothing
            end = min(end, present + 1)
        if first >= end:
            return
        times = np.unique(np.append(batch.rows.time[batch.rows.key == SITE] if batch.rows else [], [first, end - 1]))
        times = times[(first <= times) & (times < end)].astype(np.int64)
        cuts = np.flatnonzero(np.diff(times) > _LONGEST_QUIET_SECONDS)
        stretches = list(zip([first, *times[cuts + 1].tolist()], [*(times[cuts] + 1).tolist(), end], strict=True))

        # The quiet between these lines and what is covered counts too, if the logs at hand reach across it.
        earliest, latest = batch.at_hand or (first, end)
        before = max((last for start, last in progress.covered if start <= first), default=None)
        if before is not None and not batch.lost and (self._watching or earliest <= before):
            quiet = first - min(before, arrivals.newest or before)
            longest = _LONGEST_QUIET_SECONDS if self._in_backlog else STALE_SECONDS
            if quiet <= (LONGEST_STEP_SECONDS if progress.blind else longest):
                stretches.append((before, first))
        after = min((start for start, _ in progress.covered if start >= end), default=None)
        if after is not None and after <= min(latest, end + STALE_SECONDS):
            stretches.append((end, after))
        self._cover(joined(stretches), times)
        if self.table.clock.zoneless and batch.repeated:
            doubled = common_changes(min(batch.repeated), max(batch.repeated) + 1, skipped=False)
            found = [(start, last) for start, last in doubled if any(start <= time < last for time in batch.repeated)]
            progress.doubled = joined([*progress.doubled, *found], seam=0)
            self._cover(found, times)
        if end >= (arrivals.newest or end):
            arrivals.newest, progress.blind = end, batch.blind and progress.blind
            self._watching |= batch.caught_up and not batch.blind

    def _cover_silence(self, batch: LogBatch, present: int) -> None:
        """No other line has been written by now, save those still on their way."""
        progress, arrivals = self.progress, self.progress.arrivals
        # Lines that were dated ahead of this machine's clock have come due.
        if len(due := self._evidence.time[self._evidence.time <= present]):
            arrivals.newest = max(arrivals.newest or 0, due.item(-1) + 1)
        if batch.lines:
            self.wall_clock.jumped = False
        if arrivals.newest is None or self._controls.stop.is_set():
            return
        arrivals.checked, age = present, present - arrivals.newest
        if batch.ended and batch.piped and self._controls.follow:
            is_current = age <= (STALE_SECONDS if self._was_live else LONGEST_STEP_SECONDS + arrivals.lag)
            progress.blind = PIPE_CLOSED if is_current else progress.blind
            return
        progress.blind = self._lasting_blindness(batch) or (STALE if age > STALE_SECONDS else "")
        if self.wall_clock.jumped and batch.piped:
            progress.blind = progress.blind or "no line has come through the pipe since this machine's clock jumped"
        else:
            self.wall_clock.jumped = False
        if progress.blind or batch.blind:
            return
        start, until = progress.covered[-1][1], arrivals.silent_until(present)
        if not self._watching:
            start = max(start, until - 1 if batch.lost or not batch.at_hand else batch.at_hand[0])
        self._watching = self._was_live = True
        if start < until:
            self._cover([(start, until)], np.zeros(0, np.int64))

    def _cover(self, stretches: list[Stretch], lines: Ints) -> None:
        progress = self.progress
        if not stretches:
            return
        first, end = stretches[0][0], stretches[-1][1]
        if self.table.clock.zoneless:
            # An empty hour that daylight saving skips somewhere may never have happened.
            for start, last in common_changes(first, end, skipped=True):
                has_lines = ((start <= lines) & (lines < last)).any()
                if not (has_lines or within(progress.covered, start, last)):
                    stretches = without(stretches, start, last)
        progress.covered = joined([*progress.covered, *stretches])
        self._lay_periods(first, end - 1)
        self._measure(first - SEAM_SECONDS, end + SEAM_SECONDS)

    def _measure(self, start: int, end: int) -> None:
        """Work out again how much of those periods is known."""
        table, progress = self.table, self.progress
        first = max(table.index_at(start), 0)
        edges = table.edges[first : table.index_at(end) + 2]
        seconds = seconds_between(progress.covered, edges) + seconds_between(progress.doubled, edges)
        table.seconds[first : first + len(seconds)] = seconds
        table.touch(table.edges.item(first))

    def _close_periods(self, batch: LogBatch) -> None:
        table, progress = self.table, self.progress
        if not progress.covered:
            return
        end = progress.covered[-1][1]
        is_all = batch.caught_up and (self.present is None or batch.ended)
        complete = end if is_all or end > (progress.arrivals.newest or end) else end - DISORDER_SECONDS
        if self.present is not None and not batch.ended:
            complete = min(complete, progress.logs.complete_until(self.present) or complete)
        complete -= complete % MINUTE_SECONDS
        progress.complete = complete = max(complete, progress.complete or complete)
        table.begun = max(table.begun, table.index_at(end - 1) + 1)
        table.closed = max(table.closed, table.index_at(complete - _GRACE_SECONDS))

    def _count(self, batch: LogBatch, was_closed: int) -> None:
        table, rows = self.table, batch.rows or Rows.empty(len(LOG_METRICS))
        if len((site := rows.take(rows.key == SITE)).time):
            places = table.edges.searchsorted(site.time, "right") - 1
            first, stop = int(places.min()), int(places.max()) + 1
            added = np.column_stack([np.bincount(places - first, column) for column in site.values.T]).astype(np.int64)
            old = table.site[first:stop, : len(LOG_METRICS)]
            old[:] = np.where(old == UNKNOWN, UNKNOWN, np.maximum(old + added, 0))
            table.touch(table.edges.item(first))
        if batch.visitors is not None:
            for index, own in self._by_period(batch.visitors):
                self._visitors.add(table, index, own)
        self._visitors.forget(table, self.progress.complete or 0)
        if not self._controls.whole_site:
            return
        by_period, kept = dict(self._by_period(rows)), []
        closing = (index for index in range(was_closed, table.closed) if table.edges.item(index) in table.blocks)
        for index in sorted({*by_period, *closing}):
            block = self._added_to_block(index, by_period[index]) if index in by_period else table.keyed(index)
            busiest = self._busiest.of(block, index)
            kept.append(busiest.key)
            table.set_block(
                index, busiest if index < table.closed else self._busiest.of(block, index, _OPEN_PERIOD_SLACK)
            )
        if by_period:
            self._name_keys(batch, np.unique(np.concatenate(kept)))

    def _keep_evidence(self, rows: Rows, was_complete: int | None, revision: Revision) -> None:
        """A line that comes a little late is evidence about the next minute. One that is much later only corrects."""
        wanted = ~have_dimension(rows.key, "page")
        if was_complete is not None and len(rows.time) and rows.time.item(0) < was_complete:
            revision.late = rows.take(rows.time < was_complete)
            wanted &= rows.time >= was_complete - _LATEST_EVIDENCE_SECONDS
            rows = Rows(np.maximum(rows.time, was_complete), rows.key, rows.values)
        rows = rows.take(wanted)
        self._evidence = Rows.joined([self._evidence, rows]).in_order() if len(self._evidence.time) else rows
