"""The last few hours by the minute, for the screen."""

from collections import deque
from collections.abc import Mapping

import numpy as np

from feeds.batch import LOG_METRICS, SITE, Ints, Rows
from feeds.feed import Changes
from feeds.packing import pack_rows, unpack_rows
from feeds.periods import HOUR_SECONDS, MINUTE_SECONDS

_SHOWN_SECONDS = 6 * HOUR_SECONDS
_STORED = "judge/minutes"


class RecentMinutes:
    """Only the whole site's survive a restart."""

    def __init__(self, stored: Mapping[str, bytes]) -> None:
        self.kept_seconds = _SHOWN_SECONDS  # a replay needs more, since it is judged ahead of the screen
        self._parts: deque[tuple[int, int, Rows]] = deque()
        self._is_stored = True
        if _STORED in stored and len((rows := unpack_rows(stored[_STORED])).time):
            self._parts.append((rows.time.item(0), rows.time.item(-1) + MINUTE_SECONDS, rows))

    def add(self, start: int, end: int, rows: Rows) -> None:
        while self._parts and self._parts[-1][0] >= start:  # judged again
            self._parts.pop()
        self._parts.append((start, end, rows))
        while self._parts[0][1] <= end - self.kept_seconds:
            self._parts.popleft()
        self._is_stored = False

    def of(self, key: int, until: int | None = None) -> tuple[int, Ints]:
        """The first minute's start, and a row of LOG_METRICS for each minute from it. A page has none."""
        end = min(self._parts[-1][1], until or self._parts[-1][1]) if self._parts else 0
        if not (parts := [part for part in self._parts if part[0] < end and part[1] > end - _SHOWN_SECONDS]):
            return 0, np.zeros((0, len(LOG_METRICS)), np.int64)
        start = max(parts[0][0], end - _SHOWN_SECONDS)
        rows = Rows.joined(
            [rows.take((rows.key == key) & (start <= rows.time) & (rows.time < end)) for *_, rows in parts]
        )
        minutes = np.zeros(((end - start) // MINUTE_SECONDS, len(LOG_METRICS)), np.int64)
        np.add.at(minutes, (rows.time - start) // MINUTE_SECONDS, rows.values)
        return start, minutes

    def checkpoints(self) -> Changes:
        if self._is_stored:
            return {}
        self._is_stored, (start, minutes) = True, self.of(SITE)
        times = start + MINUTE_SECONDS * np.arange(len(minutes))
        return {_STORED: pack_rows(Rows(times, np.full_like(times, SITE), minutes))}
