"""Whether a convex cost has many minima, as a lasso has when two equal columns share one effect.

From one minimum, the others lie in the directions along which the cost is level. Such a direction
meets no curvature. And it moves a coefficient or a row off a kink only to a side on which the
slope is just what balances the rest of the gradient. For a lasso the coefficients that can move
are the equicorrelation set (Tibshirani, 2013). For a kinked loss this is the condition for a linear
programme's solution to be unique (Mangasarian, 1979).
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from bayesfit._functions.predictor import Predictor
from bayesfit._functions.rank import RowSpace
from bayesfit._functions.row_cost import RowCost
from bayesfit._inference.cone import Subspace, span_of_cone
from bayesfit._model.conditional import Conditional
from bayesfit._numeric import BoolArray, FloatArray, IntArray
from bayesfit._statistics.rows import Block

TIE_TOLERANCE = 1e-7
"""A slope within this share of a kink's own equals it, to the accuracy of a descent."""
AT_KINK = 1e-10
"""A coefficient this near its kink, in units of the cost's curvature, is off it by round-off."""
MOST_COLUMNS = 3000
"""With more, the dense Hessian is too costly to factorise, and ties are not looked for."""
SINGULAR = 1e-14
"""Times the number of columns: the round-off in an eigenvalue of a Hessian with unit diagonal."""
INDEFINITE = -1e-6
"""A lower eigenvalue is no round-off: the cost is not convex here, and so proves no tie."""
NEGLIGIBLE = 1e-7
"""The accuracy of a null direction of a Hessian, which has half the digits of the rows."""
REACHES = (1e-10, 1e-8, 1e-6)
"""How near its kink a row must be to count as on it, as a share of the spread of y. A descent ends
nearer than the first as a rule. The others are tried if the gradient does not balance with that."""
BALANCED = 1e-9
"""The share of the rows' slopes that may be left over in a gradient that counts as zero."""


class _Slopes(NamedTuple):
    """Of the penalty in each coefficient, on either side of z. Beyond a bound it is infinite."""

    below: FloatArray
    above: FloatArray

    @classmethod
    def of(cls, objective: Conditional, z: FloatArray) -> "_Slopes":
        penalty = objective.penalty
        if penalty is None:
            return cls(np.zeros(len(z)), np.zeros(len(z)))
        curvature = objective.curvature(z)
        reach = np.where(curvature > 0, AT_KINK * np.sqrt(objective.unit / curvature), 0)
        below = np.where(z - reach > penalty.centre, penalty.weight, -penalty.weight)
        above = np.where(z + reach < penalty.centre, -penalty.weight, penalty.weight)
        return cls(
            np.where(z - reach > penalty.lower, below, -np.inf),
            np.where(z + reach < penalty.upper, above, np.inf),
        )

    def level_sides(self, gradient: FloatArray, size: FloatArray) -> tuple[BoolArray, BoolArray]:
        """Whether each coefficient can fall, and whether it can rise, at no first-order cost.

        `size` is that of a typical gradient, for a coefficient at a bound that has no L1 weight.
        """
        is_free = self.below == self.above
        sides = []
        for slope in self:
            tolerance = np.where(slope == 0, BALANCED * size, TIE_TOLERANCE * abs(slope))
            sides.append(is_free | (np.isfinite(slope) & (abs(gradient + slope) <= tolerance)))
        return sides[0], sides[1]


def space_without_ties(objective: Conditional, z: FloatArray) -> RowSpace | None:
    """For a curved cost: the combinations that all the minima share, or None if z is the only one.

    All the minima have the same fitted values, and so the same gradient.
    """
    size = np.sqrt(objective.unit * objective.curvature(z))
    may_fall, may_rise = _Slopes.of(objective, z).level_sides(objective.gradient(z), size)
    columns = np.flatnonzero(may_fall | may_rise)
    if not 0 < len(columns) <= MOST_COLUMNS:
        return None
    hessian = objective.hessian_block(z, columns)
    diagonal = np.diagonal(hessian)
    scale = np.sqrt(np.where(diagonal > 0, diagonal, 1))
    one_sided = _one_sided(np.eye(len(columns)), may_fall[columns], may_rise[columns])
    level = _level_directions(hessian, one_sided, scale)
    if level is None:
        return None
    steps = np.zeros((len(level), len(z)))
    steps[:, columns] = level
    return RowSpace.without(objective.uncentre_steps(steps)[:, columns], columns, scale)


def space_without_ties_of_loss(objective: Conditional, z: FloatArray) -> RowSpace | None:
    """The same for a loss with straight pieces, whose minima may differ in their fitted values.

    Only the coefficients whose prior has no curvature can move, so the others are left out.
    """
    cost = objective.cost
    assert isinstance(cost, RowCost)
    is_straight = np.ones(len(z), bool)
    for positions, distribution in objective.prior.terms:
        is_straight[positions] = distribution.is_uniform or not distribution.has_smooth_part
    columns = np.flatnonzero(is_straight)
    if not len(columns):
        return None
    # A prior on the intercept holds the user's own, and not the centred one.
    is_centred = not len(objective.centred_intercepts)
    frame = cost.predictor
    if not is_centred:
        frame = replace(frame, centre=np.zeros_like(frame.centre))
    slopes = _Slopes(*(side[columns] / objective.data_weight for side in _Slopes.of(objective, z)))

    spread = _spread_of_predictor(cost)
    # The error in a coefficient that is left out would open a false tie as wide as itself.
    for reach in REACHES if is_straight.all() else REACHES[-1:]:
        probe = _Probe(cost.predictor, frame, z, columns, reach * spread)
        rows = cost.rows.total(probe.of_block, _Rows.merge)
        balance = _balancing_slopes(rows, slopes) if cost.predictor.family.hinges else rows.below
        if balance is not None:
            break
    else:
        return None

    gradient = rows.gradient + balance @ rows.design
    may_fall, may_rise = slopes.level_sides(gradient, rows.size)
    can_move = may_fall | may_rise
    columns = columns[can_move]
    if not 0 < len(columns) <= MOST_COLUMNS:
        return None
    tolerance = TIE_TOLERANCE * (rows.above - rows.below)
    row_may_fall = rows.is_straight_below & (balance <= rows.below + tolerance)
    row_may_rise = rows.is_straight_above & (balance >= rows.above - tolerance)
    design = rows.design[:, can_move]
    held = design[~row_may_fall & ~row_may_rise]
    hessian = held.T @ held
    if not cost.predictor.family.hinges:
        hessian += cost.rows.total(replace(probe, columns=columns).curved_gram)

    squares, n = cost.rows.total(partial(_squares, frame))
    scale = np.sqrt(np.where(squares > 0, squares / n, 1))[columns]
    of_coefficients = _one_sided(np.eye(len(columns)), may_fall[can_move], may_rise[can_move])
    one_sided = np.vstack([of_coefficients, _one_sided(design, row_may_fall, row_may_rise)])
    level = _level_directions(hessian, one_sided, scale)
    if level is None:
        return None
    steps = np.zeros((len(level), len(z)))
    steps[:, columns] = level
    if is_centred:
        steps = objective.uncentre_steps(steps)
    return RowSpace.without(steps[:, columns], columns, scale)


def _one_sided(rows: FloatArray, may_fall: BoolArray, may_rise: BoolArray) -> FloatArray:
    """Those rows that can move one way only, signed so that they may not fall."""
    return np.vstack([rows[may_rise & ~may_fall], -rows[may_fall & ~may_rise]])


def _level_directions(
    hessian: FloatArray, one_sided: FloatArray, scale: FloatArray
) -> FloatArray | None:
    """Rows that span the directions without curvature that lower no `one_sided` row, if any."""
    scaled = hessian / scale / scale[:, None]
    null = _null_directions(scaled / max(1.0, float(np.diagonal(scaled).max())))
    if null is None:
        return None
    span, _ = span_of_cone(Subspace.spanned_by(null, NEGLIGIBLE), one_sided / scale)
    return span.basis.T / scale if span.dimension else None


def _null_directions(hessian: FloatArray) -> FloatArray | None:
    """As columns, for a Hessian whose diagonal is at most 1. None if it has none.

    A Cholesky factorisation settles the usual case, at a fraction of the eigenvectors' cost.
    """
    tolerance = SINGULAR * len(hessian)
    try:
        np.linalg.cholesky(hessian - tolerance * np.eye(len(hessian)))
    except np.linalg.LinAlgError:
        values, vectors = np.linalg.eigh(hessian)
        if values[0] > INDEFINITE:
            return vectors[:, values <= max(values[0], tolerance)]
    return None


# The rows of a loss


class _Rows(NamedTuple):
    """Those at a corner, which is a kink or the end of a straight piece, and sums over all."""

    design: FloatArray
    below: FloatArray
    """The slope of each one's weighted loss just below its predictor."""
    above: FloatArray
    is_straight_below: BoolArray
    is_straight_above: BoolArray
    gradient: FloatArray
    """Of the rows that are at no corner."""
    size: FloatArray
    """About the gradient that all the rows would have if their slopes did not cancel."""

    def merge(self, other: "_Rows") -> "_Rows":
        by_row = (np.concatenate(pair) for pair in zip(self[:-2], other[:-2]))
        return _Rows._make([*by_row, self.gradient + other.gradient, self.size + other.size])


@dataclass(frozen=True, eq=False)
class _Probe:
    """Looks at each row's loss a `reach` below and above its predictor at z. It holds no rows."""

    predictor: Predictor
    frame: Predictor
    """Gives the design, in the coordinates in which directions are sought."""
    z: FloatArray
    columns: IntArray
    reach: float

    def _look(self, block: Block) -> tuple[FloatArray, BoolArray]:
        """The weighted slopes below, at and above the predictor, and whether each is straight."""
        eta = self.predictor.eta(self.z, block) + self.reach * np.array([[-1], [0], [1]])
        first, second = self.predictor.family.derivatives(block.y, eta)
        is_straight = second == 0
        is_straight[:, is_straight[0] & is_straight[2] & ~is_straight[1]] = False
        return -first * block.weight, is_straight

    def of_block(self, block: Block) -> _Rows:
        (below, here, above), is_straight = self._look(block)
        if not self.predictor.family.hinges:
            below = above = here
        at_corner = (below != above) | (is_straight[0] != is_straight[2])
        gradient = self.frame.back(np.where(at_corner, 0, here)[None], block)
        steepest = np.maximum(abs(below), abs(above))
        size = np.sqrt(self.frame.squares(steepest, block) * steepest.sum())
        return _Rows(
            self.frame.design(block[at_corner], self.columns),
            below[at_corner],
            above[at_corner],
            is_straight[0, at_corner],
            is_straight[2, at_corner],
            gradient[self.columns],
            size[self.columns],
        )

    def curved_gram(self, block: Block) -> FloatArray:
        """The cross-products of the rows whose loss is curved on both sides."""
        features = self.columns - self.frame.intercept
        gram = np.zeros((len(features), len(features)))
        for piece in block.pieces:
            is_curved = ~self._look(piece)[1].any(axis=0)
            gram += self.frame.gram(np.where(is_curved, 1.0, 0.0), piece, features, features)
        return gram


def _squares(frame: Predictor, block: Block) -> tuple[FloatArray, float]:
    return frame.squares(block.weight, block), float(block.weight.sum())


def _spread_of_predictor(cost: RowCost) -> float:
    """The mean size of the centred y for a loss of the residual, and 1 for one of a margin."""
    if not cost.predictor.family.depends_on_residual:
        return 1.0
    total, n = cost.rows.total(_absolute_total)
    return float(total / n) if total > 0 else 1.0


def _absolute_total(block: Block) -> tuple[float, float]:
    return float(abs(block.y) @ block.weight), float(block.weight.sum())


def _balancing_slopes(rows: _Rows, penalty: _Slopes) -> FloatArray | None:
    """A slope for each row at a corner, within its range, that makes z a minimum; else None.

    These are the Lagrange multipliers. As a rule there are as many kinks as free coefficients,
    and least squares finds them. Otherwise it may take a linear programme.
    """
    middle, half_range = (rows.below + rows.above) / 2, (rows.above - rows.below) / 2
    size = np.where(rows.size > 0, rows.size, 1)
    matrix = rows.design.T * half_range / size[:, None]
    at_middle = rows.gradient + middle @ rows.design
    least, most = (-penalty.above - at_middle) / size, (-penalty.below - at_middle) / size

    def balances(share: FloatArray) -> bool:
        pull = matrix @ np.clip(share, -1, 1)
        return bool(((least - BALANCED <= pull) & (pull <= most + BALANCED)).all())

    is_free = least == most
    share = np.linalg.lstsq(matrix[is_free], least[is_free])[0]
    if len(share) and not balances(share):
        share = _shares_by_programme(matrix, least, most)
    return middle + half_range * np.clip(share, -1, 1) if balances(share) else None


def _shares_by_programme(matrix: FloatArray, least: FloatArray, most: FloatArray) -> FloatArray:
    """Some s in [-1, 1] with least <= matrix @ s <= most, or zeros if there is none."""
    from scipy.optimize import Bounds, LinearConstraint, milp

    unit = abs(matrix).max() or 1.0
    ranges = LinearConstraint(matrix / unit, least / unit, most / unit)
    solved = milp(np.zeros(matrix.shape[1]), constraints=ranges, bounds=Bounds(-1, 1))
    return solved.x if solved.success else np.zeros(matrix.shape[1])
