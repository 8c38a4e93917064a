"""What all solvers share: their options, and the steps that they yield."""

from collections.abc import Callable, Iterator
from dataclasses import KW_ONLY, dataclass, replace
from typing import ClassVar, Self

import numpy as np

from bayesfit._errors import ModelError, show
from bayesfit.optimize._problem import Problem, Step


@dataclass(frozen=True)
class Solver:
    """The base of `GD`, `SGD` and `Newton`, with the options that they all take.

    A solver only yields steps. `minimize` applies these options and decides when to stop.

    Parameters
    ----------
    max_iter
        The most steps, or for `SGD` epochs. Each solver has its own default.
    tol
        Stop once a step's `optimality` is at or below this. Each solver has its own default.
    callback
        Called with each `Step`. Returning True stops the descent.
    keep_iterates
        Add a column for each coordinate to the history.
    progress
        Show a bar once the work has taken a second or two.

    Examples
    --------
    >>> from bayesfit.optimize import GD, minimize
    >>> solver = GD(learning_rate=0.25, callback=lambda step: step.cost < 2)
    >>> result = minimize(lambda x: x @ x, [8.0], gradient=lambda x: 2 * x, solver=solver)
    >>> result.status, result.x
    ('stopped', array([1.]))
    """

    _: KW_ONLY
    max_iter: int | None = None
    tol: float | None = None
    callback: Callable[[Step], object] | None = None
    keep_iterates: bool = False
    progress: bool = True

    needs_rows: ClassVar[bool] = False
    """Whether the solver reads single rows, so that a fit must keep them."""
    keeps_batches: ClassVar[bool] = False
    """Only the copy that `with_whole_path` makes has this. It is no option, and is never saved."""

    def __post_init__(self) -> None:
        self.require("max_iter", self.max_iter is None or is_whole(self.max_iter, 0), "0 or more")
        self.require("tol", self.tol is None or self.tol >= 0, "0 or more")

    def require(self, name: str, holds: bool, wanted: str) -> None:
        """Refuse the option `name` unless `holds`, and say that it must be `wanted`."""
        if not holds:
            given = show(getattr(self, name))
            raise ModelError(f"{type(self).__name__}'s {name} must be {wanted}, not {given}.")

    def with_whole_path(self) -> Self:
        """The same solver for a picture: it keeps its iterates, and those of its mini-batches.

        Each of the latter is a step before that of its epoch, with a cost of NaN.
        """
        solver = replace(self, keep_iterates=True, callback=None)
        object.__setattr__(solver, "keeps_batches", True)
        return solver

    @property
    def scales(self) -> bool:
        """Whether the solver finds its own step lengths, and so may rescale the coordinates."""
        return True

    def defaults(self) -> tuple[int, float]:
        """`max_iter` and `tol`, where the user gave none."""
        raise NotImplementedError

    def is_out_of_patience(self, iterations_since_best: int) -> bool:
        """Whether to stop, after so many iterations without a better validation loss."""
        return False

    def steps(self, problem: Problem, rng: np.random.Generator) -> Iterator[Step]:
        """The start, then each iterate. It ends only if round-off stops all progress."""
        raise NotImplementedError


@dataclass(frozen=True)
class FirstOrderSolver(Solver):
    """A solver that steps along the gradient, at the user's rate or at one that it finds."""

    learning_rate: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        rate = self.learning_rate
        self.require("learning_rate", rate is None or 0 < rate < np.inf, "above 0")

    @property
    def scales(self) -> bool:
        return self.learning_rate is None


def is_whole(value: object, least: int) -> bool:
    """Whether `value` is an integer of at least `least`."""
    return isinstance(value, int | np.integer) and bool(value >= least)


def momentum_weight(streak: int) -> float:
    """The share of the last move to repeat, `streak` moves after a restart.

    This is Nesterov's weight (k - 1) / (k + 2) for the k-th move, which grows from 0 towards 1.
    """
    return streak / (streak + 3)
