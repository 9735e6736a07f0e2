"""What each hour held in the last two weeks, unclipped: a pattern that repeats is no incident, however extreme."""

from monitor.model.spans import WEEK_HOURS, Span


def between(a: float, b: float, c: float) -> float:
    """The middle one of three."""
    return max(min(a, b), min(max(a, b), c))


class Precedents:
    def __init__(self) -> None:
        self.weeks: list[tuple[float, ...]] = [()] * WEEK_HOURS  # each hour's rates, the newest first
        self.visits = 0  # of the hour now filling, where periods are shorter than one
        self.hours = 0.0

    def add(self, count: int, span: Span) -> None:
        self.visits += count
        self.hours += span.hours
        if span.whole >= 1.0 or int(span.wall + 1.5 * span.hours) % WEEK_HOURS != span.slot:
            self.weeks[span.slot] = (self.visits / self.hours, *self.weeks[span.slot][:1])
            self.visits, self.hours = 0, 0.0

    def latest(self, slot: int, otherwise: float) -> float:
        rates = self.weeks[slot % WEEK_HOURS]
        return rates[0] if rates else otherwise

    def agreed(self, slot: int, usual: float) -> float:
        """The rate nearest to `usual` that every remembered week of this hour reached."""
        rates = self.weeks[slot % WEEK_HOURS]
        return between(usual, rates[0], rates[-1]) if rates else usual

    def has_empty_hours(self) -> bool:
        return (0.0,) in self.weeks
