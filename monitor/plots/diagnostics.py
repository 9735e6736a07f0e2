"""Two checks: whether the counts are Poisson, and whether the forecasts were honest."""

from collections import Counter
from collections.abc import Sequence
from datetime import timedelta

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from monitor.bayes.fit import poisson_fit
from monitor.formatting import format_rate, per, percent
from monitor.plots.style import BLUE, INK, ORANGE, heading, nothing_to_draw, plain_numbers
from monitor.reading import Reading

_FEWEST_FORECASTS = 10
_MOST_FORECASTS = 5000
_TENTHS = np.linspace(0, 1, 11)


def draw_frequencies(axes: Axes, readings: Sequence[Reading], period: timedelta, unit: str) -> None:
    title = "Counts beside Poisson"
    whole = Counter(reading.count for reading in readings if reading.count is not None and reading.whole)
    if not whole:
        nothing_to_draw(axes, title, "No whole period yet")
        return
    fit = poisson_fit(whole)
    width = fit.edges[1] - fit.edges[0]
    middles = fit.edges[:-1] + (width - 1) / 2
    # Real counts spread far wider than Poisson's, whose peak would flatten them.
    top = max(fit.observed.max(), min(fit.expected.max(), 1.5 * fit.observed.max()))
    axes.bar(middles, fit.observed, 0.85 * width, color=BLUE, alpha=0.55, label="Seen")
    label = f"Poisson at {format_rate(fit.mean)}"
    if (cut := fit.expected > top).any():
        label += f", cut off: its peak is {fit.expected.max():.0%}"
        axes.plot(middles[cut], np.full(cut.sum(), top), "^", color=ORANGE)
    axes.plot(middles, np.minimum(fit.expected, top), "o-", c=ORANGE, ms=3.5, lw=1.2, markevery=list(~cut), label=label)
    axes.set_xlim(middles[0] - 0.7 * width, max(middles[-1], middles[0] + 3) + 0.7 * width)
    label = per(unit, period)
    axes.set(ylim=(0, 1.22 * top), xlabel=label[0].upper() + label[1:], ylabel="Share of the periods")
    plain_numbers(axes.xaxis, 6 if fit.edges[-1] < 1e5 else 3, whole=True)
    _as_shares(axes)
    heading(axes, title, fit.verdict)


def draw_calibration(axes: Axes, readings: Sequence[Reading], level: float) -> None:
    title = "Calibration of the forecasts"
    judged = [
        (reading.count, reading.forecast) for reading in readings if reading.count is not None and reading.informed
    ]
    if len(judged) < _FEWEST_FORECASTS:
        nothing_to_draw(axes, title, "Too few forecasts to judge")
        return
    if len(judged) > _MOST_FORECASTS:
        judged = [judged[pick] for pick in np.random.default_rng(0).choice(len(judged), _MOST_FORECASTS, replace=False)]
    # A count stands for the range of percentiles from cdf(count − 1) to cdf(count), and is spread evenly over it.
    below, up_to = np.array([(forecast.cdf(count - 1), forecast.cdf(count)) for count, forecast in judged]).T
    reached = np.clip((_TENTHS[1:-1, None] - below) / np.maximum(up_to - below, 1e-12), 0, 1).mean(1)
    shares = np.diff(reached, prepend=0, append=1)
    tail = (1 - level) / 2
    held = np.mean((up_to >= tail) & (below < 1 - tail))

    axes.bar(_TENTHS[:-1] + 0.05, shares, 0.09, color=BLUE, alpha=0.55, label="Seen")
    axes.axhline(0.1, color=INK, ls="--", lw=1, label="Perfect forecasts")
    axes.set(xlim=(0, 1), ylim=(0, max(1.3 * shares.max(), 0.2)), ylabel="Share of the periods")
    axes.set_xlabel("Percentile of its forecast at which the count fell")
    axes.xaxis.set_major_formatter(lambda share, _: f"{100 * share:.0f}")
    _as_shares(axes)
    heading(axes, title, f"The {percent(level)} interval held {held:.1%} of the counts")


def _as_shares(axes: Axes) -> None:
    plain_numbers(axes.yaxis)
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.legend(loc="upper right", ncols=2, borderaxespad=0.2, columnspacing=1).set_in_layout(False)
