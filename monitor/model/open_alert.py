"""One open alert: what it has seen, whether it is over, and the words for it."""

import math
from dataclasses import dataclass, replace
from datetime import timedelta

from monitor.formatting import format_duration, format_rate, plural
from monitor.model.count_forecast import CountForecast
from monitor.model.cusum import weight_of, z_score
from monitor.model.precedents import between
from monitor.model.spans import Span
from monitor.reading import Alert, AlertKind

_CALM = 2.5  # in nats, for normal traffic against the incident's
_FAINTEST, _CLEAREST = 1.5, 5.0  # how many standard deviations the incident is taken to be from normal
_NEW_LEVEL_HOURS = 72.0
_RECENT_HOURS = 24.0


@dataclass(slots=True)
class OpenAlert:
    alert: Alert
    sign: int  # 1 for a rise, -1 for a fall
    start: float
    noun: str
    planned: bool  # it began in a planned event, and ends with it
    periods: int = 0
    calm: float = 0.0
    was_silent: bool = False
    # Silence is never a new level, so these leave it out. The sums are discounted.
    hours_with_visits: float = 0.0
    recent_visits: float = 0.0
    recent_usual: float = 0.0

    def goes_on(self, count: int, span: Span, usual: CountForecast) -> bool:
        if self.planned and not span.planned:
            return False
        # The longer it has lasted, the less likely it is to end in any one period.
        return self._calm_with(count, span, usual) < _CALM + math.log(self.periods)

    def add(self, count: int, span: Span, usual: CountForecast, kind: AlertKind) -> None:
        if self.periods:  # the first period is in the totals that opened it
            self.calm = self._calm_with(count, span, usual)
            self.alert = replace(self.alert, observed=self.alert.observed + count, usual=self.alert.usual + usual.mean)
        self.periods += 1
        self.was_silent |= kind == "silence"
        if kind != "silence" and not span.planned:
            discount = math.exp(-span.hours / (_RECENT_HOURS * span.stretch))
            self.hours_with_visits += span.hours
            self.recent_visits = discount * self.recent_visits + count
            self.recent_usual = discount * self.recent_usual + usual.mean
        low, high = usual.interval()
        message = f"{plural(count, self.noun)}{' so far' * span.is_part}, expected {low:,} to {high:,}"
        if (count <= high if self.sign > 0 else count >= low) and span.start > self.start:
            message = self._totals(self._lasted(span.start + span.hours))  # this period alone would look normal
        self.alert = replace(self.alert, kind=kind, message=message)

    def new_level(self, span: Span) -> float | None:
        """The traffic as a multiple of the usual, once that has lasted long enough to be accepted."""
        if span.planned or self.hours_with_visits < _NEW_LEVEL_HOURS * span.stretch - 1e-6:
            return None
        return (self.recent_visits + 0.5) / self.recent_usual

    def recovered(self, span: Span) -> Alert:
        message = f"over after {self._lasted(span.start)}: {self._totals('all')}"
        kind = "silence" if self.was_silent else self.alert.kind
        return replace(self.alert, kind=kind, end=span.time, message=message)

    def accepted(self, span: Span, before: float, after: float) -> Alert:
        change = f"{format_rate(after)} {self.noun}s an hour, {'up' if self.sign > 0 else 'down'}"
        message = f"accepted as the new level: about {change} from {format_rate(before)}"
        return replace(self.alert, end=span.time, message=message, new_level=True)

    def _calm_with(self, count: int, span: Span, usual: CountForecast) -> float:
        """The log likelihood ratio that traffic is back to normal, summed as in Page's test."""
        if not count and self.sign < 0:
            return self.calm
        if_lasting = z_score(usual.mean * (self.alert.observed + 0.5) / (self.alert.usual + 0.5), usual, span)
        apart = between(_FAINTEST, abs(if_lasting), _CLEAREST)
        return max(self.calm + apart * (apart / 2.0 - self.sign * z_score(count, usual, span)) * weight_of(span), 0.0)

    def _lasted(self, until: float) -> str:
        return format_duration(timedelta(hours=until - self.start))

    def _totals(self, stretch: str) -> str:
        usual = f"about {self.alert.usual:,.0f}" if self.alert.usual >= 0.5 else "none"
        return f"{plural(self.alert.observed, self.noun)} in {stretch}, expected {usual}"
