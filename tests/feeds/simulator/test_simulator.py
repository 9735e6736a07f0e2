import re
from collections import Counter
from datetime import datetime, timedelta, timezone
from itertools import islice, pairwise
from zoneinfo import ZoneInfo

import numpy as np
import pytest

import feeds
from feeds import FeedError, Incident, Simulator
from feeds.aggregator import aggregated, observations_of
from feeds.simulator.log_lines import log_lines
from feeds.simulator.site import SimulatedSite


def test_a_seed_repeats_and_an_endless_simulator_is_lazy():
    first, again, other = (list(islice(Simulator(seed=seed), 50)) for seed in (1, 1, 2))
    assert first == again != other


def test_a_constant_rate_is_plain_poisson():
    counts = np.array([hour.count for hour in Simulator(rate=5, hours=20_000, seed=1)])
    assert (counts.mean(), counts.var()) == pytest.approx((5, 5), rel=0.03)


def test_the_realistic_site_has_rhythm_and_bursts_around_its_true_rate():
    hours = list(Simulator(average=5000, hours=52 * 168, seed=1))
    counts, truth = np.array([(hour.count, hour.true_rate) for hour in hours]).T
    week = counts.reshape(52, 7, 24).mean(axis=0)
    assert counts.mean() == pytest.approx(5000, rel=0.1)
    assert week[:, 15].mean() > 2.5 * week[:, 3].mean()
    assert week[:5].mean() > 1.2 * week[5:].mean()
    assert (counts / truth).mean() == pytest.approx(1, abs=0.01)
    assert ((counts - truth) ** 2 / truth).mean() > 10


def test_incidents_come_when_scheduled_even_within_an_hour():
    incidents = [Incident(at=1, hours=1.5, factor=0), Incident(at=3, hours=1, factor=4)]
    hours = list(Simulator(rate=100, hours=5, incidents=incidents, seed=1))
    assert [hour.true_rate for hour in hours] == [100, 0, 50, 400, 100]
    assert hours[1].count == 0


def test_hours_follow_the_instant_through_daylight_saving():
    times = [hour.time for hour in Simulator(hours=5, start=datetime(2026, 10, 25, tzinfo=ZoneInfo("Europe/Berlin")))]
    assert [time.hour for time in times] == [0, 1, 2, 2, 3]
    assert {later - earlier for earlier, later in pairwise(times)} == {timedelta(hours=1)}


def test_an_impossible_rate_is_refused():
    with pytest.raises(FeedError, match="from 0 to"):
        Simulator(rate=1e30)


def counts(feed):
    return [(period.time, period.count, period.hours) for period in feed]


@pytest.mark.parametrize("hours", [1, 24])
@pytest.mark.parametrize("zone", [None, timezone(timedelta(hours=5.5)), ZoneInfo("Europe/Berlin")])
def test_batches_give_the_same_periods_as_a_loop(zone, hours):
    start = datetime(2026, 10, 20, 10, 30, tzinfo=zone)
    simulator = Simulator(average=20, hours=240, seed=1, start=start, period=timedelta(hours=hours))
    assert counts(observations_of(simulator)) == counts(simulator) == counts(SimulatedSite(simulator))
    for feed in simulator, SimulatedSite(simulator):
        rates = [rate for batch in feed.batches() for rate in batch.true_rates.values()]
        assert rates == [period.true_rate for period in simulator]


@pytest.mark.parametrize(("average", "hours"), [(3, 100), (200, 30), (60_000, 2)])
def test_the_logs_page_views_are_the_counts_at_any_rate(tmp_path, average, hours):
    simulator = Simulator(rate=average, hours=hours, seed=3, incidents=[Incident(10, 2, 0), Incident(20, 1, 5)])
    times, lines = zip(*log_lines(simulator, seed=3), strict=True)
    (tmp_path / "access.log").write_text("".join(lines))
    assert list(times) == sorted(times)
    read = {hour.time: hour.count for hour in feeds.Sources(tmp_path) if hour.count}
    assert read == {hour.time: hour.count for hour in simulator if hour.count}


def lines_with(incident):
    return list(log_lines(Simulator(rate=6000, hours=3, seed=1, incidents=[incident]), seed=1))


def minutes(lines, shows):
    return Counter(time.hour * 60 + time.minute for time, line in lines if shows(line))


@pytest.mark.parametrize(
    ("fields", "shows"),
    [
        ({"factor": 5}, lambda line: "/blog/launch" in line and "news.example.org" in line),
        ({"factor": 5, "where": "tv.example"}, lambda line: "tv.example" in line),
        ({"kind": "failing"}, lambda line: '" 502 ' in line),
        ({"kind": "failing", "where": "/docs"}, lambda line: re.search('GET /docs.*" 500 .*"(curl|py|.*bot)', line)),
        ({"kind": "slow", "factor": 1000, "where": "/cart"}, lambda line: float(line.split()[-1]) > 9),
    ],
)
def test_an_incident_shows_in_its_own_minutes(fields, shows):
    assert set(minutes(lines_with(Incident(0.75, 0.5, **fields)), shows)) == set(range(45, 75))


@pytest.mark.parametrize(("where", "text"), [("", "GET"), ("/docs", "GET /docs"), ("search.example.org", "//search.")])
def test_a_drop_empties_its_own_minutes(where, text):
    lines = lines_with(Incident(0.75, 0.5, 0, "drop", where))
    assert set(range(180)) - set(minutes(lines, lambda line: text in line)) == set(range(45, 75))
    assert bool(minutes(lines, lambda line: "GET /blog" in line)[60]) == bool(where)


def test_a_simulated_site_has_keys_and_evidence():
    faults = [Incident(5, 1, kind="failing", where="/checkout"), Incident(8, 1, 4, "flood")]
    *_, aggregator = aggregated(SimulatedSite(Simulator(rate=600, hours=12, seed=1, incidents=faults)))
    table = aggregator.table
    keys = {key[:2]: number for number, key in table.keys.items()}
    assert {name for dimension, name in keys if dimension == "referrer"} == {
        "search.example.org",
        "social.example.net",
        "forum.example.net",
    }
    assert np.flatnonzero(table.series("failed", keys["section", "/checkout"]) > 9).tolist() == [5]
    assert table.series("denied", keys["section", "/login"])[8] == pytest.approx(2400, rel=0.15)
    assert table.series("machines", keys["machine", "Googlebot"]).min() > 20


def test_an_unknown_kind_or_place_is_refused():
    with pytest.raises(FeedError, match="failing, slow"):
        Incident(1, 1, kind="fire")
    with pytest.raises(FeedError, match="/checkout"):
        lines_with(Incident(1, 1, kind="slow", where="/chekout"))
