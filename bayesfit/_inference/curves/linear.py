"""The parameters in which a curve is linear, such as amplitudes and offsets.

Their best values given the others have a formula. Solving for them leaves a smaller problem, whose
valleys are far straighter (variable projection; Golub and Pereyra, 1973).
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayesfit._inference.curves.objective import CurveObjective
from bayesfit._numeric import BoolArray, FloatArray, apply, norm, slices

STRAIGHT = 1e-9
"""A bend below this share of the change is round-off, and the curve is linear."""
LEAST_DAMPING = 1e-12
"""It keeps dependent columns from making a system singular."""
SDS_IN_IQR = 1.349
"""Of a normal distribution."""


@dataclass(frozen=True, eq=False)
class LinearPart:
    """The parameters in which a curve is linear, and their best values given the others."""

    objective: CurveObjective
    is_linear: BoolArray
    lengths: FloatArray

    @classmethod
    def of(cls, objective: CurveObjective, theta: FloatArray, among: BoolArray) -> "LinearPart":
        """Each parameter in turn joins them, if the curve is straight along a move of them all."""
        cost = objective.cost
        lengths = cost.lengths(theta)
        moves = lengths * np.random.default_rng(0).uniform(0.5, 1, len(theta))
        is_linear = np.zeros(len(theta), bool)
        here = cost.fitted_at(theta)
        for j in np.flatnonzero(among):
            own = np.arange(len(theta)) == j
            together = moves * (is_linear | own)
            around = theta + np.array([moves * own, together, 2 * together])
            alone, once, twice = cost.fitted(around) - here
            is_linear[j] = norm(twice - 2 * once) < STRAIGHT * norm(alone)
        return cls(objective, is_linear, lengths)

    def solved(self, points: FloatArray) -> FloatArray:
        """The points with their linear parameters fitted, and within the bounds."""
        points = points.copy()
        if self.is_linear.any():
            for part in slices(len(points), self.objective.cost.curve.points_at_once):
                points[part, self.is_linear] = self._solution(points[part])
        return self.objective.penalty.prox(points, 0.0)

    def _solution(self, points: FloatArray) -> FloatArray:
        """A ridge regression for each point, with a Gaussian standing in for the prior."""
        objective, cost, is_linear = self.objective, self.objective.cost, self.is_linear
        centre = objective.whole.prior.centre()[0]
        origins = np.where(is_linear, centre, points)
        offsets = cost.fitted(origins)
        moves = np.diag(self.lengths)[is_linear]
        columns = [(cost.fitted(origins + move) - offsets) / move.sum() for move in moves]
        design = np.stack(columns, axis=1)
        hessians = design @ design.mT + np.diag(self._precisions[is_linear])
        return centre[is_linear] + solve_damped(hessians, apply(design, cost.target - offsets), 0.0)

    @cached_property
    def _precisions(self) -> FloatArray:
        return prior_precisions(self.objective)


def prior_share(objective: CurveObjective) -> float:
    """The weight of minus the log prior beside half the squares."""
    return objective.whole.prior_weight / objective.whole.data_weight


def prior_precisions(objective: CurveObjective) -> FloatArray:
    """Of Gaussians with the prior's quartiles, beside half the squares: 0 where it is flat."""
    precisions = np.zeros(len(objective.cost.start))
    for positions, distribution in objective.whole.prior.terms:
        if not distribution.is_proper:
            continue
        lower, upper = distribution.quantile(np.array([0.25, 0.75])[:, None, None])
        precisions[positions] = (SDS_IN_IQR / (upper - lower)[0]) ** 2
    return prior_share(objective) * precisions


def solve_damped(
    hessians: FloatArray, right: FloatArray, damping: FloatArray | float
) -> FloatArray:
    """Each system, scaled to a unit diagonal and damped. One that is not finite gives 0."""
    scale = np.sqrt(np.diagonal(hessians, axis1=1, axis2=2))
    scale = np.where(scale > 0, scale, 1)
    scaled = hessians / scale[:, None] / scale[..., None]
    right = right / scale
    is_usable = np.isfinite(scaled).all((1, 2)) & np.isfinite(right).all(1)
    scaled[~is_usable] = right[~is_usable] = 0
    scaled += (damping + LEAST_DAMPING) * np.eye(scale.shape[1])
    return np.linalg.solve(scaled, right[..., None])[..., 0] / scale
