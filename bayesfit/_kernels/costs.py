"""Negative log likelihoods of coefficients, with the derivatives that solvers need."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bayesfit._errors import ModelError
from bayesfit._kernels.coordinates import Coordinates
from bayesfit._numeric import Array
from bayesfit._statistics.factor import Factor


class Cost:
    """One group's total cost, as a function of a point z in `coordinates`."""

    coordinates: Coordinates
    start: Array
    unit: float
    """A typical size of the cost, against which progress is measured."""
    n_rows = 1
    """How many rows can be told apart; a sufficient statistic is a single batch."""

    def evaluate(self, z: Array) -> tuple[float, Array]:
        values, gradients = self.many(z[None], with_gradient=True)
        return float(values[0]), gradients[0]

    def many(self, points: Array, with_gradient: bool = False) -> tuple[Array, Any]:
        """The values, and perhaps the gradients, at each row of `points`."""
        raise NotImplementedError

    def hessian(self, z: Array, columns: Array | None = None) -> Array:
        raise NotImplementedError

    def hessian_operator(self, z: Array) -> Callable[[Array], Array]:
        return self.hessian(z).__matmul__

    def curvature(self) -> Array:
        """A typical diagonal of the Hessian."""
        return np.diagonal(self.hessian(self.start))

    def subset(self, rows: Array) -> "Cost":
        raise ModelError("This model keeps no rows, so none can be held out for validation.")

    def batch(self, rows: Array) -> Callable[[Array], Array]:
        """The gradient of some rows' cost, as a function."""
        return lambda z: self.evaluate(z)[1]


@dataclass(frozen=True, eq=False)
class Squares(Cost):
    """Half the residual sum of squares, from a `Factor`.

    The residuals are `design @ slopes - target` about the means, and `top @ z - level` for the
    means themselves.
    """

    coordinates: Coordinates
    design: Array
    target: Array
    top: Array
    level: float

    @classmethod
    def of(cls, factor: Factor, intercept: bool, centred: bool) -> "Squares":
        mean, coordinates = factor.mean[0], Coordinates()
        if intercept and centred:
            coordinates, mean = Coordinates(mean[:-1], mean[-1]), np.zeros_like(mean)
        top = np.sqrt(factor.n[0]) * np.append([1.0] * intercept, mean)
        return cls(coordinates, factor.root[0, :, :-1], factor.root[0, :, -1], top[:-1], top[-1])

    @property
    def _first(self) -> int:
        """The position of the first slope."""
        return int(len(self.top) - self.design.shape[1])

    @cached_property
    def start(self) -> Array:  # type: ignore[override]
        return np.zeros(len(self.top))

    @property
    def unit(self) -> float:  # type: ignore[override]
        return float(self.target @ self.target + self.level**2) / 2

    def _product(self, points: Array) -> Array:
        slopes = points[..., self._first :]
        used = np.flatnonzero(slopes) if slopes.ndim == 1 and len(slopes) > 1000 else None
        if used is not None and 50 * len(used) < len(slopes):
            return self.design[:, used] @ slopes[used]
        return slopes @ self.design.T

    def _back(self, means: Array, residuals: Array) -> Array:
        gradient = np.multiply.outer(means, self.top)
        gradient[..., self._first :] += residuals @ self.design
        return gradient

    def evaluate(self, z: Array) -> tuple[float, Array]:
        value, gradient = self.many(z, with_gradient=True)
        return float(value), gradient

    def many(self, points: Array, with_gradient: bool = False) -> tuple[Array, Any]:
        means, residuals = points @ self.top - self.level, self._product(points) - self.target
        values = (means**2 + (residuals**2).sum(-1)) / 2
        return values, self._back(means, residuals) if with_gradient else None

    def hessian(self, z: Array, columns: Array | None = None) -> Array:
        columns = np.arange(len(z)) if columns is None else columns
        slopes = columns[columns >= self._first] - self._first
        design = self.design if len(slopes) == self.design.shape[1] else self.design[:, slopes]
        hessian, skip = np.outer(self.top[columns], self.top[columns]), len(columns) - len(slopes)
        hessian[skip:, skip:] += design.T @ design
        return hessian

    def hessian_operator(self, z: Array) -> Callable[[Array], Array]:
        return lambda v: self._back(v @ self.top, self._product(v))

    def curvature(self) -> Array:
        return self.top**2 + np.append(
            [0.0] * self._first, np.einsum("ij,ij->j", self.design, self.design)
        )
