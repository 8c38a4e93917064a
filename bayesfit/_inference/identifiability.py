"""Coefficients that have no finite, single best value.

There are three causes, and each has its note:

- `rank_deficient`: the columns are collinear, so the fit is the same along some direction.
- `separation`: the fit improves for ever along some direction. See `separation.py`.
- `no_unique_mode`: a lasso or a loss with straight pieces has many minima. See `ties.py`.

The first two concern only the coefficients whose prior is flat.
"""

from dataclasses import dataclass, replace

import numpy as np

from bayesfit._functions.predictor import Predictor
from bayesfit._functions.rank import RowSpace
from bayesfit._functions.row_cost import RowCost
from bayesfit._inference.one_sided import without_idle_bounds
from bayesfit._inference.separation import RANK_TOLERANCE, Margins, find_separation
from bayesfit._inference.ties import space_without_ties, space_without_ties_of_loss
from bayesfit._model.conditional import Conditional
from bayesfit._model.model import Model
from bayesfit._model.sum_to_zero import SumToZero
from bayesfit._numeric import FloatArray, IntArray, triangle
from bayesfit.families._loss import LossFamily
from bayesfit.losses import Squared

LEAST_CURVATURE = 1e-8
"""As a share of the curvature at the start. A descent that converged along a separating direction
is left with less. Less does not prove separation: it only calls for a look at the rows.
"""


@dataclass(frozen=True, eq=False)
class Identifiability:
    """What the data fails to identify, and why."""

    code: str
    """Of the note."""
    space: RowSpace
    """The combinations of coefficients that are identified."""
    direction: FloatArray | None = None
    """Under separation, a direction in which the fit improves for ever, if one was worked out."""
    constraint: SumToZero | None = None
    """For softmax, the classes over which the coefficients are now to sum to zero."""
    beyond: FloatArray | None = None
    """If the descent stalled in a thin gap between separated rows, a point z past that."""
    limits_predictions: bool = True
    """Whether a prediction outside the `space` is withheld. If not, it is that of one best fit."""

    def limits(self, size: int) -> FloatArray:
        """For each coefficient, the infinity that it goes to, or NaN if it goes to neither."""
        if self.direction is None:
            return np.full(size, np.nan)
        return np.where(self.direction == 0, np.nan, np.copysign(np.inf, self.direction))


def surely_finite(model: Model, objective: Conditional) -> bool:
    """Whether the mode is known to be finite without a look at X.

    It is if no coefficient is flat, or if only the intercepts are and the response varies.
    """
    flat = objective.prior.flat
    if not len(flat):
        return True
    response_varies = objective.cost.has_finite_intercepts and model.function.n[0] > 0
    return bool(response_varies and model.parameters.is_intercept[flat].all())


def find_unidentified(
    model: Model, objective: Conditional, z: FloatArray, converged: bool
) -> Identifiability | None:
    """Look for collinearity and separation among the flat coefficients, at a descent's end z."""
    objective = without_idle_bounds(model, objective, z)
    if surely_finite(model, objective):
        return None
    flat = objective.prior.flat
    if model.generalised is None:  # least squares cannot separate
        assert model.regression is not None
        space = model.regression.row_space_at(z, flat)
        return Identifiability("rank_deficient", space) if _is_deficient(space) else None
    cost = objective.cost.of_data
    assert isinstance(cost, RowCost)
    if not cost.predictor.family.is_separable or model.joint.jeffreys:
        cost = _as_least_squares(cost)
    if converged and _is_curved(cost, objective.constraint, z, flat):
        return None
    return _examine_rows(cost, objective.constraint, z, flat, converged)


def find_ties(model: Model, objective: Conditional, z: FloatArray) -> Identifiability | None:
    """Look for other minima that are exactly as low as z, under a lasso or a loss."""
    function = model.regression
    assert function is not None
    if _has_straight_loss(model):
        space = space_without_ties_of_loss(objective, z)
        # The minima of a loss differ in their fitted values too, and any of them serves.
        if space is None:
            return None
        return Identifiability("no_unique_mode", space, limits_predictions=False)
    if objective.penalty is None:
        return None
    if model.generalised is None and not function.is_log_concave:
        return None  # a curve's Hessian can be singular at a single minimum
    space = space_without_ties(objective, z)
    return None if space is None else Identifiability("no_unique_mode", space)


def with_ties(
    found: Identifiability | None, model: Model, objective: Conditional, z: FloatArray
) -> Identifiability | None:
    """The ties at z if they leave more unknown than the collinearity that was `found`, or that."""
    if found is not None and objective.penalty is None and not _has_straight_loss(model):
        return found
    ties = find_ties(model, objective, z)
    if found is None or ties is None:
        return found or ties
    return ties if len(ties.space.null()) > len(found.space.null()) else found


def _has_straight_loss(model: Model) -> bool:
    """Whether a row's cost may be straight in places, so that fits can tie at full rank."""
    function = model.generalised
    return function is not None and function.family.may_be_straight


def _is_deficient(space: RowSpace) -> bool:
    return len(space.groups) > 0


def _as_least_squares(cost: RowCost) -> RowCost:
    """For a fit that cannot separate: a cost whose Hessian, X'X, shows collinearity at any z."""
    predictor = Predictor(LossFamily(Squared()), cost.predictor.intercept, cost.predictor.centre)
    return replace(cost, predictor=predictor)


def _is_curved(cost: RowCost, constraint: SumToZero, z: FloatArray, flat: IntArray) -> bool:
    """Whether the cost curves upwards at z in every direction of the flat coefficients.

    At a finite, single minimum it does. Collinear columns leave a direction without curvature, and
    along a separating direction the curvature dies away. Ordinary fits pay only for this test.
    """
    constraint_rows = constraint.constraint_rows(cost)[:, flat]
    hessian = cost.hessian(z, flat) + constraint_rows.T @ constraint_rows
    scale = np.sqrt(cost.curvature()[flat])
    scaled = np.nan_to_num(hessian / scale / scale[:, None], posinf=0, neginf=0)
    return bool(np.linalg.eigvalsh(scaled)[0] > LEAST_CURVATURE)


def _examine_rows(
    cost: RowCost, constraint: SumToZero, z: FloatArray, flat: IntArray, converged: bool
) -> Identifiability | None:
    """Tell separation from collinearity, which leaves a direction that moves no row at all."""
    margins = Margins(cost.predictor, z, flat)
    if cost.predictor.family.is_separable:
        found = find_separation(cost, margins, constraint=constraint, converged=converged)
        if found is not None:
            return Identifiability(
                "separation",
                found.space,
                found.direction,
                found.constraint,
                found.beyond,
                limits_predictions=False,
            )
    root = replace(margins, doubt=0.0).uncertain_root(cost.rows)
    if constraint.features.size:
        null = _row_space(root, flat).null()
        constraint = constraint.among_tied(margins.among_all(null))
        root = _with_constraint(root, constraint.sums(len(z))[:, flat])
    space = _row_space(root, flat)
    if not _is_deficient(space):
        return None
    return Identifiability("rank_deficient", space, None, constraint)


def _row_space(root: FloatArray, flat: IntArray) -> RowSpace:
    return RowSpace.of(root[None], flat, least=RANK_TOLERANCE)


def _with_constraint(root: FloatArray, sums: FloatArray) -> FloatArray:
    """The root with the rows `sums` added, each scaled to the size of the columns that it sums."""
    size = abs(sums) @ abs(root).max(axis=0)
    scaled = sums * np.where(size > 0, size, 1)[:, None]
    return triangle(np.vstack([root, scaled]))
