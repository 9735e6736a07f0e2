import pytest

from tests.monitor.sites import at, feed, site, trained


def planned(monitor, counts, first):
    return [monitor.update(count, at(first + index), planned=True) for index, count in enumerate(counts)]


@pytest.mark.parametrize(("factor", "kind"), [(4, "spike"), (0.2, "drop"), (0, "silence")])
@pytest.mark.parametrize("hours", [3, 120, 800])
def test_a_planned_event_is_judged_but_leaves_no_trace(factor, kind, hours):
    monitor, counts = trained(), site(600, 700 + hours, changes=[(500, 500 + hours, factor)])
    before = monitor.weekly_rates(), monitor.updater.posterior
    assert planned(monitor, counts[500:-200], 500)[-1].alert.kind == kind
    assert (monitor.weekly_rates() == before[0]).all() and monitor.updater.posterior == before[1]
    after = feed(monitor, counts[-200:], first=500 + hours)
    assert not any(reading.alert or reading.learning for reading in after)
    assert not after[0].ended.new_level


def test_maintenance_that_overruns_is_a_new_alert():
    monitor = trained()
    during = planned(monitor, [0, 0], 500)[-1].alert
    assert monitor.preview(0, at(502), 0.5).alert.start == at(502)
    after = monitor.update(0, at(502))
    assert (after.ended.id, after.alert.start) == (during.id, at(502))


def test_an_outage_from_before_the_plan_goes_on_after_it():
    monitor = trained()
    alert = monitor.update(0, at(500)).alert
    planned(monitor, [0, 0], 501)
    assert monitor.update(0, at(503)).alert.id == alert.id
