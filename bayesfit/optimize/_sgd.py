"""Stochastic gradient descent on mini-batches."""

from collections.abc import Callable, Iterator
from dataclasses import KW_ONLY, dataclass
from itertools import count

import numpy as np

from bayesfit._errors import ModelError
from bayesfit._numeric import FloatArray, Floats, slices
from bayesfit.optimize._problem import Problem, Step
from bayesfit.optimize._solver import FirstOrderSolver, is_whole, momentum_weight

SCHEDULES: dict[str, Callable[[float], float]] = {
    "constant": lambda t: 1.0,
    "inverse": lambda t: 1 / (1 + t),
    "sqrt": lambda t: (1 + t) ** -0.5,
    "exponential": lambda t: float(np.exp(-t)),
}

TEXTBOOK_MAX_EPOCHS = 200
"""With a learning rate. The batches' noise seldom lets it converge, so this usually ends it."""
TEXTBOOK_TOL = 1e-9
"""With a learning rate. It has the gradient's units, and suits a cost of about 1."""
SCALED_MAX_EPOCHS = 5000
"""Without a learning rate the descent converges, and this only ends one that is too slow."""
SCALED_TOL = 1e-10
"""Without a learning rate. Small, since the error can be the condition number times this."""

LEAST_DEFAULT_BATCH = 32
"""Smaller batches take hardly less time each, since Python's overhead dominates."""
DEFAULT_BATCHES = 1000
"""Batches in an epoch of many rows, so that this overhead does not grow with the rows."""

PROBE_BATCHES = 4
"""How many batches have their curvature measured, since some curve more than others."""
PROBE_POWER_STEPS = 5
"""Of power iteration for each. A rough value will do, since a rate that fails is lowered."""
PROBE_NUDGE = 1e-4
"""The scaled step over which gradients are compared: local, yet far above round-off."""

RATE_GROWTH = 1.03
"""After an epoch that fell short of the minimum. It is slow, since a failure wastes an epoch."""
MILD_CUT = 0.8
"""After an epoch that overshot, or that failed when momentum may have been the cause."""
SHARP_CUT = 0.5
"""After an epoch that failed without momentum, so that the rate was the cause."""
MOST_RELATIVE_RATE = 100
"""The rate may grow to this many times the first, for a cost that is flatter near its minimum."""
LEAST_RELATIVE_RATE = 1e-12
"""If even this share of the first rate fails, no step will lower the cost."""


@dataclass(frozen=True)
class SGD(FirstOrderSolver):
    """Proximal mini-batch descent. An iteration is an epoch over freshly shuffled rows.

    When the cost is a mean over rows, the mean gradient of a random batch is a cheap, unbiased
    estimate of its gradient (Robbins and Monro, 1951). With a `learning_rate`, each batch makes
    the update of `GD` with that estimate. Its noise does not vanish at the minimum, so the
    iterates wander near it, unless a `schedule` lowers the rate or they are averaged.

    Without a learning rate, the solver scales the coordinates and measures a safe rate. From the
    second epoch on it uses `g(a) + g_batch(x) - g_batch(a)`, where a is the epoch's starting point
    and g the full gradient (SVRG; Johnson and Zhang, 2013; with a penalty, Xiao and Zhang, 2014).
    This is unbiased too, and its noise vanishes as x and a approach the minimum. So it converges
    to the minimum itself, with a penalty's exact zeros. An epoch that raises the cost is undone.

    It also takes the options of `Solver`.

    Parameters
    ----------
    learning_rate
        The rate of each update, before the schedule. Leave it out to have it found.
    batch_size
        From 1 to all the rows; the last batch of an epoch may be smaller. The default is a
        thousandth of the rows, and at least 32.
    schedule, decay
        The rate is multiplied by a function of t = decay * epochs so far: "constant", "inverse"
        1 / (1 + t), "sqrt" 1 / sqrt(1 + t), "exponential" exp(-t), or your own.
    momentum
        The share of the last update that is kept (the heavy ball; Polyak, 1964).
    adam
        Use Adam's update (Kingma and Ba, 2015), with its usual constants 0.9, 0.999 and 1e-8.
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
        is_size = self.batch_size is None or is_whole(self.batch_size, 1)
        is_schedule = callable(self.schedule) or self.schedule in SCHEDULES
        self.require("batch_size", is_size, "a whole number, 1 or more")
        self.require("schedule", is_schedule, f"a function or one of {', '.join(SCHEDULES)}")
        self.require("decay", self.decay >= 0, "0 or more")
        self.require("momentum", 0 <= self.momentum < 1, "at least 0 and below 1")
        if self.adam:
            self.require("momentum", self.momentum == 0, "0 with Adam, which has its own")
        self.require("validation", 0 <= self.validation < 1, "at least 0 and below 1")
        self.require("patience", is_whole(self.patience, 1), "a whole number, 1 or more")

    def defaults(self) -> tuple[int, float]:
        if self.scales:
            return SCALED_MAX_EPOCHS, SCALED_TOL
        return TEXTBOOK_MAX_EPOCHS, TEXTBOOK_TOL

    def is_out_of_patience(self, iterations_since_best: int) -> bool:
        return iterations_since_best >= self.patience

    def steps(self, problem: Problem, rng: np.random.Generator) -> Iterator[Step]:
        if not problem.has_batches:
            raise ModelError(
                "SGD needs an objective with n_rows and batch_gradient(x, rows). "
                "For a plain function use GD."
            )
        if self.validation == 0:
            yield from self._descend(problem, rng)
            return
        held_out, training = _hold_out(problem, self.validation, rng)
        for step in self._descend(training, rng):
            yield step._replace(validation=float(held_out.loss(step.x)))

    def _descend(self, problem: Problem, rng: np.random.Generator) -> Iterator[Step]:
        epochs = _Epochs(self, problem, rng)
        if self.learning_rate is None:
            return _variance_reduced(problem, epochs)
        return _textbook(problem, epochs, self.learning_rate)


def _hold_out(problem: Problem, share: float, rng: np.random.Generator) -> tuple[Problem, Problem]:
    """The problem on a random share of the rows, and on the rest."""
    n_held = round(share * problem.n_rows)
    if not (problem.has_subsets and 0 < n_held < problem.n_rows):
        raise ModelError("Early stopping needs rows to hold out and rows to learn from.")
    order = rng.permutation(problem.n_rows)
    return problem.subset(order[:n_held]), problem.subset(order[n_held:])


class _Epochs:
    """Passes over the rows, with the state that momentum, Adam and averaging carry between them."""

    def __init__(self, solver: SGD, problem: Problem, rng: np.random.Generator) -> None:
        self.solver = solver
        self.problem = problem
        self.rng = rng
        self.n_rows = problem.n_rows
        batch_size = solver.batch_size
        if batch_size is None:
            batch_size = max(LEAST_DEFAULT_BATCH, self.n_rows // DEFAULT_BATCHES)
        self.batch_size = min(self.n_rows, batch_size)
        self.metric: Floats = problem.metric if solver.scales else 1.0
        self.n_epochs = 0
        self.average = problem.start
        self.n_averaged = 0
        self.forget_gradients()

    def forget_gradients(self) -> None:
        """Restart the running means of momentum and Adam."""
        self.mean_gradient = np.zeros(self.problem.size)
        self.mean_square = np.zeros(self.problem.size)
        self.n_updates = 0

    def run(
        self,
        start: FloatArray,
        rate: float,
        full_gradient: FloatArray | None = None,
        average_second_half: bool = False,
    ) -> FloatArray:
        """The last iterate of one epoch. With the `full_gradient` at `start`, it is SVRG's."""
        solver = self.solver
        rates = rate * self._schedule() / self.metric
        order = self.rng.permutation(self.n_rows)
        if solver.scales:  # this epoch may be undone, so it shares no average with the others
            self.n_averaged = 0
        if solver.momentum > 0 and full_gradient is not None:
            self.mean_gradient = full_gradient

        on_batch = self.problem.on_batch
        x = start
        for part in slices(self.n_rows, self.batch_size):
            rows = order[part]
            batch_gradient = self.problem.batch(rows)
            gradient = batch_gradient(x)
            if full_gradient is not None:
                # A short last batch is noisier, so its correction counts for less.
                change = gradient - batch_gradient(start)
                gradient = full_gradient + change * len(rows) / self.batch_size
            x = self._update(x, gradient, rates)
            if on_batch is not None:
                on_batch(x)
            if solver.average or (average_second_half and 2 * part.stop > self.n_rows):
                self._add_to_average(x)
        self.n_epochs += 1
        return x

    def estimate(self, last: FloatArray) -> FloatArray:
        """What to report for an epoch that ended at `last`: the average, if one is kept.

        A coordinate that ended at its kink stays there, since averaging would spoil an exact zero.
        """
        if self.n_averaged == 0:
            return last
        penalty = self.problem.penalty
        if penalty is None:
            return self.average
        at_kink = (last == penalty.centre) & (penalty.weight > 0)
        return np.where(at_kink, last, self.average)

    def safe_rate(self) -> float:
        """One over the largest scaled curvature in a few batches, and less with momentum.

        The curvature is the Hessian's largest eigenvalue, by power iteration. Each product with
        the Hessian is a difference of two gradients.
        """
        problem = self.problem
        scale = np.sqrt(problem.metric)
        nudge = PROBE_NUDGE * np.sqrt(problem.unit)
        largest = 1.0  # the scaled Hessian of all the rows has ones on its diagonal
        for _ in range(PROBE_BATCHES):
            rows = self.rng.choice(self.n_rows, self.batch_size, replace=False)
            batch_gradient = problem.batch(rows)
            at_start = batch_gradient(problem.start)
            vector = self.rng.standard_normal(problem.size)
            for _ in range(PROBE_POWER_STEPS):
                nudged = problem.start + nudge * vector / np.linalg.norm(vector) / scale
                vector = (batch_gradient(nudged) - at_start) / (nudge * scale)
            largest = np.fmax(largest, np.linalg.norm(vector))
        return float((1 - self.solver.momentum) / largest)

    def _schedule(self) -> float:
        """What the rate is multiplied by in this epoch."""
        schedule = self.solver.schedule
        function = schedule if callable(schedule) else SCHEDULES[schedule]
        return function(self.solver.decay * self.n_epochs)

    def _add_to_average(self, x: FloatArray) -> None:
        """The k-th iterate has a weight proportional to k, so the start is soon forgotten."""
        self.n_averaged += 1
        self.average = self.average + (x - self.average) * 2 / (self.n_averaged + 1)

    def _update(self, x: FloatArray, gradient: FloatArray, rates: Floats) -> FloatArray:
        """One proximal step, for one batch's gradient."""
        if self.solver.adam:
            gradient, rates = self._adam(gradient, rates)
        elif self.solver.momentum > 0:
            gradient, rates = self._heavy_ball(gradient, rates)
        return self.problem.prox(x - rates * gradient, rates)

    def _heavy_ball(self, gradient: FloatArray, rates: Floats) -> tuple[FloatArray, Floats]:
        """The direction and rates for the velocity v <- momentum * v + gradient.

        It is written as a running mean of the gradients, with a rate 1 / (1 - momentum) times as
        long. The move is the same, and the penalty's proximal step gets the longer rate too.
        """
        momentum = self.solver.momentum
        self.mean_gradient = momentum * self.mean_gradient + (1 - momentum) * gradient
        return self.mean_gradient, rates / (1 - momentum)

    def _adam(self, gradient: FloatArray, rates: Floats) -> tuple[FloatArray, Floats]:
        """Adam's direction and rates: the running mean gradient over its root mean square.

        Both means start at zero, and are divided by their total weight to undo that bias.
        """
        self.n_updates += 1
        self.mean_gradient = 0.9 * self.mean_gradient + 0.1 * gradient
        self.mean_square = 0.999 * self.mean_square + 0.001 * gradient**2
        direction = self.mean_gradient / (1 - 0.9**self.n_updates)
        size = np.sqrt(self.mean_square / (1 - 0.999**self.n_updates))
        if self.solver.scales:
            # The rate is already safe, so Adam may only shorten it, and in a way free of units.
            size = 1 + size / np.sqrt(self.metric * self.problem.unit)
        return direction, rates / (size + 1e-8)


def _textbook(problem: Problem, epochs: _Epochs, learning_rate: float) -> Iterator[Step]:
    """Epochs at the user's rate, whatever they do to the cost."""
    x = estimate = problem.start
    while True:
        yield problem.unscaled_step(problem.point(estimate))
        x = epochs.run(x, learning_rate)
        estimate = epochs.estimate(x)


def _variance_reduced(problem: Problem, epochs: _Epochs) -> Iterator[Step]:
    """SVRG epochs, with momentum between them as in `GD`, and a rate that adapts.

    The first epoch is plain SGD, averaged over its second half: far from the minimum the noise
    matters little, and a batch needs one gradient rather than two. An epoch that raises the cost
    is undone, and the rate is lowered.
    """
    current = problem.point(problem.start)
    step = problem.step(*current)
    yield step
    rate = first_rate = epochs.safe_rate()
    previous_x = current.x
    streak = 0
    for number in count():
        ahead = problem.project(current.x + momentum_weight(streak) * (current.x - previous_x))
        if number == 0:
            last = epochs.run(ahead, rate, average_second_half=True)
        else:
            full_gradient = problem.point(ahead).gradient if streak > 0 else current.gradient
            last = epochs.run(ahead, rate, full_gradient)
        new = problem.point(epochs.estimate(last))
        new_step = problem.step(*new)

        if new_step.cost <= step.cost + problem.slack(step.cost):
            move = new.x - ahead
            is_uphill = move @ (problem.metric * (new.x - current.x)) < 0
            has_overshot = problem.subgradient(new.x, new.gradient) @ move > 0
            streak = 0 if is_uphill or number == 0 else streak + 1
            rate *= MILD_CUT if has_overshot else RATE_GROWTH
            rate = min(rate, MOST_RELATIVE_RATE * first_rate)
            previous_x = current.x
            current = new
            step = new_step
        else:
            rate *= MILD_CUT if streak > 0 else SHARP_CUT
            streak = 0
            epochs.forget_gradients()
        if rate < LEAST_RELATIVE_RATE * first_rate:
            return
        yield step
