import os
import time
from datetime import UTC, datetime

import pytest
from apprise.plugins import opsgenie, pagerduty

from monitor import Incident
from monitor.notify import targets
from monitor.notify.message import Message
from monitor.notify.outbox import Outbox, attempt
from monitor.notify.targets import targets_of
from tests.support import (
    HOUR,
    START,
    even_log,
    refusal_of,
    running,
    this_hour,
    visitmon,
    wait_for,
    write_counts,
)
from tests.webhook import HANG, webhook

ALERT = Incident(
    id="1",
    kind="drop",
    severity="critical",
    start=START,
    message="212 visits",
    cause="mostly /<!channel>[a](b)@here\x1b",
)


def outbox_for(notes, *urls, events=("opened",)):
    outbox = Outbox(None, targets_of(urls, ()), "site", notes.append)
    for target in outbox.targets:
        for event in events:
            outbox.queue(target.key, event, ALERT)
    return outbox


@pytest.mark.parametrize("status", [500, 429])
def test_a_refused_message_is_reported_and_retried_ever_later_and_the_end_waits_its_turn(status):
    notes = []
    with webhook(status, status) as server:
        outbox = outbox_for(notes, server.url, events=("opened", "ended"))
        began = time.monotonic()
        wait_for(lambda: outbox.pump() or len(server.delivered) == 2)
    assert time.monotonic() - began >= 1 + 2
    assert [message["type"] for message in server.attempts] == ["failure"] * 3 + ["success"]
    assert [note.split("; ")[1] for note in notes] == ["trying again after 1 second", "trying again after 2 seconds"]
    assert "hunter2" not in str(notes)


def test_a_server_that_hangs_holds_up_no_other_and_is_tried_again():
    notes = []
    with webhook(HANG) as stuck, webhook() as sound:
        outbox = outbox_for(notes, f"{stuck.url}?rto=3", sound.url)
        wait_for(lambda: outbox.pump() or (sound.delivered and stuck.attempts))
        assert not notes
        wait_for(lambda: outbox.pump() or stuck.delivered)
    assert (len(stuck.attempts), len(sound.attempts), len(notes)) == (2, 1, 1)


def test_an_end_resolves_the_incident_in_pagerduty_after_a_restart(monkeypatch):
    with webhook() as server:
        monkeypatch.setitem(pagerduty.PAGERDUTY_API_LOOKUP, "us", f"http://127.0.0.1:{server.server_port}/v2/enqueue")
        for event in ("opened", "ended"):
            [target] = targets_of(("pagerduty://routing@key",), ())
            target.send(Message(event, ALERT, "site"))
    assert [(each["event_action"], each["dedup_key"]) for each in server.delivered] == [
        ("trigger", "1"),
        ("resolve", "1"),
    ]


def test_an_end_closes_the_alert_in_opsgenie_after_a_restart(monkeypatch):
    with webhook() as server:
        monkeypatch.setitem(opsgenie.OPSGENIE_API_LOOKUP, "us", f"http://127.0.0.1:{server.server_port}/v2/alerts")
        for event in ("opened", "ended"):
            [target] = targets_of(("opsgenie://key",), ())
            target.send(Message(event, ALERT, "site"))
    assert server.delivered[0]["alias"] == "1"
    assert server.paths == ["/v2/alerts", "/v2/alerts/1/close?identifierType=alias"]


@pytest.mark.parametrize(("least", "sent"), [("warning", 1), ("critical", 0)])
def test_warnings_can_be_kept_back(tmp_path, least, sent):
    counts = [480, 520, 500] * 120 + [5000]
    path = write_counts(tmp_path / "a.csv", counts, this_hour() - len(counts) * HOUR)
    with webhook() as server:
        done = visitmon("check", path, "--state", tmp_path / "s.db", "--notify", server.url, "--notify-from", least)
    assert (done.returncode, len(server.delivered)) == (1, sent)


def test_a_path_cannot_mention_or_link_in_a_chat():
    assert Message("opened", ALERT, "site").body.splitlines()[1] == "mostly /%3C!channel%3E%5Ba%5D(b)%40here%5Cx1b"


def test_a_command_that_fails_or_hangs_says_so(monkeypatch):
    monkeypatch.setattr(targets, "COMMAND_SECONDS", 1)
    message = Message("opened", ALERT, "site")
    outcomes = [attempt(target, message) for target in targets_of((), ("echo no >&2; exit 4", "sleep 50", "true"))]
    assert [outcome.result() for outcome in outcomes] == [
        "it exited with 4: no",
        "it was still running after 1 seconds",
        None,
    ]


def test_a_test_message_goes_to_the_urls_in_the_environment():
    with webhook() as first, webhook(500) as second:
        done = visitmon("notify-test", env={**os.environ, "VISITMON_NOTIFY": f"{first.url} {second.url}"})
    assert (done.returncode, len(first.delivered)) == (1, 1)
    assert "could not deliver to notification URL 2" in done.stderr


def test_a_bad_url_is_refused_without_being_shown():
    line = refusal_of("notify-test", "--notify", "nosuchservice://hunter2@127.0.0.1")
    assert "URL 1" in line
    assert "hunter2" not in line


def test_watch_announces_an_open_incident_once_across_restarts_and_then_its_end(tmp_path):
    counts = [480, 520, 500] * 120 + [0]
    start = this_hour() - len(counts) * HOUR
    path = write_counts(tmp_path / "a.csv", counts, start)
    with webhook() as server:
        arguments = ("watch", path, "--state", tmp_path / "state.db", "--notify", server.url)
        with running(*arguments) as watch:
            wait_for(lambda: server.delivered)
            watch.terminate()
            watch.communicate()
        with running(*arguments) as watch:
            watch.stdout.readline()
            write_counts(path, counts + [500] * 5, start)
            wait_for(lambda: len(server.delivered) > 1)
    assert [message["type"] for message in server.attempts] == ["failure", "success"]


def test_stopping_and_restarting_within_a_live_silence_neither_ends_nor_repeats_it(tmp_path):
    log, now = tmp_path / "access.log", datetime.now(UTC)
    log.write_text(even_log(now - 50 * HOUR, now - HOUR / 4, 600))
    with webhook() as server:
        arguments = ("watch", log, "--state", tmp_path / "state.db", "--notify", server.url)
        for _ in range(2):
            with running(*arguments) as watch:
                watch.stdout.readline()
                wait_for(lambda: server.delivered)
                assert visitmon("check", "--state", tmp_path / "state.db").returncode == 2
                watch.terminate()
                watch.communicate()
        assert [message["title"] for message in server.attempts] == ["visitmon: silence on access.log"]
        with log.open("a") as file:
            file.write(even_log(datetime.now(UTC) - HOUR / 10, datetime.now(UTC), 600))
        with running(*arguments):
            wait_for(lambda: len(server.delivered) > 1)
    assert server.delivered[1]["title"] == "visitmon: silence ended on access.log"
