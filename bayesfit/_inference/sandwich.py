"""Standard errors for the minimiser of a loss, which has no likelihood to give them."""

from functools import partial

import numpy as np

from bayesfit._functions.predictor import Predictor
from bayesfit._functions.row_cost import RowCost
from bayesfit._model.model import Model
from bayesfit._numeric import FloatArray, norm
from bayesfit._statistics.rows import Block

BANDWIDTH = 2
"""In mean absolute residuals. For normal ones that is 1.6 sds, near the 1.8 that is best for
estimating their density with a uniform window.
"""
BANDWIDTH_RATE = -1 / 5
"""The power of n at which such a window narrows, to balance its bias and its variance."""


def sandwich_errors(model: Model, theta: FloatArray) -> FloatArray:
    """The standard errors of one group's minimiser theta, or NaN if they cannot be had.

    Its covariance is H^-1 G H^-1 n / (n - p), where H is the cost's Hessian and G the sum of the
    outer products of the rows' gradients (Huber, 1967). A kinked loss has no second derivative, so
    H takes the change in the loss's slope across a window instead (Powell, 1991).
    """
    function = model.generalised
    assert function is not None
    cost = function.cost()
    n = function.n[0]
    df = n - len(theta)
    if not np.isfinite(theta).all() or df <= 0:
        return np.full(len(theta), np.nan)
    z = cost.coordinates.centre(theta)
    half_window = _half_window(cost, z, n)
    hessian, scatter = cost.rows.total(
        partial(_hessian_and_scatter, cost.predictor, z, half_window)
    )
    scale = np.sqrt(np.diagonal(hessian))
    if not (scale > 0).all():
        return np.full(len(theta), np.nan)
    # Both matrices are freed of the columns' units. Then S = G^(1/2) H^-1 has S'S = H^-1 G H^-1.
    inverse = np.linalg.pinv(hessian / scale / scale[:, None], hermitian=True) / scale
    values, vectors = np.linalg.eigh(scatter / scale / scale[:, None])
    scatter_root = (vectors * np.sqrt(np.maximum(values, 0))).T
    steps = cost.coordinates.uncentre_steps(scatter_root @ inverse)
    return norm(steps, axis=0) * np.sqrt(n / df)


def _half_window(cost: RowCost, z: FloatArray, n: float) -> float:
    """In units of the predictor. A classifier's margin has no units, so its typical size is 1."""
    typical = 1.0
    if cost.predictor.family.depends_on_residual:
        typical = cost.rows.total(partial(_absolute_residuals, cost.predictor, z)) / n
    return BANDWIDTH * typical * n**BANDWIDTH_RATE


def _absolute_residuals(predictor: Predictor, z: FloatArray, block: Block) -> float:
    residuals = block.y - predictor.eta(z, block)[0]
    return float(abs(residuals) @ block.weight)


def _hessian_and_scatter(
    predictor: Predictor, z: FloatArray, half_window: float, block: Block
) -> tuple[FloatArray, FloatArray]:
    """One block's parts of H and G."""
    features = np.arange(len(z)) - predictor.intercept  # the intercept is -1
    hessian = np.zeros((len(z), len(z)))
    scatter = np.zeros((len(z), len(z)))
    for piece in block.pieces:
        eta = predictor.eta(z, piece)
        slope = -predictor.score(eta, piece)[0]
        slope_below = -predictor.score(eta - half_window, piece)[0]
        slope_above = -predictor.score(eta + half_window, piece)[0]
        curvature = (slope_above - slope_below) / (2 * half_window)
        hessian += predictor.gram(curvature * piece.weight, piece, features, features)
        scatter += predictor.gram(slope**2 * piece.weight, piece, features, features)
    return hessian, scatter
