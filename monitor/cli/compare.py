"""`visitmon compare`"""

import re
import sys
from collections import Counter
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import click

from monitor.cli import values
from monitor.cli.plot import figure_options, save
from monitor.cli.settings import Settings, with_settings
from monitor.cli.shared_options import model_options, output_option, range_options, source_options
from monitor.formatting import noun_of
lazy from feeds.coverage import within
lazy from feeds.observation import Observation
lazy from monitor import compare as comparing
lazy from monitor.cli.run import Run
lazy from monitor.compare import Summary, split
lazy from monitor.compare.text import write_comparison
lazy from monitor.plots import plot_comparison

_SUMMARY = re.compile(r"([-+\d.,_eE]*):([-+\d.,_eE]*)")
_NUMBER = re.compile(r"(\d+|[1-9]\d{0,2}(,\d{3})+)?(\.\d*)?([eE][-+]?\d+)?")


@click.command()
@click.option("--split", type=values.TIME, multiple=True, help="Cut the sources into periods here. Repeatable.")
@range_options
@click.option("--label", multiple=True, help="Name a data set. Give one for each, in order.")
@figure_options(required=False)
@output_option
@model_options
@source_options
@with_settings
def compare(
    settings: Settings, split: tuple[datetime, ...], label: tuple[str, ...], figure: Path | None, title: str | None
) -> None:
    """Set rates side by side, with the probability that one exceeds another.

    Each SOURCE is one data set, and may also be a summary, HOURS:VISITS. With --split or --state, the sources are
    read together, as one site.

    \b
    Examples:
      visitmon compare /var/log/nginx --split 2026-03-17 --label before --label after
      visitmon compare old.csv new.csv -o both.png
      visitmon compare 100:30 100:49 --prior exponential:0.05
    """
    data, unit = _data_sets(settings, split)
    if len(data) < 2 and not isinstance(data[0][1], tuple):
        raise click.UsageError("give two or more sources or HOURS:VISITS summaries, or one source and --split DATE")
    labels = label or [name for name, _ in data]
    if len(labels) != len(data):
        raise click.UsageError(f"there are {len(data)} data sets, so give --label {len(data)} times, not {len(labels)}")
    repeats = Counter(labels)
    named = {
        label if repeats[label] == 1 else f"{label} (#{number})": counts
        for number, (label, (_, counts)) in enumerate(zip(labels, data, strict=True), 1)
    }
    comparison = comparing.compare(named, settings.prior, model=settings.model, level=settings.level)
    if figure:
        save(plot_comparison(comparison, title=title or "", unit=unit), figure)
    write_comparison(comparison, settings.output or "table", unit, sys.stdout)


def _data_sets(
    settings: Settings, cuts: tuple[datetime, ...]
) -> tuple[list[tuple[str, Summary | list[Observation]]], str]:
    """Each with its label, and what they count."""
    summaries = {name: _summary(name) for name in settings.sources}
    files = tuple(name for name, summary in summaries.items() if summary is None)
    if summaries and not files and not settings.state and (cuts or settings.time_range):
        raise click.UsageError("a summary has no dates, so it cannot be cut with --split, --since or --until")
    data: list[tuple[str, Summary | list[Observation]]] = []
    unit = "visits"
    as_one = cuts or settings.state or not summaries
    if as_one:
        counts, unit = _read(replace(settings, sources=files))
        data += split(counts, *cuts).items() if cuts else [(str(settings.state), counts)]
    for name in settings.sources:
        if summary := summaries[name]:
            data.append((name, summary))
        elif not as_one:
            counts, unit = _read(replace(settings, sources=(name,)))
            data.append(("stdin" if name == "-" else name, counts))
    return data, unit


def _read(settings: Settings) -> tuple[list[Observation], str]:
    with Run(settings) as run:
        table, metric, periods = run.counts()
        run.exit_if_cut_short()
        noun = noun_of(run.options.metric, logs=metric != "count")
        plans = [(table.clock.seconds(each.start), table.clock.seconds(each.end)) for each in settings.planned]
        counts = zip(periods, table.observations(metric, first=periods.start, stop=periods.stop), strict=True)
        return [each for index, each in counts if not within(plans, *table.edges[index : index + 2])], f"{noun}s"


def _summary(text: str) -> Summary | None:
    """None for the name of a source."""
    match = _SUMMARY.fullmatch(text)
    if not match or Path(text).exists():
        return None
    if all(_NUMBER.fullmatch(part) and part.lstrip(".")[:1].isdigit() for part in match.groups()):
        hours, visits = (float(part.replace(",", "")) for part in match.groups())
        if hours > 0 and visits.is_integer():
            return Summary(hours, int(visits))
    raise click.UsageError(f"{text!r} is not HOURS:VISITS, with hours above 0 and a whole count, such as 100:30")
