"""Open what the user named, as access logs or as count files, whichever its content shows."""

import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from stat import S_IFDIR, S_IFMT, S_IFREG

from feeds.access_logs.sniff import HEAD_BYTES, looks_like_log
from feeds.batch import Batch
from feeds.count_files.first_line import looks_like_counts
from feeds.errors import FeedError
from feeds.feed import Changes, Controls, Feed
from feeds.folders import files_under, rotated_siblings
from feeds.options import FeedOptions
from feeds.streams import Pipe, Source, head_of, open_bytes
lazy from feeds.access_logs.log_feed import LogFeed
lazy from feeds.count_files.count_feed import CountFeed

_POLL_SECONDS = 0.25
_ROTATION_SECONDS = 1.0


class Sources(Feed):
    """The counts in files, folders or `-` for stdin. Nothing is read until it is looped over."""

    def __init__(
        self, *names: str | os.PathLike[str], options: FeedOptions | None = None, controls: Controls | None = None
    ) -> None:
        if not names:
            raise FeedError("name a file, a folder, or - for stdin")
        self._names = list(dict.fromkeys(os.fspath(name) for name in names))
        self.options = options or FeedOptions()
        self.controls = controls or Controls()
        self._feed: Feed | None = None

    def batches(self) -> Iterator[Batch]:
        resumes_logs = any(key.startswith("log/") for key in self.controls.checkpoints or ())
        sources = [self._open(name, resumes_logs) for name in self._names]
        while (feed := self._choose_reader(sources, resumes_logs)) is None:
            yield Batch()
            if self.controls.stop.wait(_POLL_SECONDS):
                return
        self._feed = feed
        yield from feed.batches()

    def checkpoints(self) -> Changes:
        return self._feed.checkpoints() if self._feed else {}

    def _open(self, name: str, resumes_logs: bool) -> Source:
        if name == "-":
            if sys.stdin is None:
                raise FeedError("stdin is closed")
            # A duplicate, so that the dashboard can give descriptor 0 to the keyboard.
            return Pipe(os.fdopen(os.dup(sys.stdin.fileno()), "rb"))
        path, controls = Path(name), self.controls
        if not path.exists():
            if "://" in name:  # it may hold a password
                raise FeedError(
                    "a source is a file, a folder or - for stdin, and not a URL; each URL needs its --notify"
                )
            if controls.live and not controls.follow and rotated_siblings(path):
                controls.stop.wait(_ROTATION_SECONDS)
            # A monitor that is under way goes on, and says that it is blind.
            if (controls.follow and rotated_siblings(path)) or (resumes_logs and (controls.live or controls.follow)):
                return path
        try:
            return path if S_IFMT(path.stat().st_mode) in (S_IFREG, S_IFDIR) else Pipe(path.open("rb"), name)
        except FileNotFoundError:
            raise FeedError(f"{name}: no such file or folder") from None
        except OSError as error:
            raise FeedError(f"{name}: {error.strerror}") from None

    def _choose_reader(self, sources: Sequence[Source], resumes_logs: bool) -> Feed | None:
        """None while a followed source has too little in it to tell."""
        undecided = True
        for source in sources:
            if is_log := (resumes_logs and (self.controls.live or self.controls.follow)) or self._is_log(source):
                break
            undecided &= is_log is None
        if is_log or (undecided and resumes_logs):
            return LogFeed(sources, self.options, self.controls)
        if undecided and self.controls.follow:
            return None
        return CountFeed(sources, self.options, self.controls)

    def _is_log(self, source: Source) -> bool | None:
        """None for a source with no whole line in it."""
        if isinstance(source, Pipe):
            return self._pipe_is_log(source)
        files: Iterable[Path]
        if source.is_dir():
            files = filter(Path.is_file, files_under(source))
        else:
            files = [source] if _head(source) else rotated_siblings(source)
        verdict = None
        for head in filter(None, map(_head, files)):
            if looks_like_log(head, self.options.pattern):
                return True
            verdict = verdict if _is_half_a_line(head) else False
        return verdict

    def _pipe_is_log(self, pipe: Pipe) -> bool | None:
        """Wait out a server's start-up chatter, until a line shows what this is."""
        head, verdict, follow = b"", None, self.controls.follow
        while verdict is None and not self.controls.stop.is_set():
            chunk = pipe.take(_POLL_SECONDS)
            head += chunk or b""
            if chunk and looks_like_log(head[:HEAD_BYTES], self.options.pattern):
                verdict = True
            elif len(head) >= HEAD_BYTES or (chunk and looks_like_counts(head)) or (chunk is None and (head or follow)):
                verdict = False
            elif chunk is None or (follow and not chunk):
                break
        pipe.put_back(head)
        return verdict


def _is_half_a_line(head: bytes) -> bool:
    """A JSON document or a binary file may be whole without a newline."""
    return b"\n" not in head and b"\0" not in head and not head.endswith((b"}", b"]")) and len(head) < HEAD_BYTES


def _head(path: Path) -> bytes:
    try:
        with open_bytes(path) as content:
            return head_of(content.read, HEAD_BYTES)
    except FileNotFoundError:
        return b""
    except Exception:  # the reader that is chosen reports it, and knows whether the file may be skipped
        return b"\n"
