import json
from datetime import UTC, datetime

import numpy as np
import pytest

from tests.support import HOUR, START, even_log, log_line, output_of, refusal_of, rows_of, visitmon


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """The checkout fails from 10:30 on 15 January, and the site is out from 09:00 to 12:00 on the 18th."""
    path = tmp_path_factory.mktemp("shop") / "access.log"
    faults = ("--incident", "failing:250.5:2:/checkout", "--outage", "321:3")
    path.write_text(output_of("simulate", "--log", "--seed", 3, "--hours", 340, "--average", 300, *faults))
    return path


def incidents_of(*arguments):
    return [json.loads(line) for line in output_of("incidents", *arguments, "--output", "jsonl").splitlines()]


def minutes_between(time, expected):
    return abs((datetime.fromisoformat(time) - expected).total_seconds()) / 60


def test_each_fault_is_one_incident_with_its_place_and_time(shop):
    failing, silence = incidents_of(shop)
    assert [(each["kind"], each["where"]) for each in (failing, silence)] == [("failing", "/checkout"), ("silence", "")]
    assert minutes_between(failing["start"], datetime(2026, 1, 15, 10, 30, tzinfo=UTC)) < 20
    assert minutes_between(silence["start"], datetime(2026, 1, 18, 9, tzinfo=UTC)) < 5
    assert minutes_between(silence["end"], datetime(2026, 1, 18, 12, tzinfo=UTC)) < 5


@pytest.mark.parametrize(
    ("limits", "kinds"),
    [
        (["--since", "2d"], ["silence"]),
        (["--until", "2026-01-16"], ["failing"]),
        (["--since", "2026-01-18 10:00", "--until", "2026-01-18 11:00"], ["silence"]),
        (["--since", "2026-01-16", "--until", "2026-01-17"], []),
    ],
)
def test_a_time_range_keeps_the_incidents_that_overlap_it(shop, limits, kinds):
    assert [each["kind"] for each in incidents_of(shop, *limits)] == kinds


def test_a_time_range_shows_the_same_readings_as_the_whole(shop):
    whole = rows_of("replay", shop, "--output", "csv")
    assert rows_of("replay", shop, "--output", "csv", "--since", "2026-01-18", "--until", "2026-01-18 06:00") == [
        row for row in whole if "2026-01-18T00" <= row["time"] < "2026-01-18T06"
    ]


def test_a_state_file_gives_the_same_incidents_without_its_log(shop, tmp_path):
    state = tmp_path / "state.db"
    assert incidents_of(shop, "--state", state) == incidents_of("--state", state) == incidents_of(shop)


def test_planned_maintenance_is_only_a_note(shop):
    planned = incidents_of(shop, "--planned", "2026-01-18T08:45/4h/maintenance")
    assert [(each["kind"], each["severity"]) for each in planned] == [("failing", "critical"), ("silence", "note")]


def test_a_mute_quiets_a_check_until_it_is_lifted(tmp_path):
    log, state, now = tmp_path / "access.log", tmp_path / "state.db", datetime.now(UTC)
    log.write_text(even_log(now - 50 * HOUR, now - HOUR / 4, 300))
    assert visitmon("check", log, "--state", state).returncode == 2
    output_of("mute", "--state", state, "2h", "--maintenance")
    assert visitmon("check", log, "--state", state).returncode == 0
    output_of("mute", "--state", state, "--cancel", 1)
    assert visitmon("check", log, "--state", state).returncode == 2


def test_a_mute_needs_a_state_file_that_exists(tmp_path):
    assert "state.db" in refusal_of("mute", "--state", tmp_path / "state.db", "2h")


def test_one_tenant_going_silent_is_named(tmp_path):
    start, path = datetime(2026, 3, 2, tzinfo=UTC), tmp_path / "tenants.csv"
    rows = (
        f"{(start + hour * HOUR).isoformat()},{tenant},{0 if tenant == 'b' and 230 <= hour < 234 else 40 + hour % 7}\n"
        for hour in range(240)
        for tenant in "abcdefghijkl"
    )
    path.write_text("time,tenant,visits\n" + "".join(rows))
    [incident] = incidents_of(path, "--by", "tenant")
    assert (incident["kind"], incident["where"], incident["start"]) == ("silence", "b", "2026-03-11T14:00:00+00:00")


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_each_shell_gets_a_completion_script(shell):
    assert "visitmon" in output_of(env={"_VISITMON_COMPLETE": f"{shell}_source", "PATH": "/usr/bin:/bin"})


def test_sections_within_one_language_each_have_their_own_fault(tmp_path):
    random, start, lines = np.random.default_rng(1), datetime(2026, 3, 2, tzinfo=UTC), []
    for number, hour in enumerate(np.sort(random.uniform(0, 80, 12_000))):
        section = random.choice(["shop", "docs", "blog", "help"])
        status = 500 if section == "shop" and 50 < hour < 58 else 404 if section == "docs" and 52 < hour < 56 else 200
        took = random.lognormal(-2.5, 0.4) * (40 if section == "blog" and 70 < hour < 73 else 1)
        line = log_line(start + hour * HOUR, f"/en/{section}/{number % 3}", f"2001:db8::{number:x}", status=status)
        lines.append(f"{line[:-1]} {took:.3f}\n")
    (log := tmp_path / "access.log").write_text("".join(lines))
    shop, docs, blog = incidents_of(log)
    assert [each["where"] for each in (shop, docs, blog)] == ["/en/shop", "/en/docs", "/en/blog"]
    assert "got 500 in" in shop["message"] and "got 404 in" in docs["message"] and blog["kind"] == "slow"


@pytest.mark.parametrize("fails_for", ["some requests", "some visitors"])
def test_the_cost_of_a_partial_failure_holds_the_views_that_failed(tmp_path, fails_for):
    random, lines, lost = np.random.default_rng(1), [], 0
    for visitor in range(6000):
        is_unlucky = random.random() < 0.4
        for view in range(random.geometric(1 / 3)):
            is_hit = is_unlucky if fails_for == "some visitors" else random.random() < 0.4
            lost += (failed := 5000 <= visitor < 5600 and is_hit)
            time = START + HOUR * (visitor / 200 + view / 900 + random.random() / 900)
            lines.append(log_line(time, f"/?page={view}", f"2001:db8::{visitor:x}", status=500 if failed else 200))
    (log := tmp_path / "access.log").write_text("".join(lines))
    [failing] = incidents_of(log)
    assert failing["lost_low"] < lost < failing["lost_high"]
    assert failing["lost"] == pytest.approx(lost, rel=0.4)
