"""Joint Gaussian distributions, with the variance known or inverse-gamma."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bayesfit._distributions.base import ArrayDistribution, Generator, Joint, Stack
from bayesfit._distributions.gamma import InverseGamma
from bayesfit._distributions.symmetric import Normal, StudentT
from bayesfit._numeric import LOG_2PI, Array, apply, slices


@dataclass(frozen=True, eq=False)
class MultivariateNormal(Joint):
    """`loc + factor @ z` for standard normal z, so the covariance is `factor @ factor.T`."""

    loc: Array
    factor: Array
    is_gaussian = True

    def centre(self) -> Array:
        return self.loc

    def precision_root(self) -> Array:
        return self.root

    def smooth(self, x: Array) -> tuple[Array, Array, Array]:
        """For one group. The curvature is no diagonal, so it is left to `precision_root`."""
        whitened = (x - self.loc) @ self.root[0].T
        return whitened**2 / 2, whitened @ self.root[0], np.zeros(x.shape)

    @cached_property
    def marginals(self) -> Normal:
        return Normal(self.loc, np.linalg.norm(self.factor, axis=-1))

    @cached_property
    def root(self) -> Array:
        """A square root of the precision: `root @ (x - loc)` is standard normal."""
        exists = np.isfinite(self.factor).all((-2, -1), keepdims=True)
        identity = np.eye(self.factor.shape[-1])
        return np.where(exists, np.linalg.inv(np.where(exists, self.factor, identity)), np.nan)

    @property
    def cov(self) -> Array:
        return self.factor @ self.factor.mT

    def mode(self) -> Array:
        return self.marginals.mode()

    def joint_logpdf(self, x: Array, variance: Array = 1.0) -> Array:
        distance = (apply(self.root, x - self.loc) ** 2).sum(-1) / variance
        log_volume = self.shape[1] * (LOG_2PI + np.log(variance)) / 2
        return np.linalg.slogdet(self.root)[1] - log_volume - distance / 2

    def sample(self, rng: Generator, size: int) -> Array:
        groups, count = self.shape
        z = rng.standard_normal((groups, size, count))
        return self.loc + (z @ self.factor.mT).swapaxes(0, 1)

    def nodes(self) -> tuple[Array, Array]:
        """Mirrored draws with exactly the right covariance, so odd and second moments are exact."""
        count = self.shape[1]
        half = max(2000, count)
        z = np.linalg.qr(np.random.default_rng(0).standard_normal((half, count)))[0] * np.sqrt(half)
        return self.loc + np.vstack([z, -z]) @ self.factor[0].T, np.full(2 * half, 0.5 / half)

    def project(self, design: Array, groups: Array) -> Normal:
        """The distribution of `design[i] @ x`, with x from the group `groups[i]`."""
        loc, sd = np.empty((2, len(design), 1))
        for part in slices(len(design), 2**22 / self.factor[0].size):
            own = groups[part] if len(self.loc) > 1 else 0
            rows = design[part]
            loc[part, 0] = (rows * self.loc[own]).sum(-1)
            sd[part] = np.linalg.norm(rows[:, None, :] @ self.factor[own], axis=-1)
        return Normal(loc, sd)

    def to_scipy(self, stats: Any) -> Any:
        return stats.multivariate_normal(self.loc, self.cov)


@dataclass(frozen=True, eq=False)
class NormalInverseGamma(Joint):
    """Locations, then a variance v ~ InverseGamma(a, scale); their covariance is v times `cov`."""

    loc: Array
    factor: Array
    a: Array
    scale: Array

    @cached_property
    def normal(self) -> MultivariateNormal:
        """The locations' distribution at variance 1."""
        return MultivariateNormal(self.loc, self.factor)

    @property
    def variance(self) -> InverseGamma:
        return InverseGamma(self.a, self.scale)

    def student(self, unit: Normal, groups: Array = slice(None)) -> StudentT:
        """What a distribution that is `unit` at variance 1 becomes once the variance is
        integrated out.
        """
        a, scale = self.a[groups], self.scale[groups]
        return StudentT(unit.loc, unit.scale * np.sqrt(scale / a), 2 * a)

    @cached_property
    def marginals(self) -> ArrayDistribution:
        return Stack([self.student(self.normal.marginals), self.variance], -1)

    def mode(self) -> Array:
        return np.hstack([self.loc, self.scale / (self.a + 1 + self.loc.shape[1] / 2)])

    def joint_logpdf(self, x: Array) -> Array:
        variance = x[..., -1]
        value = self.normal.joint_logpdf(x[..., :-1], variance)
        return np.where(variance <= 0, -np.inf, value + self.variance.joint_logpdf(x[..., -1:]))

    def sample(self, rng: Generator, size: int) -> Array:
        variance = self.variance.sample(rng, size)
        spread = MultivariateNormal(np.zeros_like(self.loc), self.factor).sample(rng, size)
        return np.concatenate([self.loc + np.sqrt(variance) * spread, variance], axis=-1)
