"""Which combinations of coefficients the data can tell apart.

A combination c' theta is identified, or estimable, just when c lies in the row space of the design.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from bayesfit._numeric import (
    EPS,
    BoolArray,
    FloatArray,
    IntArray,
    diagonal,
    norm,
    slices,
    triangle,
)

COLUMN_ROUND_OFF = 16 * EPS
"""A generous bound on the error that factorising leaves in a column of unit length."""
SLACK_MARGIN = 4
"""A factor of safety on the angle by which round-off can turn a row space."""
LEAST_SLACK = 1e-11
"""A row that is tested has rounding errors of its own, however well the space is known."""
MOST_SLACK = 1e-4
"""A row further out is never accepted, however ill-conditioned the design."""
SEARCHED_SLACK = 1e-6
"""For a space whose null directions come from a numerical search, and have fewer digits."""
NEARLY_INSIDE = 0.99
"""The squared length of an axis's projection, above which it is worth the exact test."""
BLOCK_CELLS = 2**22
"""The numbers, 32 MB of them, that `misses` holds when it copies a basis for each row."""


def tolerance(columns: int) -> float:
    """The singular value below which columns of unit length count as linearly dependent."""
    return COLUMN_ROUND_OFF * float(np.sqrt(columns + 1))


@dataclass(frozen=True, eq=False)
class RowSpace:
    """The row spaces of those groups whose designs lack full rank in some `columns`.

    The columns are scaled to unit length first, so that the rank does not depend on their units.
    `scale`, `basis` and `slack` have an entry for each of the `groups`.
    """

    groups: IntArray
    columns: IntArray
    scale: FloatArray
    """What each column was divided by."""
    basis: FloatArray
    """Orthonormal rows that span the scaled design's, padded with rows of zeros."""
    slack: FloatArray
    """The share of its length by which a vector may leave the space, and still count as in it."""

    @classmethod
    def of(cls, matrices: FloatArray, columns: IntArray, least: float | None = None) -> "RowSpace":
        """From each group's design, or any square root of its cross-products.

        The basis is the right singular vectors whose singular values are above `least`, which by
        default is the `tolerance`. An error of that size turns them by about `least` over the
        smallest of those values (Wedin, 1972), and that gives the slack.
        """
        count = len(columns)
        least = least or tolerance(count)
        scale = norm(matrices, axis=1)
        scale[scale == 0] = 1
        scaled = matrices / scale[:, None]

        # Most groups have full rank, and a cheap test spares them the SVD.
        if count == 0:
            is_doubtful = np.zeros(len(scaled), bool)
        elif scaled.shape[1] < count:
            is_doubtful = np.ones(len(scaled), bool)
        else:
            scaled = triangle(scaled)
            is_doubtful = _may_be_singular(scaled, least)

        _, singular, right = np.linalg.svd(scaled[is_doubtful], full_matrices=False)
        is_kept = singular > least
        basis = right * is_kept[..., None]
        smallest_kept = np.where(is_kept, singular, 1).min(1, initial=1)
        slack = np.maximum(
            LEAST_SLACK, np.minimum(SLACK_MARGIN * least / smallest_kept, MOST_SLACK)
        )

        is_deficient = is_kept.sum(1) < count
        groups = np.flatnonzero(is_doubtful)[is_deficient]
        return cls(groups, columns, scale[groups], basis[is_deficient], slack[is_deficient])

    @classmethod
    def without(cls, null: FloatArray, columns: IntArray, scale: FloatArray) -> "RowSpace":
        """One group's space, from the directions (rows of `null`) that are not identified."""
        basis = _complement(null * scale, rank=len(null))
        return cls(np.zeros(1, int), columns, scale[None], basis[None], np.full(1, SEARCHED_SLACK))

    @property
    def rank(self) -> IntArray:
        return np.any(self.basis, axis=-1).sum(-1)

    def null(self) -> FloatArray:
        """The first group's unidentified directions, as rows."""
        return _complement(self.basis[0], self.rank[0]) / self.scale[0]

    def null_rows(self) -> FloatArray:
        """Rows that would give each design full rank, and change nothing that is identified."""
        onto_null_space = np.eye(len(self.columns)) - self.basis.mT @ self.basis
        return onto_null_space * self.scale[:, None]

    def unknown(self, shape: tuple[int, ...]) -> BoolArray:
        """A mask of the cells, in a table of groups by coefficients, that are not identified."""
        mask = np.zeros(shape, bool)
        mask[np.ix_(self.groups, self.columns)] = ~self._is_identified
        return mask

    def misses(self, design: NDArray[np.floating], codes: IntArray) -> BoolArray:
        """Marks the rows whose prediction is not identified. `codes` gives each row's group."""
        missed = np.zeros(len(codes), bool)
        if not len(self.groups):
            return missed
        at_risk = np.flatnonzero(np.isin(codes, self.groups))
        _, height, width = self.basis.shape
        for part in slices(len(at_risk), BLOCK_CELLS / max(1, height * width)):
            rows = at_risk[part]
            if len(self.groups) > 1:
                members = np.searchsorted(self.groups, codes[rows])
            else:
                members = np.zeros(1, np.intp)  # one basis broadcasts to all the rows
            vectors = design[rows][:, self.columns] / self.scale[members]
            missed[rows] = ~self._contains(vectors[:, None], members)[:, 0]
        return missed

    def misses_rows(self, design: NDArray[np.floating], codes: IntArray) -> BoolArray:
        """The same if the space may end with cut points. A row then asks of its distance to one."""
        n_cuts = self.columns.max(initial=0) + 1 - design.shape[1]
        if n_cuts > 0:
            design = np.pad(design, [(0, 0), (0, n_cuts)])
            design[:, -1] = -1
        return self.misses(design, codes)

    @cached_property
    def _is_identified(self) -> BoolArray:
        """By group and column, whether that coefficient's own axis lies in the space."""
        is_identified = (self.basis**2).sum(1) > NEARLY_INSIDE
        candidates = np.flatnonzero(is_identified.any(0))
        axes = np.zeros((len(candidates), len(self.columns)))
        axes[np.arange(len(candidates)), candidates] = 1
        is_identified[:, candidates] &= self._contains(axes, slice(None))
        return is_identified

    def _contains(self, vectors: FloatArray, members: IntArray | slice) -> BoolArray:
        """Whether each row of `vectors` lies in the spaces at `members`, positions in `groups`."""
        basis = self.basis[members]
        projections = (vectors @ basis.mT) @ basis
        distances = np.linalg.norm(vectors - projections, axis=-1)
        return distances <= self.slack[members][..., None] * np.linalg.norm(vectors, axis=-1)


def _may_be_singular(triangles: FloatArray, least: float) -> BoolArray:
    """Marks each triangular R, unless its singular values are surely above `least`.

    The smallest is at most the smallest diagonal entry in size, and at least 1 / |R^-1| in the
    Frobenius norm.
    """
    is_invertible = abs(diagonal(triangles)).min(1) > least
    inverses = np.linalg.inv(triangles[is_invertible])
    is_doubtful = np.ones(len(triangles), bool)
    is_doubtful[is_invertible] = np.linalg.norm(inverses, axis=(1, 2)) * least > 1
    return is_doubtful


def _complement(rows: FloatArray, rank: int) -> FloatArray:
    """Orthonormal rows that span all that is orthogonal to `rows`, which have this rank."""
    return np.linalg.svd(rows).Vh[rank:]
