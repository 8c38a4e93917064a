"""Predictive distributions under `priors.Hierarchical`, where the groups depend on each other."""

from functools import partial

import numpy as np

from bayesfit._distributions.base import ArrayDistribution
from bayesfit._distributions.dependent import Dependent
from bayesfit._distributions.mixture import Mixture, Piecewise
from bayesfit._estimation.estimation import Estimation
from bayesfit._estimation.mixed_rows import DRAW_CELLS, DRAWS, LEAST_DRAWS, ROWS_AT_ONCE
from bayesfit._inference.multilevel.members import PooledPosterior
from bayesfit._numeric import FloatArray, IntArray, slices
from bayesfit.likelihoods._inputs import NewData


def pooled_predictive(estimation: Estimation, new: NewData) -> ArrayDistribution:
    posterior = estimation.posterior
    assert isinstance(posterior, PooledPosterior) and posterior.predictive is not None
    marginals = posterior.predictive(new) or _averaged(estimation, new)
    return estimation.likelihood.observed(Dependent(marginals, partial(_draws, estimation, new)))


def _observations(estimation: Estimation, theta: FloatArray, new: NewData) -> ArrayDistribution:
    """At draws of shape (draws, groups, parameters)."""
    by_row = theta if theta.shape[1] == 1 else theta[:, new.codes]
    return estimation.likelihood.observation(by_row, new, estimation.data)


def _draws(estimation: Estimation, new: NewData, rng: np.random.Generator, size: int) -> FloatArray:
    theta = estimation.posterior.distribution.sample(rng, size)
    return _observations(estimation, theta, new).sample(rng, 1)[0]


def _averaged(estimation: Estimation, new: NewData) -> ArrayDistribution:
    """Over draws from the fit's seed, so that it is the same every time."""
    distribution = estimation.posterior.distribution
    size = int(np.clip(DRAW_CELLS / np.prod(distribution.shape), LEAST_DRAWS, DRAWS))
    theta = distribution.sample(np.random.default_rng(estimation.seed), size)

    def of_rows(rows: IntArray) -> ArrayDistribution:
        return Mixture(_observations(estimation, theta, new[rows]), np.full(size, 1 / size))

    everyone = np.arange(len(new))
    return Piecewise([everyone[part] for part in slices(len(new), ROWS_AT_ONCE)], of_rows)
