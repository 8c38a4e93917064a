"""Solving with a stack of Cholesky factors, of any size.

NumPy has no triangular solve, and SciPy's takes one matrix at a time, on another thread pool. So
this is forward substitution by blocks, in which all the work is matrix products.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from bayesfit._multilevel import small
from bayesfit._numeric import BoolArray, FloatArray, diagonal, slices

BLOCK = 48
"""Rows that are solved for together. Inverting a block of this size takes about 50 microseconds."""
CALLS_PER_ENTRY = 10
"""One step of a loop over the entries takes as long as LAPACK does for so many small matrices."""


def by_node(is_taken: BoolArray, taken: FloatArray, kept: FloatArray) -> FloatArray:
    """`np.where`, along the first axis."""
    return np.where(is_taken.reshape(-1, *(1,) * (kept.ndim - 1)), taken, kept)


@dataclass(frozen=True, eq=False)
class Triangles:
    lower: FloatArray
    known_blocks: list[tuple[slice, FloatArray]] | None = None
    """The `_blocks`, if they need not be found again."""

    @classmethod
    def of(cls, matrices: FloatArray) -> "Triangles":
        """From their lower triangles. One that is not positive definite gives NaN."""
        try:
            return cls(np.asarray(np.linalg.cholesky(matrices)))
        except np.linalg.LinAlgError:  # which does not say which it was
            if len(matrices) == 1:
                return cls(np.full(matrices.shape, np.nan))
            halves = np.array_split(matrices, 2)
            return cls(np.concatenate([cls.of(half).lower for half in halves]))

    def taking(self, other: "Triangles", is_taken: BoolArray) -> "Triangles":
        """With the other's in the marked places of the first axis."""
        lower = by_node(is_taken, other.lower, self.lower)
        if self._is_many_and_small:
            return Triangles(lower)
        pairs = zip(self._blocks, other._blocks)
        blocks = [(part, by_node(is_taken, new, old)) for (part, old), (_, new) in pairs]
        return Triangles(lower, blocks)

    @cached_property
    def log_determinant(self) -> FloatArray:
        return np.log(diagonal(self.lower)).sum(-1)

    @cached_property
    def _blocks(self) -> list[tuple[slice, FloatArray]]:
        """Each diagonal block's rows, and its inverse."""
        if self.known_blocks is not None:
            return self.known_blocks
        parts = slices(self.lower.shape[-1], BLOCK)
        return [(part, np.asarray(np.linalg.inv(self.lower[..., part, part]))) for part in parts]

    @property
    def _is_many_and_small(self) -> bool:
        """Whether a loop over the entries takes fewer calls than one over the matrices."""
        size = self.lower.shape[-1]
        return 0 < CALLS_PER_ENTRY * size**4 < self.lower.size

    def _by_entries(self, solve: Callable[..., FloatArray], right: FloatArray) -> FloatArray:
        right = right.reshape((1,) * (self.lower.ndim - right.ndim) + right.shape)
        first = partial(np.moveaxis, source=(-2, -1), destination=(0, 1))
        return np.moveaxis(solve(first(self.lower), first(right)), (0, 1), (-2, -1))

    def _room_for(self, right: FloatArray) -> FloatArray:
        stack = np.broadcast_shapes(self.lower.shape[:-2], right.shape[:-2])
        return np.empty((*stack, *right.shape[-2:]))

    def solve(self, right: FloatArray) -> FloatArray:
        """L^-1 B."""
        if self._is_many_and_small:
            return self._by_entries(small.solve, right)
        solution = self._room_for(right)
        for part, inverse in self._blocks:
            remainder = right[..., part, :]
            if part.start:
                earlier = slice(part.start)
                remainder = remainder - self.lower[..., part, earlier] @ solution[..., earlier, :]
            solution[..., part, :] = inverse @ remainder
        return solution

    def solve_transposed(self, right: FloatArray) -> FloatArray:
        """L'^-1 B."""
        if self._is_many_and_small:
            return self._by_entries(small.solve_transposed, right)
        solution = self._room_for(right)
        for part, inverse in reversed(self._blocks):
            remainder = right[..., part, :]
            if part.stop < right.shape[-2]:
                later = slice(part.stop, None)
                remainder = remainder - self.lower[..., later, part].mT @ solution[..., later, :]
            solution[..., part, :] = inverse.mT @ remainder
        return solution
