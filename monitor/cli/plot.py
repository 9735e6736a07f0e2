"""`visitmon plot`"""

import warnings
from importlib import import_module
from pathlib import Path

import click
lazy from matplotlib.figure import Figure

from monitor.cli import values
from monitor.cli.settings import Settings, with_settings
from monitor.cli.shared_options import Decorator, model_options, range_options, source_options, together
from monitor.cli.stderr import say
from monitor.time_range import nothing_in_range
lazy from monitor import plots
lazy from monitor.cli.run import Run
lazy from monitor.events import steps_of
lazy from monitor.planned import planned_events


def checked_file(path: Path, *suffixes: str) -> Path:
    """Refuse before the sources are read, which may take long."""
    if path.suffix.lower() not in suffixes:
        raise click.BadParameter(f"{str(path)!r} must end in {', '.join(suffixes[:-1])} or {suffixes[-1]}")
    if not path.parent.is_dir():
        raise click.BadParameter(f"there is no folder {str(path.parent)!r}")
    return path


def _figure_file(context: click.Context, _: click.Parameter, path: Path | None) -> Path | None:
    if path:
        checked_file(path, ".png", ".svg", ".pdf")
        try:
            import_module("monitor.plots")
        except ImportError as error:
            raise click.ClickException(str(error)) from None
    return path


def figure_options(*, required: bool) -> Decorator:
    return together(
        click.option(
            "-o",
            "--figure",
            type=click.Path(dir_okay=False, path_type=Path),
            required=required,
            callback=_figure_file,
            help="Draw in this .png, .svg or .pdf file.",
        ),
        click.option("--title", help="The figure's title."),
    )


def save(figure: Figure, path: Path) -> None:
    with warnings.catch_warnings(record=True) as raised:
        figure.savefig(path)
    if raised:  # such as a letter that the font lacks
        say(str(raised[0].message))


@click.command()
@figure_options(required=True)
@click.option(
    "--kind",
    type=click.Choice(["overview", "timeline", "posterior", "fit", "week"]),
    default="overview",
    help="Which figure. overview, the default, holds the other four.",
)
@range_options
@click.option("--hours", type=values.RATE, help="How far to forecast.  [default: 24, or 7 periods of a day or more]")
@model_options
@source_options
@with_settings
def plot(settings: Settings, figure: Path, title: str | None, kind: str, hours: float | None) -> None:
    """Draw figures for a report, as PNG, SVG or PDF.

    \b
    Examples:
      visitmon plot /var/log/nginx -o traffic.png
      visitmon plot visits.csv --kind timeline --since 2026-01-19 --until 2026-01-26 -o outage.pdf
      visitmon plot --state site.db --kind week -o week.svg
    """
    with Run(settings) as run:
        pipeline = run.pipeline()
        readings = [step.reading for step in steps_of(pipeline.events())]
        run.exit_if_cut_short()
        if not readings:
            raise nothing_in_range(pipeline.table)
        monitor, level, unit = pipeline.monitor, settings.level, pipeline.unit
        title = run.title if title is None else title

    if kind == "week":
        sheet = plots.plot_week(readings, monitor, title=title, unit=unit)
    elif kind in ("posterior", "fit"):
        sheet = (plots.plot_fit if kind == "fit" else plots.plot_posterior)(
            readings, monitor, level=level, title=title, unit=unit
        )
    else:
        sheet = (plots.plot_timeline if kind == "timeline" else plots.plot_overview)(
            readings,
            monitor,
            level=level,
            title=title,
            unit=unit,
            hours=hours,
            zone=settings.reading.tz,
            incidents=pipeline.incidents(),
            planned=planned_events(pipeline.planned, pipeline.table.clock.shown),
        )
    save(sheet, figure)
