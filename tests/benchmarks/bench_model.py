"""The adaptive monitor, beside PyBATS's Poisson dynamic model with daily and weekly terms."""

import math
import pickle
import sys
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType

import numpy as np
lazy from pybats.dglm import pois_dglm

from monitor import Monitor
from tests.benchmarks.harness import Result, best_seconds
from tests.monitor.sites import at, site

# PyBATS imports nbdev for its own docs alone, and fails with it when nbdev's releases do.
sys.modules |= {name: ModuleType(name) for name in ("nbdev", "nbdev.showdoc")}


def run(folder: Path) -> Iterator[Result]:
    for hours in (2_000, 20_000):
        observations = list(zip(site(600, hours, seed=hours), map(at, range(hours)), strict=True))
        for job, with_interval in (("update", False), ("update and forecast interval", True)):
            ours, theirs = (_micros(follow, hours, observations, with_interval) for follow in (_visitmon, _pybats))
            yield Result(f"Monitor {job}, over {hours:,} hours", ours, "µs", "PyBATS", theirs)
        monitor = _visitmon(observations, False)
        yield Result(f"preview after {hours:,} hours", _micros(monitor.preview, 1, 200, at(hours), 0.4), "µs")
        yield Result(f"usual after {hours:,} hours", _micros(monitor.usual, 1, at(hours)), "µs")
        yield Result(f"24-hour forecast after {hours:,} hours", _micros(monitor.forecast, 1), "µs")
        data, pickled = monitor.snapshot(), pickle.dumps(monitor)
        for job, ours, theirs in (
            ("snapshot", _micros(monitor.snapshot, 1), _micros(pickle.dumps, 1, monitor)),
            ("restore", _micros(Monitor.restore, 1, data), _micros(pickle.loads, 1, pickled)),
        ):
            yield Result(f"{job} after {hours:,} hours", ours, "µs", "pickle", theirs)
        yield Result(f"snapshot's size after {hours:,} hours", len(data) / 1e3, "KB", "pickle", len(pickled) / 1e3)


def _micros(work, steps, *arguments):
    return best_seconds(lambda: work(*arguments)) / steps * 1e6


def _visitmon(observations, with_interval):
    monitor = Monitor()
    for count, time in observations:
        reading = monitor.update(count, time)
        if with_interval:
            reading.forecast.interval()
    return monitor


def _pybats(observations, with_interval):
    model = pois_dglm(
        a0=np.r_[math.log(600), np.zeros(12)],
        R0=0.1 * np.eye(13),
        ntrend=1,
        seasPeriods=[24, 168],
        seasHarmComponents=[[1, 2, 3, 4], [1, 2]],
        deltrend=0.98,
        delseas=0.995,
    )
    for count, _ in observations:
        if with_interval:
            # It forecasts by sampling.
            np.quantile(model.forecast_marginal(k=1, nsamps=1000), [0.025, 0.975])
        model.update(y=count)
