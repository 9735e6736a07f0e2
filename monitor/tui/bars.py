"""The lines around the tabs: title, tab names, status and keys."""

import time

from textual.content import Content
from textual.style import Style

from monitor.formatting import format_duration, format_time, printable
from monitor.incidents.incident import Incident
from monitor.remarks import Remarks
from monitor.tui.dashboard_state import DashboardState
from monitor.tui.labels import PLANNED_MARK, WAITING, colour_of, counted, incident_name, length, story_of
from monitor.tui.panel import Panel
from monitor.tui.player import Player
from monitor.tui.shortcuts import KEYS, TABS

_NOTE_SECONDS = 8.0


class Bar(Panel):
    """One line, with words at each end."""

    def __init__(self, state: DashboardState, player: Player) -> None:
        super().__init__(state)
        self.player = player

    def spread(self, left: Content, right: Content) -> Content:
        """The left end is cut short if both do not fit."""
        room = self.size.width - right.cell_length - bool(right)
        return left.truncate(room, ellipsis=True, pad=True) + " " * bool(right) + right if room > 8 else left


class TitleBar(Bar):
    def text(self) -> Content:
        state, player = self.state, self.player
        if state.status.age is not None:
            when = f"newest data {format_duration(state.status.age)} ago"
        else:
            when = state.label_at(len(state.history) - 1) if len(state.history) else ""
        if player.finished:
            pace = "■ end"
        elif player.paused:
            pace = "‖ view frozen" if player.live else "‖ paused"
        elif player.live:
            pace = "● live"
        else:
            pace = "▶▶ to the end" if player.rushing else f"▶ {player.speed:g} a second"
        leader = "…" if state.key != state.overview.lineage[0] else printable(state.overview.name)
        name = Content.assemble(("⣠⠎⠱⣄ visitmon  ", "bold $primary"), printable(self.app.title))
        if leader:
            name = Content.assemble(name, (" ▸ ", "$muted"), (leader, "bold $accent"), (" · esc", "$muted"))
        return self.spread(
            name, Content.assemble((f"{when}  ", "$muted"), (pace, "bold $accent" if player.paused else "$success"))
        )


class TabBar(Bar):
    """The tab names, and beside them the progress of long work or the latest note."""

    def __init__(self, state: DashboardState, player: Player, remarks: Remarks) -> None:
        super().__init__(state, player)
        self._remarks = remarks
        self._noted, self._noted_at, self._polled = 0, 0.0, ""

    def poll(self) -> None:
        if (remark := self._remark()) != self._polled:
            self._polled = remark
            self.redraw()

    def text(self) -> Content:
        tabs = Content().join(self._tab(number, name) for number, name in enumerate(TABS, 1))
        room = max(self.size.width - tabs.cell_length - 2, 0)
        return self.spread(tabs, Content.styled(self._remark(), "$muted").truncate(room, ellipsis=room > 0))

    def _tab(self, number: int, name: str) -> Content:
        if name == self.state.tab:
            return Content.styled(f"[{number} {name.capitalize()}]", "bold $primary")
        tab = Content.assemble((f" {number} ", "$muted"), f"{name.capitalize()} ")
        return tab.stylize(Style.from_meta({"@click": f"app.show('{name}')"}))

    def _remark(self) -> str:
        remarks = self._remarks
        if remarks.noted != self._noted:
            self._noted, self._noted_at = remarks.noted, time.monotonic()
        if remarks.done < remarks.total and not self.player.finished:
            return f"reading {remarks.done / remarks.total:.0%}"
        if not self._noted:
            return ""
        if time.monotonic() - self._noted_at < _NOTE_SECONDS:
            return f"n: {printable(remarks.notes[-1])}"
        return f"n: {counted(self._noted, 'notes')}"


class StatusBar(Bar):
    """Is the whole site all right? Each state has its own mark and word."""

    def text(self) -> Content:
        incidents = [each.incident for each in self.state.incidents]
        told = [each for each in incidents if each.severity != "note" and each.kind != "blind"]
        word, colour, story = self._verdict(told[0] if told else None)
        if incidents and not told and incidents[0].kind != "blind":
            story += f" · note: {story_of(incidents[0])}"
        asides = [f"+{len(told) - 1} more"] * (len(told) > 1) + ["◂ past · esc"] * (self.state.cursor is not None)
        left = Content.assemble((f" {word} ", f"bold reverse {colour}"), " ", story)
        return self.spread(left, Content.styled("  ".join(asides), "$accent"))

    def _verdict(self, worst: Incident | None) -> tuple[str, str, str]:
        state = self.state
        if state.status.blind and state.cursor is None:
            return "◌ BLIND", "$accent", f"Nothing can be said about now: {printable(state.status.blind)}"
        if worst:
            return incident_name(worst), f"${colour_of(worst)}", story_of(worst)
        if planned := state.planned:
            what = printable(planned.reason) or ("Maintenance" if planned.maintenance else "An event")
            until = format_time(state.overview.clock.shown(planned.end))
            return f"{PLANNED_MARK} PLANNED", "$secondary", f"{what}, until {until}"
        if not len(state.history) and self.player.finished:
            return "○ EMPTY", "$muted", "The source had no counts"
        if not len(state.history):
            return "○ WAITING", "$muted", WAITING
        period = state.period
        if period.count is None:
            return "? UNKNOWN", "$muted", f"There is no count for {state.label_at(state.index)}"
        story, aside = state.titled(counted(period.count, state.unit)), ""
        if state.is_running:
            story += " so far"
        elif not period.reading.whole:
            story += f" in {length(period.hours)}"
        if period.foreseen:
            low, high = period.reading.forecast.interval(state.level)
            story += f", expected {low:,}" + f" to {high:,}" * (high > low) + " by now" * state.is_running
            if not low <= period.count <= high:
                aside = f" · {'low' if period.count < low else 'high'}, but no incident"
        if state.overview.steady:
            return "= STEADY", "$secondary", f"{story} · this model raises no alerts"
        if state.is_learning:
            return "◐ LEARNING", "$secondary", f"{story} · no alerts on traffic yet"
        return "✓ NORMAL", "$success", story + aside


class KeysBar(Bar):
    def text(self) -> Content:
        *keys, help, quit = (
            Content.assemble((key.shown, "bold $primary"), (f" {key.word}", "$muted"))
            for key in KEYS
            if key.word and key.live in (None, self.player.live)
        )
        gap = Content("   " if self.size.width >= 100 else " ")
        return self.spread(gap.join(keys), gap.join([help, quit]))
