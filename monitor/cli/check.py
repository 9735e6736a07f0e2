"""`visitmon check`"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click
from click.core import ParameterSource

from monitor.cli.run import Run
from monitor.cli.settings import Settings, with_settings
from monitor.cli.shared_options import model_options, notify_options, source_options
from monitor.cli.stderr import explain
from monitor.output.nagios import UNKNOWN, Verdict, verdict_on

_LAST_DELIVERY_SECONDS = 35


class _NagiosCommand(click.Command):
    """Exit codes 1 and 2 mean an incident, so whatever goes wrong must be a 3."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with _failing_as_unknown():
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with _failing_as_unknown():
            return super().invoke(ctx)


@contextmanager
def _failing_as_unknown() -> Iterator[None]:
    try:
        yield
    except click.exceptions.Exit:
        raise
    except Exception as error:
        print(Verdict(UNKNOWN, explain(error)))
        raise click.exceptions.Exit(UNKNOWN) from error


@click.command(cls=_NagiosCommand)
@notify_options
@model_options
@source_options
@with_settings
def check(settings: Settings) -> None:
    """Print one Nagios line, and exit with the site's state.

    0 is fine, 1 a warning, 2 critical, and 3 cannot tell. With --state it reads only what is new.

    \b
    Examples:
      visitmon check /var/log/nginx/access.log
      visitmon check access.log --state site.db --notify ntfy://my-topic
      visitmon check --state site.db
    """
    _require_state_to_notify(settings)
    with Run(settings) as run:
        announcer = run.announcer(_LAST_DELIVERY_SECONDS) if settings.sources and settings.state else None
        pipeline = run.judged(live=True, announcer=announcer)
        if run.stop.is_set():
            raise click.ClickException("interrupted")
    verdict = verdict_on(pipeline.status, settings.level, pipeline.unit)
    print(verdict)
    raise click.exceptions.Exit(verdict.code)


def _require_state_to_notify(settings: Settings) -> None:
    """A check that only reads a state passes over the targets in a config file, which are its writer's."""
    origin = click.get_current_context().get_parameter_source
    typed = ParameterSource.COMMANDLINE in (origin("notify"), origin("exec"))
    if settings.notify + settings.exec and (not settings.state or (typed and not settings.sources)):
        raise click.UsageError("to notify, check needs a SOURCE and --state, which remembers what was announced")
