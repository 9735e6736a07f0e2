import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from monitor.model.count_forecast import CountForecast
from monitor.model.spread import Calibration


@pytest.mark.parametrize("mean", [0.02, 0.5, 3, 50, 5000, 1e9])
@pytest.mark.parametrize("excess", [1e-6, 0.01, 0.5])
def test_before_calibration_it_is_close_to_the_negative_binomial(mean, excess):
    exact = stats.nbinom(1 / excess, 1 / (1 + excess * mean))
    for spread in (-2, -1, 0, 1, 2, 3):
        count = max(int(mean + spread * exact.std()), 0)
        assert CountForecast(mean, excess).cdf(count) == pytest.approx(exact.cdf(count), abs=0.015)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.floats(-6, 15), st.floats(-12, 0.3), st.floats(0, 1 - 1e-9))
def test_a_quantile_is_the_first_count_whose_cdf_reaches_it(log_mean, log_excess, p):
    forecast = CountForecast(10**log_mean, 10**log_excess, Calibration().scores)
    count = forecast.quantile(p)
    assert forecast.cdf(count) >= p
    assert count == 0 or forecast.cdf(count - 1) < p


def test_calibration_learns_a_heavy_upper_tail():
    calibration = Calibration()
    for count in stats.norm(1000, 32).rvs(3000, random_state=1) + 500 * stats.bernoulli(0.1).rvs(3000, random_state=2):
        calibration.record(int(count), CountForecast(1000, 1e-9))
    assert CountForecast(1000, 1e-9, calibration.scores).cdf(1150) == pytest.approx(0.91, abs=0.02)
