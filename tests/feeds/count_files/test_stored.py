import json
import subprocess
import sys
from datetime import UTC

import pytest

from feeds.count_files.bookmark import Bookmark
from feeds.count_files.feed import CountFeed
from feeds.errors import FeedError
from feeds.feed import Controls
from feeds.options import FeedOptions
from feeds.periods import DAY, MINUTE
from tests.feeds.count_files.reading import START, TIMES, table


class Store:
    """Keeps whatever it is given, unknown counts included, so that the feed alone must protect what is known."""

    def __init__(self):
        self.observations, self.marks, self.lookups = {}, {}, 0

    def bookmarks(self):
        return self.marks

    def observation_at(self, time):
        self.lookups += 1
        return self.observations.get(time)

    def latest(self):
        return self.observations[max(self.observations)] if self.observations else None

    def run(self, *paths, now=None, **options):
        self.notes = []
        clock = {"live": True, "now": lambda: now.replace(tzinfo=UTC)} if now else {}
        self.feed = CountFeed(paths, FeedOptions(**options), Controls(memory=self, note=self.notes.append, **clock))
        [self.update] = self.feed.updates()
        self.given = [*self.update.closed, *self.update.corrected, *self.update.running]
        self.observations |= {each.time: each for each in self.given}
        self.marks |= self.update.bookmarks
        return [self.observations[time].count for time in sorted(self.observations)]


@pytest.fixture
def store():
    return Store()


def test_shared_hours_count_once_and_an_unfinished_hour_is_completed(read, store):
    store.run(read.save(table([50, 60, 20])))
    assert store.run(read.save(table([60, 70, 80], TIMES[1]))) == [50, 60, 70, 80]


def test_an_older_export_takes_nothing_away(read, store):
    store.run(read.save(table([50, 60, 70, 80])))
    assert store.run(read.save(table([40, 50, "", 20], START - (TIMES[1] - START)))) == [40, 50, 60, 70, 80]


@pytest.mark.parametrize("add", [False, True])
def test_another_sites_counts_are_refused(read, store, add):
    store.run(read.save(table([50, 60, 70, 80])))
    with pytest.raises(FeedError, match=r"has 5 for 2026-03-17 10:00:00, but 50 is stored.*--sum"):
        store.run(read.save(table([5, 60, 70, 80])), sum=add)


def test_summing_twice_changes_nothing(read, store):
    paths = read.save(table([5, 6])), read.save(table([7, 8]))
    assert store.run(*paths, sum=True) == [12, 14]
    store.marks.clear()
    assert store.run(*paths, sum=True) == [12, 14]


def test_the_same_file_may_revise_a_few_counts_but_not_most(read, store):
    store.run(read.save(table([50, 60, 70, 80]), "site.csv"))
    assert store.run(read.save(table([50, 60, 71, 80]), "site.csv")) == [50, 60, 71, 80]
    assert "revised" in store.notes[0]
    with pytest.raises(FeedError, match="is stored"):
        store.run(read.save(table([5, 6, 7, 8]), "site.csv"))


def test_an_unchanged_file_gives_nothing_but_its_period_and_age(read, store):
    path = read.save(table([50, 60], START.replace(hour=0), DAY))
    store.run(path, now=START + 3 * DAY)
    store.run(path, now=START + 4 * DAY)
    assert (store.given, store.update.bookmarks, store.feed.period, store.update.status.stale) == ([], {}, DAY, True)


def test_other_options_read_an_unchanged_file_again(read, store):
    path = read.save(table([50, "absent", 60]))
    store.run(path)
    assert store.run(path, gaps="zero") == [50, 0, 60]


def test_a_grown_file_is_compared_only_at_its_end(read, store):
    store.run(read.save(table([50] * 1000), "site.csv"))
    assert store.run(read.save(table([50] * 1002), "site.csv")) == [50] * 1002
    assert (store.lookups, len(store.given)) == (1, 3)


def test_a_running_hour_is_closed_by_a_later_run_over_the_same_file(read, store):
    path = read.save(table([10, 20], step=15 * MINUTE))
    store.run(path, now=START + 31 * MINUTE)
    assert len(store.update.running) == 1
    store.run(path, now=START + DAY)
    assert (len(store.given), store.update.running) == (1, [])


def test_a_bookmark_keeps_its_stored_form():
    value = b'{"content": "ab", "newest": "2026-03-17T11:00:00", "period": 3600, "settled": 2, "settled_digest": "cd"}'
    assert Bookmark.decode(value).encode() == value
    assert Bookmark.decode(json.dumps({"period": 60, "later": 1}).encode()) == Bookmark(period=60)


def test_the_feed_loads_no_parser_until_it_has_something_to_read():
    program = "import sys, feeds.count_files.feed; assert not {'numpy', 'pyarrow', 'pandas'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", program], check=True)
