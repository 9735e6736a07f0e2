import re
from datetime import timedelta

import polars as pl
import pytest
from textual.widgets import DataTable

from feeds.periods import WEEK
from feeds.simulator.traffic import Incident, Simulator
from feeds.simulator.visits import AGENTS, visits
from monitor import Gamma
from tests.monitor.tui.harness import Recorded, dashboard, hourly, pipeline_of, until, whole_site

MARKUP = "/[bold]sale[/]\x1b"
SALE = Recorded(hourly({"/": [300] * 500, "/docs": [100] * 500, MARKUP: [10] * 490 + [60] * 10}))
FAILING = Incident(300.5, 2, kind="failing", where="/checkout")


async def test_the_posterior_tab_names_its_curves_on_a_small_screen():
    async with dashboard(Simulator(seed=1, hours=700), (80, 24)) as screen:
        chart, words = (await screen.press("2")).split("Prior × likelihood")
        assert {"prior", "likelihood", "posterior"} <= set(re.findall("[a-z]+", chart))
        assert "all but flat" in words


async def test_the_posterior_tab_derives_the_posterior_at_the_hour_chosen():
    async with dashboard(pipeline_of(Recorded(hourly([7, 4, 6, 3] * 8)), prior=Gamma(5, 1))) as screen:
        text = await screen.press("2")
        assert "Gamma(5, 1) · mean 5.00" in text
        assert "160 visits in 32 h · peak 5.00" in text
        assert "Gamma(165, 33) · ◆ mean 5.00 · ◇ MAP 4.97" in text
        assert "1: 5.33 at 2 h · 2: 5.00 at 8 h · 3: 5.00 at 16 h" in text
        assert "Gamma(12, 2)" in await screen.press("home")


@pytest.mark.parametrize(("rate", "verdict"), [(5, "A constant rate fits"), (None, "A constant rate does not fit")])
async def test_the_fit_tab_says_whether_a_constant_rate_fits(rate, verdict):
    counts = [hour.count for hour in Simulator(rate=rate, seed=1, hours=300)]
    async with dashboard(Recorded(hourly([*counts, 0], last_hours=0.1))) as screen:
        assert verdict in await screen.press("3")
        assert "300 whole periods" in screen.text


async def test_the_alert_list_jumps_to_the_incident_chosen():
    site = Simulator(seed=1, hours=900, incidents=[Incident(444, 3, 8), Incident(684, 4, 0)])
    async with dashboard(site) as screen:
        text = await screen.press("4")
        assert re.search(
            r"■ SILENCE +whole site +Mon 2026-02-02 12:00 +4 hours.*\n.*▲ SPIKE .* Fri 2026-01-23 12:00", text
        )
        text = await screen.press("down", "enter")
        assert "[1 Live]" in text
        assert screen.status.startswith(f"▲ SPIKE  {sum(hour.count for hour in list(site)[444:447]):,} visits")
        assert "─ Fri 2026-01-23 12:00 ─" in text


async def test_keys_typed_before_a_tab_is_drawn_reach_its_list():
    async with dashboard(Simulator(seed=1, hours=600, incidents=[Incident(444, 3, 8)])) as screen:
        for action in ("show('alerts')", "open"):
            await screen.app.run_action(action)
        assert screen.state.cursor == 444


async def test_the_week_tab_shows_when_the_site_is_busy():
    counts = [900 if hour % 24 == 15 else 100 for hour in range(4 * 168)]
    async with dashboard(Recorded(hourly(counts))) as screen:
        text = await screen.press("5")
        assert re.search(r"Busiest \w+ 15:00", text)
        rates = list(map(int, re.search(r"Wed((?: +\d+){24})", text)[1].split()))
        assert rates == pytest.approx(counts[:24], rel=0.3)


async def test_tabs_with_nothing_to_show_say_why():
    async with dashboard(Recorded(hourly([3, 4, 5], timeless=True))) as screen:
        assert "─ #3 ─" in screen.text
        assert "No incidents so far" in await screen.press("4")
        assert "These counts have no times" in await screen.press("tab")
        await screen.press("tab")
        await screen.shows("access logs, or counts with --by")


async def test_a_replay_tells_of_an_incident_only_what_was_known_by_then():
    pipeline = pipeline_of(whole_site(330, FAILING))
    async with dashboard(pipeline, (80, 24), speed=1e-6, head_start=300) as screen:
        await until(lambda: len(screen.state.history) == 300)
        assert "No incidents so far" in await screen.press("4")
        await screen.press("s", "s")
        await until(lambda: len(screen.state.history) == 302)
        (incident,) = pipeline.log
        assert not incident.is_open
        assert screen.status.startswith("✗ FAILING  /checkout has been failing since 12:")
        assert re.search(r"FAILING +/checkout +Sat 2026-01-17 12:\d\d +ongoing", await screen.shows("ongoing"))
        assert not re.search("ended|Cost|14:[1-5]", screen.text)
        await screen.press("6")
        assert "✗ /checkout" in (await screen.shows("Whole site")).splitlines()[5]
        await screen.press("4", "e")
        text = await screen.shows("■ end")
        assert f"began {incident.start:%H:%M} · raised {incident.raised:%H:%M} · ended {incident.end:%H:%M}" in text
        assert re.search(
            rf"Cost +Lost about {incident.lost:.0f} page views.*\n.*{incident.statuses[500]} got 500", text
        )
        assert "/checkout · Page views a minute" in text
        assert "NORMAL" in screen.status


async def test_counts_with_no_time_have_incidents_too():
    async with dashboard(Recorded(hourly([100] * 400 + [0] * 4 + [100] * 9, timeless=True))) as screen:
        assert re.search(r"SILENCE +whole site +#401 +4 hours", await screen.press("4"))


def names(screen):
    table = screen.app.view.query_one(DataTable)
    return [table.get_row_at(row)[1].plain.strip() for row in range(table.row_count)]


async def test_the_site_tab_sorts_and_searches_and_names_stay_text():
    async with dashboard(SALE) as screen:
        await screen.press("6")
        sale = r"/[bold]sale[/]\x1b"
        assert re.search(r"▲ SPIKE .* 740 +30.9 .*▲ ×3.*\n.*Whole site +10,340", await screen.shows("4 rows"))
        assert names(screen) == [sale, "Whole site", "/", "/docs"]
        await screen.press("r")
        assert names(screen) == ["/docs", "/", "Whole site", sale]
        assert "Change▾" in await screen.press("c", "c", "c")
        assert names(screen)[0] == sale
        await screen.pilot.click(screen.app.view.query_one(DataTable), offset=(14, 0))
        await screen.shows("Name▾")
        await screen.press("slash", "slash", "D")
        assert names(screen) == ["/docs"]
        assert "Nothing has that name" in await screen.press("q")
        await screen.press("escape")
        assert len(names(screen)) == 4
        await screen.pilot.click(screen.app.view.query_one(DataTable), offset=(14, 4))
        await screen.press("enter")
        await screen.shows("/docs · Rate now")


async def test_a_machine_can_lead_every_tab_and_keeps_up_with_the_replay():
    async with dashboard(whole_site(100), speed=1e-6, head_start=60) as screen:
        await until(lambda: len(screen.state.history) == 60)
        await screen.press("6")
        await screen.shows("Googlebot")
        await screen.press("slash", *"google", "enter")
        await screen.shows("Googlebot · Rate now, in machine requests an hour")
        for tab, title in {"2": "One constant rate", "3": "How often", "5": "The usual week"}.items():
            assert f"Googlebot · {title}" in await screen.press(tab)
        await screen.press("e")
        await screen.shows("■ end")
        requests = pl.concat(each.requests for each in visits(whole_site(100).simulator, 1))
        own = requests.filter(pl.col("agent") == list(AGENTS.values()).index("Googlebot"))
        assert screen.state.totals_at(99) == (len(own), pytest.approx(100))
        await screen.press("1", "escape")
        await screen.shows("─ Rate now, in page views an hour")


async def test_a_new_key_begins_when_it_was_first_seen_and_the_status_stays_the_sites():
    async with dashboard(Recorded(hourly({"old": [100] * 400, "new": [0] * 397 + [5] * 3}))) as screen:
        await screen.press("6")
        await screen.shows("3 rows")
        await screen.press("slash", *"new", "enter")
        assert re.search("Hours seen +3 ", await screen.shows("new · Rate now"))
        assert screen.status.startswith("✓ NORMAL")


async def test_every_one_of_many_keys_can_be_reached():
    async with dashboard(Recorded(hourly({f"tenant {n}": [n, n] for n in range(1, 301)})), (80, 24)) as screen:
        await screen.press("6")
        await screen.shows("301 rows")
        await screen.app.run_action("select(290)")
        await screen.press("pagedown")
        assert names(screen)[-1] == "tenant 1"
        await screen.press("enter")
        await screen.shows("tenant 1 · Rate now")


SITES = {
    "empty": Recorded(),
    "all unknown": Recorded(hourly([None] * 5)),
    "all zero": Recorded(hourly([0] * 200)),
    "one minute": Recorded(hourly([1], last_hours=1 / 60)),
    "no times": Recorded(hourly([3, None, 10**12, 0] * 60, timeless=True)),
    "tiny": Simulator(rate=0.01, seed=1, hours=500),
    "huge": Simulator(rate=1e12, seed=1, hours=300),
    "minutes": Simulator(seed=1, hours=30, period=timedelta(minutes=1)),
    "weeks": Simulator(seed=1, hours=168 * 400, period=WEEK),
    "keys": SALE,
    "log": whole_site(303, FAILING),
}


@pytest.mark.parametrize("name", SITES)
@pytest.mark.filterwarnings("error::RuntimeWarning")
async def test_every_tab_can_be_drawn_for_any_site_at_any_size(name):
    async with dashboard(SITES[name]) as screen:
        app = screen.app
        for size, change in [((80, 24), "zoom"), ((24, 12), "level"), ((3, 2), "swap")]:
            await screen.pilot.resize_terminal(*size)
            await app.run_action(change)
            for _ in range(6):
                await app.run_action("turn(1)")
                await screen.pilot.pause(0)
                assert not re.search(r"\b(nan|inf)\b", screen.text)
            await app.run_action("leap(-1)")
