from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest
from scipy import signal

from feeds import Simulator
from monitor import Monitor
from tests.monitor.sites import HOUR, at, feed, rhythm, share_within, site, trained


@pytest.mark.parametrize("rate", [2, 50, 5000])
def test_the_credible_interval_holds_a_moving_rate(rate):
    random = np.random.default_rng(rate)
    drift = signal.lfilter([0.02], [1, -0.995], random.normal(size=2000))
    rates = rate * rhythm(np.arange(2000)) * np.exp(drift)
    readings = feed(Monitor(), random.poisson(rates))
    assert 0.90 <= share_within([reading.posterior for reading in readings[168:]], rates[168:]) <= 0.99


@pytest.mark.parametrize("rate", [2, 50, 5000])
@pytest.mark.parametrize("timed", [True, False])
def test_on_a_constant_rate_the_interval_is_under_twice_the_exact_one(rate, timed):
    counts = np.random.default_rng([rate, timed]).poisson(rate, 1000)
    monitor = Monitor()
    monitor.update_many(counts, [at(n + 7) for n in range(1000)] if timed else None)
    assert np.ptp(monitor.posterior.interval()) <= 2 * np.ptp(monitor.updater.posterior.interval())
    assert np.ptp(monitor.weekly_rates()) == 0


def test_the_belief_follows_an_outage_at_once_and_comes_back():
    readings = feed(Monitor(), site(600, 510, changes=[(500, 506, 0)]))
    assert readings[500].posterior.mean < 2
    assert readings[502].forecast.quantile(0.025) == 0
    assert readings[506].posterior.mean == pytest.approx(readings[506].count, rel=0.1)


@pytest.mark.parametrize(("period", "hours"), [(1 / 12, 400), (1, 1500), (24, 9600)])
@pytest.mark.parametrize("told", [True, False])
def test_forecast_intervals_hold_the_count_whatever_the_period(period, hours, told):
    counts = site(600, hours, period=period)
    monitor = Monitor(period=period * HOUR if told else HOUR)
    readings = feed(monitor, counts, period=period)
    later = len(counts) // 3
    assert 0.92 <= share_within([reading.forecast for reading in readings[later:]], counts[later:]) <= 0.98
    assert monitor.incidents == ()


def test_the_weekly_rhythm_is_learned():
    learned, true = trained(hours=1000).weekly_rates(), 600 * rhythm(np.arange(168)).reshape(7, 24)
    assert np.abs(np.log(learned / true)).mean() < 0.07


def test_the_rhythm_keeps_to_the_wall_clock_through_daylight_saving():
    start = datetime(2026, 3, 2, tzinfo=UTC)
    times = [(start + n * HOUR).astimezone(ZoneInfo("Europe/Berlin")) for n in range(720)]
    counts = np.random.default_rng(0).poisson([1000 if time.hour == 9 else 100 for time in times])
    monitor = Monitor()
    monitor.update_many(counts, times)
    assert monitor.incidents == ()
    assert max(monitor.forecast().periods, key=lambda period: period.forecast.mean).time.hour == 9


def test_after_a_gap_of_years_the_site_is_learned_again():
    monitor = trained()
    readings = feed(monitor, site(6, 200), first=168 * 500)
    assert readings[0].learning and not readings[-1].learning
    assert monitor.incidents == ()
    assert monitor.weekly_rates().mean() == pytest.approx(6, rel=0.15)


@pytest.mark.parametrize("name", ["nasa_1995", "tweets_AMZN", "purchases_03"])
def test_on_real_traffic_the_coming_hours_and_their_total_are_covered(shared, name):
    counts = pd.read_csv(shared / f"traffic/series/{name}.csv", parse_dates=["time"], index_col="time")[
        "count"
    ].to_dict()
    monitor, forecasts, outcomes = Monitor(), [], []
    for index, (time, count) in enumerate(counts.items()):
        monitor.update(count, time)
        coming = [counts.get(time + n * HOUR) for n in range(1, 25)]
        if index >= 336 and index % 5 == 0 and None not in coming:
            outlook = monitor.forecast()
            forecasts.append([*(outlook.periods[n].forecast for n in (0, 5, 23)), outlook.total])
            outcomes.append([coming[0], coming[5], coming[23], sum(coming)])
    for column in range(4):
        assert 0.92 <= share_within([row[column] for row in forecasts], [row[column] for row in outcomes]) < 1


@pytest.mark.parametrize("site_options", [{"rate": 2}, {"average": 2}, {"average": 5000}])
def test_the_credible_interval_is_honest_in_the_first_hours_and_days(site_options):
    held = []
    for seed in range(30):
        monitor, hours = Monitor(), list(Simulator(hours=48, seed=seed, **site_options))
        bounds = [monitor.update(hour.count, hour.time).posterior.interval() for hour in hours]
        held.append([low <= hour.true_rate <= high for hour, (low, high) in zip(hours, bounds, strict=True)])
    assert min(np.mean(np.array(held)[:, stretch]) for stretch in (slice(1, 4), slice(4, 24), slice(24, 48))) > 0.8


def test_on_a_clumpy_site_the_bounds_stay_near_what_it_has_seen():
    random = np.random.default_rng(0)
    counts = random.poisson(0.15, 1500) * random.choice([1, 2, 80, 280], 1500, p=[0.5, 0.2, 0.25, 0.05])
    readings = feed(Monitor(), counts)[168:]
    assert max(reading.forecast.interval()[1] for reading in readings) < 4 * counts.max()
    assert share_within([reading.forecast for reading in readings], counts[168:]) > 0.94
