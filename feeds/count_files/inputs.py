"""A file or a pipe, and the series that it holds just now."""

import re
import time
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd

from feeds.batch import NO_ZONE
from feeds.count_files import names
from feeds.count_files.cells import LIMITS, NotCountsError, Table, check_limit, check_size
from feeds.count_files.containers import BINARY, not_counts, read_tables
from feeds.count_files.entries import Entries, read_entries, read_plain
from feeds.count_files.series import Series, make_series
from feeds.count_files.spacing import find_step
from feeds.errors import FeedError
from feeds.feed import Controls
from feeds.options import FeedOptions
from feeds.periods import HOUR_SECONDS, floor_to_period
from feeds.streams import Pipe, open_bytes

KEPT_ROWS = 20_000  # of a followed pipe, beyond those of the period that they start in
_BATCH_BYTES = 8 << 20
_LULL_SECONDS = 0.05
_LONG_BYTES = 200_000
_PLAIN_TOP = re.compile(rb"([\w ]*,[\w ]+\r?\n)?(?P<rows>(\d{4}-\d\d-\d\d[T ][\d:Z+-]+,\d+\r?\n){100})")


class Input:
    """What a followed source has shown of its layout holds for the rest of it."""

    def __init__(self, name: str, options: FeedOptions, controls: Controls) -> None:
        self.name = name
        self.series: list[Series] = []
        self.fault = ""
        self._options = options
        self._controls = controls
        self._steps: dict[str, int] = {}

    def _read(self, content: bytes) -> list[Entries]:
        """A long file of ISO times and whole numbers is judged by its top, and read with no string for each cell."""
        if len(content) > _LONG_BYTES and (top := _PLAIN_TOP.match(content)):
            [entries] = self._entries(read_tables(top[0], self.name), content)
            if entries.count_title and (frame := read_plain(content[top.start("rows") :])) is not None:
                return [replace(entries, frame=frame)]
        return self._entries(read_tables(content, self.name), content)

    def _entries(self, tables: list[Table], content: bytes) -> list[Entries]:
        check_limit(self.name, len(tables), "tables")
        found, refused = [], []
        for table in (table for table in tables if len(table.lines) and table.columns):
            try:
                found.append(read_entries(table, self._options))
            except NotCountsError as refusal:
                refused.append((table, refusal))
        if not found or (refused and all(entries.timeless for entries in found)):
            raise refused[-1][1] if refused else not_counts(content, self.name)
        for table, _ in refused:
            if any(map(names.is_time, table.names)):
                place = f"{table.unit} {table.lines[0]}"
                self._controls.note(f"{table.source}: skipping the table from {place}, whose times are unclear")
        chosen = self._of_one_metric(found)
        if content.startswith(BINARY) and any(each.has_clock for each in chosen):  # a cell at midnight reads as a date
            chosen = [replace(each, has_clock=each.has_clock or each.frame.wall.nunique() == 1) for each in chosen]
        if chosen[0].day_first is not None:
            self._options = replace(self._options, day_first=chosen[0].day_first)
        return chosen

    def _of_one_metric(self, found: list[Entries]) -> list[Entries]:
        """The tables of the best-named counts, and any others that are of other times."""
        found = sorted(found, key=lambda each: (each.timeless, each.rank, bool(each.label_titles)))
        best, chosen = found[0], []
        for entries in found:
            is_alike = (entries.rank, entries.label_titles) == (best.rank, best.label_titles)
            ours, theirs = best.frame.wall, entries.frame.wall
            is_apart = entries.count_title and (theirs.min() > ours.max() or theirs.max() < ours.min())
            if is_apart and 0 < best.rank < entries.rank < names.LIKELY:
                self._controls.note(
                    f"{self.name}: counting {best.count_title}, and not the table of {entries.count_title}"
                )
            elif entries.timeless == best.timeless and (is_alike or is_apart):
                chosen.append(entries)
                for text in entries.notes:
                    self._controls.note(text)
        return chosen

    def _series(self, entries: Entries, written: datetime) -> Series:
        step = self._steps.get(entries.source) or find_step(entries, self._options)
        if self._controls.follow and entries.frame.wall.nunique() > 5 and step <= HOUR_SECONDS:
            self._steps[entries.source] = step
        is_live = self._controls.live or self._controls.follow
        return make_series(entries, step, self._options, written if is_live else None, self._controls.note)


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
                content = file.read(LIMITS["bytes"] + 1)
        except Exception as error:  # each decompressor has its own kinds
            if isinstance(error, FileNotFoundError):
                self._stamp = None
            raise FeedError(f"{path}: {error.strerror or error if isinstance(error, OSError) else error}") from error
        check_limit(self.name, len(content), "bytes")
        if self._controls.follow and _is_in_lines(content) and not content.rstrip().endswith((b"}", b"]")):
            content = content[: max(content.rfind(b"\n"), content.rfind(b"\r")) + 1]
        now = self._controls.now()
        written = min(now, datetime.fromtimestamp(status.st_mtime, now.tzinfo))
        self.is_begun = not re.search(rb"\d", content) and content.count(b"\n") < 2 and _is_in_lines(content)
        found = self._read(content)
        if is_found and found[0].timeless:
            raise NotCountsError(f"{path}: has no column of times")
        self.series, self.fault = [self._series(entries, written) for entries in found], ""
        return True


class PipeInput(Input):
    """When followed, its new lines are read under its header, and added to the latest rows."""

    ended = False
    _pending = b""
    _top = b""  # all that came before the first row
    _lines = 0  # how many have been read since
    _held: Entries | None = None
    _earliest: int | None = None  # rows before this have been let go

    def poll(self, pipe: Pipe, timeout: float) -> bool:
        """Read what has come, and say whether it held any rows."""
        closed = self._fill(pipe, timeout)
        content = self._pending
        cut = len(content) if closed else content.rfind(b"\n") + 1 if _is_in_lines(content) else 0
        content, self.ended = content[:cut], closed
        if self._held:
            return self._read_on(content)
        try:
            found = self._read(content)
        except NotCountsError:
            if closed:
                raise
            return False
        if not (self._controls.follow and (first_line := found[0].first_line) and _is_in_lines(content)):
            self.series = [self._series(entries, self._controls.now()) for entries in found]
            return True
        self._top = content.removesuffix(content.split(b"\n", first_line - 1)[-1])
        self._pending = self._pending.removeprefix(self._top)
        return self._read_on(content.removeprefix(self._top))

    def _read_on(self, content: bytes) -> bool:
        # A repeated header starts a newer export, whose counts replace the earlier ones. Each is a batch.
        header = self._top[self._top.rfind(b"\n", 0, -1) + 1 :]
        is_newer = bool(header.strip()) and content.startswith(header)
        if header.strip() and (cut := content.find(b"\n" + header) + 1):
            content, self.ended = content[:cut], False
        self._pending = self._pending[len(content) :]
        if is_newer and self._held:
            self._held, self._earliest = replace(self._held, frame=self._held.frame[:0]), None
        tables = read_tables(self._top + content, self.name) if content else []
        tables = [replace(table, lines=table.lines + self._lines) for table in tables]
        self._lines += content.count(b"\n")
        try:
            held = self._hold(self._entries(tables, content))
        except NotCountsError:
            if re.search(rb"(?m)^[^#(].*\d[-:/.]\d", content):  # more than a header, a comment or a footer
                raise
            return False
        self.series = [self._series(held, self._controls.now())]
        if self._earliest is not None and len(covered := self.series[0].covered):
            covered[0, 0] -= held.frame.wall.min() - self._earliest
        return True

    def _fill(self, pipe: Pipe, timeout: float) -> bool:
        """Take all of it or, when following, what comes without a lull. Says whether the pipe has closed."""
        follow, stop, deadline = self._controls.follow, self._controls.stop, time.monotonic() + timeout
        content = bytearray(self._pending)
        while (chunk := pipe.take(_LULL_SECONDS)) is not None:
            content += chunk
            check_limit(self.name, len(content), "bytes")
            grown = len(content) - len(self._pending)
            if (follow or stop.is_set()) and (
                (grown and not chunk) or grown > _BATCH_BYTES or time.monotonic() > deadline
            ):
                break
        self._pending = bytes(content)
        return chunk is None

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
        if frame.wall.iloc[0] > frame.wall.iloc[-1]:  # the newest came first, so this is an export with an end
            return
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
