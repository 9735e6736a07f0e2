"""The numbers of the period shown, for the Live tab."""

from collections.abc import Iterator, Sequence

from textual.content import Content

from monitor.tui.charts.axes import short_number
from monitor.tui.dashboard_state import DashboardState
from monitor.tui.labels import length
from monitor.tui.panel import Panel


class Facts(Panel):
    def text(self) -> Content:
        if not len(self.state.history):
            self.caption("Counts")
            return Content()
        self.caption(self.state.label_at(self.state.index))
        return Content("\n").join(self._line(*fact) for fact in _facts(self.state))

    def _line(self, label: str, numbers: Sequence[float]) -> Content:
        value = "–".join(f"{number:,}" for number in numbers)
        if len(label) + len(value) >= self.size.width:
            label, value = label.removesuffix(" by now"), "–".join(map(short_number, numbers))
        return Content.assemble((label, "$muted"), f" {value or 'unknown'}".rjust(self.size.width - len(label)))


def _facts(state: DashboardState) -> Iterator[tuple[str, Sequence[float]]]:
    """Each has a number, a range's two, or none if unknown. The most telling come first, for a small screen."""
    period, by_now = state.period, " by now" if state.is_running else ""
    label = "So far" if state.is_running else state.unit.capitalize()
    if state.is_running or not period.reading.whole:
        label += f", {length(period.hours)}"
    yield label, [] if period.count is None else [period.count]
    if any(map(state.bears_on_series, state.incidents)):
        # An alert is judged against the usual count. The expected one soon follows the incident.
        yield f"Usual{by_now}", [_rounded(period.reading.usual)]
    elif period.foreseen:
        yield f"Expected{by_now}", period.reading.forecast.interval(state.level)
    visits, hours = state.totals_at(state.index)
    yield "Hours seen", [_rounded(hours)]
    if state.cursor is None and (outlook := state.overview.outlook):
        ahead = sum(each.hours for each in outlook.periods)
        yield (
            f"Next {ahead:.0f} h" if ahead < 48 else f"Next {ahead / 24:.0f} days",
            outlook.total.interval(state.level),
        )
    yield f"All {state.unit}", [visits]
    if state.status.unreadable:
        yield "Unreadable lines", [state.status.unreadable]


def _rounded(number: float) -> float:
    return round(number) if number >= 10 or round(number, 2) % 1 == 0 else round(number, 2)
