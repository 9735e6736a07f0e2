"""Made-up visits and counts, summed as the feeds would, and a judge to take through them."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd

from feeds.batch import COUNT_METRICS, DIMENSIONS, LOG_METRICS, SITE, Key, Keyed, Rows, key_id
from feeds.clock import Clock
from feeds.table import CountTable
from monitor.incidents.judge import Judge
from monitor.incidents.log import IncidentLog
from monitor.models import ModelOptions, Models

START = int(datetime(2026, 4, 6, tzinfo=UTC).timestamp())
MINUTE, HOUR, DAY = 60, 3600, 86400
AT = START + 9 * DAY + 14 * HOUR + 32 * MINUTE  # when faults begin
PLACES = {
    ("shop.example", "/"): 25,
    ("shop.example", "/products"): 30,
    ("shop.example", "/search"): 10,
    ("shop.example", "/checkout"): 10,
    ("docs.example", "/"): 5,
    ("docs.example", "/guide"): 20,
}


def visits(per_hour=200, days=10, seed=0, start=START, **fixed):
    """A row for each visitor, who views a few pages of one section within a minute."""
    rng = np.random.default_rng(seed)
    time = np.sort(rng.integers(start, start + round(days * DAY), rng.poisson(per_hour * 24 * days)))
    place = np.array(list(PLACES))[rng.choice(len(PLACES), len(time), p=np.array(list(PLACES.values())) / 100)]
    table = pd.DataFrame({"time": time, "host": place[:, 0], "section": place[:, 1], "agent": ""})
    table["referrer"] = rng.choice(["", "search.example"], len(time), p=[0.7, 0.3])
    table["status"] = rng.choice([200, 500], len(time), p=[0.998, 0.002])
    table["views"], table["took"] = rng.geometric(1 / 3, len(time)), rng.lognormal(4.5, 0.6, len(time))
    return table.assign(**fixed)


def during(table, minutes, start=AT, **where):
    chosen = table.time.between(start, start + minutes * MINUTE, "left")
    for column, value in where.items():
        chosen &= table[column] == value
    return chosen


def failing(table, minutes, status=500, start=AT, **where):
    return table.assign(status=table.status.mask(during(table, minutes, start, **where), status))


def crowd(table, per_hour, minutes, start=AT, **fixed):
    return pd.concat([table, visits(per_hour, minutes / 1440, 99, start, **fixed)], ignore_index=True)


def empty_table(metrics, periods, period=HOUR, timeless=False):
    table = CountTable(Clock(timedelta(seconds=period), timeless=timeless, changes=[(0, 0)]), metrics)
    table.edges = (0 if timeless else START) + period * np.arange(periods + 1)
    table.seconds, table.site = np.full(periods, period), np.zeros((periods, len(table.site_metrics)), np.int64)
    table.closed = table.begun = periods
    return table


def log_table(visitors, days=10):
    """The table of counts, and the rows by the minute."""
    table, each = empty_table(LOG_METRICS, round(days * 24)), visitors
    person = each.agent == ""
    served, failed = person & (each.status == 200), person & each.status.isin([404, 500, 502])
    views, log_time = each.views * served, np.rint(100 * np.log1p(each.took)) * served
    columns = (views, each.views.where(served, 1), each.status >= 500, served, failed, views, served, log_time)
    values = np.column_stack([*columns, each.status == 401, ~person]).astype(np.int64)

    def ids(dimension, names, parents):
        codes, distinct = pd.MultiIndex.from_arrays([names, np.broadcast_to(parents, len(names))]).factorize()
        keys = [key_id(f"{parent}{name}") & ~7 | DIMENSIONS.index(dimension) for name, parent in distinct]
        table.keys |= {key: Key(dimension, *named) for key, named in zip(keys, distinct, strict=True)}
        return np.array(keys)[codes]

    hosts = ids("host", each.host, SITE)
    sections, everyone = ids("section", each.section, hosts), np.ones(len(each), bool)
    parts = [
        (hosts * 0, everyone),
        (hosts, everyone),
        (sections, everyone),
        (ids("status", each.status.astype(str), sections), failed),
        (ids("referrer", each.referrer, SITE), served & (each.referrer != "")),
        (ids("machine", each.agent, SITE), ~person),
    ]
    minutes = each.time.to_numpy() // 60 * 60
    rows = Rows.joined([Rows(minutes, key, values).take(np.asarray(chosen)) for key, chosen in parts])
    rows.values[rows.key & 7 == DIMENSIONS.index("referrer"), 4:] = 0  # a referrer has only pages and sessions
    rows = rows.take(np.argsort(rows.time, kind="stable"))
    for index, start in enumerate(table.edges[:-1].tolist()):
        block = Keyed.summed(*between(rows, start, start + HOUR)[1:])
        table.site[index, :-1] = block.of(np.array([SITE]))[0]
        table.blocks[start] = block.take(block.key != SITE)
    return table, rows


def count_table(counts, period=HOUR, timeless=False):
    """From one series, or a dict of them by key."""
    series = counts if isinstance(counts, dict) else {}
    columns = np.column_stack(list(series.values()) or [counts])
    table = empty_table(COUNT_METRICS, len(columns), period, timeless)
    table.site[:, 0] = columns.sum(axis=1)
    keys = np.array([key_id(name) for name in series], np.int64)
    table.keys |= {key_id(name): Key("key", name) for name in series}
    for start, row in zip(table.edges.tolist(), columns if series else (), strict=False):
        table.blocks[start] = Keyed.summed(keys, row[:, None])
    return table


def between(rows, start, end):
    return rows.take(slice(*rows.time.searchsorted([start, end])))


@dataclass
class Run:
    table: CountTable
    rows: Rows | None = None
    metric: str = "pages"
    planned: tuple = ()
    model: str = "adaptive"

    def __post_init__(self):
        self.log, self.now = IncidentLog(), self.table.edges.item(0)
        self.models = Models(self.table, ModelOptions(model=self.model), self.metric, self.planned)
        self.restart(None)

    def restart(self, state):
        self.log = IncidentLog(self.log)
        metric = "count" if self.rows is None else self.metric
        self.judge = Judge(self.table, self.models, self.log, metric=metric, planned=self.planned, state=state)

    def until(self, time=None):
        """Judge on to that time, and return the incidents."""
        table, time = self.table, time or self.table.edges.item(-1)
        while self.now < time:
            index = table.index_at(self.now)
            end = min(time, table.edges.item(index + 1))
            if self.rows is not None and table.seconds[index]:
                self.judge.see(index, self.now, end, between(self.rows, self.now, end))
            if end == table.edges[index + 1]:
                self.judge.close(index)
            self.now = end
        self.judge.settle()
        return list(self.log)


def incidents(visitors, days=10, **options):
    return Run(*log_table(visitors, days), **options).until()


def minutes_after(time, start=AT):
    return (time.timestamp() - start) / 60
