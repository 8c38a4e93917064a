"""Whether a lasso has many minima, as it does when two identical columns share one effect.

All its minima have the same fitted values, and so the same gradient. A coefficient can be nonzero
in some minimum only if its gradient is as large as its L1 weight. Those coefficients are the
equicorrelation set, and the minimum is unique if their columns are independent (Tibshirani, 2013).
"""

import numpy as np

from bayesfit._functions.rank import RowSpace
from bayesfit._model.conditional import Conditional
from bayesfit._numeric import BoolArray, FloatArray
from bayesfit.optimize import L1

TIE_TOLERANCE = 1e-7
"""A gradient within this share of its L1 weight equals it, to the accuracy of a descent."""
MOST_COLUMNS = 3000
"""With more, the dense Hessian is too costly to factorise, and ties are not looked for."""
SINGULAR = 1e-14
"""Times the number of columns: the round-off in an eigenvalue of a Hessian with unit diagonal."""
INDEFINITE = -1e-6
"""A lower eigenvalue is no round-off: the cost is not convex here, and so proves no tie."""
NEGLIGIBLE = 1e-7
"""A smaller entry of a unit vector counts as zero, or a programme would scale it up to a move."""


def space_without_ties(objective: Conditional, penalty: L1, z: FloatArray) -> RowSpace | None:
    """The combinations of coefficients that all the minima share, or None if z is the only one.

    Another minimum lies along a null direction of the equicorrelation set's Hessian. But a
    coefficient that is at its kink may leave it only against its gradient. Those that no null
    direction can move that way are dropped from the set, and the test is repeated.
    """
    gradient = objective.gradient(z)
    low, high = penalty.piece(z)
    is_free = (low < z) & (z < high)
    is_at_limit = abs(gradient) >= penalty.weight * (1 - TIE_TOLERANCE)
    may_leave = ~is_free & (penalty.weight > 0) & is_at_limit
    while True:
        columns = np.flatnonzero(is_free | may_leave)
        if not 0 < len(columns) <= MOST_COLUMNS:
            return None
        hessian = objective.hessian_block(z, columns)
        diagonal = np.diagonal(hessian)
        scale = np.sqrt(np.where(diagonal > 0, diagonal, 1))
        null = _null_directions(hessian / scale / scale[:, None])
        if null is None:
            return None
        downhill = -np.sign(gradient[may_leave])
        is_stuck = _cannot_leave(downhill[:, None] * null[may_leave[columns]])
        if not is_stuck.any():
            break
        may_leave[np.flatnonzero(may_leave)[is_stuck]] = False
    steps = np.zeros((null.shape[1], len(z)))
    steps[:, columns] = null.T / scale
    steps = objective.cost.coordinates.uncentre_steps(steps)
    return RowSpace.without(steps[:, columns], columns, scale)


def _null_directions(hessian: FloatArray) -> FloatArray | None:
    """As columns, for a Hessian with a unit diagonal. None if it has none.

    A Cholesky factorisation settles the usual case, at a fraction of the eigenvectors' cost.
    """
    tolerance = SINGULAR * len(hessian)
    try:
        np.linalg.cholesky(hessian - tolerance * np.eye(len(hessian)))
    except np.linalg.LinAlgError:
        values, vectors = np.linalg.eigh(hessian)
        if values[0] > INDEFINITE:
            return vectors[:, values <= max(values[0], tolerance)]
    return None


def _cannot_leave(moves: FloatArray) -> BoolArray:
    """Which entries of `moves @ u` are zero for every u that makes none of them negative.

    A linear programme maximises sum(s), subject to s <= moves @ u and 0 <= s <= 1. Any u may be
    scaled up, and two may be added. So s is 1 for each entry that can be positive, and else 0.
    """
    from scipy.optimize import linprog

    count, dimension = moves.shape
    if not count:
        return np.zeros(0, bool)
    moves = np.where(abs(moves) > NEGLIGIBLE, moves, 0)
    objective = np.append(np.zeros(dimension), -np.ones(count))
    left = np.hstack([-moves, np.eye(count)])
    bounds = [(None, None)] * dimension + [(0, 1)] * count
    solved = linprog(objective, A_ub=left, b_ub=np.zeros(count), bounds=bounds)
    return solved.x[dimension:] < 0.5
