"""Public holidays, and the weeks in which clocks change."""

from collections.abc import Container
from datetime import date, datetime, time
from functools import cache, lru_cache
from zoneinfo import ZoneInfo

lazy import holidays

from feeds.periods import HOUR_SECONDS, WEEK, WEEK_SECONDS

# Most of the world's daylight saving follows one of these.
_ZONES = ("Europe/Berlin", "America/New_York", "Australia/Sydney")


@cache
def holiday_calendar(code: str) -> Container[date]:
    """The holidays of a country, such as DE, or of one of its regions, such as US-CA."""
    country, _, region = code.upper().partition("-")
    if country not in holidays.registry.EntityLoader.get_country_codes():
        raise ValueError(f"holidays must be an ISO code, such as DE, or a region's, such as US-CA, not {code!r}")
    regions = {name.upper(): name for name in holidays.country_holidays(country).subdivisions}
    if region and region not in regions:
        valid = ", ".join([country, *(f"{country}-{name}" for name in regions)])
        raise ValueError(f"holidays must be one of {valid}, not {code!r}")
    return holidays.country_holidays(country, subdiv=regions.get(region))


@lru_cache(maxsize=64)
def clock_change(day: date) -> int:
    """1 if some clocks went forward in the week up to that day, -1 if they went back, and otherwise 0."""
    for zone in _ZONES:
        noon = datetime.combine(day, time(12), ZoneInfo(zone))
        if change := WEEK_SECONDS - (noon.timestamp() - (noon - WEEK).timestamp()):
            return round(change / HOUR_SECONDS)
    return 0
