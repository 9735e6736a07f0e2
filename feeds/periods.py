"""The length of a period, and where one starts."""

import re
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from typing import Any

lazy from numpy.typing import NDArray

from feeds.errors import FeedError
from feeds.limits import MAX_PERIODS, MAX_SPAN

MINUTE = timedelta(minutes=1)
HOUR = timedelta(hours=1)
DAY = timedelta(days=1)
WEEK = timedelta(weeks=1)
MINUTE_SECONDS, HOUR_SECONDS, DAY_SECONDS, WEEK_SECONDS = 60, 3600, 86_400, 604_800
QUARTER_SECONDS = 900  # every zone's offset is a multiple of it
SHORTEST_PART_SECONDS = 60  # a part of a period is never given as less

_UNITS = {"w": WEEK, "d": DAY, "h": HOUR, "m": MINUTE}
_EPOCH = datetime(1970, 1, 1)
_FIRST_MONDAY = 4 * DAY_SECONDS


def parse_period(text: str) -> timedelta:
    """Read `5m`, `1h`, `1d` or `1w`. It must fit evenly into an hour or a day, so that it keeps to the clock."""
    match = re.fullmatch(r"(\d{1,4})\s*(m|min|h|d|w)", text.strip().lower())
    period = int(match[1]) * _UNITS[match[2][0]] if match else None
    if not period or (period != WEEK and (DAY % period or period % HOUR) and HOUR % period):
        raise FeedError(f"{text!r} is not a period: use minutes that divide an hour, hours that divide a day, 1d or 1w")
    return period


def format_period(period: timedelta) -> str:
    return next(f"{period // unit}{letter}" for letter, unit in _UNITS.items() if not period % unit)


def floor_to_period[Seconds: (int, NDArray[Any])](wall_seconds: Seconds, period: timedelta) -> Seconds:
    """The start of the period that holds a local clock time, both in seconds since 1970. Weeks start on Monday."""
    start: Seconds = wall_seconds - (wall_seconds - _FIRST_MONDAY) % int(period.total_seconds())
    return start


def to_seconds(time: datetime) -> tuple[int, int | None]:
    """Seconds since 1970, and the offset in seconds. A time without one is counted on its own clock."""
    offset = time.utcoffset()
    if offset is None:
        return int(time.replace(tzinfo=UTC).timestamp()), None
    return int(time.timestamp()), int(offset.total_seconds())


def from_seconds(seconds: int, offset: int | None) -> datetime:
    """The inverse of `to_seconds`."""
    if offset is None:
        return _EPOCH + timedelta(seconds=seconds)
    return datetime.fromtimestamp(seconds, timezone(timedelta(seconds=offset)))


def in_zone(time: datetime, zone: tzinfo) -> datetime:
    """The time as that zone shows it, with a fixed offset. A time without one is taken to be the zone's."""
    return from_seconds(*to_seconds(time.astimezone(zone) if time.tzinfo else time.replace(tzinfo=zone)))


def check_span(first: datetime, last: datetime, period: timedelta, source: str) -> None:
    """Refuse data whose periods, unknown ones included, would be too many to walk through."""
    if last - first > min(MAX_SPAN, MAX_PERIODS * period):
        raise FeedError(
            f"{source}: times run from {first.date()} to {last.date()}, "
            f"past the limit of {MAX_SPAN.days // 365} years or {MAX_PERIODS:,} periods"
        )
