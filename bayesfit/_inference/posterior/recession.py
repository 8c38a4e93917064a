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
from functools import cached_property
from itertools import combinations, islice
from typing import NamedTuple

import numpy as np

from bayesfit._functions.coordinates import Coordinates
from bayesfit._functions.linear import MOST_DENSE_COLUMNS
from bayesfit._inference.cone import Subspace, span_of_cone
from bayesfit._inference.posterior.tails import Tails, prior_indices
from bayesfit._inference.search import descend
from bayesfit._inference.separation import RANK_TOLERANCE, Margins
from bayesfit._model.model import Model
from bayesfit._numeric import BoolArray, FloatArray, IntArray, norm

HEAVY = 4.0
"""A tail with a greater index has all the moments that are reported, and is easy to sample."""
SCREENING_ROWS = 200
"""So many rows show that most sets have no direction, which spares a search of all the rows."""
MOST_SETS = 2000
"""Of two or more heavy-tailed coefficients: every pair of 63. The strongest columns come first."""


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
    if cone is None or not cone.level_space(np.append(free, heavy)).dimension:
        return tails

    heavy = heavy[np.argsort(-cone.strengths[heavy], kind="stable")]
    indices, directions = tails.indices, {}
    for chosen in _sets(heavy, prices, len(free)):
        columns = np.append(free, chosen).astype(np.intp)
        face = cone.face(columns) if len(columns) else None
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
    strengths: FloatArray
    """How far each coefficient went in the MLE's descent, in the units of its column."""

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
            return cls(root, np.zeros((0, count)), is_open, np.zeros(count))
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
        return cls(level, rising, is_open, abs(z) * np.sqrt(cost.curvature()))

    @cached_property
    def _scale(self) -> FloatArray:
        """Each column's length. Directions are searched in these units."""
        lengths = norm(np.vstack([self.level, self.rising]), axis=0)
        return np.where(lengths > 0, lengths, 1)

    def level_space(self, columns: IntArray) -> Subspace:
        """The directions in these columns that move no `level` row."""
        everything = Subspace.spanned_by(np.eye(len(columns)))
        return everything.null_of(self.level[:, columns] / self._scale[columns], RANK_TOLERANCE)

    def face(self, columns: IntArray) -> _Face | None:
        """None if these coefficients have no direction."""
        span, units = self.level_space(columns), np.eye(len(columns))
        if not span.dimension:
            return None
        closed = np.vstack([units[~self.is_open[0, columns]], -units[~self.is_open[1, columns]]])
        rows = np.vstack([self.rising[:, columns] / self._scale[columns], closed])
        stride = len(rows) // SCREENING_ROWS
        if stride > 1 and not span_of_cone(span, rows[::stride])[0].dimension:
            return None
        span, middle = span_of_cone(span, rows)
        if not span.dimension:
            return None

        def can_rise(row: FloatArray) -> bool:
            part, _ = span_of_cone(span, np.vstack([rows, row]))
            return bool(part.moves(row[None])[0])

        moves = np.array([[can_rise(sign * unit) for unit in units] for sign in (-1, 1)])
        direction = middle if middle.any() else span.basis[:, 0]
        return _Face(span.dimension, moves, moves.any(axis=0) * direction / self._scale[columns])


def _stacked(first: FloatArray, second: FloatArray) -> FloatArray:
    return np.vstack([first, second])
