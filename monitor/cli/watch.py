"""`visitmon watch`"""

import sys

import click

from monitor.cli import values
from monitor.cli.settings import Settings, with_settings
from monitor.cli.shared_options import model_options, notify_options, output_option, since_option, source_options
from monitor.cli.stderr import outlasting_a_full_disk
lazy from feeds.aggregator import PIPE_CLOSED
lazy from monitor.cli.show import show, showing
lazy from monitor.metrics import Metrics


@click.command()
@notify_options
@click.option("--metrics", type=values.ADDRESS, help="Serve Prometheus metrics. HOST defaults to 127.0.0.1.")
@output_option
@since_option
@model_options
@source_options
@with_settings
def watch(settings: Settings, metrics: tuple[str, int] | None) -> None:
    """Catch up on history, then follow the sources live.

    \b
    Examples:
      visitmon watch /var/log/nginx/access.log
      kubectl logs -f web | visitmon watch -
      visitmon watch access.log --state site.db --notify ntfy://my-topic --output jsonl
    """
    if not settings.sources:
        raise click.UsageError("name a SOURCE to watch: an access log, a count file, a folder, or - for stdin")
    sys.stdout, sys.stderr = outlasting_a_full_disk(sys.stdout), outlasting_a_full_disk(sys.stderr)
    with showing(settings) as run:
        pipeline = run.pipeline(follow=True)
        if metrics:
            pipeline.listeners.append(collector := Metrics(settings.level))
            collector.serve(*metrics)
        show(run, pipeline, speed=None)
    if pipeline.status.blind == PIPE_CLOSED:
        raise click.ClickException("the pipe closed while its data was current, so the site is no longer watched")
