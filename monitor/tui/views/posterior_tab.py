"""The Posterior tab: prior, likelihood and posterior of the steady model, where they are exact."""

import numpy as np
from textual.content import Content

from monitor.bayes.gamma import DEFAULT_PRIOR, Gamma
from monitor.formatting import format_rate, mean_rate, percent, rate_range
from monitor.tui.charts.canvas import Canvas
from monitor.tui.charts.density import bulk, columns_within, draw_bracket, shape_between
from monitor.tui.dashboard_state import DashboardState
from monitor.tui.labels import counted, length
from monitor.tui.panel import Chart, Panel

_POSTERIOR_COLUMNS = 16  # at least
_EARLIER = (16, 4, 2)  # posteriors from a sixteenth, a quarter and a half of the way


def _earlier(state: DashboardState) -> list[int]:
    first = state.history.first_known or 0
    indexes = {first + (state.index - first + 1) // part - 1 for part in _EARLIER}
    return sorted(index for index in indexes if first <= index < state.index)


def _likelihood(state: DashboardState) -> Gamma:
    """The likelihood, rate^visits · exp(−rate · hours), has this Gamma's shape."""
    visits, hours = state.totals_at(state.index)
    return Gamma(visits + 1, max(hours, 1e-9))


class Curves(Chart):
    def draw(self, canvas: Canvas) -> None:
        state = self.state
        title = state.titled(f"One constant rate, in {state.unit} an hour")
        if state.shown is None:
            self.explain(canvas, title, state.why_empty)
            return
        self.caption(title, "each curve is scaled to fit")
        posterior, prior, likelihood = state.shown.reading.overall, state.overview.prior, _likelihood(state)
        earlier = [state.history[index].reading.overall for index in _earlier(state)]
        low, high = _span(posterior, likelihood, [prior, *reversed(earlier)], state.level, canvas.width)
        area = canvas.inset(bottom=2)
        edges, dots = np.linspace(low, high, area.width + 1), np.linspace(low, high, 2 * area.width + 1)
        xs, top = np.arange(2 * area.width) / 2 + 0.25, area.height - 0.3

        shade = np.where(columns_within(posterior, state.level, edges), shape_between(posterior, edges) * top, np.nan)
        area.band(np.zeros(area.width), shade, "band")
        # The prior is drawn against its own peak, so that one that is flat here looks flat, and a distant one low.
        below_peak = prior.logpdf(dots[1:]) - prior.logpdf(max(prior.map, prior.quantile(0.05)))
        prior_heights = np.exp(np.minimum(below_peak, 0)) * 0.2 * top
        area.line(xs, prior_heights, "muted", dotted=True)

        def draw_curve(belief: Gamma, height: float, colour: str) -> None:
            ys = shape_between(belief, dots) * height
            area.line(xs, np.where(ys > 0.02, ys, np.nan), colour)

        for number, belief in enumerate(earlier, 1):
            if low <= belief.map < high:
                draw_curve(belief, height := (0.2 + 0.13 * number) * top, "secondary")
                area.mark((belief.map - low) / (high - low) * area.width, height + 1, str(number), "secondary")
        draw_curve(likelihood, 0.7 * top, "accent")
        draw_curve(posterior, top, "primary")
        # The names stand beside the posterior, on its roomier side, each level with the top of its own curve.
        on_right = posterior.map < (low + high) / 2
        left, right = np.flatnonzero(shape_between(posterior, edges) > 0.5)[[0, -1]]
        for name, height, colour in (("posterior", top, "primary"), ("likelihood", 0.7 * top, "accent")):
            area.mark(right + 2 if on_right else left - 1 - len(name), height, name, colour)
        area.mark(area.width * on_right, prior_heights[-1 if on_right else 0] + 1, "prior", "muted")
        draw_bracket(canvas, posterior, state.level, edges)


def _span(posterior: Gamma, likelihood: Gamma, others: list[Gamma], level: float, width: int) -> tuple[float, float]:
    """The posterior and the likelihood, and as many of the others as leave the posterior some width."""
    low, high = bulk(posterior, level)
    widest = max(width / _POSTERIOR_COLUMNS, 3) * (high - low)
    low, high = min(low, bulk(likelihood)[0]), max(high, bulk(likelihood)[1])
    for belief in others:
        lower, upper = belief.interval(0.99)
        if max(high, upper) - min(low, lower) <= widest:
            low, high = min(low, lower), max(high, upper)
    margin = 0.08 * (high - low)
    return max(low - margin, 0.0), high + margin


class Derivation(Panel):
    def text(self) -> Content:
        state = self.state
        self.caption("Prior × likelihood ∝ posterior")
        if state.shown is None:
            return Content()
        posterior, prior = state.shown.reading.overall, state.overview.prior
        visits, hours = state.totals_at(state.index)
        mle, peak = (format_rate(belief.map, posterior.std) for belief in (_likelihood(state), posterior))
        moments = [(state.history[index].reading.overall, state.totals_at(index)[1]) for index in _earlier(state)]
        earlier = [f"{n}: {mean_rate(belief)} at {length(seen)}" for n, (belief, seen) in enumerate(moments, 1)]
        prior_words = "all but flat" if prior == DEFAULT_PRIOR else f"mean {format_rate(prior.mean)}"
        rows = [
            ("⠂⠂ prior", "$muted", f"{_name(prior)} · {prior_words}"),
            ("⠒⠒ likelihood", "$accent", f"{counted(visits, state.unit)} in {length(hours)} · peak {mle}"),
            ("⠒⠒ posterior", "$primary", f"{_name(posterior)} · ◆ mean {mean_rate(posterior)} · ◇ MAP {peak}"),
            (f"├┤ {percent(state.level)}", "$primary", rate_range(posterior, state.level)),
            ("⠒1 earlier", "$secondary", " · ".join(earlier) or "none yet"),
        ]
        return Content("\n").join(Content.assemble((f"{name:<15}", colour), text) for name, colour, text in rows)


def _name(belief: Gamma) -> str:
    return f"Gamma({belief.shape:.8g}, {belief.rate:.6g})"
