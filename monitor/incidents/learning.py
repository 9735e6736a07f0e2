"""Chooses the places to follow, and learns what is usual at them from the periods that no case has spoiled."""

from collections.abc import Callable

import numpy as np

from feeds.batch import LOG_METRICS, SESSIONS, SITE, UNKNOWN, Mask, dimension_of
from feeds.periods import DAY_SECONDS, HOUR_SECONDS
from feeds.table import CountTable
from monitor.incidents.cases import Cases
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
from monitor.incidents.state import CRAWLING, FAILING, FALLING, LOGINS, SLOW, Case, State

# What a case keeps from being learned. The first is what is learned afresh if it is accepted as usual.
_SPOILED = {
    FAILING: [FAILURE_SHARE, SHARE, VISITOR_RATE, VIEWS_EACH],
    FALLING: [SHARE, VISITOR_RATE],
    SLOW: [RESPONSE_TIME],
    LOGINS: [DENIED_RATE, REQUEST_RATE],
    CRAWLING: [MACHINE_RATE, REQUEST_RATE],
    None: [SHARE, VISITOR_RATE, VIEWS_EACH, PEOPLES_SHARE],
}
_EVERY = 12 * HOUR_SECONDS  # what is usual forgets over a week, so it hardly moves in this time
_MOST_PERIODS = 12  # that are learned from at once


class Learning:
    def __init__(self, table: CountTable, state: State, cases: Cases, is_planned: Callable[[int], bool]) -> None:
        self._table, self._state, self._cases, self._is_planned = table, state, cases, is_planned

    def is_known(self, index: int) -> bool:
        return bool(self._table.seconds.item(index)) and self._table.site.item(index, SESSIONS) != UNKNOWN

    def is_due(self, start: int, end: int) -> bool:
        """At the end of that period."""
        every = min(_EVERY, _MOST_PERIODS * int(self._table.period.total_seconds()))
        return self._is_first_day or start // every != end // every

    def learn(self, index: int) -> None:
        """From the periods since the last time, up to that one."""
        state, table = self._state, self._table
        first = max(table.index_at(state.learned), index - _MOST_PERIODS, 0)
        state.learned = end = table.edges.item(index + 1)
        periods = [each for each in range(first, index + 1) if self.is_known(each) and not self._is_planned(each)]
        if not periods:
            return
        if end - state.chosen >= (HOUR_SECONDS if self._is_first_day else _EVERY):
            self._choose(index)
        counts = np.array([table.keyed(each).of(state.places.keys) for each in periods])
        counts[:, 0] = table.site[periods, : len(LOG_METRICS)]
        state.places.learn(counts, table.seconds[periods], self._usable(periods))
        state.places.hours += table.seconds[periods].sum() / HOUR_SECONDS

    def accept(self, case: Case) -> None:
        """What the case has shown becomes usual."""
        state, places = self._state, self._state.places
        afresh = np.zeros(places.shares.counts.shape, bool)
        afresh[_SPOILED[case.test][0]] = self._cases.around(case.key)
        places.shares.forget(afresh)
        counts = state.recent.totals(case.start, state.now).of(places.keys)
        places.learn(counts[None], np.array([round(60 * state.recent.minutes(case.start, state.now))]), afresh[None])

    def follow(self, wanted: set[int]) -> None:
        """Just those places, and any with an open case."""
        state = self._state
        wanted |= {case.key for case in self._cases.open}
        state.cusums = state.cusums.rearranged(state.places.follow(self._table, wanted))
        state.recent.rings = {key: ring for key, ring in state.recent.rings.items() if key == SITE or key in wanted}

    @property
    def _is_first_day(self) -> bool:
        return self._state.places.hours.item(0) <= 24

    def _choose(self, index: int) -> None:
        state, table = self._state, self._table
        state.chosen = table.edges.item(index + 1)
        first = max(table.index_at(state.chosen - DAY_SECONDS), 0)
        busiest = state.places.busiest(
            table, table.totals(first, index + 1), table.seconds[first : index + 1].sum() / 60
        )
        self.follow({*busiest, *state.places.keys[state.cusums.total[FAILING] > 0].tolist()})

    def _usable(self, periods: list[int]) -> Mask:
        """By period, measure and place."""
        starts, ends = self._table.edges[periods], self._table.edges[1:][periods]
        usable = np.ones((len(periods), *self._state.places.shares.counts.shape), bool)
        for case in self._cases.since(starts.item(0)):
            during = (case.start < ends) & (starts < self._state.end_of(case))
            everywhere = case.test in (None, FALLING) and dimension_of(case.key) != "section"
            spoiled = self._cases.around(case.key) | everywhere
            for measure in _SPOILED[case.test]:
                usable[during, measure] &= ~spoiled
        return usable
