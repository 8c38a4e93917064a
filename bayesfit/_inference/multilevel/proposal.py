"""The distribution from which a mixed model's sampler proposes its sds and correlations.

The log of an sd often has a narrow peak and a long tail towards an sd of zero, in which a chain
would stick. So the proposal is a t in y = log(1 + sqrt(sd / typical sd)). That is like the root of
a small sd, whose tail ends at zero, and like the log of a large one.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from bayesfit._numeric import FloatArray, Floats
from bayesfit._sampling.proposal import StudentMixture

EXTRA_DF = 4
"""The t has this many degrees of freedom, plus its dimension."""
SLOPE = 0.25
"""dy / dz at the typical sd."""
OUTSIDE = -1e3
"""The z of a y below zero. No posterior has any mass there."""


@dataclass(frozen=True, eq=False)
class Proposal:
    """Methods take points z as rows."""

    typical: FloatArray
    """The z of each sd at the mode. The sds come first."""
    student: StudentMixture

    @classmethod
    def about(cls, mode: FloatArray, root: FloatArray, n_sds: int) -> "Proposal":
        """From the normal that has this covariance root."""
        is_sd = np.arange(len(mode)) < n_sds
        centre = np.where(is_sd, np.log(2), mode)
        scaled = np.where(is_sd, SLOPE, 1)[:, None] * root
        return cls(mode[:n_sds], StudentMixture.of_one(centre, scaled, EXTRA_DF + len(mode)))

    def _halves(self, z: FloatArray) -> FloatArray:
        return (z[:, : len(self.typical)] - self.typical) / 2

    def _y(self, z: FloatArray) -> FloatArray:
        return np.hstack([np.logaddexp(0, self._halves(z)), z[:, len(self.typical) :]])

    def _z(self, y: FloatArray) -> FloatArray:
        of_sds, rest = y[:, : len(self.typical)], y[:, len(self.typical) :]
        logs = np.where(of_sds > 0, self.typical + 2 * np.log(np.expm1(of_sds)), OUTSIDE)
        return np.hstack([logs, rest])

    def logpdf(self, z: FloatArray) -> FloatArray:
        """It is infinite outside, so that such a point is never accepted and has no weight."""
        return self.student.logpdf(self._y(z)) + self._log_jacobian(z)

    def _log_jacobian(self, z: FloatArray) -> FloatArray:
        """log |dy / dz|, or infinity outside."""
        log_slopes = special.log_expit(self._halves(z)) - np.log(2)
        return np.where((z == OUTSIDE).any(1), np.inf, log_slopes.sum(1))

    def sample(self, rng: np.random.Generator, size: int) -> FloatArray:
        return self._z(self.student.sample(rng, size))

    def moved(
        self, z: FloatArray, novelty: Floats, rng: np.random.Generator
    ) -> tuple[FloatArray, FloatArray]:
        """A step of an autoregression that leaves this distribution unchanged, and the fall in its
        `logpdf`, which is Hastings' correction.

        A t is a normal with a random scale. That scale is drawn given the point, and `novelty`
        times it is the sd of the new part. At a novelty of 1, little is left of the old point.
        """
        normal, df = self.student.normals, self.student.df
        x = normal.whiten(self._y(z))[0]
        squares = df + (x**2).sum(1)
        scale = np.sqrt(squares / rng.chisquare(df + x.shape[1], len(x)))
        noise = novelty * scale[:, None] * rng.standard_normal(x.shape)
        new_x = np.sqrt(1 - novelty**2) * x + noise
        new_z = self._z(normal.centres[0] + new_x @ normal.factors[0].T)
        fall = (df + x.shape[1]) / 2 * np.log((df + (new_x**2).sum(1)) / squares)
        return new_z, fall + self._log_jacobian(z) - self._log_jacobian(new_z)

    def fitted_to(self, z: FloatArray) -> "Proposal":
        return replace(self, student=self.student.fitted_to(self._y(z)))
