"""The one driver: it owns stopping, status and history for every solver."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd

from bayesfit._errors import ModelError, show
from bayesfit._numeric import Array, quietly
from bayesfit._progress import progress_bar
from bayesfit.optimize._gd import GD
from bayesfit.optimize._newton import Newton
from bayesfit.optimize._penalty import L1
from bayesfit.optimize._problem import Objective, Problem, Solver, Step

ROUND_OFF = 1e-6
"""A solver that can make no more progress has converged if its optimality is below this."""


@dataclass(frozen=True, eq=False)
class Result:
    """Where a descent ended, and why.

    `status` is `converged`, `max_iter`, `stalled` (no step lowers the cost), `stopped` (by the
    callback), `early_stopped` (by validation) or `diverged`, in which case `x` is NaN.
    """

    x: Array
    cost: float
    status: str
    n_iter: int
    optimality: float
    method: str
    steps: Sequence[Step] = field(repr=False)
    names: Sequence[Hashable] | None = field(default=None, repr=False)

    @property
    def converged(self) -> bool:
        return self.status == "converged"

    @cached_property
    def history(self) -> pd.DataFrame:
        """A row for the start and for each iteration."""
        table = pd.DataFrame(self.steps, columns=Step._fields).set_index("iteration")
        iterates = table.pop("x")
        if self.steps[0].validation is None:
            del table["validation"]
        if self.steps[0].x is None:
            return table
        names = self.names or [f"x{j}" for j in range(len(self.steps[0].x))]
        return pd.concat([table, pd.DataFrame(list(iterates), table.index, names)], axis=1)


@quietly
def minimize(
    objective: Objective | Callable[[Array], float],
    x0: Any,
    *,
    gradient: Callable[[Array], Array] | None = None,
    hessian: Callable[[Array], Array] | None = None,
    penalty: L1 | None = None,
    solver: Solver | None = None,
    seed: int | None = 0,
    report: Callable[[Array], Array] = np.array,
) -> Result:
    """Minimise `objective(x) + penalty.value(x)`, starting from `x0`.

    Parameters
    ----------
    objective
        An `Objective`, or a plain function together with `gradient` and perhaps `hessian`.
    penalty
        A part with kinks or bounds, which solvers handle through its proximal step.
    solver
        By default `Newton()` if there is a Hessian, otherwise `GD()`.
    seed
        For the order of the rows in `SGD`.
    report
        Turns an iterate into what the history and the callback see.

    Examples
    --------
    >>> from bayesfit.optimize import L1
    >>> minimize(lambda x: ((x - [3, 0.5]) ** 2).sum() / 2, [0, 0],
    ...          gradient=lambda x: x - [3, 0.5], penalty=L1(1.0)).x.round(9)
    array([2., 0.])
    """
    smooth: Any = objective
    if gradient is not None:
        smooth = SimpleNamespace(value=objective, gradient=gradient)
        vars(smooth).update({} if hessian is None else {"hessian": hessian})
    elif not hasattr(objective, "gradient"):
        raise ModelError("minimize needs gradient= beside a plain function.")
    if solver is None:
        solver = Newton() if hasattr(smooth, "hessian") else GD()
    elif not isinstance(solver, Solver):
        raise ModelError(f"solver= takes GD(), SGD() or Newton(), not {show(solver)}.")
    start = np.array(x0, dtype=float).ravel()
    problem = Problem(smooth, penalty, start if penalty is None else penalty.prox(start, 0.0))
    max_iter, tol = solver.defaults()
    max_iter = max_iter if solver.max_iter is None else solver.max_iter
    tol = tol if solver.tol is None else solver.tol

    steps: list[Step] = []
    status, best = None, None
    with progress_bar(type(solver).__name__, max_iter, solver.progress) as progress:
        for iteration, step in enumerate(solver.steps(problem, np.random.default_rng(seed))):
            step = step._replace(iteration=iteration)
            steps.append(step._replace(x=report(step.x) if solver.keep_iterates else None))
            if best is None or step.validation is None or step.validation < (best.validation or 0):
                best = step
            stop = solver.callback is not None and solver.callback(step._replace(x=report(step.x)))
            if not abs(step.cost) + step.gradient_norm < np.inf or _ran_away(steps, 1e12):
                status = "diverged"
            elif step.optimality <= tol:
                status = "converged"
            elif stop is True or stop is np.True_:
                status = "stopped"
            elif iteration - best.iteration >= getattr(solver, "patience", np.inf):
                status = "early_stopped"
            elif iteration >= max_iter:
                status = "diverged" if _ran_away(steps, 1.0) else "max_iter"
            if status:
                break
            progress.update()
    assert best is not None
    if status is None:
        status = "converged" if best.optimality <= ROUND_OFF else "stalled"
    elif status == "converged" and best.iteration < steps[-1].iteration:
        status = "early_stopped"
    elif status == "diverged":
        best = Step(np.full(len(start), np.nan), np.nan, np.nan, np.nan)
    name = type(solver).__name__
    return Result(best.x, best.cost, status, len(steps) - 1, best.optimality, name, steps)


def _ran_away(steps: Sequence[Step], factor: float) -> bool:
    """Whether the cost has risen above its start by `factor` times the start's own size."""
    first, last = steps[0], steps[-1]
    if factor > 1:
        return last.cost - first.cost > factor * (abs(first.cost) + first.gradient_norm + 1)
    return (
        last.cost - first.cost > 1e-9 * abs(first.cost)
        and last.gradient_norm >= first.gradient_norm
    )
