"""The coming periods as text."""

from typing import TextIO

from monitor.formatting import format_rate, format_time, percent
from monitor.output.reading_table import count_range
from monitor.output.records import record_writer
from monitor.reading import Outlook

_FIELDS = ("span", "time", "hours", "expected", "expected_low", "expected_high")
_LINE = "{:<18} {:>12} {:>24}\n"


def write_outlook(outlook: Outlook, style: str, level: float, out: TextIO) -> None:
    hours = sum(period.hours for period in outlook.periods)
    rows = [("period", period.time, period.hours, period.forecast) for period in outlook.periods]
    rows.append(("total", None, hours, outlook.total))
    if style != "table":
        write = record_writer(style, _FIELDS, out)
        for span, time, length, forecast in rows:
            write((span, time, length, forecast.mean, *forecast.interval(level)))
        return
    out.write(_LINE.format("time", "expected", f"{percent(level)} interval"))
    for number, (span, time, _, forecast) in enumerate(rows, 1):
        label = f"total, {hours:.4g} hours" if span == "total" else format_time(time) or f"+{number}"
        out.write(_LINE.format(label, format_rate(forecast.mean), count_range(forecast, level)))
