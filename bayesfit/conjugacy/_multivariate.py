"""The rules for a multivariate Gaussian."""

import numpy as np

from bayesfit._distributions import wishart
from bayesfit._functions.multivariate import MeanCovariance, MeanVector
from bayesfit._model.model import Model
from bayesfit.conjugacy._linear import known_noise
from bayesfit.conjugacy._table import ConjugateResult, closed_form, updated
from bayesfit.priors import Flat, Gaussian, Jeffreys, NormalInverseWishart


@closed_form(MeanVector, Gaussian, Flat, Jeffreys, gives=Gaussian)
def gaussian_mean_vector(function: MeanVector, model: Model) -> ConjugateResult | None:
    """With the covariance known, the means are the coefficients of a regression."""
    return known_noise(function.regression(), model)


@closed_form(MeanCovariance, NormalInverseWishart, gives=NormalInverseWishart)
def normal_inverse_wishart(function: MeanCovariance, model: Model) -> ConjugateResult:
    """The scale gains the rows' scatter, and that of their mean about the prior's."""
    loc, kappa, df, scale = model.joint.distributions[0].parameters.values()
    n, distance = function.n[:, None], function.distance(loc)
    data_share = n / (kappa + n)
    between = (kappa * data_share)[..., None] * distance[..., None] * distance[:, None]
    posterior = wishart.NormalInverseWishart(
        loc=loc + data_share * distance,
        kappa=kappa + n,
        df=df + n,
        scale=scale + function.scatter + between,
    )
    return updated(model, posterior)


@closed_form(MeanCovariance, Flat, Jeffreys, gives=NormalInverseWishart)
def flat_mean_covariance(function: MeanCovariance, model: Model) -> ConjugateResult:
    """It is proper once the rows outnumber the columns, and lie in no plane."""
    n = function.n[:, None]
    posterior = wishart.NormalInverseWishart(function.statistics.mean, n, n - 1, function.scatter)
    has_full_rank = np.isfinite(wishart.cholesky(function.scatter)).all((1, 2))
    return updated(model, posterior, proper=has_full_rank & (function.n > function.size))
