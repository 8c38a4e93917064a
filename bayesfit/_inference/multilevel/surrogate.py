"""A stand-in for a costly log likelihood: the working linear model's, plus a polynomial.

With many rows the working model is close to right, and what it lacks is smooth. So a quadratic is
fitted to the difference at a few hundred points. If that predicts points that it has not seen, it
takes the place of the rows at the thousands of nodes that a posterior needs.
"""

from dataclasses import dataclass

import numpy as np

from bayesfit._differences import LogDensity
from bayesfit._numeric import FloatArray, norm

WIDENING = 1.3
"""Of the normal from which the points are drawn, so that they reach the ends of the intervals."""
POINTS_PER_TERM = 3
"""Of the polynomial."""
LEAST_POINTS = 100
"""However few its terms."""
MOST_ERROR = 0.03
"""The root mean square of its errors at points that are left out. Weights that are wrong by that
much shift a mean by at most 0.03 sds, and by far less since the errors have no trend."""


@dataclass(frozen=True, eq=False)
class Surrogate:
    """The polynomial, in the standard coordinates x of a normal."""

    centre: FloatArray
    inverse_root: FloatArray
    coefficients: FloatArray
    reach: float
    """The greatest |x| that it has seen."""

    @classmethod
    def fitted(
        cls, function: LogDensity, centre: FloatArray, root: FloatArray, rng: np.random.Generator
    ) -> "Surrogate | None":
        """None if it is not accurate. A point's error if left out is its residual over 1 - h."""
        x = WIDENING * rng.standard_normal((n_points(len(centre)), len(centre)))
        values = function(centre + x @ root.T)
        if not np.isfinite(values).all():
            return None
        orthonormal, upper = np.linalg.qr(_terms(x))
        scores = orthonormal.T @ values
        errors = (values - orthonormal @ scores) / (1 - (orthonormal**2).sum(1))
        # Weighted from the widened normal back to the posterior's own.
        weights = np.exp(-(x**2).sum(1) * (1 - WIDENING**-2) / 2)
        if np.average(errors**2, weights=weights) > MOST_ERROR**2:
            return None
        coefficients = np.asarray(np.linalg.solve(upper, scores))
        return cls(centre, np.asarray(np.linalg.inv(root)), coefficients, float(norm(x).max()))

    def __call__(self, points: FloatArray) -> FloatArray:
        """Beyond its reach it goes on in a straight line if it was falling, and else stays level."""
        x = (points - self.centre) @ self.inverse_root.T
        excess = np.maximum(norm(x) / self.reach, 1)
        inside = x / excess[:, None]
        values = _terms(inside) @ self.coefficients
        slopes = (values - _terms(0.9 * inside) @ self.coefficients) / 0.1
        return np.asarray(values + np.minimum(slopes, 0) * (excess - 1))


def n_points(dimension: int) -> int:
    return max(LEAST_POINTS, POINTS_PER_TERM * _terms(np.zeros((1, dimension))).shape[1])


def _terms(x: FloatArray) -> FloatArray:
    """Those of a quadratic, and each coordinate's cube, for the skewness of an sd."""
    i, j = np.triu_indices(x.shape[1])
    return np.column_stack([np.ones(len(x)), x, x[:, i] * x[:, j], x**3])
