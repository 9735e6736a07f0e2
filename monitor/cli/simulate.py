"""`visitmon simulate`"""

import sys
import time
from collections.abc import Iterable
from dataclasses import replace
from datetime import UTC, datetime

import click

from feeds.periods import HOUR
from monitor.cli import values
from monitor.cli.settings import Settings, with_settings
from monitor.cli.shared_options import clock_options, config_option, simulator_options
lazy from feeds.simulator.log_lines import log_lines
lazy from feeds.simulator.traffic import START, Simulator


@click.command()
@simulator_options
@click.option("--hours", type=values.POSITIVE, default=672, show_default=True, help="How long to simulate.")
@click.option("--start", type=values.TIME, help="When it starts.  [default: 2026-01-05]")
@click.option("--log", is_flag=True, help="Print nginx access-log lines, whose page views are the counts.")
@click.option("--live", is_flag=True, help="With --log: let those hours end now, then go on in real time.")
@clock_options
@config_option
@with_settings
def simulate(settings: Settings, hours: float, start: datetime | None, log: bool, live: bool) -> None:
    """Print simulated counts, or access-log lines.

    \b
    Examples:
      visitmon simulate --rate 5 --hours 100 --seed 1
      visitmon simulate --spike 400 --outage 500:6 > visits.csv
      visitmon simulate --log --live --hours 336 | visitmon watch -
    """
    if live and (start or not log):
        raise click.UsageError("--live goes with --log, and without --start")
    if settings.incident and not log:
        raise click.UsageError("--incident goes with --log, since counts alone cannot show it")
    simulator = simulator_of(settings, hours, datetime.now(UTC) - hours * HOUR if live else start)
    if not log:
        print("time,count,hours")
        for period in simulator:
            print(f"{period.time.isoformat()},{period.count},{period.hours}".removesuffix(".0"))
        return
    if live:
        _print_when_due(log_lines(replace(simulator, hours=None), simulator.seed))
    else:
        sys.stdout.writelines(line for _, line in log_lines(simulator, simulator.seed))


def simulator_of(settings: Settings, hours: float, start: datetime | None) -> Simulator:
    start = start or START.replace(tzinfo=None)
    zone = settings.reading.tz or start.tzinfo or UTC
    return Simulator(
        rate=settings.rate,
        average=settings.average,
        hours=hours,
        seed=settings.seed,
        incidents=settings.spike + settings.outage + settings.incident,
        start=start.astimezone(zone) if start.tzinfo else start.replace(tzinfo=zone),
        period=settings.reading.every or HOUR,
    )


def _print_when_due(lines: Iterable[tuple[datetime, str]]) -> None:
    for due, line in lines:
        if (early := due.timestamp() - time.time()) > 0:
            sys.stdout.flush()
            time.sleep(early)
        sys.stdout.write(line)
