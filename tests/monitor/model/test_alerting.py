import re

import numpy as np
import pandas as pd
import pytest

from monitor import Monitor
from tests.monitor.sites import HOUR, at, feed, site, trained


def incidents_of(counts, **options):
    monitor = Monitor(**options)
    feed(monitor, counts)
    return monitor.incidents


@pytest.mark.parametrize("rate", [0.2, 5, 100, 10_000])
def test_ordinary_traffic_raises_nothing(rate):
    assert incidents_of(site(rate, 10 * 168)) == ()


@pytest.mark.parametrize(("factor", "kind"), [(5, "spike"), (0.2, "drop"), (0, "silence")])
def test_one_incident_is_one_alert_with_a_start_and_an_end(factor, kind):
    monitor = Monitor()
    readings = feed(monitor, site(600, 540, changes=[(514, 520, factor)]))
    assert [index for index, reading in enumerate(readings) if reading.alert] == list(range(514, 520))
    (ended,) = monitor.incidents
    assert readings[520].ended == ended
    assert (ended.kind, ended.start, ended.end) == (kind, at(514), at(520))
    assert {(r.alert.id, r.alert.kind, r.alert.end) for r in readings[514:520]} == {(ended.id, kind, None)}
    assert re.fullmatch(rf"{readings[514].count:,} visits, expected [\d,]+ to [\d,]+", readings[514].alert.message)


def test_a_drop_that_deepens_into_silence_keeps_its_id():
    readings = feed(Monitor(), site(600, 520, changes=[(514, 516, 0.2), (516, 520, 0)]))
    assert (readings[515].alert.kind, readings[516].alert.kind) == ("drop", "silence")
    assert readings[515].alert.id == readings[516].alert.id


def test_a_lasting_fall_is_caught_where_no_single_hour_is_odd_enough():
    assert incidents_of(site(600, 540, changes=[(514, 515, 0.55)])) == ()
    (incident,) = incidents_of(site(600, 560, changes=[(514, 538, 0.55)]))
    assert incident.kind == "drop"
    assert at(514) <= incident.start <= at(516)


def test_a_long_outage_neither_becomes_normal_nor_poisons_the_baseline():
    monitor = Monitor()
    readings = feed(monitor, site(600, 1000, changes=[(500, 800, 0)]))
    assert [(each.kind, each.start, each.end) for each in monitor.incidents] == [("silence", at(500), at(800))]
    assert sum(reading.usual for reading in readings[800:968]) == pytest.approx(600 * 168, rel=0.05)


def test_unknown_hours_carry_the_open_incident():
    monitor = trained()
    silent, unknown = feed(monitor, [0, None], first=500)
    assert unknown.alert == silent.alert == monitor.alert


@pytest.mark.parametrize("factor", [3, 1 / 3])
def test_a_new_level_is_accepted_with_the_rates_before_and_after(factor):
    (incident,) = incidents_of(site(600, 1200, changes=[(500, 1200, factor)]))
    assert at(572) <= incident.end <= at(580)
    after, before = re.search(r"new level: about ([\d,]+) visits an hour, \w+ from (\d+)", incident.message).groups()
    assert (int(before), int(after.replace(",", ""))) == pytest.approx((600, 600 * factor), rel=0.1)


@pytest.mark.parametrize("first", range(200, 500, 37))
def test_a_lasting_fall_in_the_first_weeks_is_not_taken_for_the_end_of_a_launch(first):
    found = incidents_of(site(200, first + 200, seed=first, changes=[(first, first + 200, 0.3)]))
    assert [(each.kind, each.new_level) for each in found] == [("drop", True)]


def test_nothing_but_an_overwhelming_silence_is_raised_while_learning():
    readings = feed(Monitor(), site(600, 170, changes=[(60, 62, 8), (80, 84, 0.2), (100, 102, 0)]))
    assert [index for index, reading in enumerate(readings) if reading.alert] == [100, 101]
    assert readings[167].learning and not readings[168].learning


@pytest.mark.parametrize("first", [0, 50, 130])
def test_a_site_that_closes_at_night_and_at_weekends_raises_nothing(first):
    hours = np.arange(1000)
    counts = np.array(site(300, 1000)) * ((hours % 168 < 120) & (hours % 24 >= 8) & (hours % 24 < 18))
    monitor = Monitor()
    feed(monitor, counts[first:], first=first)
    assert monitor.incidents == ()


def test_a_new_weekly_pattern_alerts_twice_and_is_then_normal():
    weekends = [(168 * week + 120, 168 * week + 168, 0.1) for week in range(3, 9)]
    assert [each.start for each in incidents_of(site(600, 9 * 168, changes=weekends))] == [at(624), at(792)]


def test_a_second_outage_a_week_after_the_first_is_still_raised():
    assert len(incidents_of(site(600, 700, changes=[(500, 503, 0), (668, 671, 0)]))) == 2


@pytest.mark.parametrize(("count", "hours"), [(0, 1 / 60), (0, 0.5), (300, 1 / 60)])
def test_a_part_of_an_hour_is_never_an_incident(count, hours):
    monitor = trained()
    assert monitor.update(count, at(500), hours).alert is None
    feed(monitor, site(600, 520)[501:], first=501)
    assert monitor.incidents == ()


@pytest.mark.parametrize(("period", "first", "end"), [(1 / 12, 250, 251), (24, 2400, 2424)])
def test_outages_are_caught_with_other_periods(period, first, end):
    monitor = Monitor(period=period * HOUR)
    feed(monitor, site(600, end + 10 * period, period=period, changes=[(first, end, 0)]), period=period)
    assert [(each.kind, each.start) for each in monitor.incidents] == [("silence", at(first))]


def test_counts_with_no_time_are_named_by_their_number():
    reading = Monitor().update_many(site(600, 501, changes=[(500, 501, 6)]))[-1]
    assert (reading.alert.id, reading.alert.start) == ("501-up", None)


def test_higher_sensitivity_finds_more():
    falls = [(300 + 107 * n, 302 + 107 * n, factor) for n, factor in enumerate(np.linspace(0.65, 0.2, 10))]
    low, normal, high = (
        len(incidents_of(site(600, 1400, changes=falls), sensitivity=s)) for s in ("low", "normal", "high")
    )
    assert 0 < low < normal < high


def test_nasas_outage_of_august_1995_is_one_incident(shared):
    counts = pd.read_csv(shared / "traffic/series/nasa_1995.csv", parse_dates=["time"])
    monitor = Monitor()
    monitor.update_many(counts["count"], counts["time"])
    (outage,) = [each for each in monitor.incidents if "1995-07-28" < str(each.start) < "1995-08-10"]
    assert (outage.kind, str(outage.start.date()), str(outage.end)) == ("silence", "1995-08-01", "1995-08-03 12:00:00")


def test_errors_alert_when_they_rise_and_not_when_they_stop():
    (spike,) = incidents_of(site(600, 600, changes=[(400, 404, 5), (514, 540, 0)]), metric="errors")
    assert (spike.kind, spike.start) == ("spike", at(400))
    assert "errors in all" in spike.message


def test_an_alert_keeps_its_totals():
    readings = feed(Monitor(), site(600, 540, changes=[(514, 520, 0.2)]))
    assert readings[520].ended.observed == sum(reading.count for reading in readings[514:520])
    assert readings[520].ended.usual == pytest.approx(sum(reading.usual for reading in readings[514:520]))


@pytest.mark.parametrize(
    "changes", [[(500, 596, 3)], [(500, 900, 0.3)], [(500, 600, 6), (600, 640, 3), (640, 700, 1.7)]]
)
def test_a_return_to_the_old_level_is_no_incident(changes):
    monitor = Monitor()
    feed(monitor, site(600, 1000, changes=changes))
    assert [(each.start, each.new_level) for each in monitor.incidents] == [(at(500), True)]
    assert monitor.weekly_rates().mean() == pytest.approx(600, rel=0.15)


def test_a_dip_toward_the_old_level_makes_no_spike_of_the_new_one():
    assert len(incidents_of(site(600, 800, changes=[(500, 800, 4), (614, 617, 0.3)]))) == 1


def test_a_fall_past_the_old_level_is_an_incident():
    found = incidents_of(site(600, 640, changes=[(500, 614, 3), (614, 620, 0.2)]))
    assert [(each.kind, each.start) for each in found] == [("spike", at(500)), ("drop", at(614))]


@pytest.mark.parametrize("rate", [2, 20, 600])
def test_a_rise_that_fades_is_not_a_new_level(rate):
    (spike,) = incidents_of(site(rate, 800, changes=[(500, 504, 30), (504, 800, 1.1)]))
    assert not spike.new_level and spike.end < at(560)


@pytest.mark.parametrize("first", [0, 30, 60, 100, 125])
@pytest.mark.parametrize(("hours", "factor"), [(6, 30), (24, 3), (48, 10)])
def test_a_launch_in_the_first_week_makes_no_drops_later(first, hours, factor):
    found = incidents_of(site(200, 840, seed=first, changes=[(first, first + hours, factor)]))
    assert [each for each in found if each.kind != "spike"] == []


def test_a_site_that_always_spikes_needs_a_larger_or_longer_one():
    bursts = [(first, first + 1, 8) for first in range(30, 1000, 41)]
    found = incidents_of(site(100, 1200, changes=[*bursts, (1040, 1041, 80), (1100, 1112, 4)]))
    assert len(found) <= 6
    assert [each.start for each in found[-2:]] == [at(1040), at(1100)]


@pytest.mark.parametrize(("count", "alerts"), [(5, False), (12, False), (60, True)])
def test_a_few_visits_on_a_tiny_site_are_not_news(count, alerts):
    assert bool(trained(rate=0.02).update(count, at(500)).alert) == alerts


@pytest.mark.parametrize(("hours", "periods"), [(24, 100), (168, 40)])
@pytest.mark.parametrize(("factor", "kind"), [(0.5, "drop"), (0.85, None), (2.5, "spike")])
def test_one_day_or_week_is_enough_to_alert(hours, periods, factor, kind):
    counts, monitor = site(600, hours * periods, period=hours, burst_shape=200), Monitor(period=hours * HOUR)
    feed(monitor, counts[:-1], period=hours)
    assert monitor.incidents == ()
    alert = monitor.update(round(factor * counts[-1]), at(hours * (periods - 1))).alert
    assert (alert and alert.kind) == kind


def test_a_site_that_wakes_from_no_visits_is_accepted_at_its_real_rate():
    (incident,) = incidents_of([0] * 400 + site(50, 800)[400:])
    assert int(re.search(r"about (\d+)", incident.message)[1]) == pytest.approx(50, rel=0.3)
