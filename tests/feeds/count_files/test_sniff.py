import pytest

from feeds.count_files.first_line import looks_like_counts


@pytest.mark.parametrize(
    "head",
    [
        b"7\n",
        b"time,count,hours\n",
        b"\xef\xbb\xbf# made by cron\r\nDate;Visits\r\n",
        b"2026-03-17T10:00:00+01:00,7,1.0\n",
        b"2026-03-17 10:00 7\n",
        b"1773741600\t7\n",
        b",7,1.0\n",
        b'{"time": "2026-03-17T10:00:00Z", "count": 7}\n',
    ],
)
def test_counts_are_known_by_their_first_line(head):
    assert looks_like_counts(head)


@pytest.mark.parametrize(
    "head",
    [
        b"",
        b"7",
        b"Listening on port 8080\n",
        b"2026/03/17 10:00:00 [notice] 1#1: start worker process 29\n",
        b"2026-03-17 10:00:00,123 INFO started\n",
        b"2026-03-17 10:00:00,123\tINFO\n",
        b'{"level":"info","ts":1773741600.5,"msg":"cleaning storage","count":0}\n',
        b"127.0.0.1\n",
    ],
)
def test_chatter_and_half_lines_are_not_counts(head):
    assert not looks_like_counts(head)
