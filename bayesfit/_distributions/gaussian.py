"""Joint Gaussian distributions, with the variance known or inverse-gamma."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bayesfit._distributions.base import (
    EXPECTATION_DRAWS,
    PARAMETER_AXIS,
    ArrayDistribution,
    Generator,
    Joint,
    Stack,
)
from bayesfit._distributions.gamma import InverseGamma
from bayesfit._distributions.symmetric import Normal, StudentT
from bayesfit._numeric import LOG_2PI, FloatArray, Floats, IntArray, apply, slices

BLOCK_SIZE = 2**22
"""The numbers, 32 MB of them, that `project` holds when it copies a factor for each row."""


@dataclass(frozen=True, eq=False)
class MultivariateNormal(Joint):
    """`loc + factor @ z` for standard normal z, so the covariance is `factor @ factor.T`."""

    loc: FloatArray
    factor: FloatArray
    is_gaussian = True

    @cached_property
    def marginals(self) -> Normal:
        return Normal(self.loc, np.linalg.norm(self.factor, axis=-1))

    @cached_property
    def root(self) -> FloatArray:
        """A square root of the precision: `root @ (x - loc)` is standard normal."""
        # A group whose factor is not finite gets NaN. It inverts the identity in the meantime.
        exists = np.isfinite(self.factor).all((-2, -1), keepdims=True)
        invertible = np.where(exists, self.factor, np.eye(self.factor.shape[-1]))
        return np.where(exists, np.linalg.inv(invertible), np.nan)

    @property
    def cov(self) -> FloatArray:
        return self.factor @ self.factor.mT

    def mode(self) -> FloatArray:
        return self.marginals.mode()

    def centre(self) -> FloatArray:
        return self.loc

    def precision_root(self) -> FloatArray:
        return self.root

    def times(self, factor: FloatArray) -> "MultivariateNormal":
        return MultivariateNormal(self.loc * factor, self.factor * factor[:, None])

    def smooth(self, x: FloatArray) -> tuple[FloatArray, FloatArray, Floats]:
        """The terms of -log density and its gradient, for one group.

        The curvature is a full matrix, so it is given as zero here and left to `precision_root`.
        """
        root = self.root[0]
        whitened = (x - self.loc) @ root.T
        return whitened**2 / 2, whitened @ root, np.zeros(x.shape)

    def joint_logpdf(self, x: FloatArray, variance: Floats = 1.0) -> FloatArray:
        """The log density, with the covariance multiplied by `variance`."""
        whitened = apply(self.root, x - self.loc)
        squared_distance = (whitened**2).sum(-1) / variance
        log_determinant = np.linalg.slogdet(self.root).logabsdet
        log_normaliser = self.shape[1] * (LOG_2PI + np.log(variance)) / 2
        return log_determinant - log_normaliser - squared_distance / 2

    def sample(self, rng: Generator, size: int) -> FloatArray:
        groups, count = self.shape
        z = rng.standard_normal((groups, size, count))
        return self.loc + (z @ self.factor.mT).swapaxes(0, 1)

    def nodes(self) -> tuple[FloatArray, FloatArray]:
        """Draws that have exactly the right odd moments and covariance.

        Each comes with its mirror image, which cancels the odd moments. Making their columns
        orthogonal, for which there must be as many pairs as parameters, fixes the covariance.
        """
        count = self.shape[1]
        pairs = max(EXPECTATION_DRAWS // 2, count)
        draws = np.random.default_rng(0).standard_normal((pairs, count))
        z = np.linalg.qr(draws).Q * np.sqrt(pairs)
        points = self.loc + np.vstack([z, -z]) @ self.factor[0].T
        return points, np.full(2 * pairs, 0.5 / pairs)

    def project(self, design: FloatArray, groups: IntArray) -> Normal:
        """The distribution of `design[i] @ x`, with x from the group `groups[i]`."""
        loc = np.empty((len(design), 1))
        sd = np.empty((len(design), 1))
        for block in slices(len(design), BLOCK_SIZE / self.factor[0].size):
            own = groups[block] if len(self.loc) > 1 else 0
            rows = design[block]
            loc[block, 0] = (rows * self.loc[own]).sum(-1)
            sd[block] = np.linalg.norm(rows[:, None, :] @ self.factor[own], axis=-1)
        return Normal(loc, sd)

    def to_scipy(self, stats: Any) -> Any:
        return stats.multivariate_normal(self.loc, self.cov)


@dataclass(frozen=True, eq=False)
class NormalInverseGamma(Joint):
    """Locations that are Gaussian given a variance, followed by that variance.

    The variance is v ~ InverseGamma(a, scale). Given v, the locations have the mean `loc` and
    the covariance `v * factor @ factor.T`.
    """

    loc: FloatArray
    factor: FloatArray
    a: FloatArray
    scale: FloatArray

    @cached_property
    def normal(self) -> MultivariateNormal:
        """The locations' distribution at variance 1."""
        return MultivariateNormal(self.loc, self.factor)

    @property
    def variance(self) -> InverseGamma:
        return InverseGamma(self.a, self.scale)

    def student(self, unit: Normal, groups: IntArray | slice = slice(None)) -> StudentT:
        """Integrate the variance out of a quantity whose distribution at variance 1 is `unit`.

        The result is a t with 2a degrees of freedom. `groups` gives the group of each row.
        """
        a = self.a[groups]
        scale = self.scale[groups]
        return StudentT(unit.loc, unit.scale * np.sqrt(scale / a), df=2 * a)

    @cached_property
    def marginals(self) -> ArrayDistribution:
        locations = self.student(self.normal.marginals)
        return Stack([locations, self.variance], PARAMETER_AXIS)

    def mode(self) -> FloatArray:
        count = self.loc.shape[1]
        variance = self.scale / (self.a + 1 + count / 2)
        return np.hstack([self.loc, variance])

    def joint_logpdf(self, x: FloatArray) -> FloatArray:
        variance = x[..., -1]
        of_locations = self.normal.joint_logpdf(x[..., :-1], variance)
        of_variance = self.variance.joint_logpdf(x[..., -1:])
        return np.where(variance <= 0, -np.inf, of_locations + of_variance)

    def sample(self, rng: Generator, size: int) -> FloatArray:
        variance = self.variance.sample(rng, size)
        deviations = MultivariateNormal(np.zeros_like(self.loc), self.factor).sample(rng, size)
        locations = self.loc + np.sqrt(variance) * deviations
        return np.concatenate([locations, variance], axis=-1)
