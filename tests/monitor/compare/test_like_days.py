from datetime import timedelta

import numpy as np
import pandas as pd
import pytest

from feeds.observation import Observation
from feeds.simulator.traffic import Simulator
from monitor.compare import Summary, compare
from monitor.compare.drift import covariances
from tests.monitor.compare.sites import KINDS, MONDAY, launch, observed, share_sure, true_rates

LENGTHS = [(24, 24), (120, 48), (168, 168), (336, 336), (500, 30)]


@pytest.fixture
def random():
    return np.random.default_rng(1)


@pytest.mark.parametrize("kind", KINDS)
def test_with_no_change_it_is_sure_of_one_at_most_one_time_in_ten(random, kind):
    assert share_sure(launch(random, *lengths, **KINDS[kind]) for lengths in LENGTHS * 20) <= 0.1


def test_it_is_as_rarely_sure_on_the_products_own_simulator():
    sites = (list(Simulator(hours=672, seed=seed)) for seed in range(60))
    assert share_sure(compare({"a": site[:336], "b": site[336:]}).differences[0] for site in sites) <= 0.1


def test_a_rise_of_a_fifth_is_found_after_a_week(random):
    found = [launch(random, 336, 168, 1.2) for _ in range(20)]
    assert share_sure(found) >= 0.95
    assert np.mean([each.low < 1.2 < each.high for each in found]) >= 0.9


def test_an_outage_widens_the_interval_only_by_about_its_own_weight(random):
    rates = true_rates(random, 0, 24 * 56)
    rates[24 * 35 : 24 * 37] = 0
    hours = observed(random, 0, rates)
    difference = compare({"a": hours[:672], "b": hours[672:]}).differences[0]
    assert 0.75 < difference.low < 1 < difference.high < 1.15


def test_a_weekend_or_a_night_is_not_a_drop(random):
    hours = observed(random, 0, true_rates(random, 0, 24 * 21))
    weekend = compare({"before": hours[:-48], "after": hours[-48:]}).differences[0]
    night = compare({"before": hours[: 24 * 17], "after": hours[24 * 17 : 24 * 17 + 6]}).differences[0]
    assert weekend.low < 1 < weekend.high and weekend.ratio == pytest.approx(1, abs=0.1)
    assert night.low < 1 < night.high and night.ratio == pytest.approx(1, abs=0.25)


def test_over_whole_weeks_the_mean_is_visits_over_hours(random):
    hours = observed(random, 30, true_rates(random, 30, 24 * 35))
    for estimate in compare({"a": hours[:336], "b": hours[336:]}).estimates:
        assert estimate.posterior.mean == pytest.approx(estimate.visits / estimate.hours, rel=1e-4)
        assert not estimate.exact


def test_data_sets_on_the_same_dates_are_paired_so_shared_swings_cancel(random):
    def variants(factor):
        rates = true_rates(random, 0, 336, noise=0.3, step=0.1, carry=0.9, burst_shape=1e6)
        a, b = (observed(random, 0, each * rates * random.gamma(50, 1 / 50, 336)) for each in (1, factor))
        return compare({"a": a, "b": b}).differences[0]

    assert share_sure(variants(1.2) for _ in range(10)) >= 0.9
    assert share_sure(variants(1.0) for _ in range(20)) <= 0.1


def test_bursty_counts_without_times_are_not_taken_for_poisson(random):
    pairs = (random.negative_binomial(2, 0.01, (2, length)) for length in (12, 40, 200) * 20)
    assert share_sure(compare({"a": a, "b": b}).differences[0] for a, b in pairs) <= 0.1


def test_hourly_daily_and_weekly_counts_of_one_site_agree(random):
    hours = observed(random, 0, true_rates(random, 0, 24 * 28))

    def summed(length):
        starts = range(0, len(hours), length)
        return [Observation(sum(hour.count for hour in hours[i : i + length]), hours[i].time, length) for i in starts]

    result = compare(
        {"hours": hours, "days": summed(24), "weeks": summed(168), "total": Summary(672, summed(672)[0].count)}
    )
    assert [each.ratio for each in result.differences] == pytest.approx([1] * 6, abs=0.01)


def test_sites_with_no_visits_compare_without_error():
    silent, busy = list(Simulator(rate=0, hours=100)), list(Simulator(hours=100, seed=1))
    assert compare({"a": silent[:50], "b": silent[50:]}).differences[0].probability == pytest.approx(0.5, abs=0.05)
    assert compare({"a": busy[:50], "b": silent[50:]}).differences[0].probability < 1e-3


def test_a_morning_is_not_compared_with_an_evening():
    hours = list(Simulator(hours=24, seed=1))
    with pytest.raises(ValueError, match="no time of day in common"):
        compare({"morning": hours[:12], "evening": hours[12:]})


def test_a_series_gives_the_same_answer_as_its_observations(random):
    counts = pd.Series(random.poisson(900, 28), pd.date_range(MONDAY, periods=28), dtype=float)
    counts.iloc[3] = np.nan
    days = [Observation(None if i == 3 else int(n), MONDAY + timedelta(i), 24) for i, n in enumerate(counts)]
    assert compare({"a": counts[:14], "b": counts[14:]}) == compare({"a": days[:14], "b": days[14:]})


def test_the_recursive_covariance_is_that_of_independent_noise_plus_a_decaying_drift(random):
    averages, dates = random.random((2, 4)), np.array([0.0, 1, 2, 6])
    first = covariances(averages, np.diff(dates, prepend=-np.inf))[0]
    by_day = covariances(np.eye(4), np.diff(dates, prepend=-np.inf))[0]
    carry = by_day[0, 2] / by_day[0, 1]
    assert by_day[0, 3] == pytest.approx(by_day[0, 1] * carry**5)
    assert first == pytest.approx(averages @ by_day @ averages.T)
