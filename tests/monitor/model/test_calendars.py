from datetime import date, datetime, timedelta

import numpy as np
import pandas as pd
import pytest

from monitor import Monitor
from tests.monitor.sites import HOUR

DAYS_OFF = [date(2026, 4, 3), date(2026, 4, 6), date(2026, 5, 1), date(2026, 5, 14), date(2026, 5, 25)]


def office(times, zone=None, closed=()):
    """Busy from 8 to 18 on working days, by the zone's clock."""
    local = times.tz_convert(zone) if zone else times
    working = (local.hour >= 8) & (local.hour < 18) & (local.day_of_week < 5) & ~np.isin(local.date, closed)
    random = np.random.default_rng(1)
    return pd.Series(random.poisson(np.where(working, 900, 120) * random.gamma(100, 0.01, len(times))), times)


def followed(counts, **options):
    monitor = Monitor(**options)
    monitor.update_many(counts, counts.index)
    return monitor


@pytest.mark.parametrize("hours", [1, 24])
def test_holidays_alert_only_without_the_calendar(hours):
    counts = office(pd.date_range("2026-03-02", "2026-05-31 23:00", freq="h"), closed=DAYS_OFF)
    counts = counts.resample(hours * HOUR).sum()
    assert followed(counts, period=hours * HOUR).incidents[0].start.date() == DAYS_OFF[0]
    assert followed(counts, period=hours * HOUR, holidays="DE").incidents == ()


def test_a_site_that_works_through_holidays_raises_nothing():
    assert followed(office(pd.date_range("2026-03-02", "2026-05-31", freq="h")), holidays="de-by").incidents == ()


def test_a_holiday_is_forecast_as_a_sunday_and_teaches_nothing():
    counts = office(pd.date_range("2026-04-07", "2026-05-01 23:00", freq="h"), closed=DAYS_OFF)
    monitor, noon = followed(counts[:-24], holidays="DE"), datetime(2026, 5, 1, 12)
    assert monitor.forecast(24).total.mean == pytest.approx(120 * 24, rel=0.25)
    assert 50 < monitor.usual(noon).sure_rate < 120
    before = monitor.weekly_rates()
    monitor.update_many(counts[-24:], counts.index[-24:])
    assert (monitor.weekly_rates() == before).all()


def test_an_outage_on_a_holiday_is_caught():
    counts = office(pd.date_range("2026-04-07", "2026-05-01 11:00", freq="h"), closed=DAYS_OFF)
    assert followed(counts, holidays="DE").update(0, datetime(2026, 5, 1, 12)).alert.kind == "silence"


@pytest.mark.parametrize(("code", "words"), [("Germany", "such as DE"), ("US-XX", "US-CA"), ("", "such as DE")])
def test_a_wrong_code_says_what_is_valid(code, words):
    with pytest.raises(ValueError, match=words):
        Monitor(holidays=code)


@pytest.mark.parametrize(("zone", "opens"), [("Europe/London", 7), ("America/Chicago", 13), ("Asia/Dubai", 4)])
def test_a_server_on_utc_follows_its_audiences_clocks(zone, opens):
    counts = office(pd.date_range("2026-02-02", "2026-11-20", freq="h", tz="UTC"), zone)
    monitor = followed(counts[:"2026-04-02"])
    assert np.argmax(monitor.weekly_rates()[4] > 500) == opens
    rest = counts["2026-04-03":]
    monitor.update_many(rest, rest.index)
    assert monitor.incidents == ()


def test_an_hour_that_a_clock_change_may_have_moved_is_not_counted_on():
    monitor = followed(
        office(pd.date_range("2026-09-21", "2026-10-26 06:00", freq="h", tz="UTC"), "Europe/Berlin")[:-1]
    )
    opening = monitor.time + timedelta(hours=1)
    assert monitor.usual(opening).forecast.mean > 700
    assert monitor.usual(opening).sure_rate < 200
