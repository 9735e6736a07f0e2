"""Notes, errors and progress, which all go to stderr."""

import errno
import io
import sys
import time
from typing import Any, TextIO

from monitor.formatting import printable

_ERASE_REST = "\x1b[K"
_QUIET_UNTIL = time.monotonic() + 0.7  # quick work needs no progress


def say(text: str) -> None:
    print(f"visitmon: {printable(text)}", file=sys.stderr, flush=True)


def show_progress(done: int, total: int) -> None:
    """On a terminal. The cursor goes back to the start of the line, so that whatever is printed next covers it."""
    if sys.stderr.isatty() and time.monotonic() > _QUIET_UNTIL:
        text = f"Reading {done / total:.0%}" if done < total else ""
        print(f"{text}{_ERASE_REST}", end="\r", file=sys.stderr, flush=True)


class _Forgiving(io.FileIO):
    def write(self, content: Any) -> int:
        try:
            return super().write(content)
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise
            return len(content)


def outlasting_a_full_disk(stream: TextIO) -> TextIO:
    """Text that is sent to a file is dropped while there is no room for it, so that the watching goes on."""
    if stream.isatty():
        return stream
    raw = _Forgiving(stream.fileno(), "w", closefd=False)
    return io.TextIOWrapper(io.BufferedWriter(raw), stream.encoding, stream.errors)
