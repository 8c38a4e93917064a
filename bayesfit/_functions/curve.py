"""The likelihood function of y = f(x; theta) + noise."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from bayesfit._data.column import dense
from bayesfit._errors import ModelError
from bayesfit._functions.base import LeastSquaresFunction
from bayesfit._functions.coordinates import Coordinates
from bayesfit._functions.costs import NO_GRADIENTS, NegativeLogLikelihood
from bayesfit._functions.jacobian import STEP, derivatives, first_steps, refined
from bayesfit._functions.rank import RowSpace
from bayesfit._functions.user_curve import UsersCurve
from bayesfit._numeric import BoolArray, FloatArray, IntArray, slices
from bayesfit._statistics.base import Matrix
from bayesfit._statistics.rows import Block, Rows

JACOBIAN_ERROR = 1e-8
"""The relative error of central differences, below which columns cannot be told apart."""
ALIKE = 1e-6
"""Two curves that differ by less than this share of the spread of y are one."""
ROUND_OFF = 1e-13
"""So are two that differ by this share of the size of y."""
BETWEEN = 0.382
"""A share of the way from one row to another, which is no simple fraction of a regular grid."""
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

    def slopes(self, points: FloatArray, fitted: FloatArray) -> FloatArray:
        """The derivatives of `fitted`, by point, parameter and row."""
        return derivatives(self.fitted, points, fitted, first_steps(points), self._spread)[0]

    def jacobian(self, theta: FloatArray) -> FloatArray:
        return self.refined(theta, *self.linearised(theta, self.fitted_at(theta)))

    def refined(self, theta: FloatArray, jacobian: FloatArray, steps: FloatArray) -> FloatArray:
        """What `linearised` gave, with more digits."""
        return refined(self.fitted, theta, jacobian.T, steps).T

    def lengths(self, theta: FloatArray) -> FloatArray:
        """For each parameter, about the distance over which the curve turns or doubles."""
        return self.linearised(theta, self.fitted_at(theta))[1] / STEP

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
                gradients[part] = np.vecdot(self.slopes(some, fitted), residuals[:, None])
        return np.where(np.isnan(values), np.inf, values), gradients

    def hessian(self, z: FloatArray, columns: IntArray | None = None) -> FloatArray:
        jacobian = self.jacobian(z)
        if columns is not None:
            jacobian = jacobian[:, columns]
        return jacobian.T @ jacobian

    def subset(self, rows: IntArray) -> "CurveCost":
        block = self.block[rows]
        return CurveCost(self.curve.on(block.X), block, self.start, len(block))

    def thinned(self, most: int, theta: FloatArray) -> "CurveCost":
        """A stand-in on at most so many rows, which do not depend on the order of them all.

        A function that needs all its rows, as a cumulative sum does, shows that at theta, and
        keeps them.
        """
        if self.n_rows <= most:
            return self
        in_order = np.lexsort((self.block.y, *dense(self.block.X).T))
        rows = in_order[np.sort(np.random.default_rng(0).choice(self.n_rows, most, replace=False))]
        block = self.block[rows]
        weight = block.weight * (self.block.weight.sum() / block.weight.sum())
        curve = self.curve.on(block.X)
        if not np.allclose(curve.at(theta), self.curve.at(theta)[rows], rtol=ALIKE, atol=0):
            return self
        return CurveCost(curve, replace(block, weight=weight), self.start, most)

    def are_alike(self, first: FloatArray, second: FloatArray) -> BoolArray:
        """Whether some rows of fitted values are `first`, to the accuracy of a descent."""
        tolerance = ALIKE * np.sqrt(2 * self.unit) + ROUND_OFF * self._spread
        return np.linalg.norm(second - first, axis=-1) <= tolerance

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

    def starting_at(self, start: Mapping[Hashable, float]) -> "Curve":
        own = zip(self.coefficients, self.start)
        return replace(self, start=np.array([start.get(name, value) for name, value in own]))

    def check_start(self) -> None:
        if not self.statistics.is_local:
            return
        for block in self.statistics.blocks:
            at_start = self.function(block.X, self.start).strictly_at(self.start)
            failures = np.flatnonzero(~np.isfinite(at_start))
            if len(failures):
                start = dict(zip(self.coefficients, self.start.tolist()))
                x = ", ".join(f"{value:g}" for value in dense(block.X[failures[:1]])[0])
                raise ModelError(
                    f"At start={start} the function gives no number for the row with x = {x}. "
                    "Give a start= at which it does."
                )

    def fits_alike(self, first: FloatArray, second: FloatArray) -> bool:
        cost, count = self.squares, len(self.start)
        return bool(cost.are_alike(cost.fitted_at(first[:count]), cost.fitted_at(second[:count])))

    def predicts_alike(self, first: FloatArray, second: FloatArray) -> bool:
        """Between the rows too: two frequencies can agree on a regular grid and nowhere else."""
        cost = self.squares
        X = dense(cost.block.X)
        X = X[np.lexsort(X.T)]
        between = replace(cost, curve=cost.curve.on(X + BETWEEN * (np.roll(X, 1, axis=0) - X)))
        curves = np.nan_to_num(between.fitted(np.array([first, second])[:, : len(self.start)]))
        return self.fits_alike(first, second) and bool(cost.are_alike(*curves))

    def row_space_at(self, z: FloatArray, columns: IntArray) -> RowSpace:
        """Near z the curve is a linear regression whose design is the Jacobian.

        A parameter at a fold, as k is in k^2 at 0, has no derivative and yet matters. Unlike one
        on a plateau, it changes the curve on both sides, and that change stands in for its column.
        """
        cost = self.squares
        jacobian = np.nan_to_num(cost.jacobian(z))
        for j in np.flatnonzero(~jacobian.any(0)):
            move = (np.arange(len(z)) == j) * (abs(self.start[j]) or 1.0)
            here, ahead, behind = cost.fitted(np.array([z, z + move, z - move]))
            if cost.are_alike(ahead, behind) and not cost.are_alike(here, ahead):
                jacobian[:, j] = ahead - here
        return RowSpace.of(jacobian[None, :, columns], columns, least=JACOBIAN_ERROR)
