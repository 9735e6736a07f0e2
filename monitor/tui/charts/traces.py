"""The numbers that a timeline draws. Their amount depends on the screen's width, not on the history's length."""

import math
from collections.abc import Sequence

import numpy as np

from monitor.bayes.poisson import Floats
from monitor.reading import Expectation
from monitor.tui.dashboard_state import DashboardState
from monitor.tui.history import Trace

_POOLED_HOURS = (*(minutes / 60 for minutes in (5, 10, 15, 30)), 1, 2, 3, 4, 6, 12, 24, 48, 168)
_FEWEST_POINTS = 170  # a week of hours is never pooled
_MOST_COMING = 48
_TALLEST = 2.0  # a count fits if it is at most that many times the busy hours'
_FEWEST_FOR_A_CEILING, _HANDFUL = 20, 5.0


def pool_size(state: DashboardState, span: int, dots: int) -> int:
    """How many periods share a point: a round length of time, so that the daily rhythm does not beat against it."""
    least = span / max(dots, _FEWEST_POINTS)
    if least <= 1:
        return 1
    hours = state.period_hours
    sizes = [round(size) for pool in _POOLED_HOURS if abs((size := pool / hours) - round(size)) < 1e-6]
    return next((size for size in sizes if size >= least), math.ceil(least / sizes[-1]) * sizes[-1])


def past_trace(state: DashboardState, window: range, pooled: int) -> Trace:
    history = state.history
    stop = min(window.stop, history.finished)
    # Pools are fixed to the first period, not to the window, so that they do not shimmer as it moves.
    edges = np.append(np.arange(window.start - window.start % pooled, stop, pooled), stop)
    past = history.averages(edges, state.period_hours)
    if pooled == 1 and state.level != history.level:
        for point in np.flatnonzero(np.isfinite(past.low)).tolist():
            reading = history[edges[point]].reading
            bounds = np.array(reading.forecast.interval(state.level), float)
            past.low[point], past.high[point] = bounds * state.period_hours / reading.hours
    return past


def usual_counts(state: DashboardState, past: Trace) -> Floats:
    """What incidents are judged against, and NaN outside them. The band cannot show it: it soon follows the counts."""
    during = np.zeros(len(past.positions), bool)
    if len(during):
        starts, ends = (state.history.seconds_at(past.positions + side) for side in (-0.5, 0.5))
        for each in state.overview.incidents:
            if each.overlaps(starts[0], ends[-1]) and state.bears_on_series(each):
                during |= (ends > each.start) & (starts < (each.end or np.inf))
    return np.where(during, past.usual, np.nan)


def running_trace(state: DashboardState, window: range) -> Trace:
    """At the pace so far, so that a part of a period does not look like a drop."""
    history = state.history
    indexes = [index for index in range(history.finished, len(history)) if index in window]
    paces = np.array([(history[i].count or 0) / history[i].hours * state.period_hours for i in indexes])
    return Trace(np.array([index + 0.5 for index in indexes]), paces, paces, paces, paces)


def coming_trace(periods: Sequence[Expectation], start: int, level: float) -> Trace:
    """The forecast for the periods from that index on. Of many short ones, a sample serves."""
    sample = list(enumerate(periods, start))[:: len(periods) // _MOST_COMING + 1]
    rows = [(index + 0.5, each.forecast.mean, *each.forecast.interval(level), np.nan) for index, each in sample]
    return Trace(*np.array(rows, float).reshape(-1, 5).T)


def ceiling(past: Trace, usual: Floats, running: Trace, coming: Trace) -> float:
    """The finished counts fit, unless a spike would flatten the rest. A band or a pace can stretch it only so far."""
    seen = np.nanmax(np.concatenate([past.seen, usual, [0.0]])) or np.max(running.seen, initial=0.0)
    if len(known := past.seen[np.isfinite(past.seen)]) >= _FEWEST_FOR_A_CEILING:
        busy = np.quantile(np.nan_to_num(np.fmax(past.seen, past.high)), 0.9)
        ordinary = max(busy, np.nanmax(np.append(past.usual, 0.0)), _HANDFUL)
        if seen > _TALLEST * ordinary:
            return float(max(known[known <= _TALLEST * ordinary].max(), 1.5 * ordinary))
    sure = max(seen, np.nanmax(np.append(past.low, 0.0)), 2.0)
    wanted = np.nanmax(np.concatenate([past.high, running.seen, coming.high, [seen]]))
    return float(min(wanted, 1.25 * sure))
