"""Find the files that the sources stand for, and notice which have changed."""

import os
import re
import time
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from feeds.feed import Controls
from feeds.folders import OnError, files_under, rotated_siblings, stat_of_file, unrotated

_FILES_A_POLL = 40  # a larger folder is listed less often
_MOST_HELD = 64
_SETTLED_SECONDS = 300

_ROLE = re.compile(r"(?:^|[._-])(?:ssl|https?|access|log|json|txt)(?=$|[._-])")
_DOMAIN = re.compile(r"(?:[a-z\d-]+\.)+[a-z]{2,}")
_WORDS = re.compile(r"[a-z]{2,}(?:[_-][a-z]+)*")
_NOT_A_SITE = re.compile(
    r"^(?:[a-z-]+\d+|ip-[\d-]+)\.|\.(?:internal|local|lan|error)$|^(?:error|other|default|localhost)\b|^other_vhosts$"
    r"|^(?:logs?|nginx|apache|httpd|caddy|traefik|old|new|archive|backup|blue|green|primary|secondary)$"
    r"|^(?:web|www|app|server|srv|node|host|lb|edge|proxy|front|frontend)[_-]?[a-z]?$(?<!www)(?<!app)"
)

type Identity = tuple[int, int]  # device and inode


@dataclass(frozen=True, slots=True)
class File:
    path: Path
    source: Path  # what the user named: this file, its folder, or the log that it was rotated from
    stat: os.stat_result

    @property
    def named(self) -> bool:
        return self.path == self.source

    @property
    def identity(self) -> Identity:
        return self.stat.st_dev, self.stat.st_ino

    @property
    def version(self) -> tuple[int, int, int]:
        return self.stat.st_size, self.stat.st_mtime_ns, self.stat.st_ctime_ns

    @property
    def settled(self) -> bool:
        """Nothing seems to be writing to it."""
        return time.time() - self.stat.st_mtime > _SETTLED_SECONDS


def host_of(path: Path) -> str:
    """The site in a name such as shop.example.access.log, shop.example/access.log or shop-access.log. web1 is none."""
    name = unrotated(path.name).lower()
    host = _ROLE.sub("", name).strip("._-") or path.absolute().parent.name.lower()
    plausible = _DOMAIN.fullmatch(host) or ("access" in name and _WORDS.fullmatch(host))
    return host if plausible and not _NOT_A_SITE.search(host) else ""


class Discovery:
    def __init__(self, sources: Sequence[Path], controls: Controls, on_error: OnError) -> None:
        self.read: dict[Identity, File] = {}  # the files that are still there, as each was when last read
        self._sources = sources
        self._controls = controls
        self._on_error = on_error
        self._ignored: set[Identity] = set()
        # Files being written stay open, to be read wherever they are moved, and even once deleted.
        self._held: dict[Identity, tuple[File, BinaryIO]] = {}
        self._polls_to_listing = 0

    def close(self) -> None:
        while self._held:
            self._held.popitem()[1][1].close()

    @property
    def lists_next(self) -> bool:
        return self._polls_to_listing <= 0

    def changed(self) -> list[File]:
        """Oldest first."""
        held = {key: File(file.path, file.source, os.fstat(raw.fileno())) for key, (file, raw) in self._held.items()}
        present: dict[Identity, File] = {}
        self._polls_to_listing -= 1
        if self._polls_to_listing < 0:
            present = {file.identity: file for file in self._stat(self._list())}
            self._polls_to_listing = len(present) // _FILES_A_POLL
            for identity in held.keys() - present.keys():
                if held[identity].settled and not self._has_news(held[identity]):
                    self._held.pop(identity)[1].close()
            self.read = {key: file for key, file in self.read.items() if key in present or key in held}
            self._ignored &= self.read.keys()
        news = filter(self._has_news, (held | present).values())
        return sorted(news, key=lambda file: (file.stat.st_mtime_ns, file.path))

    @contextmanager
    def opened(self, file: File) -> Generator[tuple[File, BinaryIO]]:
        """The file then counts as read. If it was rotated since it was listed, this is what has its name now."""
        with ExitStack() as stack:
            _, raw = self._held.pop(file.identity, None) or (None, file.path.open("rb", buffering=0))
            stack.enter_context(raw)
            file = File(file.path, file.source, os.fstat(raw.fileno()))
            self._ignored.discard(file.identity)
            yield file, raw
            self.read[file.identity] = file
            if self._controls.follow and (file.named or not file.settled) and file.identity not in self._held:
                self._held[file.identity] = file, raw
                stack.pop_all()
        if len(self._held) > _MOST_HELD:
            self._held.pop(next(iter(self._held)))[1].close()

    def ignore(self, file: File) -> None:
        """For as long as it only grows."""
        self._ignored.add(file.identity)

    def _has_news(self, file: File) -> bool:
        if (before := self.read.get(file.identity)) is None:
            return True
        if file.identity in self._ignored:
            return file.path != before.path or file.stat.st_size < before.stat.st_size
        return file.version != before.version

    def _list(self) -> Iterator[tuple[Path, Path]]:
        for source in self._sources:
            if source.is_dir():
                yield from ((path, source) for path in files_under(source, self._on_error))
            elif self._controls.live or self._controls.follow:
                yield from ((path, source) for path in rotated_siblings(source))
        yield from ((source, source) for source in self._sources)

    def _stat(self, paths: Iterable[tuple[Path, Path]]) -> Iterator[File]:
        for path, source in paths:
            if stat := stat_of_file(path, self._on_error):
                yield File(path, source, stat)
