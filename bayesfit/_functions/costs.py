"""Negative log likelihoods of coefficients, with the derivatives that solvers need."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayesfit._errors import ModelError
from bayesfit._functions.coordinates import Coordinates
from bayesfit._numeric import FloatArray, IntArray
from bayesfit._statistics.factor import TriangularFactor
from bayesfit.optimize._linear_rows import Gathered

MANY_SLOPES = 500
"""With more, a product with the whole design takes longer than looking for the zeros of a point."""
LEAST_SPARE_COLUMNS = 500
"""The working set has room to grow by at least this many, so that it is seldom rebuilt."""
NO_SLOT = -1
"""Marks a column that is not in the working set."""
NO_GRADIENTS: FloatArray = np.empty(0)
"""What `many` returns for gradients that were not asked for."""


class NegativeLogLikelihood:
    """One group's total cost, as a function of a point z in `coordinates`.

    A subclass sets `coordinates` and `start`, and defines `unit`, `many` and `hessian`.
    """

    coordinates: Coordinates
    start: FloatArray
    """Where a descent begins."""
    n_rows = 1
    """How many rows SGD can choose among. A sufficient statistic counts as one."""
    has_finite_intercepts = True
    """Whether the best intercepts are known to be finite. They are not if, say, every y is 0."""

    @property
    def unit(self) -> float:
        """A typical size of the cost, against which progress is measured."""
        raise NotImplementedError

    @property
    def of_data(self) -> "NegativeLogLikelihood":
        """The data's part alone, for a cost that includes Jeffreys' prior."""
        return self

    def given(self, auxiliary: FloatArray) -> "NegativeLogLikelihood":
        """The cost at these auxiliary parameters: one row for all points, or one for each."""
        return self

    def evaluate(self, z: FloatArray) -> tuple[float, FloatArray]:
        """The value and the gradient at one point."""
        values, gradients = self.many(z[None], with_gradient=True)
        return float(values[0]), gradients[0]

    def many(
        self, points: FloatArray, with_gradient: bool = False
    ) -> tuple[FloatArray, FloatArray]:
        """The values at each row of `points`, and the gradients if they are asked for."""
        raise NotImplementedError

    def hessian(self, z: FloatArray, columns: IntArray | None = None) -> FloatArray:
        """The Hessian at z, or its block for the coordinates `columns`, which must ascend."""
        raise NotImplementedError

    def hessian_operator(self, z: FloatArray) -> Callable[[FloatArray], FloatArray]:
        """A function that multiplies a vector by the Hessian at z."""
        hessian = self.hessian(z)
        return lambda vector: hessian @ vector

    def curvature(self) -> FloatArray:
        """A typical diagonal of the Hessian."""
        return np.diagonal(self.hessian(self.start))

    def subset(self, rows: IntArray) -> "NegativeLogLikelihood":
        """The cost of some of the rows."""
        raise ModelError("This model keeps no rows, so none can be held out for validation.")

    def batch(self, rows: IntArray) -> Callable[[FloatArray], FloatArray]:
        """The gradient of some rows' cost, as a function of z."""
        return lambda z: self.evaluate(z)[1]

    def gatherer(self) -> Callable[[IntArray], Gathered] | None:
        """A function that gathers some rows, if each has one linear predictor."""
        return None


@dataclass(frozen=True, eq=False)
class NoData(NegativeLogLikelihood):
    """Zero everywhere. An objective with this cost is its prior's part alone."""

    start: FloatArray
    coordinates = Coordinates()

    @property
    def unit(self) -> float:
        return 0.0

    def many(
        self, points: FloatArray, with_gradient: bool = False
    ) -> tuple[FloatArray, FloatArray]:
        return np.zeros(len(points)), np.zeros(points.shape)

    def hessian(self, z: FloatArray, columns: IntArray | None = None) -> FloatArray:
        size = len(z if columns is None else columns)
        return np.zeros((size, size))


@dataclass(frozen=True, eq=False)
class Squares(NegativeLogLikelihood):
    """Half the residual sum of squares, from a `TriangularFactor`.

    The sum has one part from the means of the columns, and one from the scatter about them:

        RSS = (top @ z - level)^2 + |design @ slopes - target|^2

    Here [top, level] is sqrt(n) times the mean row of [1 X y], and [design, target] is the square
    root of the scatter of [X y].
    """

    coordinates: Coordinates
    start: FloatArray
    design: FloatArray
    target: FloatArray
    top: FloatArray
    level: float
    first_slope: int
    """Its position in z: 1 after an intercept, and otherwise 0."""

    @classmethod
    def of(cls, factor: TriangularFactor, intercept: bool, centred: bool) -> "Squares":
        """The cost of the factor's first group."""
        mean_row = factor.mean[0]
        coordinates = Coordinates()
        if intercept and centred:
            coordinates = Coordinates(means=mean_row[:-1], level=mean_row[-1])
            mean_row = np.zeros_like(mean_row)
        if intercept:
            mean_row = np.append(1.0, mean_row)
        weighted_row = np.sqrt(factor.n[0]) * mean_row
        return cls(
            coordinates,
            start=np.zeros(len(mean_row) - 1),
            design=factor.root[0, :, :-1],
            target=factor.root[0, :, -1],
            top=weighted_row[:-1],
            level=weighted_row[-1],
            first_slope=1 if intercept else 0,
        )

    @property
    def unit(self) -> float:
        """The cost at the start."""
        return float(self.target @ self.target + self.level**2) / 2

    def evaluate(self, z: FloatArray) -> tuple[float, FloatArray]:
        value, gradient = self.many(z, with_gradient=True)
        return float(value), gradient

    def many(
        self, points: FloatArray, with_gradient: bool = False
    ) -> tuple[FloatArray, FloatArray]:
        """Here `points` may have any leading axes, or none."""
        top_residual = points @ self.top - self.level
        residuals = self._fitted(points) - self.target
        values = (top_residual**2 + (residuals**2).sum(-1)) / 2
        if not with_gradient:
            return values, NO_GRADIENTS
        return values, self._gradient(top_residual, residuals)

    def hessian(self, z: FloatArray, columns: IntArray | None = None) -> FloatArray:
        """design' design for the slopes, plus top top'. It is the same at every z."""
        if columns is None:
            columns = np.arange(len(z))
        slopes = columns[columns >= self.first_slope] - self.first_slope
        first = len(columns) - len(slopes)
        hessian = np.zeros((len(columns), len(columns)))
        if len(slopes) == self.design.shape[1]:
            hessian[first:, first:] = self.design.T @ self.design
        else:
            hessian[first:, first:] = self._working_set.gram(slopes)

        # Once centred, `top` is zero after the intercept, and its outer product is one number.
        top = self.top[columns]
        used = slice(np.flatnonzero(top).max(initial=-1) + 1)
        hessian[used, used] += np.outer(top[used], top[used])
        return hessian

    def hessian_operator(self, z: FloatArray) -> Callable[[FloatArray], FloatArray]:
        return lambda vector: self._gradient(vector @ self.top, self._fitted(vector))

    def curvature(self) -> FloatArray:
        return self._curvature

    @cached_property
    def _curvature(self) -> FloatArray:
        diagonal = self.top**2
        diagonal[self.first_slope :] += np.einsum("ij,ij->j", self.design, self.design)
        return diagonal

    @cached_property
    def _working_set(self) -> "_WorkingSet":
        return _WorkingSet(self.design)

    def _fitted(self, points: FloatArray) -> FloatArray:
        """design @ slopes, for each point."""
        slopes = points[..., self.first_slope :]
        if slopes.shape[-1] > MANY_SLOPES:
            fitted = self._working_set.product(slopes)
            if fitted is not None:
                return fitted
        return slopes @ self.design.T

    def _gradient(self, top_residual: FloatArray, residuals: FloatArray) -> FloatArray:
        """The transposed design, `top` row included, times the residuals of each point."""
        if residuals.shape[:-1] == (2,):
            # BLAS is quicker with two vector products than with a matrix of two rows.
            of_scatter = (residuals[:, None] @ self.design)[:, 0]
        else:
            of_scatter = residuals @ self.design
        gradient = np.multiply.outer(top_residual, self.top)
        gradient[..., self.first_slope :] += of_scatter
        return gradient


class _WorkingSet:
    """A cache of some columns of a design, and of their products with each other.

    A lasso solver asks again and again for the Gram matrix of a few columns, a set that changes
    little from step to step. So each column is copied into a slot once, and only the products of
    newcomers are computed. When the slots run out, the cache starts afresh with more of them.
    """

    def __init__(self, design: FloatArray) -> None:
        self._design = design
        self._reset(capacity=0)

    def gram(self, index: IntArray) -> FloatArray:
        """X' X for the columns at `index`, which join the set."""
        n_new = np.count_nonzero(self._slots[index] == NO_SLOT)
        if self._size + n_new > len(self._columns):
            spare = max(LEAST_SPARE_COLUMNS, len(index))
            self._reset(capacity=min(len(self._slots), len(index) + spare))
        new = index[self._slots[index] == NO_SLOT]
        if len(new):
            self._add(new)
        slots = self._slots[index]
        return self._products[slots, : self._size].take(slots, axis=1)

    def product(self, slopes: FloatArray) -> FloatArray | None:
        """design @ slopes for each point, or None if a slope outside the set is not zero."""
        is_nonzero = (slopes != 0).reshape(-1, slopes.shape[-1])
        used = np.flatnonzero(is_nonzero.any(0))
        slots = self._slots[used]
        if slots.min(initial=0) == NO_SLOT:
            return None
        by_slot = np.zeros((*slopes.shape[:-1], self._size))
        by_slot[..., slots] = slopes[..., used]
        return by_slot @ self._columns[: self._size]

    def _reset(self, capacity: int) -> None:
        height, width = self._design.shape
        self._size = 0
        self._slots = np.full(width, NO_SLOT)
        self._columns = np.empty((capacity, height))  # one to a row, so that each is contiguous
        self._products = np.empty((capacity, capacity))

    def _add(self, new: IntArray) -> None:
        start = self._size
        stop = start + len(new)
        self._size = stop
        self._slots[new] = np.arange(start, stop)
        self._columns[start:stop] = self._design[:, new].T
        products = self._columns[start:stop] @ self._columns[:stop].T
        self._products[start:stop, :stop] = products
        self._products[:stop, start:stop] = products.T
