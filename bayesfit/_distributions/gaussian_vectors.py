"""Gaussian vectors whose covariance can differ from one to the next."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from bayesfit._distributions.base import Generator, Joint
from bayesfit._distributions.symmetric import Normal
from bayesfit._distributions.wishart import cholesky, inverse_factor
from bayesfit._numeric import LOG_2PI, FloatArray, Floats, apply, diagonal, norm


def log_gaussian_density(deviations: FloatArray, cov: FloatArray) -> FloatArray:
    """-(log det(2 pi cov) + d' cov^-1 d) / 2, for vectors d of deviations from the mean."""
    whitening = inverse_factor(cov)
    squared_distance = (apply(whitening, deviations) ** 2).sum(-1)
    log_determinant = (LOG_2PI - 2 * np.log(diagonal(whitening))).sum(-1)
    return -(log_determinant + squared_distance) / 2


@dataclass(frozen=True, eq=False)
class GaussianVectors(Joint):
    """`loc + sum(z[k] * loadings[k])` for independent standard normal numbers z[k].

    The loadings are the columns of a square root of the covariance. They are held apart so that
    each broadcasts against `loc`, as a `Mixture` requires of its component's fields.
    """

    loc: FloatArray
    loadings: tuple[FloatArray, ...]

    @classmethod
    def of(cls, loc: FloatArray, cov: FloatArray) -> Self:
        """From means of shape (..., variables) and matrices (..., variables, variables)."""
        return cls(loc, tuple(np.moveaxis(cholesky(cov), -1, 0)))

    def map(self, function: Callable[[FloatArray], Floats]) -> Self:
        loadings = tuple(np.asarray(function(column)) for column in self.loadings)
        return type(self)(np.asarray(function(self.loc)), loadings)

    @property
    def _factor(self) -> FloatArray:
        return np.stack(self.loadings, axis=-1)

    @property
    def marginals(self) -> Normal:
        return Normal(self.loc, norm(self._factor))

    def mode(self) -> FloatArray:
        return self.marginals.mode()

    def joint_logpdf(self, x: FloatArray) -> FloatArray:
        factor = self._factor
        return log_gaussian_density(x - self.loc, factor @ factor.mT)

    def sample(self, rng: Generator, size: int) -> FloatArray:
        z = rng.standard_normal((size, *self.shape[:-1], len(self.loadings)))
        return self.loc + apply(self._factor, z)
