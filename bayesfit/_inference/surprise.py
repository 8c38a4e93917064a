"""How far the data is from the prior's centre, by a score test, which needs no MLE."""

from collections.abc import Callable

import numpy as np
from scipy import special

from bayesfit._functions.costs import NegativeLogLikelihood
from bayesfit._functions.linear import MOST_DENSE_COLUMNS
from bayesfit._model.conditional import Conditional
from bayesfit._model.model import Model
from bayesfit._numeric import BoolArray, FloatArray
from bayesfit.optimize import L1, Newton, minimize
from bayesfit.priors._joint_prior import JointPrior

MOST_EXAMINED = 20
"""Coefficients whose statistic is worked out in full. Each costs a pass over the rows."""
NULL_TOLERANCE = 1e-4
"""For the fit of the flat coefficients. It can be loose, since a statistic needs two digits."""


def score_statistics(
    model: Model, auxiliary: FloatArray, wanted: BoolArray, limit: float
) -> FloatArray:
    """For each coefficient, a statistic that is about standard normal if the prior is true.

    It is the cost's gradient at the prior's centre over its sd, as in Rao's (1948) score test.
    With Hessian H, dispersion phi and prior variances V, the gradient has the variance

        phi H + H V H.

    The first term is the noise, and the second comes from the coefficients being off centre. The
    statistic is left at 0 for coefficients that are not `wanted`, or plainly stay below `limit`.
    """
    prior = model.coefficient_prior
    # Gaussian noise only scales the cost, so any variance serves.
    likelihood = model.conditional(auxiliary if model.noise is None else np.ones(1)).without_prior()
    cost = likelihood.cost
    z = _null_fit(likelihood, prior)
    value, gradient = cost.evaluate(z)
    dispersion = _null_dispersion(model, auxiliary, value)
    variances = prior_variances(prior, limit)[0]
    if model.joint.scaled_by is not None:
        variances = variances * dispersion

    # The rest of H only adds variance, so its diagonal gives about an upper bound.
    curvature = cost.curvature()
    bound = abs(gradient) / np.sqrt(dispersion * curvature + variances * curvature**2)
    suspects = np.flatnonzero(wanted & (bound > limit))
    statistics = np.zeros(prior.size)
    if not len(suspects):
        return statistics
    times_hessian = _hessian_product(cost, z)
    worst_first = suspects[np.argsort(-bound[suspects])]
    for j in worst_first[:MOST_EXAMINED]:
        column = times_hessian(np.eye(1, prior.size, j)[0])
        statistics[j] = gradient[j] / np.sqrt(dispersion * column[j] + variances @ column**2)
    return statistics


def _null_fit(likelihood: Conditional, prior: JointPrior) -> FloatArray:
    """The best fit with every coefficient that has a prior held at its centre."""
    cost = likelihood.cost
    is_held = ~prior.uncovered
    theta = np.where(is_held, prior.centre()[0], cost.coordinates.uncentre(cost.start))
    z = np.where(is_held, cost.coordinates.centre(theta), cost.start)
    if is_held.all():
        return z
    bounds = L1(0.0, lower=np.where(is_held, z, -np.inf), upper=np.where(is_held, z, np.inf))
    solver = Newton(tol=NULL_TOLERANCE, progress=False)
    return minimize(likelihood, z, penalty=bounds, solver=solver).x


def _null_dispersion(model: Model, auxiliary: FloatArray, null_cost: float) -> float:
    """The dispersion. An unknown noise variance is estimated from the null fit's residuals."""
    function = model.regression
    assert function is not None
    if model.noise is None:
        return float(function.dispersion(auxiliary))
    rss = 2 * null_cost
    df = function.n[0] - len(model.coefficient_prior.flat)
    return rss / max(df, 1)


def prior_variances(prior: JointPrior, limit: float) -> FloatArray:
    """Of the Gaussians that have the same quantile as the prior at `limit` sds, by any groups.

    A heavy-tailed prior's own variance may be infinite, or far too small for its tails.
    """
    levels = special.ndtr(np.array([-limit, limit]))
    variances = np.zeros(prior.centre().shape)
    for positions, distribution in prior.terms:
        ends = distribution.quantile(levels[:, None, None])
        median = distribution.quantile(np.full((1, 1), 0.5))
        reach = abs(ends - median).max(axis=0)
        variances[:, positions] = (reach / limit) ** 2
    return variances


def _hessian_product(
    cost: NegativeLogLikelihood, z: FloatArray
) -> Callable[[FloatArray], FloatArray]:
    """The function v -> H v. H itself is formed only if it is small and no rows are at hand."""
    has_rows_at_hand = cost.n_rows != 1
    if has_rows_at_hand or len(z) > MOST_DENSE_COLUMNS:
        return cost.hessian_operator(z)
    hessian = cost.hessian(z)
    return lambda v: hessian @ v
