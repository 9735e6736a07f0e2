"""The posterior density of the rate, with its credible interval shaded."""

import numpy as np
from numpy.typing import NDArray
from textual.content import Content

from monitor.bayes.gamma import Gamma
from monitor.bayes.poisson import Floats
from monitor.tui.charts.axes import label_bottom, number_ticks
from monitor.tui.charts.canvas import Canvas
from monitor.tui.panel import Chart


def bulk(belief: Gamma, level: float = 0.0) -> tuple[float, float]:
    """The rates worth drawing: nearly all of the belief, and more than its interval."""
    low, high = belief.interval(max(0.999, 1 - (1 - level) / 10))
    return low, max(high, low * (1 + 1e-12), belief.mean * (1 + 1e-12))


def shape_between(belief: Gamma, edges: Floats) -> Floats:
    """The mass between each edge and the next, scaled to a peak of 1. Unlike the density, it is finite at 0."""
    mass = np.diff(belief.cdf(edges))
    return mass / (mass.max() or 1.0)


def columns_within(belief: Gamma, level: float, edges: Floats) -> NDArray[np.bool_]:
    low, high = belief.interval(level)
    return (edges[1:] > low) & (edges[:-1] < high)


def draw_bracket(canvas: Canvas, belief: Gamma, level: float, edges: Floats) -> None:
    """The two bottom rows: the interval with the mean and MAP on it, then the scale."""
    row = canvas.height - 2
    rates = [*belief.interval(level), belief.map, belief.mean]
    low, high, peak, mean = np.clip(np.searchsorted(edges, rates) - 1, 0, canvas.width - 1).tolist()
    canvas.text(0, row, "─" * canvas.width, "rule")
    canvas.text(low, row, "├" + "─" * (high - low - 1) + "┤", "primary")
    # The MAP is never above the mean, so where they share a column it steps aside.
    canvas.text(min(peak, mean - 1), row, "◇", "accent")
    canvas.text(max(mean, 1), row, "◆", "foreground")
    label_bottom(canvas, canvas.width, number_ticks(edges[0], edges[-1], canvas.width), centred=True)


class Density(Chart):
    def draw(self, canvas: Canvas) -> None:
        state = self.state
        if state.shown is None:
            self.explain(canvas, "Posterior", state.why_empty)
            return
        name, belief = state.beliefs(state.shown)[0]
        legend = Content.assemble(("◆", "$foreground"), " mean ", ("◇", "$accent"), " MAP")
        self.caption(f"Posterior · {name.lower()}", legend)
        edges = np.linspace(*bulk(belief, state.level), canvas.width + 1)
        area = canvas.inset(bottom=2)
        heights = shape_between(belief, edges) * (area.height - 0.2)
        area.bars(heights, "rule")
        area.bars(heights * columns_within(belief, state.level, edges), "spark")
        draw_bracket(canvas, belief, state.level, edges)
