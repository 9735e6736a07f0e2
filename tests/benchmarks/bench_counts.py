"""Reading count files, beside pandas.read_csv with date parsing."""

import sys
from functools import partial

import numpy as np
import pandas as pd

from feeds.count_files.count_feed import CountFeed
from feeds.feed import Controls
from feeds.options import FeedOptions
from tests.benchmarks.harness import VISITMON, Result, best_seconds, command_seconds

# How each file is written, and what pandas must be told in order to read it.
SHAPES = {
    "ISO times": ({}, {}),
    "times with offsets": ({"date_format": "%Y-%m-%dT%H:%M:%S+01:00"}, {}),
    "German spreadsheet": ({"sep": ";", "date_format": "%d.%m.%Y %H:%M"}, {"sep": ";", "dayfirst": True}),
    "US spreadsheet": ({"date_format": "%-m/%-d/%Y %-I:%M %p"}, {"date_format": "%m/%d/%Y %I:%M %p"}),
}


def counts(rows, step):
    times = pd.date_range("1990-01-01", periods=rows, freq=step, name="time")
    return pd.Series(np.random.default_rng(1).poisson(400, rows), times, name="count")


def batches(path):
    return list(CountFeed([path], FeedOptions(), Controls()).batches())


def beside_pandas(job, path, **reading):
    theirs = best_seconds(partial(pd.read_csv, path, parse_dates=["time"], **reading))
    return Result(job, best_seconds(partial(batches, path)), peer="pandas.read_csv", theirs=theirs)


def run(folder):
    path = folder / "counts.csv"
    for rows in (100_000, 1_000_000):
        for shape, (writing, reading) in SHAPES.items():
            counts(rows, "min").to_csv(path, **writing)
            yield beside_pandas(f"{rows:,} minutes, {shape}", path, **reading)
    for rows in (100_000, 1_000_000):
        counts(rows, "h").to_csv(path)
        yield beside_pandas(f"{rows:,} hours", path)
    script = f"import pandas; pandas.read_csv({str(path)!r}, parse_dates=['time'])"
    for step, name in (("min", "minutes"), ("h", "hours")):
        counts(1_000_000, step).to_csv(path)
        ours, theirs = command_seconds(VISITMON, "count", path), command_seconds(sys.executable, "-c", script)
        yield Result(f"count, 1,000,000 {name}, whole process", ours, peer="pandas.read_csv", theirs=theirs)

    importing = command_seconds(sys.executable, "-c", "import pandas")
    for years in (1, 10):
        counts(years * 8760, "h").to_csv(path)
        command = VISITMON, "count", path
        yield Result(f"count, {years} y of hours", command_seconds(*command), peer="import pandas", theirs=importing)
