"""What an incident cost, in page views, with a 95% interval."""

import math
from typing import NamedTuple

from monitor.incidents.places import PEOPLES_SHARE, VIEWS_EACH, Places

_Z = 1.96
_PERSISTENCE = 0.5  # the part of a rate's variance that one period shares with the next
_UNSEEN = 0.5  # of a count's variance: some who fail would have had no page, and some come again unseen
_VIEWS_DOUBT = 0.1  # relative; the views for each visitor differ by the hour


class Cost(NamedTuple):
    observed: int
    usual: float
    low: float  # the bounds of what would have come
    high: float


class Visit(NamedTuple):
    """The page views that one visitor makes at a place."""

    mean: float = 1.0
    variance: float = 0.0

    @classmethod
    def at(cls, places: Places, key: int) -> Visit:
        column = places.column(key) or 0
        mean = max(places.shares.mean.item(VIEWS_EACH, column), 1.0)
        people = places.shares.mean.item(PEOPLES_SHARE, column) or 1.0
        return cls(mean * people, places.shares.variance.item(VIEWS_EACH, column))


def against_usual(observed: int, visitors: float, excess: float, periods: float, visit: Visit) -> Cost:
    """`visitors` were due, at a rate whose variance in one period is `excess` times its square."""
    usual = visitors * visit.mean
    excess *= _PERSISTENCE + (1.0 - _PERSISTENCE) / max(periods, 1.0)
    variance = visitors * (visit.mean**2 + visit.variance) + excess * usual**2
    return Cost(observed, usual, *_bounds(usual, variance))


def of_failures(observed: int, failed: int, errors: int | None, visit: Visit) -> Cost:
    """The log shows who came, so it is mostly the length of their visits that is in doubt.

    Where many were served too, `errors` is how many requests failed, since those who tried again lost only that many.
    """
    whole_visits = failed * visit.mean
    fewest = whole_visits if errors is None else min(max(errors, failed), whole_visits)
    chance = failed * (visit.variance + _UNSEEN * visit.mean**2)
    low = _bounds(fewest, chance + (_VIEWS_DOUBT * fewest) ** 2)[0]
    high = _bounds(whole_visits, chance + (_VIEWS_DOUBT * whole_visits) ** 2)[1]
    return Cost(observed, observed + (fewest + whole_visits) / 2, observed + low, observed + high)


def _bounds(mean: float, variance: float) -> tuple[float, float]:
    """Of a Gamma distribution, by Wilson and Hilferty's cube root."""
    spread = min(variance / max(mean, 1e-9) ** 2 / 9.0, 0.25)
    low, high = (mean * max(1.0 - spread + z * math.sqrt(spread), 0.0) ** 3 for z in (-_Z, _Z))
    return low, high
