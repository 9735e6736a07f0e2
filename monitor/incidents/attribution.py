"""Decides whether what a test has seen is a new fault, a part of an open case, or explained by one."""

import numpy as np

from feeds.batch import ERRORS, FAILED, REQUESTS, SESSIONS, SITE, Rows, dimension_of
from feeds.periods import HOUR_SECONDS, MINUTE_SECONDS
from feeds.table import CountTable
from monitor.incidents.cases import Cases
from monitor.incidents.incident import Kind
from monitor.incidents.locate import locate
from monitor.incidents.places import lineage
from monitor.incidents.state import CRAWLING, FAILING, FALLING, LOGINS, SLOW, Case, State

_KINDS: dict[int, Kind] = {FAILING: "failing", FALLING: "drop", SLOW: "slow", LOGINS: "flood", CRAWLING: "flood"}
_LONGEST_FALL = 12 * HOUR_SECONDS  # a place whose absence takes longer to show is too quiet to be steady
_SAME_ONSET = 15 * MINUTE_SECONDS
_FEWEST_LATE = 3  # visitors; as many may just have waited long for an answer


class Attribution:
    def __init__(self, table: CountTable, state: State, cases: Cases) -> None:
        self._table, self._state, self._cases = table, state, cases

    def case_for(self, test: int, key: int, start: int) -> tuple[Case, list[Case]] | None:
        """A test has crossed its limit. Gives the case to open, and the open ones that go on as part of it."""
        table, state, cases = self._table, self._state, self._cases
        is_share = is_share_test(test, key)
        same = [case for case in cases.open if case.test == test]
        if wider := next((case for each in lineage(table, key) for case in same if case.key == each), None):
            # It may yet prove to be narrower, until it has had an hour, at a place with many visitors.
            is_settled = is_share or state.now - wider.raised >= HOUR_SECONDS > 6 * (state.now - start)
            state.cusums.held[test, state.places.column(key)] = is_settled and key != wider.key
            place = None if is_settled else locate(table, state, test, wider.key, wider.start)
        elif test == FALLING and self._is_due_to_failures(key, start):
            place = None  # it is tested again, since a server that fails may yet stop altogether
        elif test == FALLING and self._is_due_to_a_fall(key, start):
            state.cusums.held[test, state.places.column(key)], place = True, None
        elif is_share or test == CRAWLING:
            place = key if test == CRAWLING or self._is_missing(key, start) else None
        else:
            place = locate(table, state, test, key, start, [case.key for case in same])
        if place is None or any(case.key == place or (not wider and cases.holds(case.key, place)) for case in same):
            return None
        parts = [case for case in same if case is wider or self._is_part(case, place, start)]
        start = min([start, *(case.start for case in parts)])
        if test in (FAILING, FALLING):
            falls = [case for case in cases.open if case not in parts and self._is_same_fall(case, place, start)]
            # A fall that was raised before the failures began is not explained by them.
            parts += [case for case in falls if test == FALLING or case.test is None or case.raised > start]
        case = Case(kind=_KINDS[test], key=place, test=test, start=start, raised=state.now, last=state.now)
        lately = cases.since(start - HOUR_SECONDS) if test == FAILING else ()
        case.came_back = any(each.test == FAILING and each.key == place and each.end for each in lately)
        return case, parts

    def are_several(self, key: int, start: int) -> bool:
        """Whether more than one client has failed. One counts again only after an hour."""
        time, keys, counts = self._state.recent.between(start, self._state.now)
        times = np.sort(np.repeat(time[keys == key], counts[keys == key, FAILED].clip(0, 2)))
        return bool((np.diff(times) < HOUR_SECONDS).any())

    def _is_part(self, case: Case, place: int, start: int) -> bool:
        """A narrower case of the same test is this fault too, unless the rest did well for most of its time."""
        if case.test is None or not self._cases.holds(place, case.key):
            return False
        if case.start >= start - _SAME_ONSET or is_share_test(case.test, case.key):
            return case.start >= start - _SAME_ONSET
        return locate(self._table, self._state, case.test, case.key, case.start) != case.key

    def _is_same_fall(self, case: Case, place: int, start: int) -> bool:
        """Whether it is this fault, seen first by a model, or as missing visitors."""
        slack = 2 * max(self._table.period.total_seconds(), HOUR_SECONDS) if case.test is None else _SAME_ONSET
        if case.kind not in ("drop", "silence") or case.start < start - slack:
            return False
        is_much_of_it = self._cases.holds(case.key, place) and self._state.places.part(place, case.key) > 0.25
        return self._cases.holds(place, case.key) or (is_much_of_it and case.test is None)

    def _is_due_to_failures(self, key: int, start: int) -> bool:
        """Whether failures that have gone on meanwhile account for this place's missing visitors."""
        for case in self._large_cases(FAILING, key):
            if _are_crosswise(case.key, key) or self._cases.related(case.key, key):
                counts = self._state.recent.totals(start, self._state.now).at(case.key)
                if counts[FAILED] + counts[ERRORS] > 2:
                    return True
        return False

    def _is_due_to_a_fall(self, key: int, start: int) -> bool:
        """At another kind of place."""
        cases = self._large_cases(FALLING, key) if key != SITE else []
        return any(_are_crosswise(case.key, key) and case.start > start - HOUR_SECONDS for case in cases)

    def _large_cases(self, test: int, key: int) -> list[Case]:
        """The open ones at places with most of this one's visitors, or more."""
        return [
            case for case in self._cases.open if case.test == test and self._state.places.part(case.key, key) >= 0.7
        ]

    def _is_missing(self, key: int, start: int) -> bool:
        """Whether its visitors are few by the clock too: a crowd elsewhere also lowers its share."""
        state = self._state
        due = state.usual_visitors(self._table, key, start, state.now)[0]
        came = state.recent.totals(start, state.now).at(key)
        return bool(due - 4.0 * (came[SESSIONS] + came[FAILED]) > 10.0) and state.now - start <= _LONGEST_FALL

    def is_refuted(self, case: Case, late: Rows) -> bool:
        """Whether it is a fall, and lines that came late have most of what it was missing."""
        if case.kind not in ("drop", "silence"):
            return False
        state, late = self._state, late.between(case.start, self._state.now)
        missing, column = case.usual - case.observed, REQUESTS if case.metric == "requests" else SESSIONS
        if case.test == FALLING:
            due = state.usual_visitors(self._table, case.key, case.start, state.now)[0]
            missing = due - state.recent.totals(case.start, state.now).at(case.key)[SESSIONS]
        return bool(late.values[late.key == case.key, column].sum() > max(missing / 2, _FEWEST_LATE))

    def has_narrowed(self, case: Case) -> bool:
        """What is left of a wide failure may in time be nearly all of it."""
        place = locate(self._table, self._state, FAILING, case.key, case.start)
        return place is not None and place != case.key and self._cases.holds(case.key, place)


def is_share_test(test: int | None, key: int) -> bool:
    """Whether it looks for a fall in a share of the parent's visitors."""
    return test == FALLING and dimension_of(key) not in ("site", "host")


def _are_crosswise(one: int, other: int) -> bool:
    """A referrer's visitors are spread over the hosts and sections."""
    return (dimension_of(one) == "referrer") != (dimension_of(other) == "referrer")
