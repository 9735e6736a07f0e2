"""The options that commands share, in groups."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, get_args

import click

from feeds.options import Metric
from monitor.cli import values
from monitor.cli.config import load_config

type Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


def together(*decorators: Decorator) -> Decorator:
    def apply(command: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


config_option = click.option(
    "--config",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    is_eager=True,
    expose_value=False,
    callback=load_config,
    help="Take options from a TOML file.",
)


def _one_metric(context: click.Context, _: click.Parameter, metrics: tuple[str, ...]) -> str | None:
    if len(metrics) > 1:
        raise click.BadParameter("give it once: one series leads, and failures are watched whichever it is")
    return metrics[0] if metrics else None


clock_options = together(
    click.option("--every", type=values.PERIOD, help="Length of a period: 5m, 1h, 1d.  [default: 1h, or a file's own]"),
    click.option("--tz", type=values.ZONE, help="The zone shown, and the zone of times without one."),
)

source_options = together(
    click.argument("sources", nargs=-1, metavar="SOURCE...", type=click.Path(allow_dash=True, readable=False)),
    click.option("--state", type=click.Path(dir_okay=False, path_type=Path), help="Keep history in this file."),
    clock_options,
    click.option(
        "--metric",
        type=click.Choice(get_args(Metric)),
        multiple=True,
        callback=_one_metric,
        help="Logs: what to count.  [default: pages]",
    ),
    click.option("--path", multiple=True, metavar="GLOB", help="Logs: count only these paths. Repeatable."),
    click.option("--exclude", multiple=True, metavar="GLOB", help="Logs: leave out these paths. Repeatable."),
    click.option("--host", multiple=True, metavar="GLOB", help="Logs: count only these hosts. Repeatable."),
    click.option("--exclude-client", multiple=True, metavar="CIDR", help="Logs: leave out these clients. Repeatable."),
    click.option("--pattern", metavar="REGEX", help="Logs: named groups that read an unknown format."),
    click.option("--column", metavar="NAME", help="Count files: the counts' column, or none for a row a visit."),
    click.option("--by", metavar="COLUMN", help="Count files: keep a series for each value in this column."),
    click.option("--day-first/--month-first", default=None, help="Count files: how to read 03/04/2026."),
    click.option("--gaps", type=click.Choice(["zero", "unknown"]), help="Count files: what an absent hour is."),
    click.option("--sum", is_flag=True, help="Count files: add up files that cover the same hours."),
    config_option,
)

cluster_option = click.option("--cluster", metavar="ADDRESS", help="Count log files on this Dask cluster.")

model_options = together(
    click.option(
        "--model",
        type=click.Choice(["adaptive", "steady"]),
        help="adaptive, the default, follows real traffic. steady is one constant rate, exactly.",
    ),
    click.option("--prior", type=values.PRIOR, help="exponential:SCALE, gamma:SHAPE,RATE or between:LOW,HIGH."),
    click.option("--level", type=values.LEVEL, default=0.95, show_default=True, help="Probability of the intervals."),
    click.option(
        "--sensitivity",
        type=click.Choice(["low", "normal", "high"]),
        help="How readily to alert.  [default: normal]",
    ),
    click.option("--holidays", type=values.HOLIDAYS, help="Allow for public holidays: DE, or US-CA."),
    click.option(
        "--planned",
        type=values.PLANNED,
        multiple=True,
        help="A campaign, such as 2026-11-27/4d. Add /maintenance if failures are expected too. Repeatable.",
    ),
)

since_option = click.option("--since", type=values.MOMENT, help="Show from this time, or the last 7d, 12h or 2w.")
range_options = together(
    since_option, click.option("--until", type=values.MOMENT, help="Show up to this time, and not including it.")
)

output_option = click.option(
    "--output",
    type=click.Choice(["table", "csv", "jsonl"]),
    help="Print text in this form.  [without a terminal: table]",
)

target_options = together(
    click.option(
        "--notify",
        multiple=True,
        metavar="URL",
        envvar="VISITMON_NOTIFY",
        help="Send to an Apprise URL. Repeatable, or set VISITMON_NOTIFY.",
    ),
    click.option("--exec", multiple=True, metavar="COMMAND", help="Run this with each message as JSON on stdin."),
)

notify_options = together(
    target_options,
    click.option(
        "--notify-from",
        type=click.Choice(["warning", "critical"]),
        help="The least severity that is sent.  [default: warning]",
    ),
)

simulator_options = together(
    click.option("--rate", type=values.RATE, help="Plain Poisson counts at this many an hour."),
    click.option("--average", type=values.RATE, default=600, show_default=True, help="Size of the realistic site."),
    click.option("--seed", type=click.IntRange(min=0), metavar="INTEGER", help="Give the same traffic each time."),
    click.option("--spike", type=values.SPIKE, multiple=True, help="A spike that many hours in: 3 hours, 4×."),
    click.option("--outage", type=values.OUTAGE, multiple=True, help="An outage that many hours in: 3 hours."),
    click.option(
        "--incident",
        type=values.SCHEDULED,
        multiple=True,
        help="failing, slow, flood or drop, in a log: failing:400:0.5:/checkout.",
    ),
)
