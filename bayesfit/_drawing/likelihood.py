"""What one group's likelihood says of one parameter, at position j. The curve peaks at the MLE."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import xlog1py, xlogy

from bayesfit._distributions.base import ArrayDistribution
from bayesfit._distributions.symmetric import Normal
from bayesfit._drawing.subject import declared_at
from bayesfit._estimation.estimation import Estimation
from bayesfit._inference import any_profile, profile
from bayesfit._model.model import Model
from bayesfit._numeric import FloatArray
from bayesfit.conjugacy._table import solve
from bayesfit.parameters import COVARIANCE, REAL, SIMPLEX
from bayesfit.priors import Flat

Curve = Callable[[FloatArray], FloatArray]


class LikelihoodCurve(NamedTuple):
    log: Curve
    """At some values of the parameter, up to a constant."""
    label: str = "likelihood (scaled)"


def likelihood_of(estimation: Estimation, j: int) -> LikelihoodCurve:
    """Exact if there is no other parameter, and otherwise the profile likelihood.

    Where it has a closed form, a mean or a coefficient has the others integrated out under a flat
    prior instead. A large or a mixed model has the normal approximation, and its label says so.
    """
    model = estimation.model
    if model.parameters.size == 1:
        return LikelihoodCurve(lambda x: np.ravel(model.function.log_likelihood(x[:, None, None])))
    closed_form = _closed_form(estimation, j)
    if closed_form is not None:
        return LikelihoodCurve(closed_form)

    mle, near = estimation.inference.mle, estimation.inference.map.value[0]
    for method in (profile, any_profile):
        if method.applies(model, j) and np.isfinite(near).all():
            return LikelihoodCurve(partial(method.log_likelihood, model, j, mle=mle, near=near))
    normal = Normal(mle.value, np.broadcast_to(mle.se, mle.value.shape))
    return LikelihoodCurve(partial(_log_density, normal, j), "likelihood (approximate)")


def _closed_form(estimation: Estimation, j: int) -> Curve | None:
    model, n = estimation.model, estimation.n
    best = estimation.inference.mle.value[0, j]
    support = declared_at(model, j)[0].support
    is_built_in = estimation.data.rows is None or model.noise is not None
    if support == SIMPLEX and is_built_in:
        return lambda share: n * (xlogy(best, share) + xlog1py(1 - best, -share))
    if _is_gaussian_spread(model, j) and is_built_in and not profile.applies(model, j):
        power = 2 if model.function.reports_sd else 1
        return lambda x: _of_variance(best**power, n, x**power)
    if np.isfinite(best) and support == REAL and not model.function.has_group_effects:
        under_flat_prior = solve(Model.of(model.likelihood, Flat(), model.function.in_variance()))
        if under_flat_prior is not None:
            return partial(_log_density, under_flat_prior.posterior.distribution, j)
    return None


def _of_variance(mle: float, n: float, variance: FloatArray) -> FloatArray:
    """The profile log likelihood of n Gaussian rows."""
    return np.where(variance > 0, -n / 2 * (np.log(variance) + mle / variance), -np.inf)


def _log_density(distribution: ArrayDistribution, j: int, x: FloatArray) -> FloatArray:
    return np.ravel(distribution.columns([j]).logpdf(x[:, None, None]))


def _is_gaussian_spread(model: Model, j: int) -> bool:
    """Whether it is the variance or sd of Gaussian noise, or a variance in a covariance matrix."""
    parameter, place = declared_at(model, j)
    if parameter.support == COVARIANCE:
        n_variances = math.isqrt(2 * len(parameter.names))
        return j - place.start < n_variances
    is_last = j == model.parameters.size - 1
    return is_last and model.noise is not None and not model.function.has_group_effects
