"""One period of one series."""

from dataclasses import dataclass
from datetime import datetime


@dataclass(slots=True)  # a frozen one takes four times as long to make
class Observation:
    """The visits of one period, usually an hour."""

    count: int | None  # None where unknown, which is not zero
    # The period's start, even for a part of one. Naive on the data's own clock, or with a fixed offset:
    # Python compares two times of one named zone by their wall clocks, which merges a doubled hour.
    time: datetime | None = None
    hours: float = 1.0  # how much time the count covers
