"""`visitmon replay`"""

import click

from monitor.cli import values
from monitor.cli.settings import Settings, with_settings
from monitor.cli.shared_options import cluster_option, model_options, output_option, range_options, source_options
lazy from monitor.cli.show import show, showing


@click.command()
@click.option("--speed", type=values.POSITIVE, default=12, show_default=True, help="Periods a second on the dashboard.")
@output_option
@range_options
@model_options
@source_options
@cluster_option
@with_settings
def replay(settings: Settings, speed: float) -> None:
    """Play the past through the monitor.

    \b
    Examples:
      visitmon replay visits.csv
      visitmon replay /var/log/nginx --output table
      visitmon replay --state site.db --output csv > readings.csv
    """
    with showing(settings) as run:
        show(run, run.pipeline(), speed=speed)
