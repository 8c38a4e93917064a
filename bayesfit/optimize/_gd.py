"""Gradient descent: the textbook update, and a scaled and accelerated one."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass

import numpy as np

from bayesfit._numeric import FloatArray
from bayesfit.optimize._problem import Point, Problem, Step
from bayesfit.optimize._solver import FirstOrderSolver, momentum_weight

TEXTBOOK_MAX_ITER = 10_000
"""With a learning rate: enough for nine digits if each step removes 0.2% of the error."""
TEXTBOOK_TOL = 1e-9
"""With a learning rate. It has the gradient's units, and suits a cost of about 1."""
SCALED_MAX_ITER = 50_000
"""Without a learning rate. The steps needed grow as the root of the condition number."""
SCALED_TOL = 1e-11
"""Without a learning rate. Small, since the error can be the condition number times this."""

MOST_HALVINGS = 200
"""Of the rate, in one step. If 1e-60 of the rate is still too long, no step will do."""
RATE_GROWTH = 1.1
"""After each step, so that the rate recovers where the cost flattens: it doubles in about seven."""


@dataclass(frozen=True)
class GD(FirstOrderSolver):
    """Proximal gradient descent.

    For a rate t, a step minimises the penalty plus the model
    `f(x) + gradient(x) @ d + d @ d / (2 * t)` of the smooth cost f. The minimum is the textbook
    update `x - t * gradient(x)`, followed by the penalty's proximal step. If 1 / t is at least the
    curvature of f, the model lies above f, and so the step lowers the cost.

    With a `learning_rate`, that is all. Without one, each coordinate's rate is divided by its
    curvature, so that units do not matter, and t is halved until the model does lie above f. Each
    step then starts a little beyond the last iterate, which makes the error in a convex cost fall
    as 1 / k² rather than 1 / k (FISTA; Beck and Teboulle, 2009). That momentum is dropped whenever
    it points uphill (O'Donoghue and Candès, 2015).

    It also takes the options of `Solver`.

    Parameters
    ----------
    learning_rate
        The fixed rate t. Leave it out to have it found.
    stop
        "gradient" compares `tol` with the size of the gradient, "step" with the length of the
        last step.

    Examples
    --------
    >>> from bayesfit.optimize import minimize
    >>> solver = GD(learning_rate=0.25, max_iter=3, keep_iterates=True)
    >>> result = minimize(lambda x: x @ x, [8.0], gradient=lambda x: 2 * x, solver=solver)
    >>> result.history["x0"].tolist()
    [8.0, 4.0, 2.0, 1.0]
    """

    _: KW_ONLY
    stop: str = "gradient"

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require("stop", self.stop in ("gradient", "step"), "'gradient' or 'step'")

    def defaults(self) -> tuple[int, float]:
        if self.scales:
            return SCALED_MAX_ITER, SCALED_TOL
        return TEXTBOOK_MAX_ITER, TEXTBOOK_TOL

    def steps(self, problem: Problem, rng: np.random.Generator) -> Iterator[Step]:
        if self.learning_rate is None:
            points = _accelerated(problem)
        else:
            points = _textbook(problem, self.learning_rate)
        previous = None
        for point in points:
            if self.stop == "step":
                yield problem.step(*point, optimality=self._distance(problem, previous, point))
            elif self.scales:
                yield problem.step(*point)
            else:
                yield problem.unscaled_step(point)
            previous = point

    def _distance(self, problem: Problem, previous: Point | None, point: Point) -> float:
        """The length of the last step, free of units if the solver scales."""
        if previous is None:
            return np.inf
        move = point.x - previous.x
        if self.scales:
            move = np.sqrt(problem.metric / problem.unit) * move
        return float(np.linalg.norm(move))


def _textbook(problem: Problem, learning_rate: float) -> Iterator[Point]:
    """The iterates of x <- prox(x - learning_rate * gradient(x))."""
    x = problem.start
    while True:
        point = problem.point(x)
        yield point
        x = problem.prox(x - learning_rate * point.gradient, learning_rate)


def _accelerated(problem: Problem) -> Iterator[Point]:
    """The iterates of FISTA, with backtracking and restarts."""
    current = problem.point(problem.start)
    yield current
    ahead = current  # where momentum has carried the iterate, and the next step starts
    rate = 1.0
    streak = 0
    while True:
        found = _backtrack(problem, ahead, rate)
        if found is None:
            return
        new, descent, rate = found
        if np.array_equal(new.x, current.x):
            return
        yield new

        advance = new.x - current.x
        is_uphill = descent @ (problem.metric * advance) < 0
        streak = 0 if is_uphill else streak + 1
        ahead = current = new
        if streak > 0:
            ahead = problem.point(problem.project(new.x + momentum_weight(streak) * advance))
        if not np.isfinite(ahead.value):  # momentum has left the region where the cost exists
            ahead = new
            streak = 0
        rate *= RATE_GROWTH


def _backtrack(
    problem: Problem, start: Point, rate: float
) -> tuple[Point, FloatArray, float] | None:
    """A proximal gradient step, with the rate halved until the quadratic model bounds the cost.

    Returns the new point, the move to it and the rate that was accepted, or None if none was.
    """
    for _ in range(MOST_HALVINGS):
        rates = rate / problem.metric
        new = problem.point(problem.prox(start.x - rates * start.gradient, rates))
        move = new.x - start.x
        model_curvature = move @ (move / rates)
        model_value = start.value + start.gradient @ move + model_curvature / 2
        is_below_model = new.value <= model_value + problem.slack(start.value)
        # Near the minimum the values differ only by round-off, but the gradients still show
        # whether the cost curves more than the model does.
        if is_below_model and (new.gradient - start.gradient) @ move <= model_curvature:
            return new, move, rate
        rate /= 2
    return None
