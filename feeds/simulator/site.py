"""The made-up site as a feed, counted as its log would be."""

from collections.abc import Iterator

import polars as pl

from feeds.access_logs.audience import Audience
from feeds.access_logs.requests import ACTION, Rules
from feeds.batch import LogBatch
from feeds.feed import Controls, Feed
from feeds.simulator.traffic import Simulator, offsets_of, true_rates_of
from feeds.simulator.visits import AGENTS, PATHS, peers, visits


class SimulatedSite(Feed):
    """A whole site, with sections, referrers, machines and failures, whose page views are the simulator's counts."""

    controls = Controls(whole_site=True)

    def __init__(self, simulator: Simulator) -> None:
        self.simulator = simulator
        self.options = simulator.options

    def batches(self) -> Iterator[LogBatch]:
        audience = Audience(Rules(self.options, self.controls.whole_site))
        first = None
        for requests, stretch, periods in visits(self.simulator, self.simulator.seed):
            counted = audience.count(_as_parsed(requests))
            first = stretch[0] if first is None else first
            yield LogBatch(
                rows=counted.rows,
                visitors=counted.visitors,
                names=counted.names,
                addresses=counted.addresses,
                offsets=offsets_of(periods),
                lines=stretch,
                at_hand=(first, stretch[1]),
                true_rates=true_rates_of(periods),
            )


def _as_parsed(requests: pl.DataFrame) -> pl.DataFrame:
    """The columns that `feeds.access_logs.requests` lists, without writing the lines and reading them back."""
    paths = pl.lit(pl.Series(PATHS))
    page = paths.hash().gather(pl.col("path"))
    return requests.select(
        *("time", "kind", "requests", "status", "took"),
        referrer=pl.col("referrer").str.strip_prefix("www."),
        address=pl.col("visitor").hash(),
        client=pl.col("visitor").hash(1),
        private=False,
        anonymous=False,
        page=page,
        target=page,
        post=pl.col("kind") == ACTION,
        host=pl.lit(None, pl.String),
        path=paths.gather(pl.col("path")),
        agent=pl.lit(pl.Series(list(AGENTS.values()))).gather(pl.col("agent")),
        peer=peers(pl.col("visitor")),
    )
