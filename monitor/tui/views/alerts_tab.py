"""The Alerts tab: every incident, newest first, and the page of the one chosen."""

from collections.abc import Hashable
from datetime import timedelta

from textual.content import Content

from monitor.formatting import format_duration, format_time, printable, unit_of
from monitor.output.incident_list import cost_of
from monitor.tui.charts.bar_chart import draw_bars
from monitor.tui.charts.canvas import Canvas
from monitor.tui.labels import WAITING, colour_of, incident_name
from monitor.tui.panel import Chart, Panel
from monitor.tui.shown_incidents import ShownIncident
from monitor.tui.views.lists import Cell, Column, ListPanel

_ROOM_FOR_MESSAGES = 110


class IncidentList(ListPanel[ShownIncident]):
    def items(self) -> dict[Hashable, ShownIncident]:
        return {each.incident.id: each for each in reversed(self.state.overview.incidents)}

    def redraw(self) -> None:
        state, count = self.state, len(self.state.overview.incidents)
        self.caption(f"Incidents · {count:,}", "↑↓ choose · enter go there" if count else "")
        self.styles.height = min(count, self.app.size.height // 6) + 3 if count else "100%"
        is_wide = self.size.width >= _ROOM_FOR_MESSAGES
        columns: list[Column[ShownIncident]] = [
            Column("What", 11, lambda each: (incident_name(each.incident), colour_of(each.incident))),
            Column("Where", 24 * is_wide, lambda each: (printable(each.incident.where) or "whole site", "foreground")),
            Column("Began", 22, self._began),
            Column("Lasted", 12, _lasted),
        ]
        if is_wide:
            columns.append(Column("What happened", 0, lambda each: (printable(each.incident.message), "foreground")))
        why_empty = "The steady model raises no alerts" if state.overview.steady else "No incidents so far"
        self.show(self.items(), columns, why_empty if state.history else WAITING)

    def _began(self, shown: ShownIncident) -> Cell:
        if start := shown.incident.start:
            return f"{start:%a} {format_time(start)}", "muted"
        return self.state.label_at(self.state.history.index_at(shown.start)), "muted"


def _lasted(shown: ShownIncident) -> Cell:
    if shown.end is None:
        return "ongoing", "accent"
    return format_duration(timedelta(seconds=shown.end - shown.start)), "muted"


class IncidentPart(Panel):
    """Shows the incident that is chosen in the list."""

    def __init__(self, incidents: IncidentList) -> None:
        super().__init__(incidents.state)
        self._incidents = incidents


class IncidentStory(IncidentPart):
    def text(self) -> Content:
        if (shown := self._incidents.chosen) is None:
            return Content()
        incident, day = shown.incident, format_time(shown.incident.start)[:11]
        times = {"began": incident.start, "raised": incident.raised, "ended": incident.end}
        course = [f"{what} {format_time(time).removeprefix(day)}" for what, time in times.items() if time]
        self.caption(" · ".join([incident_name(incident), incident.severity, *course]), incident.id)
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
        return Content("\n").join([Content.styled(printable(incident.message), f"${colour_of(incident)}"), *facts])


class IncidentChart(IncidentPart, Chart):
    """The counts of the incident's own place, before, during and after it."""

    def draw(self, canvas: Canvas) -> None:
        if shown := self._incidents.chosen:
            unit = self.state.overview.site_unit if shown.bars.metric == "count" else unit_of(shown.bars.metric)
            title, legend = draw_bars(canvas, self.state, shown.bars, unit, [shown])
            self.caption(f"{printable(shown.incident.where) or 'Whole site'} · {title}", legend)
