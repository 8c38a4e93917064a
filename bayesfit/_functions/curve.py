"""The likelihood function of y = f(x; theta) + noise."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from bayesfit._functions.base import LeastSquaresFunction
from bayesfit._functions.coordinates import Coordinates
from bayesfit._functions.costs import NO_GRADIENTS, NegativeLogLikelihood
from bayesfit._functions.jacobian import derivatives, first_steps
from bayesfit._functions.rank import RowSpace
from bayesfit._functions.user_curve import UsersCurve
from bayesfit._numeric import FloatArray, IntArray, slices
from bayesfit._statistics.base import Matrix
from bayesfit._statistics.rows import Block, Rows

JACOBIAN_ERROR = 1e-8
"""The relative error of central differences, below which columns cannot be told apart."""
CALL_WORK = 3e5
"""The arithmetic that a call of the user's function is worth, beside that of its rows."""


@dataclass(frozen=True, eq=False)
class CurveCost(NegativeLogLikelihood):
    """Half the weighted residual sum of squares.

    With J the Jacobian of the residuals r, the gradient is J' r. For the Hessian it gives the
    Gauss-Newton matrix J' J, which leaves out the curve's second derivatives and so never curves
    downwards. J comes from central differences.
    """

    curve: UsersCurve
    block: Block
    start: FloatArray
    n_rows: int
    coordinates = Coordinates()

    @cached_property
    def unit(self) -> float:
        """The cost of the best constant."""
        y = self.block.y
        weight = self.block.weight
        if not len(y):
            return 0.0
        mean = weight @ y / weight.sum()
        return float(weight @ (y - mean) ** 2 / 2)

    @cached_property
    def target(self) -> FloatArray:
        """y, with each row multiplied by the root of its weight."""
        return self.block.y * self._root_weight

    def fitted(self, points: FloatArray) -> FloatArray:
        """The curve at each point, with its rows weighted likewise."""
        curves = self.curve.at_many(points)
        curves *= self._root_weight
        return curves

    def fitted_at(self, theta: FloatArray) -> FloatArray:
        return self.curve.at(theta) * self._root_weight

    def linearised(
        self, theta: FloatArray, fitted: FloatArray, steps: FloatArray | None = None
    ) -> tuple[FloatArray, FloatArray]:
        """The Jacobian, with a column for each parameter, and the steps of its differences.

        The `steps` of a point nearby save looking for them.
        """
        steps = first_steps(theta) if steps is None else steps
        slopes, steps = derivatives(self.fitted, theta[None], fitted[None], steps, self._spread)
        return slopes[0].T, steps[0]

    def jacobian(self, theta: FloatArray) -> FloatArray:
        return self.linearised(theta, self.fitted_at(theta))[0]

    def many(
        self, points: FloatArray, with_gradient: bool = False
    ) -> tuple[FloatArray, FloatArray]:
        """The cost is infinite where the function gives NaN."""
        values = np.empty(len(points))
        gradients = np.empty(points.shape) if with_gradient else NO_GRADIENTS
        for part in slices(len(points), self.curve.points_at_once):
            some = points[part]
            fitted = self.fitted(some)
            residuals = fitted - self.target
            values[part] = np.vecdot(residuals, residuals) / 2
            if with_gradient and len(some):
                slopes, _ = derivatives(self.fitted, some, fitted, first_steps(some), self._spread)
                gradients[part] = np.vecdot(slopes, residuals[:, None])
        return np.where(np.isnan(values), np.inf, values), gradients

    def hessian(self, z: FloatArray, columns: IntArray | None = None) -> FloatArray:
        jacobian = self.jacobian(z)
        if columns is not None:
            jacobian = jacobian[:, columns]
        return jacobian.T @ jacobian

    def subset(self, rows: IntArray) -> "CurveCost":
        block = self.block[rows]
        return CurveCost(self.curve.on(block.X), block, self.start, len(block))

    def batch(self, rows: IntArray) -> Callable[[FloatArray], FloatArray]:
        part = self.subset(rows)
        return lambda z: part.evaluate(z)[1]

    @cached_property
    def _root_weight(self) -> FloatArray:
        return np.sqrt(self.block.weight)

    @cached_property
    def _spread(self) -> float:
        """A large change in the curve: the length of y, or 1 if y is all zeros."""
        return float(np.linalg.norm(self.target)) or 1.0


@dataclass(frozen=True, eq=False)
class Curve(LeastSquaresFunction):
    """Nonlinear least squares. Its coefficients are the parameters of the user's function."""

    statistics: Rows
    function: Callable[[Matrix, FloatArray], UsersCurve] = field(repr=False)
    """From some rows' X and a typical point, to the curve at those rows."""
    start: FloatArray

    @cached_property
    def squares(self) -> CurveCost:
        """One group's cost. It has no intercept to centre."""
        block = self.statistics.whole
        return CurveCost(self.function(block.X, self.start), block, self.start, len(block))

    def _cost(self, centred: bool) -> CurveCost:
        return self.squares

    @property
    def is_log_concave(self) -> bool:
        return False

    @property
    def has_jeffreys_prior(self) -> bool:
        return False

    @property
    def work(self) -> float:
        """A function that broadcasts shares one call among many points."""
        curve = self.squares.curve
        return super().work + CALL_WORK / (curve.points_at_once if curve.broadcasts else 1)

    def row_space_at(self, z: FloatArray, columns: IntArray) -> RowSpace:
        """Near z the curve is a linear regression whose design is the Jacobian."""
        jacobian = np.nan_to_num(self.squares.jacobian(z))
        return RowSpace.of(jacobian[None, :, columns], columns, least=JACOBIAN_ERROR)
