"""How far counts fall from a forecast: their excess over Poisson noise, and the shape of their tails."""

import math
from functools import cache

import numpy as np
lazy from scipy import special

from monitor.bayes.poisson import Floats
from monitor.model.count_forecast import KNOTS, MOST_EXCESS, CountForecast, Knots

_MEAN_ABSOLUTE_SCORE = 0.8  # of a standard normal
_SLOW_GAIN = 0.01
_HOURLY_GAIN = 0.15
_HOURLY_DISCOUNT = 0.95
_RECENT_DISCOUNT = 0.7
_QUIET_HOURS_POWER = 0.8  # visits come in clumps, so quiet hours are relatively burstier
_LEAST_EXCESS = 0.02  # as a share of Poisson variance; at zero it could never grow again

_KNOTS = np.array(KNOTS)
_PRIOR_PERIODS, _RECORD_PERIODS = 150, 600  # what the prior is worth, and the record's memory
_BATCH = 25  # out of step with the rhythm's refresh, so that no period pays for both


@cache
def _prior_shares() -> Floats:
    """Student's t: tails are heavy until shown otherwise."""
    return np.asarray(special.stdtr(6, _KNOTS / 0.9))


class Calibration:
    """A discounted record of where counts fell in their forecasts."""

    def __init__(self) -> None:
        self.below = np.zeros(len(KNOTS))
        self.periods = 0.0
        self.waiting: list[float] = []  # for each count, the scores at its lower and upper edge
        # Shared by a batch of forecasts, which keeps each of them small.
        self.scores: Knots = tuple(special.ndtri(_prior_shares()).tolist())

    def record(self, count: int, forecast: CountForecast) -> None:
        self.waiting += forecast.score(count) if count else -math.inf, forecast.score(count + 1.0)
        if len(self.waiting) < 2 * _BATCH:
            return
        # A whole count covers a range of scores, and is spread over it as the calibration now stands.
        edges = np.array(self.waiting).reshape(-1, 2)
        low, high = special.ndtr(np.interp(edges, _KNOTS, self.scores, left=-np.inf)).T[:, :, None]
        shares = np.clip((special.ndtr(self.scores) - low) / (high - low + 1e-12), 0.0, 1.0)
        discount = 1.0 - _BATCH / _RECORD_PERIODS
        self.below = discount * self.below + np.where(edges[:, 1:] <= _KNOTS, 1.0, shares).sum(axis=0)
        self.periods = discount * self.periods + _BATCH
        self.waiting = []
        below = (self.below + _PRIOR_PERIODS * _prior_shares()) / (self.periods + _PRIOR_PERIODS)
        self.scores = tuple(special.ndtri(below).tolist())


class Spread:
    """The log of the excess variance is a slow term, plus one for the hour of day, plus one for recent surprises."""

    def __init__(self, excess: float, recent_gain: float, largest_score: float) -> None:
        self.recent_gain, self.largest_score = recent_gain, largest_score
        self.slow = math.log(excess)
        self.hourly = [0.0] * 24
        self.recent = 0.0
        self.periods = 0
        self.calibration = Calibration()

    def excess(self, hour: int, season: float) -> float:
        """For a whole period at that hour of the day, where the rhythm's factor is `season`."""
        log_excess = self.slow + self.hourly[hour] + self.recent - _QUIET_HOURS_POWER * math.log(season)
        return min(math.exp(log_excess), MOST_EXCESS)

    def learn(self, count: int, score: float, forecast: CountForecast, hour: int, hours: float, typical: float) -> None:
        """Step each term toward scores of a normal size. `typical` is the count of an average period."""
        self.calibration.record(count, forecast)
        self.periods += 1
        # A count says little about the excess where Poisson noise swamps it.
        share = forecast.excess / forecast.relative_variance
        step = share * (min(abs(score), self.largest_score) / _MEAN_ABSOLUTE_SCORE - 1.0)
        if forecast.excess >= MOST_EXCESS:
            step = min(step, 0.0)
        gain = max(_SLOW_GAIN, 2.0 / (self.periods + 4))
        self.slow = max(self.slow + gain * step, math.log(_LEAST_EXCESS / (1.0 + typical)))
        self.recent = _RECENT_DISCOUNT * self.recent + self.recent_gain * step
        part, hourly = min(hours, 1.0), self.hourly
        step *= _HOURLY_GAIN * part
        hourly[hour] = hourly[hour] * _HOURLY_DISCOUNT**part + step
        hourly[hour - 1] += step / 2
        hourly[hour - 23] += step / 2
