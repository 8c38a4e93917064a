"""Changes of coordinates that make a density easier to sample.

Each takes new coordinates u to old ones z. Points are rows.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from bayesfit._numeric import FloatArray, IntArray


@dataclass(frozen=True, eq=False)
class Unbounding:
    """Takes the bounds off some coordinates, by a log where there is one and else by a logit."""

    columns: IntArray
    lower: FloatArray
    upper: FloatArray
    """For each of the columns. One of its two bounds may be infinite."""

    def _by_bounds(self, both: FloatArray, lower: FloatArray, upper: FloatArray) -> FloatArray:
        """For each column, the formula for the bounds that it has."""
        one = np.where(np.isfinite(self.lower), lower, upper)
        return np.where(np.isfinite(self.upper - self.lower), both, one)

    def _placed(self, points: FloatArray, values: FloatArray) -> FloatArray:
        points = points.copy()
        points[..., self.columns] = values
        return points

    def old(self, u: FloatArray) -> FloatArray:
        if not len(self.columns):
            return u
        own, lower, upper = u[..., self.columns], self.lower, self.upper
        between = lower + (upper - lower) * special.expit(own)
        return self._placed(u, self._by_bounds(between, lower + np.exp(own), upper - np.exp(-own)))

    def new(self, z: FloatArray) -> FloatArray:
        above = np.log(z[..., self.columns] - self.lower)
        below = np.log(self.upper - z[..., self.columns])
        return self._placed(z, self._by_bounds(above - below, above, -below))

    def log_slopes(self, u: FloatArray) -> FloatArray:
        """log dz / du for each of the columns."""
        own = u[..., self.columns]
        of_logit = special.log_expit(own) + special.log_expit(-own)
        return self._by_bounds(np.log(self.upper - self.lower) + of_logit, own, -own)

    def gradient(self, u: FloatArray, in_old: FloatArray) -> FloatArray:
        """That of the log density of u, with its Jacobian, from the gradient in z."""
        if not len(self.columns):
            return in_old
        own = u[..., self.columns]
        of_jacobian = self._by_bounds(-np.tanh(own / 2), np.ones(own.shape), -np.ones(own.shape))
        by_chain_rule = in_old[..., self.columns] * np.exp(self.log_slopes(u))
        return self._placed(in_old, by_chain_rule + of_jacobian)


@dataclass(frozen=True, eq=False)
class TailCoordinates:
    """Makes some coordinates z = centre + scale sinh(u), and lets others move along with them.

    That is linear within a scale of the centre and exponential beyond. So a tail that falls as a
    power of z falls exponentially in u, and a narrow spike at the centre is as wide as the rest.
    """

    columns: IntArray
    centres: FloatArray
    scales: FloatArray
    followers: FloatArray
    """A row for each of the columns: the others' change along its tail, per unit of it.

    It is zero in the columns themselves, so this shear has a Jacobian of 1.
    """

    def old(self, u: FloatArray) -> FloatArray:
        if not len(self.columns):
            return u
        offsets = self.scales * np.sinh(u[:, self.columns])
        z = u + offsets @ self.followers
        z[:, self.columns] = self.centres + offsets
        return z

    def new(self, z: FloatArray) -> FloatArray:
        offsets = z[:, self.columns] - self.centres
        u = z - offsets @ self.followers
        u[:, self.columns] = np.arcsinh(offsets / self.scales)
        return u

    def log_jacobian(self, u: FloatArray) -> FloatArray:
        """Less a constant."""
        own = u[:, self.columns]
        return np.logaddexp(own, -own).sum(axis=1)

    def gradient(self, u: FloatArray, in_old: FloatArray) -> FloatArray:
        """That of the log density of u, with its Jacobian, from the gradient in z."""
        if not len(self.columns):
            return in_old
        own = u[:, self.columns]
        along_tails = in_old[:, self.columns] + in_old @ self.followers.T
        gradient = in_old.copy()
        gradient[:, self.columns] = along_tails * self.scales * np.cosh(own) + np.tanh(own)
        return gradient
