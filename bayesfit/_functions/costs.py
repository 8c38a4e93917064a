"""Negative log likelihoods of coefficients, with the derivatives that solvers need."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bayesfit._errors import ModelError
from bayesfit._functions.coordinates import Coordinates
from bayesfit._numeric import Array
from bayesfit._statistics.factor import TriangularFactor


class NegativeLogLikelihood:
    """One group's total cost, as a function of a point z in `coordinates`."""

    coordinates: Coordinates
    start: Array
    unit: float
    """A typical size of the cost, against which progress is measured."""
    n_rows = 1
    """How many rows can be told apart; a sufficient statistic is a single batch."""
    has_finite_intercepts = True
    """Whether the intercepts are known to have a finite best. They have none if y never varies."""

    @property
    def of_data(self) -> "NegativeLogLikelihood":
        """The cost without a prior that was put in with it, as Jeffreys' is."""
        return self

    def given(self, auxiliary: Array) -> "NegativeLogLikelihood":
        """The cost at these auxiliary parameters: one row for all points, or one for each."""
        return self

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

    def subset(self, rows: Array) -> "NegativeLogLikelihood":
        raise ModelError("This model keeps no rows, so none can be held out for validation.")

    def batch(self, rows: Array) -> Callable[[Array], Array]:
        """The gradient of some rows' cost, as a function."""
        return lambda z: self.evaluate(z)[1]


@dataclass(frozen=True, eq=False)
class Squares(NegativeLogLikelihood):
    """Half the residual sum of squares, from a `TriangularFactor`.

    The residuals are `design @ slopes - target` about the means, and `top @ z - level` for the
    means themselves.
    """

    coordinates: Coordinates
    design: Array
    target: Array
    top: Array
    level: float

    @classmethod
    def of(cls, factor: TriangularFactor, intercept: bool, centred: bool) -> "Squares":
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

    @cached_property
    def _working(self) -> "_Working":
        return _Working(self.design)

    def _product(self, points: Array) -> Array:
        slopes = points[..., self._first :]
        if slopes.shape[-1] > 500:  # a sparse point needs only the columns already set aside
            used = np.flatnonzero((slopes != 0).reshape(-1, slopes.shape[-1]).any(0))
            if (slots := self._working.slots[used]).min(initial=0) >= 0:
                weights = np.zeros((*slopes.shape[:-1], len(self._working.columns)))
                weights[..., slots] = slopes[..., used]
                return weights @ self._working.columns
        return slopes @ self.design.T

    def _back(self, means: Array, residuals: Array) -> Array:
        gradient = np.multiply.outer(means, self.top)
        # For two rows, BLAS is quicker with two products than with one.
        two = residuals.shape[:-1] == (2,)
        gradient[..., self._first :] += (
            (residuals[:, None] @ self.design)[:, 0] if two else residuals @ self.design
        )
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
        slopes, top = columns[columns >= self._first] - self._first, self.top[columns]
        hessian, skip = np.zeros((len(top), len(top))), len(top) - len(slopes)
        whole = len(slopes) == self.design.shape[1]
        hessian[skip:, skip:] = self.design.T @ self.design if whole else self._working.gram(slopes)
        used = slice(np.flatnonzero(top).max(initial=-1) + 1)
        hessian[used, used] += np.outer(top[used], top[used])
        return hessian

    def hessian_operator(self, z: Array) -> Callable[[Array], Array]:
        return lambda v: self._back(v @ self.top, self._product(v))

    def curvature(self) -> Array:
        return self.top**2 + np.append(
            [0.0] * self._first, np.einsum("ij,ij->j", self.design, self.design)
        )


class _Working:
    """The columns that a solver has asked about, and their products. It will ask again."""

    def __init__(self, design: Array) -> None:
        self.design = design
        self._clear(0)

    def _clear(self, room: int) -> None:
        self.slots = np.full(self.design.shape[1], -1)
        self._room, self._products = np.empty((room, len(self.design))), np.empty((room, room))
        self.columns = self._room[:0]

    def gram(self, index: Array) -> Array:
        if len(self.columns) + (self.slots[index] < 0).sum() > len(self._room):
            self._clear(min(len(self.slots), len(index) + max(500, len(index))))
        new, start = index[self.slots[index] < 0], len(self.columns)
        if len(new):
            self._add(new, slice(start, start + len(new)))
        return self._products[self.slots[index], : len(self.columns)].take(self.slots[index], 1)

    def _add(self, new: Array, fresh: slice) -> None:
        self.slots[new], self.columns = np.r_[fresh], self._room[: fresh.stop]
        self.columns[fresh] = self.design[:, new].T
        cross = self.columns[fresh] @ self.columns.T
        self._products[fresh, : fresh.stop], self._products[: fresh.stop, fresh] = cross, cross.T
