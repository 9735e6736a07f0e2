"""The Fit tab: how often each count occurred, beside the Poisson probabilities."""

from monitor.bayes.fit import poisson_fit
from monitor.formatting import format_rate, per
from monitor.tui.charts.axes import Plot, label_bottom, number_ticks
from monitor.tui.charts.canvas import Canvas
from monitor.tui.labels import legend
from monitor.tui.panel import Chart

_BAR_COLUMNS = 3


class Histogram(Chart):
    def draw(self, canvas: Canvas) -> None:
        state = self.state
        title = state.titled(f"How often each count of {per(state.unit, state.overview.period)} occurred")
        frequencies = state.history.frequencies()
        if not frequencies or canvas.height < 7:
            self.explain(canvas, title, "Too small" if frequencies else state.why_empty)
            return
        fit = poisson_fit(frequencies, most_bins=max((canvas.width - 8) // _BAR_COLUMNS, 2))
        entries = [("██", "$spark", "seen"), ("━━", "$accent", f"Poisson({format_rate(fit.mean)})")]
        self.caption(title, legend(entries, canvas.width))
        canvas.text(0, 0, fit.verdict, "foreground")
        p_value = "below 0.001" if fit.p_value < 0.001 else f"{fit.p_value:.3f}"
        canvas.text(0, 1, f"{fit.periods:,} whole periods · dispersion test p-value {p_value}", "muted")

        # Against bursty counts the Poisson is a needle, which may run off the top rather than flatten the rest.
        most = min(max(fit.observed.max(), fit.expected.max()), 1.6 * fit.observed.max())
        chart = canvas.inset(top=3)
        plot = Plot.up_to(chart, 100 * most, suffix="%")
        area, bins = plot.canvas, len(fit.observed)
        width = max(area.width // bins, 1)
        plot.bars(100 * fit.observed, width, "spark")
        for number, (share, height) in enumerate(zip(fit.expected, plot.height_of(100 * fit.expected), strict=True)):
            if height > area.height:
                area.upright(number * width, "accent")
                area.text(number * width, number % 2, f"↑{share:.0%}", "accent")  # clear of its neighbour's
            elif share >= 0.0005:
                area.mark(number * width, height, "━" * max(width - 1, 1), "accent")
        plot.draw_grid()
        # A bar's middle is the middle of the whole counts that it holds.
        low, per_column = fit.edges[0] - 0.5, (fit.edges[1] - fit.edges[0]) / width
        ticks = number_ticks(low + per_column / 2, low + per_column * (bins * width + 0.5), bins * width, finest=1)
        label_bottom(chart, area.width, ticks, centred=True)
