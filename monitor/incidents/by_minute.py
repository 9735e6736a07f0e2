"""Follows the site's places minute by minute, and opens, moves and ends their cases."""

from collections.abc import Callable, Collection
from typing import NamedTuple

import numpy as np

from feeds.batch import ACTIVE, ERRORS, FAILED, LOG_METRICS, SESSIONS, SITE, Mask, Rows, among, have_dimension
from feeds.periods import DAY_SECONDS, MINUTE_SECONDS
from feeds.table import CountTable
from monitor.bayes.poisson import Floats
from monitor.incidents.attribution import Attribution, is_share_test
from monitor.incidents.cases import RETIRED_AFTER, Cases
from monitor.incidents.incident import Incident
from monitor.incidents.learning import Learning
from monitor.incidents.places import VISITOR_RATE, parent_of
from monitor.incidents.recent import Due
from monitor.incidents.state import FAILING, FALLING, Case, Ending, State
from monitor.incidents.thresholds import Thresholds

_ACCEPTED_AFTER = 3 * DAY_SECONDS
_MOST_PLACES = 200
_LEAST_BROKEN = 0.1  # the share of failures that recovery is told from, however few there are
_LONGEST_RUN = 3 * DAY_SECONDS
_MOST_CELLS = 15_000  # of minutes by places; more would not fit the processor's cache


class Minutes(NamedTuple):
    """Up to an hour of them, within one period."""

    due: Due
    rows: Rows
    sure_rates: dict[int, float]  # visitors an hour, by key
    by_requests: bool  # the site's silence is judged by all its requests


class ByMinute:
    """Minutes wait until something depends on them, since several hours are judged about as quickly as one."""

    def __init__(
        self, table: CountTable, state: State, cases: Cases, strictness: float, is_planned: Callable[[int], bool]
    ) -> None:
        self._table, self._state, self._cases, self._strictness = table, state, cases, strictness
        self._is_planned = is_planned
        self._attribution = Attribution(table, state, cases)
        self._learning = Learning(table, state, cases, is_planned)
        self._limits: Thresholds | None = None
        self._waiting: list[Minutes] = []  # with no gap between them
        self._period_ends: list[int] = []  # among those

    def see(self, minutes: Minutes) -> None:
        if self._waiting and not self._can_join(minutes):
            self.catch_up()
        self._follow_failures(minutes.rows)
        self._state.recent.add(minutes.rows, minutes.due)
        self._waiting.append(minutes)

    def catch_up(self) -> None:
        """Judge the minutes that are waiting."""
        state, waiting, period_ends = self._state, self._waiting, self._period_ends
        if not waiting:
            return
        self._waiting, self._period_ends = [], []
        state.now, end = waiting[0].due.start, waiting[-1].due.end
        while state.now < end:
            # An open case is reviewed as each period ends.
            stop = next((time for time in period_ends if time > state.now and self._cases.open), end)
            self._run([each for each in waiting if state.now < each.due.end <= stop])
            if state.now in period_ends:
                self._review_cases()

    def close(self, index: int, accepted: Collection[int]) -> None:
        """`accepted` has the keys whose models have just ended an alert: for a fall that goes on, by taking it up."""
        state, learning, planned = self._state, self._learning, self._is_planned(index)
        start, end = self._table.edges[index : index + 2].tolist()
        is_due, is_known = learning.is_due(start, end), learning.is_known(index)
        may_wait = is_known and not (is_due or planned or self._cases.open or state.recent.is_bulky)
        if may_wait and self._waiting and self._waiting[-1].due.end == end:
            self._period_ends.append(end)
            return
        self.catch_up()
        state.now, self._limits = end, None
        if is_due:
            learning.learn(index)
        if planned:
            state.cusums.peak[:] = 0.0
        if start // DAY_SECONDS != end // DAY_SECONDS:
            state.cusums.end_day()
            state.cusums.total[(state.cusums.since < end - _LONGEST_RUN)] = 0.0
        for case in self._cases.open:
            if case.test == FALLING and case.is_old and case.key in accepted:
                self._end(case, "accepted")
        if is_known:
            self._review_cases()
        self.shrink(closing=True)

    def withdraw_refuted(self, late: Rows) -> list[Incident]:
        refuted = [case for case in self._cases.open if self._attribution.is_refuted(case, late)]
        withdrawn = [self._cases.withdraw(case) for case in refuted]
        for case in refuted:
            self._start_afresh(FALLING, case.key)
        return withdrawn

    def shrink(self, *, closing: bool) -> None:
        """Keep only the rows that a test or a case may yet ask for."""
        state = self._state
        times = [*(case.start, case.last) for case in self._cases.open if case.test is not None]
        marks = np.concatenate((state.cusums.since[state.cusums.total > 0], np.array(times, np.int64)))
        state.recent.forget(int(marks.min(initial=state.now)), state.now)
        if state.recent.is_bulky or not closing:
            suspects = state.places.keys[state.cusums.total[FAILING] > 0]
            state.recent.merge(marks, state.now, suspects, state.places.keys if closing else None)

    def _can_join(self, minutes: Minutes) -> bool:
        first, last = self._waiting[0], self._waiting[-1]
        cells = (minutes.due.end - first.due.start) // MINUTE_SECONDS * len(self._state.places.keys)
        return last.due.end == minutes.due.start and last.by_requests == minutes.by_requests and cells <= _MOST_CELLS

    def _run(self, parts: list[Minutes]) -> None:
        """From now up to their end, or else to the first minute in which a test reaches its limit."""
        state, start, keys = self._state, self._state.now, list(parts[0].sure_rates)
        limits = self._limits = self._limits or Thresholds(state, self._strictness)
        counts = self._counts(Rows.joined([each.rows for each in parts]), start, parts[-1].due.end)
        wholes = state.places.keys.searchsorted(keys)
        for key, column in zip(keys, wholes.tolist(), strict=True):
            state.recent.keep_minutes(key, start, counts[[SESSIONS, ACTIVE], column])
        steps = limits.steps(counts, wholes, self._sure_rates(parts, keys), parts[0].by_requests)
        state.now = start + MINUTE_SECONDS * state.cusums.run(start, steps, limits.limits, limits.recorded)
        for case in self._cases.open:
            if case.test is not None:
                case.last = state.cusums.since.item(case.test, self._column(case.key))
        if (crossed := state.cusums.total >= limits.limits).any():
            self._decide(crossed & limits.open, crossed & ~limits.open)
            self._limits = None

    def _sure_rates(self, parts: list[Minutes], keys: list[int]) -> Floats:
        """Visitors a minute, by key and minute."""
        # A cautious rate follows a fall down, which would pass for a recovery.
        fallen = [case.key for case in self._cases.open if case.test == FALLING]
        rates = [[max(each.sure_rates[key], each.due.rates[key] * (key in fallen)) for each in parts] for key in keys]
        minutes = [(each.due.end - max(each.due.start, self._state.now)) // MINUTE_SECONDS for each in parts]
        return np.repeat(np.array(rates) / 60.0, minutes, axis=1)

    def _counts(self, rows: Rows, start: int, end: int) -> Floats:
        """By metric, place and minute."""
        keys, minutes, metrics = self._state.places.keys, (end - start) // MINUTE_SECONDS, len(LOG_METRICS)
        rows = rows.take(among(rows.key, keys) & (rows.time >= start))
        columns = np.minimum(keys.searchsorted(rows.key), len(keys) - 1)
        cells, size = columns * minutes + (rows.time - start) // MINUTE_SECONDS, len(keys) * minutes
        values = rows.values * (keys[columns] == rows.key)[:, None]
        counts = np.bincount(
            (cells[:, None] + np.arange(0, metrics * size, size)).ravel(), values.ravel(), metrics * size
        )
        return counts.reshape(metrics, len(keys), minutes).astype(float, copy=False)

    def _decide(self, recovered: Mask, crossed: Mask) -> None:
        state, places = self._state, self._state.places
        for case in self._cases.open:
            if case.test is not None and recovered[case.test, column := self._column(case.key)]:
                share = case.failure_share
                self._measure_failures(case)
                if case.failure_share < 0.9 * share:  # fewer fail than was thought, so a run of successes proves less
                    state.cusums.total[case.test, column] //= share / case.failure_share
                else:
                    self._end(case, "recovered")
        crossings = [(test, places.keys.item(column)) for test, column in np.argwhere(crossed).tolist()]
        # The busiest first, so that a wide fault is not taken for several narrow ones.
        crossings.sort(key=lambda each: (each[0], -places.usual(VISITOR_RATE, each[1]), self._table.name(each[1])))
        for test, key in crossings:
            column = self._column(key)
            total, start = state.cusums.total.item(test, column), state.cusums.since.item(test, column)
            if total and test == FAILING and not self._attribution.are_several(key, start):
                state.cusums.total[test, column] = total * 3 // 4
            elif total:
                state.cusums.restart(test, column, state.now)
                self._raise(test, key, start)

    def _raise(self, test: int, key: int, start: int) -> None:
        state = self._state
        if found := self._attribution.case_for(test, key, start):
            case, parts = found
            self._measure_failures(case)
            self._learning.follow({*state.places.keys.tolist(), case.key})
            for each in (case, *parts):
                if each.test is not None:
                    state.cusums.restart(each.test, self._column(each.key), state.now)
            self._cases.begin(case, parts)

    def _review_cases(self) -> None:
        for case in self._cases.open:
            if case.test is not None:
                self._review(case)
                self._limits = None

    def _review(self, case: Case) -> None:
        """What has gone on for days becomes usual, unless it is an outage."""
        state, places, lasted = self._state, self._state.places, self._state.now - case.start
        counts = state.recent.totals(case.start, state.now).at(case.key)
        case.is_old = lasted >= DAY_SECONDS
        self._measure_failures(case)
        # Those who fail to pay were served the form first, so a minority of server errors may be all that matter.
        most_failing = _LEAST_BROKEN if 2 * counts[ERRORS] >= counts[FAILED] else 0.5
        if case.test == FALLING and not is_share_test(FALLING, case.key):
            # Its model accepts a lower level. Only a host's silence is ever given up on.
            if case.key != SITE and lasted >= RETIRED_AFTER:
                self._end(case, "retired")
                self._learning.follow({key for key in places.keys.tolist() if not self._cases.holds(case.key, key)})
        elif case.test == FAILING and self._attribution.has_narrowed(case):
            self._raise(FAILING, case.key, case.start)
        elif lasted >= _ACCEPTED_AFTER and case.failure_share <= most_failing:
            self._end(case, "accepted")
            self._learning.accept(case)

    def _measure_failures(self, case: Case) -> None:
        if case.test == FAILING:
            counts = self._state.recent.totals(case.start, case.last).at(case.key)
            failed, served = counts[FAILED], counts[SESSIONS]
            # The stretch was chosen for its failures, so the share is taken to be lower than it shows.
            fewest = failed - 1.5 * (failed * served / (failed + served + 1)) ** 0.5
            case.failure_share = max(fewest / (failed + served + 2), _LEAST_BROKEN)
            case.failure_rate = failed / ((case.last - case.start) / MINUTE_SECONDS + 30)

    def _end(self, case: Case, ending: Ending) -> None:
        assert case.test is not None
        self._cases.end(case, case.last if ending == "recovered" else self._state.now, ending)
        self._start_afresh(case.test, case.key)

    def _start_afresh(self, test: int, place: int) -> None:
        state, others = self._state, [each.key for each in self._cases.open if each.test == test]
        state.cusums.restart(test, self._cases.around(place) & ~np.isin(state.places.keys, others), state.now)
        state.cusums.held[:], self._limits = False, None

    def _follow_failures(self, rows: Rows) -> None:
        """A section is tested from its first failure, however new or quiet it is."""
        places, statuses = self._state.places, rows.key[have_dimension(rows.key, "status")]
        sections = dict.fromkeys(parent_of(self._table, key) for key in dict.fromkeys(statuses.tolist()))
        if new := [key for key in sections if places.column(key) is None][: max(_MOST_PLACES - len(places.keys), 0)]:
            self.catch_up()
            self._learning.follow({*places.keys.tolist(), *new})
            self._limits = None

    def _column(self, key: int) -> int:
        return int(self._state.places.keys.searchsorted(key))
