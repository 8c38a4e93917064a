"""The linear algebra of a Newton step without a penalty."""

from collections.abc import Callable

import numpy as np
import scipy

from bayesfit._numeric import FloatArray
from bayesfit.optimize._objective import VectorFunction

DAMPING = 1e-13
"""Added to a scaled Hessian, so that a singular one gives a long step and not an error."""
LEAST_PIVOT = 1e-6
"""A smaller Cholesky pivot of a matrix with unit diagonal means a condition number over 1e12."""
MOST_CONJUGATE_STEPS = 2000
"""Bounds the work of one solve. Any iterate points downhill, so Newton can go on from there."""


def solve(hessian: FloatArray, right: FloatArray, metric: Callable[[], FloatArray]) -> FloatArray:
    """`hessian^-1 @ right`, with the eigenvalues made positive if they are not.

    The matrix is scaled to a unit diagonal, so that units cost no digits, and its Cholesky factor
    tells whether it is safely positive definite. If not, each eigenvalue is replaced by its
    absolute value plus a little, which makes the Newton step go downhill (Nocedal and Wright,
    2006, section 3.4). `metric` gives positive scales for that case, and is called only then.
    """
    scale = np.sqrt(np.diagonal(hessian))
    scaled = hessian / scale / scale[:, None]
    try:
        lower = np.asarray(np.linalg.cholesky(scaled), float)
        if np.diagonal(lower).min(initial=1) > LEAST_PIVOT:
            return solve_by_factor(lower, right / scale) / scale
    except np.linalg.LinAlgError:
        pass
    return _solve_with_positive_eigenvalues(hessian, right, np.sqrt(metric()))


def solve_by_factor(lower: FloatArray, right: FloatArray) -> FloatArray:
    """(L L')^-1 @ right. These two routines of SciPy's BLAS wake none of its threads."""
    if not len(right):
        return right
    forward = scipy.linalg.blas.dtrsv(lower.T, right, trans=1)
    return np.asarray(scipy.linalg.blas.dtrsv(lower.T, forward))


def _solve_with_positive_eigenvalues(
    hessian: FloatArray, right: FloatArray, scale: FloatArray
) -> FloatArray:
    scaled = np.nan_to_num(hessian / scale / scale[:, None])
    values, vectors = np.linalg.eigh(scaled)
    positive = abs(values) + DAMPING * max(1, abs(values).max())
    components = vectors.T @ (right / scale)
    return vectors @ (components / positive) / scale


def conjugate_gradients(
    times: VectorFunction, right: FloatArray, metric: FloatArray, accuracy: float
) -> FloatArray:
    """Solve `times(x) = right`, until the residual has shrunk by the factor `accuracy`.

    This is the method of Hestenes and Stiefel (1952), preconditioned by the diagonal `metric`.
    Each step minimises the quadratic along a direction that is conjugate to all earlier ones, and
    so undoes none of them. Unlike SciPy's, it stops at a direction without positive curvature,
    where the quadratic has no minimum, and returns what it has: that still points downhill.
    """
    x = np.zeros(len(right))
    residual = right
    direction = residual / metric
    squared_norm = residual @ direction
    small_enough = accuracy**2 * squared_norm
    for _ in range(MOST_CONJUGATE_STEPS):
        product = times(direction)
        curvature = direction @ product
        if not curvature > DAMPING * (direction**2 @ metric):
            return x if x.any() else direction
        length = squared_norm / curvature
        x = x + length * direction
        residual = residual - length * product

        preconditioned = residual / metric
        previous_squared_norm = squared_norm
        squared_norm = residual @ preconditioned
        if squared_norm <= small_enough:
            break
        direction = preconditioned + squared_norm / previous_squared_norm * direction
    return x


def bfgs_update(hessian: FloatArray, move: FloatArray, change: FloatArray) -> FloatArray:
    """The Hessian, corrected so that it predicts the gradient's `change` over the last `move`.

    For a move s and a change y this is H + yy' / y's - Hss'H / s'Hs (Nocedal and Wright, 2006,
    section 6.1). It is skipped unless both curvatures are positive, which keeps H definite.
    """
    predicted = hessian @ move
    observed_curvature = change @ move
    predicted_curvature = predicted @ move
    if not (observed_curvature > 0 and predicted_curvature > 0):
        return hessian
    gained = np.outer(change, change) / observed_curvature
    lost = np.outer(predicted, predicted) / predicted_curvature
    return hessian + gained - lost
