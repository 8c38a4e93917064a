"""Separation: a direction of the coefficients in which the likelihood rises for ever.

A row's *margin* is its predictor, signed so that the row fits better as the margin grows: eta for
a success, and -eta for a failure or a count of zero. A *recession direction* lowers no margin and
raises some. If there is one, the MLE is infinite (Albert and Anderson, 1984), and whether there is
one is a linear programme (Konis, 2007).

The descent has done most of the work. It has gone so far along any such direction that the
separated rows' outcomes are all but certain. So the programme need only look among the directions
that leave the uncertain rows as they are.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from bayesfit._functions.predictor import Predictor
from bayesfit._functions.row_cost import RowCost
from bayesfit._numeric import BoolArray, FloatArray, IntArray, triangle
from bayesfit._statistics.rows import Block, Rows

CERTAIN = 1e-6
"""A row that is fitted to within this probability may be one that is separated."""
NEGLIGIBLE = 1e-7
"""A smaller share of a vector counts as zero. It is the tolerance of SciPy's linear programmes."""

LEAST_NEW_ROWS = 50
"""Each round adds this many rows to the programme, and two more for each of its dimensions."""
MOST_ROUNDS = 100
"""Only a guard: the solution rests on about one row to a dimension, so few rounds are needed."""
ENOUGH_MARGIN = 0.999
"""The programme asks that each margin grow by 1. This allows for its tolerance."""
MOST_DIMENSIONS = 300
"""With more, the dense programme is too slow. Separation is then noted without its direction."""

INTERCEPT_PRICE = 1e-3
"""Against 1 for a slope, so that the direction uses intercepts wherever they can stand in."""
PROHIBITIVE_PRICE = 1e5
"""For a slope that the direction is to do without, if it can."""
MOST_PRUNED = 30
"""With more flat coefficients, one more programme for each of them would take too long."""


class Separation(NamedTuple):
    """That some rows are separated."""

    direction: FloatArray | None
    """A recession direction in the user's coordinates, or None if there are too many to search."""


@dataclass(frozen=True, eq=False)
class Margins:
    """The gradients of the rows' margins in the `flat` coefficients, at a descent's end z.

    It holds no rows, so it can travel to where they are.
    """

    predictor: Predictor
    z: FloatArray
    flat: IntArray

    def of_certain(self, block: Block) -> FloatArray:
        """For the rows that may be separated, in centred coordinates."""
        return self._gradients(block, self.predictor, certain=True)

    def of_uncertain(self, block: Block) -> FloatArray:
        """For the other rows, in the user's coordinates, since those are what a note names."""
        uncentred = replace(self.predictor, centre=np.zeros_like(self.predictor.centre))
        return self._gradients(block, uncentred, certain=False)

    def _gradients(self, block: Block, frame: Predictor, *, certain: bool) -> FloatArray:
        predictor = self.predictor
        eta = predictor.eta(self.z, block)
        recession = predictor.family.recession_directions(block.y, eta, **predictor.given(block))
        chosen = (recession.remaining < CERTAIN) == certain
        output, feature = np.divmod(self.flat, predictor.width)
        signs = recession.directions[chosen][:, output]
        return signs * frame.design(block[recession.rows[chosen]], feature)

    def uncertain_root(self, rows: Rows) -> FloatArray:
        """A triangular matrix with the same cross-products as the uncertain rows' gradients."""
        return rows.total(self._uncertain_root_of_block, _merge_roots)

    def _uncertain_root_of_block(self, block: Block) -> FloatArray:
        root = np.zeros((len(self.flat), len(self.flat)))
        for piece in block.pieces:
            root = _merge_roots(root, self.of_uncertain(piece))
        return root

    @property
    def is_intercept(self) -> BoolArray:
        """For each flat coefficient."""
        return self.predictor.intercept & (self.flat % self.predictor.width == 0)

    def among_all(self, steps: FloatArray) -> FloatArray:
        """Steps of the flat coefficients as steps of all of them."""
        full = np.zeros((*steps.shape[:-1], len(self.z)))
        full[..., self.flat] = steps
        return full


def _merge_roots(first: FloatArray, second: FloatArray) -> FloatArray:
    return triangle(np.vstack([first, second]))


def find_separation(cost: RowCost, margins: Margins, null: FloatArray) -> Separation | None:
    """Look for a recession direction among the combinations of the rows of `null`.

    Those are the steps of the flat coefficients, in the user's coordinates, that move no uncertain
    row's margin. None means that there is no such direction.
    """
    subspace = _Subspace.of(cost, margins, null)
    is_intercept = margins.is_intercept
    found = _cheapest_step(cost.rows, subspace, np.where(is_intercept, INTERCEPT_PRICE, 1))
    if not found.separates:
        return None
    if found.step is None:
        return Separation(None)
    step = found.step
    if len(step) <= MOST_PRUNED:
        step = _prune(cost.rows, subspace, step)
    direction = cost.coordinates.uncentre_steps(margins.among_all(step / subspace.scale))
    is_negligible = abs(direction[margins.flat] * subspace.scale) <= NEGLIGIBLE * abs(step).max()
    direction[margins.flat[is_negligible]] = 0
    return Separation(direction)


@dataclass(frozen=True, eq=False)
class _Subspace:
    """The steps `basis @ u` of the flat coefficients, which move no uncertain row's margin.

    A step is in centred coordinates times `scale`, so that the columns' units and origins do not
    matter. The columns of `basis` are orthonormal.
    """

    margins: Margins
    basis: FloatArray
    scale: FloatArray

    @classmethod
    def of(cls, cost: RowCost, margins: Margins, null: FloatArray) -> "_Subspace":
        curvature = cost.curvature()[margins.flat]
        scale = np.sqrt(np.where(curvature > 0, curvature, 1))
        origin = cost.coordinates.centre(np.zeros_like(margins.z))
        centred = cost.coordinates.centre(margins.among_all(null)) - origin
        basis = np.linalg.qr((centred[:, margins.flat] * scale).T).Q
        return cls(margins, basis, scale)

    def descent_end(self) -> FloatArray:
        """The u of the point where the descent ended, which is a first guess at the direction."""
        return self.basis.T @ (self.margins.z[self.margins.flat] * self.scale)

    def worst_rows(self, u: FloatArray, block: Block) -> FloatArray:
        """The gradients in u, of unit length, of the certain rows that u does least for.

        A row that no step can move is left out.
        """
        worst = np.zeros((0, len(u)))
        for piece in block.pieces:
            gradients = self.margins.of_certain(piece) / self.scale
            projected = gradients @ self.basis
            length = np.linalg.norm(projected, axis=1)
            can_move = length > NEGLIGIBLE * np.linalg.norm(gradients, axis=1)
            worst = _worst_of_both(u, worst, projected[can_move] / length[can_move, None])
        return worst


def _worst_of_both(u: FloatArray, first: FloatArray, second: FloatArray) -> FloatArray:
    gradients = np.vstack([first, second])
    kept = LEAST_NEW_ROWS + 2 * len(u)
    return gradients[np.argsort(gradients @ u)[:kept]]


class _Found(NamedTuple):
    separates: bool
    step: FloatArray | None = None


def _cheapest_step(rows: Rows, subspace: _Subspace, price: FloatArray) -> _Found:
    """The step of least `price @ |step|` that raises each movable margin by at least 1.

    That is a weighted L1 norm, so the step uses few coefficients. There is a constraint for each
    row, but few of them bind. So the programme starts with the worst rows, and each pass over the
    data adds those that its solution does least for (constraint generation).
    """
    dimension = subspace.basis.shape[1]
    u = subspace.descent_end()
    active = np.zeros((0, dimension))
    for _ in range(MOST_ROUNDS):
        worst = rows.total(partial(subspace.worst_rows, u), partial(_worst_of_both, u))
        if not len(worst):
            return _Found(separates=False)
        if dimension > MOST_DIMENSIONS:
            return _Found(separates=True)
        if len(active) and (worst @ u).min() > ENOUGH_MARGIN:
            break
        active = np.vstack([active, worst])
        solution = _solve_programme(active, subspace.basis, price)
        if solution is None:
            return _Found(separates=False)
        u = solution
    return _Found(separates=True, step=subspace.basis @ u)


def _solve_programme(
    gradients: FloatArray, basis: FloatArray, price: FloatArray
) -> FloatArray | None:
    """Minimise price @ t over u and t, subject to gradients @ u >= 1 and -t <= basis @ u <= t.

    It returns u, or None if there is no solution.
    """
    from scipy.optimize import linprog

    size, dimension = basis.shape
    left = np.block(
        [
            [-gradients, np.zeros((len(gradients), size))],
            [basis, -np.eye(size)],
            [-basis, -np.eye(size)],
        ]
    )
    right = np.append(-np.ones(len(gradients)), np.zeros(2 * size))
    objective = np.append(np.zeros(dimension), price)
    solved = linprog(objective, A_ub=left, b_ub=right, bounds=(None, None))
    return solved.x[:dimension] if solved.success else None


def _prune(rows: Rows, subspace: _Subspace, step: FloatArray) -> FloatArray:
    """Try to do without each slope in turn, from the smallest up.

    A slope that only widens the margins is not needed to separate the rows. It must not be
    reported as infinite, since the data does not even settle its sign.
    """
    is_slope = ~subspace.margins.is_intercept
    for j in np.argsort(abs(step)):
        allowed = is_slope & _is_used(step)
        if not allowed[j] or allowed.sum() == 1:
            continue
        allowed[j] = False
        barred = is_slope & ~allowed
        price = np.where(is_slope, 1, INTERCEPT_PRICE)
        price[barred] = PROHIBITIVE_PRICE
        other = _cheapest_step(rows, subspace, price).step
        if other is not None and not _is_used(other)[barred].any():
            step = other
    return step


def _is_used(step: FloatArray) -> BoolArray:
    return abs(step) > NEGLIGIBLE * abs(step).max()
