"""The posterior distribution of a linear regression with a Gaussian prior, from its SVD."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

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
from bayesfit._distributions.heavy_tailed import HeavyTailed
from bayesfit._distributions.mixture import Mixture
from bayesfit._distributions.modes import no_joint_mode
from bayesfit._distributions.panels import LOG_FLOOR, LOWER, UPPER, Densities
from bayesfit._distributions.peak import find_peaks
from bayesfit._distributions.symmetric import Normal
from bayesfit._functions.ridge import RidgeSVD
from bayesfit._numeric import FloatArray, Floats

STANDARD_NORMAL = Normal(0, 1)
PEAK_POINTS = 100
"""Around the highest node. Far in the noise's tail, the nodes are wider apart than the peak."""
VANISHED = 1e-20
"""Of the median noise variance. A peak below this is made by round-off in an exact fit."""


class NoisePosterior(NamedTuple):
    grid: Grid
    """The posterior of the model's last parameter."""
    is_sd: bool
    """Whether that is the noise's sd, or else its variance."""
    orders: FloatArray
    """For each of the model's parameters, the order from which it has no moments."""

    def variance(self, parameter: FloatArray) -> FloatArray:
        return parameter**2 if self.is_sd else parameter

    @property
    def order_of_sd(self) -> FloatArray:
        """That of the noise's sd, and so of a new row."""
        return self.orders[-1:] if self.is_sd else 2 * self.orders[-1:]


@dataclass(frozen=True, eq=False)
class RidgePosterior(Joint):
    """One group's coefficients, followed by the noise's variance or sd if that is unknown.

    Given the variance the coefficients are Gaussian, so their posterior is a mixture of Gaussians.
    The symbols u, V, L and e are those of `RidgeSVD`.
    """

    svd: RidgeSVD
    variances: FloatArray
    """The nodes of a quadrature rule over the noise variance, or its one known value."""
    weights: FloatArray
    """Of those nodes."""
    noise: NoisePosterior | None
    """None if the variance is known."""

    def rows(self, index: Index) -> ArrayDistribution:
        return self

    @cached_property
    def marginals(self) -> ArrayDistribution:
        by_variance = self.svd.given(self.variances)
        if self.noise is None:
            return by_variance
        components = by_variance.map(lambda field: field[:, None])  # each is one group's row
        coefficients = HeavyTailed.of(Mixture(components, self.weights), self.noise.orders[:-1])
        noise = HeavyTailed.of(self.noise.grid, self.noise.orders[-1:])
        return Stack([coefficients, noise], PARAMETER_AXIS)

    def mode(self) -> FloatArray:
        """At any noise the coefficients peak at their mean, so only the noise is searched for."""
        if self.noise is None:
            return self.mean()
        noise = np.array([self._noise_at_mode(self.noise)])
        coefficients = self.svd.given(self.noise.variance(noise)).mean()
        return np.hstack([coefficients, noise[None]])

    def _noise_at_mode(self, noise: NoisePosterior) -> float:
        """The peak of the noise's own density times the height of the coefficients' Gaussian.

        It is NaN if that is at 0, where the density is infinite at every exact fit of the rows.
        """
        grid = noise.grid
        (nodes,), _ = grid.points
        variance = noise.variance(nodes)
        _, rotated_variance = self.svd.rotated_moments(variance[..., None])
        log_determinant = np.log(rotated_variance).sum(-1) + len(self.svd.flat) * np.log(variance)
        profile = replace(grid, logs=grid.logs - log_determinant / 2)

        def log_profile(x: FloatArray) -> FloatArray:
            return profile.logpdf(np.clip(x, *known_range))

        is_known = grid.logs[0].min(axis=1) > LOG_FLOOR
        known_range = grid.edges[0, :-1][is_known][LOWER], grid.edges[0, 1:][is_known][UPPER]
        logs = profile.logs[0, is_known].ravel()
        reaches_bound = is_known[LOWER] and grid.caps[0, LOWER, 0] > 0
        highest = logs.argmax()
        if highest > 0:
            beside = nodes[is_known].ravel()[highest - 1 : highest + 2]
            x = np.union1d(nodes[is_known], np.linspace(beside[0], beside[-1], PEAK_POINTS)[1:-1])
            group, landmarks = np.zeros(len(x), np.intp), np.empty((1, 0))
            profiles = Densities(log_profile, 1)
            peak = find_peaks(profiles, group, x, log_profile(x), grid.limits, landmarks)[0]
        elif reaches_bound:
            peak = grid.limits[LOWER]
        else:  # the peak lies beyond the quadrature's range
            raise no_joint_mode()
        is_zero = noise.variance(peak / grid.quantile(0.5)).item() < VANISHED
        return np.nan if is_zero else peak

    def observe(self, design: FloatArray, se: Floats = 1.0) -> ArrayDistribution:
        """The predictive distribution of new rows."""
        by_variance = self.svd.predictive(self.variances, design, se)
        components = by_variance.map(lambda field: field[..., None])  # each is a column of rows
        if self.noise is None:
            return components.map(lambda field: field[0])
        return HeavyTailed.of(Mixture(components, self.weights), self.noise.order_of_sd)

    def sample(self, rng: Generator, size: int) -> FloatArray:
        """Draw the variance, then u given it, and then the flat coefficients given both."""
        svd = self.svd
        if self.noise is None:
            variance = np.tile(self.variances, (size, 1))
        else:
            noise = self.noise.grid.sample(rng, size)[:, 0]
            variance = self.noise.variance(noise)

        # The data informs only V' u. So draw u from its prior, and shift and shrink that part.
        u = rng.standard_normal((size, len(svd.proper)))
        rotated = u @ svd.rotation.T
        rotated_mean, rotated_variance = svd.rotated_moments(variance)
        u += (rotated_mean + rotated * (np.sqrt(rotated_variance) - 1)) @ svd.rotation

        e = np.sqrt(variance) * rng.standard_normal((size, len(svd.flat)))
        theta = svd.centre + svd.steps(u)
        theta[:, svd.flat] += e @ svd.flat_factor.T
        if self.noise is not None:
            theta = np.hstack([theta, noise])
        return theta[:, None]

    def joint_logpdf(self, x: FloatArray) -> FloatArray:
        points = x.reshape(-1, x.shape[-1])
        if self.noise is None:
            value = self._logpdf_given(points, self.variances[None])
        else:
            noise = points[:, -1]
            value = self._logpdf_given(points[:, :-1], self.noise.variance(noise[:, None]))
            value = np.where(noise > 0, value + self.noise.grid.logpdf(noise), -np.inf)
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
