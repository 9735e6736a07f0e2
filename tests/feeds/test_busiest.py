"""A site with more pages than a period keeps."""

import re

import numpy as np
import pytest

from feeds import Controls, Sources
from feeds.batch import UNKNOWN
from monitor.breakdown import breakdown
from monitor.pipeline import Pipeline
from tests.support import HOUR, START, log_line, output_of

WEEK, PAGES, LAUNCH = 168, 400, 399


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Two weeks in which nothing changes, but that one quiet page takes off. Returns the log and each page's counts."""
    rates = np.tile(30 / np.arange(1, PAGES + 1) + 0.3, (2 * WEEK, 1))
    rates[WEEK + 50 :, LAUNCH] = 40
    counts = np.random.default_rng(1).poisson(rates)
    lines = (
        log_line(START + HOUR * (hour + place / row.sum()), f"/p{page}", f"2001:db8::{hour:x}:{place:x}")
        for hour, row in enumerate(counts)
        for place, page in enumerate(np.repeat(np.arange(PAGES), row))
    )
    log = tmp_path_factory.mktemp("many") / "access.log"
    log.write_text("".join(lines))
    return log, counts


def test_what_was_not_kept_is_bounded_and_never_passes_for_a_change(site):
    log, counts = site
    controls = Controls(whole_site=True)
    pipeline = Pipeline(Sources(log, controls=controls), controls=controls)
    pipeline.kept_periods = None
    list(pipeline.events(steps=False))
    rows = [row for row in breakdown(pipeline.table, range(WEEK, 2 * WEEK), range(WEEK)) if row.dimension == "page"]
    for row in rows:
        own = counts[:, int(row.name[2:])]
        assert row.total <= own[WEEK:].sum() <= 1.02 * row.total + row.left_out
        assert row.earlier <= own[:WEEK].sum() <= 1.02 * row.earlier + row.left_out_earlier
    assert [row.name for row in rows if row.changed] == [f"/p{LAUNCH}"]
    assert not any(row.is_rough for row in rows[:1] + rows[2:8]) and rows[-1].is_rough
    for row in rows[::40]:
        series = pipeline.table.series("pages", row.key)
        assert (series == counts[:, int(row.name[2:])])[series != UNKNOWN].all()


def test_a_report_names_only_the_page_that_changed(site):
    log, counts = site
    text = output_of("report", log)
    changing = text.split("## Fastest changing")[1].split("##")[0].replace(",", "")
    [(name, *bounds, change)] = re.findall(r"\| (/\S+) \| (\d+) to (\d+) \| (\d+)(?: to \d+)? \| (\w+)", changing)
    assert (name, change, changing.count("| /")) == (f"/p{LAUNCH}", "rose", 1)
    assert int(bounds[0]) <= counts[:WEEK, LAUNCH].sum() <= int(bounds[1])
    assert f"| /p0 | {counts[WEEK:, 0].sum():,} |" in text
