"""Numbers, times and other people's text, as they are shown to a person."""

import math
from collections.abc import Iterator
from datetime import datetime, timedelta

from feeds.periods import DAY, HOUR, MINUTE, WEEK
lazy from monitor.bayes.gamma import Gamma

_METRIC_UNITS = {
    "pages": "page views",
    "sessions": "visitors",
    "machines": "machine requests",
    "denied": "failed logins",
}
_UNITS = {"week": WEEK, "day": DAY, "hour": HOUR, "minute": MINUTE, "second": timedelta(seconds=1)}


def format_rate(rate: float, spread: float | None = None) -> str:
    """Three significant digits, or more if the uncertainty, `spread`, is finer than those."""
    if rate == 0:
        return "0"
    if not 1e-5 <= rate < 1e13:
        return f"{rate:.3g}"
    decimals = 2 - math.floor(math.log10(float(f"{rate:.3g}")))
    if spread:
        decimals = min(max(decimals, -math.floor(math.log10(spread))), decimals + 3)
    return f"{rate:,.{max(decimals, 0)}f}"


def mean_rate(belief: Gamma) -> str:
    return format_rate(belief.mean, belief.std)


def rate_range(belief: Gamma, level: float) -> str:
    return " to ".join(format_rate(bound, belief.std) for bound in belief.interval(level))


def percent(level: float) -> str:
    return f"{level * 100:g}%"


def format_time(time: datetime | None) -> str:
    """The time on its own clock, to the minute."""
    return time.isoformat(" ", "minutes")[:16] if time else ""


def format_duration(duration: timedelta) -> str:
    """Roughly, in one unit: `45 seconds`, `3 hours`, `31 years`."""
    units = {"year": 365.25 * DAY, **{name: unit for name, unit in _UNITS.items() if name != "week"}}
    name = next((name for name, unit in units.items() if duration >= 2 * unit or duration == unit), "second")
    return plural(max(round(duration / units[name]), 0), name)


def format_response_time(seconds: float) -> str:
    return f"{1000 * seconds:.0f} ms" if seconds < 0.9995 else f"{seconds:,.{int(seconds < 99)}f} s"


def round_steps(least: float) -> Iterator[float]:
    """1, 2, 5, 10, 20 and so on, from the first that is at least this large."""
    power = math.floor(math.log10(least))
    return (step for p in range(power, power + 3) for m in (1, 2, 5) if (step := m * 10.0**p) >= least * (1 - 1e-9))


def period_name(period: timedelta) -> str:
    """`hour`, `day`, or `5 minutes`."""
    name, unit = next((name, unit) for name, unit in _UNITS.items() if not period % unit)
    return name if period == unit else plural(period // unit, name)


def per(unit: str, period: timedelta) -> str:
    """`visits an hour`, `visits a day`, or `visits per 5 minutes`."""
    name = period_name(period)
    return f"{unit} {'an' if name == 'hour' else 'a' if name.isalpha() else 'per'} {name}"


def noun_of(metric: str, *, logs: bool = False) -> str:
    """What one counted thing is called. Only logs show that a visit is a page view."""
    return ("page view" if logs else "visit") if metric == "pages" else metric.removesuffix("s")


def unit_of(metric: str) -> str:
    """What a metric of a log counts."""
    return _METRIC_UNITS.get(metric, metric)


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def printable(text: str) -> str:
    """Spell out control characters, so that text from a file cannot steer a terminal or start a new line."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def shortened(text: str, most: int) -> str:
    """Printable, and of at most that many characters."""
    text = printable(text)
    return text if len(text) <= most else f"{text[: most - 1]}…"
