"""The monitor: counts go in, readings come out."""

import copy
from collections.abc import Iterable
from datetime import datetime, timedelta, tzinfo
from typing import Literal, Self, SupportsFloat, get_args

import numpy as np

from feeds.options import Metric
from feeds.periods import HOUR
from monitor import snapshot
from monitor.bayes.checks import checked_count, checked_positive
from monitor.bayes.gamma import Gamma
from monitor.bayes.poisson import Floats
from monitor.bayes.updater import Updater
from monitor.model.adaptive import AdaptiveModel, Expected
from monitor.model.alerting import Alerting, Sensitivity
from monitor.model.calendars import holiday_calendar
from monitor.model.count_forecast import CountForecast
from monitor.model.spans import Span, SpanSequence
from monitor.reading import Alert, Expectation, Forecast, Outlook, Reading, Usual

__all__ = ["Model", "Monitor", "Sensitivity"]

Model = Literal["adaptive", "steady"]

_Count = SupportsFloat | None
_BACKLOG = 40  # keeps a monitor small, where there are thousands


class Monitor:
    """Follows a site's visit rate, one period at a time.

    >>> monitor = Monitor(Gamma(shape=5, rate=1), model="steady")
    >>> monitor.update(7).posterior
    Gamma(shape=12.0, rate=2.0)
    """

    def __init__(
        self,
        prior: Gamma | None = None,
        *,
        model: Model = "adaptive",
        period: timedelta = HOUR,
        sensitivity: Sensitivity = "normal",
        metric: Metric = "pages",
        holidays: str | None = None,
    ) -> None:
        """`metric` words the alerts, and for "errors" a fall raises none. `holidays` is a code such as DE or US-CA."""
        if holidays is not None:
            holiday_calendar(holidays)
        _check_choice("metric", metric, get_args(Metric))
        _check_choice("model", model, get_args(Model))
        _check_choice("sensitivity", sensitivity, get_args(Sensitivity))
        if not isinstance(period, timedelta):
            raise TypeError(f"the period must be a timedelta, not {period!r}")
        self.updater = Updater(prior, backlog=_BACKLOG)
        self.prior = self.posterior = self.updater.prior
        self.model, self.period, self.sensitivity, self.metric = model, period, sensitivity, metric
        self.holidays = holidays
        self._spans = SpanSequence(checked_positive(period / HOUR, "the period"), holidays)
        self._adaptive = AdaptiveModel(self.prior) if model == "adaptive" else None
        self._alerting = Alerting(sensitivity, metric)
        self._coming: tuple[Span, Expected] | None = None  # what `usual` worked out, which the update needs too

    @property
    def time(self) -> datetime | None:
        """The start of the last period."""
        return self._spans.last.time if self._spans.last else None

    @property
    def informed(self) -> bool:
        """Whether its forecasts rest on counts, and not only on the prior."""
        return self.updater.hours > 0

    @property
    def alert(self) -> Alert | None:
        """The incident that is going on."""
        return self._alerting.open.alert if self._alerting.open else None

    @property
    def incidents(self) -> tuple[Alert, ...]:
        """The recent incidents, oldest first. An open one is the last."""
        return (*self._alerting.past, *([self.alert] if self.alert else []))

    def update(
        self, count: _Count, time: datetime | None = None, hours: float | None = None, *, planned: bool = False
    ) -> Reading:
        """Take in the period that starts at `time`. A count of None is unknown, and teaches nothing.

        A `planned` period is judged, but teaches nothing either, and an alert that it opens ends with the plan.
        """
        visits = None if count is None else checked_count(count)
        span = self._place(time, hours, planned)
        self._spans.advance(span, counted=visits is not None)
        reading = self._read(visits, span, closed=True)
        self.posterior = reading.posterior
        return reading

    def update_many(self, counts: Iterable[_Count], times: Iterable[datetime | None] | None = None) -> list[Reading]:
        """Take in whole periods: all of them or, if any is refused, none."""
        visits = [None if count is None else checked_count(count) for count in counts]
        starts = [None] * len(visits) if times is None else list(times)
        if len(starts) != len(visits):
            raise ValueError(f"there are {len(visits)} counts but {len(starts)} times")
        rehearsal = copy.copy(self._spans)
        for time in starts:
            rehearsal.advance(rehearsal.place(time, self.period / HOUR), counted=False)
        return [self.update(count, time) for count, time in zip(visits, starts, strict=True)]

    def preview(self, count: SupportsFloat, time: datetime | None, hours: float, *, planned: bool = False) -> Reading:
        """The period now running, with `count` visits in its first `hours`. Changes nothing."""
        return self._read(checked_count(count), self._place(time, hours, planned), closed=False)

    def usual(self, time: datetime | None, hours: float | None = None) -> Usual:
        """What is usual for the coming or running period that starts at `time`. Changes nothing."""
        span, model = self._place(time, hours), self._adaptive
        if model is None:
            return Usual(CountForecast(self.posterior.mean * span.hours, 1.0 / self.posterior.shape), 0.0, False)
        expected = model.expect(span)
        self._coming = span, expected
        return Usual(expected.usual.forecast, model.sure_rate(span, expected, calm=True), model.is_learning(span))

    def forecast(self, hours: float = 24, zone: tzinfo | None = None) -> Outlook:
        """The coming periods that cover `hours`, and their total. Times follow daylight saving in `zone`."""
        spans = self._spans.coming(checked_positive(hours, "hours"), zone)
        if self._adaptive is not None:
            return self._adaptive.outlook(spans)
        periods = tuple(Expectation(span.time, span.hours, self.posterior.predictive(span.hours)) for span in spans)
        return Outlook(periods, self.posterior.predictive(sum(span.hours for span in spans)))

    def weekly_rates(self) -> Floats:
        """The usual rate in each hour of the week, at today's level: 7 days from Monday, by 24 hours."""
        return np.full((7, 24), self.posterior.mean) if self._adaptive is None else self._adaptive.weekly_rates()

    def snapshot(self) -> bytes:
        """The whole state, for `restore`."""
        self._coming = None
        return snapshot.dump(self)

    @classmethod
    def restore(cls, data: bytes) -> Self:
        """Carry on exactly where a snapshot left off. One that is damaged, or from another version, is a ValueError."""
        monitor = snapshot.load(data)
        if not isinstance(monitor, cls):
            raise ValueError("the snapshot is not of a monitor")
        return monitor

    def _place(self, time: datetime | None, hours: float | None, planned: bool = False) -> Span:
        hours = self.period / HOUR if hours is None else checked_positive(hours, "hours")
        return self._spans.place(time, hours, planned)

    def _read(self, count: int | None, span: Span, closed: bool) -> Reading:
        """The reading for a period. Only a closed one changes anything."""
        before, informed, model = self.updater.posterior, self.informed, self._adaptive
        overall, alert, ended, learning = before, self.alert, None, False
        if count is not None and not span.planned:
            if closed:
                self.updater.update(count, span.hours)
            overall = self.updater.posterior if closed else Gamma(before.shape + count, before.rate + span.hours)
        if model is None:
            forecast: Forecast = before.predictive(span.hours)
            posterior, usual = overall, CountForecast(forecast.mean, 1.0 / before.shape)
        else:
            expected = self._coming[1] if self._coming and self._coming[0] == span else model.expect(span)
            forecast, usual = expected.forecast, expected.usual.forecast
            posterior, learning = model.posterior(count, span, expected), model.is_learning(span)
            if count is not None and closed:
                ended = self._alerting.judge(count, span, expected, model)
                model.learn(count, span, expected, self._alerting.open.periods if self._alerting.open else 0)
                alert = self.alert
            elif count is not None:
                alert = self._alerting.preview(count, span, expected, model)
        return Reading(
            *(span.time, count, span.hours, posterior, overall, forecast, alert, ended, learning and not alert),
            *(usual.mean, usual.relative_variance, not span.is_part, informed),
        )


def _check_choice(name: str, value: str, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise ValueError(f"the {name} must be one of {', '.join(choices)}, not {value!r}")
