import json
import subprocess
import sys

import pytest

from feeds.simulator.traffic import Incident, Simulator
from tests.support import output_of, refusal_of, write_counts


@pytest.fixture
def site(tmp_path):
    return write_counts(tmp_path / "visits.csv", [hour.count for hour in Simulator(hours=100, seed=1)])


@pytest.mark.parametrize(("kind", "name", "start"), [("overview", "a.PNG", b"\x89PNG"), ("week", "a.pdf", b"%PDF")])
def test_the_file_name_chooses_the_format(site, kind, name, start):
    assert output_of("plot", site, "--kind", kind, "-o", name, cwd=site.parent) == ""
    assert site.with_name(name).read_bytes().startswith(start)


def test_a_stretch_of_stored_history_can_be_framed(site):
    state, figure = site.with_name("site.db"), site.with_name("day.svg")
    output_of("replay", site, "--state", state)
    output_of("plot", "--state", state, "--since", "2026-03-03", "--until", "2026-03-04", "-o", figure)
    assert "visits in 24 hours" in figure.read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-o", "visits.csv"], "must end in .png, .svg or .pdf"),
        (["-o", "nowhere/a.png"], "no folder"),
        (["-o", "a.png", "--since", "2030-01-01"], "the data runs from 2026-03-02 00:00 to 2026-03-06 03:00"),
    ],
)
def test_a_mistake_gets_one_clear_line_and_writes_nothing(site, arguments, message):
    assert message in refusal_of("plot", site, *arguments, cwd=site.parent)
    assert list(site.parent.iterdir()) == [site]


def test_without_matplotlib_the_error_names_the_extra(site):
    code = "import sys; sys.modules['matplotlib'] = None; from monitor.cli import main; main()"
    done = subprocess.run([sys.executable, "-c", code, "plot", site, "-o", "a.png"], capture_output=True, text=True)
    [line] = done.stderr.splitlines()
    assert done.returncode == 1 and "visitmon[plot]" in line


def test_the_figure_of_an_incident_states_its_loss_and_shows_what_was_planned(tmp_path):
    counts = [hour.count for hour in Simulator(hours=420, seed=1, incidents=[Incident(at=396, hours=6, factor=0)])]
    site, figure = write_counts(tmp_path / "visits.csv", counts), tmp_path / "outage.svg"
    options = site, "--since", "2d", "--planned", "2026-03-19/2h"
    [incident] = map(json.loads, output_of("incidents", *options, "--output", "jsonl").splitlines())
    output_of("plot", *options, "--kind", "timeline", "-o", figure)
    assert f"Lost about {incident['lost']:,.0f} visits" in figure.read_text() and "Planned" in figure.read_text()
