import re

import pytest
from scipy import stats

from feeds.periods import DAY, HOUR
from feeds.simulator.traffic import Incident, Simulator
from monitor import Gamma
from monitor.remarks import Remarks
from monitor.tui.charts.timeline_chart import Timeline
from monitor.tui.themes import DARK
from tests.monitor.tui.harness import Followed, Recorded, dashboard, hourly, pipeline_of, until, whole_site

PLAIN = 70, 20  # too short for large type, so the figures can be read as text
TEXTBOOK = {"prior": Gamma.exponential(scale=0.05), "model": "steady"}


def timeline_rows(screen):
    chart = screen.app.view.query_one(Timeline)
    return [chart.render_line(y).text for y in range(chart.size.height)]


def is_dots(letter):
    return "⠁" <= letter <= "⣿"


async def test_the_figures_are_those_of_the_exact_posterior_at_the_level_chosen():
    async with dashboard(pipeline_of(Recorded(hourly([1] * 30 + [0] * 70)), **TEXTBOOK), PLAIN) as screen:
        assert re.search(
            r"posterior mean +0.258 .*\n.*95% credible interval +0.176 to 0.357 .*\n.*MAP +0.250", screen.text
        )
        low, high = stats.gamma(31, scale=1 / 120).interval(0.99)
        assert f"99% credible interval  {low:.3f} to {high:.3f}" in await screen.press("i")


async def test_an_ordinary_terminal_has_large_figures_both_charts_and_every_main_key():
    async with dashboard(Simulator(seed=1, hours=400), (80, 24)) as screen:
        lines = screen.text.splitlines()
        assert all("━" in line or "┃" in line for line in (lines[4], lines[6]))
        assert re.search("posterior mean +95% credible interval +MAP", lines[7])
        assert "Visits an hour · week" in screen.text
        assert "◆ mean ◇ MAP" in screen.text
        assert re.search(r"Hours seen +400", screen.text)
        for word in ("pause", "step", "speed", "end", "zoom", "time", "level", "swap", "help", "quit"):
            assert word in lines[-1]


async def test_a_key_swaps_which_rate_leads():
    async with dashboard(Recorded(hourly([100] * 50 + [300] * 50)), PLAIN) as screen:
        assert "Rate now, in visits an hour" in screen.text
        text = await screen.press("o")
        assert "Overall rate, in visits an hour" in text
        assert re.search("posterior mean +200 ", text)


async def test_the_simulator_shows_its_true_rate_and_a_log_counts_page_views():
    async with dashboard(Simulator(rate=5, seed=1, hours=20)) as screen:
        assert "true rate 5.00" in screen.text
    async with dashboard(whole_site(3)) as screen:
        assert "Page views an hour" in screen.text
        assert "visits" not in screen.text


async def test_todays_total_is_set_against_the_usual_one():
    async with dashboard(Recorded(hourly([100] * 504 + [110] * 10)), (80, 24)) as screen:
        usual, share = re.search(r"today 1,100, usual 1,(\d+) \(\+(\d+)%\)", screen.text).groups()
        assert (int(usual), int(share)) == (pytest.approx(0, abs=20), pytest.approx(10, abs=2))
        assert "that day 990," in await screen.press("left")


async def test_the_status_goes_from_waiting_through_learning_to_normal_and_blind():
    feed, counts = Followed(hour=3.1), [hour.count for hour in Simulator(seed=1, hours=500)]
    async with dashboard(feed, speed=None) as screen:
        assert "WAITING" in screen.text
        feed.send(hourly(counts[:3]))
        await screen.shows("LEARNING")
    feed = Followed(hour=500 + 12 / 3600)
    async with dashboard(feed, speed=None) as screen:
        feed.send(hourly(counts))
        await screen.shows("newest data 12 seconds ago")
        await screen.shows(f"NORMAL  {counts[-1]:,} visits, expected")
    feed = Followed(hour=600)
    async with dashboard(feed, speed=None) as screen:
        feed.send(hourly(counts))
        await screen.shows("BLIND  Nothing can be said about now: the source is stale")
        assert "Rate then" in screen.text


async def test_the_running_hour_is_set_against_what_was_expected_by_now_and_is_no_drop():
    feed = Followed(hour=50.25)
    async with dashboard(pipeline_of(feed, model="steady"), speed=None) as screen:
        feed.send(hourly([600] * 50 + [150], last_hours=0.25))
        low, high = stats.nbinom(30_001, 50 / 50.25).interval(0.95)
        await screen.shows(f"150 visits so far, expected {low:.0f} to {high:.0f} by now")
        (row,) = [row for row in timeline_rows(screen) if "○" in row]
        assert sum(map(is_dots, row)) > 50


async def test_a_late_line_corrects_the_count_shown_of_the_site_and_of_a_key():
    feed = Followed(hour=2)
    async with dashboard(feed, speed=None) as screen:
        feed.send(hourly({"a": [30, 31], "b": [10, 19]}))
        await screen.shows("50 visits")
        await screen.press("6", "down", "enter")
        await screen.shows("a · 31 visits")
        feed.send(hourly({"a": [38], "b": [19]}, first=1))
        await screen.shows("a · 38 visits")
        await screen.press("escape")
        await screen.shows("57 visits")


async def test_a_key_plans_maintenance_and_ends_it():
    feed = Followed(hour=30.5)
    pipeline = pipeline_of(feed)
    async with dashboard(pipeline, speed=None) as screen:
        feed.send(hourly([100] * 30 + [50], last_hours=0.5))
        await screen.shows("50 visits so far")
        assert "Maintenance, for 2 hours" in await screen.press("m")
        await screen.press("2")
        await screen.shows("PLANNED  Maintenance, until 2026-03-03 08:30")
        assert "◷" in timeline_rows(screen)[0]
        feed.hour += 1 / 60
        await screen.press("m", "0")
        await screen.shows("50 visits so far")
    assert [(each.end - each.start, each.maintenance) for each in pipeline.planned] == [(60, True)]


async def test_unknown_hours_are_a_gap_and_not_a_zero():
    async with dashboard(Recorded(hourly([100] * 50 + [None] * 40 + [100] * 50))) as screen:
        rows = timeline_rows(screen)
        drawn = "".join("x" if any(map(is_dots, column)) else " " for column in zip(*rows, strict=True))
        assert len(re.search("x( +)x", drawn)[1]) == pytest.approx(40 / 160 * len(drawn), abs=4)
        assert not any(map(is_dots, rows[-2]))
        assert "Tue 3 Mar" in rows[-1]
        await screen.app.run_action("choose(60)")
        assert "There is no count for Wed 2026-03-04 12:00" in await screen.shows("UNKNOWN")


async def test_the_vast_default_prior_does_not_set_the_scale():
    async with dashboard(Recorded(hourly([None, 7, 9]))) as screen:
        assert 8 <= max(float(row[:5]) for row in timeline_rows(screen)[:-1] if row[:5].strip()) <= 20
        assert not re.search(r"\d,\d{3},\d{3}", await screen.press("left") + await screen.press("left"))


async def test_moving_through_time_shows_that_hours_numbers():
    async with dashboard(Recorded(hourly(range(1000, 1400)))) as screen:
        assert "1,397 visits" in await screen.press("left", "left")
        assert "─ Wed 2026-03-18 13:00 ─" in screen.text
        assert "1,313 visits" in await screen.press("pageup")
        assert screen.state.window == range(313 - 84, 313 + 84)
        assert "1,000 visits" in await screen.press("home", "left")
        assert "3 Mar" in timeline_rows(screen)[-1]
        assert "1,399 visits" in await screen.press("escape")
        await screen.pilot.click(screen.app.view.query_one(Timeline), offset=(9, 3))
        await until(lambda: screen.state.cursor in (232, 233, 234))


@pytest.mark.parametrize(
    ("period", "zooms"),
    [(HOUR, ["week", "all", "day"]), (HOUR / 12, ["week", "all", "day"]), (DAY, ["year", "all", "month"])],
)
async def test_the_zooms_suit_the_period(period, zooms):
    async with dashboard(Simulator(seed=1, hours=300 * period / HOUR, period=period)) as screen:
        for zoom in zooms:
            assert re.search(rf"Visits (an hour|per 5 minutes|a day) · {zoom}", screen.text)
            await screen.press("z")


async def test_an_outage_has_a_word_and_a_mark():
    async with dashboard(Simulator(seed=1, hours=504, incidents=[Incident(500, 9, 0)])) as screen:
        assert screen.status.startswith("■ SILENCE")
        assert "■" in timeline_rows(screen)[0]


async def test_late_in_a_good_hour_an_outage_brings_the_figures_down_and_the_minutes_show_it():
    site = whole_site(400, Incident(398.7, 1, kind="failing"))
    async with dashboard(site, PLAIN, speed=1e-6, head_start=399) as screen:
        await screen.shows("Rate while failing")
        await until(lambda: len(screen.state.history) == 399)
        assert screen.state.history[398].count > 150
        assert float(re.search(r"posterior mean +([\d.]+)", screen.text)[1]) < 15
        await screen.pilot.resize_terminal(140, 40)
        text = await screen.press("z", "z", "z")
        assert "Page views a minute" in text
        assert "visitors who met a failure" in text
        foot = screen.app.view.query_one(Timeline)._strips[-2]
        assert sum(len(cells.text) for cells in foot if cells.style.color.triplet.hex == DARK.error) in range(12, 24)
        assert "14:30" in timeline_rows(screen)[-1]
        assert "Page views an hour · day" in await screen.press("home")


async def test_a_spike_runs_off_the_top_with_its_height_and_leaves_the_week_its_shape():
    async with dashboard(Recorded(hourly([100, 200] * 200 + [50_000] + [100, 200] * 20))) as screen:
        rows = timeline_rows(screen)
        assert "↑50k" in rows[0]
        assert 200 <= max(float(row[:5]) for row in rows[:-1] if row[:5].strip()) <= 400


async def test_titles_notes_and_errors_stay_text():
    feed, remarks, error = Followed(hour=2), Remarks(), ValueError("line 3: [/red] \x07")
    async with dashboard(feed, remarks=remarks, failures=[error], speed=None, title="[b]a[/b]\x1b[2J") as screen:
        remarks.progress(1, 4)
        await screen.shows("25%")
        remarks.progress(4, 4)
        remarks.note("skipped [@click=quit]x\n")
        await screen.shows(r"skipped [@click=quit]x\n")
        feed.send(hourly([41, 42]))
        feed.send(error)
        await screen.shows(r"Reading stopped: line 3: [/red] \x07")
        assert "42 visits" in screen.text
        assert r"[b]a[/b]\x1b[2J" in screen.text
        assert re.search(r"Notes.*\n.*skipped \[@click=quit\]x", await screen.press("n"))


async def test_help_lists_the_keys_and_the_theme_switches():
    async with dashboard(Recorded(hourly([1, 2]))) as screen:
        assert "Switch between dark and light" in await screen.press("question_mark")
        assert "Switch between" not in await screen.press("escape", "t")
        assert not screen.app.current_theme.dark
        paper = next(iter(screen.app.view.query_one(Timeline).render_line(0))).style.bgcolor
        assert min(paper.triplet) > 200


async def test_a_second_with_no_news_redraws_no_chart(monkeypatch):
    feed, drawn = Followed(hour=9.5), []
    async with dashboard(feed, speed=None) as screen:
        feed.send(hourly([5] * 9 + [2], last_hours=0.5))
        await screen.shows("2 visits so far")
        monkeypatch.setattr(Timeline, "draw", drawn.append)
        feed.hour += 7 / 3600
        await screen.shows("7 seconds ago")
        assert not drawn


async def test_a_past_hour_that_failed_in_part_claims_no_rate_while_failing():
    async with dashboard(whole_site(150, Incident(30.5, 0.6, kind="failing"))) as screen:
        await screen.press("4", "enter")
        text = await screen.shows("Rate then")
        assert "Rate while" not in text and "FAILING" in screen.status
