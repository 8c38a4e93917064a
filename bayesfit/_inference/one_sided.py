"""Coefficients whose prior is flat beyond one bound, as under `Uniform(0, math.inf)`.

Such a coefficient can run away as a flat one can, but only away from its bound.
"""

from dataclasses import replace

import numpy as np

from bayesfit._functions.linear import MOST_DENSE_COLUMNS
from bayesfit._model.conditional import Conditional
from bayesfit._model.model import Model
from bayesfit._numeric import BoolArray, FloatArray

SINGULAR = 1e-14
"""Times the number of columns: the round-off in an eigenvalue of a Hessian with unit diagonal."""
NEGLIGIBLE = 1e-7
"""A smaller entry of a unit vector counts as zero."""


def without_idle_bounds(model: Model, objective: Conditional, z: FloatArray) -> Conditional:
    """The objective in which those coefficients are flat whose bound cannot hold them at z.

    Collinear ones are free if they can all move away from their bounds together. Any other is
    free if it is off its bound, which it is if it separates the outcomes.
    """
    prior = objective.prior
    is_one_sided = prior.improper & ~prior.uncovered
    columns = np.flatnonzero(prior.improper)
    if not is_one_sided.any() or len(columns) > MOST_DENSE_COLUMNS:
        return objective
    lower, upper = prior.bounds()
    inwards = np.isfinite(lower).astype(float) - np.isfinite(upper)
    cost = objective.cost.of_data
    point = cost.start if model.function.is_log_concave else z  # separation flattens the cost at z
    directions = _null_directions(cost.hessian(point, columns))
    null = np.zeros((prior.size, directions.shape[1]))
    null[columns] = directions

    is_free = (lower < z) & (z < upper) & ~null.any(1)
    is_free[is_one_sided] |= _can_grow((inwards[:, None] * null)[is_one_sided])
    return replace(objective, prior=prior.flat_in(is_one_sided & is_free))


def _null_directions(hessian: FloatArray) -> FloatArray:
    """As columns, each coefficient in its own scale."""
    scale = np.sqrt(np.diagonal(hessian))
    values, vectors = np.linalg.eigh(np.nan_to_num(hessian / scale / scale[:, None]))
    null = vectors[:, values <= SINGULAR * len(values)]
    return np.where(abs(null) > NEGLIGIBLE, null, 0.0)


def _can_grow(moves: FloatArray) -> BoolArray:
    """Which entries of `moves @ u` are positive for some u that makes none of them negative.

    A linear programme maximises sum(s), subject to s <= moves @ u and 0 <= s <= 1.
    """
    count, dimension = moves.shape
    if not moves.any():
        return np.zeros(count, bool)
    from scipy.optimize import linprog

    solved = linprog(
        np.append(np.zeros(dimension), -np.ones(count)),
        A_ub=np.hstack([-moves, np.eye(count)]),
        b_ub=np.zeros(count),
        bounds=[(None, None)] * dimension + [(0, 1)] * count,
    )
    return solved.x[dimension:] > 0.5
