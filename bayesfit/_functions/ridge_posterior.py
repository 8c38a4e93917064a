"""The posterior distribution of a linear regression with a Gaussian prior, from its SVD."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayesfit._distributions.base import (
    PARAMETER_AXIS,
    ArrayDistribution,
    Generator,
    Index,
    Joint,
    Stack,
)
from bayesfit._distributions.grid import Grid
from bayesfit._distributions.mixture import Mixture
from bayesfit._distributions.symmetric import Normal
from bayesfit._functions.ridge import RidgeSVD
from bayesfit._numeric import FloatArray

STANDARD_NORMAL = Normal(0, 1)


@dataclass(frozen=True, eq=False)
class RidgePosterior(Joint):
    """One group's coefficients, followed by the noise variance if that is unknown.

    Given the variance the coefficients are Gaussian, so their posterior is a mixture of Gaussians.
    The symbols u, V, L and e are those of `RidgeSVD`.
    """

    svd: RidgeSVD
    variances: FloatArray
    """The nodes of a quadrature rule over the noise variance, or its one known value."""
    weights: FloatArray
    """Of those nodes."""
    noise: Grid | None
    """The posterior of the variance, if it is unknown."""

    def rows(self, index: Index) -> ArrayDistribution:
        return self

    @cached_property
    def marginals(self) -> ArrayDistribution:
        by_variance = self.svd.given(self.variances)
        if self.noise is None:
            return by_variance
        components = by_variance.map(lambda field: field[:, None])  # each is one group's row
        return Stack([Mixture(components, self.weights), self.noise], PARAMETER_AXIS)

    def observe(self, design: FloatArray) -> ArrayDistribution:
        """The predictive distribution of new rows."""
        by_variance = self.svd.predictive(self.variances, design)
        components = by_variance.map(lambda field: field[..., None])  # each is a column of rows
        if self.noise is None:
            return components.map(lambda field: field[0])
        return Mixture(components, self.weights)

    def sample(self, rng: Generator, size: int) -> FloatArray:
        """Draw the variance, then u given it, and then the flat coefficients given both."""
        svd = self.svd
        if self.noise is None:
            variance = np.tile(self.variances, (size, 1))
        else:
            variance = self.noise.sample(rng, size)[:, 0]

        # The data informs only V' u. So draw u from its prior, and shift and shrink that part.
        u = rng.standard_normal((size, len(svd.proper)))
        rotated = u @ svd.rotation.T
        rotated_mean, rotated_variance = svd.rotated_moments(variance)
        u += (rotated_mean + rotated * (np.sqrt(rotated_variance) - 1)) @ svd.rotation

        e = np.sqrt(variance) * rng.standard_normal((size, len(svd.flat)))
        theta = svd.centre + svd.steps(u)
        theta[:, svd.flat] += e @ svd.flat_factor.T
        if self.noise is not None:
            theta = np.hstack([theta, variance])
        return theta[:, None]

    def joint_logpdf(self, x: FloatArray) -> FloatArray:
        points = x.reshape(-1, x.shape[-1])
        if self.noise is None:
            value = self._logpdf_given(points, self.variances[None])
        else:
            variance = points[:, -1]
            value = self._logpdf_given(points[:, :-1], variance[:, None])
            value = np.where(variance > 0, value + self.noise.logpdf(variance), -np.inf)
        return value.reshape(x.shape[:-1])

    def _logpdf_given(self, coefficients: FloatArray, variance: FloatArray) -> FloatArray:
        """The log density of rows of coefficients, given a column of noise variances.

        It is that of u and e, less the log determinants of the maps from them to the coefficients.
        """
        svd = self.svd
        steps = coefficients - svd.centre
        u = svd.prior_factor.whiten(steps[:, svd.proper])
        flat_steps = steps[:, svd.flat] - u @ svd.coupling.T
        e = np.asarray(np.linalg.solve(svd.flat_factor, flat_steps.T)).T

        rotated = u @ svd.rotation.T
        rotated_mean, rotated_variance = svd.rotated_moments(variance)
        along_v = Normal(rotated_mean, np.sqrt(rotated_variance)).joint_logpdf(rotated)
        outside_v = STANDARD_NORMAL.joint_logpdf(u) - STANDARD_NORMAL.joint_logpdf(rotated)
        of_e = Normal(0, np.sqrt(variance)).joint_logpdf(e)
        of_flat = of_e - np.linalg.slogdet(svd.flat_factor).logabsdet
        return outside_v + along_v + of_flat - svd.prior_factor.log_determinant()
