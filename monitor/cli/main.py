"""The entry point, where every error becomes one line and an exit code."""

import atexit
import gc
import io
import os
import sys
from typing import NoReturn

import click
lazy from click.shell_completion import shell_complete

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
from monitor.cli.stderr import say
from monitor.cli.watch import watch
from monitor.output.nagios import UNKNOWN, Verdict

for command in (watch, replay, incidents, report, count, forecast, plot, compare, check, mute, simulate, notify_test):
    visitmon.add_command(command)

_COMPLETE = "_VISITMON_COMPLETE"
_INTERRUPTED = 130


def main() -> NoReturn:
    # No matrix here is large enough to share out, and starting the threads takes longer than loading numpy.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(100_000)  # imports make many objects and no garbage, so frequent collections only slow them
    atexit.register(gc.freeze)  # and the last ones would find nothing that matters
    if instruction := os.environ.get(_COMPLETE):
        sys.exit(shell_complete(visitmon, {}, "visitmon", _COMPLETE, instruction))
    if isinstance(sys.stdout, io.TextIOWrapper):  # a page's name may have letters that the locale lacks
        sys.stdout.reconfigure(errors="backslashreplace")
    code = _run()
    try:
        sys.stdout.flush()
    except OSError:  # Python would try once more at exit, and complain
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    sys.exit(code)


def _run() -> int:
    context = click.Context(visitmon, info_name="visitmon", **visitmon.context_settings)
    try:
        with context:
            visitmon.parse_args(context, sys.argv[1:])
            visitmon.invoke(context)
        sys.stdout.flush()
    except click.exceptions.Exit as done:
        return done.exit_code
    except KeyboardInterrupt:
        return _INTERRUPTED
    except Exception as error:
        # A mistake before the command's name stops click from getting that far.
        command = context.invoked_subcommand or next((word for word in sys.argv if word in visitmon.commands), None)
        if command == "check":  # to Nagios, 1 and 2 would mean an incident
            print(Verdict(UNKNOWN, _explain(error)))
            return UNKNOWN
        if isinstance(error, BrokenPipeError):  # whoever read the output has seen enough
            return 0
        if not isinstance(error, click.ClickException | ValueError | OverflowError | OSError):
            raise
        say(_explain(error))
        return error.exit_code if isinstance(error, click.ClickException) else 1
    return 0


def _explain(error: Exception) -> str:
    if isinstance(error, click.ClickException):
        return " ".join(error.format_message().split())
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return str(error) if isinstance(error, ValueError | OSError) else f"{type(error).__name__}: {error}"
