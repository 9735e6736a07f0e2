import gzip
import json
import os
import pickle
import random
import sqlite3
import subprocess
import sys
from threading import Event

import pytest

from feeds import FeedError
from feeds.access_logs import blocks
from tests.feeds.access_logs.hits import GOOGLEBOT, HITS, RIGHT, Hit, at, text
from tests.feeds.access_logs.runs import Memory, append, stored, views, write
from tests.support import HOUR, ROOT, START, log_line


@pytest.fixture
def state(tmp_path_factory):
    return tmp_path_factory.mktemp("state") / "state.db"


def test_running_twice_changes_nothing(tmp_path):
    (tmp_path / "old.gz").write_bytes(gzip.compress(text(HITS[:4])))
    (tmp_path / "new").write_bytes(text(HITS[4:])[:-1])
    memory = Memory()
    memory.run(tmp_path)
    memory.run(tmp_path)
    assert (memory.changes, list(memory.hours.values())) == ({}, RIGHT["requests"])
    assert not any(word in pickle.dumps(memory.checkpoints) for word in (b"192.0.2", b"Mozilla", b"pricing"))


@pytest.mark.parametrize("w3c", [False, True])
def test_counts_are_exact_wherever_the_writer_has_got_to(w3c, tmp_path):
    rows = (f"{hit.time:%Y-%m-%d %H:%M:%S} {hit.client} {hit.method} {hit.path} {hit.status}" for hit in HITS)
    content = text(["#Fields: date time c-ip cs-method cs-uri-stem sc-status", *rows] if w3c else HITS)
    memory = Memory()
    for size in [*range(content.index(b"\n", 200) + 1, len(content), 13), len(content) - 1, len(content)]:
        (tmp_path / "log").write_bytes(content[:size])
        memory.run(tmp_path / "log")
    assert list(memory.hours.values()) == RIGHT["requests"]
    assert not any("fragment" in key for key in memory.checkpoints)


def test_half_a_bot_is_not_a_person(tmp_path):
    path, memory = write(tmp_path / "log", views(0, 1)), Memory()
    for byte in text([Hit(at(1), agent=GOOGLEBOT)]):
        append(path, bytes([byte]))
        memory.run(path, metric="pages")
    assert sum("1 counted" in note for note in memory.notes) == 1
    assert sum("1 bots and scripts" in note for note in memory.notes) == 1


@pytest.mark.parametrize("seed", range(4))
def test_any_mix_of_growth_rotation_compression_and_lost_updates_is_exact(seed, tmp_path):
    chance, memory, path = random.Random(seed), Memory(), tmp_path / "access.log"
    hits = views(0, 900)
    write(path, hits[:1])
    done = 1
    while done < len(hits):
        lines = text(hits[done : (done := min(len(hits), done + chance.randrange(1, 60)))])
        cut = chance.randrange(len(lines))
        rotated = tmp_path / f"access.log.{done}"
        zipped = rotated.with_name(rotated.name + ".gz")
        steps = [(append, path, lines[:cut]), (append, path, lines[cut:])]
        if chance.random() < 0.5:
            content = path.read_bytes() + lines
            packed = gzip.compress(content)
            rotate = (
                [(path.rename, rotated), (path.touch,)]
                if chance.random() < 0.5
                else [(rotated.write_bytes, content[:cut]), (rotated.write_bytes, content), (path.write_bytes, b"")]
            )
            steps += [*rotate, (zipped.write_bytes, packed[: cut % len(packed)]), (zipped.write_bytes, packed)]
            steps.append((rotated.unlink,))
        for action, *arguments in steps:
            action(*arguments)
            if path.exists() and chance.random() < 0.4:
                memory.run(path, now=at(done))
    memory.run(path, now=at(900))
    assert list(memory.hours.values()) == [60] * 15


def test_logs_that_open_alike_are_told_apart(tmp_path):
    banner, memory = [f"/docker-entrypoint.sh: step {step}" for step in range(12)], Memory()
    for server in range(5):
        memory.run(write(tmp_path / "log", [*banner, Hit(at(0)), Hit(at(1), f"10.0.0.{server}")]))
    assert memory.total == 10


def server_log(server, lines):
    """Each server gets the same health checks, in runs of twenty, and its own visitors."""
    return [
        str(Hit(at(seconds=n), path="/health") if n % 25 < 20 else Hit(at(seconds=n), f"10.{server}.0.{n % 199}"))
        for n in range(lines)
    ]


@pytest.mark.parametrize("seed", range(105, 113))
def test_lines_count_once_however_they_come_back_and_another_servers_add(seed, tmp_path, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 200_000)
    chance, memory = random.Random(seed), Memory()
    logs, seen = [server_log(server, 40_000) for server in range(2)], [set(), set()]
    ends = [chance.randrange(1000, 5000) for _ in logs]
    for _ in range(14):
        server = chance.randrange(2)
        end = ends[server] = ends[server] + chance.choice([0, 25, 300, 3000])
        start = chance.choice([0, end - 30, end - 100, end - 900, chance.randrange(end - 30)])
        if chance.random() < 0.2 and start + 700 < end:  # a stretch from the middle
            end = chance.randrange(start + 700, end)
        # An overlap of one line, or of health checks alone, could as well be another server's.
        start, end = start - start % 25 + 22, end - end % 25 + 24
        lines = logs[server][start:end]
        memory.pipe(lines) if chance.random() < 0.5 else memory.run(write(tmp_path / "log", lines))
        seen[server].update(range(start, end))
        assert memory.total == sum(map(len, seen)), (server, start, end)


@pytest.mark.parametrize("repeated", [1, 2, 10, 3000])
def test_a_pipe_may_repeat_any_number_of_last_lines(repeated):
    memory, lines = Memory(), views(0, 3100)
    memory.pipe(lines[:3000])
    batch = memory.pipe(lines[3000 - repeated :])
    assert (memory.total, batch.at_hand[0]) == (3100, at(0).timestamp())


def test_the_same_request_twice_across_a_rotation_is_two(tmp_path):
    memory, again = Memory(), [Hit(at(60))] * 3
    memory.run(write(tmp_path / "log", [*views(0, 60), *again]))
    memory.run(write(tmp_path / "log", [*again, *views(61, 70)]))
    assert memory.total == 75


def test_what_the_first_release_stored_resumes_from_a_file_or_a_pipe(tmp_path):
    def visits(hour, clients):
        return [log_line(START + (hour + n / 100) * HOUR, client=f"192.0.2.{n}").rstrip() for n in clients]

    fixture = sqlite3.connect(f"file:{ROOT}/tests/monitor/store/version_1.db?immutable=1", uri=True)
    old = dict(fixture.execute("select * from bookmarks"))
    fixture.close()
    older, newer = visits(0, range(40)), visits(1, range(30)) + visits(2, range(25))
    (memory := Memory(old)).run(write(tmp_path / "a", older), write(tmp_path / "b", newer))
    assert memory.total == 5
    for repeated in (older, older[-10:]):
        (memory := Memory(old)).pipe([*repeated, *visits(0, range(40, 43))])
        assert memory.total == 3


def test_deleted_logs_are_forgotten_and_still_count_once_if_they_come_back(tmp_path):
    memory = Memory()
    for day in range(120):
        write(tmp_path / f"{day}.log", views(1440 * day, 1440 * (day + 1), 60))
    memory.run(tmp_path)
    for day in range(119):
        (tmp_path / f"{day}.log").unlink()
    memory.run(tmp_path)
    assert sum(key.startswith("log/trail/") for key in memory.checkpoints) < 55
    append(tmp_path / "119.log", views(1440 * 120, 1440 * 160, 60))
    memory.run(tmp_path)
    assert sorted(key.split("/")[1] for key in memory.checkpoints) == ["samples", "summary", "trail", "visitor-key"]
    assert len(json.loads(memory.checkpoints["log/summary"])["expired"]) <= 200
    memory.run(write(tmp_path / "back.log", views(1440 * 3, 1440 * 5, 60)))
    assert memory.total == 160 * 24 and "counted long ago" in memory.notes[-1]


def test_each_servers_year_may_be_added_in_a_run_of_its_own(tmp_path):
    memory = Memory()
    for server in range(3):
        for week in range(60):
            hits = views(10_080 * week, 10_080 * (week + 1), 1440)
            write(tmp_path / f"web{server}" / f"{week}.log", (hit._replace(path=f"/{server}") for hit in hits))
        memory.run(tmp_path / f"web{server}")
    assert memory.total == 3 * 60 * 7


def test_a_filter_may_miss_the_new_lines_once_it_has_matched(tmp_path):
    memory, path = Memory(), write(tmp_path / "log", HITS)
    memory.run(path, path=("/pricing",))
    append(path, views(180, 400))
    memory.run(path, path=("/pricing",))
    assert memory.total == 2

    memory = Memory()
    assert not next(memory.watch(write(path, HITS), now=at(180), path=("/chekout",))).blind
    with pytest.raises(FeedError, match="--path /chekout"):
        memory.run(path, path=("/chekout",))


def test_older_logs_add_to_stored_hours(tmp_path, state):
    stored(state, write(tmp_path / "new", views(150, 300)))
    assert stored(state, write(tmp_path / "old", views(0, 150))) == [60] * 5


def test_a_stretch_whose_logs_were_deleted_is_unknown_until_they_turn_up(tmp_path, state):
    path = write(tmp_path / "access.log", views(0, 60))
    stored(state, path, now=at(59))
    assert stored(state, write(path, views(240, 300)), now=at(299)) == [60, None, None, None, 60]
    assert stored(state, write(tmp_path / "found", views(60, 240))) == [60] * 5


def test_quiet_hours_between_runs_are_zeros_if_the_log_is_still_there(tmp_path, state):
    path = write(tmp_path / "access.log", views(0, 60))
    stored(state, path, now=at(60))
    path.rename(tmp_path / "access.log.1")
    assert stored(state, write(path, views(240, 300)), now=at(299)) == [60, 0, 0, 0, 60]


def test_an_empty_log_shows_silence_since_it_was_emptied(tmp_path, state):
    path = write(tmp_path / "access.log", views(0, 60))
    stored(state, path, now=at(70))
    os.utime(write(path, []), (at(65).timestamp(),) * 2)
    assert stored(state, path, now=at(179)) == [60, 0, 0]


def test_lines_rotated_into_another_folder_are_reported_lost_or_found_there(tmp_path):
    for found in (False, True):
        memory, path = Memory(), write(tmp_path / "access.log", views(0, 60))
        (old := tmp_path / f"old {found}").mkdir()
        memory.run(path, now=at(60))
        append(path, views(60, 90))
        path.rename(old / "access.log.1")
        sources = [write(path, views(90, 120)), *[old] * found]
        assert memory.run(*sources, now=at(120)).lost == (not found) == any("lost" in note for note in memory.notes)
        assert memory.total == 90 + 30 * found
        assert not memory.run(*sources, now=at(121)).lost


def test_stopping_midway_loses_nothing_and_shows_no_false_zeros(tmp_path, state, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 10_000)
    for age, first in enumerate((2400, 0, 1200)):
        os.utime(write(tmp_path / f"{first}.log", views(first, first + 1200)), (age, age))
    stop = Event()
    some = stored(
        state, tmp_path, now=at(3600), stop=stop, progress=lambda done, total: done > total / 2 and stop.set()
    )
    assert None in some and 0 not in some and some[0] == some[-1] == 60
    assert stored(state, tmp_path) == [60] * 60


def test_with_nothing_new_polars_is_not_loaded(tmp_path):
    (tmp_path / "access.log.2.gz").write_bytes(gzip.compress(text(HITS[:4])))
    memory, path = Memory(), write(tmp_path / "access.log", HITS[4:])
    memory.run(path, now=at(180))
    script = (
        "import pickle, sys; from feeds import Controls, Sources; path, stored = pickle.load(sys.stdin.buffer);"
        "list(Sources(path, controls=Controls(live=True, checkpoints=stored)).batches());"
        "sys.exit('polars' in sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", script], input=pickle.dumps((path, memory.checkpoints)), cwd=ROOT)
    assert done.returncode == 0
