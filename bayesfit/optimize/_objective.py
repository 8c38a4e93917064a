"""The smooth part of a cost, and the one place that finds out what else it can do."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol, TypeAlias

from bayesfit._numeric import FloatArray, IntArray
from bayesfit.optimize._linear_rows import LinearRows

VectorFunction: TypeAlias = Callable[[FloatArray], FloatArray]
"""From a vector to a vector, such as a gradient, or the product with a Hessian."""


class Objective(Protocol):
    """A smooth cost: any object with the methods `value` and `gradient`.

    It need not inherit from this class. Solvers also use these members where it has them:

    - `value_and_gradient(x)`, if that is cheaper than the two apart.
    - `hessian(x)`, for `Newton`. For many coordinates, `hessian_block(x, columns)` is the Hessian
      of some of them, and `hessian_operator(x)` is a function that multiplies by the Hessian.
    - `n_rows` and `batch_gradient(x, rows)`, the mean gradient of those rows, which `SGD` needs.
      `batch(rows)` is the same as a function of x, and saves gathering the rows twice.
    - `subset(rows)`, the objective of those rows, for validation and warm starts. Validation
      scores the held-out rows by `loss(x)`, or else by `value(x)`.
    - `curvature(x)`, the Hessian's diagonal, and `unit`, a typical size of the cost, for scaling.

    Examples
    --------
    >>> import numpy as np
    >>> from bayesfit.optimize import SGD, minimize
    >>> class MeanSquare:
    ...     y = np.array([1.0, 2.0, 6.0])
    ...     n_rows = 3
    ...     def value(self, x):
    ...         return np.mean((x - self.y) ** 2) / 2
    ...     def gradient(self, x):
    ...         return x - self.y.mean()
    ...     def batch_gradient(self, x, rows):
    ...         return x - self.y[rows].mean()
    >>> minimize(MeanSquare(), [0.0], solver=SGD(batch_size=1)).x.round(6)
    array([3.])
    """

    def value(self, x: FloatArray, /) -> float:
        """The cost at `x`.

        Parameters
        ----------
        x
            A vector of coordinates.

        Returns
        -------
        float
            The cost, without any `L1` penalty.
        """

    def gradient(self, x: FloatArray, /) -> FloatArray:
        """The derivatives of the cost at `x`.

        Parameters
        ----------
        x
            A vector of coordinates.

        Returns
        -------
        numpy.ndarray
            One derivative for each coordinate.
        """


@dataclass(frozen=True)
class PlainFunctions:
    """An `Objective` that is given as separate functions."""

    value: Callable[[FloatArray], float]
    gradient: VectorFunction
    hessian: VectorFunction | None


class Abilities:
    """The optional members of an `Objective`, each None where the objective lacks it."""

    value_and_gradient: Callable[[FloatArray], tuple[float, FloatArray]] | None
    hessian: VectorFunction | None
    hessian_block: Callable[[FloatArray, IntArray], FloatArray] | None
    hessian_operator: Callable[[FloatArray], VectorFunction] | None
    curvature: VectorFunction | None
    batch_gradient: Callable[[FloatArray, IntArray], FloatArray] | None
    batch: Callable[[IntArray], VectorFunction] | None
    subset: Callable[[IntArray], Objective] | None
    loss: Callable[[FloatArray], float] | None

    def __init__(self, objective: Any) -> None:
        self._objective = objective
        self.value_and_gradient = getattr(objective, "value_and_gradient", None)
        self.hessian = getattr(objective, "hessian", None)
        self.hessian_block = getattr(objective, "hessian_block", None)
        self.hessian_operator = getattr(objective, "hessian_operator", None)
        self.curvature = getattr(objective, "curvature", None)
        self.batch_gradient = getattr(objective, "batch_gradient", None)
        self.batch = getattr(objective, "batch", None)
        self.subset = getattr(objective, "subset", None)
        self.loss = getattr(objective, "loss", None)

    # These may be properties that read all the data, so they are looked up only when needed.

    @cached_property
    def linear_rows(self) -> LinearRows | None:
        """Only the library's own regressions have it."""
        return getattr(self._objective, "linear_rows", None)

    @cached_property
    def n_rows(self) -> int | None:
        return getattr(self._objective, "n_rows", None)

    @cached_property
    def unit(self) -> float | None:
        return getattr(self._objective, "unit", None)
