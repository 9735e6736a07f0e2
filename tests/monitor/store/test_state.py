import re
import resource
import shutil
import sqlite3
from contextlib import closing
from datetime import timedelta

import pytest

from feeds import Simulator
from monitor import Monitor, StateError, StoredMonitor
from monitor.pipeline import Pipeline
from monitor.store.database import Database
from monitor.store.store import Store
from tests.support import (
    HOUR,
    START,
    even_log,
    log_line,
    output_of,
    refusal_of,
    rows_of,
    running,
    this_hour,
    write_counts,
)


@pytest.fixture
def log(tmp_path):
    path = tmp_path / "access.log"
    path.write_text(even_log(START, START + 3 * HOUR, 60))
    return path


@pytest.fixture
def state(tmp_path, log):
    output_of("count", log, "--state", tmp_path / "state.db")
    return tmp_path / "state.db"


def execute(path, statement):
    with closing(sqlite3.connect(path)) as connection, connection:
        return connection.execute(statement).fetchall()


def test_running_again_changes_nothing_even_on_a_copy_or_a_pipe(tmp_path, log, state):
    before, counts = state.read_bytes(), output_of("count", log)
    assert output_of("count", log, "--state", state) == counts
    assert state.read_bytes() == before
    assert output_of("count", shutil.copy(log, tmp_path / "copy.log"), "--state", state) == counts
    assert output_of("count", "-", "--state", state, input=log.read_text()) == counts


@pytest.mark.parametrize("repeated", [1, 10, 100])
def test_the_lines_that_tail_repeats_on_a_restart_count_once(log, state, repeated):
    for hour in (3, 4):
        tail = "".join(log.read_text().splitlines(keepends=True)[-repeated:])
        new = even_log(START + hour * HOUR, START + (hour + 1) * HOUR, 120)
        log.write_text(log.read_text() + new)
        for _ in range(2):
            assert output_of("count", "-", "--state", state, input=tail + new) == output_of("count", log)


def test_history_outlives_its_logs_and_what_was_never_read_is_unknown(log, state):
    log.write_text(even_log(START + 50 * HOUR, START + 51 * HOUR, 30))
    output_of("count", log, "--state", state)
    log.unlink()
    assert [row["count"] for row in rows_of("count", "--state", state)] == ["60"] * 3 + [""] * 47 + ["30"]


@pytest.mark.parametrize(
    "option",
    [
        ("--metric", "requests"),
        ("--path", "/blog/*"),
        ("--exclude", "/a"),
        ("--every", "5m"),
        ("--tz", "UTC"),
        ("--host", "*"),
    ],
)
def test_a_state_made_another_way_is_refused_and_left_alone(log, state, option):
    before = state.read_bytes()
    assert " ".join(option) in refusal_of("count", log, "--state", state, *option)
    assert state.read_bytes() == before


def test_logs_and_their_own_counts_are_not_added_together(log, state):
    assert "access logs" in refusal_of("count", "-", "--state", state, input=output_of("count", log))


def test_a_reader_needs_no_options_and_may_show_another_zone(tmp_path, log):
    state = tmp_path / "other.db"
    output_of("count", log, "--state", state, "--metric", "requests", "--every", "30m")
    assert rows_of("count", "--state", state, "--tz", "Asia/Tokyo")[1] == {
        "time": "2026-03-02T09:30:00+09:00",
        "count": "30",
        "hours": "0.5",
    }
    assert "--every 30m" in refusal_of("count", "--state", state, "--every", "1h")


@pytest.mark.parametrize("metric", ["visitors", "requests", "errors"])
def test_a_reader_may_ask_for_any_metric(tmp_path, metric):
    log, state = tmp_path / "simulated.log", tmp_path / "state.db"
    log.write_text(output_of("simulate", "--log", "--hours", 12, "--seed", 1))
    output_of("count", log, "--state", state)
    assert output_of("count", "--state", state, "--metric", metric) == output_of("count", log, "--metric", metric)


def test_visitors_added_to_hours_long_closed_are_refused(tmp_path):
    north, south, state = tmp_path / "north.log", tmp_path / "south.log", tmp_path / "state.db"
    north.write_text(even_log(START, START + 9 * HOUR, 5))
    south.write_text(even_log(START + HOUR / 60, START + 9 * HOUR, 5, path="/south"))
    before = output_of("count", north, "--state", state, "--metric", "visitors")
    assert "in one run" in refusal_of("count", south, "--state", state, "--metric", "visitors")
    assert output_of("count", "--state", state) == before


def test_it_holds_no_address_query_or_private_page_and_is_its_owners_alone(tmp_path):
    log, state = tmp_path / "access.log", tmp_path / "state.db"
    lines = [log_line(START + n * HOUR / 60, "/popular?token=hunter2", f"11.22.33.{n}") for n in range(120)]
    lines += [log_line(START + n * HOUR, "/reset/s3cret", "11.22.33.200") for n in range(2, 6)]
    log.write_text("".join(lines))
    output_of("count", log, "--state", state, "--exclude-client", "11.22.33.7")
    content = state.read_bytes()
    assert b"/popular" in content
    assert not re.search(rb"hunter2|s3cret|11\.22\.33|Firefox/128\.0", content)
    assert state.stat().st_mode & 0o777 == 0o600


def test_in_a_shared_folder_its_group_may_read_it(tmp_path, log):
    tmp_path.chmod(0o2750)
    output_of("count", log, "--state", tmp_path / "shared.db")
    assert (tmp_path / "shared.db").stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda path: execute(path, "PRAGMA user_version = 3"), "newer"),
        (lambda path: execute(path, "PRAGMA application_id = 7"), "not a visitmon state"),
        (lambda path: path.write_text("time,count\n" * 50), "not a visitmon state"),
        (lambda path: path.write_bytes(path.read_bytes()[:9000]), "damaged"),
        (
            lambda path: path.write_bytes(path.read_bytes()[:12288] + b"\xff" * 4096 + path.read_bytes()[16384:]),
            "damaged",
        ),
    ],
)
def test_a_file_that_cannot_be_used_is_refused_and_left_alone(log, state, spoil, words):
    spoil(state)
    before = state.read_bytes()
    assert words in refusal_of("count", log, "--state", state)
    assert state.read_bytes() == before


def test_a_full_disk_loses_nothing(log, state):
    before = state.read_bytes()
    with log.open("a") as file:
        file.write(even_log(START + 3 * HOUR, START + 3000 * HOUR, 1))

    def no_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (len(before), len(before)))

    assert "left as it was" in refusal_of("count", log, "--state", state, preexec_fn=no_room)
    assert state.read_bytes() == before
    assert output_of("count", log, "--state", state) == output_of("count", log)


def test_others_may_read_but_not_write_while_a_watch_runs(tmp_path):
    log, state = tmp_path / "access.log", tmp_path / "state.db"
    log.write_text(even_log(this_hour() - 3 * HOUR, this_hour(), 10))
    with running("watch", log, "--state", state, "--output", "csv") as watch:
        watch.stdout.readline()
        assert "another visitmon" in refusal_of("count", log, "--state", state)
        assert [row["count"] for row in rows_of("count", "--state", state)][:4] == ["10", "10", "10", "0"]
        assert output_of("check", "--state", state).startswith("VISITMON OK")


def test_counts_without_times_cannot_be_stored(tmp_path):
    assert "need times" in refusal_of("count", "-", "--state", tmp_path / "state.db", input="1\n2\n")


def test_the_snapshot_never_changes_a_result(tmp_path):
    counts = [hour.count for hour in Simulator(hours=900, seed=1)]
    whole, state = write_counts(tmp_path / "whole.csv", counts), tmp_path / "state.db"
    forecast = output_of("forecast", whole, "--output", "csv")
    output_of("count", write_counts(tmp_path / "late.csv", counts[400:], START + 400 * HOUR), "--state", state)
    assert execute(state, "SELECT count(*) FROM snapshots") == [(1,)]
    early = write_counts(tmp_path / "early.csv", counts[:400])
    assert output_of("forecast", early, "--state", state, "--output", "csv") == forecast
    execute(state, "UPDATE snapshots SET content = x'00'")
    assert output_of("forecast", "--state", state, "--output", "csv") == forecast
    assert output_of("replay", "--state", state) == output_of("replay", whole)


def test_embedding_code_survives_a_restart(tmp_path):
    hours, path, unbroken = list(Simulator(hours=500, seed=1)), tmp_path / "state.db", Monitor()
    expected = [unbroken.update(hour.count, hour.time).posterior for hour in hours]
    seen = []
    for known in (400, 500):
        with StoredMonitor(path) as stored:
            seen += [
                stored.update(hour.count, hour.time).posterior for hour in hours[:known] if stored.is_new(hour.time)
            ]
    assert seen == expected
    assert len(rows_of("count", "--state", path)) == 500


def test_embedding_code_cannot_store_a_bad_or_repeated_count(tmp_path):
    with StoredMonitor(tmp_path / "state.db") as stored:
        stored.update(5, START)
        with pytest.raises(ValueError, match="stored already"):
            stored.update(5, START)
        with pytest.raises(ValueError, match="-1"):
            stored.update(-1, START + HOUR)
        with pytest.raises(StateError, match="another visitmon"):
            StoredMonitor(tmp_path / "state.db")
        assert (stored.is_new(START + HOUR), stored.monitor.updater.visits) == (True, 5)
    with pytest.raises(StateError, match="--every 1h"):
        StoredMonitor(tmp_path / "state.db", Monitor(period=timedelta(days=1)))


def test_a_reader_sees_the_whole_of_a_commit_that_comes_as_it_starts(log, state):
    with Database(state, write=False) as database:
        store = Store(database)
        with log.open("a") as file:
            file.write(even_log(START + 3 * HOUR, START + 4 * HOUR, 60, status=500))
        output_of("count", log, "--state", state)
        pipeline = Pipeline(None, store=store)
        *_, status = pipeline.events(steps=False)
    assert [(each.kind, each.end) for each in status.incidents] == [("failing", None)]
