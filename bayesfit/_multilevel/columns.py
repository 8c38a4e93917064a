"""Columns that may lie far from zero, and the maps that make them orthonormal."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy

from bayesfit._numeric import FloatArray, IntArray, norm, triangle

LEAST_SINGULAR = 1e-12
"""Columns of unit length count as dependent below this. Each has been through two factorisations,
and a sum over up to millions of rows."""


@dataclass(frozen=True, eq=False)
class Columns:
    """The matrix `centred + outer(ones, shift)`, which is never formed, so as to keep its digits.

    For rows that stand for the statistics of many, `ones` is what their column of ones became.
    """

    ones: FloatArray
    centred: FloatArray
    shift: FloatArray

    @classmethod
    def with_intercept(cls, ones: FloatArray, centred: FloatArray, shift: FloatArray) -> "Columns":
        """These columns, after one of ones."""
        return cls(ones, np.column_stack([np.zeros(len(ones)), centred]), np.append(1.0, shift))

    def after_intercept(self) -> "Columns":
        """With a column of ones before them."""
        return Columns.with_intercept(self.ones, self.centred, self.shift)

    def __getitem__(self, columns: Sequence[int] | IntArray | slice) -> "Columns":
        return Columns(self.ones, self.centred[:, columns], self.shift[columns])

    def times(self, matrix: FloatArray) -> FloatArray:
        """The product with a matrix, in which the shifts can cancel before they meet the rows."""
        return self.centred @ matrix + np.outer(self.ones, self.shift @ matrix)

    def root(self, weight: FloatArray | None = None) -> FloatArray:
        """A small matrix with the same cross-products, if the rows have these weights."""
        rows = np.column_stack([self.ones, self.centred])
        if weight is not None:
            rows *= np.sqrt(weight)[:, None]
        upper = triangle(rows)
        return upper[:, 1:] + np.outer(upper[:, 0], self.shift)


def independent_columns(root: FloatArray) -> IntArray:
    """The positions of as many columns as are linearly independent, whatever their units."""
    lengths = norm(root, axis=0)
    scaled = root / np.where(lengths > 0, lengths, 1)
    if abs(np.diagonal(triangle(scaled))).min(initial=1) > np.sqrt(LEAST_SINGULAR):
        return np.arange(root.shape[1])
    upper, order = scipy.linalg.qr(scaled, mode="r", pivoting=True)
    rank = np.count_nonzero(abs(np.diagonal(upper)) > LEAST_SINGULAR)
    return np.sort(order[:rank])


def whitening(root: FloatArray) -> FloatArray:
    """A matrix T that makes `root @ T` orthonormal. Its row for a redundant column is zero."""
    kept = independent_columns(root)
    upper = triangle(root[:, kept])
    matrix = np.zeros((root.shape[1], len(kept)))
    matrix[kept] = np.linalg.inv(upper) * np.sign(np.diagonal(upper))
    return matrix
