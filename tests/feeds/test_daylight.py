from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest

from feeds.batch import Offsets
from feeds.clock import Clock
from feeds.daylight import common_changes, to_instants

ZONES = ["America/Denver", "America/Santiago", "Australia/Lord_Howe", "Asia/Kathmandu", "Europe/Berlin"]
YEAR = pd.date_range("2024-01-01", "2025-01-01", freq="15min", unit="s")


def seconds(time):
    return int(time.replace(tzinfo=UTC).timestamp())


@pytest.mark.parametrize(
    ("time", "skipped", "doubled"),
    [
        (datetime(2026, 3, 8, 2), True, False),
        (datetime(2026, 11, 1, 1, 30), False, True),
        (datetime(2026, 3, 29, 1), True, False),
        (datetime(1995, 10, 29, 1), False, True),
        (datetime(2026, 3, 8, 3), False, False),
        (datetime(2026, 3, 17, 2), False, False),
    ],
)
def test_an_hour_is_known_by_what_clocks_do_to_it(time, skipped, doubled):
    found = (bool(common_changes(seconds(time), seconds(time) + 1, skipped=which)) for which in (True, False))
    assert tuple(found) == (skipped, doubled)


@pytest.mark.parametrize("zone", ZONES)
@pytest.mark.parametrize("second_pass", [False, True])
def test_wall_times_are_the_instants_that_pandas_makes_of_them(zone, second_pass):
    passes = np.full(len(YEAR), second_pass)
    instants = to_instants(YEAR.asi8, ZoneInfo(zone), passes)
    expected = YEAR.tz_localize(zone, ambiguous=~passes, nonexistent="NaT")
    assert (instants.skipped == expected.isna()).all()
    assert (instants.time == expected.asi8)[~instants.skipped].all()
    assert (
        instants.doubled | instants.skipped == YEAR.tz_localize(zone, ambiguous="NaT", nonexistent="NaT").isna()
    ).all()


@pytest.mark.parametrize("zone", ZONES)
@pytest.mark.parametrize("hours", [6, 24])
def test_long_periods_keep_to_the_wall_clock(zone, hours):
    local = YEAR.tz_localize(UTC).tz_convert(zone)
    labels = pd.Series(local.tz_localize(None).floor(f"{hours}h")).cummax()
    starts = YEAR.asi8[labels != labels.shift()][1:]
    assert Clock(timedelta(hours=hours), ZoneInfo(zone)).edges(starts[0], starts[-2]).tolist() == starts.tolist()


@pytest.mark.parametrize("parts", [1, 7, 500])
def test_a_clock_follows_the_offsets_in_the_data_however_they_arrive(parts):
    local = YEAR.tz_localize(UTC).tz_convert("Europe/Berlin")
    offsets, clock, known = local.tz_localize(None).asi8 - YEAR.asi8, Clock(), None
    for rows in np.array_split(np.arange(len(YEAR)), parts):
        clock.learn(Offsets(YEAR.asi8[rows], offsets[rows], np.ones(len(rows))), known)
        known = YEAR.asi8[0], YEAR.asi8[rows[-1]]
    assert (clock.offsets_at(YEAR.asi8) == offsets).all()


def test_servers_in_two_zones_do_not_flap_the_clock():
    clock, offsets = Clock(), np.where(np.arange(2000) % 3, 3600, 0)
    for rows in np.array_split(np.arange(2000), 1000):
        fixed = (YEAR.asi8[0], YEAR.asi8[rows[0]]) if rows[0] else None
        clock.learn(Offsets(YEAR.asi8[rows], offsets[rows], np.ones(2)), fixed)
    assert len(clock.changes) <= 2
