"""Stochastic gradient descent on mini-batches."""

from collections.abc import Callable, Iterator
from dataclasses import KW_ONLY, dataclass
from itertools import count

import numpy as np

from bayesfit._errors import ModelError
from bayesfit.optimize._epochs import SCHEDULES, Epochs
from bayesfit.optimize._problem import Problem, Step
from bayesfit.optimize._solver import FirstOrderSolver, is_whole, momentum_weight

TEXTBOOK_MAX_EPOCHS = 200
"""With a learning rate. The batches' noise seldom lets it converge, so this usually ends it."""
TEXTBOOK_TOL = 1e-9
"""With a learning rate. It has the gradient's units, and suits a cost of about 1."""
SCALED_MAX_EPOCHS = 5000
"""Without a learning rate the descent converges, and this only ends one that is too slow."""
SCALED_TOL = 1e-10
"""Without a learning rate. Small, since the error can be the condition number times this."""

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
        epochs = Epochs(self, problem, rng)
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


def _textbook(problem: Problem, epochs: Epochs, learning_rate: float) -> Iterator[Step]:
    """Epochs at the user's rate, whatever they do to the cost."""
    x = estimate = problem.start
    while True:
        yield problem.unscaled_step(problem.point(estimate))
        x = epochs.run(x, learning_rate)
        estimate = epochs.estimate(x)


def _variance_reduced(problem: Problem, epochs: Epochs) -> Iterator[Step]:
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
