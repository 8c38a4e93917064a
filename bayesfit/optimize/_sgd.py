"""Stochastic gradient descent on mini-batches."""

from collections.abc import Callable, Iterator
from dataclasses import KW_ONLY, dataclass, replace
from itertools import count

import numpy as np

from bayesfit._errors import ModelError
from bayesfit._numeric import Array, slices
from bayesfit.optimize._problem import Problem, Solver, Step, is_whole

SCHEDULES: dict[str, Callable[[float], float]] = {
    "constant": lambda t: 1.0,
    "inverse": lambda t: 1 / (1 + t),
    "sqrt": lambda t: (1 + t) ** -0.5,
    "exponential": lambda t: float(np.exp(-t)),
}


@dataclass(frozen=True)
class SGD(Solver):
    """Proximal mini-batch descent. An iteration is an epoch over freshly shuffled rows.

    With a `learning_rate` each batch makes the textbook update with its mean gradient. Without
    one, the solver scales the coordinates, measures a safe rate, and from the second epoch on
    cancels the batches' noise against the last full gradient (SVRG). It then converges to the
    minimum itself, with a penalty's exact zeros. It also takes the options of `Solver`.

    Parameters
    ----------
    batch_size
        From 1 to all the rows; the last batch of an epoch may be smaller. The default is a
        thousandth of the rows, and at least 32.
    schedule, decay
        The rate is multiplied by a function of t = decay * epochs so far: "constant", "inverse"
        1 / (1 + t), "sqrt" 1 / sqrt(1 + t), "exponential" exp(-t), or your own.
    momentum
        The share of the last update that is kept (heavy ball).
    adam
        Use Adam's update, with its usual constants 0.9, 0.999 and 1e-8.
    average
        Report a running mean of the iterates, in which later ones weigh more (Polyak averaging).
    validation, patience
        Hold out this share of the rows, stop once their loss has not fallen for `patience`
        epochs, and return the best epoch.

    Examples
    --------
    >>> import bayesfit as bf
    >>> model = bf.likelihoods.LinearRegression(sd=1), bf.priors.Laplace(scale=0.5)
    >>> X = [[1, 1], [2, -1], [3, 0], [4, 1], [5, -1]]
    >>> bf.fit(*model, [1, 2, 3, 4, 5], X=X, solver=SGD(batch_size=2)).map.round(6).tolist()
    [0.6, 0.8, 0.0]
    """

    learning_rate: float | None = None
    _: KW_ONLY
    batch_size: int | None = None
    schedule: str | Callable[[float], float] = "constant"
    decay: float = 0.1
    momentum: float = 0.0
    adam: bool = False
    average: bool = False
    validation: float = 0.0
    patience: int = 5

    needs_rows = True

    def __post_init__(self) -> None:
        super().__post_init__()
        size, known = self.batch_size, callable(self.schedule) or self.schedule in SCHEDULES
        self.require("batch_size", size is None or is_whole(size, 1), "a whole number, 1 or more")
        self.require("schedule", known, f"a function or one of {', '.join(SCHEDULES)}")
        self.require("decay", self.decay >= 0, "0 or more")
        self.require("momentum", 0 <= self.momentum < 1, "at least 0 and below 1")
        self.require(
            "momentum", not (self.momentum and self.adam), "0 with Adam, which has its own"
        )
        self.require("validation", 0 <= self.validation < 1, "at least 0 and below 1")
        self.require("patience", is_whole(self.patience, 1), "a whole number, 1 or more")

    def defaults(self) -> tuple[int, float]:
        return (5000, 1e-10) if self.scales else (200, 1e-9)

    def steps(self, problem: Problem, rng: np.random.Generator) -> Iterator[Step]:
        objective = problem.objective
        if not (hasattr(objective, "batch_gradient") and hasattr(objective, "n_rows")):
            raise ModelError(
                "SGD needs an objective with n_rows and batch_gradient(x, rows). "
                "For a plain function use GD."
            )
        score = None
        if self.validation:
            held = round(self.validation * objective.n_rows)
            if not hasattr(objective, "subset") or not 0 < held < objective.n_rows:
                raise ModelError("Early stopping needs rows to hold out and rows to learn from.")
            order = rng.permutation(objective.n_rows)
            held_out = objective.subset(order[:held])
            score = getattr(held_out, "loss", held_out.value)
            problem = replace(problem, objective=objective.subset(order[held:]))
        epoch = _Epoch(self, problem, rng)
        for step in _safeguarded(epoch) if self.scales else _plain(epoch):
            yield step if score is None else step._replace(validation=float(score(step.x)))


class _Epoch:
    """One pass over the rows, with the state that momentum and Adam carry between passes."""

    def __init__(self, solver: SGD, problem: Problem, rng: np.random.Generator) -> None:
        self.solver, self.problem, self.rng = solver, problem, rng
        self.n_rows = problem.objective.n_rows
        self.batch_size = min(self.n_rows, solver.batch_size or max(32, self.n_rows // 1000))
        self.metric = problem.metric if solver.scales else 1.0
        self.done = self.averaged = 0
        self.mean = problem.start
        self.reset()

    def reset(self) -> None:
        self.velocity = self.square = np.zeros(len(self.problem.start))
        self.updates = 0

    def run(
        self, x: Array, rate: float, anchor: Array | None = None, settle: bool = False
    ) -> tuple[Array, Array]:
        """The last iterate and the one to report. `anchor` is the full gradient at `x`."""
        solver = self.solver
        schedule = solver.schedule if callable(solver.schedule) else SCHEDULES[solver.schedule]
        step = rate * schedule(solver.decay * self.done) / self.metric
        order = self.rng.permutation(self.n_rows)
        start = x
        if solver.scales:  # each epoch is judged on its own
            self.averaged = 0
            if solver.momentum and anchor is not None:
                self.velocity = anchor
        for part in slices(self.n_rows, self.batch_size):
            rows = order[part]
            gradient_at = self.problem.batch(rows)
            gradient = gradient_at(x)
            if anchor is not None:
                gradient = anchor + (gradient - gradient_at(start)) * len(rows) / self.batch_size
            x = self._update(x, gradient, step)
            if solver.average or (settle and 2 * part.stop > self.n_rows):
                self.averaged += 1
                self.mean = self.mean + (x - self.mean) * 2 / (self.averaged + 1)
        self.done += 1
        if not self.averaged:
            return x, x
        penalty = self.problem.penalty
        at_kink = False if penalty is None else (x == penalty.centre) & (penalty.weight > 0)
        return x, np.where(at_kink, x, self.mean)

    def _update(self, x: Array, gradient: Array, step: Array) -> Array:
        momentum = self.solver.momentum
        if self.solver.adam:
            self.updates += 1
            self.velocity = 0.9 * self.velocity + 0.1 * gradient
            self.square = 0.999 * self.square + 0.001 * gradient**2
            size = np.sqrt(self.square / (1 - 0.999**self.updates))
            if self.solver.scales:
                size = 1 + size / np.sqrt(self.metric * self.problem.unit)
            step = step / (size + 1e-8)
            gradient = self.velocity / (1 - 0.9**self.updates)
        elif momentum:
            # As a running mean with a longer step, so that the penalty is stepped as far.
            self.velocity = momentum * self.velocity + (1 - momentum) * gradient
            gradient, step = self.velocity, step / (1 - momentum)
        return self.problem.prox(x - step * gradient, step)

    def safe_rate(self) -> float:
        """One over the largest curvature in a few batches, by power iteration."""
        problem, scale = self.problem, np.sqrt(self.problem.metric)
        x, nudge, largest = problem.start, 1e-4 * np.sqrt(problem.unit), 1.0
        for _ in range(4):
            rows = self.rng.choice(self.n_rows, self.batch_size, replace=False)
            gradient_at = problem.batch(rows)
            base, v = gradient_at(x), self.rng.standard_normal(len(x))
            for _ in range(5):
                moved = x + nudge * v / np.linalg.norm(v) / scale
                v = (gradient_at(moved) - base) / (nudge * scale)
            largest = np.fmax(largest, np.linalg.norm(v))
        return float((1 - self.solver.momentum) / largest)


def _plain(epoch: _Epoch) -> Iterator[Step]:
    problem, rate = epoch.problem, epoch.solver.learning_rate
    assert rate is not None
    x = shown = problem.start
    while True:
        step = problem.step(shown, *problem.evaluate(shown), optimality=0.0)
        yield step._replace(optimality=step.gradient_norm)
        x, shown = epoch.run(x, rate)


def _safeguarded(epoch: _Epoch) -> Iterator[Step]:
    """Epochs with momentum between them. One that raises the cost is undone."""
    problem = epoch.problem
    value, gradient = problem.evaluate(problem.start)
    best = problem.step(problem.start, value, gradient)
    yield best
    rate = limit = epoch.safe_rate()
    last, run = best.x, 0
    for number in count():
        ahead = problem.prox(best.x + run / (run + 3) * (best.x - last), 0.0)
        anchor = problem.evaluate(ahead)[1] if run else gradient
        _, x = epoch.run(ahead, rate, anchor if number else None, settle=not number)
        new_value, new_gradient = problem.evaluate(x)
        step = problem.step(x, new_value, new_gradient)
        slack = problem.slack(best.cost)
        if step.cost <= best.cost + slack:
            uphill = (ahead - x) @ (problem.metric * (x - best.x)) > 0
            overshot = problem.subgradient(x, new_gradient) @ (x - ahead) > 0
            run = 0 if uphill or not number else run + 1
            rate = min(rate * (0.8 if overshot else 1.03), 100 * limit)
            last, best, gradient = best.x, step, new_gradient
        else:
            rate, run = rate * (0.8 if run else 0.5), 0
            epoch.reset()
        if rate < 1e-12 * limit:
            return
        yield best
