"""Notes, errors and progress, which all go to stderr."""

import errno
import io
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import TYPE_CHECKING, Any, Self, TextIO

import click

from monitor.formatting import printable

if TYPE_CHECKING:
    from rich.progress import Progress

_PATIENCE_SECONDS = 0.7
_REDRAW_SECONDS = 0.1


def say(text: str) -> None:
    print(f"visitmon: {printable(text)}", file=sys.stderr, flush=True)


def explain(error: BaseException) -> str:
    if isinstance(error, click.ClickException):
        return " ".join(error.format_message().split())
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return str(error) if isinstance(error, ValueError | OSError) else f"{type(error).__name__}: {error}"


class _Forgiving(io.FileIO):
    def write(self, content: Any) -> int:
        try:
            return super().write(content)
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise
            return len(content)


@contextmanager
def outlasting_a_full_disk() -> Iterator[None]:
    """Text that is sent to a file is dropped while there is no room for it, so that the watching goes on."""

    def forgiving(stream: TextIO) -> TextIO:
        if stream.isatty():
            return stream
        raw = _Forgiving(stream.fileno(), "w", closefd=False)
        return io.TextIOWrapper(io.BufferedWriter(raw), stream.encoding, stream.errors)

    with redirect_stdout(forgiving(sys.stdout)) as out, redirect_stderr(forgiving(sys.stderr)):
        try:
            yield
        finally:
            out.flush()


class Stderr:
    """Notes as they come, and on a terminal a progress bar for work that turns out to be long."""

    def __init__(self) -> None:
        self._began = self._drawn = time.monotonic()
        self._bar: Progress | None = None

    def note(self, text: str) -> None:
        self.close()
        say(text)

    def progress(self, done: int, total: int) -> None:
        if done >= total:
            self.close()
        elif self._bar:
            self._bar.update(self._bar.task_ids[0], completed=done, total=total)
            if time.monotonic() - self._drawn > _REDRAW_SECONDS:
                self._drawn = time.monotonic()
                self._bar.refresh()
        elif sys.stderr.isatty() and time.monotonic() - self._began > _PATIENCE_SECONDS:
            from rich.console import Console
            from rich.progress import Progress

            self._bar = Progress(
                console=Console(stderr=True), auto_refresh=False, transient=True, redirect_stdout=False
            )
            self._bar.add_task("Reading", completed=done, total=total)
            self._bar.start()

    def close(self) -> None:
        if self._bar:
            self._bar.stop()
            self._bar = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
