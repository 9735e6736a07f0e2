from datetime import timedelta

import numpy as np
import pytest

from monitor import Monitor
from tests.monitor.sites import at, feed, rhythm, site, trained

MINUTE = 1 / 60


@pytest.mark.parametrize("history", [24, 50, 130, 500])
def test_a_busy_site_has_a_sure_rate_from_its_second_day(history):
    monitor = Monitor()
    assert monitor.usual(at(0)).sure_rate == 0
    feed(monitor, np.random.default_rng(history).poisson(600, history))
    assert monitor.usual(at(history)).sure_rate == pytest.approx(600, rel=0.1)


def test_a_quiet_night_does_not_count_against_the_morning():
    monitor = Monitor()
    feed(monitor, [600 if hour % 24 >= 9 else 0 for hour in range(21 * 24 + 9)])
    assert monitor.preview(0, at(21 * 24 + 9), 20 * MINUTE).alert is None
    assert monitor.preview(0, at(21 * 24 + 9), 20 * MINUTE).usual > 100


def test_a_tiny_site_may_be_quiet_for_hours():
    monitor = trained(rate=2)
    feed(monitor, [0] * 3, first=500)
    assert monitor.preview(0, at(503), 0.9).alert is None


def test_with_daily_periods_the_night_is_no_outage():
    monitor = Monitor(period=timedelta(days=1))
    feed(monitor, site(600, 2400, period=24), period=24)
    assert monitor.preview(0, at(2400), 7).alert is None
    assert monitor.preview(10**5, at(2400), 7).alert.kind == "spike"


@pytest.mark.parametrize(("factor", "minutes", "kind"), [(10, 15, "spike"), (0.03, 20, "drop")])
def test_an_early_alert_has_the_id_that_the_closed_hour_gives(factor, minutes, kind):
    monitor = trained()
    rate = factor * monitor.forecast(1).total.mean
    early = monitor.preview(round(rate * minutes * MINUTE), at(500), minutes * MINUTE).alert
    closed = monitor.update(round(rate), at(500)).alert
    assert (early.kind, early.id, early.start) == (kind, closed.id, closed.start)


def test_an_open_incident_is_shown_until_visits_are_back():
    monitor = trained()
    alert = feed(monitor, [0] * 14, first=500)[-1].alert
    assert monitor.preview(0, at(514), MINUTE).alert == alert
    assert monitor.preview(3, at(514), 0.5).alert.kind == "drop"
    assert monitor.preview(round(600 * rhythm(514) / 4), at(514), 0.25).alert is None


@pytest.mark.parametrize("rate", [20, 150, 600])
def test_looking_all_the_time_at_visits_in_sessions_raises_nothing(rate):
    random, hours = np.random.default_rng(rate), 4 * 168
    starts = np.repeat(np.arange(hours), site(rate / 3, hours, burst_shape=100))
    pages = random.geometric(1 / 3, len(starts))
    reading_time = np.cumsum(random.exponential(45 / 3600, pages.sum()))
    begun = starts + random.random(len(starts)) - reading_time[np.cumsum(pages) - pages]
    visits = np.sort(np.repeat(begun, pages) + reading_time)
    # The end of each long gap is the worst moment for a silence or a drop.
    looks = np.sort(np.r_[visits[1:][np.diff(visits) > 2 * MINUTE], np.arange(6, 6 * hours) / 6] - 1e-7)
    monitor = Monitor()
    for hour in range(hours):
        before = np.searchsorted(visits, hour)
        for look in looks[(looks >= hour + MINUTE) & (looks < hour + 1)]:
            seen = np.searchsorted(visits, look)
            assert monitor.preview(seen - before, at(hour), look - hour).alert is None
        monitor.update(np.searchsorted(visits, hour + 1) - before, at(hour))


@pytest.mark.parametrize("hours", [12, 16, 22])
def test_a_running_day_is_judged_from_noon(hours):
    monitor = Monitor(period=timedelta(days=1))
    feed(monitor, site(3000, 2400, period=24, burst_shape=200), period=24)
    usual = monitor.usual(at(2400), hours).forecast.mean
    assert monitor.preview(round(usual / 20), at(2400), hours).alert.kind == "drop"
    # An evening site, whose share of the day grows with the square of the time.
    assert monitor.preview(round(usual * hours / 24), at(2400), hours).alert is None
