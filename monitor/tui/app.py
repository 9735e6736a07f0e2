"""The dashboard's app: it lays out the tabs, answers the keys, and passes the player's updates to its state."""

import gc
import sys
from datetime import timedelta
from typing import ClassVar

from textual import events
from textual.actions import SkipAction
from textual.app import App, ComposeResult
from textual.binding import BindingType
from textual.content import Content
from textual.message import Message
from textual.screen import Screen
from textual.widgets import Input, Static

from feeds.batch import SITE
from monitor.formatting import printable
from monitor.pipeline import Pipeline
from monitor.remarks import Remarks
from monitor.tui.bars import KeysBar, StatusBar, TabBar, TitleBar
from monitor.tui.dashboard_state import DashboardState
from monitor.tui.overview import Focus
from monitor.tui.panel import Panel
from monitor.tui.player import Player
from monitor.tui.sheets import MuteSheet, help_sheet, notes_sheet
from monitor.tui.shortcuts import TABS, bindings
from monitor.tui.themes import DARK, DARK_256, LIGHT, LIGHT_256
from monitor.tui.views.alerts_tab import AlertsView
from monitor.tui.views.fit_tab import FitView
from monitor.tui.views.live_tab import LiveView
from monitor.tui.views.posterior_tab import PosteriorView
from monitor.tui.views.site_tab import SiteView
from monitor.tui.views.view import View
from monitor.tui.views.week_tab import WeekView

_VIEWS = LiveView, PosteriorView, FitView, AlertsView, WeekView, SiteView
_POLL_SECONDS = 0.25
_SLOWEST, _FASTEST = 0.25, 4096.0
_PERIODS_PER_FREEZE = 2000


def run_dashboard(
    pipeline: Pipeline,
    remarks: Remarks,
    *,
    title: str,
    level: float,
    speed: float | None,
    head_start: int = 0,
) -> None:
    """Show the pipeline until the user quits or `pipeline.stop` is set, then raise the feed's error if it had one.

    `speed` is in periods a second, or None when live. The first `head_start` periods are taken at once.
    """
    app = Dashboard(pipeline, remarks, title=title, level=level, speed=speed, head_start=head_start)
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


class UpdateReady(Message):
    pass


class Board(Screen[None], inherit_bindings=False):
    """A screen without Textual's own keys, so that Tab and Ctrl-C reach the app."""


class Dashboard(App[None]):
    CSS_PATH = "dashboard.tcss"
    BINDINGS: ClassVar[list[BindingType]] = bindings()
    AUTO_FOCUS = None
    ENABLE_COMMAND_PALETTE = False
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (70, "-medium"), (130, "-wide"), (180, "-widest")]  # noqa: RUF012
    VERTICAL_BREAKPOINTS = [(0, "-short"), (21, "-middling"), (36, "-tall")]  # noqa: RUF012

    def __init__(
        self,
        pipeline: Pipeline,
        remarks: Remarks,
        *,
        title: str,
        level: float,
        speed: float | None,
        head_start: int = 0,
    ) -> None:
        super().__init__()
        self.player = Player(pipeline, level, speed, head_start)
        self.state = DashboardState(self.player.latest[0])
        self._stop, self._remarks = pipeline.stop, remarks
        self._tab_bar = TabBar(self.state, self.player, remarks, TABS)
        self._bars = TitleBar(self.state, self.player, title), self._tab_bar, StatusBar(self.state, self.player)
        self._frozen_at = -1, False
        self._failure = Static(id="failure")
        self._views = {name: view(self.state, name) for name, view in zip(TABS, _VIEWS, strict=True)}
        self._dark, self._light = (DARK, LIGHT) if self.console.color_system == "truecolor" else (DARK_256, LIGHT_256)
        self.register_theme(self._dark)
        self.register_theme(self._light)
        self.theme = self._dark.name

    @property
    def view(self) -> View:
        return self._views[self._tab_bar.current]

    def get_default_screen(self) -> Board:
        return Board(id="_default")

    def compose(self) -> ComposeResult:
        self.view.display = True
        yield from (*self._bars, self._failure, self.view, KeysBar(self.state, self.player))

    async def on_ready(self) -> None:
        await self.mount_all(view for view in self._views.values() if view is not self.view)  # after the first frame
        self.player.start(wake=lambda: self.post_message(UpdateReady()))
        self.set_interval(_POLL_SECONDS, self._poll)

    def on_unmount(self) -> None:
        gc.unfreeze()

    def on_update_ready(self) -> None:
        if not (self.player.live and self.player.paused):
            self.state.absorb(*self.player.latest)
        if (error := self.player.error) and not self._failure.display:
            words = printable(str(error) or type(error).__name__)
            self._failure.update(Content.assemble(("✗ Reading stopped: ", "bold $error"), words))
            self._failure.display = True
        self.sync()
        self.call_after_refresh(self._after_frame)

    def _after_frame(self) -> None:
        # What has been read is never garbage, and a collection that walks years or keys would hold up the screen.
        progress = len(self.state.history) // _PERIODS_PER_FREEZE, self.state.status.newest is not None
        if progress > self._frozen_at:
            self._frozen_at = progress
            gc.collect(1)
            gc.freeze()
        self.player.drawn.set()

    def sync(self) -> None:
        """Bring what is in sight up to date with the state."""
        state, lists_keys = self.state, isinstance(self.view, SiteView)
        until = state.history[state.cursor].end if lists_keys and state.cursor is not None else None
        self.player.focus = Focus(state.key, lists_keys, until)
        for panel in (*self._bars, *self.view.walk_children(Panel)):
            panel.sync()

    def _poll(self) -> None:
        """A flag and the remarks cannot wake the screen themselves."""
        if self._stop.is_set():
            self.exit()
        self._tab_bar.sync()

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.Key | events.MouseDown):
            self.player.give_way()
        await super().on_event(event)

    def action_pause(self) -> None:
        self.player.paused, self.player.rushing = not self.player.paused, False
        self._catch_up()

    def action_step(self) -> None:
        if not self.player.live:
            self.player.paused, self.player.rushing = True, False
            self.player.steps += 1
            self.state.cursor = None
            self.sync()

    def action_speed(self, factor: float) -> None:
        if not self.player.live:
            self.player.speed = min(max(self.player.speed * factor, _SLOWEST), _FASTEST)
            self.player.rushing = False
            self.sync()

    def action_end(self) -> None:
        self.player.paused, self.player.rushing = False, True
        self.state.cursor = None
        self._catch_up()

    def _catch_up(self) -> None:
        """Show what a frozen view has missed."""
        if not self.player.paused:
            self.state.absorb(*self.player.latest)
        self.sync()

    def action_zoom(self) -> None:
        self.state.next_zoom()
        self.sync()

    def action_move(self, direction: int) -> None:
        # One period at a time, unless that would take minutes to cross the screen.
        self.action_choose(self.state.index + direction * max(len(self.state.window) // 168, 1))

    def action_leap(self, direction: int) -> None:
        if isinstance(self.view, SiteView):
            self.action_select(direction * max(self.view.size.height - 3, 1))
        else:
            self.action_choose(self.state.index + direction * (len(self.state.window) // 2))

    def action_choose(self, index: int) -> None:
        self.state.choose(index)
        self.sync()

    def action_latest(self) -> None:
        if not self.view.escape():
            if self.state.cursor is None:
                self.state.key = SITE
            self.state.cursor = None
        self.sync()

    def action_level(self) -> None:
        self.state.next_level()
        self.sync()

    def action_swap(self) -> None:
        self.state.overall_leads = not self.state.overall_leads
        self.sync()

    def action_show(self, tab: str) -> None:
        self.view.display = False
        self._tab_bar.current = tab
        self.view.display = True
        self.sync()

    def action_turn(self, tabs: int) -> None:
        self.action_show(TABS[(TABS.index(self._tab_bar.current) + tabs) % len(TABS)])

    def action_select(self, rows: int) -> None:
        self.view.select(rows)
        self.sync()

    async def action_open(self) -> None:
        await self.view.open()
        self.sync()

    def action_search(self) -> None:
        if isinstance(self.focused, Input):
            raise SkipAction  # the slash is part of a path
        if len(self.screen_stack) == 1:
            self.action_show("site")
            self.query_one(SiteView).search()

    def action_sort(self, columns: int) -> None:
        if isinstance(self.view, SiteView):
            self.view.sort(columns)

    def action_mute(self) -> None:
        if self.player.live:
            self.push_screen(MuteSheet(self.state.planned is not None), self._plan)

    def _plan(self, choice: tuple[timedelta, bool] | None) -> None:
        if choice:
            self.player.plans.append(choice)

    def action_switch_theme(self) -> None:
        self.theme = (self._light if self.current_theme.dark else self._dark).name
        self.sync()

    def action_help(self) -> None:
        self.push_screen(help_sheet())

    def action_notes(self) -> None:
        self.push_screen(notes_sheet(self._remarks))
