"""Finds the narrowest place that explains what a test has seen."""

from collections.abc import Collection
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy from scipy.special import bdtrc

from feeds.batch import DENIED, FAILED, LOG_TIME, SESSIONS, SITE, TIMED, dimension_of
from feeds.table import CountTable
from monitor.incidents.places import NEARLY_ALL, RESPONSE_TIME, VIEWS_EACH, lineage, parent_of
from monitor.incidents.state import FAILING, LOGINS, SLOW, State
from monitor.incidents.thresholds import slow_from

_MOST = 0.75  # of the harm, for one part to be blamed
# To blame a part where only some visitors are harmed, they must be this many, or this unlikely to be there by chance.
_ENOUGH, _CHANCE = 20.0, 0.01
_CLEAR_REST = 10.0  # visitors, for the parts beside a stricken one to be seen to do well
_MOST_HARM_EACH, _FEWEST_TIMED = 2.0, 5.0  # of slowness, at the worst place with that many visitors
_LEAST_REST = 0.25  # of the harm, and three visitors' worth, for it to be another fault than those already known


def locate(table: CountTable, state: State, test: int, key: int, start: int, known: Collection[int] = ()) -> int | None:
    """The place, or None if the `known` places account for it all. Its test crossed at `key`."""
    harm, visitors = _harm(state, test, start)

    def is_alike(part: int, whole: int) -> bool:
        """Whether the rest of the whole, known places aside, fares about as badly as that part of it."""
        holders = set(lineage(table, part))
        rest = [each for each in harm if each not in holders and _is_part(table, state, each, whole)]
        share = min(harm.get(part, 0.0) / max(visitors.get(part, 0.0), 1e-9), 1.0)
        told = [each for each in known if each in harm and not set(rest).isdisjoint(lineage(table, each))]
        elsewhere, others = (sum(of[key] for key in rest) - sum(of[key] for key in told) for of in (harm, visitors))
        return test != LOGINS and elsewhere >= 1.0 and elsewhere > (0.3 + 0.45 * share) * share * others

    def is_stricken(place: int) -> bool:
        return harm.get(place, 0.0) > NEARLY_ALL * visitors.get(place, 0.0)

    def is_all_stricken(whole: int) -> bool:
        """A very slow part can do more harm than the whole has visitors."""
        return test != SLOW and is_stricken(whole)

    def chance(part: int, parts: list[int]) -> float:
        """That it would hold so much of their harm, were that spread evenly over their visitors."""
        share = visitors[part] / sum(visitors[each] for each in parts) if test != LOGINS else 1.0
        return float(bdtrc(int(harm[part]) - 1, round(sum(harm[each] for each in parts)), share))

    place = key
    for part, whole in pairwise(lineage(table, key)):
        if is_all_stricken(whole) or is_alike(part, whole):
            place = whole
        elif is_stricken(part) and visitors.get(whole, 0.0) - visitors[part] >= _CLEAR_REST:
            break  # harm further afield is another fault
    inner = [each for each in known if place in lineage(table, each)]
    if inner and not is_all_stricken(place) and not any(is_alike(each, place) for each in inner if each != place):
        least = max(3.0, _LEAST_REST * harm.get(place, 0.0))
        for each, its_own in [(each, harm.get(each, 0.0)) for each in inner]:
            harm |= {above: max(harm[above] - its_own, 0.0) for above in lineage(table, each) if above in harm}
        if harm.get(place, 0.0) < least:
            return None
    while parts := [each for each in harm if _is_part(table, state, each, place)]:
        worst = max(parts, key=lambda each: (harm[each], table.keys[each].name))
        if harm[worst] < _MOST * max(harm.get(place, 0.0), sum(harm[each] for each in parts), 1.0):
            break
        if harm[worst] < _ENOUGH and not is_stricken(worst) and chance(worst, parts) > _CHANCE:
            break
        # A section's own page is in none of its parts.
        if is_alike(worst, place) or (dimension_of(place) == "section" and is_all_stricken(place)):
            break
        place = worst
    # A place that is nearly all of its parent goes by the parent's name.
    while place != SITE and _part_of_views(state, place, parent := parent_of(table, place)) >= NEARLY_ALL:
        place = parent
    return place


def _harm(state: State, test: int, start: int) -> tuple[dict[int, float], dict[int, float]]:
    """At each place since then: the visitors who were harmed, and all who might have been."""
    totals, places = state.recent.totals(start, state.now), state.places
    keys, counts = totals if test in (FAILING, LOGINS) else (places.keys, totals.of(places.keys))
    counts = counts.astype(float)
    harm: NDArray[Any]
    visitors: NDArray[Any]
    if test == FAILING:
        harm, visitors = counts[:, FAILED], counts[:, FAILED] + counts[:, SESSIONS]
    elif test == LOGINS:
        harm, visitors = counts[:, DENIED], np.full(len(keys), np.inf)
    elif test == SLOW:
        counts *= places.shares.exposure[RESPONSE_TIME, :, None] > 0
        # From halfway to slow, so that ordinary ups and downs are no harm.
        reach = (slow_from(places) - places.shares.mean[RESPONSE_TIME]) / 2
        visitors = counts[:, TIMED]
        harm = (counts[:, LOG_TIME] - (slow_from(places) - reach) * visitors) / reach
        # However slow the worst place is, its visitors must not outweigh many times as many elsewhere.
        worst = (harm / np.maximum(visitors, _FEWEST_TIMED)).max()
        harm /= max(worst / _MOST_HARM_EACH, 1.0)
    else:
        visitors = np.array([state.recent.usual(key, start, state.now)[0] for key in keys.tolist()])
        harm = visitors - counts[:, SESSIONS] - counts[:, FAILED]
    ids = keys.tolist()
    return dict(zip(ids, harm.clip(0).tolist(), strict=True)), dict(zip(ids, visitors.tolist(), strict=True))


def _is_part(table: CountTable, state: State, key: int, place: int) -> bool:
    """A section within a section counts only where it is followed."""
    if dimension_of(key) not in ("host", "section") or key not in table.keys or table.keys[key].parent != place:
        return False
    return dimension_of(place) != "section" or state.places.column(key) is not None


def _part_of_views(state: State, key: int, whole: int) -> float:
    places = state.places
    return places.part(key, whole) * places.usual(VIEWS_EACH, key) / max(places.usual(VIEWS_EACH, whole), 1e-9)
