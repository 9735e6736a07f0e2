"""Show a pipeline: on the dashboard if there is a terminal for it, or else as text."""

import os
import sys
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from itertools import islice

from monitor.cli.settings import Settings
from monitor.cli.stderr import say
from monitor.remarks import Remarks
lazy from monitor.cli.run import Run
lazy from monitor.events import Event
lazy from monitor.output.readings import write_readings
lazy from monitor.pipeline import Pipeline
lazy from monitor.tui.app import run_dashboard


@contextmanager
def showing(settings: Settings) -> Generator[Run]:
    """A run whose notes wait, if the dashboard is to have the terminal, until it is given back."""
    remarks = Remarks() if not settings.output and sys.stdout.isatty() and _claim_keyboard() else None
    try:
        with Run(settings, remarks) as run:
            yield run
    finally:
        for note in remarks.notes if remarks else ():
            say(note)


def _claim_keyboard() -> bool:
    """Textual reads keys from descriptor 0, so piped data moves to another."""
    if not os.isatty(0):
        try:
            terminal = os.open("/dev/tty", os.O_RDONLY)
        except OSError:
            return False
        sys.stdin = os.fdopen(os.dup(0))
        os.dup2(terminal, 0)
    return True


def show(run: Run, pipeline: Pipeline, *, speed: float | None, head_start: int = 0, paced_text: bool = False) -> None:
    """`speed` is in periods a second, and None when live."""
    settings = run.settings
    if run.remarks:
        # Textual draws on stderr, which may have been sent to a file for the notes.
        sys.__stderr__ = sys.stdout  # type: ignore[misc, assignment]
        run_dashboard(pipeline, run.remarks, title=run.title, level=settings.level, speed=speed, head_start=head_start)
        return
    events = pipeline.events()
    if speed:
        events = _until_stopped(events, run, 1 / speed if paced_text else 0, head_start)
    write_readings(pipeline, events, settings.output or "table", settings.level, sys.stdout)
    if speed:
        run.exit_if_cut_short()


def _until_stopped(events: Iterator[Event], run: Run, pause: float, head_start: int) -> Iterator[Event]:
    yield from islice(events, head_start + 1)
    if run.stop.is_set() and run.settings.sources:  # stopped while reading, so all that was counted is printed
        yield from events
    while not run.stop.is_set() and (event := next(events, None)):
        if pause:
            sys.stdout.flush()
            run.stop.wait(pause)
        yield event
