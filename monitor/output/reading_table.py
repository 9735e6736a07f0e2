"""Readings as a table for a person, with a closing summary."""

from collections.abc import Sequence
from typing import TextIO

from monitor.formatting import format_rate, format_time, mean_rate, percent, printable, rate_range
from monitor.incidents.incident import Incident
from monitor.output.incident_list import incident_lines
from monitor.reading import Forecast, Reading

_LINE = "{:<16} {:>10} {:>9} {:>9} {:>19} {:>17} {:>8}  {}"
_INCIDENTS_LISTED = 50


class ReadingTable:
    def __init__(self, level: float, unit: str, out: TextIO, *, by_key: bool = False) -> None:
        self._level, self._unit, self._out, self._by_key = level, unit, out, by_key
        self._last: Reading | None = None
        self._rows = 0

    def write(self, key: str, reading: Reading, incident: Incident | None) -> None:
        if not self._rows:
            interval = f"{percent(self._level)} interval"
            self._line("key", "time", self._unit, "mean", "MAP", interval, "expected", "usual", "alert")
        self._rows += 1
        rate = reading.posterior
        cells = [mean_rate(rate), format_rate(rate.map, rate.std), rate_range(rate, self._level)]
        self._line(
            key,
            format_time(reading.time) or str(self._rows),
            "unknown" if reading.count is None else f"{reading.count:,}",
            *(cells if reading.informed or reading.count is not None else ["", "", ""]),
            *(
                (count_range(reading.forecast, self._level), format_rate(reading.usual))
                if reading.informed
                else ("", "")
            ),
            "  ".join(filter(None, (incident.kind, incident.where, incident.cause))) if incident else "",
        )
        self._last = reading

    def write_summary(self, incidents: Sequence[Incident], whole_site: Reading | None = None) -> None:
        if (last := whole_site or self._last) is None:
            return
        self._print("")
        for name, rate in (("Rate now", last.posterior), ("Overall rate", last.overall)):
            mean, most_probable = mean_rate(rate), format_rate(rate.map, rate.std)
            interval = f"{percent(self._level)} interval {rate_range(rate, self._level)}"
            self._print(f"{name + ':':<13} {mean} {self._unit} an hour ({interval}, MAP {most_probable})")
        unlisted = f", the last {_INCIDENTS_LISTED} below" if len(incidents) > _INCIDENTS_LISTED else ""
        learning = " (still learning)" if last.learning else ""
        self._print(f"{'Incidents:':<13} {len(incidents) or 'none'}{unlisted}{learning}")
        for incident in incidents[-_INCIDENTS_LISTED:]:
            for line in incident_lines(incident, self._out.isatty()):
                self._print(f"  {line}")

    def _line(self, key: str, *cells: str) -> None:
        self._print((f"{key:<16} " if self._by_key else "") + _LINE.format(*cells))

    def _print(self, line: str) -> None:
        self._out.write(printable(line.rstrip()) + "\n")


def count_range(forecast: Forecast, level: float) -> str:
    return " to ".join(f"{bound:,}" for bound in forecast.interval(level))
