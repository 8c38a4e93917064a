"""The Gaussian distribution of a linear model's coefficients, given the sds and the noise.

With the effects integrated out, the model is generalised least squares under a Gaussian prior. One
Cholesky factor of the cross-products of [X y], with the prior's added, holds all of it:

    [[L, 0], [s', r]]   gives   precision L L',   mean L'^-1 s,   and the least deviance r^2.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayesfit._multilevel.coefficients import Coefficients
from bayesfit._multilevel.elimination import Elimination
from bayesfit._multilevel.factors import Spread
from bayesfit._multilevel.triangles import Triangles, by_node
from bayesfit._numeric import LOG_2PI, BoolArray, FloatArray

PADDING = 1e-8
"""The share by which y'y is raised, and r^2 then lowered, so that round-off cannot make it < 0."""


def residual_vectors(c: FloatArray) -> FloatArray:
    """The rows d = (-c, 1), for which [X y] d is the residuals."""
    return np.concatenate([-c, np.ones((len(c), 1))], axis=1)


@dataclass(frozen=True, eq=False)
class Given:
    """The distribution of gamma at each of some nodes, under the working prior."""

    factor: Triangles
    scores: FloatArray
    deviance: FloatArray
    """r^2."""
    log_determinant: FloatArray
    """log |V|."""

    @classmethod
    def of(cls, elimination: Elimination, coefficients: Coefficients, spread: Spread) -> "Given":
        log_determinants, cross_products, which = elimination.distinct(spread.lambdas)
        of_distinct = cls.in_gamma(coefficients, cross_products)
        return cls.from_products(
            coefficients, of_distinct[which], log_determinants[which], spread.sigma
        )

    @staticmethod
    def in_gamma(coefficients: Coefficients, cross_products: FloatArray) -> FloatArray:
        """The cross-products of the columns of gamma, and of the residuals at gamma = 0."""
        change = np.zeros((cross_products.shape[-1], coefficients.size + 1))
        change[:-1, :-1] = coefficients.to_c
        change[:, -1] = residual_vectors(coefficients.centre_c[None])
        # As two plain products, which are far quicker than one for each node.
        half = np.tensordot(cross_products, change, 1)
        return np.tensordot(half, change, (1, 0))

    @classmethod
    def from_products(
        cls,
        coefficients: Coefficients,
        products: FloatArray,
        log_determinant: FloatArray,
        sigma: FloatArray,
    ) -> "Given":
        prior_rows = coefficients.working_rows
        matrices = products / sigma[:, None, None] ** 2 + prior_rows.T @ prior_rows
        padding = PADDING * matrices[:, -1, -1] + np.finfo(float).tiny
        matrices[:, -1, -1] += padding
        lower = Triangles.of(matrices).lower
        deviance = lower[:, -1, -1] ** 2 - padding
        return cls(Triangles(lower[:, :-1, :-1]), lower[:, -1, :-1], deviance, log_determinant)

    def taking(self, other: "Given", is_taken: BoolArray) -> "Given":
        """With the other's distribution at the marked nodes."""
        return Given(
            self.factor.taking(other.factor, is_taken),
            by_node(is_taken, other.scores, self.scores),
            by_node(is_taken, other.deviance, self.deviance),
            by_node(is_taken, other.log_determinant, self.log_determinant),
        )

    @property
    def log_volume(self) -> FloatArray:
        """log |d gamma / d v|, for the standard normal v of `gamma`."""
        return -self.factor.log_determinant

    @property
    def log_integral(self) -> FloatArray:
        """Of exp(-deviance / 2) / |V|^(1/2), over gamma."""
        of_gamma = self.scores.shape[1] * LOG_2PI / 2 + self.log_volume
        return of_gamma - (self.log_determinant + self.deviance) / 2

    def gamma(self, v: FloatArray | float = 0.0) -> FloatArray:
        """The mean, or with rows of standard normal v a draw."""
        return self.factor.solve_transposed((self.scores + v)[..., None])[..., 0]

    def standardised(self, gamma: FloatArray) -> FloatArray:
        """The v that gives this gamma."""
        return (gamma[:, None] @ self.factor.lower)[:, 0] - self.scores

    @cached_property
    def covariance_root(self) -> FloatArray:
        """L'^-1."""
        return self.factor.solve_transposed(np.eye(self.scores.shape[1]))
