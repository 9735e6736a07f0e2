"""`visitmon incidents`"""

import sys

import click

from monitor.cli.settings import Settings, with_settings
from monitor.cli.shared_options import cluster_option, model_options, output_option, range_options, source_options
lazy from monitor.cli.run import Run
lazy from monitor.output.incident_list import write_incidents


@click.command()
@output_option
@range_options
@model_options
@source_options
@cluster_option
@with_settings
def incidents(settings: Settings) -> None:
    """List what went wrong: where, when, and what it cost.

    \b
    Examples:
      visitmon incidents /var/log/nginx
      visitmon incidents --state site.db --since 7d --output jsonl
    """
    with Run(settings) as run:
        pipeline = run.judged()
        write_incidents(pipeline.incidents(), settings.output or "table", sys.stdout)
        run.exit_if_cut_short()
