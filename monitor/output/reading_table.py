"""Readings as a table for a person, with a closing summary."""

from collections.abc import Iterator, Sequence

from monitor.formatting import format_rate, format_time, mean_rate, percent, rate_range
from monitor.incidents.incident import Incident
from monitor.output.incident_list import incident_lines
from monitor.reading import Forecast, Reading

_LINE = "{:<16} {:>10} {:>9} {:>9} {:>19} {:>17} {:>8}  {}"


def heading(unit: str, level: float) -> str:
    return _LINE.format("time", unit, "mean", "MAP", f"{percent(level)} interval", "expected", "usual", "alert")


def table_row(number: int, reading: Reading, incident: Incident | None, level: float) -> str:
    """The number stands in for a missing time. What rests on the prior alone is left blank."""
    rate, belief, expected = reading.posterior, ("", "", ""), ("", "")
    if reading.informed or reading.count is not None:
        belief = mean_rate(rate), format_rate(rate.map, rate.std), rate_range(rate, level)
    if reading.informed:
        expected = count_range(reading.forecast, level), format_rate(reading.usual)
    count = "unknown" if reading.count is None else f"{reading.count:,}"
    alert = "  ".join(filter(None, (incident.kind, incident.where, incident.cause))) if incident else ""
    return _LINE.format(format_time(reading.time) or number, count, *belief, *expected, alert)


def summary(last: Reading, incidents: Sequence[Incident], unit: str, level: float, on_terminal: bool) -> Iterator[str]:
    for name, rate in (("Rate now:", last.posterior), ("Overall rate:", last.overall)):
        interval = f"{percent(level)} interval {rate_range(rate, level)}"
        yield f"{name:<13} {mean_rate(rate)} {unit} an hour ({interval}, MAP {format_rate(rate.map, rate.std)})"
    yield f"Incidents:    {len(incidents) or 'none'}{' (still learning)' if last.learning else ''}"
    for incident in incidents:
        yield from (f"  {line}" for line in incident_lines(incident, on_terminal))


def count_range(forecast: Forecast, level: float) -> str:
    return " to ".join(f"{bound:,}" for bound in forecast.interval(level))
