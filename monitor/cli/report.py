"""`visitmon report`"""

import sys
from collections import deque
from dataclasses import replace
from pathlib import Path

import click

from feeds.periods import WEEK
from monitor.cli.plot import checked_file
from monitor.cli.settings import Settings, with_settings
from monitor.cli.shared_options import cluster_option, model_options, range_options, source_options, target_options
from monitor.cli.stderr import say
from monitor.time_range import nothing_in_range
lazy from monitor.cli.run import Run
lazy from monitor.notify.outbox import attempt
lazy from monitor.notify.targets import targets_of
lazy from monitor.report.letter import Letter
lazy from monitor.report.post_mortem import post_mortem
lazy from monitor.report.scope import Scope
lazy from monitor.report.weekly import traffic_report


@click.command()
@click.option(
    "-o",
    "--file",
    type=click.Path(dir_okay=False, path_type=Path),
    callback=lambda _, __, path: path and checked_file(path, ".html", ".md"),
    help="Write this .html or .md file, instead of printing Markdown.",
)
@click.option("--incident", "incident_id", metavar="ID", help="Report on this one incident.")
@range_options
@target_options
@model_options
@source_options
@cluster_option
@with_settings
def report(settings: Settings, file: Path | None, incident_id: str | None) -> None:
    """Sum up the last seven days, or one incident, for someone who was not watching.

    \b
    Examples:
      visitmon report /var/log/nginx -o week.html
      visitmon report --state site.db --incident 20260129T1431-984e9 -o outage.html
      visitmon report --state site.db --notify ntfy://my-topic
    """

    def wanted(name: str, values: tuple[str, ...]) -> tuple[str, ...]:
        # Whoever only asks for a file does not expect to page those whom the environment names for alerts.
        is_typed = click.get_current_context().get_parameter_source(name) == click.core.ParameterSource.COMMANDLINE
        return values if is_typed or not file else ()

    if incident_id and settings.time_range:
        raise click.UsageError("an incident has its own times, so --incident cannot go with --since or --until")
    targets = targets_of(wanted("notify", settings.notify), wanted("exec", settings.exec))
    with Run(replace(settings, since=None, until=None)) as run:
        pipeline = run.pipeline()
        pipeline.kept_periods = None
        deque(pipeline.events(steps=False), maxlen=0)
        run.exit_if_cut_short()
        table = pipeline.table
        if incident_id is not None:
            made = post_mortem(pipeline, incident_id, settings.level, run.title)
        elif periods := settings.time_range.periods(table):
            # Without a start, it is the last week. Counts with no times are taken whole, as their incidents are.
            if settings.since is None and not table.clock.timeless:
                periods = periods[-max(WEEK // table.period, 1) :]
            made = traffic_report(Scope(pipeline, periods, settings.level), run.title)
        else:
            raise nothing_in_range(table)

    if file:
        file.write_text(made.html() if file.suffix.lower() == ".html" else made.markdown(), encoding="utf-8")
    outcomes = [(target, attempt(target, Letter(made))) for target in targets]
    failures = [f"could not deliver to {target.name}: {why}" for target, sent in outcomes if (why := sent.result())]
    if not file:
        sys.stdout.write(made.markdown())
    for failure in failures:
        say(failure)
    if failures:
        raise click.exceptions.Exit(1)
