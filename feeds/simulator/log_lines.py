"""The made-up site's requests as nginx's combined log, with `$request_time` at the end, or as that log is parsed."""

from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta, timezone

import numpy as np
import polars as pl

from feeds.access_logs.dimensions import Texts, key_ids, places
from feeds.access_logs.groups import SCATTER, Columns
from feeds.access_logs.requests import ACTION, OTHER
from feeds.access_logs.texts import Coded, hash_texts
from feeds.simulator.traffic import SimulatedObservation
from feeds.simulator.visits import AGENTS, PATHS, peers, visits

_ASSETS = ["/static/site.css?v=3", "/static/app.js", "/fonts/text.woff2", *(f"/img/{n}.jpg" for n in range(300))]


def log_lines(traffic: Iterable[SimulatedObservation], seed: int | None = None) -> Iterator[tuple[datetime, str]]:
    """Each line with its time, in order. Unless a fault is scheduled, the page views equal the counts exactly."""
    for requests, _, _ in visits(traffic, seed):
        for part in requests.with_columns(run=pl.col("offset").rle_id()).partition_by("run"):
            zone = timezone(timedelta(seconds=part["offset"][0]))
            lines = _lines(part, f"{datetime.fromtimestamp(0, zone):%z}")
            times = {time: datetime.fromtimestamp(time, zone) for time in part["time"].unique().to_list()}
            yield from zip(map(times.__getitem__, lines["time"].to_list()), lines["line"].to_list(), strict=True)


def _lines(requests: pl.DataFrame, zone: str) -> pl.DataFrame:
    column = pl.col
    stamp = pl.from_epoch(column("time") + column("offset")).dt.strftime(f"%d/%b/%Y:%H:%M:%S {zone}")
    method = pl.when(column("kind") == ACTION).then(pl.lit("POST")).otherwise(pl.lit("GET"))
    milliseconds = (column("took") * 1000).round().cast(pl.Int64)
    before = pl.format('{} - - [{}] "{} ', peers(column("visitor")), stamp, method)
    after = pl.format(
        ' HTTP/1.1" {} {} "{}" "{}" {}.{}\n',
        "status",
        200 + column("path") * 7919 % 90_000,
        pl.format("https://{}/", "referrer").fill_null("-"),
        pl.lit(pl.Series(list(AGENTS))).gather(column("agent")),
        milliseconds // 1000,
        (milliseconds % 1000).cast(pl.String).str.zfill(3),
    )
    parts = requests.select("time", "kind", "path", before=before, after=after, nth=pl.int_ranges("requests"))
    asset = pl.when(column("nth") < 3).then("nth").otherwise(3 + column("path") % (len(_ASSETS) - 3))
    target = pl.when(column("kind") == OTHER).then(len(PATHS) + asset).otherwise("path")
    line = pl.concat_str("before", pl.lit(pl.Series(PATHS + _ASSETS)).gather(target), "after")
    return parts.explode("nth").select("time", line=line)


def as_parsed(requests: pl.DataFrame) -> tuple[Columns, Texts]:
    """What `feeds.access_logs.requests` lists, without writing the lines and reading them back."""
    rows, texts = {name: requests[name].to_numpy() for name in ("time", "kind", "requests", "status", "took")}, Texts()
    paths = Coded(pl.Series(PATHS), requests["path"].to_numpy())
    agents = Coded(pl.Series(list(AGENTS.values())), requests["agent"].to_numpy())
    referrers = Coded.of(requests["referrer"]).map(lambda names: names.str.strip_prefix("www."))
    page, client = paths.spread(hash_texts(paths.texts, None)), requests["visitor"].to_numpy() * SCATTER
    texts.add(client, requests.select(peers(pl.col("visitor"))).to_series())
    rows |= {
        "address": client,
        "client": client * SCATTER,
        "page": page,
        "target": page,
        "post": rows["kind"] == ACTION,
    }
    rows |= dict.fromkeys(("private", "anonymous", "probe"), np.zeros(len(page), bool))
    rows |= {"referrer": key_ids(referrers, "referrer", None, texts), "agent": key_ids(agents, "machine", None, texts)}
    rows["denied"] = rows["status"] == 401
    return rows | places(paths, page, np.zeros_like(page), None, texts), texts
