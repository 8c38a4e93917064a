"""The rules for a multivariate Gaussian."""

from dataclasses import replace

import numpy as np

from bayesfit._distributions import wishart
from bayesfit._kernels.multivariate import MeanCovariance, MeanVector
from bayesfit._numeric import Array, diagonal
from bayesfit.conjugacy._linear import known_noise
from bayesfit.conjugacy._table import Update, rule, updated
from bayesfit.priors import Flat, Gaussian, Jeffreys, NormalInverseWishart, Prior


@rule(MeanVector, Gaussian, Flat, Jeffreys, gives=Gaussian)
def gaussian_mean_vector(kernel: MeanVector, prior: Prior) -> Update | None:
    return known_noise(kernel.regression(), prior)


@rule(MeanCovariance, NormalInverseWishart, gives=NormalInverseWishart)
def normal_inverse_wishart(kernel: MeanCovariance, prior: NormalInverseWishart) -> Update:
    before = prior._for_columns(kernel.labels, kernel.size)
    n, distance = kernel.n[:, None], kernel.distance(before.loc)
    share = n / (before.kappa + n)
    between = (before.kappa * share)[..., None] * distance[..., None] * distance[:, None]
    law = replace(
        before,
        loc=before.loc + share * distance,
        kappa=before.kappa + n,
        df=before.df + n,
        scale=before.scale + kernel.scatter + between,
    )
    return updated(kernel, law, before.joint_logpdf)


@rule(MeanCovariance, Flat, Jeffreys, gives=NormalInverseWishart)
def flat_mean_covariance(kernel: MeanCovariance, prior: Flat | Jeffreys) -> Update:
    """The prior |2 cov|^(-(size + 1) / 2), which for one column is flat in log sd."""
    size, n = kernel.size, kernel.n[:, None]

    def log_prior(theta: Array) -> Array:
        factor = wishart.cholesky(2 * wishart.unpack(theta, size)[1])
        return -(size + 1) * np.log(diagonal(factor)).sum(-1)

    law = wishart.NormalInverseWishart(kernel.statistics.mean, n, n - 1, kernel.scatter)
    proper = np.isfinite(wishart.cholesky(kernel.scatter)).all((1, 2)) & (kernel.n > size)
    return updated(kernel, law, log_prior, proper)
