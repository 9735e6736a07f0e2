"""Events into a Stream, and many keys."""

import sys
import time
from datetime import UTC, datetime

import numpy as np
import pandas as pd
from river.time_series import HoltWinters

from monitor import Stream
from tests.benchmarks.harness import Result, best_seconds, command_megabytes
from tests.support import START

ZERO = int(START.timestamp())
LEARNED_HOURS = 200


def recording(events):
    random = np.random.default_rng(1)
    seconds = ZERO + random.uniform(0, 86_400, events)
    names = np.array([f"tenant-{number}" for number in range(1000)])[random.integers(1000, size=events)]
    frame = pd.DataFrame({"time": pd.to_datetime(seconds, unit="s", utc=True), "key": names})
    grouping = best_seconds(lambda: frame.groupby([frame.time.dt.floor("h"), "key"]).size()) / events * 1e6
    for kind, times, keys in (
        ("numpy arrays", seconds, names),
        ("lists", seconds.tolist(), names.tolist()),
        ("pandas columns", frame.time, frame.key),
    ):
        took = best_seconds(lambda times=times, keys=keys: Stream().record_many(times, keys)) / events * 1e6
        yield Result(f"record_many, {events:,} events in {kind}, each", took, "µs", "pandas groupby", grouping)
    in_order = np.sort(seconds).tolist()
    for kind, times in (("seconds", in_order), ("datetimes", [datetime.fromtimestamp(each, UTC) for each in in_order])):
        pairs = list(zip(times, names.tolist(), strict=True))

        def one_by_one(pairs=pairs):
            stream = Stream()
            for moment, key in pairs:
                stream.record(moment, key)

        yield Result(f"record, {events:,} events as {kind}, each", best_seconds(one_by_one) / events * 1e6, "µs")


def play(stream, keys, hours, rate=10):
    """The seconds that each hour took to close."""
    random, names, took = np.random.default_rng(hours[0]), np.array([f"tenant-{n}" for n in range(keys)]), []
    sizes = np.random.default_rng(keys).lognormal(np.log(rate), 1, keys)
    for hour in hours:
        rhythm = 1 + 0.6 * np.sin((hour - 9) * np.pi / 12)
        events = np.repeat(names, random.poisson(sizes * rhythm * random.gamma(50, 1 / 50, keys)))
        stream.record_many(ZERO + 3600 * (hour + random.random(len(events))), events)
        began = time.perf_counter()
        stream.advance(ZERO + 3600 * (hour + 1) + 60, checkpoint=hour)
        took.append(time.perf_counter() - began)
    return took


def holt_winters_seconds(keys):
    models, counts = (
        [HoltWinters(0.3, 0.1, 0.1, 24) for _ in range(keys)],
        np.random.default_rng(1).poisson(10, 30).tolist(),
    )

    def one_hour(count):
        for model in models:
            model.learn_one(count)
            if model._initialized:
                model.forecast(1)

    for count in counts:
        one_hour(count)
    return best_seconds(lambda: one_hour(10))


def many_keys(folder, keys):
    path = folder / f"{keys}.db"
    with Stream(path) as stream:
        took = play(stream, keys, range(LEARNED_HOURS))[-24:]
    peer = {"peer": "River's Holt-Winters for each key, with no commit", "theirs": holt_winters_seconds(keys)}
    yield Result(f"{keys:,} keys: an hour closes and commits, median", np.median(took), **peer)
    yield Result(f"{keys:,} keys: the slowest of a day's hours", max(took))
    began = time.perf_counter()
    with Stream(path) as stream:
        play(stream, keys, [LEARNED_HOURS])
    yield Result(f"{keys:,} keys: a restart, and its first hour", time.perf_counter() - began)
    code = (
        f"from {__name__} import *; play(Stream({str(path)!r}), {keys}, range(LEARNED_HOURS + 1, LEARNED_HOURS + 25))"
    )
    idle = command_megabytes(sys.executable, "-c", f"import {__name__}") - command_megabytes(
        sys.executable, "-c", "import monitor.stream"
    )
    yield Result(f"{keys:,} keys: peak memory", command_megabytes(sys.executable, "-c", code) - idle, "MB")


def run(folder):
    for events in (200_000, 2_000_000):
        yield from recording(events)
    for keys in (1000, 10_000):
        yield from many_keys(folder, keys)
    play(healthy := Stream(), 1000, range(4 * 168))
    yield Result("false alerts of 1,000 healthy keys in four weeks", len(healthy.incidents), "")
