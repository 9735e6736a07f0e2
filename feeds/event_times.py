"""The times of a caller's events, as whole seconds since 1970. One with no zone is counted on its own clock."""

import sys
from datetime import datetime
from numbers import Real
from typing import Any

import numpy as np

from feeds.batch import Ints

LATEST = 1 << 33  # in the year 2242, so that milliseconds are not taken for seconds
_EPOCH = datetime(1970, 1, 1)


def seconds_of(time: Any) -> int:
    if isinstance(time, datetime) and time == time:  # pandas' NaT is a datetime that is not equal to itself
        seconds: Any = time.timestamp() if time.tzinfo else (time - _EPOCH).total_seconds()
    elif isinstance(time, np.datetime64):
        seconds = time.astype("datetime64[s]").astype(np.int64)
    elif isinstance(time, Real) and not isinstance(time, bool):
        seconds = time
    else:
        raise TypeError(f"{time!r} is not a time: give a datetime, a numpy or pandas time, or seconds since 1970")
    if not 0 <= seconds < LATEST:
        raise ValueError(f"{time!r} is not a time from 1970 to 2242; a number is taken as seconds since 1970")
    return int(seconds)


def all_seconds_of(times: Any) -> Ints:
    """An error names the first bad one by its place."""
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(times, pandas.Series | pandas.Index):
        has_zone = isinstance(times.dtype, pandas.DatetimeTZDtype)
        times = pandas.DatetimeIndex(times).tz_convert(None) if has_zone else times
    elif isinstance(times, str | bytes | Real | datetime):
        raise TypeError(f"the times must be a list, array or column, not {times!r}")
    elif not hasattr(times, "__array__"):
        times = list(times)
        if not set(map(type, times)) <= {int, float}:
            return _one_by_one(times)
    array = np.asarray(times)
    if array.ndim != 1:
        raise TypeError(f"the times must be a list, array or column, not one of {array.ndim} dimensions")
    if array.dtype.kind in "Miuf":
        seconds = array.astype("datetime64[s]").view(np.int64) if array.dtype.kind == "M" else array
        if not len(seconds) or (seconds.min() >= 0 and seconds.max() < LATEST):
            return seconds.astype(np.int64)
    return _one_by_one(array)


def _one_by_one(times: Any) -> Ints:
    seconds: list[int] = []
    try:
        seconds.extend(map(seconds_of, times))
    except (TypeError, ValueError) as error:
        raise type(error)(f"event {len(seconds)}: {error}") from None
    return np.array(seconds, np.int64)
