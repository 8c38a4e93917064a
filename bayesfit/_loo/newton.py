"""An estimate without one row, by one Newton step from the full fit.

At the full fit the log posterior has no slope, and has the information H. Without a row whose log
density has the gradient g and the information W, the step to the new peak is

    -(H - W)^-1 g.

That is approximate leave-one-out (Rad and Maleki, 2020). W is taken in the linear predictors
alone, where it makes the step exact for least squares. Elsewhere it is no larger than the error of
the step itself. All is worked out in coordinates in which H is the identity.
"""

import numpy as np

from bayesfit._inference.maxima import in_parameters
from bayesfit._loo import separation
from bayesfit._loo.approximation import Scores
from bayesfit._loo.parts import Part, along_steps, cached_rows
from bayesfit._model.model import Model
from bayesfit._numeric import BoolArray, FloatArray, slices

SHARE_OF_STEP = 2.0**-10
"""Of a standard error, over which a gradient is taken by differences."""
LEAST_EIGENVALUE = 1e-10
"""Of the information, scaled to a unit diagonal. A direction with less is not identified."""
FAR_OUT = 30.0
"""A log or a logit that stands for the edge of its range."""
MOST_DENSE = 2000
"""Of the coefficients that move. With more, a refit is quicker than their information matrix."""
MOST_DROP = 0.6
"""In a row's score, under flat coefficients. A row that alone keeps one finite loses about 1."""
DOUBT = 3.0
"""As a share of its drop, a score's error is seldom more than this many times the drop itself plus
the leverage."""
MOST_LEVERAGE = 0.9
"""Beyond it, the row nearly decides some coefficient, and the step is no guide."""
MOST_IGNORED_LEVERAGE = 0.5
"""The same, where the step leaves W out. A row that alone decides a parameter has no gradient, so
only its leverage shows it."""


def scores(part: Part, estimator: str) -> Scores:
    theta = part.theta(estimator)
    if np.isnan(theta).any():
        return Scores.exact(np.full(len(part.rows), np.nan))
    steps = _steps(part, estimator, theta)
    found = _without_step(part, theta) if steps is None else _stepped(part, theta, steps)
    if estimator == "mle" or part.model.is_improper[: part.model.n_coefficients].sum() > 1:
        found.influence[found.influence > MOST_DROP] = np.inf
    if part.has_flag(estimator, "separation"):
        separation.mark_lost_rows(found, part, estimator)
    return found


# The information


def _steps(part: Part, estimator: str, theta: FloatArray) -> FloatArray | None:
    """Rows S for which S'S is the inverse of the information, in the parameters that can move."""
    estimate = part.estimate(estimator)
    if not estimate.is_regular or not np.isfinite(theta).all():
        return None
    if estimate.steps is not None:
        steps = np.nan_to_num(estimate.steps[part.position], posinf=0, neginf=0)
    elif estimator == "map" and not part.inference.model.function.has_group_effects:
        steps = _from_curvature(part.model, theta)
    else:
        return None
    steps = steps[steps.any(1)]
    return steps if len(steps) and np.isfinite(steps).all() else None


def _from_curvature(model: Model, theta: FloatArray) -> FloatArray:
    """A parameter on a bound, or at a kink of its prior, stays there."""
    lower, upper = model.bounds()
    is_at_kink = (model.joint.l1_weights() > 0) & (theta == model.joint.centre()[0])
    is_free = ~model.transform.coordinates_of(is_at_kink | (theta <= lower) | (theta >= upper))
    z = np.nan_to_num(model.transform.unconstrain(theta), posinf=FAR_OUT, neginf=-FAR_OUT)
    count = model.n_coefficients
    if count > MOST_DENSE:
        is_free[count:] = False
    if not 0 < is_free.sum() <= MOST_DENSE:
        return np.zeros((0, len(theta)))

    if is_free[count:].any():
        information = model.information(z, jacobian=False)[np.ix_(is_free, is_free)]
    else:
        objective = model.conditional(theta[count:])
        information = objective.hessian_block(z[:count], np.flatnonzero(is_free)) / objective.weight
    scale = np.sqrt(np.diagonal(information))
    if not np.isfinite(information).all() or not np.isfinite(scale).all():
        return np.zeros((0, len(theta)))
    scale[scale == 0] = 1
    values, vectors = np.linalg.eigh(information / scale / scale[:, None])
    is_identified = values > LEAST_EIGENVALUE
    steps = np.zeros((is_identified.sum(), len(z)))
    steps[:, is_free] = (vectors[:, is_identified] / np.sqrt(values[is_identified])).T / scale
    return in_parameters(model, z, steps)


# The step


def _stepped(part: Part, theta: FloatArray, steps: FloatArray) -> Scores:
    n_rows = len(part.rows)
    has_predictor = part.predictor_derivatives(theta, slice(1)) is not None
    n_differenced = len(steps)
    if has_predictor:
        steps, n_differenced = _auxiliary_first(steps, part.model.n_coefficients)
    moves = SHARE_OF_STEP * steps[:n_differenced]
    points = theta + np.vstack([0 * theta, moves, -moves])

    values, drop, ignored_leverage = np.zeros((3, n_rows))
    for some in slices(n_rows, n_rows if part.takes_all_rows else cached_rows(len(steps))):
        log_densities = part.log_densities(points, some)
        own_scores = part.scores(points, some)
        values[some] = log_densities[0] if own_scores is None else own_scores[0]
        gradient = _slopes(log_densities)
        if has_predictor:
            drop[some] = _drop_with_predictors(part, some, theta, steps, gradient)
        else:
            of_scores = gradient if own_scores is None else _slopes(own_scores)
            drop[some] = (of_scores * gradient).sum(1)
            ignored_leverage[some] = _leverages(log_densities)

    # A parameter that is held still might move too, by as much as each of the others.
    influence = abs(drop) * max(1, len(theta) / len(steps))
    is_sound = np.isfinite(values - drop) & (ignored_leverage < MOST_IGNORED_LEVERAGE)
    influence = np.where(is_sound, influence, np.inf)
    typical_leverage = len(theta) / part.rows.frequency.sum()
    leverage = np.maximum(typical_leverage, ignored_leverage)
    return Scores(values - drop, influence, DOUBT * influence * (influence + leverage))


def _slopes(values: FloatArray) -> FloatArray:
    """From values at theta, ahead along some steps and then behind, as (rows, steps)."""
    ahead, behind = np.split(values[1:], 2)
    return (ahead - behind).T / (2 * SHARE_OF_STEP)


def _leverages(values: FloatArray) -> FloatArray:
    """The trace of each row's W, from the same values. Negative curvature counts as none."""
    ahead, behind = np.split(values[1:], 2)
    curvatures = (2 * values[0] - ahead - behind) / SHARE_OF_STEP**2
    return np.maximum(curvatures, 0).sum(0)


def _auxiliary_first(steps: FloatArray, n_coefficients: int) -> tuple[FloatArray, int]:
    """The steps rotated so that only the first few move an auxiliary parameter, and how many."""
    of_auxiliary = steps[:, n_coefficients:]
    of_auxiliary = of_auxiliary[:, of_auxiliary.any(0)]
    if not of_auxiliary.size:
        return steps, 0
    rotation = np.linalg.qr(of_auxiliary, mode="complete").Q
    return rotation.T @ steps, min(of_auxiliary.shape)


def _drop_with_predictors(
    part: Part, some: slice, theta: FloatArray, steps: FloatArray, differenced: FloatArray
) -> FloatArray:
    """How much each row's log density falls along its step, to second order.

    With D for the predictors' changes along the steps and U = D D', the Woodbury identity gives
    the step's change in the predictors as -(I - U W)^-1 D g.
    """
    derivatives = part.predictor_derivatives(theta, some)
    assert derivatives is not None
    first, W = derivatives
    outputs, count = first.shape[1], differenced.shape[1]
    intercept = bool(part.model.likelihood.has_intercept)
    D = along_steps(part.rows.new[some], intercept, steps, outputs)

    # Along the steps that were not differenced, g is D' times the first derivatives.
    D_differenced, D_rest = D[..., :count], D[..., count:]
    U_rest = np.einsum("rak,rbk->rab", D_rest, D_rest)
    U = U_rest + np.einsum("rak,rbk->rab", D_differenced, D_differenced)
    Dg_rest = np.einsum("rab,rb->ra", U_rest, first)
    Dg = Dg_rest + np.einsum("rak,rk->ra", D_differenced, differenced)
    gg = np.einsum("ra,ra->r", first, Dg_rest) + np.einsum("rk,rk->r", differenced, differenced)

    change, is_sound = _solve(np.einsum("rab,rbc->rac", U, W), -Dg)
    drop = gg + np.einsum("ra,rab,rb->r", change / 2 - Dg, W, change)
    return np.where(is_sound, drop, np.inf)


def _solve(leverage: FloatArray, right: FloatArray) -> tuple[FloatArray, BoolArray]:
    """(I - leverage)^-1 right, for the rows whose leverage is well below 1, which it also marks."""
    is_sound = np.einsum("raa->r", leverage) < MOST_LEVERAGE
    if right.shape[1] == 1:
        return right / (1 - leverage[:, 0]), is_sound
    matrices = np.eye(right.shape[1]) - np.where(is_sound[:, None, None], leverage, 0)
    return np.asarray(np.linalg.solve(matrices, np.nan_to_num(right)[..., None]))[..., 0], is_sound


def _without_step(part: Part, theta: FloatArray) -> Scores:
    """Where there is no curvature to go by, a row's share of the parameters stands for its drop.

    The most extreme responses are refitted first, since they are what holds a bound in place.
    """
    everyone = slice(None)
    own_scores = part.scores(theta[None], everyone)
    values = (part.log_densities(theta[None], everyone) if own_scores is None else own_scores)[0]
    y = part.rows.y.reshape(len(values), -1)[:, 0]
    ranks = (np.argsort(np.argsort(y)) + 0.5) / len(y)
    influence = len(theta) / part.rows.frequency.sum() * (0.5 + 2 * abs(ranks - 0.5))
    influence = np.where(np.isfinite(values), influence, np.inf)
    return Scores(values - influence, influence, np.full(len(y), np.inf))
