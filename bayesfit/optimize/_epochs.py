"""SGD's passes over the rows, and the update that each batch makes."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from bayesfit._numeric import FloatArray, Floats, IntArray, slices
from bayesfit.optimize._linear_rows import Gathered, LinearRows
from bayesfit.optimize._objective import VectorFunction
from bayesfit.optimize._problem import Problem
from bayesfit.optimize._recurrence import Recurrence, suits

if TYPE_CHECKING:
    from bayesfit.optimize._sgd import SGD

SCHEDULES: dict[str, Callable[[float], float]] = {
    "constant": lambda t: 1.0,
    "inverse": lambda t: 1 / (1 + t),
    "sqrt": lambda t: (1 + t) ** -0.5,
    "exponential": lambda t: float(np.exp(-t)),
}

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

GATHERED_CELLS = 2**16
"""Of the design at one time. They stay in the cache, beside what the recurrence makes of them."""
LEAST_GATHERED_WIDTH = 64
"""A narrower design counts as this wide, since the recurrence has so many products for a row."""


Adaptation = Callable[[FloatArray, Floats], tuple[FloatArray, Floats]]
"""From a batch's gradient and the rates, to a direction and its rates."""


class Anchor(NamedTuple):
    """The point at which SVRG knows the gradient of all the rows."""

    x: FloatArray
    gradient: FloatArray


class Epochs:
    """Passes over the rows, with the state that momentum, Adam and averaging carry between them."""

    def __init__(self, solver: "SGD", problem: Problem, rng: np.random.Generator) -> None:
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
        self.n_used = 0
        """The rows of this epoch so far."""
        self.averaged_after = 0
        """The iterates are averaged once more rows than this have been used."""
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

        anchor = None if full_gradient is None else Anchor(start, full_gradient)
        averaged_after = self.n_rows // 2 if average_second_half else self.n_rows
        self.n_used, self.averaged_after = 0, 0 if solver.average else averaged_after

        linear = self.problem.linear_rows
        if linear is None:
            x = self._loop(start, self._batches(order), rates, anchor)
        else:
            x = self._on_linear_rows(linear, order, start, rates, anchor)
        self.n_epochs += 1
        return x

    def _loop(
        self,
        x: FloatArray,
        batches: Iterator[tuple[VectorFunction, int]],
        rates: Floats,
        anchor: Anchor | None,
    ) -> FloatArray:
        """The algorithm itself, given each batch's gradient and its number of rows."""
        is_watched = self.problem.on_batch is not None
        update = self._update_at(rates)
        for batch_gradient, size in batches:
            gradient = batch_gradient(x)
            if anchor is not None:
                # A short last batch is noisier, so its correction counts for less.
                change = gradient - batch_gradient(anchor.x)
                gradient = anchor.gradient + change * (size / self.batch_size)
            x = update(x, gradient)
            self.n_used += size
            if is_watched or self.n_used > self.averaged_after:
                self._keep(x)
        return x

    def _keep(self, x: FloatArray) -> None:
        """Show the latest iterate to whoever watches, and average it if that has begun.

        The k-th iterate has a weight proportional to k, so the start is soon forgotten.
        """
        if self.problem.on_batch is not None:
            self.problem.on_batch(x)
        if self.n_used > self.averaged_after:
            self.n_averaged += 1
            self.average = self.average + (x - self.average) * (2 / (self.n_averaged + 1))

    def _keep_block(self, iterates: FloatArray) -> None:
        """The same for the latest iterates, as rows."""
        if self.problem.on_batch is not None:
            for x in iterates:
                self.problem.on_batch(x.copy())
        n_used = self.n_used - self.batch_size * np.arange(len(iterates))[::-1]
        averaged = iterates[n_used > self.averaged_after]
        if len(averaged):
            weights = self.n_averaged + np.arange(1, len(averaged) + 1)
            self.n_averaged += len(averaged)
            total = self.n_averaged * (self.n_averaged + 1) / 2
            self.average = self.average + (weights / total) @ (averaged - self.average)

    def _batches(self, order: IntArray) -> Iterator[tuple[VectorFunction, int]]:
        for part in slices(self.n_rows, self.batch_size):
            yield self.problem.batch(order[part]), part.stop - part.start

    def _on_linear_rows(
        self,
        linear: LinearRows,
        order: IntArray,
        x: FloatArray,
        rates: Floats,
        anchor: Anchor | None,
    ) -> FloatArray:
        """Many batches are gathered at once. The loop takes those that the recurrence leaves."""
        recurrence = self._recurrence(linear, rates, anchor)
        unit = self.batch_size if recurrence is None else recurrence.n_rows
        n_units = GATHERED_CELLS // (unit * max(self.problem.size, LEAST_GATHERED_WIDTH))
        for part in slices(self.n_rows, unit * max(n_units, 1)):
            rows = linear.gather(order[part])
            if recurrence is not None:
                for block in recurrence.blocks(x, rows, None if anchor is None else anchor.x):
                    x = block.last
                    self.n_used += unit
                    if self.problem.on_batch is not None or self.n_used > self.averaged_after:
                        self._keep_block(block.iterates())
            batches = self._linear_batches(linear, rows, first=self.n_used - part.start)
            x = self._loop(x, batches, rates, anchor)
        return x

    def _linear_batches(
        self, linear: LinearRows, rows: Gathered, first: int
    ) -> Iterator[tuple[VectorFunction, int]]:
        count = len(rows.design)
        is_scalar = self.batch_size == 1 and rows.takes_scalars
        for start in range(first, count, self.batch_size):
            size = min(self.batch_size, count - start)
            part = start if is_scalar else slice(start, start + size)
            yield partial(_linear_gradient, linear, rows, part, size), size

    def _recurrence(
        self, linear: LinearRows, rates: Floats, anchor: Anchor | None
    ) -> Recurrence | None:
        """It needs an update that is linear in the iterate and the scores."""
        is_plain = not self.solver.adam and self.solver.momentum == 0
        if not is_plain or self.problem.penalty is not None or linear.ridge is None:
            return None
        precision, constant = linear.ridge
        if anchor is not None:
            constant = anchor.gradient - precision * anchor.x
        rates = np.broadcast_to(rates, precision.shape)
        if not suits(self.batch_size, rates * precision):
            return None
        return Recurrence(
            self.batch_size, rates, linear.scale, rates * precision, -rates * constant
        )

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

    def _update_at(self, rates: Floats) -> Callable[[FloatArray, FloatArray], FloatArray]:
        """One proximal step, as a function of the iterate and of one batch's gradient."""
        if self.solver.adam:
            return partial(self._adapted_update, self._adam, rates)
        if self.solver.momentum > 0:
            return partial(self._adapted_update, self._heavy_ball, rates)
        each = np.full(self.problem.size, rates)  # NumPy is quicker without a scalar
        if self.problem.penalty is None:
            return lambda x, gradient: x - each * gradient
        prox = self.problem.penalty._prox_for(each)
        return lambda x, gradient: prox(x - each * gradient)

    def _adapted_update(
        self, adapt: Adaptation, rates: Floats, x: FloatArray, gradient: FloatArray
    ) -> FloatArray:
        direction, rates = adapt(gradient, rates)
        return self.problem.prox(x - rates * direction, rates)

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


def _linear_gradient(
    linear: LinearRows, rows: Gathered, part: slice | int, size: int, x: FloatArray
) -> FloatArray:
    design = rows.design[part]
    pull = rows.score_of(part)(design.dot(x)) * (-linear.scale / size)
    gradient = pull * design if design.ndim == 1 else pull.dot(design)
    return gradient if linear.shared_gradient is None else gradient + linear.shared_gradient(x)
