"""Distinct visitors in each period. Who was seen is kept as keyed hashes, and only for the latest periods."""

from collections.abc import Mapping

from feeds.batch import UNKNOWN, Keyed, Rows
from feeds.errors import FeedError
from feeds.feed import Changes
from feeds.packing import pack_rows, unpack_keyed
from feeds.periods import HOUR_SECONDS
from feeds.table import CountTable

PREFIX = "aggregator/visitors/"  # + the period's start
_KEPT_SECONDS = 3 * HOUR_SECONDS  # after a period's end, for late lines and for clients that turn out to be machines


class Visitors:
    def __init__(self, stored: Mapping[str, bytes], *, must_be_exact: bool) -> None:
        self._must_be_exact = must_be_exact
        self._seen: dict[int, Keyed] = {}  # each visitor's page views, by the period's start
        self._changed: set[int] = set()
        for name, content in stored.items():
            if name.startswith(PREFIX):
                self._seen[int(name.removeprefix(PREFIX))] = unpack_keyed(content)
        self._stored = set(self._seen)

    def add(self, table: CountTable, index: int, rows: Rows) -> None:
        start, column = table.edges.item(index), table.site_metrics.index("visitors")
        table.touch(start)
        if start not in self._seen and table.site[index, column]:
            if self._must_be_exact and table.site[index, column] != UNKNOWN:
                raise FeedError(
                    f"these logs have more visitors for {table.time(index)}, but those counted before are no longer "
                    "known, so some might count twice: name all the logs in one run, with a new state file"
                )
            table.site[index, column] = UNKNOWN
            return
        seen = Keyed.summed(rows.key, rows.values).plus(self._seen.get(start) or Keyed.empty(1))
        self._seen[start] = seen = seen.take(seen.values[:, 0] > 0)
        self._changed.add(start)
        table.site[index, column] = len(seen.key)

    def forget(self, table: CountTable, now: int) -> None:
        oldest = table.edges.item(max(table.index_at(now - _KEPT_SECONDS), 0))
        self._seen = {start: seen for start, seen in self._seen.items() if start >= oldest}

    def checkpoints(self) -> Changes:
        changes: Changes = {f"{PREFIX}{start}": None for start in self._stored - self._seen.keys()}
        for start in self._changed & self._seen.keys():
            changes[f"{PREFIX}{start}"] = pack_rows(self._seen[start])
        self._stored, self._changed = set(self._seen), set()
        return changes
