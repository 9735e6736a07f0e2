"""Requests with known counts, and a way to count what `parse` makes of them."""

from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import numpy as np
import polars as pl

from feeds.access_logs.parse import parse
from feeds.access_logs.requests import EXCLUDED, PAGE, Account, Block, Rules
from feeds.options import FeedOptions

START = datetime(2026, 3, 17, 10, tzinfo=UTC)
FIREFOX = "Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0"
GOOGLEBOT = "Mozilla/5.0 (compatible; Googlebot/2.1; +http://www.google.com/bot.html)"


def at(minutes=0, **more):
    return START + timedelta(minutes=minutes, **more)


class Hit(NamedTuple):
    time: datetime
    client: str = "192.0.2.1"
    path: str = "/"
    status: int = 200
    method: str = "GET"
    agent: str = FIREFOX
    referrer: str = "-"

    @property
    def stamp(self):
        return f"{self.time:%d/%b/%Y:%H:%M:%S %z}".strip()

    @property
    def iso(self):
        return f"{self.time:%Y-%m-%dT%H:%M:%S}"

    @property
    def request(self):
        return f"{self.method} {self.path} HTTP/1.1"

    @property
    def common(self):
        return f'{self.client} - - [{self.stamp}] "{self.request}" {self.status} 512'

    def __str__(self):
        return f'{self.common} "{self.referrer}" "{self.agent}"'


HITS = [
    Hit(at(1)),
    Hit(at(2), path="/static/site.css?v=3"),
    Hit(at(20), "192.0.2.2", "/pricing?from=logo.png"),
    Hit(at(31), "192.0.2.9", "/pricing", agent=GOOGLEBOT),
    Hit(at(44), "192.0.2.2", "/signup", method="POST"),
    Hit(at(59), path="/docs/index.html", status=304),
    Hit(at(90), "192.0.2.3", "/gone", 503),
    Hit(at(120), "192.0.2.4"),
    Hit(at(150), "192.0.2.4", "/img/Hero.JPG"),
    Hit(at(179), "2001:db8::5", "/blog/v1.2-notes"),
]
RIGHT = {"pages": [3, 0, 2], "visitors": [2, 0, 2], "requests": [6, 1, 3], "errors": [0, 1, 0]}


def text(lines):
    return "".join(f"{line}\n" for line in lines).encode(errors="surrogateescape")


class Found(NamedTuple):
    requests: pl.DataFrame
    account: Account


def readable(found):
    """With the texts in place of the ids."""
    rows = found.requests or dict.fromkeys(("time", "offset", "kind", "status", "requests", "client"), np.zeros(0, int))
    columns = {name: pl.Series(column, nan_to_null=True) for name, column in rows.items()}
    named = {"host": "host", "path": "path", "referrer": "referrer", "agent": "agent", "peer": "address"}
    for name, ids in named.items() if "host" in rows else ():
        columns[name] = pl.Series(found.texts.of(rows[ids]), dtype=pl.String).replace(["", "unknown agent"], None)
    return Found(pl.DataFrame(columns), found.account)


def parsed(lines, whole_site=False, key=None, **options):
    return readable(parse(Block(text(lines)), Rules(FeedOptions(**options), whole_site, key)))


def first(line, **options):
    """The row of one line."""
    return parsed([line], whole_site=True, **options).requests.row(0, named=True)


def counts(lines, whole_site=False, metric="pages", **options):
    """For each of the three hours from START."""
    found = parsed(lines, whole_site, metric=metric, **options)
    status = pl.col("status")
    wanted = {"requests": pl.col("kind") != EXCLUDED, "errors": status // 100 == 5}
    rows = found.requests.filter(wanted.get(metric, (pl.col("kind") == PAGE) & status.is_in([200, 304])))
    assert rows["requests"].sum() == found.account.counted
    hours = [rows.filter((pl.col("time") - START.timestamp()) // 3600 == hour) for hour in range(3)]
    return [hour["client"].n_unique() if metric == "visitors" else hour["requests"].sum() for hour in hours]
