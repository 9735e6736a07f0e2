import io
import subprocess
import sys
from datetime import datetime, timedelta

import matplotlib
import numpy as np
import pytest
from matplotlib.dates import date2num
from matplotlib.text import Text
from scipy import stats

from feeds.observation import Observation
from feeds.simulator.traffic import Incident, Simulator
from monitor import Gamma, Monitor
from monitor.compare import Summary, compare
from monitor.plots import plot_comparison, plot_fit, plot_overview, plot_posterior, plot_timeline, plot_week

pytestmark = pytest.mark.filterwarnings("error")
DAY = timedelta(days=1)


def watched(feed, *prior, **options):
    monitor = Monitor(*prior, period=getattr(feed, "period", timedelta(hours=1)), **options)
    return [monitor.update(each.count, each.time, each.hours) for each in feed], monitor


def words(figure):
    return "\n".join(text.get_text() for text in figure.findobj(Text))


def line(figure, label):
    return next(each for axes in figure.axes for each in axes.lines if each.get_label().strip().startswith(label))


SITES = {
    "tiny": Simulator(average=0.2, hours=200, seed=1),
    "huge": Simulator(average=2e9, hours=200, seed=1),
    "zeros": Simulator(rate=0, hours=30),
    "one hour": Simulator(hours=1, seed=1),
    "a part hour": [Observation(3, datetime(2026, 1, 5), 0.1)],
    "daily": Simulator(hours=24 * 40, period=DAY, seed=1),
    "weekly": Simulator(hours=168 * 5, period=7 * DAY, seed=1),
    "untimed, with gaps": [Observation(count) for count in (None, 4, 7, None, 5, 2, None)],
}


@pytest.mark.parametrize("site", SITES)
def test_any_site_is_drawn_to_the_scale_of_its_counts(site):
    readings, monitor = watched(SITES[site])
    figure = plot_overview(readings, monitor)
    figure.savefig(io.BytesIO(), format="png", dpi=40)
    counts = line(figure, "Count")
    highest = np.nanmax(counts.get_ydata())
    assert highest <= counts.axes.get_ylim()[1] <= 3 * highest + 6


def test_the_timeline_shades_an_outage_and_forecasts_only_from_the_end():
    readings, monitor = watched(Simulator(hours=420, seed=1, incidents=[Incident(at=396, hours=6, factor=0)]))
    figure = plot_timeline(readings, monitor)
    assert date2num(readings[396].time) < line(figure, "Silence").get_xdata()[-1] < date2num(readings[403].time)
    assert line(figure, "Forecast").get_xdata()[[0, -1]] == pytest.approx(
        date2num([readings[-1].time + timedelta(hours=hours) for hours in (1, 25)]), abs=1e-6
    )
    assert "Forecast" not in words(plot_timeline(readings[:400], monitor))


def test_unknown_and_skipped_hours_are_gaps():
    start = datetime(2026, 1, 5)
    hours = [Observation(count, start + timedelta(hours=at)) for at, count in ((0, 5), (1, None), (2, 5), (9, 5))]
    times, rates = line(plot_timeline(*watched(hours)), "Posterior mean").get_data()
    assert np.diff(times)[np.isfinite(np.diff(rates))].sum() * 24 == pytest.approx(3)


def test_a_part_of_an_hour_is_not_shown_as_a_spike():
    start = datetime(2026, 1, 5)
    hours = [Observation(5, start + timedelta(hours=at), length) for at, length in enumerate((0.5, 1, 1 / 60))]
    figure = plot_overview(*watched(hours, model="steady"))
    assert line(figure, "Count").get_ydata() == pytest.approx([np.nan, 5, np.nan], nan_ok=True)
    assert plot_week(*watched(hours, model="steady")).axes[0].collections[0].get_array().max() == 5


def test_a_long_history_is_averaged_by_day():
    readings, monitor = watched(Simulator(hours=2400, seed=1), model="steady")
    figure = plot_timeline(readings, monitor)
    assert "Averaged by day" in words(figure)
    by_day = np.reshape([reading.count for reading in readings], (100, 24)).mean(1)
    assert line(figure, "Count").get_ydata() == pytest.approx(by_day)


def test_the_posterior_figure_shows_the_exact_curves_of_the_readings_given():
    readings, monitor = watched([Observation(count) for count in (7, 4, 7, 90)], Gamma(5, 1))
    figure = plot_posterior(readings[:3], monitor)
    for label, shape, rate in (("Prior", 5, 1), ("Likelihood", 19, 3), ("Posterior", 23, 4)):
        rates, heights = line(figure, label).get_data()
        assert heights == pytest.approx(stats.gamma.pdf(rates, shape, scale=1 / rate))
    assert [line(figure, mark).get_xdata()[0] for mark in ("Mean", "MAP", "Max.")] == [5.75, 5.5, 6]


def test_poisson_counts_fit_and_their_forecasts_are_calibrated():
    figure = plot_fit(*watched(Simulator(rate=2, hours=3000, seed=1), model="steady"))
    counts, chances = line(figure, "Poisson").get_data()
    assert chances == pytest.approx(stats.poisson.pmf(counts, 2), abs=0.01)
    assert [bar.get_height() for bar in figure.axes[1].patches] == pytest.approx([0.1] * 10, abs=0.02)
    assert "A constant rate fits" in words(figure)


def test_the_week_shows_each_hour_in_its_place_and_leaves_unseen_ones_blank():
    tuesday = datetime(2026, 1, 6)
    hours = [Observation(hour, tuesday + timedelta(hours=hour)) for hour in range(24)]
    cells = plot_week(*watched(hours, model="steady")).axes[0].collections[0].get_array()
    assert cells[1].tolist() == list(range(24)) and cells.count() == 24


def test_a_comparisons_legend_gives_posterior_means():
    result = compare({"low": Summary(100, 30), "high": Summary(100, 49)}, Gamma.exponential(0.05))
    text = words(plot_comparison(result))
    assert (
        "low: posterior mean 0.258" in text
        and "high: posterior mean 0.417" in text
        and "exponential with scale 0.05" in text
    )


@pytest.mark.parametrize("prior", [None, Gamma(0.01, 1), Gamma(1e6, 10)])
def test_rates_far_apart_share_one_figure(prior):
    result = compare({"none": Summary(10, 0), "vast": Summary(10, 10**12)}, prior)
    figure = plot_comparison(result)
    figure.savefig(io.BytesIO(), format="png", dpi=40)
    low, high = figure.axes[0].get_xlim()
    assert all(low < estimate.posterior.mean < high for estimate in result.estimates)


def test_a_users_text_stays_text():
    label = r"_$\nonsense{$"
    figure = plot_comparison(compare({label: Summary(1, 1), "b\x1b": Summary(1, 2)}), title=label)
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        figure.savefig(image := io.StringIO(), format="svg")
    assert image.getvalue().count(f"{label}: posterior mean") == 1 and "\x1b" not in image.getvalue()


def test_no_counts_is_a_clear_error():
    with pytest.raises(ValueError, match="no counts to draw"):
        plot_overview(*watched([Observation(None)]))


def test_a_figure_shows_in_a_notebook_and_leaves_matplotlib_as_it_was():
    code = """
import sys, matplotlib
from monitor import Monitor
from monitor.plots import plot_posterior
monitor = Monitor()
assert plot_posterior([monitor.update(3)], monitor)._repr_png_().startswith(b"\\x89PNG")
assert "matplotlib.pyplot" not in sys.modules and matplotlib.rcParams["text.parse_math"]
"""
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr == ""
