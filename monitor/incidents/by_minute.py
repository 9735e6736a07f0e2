"""Follows the site's places minute by minute, and opens, moves and ends their cases."""

import numpy as np

from feeds.batch import FAILED, LOG_METRICS, SESSIONS, SITE, UNKNOWN, Mask, Rows, dimension_of
from feeds.periods import DAY_SECONDS, HOUR_SECONDS, MINUTE_SECONDS
from feeds.table import CountTable
from monitor.bayes.poisson import Floats
from monitor.incidents.by_period import RETIRED_AFTER
from monitor.incidents.cases import Cases
from monitor.incidents.incident import Kind
from monitor.incidents.limits import HIGHEST_RECORD, Limits
from monitor.incidents.locate import locate
from monitor.incidents.places import (
    DENIED_RATE,
    FAILURE_SHARE,
    MACHINE_RATE,
    PEOPLES_SHARE,
    REQUEST_RATE,
    RESPONSE_TIME,
    SHARE,
    VIEWS_EACH,
    VISITOR_RATE,
)
from monitor.incidents.recent import Due
from monitor.incidents.state import CRAWLING, FAILING, FALLING, LOGINS, SLOW, Case, Ending, State

_KINDS: dict[int, Kind] = {FAILING: "failing", FALLING: "drop", SLOW: "slow", LOGINS: "flood", CRAWLING: "flood"}
# What a case keeps from being learned. The first is what is learned afresh if it is accepted as usual.
_SPOILED = {
    FAILING: [FAILURE_SHARE, SHARE, VISITOR_RATE, VIEWS_EACH],
    FALLING: [SHARE, VISITOR_RATE],
    SLOW: [RESPONSE_TIME],
    LOGINS: [DENIED_RATE, REQUEST_RATE],
    CRAWLING: [MACHINE_RATE, REQUEST_RATE],
    None: [SHARE, VISITOR_RATE, VIEWS_EACH, PEOPLES_SHARE],
}
_ACCEPTED_AFTER = 3 * DAY_SECONDS
_LONGEST_RUN = 3 * DAY_SECONDS
_CHOSEN_EVERY = 12 * HOUR_SECONDS  # and after every hour of the first day


class ByMinute:
    def __init__(self, table: CountTable, state: State, cases: Cases, strictness: float) -> None:
        self._table, self._state, self._cases, self._strictness = table, state, cases, strictness
        self._limits: Limits | None = None

    def see(self, due: Due, rows: Rows, sure_rates: dict[int, float], by_requests: bool) -> None:
        """Judge up to an hour of minutes."""
        state, start = self._state, due.start
        state.recent.add(rows, due)
        while start < due.end:
            if not self._limits:
                sure = np.array([sure_rates.get(key, 0.0) for key in state.places.keys.tolist()]) / 60.0
                self._limits = Limits(state, sure, self._strictness, by_requests)
            limits = self._limits
            steps = limits.steps(self._counts(rows, start, due.end))
            state.now = start = start + MINUTE_SECONDS * state.cusums.run(start, steps, limits.limits, limits.recorded)
            for case in self._cases.open:
                if case.test is not None:
                    case.last = state.cusums.since.item(case.test, self._column(case.key))
            if (crossed := state.cusums.total >= limits.limits).any():
                self._decide(crossed & limits.open, crossed & ~limits.open)
                self._limits = None

    def close(self, index: int, planned: bool) -> None:
        state, table = self._state, self._table
        start, end = table.edges[index : index + 2].tolist()
        site = table.site[index, : len(LOG_METRICS)]
        known = table.seconds.item(index) and site.item(SESSIONS) != UNKNOWN
        if known and not planned:
            if end - state.chosen >= (_CHOSEN_EVERY if state.places.hours.item(0) > 24 else HOUR_SECONDS):
                first = max(table.index_at(end - DAY_SECONDS), 0)
                lately = table.totals(first, index + 1)
                self._follow(state.places.busiest(table, lately, table.seconds[first : index + 1].sum() / 60))
                state.chosen = end
            state.places.learn(table.keyed(index), site, table.seconds.item(index), self._usable(start))
        if planned:
            state.cusums.peak[:] = 0.0
        if start // DAY_SECONDS != end // DAY_SECONDS:
            state.cusums.end_day(HIGHEST_RECORD)
            state.cusums.total[(state.cusums.since < end - _LONGEST_RUN)] = 0.0
        for case in self._cases.open:
            if known and case.test is not None and (ending := self._has_lasted(case)):
                self._end(case, ending)
        self._limits = None

    def shrink(self, *, closing: bool) -> None:
        """Keep only the rows that a test or a case may yet ask for."""
        state = self._state
        times = [time for case in self._cases.open if case.test is not None for time in (case.start, case.last)]
        marks = np.concatenate((state.cusums.since[state.cusums.total > 0], np.array(times, np.int64)))
        state.recent.shrink(marks, state.now, state.places.keys if closing else None)

    def _counts(self, rows: Rows, start: int, end: int) -> Floats:
        """By metric, minute and place."""
        keys = self._state.places.keys
        columns = np.minimum(keys.searchsorted(rows.key), len(keys) - 1)
        wanted = (keys[columns] == rows.key) & (rows.time >= start)
        cells = ((rows.time - start) // MINUTE_SECONDS * len(keys) + columns)[wanted]
        size, metrics = (end - start) // MINUTE_SECONDS * len(keys), len(LOG_METRICS)
        cells = cells[:, None] + np.arange(0, metrics * size, size)
        counts = np.bincount(cells.ravel(), rows.values[wanted].ravel(), metrics * size)
        return counts.reshape(metrics, -1, len(keys)).astype(float, copy=False)

    def _decide(self, recovered: Mask, crossed: Mask) -> None:
        state, keys = self._state, self._state.places.keys.tolist()
        for case in self._cases.open:
            if case.test is not None and recovered[case.test, self._column(case.key)]:
                self._end(case, "recovered")
        # The busiest first, so that a wide fault is not taken for several narrow ones.
        crossings = [(test, keys[column]) for test, column in np.argwhere(crossed).tolist()]
        crossings.sort(
            key=lambda each: (each[0], -state.places.usual(VISITOR_RATE, each[1]), self._table.name(each[1]))
        )
        for test, key in crossings:
            if state.cusums.total.item(test, self._column(key)):
                self._raise(test, key, state.cusums.since.item(test, self._column(key)))

    def _raise(self, test: int, key: int, start: int) -> None:
        state, cases = self._state, self._cases
        state.cusums.restart(test, self._column(key), state.now)
        is_share = test == FALLING and dimension_of(key) not in ("site", "host")
        same = [case for case in cases.open if case.test == test]
        if is_share and not self._is_missing(key, start):
            return
        if wider := next((case for case in same if cases.holds(case.key, key)), None):
            place = None if test == FALLING else locate(self._table, state, test, wider.key, wider.start)
            if place is None or place == wider.key or not cases.holds(wider.key, place):
                state.cusums.held[test, self._column(key)] = True
                return
        elif test == FALLING and self._is_explained(key, start):
            state.cusums.held[test, self._column(key)] = True
            return
        elif is_share or test == CRAWLING:
            place = key
        elif (place := locate(self._table, state, test, key, start, [case.key for case in same])) is None:
            return
        if any(case.key == place for case in same):
            return
        parts = [case for case in same if cases.related(case.key, place)]
        if test in (FAILING, FALLING):
            # A model may have been first to see it, and a quiet place's failures may be slower to show than its fall.
            falls = [case for case in cases.open if case.kind in ("drop", "silence") and case not in parts]
            parts += [
                case for case in falls if cases.related(case.key, place) and self._is_same_fall(case, place, start)
            ]
        start = min([start, *(case.start for case in parts if case.test == test)])
        self._follow({*state.places.keys.tolist(), place})
        for each in {place, *(case.key for case in parts if case.test is not None)}:
            for part_test in {test, *(case.test for case in parts if case.key == each and case.test is not None)}:
                state.cusums.restart(part_test, self._column(each), state.now)
        cases.begin(Case(kind=_KINDS[test], key=place, test=test, start=start, raised=state.now, last=state.now), parts)

    def _is_same_fall(self, case: Case, place: int, start: int) -> bool:
        if self._cases.holds(place, case.key):
            return case.start >= start - self._table.period.total_seconds() or place == case.key
        places = self._state.places
        return places.usual(VISITOR_RATE, place) * 3 > places.usual(VISITOR_RATE, case.key) and case.test is None

    def _is_explained(self, key: int, start: int) -> bool:
        """Whether a case of another test, or at another kind of place, accounts for this place's missing visitors."""
        places = self._state.places
        for case in self._cases.since(start):
            if case.test == FAILING and self._cases.holds(case.key, key):
                return True
            crosswise = (dimension_of(case.key) == "referrer") != (dimension_of(key) == "referrer")
            if case.test in (FAILING, FALLING) and (crosswise or self._cases.related(case.key, key)):
                large = places.usual(VISITOR_RATE, case.key) >= 0.7 * places.usual(VISITOR_RATE, key)
                if large and case.end is None and (case.test == FAILING or crosswise):
                    return True
        return False

    def _is_missing(self, key: int, start: int) -> bool:
        """Whether its visitors are few by the clock too: a crowd elsewhere also lowers its share."""
        state = self._state
        due = state.usual_visitors(self._table, key, start, state.now)[0]
        came = state.recent.totals(start, state.now).of(np.array([key]))[0]
        return bool(due - 2.0 * (came[SESSIONS] + came[FAILED]) > 9.0)

    def _has_lasted(self, case: Case) -> Ending | None:
        """How a case that has gone on for days ends. The site's outage, and a place that fails most of its visitors, are never usual."""
        state, lasted = self._state, self._state.now - case.start
        if lasted < _ACCEPTED_AFTER:
            return None
        keys, counts = state.recent.totals(case.start, state.now)
        if case.test == FALLING and dimension_of(case.key) in ("site", "host"):
            if counts[keys == case.key, SESSIONS].sum() > 0.05 * state.recent.usual(case.key, case.start, state.now)[0]:
                return "accepted"
            return "retired" if case.key != SITE and lasted >= RETIRED_AFTER else None
        if case.test == FAILING:
            return (
                "accepted"
                if counts[keys == case.key, FAILED].sum() < counts[keys == case.key, SESSIONS].sum()
                else None
            )
        return "accepted"

    def _end(self, case: Case, ending: Ending) -> None:
        state, cusums = self._state, self._state.cusums
        assert case.test is not None
        if ending != "recovered":
            case.last = state.now
        self._cases.end(case, case.last, ending)
        related = np.array([self._cases.related(case.key, key) for key in state.places.keys.tolist()])
        others = {each.key for each in self._cases.open if each.test == case.test}
        cusums.restart(case.test, related & ~np.isin(state.places.keys, list(others)), state.now)
        cusums.held[:] = False
        if ending != "recovered":
            state.places.shares.forget(_SPOILED[case.test][0], related)
            state.places.hours[related & (state.places.keys == case.key)] = 0.0

    def _usable(self, start: int) -> Mask:
        places = self._state.places
        usable = np.ones(places.shares.counts.shape, bool)
        for case in self._cases.since(start):
            everywhere = case.test in (None, FALLING) and dimension_of(case.key) != "section"
            related = [everywhere or self._cases.related(case.key, key) for key in places.keys.tolist()]
            usable[np.ix_(_SPOILED[case.test], related)] = False
        return usable

    def _follow(self, wanted: set[int]) -> None:
        state = self._state
        wanted |= {SITE, *(case.key for case in self._cases.open)}
        if wanted != set(state.places.keys.tolist()):
            state.cusums = state.cusums.rearranged(state.places.follow(self._table, wanted))

    def _column(self, key: int) -> int:
        return int(self._state.places.keys.searchsorted(key))
