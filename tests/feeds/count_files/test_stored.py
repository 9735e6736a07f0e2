"""Count files with a state file, through the command."""

import csv
import hashlib
import subprocess
import sys
from datetime import UTC, datetime
from itertools import pairwise
from random import Random
from zoneinfo import ZoneInfo

import pandas as pd
import pytest

from feeds.count_files.count_feed import CountFeed
from feeds.feed import Controls
from feeds.options import FeedOptions
from feeds.periods import DAY
from tests.feeds.count_files.reading import HOUR, START, TIMES, table
from tests.support import output_of, rows_of, visitmon


@pytest.fixture
def stored(tmp_path):
    """The counts after one more run, or its error."""

    def run(*arguments):
        done = visitmon("count", *arguments, "--state", tmp_path / "state.db")
        if done.returncode:
            return done.stderr
        return [int(row["count"]) if row["count"] else None for row in csv.DictReader(done.stdout.splitlines())]

    return run


def test_shared_hours_count_once_and_an_unfinished_hour_is_completed(read, stored):
    stored(read.save(table([50, 60, 20])))
    assert stored(read.save(table([60, 70, 80], TIMES[1]))) == [50, 60, 70, 80]


def test_an_older_export_takes_nothing_away(read, stored):
    stored(read.save(table([50, 60, 70, 80])))
    assert stored(read.save(table([40, 50, "", 20], START - HOUR))) == [40, 50, 60, 70, 80]


@pytest.mark.parametrize("options", [[], ["--sum"]])
def test_another_sites_counts_are_refused(read, stored, options):
    stored(read.save(table([50, 60, 70, 80])))
    assert "has 5 for 2026-03-17 10:00:00, but 50 is stored" in stored(read.save(table([5, 60, 70, 80])), *options)


def test_summing_twice_changes_nothing(read, stored):
    for _ in range(2):
        assert stored(read.save(table([5, 6])), read.save(table([7, 8])), "--sum") == [12, 14]


def test_the_same_file_may_revise_a_few_counts_but_not_most(read, stored):
    stored(read.save(table([50, 60, 70, 80]), "site.csv"))
    assert stored(read.save(table([50, 60, 71, 80]), "site.csv")) == [50, 60, 71, 80]
    assert "is stored" in stored(read.save(table([5, 6, 7, 8]), "site.csv"))


def test_other_options_read_an_unchanged_file_again(read, stored):
    path = read.save(table([50, "absent", 60]))
    assert stored(path) == stored(path) == [50, None, 60]
    assert stored(path, "--gaps", "zero") == [50, 0, 60]


def test_a_source_read_by_the_first_release_may_revise_its_counts(read):
    path = read.save(table())
    key = "counts/" + hashlib.sha256(bytes(path.resolve())).hexdigest()
    value = b'{"content": "ab", "newest": "2026-03-17T11:00:00", "period": 3600, "settled": 2, "settled_digest": "cd"}'
    [batch] = CountFeed([path], FeedOptions(), Controls(checkpoints={key: value})).batches()
    assert (batch.revises, len(batch.rows.time)) == (True, 6)


def test_an_unchanged_file_gives_its_period_without_loading_pandas(read):
    path = read.save(table([50, 60], START.replace(hour=0), DAY))
    feed = CountFeed([path], FeedOptions(), Controls(checkpoints={}))
    list(feed.batches())
    program = f"""
import sys
from pathlib import Path
from feeds import Controls, FeedOptions
from feeds.count_files.count_feed import CountFeed
[batch] = CountFeed([Path({str(path)!r})], FeedOptions(), Controls(checkpoints={feed.checkpoints()!r})).batches()
assert (batch.rows, batch.period.days, "pandas" in sys.modules) == (None, 1, False)
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_an_export_of_the_last_days_takes_nothing_from_its_first(read, stored):
    for day in range(3):
        counts = stored(read.save(table([10] * 72, START + day * DAY), "last.csv"), "--every", "1d")
    assert counts == [140, 240, 240, 240, 240, 100]


@pytest.mark.parametrize("order", [[0, 1, 2], [2, 1, 0], [0, 1, 1, 0, 2, 2, 1]])
def test_pieces_of_one_period_add_up_once(read, stored, order):
    pieces = [table([1] * 18), table([10] * 6, START + 18 * HOUR), table([100] * 20, START + 24 * HOUR)]
    for piece in order:
        counts = stored(read.save(pieces[piece]), "--every", "1d")
    assert counts == [14, 4 + 60 + 1400, 600]


def test_a_piece_that_grows_keeps_the_part_before_it(read, stored):
    stored(read.save(table([1] * 4)), "--every", "1d")
    for hours in 2, 7:
        assert stored(read.save(table([10] * hours, START + 4 * HOUR), "now.csv"), "--every", "1d") == [4 + 10 * hours]


def test_a_key_may_be_revised_to_nothing(read, tmp_path):
    for counts in [40, 41, 42, 43], [40, 0, 42, 43]:
        path = read.save(table(counts, header="time,tenant,count", row="{time},acme,{count}"), "site.csv")
        rows = rows_of("count", path, "--by", "tenant", "--state", tmp_path / "state.db")
    assert [int(row["count"]) for row in rows] == [40, 0, 42, 43]


def test_a_state_file_that_ends_on_the_day_the_clocks_go_back_opens_again(read, stored):
    first = datetime(2026, 10, 23, 22, tzinfo=UTC)
    rows = [f"{(first + hour * HOUR).astimezone(ZoneInfo('Europe/Berlin')).isoformat()},1\n" for hour in range(60)]
    assert stored(read.save("".join(rows[:34])), "--every", "1d") == stored() == [24, 10]
    assert stored(read.save("".join(rows)), "--every", "1d") == [24, 25, 11]


@pytest.mark.parametrize("seed", range(6))
def test_any_pieces_in_any_order_give_the_counts_of_the_whole(read, stored, seed):
    random = Random(seed)
    counts, cuts = [random.randrange(20, 90) for _ in range(100)], [0, *sorted(random.sample(range(8, 92, 4), 3)), 100]
    pieces = [(max(start - random.choice([0, 0, 5]), 0), end) for start, end in pairwise(cuts)]
    for start, end in [*random.sample(pieces, 4), random.choice(pieces)]:
        found = stored(read.save(table(counts[start:end], START + start * HOUR)), "--every", "1d")
    assert found == [sum(counts[max(hour, 0) : hour + 24]) for hour in range(-10, 100, 24)]


@pytest.mark.parametrize("every", ["1h", "1d"])
def test_the_pages_of_a_keyed_export_may_come_in_separate_runs(read, tmp_path, every):
    rows, options = (
        [f"{time},{key},{len(key)}\n" for time in TIMES for key in ("a", "bb")],
        ("--by", "to", "--every", every),
    )
    for page in rows[:5], rows[5:]:
        found = rows_of("count", read.save("time,to,count\n" + "".join(page)), *options, "--state", tmp_path / "s.db")
    assert found == rows_of("count", read.save("time,to,count\n" + "".join(rows)), *options)


def test_a_rolling_export_completes_the_last_row_of_a_day(read, stored):
    midnight = START.replace(hour=0)
    stored(read.save(table([10] * 23 + [5], midnight), "last.csv"), "--every", "1d")
    assert stored(read.save(table([10] * 24, midnight + 5 * HOUR), "last.csv"), "--every", "1d") == [240, 50]


def berlin_pieces(read, step, cuts):
    """Files with offsets, which begin three days before the clocks go back."""
    times = pd.date_range("2026-10-22", periods=cuts[-1], freq=step, tz="Europe/Berlin")
    rows = [f"{time.isoformat()},{20 + number}\n" for number, time in enumerate(times)]
    return [read.save("".join(rows[start:end])) for start, end in pairwise([0, *cuts])]


@pytest.mark.parametrize(
    ("step", "every", "cuts", "order"),
    [("h", "1h", [30, 130, 160], [0, 2, 1]), ("h", "1d", [110, 160], [1, 0]), ("D", "1d", [4, 8], [0, 1])],
)
def test_pieces_across_a_clock_change_give_the_periods_of_the_whole(read, tmp_path, step, every, cuts, order):
    pieces = berlin_pieces(read, step, cuts)
    for piece in order:
        output_of("count", pieces[piece], "--every", every, "--state", tmp_path / "s.db")
    found, right = rows_of("count", "--state", tmp_path / "s.db"), rows_of("count", *pieces, "--every", every)
    assert [(row["time"], row["count"]) for row in found] == [(row["time"], row["count"]) for row in right]


@pytest.mark.parametrize(("cuts", "order"), [([30, 130, 160], [0, 2, 1]), ([85, 160], [1, 0])])
def test_a_piece_that_would_move_stored_days_is_refused_with_a_cure(read, stored, tmp_path, cuts, order):
    pieces = berlin_pieces(read, "h", cuts)
    for piece in order:
        plain = stored(pieces[piece], "--every", "1d")
        zoned = rows_of("count", pieces[piece], "--every", "1d", "--tz", "Europe/Berlin", "--state", tmp_path / "z.db")
    assert "name the zone with --tz" in plain
    assert zoned == rows_of("count", *pieces, "--every", "1d")
