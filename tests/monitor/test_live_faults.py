"""What goes wrong around a running monitor: it must miss no outage, and report no false one."""

import os
import resource
from datetime import timedelta
from threading import Thread
from zoneinfo import ZoneInfo

import pytest

from feeds import arrivals
from monitor.planned import PlannedEvent
from tests.live import DAY, HOUR, MINUTE, NOON, Stage, at
from tests.support import log_line, write_counts

HISTORY = 3 * DAY  # enough to know a silence


@pytest.fixture
def stage(tmp_path):
    with Stage(tmp_path) as stage:
        yield stage


@pytest.fixture
def site(stage):
    stage.put(NOON - HISTORY, NOON)
    return stage


@pytest.fixture
def waited(monkeypatch):
    """Add to it, and that many real seconds seem to have passed."""
    seconds = [0]
    monkeypatch.setattr(arrivals, "monotonic", lambda: sum(seconds))
    return seconds


def test_a_prompt_logs_outage_is_told_within_four_minutes_and_its_end_once(site):
    site.watch()
    site.run(10 * MINUTE)
    site.run(4 * MINUTE, per_hour=0)
    assert site.told() == ["opened silence"]
    site.run(21 * MINUTE, per_hour=0)
    site.run(2 * HOUR, step=3 * MINUTE)
    assert site.told() == ["opened silence", "ended silence"]
    ended = site.inbox.messages[1].incident
    assert abs(ended.start - at(NOON + 10 * MINUTE)) <= timedelta(minutes=1)
    assert abs(ended.end - at(NOON + 35 * MINUTE)) <= timedelta(minutes=1)


def test_live_and_replayed_runs_find_the_same_incidents(site):
    def shop(status):
        def line(time):
            path = site.random.choice(["/", "/checkout"])
            return log_line(at(time), path, site.address(), status=status if path == "/checkout" else 200)

        return line

    site.watch(state=True)
    site.run(40 * MINUTE, step=2 * MINUTE)
    site.run(30 * MINUTE, step=MINUTE, per_hour=0)
    site.stop()
    site.watch(state=True)
    site.run(10 * MINUTE, per_hour=0)
    site.run(HOUR, step=5 * MINUTE, line=shop(200))
    site.run(30 * MINUTE, step=MINUTE, line=shop(500))
    site.run(HOUR, step=5 * MINUTE, line=shop(200))
    site.check(site.log, state=False, live=False)

    def essentials(log):
        return [(each.id, each.kind, each.where, each.start, each.raised, each.end, each.observed) for each in log]

    assert essentials(site.pipeline.log) == essentials(site.checked.log)
    assert site.told() == ["opened silence", "ended silence", "opened failing", "ended failing"]


@pytest.mark.parametrize(("minutes", "code"), [(4, 0), (5, 0), (7, 2)])
def test_a_check_with_no_state_allows_for_a_buffer_and_no_more(site, minutes, code):
    site.now += minutes * MINUTE
    assert site.check(site.log, state=False) == code


def test_a_buffered_log_is_no_outage_but_its_stopping_is(site):
    site.watch()
    for minute in range(1, 31):
        if minute % 5 == 0:
            site.put(NOON + (minute - 5) * MINUTE, NOON + minute * MINUTE)
        site.look(NOON + minute * MINUTE)
    assert site.told() == []
    site.run(10 * MINUTE, per_hour=0)
    assert site.told() == ["opened silence"]


@pytest.mark.parametrize("hours", [1, 24])
def test_logs_that_come_in_batches_are_taken_for_an_outage_once_and_leave_no_incident(stage, hours):
    (logs := stage.folder / "logs").mkdir()
    stage.put(NOON - HISTORY, NOON, 200, logs / "0.log")
    for quarter in range(13):
        now = NOON + quarter * hours * 15 * MINUTE
        if quarter and quarter % 4 == 0:
            stage.put(now - hours * HOUR, now, 200, logs / f"{quarter}.log")
        stage.now = now + 5
        stage.check(logs)
    assert stage.told() == ["opened silence", "ended silence"]
    assert "false alarm" in stage.inbox.messages[1].incident.message
    assert list(stage.checked.log) == []
    assert min(list(stage.stored().values())[1:-1]) > 100


def test_an_outage_while_visitmon_was_stopped_is_told_afterwards_but_old_history_is_not(stage):
    stage.put(NOON - HISTORY, NOON - 5 * HOUR)
    stage.put(NOON - 4 * HOUR, NOON)
    stage.check(stage.log)
    assert (stage.told(), len(stage.checked.log)) == ([], 1)
    for now in range(NOON + 6 * HOUR + 600, NOON + 8 * HOUR, 600):
        stage.put(now - 600, now)
        stage.now = now
        assert stage.check(stage.log) == 0
    assert stage.told() == ["opened silence", "ended silence"]
    assert stage.inbox.messages[0].incident.start.timestamp() == pytest.approx(NOON, abs=MINUTE)


def test_a_deleted_log_is_blindness_and_its_time_is_unknown(site):
    site.watch(state=True)
    site.run(MINUTE)
    site.log.unlink()
    site.run(3 * HOUR, step=10 * MINUTE, per_hour=0)
    assert (site.told(), site.check()) == (["opened blind"], 3)
    site.run(2 * HOUR, step=10 * MINUTE)
    assert (site.told(), site.check()) == (["opened blind", "ended blind"], 0)
    assert [site.stored()[NOON + hours * HOUR] for hours in (1, 2)] == [None, None]


def test_new_lines_that_cannot_be_read_are_blindness(site):
    site.watch()
    site.run(20 * MINUTE, step=MINUTE, line=lambda time: f"request at {time:.0f} was fine\n")
    assert site.told() == ["opened blind"]


def test_a_log_that_is_stale_at_the_start_is_blindness(site):
    site.now += 8 * DAY
    assert site.check(site.log) == 3
    assert site.told() == ["opened blind"]
    assert 0 not in site.stored().values()


def test_a_state_whose_writer_has_stopped_cannot_tell(site):
    site.watch(state=True)
    site.run(MINUTE)
    assert site.check() == 0
    site.stop()
    site.now += 4 * MINUTE
    assert site.check() == 3


def test_an_export_that_stops_is_told_once_and_one_that_runs_late_only_the_first_time(stage):
    counts, start = [580, 620, 600, 590] * 100, at(NOON - 300 * HOUR)
    export = write_counts(stage.folder / "visits.csv", counts[:300], start)
    for hour in range(1, 37):
        if hour % 12 == 0:
            write_counts(export, counts[: 300 + hour], start)
        stage.now = NOON + hour * HOUR + MINUTE
        stage.check(export)
    assert stage.told() == ["opened blind", "ended blind"]
    stage.now += 20 * HOUR
    assert stage.check(export) == 3


@pytest.mark.parametrize("wrong_by", [DAY, -DAY, 400 * DAY])
def test_a_clock_that_is_briefly_wrong_leaves_no_trace(site, waited, wrong_by):
    site.watch(state=True)
    site.run(MINUTE)
    now = site.now
    site.look(now + wrong_by)
    site.now = now
    site.run(2 * HOUR, step=10 * MINUTE)
    assert site.told() == []
    assert (max(site.stored()), 0 in site.stored().values()) == (NOON + 2 * HOUR, False)
    site.run(5 * MINUTE, per_hour=0)
    assert site.told() == ["opened silence"]


@pytest.mark.parametrize("wrong_by", [DAY, 400 * DAY])
def test_a_check_by_a_wrong_clock_is_taken_back_by_the_next(site, wrong_by):
    site.check(site.log)
    site.now += wrong_by
    assert site.check(site.log) > 1
    site.put(NOON, NOON + 10 * MINUTE)
    site.now = NOON + 10 * MINUTE
    assert site.check(site.log) == 0
    assert [each.split()[0] for each in site.told()] == ["opened", "ended"]
    assert list(site.checked.log) == []
    assert (max(site.stored()), 0 in site.stored().values()) == (NOON, False)


def test_check_gives_the_same_verdict_just_after_the_hour_as_just_before(stage):
    stage.put(NOON - 9 * DAY, start := NOON - 2 * HOUR, 100)
    codes = set()
    for now in [NOON + hour * HOUR + second for hour in range(3) for second in (-300, 1, 61, 300)]:
        stage.put(start, now, 500)
        start = stage.now = now
        codes.add(stage.check(stage.log))
    assert codes == {1}


def haproxy(stage, zone):
    def line(time):
        local = at(time).astimezone(zone)
        return (
            f"{local:%b %d %H:%M:%S} lb haproxy[1]: {stage.address()}:33317 [{local:%d/%b/%Y:%H:%M:%S}.000] in web/s1 "
            '10/0/30/69/109 200 2750 - - ---- 1/1/1/1/0 0/0 "GET / HTTP/1.1"\n'
        )

    return line


@pytest.mark.parametrize(
    ("zone", "start"),
    [
        ("America/New_York", NOON),
        ("Asia/Kolkata", NOON),
        ("Europe/Berlin", 1774744200),  # half an hour before clocks go forward
        ("Europe/Berlin", 1792888200),  # and before they go back
    ],
)
def test_a_log_with_no_zone_is_silent_only_when_it_stops(stage, zone, start):
    line, stage.now = haproxy(stage, ZoneInfo(zone)), start
    stage.put(start - HISTORY, start, line=line)
    os.utime(stage.log, (start, start))
    stage.watch()
    stage.run(2 * HOUR, step=2 * MINUTE, line=line)
    assert stage.told() == []
    stage.run(5 * MINUTE, per_hour=0)
    assert stage.told() == ["opened silence"]


def test_when_the_disk_is_full_it_goes_on_from_memory_and_stores_everything_later(site, monkeypatch):
    monkeypatch.setattr("monitor.store.writer._RETRY_SECONDS", 0)
    site.watch(state=True)
    site.put(NOON, NOON + MINUTE)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1024, limits[1]))
    try:
        monkeypatch.setattr("builtins.print", lambda *_: None)
        site.run(2 * HOUR, step=5 * MINUTE, per_hour=0)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert site.told() == ["opened silence"]
    site.stop()
    assert [("from memory" in note, "written again" in note) for note in site.notes if "state file" in note] == [
        (True, False),
        (False, True),
    ]
    assert sum(site.stored().values()) == len(site.log.read_text().splitlines())
    site.check(site.log)
    assert site.told() == ["opened silence"]


@pytest.fixture
def pipe(site):
    """A named pipe that has been given the site's history."""
    os.mkfifo(path := site.folder / "pipe")
    with os.fdopen(os.open(path, os.O_RDWR), "w", buffering=1) as writer:

        def send(start, end):
            site.put(start, end, log=(part := site.folder / f"{start}.part"))
            writer.write(part.read_text())

        Thread(target=writer.write, args=(site.log.read_text(),), daemon=True).start()
        site.watch(path, state=True)
        until_heard(site, NOON)
        yield send, writer


def until_heard(stage, time):
    for _ in range(2000):
        if (newest := stage.look().newest) and newest.timestamp() > time - MINUTE:
            return
    pytest.fail("the lines never came")


def test_a_pipe_that_ends_while_current_is_blindness(site, pipe):
    pipe[1].close()
    while site.look():
        pass
    assert (site.told(), site.check()) == (["opened blind"], 3)


def test_a_machine_that_wakes_before_its_pipe_sees_no_outage(site, pipe, waited):
    site.look(NOON + HOUR + 100)
    waited.append(8)
    site.look()
    pipe[0](NOON, NOON + HOUR + 100)
    until_heard(site, site.now)
    assert site.told() == []


def test_a_pipe_that_stays_dead_after_a_sleep_is_blindness(site, pipe, waited):
    site.look(NOON + HOUR)
    waited.append(30)
    site.look()
    assert site.told() == ["opened blind"]


def failing(site):
    return lambda time: log_line(at(time), client=site.address(), status=500)


@pytest.mark.parametrize("read_by", ["check", "incidents"])
def test_a_failure_in_lines_that_come_after_the_hour_is_found(site, read_by):
    site.put(NOON, NOON + 20 * MINUTE)
    site.now = NOON + 50 * MINUTE
    assert site.check(site.log) == 2
    site.put(NOON + 20 * MINUTE, NOON + 40 * MINUTE, line=failing(site))
    site.put(NOON + 40 * MINUTE, NOON + 70 * MINUTE)
    site.now = NOON + 70 * MINUTE
    site.check(site.log, live=read_by == "check")
    assert site.check(site.log) == 0
    assert site.told() == ["opened silence", "ended silence", "opened failing", "ended failing"]
    [found] = site.checked.log
    assert found.start.timestamp() == pytest.approx(NOON + 20 * MINUTE, abs=MINUTE)


def test_an_outage_is_no_false_alarm_because_the_lines_just_before_it_come_late(site):
    site.now = NOON + HOUR + 10 * MINUTE
    site.check(site.log)
    site.put(NOON, NOON + 2 * MINUTE)
    site.put(NOON + 2 * HOUR, NOON + 2 * HOUR + 10 * MINUTE)
    site.now = NOON + 2 * HOUR + 10 * MINUTE
    site.check(site.log)
    [found] = site.checked.log
    assert (found.kind, found.start, found.end) == ("silence", at(NOON + 2 * MINUTE), at(NOON + 2 * HOUR))
    assert site.inbox.messages[1].incident.message.endswith(f"now incident {found.id}")


def test_a_request_that_hung_does_not_end_an_outage(site):
    site.watch()
    site.run(10 * MINUTE)
    site.run(6 * MINUTE, per_hour=0)
    site.put(NOON + 10 * MINUTE, NOON + 11 * MINUTE, line=failing(site), per_hour=120)
    site.run(20 * MINUTE, per_hour=0)
    assert site.told() == ["opened silence"]


def test_a_buffered_log_beside_a_prompt_one_is_no_outage_but_its_stopping_is(stage):
    shop, blog = two_sites(stage)
    stage.watch(shop, blog)
    for minute in range(1, 61):
        assert minute != 45 or stage.told() == []
        if minute % 5 == 0 and minute <= 45:
            stage.put(NOON + (minute - 5) * MINUTE, NOON + minute * MINUTE, log=shop)
        stage.run(MINUTE, log=blog)
    assert [(each.event, each.incident.where) for each in stage.inbox.messages] == [("opened", "shop.example")]


@pytest.mark.parametrize("minutes", [12, 40, 150])
@pytest.mark.parametrize("logs", ["two sites", "two servers"])
def test_one_log_that_is_later_than_ever_before_leaves_no_incident(stage, logs, minutes):
    if logs == "two sites":
        late, prompt = two_sites(stage)
        rate, other_rate = 600, 600
    else:
        late, prompt = stage.folder / "web1.access.log", stage.folder / "web2.access.log"
        rate, other_rate = 1400, 100
        stage.put(NOON - 2 * DAY, NOON, rate, late)
        stage.put(NOON - 2 * DAY, NOON, other_rate, prompt)
    stage.watch(late, prompt, state=True)
    for minute in range(1, minutes + 31):
        waited = 1 if not 10 < minute <= 10 + minutes else minutes * (minute == 10 + minutes)
        stage.put(stage.now + (1 - waited) * MINUTE, stage.now + MINUTE, rate, late)
        stage.run(MINUTE, step=MINUTE, per_hour=other_rate, log=prompt)
    assert [each.event for each in stage.inbox.messages] == ["opened", "ended"]
    assert "false alarm" in stage.inbox.messages[1].incident.message
    stage.stop()
    stage.check()
    assert list(stage.checked.log) == []


def test_two_servers_hourly_batches_that_come_a_moment_apart_raise_nothing_once_they_are_known(stage):
    logs = [stage.folder / f"web{number}.access.log" for number in (1, 2)]
    for log in logs:
        stage.put(NOON - HISTORY, NOON, log=log)
    stage.watch(*logs)
    for hour in range(4):
        stage.run(HOUR - 10, step=359, per_hour=0)
        for log in logs:
            stage.put(NOON + hour * HOUR, NOON + (hour + 1) * HOUR - 10, log=log)
            stage.look(stage.now + 5)
    assert all(each.incident.raised <= at(NOON + HOUR + 5 * MINUTE) for each in stage.inbox.messages)


def test_blindness_in_maintenance_is_told_only_if_it_outlasts_it(site):
    site.watch()
    site.pipeline.plan(PlannedEvent(at(NOON), at(NOON + 30 * MINUTE), maintenance=True))
    site.log.unlink()
    site.run(25 * MINUTE, step=MINUTE, per_hour=0)
    assert site.told() == []
    site.run(10 * MINUTE, step=MINUTE, per_hour=0)
    assert site.told() == ["opened blind"]


def two_sites(stage, shop_per_hour=600):
    logs = [stage.folder / f"{name}.example.access.log" for name in ("shop", "blog")]
    for log, per_hour in zip(logs, (shop_per_hour, 600), strict=True):
        stage.put(NOON - HISTORY, NOON, per_hour, log)
    return logs


def test_a_check_every_quarter_hour_still_waits_for_a_buffered_log(stage):
    shop, blog = two_sites(stage)
    for now in range(NOON + 4 * MINUTE, NOON + 2 * HOUR, 15 * MINUTE):
        stage.put(max(now - 19 * MINUTE, NOON), now - 4 * MINUTE, log=shop)
        stage.put(stage.now, now, log=blog)
        stage.now = now
        assert stage.check(shop, blog) == 0


def test_one_late_line_in_a_quiet_log_does_not_hold_up_a_busy_ones_failure(stage):
    shop, blog = two_sites(stage, 2)
    stage.watch(shop, blog)
    for late in 0, 0, 14 * MINUTE:
        stage.run(15 * MINUTE, step=MINUTE, log=blog)
        with shop.open("a") as file:
            file.write(log_line(at(stage.now - late), client=stage.address()))
    stage.run(HOUR, step=MINUTE, log=blog)
    stage.run(3 * MINUTE, log=blog, line=failing(stage))
    assert stage.told() == ["opened failing"]
