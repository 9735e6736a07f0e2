"""What each minute's counts are worth as evidence at each place, and how much of it raises or ends a case.

The evidence is a log likelihood ratio, in nats, of a fault against the usual. A flood's is a plain excess.
"""

import numpy as np

from feeds.batch import (
    ACTIVE,
    DENIED,
    ERRORS,
    FAILED,
    LOG_TIME,
    MACHINES,
    REQUESTS,
    SESSIONS,
    TIMED,
    Ints,
    dimension_of,
)
from monitor.bayes.poisson import Floats
from monitor.incidents.places import (
    DENIED_RATE,
    FAILURE_SHARE,
    MACHINE_RATE,
    RESPONSE_TIME,
    SHARE,
    VISITOR_RATE,
    Places,
)
from monitor.incidents.state import CRAWLING, FAILING, FALLING, LOGINS, SLOW, TESTS, State

_TABLE = {
    # The total that raises a case, and the fewest minutes that may reach it. The same to end one.
    # The hours that a place is followed before it is tested, and the highest record that counts.
    FAILING: (16.0, 1, 8.0, 5, 0, 1.0),
    FALLING: (18.0, 2, 8.0, 2, 0, 2.0),
    SLOW: (18.0, 3, 12.0, 5, 6, 2.0),
    LOGINS: (10.0, 5, 10.0, 10, 1, 2.0),
    CRAWLING: (20.0, 10, 20.0, 20, 24, 2.0),
}
_COLUMNS = np.array([_TABLE[test] for test in TESTS]).T[:, :, None]
_RAISE, _RAISE_MINUTES, _END, _END_MINUTES, _READY_HOURS, _HIGHEST_RECORD = _COLUMNS
_OVER_RECORD = 1.3  # a place that has come near its limit lately needs this much more than it reached

_MINUTES_AFTER_RELAPSE = 30  # the fewest that end a failure which has come back
_LEAST_FAILURE_SHARE = 0.005
_PRIOR_FAILURE_SHARES, _PRIOR_VISITORS = (0.01, 0.1), 20.0
_FADE = 0.5 / 60  # nats a minute, so that stray events days apart do not add up
_BUSY = 10.0  # visitors a minute; more prove no more, since doubt about the rate then outweighs chance
_GONE, _GONE_ELSEWHERE, _BACK = 6.0, 3.0, 2.5  # the missed visitors that one who comes makes up for
_SLOWER = 110.0  # three times, as log_time counts
_QUICK = 550.0  # a quarter of a second is never slow
_LEAST_TIME_VARIANCE = 70.0**2
REQUESTS_A_CLUMP = 10.0


def slow_from(places: Places) -> Floats:
    log_times: Floats = np.maximum(places.shares.mean[RESPONSE_TIME] + _SLOWER, _QUICK)
    return log_times


class Thresholds:
    """They hold until more is learned, or a case opens, changes or ends."""

    def __init__(self, state: State, strictness: float) -> None:
        places, cusums = state.places, state.cusums
        mean, variance, exposure = places.shares.mean, places.shares.variance, places.shares.exposure
        self._parents = places.parents
        self.open = is_open = np.zeros(cusums.total.shape, bool)
        # Each visitor is a trial, of the usual share of failures against a broken one. A busy place can show less.
        broken = 3.0 / mean[VISITOR_RATE].clip(5.0, 30.0)
        self._fade = np.full(len(broken), _FADE)
        for case in state.cases:
            if case.end is None and case.test is not None:
                is_open[case.test, column := places.column(case.key)] = True
                if dimension_of(case.key) == "section":  # it may never be asked for again
                    self._fade[column] += case.failure_rate / 2
                if case.test == FAILING:
                    broken[column] = min(case.failure_share or broken[column], 0.9)
        # Failures that have a case are no evidence about the places above it.
        self._nested: list[tuple[int, int]] = []
        for inner in np.flatnonzero(is_open[FAILING]).tolist():
            outer = inner
            while outer and (outer == inner or not is_open[FAILING, outer]):
                self._nested.append((outer := places.parents.item(outer), inner))
        # A part that is little known is taken to fail as often as its parent does, within reason.
        failures, visitors = places.shares.counts[FAILURE_SHARE], exposure[FAILURE_SHARE] + _PRIOR_VISITORS
        prior = (failures / visitors)[places.parents].clip(*_PRIOR_FAILURE_SHARES)
        prior[0] = _PRIOR_FAILURE_SHARES[0]
        usual = (failures + _PRIOR_VISITORS * prior) / visitors
        usual = np.minimum(np.maximum(usual, _LEAST_FAILURE_SHARE), 0.9)
        broken = np.maximum(broken, 1.0 - (1.0 - usual) ** 5)
        self._failed, self._served = np.log(broken / usual), np.log((1.0 - broken) / (1.0 - usual))

        # The site and its hosts miss visitors by the clock. Other places miss their share of their parent's.
        whole = places.are("host") | places.are("site")
        self._failures_came = whole | ~is_open[FALLING]  # those who find a section gone do not bring it back
        share = mean[SHARE] * ~whole
        scale = np.maximum(variance[SHARE] / np.maximum(share, 1e-9), mean[VISITOR_RATE] / _BUSY).clip(1.0) ** ~whole
        self._share, self._share_fade = share / scale, _FADE * ~(whole | is_open[FALLING])
        self._came = np.where(is_open[FALLING], _BACK, np.where(whole, _GONE, _GONE_ELSEWHERE)) / scale

        self._slow_from = slow_from(places)
        self._slowness = 2.0 * _SLOWER / np.maximum(variance[RESPONSE_TIME], _LEAST_TIME_VARIANCE)
        self._logins = np.maximum(10.0 * mean[DENIED_RATE], 5.0)
        self._machines = max(5.0 * mean.item(MACHINE_RATE, 0), 2.0)

        # A test runs once it knows enough, and a share's only learns its record for the rest of the first week.
        ready = (places.hours >= _READY_HOURS) & ~cusums.held
        ready[FALLING] &= whole | (places.hours >= 24)
        ready[SLOW] &= exposure[RESPONSE_TIME] >= 30
        plain = _RAISE * strictness
        raising = plain * np.maximum(_OVER_RECORD * np.minimum(cusums.record, _HIGHEST_RECORD), 1.0)
        raising[FALLING, ~whole & (places.hours < 168)] = np.inf
        self.limits = np.where(is_open, _END, raising)
        self.recorded = ~is_open / plain
        self._signs = np.where(is_open, -1.0, ready)
        self._most = np.where(is_open, _END / _END_MINUTES, plain / _RAISE_MINUTES) + 0.001
        for case in state.cases:
            if case.came_back and case.end is None:
                self._most[FAILING, places.column(case.key)] = _END.item(FAILING) / _MINUTES_AFTER_RELAPSE + 0.001

    def steps(self, counts: Floats, wholes: Ints, sure_rates: Floats, by_requests: bool) -> Floats:
        """From counts by metric, place and minute, to steps by test, place and minute.

        `sure_rates` has the visitors that are due in each minute at the `wholes`, which are the columns with models.
        """
        steps = np.zeros((*self.limits.shape, counts.shape[2]))
        served = np.maximum(counts[SESSIONS], counts[ACTIVE] > 0)
        failed = counts[FAILED]
        if self.open[FAILING].any():  # a client that goes on failing is not counted again, but keeps a case open
            failed = np.maximum(failed, (counts[ERRORS] > 0) & (served == 0) & self.open[FAILING, :, None])
        steps[FAILING] = self._failed[:, None] * failed + self._served[:, None] * served - self._fade[:, None]
        for outer, inner in self._nested:
            steps[FAILING, outer] -= self._failed[outer] * np.minimum(failed[inner], failed[outer])

        came = served + counts[FAILED] * self._failures_came[:, None]
        if by_requests:
            came[0] = np.ceil(counts[REQUESTS, 0] / REQUESTS_A_CLUMP)
        due = self._share[:, None] * counts[SESSIONS, self._parents] - self._share_fade[:, None]
        steps[FALLING] = due - self._came[:, None] * came
        steps[FALLING, wholes] = (steps[FALLING, wholes] + sure_rates) / np.maximum(sure_rates / _BUSY, 1.0)

        slowness = self._slowness[:, None] * (counts[LOG_TIME] - self._slow_from[:, None] * counts[TIMED])
        steps[SLOW] = np.maximum(slowness, -self._most[SLOW, :, None] * counts[TIMED]) - _FADE
        steps[LOGINS] = counts[DENIED] / self._logins[:, None] - 1.0
        steps[CRAWLING, 0] = counts[MACHINES, 0] / self._machines - 1.0
        steps *= self._signs[:, :, None]
        np.minimum(steps, self._most[:, :, None], out=steps)
        return steps
