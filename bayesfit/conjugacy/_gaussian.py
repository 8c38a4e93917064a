"""Precisions add: the rules for a Gaussian's mean and variance."""

import numpy as np

from bayesfit._distributions import gamma, gaussian
from bayesfit._distributions.gamma import integrate_variance
from bayesfit._distributions.symmetric import Normal
from bayesfit._functions.gaussian import Mean, MeanVariance, Variance
from bayesfit._numeric import Array
from bayesfit.conjugacy._table import ConjugateResult, rule, updated
from bayesfit.priors import Flat, Gaussian, InverseGamma, Jeffreys, NormalInverseGamma


def flat_in_log_sd(theta: Array) -> Array:
    """The log density of a variance, the last parameter, whose log sd has unit density."""
    return -np.log(2 * theta[..., -1])


def _between(function: Mean | MeanVariance, prior_mean: Array, prior_count: Array) -> Array:
    """The weighted mean of the prior's and the data's, stepping from whichever weighs more."""
    n, moments = function.n, function.statistics
    share, distance = n / (n + prior_count), moments.distance(prior_mean)
    from_data = moments.mean - distance * prior_count / (n + prior_count)
    return np.where(share > 0.5, from_data, prior_mean + share * distance)[:, None]


@rule(Mean, Gaussian, gives=Gaussian)
def gaussian_mean(function: Mean, prior: Gaussian) -> ConjugateResult:
    before = prior._for_groups(function.labels.groups)
    prior._cover(function.names, np.zeros(1, bool), before.shape[1])
    mean, sd = before.mean()[:, 0], before.sd()[:, 0]
    count = (function.sd / sd) ** 2  # the prior's worth in observations
    spread = np.where(
        function.n > count,
        function.sd / np.sqrt(count + function.n),
        sd / np.sqrt(1 + function.n / count),
    )
    distribution = Normal(_between(function, mean, count), spread[:, None])

    def log_evidence() -> Array:
        se, data = function.sd / np.sqrt(function.n), function.statistics
        within = (
            data.log_jacobian
            - (function.n * np.log(2 * np.pi * function.sd**2) + data.squares / function.sd**2) / 2
        )
        return (
            within
            - (np.log1p(function.n / count) + (data.distance(mean) / np.hypot(sd, se)) ** 2) / 2
        )

    return updated(function, distribution, before.joint_logpdf, log_evidence=log_evidence)


@rule(Mean, Flat, Jeffreys, gives=Gaussian)
def flat_mean(function: Mean, prior: Flat | Jeffreys) -> ConjugateResult:
    distribution = Normal(
        function.statistics.mean[:, None], function.sd / np.sqrt(function.n)[:, None]
    )
    return updated(function, distribution, lambda theta: 0 * theta[..., 0], proper=function.n > 0)


@rule(Variance, InverseGamma, Flat, Jeffreys, gives=InverseGamma)
def inverse_gamma_variance(
    function: Variance, prior: InverseGamma | Flat | Jeffreys
) -> ConjugateResult:
    shape, scale, log_prior = 0.0, 0.0, flat_in_log_sd
    if isinstance(prior, InverseGamma):
        before = prior._for_groups(function.labels.groups)
        (shape, scale), log_prior = before.parameters.values(), before.joint_logpdf  # type: ignore[assignment]
    squares = function.squares_about(function.mean)[:, None]
    distribution = gamma.InverseGamma(shape + function.n[:, None] / 2, scale + squares / 2)
    return updated(function, distribution, log_prior, proper=distribution.scale[:, 0] > 0)


@rule(MeanVariance, NormalInverseGamma, gives=NormalInverseGamma)
def normal_inverse_gamma(function: MeanVariance, prior: NormalInverseGamma) -> ConjugateResult:
    before = prior._for_groups(function.labels.groups)
    assert isinstance(before, gaussian.NormalInverseGamma)
    prior._cover(function.names[:1], np.zeros(1, bool), before.loc.shape[1])
    n, mean, kappa = function.n, before.loc[:, 0], before.factor[:, 0, 0] ** -2
    squares = (
        function.statistics.squares + n / (1 + n / kappa) * function.statistics.distance(mean) ** 2
    )
    distribution = gaussian.NormalInverseGamma(
        _between(function, mean, kappa),
        (kappa + n)[:, None, None] ** -0.5,
        before.a + n[:, None] / 2,
        before.scale + squares[:, None] / 2,
    )

    def log_evidence() -> Array:
        constant = function.statistics.log_jacobian - np.log1p(n / kappa) / 2
        return constant + integrate_variance(before.a[:, 0], before.scale[:, 0], n, squares)

    return updated(function, distribution, before.joint_logpdf, log_evidence=log_evidence)


@rule(MeanVariance, Flat, Jeffreys, gives=NormalInverseGamma)
def flat_mean_variance(function: MeanVariance, prior: Flat | Jeffreys) -> ConjugateResult:
    n, data = function.n[:, None], function.statistics
    distribution = gaussian.NormalInverseGamma(
        data.mean[:, None], n[..., None] ** -0.5, (n - 1) / 2, data.squares[:, None] / 2
    )
    return updated(
        function, distribution, flat_in_log_sd, proper=(data.squares > 0) & (function.n > 1)
    )
