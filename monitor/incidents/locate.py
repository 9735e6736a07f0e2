"""Finds the narrowest place that explains what a test has seen."""

from collections.abc import Collection

import numpy as np

from feeds.batch import DENIED, FAILED, LOG_TIME, SESSIONS, SITE, TIMED, Ints, dimension_of
from feeds.table import CountTable
from monitor.incidents.limits import slow_from
from monitor.incidents.places import NEARLY_ALL, RESPONSE_TIME, lineage
from monitor.incidents.state import FAILING, FALLING, LOGINS, SLOW, State

_MOST = 0.75  # of the harm, for a part to be blamed while the rest works
_LEAST_REST = 0.25  # of the harm, and three visitors' worth, for it to be another fault than those already known


def locate(table: CountTable, state: State, test: int, key: int, start: int, known: Collection[int] = ()) -> int | None:
    """The place, or None if the `known` places account for it all. Its test crossed at `key`."""
    harm, stricken = _harm(state, test, start)
    parts: dict[int, list[int]] = {}
    for each in harm:
        if each != SITE and each in table.keys and dimension_of(each) in ("host", "section"):
            parts.setdefault(table.keys[each].parent, []).append(each)

    def spared(place: int) -> float:
        """The harm there that no known case explains."""
        return harm.get(place, 0.0) - sum(harm.get(each, 0.0) for each in known if place in lineage(table, each))

    place = key
    for above in lineage(table, key):
        place = above if above in stricken else place
    if place not in stricken and any(place in lineage(table, each) for each in known):
        if spared(place) < max(3.0, _LEAST_REST * harm.get(place, 0.0)):
            return None
        harm = {each: max(spared(each), 0.0) for each in harm}
    while place in parts:
        worst = max(parts[place], key=lambda each: (harm[each], table.keys[each].name))
        total = max(harm.get(place, 0.0), sum(harm[each] for each in parts[place]), 1e-9)
        if harm[worst] < (0.95 if place in stricken else _MOST) * total or not _is_worth_naming(table, state, worst):
            break
        place = worst
    # A place that is nearly all of its parent goes by the parent's name.
    while place != SITE and state.places.part(place, table.keys[place].parent) >= NEARLY_ALL:
        place = table.keys[place].parent
    return place


def _harm(state: State, test: int, start: int) -> tuple[dict[int, float], set[int]]:
    """The harm at each place since then, in visitors, and the places where nearly every visitor met it."""
    keys, counts = state.recent.totals(start, state.now)
    places = state.places
    if test == FAILING:
        harm, whole = counts[:, FAILED].astype(float), counts[:, FAILED] + counts[:, SESSIONS]
    elif test == LOGINS:
        harm, whole = counts[:, DENIED].astype(float), np.full(len(keys), np.inf)
    else:
        keys, counts = places.keys, state.recent.totals(start, state.now).of(places.keys)
        if test == SLOW:
            usual = places.shares.mean[RESPONSE_TIME]
            harm = (counts[:, LOG_TIME] - usual * counts[:, TIMED]) / (slow_from(places) - usual)
            whole = 1.5 * counts[:, TIMED]
        else:
            assert test == FALLING
            whole = np.array([state.recent.usual(key, start, state.now)[0] for key in keys.tolist()])
            harm = whole - counts[:, SESSIONS] - counts[:, FAILED]
    harmed = harm > 0
    stricken: Ints = keys[harmed & (harm >= NEARLY_ALL * whole)]
    return dict(zip(keys[harmed].tolist(), harm[harmed].tolist(), strict=True)), set(stricken.tolist())


def _is_worth_naming(table: CountTable, state: State, key: int) -> bool:
    return dimension_of(table.keys[key].parent) != "section" or state.places.column(key) is not None
