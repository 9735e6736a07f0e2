"""Bytes from files and pipes, decompressed according to their content."""

from collections.abc import Callable
from pathlib import Path
from queue import Empty, Queue
from threading import Thread
from typing import BinaryIO

from xopen import xopen

from feeds.errors import FeedError

_CHUNK_BYTES = 1 << 20


def open_bytes(source: Path | BinaryIO) -> BinaryIO:
    """Open plain, gzip, bzip2, xz or zstd content."""
    return xopen(source, "rb", threads=0)


def head_of(read: Callable[[int], bytes], size: int) -> bytes:
    """The first text. A file that was truncated under its writer starts with a run of NUL."""
    while (head := read(size)) and not head.strip(b"\0"):
        pass
    return head + read(size) if head.startswith(bytes(8)) else head


class Pipe:
    """Input that can be read only once and may fall idle, such as stdin.

    A daemon thread does the reading, so an idle pipe never holds up the clock or the exit.
    """

    def __init__(self, stream: BinaryIO, name: str = "stdin") -> None:
        self.name = name
        self._chunks: Queue[bytes | Exception] = Queue(maxsize=16)
        self._put_back = b""
        self._ended = False
        Thread(target=self._pump, args=(stream,), daemon=True).start()

    def _pump(self, stream: BinaryIO) -> None:
        try:
            content = open_bytes(stream)
            while chunk := content.read1(_CHUNK_BYTES):  # type: ignore[attr-defined]
                self._chunks.put(chunk)
            self._chunks.put(b"")
        except Exception as error:  # each decompressor has its own kinds; the reader raises it
            self._chunks.put(error)

    def take(self, timeout: float) -> bytes | None:
        """The next chunk, cut anywhere. Empty if nothing came in time, and None once the input has ended."""
        if self._put_back:
            chunk, self._put_back = self._put_back, b""
            return chunk
        if self._ended:
            return None
        try:
            arrived = self._chunks.get(timeout=timeout)
        except Empty:
            return b""
        if isinstance(arrived, Exception):
            raise FeedError(f"{self.name}: {arrived}") from arrived
        self._ended = not arrived
        return arrived or None

    def put_back(self, content: bytes) -> None:
        self._put_back = content + self._put_back


type Source = Path | Pipe
