"""The report on a stretch of time, which is a week unless another is asked for."""

from collections.abc import Iterator, Sequence
from datetime import timedelta
from typing import NamedTuple

import numpy as np

from feeds.batch import SITE
from feeds.periods import DAY, HOUR, WEEK
from monitor.bayes.gamma import Gamma
from monitor.compare import compare
from monitor.compare.days import comparable
from monitor.formatting import format_duration, format_rate, mean_rate, per, percent, period_name, plural, rate_range
from monitor.incidents.incident import Incident
from monitor.output.incident_list import cost_of
from monitor.reading import Reading
from monitor.report.document import Chapter, Headline, Listing, Report
from monitor.report.drawing import bar_chart, density_chart
from monitor.report.parts import change_of, part_chapters
from monitor.report.scope import Scope, by_harm, day_of, title_of

_WEEKS_BEFORE = 4
_LARGE_CHANGE = 1.25


class Trend(NamedTuple):
    """A metric's total, against the time before."""

    unit: str
    total: int
    before: str = ""  # `the 4 weeks before`, or empty if there is nothing to compare with
    rates: tuple[Gamma, Gamma] | None = None  # the averages of that time, and of this one
    ratio: float | None = None  # of the means, which a reader can check against the counts; None if there were none
    is_real: bool = False


def traffic_report(scope: Scope, source: str) -> Report:
    leading, readings = scope.pipeline.metric, scope.readings(scope.pipeline.metric)
    known = [reading for reading in readings if reading.count is not None]
    if not known:
        raise ValueError("there are no counts in the time that the report covers")
    metrics = dict.fromkeys((leading, "pages", "pages" if leading == "visitors" else "sessions"))
    trends = {metric: _trend(scope, metric, total) for metric in metrics if (total := scope.total(metric)) is not None}
    alarms = sorted((each for each in scope.incidents if each.severity != "note"), key=by_harm)
    critical = sum(each.severity == "critical" for each in alarms)
    number, noun = plural(len(alarms), "incident").split()
    incidents = Headline(number, noun, f"{critical} critical" if critical else "")
    return Report(
        title="The week's traffic" if abs(len(readings) * scope.table.period - WEEK) <= HOUR else "Traffic",
        source=source,
        dates=scope.dates,
        opening=[" ".join(_on_traffic(scope, trends, readings)), " ".join(_on_incidents(scope, alarms, known))],
        headlines=[*map(_headline, trends.values()), incidents],
        chapters=[
            Chapter("Timeline", _on_peak(scope, known), drawings=[scope.timeline(readings, leading)]),
            *_incidents(scope),
            *part_chapters(scope),
            *_forecast(scope),
            _posterior(scope, known[-1], trends[leading]),
        ],
        footnote="Someone who comes back after half an hour away counts as another visitor." * ("sessions" in trends),
    )


def _trend(scope: Scope, metric: str, total: int) -> Trend:
    """If even a large change is not clear, the weeks before may differ among themselves, so the last is taken alone."""
    trend = _trend_over(scope, metric, total, _WEEKS_BEFORE)
    if trend.is_real or 1 / _LARGE_CHANGE < (trend.ratio or 1) < _LARGE_CHANGE:
        return trend
    return _trend_over(scope, metric, total, 1)


def _trend_over(scope: Scope, metric: str, total: int, weeks: int) -> Trend:
    table, start, options = scope.table, scope.periods.start, scope.pipeline.models.options
    first = max(start - max(weeks * WEEK // table.period, len(scope.periods)), 0)
    if scope.periods.stop > scope.upgraded:
        first = min(max(first, scope.upgraded), start)
    earlier, now = (
        comparable(table.observations(metric, SITE, *span), table.period / HOUR)
        for span in ((first, start), (start, scope.periods.stop))
    )
    trend, length = Trend(scope.unit(metric), total), sum(each.hours for each in earlier) * HOUR
    if length < DAY or not now:
        return trend
    prior = options.prior if metric == scope.pipeline.metric else None
    try:
        comparison = compare({"before": earlier, "now": now}, prior, level=scope.level)
    except ValueError:  # they have no time of day in common
        return trend
    weeks, days = divmod(round(length / DAY), 7)
    span = plural(7 * weeks + days, "day") if days else plural(weeks, "week")
    (then, present), [difference] = comparison.estimates, comparison.differences
    return trend._replace(
        before=f"the {span.removeprefix('1 ')} before",
        rates=(then.posterior, present.posterior),
        ratio=(present.posterior.mean / then.posterior.mean if total else 0.0) if then.visits else None,
        is_real=not difference.low <= 1 <= difference.high,
    )


def _headline(trend: Trend) -> Headline:
    verdict = "a real change" if trend.is_real else "no clear change"
    remark = "" if trend.ratio is None else f"{change_of(trend.ratio)}, {verdict}"
    return Headline(f"{trend.total:,}", trend.unit, remark)


def _on_traffic(scope: Scope, trends: dict[str, Trend], readings: Sequence[Reading]) -> Iterator[str]:
    hours = sum(each.hours for each in readings)
    unknown = sum(each.hours for each in readings if each.count is None)
    leading = next(iter(trends.values()))
    totals = [f"{each.total:,} {each.unit}" for metric, each in trends.items() if metric != "sessions"]
    visitors = f" from about {plural(trends['sessions'].total, 'visitor')}" if "sessions" in trends else ""
    yield f"In {format_duration(timedelta(hours=hours))}, the site had {' and '.join(totals)}{visitors}."
    if unknown:
        yield f"That leaves out {format_duration(timedelta(hours=unknown))} for which there are no counts."
    if not leading.before and not any(each.whole for each in readings) and scope.table.period >= DAY:
        yield f"A part of a {period_name(scope.table.period)} cannot be compared with whole ones."
    elif not leading.before and 0 < scope.upgraded < scope.periods.stop:
        yield "Machines were counted differently before visitmon was upgraded, so there is nothing yet to compare with."
    elif not leading.before:
        yield "There is too little earlier data to say whether that is a change."
    elif leading.ratio is None:
        yield f"There were none in {leading.before}."
    else:
        subject = "the number of errors" if leading.unit == "errors" else "traffic"
        yield f"Day for day, {subject} was {_against(leading.ratio)} in {leading.before}."
        if leading.is_real:
            yield "That is a real change: it is more than the site's ordinary ups and downs."
        elif round(100 * leading.ratio) != 100:
            yield "Given the site's ups and downs, that is no clear change."
    if (people := trends.get("sessions")) and people.ratio is not None:
        verdict = ", a real change" if people.is_real else ", no clear change" * leading.is_real
        yield f"The number of visitors was {_against(people.ratio)} before{verdict}."


def _against(ratio: float) -> str:
    if ratio >= 2:
        return f"{ratio:,.1f} times as high as"
    if round(100 * ratio) == 100:
        return "the same as"
    return f"{abs(ratio - 1):.0%} {'higher' if ratio > 1 else 'lower'} than"


def _on_incidents(scope: Scope, alarms: Sequence[Incident], known: Sequence[Reading]) -> Iterator[str]:
    """`alarms` are in order of harm."""
    if not alarms:
        yield "There were no incidents."
    else:
        worst = alarms[0]
        count = "There was one incident" if len(alarms) == 1 else f"There were {len(alarms):,} incidents, and the worst"
        title = f"“{title_of(worst)}”" + (f", on {day_of(worst.start)}" if worst.start else "")
        yield f"{count}{':' if len(alarms) == 1 else ' was'} {title}."
        if cost := cost_of(worst):
            (first, last), (start, end) = scope.span(worst), scope.bounds
            in_all = ", counting the part of it outside these dates" * (first < start or last > end)
            yield f"The site {cost[0].lower()}{cost[1:]}{in_all}."
        if going_on := sum(each.is_open for each in alarms):
            which = "it is" if len(alarms) == 1 else "one is" if going_on == 1 else f"{going_on:,} are"
            yield f"When the data ends, {which} still going on."
    if known[0].learning:
        yield "While the usual traffic was still being learned, a spike or a drop could go unnoticed."


def _on_peak(scope: Scope, known: Sequence[Reading]) -> str:
    peak = max(known, key=lambda reading: reading.count or 0)
    if not (peak.time and peak.count):
        return ""
    when = day_of(peak.time) + (f" at {peak.time:%H:%M}" if scope.table.period < DAY else "")
    return f"The peak was on {when}, with {peak.count:,} {per(scope.pipeline.unit, scope.table.period)}."


def _incidents(scope: Scope) -> Iterator[Chapter]:
    if cards := scope.cards:
        text = "A figure in brackets is the likely range." * any(card.cost for card in cards)
        if any(card.severity == "note" for card in cards):
            text += " A note was harmless or planned, and is not counted as an incident."
        if len(cards) < len(scope.incidents):
            text += f" These are the worst {len(cards)} of {len(scope.incidents):,}."
        yield Chapter("Incidents", text.strip(), cards=cards)


def _forecast(scope: Scope) -> Iterator[Chapter]:
    table, unit = scope.table, scope.unit(scope.pipeline.metric)
    if scope.periods.stop < table.begun:
        return
    if int((table.seconds > 0).sum()) * table.period < WEEK:
        yield Chapter("Next week", "A forecast needs a whole week of data, since the days of the week differ.")
        return
    outlook = scope.pipeline.outlook(WEEK / HOUR, after_running=True)
    bounds, hours = outlook.total.interval(scope.level), np.array([each.hours for each in outlook.periods])
    expected, low, high = (f"{float(f'{count:.3g}'):,.0f}" for count in (outlook.total.mean, *bounds))
    text = f"Expect about {expected} {unit} in the {format_duration(hours.sum() * HOUR)} after the data ends."
    edges = scope.bounds[1] + np.append(0, np.cumsum(hours * HOUR.seconds)).astype(np.int64)
    means = np.array([each.forecast.mean for each in outlook.periods])
    band = np.array([each.forecast.interval(scope.level) for each in outlook.periods], float)
    drawing = bar_chart(per(unit, table.period).capitalize(), table.clock, edges, means, band)
    drawing.legend = {"bars": "Expected", "band": "Likely range"}
    yield Chapter("Next week", f"{text} Anything from {low} to {high} would be no surprise.", drawings=[drawing])


def _posterior(scope: Scope, last: Reading, trend: Trend) -> Chapter:
    beliefs, drawings = {"At the end": last.posterior}, []
    if trend.rates:
        before, now = trend.rates
        curves = {"now": ("This report", now), "before": (trend.before.capitalize(), before)}
        drawings = [density_chart(f"Average {trend.unit} an hour", curves)]
        beliefs |= dict(curves.values())
    heads = f"{trend.unit.capitalize()} an hour", "Mean", "MAP", f"{percent(scope.level)} interval"
    rows = [
        (name, mean_rate(rate), format_rate(rate.map, rate.std), rate_range(rate, scope.level))
        for name, rate in beliefs.items()
    ]
    text = (
        "Counts vary by chance, so the true rate behind them is never known exactly. Its posterior says how likely "
        "each rate is: the mean is the best estimate, and the MAP the most likely value."
    )
    return Chapter("The statistics", text, drawings=drawings, listings=[Listing(heads, rows)])
