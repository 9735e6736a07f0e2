"""A file or a pipe, and the series that it holds just now."""

import re
import time
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd

from feeds.batch import NO_ZONE
from feeds.count_files.containers import BINARY, not_counts, read_tables
from feeds.count_files.entries import Entries, read_entries
from feeds.count_files.series import Series, make_series
from feeds.count_files.steps import find_step
from feeds.count_files.table import MAX_BYTES, NotCountsError, Table, check_limit, check_size
from feeds.errors import FeedError
from feeds.feed import Controls
from feeds.options import FeedOptions
from feeds.periods import HOUR_SECONDS, floor_to_period
from feeds.streams import Pipe, open_bytes

KEPT_ROWS = 20_000  # of a followed pipe, beyond those of the period that they start in
_BATCH_BYTES = 8 << 20
_LULL_SECONDS = 0.05


class Input:
    """What a followed source has shown of its layout holds for the rest of it."""

    def __init__(self, name: str, options: FeedOptions, controls: Controls, note: Callable[[str], None]) -> None:
        self.name = name
        self.series: list[Series] = []
        self.fault = ""
        self._options = options
        self._controls = controls
        self._note = note
        self._steps: dict[str, int] = {}

    def _entries(self, tables: list[Table], content: bytes) -> list[Entries]:
        """Those of the best-named counts, and any others that are of other times."""
        found, refusals = [], []
        for table in (table for table in tables if len(table.lines) and table.columns):
            notes: list[str] = []
            try:
                found.append((read_entries(table, self._options, notes.append), notes))
            except NotCountsError as refusal:
                refusals.append(refusal)
        if not found or (refusals and all(entries.timeless for entries, _ in found)):
            raise refusals[-1] if refusals else not_counts(content, self.name)
        found.sort(key=lambda each: (each[0].timeless, each[0].rank, bool(each[0].label_titles)))
        best, chosen = found[0][0], []
        for entries, notes in found:
            is_alike = (entries.rank, entries.label_titles) == (best.rank, best.label_titles)
            is_apart = (
                entries.frame.wall.min() > best.frame.wall.max() or entries.frame.wall.max() < best.frame.wall.min()
            )
            if entries.timeless == best.timeless and (is_alike or (is_apart and entries.count_title)):
                chosen.append(entries)
                for text in notes:
                    self._note(text)
        if best.day_first is not None:
            self._options = replace(self._options, day_first=best.day_first)
        return chosen

    def _series(self, entries: Entries, written: datetime) -> Series:
        step = self._steps.get(entries.source) or find_step(entries, self._options)
        if self._controls.follow and entries.frame.wall.nunique() > 5 and step <= HOUR_SECONDS:
            self._steps[entries.source] = step
        is_live = self._controls.live or self._controls.follow
        return make_series(entries, step, self._options, written if is_live else None, self._note)


class FileInput(Input):
    is_begun = False  # it is too short as yet to hold a row
    _stamp: tuple[int, int, int] | None = None

    def poll(self, path: Path, is_found: bool) -> bool:
        """Read the file again if it has changed, and say whether it had."""
        try:
            status = path.stat()
            if (stamp := (status.st_ino, status.st_size, status.st_mtime_ns)) == self._stamp:
                return False
            self._stamp = stamp
            with open_bytes(path) as file:
                content = file.read(MAX_BYTES + 1)
        except Exception as error:  # each decompressor has its own kinds
            if isinstance(error, FileNotFoundError):
                self._stamp = None
            raise FeedError(f"{path}: {error.strerror or error if isinstance(error, OSError) else error}") from error
        check_limit(self.name, len(content), MAX_BYTES, "bytes")
        if self._controls.follow and _is_in_lines(content) and not content.rstrip().endswith((b"}", b"]")):
            content = content[: max(content.rfind(b"\n"), content.rfind(b"\r")) + 1]
        now = self._controls.now()
        written = min(now, datetime.fromtimestamp(status.st_mtime, now.tzinfo))
        self.is_begun = content.count(b"\n") < 2 and _is_in_lines(content) and not re.search(rb"\d", content)
        found = self._entries(read_tables(content, self.name), content)
        if is_found and found[0].timeless:
            raise NotCountsError(f"{path}: has no column of times")
        self.series, self.fault = [self._series(entries, written) for entries in found], ""
        return True


class PipeInput(Input):
    """When followed, its new lines are read under its header, and added to the latest rows."""

    ended = False
    _pending = b""
    _top = b""  # all that came before the first row
    _header = b""
    _lines = 0  # how many have been read since
    _held: Entries | None = None
    _earliest: int | None = None  # rows before this have been let go

    def poll(self, pipe: Pipe, timeout: float) -> bool:
        follow, stop = self._controls.follow, self._controls.stop
        chunks, size, deadline = [self._pending], len(self._pending), time.monotonic() + 0.5
        while not self.ended and not (
            follow and (size > len(self._pending) + _BATCH_BYTES or time.monotonic() > deadline)
        ):
            chunk = pipe.take(timeout if len(chunks) == 1 else _LULL_SECONDS)
            self.ended = chunk is None
            if not chunk and (follow or stop.is_set()):
                break
            chunks.append(chunk or b"")
            check_limit(self.name, size := size + len(chunks[-1]), MAX_BYTES, "bytes")
            if stop.is_set() and time.monotonic() > deadline:
                break
        if size == len(self._pending) and not self.ended:
            return False
        content = b"".join(chunks)
        cut = len(content) if self.ended else content.rfind(b"\n") + 1 if _is_in_lines(content) else 0
        content, self._pending = content[:cut], content[cut:]
        if self._held:
            return self._add(content)
        try:
            found = self._entries(tables := read_tables(content, self.name), content)
        except NotCountsError:
            if self.ended:
                raise
            self._pending = content + self._pending
            return False
        if self.ended or not follow or tables[0].unit != "line":
            self.series = [self._series(entries, self._controls.now()) for entries in found]
            self._pending = content + self._pending if follow else b""
            return True
        *top, rest = content.split(b"\n", int(tables[0].lines[0]) - 1)
        self._top, self._header = (
            content[: len(content) - len(rest)],
            top[-1] + b"\n" if top and top[-1].strip() else b"",
        )
        return self._add(rest)

    def _add(self, content: bytes) -> bool:
        """A repeated header starts a newer export, whose counts replace the earlier ones."""
        exports = (b"\n" + content).split(b"\n" + self._header[:-1] + b"\n") if self._header else [b"\n" + content]
        series: list[Series] = []
        for number, export in enumerate(exports):
            if number:
                self._held, self._earliest, self._lines = (
                    self._held and replace(self._held, frame=self._held.frame[:0]),
                    None,
                    self._lines + 1,
                )
            lines = (export[1:] if number == 0 else export) + b"\n" * (number < len(exports) - 1 and bool(export))
            tables = read_tables(self._top + lines, self.name)
            for table in tables:
                table.lines = table.lines + self._lines
            self._lines += lines.count(b"\n")
            if any(any(map(str.strip, cells)) for table in tables for cells in table.columns):
                series.append(self._series(self._hold(self._entries(tables, lines)), self._controls.now()))
                if self._earliest is not None and len(series[-1].covered):
                    series[-1].covered[0, 0] -= self._held.frame.wall.min() - self._earliest  # type: ignore[union-attr]
        for earlier in series[:-1]:
            earlier.site = earlier.site[earlier.site.time < series[-1].site.time.iloc[0]]
        self.series = [each for each in series if len(each.site)] or self.series
        return bool(series)

    def _hold(self, found: list[Entries]) -> Entries:
        new, old = found[0], self._held
        if len(found) > 1 or (old and (old.count_title, old.timeless) != (new.count_title, new.timeless)):
            raise FeedError(f"{self.name}: its columns have changed")
        if self._earliest is not None and not new.timeless and new.frame.wall.min() < self._earliest:
            raise FeedError(f"{self.name}: a row is more than {KEPT_ROWS:,} rows out of order")
        if old and len(old.frame):
            if new.timeless:
                new.frame["wall"] += old.frame.wall.iloc[-1] + 1
            new = replace(new, frame=pd.concat([old.frame, new.frame], ignore_index=True), keys=old.keys | new.keys)
        check_size(self.name, len(new.frame), 1)
        self._held = new
        return new

    def let_go(self, period: timedelta) -> None:
        """Forget old rows that have been given, in whole periods."""
        if not (held := self._held) or len(held.frame) <= KEPT_ROWS:
            return
        frame = held.frame
        if held.timeless:
            self._held = replace(held, frame=frame[-1:])
            return
        site = self.series[-1].site
        shift = 0 if frame.offset.iloc[-1] == NO_ZONE else int(site.offset.iloc[-1] - frame.offset.iloc[-1])
        oldest = int(np.partition(frame.wall.to_numpy(), -KEPT_ROWS)[-KEPT_ROWS])
        earliest = floor_to_period(oldest + shift, period) - shift
        if earliest > frame.wall.min():
            self._held, self._earliest = replace(held, frame=frame[frame.wall >= earliest]), earliest


def _is_in_lines(content: bytes) -> bool:
    """Other formats show for themselves when they are cut short."""
    return not content.startswith(BINARY) and b"\0" not in content[:100]
