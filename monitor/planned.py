"""Stretches of time that are expected to differ."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Planned:
    """It is shown, it is not learned from, and its incidents are notes. Failures still alert, unless it is maintenance."""

    start: int  # seconds since 1970, as the table of counts has them
    end: int
    maintenance: bool = False
    reason: str = ""
    number: int | None = None  # in the state file
