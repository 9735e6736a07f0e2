"""The cost of reports, figures and comparisons, and how often a comparison is sure."""

import io
import itertools
from collections import deque

import numpy as np

from feeds.simulator.site import SimulatedSite
from feeds.simulator.traffic import Incident, Simulator
from monitor import Monitor
from monitor.compare import compare
from monitor.pipeline import Pipeline
from monitor.plots import plot_overview
from monitor.report.scope import Scope
from monitor.report.weekly import traffic_report
from tests.benchmarks.harness import Result, best_seconds
from tests.monitor.compare.sites import KINDS, launch, share_sure


def run(folder):
    for hours in (672, 6_720):
        yield _report(hours)
    for hours in (8_760, 87_600):
        yield from _figures_and_comparison(hours)
    yield from calibration()


def calibration():
    random = np.random.default_rng(1)
    for (kind, site), factor in itertools.product(KINDS.items(), (1.0, 1.3)):
        found = (launch(random, 336, 336, factor, **site) for _ in range(300))
        yield Result(f"compare is sure of a change of {factor - 1:.0%}: {kind}", 100 * share_sure(found), "%")


def _report(hours):
    def judged():
        site = Simulator(average=50, hours=hours, seed=1, incidents=[Incident(hours - 40, 6, 0)])
        pipeline = Pipeline(SimulatedSite(site))
        pipeline.kept_periods = None
        deque(pipeline.events(steps=False), 0)
        return pipeline

    def with_report():
        return traffic_report(Scope(judged(), range(hours - 168, hours), 0.95), "site").html()

    job = f"judge {hours:,} hours and report on the last week"
    return Result(job, best_seconds(with_report, 2), peer="judging alone", theirs=best_seconds(judged, 2))


def _figures_and_comparison(hours):
    site, monitor = list(Simulator(hours=hours, seed=1)), Monitor()
    readings = [monitor.update(hour.count, hour.time) for hour in site]
    drawing = best_seconds(lambda: plot_overview(readings, monitor).savefig(io.BytesIO(), format="png"), 2)
    yield Result(f"overview of {hours:,} hours as PNG", drawing)
    halves = {"before": site[: hours // 2], "after": site[hours // 2 :]}
    yield Result(f"compare two halves of {hours:,} hours", best_seconds(lambda: compare(halves)))
