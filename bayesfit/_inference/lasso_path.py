"""The lasso and the elastic net at many strengths, by an active-set method.

Measure the coefficients b from the prior's centre, and let s be their signs. At strength k, those
that are not zero solve the linear equations

    (X'X + k * ridge) b = X'y - k * l1_weight * s.

That is the minimum if b has the signs s, and if no coefficient at zero has a gradient larger than
k * l1_weight. Signs change little from one strength to the next, so the last strength's are tried
first, and those that prove wrong are changed. Without a ridge part, b is linear in k for as long as
the signs hold (Osborne, Presnell and Turlach, 2000), so one solve can serve many strengths.
"""

from dataclasses import replace

import numpy as np

from bayesfit._inference.search import descend
from bayesfit._model.conditional import Conditional
from bayesfit._model.model import Model
from bayesfit._numeric import SMALLEST_DIVISOR, BoolArray, FloatArray, IntArray

GRADIENT_TOLERANCE = 1e-11
"""By how much a gradient may miss its condition, relative to the lengths of its column and of y."""
BATCH_CELLS = 1000
"""Strengths times coefficients checked at once. With many coefficients signs seldom hold long."""
LEAST_BATCH = 2
"""One strength more than the next, which shows how the signs will change after it."""
MOST_MISSES = 12
"""After this many wrong guesses in a row, the signs are taken to be going in circles."""
MOST_ACTIVE = 3000
"""With more coefficients away from zero, a dense solve for each guess costs too much."""
SPARE_ROWS_PER_ENTRY = 3
"""A lasso with more active columns than rows is singular, so a guess fills a third of the room."""


def lasso_path(model: Model, objective: Conditional, strengths: FloatArray) -> FloatArray:
    """The minimum at each of some falling strengths, in the objective's coordinates.

    Where the guesses fail, an ordinary descent finds the next minimum, and they go on from there.
    """
    lasso = _Lasso(model, objective)
    found: list[FloatArray] = []
    signs = np.zeros(lasso.size)
    misses = 0
    while len(found) < len(strengths):
        if misses > MOST_MISSES or np.count_nonzero(signs) > MOST_ACTIVE:
            start = found[-1] if found else np.zeros(lasso.size)
            found.append(lasso.by_descent(strengths[len(found)], start))
            signs = np.sign(found[-1]) * lasso.has_kink
            misses = 0
            continue
        try:
            minima, signs = lasso.try_signs(signs, strengths[len(found) :])
        except np.linalg.LinAlgError:  # the active columns are collinear
            misses = MOST_MISSES + 1
            continue
        found.extend(minima)
        misses = 0 if len(minima) else misses + 1
    return lasso.centre + np.array(found)


class _Lasso:
    """The terms of the equations above. Its coefficients are measured from the prior's centre."""

    def __init__(self, model: Model, objective: Conditional) -> None:
        assert model.linear is not None
        assert objective.penalty is not None and objective.ridge is not None
        self.model = model
        self.objective = objective
        self.cost = objective.cost
        self.n_rows = model.linear.factor.root.shape[1]

        self.centre = objective.prior.centre()[0]
        self.size = len(self.centre)
        self.l1_weight = objective.penalty.weight / objective.data_weight
        self.has_kink = self.l1_weight > 0
        self.ridge = objective.ridge[0] / objective.data_weight
        self.has_ridge = bool(self.ridge.any())

        _, gradient = self.cost.evaluate(self.centre)
        self.correlation = -gradient  # X'y
        curvature = self.cost.curvature()
        self.lengths = np.sqrt(curvature + SMALLEST_DIVISOR)
        self.tolerance = GRADIENT_TOLERANCE * np.sqrt(curvature * self.cost.unit)

    def try_signs(self, signs: FloatArray, strengths: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The minima at the leading strengths for which these signs hold, and the next guess."""
        batch = 1 if self.has_ridge else max(LEAST_BATCH, BATCH_CELLS // self.size)
        k = strengths[:batch, None]
        active = np.flatnonzero((signs != 0) | ~self.has_kink)
        b = self._solve(active, signs, k)

        _, gradient = self.cost.many(self.centre + b, with_gradient=True)
        downhill = -gradient - k * self.ridge * b
        # Away from zero the penalty must cancel that exactly. At zero it need only be as large.
        penalty = k * self.l1_weight
        excess = abs(downhill - penalty * signs) - penalty * (signs == 0)
        is_wrong = (b * signs < 0) | ~(excess <= self.tolerance)

        fails = np.any(is_wrong, axis=1)
        if not fails.any():
            return b, signs
        first = int(fails.argmax())
        joining = self._joining(is_wrong[first] & (signs == 0), excess[first], len(active))
        signs = signs * ~is_wrong[first]
        signs[joining] = np.sign(downhill[first, joining])
        return b[:first], signs * self.has_kink

    def _solve(self, active: IntArray, signs: FloatArray, k: FloatArray) -> FloatArray:
        """The equations' solution for each of a column of strengths: one, if there is a ridge."""
        gram = self.cost.hessian(self.centre, active)
        gram.flat[:: len(active) + 1] += k[0] * self.ridge[active]
        right_sides = np.array([self.correlation[active], (self.l1_weight * signs)[active]])
        # Each equation is divided by its column's length, so that pivoting does not go by units.
        lengths = self.lengths[active]
        unshrunk, shrinkage = np.linalg.solve((gram / lengths).T, (right_sides / lengths).T).T
        b = np.zeros((len(k), self.size))
        b[:, active] = unshrunk - k * shrinkage
        return b

    def _joining(self, wants_to_join: BoolArray, excess: FloatArray, n_active: int) -> IntArray:
        """The coefficients that leave zero next. If room is short, the steepest go first."""
        joining = np.flatnonzero(wants_to_join)
        if self.has_ridge:
            return joining
        room = max(1, (self.n_rows - n_active) // SPARE_ROWS_PER_ENTRY)
        order = np.argsort(-excess[joining] / self.tolerance[joining])
        return joining[order[:room]]

    def by_descent(self, k: float, start: FloatArray) -> FloatArray:
        """The minimum at one strength, by proximal Newton steps."""
        scaled = replace(self.objective, prior_weight=self.objective.prior_weight * k)
        return descend(self.model, scaled, self.centre + start).x - self.centre
