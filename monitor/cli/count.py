"""`visitmon count`"""

import sys

import click

from monitor.cli.settings import Settings, with_settings
from monitor.cli.shared_options import cluster_option, range_options, source_options
lazy from monitor.cli.run import Run
lazy from monitor.output.counts import write_counts, write_keyed_counts


@click.command()
@range_options
@source_options
@cluster_option
@with_settings
def count(settings: Settings) -> None:
    """Print the hourly counts as CSV.

    The columns are time, count and hours, and with --by also key. An unknown hour has an empty count.

    \b
    Examples:
      visitmon count /var/log/nginx
      visitmon count access.log --metric visitors --every 1d
      visitmon count access.log --path '/blog/*' --state blog.db
    """
    with Run(settings) as run:
        table, metric, periods = run.counts()
        if table.first_seen:
            write_keyed_counts(table, periods, sys.stdout)
        else:
            write_counts(table, metric, periods, sys.stdout)
        run.exit_if_cut_short()
