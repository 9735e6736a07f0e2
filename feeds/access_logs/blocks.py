"""Read a file's bytes, and cut bytes into blocks of whole lines, each of which can be parsed by itself."""

import os
import re
from collections.abc import Iterator
from typing import BinaryIO

from xxhash import xxh3_128_hexdigest

from feeds.access_logs.fingerprints import WINDOW_BYTES, Checkpoint
from feeds.access_logs.requests import Block
from feeds.limits import MAX_LINE_BYTES
from feeds.streams import open_bytes

BLOCK_BYTES = 12 << 20  # each costs some milliseconds to parse, however small
CUT_SHORT = "is cut short"
_PIECE_BYTES = 1 << 18
_GUARD_BYTES = 256
_MOST_LINES = 100_000
_SAMPLE_STEP = 509

_FIELDS = re.compile(rb"#Fields:([\w \t().-]{0,4000})")
# Kubernetes marks a part of a long line with P. Docker, which cuts at 16 KB, leaves the newline off it.
_CONTINUED = re.compile(rb'\S{20,40} std(?:out|err) P |\{"log": ?"(?=.{8192})(?!.*\\n", ?")')
_PADDING_AFTER_TEXT = re.compile(rb"(?<=[^\n\0])\0{8}")


class Content:
    """A file's bytes, decompressed. An archive that is cut short or damaged ends there, and `fault` says why."""

    def __init__(self, raw: BinaryIO) -> None:
        raw.seek(0)
        self._raw = raw
        self._stream = open_bytes(raw)
        self._last = b""  # the bytes before the position
        self._position = 0
        self.compressed = self._stream is not raw
        self.fault = ""

    def archive(self) -> str:
        """Knows an archive by its size and its two ends, the last of which holds a checksum of it all."""
        if not self.compressed:
            return ""
        size = os.fstat(self._raw.fileno()).st_size
        ends = (os.pread(self._raw.fileno(), WINDOW_BYTES, offset) for offset in (0, max(0, size - WINDOW_BYTES)))
        return f"{size}-{xxh3_128_hexdigest(b''.join(ends))}"

    def read(self, size: int) -> bytes:
        if self.compressed:
            data = b"".join(self._pieces(size))
        else:
            data = self._stream.read(self._fitted(size))
            # If the file was truncated and written again meanwhile, these bytes belong to another log.
            guard = self._last[-_GUARD_BYTES:]
            if os.pread(self._raw.fileno(), len(guard), self._position - len(guard)) != guard:
                return b""
        self._position += len(data)
        self._last = (self._last + data[-WINDOW_BYTES:])[-WINDOW_BYTES:]
        return data

    def chunks(self) -> Iterator[bytes]:
        return iter(lambda: self.read(BLOCK_BYTES), b"")

    def window(self, offset: int) -> bytes | None:
        """Go to this offset, and give the bytes before it. None if there are not that many."""
        if not self.compressed:
            self._position, self._last = self._stream.seek(max(0, offset - WINDOW_BYTES)), b""
        elif offset < self._position:
            self._raw.seek(0)
            self._stream, self._position, self._last, self.fault = open_bytes(self._raw), 0, b"", ""
        while self._position < offset:
            if not self.read(min(offset - self._position, _PIECE_BYTES)):
                return None
        return self._last

    def _fitted(self, size: int) -> int:
        """No more than there is, and up to a line's end if one is near: such a read need not be copied again."""
        left = os.fstat(self._raw.fileno()).st_size - self._position
        if size <= _PIECE_BYTES or left <= size:
            return max(0, min(size, left))
        start = size - WINDOW_BYTES
        return start + os.pread(self._raw.fileno(), WINDOW_BYTES, self._position + start).rfind(b"\n") + 1

    def _pieces(self, size: int) -> Iterator[bytes]:
        try:
            while size and not self.fault and (piece := self._stream.read1(min(size, _PIECE_BYTES))):  # type: ignore[attr-defined]
                size -= len(piece)
                yield piece
        except Exception as error:  # each decompressor has its own kinds
            self.fault = CUT_SHORT if isinstance(error, EOFError) else f"is damaged ({error})"


class Cutter:
    """Carries on from a checkpoint, and extends it by each block that it gives out."""

    def __init__(self, checkpoint: Checkpoint, window: bytes = b"", host: str = "") -> None:
        self.checkpoint = checkpoint
        self.window = window  # the bytes before the rest
        self.host = host
        self._rest = b""  # a line that is not finished
        self._dropped = 0  # bytes between the checkpoint's end and the rest, too many to hold
        self._kept = b""  # their start, without padding

    @property
    def unfinished(self) -> bytes:
        """The text after the last whole line."""
        return self._kept + without_padding(self._rest)

    def cut(self, chunk: bytes) -> Iterator[Block]:
        # Memory goes by the number of lines, so a stretch of very short ones is cut smaller.
        size = len(chunk) // (1 + chunk[::_SAMPLE_STEP].count(b"\n") * _SAMPLE_STEP // _MOST_LINES) + 1
        for start in range(0, len(chunk), size):
            data = self._rest + chunk[start : start + size]
            end = _end_of_lines(data)
            self._rest = data[end:]
            if end:
                yield self._block(data[:end])
            if len(self._rest) > MAX_LINE_BYTES:
                # One byte past the limit is enough for the line to be refused.
                self._kept = self.unfinished[: MAX_LINE_BYTES + 1].replace(b"\n", b" ")
                self._dropped += len(self._rest)
                self.window, self._rest = self._rest[-WINDOW_BYTES:], b""

    def _block(self, lines: bytes) -> Block:
        block = Block(self._kept + without_padding(lines), self.checkpoint.fields, self.host)
        self.checkpoint.extend(self.window, self._dropped, lines)
        self.checkpoint.fields = fields_after(block.text, block.fields)
        self.window = (self.window + lines[-WINDOW_BYTES:])[-WINDOW_BYTES:]
        self._dropped, self._kept = 0, b""
        return block


def without_padding(text: bytes) -> bytes:
    """A crash, or truncation under a writer, leaves runs of NUL in a log. One that cuts a line short ends it."""
    return _PADDING_AFTER_TEXT.sub(b"\n", text).translate(None, b"\0") if b"\0" in text else text


def fields_after(text: bytes, fields: str) -> str:
    """The W3C header in force after this text, given the one before it. A leading space means lines have a prefix."""
    place = text.rfind(b"#Fields:") if b"#" in text else -1
    while place >= 0:
        prefix = text[text.rfind(b"\n", 0, place) + 1 : place].lstrip(b"\xef\xbb\xbf\xff\xfe")
        enveloped = re.search(rb'"(?:log|message|MESSAGE)" ?: ?"$', prefix[-16:])
        # A request's text can spell the directive too, but it comes after the path.
        if (enveloped or not re.search(rb"[ \t]/", prefix)) and (names := _FIELDS.match(text, place)):
            return " " * bool(prefix and not enveloped) + " ".join(names[1].decode().lower().split())
        place = text.rfind(b"#Fields:", 0, place - len(prefix))
    return fields


def _end_of_lines(data: bytes) -> int:
    """The parts of a line that a container runtime has cut up stay together."""
    end = data.rfind(b"\n") + 1
    while end and _CONTINUED.match(data[(start := data.rfind(b"\n", 0, end - 1) + 1) : end]):
        end = start
    return end
