"""The likelihood function of y = f(x; theta) + noise."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeAlias

import numpy as np

from bayesfit._functions.base import LeastSquaresFunction
from bayesfit._functions.coordinates import Coordinates
from bayesfit._functions.costs import NegativeLogLikelihood
from bayesfit._functions.rank import RowSpace
from bayesfit._numeric import FloatArray, IntArray
from bayesfit._statistics.base import Matrix
from bayesfit._statistics.rows import Block, Rows

Function: TypeAlias = Callable[[Matrix, FloatArray], FloatArray]
"""From X and the parameters to each row's expected response."""

STEP = 1e-5
"""Of a central difference, in a parameter's scale.

That is about the cube root of the machine epsilon, where truncation and round-off balance.
"""
LEAST_RELATIVE_STEP = 1e-12
"""Of the parameter's own size, so that a step spans thousands of floats however small the scale."""
TRIAL_SHARES = (1, 1e-3, 1e-6)
"""Of a guessed scale, all tried: far from zero, a step of the full size can jump over a peak."""
SCALE_ROUNDS = 3
"""Each round measures the scales again with the last round's, which may have been far too long."""
TRAVEL_SHARE = 0.01
"""A scale is at least this share of the way from the start, in case the start was far too small."""
JACOBIAN_ERROR = 1e-8
"""The relative error of central differences, below which columns cannot be told apart."""
CALL_WORK = 3e5
"""The arithmetic that a call of the user's function is worth. It takes one point at a time."""


@dataclass(frozen=True, eq=False)
class CurveCost(NegativeLogLikelihood):
    """Half the weighted residual sum of squares.

    With J the Jacobian of the residuals r, the gradient is J' r. For the Hessian it gives the
    Gauss-Newton matrix J' J, which leaves out the curve's second derivatives and so never curves
    downwards. J comes from central differences.
    """

    function: Function
    block: Block
    start: FloatArray
    n_rows: int
    parent: "CurveCost | None" = None
    """The cost of which this is a `subset`, if it is one."""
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

    def residuals(self, theta: FloatArray) -> FloatArray:
        return (self.function(self.block.X, theta) - self.block.y) * self._root_weight

    def jacobian(self, theta: FloatArray) -> FloatArray:
        """The derivatives of the residuals, with a column for each parameter."""
        least = np.where(self.start == 0, 0, TRAVEL_SHARE * abs(theta - self.start))
        return self._central_differences(theta, np.maximum(self.scales, least))

    def many(
        self, points: FloatArray, with_gradient: bool = False
    ) -> tuple[FloatArray, FloatArray]:
        """The cost is infinite where the function gives NaN."""
        values = np.empty(len(points))
        gradients = np.zeros(points.shape)
        for i, theta in enumerate(points):
            residuals = self.residuals(theta)
            values[i] = residuals @ residuals / 2
            if with_gradient:
                gradients[i] = residuals @ self.jacobian(theta)
        return np.where(np.isnan(values), np.inf, values), gradients

    def hessian(self, z: FloatArray, columns: IntArray | None = None) -> FloatArray:
        jacobian = self.jacobian(z)
        if columns is not None:
            jacobian = jacobian[:, columns]
        return jacobian.T @ jacobian

    def subset(self, rows: IntArray) -> "CurveCost":
        block = self.block[rows]
        return replace(self, block=block, n_rows=len(block), parent=self)

    def batch(self, rows: IntArray) -> Callable[[FloatArray], FloatArray]:
        part = self.subset(rows)
        return lambda z: part.evaluate(z)[1]

    @cached_property
    def scales(self) -> FloatArray:
        """For each parameter, a change that moves the curve by about the spread of y.

        The first guess is the size of the start. It is cut down wherever the curve proves
        steeper, as it is in the position of a narrow peak near 1e6. A subset of the rows takes
        the scales of them all.
        """
        if self.parent is not None:
            return self.parent.scales
        spread = np.sqrt(2 * self.unit)
        scales = np.where(self.start == 0, 1.0, abs(self.start))
        for _ in range(SCALE_ROUNDS):
            jacobians = [
                self._central_differences(self.start, scales * share) for share in TRIAL_SHARES
            ]
            steepest = np.fmax.reduce(np.linalg.norm(jacobians, axis=1))  # fmax passes over NaN
            measured = spread / steepest
            scales = np.where((measured > 0) & (measured < scales), measured, scales)
        return scales

    @cached_property
    def _root_weight(self) -> FloatArray:
        return np.sqrt(self.block.weight)

    def _central_differences(self, theta: FloatArray, scales: FloatArray) -> FloatArray:
        columns = []
        for step in np.diag(STEP * scales + LEAST_RELATIVE_STEP * abs(theta)):
            ahead = theta + step
            behind = theta - step
            distance = (ahead - behind).sum()  # twice the step, as it was rounded
            columns.append((self.residuals(ahead) - self.residuals(behind)) / distance)
        return np.column_stack(columns)


@dataclass(frozen=True, eq=False)
class Curve(LeastSquaresFunction):
    """Nonlinear least squares. Its coefficients are the parameters of the user's `function`."""

    statistics: Rows
    function: Function
    start: FloatArray

    def _cost(self, centred: bool) -> CurveCost:
        block = self.statistics.whole
        return CurveCost(self.function, block, self.start, n_rows=len(block))

    @property
    def is_log_concave(self) -> bool:
        return False

    @property
    def has_jeffreys_prior(self) -> bool:
        return False

    @property
    def work(self) -> float:
        return super().work + CALL_WORK * len(self.start)

    def row_space_at(self, z: FloatArray, columns: IntArray) -> RowSpace:
        """Near z the curve is a linear regression whose design is the Jacobian."""
        jacobian = np.nan_to_num(self._cost(centred=False).jacobian(z))
        return RowSpace.of(jacobian[None, :, columns], columns, least=JACOBIAN_ERROR)
