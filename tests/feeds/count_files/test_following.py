import gc
import os
from contextlib import contextmanager
from datetime import UTC
from threading import Event, Thread

import pytest

from feeds.count_files import inputs, tally
from feeds.count_files.feed import CountFeed
from feeds.count_files.rows import Rows
from feeds.count_files.series import Series
from feeds.errors import FeedError
from feeds.feed import Controls
from feeds.options import FeedOptions
from feeds.periods import DAY, MINUTE
from feeds.streams import Pipe
from tests.feeds.count_files.reading import CLEAN, COUNTS, HOUR, START, TIMES, table


class Follower:
    def __init__(self, source, now=START + 30 * DAY, memory=None, **options):
        self.now = now
        self.stop = Event()
        controls = Controls(
            live=True, follow=True, stop=self.stop, memory=memory, now=lambda: self.now.replace(tzinfo=UTC)
        )
        self.feed = CountFeed([source], FeedOptions(**options), controls)
        self.updates = self.feed.updates()

    def next(self):
        """The counts closed, corrected and running in the next update."""
        self.update = next(self.updates)
        self.closed = list(self.update.closed)
        return tuple(
            [each.count for each in part] for part in (self.closed, self.update.corrected, self.update.running)
        )

    def news(self):
        return next(filter(any, (self.next() for _ in range(4))))


NOTHING = ([], [], [])


def append(path, text):
    with path.open("a") as file:
        file.write(text)


@contextmanager
def pipe():
    reading, writing = os.pipe()
    with os.fdopen(writing, "wb", buffering=0) as writer:
        yield Pipe(os.fdopen(reading, "rb")), writer


def test_a_growing_file_gives_each_row_once_and_never_half_a_line(read):
    path = read.save(table([50, 60]) + f"{TIMES[2]},7")
    follower = Follower(path)
    assert follower.next() == ([50, 60], [], [])
    append(path, f"0\n{TIMES[4]},80\n")
    assert follower.news() == ([70, None, 80], [], [])
    follower.stop.set()
    assert [list(update.closed) for update in follower.updates] in ([], [[]])


def test_a_file_with_only_a_header_is_waited_for(read):
    path = read.save("Datum;Besuche\n")
    follower = Follower(path)
    assert follower.next() == NOTHING
    append(path, "17.03.2026;50\n")
    assert (follower.news(), follower.feed.period) == (([50], [], []), DAY)


def test_decisions_made_on_opening_are_kept(read):
    path = read.save("time;count\n31/03/2026 23:00;1\n")
    follower = Follower(path)
    follower.next()
    path.write_text("time;count\n01/04/2026 00:00;0\n01/04/2026 02:00;500\n")
    assert follower.news() == ([0, 0, 500], [], [])
    assert follower.closed[0].time.month == 4


def test_a_rewritten_file_corrects_what_changed_and_forgets_nothing(read):
    path = read.save(table([50, 60, "", 80]))
    follower = Follower(path)
    follower.next()
    path.write_text("")
    assert follower.next() == NOTHING
    path.write_text(table([61, 70, "", 90], TIMES[1]))
    assert follower.news() == ([90], [61, 70], [])


def test_a_new_file_in_a_followed_folder_is_picked_up(read):
    read.save(table([50, 60]))
    follower = Follower(read.folder)
    follower.next()
    read.save(table([60, 70], TIMES[1]))
    assert follower.news() == ([70], [], [])


def test_a_period_runs_until_its_rows_fill_it(read):
    path = read.save(table([10, 20], step=15 * MINUTE))
    follower = Follower(path, now=START + 31 * MINUTE)
    assert (follower.next(), follower.update.running[0].hours) == (([], [], [30]), 0.5)
    follower.now += 30 * MINUTE
    append(path, table([30, 40], START + 30 * MINUTE, 15 * MINUTE, header=""))
    assert follower.news() == ([100], [], [])


def test_an_exports_unfinished_hour_is_a_part_until_the_clock_closes_it(read):
    path = read.save(table([600, 140, 0, 0]))
    written = (TIMES[1] + 15 * MINUTE).replace(tzinfo=UTC).timestamp()
    os.utime(path, (written, written))
    follower = Follower(path, now=TIMES[1] + 40 * MINUTE)
    assert (follower.next(), follower.update.running[0].hours) == (([600], [], [140]), 0.25)
    follower.now += HOUR
    assert (follower.next(), follower.closed[0].hours) == (([140], [], []), 0.25)


def test_a_whole_hours_count_stamped_with_the_present_is_no_spike(read):
    follower = Follower(read.save(table([600, 590])), now=TIMES[1] + MINUTE)
    assert follower.next() == ([600, 590], [], [])


@pytest.mark.parametrize(("age", "stale"), [(119 * MINUTE, False), (2 * HOUR, True)])
def test_a_file_is_stale_once_it_has_missed_two_periods(read, age, stale):
    follower = Follower(read.save(table([50])), now=TIMES[1] + age)
    follower.next()
    status = follower.update.status
    assert (status.newest, status.age, status.stale) == (TIMES[1], age, stale)


def test_bare_numbers_appended_to_a_file_come_once(read):
    path = read.save("7\n7\n")
    follower = Follower(path)
    follower.next()
    append(path, "7\n")
    assert follower.news() == ([7], [], [])


@pytest.mark.parametrize(
    ("header", "row"),
    [("", "{count}"), ("time,count", "{time},{count}"), ("", '{{"time": "{time}", "count": {count}}}')],
)
def test_a_pipe_gives_each_row_as_it_comes_and_ends_with_the_pipe(header, row):
    lines = table(header="", row=row).splitlines()
    with pipe() as (source, writer):
        writer.write(f"{header}\n".encode())
        follower = Follower(source)
        for line, visits in zip(lines[:-1], COUNTS, strict=False):
            writer.write(f"{line}\n".encode())
            assert follower.news() == ([visits], [], [])
        writer.write(lines[-1].encode())
        assert follower.next() == NOTHING
    assert [each.count for update in follower.updates for each in update.closed] == COUNTS[-1:]


def test_a_fault_late_in_a_pipe_names_its_line():
    with pipe() as (source, writer):
        writer.write(table().encode())
        follower = Follower(source)
        follower.news()
        writer.write(b"\n2026-03-17 16:00,-3\n")
        with pytest.raises(FeedError, match="stdin, line 9: '-3'"):
            follower.news()


def test_a_query_run_again_into_a_pipe_corrects_rather_than_adds():
    with pipe() as (source, writer):
        writer.write(table([50, 60]).encode())
        follower = Follower(source)
        follower.news()
        writer.write(table([50, 65, 70]).encode())
        assert follower.news() == ([70], [65], [])


def fed(lines):
    reading, writing = os.pipe()

    def write():
        with os.fdopen(writing, "w") as writer:
            writer.writelines(lines)

    Thread(target=write, daemon=True).start()
    return Pipe(os.fdopen(reading, "rb"))


def test_a_long_pipe_with_the_newest_first_is_read_as_a_whole(read):
    source = fed(f"{START - n * HOUR},{n % 7}\n" for n in range(70_000))
    assert read.counts(source, controls={"live": True, "follow": True}, gaps="unknown")[::-1][:3] == [0, 1, 2]


def test_an_endless_pipe_streams_in_flat_memory(monkeypatch):
    monkeypatch.setattr(inputs, "KEPT_ROWS", 500)
    monkeypatch.setattr(tally, "KEPT_ROWS", 500)
    monkeypatch.setattr(inputs, "_BATCH_BYTES", 10_000)
    source = fed(f"{START + n * 20 * MINUTE},{n // 3 % 5}\n" for n in range(120_000))
    observations = iter(Follower(source).feed)
    for hour, observation in zip(range(36_000), observations, strict=False):
        assert observation.count == 3 * (hour % 5)
    # The bytes in use depend on how far the pipe's thread has run ahead, so this looks at the rows that are held.
    gc.collect()
    held = [len(each) for each in gc.get_objects() if isinstance(each, Rows | Series) and each.source == "stdin"]
    assert 0 < sum(held) < 20_000, held


def test_a_stopped_pipe_gives_the_whole_lines_that_have_arrived(read):
    stop = Event()
    with pipe() as (source, writer):
        writer.write(table().encode() + b"2026-03-17 16:00,1")
        Thread(target=lambda: stop.wait(0.3) or stop.set()).start()
        assert read(source, controls={"stop": stop}) == CLEAN
