"""How much daily traffic departs from its mean, through one-day noise and a drift that carries over.

A few weeks cannot settle how large either is, so every answer is averaged over a grid of scenarios.
"""

import numpy as np

from monitor.bayes.poisson import Floats

_SIZES = np.geomspace(0.002, 1.5, 14)
# Each scenario: a day's own noise, the drift's daily step, and how much of the drift is left a day later.
_NOISE, _STEP, _CARRY = (axis.ravel() for axis in np.meshgrid(_SIZES, _SIZES, [0.6, 0.93, 0.98]))
_DRIFT_VARIANCE = _STEP**2 / (1.0 - _CARRY**2)
# Log-normal priors: noise and steps of about 5.5%, each give or take a factor of three or so.
_LOG_PRIOR = -0.5 * ((np.log(_NOISE / 0.055) / 1.3) ** 2 + (np.log(_STEP / 0.055) / 1.0) ** 2)


def scenario_weights(
    values: Floats, gaps: Floats, known_variance: Floats, levels: Floats, effects: Floats, slowest_odds: float = 1.0
) -> Floats:
    """The posterior probability of each scenario, with the means and effects integrated out.

    `values` are relative deviations, in order of date. `gaps` are the days since the one before, and an infinite gap
    starts a drift of its own. `levels` has a column for each unknown mean, and `effects` one for each effect with a
    standard normal prior. `slowest_odds` scales the prior of the slowest drift.
    """
    columns = np.column_stack([levels, effects, values])
    size = columns.shape[1]
    products = np.zeros((len(_NOISE), size, size))
    log_determinant = np.zeros(len(_NOISE))

    # A Kalman filter for the drift turns each column into independent errors, for all scenarios at once.
    drift, variance = np.zeros((len(_NOISE), size)), _DRIFT_VARIANCE
    for row, gap, known in zip(columns, gaps, known_variance, strict=True):
        carry = _CARRY**gap
        drift = drift * carry[:, None]
        variance = _DRIFT_VARIANCE + carry**2 * (variance - _DRIFT_VARIANCE)
        errors, spread = row - drift, variance + _NOISE**2 + known
        products += np.einsum("si,sj->sij", errors / spread[:, None], errors)
        log_determinant += np.log(spread)
        gain = variance / spread
        drift, variance = drift + gain[:, None] * errors, variance * (1.0 - gain)

    with_prior = np.arange(levels.shape[1], size - 1)
    products[:, with_prior, with_prior] += 1.0
    normal, right = products[:, :-1, :-1], products[:, :-1, -1:]
    misfit = products[:, -1, -1] - (right * np.linalg.solve(normal, right)).sum((1, 2))
    log_weights = _LOG_PRIOR - 0.5 * (log_determinant + np.linalg.slogdet(normal)[1] + misfit)
    weights = np.exp(log_weights - log_weights.max()) * np.where(_CARRY.max() == _CARRY, slowest_odds, 1.0)
    return np.asarray(weights / weights.sum())


def covariances(averages: Floats, gaps: Floats) -> Floats:
    """In each scenario, the covariance that noise and drift give to some averages, each a row of daily weights."""
    own = averages @ averages.T
    carries, which = np.unique(_CARRY, return_inverse=True)
    earlier = np.zeros((len(carries), len(averages)))
    lagged = np.zeros((len(carries), *own.shape))
    for weights, gap in zip(averages.T, gaps, strict=True):
        earlier *= (carries**gap)[:, None]
        lagged += earlier[:, :, None] * weights
        earlier += weights
    drifting = own + lagged + lagged.transpose(0, 2, 1)
    return np.asarray(_NOISE[:, None, None] ** 2 * own + _DRIFT_VARIANCE[:, None, None] * drifting[which])
