import pytest

from feeds.aggregator import aggregated
from feeds.batch import SITE, key_id
from feeds.count_files.cells import LIMITS
from feeds.errors import FeedError
from feeds.options import FeedOptions
from feeds.sources import Sources
from tests.feeds.count_files.reading import TIMES
from tests.support import output_of

TENANTS = f"time,tenant,count\n{TIMES[0]},acme,5\n{TIMES[0]},007,5\n{TIMES[1]},acme,6\n"


def by_key(*paths, **options):
    *_, aggregator = aggregated(Sources(*paths, options=FeedOptions(**options)))
    table = aggregator.table
    names = {SITE: ""} | {key: each.name for key, each in table.keys.items() if key == key_id(each.name)}
    return {name: table.series("count", key).tolist() for key, name in names.items()}


def test_each_key_has_a_series_beside_the_sites(read):
    assert by_key(read.save(TENANTS), by="tenant") == {"": [10, 6], "acme": [5, 6], "007": [5, 0]}


def test_keys_of_overlapping_files_count_once_unless_summed(read):
    paths = read.save(TENANTS), read.save(TENANTS)
    assert by_key(*paths, by="tenant")["acme"] == [5, 6]
    assert by_key(*paths, by="tenant", sum=True)["acme"] == [10, 12]


def test_visits_may_have_keys(read):
    path = read.save("at,shop\n2026-03-17 10:01:05,1\n2026-03-17 10:02:41,2\n2026-03-17 10:09:13,1\n")
    assert by_key(path, by="shop") == {"": [3], "1": [2], "2": [1]}


def test_printed_rows_with_keys_read_back(read):
    printed = f"time,key,count,hours,usual,where\n{TIMES[0]},,12,1.0,9.5,\n{TIMES[0]},acme,5,1.0,4.5,acme\n"
    assert read.counts(printed) == [12]
    assert by_key(read.save(printed), by="key") == {"": [12], "acme": [5]}


@pytest.mark.parametrize("command", ["count", "replay --output csv", "replay --output jsonl"])
def test_the_commands_output_reads_back(read, command):
    path = read.save(TENANTS.replace("007", "=sum"))
    printed = read.save(output_of(*command.split(), path, "--by", "tenant"))
    assert by_key(printed, by="key") == {"": [10, 6], "acme": [5, 6], "=sum": [5, 0]}
    assert read.counts(printed) == [10, 6]
    assert read.counts(output_of(*command.split(), read.save("7\n0\n12\n"))) == [7, 0, 12]


def test_an_unknown_column_or_too_many_keys_are_refused(read, monkeypatch):
    with pytest.raises(FeedError, match="no column 'shop'; --by takes 'time', 'tenant'"):
        read(TENANTS, by="shop")
    monkeypatch.setitem(LIMITS, "keys", 1)
    with pytest.raises(FeedError, match="limit of 1 keys"):
        read(TENANTS, by="tenant")


@pytest.mark.parametrize("count", [6, 7])
def test_an_export_that_is_cut_into_pages_within_an_hour_loses_no_key(read, count):
    pages = read.save(TENANTS), read.save(f"time,tenant,count\n{TIMES[1]},007,{count}\n{TIMES[2]},acme,8\n")
    assert by_key(*pages, by="tenant") == {"": [10, 6 + count, 8], "acme": [5, 6, 8], "007": [5, count, 0]}
    with pytest.raises(FeedError, match="--sum"):
        by_key(*pages)


def test_a_key_in_two_unicode_forms_is_one_key(read):
    path = read.save(f"time,shop,count\n{TIMES[0]},caf\u00e9,5\n{TIMES[1]},cafe\u0301,6\n")
    assert by_key(path, by="shop") == {"": [5, 6], "caf\u00e9": [5, 6]}
