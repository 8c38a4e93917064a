"""A stand-in for a costly log likelihood: the working linear model's, plus a polynomial.

With many rows the working model is close to right, and what it lacks is smooth. So a polynomial is
fitted to the difference at a few hundred points. It takes the place of the rows at the thousands of
nodes that a posterior needs, if it predicts points that it has not seen: first its own, each left
out in turn, and afterwards the furthest of that posterior's.
"""

from dataclasses import dataclass, replace

import numpy as np

from bayesfit._differences import LogDensity
from bayesfit._numeric import BoolArray, FloatArray, norm

WIDENING = 1.3
"""Of the normal from which the points are drawn, so that they reach the ends of the intervals."""
POINTS_PER_TERM = 3
"""Of the polynomial."""
MOST_FOR_A_CUBIC = 6
"""Coordinates. A whole cubic then has 84 terms."""
LEAST_POINTS = 100
"""However few its terms."""
SECANT = 0.1
"""The share of its reach over which its slope at the edge is measured."""
MOST_ERROR = 0.03
"""The root mean square of its errors at points that are left out. Weights that are wrong by that
much shift a mean by at most 0.03 sds, and by far less since the errors have no trend."""
FURTHEST = 0.04
"""The share of a posterior's draws at which it is checked afterwards."""
MOST_FAR_ERROR = 0.08
"""The same there. Even if it were all in one tail, it would move an interval's end by 0.03 sds."""


@dataclass(frozen=True, eq=False)
class Surrogate:
    """The polynomial, in standardised coordinates x.

    An sd counts as log(1 + sd / its typical value), since the difference levels off at zero.
    """

    centre: FloatArray
    is_log_sd: BoolArray
    inverse_root: FloatArray
    coefficients: FloatArray
    reach: float
    """The greatest |x| that it has seen."""

    @classmethod
    def fitted(
        cls,
        function: LogDensity,
        centre: FloatArray,
        root: FloatArray,
        is_log_sd: BoolArray,
        rng: np.random.Generator,
    ) -> "Surrogate | None":
        """None if it is not accurate. A point's error if left out is its residual over 1 - h."""
        size = max(LEAST_POINTS, POINTS_PER_TERM * _terms(centre[None]).shape[1])
        normal = WIDENING * rng.standard_normal((size, len(centre)))
        points = centre + normal @ root.T
        values = function(points)
        if not np.isfinite(values).all():
            return None
        unfitted = cls(centre, is_log_sd, np.asarray(np.linalg.inv(root)), np.zeros(0), 0.0)
        x = unfitted._standardised(points)
        orthonormal, upper = np.linalg.qr(_terms(x))
        scores = orthonormal.T @ values
        errors = (values - orthonormal @ scores) / (1 - (orthonormal**2).sum(1))
        back_to_the_normal = np.exp(-(normal**2).sum(1) * (1 - WIDENING**-2) / 2)
        if np.average(errors**2, weights=back_to_the_normal) > MOST_ERROR**2:
            return None
        coefficients = np.asarray(np.linalg.solve(upper, scores))
        return replace(unfitted, coefficients=coefficients, reach=float(norm(x).max()))

    def _standardised(self, points: FloatArray) -> FloatArray:
        steps = points - self.centre
        of_sds = steps[:, self.is_log_sd]
        steps[:, self.is_log_sd] = 2 * (np.logaddexp(0, of_sds) - np.log(2))
        return steps @ self.inverse_root.T

    def __call__(self, points: FloatArray) -> FloatArray:
        """Beyond its reach it goes on in a straight line if it was falling, or else stays level."""
        x = self._standardised(points)
        excess = np.maximum(norm(x) / self.reach, 1)
        inside = x / excess[:, None]
        values = _terms(inside) @ self.coefficients
        is_far = excess > 1
        nearer = _terms((1 - SECANT) * inside[is_far]) @ self.coefficients
        values[is_far] += np.minimum(values[is_far] - nearer, 0) / SECANT * (excess[is_far] - 1)
        return np.asarray(values)

    def holds_at(self, function: LogDensity, draws: FloatArray) -> bool:
        """Whether it is accurate at the furthest of some draws from the posterior that it gave."""
        distances = norm((draws - self.centre) @ self.inverse_root.T)
        far = draws[distances >= np.quantile(distances, 1 - FURTHEST)]
        return bool(np.mean((function(far) - self(far)) ** 2) <= MOST_FAR_ERROR**2)


def _terms(x: FloatArray) -> FloatArray:
    """Those of a cubic. In many coordinates only the cubes are kept of its highest terms."""
    dimension = x.shape[1]
    columns = np.ascontiguousarray(x.T)
    i, j = np.triu_indices(dimension)
    products = columns[i] * columns[j]
    cubes = [columns * products[i == j]]
    if dimension <= MOST_FOR_A_CUBIC:
        cubes = [columns[k] * products[i >= k] for k in range(dimension)]
    return np.vstack([np.ones(len(x)), columns, products, *cubes]).T
