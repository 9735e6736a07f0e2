"""Live runs, restarts, blindness and the log."""

import zlib
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import pytest

from monitor.incidents.incident import Incident
from monitor.incidents.log import IncidentLog
from tests.monitor.incidents.made_up import (
    AT,
    HOUR,
    MINUTE,
    Run,
    crowd,
    during,
    failing,
    log_table,
    minutes_after,
    visits,
)

SITE = visits()


def troubled(rng):
    """A site with every kind of fault, at random times that may overlap."""
    site = visits(rng.choice([30, 300]), seed=rng.integers(99))
    times = iter((AT - 12 * HOUR + rng.integers(20 * 60, size=9) * MINUTE).tolist())
    site = crowd(site, 2000, 70, next(times), section="/launch")
    site = crowd(site, 1000, 30, next(times), section="/login", status=401)
    site = crowd(site, 3000, 30, next(times), agent="Examplebot")
    site = failing(failing(site, 90, start=next(times), section="/checkout"), 20, 502, next(times))
    site = site.assign(took=site.took.mask(during(site, 80, next(times), host="docs.example"), 9000))
    site = site[~during(site, 200, next(times), referrer="search.example")]
    return site[~during(site, 45, next(times)) & ~during(site, 150, next(times), host="docs.example")]


@pytest.mark.parametrize("seed", range(4))
def test_the_incidents_depend_on_neither_grouping_nor_restarts(seed):
    rng = np.random.default_rng(seed)
    table, rows = log_table(troubled(rng))
    whole, live = Run(table, rows), Run(table, rows)
    live.until(AT - 14 * HOUR)
    while live.now < table.edges[-1]:
        live.until(min(live.now + MINUTE * int(rng.choice([1, 1, 2, 7, 31])), table.edges.item(-1)))
        if rng.random() < 0.3:
            live.restart(live.judge.dump())
    assert len(whole.until()) >= 5
    assert live.until() == whole.until()


def test_the_state_stays_small_through_a_long_fault():
    run = Run(*log_table(failing(SITE, 2000, start=AT - 24 * HOUR)))
    run.until()
    assert len(run.judge.dump()) < 20_000


@pytest.mark.parametrize("state", [b"", b"nonsense", zlib.compress(b"\x81\xa7version\x02")])
def test_a_state_that_does_not_decode_ends_what_it_cannot_follow(state):
    run = Run(*log_table(failing(SITE, 30)))
    (before,) = run.until(AT + 20 * MINUTE)
    run.restart(state)
    assert not run.log.get(before.id).is_open


def test_blindness_is_one_incident_during_which_nothing_else_opens():
    run = Run(*log_table(SITE[~during(SITE, 30)]))
    run.until(AT)
    for minute in range(1, 31):
        run.judge.blind("the log is gone", AT, AT + minute * MINUTE)
        run.until(AT + minute * MINUTE)
        run.restart(run.judge.dump())
    run.judge.sighted(AT + 30 * MINUTE)
    (found,) = run.until()
    assert (found.kind, found.message) == ("blind", "visitmon could not see for 30 minutes: the log is gone")
    assert [minutes_after(time) for time in (found.start, found.raised, found.end)] == [0, 1, 30]


def test_a_spike_is_open_on_both_sides_of_the_hour():
    run = Run(*log_table(crowd(SITE, 900, 240)))
    assert all(run.until(AT + minutes * MINUTE)[0].is_open for minutes in (27, 28, 29, 87, 88, 89))


def test_the_steady_model_raises_none():
    assert Run(*log_table(failing(SITE, 60)), model="steady").until() == []


def incident(id, kind="drop", severity="critical", start=1, end=None):
    start, end = (hour and datetime(2026, 4, 6, hour, tzinfo=UTC) for hour in (start, end))
    return Incident(id=id, kind=kind, severity=severity, start=start, raised=start, end=end)


def test_the_log_lists_the_open_ones_worst_first():
    stored = [incident("a", "flood", "note"), incident("b", "slow", "warning"), incident("c", "blind"), incident("d")]
    assert [each.id for each in IncidentLog([*stored, incident("e", end=2)]).open] == ["d", "c", "b", "a"]


def test_the_log_tells_each_change_once():
    log = IncidentLog([old := incident("old")])
    log.put(old)
    log.put(incident("new"))
    log.put(new := replace(incident("new"), message="worse"))
    assert (log.take_changed(), log.take_changed()) == ([new], [])


def test_withdrawing_forgets_the_later_ones_and_reopens_the_rest():
    log = IncidentLog([incident("over", end=2), incident("lasting", end=5), late := incident("late", start=4)])
    assert log.withdraw_after(datetime(2026, 4, 6, 3, tzinfo=UTC)) == [late]
    assert [each.id for each in log.open] == [each.id for each in log.take_changed()] == ["lasting"]
