"""The likelihood function of y = f(x; theta) + noise."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from bayesfit._functions.base import LeastSquaresFunction
from bayesfit._functions.coordinates import Coordinates
from bayesfit._functions.costs import NegativeLogLikelihood
from bayesfit._functions.rank import RowSpace
from bayesfit._numeric import Array
from bayesfit._statistics.rows import Block, Rows

Function = Callable[[Array, Array], Array]
"""From X and the parameters to each row's expected response."""
JACOBIAN_ERROR = 1e-8
"""The relative error of central differences, below which columns cannot be told apart."""
CALL_WORK = 3e5
"""The arithmetic that a call of the user's function is worth. It takes one point at a time."""


@dataclass(frozen=True, eq=False)
class CurveCost(NegativeLogLikelihood):
    """Half the residual sum of squares. Its Hessian is Gauss-Newton's, by central differences."""

    function: Function
    block: Block
    start: Array
    coordinates = Coordinates()

    @property
    def n_rows(self) -> int:  # type: ignore[override]
        return len(self.block)

    @cached_property
    def _root_weight(self) -> Array:
        return np.sqrt(self.block.weight)

    def residuals(self, theta: Array) -> Array:
        return (self.function(self.block.X, theta) - self.block.y) * self._root_weight

    @cached_property
    def unit(self) -> float:  # type: ignore[override]
        y, weight = self.block.y, self.block.weight
        return float(weight @ (y - weight @ y / weight.sum()) ** 2 / 2) if len(y) else 0.0

    @cached_property
    def _reach(self) -> Array:
        """For each parameter, a change that moves the curve by about the spread of y."""
        reach = np.where(self.start == 0, 1.0, abs(self.start))
        for _ in range(3):
            # Far from zero a step can jump right over a peak, so shorter ones are tried too.
            slopes = [self._differences(self.start, reach * share) for share in (1, 1e-3, 1e-6)]
            measured = np.sqrt(2 * self.unit) / np.fmax.reduce(np.linalg.norm(slopes, axis=1))
            reach = np.where((measured > 0) & (measured < reach), measured, reach)
        return reach

    def _differences(self, theta: Array, reach: Array) -> Array:
        columns = []
        for step in np.diag(1e-5 * reach + 1e-12 * abs(theta)):
            ahead, behind = theta + step, theta - step
            columns.append(
                (self.residuals(ahead) - self.residuals(behind)) / (ahead - behind).sum()
            )
        return np.column_stack(columns)

    def jacobian(self, theta: Array) -> Array:
        return self._differences(
            theta,
            np.maximum(self._reach, np.where(self.start == 0, 0, 0.01 * abs(theta - self.start))),
        )

    def many(self, points: Array, with_gradient: bool = False) -> tuple[Array, Any]:
        values, gradients = np.empty(len(points)), np.zeros(points.shape)
        for i, theta in enumerate(points):
            residuals = self.residuals(theta)
            values[i] = residuals @ residuals / 2
            if with_gradient:
                gradients[i] = residuals @ self.jacobian(theta)
        return np.where(np.isnan(values), np.inf, values), gradients

    def hessian(self, z: Array, columns: Array | None = None) -> Array:
        jacobian = self.jacobian(z)[:, slice(None) if columns is None else columns]
        return jacobian.T @ jacobian

    def subset(self, rows: Array) -> "CurveCost":
        part = replace(self, block=self.block[rows])
        vars(part)["_reach"] = self._reach
        return part

    def batch(self, rows: Array) -> Callable[[Array], Array]:
        part = self.subset(rows)
        return lambda z: part.evaluate(z)[1]


@dataclass(frozen=True, eq=False)
class Curve(LeastSquaresFunction):
    statistics: Rows
    function: Function
    start: Array

    def _cost(self, centred: bool) -> CurveCost:
        return CurveCost(self.function, self.statistics.whole, self.start)

    @property
    def is_log_concave(self) -> bool:
        return False

    @property
    def has_jeffreys_prior(self) -> bool:
        return False

    @property
    def work(self) -> float:
        return super().work + CALL_WORK * len(self.start)

    def row_space_at(self, z: Array, columns: Array) -> RowSpace:
        jacobian = np.nan_to_num(self._cost(centred=False).jacobian(z))
        return RowSpace.of(jacobian[None, :, columns], columns, least=JACOBIAN_ERROR)
