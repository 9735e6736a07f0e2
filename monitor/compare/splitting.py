"""Cut a dated series at given times."""

from collections.abc import Iterable
from datetime import datetime

from feeds.observation import Observation
from monitor.formatting import format_time
from monitor.time_range import TimeRange


def split(observations: Iterable[Observation], *times: datetime) -> dict[str, list[Observation]]:
    """The periods before, between and after those times, each under a label that says so.

    A time without an offset is read on the data's own clock.
    """
    series, cuts = list(observations), sorted(set(times), key=lambda time: time.replace(tzinfo=None))
    return {
        _label(since, until): [each for each in series if TimeRange(since, until).holds(each.time)]
        for since, until in zip([None, *cuts], [*cuts, None], strict=True)
    }


def _label(since: datetime | None, until: datetime | None) -> str:
    start, end = (format_time(time).removesuffix(" 00:00") for time in (since, until))
    return f"{start} to {end}" if since and until else f"from {start}" if since else f"before {end}"
