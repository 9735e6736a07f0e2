"""Set VISITMON_KILLS for a longer run of the test that kills a consumer."""

import os
import random
import subprocess
import sys
import time
from collections import Counter
from datetime import UTC, datetime, timedelta
from enum import Enum
from itertools import pairwise
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pytest

from feeds import recorder
from monitor import Monitor, StateError, Stream
from tests.support import HOUR, START, output_of, rows_of

ZERO = int(START.timestamp())
KILLS = int(os.environ.get("VISITMON_KILLS", "6"))


def play(stream, rates, hours, seed=0, first=0):
    """`rates` gives each key's rate in an hour. Returns each incident with the hour that it was returned in."""
    random, told = np.random.default_rng(seed), []
    for hour in range(first, first + hours):
        names, means = zip(*rates(hour).items(), strict=True)
        keys = np.repeat(names, random.poisson(means))
        stream.record_many(ZERO + 3600 * (hour + random.random(len(keys))), keys)
        told += [(hour, each) for each in stream.advance(ZERO + 3600 * (hour + 1) + 60, checkpoint=hour)]
    return told


def stored_counts(path):
    rows = rows_of("count", "--state", path)
    return Counter({(row["time"], row["key"]): int(row["count"]) for row in rows if int(row["count"] or 0)})


def test_each_key_reads_as_a_monitor_of_its_own_counts():
    random, stream, monitor = np.random.default_rng(1), Stream(), Monitor()
    times = ZERO + np.sort(random.uniform(0, 200 * 3600, 20_000))
    times[0], keys = ZERO, random.choice(["acme", "zenith"], len(times))
    order = random.permutation(len(times))
    stream.record_many(times[order], keys[order])
    stream.advance(START + 200 * HOUR + timedelta(minutes=1))
    for hour, count in enumerate(np.bincount(((times[keys == "acme"] - ZERO) // 3600).astype(int))):
        expected = monitor.update(count, START + hour * HOUR)
    assert (stream.reading("acme").count, stream.reading("acme").posterior) == (expected.count, expected.posterior)
    frame = stream.to_frame()
    assert (list(frame.index), frame["count"].sum()) == (["acme", "zenith"], stream.reading().count)


MOMENTS = [START + timedelta(minutes=minutes) for minutes in (5, 59, 61)]
NAIVE = [moment.replace(tzinfo=None) for moment in MOMENTS]


@pytest.mark.parametrize(
    "times",
    [
        MOMENTS,
        NAIVE,
        [moment.astimezone(ZoneInfo("Asia/Kolkata")) for moment in MOMENTS],
        [moment.timestamp() for moment in MOMENTS],
        np.array([int(moment.timestamp()) for moment in MOMENTS]),
        np.array(NAIVE, "datetime64[ms]"),
        pd.Series(MOMENTS).dt.tz_convert("America/New_York"),
        pd.DatetimeIndex(NAIVE),
        pl.Series(MOMENTS).dt.convert_time_zone("Asia/Tokyo"),
    ],
)
@pytest.mark.parametrize(
    "keys", [["a", "a", "b"], pd.Series(["a", "a", "b"], dtype="category"), pl.Series(["a", "a", "b"])]
)
def test_every_kind_of_time_and_column_counts_the_same(times, keys):
    together, singly = Stream(), Stream()
    together.record_many(times, keys)
    for moment, key in zip(times, keys, strict=True):
        singly.record(moment, key)
    for stream in (together, singly):
        stream.advance(START + 1.5 * HOUR)
        assert (stream.reading("a").time, stream.reading("a").count, stream.reading().count) == (START, 2, 2)


@pytest.mark.parametrize(
    ("moment", "key", "words"),
    [
        (float("nan"), "new", "nan"),
        (ZERO * 1000, "new", "seconds since 1970"),
        ("2026-03-02", "new", "2026-03-02"),
        (None, "new", "None"),
        (True, "new", "True"),
        (pd.NaT, "new", "NaT"),
        (np.datetime64("NaT", "s"), "new", "NaT"),
        (ZERO, 7, "7"),
        (ZERO, ["a"], "a key must be a string"),
    ],
)
def test_a_bad_event_is_named_and_changes_nothing(moment, key, words):
    stream = Stream()
    stream.record(ZERO, "a")
    with pytest.raises((TypeError, ValueError), match=words):
        stream.record(moment, key)
    with pytest.raises((TypeError, ValueError), match=f"event 1: .*{words}"):
        stream.record_many([ZERO, moment], ["other", key])
    stream.advance(ZERO + 4000)
    assert (stream.reading().count, list(stream.to_frame().index)) == (1, ["a"])


def test_a_period_closes_only_after_its_grace():
    stream = Stream(grace=timedelta(minutes=10))
    stream.record_many([ZERO, ZERO + 3700], "a")
    stream.advance(ZERO + 3600 + 600)
    stream.record(ZERO + 3800, "a")
    stream.advance(ZERO + 7200 + 599)
    assert stream.reading("a").time == START
    stream.advance(ZERO + 7200 + 600)
    assert (stream.reading("a").time, stream.reading("a").count) == (START + HOUR, 2)


def test_a_late_event_corrects_its_period_and_one_too_late_is_reported(tmp_path, caplog):
    with Stream(path := tmp_path / "state.db") as stream:
        stream.record(ZERO, "a")
        stream.advance(START + 200 * HOUR)
        stream.record_many([START + 100 * HOUR, START + HOUR, START + 300 * HOUR, START + 20_000 * HOUR], "a")
        stream.advance(START + 201 * HOUR)
    assert "1 events came too late" in caplog.text
    with Stream(path) as stream:
        stream.advance(START + 20_001 * HOUR)
        assert stream.too_late == 1
    assert stored_counts(path) == {((START + hours * HOUR).isoformat(), "a"): 1 for hours in (0, 100, 300, 20_000)}


def test_a_key_that_stops_is_told_once_and_so_is_its_return():
    def rates(hour):
        return {f"k{n}": 0 if n == 3 and 300 <= hour < 306 else 60 for n in range(20)}

    (opened_at, opened), (ended_at, ended) = play(Stream(), rates, 320)
    assert (opened_at, opened.where, opened.kind, opened.end) == (300, "k3", "silence", None)
    assert (ended.id, ended.end, ended_at <= 308) == (opened.id, START + 306 * HOUR, True)


def test_keys_that_fall_together_are_one_incident():
    told = play(Stream(), lambda hour: {f"k{n}": 5 if hour >= 300 else 60 for n in range(50)}, 305)
    assert [(each.where, each.kind) for _, each in told] == [("", "drop")]


def test_a_new_key_is_no_spike_and_a_long_silent_one_is_retired_and_frees_its_place(monkeypatch):
    monkeypatch.setattr(recorder, "MAX_KEYS", 12)

    def rates(hour):
        return {**{f"k{n}": 50 for n in range(10)}, "new": 50 * (hour >= 200), "gone": 50 * (hour < 100)}

    stream = Stream()
    told = play(stream, rates, 250)
    with pytest.raises(ValueError, match=r"'another'.*limit of 12"):
        stream.record(ZERO, "another")
    told += play(stream, rates, 200, first=250)
    assert [(each.where, each.end is None) for _, each in told] == [("gone", True), ("gone", False)]
    assert "gone" not in stream.to_frame().index
    stream.record(ZERO + 450 * 3600, "another")


def test_a_restart_changes_nothing_and_the_commands_read_the_file_meanwhile(tmp_path):
    def rates(hour):
        return {f"k{n}": 0 if n == 3 and 300 <= hour < 306 else 60 for n in range(8)}

    unbroken, path, told = Stream(), tmp_path / "state.db", []
    expected = [
        each
        for first in (0, 150, 303)
        for each in play(unbroken, rates, {0: 150, 150: 153, 303: 10}[first], first, first)
    ]
    for first, hours in ((0, 150), (150, 153), (303, 10)):
        with Stream(path) as stream:
            assert stream.checkpoint == (first - 1 if first else None)
            told += play(stream, rates, hours, first, first)
            assert "k3" in output_of("incidents", "--state", path) or first == 0
            stream.record(ZERO + 400 * 3600, "never committed")
            last = stream.reading("k3")
    assert (told, last.posterior) == (expected, unbroken.reading("k3").posterior)
    assert len(told) == 2


@pytest.mark.parametrize("checkpoint", [7, "a/b", b"\xff", {0: 5, 1: (2, 3.5)}, np.int64(9)])
def test_a_checkpoint_reads_back_as_it_was_given(tmp_path, checkpoint):
    with Stream(tmp_path / "state.db") as stream:
        stream.advance(ZERO, checkpoint=checkpoint)
        with pytest.raises(TypeError, match="checkpoint"):
            stream.advance(ZERO, checkpoint=object())
    with Stream(tmp_path / "state.db") as stream:
        assert stream.checkpoint == checkpoint


def test_a_file_of_another_period_is_refused(tmp_path):
    Stream(tmp_path / "state.db").close()
    with pytest.raises(StateError, match="--every 1h"):
        Stream(tmp_path / "state.db", period=timedelta(minutes=5))


CONSUMER = """
import sys
import numpy as np
from monitor import Stream

times, keys = np.load("times.npy"), np.load("keys.npy")
with Stream("state.db") as stream:
    print("ready", flush=True)
    for offset in range(stream.checkpoint or 0, len(times), size := int(sys.argv[1])):
        stream.record_many(times[offset : offset + size], keys[offset : offset + size])
        stream.advance(times[offset : offset + size].max(), checkpoint=offset + size)
"""


def test_a_consumer_that_is_killed_counts_each_event_once(tmp_path):
    chance, events = np.random.default_rng(1), 4000 * KILLS
    times = ZERO + 7200 + np.sort(chance.uniform(0, events * 30, events)) - chance.uniform(0, 7200, events)
    keys = chance.choice([f"k{n}" for n in range(10)], events)
    np.save(tmp_path / "times.npy", times)
    np.save(tmp_path / "keys.npy", keys)
    pauses = random.Random(1)
    for _ in range(KILLS):
        with subprocess.Popen([sys.executable, "-c", CONSUMER, "37"], cwd=tmp_path, stdout=subprocess.PIPE) as consumer:
            assert consumer.stdout.readline() == b"ready\n"
            time.sleep(pauses.uniform(0.01, 0.25))
            consumer.kill()
    subprocess.run([sys.executable, "-c", CONSUMER, "5000"], cwd=tmp_path, check=True, stdout=subprocess.DEVNULL)
    hours = (datetime.fromtimestamp(moment // 3600 * 3600, UTC).isoformat() for moment in times)
    assert stored_counts(tmp_path / "state.db") == Counter(zip(hours, keys.tolist(), strict=True))


def test_a_reading_has_the_events_that_came_late():
    stream = Stream()
    for events, now in (10, 3700), (90, 3800):
        stream.record_many([ZERO] * events, "acme")
        stream.advance(ZERO + now)
    assert stream.reading("acme").count == stream.reading().count == 100


def test_a_key_may_be_an_enum_of_strings():
    stream = Stream()
    stream.record(ZERO, Enum("Tenant", {"ACME": "acme"}, type=str).ACME)
    stream.advance(ZERO + 3700)
    assert stream.reading("acme").count == 1


@pytest.mark.parametrize(("month", "first", "hours"), [(10, 23, [24, 24, 25, 24]), (3, 27, [24, 24, 23, 24])])
def test_a_daily_job_has_the_day_that_the_clocks_change(month, first, hours, tmp_path):
    days, found = [datetime(2026, month, first + day, tzinfo=ZoneInfo("Europe/Berlin")) for day in range(5)], []
    for start, end in pairwise(days):
        with Stream(tmp_path / "daily.db", period=timedelta(days=1)) as stream:
            stream.record_many(np.arange(start.timestamp(), end.timestamp(), 3600))
            stream.advance(end + timedelta(minutes=5))
            found.append(stream.reading().count)
    assert found == hours
