import os
import shutil
from pathlib import Path

import pytest

from feeds.access_logs import log_feed
from tests.feeds.access_logs.hits import Hit, at, text
from tests.feeds.access_logs.runs import Memory, append, views, write
from tests.feeds.access_logs.test_counting import BERLIN, steady


@pytest.fixture
def log(tmp_path):
    return write(tmp_path / "access.log", views(0, 30))


@pytest.fixture
def memory():
    return Memory()


@pytest.fixture
def pipe():
    source, sink = os.pipe()
    with os.fdopen(sink, "wb", buffering=0) as writer, os.fdopen(source, "rb"):
        yield f"/dev/fd/{source}", writer


def test_a_check_reads_rotated_siblings(log, memory):
    write(log.with_name("access.log.1"), views(-60, 0))
    batch = memory.run(log, now=at(150))
    assert (memory.total, batch.at_hand) == (90, (at(-60).timestamp(), at(29).timestamp() + 1))
    assert batch.written == log.with_name("access.log.1").stat().st_mtime


def test_every_line_counts_once_through_rotation(log, memory):
    watch, moved = memory.watch(log, now=at(59)), log.with_name("access.log.1")

    def total():
        batch = next(watch)
        assert bool(batch.blind) != log.exists() and not batch.lost
        return memory.total

    assert total() == 30
    append(log, views(30, 32))
    log.rename(moved)
    next(watch)
    assert total() == 32  # the name is absent
    write(log, views(32, 34))
    append(moved, views(34, 36))  # the server has yet to reopen its log
    assert total() == 36
    append(log, views(36, 38))
    shutil.copy(log, log.with_name("access.log.2"))
    write(log, views(38, 45))  # truncated, and already longer than before
    assert total() == 45
    line = text(views(45, 46))
    append(log, line[:80])
    assert total() == 45
    append(log, line[80:])
    assert total() == 46
    write(log, views(40, 50))  # trimmed
    assert total() == 50


def test_a_deleted_log_is_followed_while_it_is_written_and_then_missed(log, memory):
    watch = memory.watch(log, now=at(40))
    next(watch)
    with log.open("ab", buffering=0) as server:
        log.unlink()
        next(watch)
        assert next(watch).blind
        server.write(text(views(30, 33)))
        assert not next(watch).blind and memory.total == 33
    assert next(watch).blind == f"{log} is missing"
    assert memory.run(log, now=at(42)).blind == f"{log} is missing"
    write(log, views(42, 43))
    assert not next(watch).blind


@pytest.mark.parametrize("folder", [False, True])
def test_a_log_that_may_not_be_read_is_blind(folder, log, memory, monkeypatch):
    watch = memory.watch(log.parent if folder else log, now=at(40))
    next(watch)
    log.rename(log.with_name("access.log.1"))
    write(log, views(30, 40))
    plain_open = Path.open

    def refuse(path, *arguments, **options):
        if path == log:  # root may read any file, so a mode would not do
            raise PermissionError(13, "Permission denied")
        return plain_open(path, *arguments, **options)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "open", refuse)
        assert next(watch).blind == f"{log} cannot be read (Permission denied)"
    assert not next(watch).blind and memory.total == 40


@pytest.mark.parametrize("rotated", [False, True])
def test_a_log_whose_new_lines_are_unreadable_is_blind_in_every_check(rotated, log, memory):
    memory.run(log, now=at(30))
    append(log, [*views(30, 60), "one stray line"])
    assert not memory.run(log, now=at(60)).blind
    if rotated:
        log.rename(log.with_name("access.log.1"))
    append(log, [*views(60, 62 - 2 * rotated), *(f"{n}|new|format" for n in range(200))])
    assert {memory.run(log, now=at(90)).blind for _ in range(2)} == {f"the new lines of {log} are unreadable"}
    append(log, views(90, 91))
    assert not memory.run(log, now=at(91)).blind


def test_truncation_under_a_writer_that_keeps_its_offset(log, memory):
    watch = memory.watch(log, now=at(59))
    with log.open("r+b", buffering=0) as server:
        server.seek(0, 2)
        for first in (30, 35):
            next(watch)
            server.truncate(0)
            server.write(text(views(first, first + 5)))
    next(watch)
    assert memory.total == 40


def test_new_files_in_a_folder_are_read(log, memory):
    watch = memory.watch(log.parent, now=at(59))
    next(watch)
    write(log.with_name("web2"), ["2026/03/17 10:00:00 [notice] 1#1: start worker processes"])
    next(watch)
    append(log.with_name("web2"), views(-30, -10))
    next(watch)
    assert memory.total == 50


def test_a_line_over_a_week_ahead_is_set_aside(log, memory):
    append(log, [Hit(at(130)), Hit(at(days=100))])
    assert memory.run(log, now=at(40)).lines[1] == at(130).timestamp() + 1
    assert "1 dated in the future" in memory.notes[-1]


def test_a_doubled_hour_is_told_apart_between_checks(tmp_path, memory):
    path, first = tmp_path / "log", "2026-10-24T22:00Z"
    for hit, written in zip(steady(first, 5), steady(first, 5, naive=True), strict=True):
        append(path, [written])
        assert memory.run(path, now=hit.time, tz=BERLIN).lines[0] == hit.time.timestamp()


def test_a_pipes_backlog_is_gathered_and_a_restart_within_it_counts_once(pipe, memory, monkeypatch):
    monkeypatch.setattr(log_feed, "_BACKLOG_SECONDS", 0.2)
    name, writer = pipe
    writer.write(text([*views(100, 200), *views(0, 100), *views(200, 300)]))
    watch = memory.watch(name, now=at(330))
    batch = next(watch)
    assert (memory.total, batch.lines[0], batch.piped) == (300, at(0).timestamp(), True)
    writer.write(text(views(250, 320)))
    writer.close()
    *_, last = watch
    assert (memory.total, last.ended) == (320, True)


def test_stopping_gives_what_has_been_read(log, memory):
    watch = memory.watch(log, now=at(40))
    next(watch)
    memory.stop.set()
    assert len(list(watch)) <= 1 and memory.notes[-1].startswith("30 lines read")
