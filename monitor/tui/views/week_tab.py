"""The Week tab: the rhythm that the model has learned."""

import calendar
from collections.abc import Hashable

import numpy as np
from textual.app import ComposeResult
from textual.content import Content

from monitor.formatting import format_rate
from monitor.tui.charts.heat_map import HeatMap, why_no_week
from monitor.tui.panel import TextPanel
from monitor.tui.views.view import View


class WeekView(View):
    def compose(self) -> ComposeResult:
        yield HeatMap(self.state)
        yield Extremes(self.state)


class Extremes(TextPanel):
    def inputs(self) -> Hashable:
        return self.state.overview.history

    def text(self) -> Content:
        week = self.state.overview.week
        if week is None or why_no_week(self.state):
            return Content()
        if np.ptp(week) <= 0.05 * week.max():
            return Content.styled("No rhythm so far: every hour is much like the next.", "$muted")

        def hour(name: str, index: int) -> Content:
            when = f"{calendar.day_abbr[index // 24]} {index % 24:02}:00"
            return Content.assemble((f"{name} ", "$muted"), (when, "bold"), f" {format_rate(week.flat[index])}")

        whole = Content.assemble(("A week ", "$muted"), format_rate(float(week.sum())))
        return Content("   ").join([hour("Busiest", int(week.argmax())), hour("Quietest", int(week.argmin())), whole])
