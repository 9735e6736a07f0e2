import os
from datetime import UTC, datetime

import pytest

from feeds import Controls, FeedError, Sources
from feeds.batch import PAGES
from tests.support import HOUR, START, even_log, log_line, rows_of


def counted(batches):
    return next(batch.rows.values[:, PAGES].sum() for batch in batches if batch.rows)


def test_logs_are_found_in_dated_folders(tmp_path):
    (folder := tmp_path / "2026/03/02").mkdir(parents=True)
    (folder / "0000.log").write_text(even_log(START, START + HOUR, 5))
    assert [hour.count for hour in Sources(tmp_path)] == [5]


def test_a_watch_may_start_on_an_empty_log_and_then_half_a_line(tmp_path):
    log, line = tmp_path / "access.log", log_line(datetime.now(UTC))
    log.touch()
    batches = Sources(log, controls=Controls(follow=True)).batches()
    for written in ("", line[:25]):
        log.write_text(written)
        assert next(batches).rows is None
    log.write_text(line)
    assert counted(batches) == 1


def test_a_watch_may_start_while_its_log_is_being_rotated_but_not_on_a_mistyped_name(tmp_path):
    (tmp_path / "access.log.1").write_text(log_line(datetime.now(UTC)))
    assert counted(Sources(tmp_path / "access.log", controls=Controls(follow=True)).batches()) == 1
    with pytest.raises(FeedError, match="no such file"):
        list(Sources(tmp_path / "acess.log", controls=Controls(follow=True)))


def test_a_url_is_not_repeated():
    with pytest.raises(FeedError, match="not a URL") as refusal:
        list(Sources("json://user:secret@example.org/"))
    assert "secret" not in str(refusal.value)


def test_a_log_is_read_in_an_ascii_locale(tmp_path):
    (tmp_path / "café.log").write_bytes(even_log(START, START + HOUR, 5, path="/café").encode())
    plain = os.environ | {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    assert rows_of("count", tmp_path, "--state", tmp_path / ".state", env=plain)[0]["count"] == "5"
