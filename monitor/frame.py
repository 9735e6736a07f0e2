"""A pandas Series of counts in, a DataFrame of readings out."""

from collections import Counter
from datetime import timedelta
from typing import Any

import pandas as pd

from feeds.periods import DAY, HOUR, WEEK
from monitor.monitor import Monitor
from monitor.output.rows import FIELDS, row_of


def readings_frame(counts: pd.Series, monitor: Monitor | None = None, level: float = 0.95) -> pd.DataFrame:
    """One row for each count, on the same index. A missing value is an unknown period.

    A DatetimeIndex or PeriodIndex gives the times and, unless you pass a monitor, the period.
    """
    known, times, period = unpack(counts, monitor.period if monitor else None)
    readings = (monitor or Monitor(period=period)).update_many(known, times)
    frame = pd.DataFrame(
        [row_of(reading, None, level) for reading in readings], index=counts.index, columns=list(FIELDS)
    )
    frame["alert"] = pd.array([each.alert.kind if each.alert else None for each in readings], "str")
    return frame.drop(columns=["time", "cause", "where"]).astype({"count": "Int64"})


def unpack(counts: pd.Series, period: timedelta | None = None) -> tuple[list[Any], list[Any], timedelta]:
    """The counts and their times, each None where missing, and the period."""
    index = counts.index.to_timestamp() if isinstance(counts.index, pd.PeriodIndex) else counts.index
    known = [None if missing else count for count, missing in zip(counts.tolist(), counts.isna(), strict=True)]
    if isinstance(index, pd.DatetimeIndex):
        return known, list(index.to_pydatetime()), period or _period_of(index)
    if index.inferred_type in ("string", "date", "datetime"):
        raise TypeError("the index holds dates or text: convert it with pandas.to_datetime, or drop it")
    return known, [None] * len(known), period or HOUR


def _period_of(index: pd.DatetimeIndex) -> timedelta:
    """The smallest step on the wall clock. Uneven steps of several hours are an hourly series with gaps."""
    steps = index.tz_localize(None).diff()
    step = pd.Timedelta(steps[steps > pd.Timedelta(0)].min())
    if step > WEEK:
        raise ValueError(f"the counts are {step} or more apart: pass a Monitor with the period that each one covers")
    if step > HOUR and len(steps) > 3:
        usual, times = Counter(steps[1:].to_pytimedelta().tolist()).most_common(1)[0]
        if times >= 0.8 * (len(steps) - 1):  # a row may be absent, and the clocks may change
            return timedelta(seconds=usual.total_seconds())
    return step.to_pytimedelta() if step <= HOUR or step in (DAY, WEEK) else HOUR
