"""Precisions add: the rules for a Gaussian's mean and variance."""

import numpy as np

from bayesfit._distributions import gamma, gaussian
from bayesfit._distributions.gamma import integrate_variance
from bayesfit._distributions.symmetric import Normal
from bayesfit._kernels.gaussian import Mean, MeanVariance, Variance
from bayesfit._numeric import Array
from bayesfit.conjugacy._table import Update, rule, updated
from bayesfit.priors import Flat, Gaussian, InverseGamma, Jeffreys, NormalInverseGamma


def flat_in_log_sd(theta: Array) -> Array:
    """The log density of a variance, the last parameter, whose log sd has unit density."""
    return -np.log(2 * theta[..., -1])


def _between(kernel: Mean | MeanVariance, prior_mean: Array, prior_count: Array) -> Array:
    """The weighted mean of the prior's and the data's, stepping from whichever weighs more."""
    n, moments = kernel.n, kernel.statistics
    share, distance = n / (n + prior_count), moments.distance(prior_mean)
    from_data = moments.mean - distance * prior_count / (n + prior_count)
    return np.where(share > 0.5, from_data, prior_mean + share * distance)[:, None]


@rule(Mean, Gaussian, gives=Gaussian)
def gaussian_mean(kernel: Mean, prior: Gaussian) -> Update:
    before = prior._for_groups(kernel.labels.groups)
    prior._cover(kernel.names, np.zeros(1, bool), before.shape[1])
    mean, sd = before.mean()[:, 0], before.sd()[:, 0]
    count = (kernel.sd / sd) ** 2  # the prior's worth in observations
    spread = np.where(
        kernel.n > count, kernel.sd / np.sqrt(count + kernel.n), sd / np.sqrt(1 + kernel.n / count)
    )
    law = Normal(_between(kernel, mean, count), spread[:, None])

    def log_evidence() -> Array:
        se, data = kernel.sd / np.sqrt(kernel.n), kernel.statistics
        within = (
            data.log_jacobian
            - (kernel.n * np.log(2 * np.pi * kernel.sd**2) + data.squares / kernel.sd**2) / 2
        )
        return (
            within
            - (np.log1p(kernel.n / count) + (data.distance(mean) / np.hypot(sd, se)) ** 2) / 2
        )

    return updated(kernel, law, before.joint_logpdf, log_evidence=log_evidence)


@rule(Mean, Flat, Jeffreys, gives=Gaussian)
def flat_mean(kernel: Mean, prior: Flat | Jeffreys) -> Update:
    law = Normal(kernel.statistics.mean[:, None], kernel.sd / np.sqrt(kernel.n)[:, None])
    return updated(kernel, law, lambda theta: 0 * theta[..., 0], proper=kernel.n > 0)


@rule(Variance, InverseGamma, Flat, Jeffreys, gives=InverseGamma)
def inverse_gamma_variance(kernel: Variance, prior: InverseGamma | Flat | Jeffreys) -> Update:
    shape, scale, log_prior = 0.0, 0.0, flat_in_log_sd
    if isinstance(prior, InverseGamma):
        before = prior._for_groups(kernel.labels.groups)
        (shape, scale), log_prior = before.parameters.values(), before.joint_logpdf  # type: ignore[assignment]
    squares = kernel.squares_about(kernel.mean)[:, None]
    law = gamma.InverseGamma(shape + kernel.n[:, None] / 2, scale + squares / 2)
    return updated(kernel, law, log_prior, proper=law.scale[:, 0] > 0)


@rule(MeanVariance, NormalInverseGamma, gives=NormalInverseGamma)
def normal_inverse_gamma(kernel: MeanVariance, prior: NormalInverseGamma) -> Update:
    before = prior._for_groups(kernel.labels.groups)
    assert isinstance(before, gaussian.NormalInverseGamma)
    prior._cover(kernel.names[:1], np.zeros(1, bool), before.loc.shape[1])
    n, mean, kappa = kernel.n, before.loc[:, 0], before.factor[:, 0, 0] ** -2
    squares = (
        kernel.statistics.squares + n / (1 + n / kappa) * kernel.statistics.distance(mean) ** 2
    )
    law = gaussian.NormalInverseGamma(
        _between(kernel, mean, kappa),
        (kappa + n)[:, None, None] ** -0.5,
        before.a + n[:, None] / 2,
        before.scale + squares[:, None] / 2,
    )

    def log_evidence() -> Array:
        constant = kernel.statistics.log_jacobian - np.log1p(n / kappa) / 2
        return constant + integrate_variance(before.a[:, 0], before.scale[:, 0], n, squares)

    return updated(kernel, law, before.joint_logpdf, log_evidence=log_evidence)


@rule(MeanVariance, Flat, Jeffreys, gives=NormalInverseGamma)
def flat_mean_variance(kernel: MeanVariance, prior: Flat | Jeffreys) -> Update:
    n, data = kernel.n[:, None], kernel.statistics
    law = gaussian.NormalInverseGamma(
        data.mean[:, None], n[..., None] ** -0.5, (n - 1) / 2, data.squares[:, None] / 2
    )
    return updated(kernel, law, flat_in_log_sd, proper=(data.squares > 0) & (kernel.n > 1))
