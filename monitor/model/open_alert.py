"""One open alert: what it has seen, whether it is over, and the words for it."""

import math
from dataclasses import dataclass, replace
from datetime import UTC, timedelta

from monitor.formats import format_duration, format_rate, plural
from monitor.model.count_forecast import CountForecast
from monitor.model.cusum import SIGNS, Direction, weight_of, z_score
from monitor.model.precedents import between
from monitor.model.spans import Span
from monitor.reading import Alert, AlertKind

_CALM = 2.5  # in nats, for normal traffic against the incident's
_FAINTEST, _CLEAREST = 1.5, 5.0  # how many standard deviations the incident is taken to be from normal
_NEW_LEVEL_HOURS = 72.0
_RECENT_HOURS = 24.0


def alert_id(span: Span, direction: Direction) -> str:
    if span.time is None:
        return f"{span.number}-{direction}"
    time = span.time.astimezone(UTC) if span.time.tzinfo else span.time
    return f"{time:%Y%m%dT%H%M}-{direction}"


def against_range(count: int, usual: CountForecast, noun: str, when: str = "") -> str:
    low, high = usual.interval()
    return f"{plural(count, noun)}{when}, expected {low:,} to {high:,}"


def _about(visits: float) -> str:
    return f"about {visits:,.0f}" if visits >= 0.5 else "none"


def duration(hours: float) -> str:
    return format_duration(timedelta(hours=hours))


@dataclass(slots=True)
class OpenAlert:
    alert: Alert
    direction: Direction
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

    def calm_with(self, count: int, span: Span, usual: CountForecast) -> float:
        """The log likelihood ratio that traffic is back to normal, summed as in Page's test."""
        if not count and self.direction == "down":
            return self.calm
        sign = SIGNS[self.direction]
        if_lasting = z_score(usual.mean * (self.alert.observed + 0.5) / (self.alert.usual + 0.5), usual, span)
        apart = between(_FAINTEST, abs(if_lasting), _CLEAREST)
        step = apart * (apart / 2.0 - sign * z_score(count, usual, span))
        return max(self.calm + step * weight_of(span), 0.0)

    def goes_on(self, count: int, span: Span, usual: CountForecast) -> bool:
        if self.planned and not span.planned:
            return False
        # The longer it has lasted, the less likely it is to end in any one period.
        return self.calm_with(count, span, usual) < _CALM + math.log(self.periods)

    def add(self, count: int, span: Span, usual: CountForecast, kind: AlertKind) -> None:
        self.calm = self.calm_with(count, span, usual) if self.periods else 0.0
        self.periods += 1
        self.alert = replace(self.alert, observed=self.alert.observed + count, usual=self.alert.usual + usual.mean)
        if kind == "silence":
            self.was_silent = True
        elif not span.planned:
            discount = math.exp(-span.hours / (_RECENT_HOURS * span.stretch))
            self.hours_with_visits += span.hours
            self.recent_visits = discount * self.recent_visits + count
            self.recent_usual = discount * self.recent_usual + usual.mean
        message = against_range(count, usual, self.noun)
        low, high = usual.interval()
        if (count >= low if self.direction == "down" else count <= high) and span.start > self.start:
            # This period alone would look normal.
            lasted = duration(span.start + span.hours - self.start)
            message = f"{plural(self.alert.observed, self.noun)} in {lasted}, expected {_about(self.alert.usual)}"
        self.alert = replace(self.alert, kind=kind, message=message)

    def new_level(self, span: Span) -> float | None:
        """The traffic as a multiple of the usual, once that has lasted long enough to be accepted."""
        if span.planned or self.hours_with_visits < _NEW_LEVEL_HOURS * span.stretch - 1e-6:
            return None
        return (self.recent_visits + 0.5) / self.recent_usual

    def recovered(self, span: Span) -> Alert:
        totals = f"{plural(self.alert.observed, self.noun)} in all, expected {_about(self.alert.usual)}"
        message = f"over after {duration(span.start - self.start)}: {totals}"
        return replace(
            self.alert, kind="silence" if self.was_silent else self.alert.kind, end=span.time, message=message
        )

    def accepted(self, span: Span, before: float, after: float) -> Alert:
        change = f"about {format_rate(after)} {self.noun}s an hour, {self.direction} from {format_rate(before)}"
        return replace(self.alert, end=span.time, message=f"accepted as the new level: {change}", new_level=True)
