import html
import json
import re
import shutil
from datetime import timedelta
from html.parser import HTMLParser

import pytest
from markdown_it import MarkdownIt

from feeds.simulator.traffic import Incident, Simulator
from tests.support import HOUR, ROOT, START, log_line, output_of, refusal_of, rows_of, visitmon, write_counts
from tests.webhook import webhook

HOSTILE = "<img src=x onerror=alert(1)>|[a](http://b.example) *c* `d` _e_ @everyone &amp; {{7*7}}"


class Page(HTMLParser):
    def __init__(self, markup):
        super().__init__()
        self.tags, self.cells, self.text = [], [], ""
        self.feed(markup)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data
        self.cells += [data] * (self.lasttag == "td")


def hourly(folder, hours=672, **options):
    counts = [hour.count for hour in Simulator(hours=hours, seed=1, **options)]
    return write_counts(folder / "visits.csv", counts), counts


def incidents_of(*source):
    return [json.loads(line) for line in output_of("incidents", *source, "--output", "jsonl").splitlines()]


def page_of(folder, *arguments):
    assert output_of("report", *arguments, "-o", folder / "report.html") == ""
    return Page((folder / "report.html").read_text(encoding="utf-8"))


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """A log of 16 days, with a failing checkout and a scraper in its last week, and the state file made of it."""
    log = tmp_path_factory.mktemp("shop") / "access.log"
    lines = output_of(
        "simulate", "--log", "--average", 120, "--hours", 384, "--seed", 1, "--incident", "failing:348:4:/checkout"
    )
    scraper = '203.0.113.77 - - [20/Jan/2026:23:{:02}:{:02} +0000] "GET /p/{} HTTP/1.1" 200 5 "-" "Greedy/1.0"\n'
    log.write_text(lines + "".join(scraper.format(n // 300, n // 5 % 60, n) for n in range(9000)))
    output_of("replay", log, "--state", log.with_name("site.db"))
    return log


def test_the_week_agrees_with_the_counts_and_the_incidents(shop):
    text = output_of("report", shop)
    week = sum(int(row["count"]) for row in rows_of("count", shop, "--since", "7d"))
    [failing] = [each for each in incidents_of(shop) if each["kind"] == "failing"]
    assert f"In 7 days, the site had {week:,} page views from about" in text
    assert failing["message"] in text and f"Lost about {failing['lost']:,.0f} page views" in text
    assert "| Greedy/1.0 | 9,000 |" in text and "| search.example.org |" in text
    assert re.findall("^## (.*)", text, re.MULTILINE) == [
        *("Timeline", "Incidents", "Busiest", "Fastest changing", "Failures"),
        *("Machines left out", "Next week", "The statistics"),
    ]


def test_a_state_file_alone_gives_the_same_report(shop):
    stored = output_of("report", "--state", shop.with_name("site.db"))
    assert stored.replace("site.db", "access.log") == output_of("report", shop)


def test_the_page_fetches_nothing_and_holds_no_address(shop, tmp_path):
    [flood] = [each for each in incidents_of(shop) if each["kind"] == "flood"]
    for arguments in (), ("--incident", flood["id"]):
        page = page_of(tmp_path, shop, *arguments)
        links = {value for _, attributes in page.tags for name, value in attributes.items() if name in ("src", "href")}
        assert links == {"data:,"} and not re.search(r"url\(|@import", page.text)
        assert "Greedy/1.0" in page.text and "203.0.113" not in page.text


def test_a_post_mortem_is_about_its_own_place(shop):
    source = "--state", shop.with_name("site.db")
    [failing] = [each for each in incidents_of(*source) if each["kind"] == "failing"]
    text = output_of("report", *source, "--incident", failing["id"])
    assert text.startswith("# Visitors got errors: /checkout") and "500 Internal Server Error" in text
    assert {row.split("/")[1].strip() for row in re.findall(r"^\| (/\S* )", text, re.MULTILINE)} == {"checkout"}
    assert failing["id"] in refusal_of("report", *source, "--incident", "nonsense")


@pytest.mark.parametrize(("factor", "is_real"), [(1.6, True), (0.6, True), (1.0, False)])
def test_only_a_real_change_is_called_one(tmp_path, factor, is_real):
    site, counts = hourly(tmp_path, incidents=[Incident(504, 168, factor)])
    text, change = output_of("report", site), 3 * sum(counts[504:]) / sum(counts[:504]) - 1
    size, way = re.search(r"traffic was (\d+)% (higher|lower) than in the 3 weeks before", text).groups()
    assert int(size) * (1 if way == "higher" else -1) == pytest.approx(100 * change, abs=1.5)
    assert ("That is a real change" in text) == is_real


def test_until_alone_gives_the_week_before_it_and_no_forecast(tmp_path):
    site, counts = hourly(tmp_path)
    text = output_of("report", site, "--until", "7d")
    assert f"had {sum(counts[336:504]):,} visits" in text and "Next week" not in text


def test_a_few_days_with_a_gap_claim_no_more_than_is_known(tmp_path):
    site = write_counts(tmp_path / "visits.csv", [10] * 30 + [None] * 12 + [10] * 30)
    page = page_of(tmp_path, site)
    for words in (
        "had 600 visits",
        "leaves out 12 hours",
        "too little earlier",
        "still being learned",
        "needs a whole week",
    ):
        assert words in page.text
    [bars] = [attributes["d"] for _, attributes in page.tags if attributes.get("class") == "bars" and "d" in attributes]
    assert bars.count("M") == 60
    assert ("path", {"class": "shading unknown", "d": "M41.67 0H58.33V100H41.67z"}) in page.tags


@pytest.mark.parametrize(
    ("content", "total"),
    [
        ("date,count\n" + "".join(f"{START + timedelta(days=day):%F},{100 + day}\n" for day in range(30)), "882"),
        ("date,count\n" + "".join(f"{START + timedelta(weeks=week):%F},{100 + week}\n" for week in range(9)), "108"),
        ("count\n" + "3\n" * 400, "1,200"),
        ("count\n" + "0\n" * 400, "0"),
        ("time,count\n2026-03-02 10:00,4\n2026-03-02 11:00,5\n", "9"),
    ],
    ids=["daily", "weekly", "no times", "zeros", "two hours"],
)
def test_any_count_file_has_a_report(tmp_path, content, total):
    (tmp_path / "visits.csv").write_text(content)
    page = page_of(tmp_path, tmp_path / "visits.csv")
    assert f"the site had {total} visits." in page.text and not re.search(r"\b(nan|inf)\b", page.text + str(page.tags))


def test_an_upgraded_state_file_claims_only_its_one_metric(tmp_path):
    state = shutil.copy(ROOT / "tests/monitor/store/version_1.db", tmp_path)
    total = sum(int(row["count"] or 0) for row in rows_of("count", "--state", state))
    text = output_of("report", "--state", state)
    assert f"had {total:,} visitors (counted anew each hour)." in text
    assert not re.search("Failures|Machines|page views", text)


def test_a_keys_name_stays_text_in_every_form(tmp_path):
    site = tmp_path / "tenants.csv"
    rows = (f"{START + hour * HOUR},{key},5\n" for hour in range(48) for key in (HOSTILE, "acme"))
    site.write_text("time,tenant,count\n" + "".join(rows))
    page = page_of(tmp_path, site, "--by", "tenant")
    with webhook() as server:
        printed = output_of("report", site, "--by", "tenant", "--notify", server.url)
    rendered = Page(MarkdownIt().enable("table").render(printed))
    assert HOSTILE in page.cells and HOSTILE in rendered.cells
    assert not {"img", "a", "em", "code"} & {tag for tag, _ in page.tags + rendered.tags}
    [sent] = server.delivered
    assert "480 visits" in sent["message"] and not re.search(r"@|<|\]\(", html.unescape(sent["message"]))


def test_a_command_gets_the_markdown_and_a_failure_is_an_error(tmp_path):
    site, _ = hourly(tmp_path, 48)
    printed = output_of("report", site, "--exec", "cat > sent.json", cwd=tmp_path)
    sent = json.loads((tmp_path / "sent.json").read_text())
    assert (sent["event"], sent["message"]) == ("report", printed)
    assert "could not deliver to command 1" in refusal_of("report", site, "--exec", "false")


def test_asking_for_a_file_pages_nobody(tmp_path, monkeypatch):
    site, _ = hourly(tmp_path, 48)
    with webhook() as server:
        monkeypatch.setenv("VISITMON_NOTIFY", server.url)
        page_of(tmp_path, site)
        assert not server.attempts
        assert visitmon("report", site).returncode == 0 and len(server.delivered) == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-o", "visits.csv"], "must end in .html or .md"),
        (["-o", "a.html", "--since", "2030-01-01"], "the data runs from 2026-03-02 00:00"),
        (["-o", "a.html", "--incident", "x"], "this data has none"),
        (["--incident", "x", "--since", "1d"], "cannot go with --since"),
    ],
)
def test_a_mistake_gets_one_clear_line_and_writes_nothing(tmp_path, arguments, message):
    site, _ = hourly(tmp_path, 48)
    assert message in refusal_of("report", site, *arguments, cwd=tmp_path)
    assert list(tmp_path.iterdir()) == [site]


def test_a_part_of_a_week_is_not_set_against_whole_ones(tmp_path):
    site = write_counts(tmp_path / "visits.csv", (([100] * 120 + [30] * 48) * 5)[:-48])
    assert "A part of a week cannot be compared" in output_of("report", site, "--every", "1w")


def test_a_level_that_changed_weeks_ago_is_not_called_unclear(tmp_path):
    site, _ = hourly(tmp_path, 840, incidents=[Incident(504, 336, 2.0)])
    text = output_of("report", site)
    assert re.search(r"traffic was (the same as|\d% \w+ than) in the week before|That is a real change", text)


def test_a_cost_says_when_it_reaches_outside_the_report(tmp_path):
    site, _ = hourly(tmp_path, incidents=[Incident(490, 20, 0.0)])
    assert "counting the part of it outside these dates" in output_of("report", site)


def test_a_section_too_quiet_to_be_kept_is_unknown_and_the_sites_traffic_does_not_pass_for_its_own(tmp_path):
    busy = [
        log_line(START + HOUR * (hour + view / 240), f"/p{view % 120}", f"2001:db8::{hour:x}:{view:x}")
        for hour in range(72)
        for view in range(240)
    ]
    failures = [log_line(START + HOUR * (60 + n / 60), "/quiet", f"198.51.100.{n}", status=500) for n in range(40)]
    (log := tmp_path / "access.log").write_text("".join(busy + failures))
    [failing] = [each for each in incidents_of(log) if each["kind"] == "failing"]
    page = page_of(tmp_path, log, "--incident", failing["id"])
    assert "Page views an hour, the whole site" in page.text and "Unknown" in page.text
    assert "500 Internal Server Error" in page.cells
