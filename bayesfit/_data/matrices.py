"""Quick scans of a column or table of numbers, which never copy the whole of it.

A table is a NumPy array, a SciPy sparse matrix, or a frame's columns held `SideBySide`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy
from numpy.typing import NDArray

from bayesfit._numeric import FloatArray

BLOCK_CELLS = 2**20
"""How many numbers a scan takes at once, which keeps its temporary arrays to about 8 MB each."""
_BLOCK_GROWTH = 8
"""A scan that may stop early next reads this many times the rows that it has read so far."""


@dataclass(frozen=True, eq=False)
class SideBySide:
    """A frame's columns as a matrix, stacked only for the rows that are asked for."""

    columns: Sequence[NDArray[Any]]
    ndim = 2

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.columns[0]), len(self.columns)

    def __getitem__(self, rows: Any) -> FloatArray:
        by_column = np.array([column[rows] for column in self.columns], float)
        return np.moveaxis(by_column, 0, -1)


def _arrays_of(values: Any) -> Sequence[NDArray[Any]]:
    """The NumPy arrays in which a dense column or table is stored."""
    return values.columns if isinstance(values, SideBySide) else (values,)


def sum_of_squares(values: Any) -> float:
    """The sum of the squares of all the floats, in one pass.

    It is NaN if any value is, and at least the square of the largest, so this one number can show
    that nothing is missing or too large. Integers can be neither, and are not read.
    """
    if scipy.sparse.issparse(values):
        return _array_sum_of_squares(values.data)
    return sum(map(_array_sum_of_squares, _arrays_of(values)))


def _array_sum_of_squares(array: NDArray[Any]) -> float:
    if array.dtype.kind != "f":
        return 0.0
    if array.ndim == 1:  # not by BLAS, whose threads would go on spinning and slow what follows
        return float(np.einsum("i,i->", array, array))
    if not array.flags.forc:  # not contiguous, so ravel would copy it
        return float(np.einsum("ij,ij->", array, array))
    flat = array.ravel("K")
    return float(flat @ flat)


def first_tiny_column(values: Any, threshold: float) -> int | None:
    """The first column that is not all zeros, but has no value as large as `threshold`."""
    if scipy.sparse.issparse(values):
        is_tiny = (values.data != 0) & (abs(values.data) < threshold)
        if not is_tiny.any():
            return None
        largest = abs(values).max(0).toarray().ravel()
    else:
        largest = np.concatenate([_largest_up_to(part, threshold) for part in _arrays_of(values)])
    tiny = np.flatnonzero((largest > 0) & (largest < threshold))
    return int(tiny[0]) if tiny.size else None


def _largest_up_to(array: NDArray[Any], threshold: float) -> FloatArray:
    """Each column's largest absolute value, or any of its values that reaches `threshold`.

    The first row usually settles a column. The others are read on in growing blocks, so a dummy
    variable costs about as many rows as come before its first 1.
    """
    table = array.reshape(len(array), -1)
    largest = abs(table[0].astype(float))
    start = 1
    while start < len(table):
        unsettled = np.flatnonzero(largest < threshold)
        if not unsettled.size:
            break
        stop = start + min(_BLOCK_GROWTH * start, 1 + BLOCK_CELLS // len(unsettled))
        block = abs(table[start:stop, unsettled].astype(float))
        largest[unsettled] = np.maximum(largest[unsettled], block.max(0))
        start = stop
    return largest
