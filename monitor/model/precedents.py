"""What each hour held in the last two weeks, unclipped: a pattern that repeats is no incident, however extreme."""

import numpy as np

from monitor.model.spans import WEEK_HOURS, Span


def between(a: float, b: float, c: float) -> float:
    """The middle one of three."""
    return max(min(a, b), min(max(a, b), c))


class Precedents:
    def __init__(self) -> None:
        self.rates = np.full((2, WEEK_HOURS), -1.0, np.float32)  # the newest first; negative while unknown
        self.visits, self.hours = 0, 0.0  # of the hour now filling, where periods are shorter than one

    def add(self, count: int, span: Span) -> None:
        self.visits += count
        self.hours += span.hours
        if span.whole >= 1.0 or int(span.phase + 1.5 * span.hours) % WEEK_HOURS != span.slot:
            rate = self.visits / self.hours
            self.rates[1, span.slot], self.rates[0, span.slot] = self.latest(span.slot, rate), rate
            self.visits, self.hours = 0, 0.0

    def latest(self, slot: int, otherwise: float) -> float:
        rate: float = self.rates.item(slot % WEEK_HOURS)
        return otherwise if rate < 0 else rate

    def agreed(self, slot: int, usual: float) -> float:
        """The rate nearest to `usual` that every remembered week of this hour reached."""
        newer, older = self.rates.item(0, slot % WEEK_HOURS), self.rates.item(1, slot % WEEK_HOURS)
        return usual if newer < 0 else between(usual, newer, older)

    def quiet_day(self, slot: int, otherwise: float) -> float:
        """The rate at this hour on the third quietest of the last seven days, since two may be a weekend."""
        return sorted(self.latest(slot + day, otherwise) for day in range(0, WEEK_HOURS, 24))[2]
