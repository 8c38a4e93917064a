"""The directions d with A d >= 0: which rows of A they can raise, and the subspace that they span.

Separation and ties both come down to this. A linear programme could answer it, but SciPy's treat
anything under 1e-7 as zero. Least squares keeps all the digits that the rows have.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bayesfit._numeric import EPS, BoolArray, FloatArray

ROUND_OFF = 32 * EPS
"""A generous bound on the error of a row of unit length, once it has been factorised."""
RAISED = 0.5
"""Of the 1 that is asked of each row. If that cannot be had, some row gets 0 or less."""
SETTLED = 1e-7
"""A step that moves no row by more has reached the least squares, given the rows that are short."""
MOST_IDLE = 10
"""Such steps in a row, while rows that stand at exactly 1 come and go by round-off."""
MOST_STEPS = 500
"""Only a guard: the method is Newton's on a piecewise quadratic, and takes about ten."""


@dataclass(frozen=True, eq=False)
class Subspace:
    """The directions `basis @ u`, and how well they are known. The basis has orthonormal columns.

    A row a moves by `a @ basis @ u`. The error in `a @ basis` is about `ROUND_OFF` times
    `roughness * |a| + |a @ spread|`.
    """

    basis: FloatArray
    spread: FloatArray
    """The pseudo-inverse of the rows that are held, through which their errors turn the basis."""
    roughness: float = 1.0

    @classmethod
    def spanned_by(cls, basis: FloatArray, accuracy: float = ROUND_OFF) -> "Subspace":
        return cls(basis, np.zeros((len(basis), 0)), accuracy / ROUND_OFF)

    @property
    def dimension(self) -> int:
        return self.basis.shape[1]

    def project(self, rows: FloatArray) -> FloatArray:
        """The rows as functions of u, each scaled so that its error is about `ROUND_OFF`."""
        size = self.roughness * np.linalg.norm(rows, axis=1)
        size += np.linalg.norm(rows @ self.spread, axis=1)
        return rows @ self.basis / np.where(size > 0, size, 1)[:, None]

    def moves(self, rows: FloatArray) -> BoolArray:
        """Marks the rows that some direction changes."""
        return np.linalg.norm(self.project(rows), axis=1) > ROUND_OFF

    def holding(self, rows: FloatArray) -> "Subspace":
        """The directions that leave these rows as they are."""
        moved = self.project(rows[self.moves(rows)])
        if not len(moved):
            return self
        return self.null_of(moved / np.sqrt(len(moved)), ROUND_OFF, least_rank=1)

    def null_of(self, matrix: FloatArray, cutoff: float, least_rank: int = 0) -> "Subspace":
        """The directions with `matrix @ u` = 0. Singular values up to the `cutoff` count as 0."""
        _, singular, right = np.linalg.svd(matrix, full_matrices=len(matrix) < self.dimension)
        rank = max(least_rank, int((singular > cutoff).sum()))
        turned = self.basis @ right.T
        spread = np.hstack([self.spread, turned[:, :rank] / singular[:rank]])
        return Subspace(turned[:, rank:], spread, self.roughness)


class Attempt(NamedTuple):
    """At raising some rows all at once."""

    direction: FloatArray
    stuck: BoolArray
    """Rows that cannot rise unless another falls. If it marks none, the direction raises all."""


def raise_all(subspace: Subspace, rows: FloatArray) -> Attempt:
    """Solve A u >= 1 in least squares, by Han's (1980) method.

    Each step is the least-squares solution for the rows that fall short, with a line
    search. At the minimum the shortfalls r = max(1 - A u, 0) satisfy A' r = 0. So either they are
    all 0, or they are weights under which rows cancel, and then none of those rows can rise
    unless another falls (Gordan's theorem).
    """
    projected = subspace.project(rows)
    u = np.zeros(subspace.dimension)
    shortfall = np.ones(len(rows))
    idle = 0
    for _ in range(MOST_STEPS):
        if not (shortfall > RAISED).any() or not subspace.dimension:
            break
        is_short = shortfall > 0
        step = _least_squares(projected[is_short], shortfall[is_short])
        rise = projected @ step
        is_settled = abs(rise[is_short]).max() < SETTLED
        length = _best_length(shortfall, rise)
        u += length * step
        shortfall = shortfall - length * rise
        idle = idle + 1 if is_settled else 0
        if idle == MOST_IDLE or (is_settled and (is_short == (shortfall > 0)).all()):
            break
    return Attempt(subspace.basis @ u, shortfall > RAISED)


def _least_squares(rows: FloatArray, target: FloatArray) -> FloatArray:
    """The shortest solution, without the directions in which the rows are only round-off."""
    left, singular, right = np.linalg.svd(rows, full_matrices=False)
    is_kept = singular > ROUND_OFF * np.sqrt(len(rows))
    return (target @ left[:, is_kept] / singular[is_kept]) @ right[is_kept]


def _best_length(shortfall: FloatArray, rise: FloatArray) -> float:
    """The least t in [0, 1] that minimises the sum of max(shortfall - t rise, 0)^2.

    Its slope rises with t, and is linear between the points at which a row reaches 0.
    """

    def slope(t: float) -> float:
        return float(-rise @ np.maximum(shortfall - t * rise, 0))

    crossings = shortfall[rise != 0] / rise[rise != 0]
    knots = np.unique(np.append([0.0, 1.0], crossings[(crossings > 0) & (crossings < 1)]))
    if slope(0.0) >= 0:
        return 0.0
    if slope(1.0) < 0:
        return 1.0
    low, high = 0, len(knots) - 1
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if slope(knots[middle]) < 0 else (low, middle)
    before, after = slope(knots[low]), slope(knots[high])
    return float(knots[low] + (knots[high] - knots[low]) * before / (before - after))


def span_of_cone(subspace: Subspace, rows: FloatArray) -> tuple[Subspace, FloatArray]:
    """The span of the directions that lower no row, and one that raises all that it can move.

    Rows that are stuck are held at zero, and the rest are tried again (facial reduction).
    """
    while True:
        rows = rows[subspace.moves(rows)]
        direction, stuck = raise_all(subspace, rows)
        if not stuck.any():
            return subspace, direction
        subspace = subspace.holding(rows[stuck])
