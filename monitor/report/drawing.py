"""The geometry of a report's charts. Places are percentages of the width and height, so a chart fits any page."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import NamedTuple

import numpy as np

from feeds.batch import Ints
from feeds.clock import Clock
from feeds.periods import DAY, DAY_SECONDS, HOUR
from monitor.bayes.gamma import Gamma
from monitor.bayes.poisson import Floats
from monitor.formatting import round_steps

_MOST_BARS, _MOST_SPACED_BARS, _MOST_TICKS = 800, 60, 8
_TICK_STEPS = [*(hours * HOUR for hours in (1, 3, 6, 12)), *(days * DAY for days in (1, 2, 7, 14, 28, 91, 364))]


class Shading(NamedTuple):
    start: int  # in the clock's seconds
    end: int
    style: str
    label: str = ""


@dataclass
class Drawing:
    caption: str
    paths: list[tuple[str, str]] = field(default_factory=list)  # a style, and SVG path data
    legend: dict[str, str] = field(default_factory=dict)  # what each style means
    across: list[tuple[float, str]] = field(default_factory=list)  # labels along the bottom
    levels: list[tuple[float, str]] = field(default_factory=list)  # labelled lines, from the top
    pins: list[tuple[float, int, Shading]] = field(default_factory=list)  # the place and row of each shading's label

    def shade(self, left: float, right: float, shading: Shading) -> None:
        self.paths.append((f"shading {shading.style}", f"M{left} 0H{right}V100H{left}z"))
        self.legend[shading.style] = shading.style.title()
        if shading.label:
            # One that would cover another on a narrow page goes below it.
            middle = round((left + right) / 2, 2)
            taken = {row for x, row, _ in self.pins if abs(x - middle) < 5}
            self.pins.append((middle, min(set(range(len(taken) + 1)) - taken), shading))


def bar_chart(
    caption: str, clock: Clock, edges: Ints, heights: Floats, band: Floats | None, shadings: Sequence[Shading] = ()
) -> Drawing:
    """A bar between each pair of edges, unless its height is NaN. `band` has a low and a high for each."""
    values = np.column_stack([heights, np.full((len(heights), 2), np.nan) if band is None else band])
    if len(values) > _MOST_BARS:
        edges, values = _averaged(edges, values, clock.period)
        caption += ", averaged"
    known, peak = values[np.isfinite(values)], np.fmax.reduce(values[:, 0], initial=0.0)
    highs: Floats = values[:, 2].clip(max=4 * peak + 10)
    tops = np.fmax(values[:, 0], highs)
    top = 1.05 * np.fmax.reduce(tops, initial=1.0)
    if len(values) > _MOST_SPACED_BARS and known.any():  # one spike must not flatten a week
        top = min(top, max(4 * np.quantile(known[known > 0], 0.9), 10.0))
    if peak > top:
        caption += f". The peak, {peak:,.0f}, is cut off"

    def across(times: Floats | Ints) -> Floats:
        return np.asarray(100.0 * np.clip((times - edges[0]) / (edges[-1] - edges[0]), 0, 1))

    x, (y, low, high) = across(edges), 100.0 - 100.0 * np.minimum(values.T / top, 1)
    gap = 0.1 * np.diff(x) * (len(y) <= _MOST_SPACED_BARS)
    drawing = Drawing(caption)
    for each in shadings:
        if each.start < edges[-1] and each.end > edges[0]:
            left, right = across(np.array([each.start, each.end])).round(2).tolist()
            drawing.shade(left, right, each)
    drawing.paths.append(("band", _boxes(x[:-1], x[1:], high, low)))
    drawing.paths.append(("bars", _boxes(x[:-1] + gap, x[1:] - gap, y, np.full_like(y, 100))))
    drawing.levels = [(round(100 - 100 * level / top, 2), f"{level:,.10g}") for level in _round_numbers(0, top, 1)]
    drawing.across = [(round(across(np.array(time)).item(), 2), label) for time, label in _times(clock, edges)]
    return drawing


def density_chart(caption: str, beliefs: dict[str, tuple[str, Gamma]]) -> Drawing:
    """Each belief, under its style and with its name, drawn to the same height."""
    bounds = [*belief.interval(0.999) for _, belief in beliefs.values()]
    low, high = min(bounds), max(bounds)
    drawing = Drawing(caption)
    for style, (name, belief) in beliefs.items():
        rates = np.linspace(*belief.interval(0.999), 80)
        x, density = 100 * (rates - low) / (high - low), belief.pdf(rates)
        points = "".join(f"L{a:.2f} {b:.1f}" for a, b in zip(x, 100 - 95 * density / density.max(), strict=True))
        drawing.paths.append((style, f"M{x[0]:.2f} 100{points}V100"))
        drawing.legend[style] = name
    drawing.across = [(round(100 * (n - low) / (high - low), 2), f"{n:,.10g}") for n in _round_numbers(low, high)]
    return drawing


def _averaged(edges: Ints, values: Floats, period: timedelta) -> tuple[Ints, Floats]:
    """By the hour or by whole days, so that the daily rhythm does not beat against the bars."""
    size = math.ceil(len(values) / _MOST_BARS)
    unit = max((HOUR if size * period <= HOUR else DAY) // period, 1)
    firsts = np.arange(0, len(values), unit * math.ceil(size / unit))
    known = np.add.reduceat(np.isfinite(values), firsts, dtype=float)
    sums = np.add.reduceat(np.nan_to_num(values), firsts)
    return np.append(edges[firsts], edges[-1]), sums / np.where(known, known, np.nan)


def _boxes(left: Floats, right: Floats, top: Floats, bottom: Floats) -> str:
    boxes = zip(left, right, top, bottom, strict=True)
    return "".join(f"M{x0:.2f} {y1:.1f}V{y0:.1f}H{x1:.2f}V{y1:.1f}z" for x0, x1, y0, y1 in boxes if y0 < y1)


def _round_numbers(low: float, high: float, least_step: float = 0.0) -> list[float]:
    step = next(round_steps(max((high - low) / 5, least_step)))
    return [step * number for number in range(math.ceil(low / step), math.floor(high / step) + 1)]


def _times(clock: Clock, edges: Ints) -> list[tuple[int, str]]:
    start, end = edges.item(0), edges.item(-1)
    if not (first := clock.shown(start)):
        days = _round_numbers(start / DAY_SECONDS, end / DAY_SECONDS, 1)
        return [(round(day * DAY_SECONDS), f"Day {day + 1:,.0f}") for day in days if day * DAY_SECONDS < end]
    length = timedelta(seconds=end - start)
    steps = (step for step in _TICK_STEPS if step >= min(clock.period, DAY) and length / step < _MOST_TICKS)
    step = next(steps, length // (_MOST_TICKS * DAY) * DAY + DAY)
    midnight = datetime(first.year, first.month, first.day)
    times = (midnight + number * step for number in range((length + DAY) // step + 1))
    day = "{0:%a} {0.day}" if step <= DAY else "{0.day} {0:%b}" if step < 91 * DAY else "{0:%b %Y}"
    ticks = [(clock.seconds(time), f"{time:%H:%M}" if time.hour else day.format(time)) for time in times]
    return [(time, label) for time, label in ticks if start <= time < end]
