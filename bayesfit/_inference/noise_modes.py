"""Under unknown Gaussian noise, each mode of the coefficients has a noise level of its own."""

from functools import partial

import numpy as np

from bayesfit._inference.modes import DIP, OtherModes, log_heights, other_modes
from bayesfit._inference.search import descend
from bayesfit._model.model import Model
from bayesfit._model.noise import Noise
from bayesfit._numeric import FloatArray

MOST_SETTLED = 4
"""Of the other modes, since each takes several descents. The highest come first."""
MOST_ROUNDS = 50
"""A level that has not settled by then is on the point of merging with another."""
SETTLED = 1e-9
"""The change in the log of the noise at which it has."""
MOST_LEAP = 0.3
"""In that log. A longer leap to where the changes seem to be heading could pass another mode."""


def with_own_noise(model: Model, noise: Noise, best: FloatArray, others: OtherModes) -> OtherModes:
    """Modes of all the parameters, from some of the coefficients alone at another noise level.

    `best` is the joint mode. A mode at its noise level may be none at its own.
    """
    others = others.map(partial(with_best_noise, model, noise))
    if not model.coefficient_prior.terms:  # then the noise does not move the coefficients
        return others
    chosen = [i for i in range(len(others.points)) if i < MOST_SETTLED or i == others.first]
    ends = {i: settled(model, noise, others.points[i]) for i in chosen}

    def costs(theta: FloatArray) -> FloatArray:
        return -log_heights(model, theta)

    found = sorted(
        (end for end in ends.values() if end is not None), key=lambda end: costs(end[None])[0]
    )
    first = None if others.first is None else ends[others.first]
    return other_modes(costs, best, found, first, DIP)


def settled(model: Model, noise: Noise, theta: FloatArray, failures: int = 0) -> FloatArray | None:
    """The joint mode that the best coefficients and the best noise, taken in turn, lead to.

    The changes in the noise shrink by a steady ratio, so after every two of them it leaps by the
    sum of the rest (Aitken, 1926). It is None if the noise vanishes, or if a descent fails. With
    `failures`, it ends at the last of so many instead, as for a curve that runs away.
    """
    last_change, failed = np.nan, 0
    for _ in range(MOST_ROUNDS):
        objective = model.conditional(theta[-1:])
        run = descend(model, objective, objective.cost.coordinates.centre(theta[:-1]))
        before, theta = theta[-1], with_best_noise(model, noise, objective.uncentre(run.x))
        change = np.log(theta[-1] / before)
        failed += not run.converged
        if failed > failures or not np.isfinite(change):
            return None
        if abs(change) <= SETTLED or 0 < failed == failures:
            return theta
        ratio, last_change = change / last_change, change
        if 0 < ratio < 1:
            theta[-1] *= np.exp(np.clip(change * ratio / (1 - ratio), -MOST_LEAP, MOST_LEAP))
            last_change = np.nan
    return None


def with_best_noise(model: Model, noise: Noise, coefficients: FloatArray) -> FloatArray:
    cost = model.conditional().cost
    squares = 2 * cost.many(cost.coordinates.centre(coefficients[None]))[0]
    return np.append(coefficients, noise.as_parameter(noise.best(squares)))
