import asyncio
import signal
import sys
import threading
import time
from pathlib import Path

from feeds.simulator.traffic import Simulator
from monitor.tui.dashboard_state import DashboardState
from monitor.tui.player import Player
from tests.benchmarks.harness import VISITMON
from tests.monitor.tui.harness import Followed, dashboard, hourly, pipeline_of, until
from tests.monitor.tui.terminal import Terminal


async def test_the_head_start_comes_at_once_and_then_a_step_takes_one_period():
    pipeline = pipeline_of(Simulator(seed=1))
    async with dashboard(pipeline, speed=0.01, head_start=100) as screen:
        await until(lambda: len(screen.state.history) == 100)
        assert "paused" in await screen.press("s", "s")
        await until(lambda: len(screen.state.history) == 102)
        await asyncio.sleep(0.2)
        assert len(screen.state.history) == pipeline.shown == 102


async def test_the_speed_can_be_changed_and_is_never_exceeded():
    began = time.monotonic()
    async with dashboard(Simulator(seed=1), speed=10.0, head_start=0) as screen:
        assert "20 a second" in await screen.press("plus")
        await until(lambda: len(screen.state.history) >= 15)
        assert len(screen.state.history) <= 3 + 20 * (time.monotonic() - began)
        assert "5 a second" in await screen.press("minus", "minus")


async def test_a_jump_reaches_the_end():
    async with dashboard(Simulator(seed=1, hours=900), speed=1.0, head_start=0) as screen:
        await screen.press("e")
        assert "900" in await screen.shows("■ end")


async def test_a_jump_with_no_end_can_be_paused():
    pipeline = pipeline_of(Simulator(seed=1))
    async with dashboard(pipeline, speed=1.0, head_start=0) as screen:
        screen.app.action_end()
        await until(lambda: len(screen.state.history) > 500)
        screen.app.action_pause()
        await asyncio.sleep(0.1)
        hours = pipeline.shown
        await asyncio.sleep(0.3)
        await until(lambda: len(screen.state.history) == pipeline.shown == hours, patience=5)


async def test_pausing_a_live_watch_freezes_the_view_but_not_the_pipeline():
    feed = Followed(hour=4)
    pipeline = pipeline_of(feed)
    async with dashboard(pipeline, speed=None) as screen:
        feed.send(hourly([10, 10, 11]))
        await screen.shows("11 visits")
        await screen.press("space")
        feed.send(hourly([44], first=3))
        await until(lambda: pipeline.shown == 4)
        assert "11 visits" in await screen.shows("view frozen")
        await screen.press("space")
        await screen.shows("44 visits")
        assert len(screen.state.history) == 4


async def test_a_screen_that_never_draws_holds_up_a_replay_but_not_a_live_pipeline():
    replay = pipeline_of(Simulator(seed=1))
    live = pipeline_of(Simulator(seed=1, hours=600))
    players = Player(replay, 0.95, speed=1e6), Player(live, 0.95, speed=None)
    for player in players:
        player.start(wake=lambda: None)
    await until(lambda: players[1].finished)
    assert replay.shown == 1
    state = DashboardState(players[1].latest[0])
    assert len(state.history) == 600
    for player in players:
        player.close()
    assert "player" not in [thread.name for thread in threading.enumerate()]


async def test_quitting_lets_a_live_feed_flush():
    pipeline = pipeline_of(Followed(hour=0.5, last=hourly([7], last_hours=0.5)))
    async with dashboard(pipeline, speed=None) as screen:
        await screen.press("q")
    assert pipeline.status.latest.count == 7


def test_q_ctrl_c_and_sigterm_each_end_the_command_and_restore_the_terminal():
    for keys in ("q", "\x03", ""):
        with Terminal(VISITMON, "--rate", 5) as terminal:
            terminal.seconds_until("posterior mean")
            assert not terminal.echoes
            if not keys:
                terminal.process.send_signal(signal.SIGTERM)
            assert terminal.exit_code(keys) == 0
            assert terminal.echoes


FAILING = """
import sys
sys.path.insert(0, sys.argv[1])
from tests.monitor.tui.harness import Followed, Remarks, pipeline_of
from monitor.tui.app import run_dashboard

feed = Followed()
feed.send(OSError("the disk is gone"))
try:
    run_dashboard(pipeline_of(feed), Remarks(), title="site", level=0.95, speed=None)
except OSError as error:
    sys.exit(f"raised: {error}")
"""


def test_a_feeds_error_is_shown_and_then_raised_once_the_terminal_is_restored():
    with Terminal(sys.executable, "-c", FAILING, Path(__file__).parents[3]) as terminal:
        terminal.seconds_until("the disk is gone")
        assert terminal.exit_code("q") == 1
        assert terminal.output.rindex(b"raised: the disk is gone") > terminal.output.rindex(b"\x1b[?1049l")


async def test_a_replay_goes_on_behind_the_help():
    async with dashboard(Simulator(seed=1, hours=60), speed=200.0, head_start=0) as screen:
        await screen.press("question_mark")
        await until(lambda: len(screen.state.history) == 60)
        await screen.press("escape")
        assert "Wed 2026-01-07 11:00" in await screen.shows("■ end")
