"""What is made of a chunk of requests."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np

from feeds.access_logs.groups import SCATTER, distinct
from feeds.batch import LOG_METRICS, SITE, Ints, Key, Mask, Rows, changes
from feeds.periods import MINUTE_SECONDS

type Amounts = Mapping[int, Ints | Mask]  # what each row adds, by the metric's place in LOG_METRICS


@dataclass
class Counted:
    """Its fields are those of a LogBatch."""

    rows: Rows
    visitors: Rows | None = None
    names: Callable[[Ints], Mapping[int, Key]] = lambda ids: {}
    addresses: Mapping[int, str] = field(default_factory=dict)
    machines: int = 0  # page views that were taken out for their client's behaviour


class Sums:
    """Gathers sums by minute and key. The table is filled just once, since most of its cells hold nothing."""

    def __init__(self) -> None:
        self._times: list[Ints] = []
        self._keys: list[Ints] = []
        self._added: list[tuple[Ints, Amounts]] = []

    def add(self, time: Ints, key: Ints | None, metrics: Amounts, seconds: int = MINUTE_SECONDS) -> None:
        """For the site, or else for each row's key where it has one."""
        time, before = time // seconds * seconds, sum(map(len, self._times))
        if key is None:
            starts = changes(time)
            firsts, cells = np.flatnonzero(starts), np.cumsum(starts) + (before - 1)
        else:
            firsts, cells = distinct(key ^ time * SCATTER)
            keyed = key.take(firsts) != SITE
            firsts, cells = firsts[keyed], np.where(keyed, np.cumsum(keyed) + (before - 1), -1).take(cells)
        self._times.append(time.take(firsts))
        self._keys.append(np.full(len(firsts), SITE) if key is None else key.take(firsts))
        self._added.append((cells, metrics))

    def rows(self) -> Rows:
        """In order of time."""
        time, key = np.concatenate(self._times), np.concatenate(self._keys)
        order, width = np.argsort(time, kind="stable"), len(LOG_METRICS)
        places = np.full(len(order) + 1, len(order) * width)  # the rows with no key share a spare one
        places[order] = np.arange(0, len(order) * width, width)
        values = np.zeros((len(order) + 1) * width, np.int32)
        for cells, metrics in self._added:
            starts = places.take(cells)
            for metric, added in metrics.items():
                if added.any():
                    np.add.at(values[metric:], starts, added.astype(np.int32))
        return Rows(time.take(order), key.take(order), values.reshape(-1, width)[:-1])
