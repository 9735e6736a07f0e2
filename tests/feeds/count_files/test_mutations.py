from itertools import islice, pairwise

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from feeds.count_files.count_feed import CountFeed
from feeds.errors import FeedError
from feeds.feed import Controls
from feeds.options import FeedOptions
from tests.feeds.count_files.test_layouts import LAYOUTS

PIECES = [b"", b",", b";", b"\n", b'"', b" ", b"9", b"-", b":", b"\0", b"\xff", b"#", b"[", b"1e99", b"Total", b"Z"]
EDITS = st.lists(st.tuples(st.floats(0, 1), st.integers(0, 20), st.sampled_from(PIECES)), min_size=1, max_size=4)


@settings(derandomize=True, max_examples=150, deadline=None, suppress_health_check=list(HealthCheck), database=None)
@given(st.sampled_from(list(LAYOUTS.values())), EDITS)
def test_a_damaged_file_gives_orderly_counts_or_a_one_line_refusal(read, layout, edits):
    content = bytearray(layout.encode())
    for where, length, piece in edits:
        start = int(where * len(content))
        content[start : start + length] = piece
    try:
        observations = list(islice(CountFeed([read.save(bytes(content))], FeedOptions(), Controls()), 1000))
    except FeedError as refusal:
        assert str(refusal).isprintable()
        return
    assert all(each.hours > 0 and (each.count or 0) >= 0 for each in observations)
    assert all(one.time is None or one.time < other.time for one, other in pairwise(observations))
