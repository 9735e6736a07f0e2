from datetime import datetime

import numpy as np
import pytest

from feeds.observation import Observation
from feeds.periods import DAY, HOUR
from monitor.events import Step
from monitor.tui.charts.axes import Plot, number_ticks, short_number, time_ticks
from monitor.tui.charts.canvas import Canvas
from monitor.tui.history import SeriesHistory, ShownPeriod
from monitor.tui.themes import DARK, colours_of
from tests.monitor.tui.harness import MONDAY, Recorded, hourly, pipeline_of

COLOURS = colours_of(DARK)


def rows(canvas):
    return [strip.text for strip in canvas.strips()]


def test_a_line_joins_its_points_and_breaks_at_a_gap():
    canvas = Canvas.blank(5, 1, COLOURS)
    canvas.line(np.array([0, 1.5, 2.5, 4.5]), np.array([0, 0.75, np.nan, 0]), "primary")
    assert rows(canvas) == ["⡠⠊  ⢀"]


def test_a_band_has_edges_to_an_eighth_of_a_cell():
    canvas = Canvas.blank(2, 3, COLOURS)
    canvas.band(np.array([0.25, np.nan]), np.array([2.5, np.nan]), "band")
    assert rows(canvas) == ["▄ ", "  ", "▂ "]
    assert canvas.paper[:, 0].tolist() == [list(canvas.rgb(c)) for c in ("background", "band", "band")]


@pytest.mark.parametrize("most", [0.04, 1, 7, 950, 12_345, 3e12])
@pytest.mark.parametrize("height", [4, 9, 40])
def test_each_label_of_a_scale_is_level_with_its_value_and_the_largest_value_fits(most, height):
    canvas = Canvas.blank(20, height, COLOURS)
    plot = Plot.up_to(canvas, most)
    assert 0.3 * plot.canvas.height < plot.height_of(np.array(most)) < plot.canvas.height
    labels = {row: text.strip() for row, text in enumerate(reversed(rows(canvas)[:-1])) if text.strip()}
    assert len(labels) >= 2
    for row, label in labels.items():
        value = float(label.replace("k", "e3").replace("B", "e9").replace("T", "e12"))
        assert plot.height_of(np.array(value)) == pytest.approx(row + 0.5)


def test_numbers_are_short_but_neighbouring_ticks_still_differ():
    assert list(map(short_number, [0, 0.045, 250, 1500, 2e7, 1e12])) == ["0", "0.045", "250", "1.5k", "20M", "1T"]
    assert [label for _, label in number_ticks(1_000_001, 1_000_039, 60)] == ["1,000,010", "1,000,020", "1,000,030"]


@pytest.mark.parametrize(
    ("column", "labels"),
    [
        (HOUR / 2, ["18:00", "Wed 1 Jul", "06:00"]),
        (DAY / 2, ["6 Jul", "13 Jul", "20 Jul"]),
        (8 * DAY, ["Jul", "Sep", "Nov", "2027"]),
    ],
)
def test_time_ticks_fall_on_round_times(column, labels):
    edges = [datetime(2026, 6, 30, 13) + number * column for number in range(46)]
    assert [label for _, label in time_ticks(edges, HOUR)][: len(labels)] == labels


def test_the_average_of_any_stretch_leaves_out_gaps_and_takes_in_corrections():
    counts = np.random.default_rng(1).poisson(20, 3000).astype(object)
    counts[100:150] = None
    events = pipeline_of(Recorded(hourly(counts)), model="steady").events()
    steps = [event for event in events if isinstance(event, Step)]
    history = SeriesHistory(0.95)
    for number, step in enumerate(steps):
        if number == 700:
            earlier = history.snapshot(())
            history.correct(steps[120].start, Observation(999, MONDAY + 120 * HOUR))
        history.append(ShownPeriod(step.reading, step.start, step.start + 3600, step.reading.count, 1.0))
    assert len(earlier) == 700
    counts[120] = 999
    expected = np.nanmean(counts.astype(float).reshape(-1, 200), axis=1)
    assert history.averages(np.arange(0, 3001, 200), 1.0).seen == pytest.approx(expected)
    assert np.isnan(history.averages(np.array([130, 140]), 1.0).seen).all()
    assert history.frequencies().total() == 2951
