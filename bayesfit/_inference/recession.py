"""The tails of a log-concave regression whose likelihood fails to fall in some directions.

Under separation or collinearity the likelihood stays level inside a cone of directions. Suppose
that the coefficients of a set S go far out together, to a distance R, within a part of that cone
which has k dimensions. The volume there grows as R^k, and each prior density falls as R^-(a + 1),
where a is its index. So they share the index

    sum over S of (a + 1) - k,

and each coefficient's own is the least over the sets in which it moves. A Cauchy slope that
separates the rows has 2 - 2 = 0 beside a flat intercept, so that posterior is improper. See Ghosh,
Li and Mitra (2018) for the means.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import combinations, islice
from typing import NamedTuple

import numpy as np

from bayesfit._functions.coordinates import Coordinates
from bayesfit._functions.linear import MOST_DENSE_COLUMNS
from bayesfit._functions.rank import RowSpace
from bayesfit._inference.search import descend
from bayesfit._inference.separation import Margins
from bayesfit._inference.tails import Tails, prior_indices
from bayesfit._model.model import Model
from bayesfit._numeric import BoolArray, FloatArray, IntArray, norm

HEAVY = 4.0
"""A tail with a greater index has all the moments that are reported, and is easy to sample."""
MOST_SETS = 300
"""Of two or more heavy-tailed coefficients. That is all that matter among twelve Cauchy slopes."""
RANK_TOLERANCE = 1e-11
"""A smaller singular value, for columns of unit length, is the round-off of a dependency."""
NEGLIGIBLE = 1e-6
"""A smaller gain counts as zero. It is ten times the tolerance of SciPy's linear programmes."""
SCREENING_ROWS = 200
"""So many rows show that most sets have no direction, which spares the programme for all rows."""


def tails_of_cone(model: Model, auxiliary: FloatArray) -> Tails:
    """Of one group, at these auxiliary parameters."""
    count = model.n_coefficients
    tails = Tails.light(model.parameters.size)
    of_priors = prior_indices(model)[:, :count]
    prices = of_priors.min(axis=0) + 1
    free = np.flatnonzero(prices <= 0)
    heavy = np.flatnonzero((prices > 0) & (prices - 1 - len(free) <= HEAVY))
    # The search for the MAP has already looked among the coefficients that have no prior at all.
    has_prior = ~model.coefficient_prior.uncovered
    if model.joint.jeffreys or not (len(heavy) or has_prior[free].any()):
        return tails
    cone = _Cone.of(model, auxiliary, np.isfinite(of_priors))
    if cone is None or not len(cone.level_directions(np.append(free, heavy))):
        return tails

    indices, directions = tails.indices, {}
    for chosen in _sets(heavy, prices, len(free)):
        columns = np.append(free, chosen).astype(np.intp)
        face = cone.face(columns)
        if face is None:
            continue
        index = prices[columns].sum() - face.dimension
        indices[:, columns] = np.minimum(indices[:, columns], np.where(face.moves, index, np.inf))
        if len(chosen) == 1 and face.direction[-1]:
            directions[chosen[0]] = np.zeros(count)
            directions[chosen[0]][columns] = face.direction / face.direction[-1]
    cause = "the outcomes are separated" if len(cone.rising) else "columns are collinear"
    return Tails(indices, cause, directions)


def _sets(heavy: IntArray, prices: FloatArray, n_free: int) -> Iterator[tuple[int, ...]]:
    """None of the heavy coefficients, each alone, and any that together might have no sd."""
    yield ()
    yield from combinations(heavy, 1)

    def larger() -> Iterator[tuple[int, ...]]:
        ascending = heavy[np.argsort(prices[heavy], kind="stable")]
        indices = prices - 1
        for size in range(2, len(heavy) + 1):
            room = 2 + n_free - indices[ascending[: size - 1]].sum()
            yield from combinations(ascending[indices[ascending] <= room], size)

    yield from islice(larger(), MOST_SETS)


class _Face(NamedTuple):
    """The part of the cone in which only some coefficients move."""

    dimension: int
    moves: BoolArray
    """Whether each can go down, in one row, and up, in another."""
    direction: FloatArray
    """One from its middle."""


@dataclass(frozen=True, eq=False)
class _Cone:
    """The directions v with `level @ v = 0` and `rising @ v >= 0`, in the user's coordinates."""

    level: FloatArray
    rising: FloatArray
    is_open: BoolArray
    """Whether its prior lets each coefficient go far down, in one row, and far up, in another."""

    @classmethod
    def of(cls, model: Model, auxiliary: FloatArray, is_open: BoolArray) -> "_Cone | None":
        """None if there are too many columns.

        The MLE's descent tells the rows apart. One that it leaves uncertain must stay level.
        """
        count = model.n_coefficients
        if count > MOST_DENSE_COLUMNS:
            return None
        if model.linear is not None:
            root = model.linear.factor.uncentred(model.linear.intercept)[0, :, :-1]
            return cls(root, np.zeros((0, count)), is_open)
        assert model.generalised is not None
        flat = model.without_prior()
        objective = flat.conditional(auxiliary)
        z = descend(flat, objective, objective.start).x
        if not np.isfinite(z).all():
            return None
        cost = model.generalised.cost().given(auxiliary)
        margins = Margins(cost.predictor, z, np.arange(count))
        sums = model.conditional(auxiliary).constraint.sums(count)
        level = np.vstack([margins.uncertain_root(cost.rows), sums])
        centred = cost.rows.total(margins.of_certain, _stacked)
        means = cost.coordinates.means
        rising = centred if means is None else Coordinates(-means).centre_gradient(centred)
        return cls(level, rising, is_open)

    def level_directions(self, columns: IntArray) -> FloatArray:
        """As rows, a basis of the steps in these columns that move no `level` row."""
        space = RowSpace.of(self.level[None, :, columns], columns, least=RANK_TOLERANCE)
        return space.null() if len(space.groups) else np.zeros((0, len(columns)))

    def face(self, columns: IntArray) -> _Face | None:
        """None if these coefficients have no direction."""
        scale = norm(np.vstack([self.level[:, columns], self.rising[:, columns]]), axis=0)
        scale[scale == 0] = 1
        basis = np.linalg.qr((self.level_directions(columns) * scale).T).Q
        if not basis.size:
            return None
        units = np.eye(len(columns))
        closed = np.vstack([units[~self.is_open[0, columns]], -units[~self.is_open[1, columns]]])
        rows = _unit_rows(np.vstack([self.rising[:, columns] / scale, closed]), basis)
        stride = len(rows) // SCREENING_ROWS
        if stride > 1 and not _dimension(rows[::stride]):
            return None
        dimension = _dimension(rows)
        if not dimension:
            return None
        farthest = partial(_farthest, rows)
        extremes = np.array([[basis @ farthest(sign * own) for own in basis] for sign in (-1, 1)])
        moves = abs(np.diagonal(extremes, axis1=1, axis2=2)) > NEGLIGIBLE
        direction = extremes[:, -1].sum(axis=0) if moves[:, -1].sum() == 1 else extremes[1, -1]
        if dimension > 1:
            direction = direction + extremes.sum(axis=(0, 1))
        return _Face(dimension, moves, np.where(moves.any(axis=0), direction / scale, 0))


def _stacked(first: FloatArray, second: FloatArray) -> FloatArray:
    return np.vstack([first, second])


def _unit_rows(rows: FloatArray, basis: FloatArray) -> FloatArray:
    """In the coordinates of the `basis`, without repeats, or any that it cannot move."""
    projected = rows @ basis
    lengths = norm(projected)
    can_move = lengths > RANK_TOLERANCE**0.75 * norm(rows)
    return np.unique(projected[can_move] / lengths[can_move, None], axis=0)


def _dimension(rows: FloatArray) -> int:
    """That of the cone `rows @ v >= 0`, which is the null space of the rows that cannot rise."""
    stuck = rows
    while len(stuck):
        rises = stuck @ _farthest(rows, stuck.mean(axis=0)) > NEGLIGIBLE
        if not rises.any():
            return rows.shape[1] - int(np.linalg.matrix_rank(stuck, NEGLIGIBLE))
        stuck = stuck[~rises]
    return rows.shape[1]


def _farthest(rows: FloatArray, direction: FloatArray) -> FloatArray:
    """The v with `rows @ v >= 0`, and no entry beyond 1 in size, that goes farthest that way."""
    from scipy.optimize import linprog

    solved = linprog(-direction, A_ub=-rows, b_ub=np.zeros(len(rows)), bounds=(-1, 1))
    return np.asarray(solved.x) if solved.success else np.zeros(len(direction))
