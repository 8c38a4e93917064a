"""Newton's method, proximal where there is a penalty."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Protocol

import numpy as np

from bayesfit._numeric import BoolArray, FloatArray, IntArray
from bayesfit.optimize._active_set import PenalisedQuadratic
from bayesfit.optimize._line_search import line_search
from bayesfit.optimize._objective import VectorFunction
from bayesfit.optimize._penalty import L1
from bayesfit.optimize._problem import Point, Problem, Step
from bayesfit.optimize._quadratic import bfgs_update, conjugate_gradients, solve
from bayesfit.optimize._solver import Solver

DEFAULT_MAX_ITER = 500
"""Far more than a smooth cost needs. A working set can take many steps to grow."""
DEFAULT_TOL = 1e-9
"""What is left to gain is about the square of this, which is below the cost's round-off."""
MOST_IDLE = 4
"""After this many steps in a row without progress, only round-off is changing."""
PROGRESS = 0.9
"""A step that does not lower the cost still counts, if it cuts the optimality to this share."""

MOST_DENSE = 1500
"""Beyond this many coordinates the Hessian is only multiplied by, where the objective allows."""
LOOSEST_SOLVE = 0.01
"""The relative residual at which conjugate gradients stop, while the minimum is far."""
TIGHTEST_SOLVE = 1e-6
"""The same near the minimum, where a step that gains six digits is enough."""

LEAST_COORDINATES_TO_SAMPLE = 8
"""With fewer, a Hessian costs little more than a gradient, so sampling rows would save little."""
LEAST_ROWS_TO_SAMPLE = 20_000
"""With fewer, a pass over the rows is too quick to repay the extra steps."""
LEAST_ROWS_PER_COORDINATE = 500
"""This leaves the warm start about 30 rows for each coordinate."""
WARM_START_STRIDE = 16
"""The warm start uses one row in this many."""
WARM_START_STEPS = 8
"""The most iterates of the warm start. Together they cost about half a step on all the rows."""
WARM_START_TOL = 0.1
"""Loose, since the sample's minimum is itself only near that of all the rows."""
HESSIAN_STRIDE = 4
"""The first Hessian uses one row in this many."""
FAST_CONVERGENCE = 0.3
"""An approximate Hessian is kept while each step cuts the decrement to this share."""

MOST_WITHOUT_WORKING_SET = 300
"""Up to this many coordinates their Hessian is cheap, so every step uses them all."""
LEAST_GROWTH = 150
"""The working set has room for this many beside the support, or half the support if more."""
SPARE_COORDINATES = 20
"""How many join though they are optimal as they are, since the step may change that."""
LONG_QUEUE = 0.05
"""The support is far from settled while more than this share of its size waits to join it."""
ROUGH_SOLVE = 0.1
"""Until it settles, the model is minimised only until its violation falls to this share."""
MATRIX_FREE_SOLVE = 0.01
"""The same share without a matrix, where there is no exact solve to finish with."""
EXACT_SOLVE = 1e-13
"""Otherwise the model is minimised down to this optimality, which is about round-off."""


@dataclass(frozen=True)
class Newton(Solver):
    """Newton's method with a line search.

    Near x, a smooth cost with gradient g and Hessian H changes by about `g @ d + d @ H @ d / 2`.
    That quadratic model is least where `H @ d = -g`. A line search along d makes the step safe
    far from the minimum, and near it the full step doubles the number of correct digits (Nocedal
    and Wright, 2006). The optimality is the Newton decrement `sqrt(-g @ d)`, relative to the size
    of the cost. No linear change of coordinates alters it.

    With a penalty, each step minimises the model plus the penalty, so that zeros are exact
    (proximal Newton; Lee, Sun and Saunders, 2014). It does so on a working set: the coordinates
    that are off their kinks, and those that most want to be. The optimality is then the largest
    scaled subgradient.

    On many rows it starts from the minimum for a sixteenth of them, and keeps the Hessian of a
    quarter, with BFGS updates, for as long as that converges fast. On many coordinates it finds d
    by conjugate gradients, if the objective has a `hessian_operator`.

    Parameters
    ----------
    max_iter, tol, callback, keep_iterates, progress
        The options of `Solver`. By default `max_iter` is 500 and `tol` is 1e-9.

    Examples
    --------
    >>> import numpy as np
    >>> from bayesfit.optimize import minimize
    >>> minimize(lambda x: np.exp(x[0]) - 2 * x[0], [0.0], gradient=lambda x: np.exp(x) - 2,
    ...          hessian=np.exp, solver=Newton()).x.round(6)
    array([0.693147])
    """

    def defaults(self) -> tuple[int, float]:
        return DEFAULT_MAX_ITER, DEFAULT_TOL

    def steps(self, problem: Problem, rng: np.random.Generator) -> Iterator[Step]:
        model, point = self._begin(problem, rng)
        least_cost = least_optimality = np.inf
        idle = 0
        while idle < MOST_IDLE:
            step = model.step_at(point)
            yield step

            is_cheaper = step.cost < least_cost - problem.slack(point.value)
            is_nearer = step.optimality < PROGRESS * least_optimality
            idle = 0 if is_cheaper or is_nearer else idle + 1
            least_cost = min(least_cost, step.cost)
            least_optimality = min(least_optimality, step.optimality)

            found = line_search(problem, point, model.minimum(point))
            if found is None:
                return
            point = found

    def _begin(self, problem: Problem, rng: np.random.Generator) -> tuple["_Model", Point]:
        """The quadratic model that suits the problem, and the first iterate."""
        model: _Model
        if problem.penalty is not None:
            model = _WorkingSetModel(problem, problem.penalty)
        elif problem.size > MOST_DENSE and problem.has_hessian_operator:
            model = _MatrixFreeModel(problem)
        elif _is_worth_sampling(problem):
            return self._warm_start(problem, rng)
        else:
            model = _SmoothModel(problem)
        return model, problem.point(problem.start)

    def _warm_start(self, problem: Problem, rng: np.random.Generator) -> tuple["_Model", Point]:
        """Begin at the minimum for a sample, if that is better for all the rows than the start."""
        sample = _sample(problem, WARM_START_STRIDE, rng)
        for step in islice(self.steps(sample, rng), WARM_START_STEPS):
            if step.optimality < WARM_START_TOL:
                break
        warm = problem.point(step.x)
        if warm.value < problem.objective.value(problem.start):
            hessian = _sample(problem, HESSIAN_STRIDE, rng).hessian(warm.x)
            return _QuasiNewtonModel(problem, hessian), warm
        return _QuasiNewtonModel(problem, None), problem.point(problem.start)


def _is_worth_sampling(problem: Problem) -> bool:
    """Whether there are so many rows that the Hessian of them all is best avoided."""
    if not problem.has_subsets or problem.size < LEAST_COORDINATES_TO_SAMPLE:
        return False
    return problem.n_rows >= max(LEAST_ROWS_TO_SAMPLE, LEAST_ROWS_PER_COORDINATE * problem.size)


def _sample(problem: Problem, stride: int, rng: np.random.Generator) -> Problem:
    """The problem on one random row of each run of `stride`, which is fair to sorted data too."""
    rows = np.arange(0, problem.n_rows - stride, stride)
    rows += rng.integers(stride, size=len(rows))
    return problem.subset(rows)


class _Model(Protocol):
    """The quadratic model of the cost, which follows the iterates."""

    def step_at(self, point: Point) -> Step:
        """Move to a new iterate, and report it with its optimality."""

    def minimum(self, point: Point) -> FloatArray:
        """Where the model is least, for the iterate that was last given to `step_at`."""


class _SmoothModel:
    """Without a penalty: solve H d = -g, with a fresh Hessian at every iterate."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.direction = np.zeros(problem.size)
        self.decrement = np.inf

    def step_at(self, point: Point) -> Step:
        if not np.isfinite(point.gradient).all():
            return self.problem.step(*point, optimality=np.inf)
        self._update(point)
        return self.problem.step(*point, optimality=self.decrement)

    def minimum(self, point: Point) -> FloatArray:
        return point.x + self.direction

    def _update(self, point: Point) -> None:
        """Find the direction and the decrement at a new iterate."""
        self._solve(self.problem.hessian(point.x), point)

    def _solve(self, hessian: FloatArray, point: Point) -> None:
        direction = solve(hessian, -point.gradient, lambda: self.problem.metric)
        self._set_direction(direction, point)

    def _set_direction(self, direction: FloatArray, point: Point) -> None:
        self.direction = direction
        self.decrement = float(np.sqrt(abs(point.gradient @ direction) / self.problem.unit))


class _MatrixFreeModel(_SmoothModel):
    """For many coordinates: solve H d = -g roughly, by conjugate gradients.

    A relative residual that shrinks with the decrement keeps the convergence quadratic (inexact
    Newton; Dembo, Eisenstat and Steihaug, 1982).
    """

    def _update(self, point: Point) -> None:
        times = self.problem.hessian_operator(point.x)
        accuracy = max(min(LOOSEST_SOLVE, self.decrement), TIGHTEST_SOLVE)
        direction = conjugate_gradients(times, -point.gradient, self.problem.metric, accuracy)
        self._set_direction(direction, point)


class _QuasiNewtonModel(_SmoothModel):
    """For many rows: update an old Hessian by BFGS, and compute a new one only if that is slow."""

    def __init__(self, problem: Problem, hessian: FloatArray | None) -> None:
        super().__init__(problem)
        self.hessian = hessian
        self.previous: Point | None = None

    def _update(self, point: Point) -> None:
        if self.hessian is not None:
            if self.previous is not None:
                move = point.x - self.previous.x
                change = point.gradient - self.previous.gradient
                self.hessian = bfgs_update(self.hessian, move, change)
            self.previous = point
            # A decrement above 1 expects to gain as much as the whole cost: the minimum is far.
            good_enough = min(FAST_CONVERGENCE * self.decrement, 1)
            self._solve(self.hessian, point)
            if self.decrement < good_enough:
                return
        self.hessian = self.problem.hessian(point.x)
        self._solve(self.hessian, point)


class _WorkingSetModel:
    """With a penalty: minimise over a working set of coordinates, and leave the rest as they are.

    The *support* is the coordinates that are at neither a kink nor a bound. A coordinate's
    *violation* is its smallest subgradient, scaled by its curvature, and one outside the support
    that has a violation is *waiting* to join. The working set is the support and the worst
    violators. A sparse solution therefore never needs the whole Hessian.
    """

    def __init__(self, problem: Problem, penalty: L1) -> None:
        self.problem = problem
        self.penalty = penalty

    def step_at(self, point: Point) -> Step:
        return self.problem.step(*point)

    def minimum(self, point: Point) -> FloatArray:
        problem = self.problem
        x = point.x
        low, high = self.penalty.piece(x)
        in_support = (low < x) & (x < high)
        violation = abs(self.penalty.optimality(x, point.gradient)) / np.sqrt(problem.metric)
        n_support = int(in_support.sum())
        n_waiting = int((violation[~in_support] > 0).sum())
        size = _working_set_size(problem.size, n_support, n_waiting)
        chosen = self._choose(size, in_support, violation, point.gradient)

        quadratic = PenalisedQuadratic(
            x[chosen], point.gradient[chosen], self.penalty[chosen], problem.metric[chosen]
        )
        target = x.copy()
        if size > 2 * MOST_DENSE and problem.has_hessian_operator:
            times = _restricted(problem.hessian_operator(x), chosen, problem.size)
            tolerance = MATRIX_FREE_SOLVE * violation.max()
            target[chosen] = quadratic.approximate_minimum(times, tolerance)
            return target
        if size < problem.size and n_waiting > LONG_QUEUE * n_support:
            tolerance = ROUGH_SOLVE * violation.max()
        else:
            tolerance = EXACT_SOLVE * np.sqrt(problem.unit)
        target[chosen] = quadratic.minimum(problem.hessian_block(x, chosen), tolerance)
        return target

    def _choose(
        self, size: int, in_support: BoolArray, violation: FloatArray, gradient: FloatArray
    ) -> IntArray:
        """The support, then the worst violators, then those that are nearest to violating."""
        margin = abs(abs(gradient) - self.penalty.weight) / np.sqrt(self.problem.metric)
        rank = np.where(violation > 0, -violation, margin)
        rank[in_support] = -np.inf
        return np.sort(np.argpartition(rank, size - 1)[:size])


def _working_set_size(n_coordinates: int, n_support: int, n_waiting: int) -> int:
    if n_coordinates <= MOST_WITHOUT_WORKING_SET:
        return n_coordinates
    room = max(LEAST_GROWTH, n_support // 2)
    n_joining = min(room, n_waiting + SPARE_COORDINATES)
    return min(n_support + n_joining, n_coordinates)


def _restricted(times: VectorFunction, chosen: IntArray, size: int) -> VectorFunction:
    """The product with the `chosen` rows and columns of a matrix of `size`."""

    def times_block(vector: FloatArray) -> FloatArray:
        padded = np.zeros(size)
        padded[chosen] = vector
        return times(padded)[chosen]

    return times_block
