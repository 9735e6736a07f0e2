"""The Live tab: how busy it is, and whether that is normal."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from textual.app import ComposeResult
from textual.containers import Container
from textual.content import Content

from monitor.formatting import period_name
from monitor.tui.charts.axes import short_number
from monitor.tui.charts.density import Density
from monitor.tui.charts.heat_map import HeatMap
from monitor.tui.charts.timeline_chart import Timeline
from monitor.tui.dashboard_state import DashboardState
from monitor.tui.history import ShownPeriod
from monitor.tui.labels import length
from monitor.tui.panel import TextPanel
from monitor.tui.views.large_numbers import Figures
from monitor.tui.views.view import View


class LiveView(View):
    def compose(self) -> ComposeResult:
        yield Figures(self.state)
        with Container(id="charts"):
            yield Timeline(self.state)
            with Container(id="details"):
                yield Density(self.state)
                yield Facts(self.state)
                yield HeatMap(self.state)


class Fact(NamedTuple):
    label: str
    numbers: Sequence[float] | None = ()  # one, or a range's two; None where unknown


class Facts(TextPanel):
    def text(self) -> Content:
        state = self.state
        if not len(state.history):
            self.caption("Counts")
            return Content()
        self.caption(state.label_at(state.index))
        facts = list(_facts(state))
        if (spare := self.size.height - len(facts) - 1) >= 3:
            earlier = range(state.index)[::-1][:spare]
            facts += [Fact(""), *(_count(state.label_at(index), state.history[index]) for index in earlier)]
        return Content("\n").join(map(self._line, facts))

    def _line(self, fact: Fact) -> Content:
        room = self.size.width - len(fact.label)
        value = "unknown" if fact.numbers is None else "–".join(f"{number:,}" for number in fact.numbers)
        if len(value) >= room and fact.numbers:
            value = "–".join(map(short_number, fact.numbers))
        label = fact.label if len(value) < room else fact.label.removesuffix(" by now")
        return Content.assemble((label, "$muted"), f" {value}".rjust(self.size.width - len(label)))


def _facts(state: DashboardState) -> Iterator[Fact]:
    """The most telling come first, since a small screen cuts the list short."""
    history, index, running = state.history, state.index, state.is_running
    period, by_now = history[index], " by now" if running else ""
    label = "So far" if running else state.unit.capitalize()
    if running or not period.reading.whole:
        label += f", {length(period.hours)}"
    yield _count(label, period)
    if any(map(state.bears_on_series, state.incidents)):
        # An alert is judged against the usual count. The expected one soon follows the incident.
        yield Fact(f"Usual{by_now}", [_rounded(period.reading.usual)])
    elif period.foreseen:
        yield Fact(f"Expected{by_now}", period.reading.forecast.interval(state.level))
    if running and index:
        yield _count(f"Last {period_name(state.overview.period)}", history[index - 1])
    visits, hours = state.totals_at(index)
    yield Fact("Hours seen", [_rounded(hours)])
    if state.cursor is None and (outlook := state.overview.outlook):
        ahead = sum(each.hours for each in outlook.periods)
        span = f"{ahead:.0f} h" if ahead < 48 else f"{ahead / 24:.0f} days"
        yield Fact(f"Next {span}", outlook.total.interval(state.level))
    yield Fact(f"All {state.unit}", [visits])
    yield Fact("Incidents", [len(state.overview.incidents)])
    if state.status.unreadable:
        yield Fact("Unreadable lines", [state.status.unreadable])


def _count(label: str, period: ShownPeriod) -> Fact:
    return Fact(label, None if period.count is None else [period.count])


def _rounded(number: float) -> float:
    return round(number) if number >= 10 or round(number, 2) % 1 == 0 else round(number, 2)
