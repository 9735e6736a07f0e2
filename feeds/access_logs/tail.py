"""Read what is new in log files.

A file is recognised by its content whenever it has changed, so renaming, truncating and copying need no handling.
"""

import os
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, Future, wait
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO

from xxhash import xxh32_intdigest

from feeds.access_logs.blocks import CUT_SHORT, Content, Cutter
from feeds.access_logs.discovery import Discovery, File, Identity, host_of
from feeds.access_logs.fingerprints import OPENING_BYTES, Checkpoint, recognise
from feeds.access_logs.fragments import Fragments
from feeds.access_logs.reader import GARBLED_LINES, Log, Reader, Result, parse_blocks
from feeds.access_logs.repeats import Hashes, line_hashes
from feeds.access_logs.requests import Rules
from feeds.access_logs.sniff import HEAD_BYTES, looks_like_log
from feeds.errors import FeedError
from feeds.feed import Controls
from feeds.folders import unrotated
from feeds.streams import head_of

_WAIT_SECONDS = 0.2
_FILES_AHEAD = 64


@dataclass
class _Remote:
    """A whole file, as read on another machine."""

    checkpoint: Checkpoint
    blocks: list[tuple[Hashes, Result]]


def source_id(name: Path | str) -> int:
    return xxh32_intdigest(os.fsencode(name.absolute() if isinstance(name, Path) else name))


class FileTail:
    def __init__(self, sources: Sequence[Path], reader: Reader, fragments: Fragments, controls: Controls) -> None:
        self.logs: dict[Identity, tuple[File, Checkpoint]] = {}  # those at hand
        self.refusal = ""  # why a file was skipped, for when there is no other
        self._sources = set(sources)
        self._reader = reader
        self._checkpoints = reader.checkpoints
        self._fragments = fragments
        self._controls = controls
        self._discovery = Discovery(sources, controls, self._cannot_read)
        self._troubles: dict[Path, str] = {}  # why each cannot be read
        self._noted: set[str] = set()
        self._first = True
        self._done = self._total = 0

    def close(self) -> None:
        self._discovery.close()

    def read(self) -> bool:
        """Return whether anything has changed."""
        if self._discovery.lists_next:
            self._troubles.clear()
        changed, options = self._discovery.changed(), self._reader.rules.options
        if changed and not self._checkpoints.summary.by_host:
            paths = {file.path for file in (*changed, *self._discovery.read.values())}
            hosts = {host for path in paths if (host := host_of(path)) or "access" in path.name}
            self._checkpoints.summary.by_host = len(hosts) > 1 or bool(options.host and any(hosts))
        self._done, self._total = 0, sum(file.stat.st_size for file in changed)
        for file, remote in self._with_remote(changed):
            if not self._go_on(0):
                break
            known = self._discovery.read.get(file.identity)
            try:
                with self._discovery.opened(file) as (actual, raw):
                    self._read(actual, raw, remote)
            except OSError as error:
                self._cannot_read(file.path, error)
            else:
                if file.stat.st_nlink or not known or file.stat.st_size > known.stat.st_size:
                    self._troubles.pop(file.path, None)  # a deleted log may still be written to
            self._done += file.stat.st_size
        self._go_on(0)
        self._first, gone = False, self.logs.keys() - self._discovery.read.keys()
        for identity in gone:
            del self.logs[identity]
        return bool(changed or gone)

    def blind(self) -> str:
        """Why some log cannot be seen just now."""
        for path, reason in self._troubles.items():
            names = (unrotated(file.path.name) for file, _ in self.logs.values())
            is_next_log = reason != "is missing" and path.name == unrotated(path.name) and path.name in names
            if path in self._sources or is_next_log:
                return f"{path} {reason}"
        if not self.logs:
            return "the logs are missing" if self._sources and self._checkpoints.by_number else ""
        latest = max(self.logs.values(), key=lambda each: each[0].stat.st_mtime)[0]
        for file, checkpoint in self.logs.values():
            if checkpoint.garbled >= GARBLED_LINES and (file is latest or (file.named and checkpoint.times)):
                return f"the new lines of {file.path} are unreadable"
        return ""

    def _read(self, file: File, raw: BinaryIO, remote: Future[_Remote | None] | None) -> None:
        content, checkpoints = Content(raw), self._checkpoints
        if known := checkpoints.of_archive(archive := content.archive()):
            self.logs[file.identity] = file, known
            return
        opening = content.read(OPENING_BYTES)
        checkpoint, window = recognise(content.window, checkpoints.candidates(opening))
        is_new = checkpoint.number < 0
        if is_new and not (file.named or self._is_log(file, content, opening)):
            return
        log = Log(str(file.path), checkpoint, file.named, head=opening)
        if window is not None and content.window(checkpoint.length) == window:
            checkpoint.source = checkpoint.source or source_id(file.source)
            cutter = Cutter(checkpoint, window, self._host(file))
            if not (is_new and remote and self._take_remote(log, remote, content, cutter)):
                for chunk in content.chunks():
                    for block in self._fragments.cut(log, cutter, chunk):
                        self._reader.add(log, block)
                    if not self._go_on(raw.tell()):
                        break
                else:
                    if not content.fault:
                        self._fragments.add(log, cutter, settled=file.settled or content.compressed)
        self.logs[file.identity] = file, log.checkpoint

        controls = self._controls
        if content.fault not in ("", CUT_SHORT) and not (controls.live or controls.follow):
            raise FeedError(f"{file.path} {content.fault}")
        if content.fault and (file.settled or not controls.follow):
            self._note_once(f"{file.path} {content.fault}, and was read as far as it goes")
        if archive and not (content.fault or controls.stop.is_set()) and log.checkpoint.number >= 0:
            checkpoints.record_archive(archive, log.checkpoint)

    def _is_log(self, file: File, content: Content, opening: bytes) -> bool:
        """Of a file that was merely found. One that takes the place of a log is one, whatever it holds."""
        pattern = self._reader.rules.options.pattern
        if not opening or looks_like_log(opening, pattern):
            return True
        if content.window(0) is not None and looks_like_log(head_of(content.read, HEAD_BYTES), pattern):
            return True
        if any(other.path == file.path and checkpoint.times for other, checkpoint in self.logs.values()):
            return True
        # A small file that is growing may be a log that has only had start-up messages.
        if file.stat.st_size >= HEAD_BYTES or not self._controls.follow:
            self._discovery.ignore(file)
        self._note_once(f"skipped {file.path}: it holds no access-log lines")
        return False

    def _host(self, file: File) -> str:
        return host_of(file.path) if self._checkpoints.summary.by_host else ""

    def _with_remote(self, files: Sequence[File]) -> Iterator[tuple[File, Future[_Remote | None] | None]]:
        """An executor reads the files that are new, ahead of their turn."""
        executor = self._controls.executor if self._first else None
        ahead: deque[tuple[File, Future[_Remote | None] | None]] = deque()
        for file in files:
            ahead.append((file, self._send(executor, file) if executor else None))
            if len(ahead) > _FILES_AHEAD:
                yield ahead.popleft()
        yield from ahead

    def _send(self, executor: Executor, file: File) -> Future[_Remote | None] | None:
        try:
            with file.path.open("rb", buffering=0) as raw:
                opening = Content(raw).read(OPENING_BYTES)
            if self._checkpoints.candidates(opening) or self._checkpoints.fragments(0):
                return None
            if not looks_like_log(opening, self._reader.rules.options.pattern):
                return None
            return executor.submit(_read_remotely, file.path.absolute(), self._host(file), self._reader.rules)
        except Exception:  # its turn to be read here reports any fault of its own
            return None

    def _take_remote(self, log: Log, future: Future[_Remote | None], content: Content, cutter: Cutter) -> bool:
        """False if the file must be read here after all, as when a worker has died."""
        while not wait([future], _WAIT_SECONDS).done:
            if self._controls.stop.is_set():
                return True
        if future.cancelled() or future.exception():
            self._note_once("the cluster failed to read some logs, so they are read here")
            return False
        remote = future.result()
        if not remote or not remote.blocks or recognise(content.window, [remote.checkpoint])[1] in (None, b""):
            content.window(0)
            return False
        log.checkpoint = replace(remote.checkpoint, source=log.checkpoint.source)
        content.window(0)
        here = enumerate(block for chunk in content.chunks() for block in cutter.cut(chunk))
        for number, (hashes, result) in enumerate(remote.blocks):
            if (known := self._reader.enter(log, hashes)).any():
                self._reader.parse(log, next(block for place, block in here if place == number), known)
            else:
                self._reader.add_parsed(log, result)
        return True

    def _cannot_read(self, path: Path, error: OSError) -> None:
        missing, controls = isinstance(error, FileNotFoundError), self._controls
        problem = f"{path}: {error.strerror or error}"
        may_wait = (missing and controls.follow) or (self._checkpoints.resumed and (controls.live or controls.follow))
        if self._first and path in self._sources and not may_wait:
            raise FeedError(problem) from error
        self._troubles[path] = "is missing" if missing else f"cannot be read ({error.strerror or error})"
        if not missing:
            self.refusal = self.refusal or problem
            self._note_once(f"skipped {problem}")

    def _note_once(self, text: str) -> None:
        if text not in self._noted:
            self._noted.add(text)
            self._controls.note(text)

    def _go_on(self, position: int) -> bool:
        """Show progress too."""
        if self._first and self._total:
            self._controls.progress(min(self._done + position, self._total), self._total)
        return not self._controls.stop.is_set()


def _read_remotely(path: Path, host: str, rules: Rules) -> _Remote | None:
    """It is pure, so it may run more than once. A file that does not end cleanly is left to the caller."""
    with path.open("rb", buffering=0) as raw:
        content, cutter = Content(raw), Cutter(Checkpoint(), host=host)
        blocks = (*cutter.cut(chunk) for chunk in content.chunks())
        parsed = [(line_hashes(block.text), parse_blocks([block], rules)[0]) for block in blocks]
    return None if content.fault or cutter.unfinished else _Remote(cutter.checkpoint, parsed)
