"""Likelihood functions of a multivariate Gaussian."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayesfit._distributions.wishart import cholesky, inverse_factor, pack, unpack
from bayesfit._functions.base import LikelihoodFunction
from bayesfit._functions.linear import KnownNoise
from bayesfit._functions.results import Estimate, flag
from bayesfit._numeric import LOG_2PI, Array, apply, diagonal
from bayesfit._statistics.factor import TriangularFactor

RIDGE = 0.01
"""The share of each variance that is added to it for a start."""


@dataclass(frozen=True, eq=False)
class _Multivariate(LikelihoodFunction):
    statistics: TriangularFactor

    @property
    def size(self) -> int:
        return int(self.statistics.origin.shape[1])

    @property
    def mean(self) -> Array:
        return np.where(self.n[:, None] > 0, self.statistics.mean, np.nan)

    def distance(self, point: Array) -> Array:
        """The sample mean minus `point`."""
        return (self.statistics.origin - point) + self.statistics.offset

    def _log_likelihood(self, mean: Array, cov: Array) -> Array:
        whiten = inverse_factor(cov)
        within = ((self.statistics.root @ whiten.mT) ** 2).sum((-2, -1))
        between = (apply(whiten, self.distance(mean)) ** 2).sum(-1)
        log_volume = self.size * LOG_2PI - 2 * np.log(diagonal(whiten)).sum(-1)
        return -(self.n * (log_volume + between) + within) / 2


@dataclass(frozen=True, eq=False)
class MeanVector(_Multivariate):
    cov: Array

    def mle(self) -> Estimate:
        se = np.sqrt(diagonal(self.cov) / self.n[:, None]) + 0 * self.mean
        return Estimate(self.mean, se, self.no_data())

    def log_likelihood(self, theta: Array) -> Array:
        return self._log_likelihood(theta, self.cov)

    def regression(self) -> KnownNoise:
        """The whitened sample mean, regressed on the whitening matrix."""
        design = np.sqrt(self.n)[:, None, None] * inverse_factor(self.cov)
        root = np.concatenate([design, apply(design, self.statistics.mean)[..., None]], axis=-1)
        zeros = np.zeros((len(self.n), self.size + 2))
        factor = TriangularFactor(self.n, zeros[:, 1:], zeros[:, 1:], root, zeros)
        rest = self.log_likelihood(self.statistics.mean) + self.n * LOG_2PI / 2
        return KnownNoise(self.parameters, self.groups, self.n, factor, 1.0, rest, intercept=False)


@dataclass(frozen=True, eq=False)
class MeanCovariance(_Multivariate):
    @cached_property
    def scatter(self) -> Array:
        return self.statistics.root.mT @ self.statistics.root

    def mle(self) -> Estimate:
        n = self.n[:, None, None]
        cov = self.scatter / n
        variances = diagonal(cov)
        cov_se = np.sqrt((cov**2 + variances[..., None] * variances[:, None]) / n)
        singular = (self.n > 0) & np.isnan(cholesky(cov)).any((1, 2))
        message = "The rows lie in a plane, so the covariance's MLE is singular."
        flags = self.no_data() + flag("exact_fit", singular, message)
        return Estimate(
            pack(self.mean, cov), pack(np.sqrt(variances / (n[:, 0] - 1)), cov_se), flags
        )

    def log_likelihood(self, theta: Array) -> Array:
        return self._log_likelihood(*unpack(theta, self.size))

    def starts(self) -> Array:
        """The sample's own, with a little added to the variances in case it is singular."""
        cov = self.scatter / max(self.n[0], 1)
        added = np.where(diagonal(cov) > 0, RIDGE * diagonal(cov), 1)
        return pack(self.statistics.mean, cov + np.diag(added[0]))
