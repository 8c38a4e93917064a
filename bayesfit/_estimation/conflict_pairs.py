"""For the check of the prior: what it says of each parameter, beside what the data alone says.

The data's side is a distribution for the parameter that owes nothing to the prior. It is the
posterior under Jeffreys' prior if that has a closed form, and else comes from the MLE and its
standard error. It is NaN where the data has nothing to say, and no conflict is found there.
"""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass, replace
from typing import NamedTuple

import numpy as np

from bayesfit._distributions.base import ArrayDistribution
from bayesfit._distributions.gamma import InverseGamma, RootInverseGamma
from bayesfit._distributions.symmetric import Normal, StudentT
from bayesfit._inference.inference import Inference
from bayesfit._inference.sandwich import sandwich_errors
from bayesfit._model.model import Model
from bayesfit._model.sum_to_zero import SumToZero
from bayesfit._numeric import FloatArray, Floats, IntArray
from bayesfit.conjugacy._table import solve
from bayesfit.parameters import COVARIANCE, REAL, Interval
from bayesfit.priors import Flat, Jeffreys

TIED_FIT = 4.0
"""In log likelihood. A MAP that is this close to the MLE fits about as well: for one parameter of
a normal likelihood, it is within 2.8 standard errors.
"""


class Pair(NamedTuple):
    """What the prior says of the parameters at `positions`, and what the data alone says."""

    positions: IntArray
    prior: ArrayDistribution
    data: ArrayDistribution


def find_pairs(inference: Inference) -> Iterator[Pair]:
    """A pair for each part of the prior that can be checked."""
    model = inference.model
    if not model.joint.terms or model.joint.is_point:
        return
    if model.regression is not None:
        yield from _coefficient_pairs(inference)
        yield from _auxiliary_pairs(inference)
    elif _is_multivariate_gaussian(model):
        yield from _multivariate_pairs(inference)
    elif model.joint.scaled_by is None:
        yield from _plain_pairs(inference)


# Models that are not regressions


def _plain_pairs(inference: Inference) -> Iterator[Pair]:
    """For a rate, a share or a variance, or the parameters of a user's likelihood."""
    model = inference.model
    proper = [term for term in model.joint.terms if term.distribution.is_proper]
    if not proper:
        return
    reference = _reference_posterior(model)
    if reference is None:
        yield from _wald_pairs(inference, first=0)
        return
    for positions, prior in proper:
        yield Pair(positions, prior, reference)


def _reference_posterior(model: Model) -> ArrayDistribution | None:
    """The posterior under Jeffreys' prior, or None if that has no closed form.

    Where it is improper, as for waiting times without any event, that under a flat prior serves.
    """
    if not model.function.has_jeffreys_prior:
        return None
    jeffreys = solve(model.with_prior(Jeffreys()))
    if jeffreys is None:
        return None
    distribution = jeffreys.posterior.distribution
    if not jeffreys.posterior.flags:
        return distribution
    flat = solve(model.with_prior(Flat()))
    if flat is None:
        return distribution
    fallback = flat.posterior.distribution.parameters
    fields = {
        name: np.where(np.isnan(field), fallback[name], field)
        for name, field in distribution.parameters.items()
    }
    return replace(distribution, **fields)


def _is_multivariate_gaussian(model: Model) -> bool:
    """A user's likelihood can have a covariance too, but it has no Jeffreys' prior."""
    has_covariance = model.parameters.declared[-1].support == COVARIANCE
    return has_covariance and model.function.has_jeffreys_prior


def _multivariate_pairs(inference: Inference) -> Iterator[Pair]:
    """For the means and the variances under a normal-inverse-Wishart prior.

    A sample mean differs from the prior's centre with the variance (1/n + 1/kappa) sigma^2. Both
    parts scale with the unknown sigma, so both go into the data's t, and the prior is left a point.
    """
    model = inference.model
    prior = model.joint.distributions[0]
    reference = _reference_posterior(model)
    if reference is None or prior.is_independent:
        return
    size = len(model.parameters.declared[0].names)
    means = np.arange(size)
    variances = np.arange(size, 2 * size)
    n = model.function.n[:, None]
    mle = inference.mle
    spread = np.asarray(mle.se)[:, means] * np.sqrt(1 + n / prior.parameters["kappa"])
    centre = Normal(prior.parameters["loc"], 0.0)
    yield Pair(means, centre, StudentT(mle.value[:, means], spread, n - 1))
    yield Pair(variances, prior.columns(variances), reference.columns(variances))


# Any parameter, by its MLE and standard error


def _wald_pairs(inference: Inference, first: int) -> Iterator[Pair]:
    """For each parameter from position `first` on with a proper prior, except a covariance."""
    model = inference.model
    wanted = ~model.is_improper & ~model.joint.uncovered
    wanted[:first] = False
    wanted[[model.function.names.index(name) for name in model.defaults]] = False
    for positions, prior in model.joint.terms:
        wanted[positions] &= not prior.is_relative  # it is not in the parameter's own units
    if not wanted.any():
        return
    estimate, se = _nearest_mle(inference)
    df = np.maximum(model.function.n[:, None] - model.parameters.size, 0)
    for parameter, place in model.parameters:
        if parameter.support == COVARIANCE:
            continue
        interval = Interval(parameter.support.lower, parameter.support.upper)
        for positions, prior in model.joint.terms:
            is_own = wanted[positions] & (place.start <= positions) & (positions < place.stop)
            if is_own.any():
                own = positions[is_own]
                data = _wald_distribution(estimate[:, own], se[:, own], df, interval)
                yield Pair(own, prior.columns(np.flatnonzero(is_own)), data)


def _wald_distribution(
    estimate: FloatArray, se: FloatArray, df: FloatArray, interval: Interval
) -> ArrayDistribution:
    """A t about the estimate: for a bounded parameter, about its log or its logit.

    There the standard error s comes from the delta method. The likelihood is still skewed if s is
    large, however many rows there are, as for a rate with two events. So the t has at most 2 / s^2
    degrees of freedom. Those are a chi-square's with the same relative error (Satterthwaite, 1946).
    """
    if interval == REAL:
        return StudentT(estimate, se, df)
    z = interval.unconstrain(estimate)
    se_of_z = se / np.exp(interval.log_jacobian(z[..., None]))
    return _BoundedT(z, se_of_z, np.minimum(df, 2 / se_of_z**2), interval=interval)


@dataclass(frozen=True, eq=False)
class _BoundedT(ArrayDistribution):
    """A parameter whose unbounded coordinate has a t distribution. The check needs only its cdf."""

    loc: FloatArray
    scale: FloatArray
    df: FloatArray
    _: KW_ONLY
    interval: Interval

    def cdf(self, x: Floats) -> FloatArray:
        inside = np.clip(x, self.interval.lower, self.interval.upper)
        return StudentT(self.loc, self.scale, self.df).cdf(self.interval.unconstrain(inside))


def _nearest_mle(inference: Inference) -> tuple[FloatArray, FloatArray]:
    """Copies of the MLE and its standard errors. Of several MLEs, it is the one nearest the prior.

    A curve or a mixture can fit equally well in several ways, as when two of its parameters swap.
    The search for the MLE may have ended at any of them. So the MAP is taken if it fits as well.
    """
    function = inference.model.function
    mle = inference.mle
    estimate = np.array(mle.value)
    se = np.array(np.broadcast_to(mle.se, estimate.shape))
    if function.is_likelihood and not function.is_log_concave:
        mode = inference.map.value
        fits_as_well = function.log_likelihood(mode) > function.log_likelihood(mle.value) - TIED_FIT
        estimate[fits_as_well] = mode[fits_as_well]
    return estimate, se


# Regressions


def _coefficient_pairs(inference: Inference) -> Iterator[Pair]:
    """The data's side is a normal about the MLE, or a t if a dispersion was estimated too."""
    model = inference.model
    assert model.regression is not None
    estimate, se = _coefficient_estimates(inference)
    df = model.regression.residual_df()[:, None]
    for positions, prior in model.coefficient_prior.terms:
        if not prior.is_proper:
            continue
        spread = se[:, positions]
        if model.joint.scaled_by is not None:
            # The prior's sd is a multiple of the noise's, so it goes into the data's t as well.
            spread = np.sqrt(spread**2 + prior.sd() ** 2 * _rss(inference) / df)
            prior = Normal(prior.mean(), 0.0)
        spread = np.where(spread > 0, spread, np.nan)
        if model.n_auxiliary:
            yield Pair(positions, prior, StudentT(estimate[:, positions], spread, df))
        else:
            yield Pair(positions, prior, Normal(estimate[:, positions], spread))


def _coefficient_estimates(inference: Inference) -> tuple[FloatArray, FloatArray]:
    """The coefficients' MLE and standard errors, in the form that the prior can be held against."""
    model = inference.model
    function = model.regression
    assert function is not None
    count = model.n_coefficients
    estimate, se = (table[:, :count] for table in _nearest_mle(inference))
    # Softmax coefficients can all shift together. The MLE's sum to zero, and the prior's need not.
    centre = model.coefficient_prior.centre()
    estimate += centre - SumToZero.of(function, np.ones(count, bool)).fix(centre)
    if not function.is_likelihood:
        for g, group in enumerate(model.groups):
            se[g] = sandwich_errors(group, estimate[g])
    return estimate, se


def _auxiliary_pairs(inference: Inference) -> Iterator[Pair]:
    """For a noise variance the data's side is exact: RSS over a chi-square, an inverse gamma."""
    model = inference.model
    assert model.regression is not None
    noise = model.noise
    if noise is None:
        yield from _wald_pairs(inference, first=model.n_coefficients)
    elif noise.stated is not None and noise.stated.is_proper:
        rss = _rss(inference)
        df = model.regression.residual_df()[:, None]
        kind = RootInverseGamma if noise.is_sd else InverseGamma
        data = kind(df / 2, np.where(rss > 0, rss / 2, np.nan))
        yield Pair(np.array([model.n_coefficients]), noise.stated, data)


def _rss(inference: Inference) -> FloatArray:
    """Each group's residual sum of squares, if the last parameter is the noise."""
    regression = inference.model.regression
    assert regression is not None
    return np.reshape(regression.n * regression.dispersion(inference.mle.value[:, -1:]), (-1, 1))
