"""What each hour held in the last two weeks, unclipped: a pattern that repeats is no incident, however extreme."""

import numpy as np

from monitor.model.spans import WEEK_HOURS, Span


def between(a: float, b: float, c: float) -> float:
    """The middle one of three."""
    low, high = (a, b) if a < b else (b, a)
    return low if c < low else high if c > high else c


class Precedents:
    def __init__(self) -> None:
        # Last week's, the week's before, and the latest outside an alert. They are negative while unknown.
        self.rates = np.full((3, WEEK_HOURS), -1.0, np.float32)
        self.visits, self.hours = 0, 0.0  # of the hour now filling, where periods are shorter than one

    def add(self, count: int, span: Span, in_alert: bool) -> None:
        self.visits += count
        self.hours += span.hours
        if span.whole >= 1.0 or int(span.phase + 1.5 * span.hours) % WEEK_HOURS != span.slot:
            rate = self.visits / self.hours
            self.rates[1, span.slot], self.rates[0, span.slot] = self.latest(span.slot, rate), rate
            if not in_alert:
                self.rates[2, span.slot] = rate
            self.visits, self.hours = 0, 0.0

    def latest(self, slot: int, otherwise: float, row: int = 0) -> float:
        rate: float = self.rates.item(row, slot % WEEK_HOURS)
        return otherwise if rate < 0 else rate

    def agreed(self, slot: int, usual: float) -> float:
        """The rate nearest to `usual` that every remembered week of this hour reached."""
        newer, older = self.rates.item(0, slot % WEEK_HOURS), self.rates.item(1, slot % WEEK_HOURS)
        return usual if newer < 0 else between(usual, newer, older)

    def quiet_day(self, slot: int, otherwise: float) -> float:
        """The rate at this hour a week ago, or on the third quietest day, since two may be a weekend. Alerts aside."""
        rates = [self.latest(slot + day, otherwise, row=2) for day in range(0, WEEK_HOURS, 24)]
        return min(rates[0], sorted(rates)[2])
