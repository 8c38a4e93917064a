"""Exact scores of least squares and of ridge, from the residuals and leverages of the full fit.

Let a row have the residual e and the leverage h. Without that row

    its residual would be e / (1 - h),
    its prediction would have 1 / (1 - h) times the variance of the noise,
    and the least sum of squares would be smaller by e^2 / (1 - h).
"""

import numpy as np
from scipy import special

from bayesfit._distributions.gaussian import MultivariateNormal, NormalInverseGamma
from bayesfit._distributions.symmetric import Normal, StudentT
from bayesfit._functions.linear import Linear
from bayesfit._functions.ridge_posterior import RidgePosterior
from bayesfit._loo.approximation import Scores
from bayesfit._loo.parts import Part, along_steps, cached_rows
from bayesfit._loo.rows import Sample
from bayesfit._numeric import BoolArray, FloatArray, slices
from bayesfit._statistics.stacks import BLOCK_CELLS
from bayesfit.likelihoods._inputs import NewData

LEAST_SHARE = 1e-6
"""A subtraction that leaves less than this has lost too many digits, so the row is refitted."""
LEVERAGE_ON_UNITS = 0.5
"""A row of more leverage may have set the scale of a prior that takes its units from the data."""
END_NODES = 3
MOST_AT_ENDS = 1e-4
"""Of a posterior of the noise without a row. With more on those nodes, it lies beyond them."""


def applies(sample: Sample, estimator: str) -> bool:
    estimation = sample.estimation
    function = estimation.model.linear
    if function is None or not estimation.likelihood.is_linear or function.too_wide:
        return False
    return estimator == "mle" or _closed_form(sample) is not None


def _closed_form(sample: Sample) -> MultivariateNormal | NormalInverseGamma | None:
    """A user's own rule may give any other."""
    closed = sample.estimation.inference.closed_form
    found = None if closed is None else closed.posterior.for_prediction
    return found if isinstance(found, MultivariateNormal | NormalInverseGamma) else None


def scores(sample: Sample, estimator: str) -> Scores:
    estimation, rows = sample.estimation, sample.rows
    function = estimation.model.linear
    assert function is not None
    theta = (estimation.mle if estimator == "mle" else estimation.map).best
    if estimator == "mle":
        steps, squares = function.unit_steps(), function.least_squares.rss
    else:
        steps, squares = _of_closed_form(sample, function)

    se = np.ravel(rows.new.se)
    fitted, unit_variances = _fitted_and_variances(rows.new, function.intercept, theta, steps)
    leverage = unit_variances / se**2
    rest = 1 - leverage
    residual = (rows.y - fitted) / (se * rest)
    is_lost = _is_lost(sample, leverage, estimator)
    of_rows = rows.codes if len(theta) > 1 else 0

    if function.sd is not None:
        sd = function.sd / np.sqrt(rest) if estimator == "posterior" else function.sd
        return Scores.exact(Normal(0.0, sd).logpdf(residual) - np.log(se), but=is_lost)
    left = squares[of_rows] - residual**2 * rest
    is_lost |= ~(left > LEAST_SHARE * squares[of_rows])
    if estimator == "posterior":
        closed = _closed_form(sample)
        assert closed is not None
        df = 2 * closed.parameters["a"][of_rows, 0] - 1
        return Scores.exact(
            StudentT(0.0, np.sqrt(left / (df * rest)), df).logpdf(residual), is_lost
        )
    # The variance's estimate is the squares over n, or over n and what the prior adds to that.
    divisor = squares / function.dispersion(theta[:, -1:])
    variance = left / (divisor[of_rows] - 1)
    return Scores.exact(Normal(0.0, np.sqrt(variance)).logpdf(residual), but=is_lost)


def _of_closed_form(sample: Sample, function: Linear) -> tuple[FloatArray, FloatArray]:
    """Rows S with S'S the coefficients' covariance at a noise sd of 1, and the sum of squares."""
    closed = _closed_form(sample)
    assert closed is not None
    if function.sd is not None:
        return closed.factor.mT / function.sd, np.zeros(0)
    return closed.factor.mT, 2 * closed.parameters["scale"][:, 0]


def _fitted_and_variances(
    new: NewData, intercept: bool, theta: FloatArray, steps: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Each row's predictor at its group's theta, and the variance of that."""
    width = steps.shape[-1]
    both = np.concatenate([theta[:, None, :width], steps], axis=1)
    fitted, variances = np.empty((2, len(new)))
    step = cached_rows(width) if len(both) == 1 else BLOCK_CELLS / both[0].size
    for part in slices(len(new), step):
        own = new[part]
        if len(both) == 1:
            changes = along_steps(own, intercept, both[0])[:, 0]
        else:
            changes = np.einsum("rj,rkj->rk", own.design(intercept), both[own.codes])
        fitted[part] = changes[:, 0]
        variances[part] = np.einsum("rk,rk->r", changes[:, 1:], changes[:, 1:])
    return fitted, variances


def _is_lost(sample: Sample, leverage: FloatArray, estimator: str) -> BoolArray:
    sets_units = estimator != "mle" and sample.estimation.prior.takes_units_from_data
    return ~(leverage < (LEVERAGE_ON_UNITS if sets_units else 1 - LEAST_SHARE))


def of_ridge(part: Part) -> Scores | None:
    """The posterior's scores, if it is a mixture of normals over nodes of the noise variance.

    At each node the formulas above are exact. The nodes' weights without a row are their own,
    divided by that row's density there.
    """
    posterior = part.posterior
    likelihood = part.sample.estimation.likelihood
    if not likelihood.is_linear or not isinstance(posterior, RidgePosterior):
        return None
    variances = posterior.variances
    places = list(slices(len(part.rows), BLOCK_CELLS / max(len(variances), posterior.shape[1])))
    found = []
    for place in places:
        rows = part.rows[place]
        design = rows.new.design(bool(likelihood.has_intercept))
        fitted = posterior.svd.predictive(variances, design, se=0.0)
        noise = variances[:, None] * np.ravel(rows.new.se) ** 2
        leverage = fitted.sd() ** 2 / noise
        rest = 1 - leverage
        by_node = Normal(0.0, np.sqrt(noise / rest)).logpdf((rows.y - fitted.mean()) / rest)

        log_weights = np.log(posterior.weights)[:, None] - by_node
        values = -special.logsumexp(log_weights, axis=0)
        weights = np.exp(log_weights + values)
        is_lost = _is_lost(part.sample, (weights * leverage).sum(0), "posterior")
        if len(variances) > 1:
            is_lost |= ~(weights[:END_NODES].sum(0) + weights[-END_NODES:].sum(0) < MOST_AT_ENDS)
        found.append(Scores.exact(values, but=is_lost))
    return Scores.joined(found, places)
