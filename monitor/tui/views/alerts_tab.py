"""The Alerts tab: every incident, newest first, and the page of the one chosen."""

from collections.abc import Hashable, Sequence
from datetime import timedelta

from textual.app import ComposeResult
from textual.content import Content

from monitor.formatting import format_duration, format_time, printable, unit_of
from monitor.output.incident_list import cost_of
from monitor.tui.charts.bar_chart import draw_bars
from monitor.tui.charts.canvas import Canvas
from monitor.tui.labels import WAITING, colour_of, incident_name, legend
from monitor.tui.panel import Chart, Panel, TextPanel
from monitor.tui.shown_incidents import ShownIncident
from monitor.tui.views.lists import Cell, Heading, ListPanel
from monitor.tui.views.view import View

_ROOM_FOR_MESSAGES = 110


class IncidentList(ListPanel[ShownIncident]):
    def items(self) -> Sequence[ShownIncident]:
        return self.state.overview.incidents[::-1]

    def id_of(self, item: ShownIncident) -> Hashable:
        return item.incident.id

    def headings(self) -> list[Heading]:
        is_wide = self.size.width >= _ROOM_FOR_MESSAGES
        headings = [Heading("What", 11), Heading("Where", 24 * is_wide), Heading("Began", 22), Heading("Lasted", 12)]
        return headings + [Heading("What happened", 0)] * is_wide

    def cells(self, item: ShownIncident) -> list[Cell]:
        incident, state = item.incident, self.state
        began = f"{incident.start:%a} {format_time(incident.start)}" if incident.start else ""
        return [
            (incident_name(incident), colour_of(incident)),
            (printable(incident.where) or "whole site", "foreground"),
            (began or state.label_at(state.history.index_at(item.start)), "muted"),
            ("ongoing", "accent") if item.end is None else (_lasted(item.start, item.end), "muted"),
            (printable(incident.message), "foreground"),
        ][: len(self.headings())]

    def why_empty(self) -> str:
        if not len(self.state.history):
            return WAITING
        return "The steady model raises no alerts" if self.state.overview.steady else "No incidents so far"

    def redraw(self) -> None:
        count = len(self.state.overview.incidents)
        self.caption(f"Incidents · {count:,}", "↑↓ choose · enter go there" if count else "")
        self.styles.height = min(count, self.app.size.height // 6) + 3 if count else "1fr"
        if self.parent:
            self.parent.set_class(not count, "-empty")
        super().redraw()


def _lasted(start: int, end: int) -> str:
    return format_duration(timedelta(seconds=end - start))


class IncidentPart(Panel):
    """Shows the incident that is chosen in the list."""

    def __init__(self, incidents: IncidentList) -> None:
        super().__init__(incidents.state)
        self._incidents = incidents

    def inputs(self) -> Hashable:
        return self._incidents.inputs()


class IncidentStory(IncidentPart, TextPanel):
    def text(self) -> Content:
        if (shown := self._incidents.chosen) is None:
            return Content()
        incident, day = shown.incident, format_time(shown.incident.start)[:11]
        times = {"began": incident.start, "raised": incident.raised, "ended": incident.end}
        course = " · ".join(f"{what} {format_time(time).removeprefix(day)}" for what, time in times.items() if time)
        self.caption(f"{incident_name(incident)} · {incident.severity}{course and ' · '}{course}", incident.id)
        statuses = sorted(incident.statuses.items(), key=lambda pair: -pair[1])
        lines = {
            "Cause": incident.cause,
            "Client": incident.address,
            "Cost": cost_of(incident),
            "Statuses": " · ".join(f"{count:,} got {status}" for status, count in statuses),
        }
        facts = [
            Content.assemble((f"{name:<10}", "$muted"), printable(words)) for name, words in lines.items() if words
        ]
        self.refresh(layout=True)
        return Content("\n").join([Content.styled(printable(incident.message), f"${colour_of(incident)}"), *facts])


class IncidentChart(IncidentPart, Chart):
    """The counts of the incident's own place, before, during and after it."""

    def draw(self, canvas: Canvas) -> None:
        if shown := self._incidents.chosen:
            unit = self.state.overview.site_unit if shown.bars.metric == "count" else unit_of(shown.bars.metric)
            title, entries = draw_bars(canvas, self.state, shown.bars, unit, only=shown)
            self.caption(
                f"{printable(shown.incident.where) or 'Whole site'} · {title}", legend(entries, self.size.width)
            )


class AlertsView(View):
    def compose(self) -> ComposeResult:
        self._incidents = IncidentList(self.state)
        yield from (self._incidents, IncidentStory(self._incidents), IncidentChart(self._incidents))

    def select(self, rows: int) -> None:
        self._incidents.select(rows)

    async def open(self) -> None:
        if (shown := self._incidents.chosen) and len(self.state.history):
            self.state.centre_on(self.state.history.index_at(shown.start))
            await self.app.run_action("show('live')")
