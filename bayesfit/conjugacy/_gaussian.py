"""Precisions add: the rules for a Gaussian's mean and variance."""

import numpy as np

from bayesfit._distributions import gamma, gaussian
from bayesfit._distributions.gamma import integrate_variance
from bayesfit._distributions.symmetric import Normal
from bayesfit._functions.gaussian import Mean, MeanVariance, Variance
from bayesfit._model.model import Model
from bayesfit._numeric import FloatArray
from bayesfit.conjugacy._table import ConjugateResult, closed_form, updated
from bayesfit.priors import Flat, Gaussian, InverseGamma, Jeffreys, NormalInverseGamma


def _weighted_mean(
    function: Mean | MeanVariance, prior_mean: FloatArray, prior_count: FloatArray
) -> FloatArray:
    """Of the prior's mean and the data's. It steps from whichever weighs more, to keep digits."""
    n, moments = function.weight, function.statistics
    data_share = n / (n + prior_count)
    distance = moments.distance(prior_mean)
    from_data = moments.mean - distance * prior_count / (n + prior_count)
    from_prior = prior_mean + data_share * distance
    return np.where(data_share > 0.5, from_data, from_prior)[:, None]


@closed_form(Mean, Gaussian, gives=Gaussian)
def gaussian_mean(function: Mean, model: Model) -> ConjugateResult:
    """The prior is worth (noise sd / prior sd)^2 observations at its own mean.

    With `se=` the noise sd is 1, and a row is worth 1 / se^2 observations.
    """
    prior, n = model.joint.distributions[0], function.weight
    mean, sd = prior.mean()[:, 0], prior.sd()[:, 0]
    count = (function.sd / sd) ** 2
    # Two forms of one number, of which the second allows a prior sd of 0.
    posterior_sd = np.where(
        n > count, function.sd / np.sqrt(count + n), sd / np.sqrt(1 + n / count)
    )
    posterior = Normal(_weighted_mean(function, mean, count), posterior_sd[:, None])

    def log_evidence() -> FloatArray:
        """The rows about their mean, and that mean about the prior's."""
        moments, variance = function.statistics, function.sd**2
        within = function.n * np.log(2 * np.pi * variance) + moments.squares / variance
        z = moments.distance(mean) / np.hypot(sd, function.sd / np.sqrt(n))
        between = np.log1p(n / count) + z**2
        return moments.log_jacobian - within / 2 - between / 2

    return updated(model, posterior, log_evidence=log_evidence)


@closed_form(Mean, Flat, Jeffreys, gives=Gaussian)
def flat_mean(function: Mean, model: Model) -> ConjugateResult:
    """The sample mean and its standard error."""
    se = function.sd / np.sqrt(function.weight)
    posterior = Normal(function.statistics.mean[:, None], se[:, None])
    return updated(model, posterior, proper=function.n > 0)


@closed_form(Variance, InverseGamma, Flat, Jeffreys, gives=InverseGamma)
def inverse_gamma_variance(function: Variance, model: Model) -> ConjugateResult:
    """InverseGamma(shape, scale) becomes InverseGamma(shape + n / 2, scale + squares / 2)."""
    shape = scale = np.zeros((1, 1))
    if model.joint.terms:
        shape, scale = model.joint.distributions[0].parameters.values()
    shape = shape + function.n[:, None] / 2
    scale = scale + function.squares_about(function.mean)[:, None] / 2
    return updated(model, gamma.InverseGamma(shape, scale), proper=scale[:, 0] > 0)


@closed_form(MeanVariance, NormalInverseGamma, gives=NormalInverseGamma)
def normal_inverse_gamma(function: MeanVariance, model: Model) -> ConjugateResult:
    """The prior's mean is worth kappa observations, and its distance adds to the squares."""
    of_mean, of_variance = model.joint.distributions
    mean, kappa = of_mean.mean()[:, 0], of_mean.sd()[:, 0] ** -2
    shape, scale = of_variance.parameters.values()
    n, moments = function.n, function.statistics
    squares = moments.squares + n / (1 + n / kappa) * moments.distance(mean) ** 2
    posterior = gaussian.NormalInverseGamma(
        _weighted_mean(function, mean, kappa),
        (kappa + n)[:, None, None] ** -0.5,
        shape + n[:, None] / 2,
        scale + squares[:, None] / 2,
    )

    def log_evidence() -> FloatArray:
        constant = moments.log_jacobian - np.log1p(n / kappa) / 2
        return constant + integrate_variance(shape[:, 0], scale[:, 0], n, squares)

    return updated(model, posterior, log_evidence=log_evidence)


@closed_form(MeanVariance, Flat, Jeffreys, gives=NormalInverseGamma)
def flat_mean_variance(function: MeanVariance, model: Model) -> ConjugateResult:
    """The classical t interval for the mean, and the chi-squared one for the variance."""
    n, moments = function.n[:, None], function.statistics
    posterior = gaussian.NormalInverseGamma(
        moments.mean[:, None], n[..., None] ** -0.5, (n - 1) / 2, moments.squares[:, None] / 2
    )
    return updated(model, posterior, proper=(moments.squares > 0) & (function.n > 1))
