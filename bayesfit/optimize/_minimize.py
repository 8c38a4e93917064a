"""The one driver: it owns stopping, status and history for every solver."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bayesfit._errors import ModelError, show
from bayesfit._numeric import FloatArray, quietly
from bayesfit._progress import progress_bar
from bayesfit.optimize._gd import GD
from bayesfit.optimize._newton import Newton
from bayesfit.optimize._objective import Objective, PlainFunctions, VectorFunction
from bayesfit.optimize._penalty import L1
from bayesfit.optimize._problem import Problem, Step
from bayesfit.optimize._solver import Solver
from bayesfit.optimize._trail import Trail

ROUND_OFF = 1e-6
"""A solver that can make no more progress has converged if its optimality is below this.

What is left to gain is about the square of the optimality, which is near the cost's round-off.
"""
EXPLOSION = 1e12
"""A cost that has risen by this many times its first size has diverged: no need to await inf."""
LEAST_RISE = 1e-9
"""At `max_iter`, a cost that is above its start by less than this share has not really risen."""


@dataclass(frozen=True, eq=False)
class Result:
    """Where a descent ended, and why. `minimize` returns one.

    Parameters
    ----------
    x
        The last iterate, or with validation the best one. It is NaN if the descent diverged.
    cost
        The objective plus the penalty at `x`.
    status
        "converged", "max_iter", "stalled" (no step lowers the cost), "stopped" (by the callback),
        "early_stopped" (by validation) or "diverged".
    n_iter
        The number of steps, or for `SGD` epochs.
    optimality
        At `x`, the measure that was compared with the solver's `tol`.
    method
        The solver's name.
    steps
        A `Step` for the start and for each iteration. `history` has them as a table.
    names
        The history's headings for the coordinates: by default x0, x1 and so on.

    Examples
    --------
    >>> solver = GD(learning_rate=0.25, max_iter=2)
    >>> result = minimize(lambda x: x @ x, [8.0], gradient=lambda x: 2 * x, solver=solver)
    >>> result.x, result.status, result.converged
    (array([2.]), 'max_iter', False)
    >>> result.history
               cost  gradient_norm  optimality
    iteration
    0          64.0           16.0        16.0
    1          16.0            8.0         8.0
    2           4.0            4.0         4.0
    """

    x: FloatArray
    cost: float
    status: str
    n_iter: int
    optimality: float
    method: str
    steps: Sequence[Step] = field(repr=False)
    names: Sequence[Hashable] | None = field(default=None, repr=False)

    @property
    def converged(self) -> bool:
        """Whether the status is "converged"."""
        return self.status == "converged"

    @cached_property
    def history(self) -> pd.DataFrame:
        """A row for the start and for each iteration, with the iterates if they were kept."""
        first = self.steps[0]
        table = pd.DataFrame(self.steps, columns=Step._fields).set_index("iteration")
        iterates = table.pop("x")
        if first.validation is None:
            del table["validation"]
        if first.x is None:
            return table
        names = self.names or [f"x{j}" for j in range(len(first.x))]
        coordinates = pd.DataFrame(list(iterates), index=table.index, columns=names)
        return pd.concat([table, coordinates], axis=1)


@quietly
def minimize(
    objective: Objective | Callable[[FloatArray], float],
    x0: ArrayLike,
    *,
    gradient: VectorFunction | None = None,
    hessian: VectorFunction | None = None,
    penalty: L1 | None = None,
    solver: Solver | None = None,
    seed: int | None = 0,
    report: VectorFunction = np.array,
) -> Result:
    """Minimise `objective(x) + penalty.value(x)`, starting from `x0`.

    Parameters
    ----------
    objective
        The smooth part of the cost: an `Objective`, or a plain function of a vector.
    x0
        The start. It is flattened, and moved inside the penalty's bounds.
    gradient, hessian
        The derivatives of a plain function, as functions of x. The Hessian is optional.
    penalty
        A part with kinks or bounds, which solvers handle through its proximal step.
    solver
        By default `Newton()` if there is a Hessian, otherwise `GD()`.
    seed
        For the order of the rows in `SGD`, and the rows that `Newton` samples.
    report
        Turns an iterate into what the history and the callback see.

    Returns
    -------
    Result
        The end point, the status and the history. A descent that fails raises no error, so look
        at `converged`.

    Examples
    --------
    >>> minimize(lambda x: ((x - [3, 0.5]) ** 2).sum() / 2, [0, 0],
    ...          gradient=lambda x: x - [3, 0.5], penalty=L1(1.0)).x.round(9)
    array([2., 0.])
    """
    smooth = _as_objective(objective, gradient, hessian)
    if solver is not None and not isinstance(solver, Solver):
        raise ModelError(f"solver= takes GD(), SGD() or Newton(), not {show(solver)}.")
    start = np.array(x0, dtype=float).ravel()
    if penalty is not None:
        start = penalty.prox(start, 0.0)
    problem = Problem(smooth, penalty, start)
    if solver is None:
        solver = Newton() if problem.has_hessian else GD()
    return _Descent(solver, report).run(problem, np.random.default_rng(seed))


def _as_objective(
    objective: Any, gradient: VectorFunction | None, hessian: VectorFunction | None
) -> Objective:
    """The user's objective, whether it came as one object or as separate functions."""
    if gradient is not None:
        return PlainFunctions(objective, gradient, hessian)
    if not hasattr(objective, "gradient"):
        raise ModelError("minimize needs gradient= beside a plain function.")
    return objective


class _Descent:
    """One run of a solver: the steps so far, and the rules for stopping."""

    def __init__(self, solver: Solver, report: VectorFunction) -> None:
        default_max_iter, default_tol = solver.defaults()
        self.solver = solver
        self.report = report
        self.method = type(solver).__name__
        self.max_iter = default_max_iter if solver.max_iter is None else solver.max_iter
        self.tol = default_tol if solver.tol is None else solver.tol
        self.history: list[Step] = []

    def run(self, problem: Problem, rng: np.random.Generator) -> Result:
        """Take steps until a rule stops them, or the solver has no more."""
        best = None
        trail = Trail(problem.size)
        if self.solver.keeps_batches:
            problem = replace(problem, on_batch=trail.add)
        with progress_bar(self.method, self.max_iter, self.solver.progress) as progress:
            for iteration, step in enumerate(self.solver.steps(problem, rng)):
                step = step._replace(iteration=iteration)
                for own in (*trail.take(iteration), step):
                    self._record(own)
                if best is None or _replaces(step, best):
                    best = step
                status = self._reason_to_stop(step, best)
                if status is not None:
                    return self._result(best, status)
                progress.update()
        assert best is not None  # every solver yields its start
        return self._result(best, "converged" if best.optimality <= ROUND_OFF else "stalled")

    def _record(self, step: Step) -> None:
        kept: Any = self.report(step.x) if self.solver.keep_iterates else None
        self.history.append(step._replace(x=kept))

    def _callback_says_stop(self, step: Step) -> bool:
        """Call the callback. Only True stops, since a logger or a plot may return anything."""
        if self.solver.callback is None:
            return False
        answer = self.solver.callback(step._replace(x=self.report(step.x)))
        return answer is True or answer is np.True_

    def _reason_to_stop(self, step: Step, best: Step) -> str | None:
        """The status, if the descent ends at this step."""
        is_interrupted = self._callback_says_stop(step)  # first, so that it sees the last step too
        first = self.history[0]
        iterations_since_best = step.iteration - best.iteration
        if _has_exploded(first, step):
            return "diverged"
        if step.optimality <= self.tol:
            return "converged" if iterations_since_best == 0 else "early_stopped"
        if is_interrupted:
            return "stopped"
        if self.solver.is_out_of_patience(iterations_since_best):
            return "early_stopped"
        if step.iteration >= self.max_iter:
            return "diverged" if _is_climbing(first, step) else "max_iter"
        return None

    def _result(self, best: Step, status: str) -> Result:
        if status == "diverged":
            best = Step(np.full(len(best.x), np.nan), np.nan, np.nan, np.nan)
        n_iter = self.history[-1].iteration
        return Result(best.x, best.cost, status, n_iter, best.optimality, self.method, self.history)


def _replaces(step: Step, best: Step) -> bool:
    """Whether `step` is the new answer: the latest is, unless validation prefers an earlier one."""
    if step.validation is None or best.validation is None:
        return True
    return step.validation < best.validation


def _has_exploded(first: Step, last: Step) -> bool:
    """Whether the cost or the gradient is no longer finite, or the cost is vastly higher."""
    is_finite = abs(last.cost) + last.gradient_norm < np.inf
    first_size = abs(first.cost) + first.gradient_norm + 1
    return not is_finite or last.cost - first.cost > EXPLOSION * first_size


def _is_climbing(first: Step, last: Step) -> bool:
    """Whether the cost is higher than at the start and the gradient no smaller: slow divergence."""
    has_risen = last.cost - first.cost > LEAST_RISE * abs(first.cost)
    return has_risen and last.gradient_norm >= first.gradient_norm
