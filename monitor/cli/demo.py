"""`visitmon` itself: the dashboard on a simulated site, and the group that holds the other commands."""

from dataclasses import replace
from datetime import UTC, datetime

import click
from click.core import ParameterSource

from feeds.periods import HOUR
from monitor.cli import values
from monitor.cli.settings import Settings, with_settings
from monitor.cli.shared_options import clock_options, config_option, model_options, output_option, simulator_options
from monitor.cli.simulate import simulator_of
lazy from feeds.simulator.site import SimulatedSite
lazy from feeds.simulator.traffic import Incident
lazy from monitor.cli.show import show, showing

_LEARNED_HOURS = 4 * 168
_YEAR_HOURS = 52 * 168
_INCIDENT_CYCLE_HOURS = 3 * 168
_BUSIEST_SIMULATED_LOG = 20_000  # page views an hour


@click.group(
    invoke_without_command=True, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@simulator_options
@click.option("--hours", type=values.POSITIVE, default=_YEAR_HOURS, help="How long to simulate.  [default: a year]")
@click.option("--speed", type=values.POSITIVE, default=3, show_default=True, help="Periods a second.")
@model_options
@clock_options
@output_option
@config_option
@click.version_option(package_name="visitmon", message="%(prog)s %(version)s")
@with_settings
def visitmon(settings: Settings, hours: float, speed: float) -> None:
    """How busy is your site, is that normal, and what changed?

    With no command, it shows the dashboard on a simulated site, and the options below apply. A SOURCE is an
    access log, a count file, a folder of either, or - for stdin.

    \b
    Examples:
      visitmon
      visitmon --rate 5 --prior gamma:5,1 --model steady
      visitmon watch /var/log/nginx/access.log
      visitmon incidents /var/log/nginx
      visitmon report /var/log/nginx -o week.html
    """
    context = click.get_current_context()
    if command := context.invoked_subcommand:
        for name in context.params:
            if context.get_parameter_source(name) is ParameterSource.COMMANDLINE:
                raise click.UsageError(f"put --{name} after the command: visitmon {command} --{name}")
        return
    # The textbook case starts from its prior. The realistic site starts with a past, and has things happen to it.
    is_site = settings.rate is None
    learned = min(_LEARNED_HOURS, hours // 2) if is_site else 0
    if learned and not (settings.spike or settings.outage or settings.incident):
        cycles = range(_LEARNED_HOURS, min(int(hours), _YEAR_HOURS), _INCIDENT_CYCLE_HOURS)
        settings = replace(settings, incident=tuple(each for cycle in cycles for each in _incidents_from(cycle)))
    today = datetime.now(settings.reading.tz or UTC).replace(hour=0, minute=0, second=0, microsecond=0)
    start = today - _LEARNED_HOURS * HOUR if learned and settings.seed is None else None
    simulator = simulator_of(settings, hours, start)
    feed = SimulatedSite(simulator) if is_site and simulator.average <= _BUSIEST_SIMULATED_LOG else simulator
    with showing(settings) as run:
        show(run, run.pipeline(feed), speed=speed, head_start=int(learned * HOUR / simulator.period), paced_text=True)


def _incidents_from(hour: int) -> list[Incident]:
    return [
        Incident(hour + 10.5, 5, kind="failing", where="/checkout"),
        Incident(hour + 40, 4, 3.5),
        Incident(hour + 62.6, 4.5, 0),
        Incident(hour + 105, 4, kind="slow", where="/search"),
        Incident(hour + 150, 3, kind="flood"),
        Incident(hour + 200, 14, kind="drop", where="search.example.org"),
        Incident(hour + 330, 14, 0.35),
    ]
