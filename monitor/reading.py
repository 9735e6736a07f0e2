"""What the monitor says about one period, one incident, and the time to come."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from monitor.bayes.gamma import Gamma
from monitor.bayes.predictive import Predictive
from monitor.model.count_forecast import CountForecast

AlertKind = Literal["spike", "drop", "silence"]
type Forecast = CountForecast | Predictive  # each has mean, cdf(k), quantile(p) and interval(level)


@dataclass(frozen=True, slots=True)
class Alert:
    """One incident, as it stood at one reading. Its id stays the same while a drop may deepen into silence."""

    id: str
    kind: AlertKind
    start: datetime | None  # None for counts with no time
    end: datetime | None  # None while it lasts
    message: str  # "212 visits, expected 780 to 1,150"
    cause: str = ""  # the pages and referring sites behind it, when the counts come from logs
    observed: int = 0  # the count since its start
    usual: float = 0.0  # and what would have been usual
    new_level: bool = False  # it ended by being accepted as the new level


@dataclass(frozen=True, slots=True)
class Reading:
    """The state of belief after one period."""

    time: datetime | None
    count: int | None  # None where unknown
    hours: float
    posterior: Gamma  # the rate now, in visits an hour
    overall: Gamma  # the steady model's rate, over all the hours seen
    forecast: Forecast  # what was expected before this count was seen
    alert: Alert | None = None  # the incident that this period is part of
    ended: Alert | None = None  # the incident that this period brought to an end, with its end and last word
    learning: bool = False  # too little seen to raise alerts
    usual: float = 0.0  # the count that the slow baseline expected, which alerts are judged against
    usual_variance: float = 0.0  # that count's variance, divided by its square
    whole: bool = True  # False for a part of a period
    informed: bool = True  # the forecast rests on counts, and not only on the prior


@dataclass(frozen=True, slots=True)
class Usual:
    """What the slow baseline expects of a coming or running period."""

    forecast: CountForecast
    sure_rate: float  # visits an hour that can be counted on throughout it, to judge a silence by; 0 while unknown
    learning: bool


@dataclass(frozen=True, slots=True)
class Expectation:
    """The forecast for one coming period."""

    time: datetime | None
    hours: float
    forecast: Forecast


@dataclass(frozen=True, slots=True)
class Outlook:
    """The coming periods, and their total. The total's interval allows for errors that the periods share."""

    periods: tuple[Expectation, ...]
    total: Forecast
