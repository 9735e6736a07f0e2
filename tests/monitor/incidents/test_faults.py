"""Each kind of fault is one incident, at the right place and time."""

import numpy as np
import pandas as pd
import pytest

from feeds.batch import LOG_METRICS, UNKNOWN
from monitor.planned import Planned
from tests.monitor.incidents.made_up import (
    AT,
    DAY,
    HOUR,
    MINUTE,
    START,
    Run,
    crowd,
    during,
    failing,
    incidents,
    log_table,
    minutes_after,
    visits,
)

SITE = visits()


def assert_lasted(incident, minutes, slack=3):
    assert minutes_after(incident.start) == pytest.approx(0, abs=slack)
    assert minutes_after(incident.end) == pytest.approx(minutes, abs=slack)


@pytest.mark.parametrize("per_hour", [3, 200])
def test_a_healthy_site_has_none(per_hour):
    assert incidents(visits(per_hour, days=21, seed=1), days=21) == []


@pytest.mark.parametrize("status", [500, 404])
def test_a_failing_section(status):
    (found,) = incidents(failing(SITE, 180, status, section="/checkout"))
    met = SITE[during(SITE, 180, section="/checkout")]
    assert (found.kind, found.severity, found.where) == ("failing", "critical", "/checkout")
    assert f"{len(met)} of {len(met)} visitors got {status}" in found.message
    assert found.statuses == {status: len(met)}
    assert (met.time < found.raised.timestamp()).sum() <= 6
    assert found.lost_low <= met.views.sum() <= found.lost_high


@pytest.mark.parametrize(("where", "name"), [({}, ""), ({"host": "docs.example"}, "docs.example")])
def test_a_failing_host_or_site_is_not_also_a_drop_and_failing_sections(where, name):
    (found,) = incidents(failing(SITE, 240, 502, **where))
    assert (found.kind, found.where) == ("failing", name)
    assert_lasted(found, 240)


def test_failing_needs_no_learning():
    (found,) = incidents(failing(visits(days=1), 30, start=START + 10 * MINUTE, section="/checkout"), days=1)
    assert found.where == "/checkout"
    assert found.raised.timestamp() < START + 30 * MINUTE


def test_a_busy_site_that_fails_one_visitor_in_seven():
    site = visits(3000, days=1)
    site.loc[during(site, 30, START + 20 * HOUR) & (site.index % 7 == 0), "status"] = 500
    (found,) = incidents(site, days=1)
    assert (found.kind, found.where) == ("failing", "")


def test_one_client_who_keeps_coming_back_raises_nothing():
    site = visits(days=1, host="shop.example", section="/old", status=500).head(10)
    assert incidents(site.assign(time=START + 61 * MINUTE * np.arange(10)), days=1) == []
    assert incidents(site.assign(time=START + 30 * MINUTE * np.arange(10)), days=1) != []


def test_two_faults_are_two_incidents():
    site = failing(failing(SITE, 180, section="/checkout"), 60, 404, AT + HOUR, section="/search")
    assert [each.where for each in incidents(site)] == ["/checkout", "/search"]


def test_a_fault_that_proves_wider_keeps_its_id():
    site = failing(SITE, 60, host="docs.example")
    run = Run(*log_table(site[~during(site, 15, host="docs.example", section="/")]))
    (before,) = run.until(AT + 15 * MINUTE)
    (after,) = run.until()
    assert (before.where, after.where) == ("/guide", "docs.example")
    assert (after.id, after.start, after.raised) == (before.id, before.start, before.raised)


def test_an_outage_during_a_longer_fault_is_its_own_incident():
    section, site = incidents(failing(failing(SITE, 180, section="/products"), 20, 502, AT + HOUR))
    assert (section.where, site.where) == ("/products", "")
    assert_lasted(section, 180)
    assert minutes_after(site.end) == pytest.approx(80, abs=3)


@pytest.mark.parametrize("minutes", [25, 100, 400])
def test_an_outage_is_dated_to_the_minute(minutes):
    (found,) = incidents(SITE[~during(SITE, minutes)])
    assert (found.kind, found.severity, found.where, found.cause) == ("silence", "critical", "", "Requests stopped")
    assert_lasted(found, minutes, slack=1)
    assert found.lost_low <= SITE.views[during(SITE, minutes)].sum() <= found.lost_high


def test_an_outage_at_600_visitors_an_hour_is_raised_within_three_minutes():
    site = visits(600, views=1)
    (found,) = incidents(site[~during(site, 30)])
    assert minutes_after(found.raised) <= 3


def test_an_outage_says_when_only_machines_go_on():
    (found,) = incidents(crowd(SITE[~during(SITE, 30)], 60, 30, agent="Examplebot"))
    assert found.cause == "Only machines were still making requests"


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ({"host": "docs.example"}, ("silence", "critical", "docs.example")),
        ({"host": "shop.example"}, ("silence", "critical", "shop.example")),
        ({"section": "/products"}, ("drop", "warning", "/products")),
        ({"referrer": "search.example"}, ("drop", "warning", "search.example")),
    ],
)
def test_what_vanishes_explains_the_sites_fall(where, expected):
    (found,) = incidents(SITE[~during(SITE, 360, **where)])
    assert (found.kind, found.severity, found.where) == expected
    assert_lasted(found, 360, slack=6)


def test_a_fall_everywhere_is_the_sites():
    (found,) = incidents(SITE[~during(SITE, 300) | (SITE.index % 3 == 0)])
    assert (found.kind, found.severity, found.where) == ("drop", "critical", "")
    assert found.cause == "Spread over the whole site"
    assert_lasted(found, 300, slack=8)


def test_a_section_that_stays_gone_is_accepted_and_a_dead_site_is_not():
    site = visits(60, days=14)
    (gone,) = incidents(site[~during(site, 9999, section="/products")], days=14)
    (dead,) = incidents(site[~during(site, 9999)], days=14)
    assert "new level" in gone.message
    assert (gone.is_open, dead.is_open) == (False, True)


@pytest.mark.parametrize(("where", "name"), [({"section": "/checkout"}, "/checkout"), ({}, "")])
def test_slow_responses(where, name):
    (found,) = incidents(SITE.assign(took=SITE.took.mask(during(SITE, 60, **where), SITE.took * 30)))
    assert (found.kind, found.severity, found.where) == ("slow", "warning", name)
    assert_lasted(found, 60, slack=10)


def test_an_audience_is_a_spike_that_names_its_page_and_referrer():
    site = crowd(SITE, 1500, 120, host="shop.example", section="/launch", referrer="news.example", status=200)
    (found,) = incidents(site)
    assert (found.kind, found.severity, found.where) == ("spike", "warning", "shop.example")
    assert "/launch" in found.cause
    assert "news.example" in found.cause
    assert minutes_after(found.raised) < 20
    assert_lasted(found, 120)
    assert found.lost_low <= -site.views[len(SITE) :].sum() <= found.lost_high


def test_failed_logins():
    site = crowd(SITE, 6000, 60, host="shop.example", section="/login", status=401)
    (found,) = incidents(site)
    assert (found.kind, found.severity, found.where) == ("flood", "warning", "/login")
    assert found.observed == len(site) - len(SITE)
    assert_lasted(found, 60, slack=1)


def test_a_lone_scraper_is_a_note_whose_address_is_never_stored():
    run = Run(*log_table(crowd(SITE, 20_000, 40, agent="Chrome/140")))
    run.judge.addresses |= {key: "203.0.113.9" for key, each in run.table.keys.items() if each.name == "Chrome/140"}
    (found,) = run.until(AT + 30 * MINUTE)
    assert (found.kind, found.severity, found.address) == ("flood", "note", "203.0.113.9")
    assert found.cause.startswith("The agent Chrome/140 made 9")
    assert "203.0" not in found.message + found.cause


def test_many_machines_are_a_warning():
    site = crowd(SITE, 20_000, 40)
    site.loc[len(SITE) :, "agent"] = [f"bot{number % 9}" for number in range(len(site) - len(SITE))]
    assert [(each.kind, each.severity) for each in incidents(site)] == [("flood", "warning")]


@pytest.mark.parametrize(
    ("site", "maintenance", "severity"),
    [
        (SITE[~during(SITE, 50)], False, "note"),
        (SITE[~during(SITE, 90)], False, "critical"),
        (failing(SITE, 50), False, "critical"),
        (failing(SITE, 50), True, "note"),
        (failing(SITE, 90), True, "critical"),
    ],
)
def test_a_planned_hour(site, maintenance, severity):
    (found,) = incidents(site, planned=(Planned(AT - MINUTE, AT + HOUR, maintenance),))
    assert found.severity == severity


def test_after_an_upgrade_silence_is_seen_and_the_loss_of_machines_is_no_drop():
    table, rows = log_table(SITE[~during(SITE, 60)])
    upgraded = table.index_at(AT - 5 * HOUR)
    table.site[:upgraded, 0] *= 3
    table.site[:upgraded, 1 : len(LOG_METRICS)] = UNKNOWN
    table.blocks = {start: block for start, block in table.blocks.items() if start >= table.edges[upgraded]}
    run = Run(table, rows)
    run.now = table.edges.item(upgraded)
    (found,) = run.until()
    assert found.kind == "silence"
    assert minutes_after(found.raised) < 25


def test_an_api_with_no_people_is_silent_by_its_requests():
    site = visits(1500, agent="client/1.0")
    (found,) = incidents(site[~during(site, 30)], metric="requests")
    assert found.kind == "silence"
    assert found.lost_low <= during(site, 30).sum() <= found.lost_high
    assert_lasted(found, 30, slack=1)


def test_a_rise_in_errors_is_part_of_the_failure():
    (found,) = incidents(failing(SITE, 90), metric="errors")
    assert found.kind == "failing"


def test_unknown_time_is_no_silence():
    table, rows = log_table(SITE[~during(SITE, 180, START + 9 * DAY)])
    table.seconds[9 * 24 : 9 * 24 + 3] = 0
    assert Run(table, rows).until() == []


def test_a_share_of_failures_that_lasts_is_accepted_once():
    site = visits(60, days=6)
    site.loc[(site.time > START + DAY) & (site.index % 3 == 0), "status"] = 404
    (found,) = incidents(site, days=6)
    assert "new level" in found.message


def test_a_host_that_has_moved_away_is_retired():
    site = visits(60, days=26)
    (found,) = incidents(site[~during(site, 99_999, host="docs.example")], days=26)
    assert (found.where, found.kind, found.is_open) == ("docs.example", "silence", False)
    assert minutes_after(found.end) == pytest.approx(14 * 1440, abs=60)


def test_a_failing_section_that_nobody_asks_for_again_ends_at_its_last_failure():
    site = crowd(SITE, 30, 30, host="shop.example", section="/offer", status=500)
    (found,) = Run(*log_table(site)).until(AT + 150 * MINUTE)
    assert found.end.timestamp() == pytest.approx(site.time.iloc[-1], abs=MINUTE)


def test_a_section_that_two_hosts_have_is_named_with_its_host():
    (found,) = incidents(failing(SITE, 60, host="shop.example", section="/"))
    assert found.where == "shop.example/"


def test_a_crowd_whose_views_are_taken_back_is_a_note():
    table, rows = log_table(crowd(SITE, 1500, 120))
    table.site[:, 0] = log_table(SITE)[0].site[:, 0]
    (found,) = Run(table, rows).until()
    assert (found.severity, found.lost) == ("note", None)
    assert found.message.endswith("proved to be machines")


def test_an_incident_that_is_muted_is_a_note_just_meanwhile():
    run = Run(*log_table(SITE[~during(SITE, 90)]), planned=(Planned(AT + 30 * MINUTE, AT + HOUR),))
    severities = [run.until(AT + minutes * MINUTE)[0].severity for minutes in (20, 30, 55, 60, 120)]
    assert severities == ["critical", "note", "note", "critical", "critical"]


def test_a_collapse_that_lasts_is_accepted_once():
    site = visits(days=15)
    (found,) = incidents(site[~during(site, 99_999) | (site.index % 10 == 0)], days=15)
    assert (found.kind, found.where) == ("drop", "")
    assert found.message.endswith("new level")


def test_a_section_that_breaks_within_a_minute_is_named_from_the_first():
    start = START + 20 * MINUTE + 15
    site = failing(visits(9000, days=1 / 24), 30, start=start, section="/search")
    (found,) = Run(*log_table(site, days=1 / 24)).until(start + 45)
    assert found.where == "/search"


def test_a_short_outage_that_begins_and_ends_within_minutes_is_still_a_silence():
    site = visits(1200)
    (found,) = incidents(site[(site.time < AT + 12) | (site.time >= AT + 5 * MINUTE - 12)])
    assert (found.kind, found.cause) == ("silence", "Requests stopped")


@pytest.mark.parametrize("hours", [6, 30])
def test_a_site_that_fails_and_then_stops_has_a_silence_too(hours):
    site = failing(visits(days=11), 30, 502)
    errors, silence = incidents(site[~during(site, 60 * hours, AT + 30 * MINUTE)], days=11)
    assert (errors.kind, silence.kind) == ("failing", "silence")
    assert_lasted(errors, 30)
    assert [minutes_after(silence.start), minutes_after(silence.end)] == pytest.approx([30, 30 + 60 * hours], abs=8)


@pytest.mark.parametrize("seed", range(3))
def test_one_bad_server_in_five_is_one_incident(seed):
    site = visits(150, seed=seed)
    site.loc[during(site, 480) & (np.random.default_rng(seed).random(len(site)) < 0.2), "status"] = 502
    (found,) = incidents(site)
    assert minutes_after(found.end) == pytest.approx(480, abs=30)


def test_a_form_that_fails_everyone_is_never_accepted_nor_said_to_fail_half():
    site = visits(60, days=14)
    posts = site[during(site, 99_999, section="/checkout")].assign(status=500)
    (found,) = incidents(pd.concat([site, posts], ignore_index=True), days=14)
    assert (found.where, found.is_open) == ("/checkout", True)
    assert " of " not in found.message and found.message.endswith("were served a page")


def test_an_outage_in_a_crowd_costs_the_crowd():
    site = crowd(SITE, 1500, 240, AT - HOUR)
    [found] = [each for each in incidents(failing(site, 60)) if each.kind == "failing"]
    assert found.lost_low <= site.views[during(site, 60)].sum() <= found.lost_high


def test_a_whole_site_that_fails_does_not_blame_its_busiest_sections():
    (found,) = incidents(failing(SITE, 60, 502))
    assert found.cause == "Spread over the whole site"


def test_a_crowd_that_outlasts_its_plan_is_not_counted_twice():
    start = START + 9 * DAY + 10 * HOUR
    planned, unplanned = incidents(crowd(SITE, 1500, 220, start), planned=(Planned(start, start + 2 * HOUR),))
    assert (planned.severity, unplanned.severity, planned.end) == ("note", "warning", unplanned.start)


def test_an_outage_does_not_hide_another_in_the_same_hours_a_week_later():
    site = visits(60, days=17)
    found = incidents(site[~during(site, 600, AT - 4 * HOUR) & ~during(site, 180, AT + 7 * DAY)], days=17)
    assert [each.kind for each in found] == ["silence", "silence"]


def test_a_flood_at_a_login_that_always_has_many_failures_ends_with_it():
    login = {"host": "shop.example", "section": "/wp-login.php", "status": 401}
    (found,) = incidents(crowd(pd.concat([SITE, visits(400, seed=5, **login)]), 9000, 60, **login))
    assert_lasted(found, 60)
    assert found.usual == pytest.approx(400, rel=0.1)


def test_a_failure_that_keeps_coming_back_is_not_an_incident_each_time():
    site = visits(300)
    site.loc[during(site, 480) & (site.time // MINUTE % 10 == 0), "status"] = 502
    assert len(incidents(site)) <= 2


def test_an_outage_that_leaves_one_section_broken_becomes_that_sections():
    (found,) = incidents(failing(failing(SITE, 8), 540, section="/products"))
    assert found.where == "/products"


def test_requests_that_are_all_refused_are_no_gain():
    (found,) = incidents(failing(visits(views=1), 120, 429), metric="requests")
    assert found.lost == pytest.approx(400, rel=0.2)


def test_a_short_silence_stays_on_record_when_errors_follow_it():
    site = failing(visits(600), 3, 502, AT + 12 * MINUTE)
    silence, errors = incidents(site[~during(site, 12)])
    assert (silence.kind, errors.kind) == ("silence", "failing") and errors.raised >= errors.start


@pytest.mark.parametrize(("day", "left"), [(2, 0.06), (9, 0.06), (9, 0.12)])
def test_a_collapse_to_a_trickle_does_not_end_while_it_lasts(day, left):
    site, start = visits(600), AT - (9 - day) * DAY
    lost = during(site, 360, start) & (np.random.default_rng(0).random(len(site)) > left)
    (drop,) = incidents(site[~lost])
    assert (drop.kind, minutes_after(drop.end, start)) == ("drop", pytest.approx(360, abs=10))


def test_a_new_section_that_fails_only_as_often_as_its_host_is_no_incident():
    site, rng = visits(600, days=3).assign(host="shop.example"), np.random.default_rng(0)
    site["status"] = np.where(rng.random(len(site)) < 0.07, 500, 200)
    site["section"] = site.section.mask(site.time > START + 2 * DAY, site.section + (site.time // HOUR).astype(str))
    assert [each for each in incidents(site, days=3) if each.start.timestamp() > START + 2 * DAY] == []


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", ["slow", "failing"])
def test_a_second_hosts_section_is_not_taken_for_the_whole_site(kind, seed):
    site = visits(300, seed=seed)
    slow = site.assign(took=site.took.mask(during(site, 90, section="/"), 9000))
    found = incidents(slow if kind == "slow" else failing(site, 90, section="/"))
    assert sorted((each.kind, each.where) for each in found) == [(kind, "docs.example/"), (kind, "shop.example/")]
