"""Limits on input, each set well above real use. Past one, a reader refuses quickly."""

from datetime import timedelta

MAX_LINE_BYTES = 1 << 20
MAX_COUNT = 10**15  # a float holds every whole number up to here
MAX_SPAN = timedelta(days=73_050)  # two centuries
MAX_KEYS = 100_000
MAX_PERIODS = 5_000_000
