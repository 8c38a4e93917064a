"""A curve's objective as the sum of squares that SciPy's `least_squares` needs.

Any prior P joins as one more residual, sqrt(2 (P + C)), which gives the right value and gradient.
The constant C keeps it real, and makes the curvature that it adds negligible. The prior's own
curvature comes from rows of the Jacobian whose residuals are 0. A parameter that passes a kink or
a bound is taken to be on it.
"""

import numpy as np

from bayesfit._inference.curves.linear import LinearPart
from bayesfit._inference.curves.objective import Local, prior_root
from bayesfit._numeric import BoolArray, FloatArray
from bayesfit.optimize import Step

TOLERANCE = 1e-10
"""The relative gain at which it ends. Newton's finer derivatives take over from there."""
FIRST_RADIUS = 0.1
"""Of the trust region, as a share of the residuals. A longer first step can leave the basin."""
SCIPYS_RADIUS = 100.0
"""What that radius is for a start at 0, in the units of the residuals that SciPy is given."""
PRIOR_MARGIN = 100.0
"""C is this many times the most that the prior's part is likely to fall."""
WALL = 1e100
"""Stands for a residual that is no number, so that the trust region shrinks."""


def step_at(local: Local) -> Step:
    """A row of the history. It keeps no iterate, and only Newton's steps have an optimality."""
    gradient_norm = float(np.linalg.norm(local.gradient))
    return Step(None, local.value, gradient_norm, np.nan)  # type: ignore[arg-type]


class Travel:
    """Levenberg and Marquardt's method on moves x of the `free` parameters from an origin.

    With a `linear` part, those parameters are solved for at every trial.
    """

    def __init__(self, origin: Local, free: BoolArray, linear: LinearPart | None = None) -> None:
        self.objective = objective = origin.objective
        self.origin = origin.theta
        self.free = free
        self.linear = linear
        self.steps: list[Step] = []
        self._low, self._high = objective.penalty.piece(origin.theta)
        self._size = np.sqrt(origin.unit) * FIRST_RADIUS / SCIPYS_RADIUS
        self._weight = np.sqrt(objective.whole.data_weight) / self._size
        self._n_rows = len(origin.residuals)
        self._differences = origin.steps
        self._last: tuple[bytes, FloatArray, FloatArray] | None = None
        self._constant = 0.0
        if objective.has_prior:
            at_origin = objective.prior_value(origin.theta)
            at_centre = objective.prior_value(objective.whole.prior.centre()[0])
            fall = abs(at_origin - at_centre) + objective.whole.prior_weight
            self._constant = PRIOR_MARGIN * fall - at_origin

    def run(self, most_trials: int) -> tuple[FloatArray, int]:
        """Where it ended, and after how many trials."""
        from scipy.optimize import least_squares

        found = least_squares(
            self._residuals,
            np.zeros(self.free.sum()),
            self._jacobian,
            method="lm",
            x_scale="jac",
            ftol=TOLERANCE,
            xtol=TOLERANCE,
            gtol=TOLERANCE,
            max_nfev=most_trials,
        )
        return self._at(found.x)[0], found.nfev

    def _at(self, x: FloatArray) -> tuple[FloatArray, FloatArray]:
        """All the parameters, and the curve. The Jacobian is asked for at the last trial."""
        if self._last is None or self._last[0] != x.tobytes():
            theta = self.origin.copy()
            theta[self.free] += x
            theta = np.minimum(np.maximum(theta, self._low), self._high)
            if self.linear is not None:
                theta = self.linear.solved(theta[None])[0]
            self._last = x.tobytes(), theta, self.objective.cost.fitted_at(theta)
        return self._last[1:]

    def _residuals(self, x: FloatArray) -> FloatArray:
        """Those of the rows, then the prior's, then a zero for each parameter."""
        theta, fitted = self._at(x)
        residuals = np.zeros(self._n_rows + 1 + len(theta))
        residuals[: self._n_rows] = self._weight * (fitted - self.objective.cost.target)
        if self.objective.has_prior:
            residuals[self._n_rows] = self._prior_residual(theta) / self._size
        return residuals if residuals @ residuals < WALL**2 else np.full(len(residuals), WALL)

    def _jacobian(self, x: FloatArray) -> FloatArray:
        objective, n_rows = self.objective, self._n_rows
        theta, fitted = self._at(x)
        of_rows, self._differences = objective.cost.linearised(theta, fitted, self._differences)
        local = Local(objective, theta, fitted - objective.cost.target, of_rows, self._differences)
        if not self.steps or local.value < self.steps[-1].cost:
            self.steps.append(step_at(local))

        jacobian = np.zeros((n_rows + 1 + len(theta), len(theta)))
        jacobian[:n_rows] = self._weight * of_rows
        if objective.has_prior:
            slope = local.prior_gradient / self._prior_residual(theta)
            jacobian[n_rows] = np.nan_to_num(slope / self._size)
            jacobian[n_rows + 1 :] = prior_root(objective, theta) / self._size
        is_inside = theta[self.free] == self.origin[self.free] + x
        columns = jacobian[:, self.free] * is_inside
        if self.linear is None or not np.isfinite(jacobian).all():
            return columns
        # What the linear parameters can make up for is no change at all (Kaufman, 1975).
        basis, _ = np.linalg.qr(jacobian[:, self.linear.is_linear])
        return columns - basis @ (basis.T @ columns)

    def _prior_residual(self, theta: FloatArray) -> float:
        return float(np.sqrt(2 * (self.objective.prior_value(theta) + self._constant)))
