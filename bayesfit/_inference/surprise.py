"""How far the data is from the prior, where the MLE or its standard error cannot say."""

from functools import partial

import numpy as np
from scipy import special

from bayesfit._functions.linear import MOST_DENSE_COLUMNS
from bayesfit._functions.predictor import Predictor
from bayesfit._model.conditional import Conditional
from bayesfit._model.model import Model
from bayesfit._numeric import Array, norm
from bayesfit._statistics.rows import Block
from bayesfit.optimize import L1, Newton, minimize
from bayesfit.priors._joint_prior import JointPrior

MOST_EXAMINED = 20
"""Coefficients whose score is worked out in full. Each costs a pass over the rows."""
NULL_TOLERANCE = 1e-4
"""For the flat coefficients' fit. A score is read to two digits."""
BANDWIDTH_RATE = -1 / 5
"""The power of n at which a window for a density narrows, to balance its bias and variance."""


def score_statistics(model: Model, auxiliary: Array, wanted: Array, limit: float) -> Array:
    """The log likelihood's gradient at the prior's centre, over its sd if the prior is true.

    With information H and prior variances V, the gradient has variance H + H V H: that of the
    noise, and that of the coefficients being off centre. This needs no MLE. It is 0 for the
    coefficients that are not `wanted`, or that plainly stay below `limit`.
    """
    prior, function = model.coefficient_prior, model.regression
    assert function is not None
    free = model.conditional(auxiliary if model.noise is None else np.ones(1)).without_prior()
    cost, z = free.cost, _at_centre(free, prior)
    value, gradient = cost.evaluate(z)
    noise = function.dispersion(auxiliary)
    if model.noise is not None:  # as it would be if the prior's centre were true
        noise = 2 * value / max(function.n[0] - len(prior.flat), 1)
    variances = _prior_variances(prior, limit)
    if model.joint.scaled_by is not None:
        variances = variances * noise
    curvature = cost.curvature()
    rough = abs(gradient) / np.sqrt(noise * curvature + variances * curvature**2)
    # Other coefficients only add variance, so the rough figure is about an upper bound.
    suspects = np.flatnonzero(wanted & (rough > limit))
    statistics = np.zeros(prior.size)
    if not len(suspects):
        return statistics
    small = prior.size <= MOST_DENSE_COLUMNS and cost.n_rows == 1
    times = cost.hessian(z).__matmul__ if small else cost.hessian_operator(z)
    for j in suspects[np.argsort(-rough[suspects])][:MOST_EXAMINED]:
        column = times(1.0 * (np.arange(prior.size) == j))
        statistics[j] = gradient[j] / np.sqrt(noise * column[j] + variances @ column**2)
    return statistics


def _at_centre(free: Conditional, prior: JointPrior) -> Array:
    """The best fit with every coefficient that has a prior held at its centre."""
    cost = free.cost
    held = ~prior.uncovered
    theta = np.where(held, prior.centre()[0], cost.coordinates.uncentre(cost.start))
    z = np.where(held, cost.coordinates.centre(theta), cost.start)
    if held.all():
        return z
    bounds = L1(0.0, 0.0, np.where(held, z, -np.inf), np.where(held, z, np.inf))
    return minimize(free, z, penalty=bounds, solver=Newton(tol=NULL_TOLERANCE, progress=False)).x


def _prior_variances(prior: JointPrior, limit: float) -> Array:
    """Of the Gaussian that reaches as far as the prior does at `limit` sds."""
    variances = np.zeros(prior.size)
    for positions, distribution in prior.terms:
        ends = distribution.quantile(special.ndtr(np.array([-limit, limit]))[:, None, None])
        reach = abs(ends - distribution.quantile(np.full((1, 1), 0.5))).max(0)[0]
        variances[positions] = (reach / limit) ** 2
    return variances


def sandwich_errors(model: Model, theta: Array) -> Array:
    """Standard errors of the minimiser of a loss (Huber, 1967).

    They are the diagonal of H⁻¹ G H⁻¹, where G is the scatter of the rows' gradients and H the
    curvature. A kinked loss has none, so H comes from differences of slopes (Powell, 1991).
    """
    function = model.generalised
    assert function is not None
    cost = function.cost()
    if not np.isfinite(theta).all() or function.n[0] <= len(theta):
        return np.full(len(theta), np.nan)
    z, predictor = cost.coordinates.centre(theta), cost.predictor
    scale = 1.0  # of a margin
    if predictor.family.depends_on_residual:
        scale = cost.rows.total(partial(_absolute_residuals, predictor, z)) / function.n[0]
    width = 2 * scale * function.n[0] ** BANDWIDTH_RATE
    curvature, scatter = cost.rows.total(partial(_sandwich, predictor, z, width))
    size = np.sqrt(np.diagonal(curvature))
    if not (size > 0).all():
        return np.full(len(theta), np.nan)
    inverse = np.linalg.pinv(curvature / size / size[:, None], hermitian=True) / size
    values, vectors = np.linalg.eigh(scatter / size / size[:, None])
    steps = (vectors * np.sqrt(np.maximum(values, 0))).T @ inverse
    df = function.n[0] - len(theta)
    return norm(cost.coordinates.uncentre_steps(steps), axis=0) * np.sqrt(function.n[0] / df)


def _absolute_residuals(predictor: Predictor, z: Array, block: Block) -> float:
    return float(abs(predictor.eta(z, block)[0] - block.y) @ block.weight)


def _sandwich(predictor: Predictor, z: Array, width: float, block: Block) -> tuple[Array, Array]:
    columns = np.arange(len(z)) - predictor.intercept
    curvature, scatter = np.zeros((2, len(z), len(z)))
    for piece in block.pieces:
        eta = predictor.eta(z, piece)
        before, at, after = (-predictor.score(eta + h, piece)[0] for h in (-width, 0, width))
        secant = (after - before) / (2 * width)
        curvature += predictor.gram(secant * piece.weight, piece, columns, columns)
        scatter += predictor.gram(at**2 * piece.weight, piece, columns, columns)
    return curvature, scatter
