"""Which hosts, sections and referrers are followed, and what is usual at each."""

from collections.abc import Iterator
from typing import Self

import numpy as np
from msgspec import Struct

from feeds.batch import (
    ACTIVE,
    DENIED,
    FAILED,
    LOG_TIME,
    MACHINES,
    PAGES,
    REQUESTS,
    SESSIONS,
    SITE,
    TIMED,
    Dimension,
    Ints,
    Keyed,
    Mask,
    dimension_of,
    have_dimension,
)
from feeds.periods import MINUTE_SECONDS, WEEK_SECONDS
from feeds.table import CountTable
from monitor.bayes.poisson import Floats
from monitor.model.shares import Shares

# What is learned of each place. The rates are for each minute.
(
    SHARE,  # its part of its parent's visitors
    FAILURE_SHARE,
    RESPONSE_TIME,
    VIEWS_EACH,  # for each visitor
    PEOPLES_SHARE,  # of the views that looked like people's at the time
    VISITOR_RATE,
    DENIED_RATE,
    MACHINE_RATE,
    REQUEST_RATE,
) = range(9)
_COUNTED = [SESSIONS, FAILED, LOG_TIME, ACTIVE, PAGES, SESSIONS, DENIED, MACHINES, REQUESTS]
_EXPOSED = [SESSIONS, SESSIONS, TIMED, SESSIONS, ACTIVE]

MOST_FOLLOWED: dict[Dimension, int] = {"host": 20, "section": 60, "referrer": 12}
NEARLY_ALL = 0.9
_MOSTLY = 0.7  # a section with this part of its host's visitors has its own sections followed
_LEAST_VISITORS = 5  # since places were last chosen, for a new one
_LEAST_HOST_SHARE = 0.01
_INCUMBENCY = 2.0  # a newcomer must be this much busier to take a followed place's room


def parent_of(table: CountTable, key: int) -> int:
    """A key with no name yet is taken to be the site's."""
    return table.keys[key].parent if key in table.keys else SITE


def lineage(table: CountTable, key: int) -> Iterator[int]:
    """The key, then each place that holds it, up to the site."""
    while key != SITE:
        yield key
        key = parent_of(table, key)
    yield SITE


class Places(Struct):
    keys: Ints  # in order of id, so the site is first
    parents: Ints  # as columns
    shares: Shares
    hours: Floats  # for how long each has been followed

    @classmethod
    def empty(cls) -> Self:
        return cls(np.array([SITE]), np.zeros(1, np.int64), Shares.empty(len(_COUNTED), 1), np.zeros(1))

    def column(self, key: int) -> int | None:
        column = int(self.keys.searchsorted(key))
        return column if column < len(self.keys) and self.keys.item(column) == key else None

    def are(self, dimension: Dimension) -> Mask:
        return have_dimension(self.keys, dimension)

    def usual(self, measure: int, key: int) -> float:
        column = self.column(key)
        return 0.0 if column is None else self.shares.mean.item(measure, column)

    def part(self, key: int, whole: int) -> float:
        """The usual visitors at one place, for each at another."""
        return self.usual(VISITOR_RATE, key) / max(self.usual(VISITOR_RATE, whole), 1e-9)

    def hosts(self) -> list[int]:
        """Those that need a model of their own: the site's will do for one that is nearly all of it."""
        rates = self.shares.mean[VISITOR_RATE]
        return list(self.keys[self.are("host") & (self.hours > 0) & (rates < NEARLY_ALL * rates[0])].tolist())

    def learn(self, counts: Ints, seconds: Ints, usable: Mask) -> None:
        """From counts by period, place and metric. `usable` is by period, measure and place."""
        values = counts.transpose(0, 2, 1).astype(float)
        exposure = np.full(usable.shape, seconds[:, None, None] / MINUTE_SECONDS)
        exposure[:, : len(_EXPOSED)] = values[:, _EXPOSED]
        exposure[:, SHARE] = values[:, SESSIONS, self.parents]
        exposure[:, FAILURE_SHARE] += values[:, FAILED]
        self.shares.learn(values[:, _COUNTED], exposure, np.exp(-seconds / WEEK_SECONDS), usable)

    def busiest(self, table: CountTable, lately: Keyed, minutes: float) -> set[int]:
        """Of those followed, and those in `lately`, which covers that many minutes."""
        # A login path may have no visitors, and still need its usual rate of failed logins.
        usual = _INCUMBENCY * self.shares.mean[[VISITOR_RATE, DENIED_RATE]].sum(axis=0)
        rates = dict(zip(self.keys.tolist(), usual.tolist(), strict=True))
        counts = lately.values[:, SESSIONS] + lately.values[:, DENIED]
        lately = lately.take(counts >= _LEAST_VISITORS)
        visitors = dict(zip(lately.key.tolist(), lately.values[:, SESSIONS].tolist(), strict=True))
        for key, count in zip(visitors, counts[counts >= _LEAST_VISITORS].tolist(), strict=True):
            if key not in rates and key in table.keys and dimension_of(key) in MOST_FOLLOWED:
                _, parent, *above = lineage(table, key)
                if dimension_of(parent) != "section" or visitors.get(parent, 0) >= _MOSTLY * visitors.get(above[0], 0):
                    rates[key] = count / minutes
        # By name where rates tie, since ids may differ from run to run.
        ranked = sorted(
            (key for key in rates if key in table.keys), key=lambda key: (-rates[key], table.keys[key].name)
        )
        least_host = _LEAST_HOST_SHARE * self.usual(VISITOR_RATE, SITE)
        ranked = [key for key in ranked if dimension_of(key) != "host" or rates[key] >= least_host]
        return {
            key
            for dimension, most in MOST_FOLLOWED.items()
            for key in [each for each in ranked if dimension_of(each) == dimension][:most]
        }

    def follow(self, table: CountTable, wanted: set[int]) -> Ints:
        """Follow just those, and the places that hold them. Returns each one's old column, or -1."""
        keys = sorted({SITE, *(each for key in wanted for each in lineage(table, key))})
        old = {key: column for column, key in enumerate(self.keys.tolist())}
        columns = np.array([old.get(key, -1) for key in keys])
        self.keys = np.array(keys)
        self.parents = self.keys.searchsorted([parent_of(table, key) for key in keys])
        self.shares, self.hours = self.shares.rearranged(columns), self.hours[columns] * (columns >= 0)
        return columns
