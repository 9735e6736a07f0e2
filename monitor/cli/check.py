"""`visitmon check`"""

import click
from click.core import ParameterSource

from monitor.cli.settings import Settings, with_settings
from monitor.cli.shared_options import model_options, notify_options, source_options
from monitor.output.nagios import verdict_on
lazy from monitor.cli.run import Run


@click.command()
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
        pipeline = run.judged(live=True)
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
