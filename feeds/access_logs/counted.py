"""What is made of a chunk of requests."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np

from feeds.access_logs.groups import Groups, changes
from feeds.batch import LOG_METRICS, SITE, Ints, Key, Mask, Rows

Metrics = Mapping[int, Ints | Mask]  # what each row adds, by the metric's place in LOG_METRICS


@dataclass
class Counted:
    """Its fields are those of a LogBatch."""

    rows: Rows
    visitors: Rows | None = None
    names: Callable[[Ints], Mapping[int, Key]] = lambda ids: {}
    addresses: Mapping[int, str] = field(default_factory=dict)
    machines: int = 0  # page views that were taken out for their client's behaviour


def summed(time: Ints, key: Ints | None, metrics: Metrics, seconds: int = 60) -> Rows:
    """The sums by minute: for the site, or else for each row's key where it has one."""
    time = time // seconds * seconds
    if key is None:
        order, starts = np.arange(len(time)), changes(time)
    else:
        keyed = np.flatnonzero(key != SITE)
        order = keyed[Groups(key[keyed]).order]
        starts = changes(time[order]) | changes(key[order])
    firsts = order[np.flatnonzero(starts)]
    cells = np.full(len(time), len(firsts))  # the rows with no key share a spare one
    cells[order] = np.cumsum(starts) - 1
    values = np.zeros((len(firsts) + 1, len(LOG_METRICS)), np.int64)
    for metric, added in metrics.items():
        rows = np.flatnonzero(added != 0)
        np.add.at(values.reshape(-1), cells[rows] * len(LOG_METRICS) + metric, added[rows].astype(np.int64))
    return Rows(time[firsts], np.full(len(firsts), SITE) if key is None else key[firsts], values[:-1])
