"""Reducing the rows of many groups at once to their means and triangular factors.

Groups of like size are padded to one height and *stacked*, so that each NumPy call serves them all.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayesfit._data.column import dense
from bayesfit._numeric import EPS, BoolArray, FloatArray, IntArray, diagonal, slices, triangle
from bayesfit._statistics.base import Matrix, ratio

STACK_ROWS = 2**14
"""The rows of all the groups in a stack: enough to hide Python's overhead, in little memory."""
BLOCK_CELLS = 2**18
"""The numbers that are read at a time: 2 MB, which stays in the processor's cache."""
LEAST_ROWS_PER_COLUMN = 4
"""In a block of a wide X. Each block updates a whole square matrix, so a short one is wasteful."""
MOST_WIDE_ROWS = 2048
"""The limit of that rule, which keeps the block of a very wide X from filling the memory."""
REFINEMENT_ROWS = 1024
"""The most rows in a block for refinement, whose sums are exact only up to 2**13 terms."""

ORIGIN_ROWS = 64
"""The origin need only be near the mean, so it is chosen from this many first rows."""
ORIGIN_CELLS = 2**14
"""For a wide X or many groups, from fewer: about this many numbers, beyond `LEAST_ORIGIN_ROWS`."""
LEAST_ORIGIN_ROWS = 3
"""The fewest rows of which one can be in the middle."""

NEAR_ZERO = 1.0
"""In sds. A mean that is no further from zero costs at most one bit of a sum of squares."""

GAUGE_ROWS = 8
"""The first rows, from which a column's size is judged. Too small a size only costs time."""
MOST_PICKED_SHARE = 0.1
"""If more of the columns need centring, a pass over all is faster than picking those out."""

SAFE_CONDITION = 300.0
"""The most for Cholesky. A Gram matrix squares it, and up to here eleven digits are left."""
CHEAP_CELLS = 2**13
"""On so little data, QR and refinement cost next to nothing, so they are used sooner."""
CHEAP_CONDITION = 15.0
"""The most for Cholesky on so little data, which leaves over thirteen digits."""
LARGEST_NORM = 1e150
"""The square of a larger column norm is near overflow."""
SMALLEST_NORM = 1e-150
"""The square of a smaller column norm is near underflow."""


def least_height(width: int) -> int:
    """The fewest rows in a block that are worth the update of a matrix of cross-products."""
    return min(LEAST_ROWS_PER_COLUMN * width, MOST_WIDE_ROWS)


class Stack(NamedTuple):
    """Groups that are read together."""

    groups: IntArray
    rows: NDArray[np.signedinteger]
    """For each group its row numbers, padded at the end with -1."""

    @property
    def height(self) -> int:
        return self.rows.shape[1]


def stacks(n_rows: int, width: int, codes: IntArray | None, n_groups: int) -> Iterator[Stack]:
    """Stacks that hold every group with rows, given each row's group or None for a single group.

    The sizes in a stack are within a factor of two, so that padding at most doubles the work.
    Wide rows are stacked fewer at a time, since each group also has a square matrix.
    """
    if codes is None:
        if n_rows > 0:
            index_type = np.int32 if n_rows < 2**31 else np.intp  # to halve the memory
            rows: NDArray[Any] = np.arange(n_rows, dtype=index_type)
            yield Stack(np.zeros(1, np.intp), rows[None])
        return
    sizes = np.bincount(codes, minlength=n_groups)
    # NumPy sorts integers of up to 16 bits by radix, which is several times quicker.
    order = np.argsort(codes.astype(np.min_scalar_type(n_groups)), kind="stable")
    starts = np.cumsum(sizes) - sizes
    size_classes = np.ceil(np.log2(sizes))
    for size_class in np.unique(size_classes[sizes > 0]):
        alike = np.flatnonzero(size_classes == size_class)
        places = np.arange(sizes[alike].max())
        most_rows = min(STACK_ROWS, BLOCK_CELLS / width)
        for part in slices(len(alike), most_rows / len(places)):
            members = alike[part]
            rows = order[np.minimum(starts[members, None] + places, n_rows - 1)]
            is_padding = places >= sizes[members, None]
            yield Stack(members, np.where(is_padding, -1, rows))


class StackReader:
    """Reads the rows of a stack as blocks of [1, X - origin, y - origin], by group.

    The `origin` is near each column's mean, so that data far from zero keeps its digits when it
    is squared. The column of ones then takes out what is left of the mean.
    """

    def __init__(
        self,
        X: Matrix,
        y: FloatArray,
        weights: FloatArray | None,
        rows: NDArray[np.signedinteger],
    ) -> None:
        self.X = X
        self.y = y
        self.weights = weights
        self.rows = rows
        self.n_groups, self.height = rows.shape
        self.width = X.shape[1] + 2
        self.is_all_rows = rows.shape == (1, len(y))
        fitting_cache = BLOCK_CELLS // (self.width * self.n_groups)
        self.block_height = max(fitting_cache, least_height(self.width))
        self.origin = self._typical_values()

    def factor(self) -> tuple[FloatArray, FloatArray, BoolArray]:
        """The mean's offset from `origin`, the centred root, and which groups are ill-conditioned.

        The triangular factor of [1 X y] holds both results. Its first row is ±sqrt(n) [1 offset],
        and the rest is the factor of the centred columns. The fast way to it is the Cholesky factor
        of the Gram matrix. That squares the condition number, so if any group is ill-conditioned
        the rows are read again, and each block is folded in by QR.
        """
        gram = self._gram()
        norms = np.sqrt(diagonal(gram))[:, None]
        scaled = np.nan_to_num(gram / (norms * norms.mT))
        is_ill_conditioned = self._is_ill_conditioned(scaled, norms)
        if is_ill_conditioned.any():
            full = self._factor_by_qr()
        else:
            full = np.linalg.cholesky(scaled).mT * norms
        root_n = full[:, :1, 0]  # QR leaves its sign open
        offset = ratio(full[:, 0, 1:] * np.sign(root_n), abs(root_n))
        return offset, full[:, 1:, 1:], is_ill_conditioned

    def centred_rows(self) -> tuple[FloatArray, FloatArray, FloatArray]:
        """An origin, the mean's offset from it, and the centred rows times their root weights."""
        origin = self.origin.copy()
        if isinstance(self.X, np.ndarray) and self.is_all_rows:
            # One product gives the means, and then the copy that follows also centres X.
            row_weights = np.ones(len(self.y)) if self.weights is None else self.weights
            origin[0, :-1] = ratio(row_weights @ self.X, row_weights.sum())
        block, weights = next(self._blocks(self.height, origin))
        rows = block[..., 1:]
        shares: FloatArray = np.ones(block.shape[:2]) if weights is None else weights
        offset = ratio((shares[:, None] @ rows)[:, 0], shares.sum(1)[:, None])

        round_off = 2 * EPS * abs(rows[:, :GAUGE_ROWS]).max(1)
        is_off_centre = (abs(offset) > round_off).any(0)
        if is_off_centre.mean() > MOST_PICKED_SHARE:
            rows -= offset[:, None]
        else:
            columns = np.flatnonzero(is_off_centre)
            rows[..., columns] -= offset[:, None, columns]
        if weights is not None:
            rows *= np.sqrt(weights)[..., None]
        return origin, offset, rows

    def raw_blocks(self) -> Iterator[tuple[FloatArray, FloatArray | None]]:
        """Blocks of [1 X y] exactly as given, each with its rows' weights."""
        return self._blocks(min(self.block_height, REFINEMENT_ROWS), self._zero_origin())

    def _gram(self) -> FloatArray:
        """That of [1 X y] about the origin. An X that needs no shift is not copied."""
        gram = np.zeros((self.n_groups, self.width, self.width))
        if not self._is_ready_for_blas or self.origin[0, :-1].any():
            for block in self._weighted_blocks():
                gram += block.mT @ block
            return gram
        ends, middle = [0, -1], slice(1, -1)  # the places of [1 y] and of X
        for part in slices(self.height, self.block_height):
            X = self.X[part]
            ones_and_y = np.array([np.ones(len(X)), self.y[part] - self.origin[0, -1]])
            gram[0][np.ix_(ends, ends)] += ones_and_y @ ones_and_y.T
            gram[0, middle, middle] += X.T @ X
            gram[0, ends, middle] += ones_and_y @ X
        gram[0, middle, ends] = gram[0, ends, middle]
        return gram

    @property
    def _is_ready_for_blas(self) -> bool:
        """Whether the stack is all of a large array of floats, whose rows have no weights."""
        if not self.is_all_rows or self.weights is not None or self.height <= self.block_height:
            return False
        return isinstance(self.X, np.ndarray) and self.X.dtype == float and self.X.flags.forc

    def _factor_by_qr(self) -> FloatArray:
        """The factor of all the rows is that of a block stacked on the factor of those before."""
        full = np.zeros((self.n_groups, self.width, self.width))
        for block in self._weighted_blocks():
            full = triangle(np.concatenate([full, block], axis=1))
        return full

    def _zero_origin(self) -> FloatArray:
        return np.zeros((self.n_groups, self.width - 1))

    def _typical_values(self) -> FloatArray:
        """For each group and column, the value in the first rows that is nearest to their mean.

        It is one of the data, unlike the mean, so subtracting it makes a constant column exactly 0.
        If all of X is near zero already, its origin is zero.
        """
        # Rows with weights may count for nothing, so each group then has all the cells to itself.
        sharing = self.n_groups if self.weights is None else 1
        affordable = LEAST_ORIGIN_ROWS + ORIGIN_CELLS // (self.width * sharing)
        height = min(self.block_height, ORIGIN_ROWS, affordable)
        block, weights = next(self._blocks(height, self._zero_origin()))
        values = block[..., 1:]
        if weights is None:
            weights = np.ones(block.shape[:2])
        mean = ratio((weights[..., None] * values).sum(1), weights.sum(1)[:, None])
        distance = np.where(weights[..., None] > 0, abs(values - mean[:, None]), np.inf)
        nearest = np.take_along_axis(values, distance.argmin(1)[:, None], 1)[:, 0]
        if self._is_ready_for_blas and self._is_near_zero():
            nearest[:, :-1] = 0
        return np.where(weights.any(1, keepdims=True), nearest, 0.0)

    def _is_near_zero(self) -> bool:
        """By evenly spaced rows, since the first of sorted ones may be unlike the rest."""
        sample = self.X[:: max(1, self.height // ORIGIN_ROWS)]
        return bool(np.all(abs(sample.mean(axis=0)) <= NEAR_ZERO * sample.std(axis=0)))

    def _is_ill_conditioned(self, scaled_gram: FloatArray, norms: FloatArray) -> BoolArray:
        """For each group, whether the Gram matrix of its columns has lost too many digits."""
        # Eliminating the column of ones centres the others. What is left decides the accuracy.
        centred = scaled_gram[:, 1:, 1:] - scaled_gram[:, 1:, :1] * scaled_gram[:, :1, 1:]
        is_cheap = self.rows.size * self.width <= CHEAP_CELLS
        most_condition = CHEAP_CONDITION if is_cheap else SAFE_CONDITION
        is_out_of_range = ((norms > LARGEST_NORM) | (norms < SMALLEST_NORM)).any((1, 2))
        return _has_eigenvalue_below(centred, most_condition**-2) | is_out_of_range

    def _weighted_blocks(self) -> Iterator[FloatArray]:
        """Blocks about the origin, with each row multiplied by the root of its weight."""
        for block, weights in self._blocks(self.block_height, self.origin):
            if weights is not None:
                block *= np.sqrt(weights)[..., None]
            yield block

    def _blocks(
        self, height: int, origin: FloatArray
    ) -> Iterator[tuple[FloatArray, FloatArray | None]]:
        """Blocks about `origin`, with their rows' weights or None if all are 1.

        Padding has a weight of 0. The blocks share one buffer, so each overwrites the last.
        """
        buffer = self._buffer(min(height, self.height))
        for part in slices(self.height, height):
            rows = self.rows[:, part]
            index = part if self.is_all_rows else rows.ravel()
            X = _rows_of(self.X, index).reshape(*rows.shape, self.width - 2)
            y = self.y[index].reshape(rows.shape)
            block = buffer[:, : rows.shape[1]]
            block[..., 0] = 1
            np.subtract(X, origin[:, None, :-1], out=block[..., 1:-1])
            np.subtract(y, origin[:, None, -1], out=block[..., -1])

            weights = None if self.weights is None else self.weights[index].reshape(rows.shape)
            if not self.is_all_rows:
                weights = np.where(rows >= 0, 1.0 if weights is None else weights, 0.0)
            yield block, weights

    def _buffer(self, height: int) -> FloatArray:
        """Room for a block, laid out in memory like the rows that are copied into it."""
        is_stored_by_row = isinstance(self.X, np.ndarray) and self.X.flags.c_contiguous
        if not is_stored_by_row and (self.is_all_rows or _is_stored_by_column(self.X)):
            return np.moveaxis(np.empty((self.width, self.n_groups, height)), 0, -1)
        return np.empty((self.n_groups, height, self.width))


def _is_stored_by_column(X: Matrix) -> bool:
    return isinstance(X, np.ndarray) and X.flags.f_contiguous


def _rows_of(X: Matrix, index: slice | NDArray[np.signedinteger]) -> NDArray[Any]:
    """A frame's few columns are gathered several times as fast one by one as row by row."""
    if _is_stored_by_column(X) and not isinstance(index, slice):
        return np.asarray(X.T.take(index, axis=1).T)
    return dense(X[index])


def _has_eigenvalue_below(matrices: FloatArray, limit: float) -> BoolArray:
    """For each of some Gram matrices whose diagonals are at most 1.

    The product of all but the least eigenvalue is then below e. So the determinant, which is far
    quicker for many small matrices, clears most of them. For one, a Cholesky factor is quicker.
    """
    if len(matrices) == 1:
        return np.array(
            [not _is_positive_definite(matrices[0] - limit * np.eye(matrices.shape[1]))]
        )
    is_below = np.linalg.det(matrices) < np.e * limit
    is_below[is_below] = np.linalg.eigvalsh(matrices[is_below])[:, 0] < limit
    return is_below


def _is_positive_definite(matrix: FloatArray) -> bool:
    try:
        np.linalg.cholesky(matrix)
    except np.linalg.LinAlgError:
        return False
    return True
