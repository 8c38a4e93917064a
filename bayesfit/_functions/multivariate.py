"""Likelihood functions of a multivariate Gaussian."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayesfit._distributions.wishart import cholesky, inverse_factor, pack, unpack
from bayesfit._functions.base import LikelihoodFunction
from bayesfit._functions.linear import KnownNoise
from bayesfit._functions.results import Estimate, flag
from bayesfit._numeric import LOG_2PI, FloatArray, apply, diagonal
from bayesfit._statistics.factor import TriangularFactor

RIDGE = 0.01
"""The share of each variance that is added to it, so that a search never starts singular."""


@dataclass(frozen=True, eq=False)
class _Multivariate(LikelihoodFunction):
    """A function of the rows' mean and their scatter about it."""

    statistics: TriangularFactor

    @property
    def size(self) -> int:
        """How many variables a row has."""
        return int(self.statistics.origin.shape[1])

    @property
    def mean(self) -> FloatArray:
        """Each group's sample mean, which is NaN if it has no rows."""
        return np.where(self.n[:, None] > 0, self.statistics.mean, np.nan)

    def distance(self, point: FloatArray) -> FloatArray:
        """The sample mean minus `point`, in an order that keeps its digits far from zero."""
        return (self.statistics.origin - point) + self.statistics.offset

    def _log_likelihood(self, mean: FloatArray, cov: FloatArray) -> FloatArray:
        """-(n log det(2 pi cov) + the rows' squared Mahalanobis distances from `mean`) / 2.

        Those add up to the distances from the sample mean, plus n times that mean's own.
        """
        whitening = inverse_factor(cov)
        within = ((self.statistics.root @ whitening.mT) ** 2).sum((-2, -1))
        of_mean = (apply(whitening, self.distance(mean)) ** 2).sum(-1)
        log_determinant = self.size * LOG_2PI - 2 * np.log(diagonal(whitening)).sum(-1)
        return -(self.n * (log_determinant + of_mean) + within) / 2


@dataclass(frozen=True, eq=False)
class MeanVector(_Multivariate):
    """Of the means, when the covariance `cov` is known."""

    cov: FloatArray

    def mle(self) -> Estimate:
        se = np.sqrt(diagonal(self.cov) / self.n[:, None])
        return Estimate(self.mean, flags=self.no_data()).with_se(se)

    def mle_steps(self, mle: Estimate) -> FloatArray:
        return cholesky(self.cov).T / np.sqrt(self.n)[:, None, None]

    def log_likelihood(self, theta: FloatArray) -> FloatArray:
        return self._log_likelihood(theta, self.cov)

    def regression(self) -> KnownNoise:
        """The same function as a regression with unit noise, whose coefficients are the means.

        The sample mean has the covariance cov / n. If W whitens that, then W times the sample
        mean is W @ theta plus standard normal noise, so W is the design.
        """
        groups = len(self.n)
        design = np.sqrt(self.n)[:, None, None] * inverse_factor(self.cov)
        y = apply(design, self.statistics.mean)
        zeros = np.zeros((groups, self.size + 1))
        factor = TriangularFactor(
            self.n,
            origin=zeros,
            offset=zeros,
            root=np.concatenate([design, y[..., None]], axis=-1),
            solution=np.zeros((groups, self.size + 2)),
        )
        # The regression fits exactly at the sample mean. This makes the two functions agree there.
        constant = self.log_likelihood(self.statistics.mean) + self.n * LOG_2PI / 2
        return KnownNoise(
            self.parameters,
            self.groups,
            self.n,
            factor,
            sd=1.0,
            log_jacobian=constant,
            intercept=False,
        )


@dataclass(frozen=True, eq=False)
class MeanCovariance(_Multivariate):
    """Of the means and the covariance, laid out as in `pack`."""

    @cached_property
    def scatter(self) -> FloatArray:
        """Each group's sums of squares and products about its mean."""
        return self.statistics.root.mT @ self.statistics.root

    def mle(self) -> Estimate:
        """The sample mean, and the scatter over n.

        An entry of that covariance has the large-sample variance (cov_ij^2 + cov_ii cov_jj) / n.
        """
        n = self.n[:, None, None]
        cov = self.scatter / n
        variances = diagonal(cov)
        mean_se = np.sqrt(variances / (self.n[:, None] - 1))
        cov_se = np.sqrt((cov**2 + variances[..., None] * variances[:, None]) / n)

        is_singular = (self.n > 0) & np.isnan(cholesky(cov)).any((1, 2))
        message = "The rows lie in a plane, so the covariance's MLE is singular."
        flags = self.no_data() + flag("exact_fit", is_singular, message)
        return Estimate(pack(self.mean, cov), pack(mean_se, cov_se), flags)

    def mle_steps(self, mle: Estimate) -> FloatArray:
        """The means are independent of the covariance, and vary along each row a of its root.

        The covariance varies along (a b' + b a') / sqrt(2 n), for each ordered pair of those rows.
        """
        n = self.n[:, None, None]
        root = self.statistics.root / np.sqrt(n)
        groups, height, size = root.shape
        products = np.einsum("gai,gbj->gabij", root, root).reshape(groups, -1, size, size)
        of_cov = (products + products.mT) / np.sqrt(2 * n[..., None])
        along_means = pack(root / np.sqrt(n - 1), np.zeros((groups, height, size, size)))
        along_cov = pack(np.zeros((groups, height**2, size)), of_cov)
        return np.concatenate([along_means, along_cov], axis=1)

    def log_likelihood(self, theta: FloatArray) -> FloatArray:
        mean, cov = unpack(theta, self.size)
        return self._log_likelihood(mean, cov)

    def starts(self) -> FloatArray:
        """The MLE with a little added to each variance, or with 1 for a variance of zero."""
        cov = self.scatter / max(self.n[0], 1)
        variances = diagonal(cov)[0]
        added = np.where(variances > 0, RIDGE * variances, 1)
        return pack(self.statistics.mean, cov + np.diag(added))
