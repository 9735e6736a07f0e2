"""The dashboard's app: it lays out the tabs, answers the keys, and passes the player's updates to its state."""

import gc
import sys
from typing import Any

from textual import events
from textual.actions import SkipAction
from textual.app import App, ComposeResult
from textual.containers import Vertical
from textual.content import Content
from textual.screen import Screen
from textual.widgets import Input, Static

from feeds.batch import SITE
from monitor.formatting import printable
from monitor.pipeline import Pipeline
from monitor.remarks import Remarks
from monitor.tui.bars import KeysBar, StatusBar, TabBar, TitleBar
from monitor.tui.charts.density import Density
from monitor.tui.charts.timeline_chart import Timeline
from monitor.tui.dashboard_state import DashboardState
from monitor.tui.overview import Focus
from monitor.tui.panel import Panel
from monitor.tui.player import Player
from monitor.tui.sheets import MuteSheet, help_sheet, notes_sheet
from monitor.tui.shortcuts import BINDINGS, TABS
from monitor.tui.themes import DARK, DARK_256, LIGHT, LIGHT_256
from monitor.tui.views.alerts_tab import IncidentChart, IncidentList, IncidentStory
from monitor.tui.views.fit_tab import Histogram
from monitor.tui.views.large_numbers import Figures
from monitor.tui.views.period_facts import Facts
from monitor.tui.views.posterior_tab import Curves, Derivation
from monitor.tui.views.site_tab import KeyList
from monitor.tui.views.week_tab import HeatMap

_POLL_SECONDS = 0.25
_SLOWEST, _FASTEST = 0.25, 4096.0
_PERIODS_PER_FREEZE = 2000


def run_dashboard(
    pipeline: Pipeline, remarks: Remarks, *, title: str, level: float, speed: float | None, head_start: int = 0
) -> None:
    """Show the pipeline until the user quits or `pipeline.stop` is set, then raise the feed's error if it had one.

    `speed` is in periods a second, or None when live. The first `head_start` periods are taken at once.
    """
    gc.freeze()  # what has been imported is never garbage, and a look through it would delay the first frame
    app = Dashboard(Player(pipeline, level, speed, head_start), remarks, title)
    # A key passes through several waits for the interpreter, which the busy player would hold for 5 ms each time.
    usual_interval = sys.getswitchinterval()
    sys.setswitchinterval(0.0005)
    try:
        app.run()
    finally:
        sys.setswitchinterval(usual_interval)
        app.player.close()
    if app.player.error:
        raise app.player.error
    if app.return_code:
        raise SystemExit(app.return_code)


class View(Vertical):
    """The panels of one tab."""


class Board(Screen[None], inherit_bindings=False):
    """A screen without Textual's own keys, so that Tab and Ctrl-C reach the app."""


class Dashboard(App[None]):
    CSS_PATH = "dashboard.tcss"
    BINDINGS = BINDINGS
    AUTO_FOCUS = None
    ENABLE_COMMAND_PALETTE = False
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (70, "-medium"), (130, "-wide")]  # noqa: RUF012
    VERTICAL_BREAKPOINTS = [(0, "-short"), (21, "-middling"), (36, "-tall")]  # noqa: RUF012

    def __init__(self, player: Player, remarks: Remarks, title: str) -> None:
        super().__init__()
        self.player, self._remarks, self.title = player, remarks, title
        self.state = state = DashboardState(player.latest[0])
        self._frozen_at, self._usual_thresholds = (-1, False), gc.get_threshold()
        self._tab_bar = TabBar(state, player, remarks)
        self._bars = TitleBar(state, player), self._tab_bar, StatusBar(state, player)
        self._failure = Static(id="failure")
        self._incidents, self._keys = IncidentList(state), KeyList(state)
        self._search = Input(placeholder="Part of a name, or a kind such as referrer", select_on_focus=False)
        self._views = {
            "live": View(Figures(state), Timeline(state), Density(state), Facts(state), id="live"),
            "posterior": View(Curves(state), Derivation(state)),
            "fit": View(Histogram(state)),
            "alerts": View(self._incidents, IncidentStory(self._incidents), IncidentChart(self._incidents)),
            "week": View(HeatMap(state)),
            "site": View(self._keys, self._search),
        }
        self._dark, self._light = (DARK, LIGHT) if self.console.color_system == "truecolor" else (DARK_256, LIGHT_256)
        self.register_theme(self._dark)
        self.register_theme(self._light)
        self.theme = self._dark.name

    @property
    def view(self) -> View:
        return self._views[self.state.tab]

    def get_default_screen(self) -> Board:
        return Board(id="_default")

    def compose(self) -> ComposeResult:
        self.view.display = True
        yield from (*self._bars, self._failure, self.view, KeysBar(self.state, self.player))

    async def on_ready(self) -> None:
        await self.mount_all(view for view in self._views.values() if view is not self.view)  # after the first frame
        self.player.start(wake=lambda: self.call_later(self._take_update))
        self.set_interval(_POLL_SECONDS, self._poll)
        gc.set_threshold(5000, 1, 1)  # each frame leaves garbage, and small collections are too short to feel

    def on_unmount(self) -> None:
        gc.set_threshold(*self._usual_thresholds)
        gc.unfreeze()

    def _take_update(self) -> None:
        before = self.state.overview
        self._catch_up()
        self._redraw(only_bars=self.state.overview is before)
        if (error := self.player.error) and not self._failure.display:
            words = printable(str(error) or type(error).__name__)
            self._failure.update(Content.assemble(("✗ Reading stopped: ", "bold $error"), words))
            self._failure.display = True
        self.call_after_refresh(self._after_frame)

    def _after_frame(self) -> None:
        # What has been read is never garbage, and a collection that walks years or keys would hold up the screen.
        progress = len(self.state.history) // _PERIODS_PER_FREEZE, self.state.status.newest is not None
        if progress > self._frozen_at:
            self._frozen_at = progress
            gc.collect(1)
            gc.freeze()
        self.player.drawn.set()

    def _catch_up(self) -> None:
        if not (self.player.live and self.player.paused):
            self.state.absorb(*self.player.latest)

    def _redraw(self, only_bars: bool = False) -> None:
        """Bring what is in sight up to date with the state, and tell the player what is wanted next."""
        state, lists_keys = self.state, self.state.tab == "site"
        until = state.period.end if lists_keys and state.cursor is not None else None
        self.player.focus = Focus(state.key, lists_keys, until)
        for panel in [*self._bars, *([] if only_bars else self.view.query_children(Panel))]:
            if panel.size.area:
                panel.redraw()

    def _poll(self) -> None:
        """A flag and the remarks cannot wake the screen themselves."""
        if self.player.stop.is_set():
            self.exit()
        self._tab_bar.poll()

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.Key | events.MouseDown):
            self.player.give_way()
        await super().on_event(event)

    async def run_action(self, *args: Any, **kwargs: Any) -> bool:
        """Every key and click comes through here, so an action need only change the state."""
        if is_handled := await super().run_action(*args, **kwargs):
            self._catch_up()
            self._redraw()
        return is_handled

    def action_pause(self) -> None:
        self.player.paused, self.player.rushing = not self.player.paused, False

    def action_step(self) -> None:
        if not self.player.live:
            self.player.paused, self.player.rushing = True, False
            self.player.steps += 1
            self.state.cursor = None

    def action_speed(self, factor: float) -> None:
        self.player.speed = min(max(self.player.speed * factor, _SLOWEST), _FASTEST)
        self.player.rushing = False

    def action_end(self) -> None:
        self.player.paused, self.player.rushing = False, True
        self.state.cursor = None

    def action_zoom(self) -> None:
        self.state.next_zoom()

    def action_move(self, direction: int) -> None:
        # One period at a time, unless that would take minutes to cross the screen.
        self.state.choose(self.state.index + direction * max(len(self.state.window) // 168, 1))

    def action_leap(self, direction: int) -> None:
        if self.state.tab == "site":
            self._keys.select(direction * self._keys.page_length)
        else:
            self.state.choose(self.state.index + direction * (len(self.state.window) // 2))

    def action_choose(self, index: int) -> None:
        self.state.choose(index)

    def action_escape(self) -> None:
        if self.state.tab == "site" and self._search.display:
            self._end_search()
        elif self.state.cursor is not None:
            self.state.cursor = None
        else:
            self.state.key = SITE

    def action_level(self) -> None:
        self.state.next_level()

    def action_swap(self) -> None:
        self.state.overall_leads = not self.state.overall_leads

    def action_show(self, tab: str) -> None:
        self.view.display = False
        self.state.tab = tab
        self.view.display = True

    def action_turn(self, tabs: int) -> None:
        self.action_show(TABS[(TABS.index(self.state.tab) + tabs) % len(TABS)])

    def action_select(self, rows: int) -> None:
        if self.state.tab == "alerts":
            self._incidents.select(rows)
        elif self.state.tab == "site":
            self._keys.select(rows)

    def action_open(self) -> None:
        if self.state.tab == "alerts" and (shown := self._incidents.chosen):
            self.state.choose(self.state.history.index_at(shown.start))
            self.action_show("live")
        elif self.state.tab == "site" and (row := self._keys.chosen):
            self.state.key = row.key
            self._end_search()
            self.action_show("live")

    def action_sort(self, columns: int) -> None:
        if self.state.tab == "site":
            self._keys.sort_by_next(columns)

    def action_search(self) -> None:
        if self.focused is self._search:
            raise SkipAction  # the slash is part of a path
        if len(self.screen_stack) == 1:
            self.action_show("site")
            self._search.display = True
            self.set_focus(self._search)

    def on_input_changed(self, event: Input.Changed) -> None:
        self._keys.search(event.value)

    async def on_input_submitted(self) -> None:
        await self.run_action("open")

    def _end_search(self) -> None:
        self._search.display, self._search.value = False, ""
        self.set_focus(None)

    def action_mute(self) -> None:
        if self.player.live:
            self.push_screen(MuteSheet(self.state.planned is not None, self.player.plans.append))

    def action_switch_theme(self) -> None:
        self.theme = (self._light if self.current_theme.dark else self._dark).name

    def action_help(self) -> None:
        self.push_screen(help_sheet())

    def action_notes(self) -> None:
        self.push_screen(notes_sheet(self._remarks))
