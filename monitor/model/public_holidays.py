"""Which days are public holidays, from the `holidays` package."""

from collections.abc import Container
from datetime import date
from functools import cache


@cache
def holiday_calendar(code: str) -> Container[date]:
    """The holidays of a country, such as DE, or of one of its regions, such as US-CA."""
    import holidays  # slow to import

    country, _, region = code.partition("-")
    country = country.upper()
    if country not in holidays.registry.EntityLoader.get_country_codes():
        raise ValueError(f"holidays must be an ISO code, such as DE, or a region's, such as US-CA, not {code!r}")
    regions = {name.upper(): name for name in holidays.country_holidays(country).subdivisions}
    if region and region.upper() not in regions:
        valid = ", ".join([country, *(f"{country}-{name}" for name in regions.values())])
        raise ValueError(f"holidays must be one of {valid}, not {code!r}")
    return holidays.country_holidays(country, subdiv=regions.get(region.upper()))
