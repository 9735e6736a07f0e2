import json
import os
import signal
import subprocess
from datetime import datetime
from pathlib import Path

import pytest
from scipy import stats

from monitor import Monitor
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
    visitmon,
    write_counts,
)

FIELDS = "time count hours mean map low high shape rate expected expected_low expected_high alert cause usual where"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    path = tmp_path_factory.mktemp("site") / "visits.csv"
    path.write_text(output_of("simulate", "--seed", 1, "--hours", 600, "--outage", "520:5"))
    return path


def test_the_textbook_case_from_stdin_is_exact():
    rows = rows_of(
        "replay", "-", "--model", "steady", "--prior", "gamma:5,1", "--level", 0.9, "--output", "csv", input="7\n4\n6\n"
    )
    assert list(rows[0]) == FIELDS.split()
    last = {name: float(value) for name, value in rows[-1].items() if value}
    assert (last["shape"], last["rate"], last["mean"], last["map"], last["expected"]) == (22, 4, 5.5, 5.25, 16 / 3)
    assert (last["low"], last["high"]) == pytest.approx(stats.gamma(22, scale=1 / 4).interval(0.9), rel=1e-12)
    assert (last["expected_low"], last["expected_high"]) == stats.nbinom(16, 3 / 4).interval(0.9)


def test_bare_counts_as_large_as_epoch_times_are_still_counts():
    rows = rows_of("replay", "-", "--model", "steady", "--output", "csv", input="1000000000\n" * 1000)
    assert (len(rows), float(rows[-1]["shape"])) == (1000, 10**12 + 1)


def test_bare_counts_of_eight_digits_are_not_dates():
    assert [row["count"] for row in rows_of("count", "-", input="12345678\n22345678\n")] == ["12345678", "22345678"]


def test_the_command_and_the_library_give_the_same_numbers(site):
    rows = [json.loads(line) for line in output_of("replay", site, "--output", "jsonl").splitlines()]
    monitor = Monitor()
    readings = [monitor.update(row["count"], time=datetime.fromisoformat(row["time"])) for row in rows]
    assert [row["mean"] for row in rows] == [reading.posterior.mean for reading in readings]
    assert [row["alert"] for row in rows] == [reading.alert and reading.alert.kind for reading in readings]
    assert rows[522]["alert"] == "silence"


def test_without_a_terminal_replay_prints_a_table_and_a_summary(site):
    table, summary = output_of("replay", site).split("\n\n")
    assert len(table.splitlines()) == 601
    assert summary.startswith("Rate now:")
    assert "Overall rate:" in summary
    assert "2026-01-26 16:00 to 21:00  critical silence" in summary


def test_an_unknown_hour_keeps_its_row(tmp_path):
    rows = rows_of(
        "replay", write_counts(tmp_path / "a.csv", [950, None, 1010]), "--output", "csv", "--model", "steady"
    )
    assert [(row["count"], row["shape"]) for row in rows] == [("950", "951.0"), ("", "951.0"), ("1010", "1961.0")]


def test_the_counts_of_a_log_replay_to_the_same_readings(tmp_path):
    log = tmp_path / "access.log"
    log.write_text(even_log(START + HOUR / 3, START + 30.7 * HOUR, 50))
    assert output_of("replay", "-", "--output", "csv", input=output_of("count", log)) == output_of(
        "replay", log, "--output", "csv"
    )


def test_a_forecast_has_the_coming_hours_and_their_total(tmp_path):
    path = write_counts(tmp_path / "a.csv", [10, 9])
    *periods, total = rows_of(
        "forecast", path, "--model", "steady", "--prior", "gamma:1,1e-12", "--hours", 7, "--output", "csv"
    )
    assert [row["time"] for row in periods] == [(START + hour * HOUR).isoformat() for hour in range(2, 9)]
    assert float(total["expected"]) == pytest.approx(70)
    assert (int(total["expected_low"]), int(total["expected_high"])) == stats.nbinom(20, 2 / 9).interval(0.95)
    assert output_of("forecast", path).splitlines()[-1].startswith("total, 24 hours")


def test_the_demo_shows_an_incident_within_its_first_half_minute():
    rows = rows_of("--output", "csv", "--seed", 1, "--hours", 1400, "--speed", 1e6)
    assert any(row["alert"] for row in rows[672 : 672 + 3 * 15])


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["replay"], "name a SOURCE"),
        (["count", "no-such.log"], "no-such.log: no such file"),
        (["count", "\x1b[2J"], r"\x1b[2J"),
        (["replay", "-", "--prior", "gamma:5"], "gamma:SHAPE,RATE"),
        (["replay", "-", "--prior", "between:80,40"], "low must be below high"),
        (["replay", "-", "--level", "95"], "such as 0.95"),
        (["count", "-", "--every", "7m"], "divide an hour"),
        (["count", "-", "--tz", "Mars/Olympus"], "Europe/Berlin"),
        (["simulate", "--rate", "nan"], "0 or more"),
        (["--model", "steady", "replay", "-"], "after the command"),
        (["watch", "-", "--metrics", "99999"], "HOST:PORT"),
        (["wach"], "wach"),
        (["replay", "-", "--prior", "gamma:1e-300,1e300"], "from 1e-15"),
        (["count", "-", "--path", "/blog/*"], "need access logs"),
    ],
)
def test_a_mistake_gets_one_line(arguments, words):
    assert words in refusal_of(*arguments, input="")


def test_help_has_examples_and_there_is_a_version():
    from monitor.cli.main import visitmon as group

    assert all("Examples:" in command.help for command in (group, *group.commands.values()))
    assert "Examples:" in output_of("watch", "--help")
    assert output_of("--version").startswith("visitmon 0.")


def test_a_closed_pipe_is_quiet():
    with running("simulate", "--hours", 1e7) as process:
        process.stdout.readline()
        process.stdout.close()
        assert process.stderr.read() == ""


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_stopping_a_watch_prints_the_open_hour(tmp_path, stop):
    log, hour = tmp_path / "access.log", this_hour()
    log.write_text(even_log(hour - 3 * HOUR, hour, 10) + log_line(hour))
    with running("watch", log, "--output", "jsonl") as process:
        first = process.stdout.readline()
        process.send_signal(stop)
        rows = [json.loads(line) for line in (first, *process.stdout)]
        assert process.wait() == 0
    assert [row["count"] for row in rows][:4] == [10, 10, 10, 1]


def test_an_old_log_is_said_to_be_old_and_gets_no_zeros(tmp_path):
    log, long_ago = tmp_path / "access.log", START.replace(year=2020)
    log.write_text(even_log(long_ago, long_ago + 3 * HOUR, 10))
    with running("watch", log, "--output", "jsonl") as process:
        assert "stale: its data ends at 2020-03-02 02:54" in process.stderr.readline()
        process.terminate()
        assert [json.loads(line)["count"] for line in process.stdout] == [10, 10, 10]


def test_a_slow_pipe_is_shown_row_by_row():
    with running("watch", "-", "--output", "jsonl", stdin=subprocess.PIPE) as process:
        for count in (7, 4):
            print(count, file=process.stdin, flush=True)
            assert json.loads(process.stdout.readline())["count"] == count
        process.stdin.close()
        assert process.wait() == 0


def test_a_second_metric_is_refused():
    assert "give it once" in refusal_of("count", "-", "--metric", "pages", "--metric", "errors", input="7\n")


def test_a_slow_pipes_table_is_shown_row_by_row():
    with running("watch", "-", stdin=subprocess.PIPE) as process:
        print(7, file=process.stdin, flush=True)
        assert [process.stdout.readline().split()[:2] for _ in range(2)] == [["time", "visits"], ["1", "7"]]


def test_a_watch_outlasts_a_full_disk_under_its_output():
    with Path("/dev/full").open("w") as full, running("watch", "-", stdin=subprocess.PIPE, stdout=full) as process:
        assert (process.communicate("7\n4\n")[1], process.returncode) == ("", 0)


def test_a_config_file_holds_any_option_and_the_command_line_outranks_it(tmp_path):
    (tmp_path / "a.csv").write_text("time,count\n03/04/2026 10:00,5\n03/04/2026 11:00,6\n")
    config = tmp_path / "visitmon.toml"
    config.write_text(
        'sources = "a.csv"\nmonth-first = true\nmodel = "steady"\n[replay]\noutput = "csv"\nprior = "gamma:5,1"\n'
    )
    last = rows_of("replay", "--config", config, cwd=tmp_path)[-1]
    assert (last["time"], last["shape"]) == ("2026-03-04T11:00:00", "16.0")
    last = rows_of("--config", config, "replay", "--day-first", "--prior", "gamma:1,1", cwd=tmp_path)[-1]
    assert (last["time"], last["shape"]) == ("2026-04-03T11:00:00", "12.0")


@pytest.mark.parametrize(
    ("text", "words"),
    [("metirc = 'pages'", "did you mean 'metric'"), ("level =", "not TOML"), ("level = 95", "such as 0.95")],
)
def test_a_mistake_in_a_config_file_is_named(tmp_path, text, words):
    (tmp_path / "c.toml").write_text(text)
    assert words in refusal_of("replay", "-", "--config", tmp_path / "c.toml", input="")


def test_the_machines_zone_changes_nothing(site):
    assert (
        len({visitmon("count", site, env={**os.environ, "TZ": zone}).stdout for zone in ("UTC", "Asia/Kolkata")}) == 1
    )


def test_seven_days_are_seven_across_a_clock_change(tmp_path):
    site = write_counts(tmp_path / "visits.csv", [5] * 24 * 12, datetime(2026, 10, 16))
    assert len(rows_of("count", site, "--every", "1d", "--since", "7d", "--tz", "Europe/Berlin")) == 7


def test_a_plan_holds_for_a_reader_of_counts_and_for_a_comparison(tmp_path):
    site, state = write_counts(tmp_path / "visits.csv", [100] * 400 + [500] * 6 + [100] * 98), tmp_path / "site.db"
    plan = "--planned", f"{START + 400 * HOUR:%FT%R}/6h"
    assert [each["severity"] for each in rows_of("incidents", site, "--state", state, "--output", "csv")] == ["warning"]
    assert [each["severity"] for each in rows_of("incidents", "--state", state, *plan, "--output", "csv")] == ["note"]
    assert "ratio 1.00" in output_of("compare", site, "--split", f"{START + 336 * HOUR:%F}", *plan)
