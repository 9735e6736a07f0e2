"""Beliefs about the rate as curves: one data set's prior, likelihood and posterior, or many posteriors."""

from collections.abc import Sequence
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from monitor.bayes.gamma import DEFAULT_PRIOR, Gamma
from monitor.bayes.poisson import Floats
from monitor.bayes.updater import Updater
from monitor.compare import Comparison
from monitor.compare.text import verdict
from monitor.formatting import format_rate, mean_rate, percent, rate_range, shortened
from monitor.plots.style import BLUE, GREEN, GREY, INK, ORANGE, PURPLE, RED, SKY, heading, plain_numbers

_SHOWN = 0.9995  # of each curve
_LEVELLED_FROM = 15.0  # the ratio of the highest peak to the lowest
_LOG_SCALE_FROM = 20.0  # the ratio of the highest mean to the lowest


def draw_posterior(axes: Axes, updater: Updater, level: float, unit: str) -> None:
    prior, posterior = updater.prior, updater.posterior
    # With an area of 1, the likelihood is this density.
    likelihood = Gamma(updater.visits + 1, updater.hours)
    span = _span([posterior, likelihood], prior, stretch=8)
    _draw_prior(axes, prior, span)
    axes.plot(*_curve(likelihood, span), color=ORANGE, lw=1.6, ls="--", zorder=3, label="Likelihood, scaled")
    axes.plot(*_curve(posterior, span), color=BLUE, lw=2, label=f"Posterior, {_name(posterior)}")
    inside = _curve(posterior, posterior.interval(level))
    label = f"{percent(level)} interval {rate_range(posterior, level)}"
    axes.fill_between(*inside, color=BLUE, alpha=0.18, linewidth=0, label=label)

    top = _top([posterior, likelihood], prior, span)
    # Marks that coincide stay apart, as each has its own height.
    marks = (("Mean", posterior.mean, "o", BLUE), ("MAP", posterior.map, "D", INK))
    for place, (name, rate, marker, colour) in enumerate((*marks, ("Max. likelihood", updater.mle, "s", ORANGE))):
        label = f"{name} {format_rate(rate, posterior.std)}"
        height = top * (0.3 - 0.08 * place)
        axes.plot([rate] * 2, [0, height], color=colour, lw=0.9, zorder=4, clip_on=False)
        axes.plot(rate, height, marker, color=colour, ms=5, zorder=5, clip_on=False, label=label)

    _finish(axes, span, 1.6 * top, unit)
    legend = axes.legend(loc="upper left", ncols=2, borderaxespad=0.2, columnspacing=1, handlelength=1.6)
    legend.set_in_layout(False)
    heading(axes, "Posterior of a constant rate", f"{updater.visits:,} {unit} in {_hours(updater.hours)}")


def draw_comparison(axes: Axes, comparison: Comparison, unit: str) -> None:
    prior, posteriors = comparison.prior, [estimate.posterior for estimate in comparison.estimates]
    span = _span(posteriors, prior, stretch=12)
    means = [posterior.mean for posterior in posteriors]
    log = max(means) > _LOG_SCALE_FROM * min(means) and all(posterior.shape >= 1 for posterior in posteriors)
    if log:
        span = (
            min(each.quantile(0.005) for each in posteriors) / 1.5,
            max(each.quantile(_SHOWN) for each in posteriors) * 1.5,
        )
    # A narrow posterior would flatten a wide one.
    peaks = [_peak(posterior, log) for posterior in posteriors]
    levelled = max(peaks) > _LEVELLED_FROM * min(peaks)
    lines = [_draw_prior(axes, prior, span, log, _peak(prior, log) if levelled and prior != DEFAULT_PRIOR else 1.0)]
    colours, dashes = cycle([BLUE, RED, GREEN, PURPLE, ORANGE, SKY, INK]), cycle(["-", "--", "-."])
    for estimate, peak in zip(comparison.estimates, peaks, strict=True):
        rate, colour, full = estimate.posterior, next(colours), peak if levelled else 1.0
        label = f" {shortened(estimate.label, 40)}: posterior mean {mean_rate(rate)}"
        label += f" ({rate_range(rate, comparison.level)})"
        lines += axes.plot(*_curve(rate, span, log, full), color=colour, ls=next(dashes), lw=1.8, label=label)
        axes.fill_between(*_curve(rate, rate.interval(comparison.level), log, full), color=colour, alpha=0.14, lw=0)

    _finish(axes, span, 1.08 * (1.0 if levelled else _top(posteriors, prior, span, log)), unit)
    if log:
        axes.set_xscale("log")
        axes.xaxis.set_major_formatter("{x:,.14g}")
        axes.set(xlabel=f"{axes.get_xlabel()} (log scale)", ylabel="Density of the log rate")
    if levelled:
        axes.set_ylabel("Density, each scaled to its peak")
    # The space that each label starts with keeps matplotlib from hiding one that starts with `_`.
    lines[0].set_label(f" {lines[0].get_label()}")
    axes.figure.legend(handles=lines, loc="outside lower left", ncols=1)
    finding = f"With {percent(comparison.level)} intervals, shaded"
    if len(comparison.differences) == 1:
        finding = shortened(verdict(comparison.differences[0]), 120)
    heading(axes, "Posterior rates", finding)


def _span(beliefs: Sequence[Gamma], prior: Gamma, stretch: float) -> tuple[float, float]:
    """Room for the beliefs, and for the prior too unless that would take over `stretch` times as much."""
    lows, highs = zip(*(belief.interval(_SHOWN) for belief in beliefs), strict=True)
    low, high = min(lows), max(highs)
    prior_low, prior_high = prior.interval(0.95)
    if max(high, prior_high) - min(low, prior_low) < stretch * (high - low):
        low, high = min(low, prior_low), max(high, prior_high)
    margin = 0.05 * (high - low)
    return max(low - margin, 0.0), high + margin


def _curve(belief: Gamma, span: tuple[float, float], log: bool = False, full: float = 1.0) -> tuple[Floats, Floats]:
    """Points across the span, and more where the belief lies, however narrow that is. `full` is drawn as 1."""
    rates = np.clip(np.linspace(*belief.interval(0.99999), 200), *span)
    rates = np.union1d(rates, np.geomspace(*span, 200) if log else np.linspace(*span, 200))
    heights = belief.pdf(rates) * (rates if log else 1.0) / full
    return rates[np.isfinite(heights)], heights[np.isfinite(heights)]


def _peak(belief: Gamma, log: bool) -> float:
    if log:
        return belief.pdf(belief.mean) * belief.mean
    # Below a shape of 1 the density has no top.
    return belief.pdf(belief.map if belief.shape >= 1 else belief.mean / 4)


def _top(beliefs: Sequence[Gamma], prior: Gamma, span: tuple[float, float], log: bool = False) -> float:
    top = max(_peak(belief, log) for belief in beliefs)
    return max(top, min(_peak(prior, log), 3 * top)) if span[0] <= prior.map and prior.mean <= span[1] else top


def _draw_prior(axes: Axes, prior: Gamma, span: tuple[float, float], log: bool = False, full: float = 1.0) -> Line2D:
    name = f"exponential with scale {prior.mean:.4g}" if prior.shape == 1 else _name(prior)
    style: dict[str, Any] = {"color": GREY, "ls": ":", "lw": 2, "zorder": 2.6}
    return axes.plot(
        *_curve(prior, span, log, full), label=f"Prior, {'flat' if prior == DEFAULT_PRIOR else name}", **style
    )[0]


def _finish(axes: Axes, span: tuple[float, float], top: float, unit: str) -> None:
    axes.set(xlim=span, ylim=(-0.01 * top, top), xlabel=f"Rate, in {unit} an hour", ylabel="Density", yticks=[])
    plain_numbers(axes.xaxis, 6 if span[1] < 1e5 else 3)


def _name(belief: Gamma) -> str:
    shape, rate = (f"{number:.6g}" if number < 1e5 else f"{number:.0f}" for number in (belief.shape, belief.rate))
    return f"Gamma({shape}, {rate})"


def _hours(hours: float) -> str:
    return f"{round(hours, 2):,.10g} hour{'s' * (hours != 1)}"
