"""Which combinations of coefficients the data can tell apart."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayesfit._numeric import EPS, Array, diagonal, norm, slices, triangle


def tolerance(columns: int) -> float:
    """What round-off can leave of a dependency among columns that are scaled to unit length."""
    return 16 * EPS * float(np.sqrt(columns + 1))


@dataclass(frozen=True, eq=False)
class RowSpace:
    """For the `groups` in which the coefficients `columns` are not all identified, what is.

    `basis` holds orthonormal rows, padded with zeros, for the design divided by `scale`.
    """

    groups: Array
    columns: Array
    scale: Array
    basis: Array
    noise: Array

    @classmethod
    def of(cls, matrices: Array, columns: Array, least: float | None = None) -> "RowSpace":
        """From a square root of each group's cross-products. `least` overrides the tolerance."""
        count = len(columns)
        least = least or tolerance(count)
        scale = norm(matrices, axis=1)
        scale[scale == 0] = 1
        scaled = matrices / scale[:, None]
        doubtful = np.full(len(scaled), count > 0)
        if scaled.shape[1] >= count > 0:
            scaled = triangle(scaled)
            regular = abs(diagonal(scaled)).min(1) > least
            inverse = np.linalg.inv(scaled[regular])
            doubtful[regular] = np.linalg.norm(inverse, axis=(1, 2)) * least > 1
        _, singular, basis = np.linalg.svd(scaled[doubtful], full_matrices=False)
        kept = singular > least
        short = kept.sum(1) < count
        smallest = np.where(kept, singular, 1).min(1, initial=1)
        groups = np.flatnonzero(doubtful)[short]
        noise = np.maximum(1e-11, np.minimum(4 * least / smallest, 1e-4))[short]
        return cls(groups, columns, scale[groups], (basis * kept[..., None])[short], noise)

    @classmethod
    def without(cls, null: Array, columns: Array, scale: Array) -> "RowSpace":
        """One group's space, from the directions (rows of `null`) that are not identified."""
        basis = np.linalg.svd(null * scale)[2][len(null) :]
        return cls(np.zeros(1, int), columns, scale[None], basis[None], np.full(1, 1e-6))

    def null(self) -> Array:
        """The first group's unidentified directions, as rows."""
        return np.linalg.svd(self.basis[0])[2][self.rank[0] :] / self.scale[0]

    @property
    def rank(self) -> Array:
        return self.basis.any(-1).sum(-1)

    def _contains(self, vectors: Array, member: Array) -> Array:
        basis = self.basis[member]
        outside = np.linalg.norm(vectors - (vectors @ basis.mT) @ basis, axis=-1)
        return outside <= self.noise[member][..., None] * np.linalg.norm(vectors, axis=-1)

    @cached_property
    def _identified(self) -> Array:
        count = len(self.columns)
        known = (self.basis**2).sum(1) > 0.99
        likely = np.flatnonzero(known.any(0))
        units = 1.0 * (likely[:, None] == np.arange(count))
        known[:, likely] &= self._contains(units, slice(None))
        return known

    def unknown(self, shape: tuple[int, ...]) -> Array:
        """A mask of the cells, in a table of groups by coefficients, that are not identified."""
        mask = np.zeros(shape, bool)
        mask[np.ix_(self.groups, self.columns)] = ~self._identified
        return mask

    def null_rows(self) -> Array:
        """Rows whose addition to the design pins down just what it leaves free."""
        return (np.eye(len(self.columns)) - self.basis.mT @ self.basis) * self.scale[:, None]

    def misses(self, design: Array, codes: Array) -> Array:
        """Which rows, each of the group in `codes`, have no determined prediction."""
        missed = np.zeros(len(codes), bool)
        rows = np.flatnonzero(np.isin(codes, self.groups))
        for part in slices(len(rows), 2**22 / max(1, np.prod(self.basis.shape[1:]))):
            own = rows[part]
            member = np.searchsorted(self.groups, codes[own]) if len(self.groups) > 1 else [0]
            vectors = design[own][:, self.columns] / self.scale[member]
            missed[own] = ~self._contains(vectors[:, None], member)[:, 0]
        return missed
