"""Coefficients that have no finite, single best value.

There are three causes, and each has its note:

- `rank_deficient`: the columns are collinear, so the fit is the same along some direction.
- `separation`: the fit improves for ever along some direction. See `separation.py`.
- `no_unique_mode`: a lasso cannot choose among collinear columns. See `ties.py`.

The first two concern only the coefficients whose prior is flat.
"""

from dataclasses import dataclass, replace

import numpy as np

from bayesfit._functions.predictor import Predictor
from bayesfit._functions.rank import RowSpace
from bayesfit._functions.row_cost import RowCost
from bayesfit._inference.separation import Margins, find_separation
from bayesfit._inference.ties import space_without_ties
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
RANK_TOLERANCE = 1e-12
"""A smaller singular value, for columns of unit length, is the round-off of a dependency."""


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
    return _examine_rows(cost, objective.constraint, z, flat)


def find_ties(model: Model, objective: Conditional, z: FloatArray) -> Identifiability | None:
    """Look for other minima of a lasso that are exactly as low as z."""
    function = model.regression
    assert function is not None
    if objective.penalty is None or not function.is_likelihood:
        return None
    if model.generalised is None:
        if not function.is_log_concave:  # a curve's Hessian can be singular at a single minimum
            return None
    elif model.generalised.family.output_labels is not None:
        return None
    space = space_without_ties(objective, objective.penalty, z)
    return None if space is None else Identifiability("no_unique_mode", space)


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
    cost: RowCost, constraint: SumToZero, z: FloatArray, flat: IntArray
) -> Identifiability | None:
    """Tell collinearity from separation.

    The rows whose outcome is still uncertain at z identify the space that they span. A direction
    outside it either separates the other rows, or makes no difference to any row.
    """
    margins = Margins(cost.predictor, z, flat)
    root = margins.uncertain_root(cost.rows)
    if constraint.features.size:
        null = _row_space(root, flat).null()
        constraint = constraint.among_tied(margins.among_all(null))
        root = _with_constraint(root, constraint.sums(len(z))[:, flat])
    space = _row_space(root, flat)
    if not _is_deficient(space):
        return None
    separation = find_separation(cost, margins, space.null())
    if separation is None:
        return Identifiability("rank_deficient", space, None, constraint)
    return Identifiability("separation", space, separation.direction, constraint)


def _row_space(root: FloatArray, flat: IntArray) -> RowSpace:
    return RowSpace.of(root[None], flat, least=RANK_TOLERANCE)


def _with_constraint(root: FloatArray, sums: FloatArray) -> FloatArray:
    """The root with the rows `sums` added, each scaled to the size of the columns that it sums."""
    size = abs(sums) @ abs(root).max(axis=0)
    scaled = sums * np.where(size > 0, size, 1)[:, None]
    return triangle(np.vstack([root, scaled]))
