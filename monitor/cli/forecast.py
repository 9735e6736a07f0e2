"""`visitmon forecast`"""

import sys

import click

from monitor.cli import values
from monitor.cli.settings import Settings, with_settings
from monitor.cli.shared_options import model_options, output_option, source_options
lazy from monitor.cli.run import Run
lazy from monitor.output.outlook import write_outlook


@click.command()
@click.option("--hours", type=values.POSITIVE, default=24, show_default=True, help="How far ahead to look.")
@output_option
@model_options
@source_options
@with_settings
def forecast(settings: Settings, hours: float) -> None:
    """Print the hours after the data ends, with intervals, and their total.

    \b
    Examples:
      visitmon forecast /var/log/nginx
      visitmon forecast visits.csv --hours 168 --level 0.8 --output csv
    """
    with Run(settings) as run:
        pipeline = run.judged()
        run.exit_if_cut_short()
        if not pipeline.table.seconds.any():
            raise click.ClickException("there are no counts to forecast from")
        outlook = pipeline.outlook(hours, after_running=True)
        write_outlook(outlook, settings.output or "table", settings.level, sys.stdout)
