"""What solvers are given, and what they yield."""

from collections.abc import Callable, Iterator
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np

from bayesfit._errors import ModelError, show
from bayesfit._numeric import Array
from bayesfit.optimize._penalty import L1


class Objective(Protocol):
    """A smooth cost. Solvers also use these members where it has them:

    - `value_and_gradient(x)`, if that is cheaper than the two apart;
    - `hessian(x)`, for `Newton`; `hessian_block(x, columns)` and `hessian_operator(x)`, a function
      that multiplies by it, for many coordinates;
    - `n_rows` and `batch_gradient(x, rows)`, the mean gradient of those rows, for `SGD`;
      `batch(rows)`, the same as a function of x, which saves gathering the rows twice;
      `subset(rows)`, the objective of those rows, for validation and warm starts;
    - `curvature(x)`, the Hessian's diagonal, and `unit`, a typical size of the cost, for scaling.
    """

    def value(self, x: Array) -> float: ...

    def gradient(self, x: Array) -> Array: ...


class Step(NamedTuple):
    """One iterate. `optimality` is what the solver's `tol` is compared with."""

    x: Array
    cost: float
    gradient_norm: float
    optimality: float
    validation: float | None = None
    iteration: int = 0


@dataclass(frozen=True, eq=False)
class Problem:
    """An objective and a penalty, with the scales that make a solver blind to units."""

    objective: Any
    penalty: L1 | None
    start: Array

    def evaluate(self, x: Array) -> tuple[float, Array]:
        """The smooth part's value and gradient."""
        if hasattr(self.objective, "value_and_gradient"):
            value, gradient = self.objective.value_and_gradient(x)
            return value, gradient
        gradient = np.asarray(self.objective.gradient(x), dtype=float)
        if gradient.size != x.size:
            raise ValueError(f"The gradient has {gradient.size} entries, but x has {x.size}.")
        return np.asarray(self.objective.value(x), dtype=float).item(), gradient.reshape(x.shape)

    def batch(self, rows: Array) -> Callable[[Array], Array]:
        """The mean gradient of some rows, as a function of x."""
        if hasattr(self.objective, "batch"):
            gradient: Callable[[Array], Array] = self.objective.batch(rows)
            return gradient
        return lambda x: self.objective.batch_gradient(x, rows)

    def prox(self, x: Array, step: Array) -> Array:
        return x if self.penalty is None else self.penalty.prox(x, step)

    def subgradient(self, x: Array, gradient: Array) -> Array:
        return gradient if self.penalty is None else self.penalty.optimality(x, gradient)

    def hessian(self, x: Array, columns: Array | None = None) -> Array:
        """The objective's Hessian, or else differences of its gradient."""
        if columns is not None and hasattr(self.objective, "hessian_block"):
            return self.objective.hessian_block(x, columns)
        if hasattr(self.objective, "hessian"):
            full = np.reshape(self.objective.hessian(x), (len(x), len(x))).astype(float, copy=False)
        else:
            full = np.array([self._gradient_change(x, j) for j in range(len(x))])
            full = (full + full.T) / 2
        return full if columns is None else full[np.ix_(columns, columns)]

    def _gradient_change(self, x: Array, j: int) -> Array:
        step = 1e-5 * (abs(x[j]) or 1.0) * (np.arange(len(x)) == j)
        for _ in range(8):  # lengthen a step whose effect is lost in round-off
            ahead, behind = self.evaluate(x + step)[1], self.evaluate(x - step)[1]
            change = (ahead - behind) / (2 * step[j])
            if not abs(ahead[j] - behind[j]) < 1e-9 * abs(ahead[j]):
                break
            step *= 1000
        return change

    @cached_property
    def metric(self) -> Array:
        """Each coordinate's curvature at the start."""
        if hasattr(self.objective, "curvature"):
            curvature = abs(self.objective.curvature(self.start))
        elif len(self.start) <= 1000:
            curvature = abs(np.diagonal(self.hessian(self.start)))
        else:
            curvature = np.ones(len(self.start))
        usable = np.isfinite(curvature) & (curvature > 0)
        return np.where(usable, curvature, np.median(curvature[usable]) if usable.any() else 1.0)

    @cached_property
    def unit(self) -> float:
        """A typical size of the cost: by default, what a first step could gain."""
        if hasattr(self.objective, "unit"):
            return float(self.objective.unit)
        value, gradient = self.evaluate(self.start)
        gain = float((gradient**2 / self.metric).sum())
        return min(gain, abs(value) or gain) or 1.0

    def slack(self, value: float) -> float:
        """A change of cost that may be round-off."""
        return 1e-13 * (abs(value) + self.unit)

    def step(
        self, x: Array, value: float, gradient: Array, optimality: float | None = None
    ) -> Step:
        """An iterate; by default its optimality is the largest subgradient, free of units."""
        least = self.subgradient(x, gradient)
        if optimality is None:
            optimality = float(np.max(abs(least) / np.sqrt(self.metric * self.unit), initial=0))
        cost = value if self.penalty is None else value + self.penalty.value(x)
        return Step(x, float(cost), float(np.linalg.norm(least)), optimality)


@dataclass(frozen=True)
class Solver:
    """A method that yields steps. `minimize` applies the options here, which all solvers share.

    Parameters
    ----------
    max_iter
        The most steps, or for `SGD` epochs.
    tol
        Stop once `optimality` is at or below this.
    callback
        Called with each `Step`. Returning True stops the descent.
    keep_iterates
        Add a column for each coordinate to the history.
    progress
        Show a bar once the work has taken a second or two.
    """

    _: KW_ONLY
    max_iter: int | None = None
    tol: float | None = None
    callback: Callable[[Step], object] | None = None
    keep_iterates: bool = False
    progress: bool = True

    needs_rows: ClassVar[bool] = False

    def __post_init__(self) -> None:
        self.require("max_iter", self.max_iter is None or is_whole(self.max_iter, 0), "0 or more")
        self.require("tol", self.tol is None or self.tol >= 0, "0 or more")
        rate = getattr(self, "learning_rate", None)
        self.require("learning_rate", rate is None or 0 < rate < np.inf, "above 0")

    def require(self, name: str, holds: bool, wanted: str) -> None:
        if not holds:
            given = show(getattr(self, name))
            raise ModelError(f"{type(self).__name__}'s {name} must be {wanted}, not {given}.")

    @property
    def scales(self) -> bool:
        """Whether the solver finds its own steps, and so is free to choose coordinates."""
        return getattr(self, "learning_rate", None) is None

    def defaults(self) -> tuple[int, float]:
        """`max_iter` and `tol`, where the user gave none."""
        raise NotImplementedError

    def steps(self, problem: Problem, rng: np.random.Generator) -> Iterator[Step]:
        """The start, then each iterate. It ends only if round-off stops all progress."""
        raise NotImplementedError


def is_whole(value: object, least: int) -> bool:
    return isinstance(value, int | np.integer) and bool(value >= least)
