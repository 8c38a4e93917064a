"""Newton's method, proximal where there is a penalty."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np

from bayesfit._numeric import Array
from bayesfit.optimize._problem import Problem, Solver, Step
from bayesfit.optimize._quadratic import conjugate_gradients, penalised_minimum, solve

MOST_DENSE = 1500
"""Beyond this many coordinates the Hessian is only multiplied by, where the objective allows."""


@dataclass(frozen=True)
class Newton(Solver):
    """Newton's method with a line search. It takes the options of `Solver`.

    Its optimality is the Newton decrement, which no change of coordinates alters. With a penalty
    it minimises the quadratic model exactly on a growing working set, so zeros are exact, and
    its optimality is the largest scaled subgradient. On many rows it starts from the minimum for
    a sixteenth of them, and keeps the Hessian of a quarter for as long as that converges fast.

    Examples
    --------
    >>> import numpy as np
    >>> from bayesfit.optimize import minimize
    >>> minimize(lambda x: np.exp(x[0]) - 2 * x[0], [0.0], gradient=lambda x: np.exp(x) - 2,
    ...          hessian=np.exp, solver=Newton()).x.round(6)
    array([0.693147])
    """

    def defaults(self) -> tuple[int, float]:
        return 500, 1e-9

    def steps(self, problem: Problem, rng: np.random.Generator) -> Iterator[Step]:
        x = problem.start
        model = _Smooth(problem) if problem.penalty is None else _WorkingSet(problem)
        warm = isinstance(model, _Smooth) and model.many_rows and model.warm_start(self, rng)
        x, value, gradient = warm or (x, *problem.evaluate(x))
        lowest, idle = (np.inf, np.inf), 0
        while idle < 4:
            step = problem.step(x, value, gradient, model.optimality(x, gradient))
            yield step
            gained = (
                step.cost < lowest[0] - problem.slack(value) or step.optimality < 0.9 * lowest[1]
            )
            idle = 0 if gained else idle + 1
            lowest = min(lowest[0], step.cost), min(lowest[1], step.optimality)
            found = _line_search(problem, x, value, gradient, model.target(x, gradient))
            if found is None:
                return
            x, value, gradient = found


class _Smooth:
    """The Newton step of a cost without a penalty."""

    def __init__(self, problem: Problem) -> None:
        self.problem, size = problem, len(problem.start)
        objective = problem.objective
        self.dense = size <= MOST_DENSE or not hasattr(objective, "hessian_operator")
        rows = getattr(objective, "n_rows", 0) if hasattr(objective, "subset") else 0
        self.many_rows = self.dense and size >= 8 and rows >= max(20_000, 500 * size)
        self.hessian: Array | None = None
        self.last: tuple[Array, Array] | None = None
        self.decrement = np.inf

    def warm_start(
        self, solver: Newton, rng: np.random.Generator
    ) -> tuple[Array, float, Array] | None:
        """The minimum for a few of the rows, if that is better for all of them than the start."""
        problem, rows = self.problem, self.problem.objective.n_rows

        def sample(share: int) -> Problem:
            chosen = np.arange(0, rows - share, share)
            chosen += rng.integers(share, size=len(chosen))
            return replace(problem, objective=problem.objective.subset(chosen))

        for step in islice(solver.steps(sample(16), rng), 8):
            if step.optimality < 0.1:
                break
        value, gradient = problem.evaluate(step.x)
        if not value < problem.objective.value(problem.start):
            return None
        self.hessian = sample(4).hessian(step.x)
        return step.x, value, gradient

    def optimality(self, x: Array, gradient: Array) -> float:
        problem = self.problem
        if not np.isfinite(gradient).all():
            return np.inf
        if not self.dense:
            times = problem.objective.hessian_operator(x)
            accuracy = max(min(0.01, self.decrement), 1e-6)
            return self._take(
                gradient, conjugate_gradients(times, -gradient, problem.metric, accuracy)
            )
        if self.many_rows and self.hessian is not None:
            if self.last is not None:
                self.hessian = _bfgs(self.hessian, x - self.last[0], gradient - self.last[1])
            self.last, before = (x, gradient), self.decrement
            if self._take(gradient, self._direction(gradient)) < min(0.3 * before, 1):
                return self.decrement
        self.hessian = problem.hessian(x)
        return self._take(gradient, self._direction(gradient))

    def _direction(self, gradient: Array) -> Array:
        return solve(self.hessian, -gradient, lambda: self.problem.metric)

    def _take(self, gradient: Array, direction: Array) -> float:
        self.direction = direction
        self.decrement = float(np.sqrt(abs(gradient @ direction) / self.problem.unit))
        return self.decrement

    def target(self, x: Array, gradient: Array) -> Array:
        return x + self.direction


class _WorkingSet:
    """The proximal Newton step, on the support and the coordinates that most want to join it."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem

    def optimality(self, x: Array, gradient: Array) -> None:
        return None

    def target(self, x: Array, gradient: Array) -> Array:
        problem, penalty = self.problem, self.problem.penalty
        assert penalty is not None
        scale = np.sqrt(problem.metric)
        low, high = penalty.piece(x)
        free = (low < x) & (x < high)
        violation = abs(penalty.optimality(x, gradient)) / scale
        wish = np.where(violation > 0, violation, -abs(abs(gradient) - penalty.weight) / scale)
        support, waiting = int(free.sum()), int((violation[~free] > 0).sum())
        size = len(x) if len(x) <= 300 else support + min(max(100, support // 2), waiting + 20)
        size = min(size, len(x))
        chosen = np.sort(np.argpartition(np.where(free, -np.inf, -wish), size - 1)[:size])
        # While coordinates still queue to join, an exact solution would be wasted.
        queueing = size < len(x) and waiting > 0.05 * support
        tolerance = 0.1 * violation.max() if queueing else 1e-13 * np.sqrt(problem.unit)
        if size > 2 * MOST_DENSE and hasattr(problem.objective, "hessian_operator"):
            hessian: Any = _restricted(problem.objective.hessian_operator(x), chosen, len(x))
            tolerance = 0.01 * violation.max()
        else:
            hessian = problem.hessian(x, chosen)
        target = x.copy()
        target[chosen] = penalised_minimum(
            hessian, gradient[chosen], x[chosen], penalty[chosen], problem.metric[chosen], tolerance
        )
        return target


def _restricted(
    times: Callable[[Array], Array], chosen: Array, size: int
) -> Callable[[Array], Array]:
    return lambda v: times(np.bincount(chosen, v, size))[chosen]


def _bfgs(hessian: Array, move: Array, change: Array) -> Array:
    expected = hessian @ move
    if not (change @ move > 0 and expected @ move > 0):
        return hessian
    gained, lost = np.outer(change, change), np.outer(expected, expected)
    return hessian + gained / (change @ move) - lost / (expected @ move)


def _line_search(
    problem: Problem, x: Array, value: float, gradient: Array, target: Array
) -> tuple[Array, float, Array] | None:
    """A point towards `target` where the slope has halved. Slopes outlast values in round-off."""
    direction, penalty = target - x, problem.penalty
    extra = 0.0
    if penalty is not None:
        extra = (penalty.weight * (abs(target - penalty.centre) - abs(x - penalty.centre))).sum()
    start = gradient @ direction + extra
    if not start < 0:
        return None
    low, high, low_slope, high_slope = 0.0, np.inf, start, np.nan
    t, found = 1.0, None
    for _ in range(100):
        point = target if t == 1 else x + t * direction
        new_value, new_gradient = problem.evaluate(point)
        slope = new_gradient @ direction + extra
        lower = new_value + t * extra <= value + problem.slack(value)
        if lower and (abs(slope) <= -start / 2 or (slope < 0 and t == 1 and penalty is not None)):
            return point, new_value, new_gradient
        if lower and slope < 0:
            low, low_slope, found = t, slope, (point, new_value, new_gradient)
        else:
            high, high_slope = t, slope if slope > 0 else np.nan
        if high - low <= 1e-12 * low or np.array_equal(point, x):
            break
        share = np.nan_to_num(low_slope / (low_slope - high_slope), nan=0.5 if low else 0.1)
        t = (
            4 * t
            if high == np.inf
            else low + (high - low) * np.clip(share, 0.1, 0.9 if low else 0.3 + 0.4 * (t == 1))
        )
    return found
