"""Gradient descent: the textbook update, and a scaled and accelerated one."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass

import numpy as np

from bayesfit._numeric import Array
from bayesfit.optimize._problem import Problem, Solver, Step


@dataclass(frozen=True)
class GD(Solver):
    """Proximal gradient descent.

    With a `learning_rate` it is the textbook update `x <- x - learning_rate * gradient(x)`,
    followed by the penalty's proximal step if there is a penalty. Without one, it scales each
    coordinate by its curvature, finds its step by backtracking and accelerates (FISTA with
    restarts), so that units do not matter. It also takes the options of `Solver`.

    Parameters
    ----------
    stop
        "gradient" compares `tol` with the gradient's norm, "step" with the length of the last step.

    Examples
    --------
    >>> from bayesfit.optimize import minimize
    >>> solver = GD(learning_rate=0.25, max_iter=3, keep_iterates=True)
    >>> result = minimize(lambda x: x @ x, [8.0], gradient=lambda x: 2 * x, solver=solver)
    >>> result.history["x0"].tolist()
    [8.0, 4.0, 2.0, 1.0]
    """

    learning_rate: float | None = None
    _: KW_ONLY
    stop: str = "gradient"

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require("stop", self.stop in ("gradient", "step"), "'gradient' or 'step'")

    def defaults(self) -> tuple[int, float]:
        return (50_000, 1e-11) if self.scales else (10_000, 1e-9)

    def steps(self, problem: Problem, rng: np.random.Generator) -> Iterator[Step]:
        rate = self.learning_rate
        last = None
        for x, value, gradient in _accelerated(problem) if rate is None else _plain(problem, rate):
            step = problem.step(x, value, gradient, None if self.scales else 0.0)
            if self.stop == "step":
                scale = np.sqrt(problem.metric / problem.unit) if self.scales else 1.0
                length = np.inf if last is None else float(np.linalg.norm(scale * (x - last)))
                step, last = step._replace(optimality=length), x
            elif not self.scales:
                step = step._replace(optimality=step.gradient_norm)
            yield step


def _plain(problem: Problem, learning_rate: float) -> Iterator[tuple[Array, float, Array]]:
    x = problem.start
    while True:
        value, gradient = problem.evaluate(x)
        yield x, value, gradient
        x = problem.prox(x - learning_rate * gradient, learning_rate)


def _accelerated(problem: Problem) -> Iterator[tuple[Array, float, Array]]:
    x = ahead = problem.start
    value, gradient = problem.evaluate(x)
    yield x, value, gradient
    rate, run = 1.0, 0
    while True:
        for _ in range(200):
            step = rate / problem.metric
            new = problem.prox(ahead - step * gradient, step)
            move = new - ahead
            new_value, new_gradient = problem.evaluate(new)
            allowed = move @ (move / step)
            # Near the minimum the values drown in round-off, and the gradients take over.
            below = new_value <= value + gradient @ move + allowed / 2 + problem.slack(value)
            if below and (new_gradient - gradient) @ move <= allowed:
                break
            rate /= 2
        else:
            return
        if np.array_equal(new, x):
            return
        yield new, new_value, new_gradient
        run = 0 if move @ (problem.metric * (new - x)) < 0 else run + 1
        ahead, x = problem.prox(new + run / (run + 3) * (new - x), 0.0), new
        value, gradient = problem.evaluate(ahead) if run else (new_value, new_gradient)
        if not np.isfinite(value):
            ahead, value, gradient, run = new, new_value, new_gradient, 0
        rate *= 1.1
