"""A curve's objective, with the squares and the prior kept apart, and its local quadratic model."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bayesfit._functions.costs import NoData
from bayesfit._functions.curve import JACOBIAN_ERROR, CurveCost
from bayesfit._functions.jacobian import STEP
from bayesfit._model.conditional import Conditional
from bayesfit._numeric import EPS, BoolArray, FloatArray, norm
from bayesfit.optimize import L1

SUM_ROUND_OFF = 1e-13
"""The relative error allowed in a long sum, as by `optimize`."""
ROUNDINGS = 4.0
"""A residual is off by about this many machine epsilons of the terms whose difference it is."""
LEVEL = 1e-8
"""As a share of the unit, over a parameter's length. A uniform's slope by differences is less."""
LEAST_SINGULAR = 1e-9
"""For columns of unit length. A direction with a smaller singular value is noise in differences."""


@dataclass(frozen=True, eq=False)
class CurveObjective:
    """A `Conditional` whose cost is a curve's: data_weight |r|^2 / 2 + the prior's part."""

    whole: Conditional
    cost: CurveCost

    @classmethod
    def of(cls, objective: Conditional) -> "CurveObjective":
        assert isinstance(objective.cost, CurveCost)
        return cls(objective, objective.cost)

    def with_cost(self, cost: CurveCost) -> "CurveObjective":
        return CurveObjective(replace(self.whole, cost=cost), cost)

    @cached_property
    def has_prior(self) -> bool:
        return bool(self.whole.prior.terms)

    @cached_property
    def prior(self) -> Conditional:
        return replace(self.whole, cost=NoData(self.cost.start))

    @cached_property
    def penalty(self) -> L1:
        return self.whole.penalty or L1(0.0)

    def prior_value(self, theta: FloatArray) -> float:
        """With the kinks."""
        return self.prior.total(theta) if self.has_prior else 0.0

    def at(self, theta: FloatArray, steps: FloatArray | None = None) -> "Local":
        fitted = self.cost.fitted_at(theta)
        jacobian, steps = self.cost.linearised(theta, fitted, steps)
        jacobian = self.cost.refined(theta, jacobian, steps)
        return Local(self, theta, fitted - self.cost.target, jacobian, steps)

    def is_free(self, theta: FloatArray) -> BoolArray:
        """Marks the parameters that are at neither a kink nor a bound."""
        low, high = self.penalty.piece(theta)
        return (low < theta) & (theta < high)


@dataclass(frozen=True, eq=False)
class Local:
    """The Gauss-Newton model of the objective about theta. It includes the slope of any kink."""

    objective: CurveObjective
    theta: FloatArray
    residuals: FloatArray
    jacobian: FloatArray
    steps: FloatArray
    """Of the differences."""

    @cached_property
    def squares(self) -> float:
        """The data's part of the value."""
        return self.objective.whole.data_weight * float(self.residuals @ self.residuals) / 2

    @cached_property
    def value(self) -> float:
        value = self.squares + self.objective.prior_value(self.theta)
        return value if np.isfinite(value) else np.inf

    @cached_property
    def gradient(self) -> FloatArray:
        gradient = self.objective.whole.data_weight * (self.residuals @ self.jacobian)
        return gradient + self.prior_gradient if self.objective.has_prior else gradient

    @cached_property
    def prior_gradient(self) -> FloatArray:
        prior = self.objective.prior
        return prior.prior_weight * prior.prior_gradients(self.theta[None])[0]

    @cached_property
    def root(self) -> FloatArray:
        """Rows R such that R'R is the Hessian. Solving with R keeps twice the digits."""
        of_data = np.sqrt(self.objective.whole.data_weight) * self.jacobian
        if not self.objective.has_prior:
            return of_data
        return np.vstack([of_data, prior_root(self.objective, self.theta)])

    @cached_property
    def scale(self) -> FloatArray:
        """The root of the Hessian's diagonal, which is 0 for a parameter without any effect."""
        return norm(self.root, axis=0)

    @cached_property
    def unit(self) -> float:
        """The size of the value here, against which progress is measured.

        It is not the total sum of squares, since a good fit leaves only a sliver of that.
        """
        of_prior = self.objective.whole.prior_weight if self.objective.has_prior else 0.0
        return self.squares + of_prior + self.floor or 1.0

    @cached_property
    def floor(self) -> float:
        """The squares that round-off in the residuals would leave of an exact fit."""
        terms = norm(self.objective.cost.target) + abs(self.theta) @ norm(self.jacobian, axis=0)
        return float(self.objective.whole.data_weight * (ROUNDINGS * EPS * terms) ** 2 / 2)

    @cached_property
    def resolution(self) -> float:
        """The largest change in the value that may be round-off."""
        of_residuals = 2 * np.sqrt(self.squares) * np.sqrt(self.floor) + self.floor
        return float(of_residuals + SUM_ROUND_OFF * (self.unit + abs(self.value - self.squares)))

    @cached_property
    def is_level(self) -> BoolArray:
        """Marks the parameters on which neither the curve nor the prior depends here."""
        has_slope = abs(self.gradient) * self.steps / STEP > LEVEL * self.unit
        return (self.scale == 0) & ~has_slope & (self.objective.penalty.weight == 0)

    @cached_property
    def is_isolated(self) -> bool:
        """False on a plateau or in a level valley, where a descent converges to no mode."""
        flat = self.objective.whole.prior.improper & self.objective.is_free(self.theta)
        if self.is_level.any():
            return False
        return not flat.any() or bool(self.spectrum(flat)[0].min() > JACOBIAN_ERROR)

    def spectrum(self, free: BoolArray) -> tuple[FloatArray, FloatArray]:
        """The singular values of the free columns at unit length, and their directions as rows."""
        scale = np.where(self.scale > 0, self.scale, 1)[free]
        padding = np.zeros((max(len(scale) - len(self.root), 0), len(scale)))
        scaled = np.vstack([np.nan_to_num(self.root[:, free] / scale), padding])
        _, singular, right = np.linalg.svd(scaled, full_matrices=False)
        directions = np.zeros((len(scale), len(self.theta)))
        directions[:, free] = right / scale
        return singular, directions

    def whitening(self, free: BoolArray) -> FloatArray:
        """Directions, as rows, in which the Hessian is the identity. Level ones are left out."""
        singular, directions = self.spectrum(free)
        is_kept = singular > LEAST_SINGULAR
        return directions[is_kept] / singular[is_kept, None]


def prior_root(objective: CurveObjective, theta: FloatArray) -> FloatArray:
    """Square rows R such that R'R is the prior's Hessian, less a heavy tail's negative part."""
    hessian = objective.prior.hessian_block(theta, np.arange(len(theta)))
    hessian = np.nan_to_num(hessian, posinf=0, neginf=0)
    scale = np.sqrt(np.diagonal(hessian))
    if objective.whole.prior.is_independent:
        return np.diag(scale)
    scale = np.where(scale > 0, scale, 1)
    values, vectors = np.linalg.eigh(hessian / scale / scale[:, None])
    return (vectors * np.sqrt(np.maximum(values, 0))).T * scale
