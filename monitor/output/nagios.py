"""The one line and exit code that Nagios and its kin expect of a check."""

from typing import NamedTuple

from monitor.formatting import format_time, mean_rate, printable
lazy from monitor.events import Status

_WORDS = ("OK", "WARNING", "CRITICAL", "UNKNOWN")
_CODES = {"warning": 1, "critical": 2}
UNKNOWN = 3


class Verdict(NamedTuple):
    code: int
    text: str
    performance: str = ""

    def __str__(self) -> str:
        # A bar would start the performance data.
        line = f"VISITMON {_WORDS[self.code]} - {printable(self.text).replace('|', '%7C')}"
        return f"{line} | {self.performance}" if self.performance else line


def verdict_on(status: Status, level: float, unit: str) -> Verdict:
    if status.blind:
        return Verdict(UNKNOWN, f"blind: {status.blind}")
    if (reading := status.latest) is None:
        return Verdict(UNKNOWN, "the source holds no counts yet")
    rate = reading.posterior
    low, high = rate.interval(level)
    expected_low, expected_high = reading.forecast.interval(level)
    numbers = {"rate": rate.mean, "map": rate.map, "low": low, "high": high, "count": reading.count}
    numbers |= {"expected_low": expected_low, "expected_high": expected_high, "unreadable": status.unreadable}
    performance = " ".join(f"{name}={'U' if value is None else _plain(value)}" for name, value in numbers.items())
    if alerts := [each for each in status.incidents if each.severity != "note" and each.kind != "blind"]:
        worst, *others = alerts
        since = f" since {format_time(worst.start)}" if worst.start else ""
        more = f" (and {', '.join(f'{each.kind} {each.where}'.strip() for each in others[:5])})" if others else ""
        text = f"{worst.kind}{since}: {worst.message}{f'. {worst.cause}' if worst.cause else ''}{more}"
        return Verdict(_CODES[worst.severity], text, performance)
    learning = ", still learning what is normal" if reading.learning else ""
    return Verdict(0, f"{mean_rate(rate)} {unit} an hour{learning}", performance)


def _plain(number: float) -> str:
    """Performance data allows no exponent."""
    return f"{number:.6f}".rstrip("0").rstrip(".")
