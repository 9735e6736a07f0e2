"""The feed of count files.

Its checkpoint is a stored format. The key is `counts/` and the SHA-256, in hex, of the sources' absolute paths, sorted
and joined by NUL. The value is a JSON object with the fields of `LastRead`; others are ignored.
"""

import hashlib
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import timedelta
from pathlib import Path

import msgspec

from feeds.batch import CountBatch
from feeds.errors import FeedError
from feeds.feed import Changes, Controls, Feed
from feeds.folders import files_under, stat_of_file
from feeds.options import FeedOptions
from feeds.periods import HOUR, HOUR_SECONDS
from feeds.streams import Pipe, Source
lazy from feeds.count_files.cells import NotCountsError
lazy from feeds.count_files.inputs import FileInput, PipeInput
lazy from feeds.count_files.merging import make_batch  # an unchanged file needs no pandas

_POLL_SECONDS = 0.4
_SCRATCH_FILE = re.compile(r"^~\$|(~|\.(tmp|part|crdownload))$")  # of editors and downloads


@dataclass(frozen=True)
class LastRead:
    content: str | None = None  # a digest of the files and options, if reading them again would add nothing
    period: int = HOUR_SECONDS


class CountFeed(Feed):
    """The counts in files, in folders of files, or in a pipe."""

    def __init__(self, sources: Sequence[Source], options: FeedOptions, controls: Controls) -> None:
        if options.path or options.exclude or options.host or options.exclude_client:
            raise FeedError("--path, --exclude, --host and --exclude-client need access logs, and these are counts")
        self.options, self.controls = options, controls
        self._paths = [source for source in sources if isinstance(source, Path)]
        self._piped = [source for source in sources if isinstance(source, Pipe)]
        self._files: dict[Path, FileInput] = {}
        self._pipes: dict[Pipe, PipeInput] = {}
        self._noted: set[str] = set()
        self._changes: Changes = {}
        self._has_read = False

    def batches(self) -> Iterator[CountBatch]:
        controls, period = self.controls, self.options.every
        paths = b"\0".join(sorted(os.fsencode(path.resolve()) for path in self._paths))
        key = None if self._piped or controls.checkpoints is None else f"counts/{hashlib.sha256(paths).hexdigest()}"
        stored = (controls.checkpoints or {}).get(key or "")
        digest = self._digest() if key and not controls.follow else None
        if stored and digest and (checkpoint := msgspec.json.decode(stored, type=LastRead)).content == digest:
            yield CountBatch(period=timedelta(seconds=checkpoint.period))
            return

        conflict = ""
        while True:
            changed, inputs = self._poll(), [*self._files.values(), *self._pipes.values()]
            batch = CountBatch(period=period or HOUR)
            if changed and (parts := [*each.series for each in inputs]):
                period = period or max(HOUR, timedelta(seconds=max(part.step for part in parts)))
                try:
                    batch, conflict = make_batch(parts, period, self.options.sum), ""
                except FeedError as error:
                    if not self._has_read or self._pipes:
                        raise
                    conflict = str(error)
                batch.revises, self._has_read = self._has_read or bool(stored), True
                if key:
                    self._changes = {key: msgspec.json.encode(LastRead(digest, int(period.total_seconds())))}
            elif not (controls.follow or controls.stop.is_set()):
                raise FeedError(f"{', '.join(map(str, self._paths))}: holds no count file, and no log")
            batch.piped = bool(self._pipes) and not self._paths
            batch.ended = batch.piped and all(each.ended for each in self._pipes.values())
            batch.blind = next((each.fault for each in inputs if each.fault), conflict)
            yield batch
            if not controls.follow or batch.ended or controls.stop.is_set():
                return
            for each in self._pipes.values():
                if not (self.options.sum and len(inputs) > 1):  # each sum is made afresh from all its terms
                    each.let_go(batch.period)
            if all(each.ended for each in self._pipes.values()):
                controls.stop.wait(_POLL_SECONDS)

    def checkpoints(self) -> Changes:
        changes, self._changes = self._changes, {}
        return changes

    def _listing(self) -> dict[Path, bool]:
        """Each file once, and whether it was only found in a folder."""
        named = {path.resolve(): (path, False) for path in self._paths if not path.is_dir()}
        found = (*files_under(path, self._skip) for path in self._paths)
        files = (file for file in found if not _SCRATCH_FILE.search(file.name) and stat_of_file(file, self._skip))
        return dict(({file.resolve(): (file, True) for file in files} | named).values())

    def _skip(self, path: Path, error: OSError) -> None:
        if isinstance(error, PermissionError):
            self._note(f"{path}: {error.strerror}; skipping it")

    def _digest(self) -> str | None:
        digest = hashlib.sha256(repr((self.options, self.controls.live)).encode())
        with suppress(OSError):  # reading the file will report it
            for path in self._listing():
                with path.open("rb") as file:
                    digest.update(hashlib.file_digest(file, "sha256").digest())
                # An export that is written again covers more time, even if it has nothing to add.
                digest.update(str(self.controls.live and path.stat().st_mtime_ns).encode())
            return digest.hexdigest()
        return None

    def _poll(self) -> bool:
        """Whether any source has new counts."""
        changed, listing, settings = False, self._listing(), (self.options, replace(self.controls, note=self._note))
        self._files = {path: self._files.get(path) or FileInput(str(path), *settings) for path in listing}
        for path, file in self._files.items():
            try:
                changed |= file.poll(path, is_found=listing[path])
            except FeedError as error:
                is_no_counts = isinstance(error, NotCountsError) and not file.series
                if is_no_counts and listing[path]:
                    self._note(f"{error}; skipping it")
                elif self._has_read or (self.controls.follow and (file.is_begun or not path.exists())):
                    file.fault = str(error)
                else:
                    raise
        for pipe in self._piped:
            piped = self._pipes.setdefault(pipe, PipeInput(pipe.name, *settings))
            changed |= not piped.ended and piped.poll(pipe, _POLL_SECONDS / len(self._piped))
        return changed

    def _note(self, text: str) -> None:
        """Once, though a followed file's figures change."""
        if (kind := re.sub(r" [\d,]+ ", "", text)) not in self._noted:
            self._noted.add(kind)
            self.controls.note(text)
