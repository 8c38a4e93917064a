"""The rules for a multivariate Gaussian."""

from dataclasses import replace

import numpy as np

from bayesfit._distributions import wishart
from bayesfit._functions.multivariate import MeanCovariance, MeanVector
from bayesfit._numeric import Array, diagonal
from bayesfit.conjugacy._linear import known_noise
from bayesfit.conjugacy._table import ConjugateResult, rule, updated
from bayesfit.priors import Flat, Gaussian, Jeffreys, NormalInverseWishart, Prior


@rule(MeanVector, Gaussian, Flat, Jeffreys, gives=Gaussian)
def gaussian_mean_vector(function: MeanVector, prior: Prior) -> ConjugateResult | None:
    return known_noise(function.regression(), prior)


@rule(MeanCovariance, NormalInverseWishart, gives=NormalInverseWishart)
def normal_inverse_wishart(
    function: MeanCovariance, prior: NormalInverseWishart
) -> ConjugateResult:
    before = prior._for_columns(function.labels, function.size)
    n, distance = function.n[:, None], function.distance(before.loc)
    share = n / (before.kappa + n)
    between = (before.kappa * share)[..., None] * distance[..., None] * distance[:, None]
    distribution = replace(
        before,
        loc=before.loc + share * distance,
        kappa=before.kappa + n,
        df=before.df + n,
        scale=before.scale + function.scatter + between,
    )
    return updated(function, distribution, before.joint_logpdf)


@rule(MeanCovariance, Flat, Jeffreys, gives=NormalInverseWishart)
def flat_mean_covariance(function: MeanCovariance, prior: Flat | Jeffreys) -> ConjugateResult:
    """The prior |2 cov|^(-(size + 1) / 2), which for one column is flat in log sd."""
    size, n = function.size, function.n[:, None]

    def log_prior(theta: Array) -> Array:
        factor = wishart.cholesky(2 * wishart.unpack(theta, size)[1])
        return -(size + 1) * np.log(diagonal(factor)).sum(-1)

    distribution = wishart.NormalInverseWishart(
        function.statistics.mean, n, n - 1, function.scatter
    )
    proper = np.isfinite(wishart.cholesky(function.scatter)).all((1, 2)) & (function.n > size)
    return updated(function, distribution, log_prior, proper)
