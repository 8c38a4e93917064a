"""The negative log posterior of a regression's coefficients, in the form that solvers take."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bayesfit._functions.costs import NegativeLogLikelihood
from bayesfit._model.sum_to_zero import SumToZero
from bayesfit._numeric import FloatArray, Floats, IntArray
from bayesfit.optimize import L1
from bayesfit.optimize._linear_rows import LinearRows
from bayesfit.priors._joint_prior import JointPrior, Term


class _SmoothPrior(NamedTuple):
    """Minus the log prior without its kinks, at each of some points."""

    value: FloatArray
    gradient: FloatArray
    """In z."""
    curvature: FloatArray
    """The Hessian's diagonal in theta, where the parameters are independent."""


@dataclass(frozen=True, eq=False)
class Conditional:
    """-`weight` times `Model.log_density`, less a constant, at fixed auxiliary parameters.

    That is the textbook's mean cost plus a penalty,

        data_weight * cost(z) + prior_weight * -log prior(z),

    in the cost's coordinates z. It is an `optimize.Objective` for the smooth part, and leaves the
    prior's kinks and bounds to `penalty`. `Model.conditional` makes one.
    """

    cost: NegativeLogLikelihood
    prior: JointPrior
    constraint: SumToZero
    weight: float
    data_weight: float
    prior_weight: float
    bounds: L1 | None = None
    """If given, these take the place of the prior's kinks and bounds."""

    def without_prior(self, bounds: L1 | None = None) -> "Conditional":
        return replace(self, prior=JointPrior(self.prior.size), bounds=bounds)

    def uncentre(self, z: FloatArray) -> FloatArray:
        """The coefficients in the user's coordinates."""
        return self.constraint.fix(self.cost.coordinates.uncentre(z))

    def uncentre_steps(self, steps: FloatArray) -> FloatArray:
        """The changes in the coefficients that changes in z amount to."""
        return self.constraint.fix(self.cost.coordinates.uncentre_steps(steps))

    @cached_property
    def penalty(self) -> L1 | None:
        """The part of the prior that has no gradient."""
        if self.bounds is not None:
            return self.bounds
        weights = self.prior.l1_weights()
        lower, upper = self.prior.bounds()
        if not weights.any() and np.isinf(lower).all() and np.isinf(upper).all():
            return None
        # The density is highest at a pole, whatever the data says, so the mode is held there.
        at_lower, at_upper = self.prior.poles
        upper = np.where(at_lower, lower, upper)
        lower = np.where(at_upper, upper, lower)
        kinks = np.where(weights > 0, self.prior.centre()[0], 0)
        return L1(self.prior_weight * weights, kinks, lower, upper)

    def total(self, z: FloatArray) -> float:
        """The smooth part and the penalty together."""
        return self.value(z) + (self.penalty.value(z) if self.penalty else 0)

    @cached_property
    def start(self) -> FloatArray:
        """The better of the data's own start and the prior's centre."""
        own, centre = self.cost.start, self.prior.centre()[0]
        if not centre.any():
            return own
        flat = self.prior.uncovered
        theta = np.where(flat, self.cost.coordinates.uncentre(own), centre)
        central = np.where(flat, own, self.cost.coordinates.centre(theta))
        inside = own if self.penalty is None else self.penalty.prox(own, 0.0)
        if self.penalty is not None:
            central = self.penalty.prox(central, 0.0)
        return inside if self.total(inside) <= self.total(central) else central

    # The prior's smooth part.

    @cached_property
    def _smooth_terms(self) -> list[Term]:
        return [term for term in self.prior.terms if term.distribution.has_smooth_part]

    @cached_property
    def centred_intercepts(self) -> IntArray:
        """The positions of the intercepts that have a prior, and that centring has moved."""
        means = self.cost.coordinates.means
        if means is None:
            return np.zeros(0, np.intp)
        intercepts = np.arange(0, self.prior.size, len(means) + 1)
        return intercepts[~self.prior.uncovered[intercepts]]

    def _smooth_prior(self, points: FloatArray) -> _SmoothPrior:
        coordinates = self.cost.coordinates
        is_moved = len(self.centred_intercepts) > 0
        theta = coordinates.uncentre(points) if is_moved else points
        value = np.zeros(len(points))
        slope, curvature = np.zeros((2, *points.shape))
        for positions, distribution in self._smooth_terms:
            own, slope[:, positions], curvature[:, positions] = distribution.smooth(
                theta[:, positions]
            )
            if self.prior.poles.any():  # the infinite height of a pole is left out as a constant
                is_at_pole = np.isneginf(own)
                own = np.where(is_at_pole, 0.0, own)
                for part in (slope, curvature):
                    part[:, positions] = np.where(is_at_pole, 0.0, part[:, positions])
            value += own.sum(1)
        gradient = coordinates.centre_gradient(slope) if is_moved else slope
        return _SmoothPrior(value, gradient, curvature)

    def prior_gradients(self, points: FloatArray) -> FloatArray:
        """Of -log prior, with its kinks, at each point."""
        gradients = self._smooth_prior(points).gradient
        if self.penalty is None:
            return gradients
        l1_weights = self.penalty.weight / self.prior_weight
        return gradients + l1_weights * np.sign(points - self.penalty.centre)

    @cached_property
    def constraint_rows(self) -> FloatArray:
        """Rows R that add |R z|^2 / 2 to the cost, to hold softmax coefficients' sums at zero."""
        return self.constraint.constraint_rows(self.cost)

    def _with_prior(
        self, points: FloatArray, costs: Floats, gradients: Floats
    ) -> tuple[FloatArray, FloatArray]:
        """The objective's values and gradients, from the data's."""
        if len(self.constraint_rows):
            sums = points @ self.constraint_rows.T
            costs = costs + (sums**2).sum(1) / 2
            gradients = gradients + sums @ self.constraint_rows
        values = np.multiply(self.data_weight, costs)
        gradients = np.multiply(self.data_weight, gradients)
        if not self._smooth_terms:
            return values, gradients
        value, slope, _ = self._smooth_prior(points)
        return values + self.prior_weight * value, gradients + self.prior_weight * slope

    def with_prior(self, z: FloatArray, cost: float, gradient: Floats) -> tuple[float, FloatArray]:
        """The same for one point."""
        values, gradients = self._with_prior(z[None], cost, gradient)
        return float(np.ravel(values)[0]), np.ravel(gradients)

    def _prior_hessian(self, z: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The Hessian beside the data's, as a diagonal and rows R that add R'R."""
        diagonal = self.prior_weight * self._smooth_prior(z[None]).curvature[0]
        # In z, a prior on an intercept bears on the slopes too, so it is no longer diagonal.
        # R'R cannot be negative, as the curvature in a heavy tail is, so its size stands in.
        intercepts = self.centred_intercepts
        units = intercepts[:, None] == np.arange(len(z))
        rows = [np.sqrt(abs(diagonal[intercepts, None])) * units]
        diagonal[intercepts] = 0
        for positions, distribution in self.prior.terms:
            if not distribution.is_independent:
                coupling = distribution.coupling_rows()
                own = np.zeros((len(coupling), len(z)))
                own[:, positions] = np.sqrt(self.prior_weight) * coupling
                rows.append(own)
        in_z = self.cost.coordinates.centre_gradient(np.vstack(rows))
        return diagonal, np.vstack([in_z, np.sqrt(self.data_weight) * self.constraint_rows])

    @cached_property
    def ridge(self) -> tuple[FloatArray, FloatArray] | None:
        """The smooth prior's gradient as `precision * z + at_zero`, if it is so simple."""
        if not self.prior.is_quadratic or len(self.centred_intercepts) or len(self.constraint_rows):
            return None
        _, at_zero, precision = self._smooth_prior(np.zeros((1, self.prior.size)))
        return self.prior_weight * precision[0], self.prior_weight * at_zero[0]

    # What `optimize.Objective` asks for.

    def value(self, z: FloatArray) -> float:
        costs = self.cost.many(z[None])[0]
        return float(self._with_prior(z[None], costs, 0.0)[0][0])

    def values(self, points: FloatArray) -> FloatArray:
        """The smooth part at many points."""
        return self._with_prior(points, self.cost.many(points)[0], 0.0)[0]

    def value_and_gradient(self, z: FloatArray) -> tuple[float, FloatArray]:
        value, gradient = self.with_prior(z, *self.cost.evaluate(z))
        self._last_gradient[:] = [(z.tobytes(), gradient.copy())]
        return value, gradient

    def gradient(self, z: FloatArray) -> FloatArray:
        """A descent's last is kept, since the look for ties asks for it again."""
        for point, gradient in self._last_gradient:
            if point == z.tobytes():
                return gradient.copy()
        return self.value_and_gradient(z)[1]

    @cached_property
    def _last_gradient(self) -> list[tuple[bytes, FloatArray]]:
        return []

    def hessian(self, z: FloatArray) -> FloatArray:
        diagonal, rows = self._prior_hessian(z)
        return self.data_weight * self.cost.hessian(z) + np.diag(diagonal) + rows.T @ rows

    def hessian_block(self, z: FloatArray, columns: IntArray) -> FloatArray:
        """Without the negative curvature of a heavy-tailed prior, as is `hessian_operator`."""
        diagonal, rows = self._prior_hessian(z)
        hessian = self.cost.hessian(z, columns)
        hessian *= self.data_weight
        hessian[np.diag_indices(len(columns))] += np.maximum(diagonal[columns], 0)
        return hessian + rows[:, columns].T @ rows[:, columns] if len(rows) else hessian

    def hessian_operator(self, z: FloatArray) -> Callable[[FloatArray], FloatArray]:
        diagonal, rows = self._prior_hessian(z)
        diagonal = np.maximum(diagonal, 0)
        of_data = self.cost.hessian_operator(z)
        return lambda v: self.data_weight * of_data(v) + diagonal * v + (rows @ v) @ rows

    def curvature(self, z: FloatArray) -> FloatArray:
        diagonal, rows = self._prior_hessian(z)
        return self.data_weight * self.cost.curvature() + abs(diagonal) + (rows**2).sum(0)

    @cached_property
    def unit(self) -> float:
        return self.data_weight * self.cost.unit or self.prior_weight or 1.0

    @property
    def n_rows(self) -> int:
        return self.cost.n_rows

    def subset(self, rows: IntArray) -> "Conditional":
        share = len(rows) / self.n_rows
        return replace(self, cost=self.cost.subset(rows), data_weight=self.data_weight / share)

    def loss(self, z: FloatArray) -> float:
        """The data's part alone, for validation."""
        return float(self.data_weight * self.cost.many(z[None])[0][0])

    def batch(self, rows: IntArray) -> Callable[[FloatArray], FloatArray]:
        """The rows' mean gradient plus the whole prior's, so that every batch aims at the MAP."""
        of_rows = self.cost.batch(rows)
        to_all_rows = self.n_rows / len(rows)
        factor = to_all_rows * self.data_weight
        return lambda z: factor * of_rows(z) + self._shared_gradient(z)

    @cached_property
    def _shared_gradient(self) -> Callable[[FloatArray], FloatArray]:
        """Of all but the rows. It is asked for at every batch, so a linear one is written out."""

        def general(z: FloatArray) -> FloatArray:
            return np.ravel(self._with_prior(z[None], 0.0, np.zeros(len(z)))[1])

        if self.ridge is not None:
            precision, at_zero = self.ridge
            return lambda z: precision * z + at_zero
        if not self.prior.is_gaussian:
            return general
        zero = np.zeros(self.prior.size)
        (diagonal, rows), at_zero = self._prior_hessian(zero), general(zero)
        return lambda z: diagonal * z + rows.dot(z).dot(rows) + at_zero

    @cached_property
    def linear_rows(self) -> LinearRows | None:
        gather = self.cost.gatherer()
        if gather is None:
            return None
        shared = self._shared_gradient if self._smooth_terms else None
        return LinearRows(gather, self.n_rows * self.data_weight, shared, self.ridge)

    def batch_gradient(self, z: FloatArray, rows: IntArray) -> FloatArray:
        return self.batch(rows)(z)
