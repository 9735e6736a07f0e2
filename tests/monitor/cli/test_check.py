import json
import re
import shlex
from datetime import UTC, datetime

import numpy as np
import pytest

from tests.support import HOUR, even_log, this_hour, visitmon, write_counts
from tests.webhook import webhook

USUAL = np.random.default_rng(1).poisson(500, 400).tolist()


def up_to_now(path, counts):
    return write_counts(path, counts, this_hour() - len(counts) * HOUR)


@pytest.mark.parametrize(
    ("last", "code", "words"),
    [(500, 0, "OK - "), (5000, 1, "WARNING - spike"), (100, 2, "CRITICAL - drop"), (0, 2, "CRITICAL - silence")],
)
def test_the_exit_code_tells_the_sites_state(tmp_path, last, code, words):
    done = visitmon("check", up_to_now(tmp_path / "a.csv", [*USUAL, last]))
    [line] = done.stdout.splitlines()
    assert (done.returncode, line.startswith(f"VISITMON {words}")) == (code, True)
    assert re.fullmatch(rf"( \w+=[\d.]+)+ count={last}( \w+=[\d.]+)+", line.split("|")[1])


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["old.csv"], "stale"),
        (["absent.csv"], "no such file"),
        (["old.csv", "--level", "95"], "0.95"),
        (["--nonsense"], "--nonsense"),
        (["--state", "old.csv"], "state file"),
        (["old.csv", "--exec", "true"], "--state"),
    ],
)
def test_whatever_goes_wrong_is_a_three(tmp_path, arguments, words):
    write_counts(tmp_path / "old.csv", [5, 6, 0])
    done = visitmon("check", *arguments, cwd=tmp_path)
    assert (done.returncode, done.stdout.startswith("VISITMON UNKNOWN"), words in done.stdout) == (3, True, True)


def test_a_missing_config_file_before_the_command_is_a_three_too(tmp_path):
    done = visitmon("--config", "absent.toml", "check", cwd=tmp_path)
    assert (done.returncode, done.stdout.startswith("VISITMON UNKNOWN")) == (3, True)


def test_one_message_opens_an_incident_and_one_ends_it_across_runs_and_failures(tmp_path):
    path, state = tmp_path / "a.csv", tmp_path / "state.db"
    history = [*USUAL[:300], 0, 0, *USUAL[300:], 0]  # the first outage is over, and is not announced
    start = this_hour() - len(history) * HOUR
    with webhook(500) as server:

        def check(*more):
            write_counts(path, [*history, *more], start)
            return visitmon("check", path, "--state", state, "--notify", server.url)

        failed = check()
        assert (failed.returncode, "could not deliver" in failed.stderr) == (2, True)
        runs = [check(0), check(0, 0), check(0, 0), check(0, 0, 500, 500, 500, 500), check(0, 0, 500, 500, 500, 500)]
    assert [run.returncode for run in runs] == [2, 2, 2, 0, 0]
    assert [message["title"] for message in server.delivered] == [
        "visitmon: silence on a.csv",
        "visitmon: silence ended on a.csv",
    ]
    everything = state.read_bytes() + "".join(run.stdout + run.stderr for run in (failed, *runs)).encode()
    assert not re.search(b"hunter2|secret-token", everything)


def test_a_command_gets_the_page_behind_a_spike_as_data_and_no_client_is_stored(tmp_path):
    hour, page = this_hour(), "/$(touch${IFS}owned)@everyone"
    log, state, received = tmp_path / "access.log", tmp_path / "state.db", tmp_path / "received"
    log.write_text(even_log(hour - 300 * HOUR, hour - HOUR, 20))
    visitmon("count", log, "--state", state)
    with log.open("a") as file:
        file.write(even_log(hour - HOUR, datetime.now(UTC), 2000, path=page))
    with webhook() as server:
        command = f"cat >> {shlex.quote(str(received))}"
        done = visitmon("check", log, "--state", state, "--exec", command, "--notify", server.url, cwd=tmp_path)
    alert = json.loads(received.read_text())
    assert (done.returncode, alert["event"], alert["kind"]) == (1, "opened", "spike")
    assert page in alert["cause"]
    assert "%40everyone" in server.delivered[0]["message"]
    assert not (tmp_path / "owned").exists()
    assert not re.search(rb"2001:db8|Firefox", state.read_bytes())
