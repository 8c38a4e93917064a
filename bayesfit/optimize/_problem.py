"""What solvers are given, and what they yield."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bayesfit._numeric import FloatArray, Floats, IntArray
from bayesfit.optimize._linear_rows import LinearRows
from bayesfit.optimize._objective import Abilities, Objective, VectorFunction
from bayesfit.optimize._penalty import L1

COST_ROUND_OFF = 1e-13
"""The relative error allowed in a cost: some 500 roundings, since it is often a long sum."""

DIFFERENCE_STEP = 1e-5
"""The relative step of a central difference. Its error is least near the cube root of epsilon."""
LEAST_DIFFERENCE = 1e-9
"""Two gradients that differ by less than this share have under seven digits in their difference."""
DIFFERENCE_GROWTH = 1000
"""How much longer the next step is, when a difference was too small."""
MOST_DIFFERENCE_TRIES = 8
"""Enough for a step of 1e16 times the coordinate. A linear cost would otherwise never stop."""

MOST_HESSIAN_FOR_METRIC = 1000
"""Beyond this many coordinates, a whole Hessian costs too much to compute for its diagonal."""


class Point(NamedTuple):
    """Coordinates, with the value and gradient of the smooth part there."""

    x: FloatArray
    value: float
    gradient: FloatArray


class Step(NamedTuple):
    """One iterate, as a solver's `callback` receives it.

    Parameters
    ----------
    x
        The coordinates. `Result.steps` has None here, unless the solver had `keep_iterates=True`.
    cost
        The objective plus the penalty.
    gradient_norm
        The length of the gradient, or with a penalty of the smallest subgradient.
    optimality
        The solver's measure of how far the minimum is, which is compared with its `tol`.
    validation
        The loss of the held-out rows, if `SGD` holds some out.
    iteration
        The number of steps so far: 0 at the start.

    Examples
    --------
    >>> from bayesfit.optimize import GD, minimize
    >>> seen = []
    >>> solver = GD(learning_rate=0.25, max_iter=1, callback=seen.append)
    >>> result = minimize(lambda x: x @ x, [8.0], gradient=lambda x: 2 * x, solver=solver)
    >>> seen[-1]
    Step(x=array([4.]), cost=16.0, gradient_norm=8.0, optimality=8.0, validation=None, iteration=1)
    """

    x: FloatArray
    cost: float
    gradient_norm: float
    optimality: float
    validation: float | None = None
    iteration: int = 0


@dataclass(frozen=True, eq=False)
class Problem:
    """An objective, a penalty and a start: all that a solver may ask about.

    Where the objective lacks an optional member, the problem supplies a default or says that it
    has none. Its `metric` and `unit` are the scales that make a solver independent of units.
    """

    objective: Objective
    penalty: L1 | None
    start: FloatArray
    on_batch: Callable[[FloatArray], None] | None = None
    """If given, a solver that takes mini-batches calls it with the iterate after each."""

    @cached_property
    def _abilities(self) -> Abilities:
        return Abilities(self.objective)

    @property
    def size(self) -> int:
        """The number of coordinates."""
        return len(self.start)

    # Values and gradients

    def evaluate(self, x: FloatArray) -> tuple[float, FloatArray]:
        """The smooth part's value and gradient."""
        both = self._abilities.value_and_gradient
        if both is not None:
            return both(x)
        gradient = np.asarray(self.objective.gradient(x), dtype=float)
        if gradient.size != x.size:
            raise ValueError(f"The gradient has {gradient.size} entries, but x has {x.size}.")
        value = np.asarray(self.objective.value(x), dtype=float).item()
        return value, gradient.reshape(x.shape)

    def point(self, x: FloatArray) -> Point:
        """`x`, with the smooth part's value and gradient there."""
        value, gradient = self.evaluate(x)
        return Point(x, value, gradient)

    def prox(self, x: FloatArray, step: Floats) -> FloatArray:
        """The penalty's proximal step, which without a penalty stays at `x`."""
        return x if self.penalty is None else self.penalty.prox(x, step)

    def project(self, x: FloatArray) -> FloatArray:
        """The nearest point within the penalty's bounds."""
        return self.prox(x, 0.0)

    def subgradient(self, x: FloatArray, gradient: FloatArray) -> FloatArray:
        """The smallest subgradient of the whole cost, given the smooth part's gradient."""
        return gradient if self.penalty is None else self.penalty.optimality(x, gradient)

    # Second derivatives

    @property
    def has_hessian(self) -> bool:
        """Whether the objective has a Hessian of its own, so that no differences are needed."""
        return self._abilities.hessian is not None

    @property
    def has_hessian_operator(self) -> bool:
        return self._abilities.hessian_operator is not None

    def hessian(self, x: FloatArray) -> FloatArray:
        """The objective's Hessian, or else central differences of its gradient."""
        own = self._abilities.hessian
        if own is not None:
            return np.reshape(own(x), (len(x), len(x))).astype(float, copy=False)
        differences = np.array([self._gradient_difference(x, j) for j in range(len(x))])
        return (differences + differences.T) / 2

    def hessian_block(self, x: FloatArray, columns: IntArray) -> FloatArray:
        """The Hessian of the coordinates at `columns` alone."""
        own = self._abilities.hessian_block
        if own is not None:
            return own(x, columns)
        return self.hessian(x)[np.ix_(columns, columns)]

    def hessian_operator(self, x: FloatArray) -> VectorFunction:
        """A function that multiplies by the Hessian, if the problem `has_hessian_operator`."""
        own = self._abilities.hessian_operator
        assert own is not None
        return own(x)

    def _gradient_difference(self, x: FloatArray, j: int) -> FloatArray:
        """Row j of the Hessian, as (g(x + h) - g(x - h)) / 2h for a step h in coordinate j.

        A coordinate at or near zero says nothing of its own scale, so a step whose effect is lost
        in round-off is lengthened.
        """
        step = np.zeros(len(x))
        step[j] = DIFFERENCE_STEP * (1.0 if x[j] == 0 else abs(x[j]))
        for _ in range(MOST_DIFFERENCE_TRIES):
            ahead = self.point(x + step).gradient
            behind = self.point(x - step).gradient
            row = (ahead - behind) / (2 * step[j])
            is_lost = abs(ahead[j] - behind[j]) < LEAST_DIFFERENCE * abs(ahead[j])
            if not is_lost:
                break
            step *= DIFFERENCE_GROWTH
        return row

    # Rows

    @property
    def has_batches(self) -> bool:
        """Whether the objective has rows, and gives the gradient of any batch of them."""
        return self._abilities.batch_gradient is not None and self._abilities.n_rows is not None

    @property
    def has_subsets(self) -> bool:
        return self._abilities.subset is not None

    @property
    def n_rows(self) -> int:
        """The number of rows that the objective is a mean of, or 0 if it does not say."""
        n_rows = self._abilities.n_rows
        return 0 if n_rows is None else n_rows

    def batch(self, rows: IntArray) -> VectorFunction:
        """The mean gradient of some rows as a function of x, if the problem `has_batches`."""
        own = self._abilities.batch
        if own is not None:
            return own(rows)
        batch_gradient = self._abilities.batch_gradient
        assert batch_gradient is not None
        return lambda x: batch_gradient(x, rows)

    @property
    def linear_rows(self) -> LinearRows | None:
        return self._abilities.linear_rows

    def subset(self, rows: IntArray) -> "Problem":
        """The same problem on some of its rows, if it `has_subsets`."""
        own = self._abilities.subset
        assert own is not None
        return replace(self, objective=own(rows))

    @property
    def loss(self) -> Callable[[FloatArray], float]:
        """The function that scores these rows, when they are held out for validation."""
        own = self._abilities.loss
        return self.objective.value if own is None else own

    # Scales

    @cached_property
    def metric(self) -> FloatArray:
        """Each coordinate's curvature at the start, or the median where that is 0 or not finite."""
        own = self._abilities.curvature
        if own is not None:
            curvature = abs(own(self.start))
        elif self.size <= MOST_HESSIAN_FOR_METRIC:
            curvature = abs(np.diagonal(self.hessian(self.start)))
        else:
            curvature = np.ones(self.size)
        usable = np.isfinite(curvature) & (curvature > 0)
        typical = np.median(curvature[usable]) if usable.any() else 1.0
        return np.where(usable, curvature, typical)

    @cached_property
    def unit(self) -> float:
        """A typical size of the cost.

        Unless the objective gives one, it is about what a first step could gain,
        sum(gradient² / curvature), but no more than the cost itself and never 0.
        """
        if self._abilities.unit is not None:
            return float(self._abilities.unit)
        value, gradient = self.evaluate(self.start)
        gain = float((gradient**2 / self.metric).sum())
        unit = gain if value == 0 else min(gain, abs(value))
        return 1.0 if unit == 0 else unit

    def slack(self, value: float) -> float:
        """The largest change in a cost of `value` that may be mere round-off."""
        return COST_ROUND_OFF * (abs(value) + self.unit)

    # Reporting

    def step(
        self, x: FloatArray, value: float, gradient: FloatArray, optimality: float | None = None
    ) -> Step:
        """An iterate to yield.

        By default its optimality is the largest |subgradient| / sqrt(metric * unit), which has
        neither the units of the coordinates nor those of the cost.
        """
        subgradient = self.subgradient(x, gradient)
        if optimality is None:
            scaled = abs(subgradient) / np.sqrt(self.metric * self.unit)
            optimality = float(np.max(scaled, initial=0))
        cost = value if self.penalty is None else value + self.penalty.value(x)
        return Step(x, float(cost), float(np.linalg.norm(subgradient)), optimality)

    def unscaled_step(self, point: Point) -> Step:
        """An iterate of a textbook method, whose optimality is simply the gradient's norm."""
        step = self.step(*point, optimality=np.nan)
        return step._replace(optimality=step.gradient_norm)
