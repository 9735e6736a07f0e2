"""Count files with a state file, through the command."""

import csv
import hashlib
import subprocess
import sys

import pytest

from feeds.count_files.count_feed import CountFeed
from feeds.feed import Controls
from feeds.options import FeedOptions
from feeds.periods import DAY
from tests.feeds.count_files.reading import HOUR, START, TIMES, table
from tests.support import visitmon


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
from feeds.count_files.count_feed import *
[batch] = CountFeed([Path({str(path)!r})], FeedOptions(), Controls(checkpoints={feed.checkpoints()!r})).batches()
assert (batch.rows, batch.period.days, "pandas" in sys.modules) == (None, 1, False)
"""
    subprocess.run([sys.executable, "-c", program], check=True)
