"""The entry point, where every error becomes one line and an exit code."""

import atexit
import gc
import io
import os
import sys
from typing import NoReturn

import click

from monitor.cli.check import check
from monitor.cli.compare import compare
from monitor.cli.count import count
from monitor.cli.demo import visitmon
from monitor.cli.forecast import forecast
from monitor.cli.incidents import incidents
from monitor.cli.mute import mute
from monitor.cli.notify_test import notify_test
from monitor.cli.plot import plot
from monitor.cli.replay import replay
from monitor.cli.report import report
from monitor.cli.simulate import simulate
from monitor.cli.stderr import explain, say
from monitor.cli.watch import watch

for command in (watch, replay, incidents, report, count, forecast, plot, compare, check, mute, simulate, notify_test):
    visitmon.add_command(command)

_COMPLETE = "_VISITMON_COMPLETE"
_CLOSED_PIPE = 0
_INTERRUPTED = 130


def main() -> NoReturn:
    # No matrix here is large enough to share out, and starting the threads takes longer than loading numpy.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(100_000)  # imports make many objects and no garbage, so frequent collections only slow them
    atexit.register(gc.freeze)  # and the last ones would find nothing that matters
    if instruction := os.environ.get(_COMPLETE):
        from click.shell_completion import shell_complete

        sys.exit(shell_complete(visitmon, {}, "visitmon", _COMPLETE, instruction))
    if isinstance(sys.stdout, io.TextIOWrapper):  # a page's name may have letters that the locale lacks
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with visitmon.make_context("visitmon", sys.argv[1:]) as context:
            visitmon.invoke(context)
        sys.stdout.flush()
    except click.exceptions.Exit as done:
        _exit(done.exit_code)
    except BrokenPipeError:
        _exit(_CLOSED_PIPE)
    except KeyboardInterrupt:
        sys.exit(_INTERRUPTED)
    except (click.ClickException, ValueError, OverflowError, OSError) as error:
        say(explain(error))
        _exit(error.exit_code if isinstance(error, click.ClickException) else 1)
    sys.exit(0)


def _exit(code: int) -> NoReturn:
    try:
        sys.stdout.flush()
    except OSError:  # Python would try once more at exit, and complain
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    sys.exit(code)
