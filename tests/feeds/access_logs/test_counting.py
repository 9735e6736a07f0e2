import gzip
import os
import random
import tracemalloc
from collections import Counter
from concurrent.futures import Future, ProcessPoolExecutor, ThreadPoolExecutor
from datetime import datetime, timezone
from multiprocessing import get_context
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest

from feeds import Controls, FeedError, Sources
from feeds.access_logs import blocks, spool
from feeds.access_logs.discovery import host_of
from feeds.access_logs.fingerprints import Checkpoint
from feeds.periods import DAY, HOUR, MINUTE, WEEK
from tests.feeds.access_logs.hits import FIREFOX, HITS, RIGHT, START, Hit, at, text
from tests.feeds.access_logs.runs import counts, notes, piped, read, views, write

BERLIN = ZoneInfo("Europe/Berlin")


def steady(first, hours, zone=BERLIN, naive=False):
    """Six views an hour, written in that zone's local time."""
    times = ((datetime.fromisoformat(first) + 10 * step * MINUTE).astimezone(zone) for step in range(6 * hours))
    return [Hit(time.replace(tzinfo=None) if naive else time) for time in times]


def test_a_line_after_a_huge_run_of_padding_is_read(tmp_path):
    assert counts(write(tmp_path / "log", ["\0" * 9_000_000 + str(HITS[0]), *HITS[1:]])) == RIGHT["pages"]


def test_padding_ends_the_line_that_a_crash_cut_short(tmp_path):
    assert counts(write(tmp_path / "log", [HITS[0].common + "\0" * 500 + str(HITS[2]), HITS[5]])) == [3]


def test_lines_may_end_with_a_carriage_return_alone(tmp_path):
    (tmp_path / "log").write_bytes(text(HITS).replace(b"\n", b"\r"))
    assert counts(tmp_path / "log") == RIGHT["pages"]


@pytest.mark.parametrize("years", [[3764], [1970, 1970, 1970], [2023], [1, 9999, 2999]])
def test_lines_dated_years_from_the_rest_are_set_aside(years, tmp_path):
    wild = [str(Hit(START)).replace("2026", f"{year:04}") for year in years]
    assert counts(write(tmp_path / "log", [*wild, *HITS])) == RIGHT["pages"]


def test_centuries_of_lines_are_refused(tmp_path):
    with pytest.raises(FeedError, match="limit"):
        read(write(tmp_path / "log", [Hit(START), Hit(START.replace(year=9000))]))


def test_the_first_and_last_hours_carry_their_length(tmp_path):
    found = read(write(tmp_path / "log", [Hit(at(45)), Hit(at(180, seconds=5))]))
    assert [(each.count, each.hours) for each in found] == [(1, 0.25), (0, 1), (0, 1), (1, 1 / 60)]


def test_periods_keep_to_the_clock_of_the_data(tmp_path):
    india = timezone(5.5 * HOUR)
    path = write(tmp_path / "log", steady("2026-03-17T10:00Z", 2, india))
    assert [(str(each.time), each.count) for each in read(path)][:2] == [
        ("2026-03-17 15:00:00+05:30", 3),
        ("2026-03-17 16:00:00+05:30", 6),
    ]
    assert counts(path, tz=ZoneInfo("UTC")) == [6, 6]
    assert counts(path, every=20 * MINUTE) == [1, 2, 2, 2, 2, 2, 1]
    assert str(read(path, every=WEEK)[0].time) == "2026-03-16 00:00:00+05:30"


@pytest.mark.parametrize("tz", [None, BERLIN])
@pytest.mark.parametrize(("first", "hours"), [("2026-03-27T23:00Z", 23), ("2026-10-23T22:00Z", 25)])
def test_a_day_may_have_23_or_25_hours(first, hours, tz, tmp_path):
    hits = steady(first, 72)
    path = write(tmp_path / "log", hits)
    day = read(path, every=DAY, tz=tz)[1]
    assert (day.count, day.hours, day.time.hour) == (6 * hours, hours, 0)
    assert [(str(each.time), each.count) for each in read(path, tz=tz)] == [(str(hit.time), 6) for hit in hits[::6]]


@pytest.mark.parametrize("tz", [None, BERLIN])
@pytest.mark.parametrize("first", ["2026-03-28T22:00Z", "2026-10-24T22:00Z"])
def test_daylight_saving_leaves_the_rate_of_a_zoneless_log_level(first, tz, tmp_path):
    found = read(write(tmp_path / "log", steady(first, 8, naive=True)), tz=tz)
    assert {each.count / each.hours for each in found[:-1] if each.count is not None} == {6}
    assert sum(each.count or 0 for each in found) == 48
    assert (found[0].time.tzinfo is None) == (tz is None)


def test_times_with_and_without_a_zone_need_the_zone(tmp_path):
    path = write(tmp_path / "log", steady("2026-03-17T10:00Z", 1) + steady("2026-03-17T10:00Z", 1, naive=True))
    with pytest.raises(FeedError, match="--tz"):
        read(path)
    assert counts(path, tz=BERLIN) == [12]


def test_copies_count_once_and_servers_add_up_in_any_order(tmp_path):
    one, other = views(0, 600), [views(0, 1)[0], *(hit._replace(path="/b") for hit in views(1, 300))]
    (tmp_path / "zipped").write_bytes(gzip.compress(text(one)))
    (tmp_path / "half zipped").write_bytes(gzip.compress(text(one), 0)[:30_000])
    (tmp_path / "cut").write_bytes(text(one)[:40_100])
    for name, lines in {"one": one, "start": one[:7], "other": other}.items():
        write(tmp_path / name, lines)
    paths = list(tmp_path.iterdir())
    for seed in range(8):
        random.Random(seed).shuffle(paths)
        for age, path in enumerate(paths):
            os.utime(path, (age, age))
        assert counts(*paths) == [120] * 5 + [60] * 5
        assert counts(*paths, metric="visitors") == [60] * 10


def test_a_folder_is_read_to_any_depth_and_its_other_files_are_noted(tmp_path):
    (tmp_path / "2026").mkdir()
    write(tmp_path / "2026" / "a", HITS[:4])
    write(tmp_path / "b", HITS[4:])
    write(tmp_path / "error.log", ["2026/03/17 10:00:00 [notice] 1#1: start worker processes"])
    (tmp_path / "wtmp").write_bytes(random.Random(1).randbytes(9000))
    assert counts(tmp_path) == RIGHT["pages"]
    assert notes(tmp_path).count("skipped") == 2


def test_a_damaged_archive_is_refused_and_a_cut_one_is_noted(tmp_path):
    whole = gzip.compress(text(views(0, 9000)), 0)
    (tmp_path / "cut.gz").write_bytes(whole[:-500_000])
    (tmp_path / "bad.gz").write_bytes(whole[:-8] + bytes(8))
    assert "cut short" in notes(tmp_path / "cut.gz")
    with pytest.raises(FeedError, match=r"bad\.gz is damaged"):
        read(tmp_path / "bad.gz")


def test_every_line_is_accounted_for(tmp_path):
    path = write(tmp_path / "log", ["", *HITS, "junk", "more", Hit(START.replace(year=1971))])
    said = notes(path, write(tmp_path / "trimmed", [*HITS[4:], "junk", "more"]))
    assert said.startswith("22 lines read: 5 counted, 15 filtered (8 counted before, ")
    assert "1 dated years from the rest" in said and f"2 unreadable; the first is {path} line 12" in said


def test_a_log_with_no_agents_or_no_people_says_so(tmp_path):
    assert "no user agents" in notes(write(tmp_path / "log", (hit.common for hit in HITS)))
    assert "--metric requests" in notes(write(tmp_path / "log", (hit._replace(agent="okhttp/4.12") for hit in HITS)))
    assert "--metric requests" not in notes(write(tmp_path / "log", HITS))


@pytest.mark.parametrize("lines", [[*HITS[:2], "a", "b", "c"], ["when|GET /a|200"] * 3])
def test_a_mostly_unreadable_log_is_refused(lines, tmp_path):
    with piped(lines) as pipe:
        for source in (write(tmp_path / "log", lines), pipe):
            with pytest.raises(FeedError, match="--pattern"):
                read(source)


@pytest.mark.parametrize(("option", "value"), [("path", "/chekout"), ("host", "shop.*"), ("exclude", "*")])
def test_a_filter_that_leaves_nothing_is_named(option, value, tmp_path):
    with pytest.raises(FeedError, match=f"--{option} {value[:5].strip('*')}"):
        read(write(tmp_path / "log", HITS), **{option: (value,)})


def test_a_line_past_the_limit_is_skipped_without_being_held(tmp_path, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 4 << 20)
    path = write(tmp_path / "log", [*HITS[:5], Hit(at(5), path="/" + "a" * 60_000_000), *HITS[5:]])
    read(write(tmp_path / "warm", HITS))
    tracemalloc.start()
    account = notes(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert "5 counted" in account and "line 6: longer than the limit" in account
    assert peak < 55e6


def test_a_block_holds_a_bounded_number_of_lines_however_short():
    sizes = [len(block.text) for block in blocks.Cutter(Checkpoint()).cut(b"\n" * 5_000_000)]
    assert sum(sizes) == 5_000_000 and max(sizes) < 110_000


def busy_hits(count, seed=1):
    chance = random.Random(seed)
    return [
        Hit(
            at(seconds=step * 3 + chance.randrange(-200, 200)),
            f"10.0.{chance.randrange(9)}.{chance.randrange(200)}",
            chance.choice([f"/page/{chance.randrange(40)}?q={step}", "/app.js"]),
            chance.choice([200, 200, 500]),
            agent=chance.choice([FIREFOX, FIREFOX + " Edge", "curl/8"]),
        )
        for step in range(count)
    ]


def test_blocks_in_any_order_give_the_counts_of_a_plain_loop_in_order_of_time(tmp_path, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 50_000)
    monkeypatch.setattr(spool, "CHUNK_ROWS", 500)
    hits = busy_hits(6000)
    path = write(tmp_path / "log", [*hits[4000:], *hits[2000:4000], *hits[:2000]])
    pages = [hit for hit in hits if hit.status == 200 and hit.path != "/app.js" and hit.agent != "curl/8"]
    for hour, visitors in zip(read(path), counts(path, metric="visitors"), strict=True):
        own = [hit for hit in pages if hour.time <= hit.time < hour.time + HOUR]
        assert (hour.count, visitors) == (len(own), len({(hit.client, hit.agent) for hit in own}))
    batches = list(Sources(path).batches())
    times = [time for batch in batches for time in batch.lines]
    assert len(batches) > 3 and times == sorted(times)
    assert [batch.caught_up for batch in batches] == [False] * (len(batches) - 1) + [True]


def test_requests_wait_on_disk_or_in_memory_if_that_is_full(tmp_path, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 10_000)
    monkeypatch.setattr(spool, "_MEMORY_BYTES", 10_000)
    path = write(tmp_path / "log", views(0, 600))
    assert counts(path) == [60] * 10
    monkeypatch.setattr(spool, "TemporaryFile", lambda buffering: (tmp_path / "log").open("rb"))  # no write succeeds
    assert counts(path) == [60] * 10


def keyed(folder, **controls):
    sums = Counter()
    for batch in Sources(
        folder, controls=Controls(whole_site=True, checkpoints={"log/visitor-key": b"7"}, **controls)
    ).batches():
        for time, key, values in zip(*(column.tolist() for column in batch.rows), strict=True):
            sums.update({(time, key, metric): value for metric, value in enumerate(values)})
    return +sums


class _Dying(ThreadPoolExecutor):
    def submit(self, *job):
        (future := Future()).set_exception(RuntimeError("the worker died"))
        return future


def test_other_processes_give_the_same_result_even_if_they_die(tmp_path):
    for seed in range(3):
        write(tmp_path / f"web{seed}", busy_hits(1500, seed))
    (tmp_path / "copy.gz").write_bytes(gzip.compress(text(busy_hits(2000, 0))))
    write(tmp_path / "trimmed", busy_hits(1800, 1)[700:])
    (tmp_path / "unfinished").write_bytes(text(busy_hits(50, 4))[:-1])
    right, said = keyed(tmp_path), []
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        assert keyed(tmp_path, executor=pool, note=said.append) == right
    assert not any("cluster" in note for note in said)
    assert keyed(tmp_path, executor=_Dying()) == right


@pytest.mark.parametrize(
    ("names", "host"),
    [
        (
            "shop.example.access.log shop.example/access.log shop.example-ssl_access_log shop.example.log",
            "shop.example",
        ),
        ("shop-access.log access_shop.log.2.gz shop.access.log-20260317 shop-access-2026-03-17.log.zst", "shop"),
        ("shop/access.log shop/access.log.1", "shop"),
        ("nginx/access.log web1.log web-02.access.log web1/access.log web1.example.com/access.log", ""),
        ("old.log 2026/03/17.log web-a-access.log other_vhosts_access.log u_ex260317.log", ""),
    ],
)
def test_a_logs_name_may_give_its_site(names, host):
    assert {host_of(Path("/var/log", name)) for name in names.split()} == {host}


def test_one_log_for_each_site_can_be_filtered_by_host(tmp_path):
    write(tmp_path / "shop.example.access.log", views(0, 60))
    write(tmp_path / "docs.example.access.log", views(0, 60, 2))
    assert counts(tmp_path, host=("docs.*",)) == [30]
