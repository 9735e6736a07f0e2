"""The made-up site as a feed, counted as its log would be."""

from collections.abc import Iterator

from feeds.batch import LogBatch
from feeds.feed import Controls, Feed
from feeds.simulator.traffic import Simulator, offsets_of, true_rates_of
lazy from feeds.access_logs.audience import Audience  # the dashboard's first frame need not wait for polars
lazy from feeds.access_logs.requests import Rules
lazy from feeds.simulator.log_lines import as_parsed
lazy from feeds.simulator.visits import visits


class SimulatedSite(Feed):
    """A whole site, with sections, referrers, machines and failures, whose page views are the simulator's counts."""

    def __init__(self, simulator: Simulator) -> None:
        self.simulator = simulator
        self.options = simulator.options
        self.controls = Controls(whole_site=True)

    def batches(self) -> Iterator[LogBatch]:
        audience = Audience(Rules(self.options, self.controls.whole_site))
        first = None
        for requests, stretch, periods in visits(self.simulator, self.simulator.seed):
            counted = audience.count(*as_parsed(requests))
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
