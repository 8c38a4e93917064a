"""The rows themselves, for models that have no sufficient statistic."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial, reduce
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np
import scipy
from numpy.typing import NDArray

from bayesfit._data.batch import Batch
from bayesfit._data.column import dense
from bayesfit._numeric import BoolArray, FloatArray, IntArray, slices
from bayesfit._statistics.base import Matrix, Statistics, take
from bayesfit._statistics.columns import Columns
from bayesfit._statistics.factor import TriangularFactor
from bayesfit._statistics.stacks import BLOCK_CELLS, least_height

Add: TypeAlias = Callable[[Any, Any], Any]
"""Combines the results of two blocks."""

MOST_NONZERO = 0.03
"""As a share of X. With no more, its products are quicker in sparse form."""
VECTORS_BESIDE_X = 8
"""About how many other arrays by row share the cache with X: y, weights, derivatives and so on."""
LONG_CELLS = 2**20
"""OpenBLAS shares the product of a matrix and a vector among its threads only from about 2**19."""
MEDIAN_ROWS = 63
"""The origin need only be typical, so it is the median of about this many evenly spaced rows."""


@dataclass(frozen=True, eq=False)
class Block:
    """Rows held together. Row i of the design is `X[i] + origin`.

    X is stored about a typical row, so that products with it lose no digits far from zero.
    """

    X: Matrix
    origin: FloatArray
    y: NDArray[Any]
    """Floats, or for a response with categories the number of each row's."""
    inputs: Mapping[str, FloatArray]
    """What the model needs of each row beside y, such as its "trials" or "exposure"."""
    weight: FloatArray
    """How many times each row counts."""
    codes: IntArray
    """Each row's group."""

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: slice | IntArray | BoolArray) -> "Block":
        inputs = {name: values[rows] for name, values in self.inputs.items()}
        X, y = _rows_of(self.X, rows), self.y[rows]
        return Block(X, self.origin, y, inputs, self.weight[rows], self.codes[rows])

    def __getstate__(self) -> dict[str, Any]:
        """Without what is cached. The `pieces` are views, which a pickle would copy."""
        return {own.name: getattr(self, own.name) for own in fields(self)}

    @cached_property
    def pieces(self) -> list["Block"]:
        """Views that fit the cache, so that X is read once for a value and a gradient.

        An X that is nearly all zeros, as a factor with many levels makes it, is one sparse piece.
        """
        if not isinstance(self.X, np.ndarray):
            return [replace(self)]  # a new block, whose caches go when the pieces do
        if _is_mostly_zeros(self.X):
            return [replace(self, X=_as_sparse(self.X))]
        return self._cut(BLOCK_CELLS)

    @cached_property
    def long_pieces(self) -> list["Block"]:
        """The same for a product with one vector."""
        return self.pieces if len(self.pieces) == 1 else self._cut(LONG_CELLS)

    def _cut(self, cells: int) -> list["Block"]:
        width = self.X.shape[1]
        height = max(cells / (width + VECTORS_BESIDE_X), least_height(width))
        return [self[part] for part in slices(len(self), height)]

    @cached_property
    def columns(self) -> Columns:
        return Columns(self.X)

    @property
    def unshifted(self) -> Matrix:
        """The design itself, `X + origin`, which is sparse if X is."""
        if scipy.sparse.issparse(self.X):
            return _sparse_about(np.zeros_like(self.origin), self)
        return self.X + self.origin


@dataclass(frozen=True, eq=False)
class Rows(Statistics):
    """A sequence of blocks. Whatever is computed from them is a sum over blocks.

    The functions given to `map` and `total` may have to travel to Dask's workers. That is why
    they are partials of module-level functions, which can be pickled.
    """

    blocks: Sequence[Any]
    """Each is a `Block`, or if the rows are not local a task that makes one."""
    is_local: ClassVar[bool] = True
    """Whether the rows are in this process."""

    @classmethod
    def of(
        cls, batch: Batch, inputs: Mapping[str, FloatArray] | None = None, shift: bool = True
    ) -> Self:
        """A copy of a batch's rows, less those of weight 0. With `shift` false the origin is 0."""
        X = batch.get("X", np.empty((batch.size, 0)))
        copy = _copy_sparse if scipy.sparse.issparse(X) else _copy_dense
        X, origin = copy(X, shift and batch.size > 0)
        block = Block(
            X=X,
            origin=origin,
            y=np.array(batch.y.values),
            inputs={name: np.array(values) for name, values in (inputs or {}).items()},
            weight=np.array(batch.get("frequency", np.ones(batch.size))),
            codes=np.zeros(batch.size, np.intp) if batch.codes is None else batch.codes.copy(),
        )
        if not block.weight.all():
            block = block[block.weight > 0]
        return cls([block])

    def __getstate__(self) -> dict[str, Any]:
        """Without what is cached, such as `whole`."""
        return {"blocks": self.blocks}

    def map(self, function: Callable[[Block], Block]) -> Self:
        """The rows with `function` applied to each block."""
        return replace(self, blocks=[function(block) for block in self.blocks])

    def total(self, function: Callable[[Block], Any], add: Add | None = None) -> Any:
        """The sum of `function` over the blocks, by `add` or else by `add_terms`."""
        return reduce(add_terms if add is None else add, map(function, self.blocks))

    def local_blocks(self, purpose: str) -> Sequence[Block]:
        """The blocks, for a `purpose` that needs them in this process."""
        return self.blocks

    @cached_property
    def whole(self) -> Block:
        """All the rows as one block."""
        blocks = list(self.local_blocks("This model or solver"))
        # Joined in pairs, each row of k blocks is copied log2(k) times rather than up to k times.
        while len(blocks) > 1:
            blocks = [reduce(_concatenate, blocks[pair]) for pair in slices(len(blocks), 2)]
        return blocks[0]

    def subset(self, rows: IntArray | BoolArray | slice) -> "Rows":
        """Some of the rows, by their position in `whole`."""
        return Rows([self.whole[rows]])

    def factor(self, groups: int) -> TriangularFactor:
        """The sufficient statistic of a linear model."""
        return self.total(partial(_factor, groups), TriangularFactor.merge)

    def comparable(self, groups: int) -> TriangularFactor:
        """The means and cross-products of X, y and the inputs."""
        return self.map(_with_inputs_as_columns).factor(groups)

    def constants(self) -> FloatArray:
        """For each column of X, its value if it has only one, and otherwise NaN."""
        least, negated_most = self.total(_extremes, np.minimum)
        return np.where(least == -negated_most, least, np.nan)

    def merge(self, other: Self) -> Self:
        if not other.is_local:
            return other.merge(self)
        return replace(self, blocks=[*self.blocks, *other.blocks])

    def regroup(self, index: IntArray) -> Self:
        """The groups at `index`. The rows of a group that it leaves out are dropped."""
        return self.map(partial(_regroup, _new_positions(index)))

    def reclass(self, index: IntArray) -> Self:
        return self.map(partial(_reclass, _new_positions(index)))

    def refeature(self, index: IntArray) -> Self:
        return self.map(partial(_refeature, index))

    def recoded(self, matrix: Matrix) -> Self:
        return self.map(partial(_recoded, matrix))

    def weighted(self, weight: float) -> Self:
        return self.map(partial(_weighted, weight))

    def split(self, groups: int) -> list[Self]:
        """The rows of each group alone, by one sort rather than a pass for each group."""
        if groups == 1:
            return [self]
        block = self.whole
        order = np.argsort(block.codes, kind="stable")
        ends = np.cumsum(np.bincount(block.codes, minlength=groups))
        parts = (block[rows] for rows in np.split(order, ends)[:-1])
        return [type(self)([replace(part, codes=np.zeros(len(part), np.intp))]) for part in parts]


def add_terms(first: Any, second: Any) -> Any:
    """`first + second`, term by term if they are tuples."""
    if isinstance(first, tuple):
        return tuple(a + b for a, b in zip(first, second))
    return first + second


def _rows_of(X: Matrix, rows: slice | IntArray | BoolArray) -> Matrix:
    """Rows that are picked by number come quicker by `take` than by indexing."""
    if isinstance(X, np.ndarray) and isinstance(rows, np.ndarray) and rows.dtype.kind == "i":
        return X.take(rows, axis=0)
    return X[rows]


def _is_mostly_zeros(X: FloatArray) -> bool:
    """Some rows are looked at first, which settles it for most X. A small one is quick anyway."""
    if X.size < BLOCK_CELLS:
        return False
    parts = (X[:: max(1, len(X) // MEDIAN_ROWS)], X)
    return all(np.count_nonzero(part != 0) < MOST_NONZERO * part.size for part in parts)


def _as_sparse(X: FloatArray) -> Matrix:
    """A mask is searched several times as fast as floats, which is what SciPy would search."""
    rows, columns = np.divmod(np.flatnonzero(X != 0), X.shape[1])
    return scipy.sparse.csr_array((X[rows, columns], (rows, columns)), shape=X.shape)


def _copy_dense(X: Matrix, shift: bool) -> tuple[FloatArray, FloatArray]:
    """`X - origin` stored by row, and the origin: with `shift`, each column's rough median."""
    n_rows, n_columns = X.shape
    origin = np.zeros(n_columns)
    if shift:
        sample = np.asarray(X[:: max(1, n_rows // MEDIAN_ROWS)], dtype=float)
        origin = np.sort(sample, axis=0)[len(sample) // 2]
    shifted = np.empty(X.shape)
    for part in slices(n_rows, BLOCK_CELLS / (n_columns + 1)):
        np.subtract(X[part], origin, out=shifted[part])
    return shifted, origin


def _copy_sparse(X: Matrix, shift: bool) -> tuple[Matrix, FloatArray]:
    """`X - origin` for a CSR array, and the origin.

    Only columns without zeros are shifted, by their value in the middle row. No other can lie far
    from zero compared with its spread, and shifting these adds no entries.
    """
    n_rows, n_columns = X.shape
    origin = np.zeros(n_columns)
    shifted = X.copy()
    shifted.sum_duplicates()
    is_full = np.bincount(shifted.indices, minlength=n_columns) == n_rows
    if shift and is_full.any():
        middle_row = shifted[[n_rows // 2]].toarray()[0]
        origin = np.where(is_full, middle_row, 0.0)
        shifted.data -= origin[shifted.indices]
    return shifted, origin


def _concatenate(first: Block, second: Block) -> Block:
    """The rows of both, about the first block's origin as far as sparsity allows."""
    if len(first) == 0:
        return second
    if scipy.sparse.issparse(first.X) or scipy.sparse.issparse(second.X):
        # A column stays shifted only if it is in both, or the shift would fill in its zeros.
        origin = np.where(second.origin != 0, first.origin, 0.0)
        parts = [_sparse_about(origin, first), _sparse_about(origin, second)]
        X = scipy.sparse.vstack(parts, format="csr")
    else:
        origin = first.origin
        X = np.vstack([first.X, second.X + (second.origin - origin)])
    inputs = {
        name: np.concatenate([values, second.inputs[name]]) for name, values in first.inputs.items()
    }
    return Block(
        X=X,
        origin=origin,
        y=np.concatenate([first.y, second.y]),
        inputs=inputs,
        weight=np.concatenate([first.weight, second.weight]),
        codes=np.concatenate([first.codes, second.codes]),
    )


def _sparse_about(origin: FloatArray, block: Block) -> Matrix:
    """The block's X about another origin, as a sparse array."""
    ones = scipy.sparse.csr_array(np.ones((len(block), 1)))
    shift = scipy.sparse.csr_array((block.origin - origin)[None])
    return scipy.sparse.csr_array(block.X) + ones @ shift


def _factor(groups: int, block: Block) -> TriangularFactor:
    n = np.bincount(block.codes, block.weight, groups).astype(float)
    codes = block.codes if groups > 1 else None
    factor = TriangularFactor.of(block.X, block.y, block.weight, codes, n)
    # Add back the block's origin: not to y, which has none, nor to a group without rows.
    shift = np.where(n[:, None] > 0, np.append(block.origin, 0), 0.0)
    return replace(factor, origin=factor.origin + shift)


def _with_inputs_as_columns(block: Block) -> Block:
    inputs = [block.inputs[name] for name in sorted(block.inputs)]
    X = np.column_stack([dense(block.X), *inputs])
    origin = np.append(block.origin, np.zeros(len(inputs)))
    return replace(block, X=X, origin=origin, y=block.y.astype(float), inputs={})


def _extremes(block: Block) -> FloatArray:
    """Each column's least value, and its greatest negated, so that both merge by a minimum."""
    if len(block) == 0:
        return np.full((2, len(block.origin)), np.inf)
    least = np.ravel(dense(block.X.min(0))) + block.origin
    most = np.ravel(dense(block.X.max(0))) + block.origin
    return np.array([least, -most])


def _new_positions(index: IntArray) -> IntArray:
    """The inverse of `index`: each old position's new one, or -1 if it is left out.

    The result ends with an extra -1, which stands for all the old positions beyond it.
    """
    index = np.asarray(index)
    is_kept = index >= 0
    positions = np.full(index.max(initial=0) + 2, -1)
    positions[index[is_kept]] = np.flatnonzero(is_kept)
    return positions


def _regroup(positions: IntArray, block: Block) -> Block:
    codes = positions.take(block.codes, mode="clip")
    moved = replace(block, codes=codes)
    drops_rows = codes.min(initial=0) < 0
    return moved[codes >= 0] if drops_rows else moved


def _reclass(positions: IntArray, block: Block) -> Block:
    return replace(block, y=positions[block.y])


def _refeature(index: IntArray, block: Block) -> Block:
    X = block.X[:, index] if scipy.sparse.issparse(block.X) else take(block.X, index, 1)
    return replace(block, X=X, origin=take(block.origin, index, 0))


def _recoded(matrix: Matrix, block: Block) -> Block:
    X = np.ascontiguousarray(dense(block.X @ matrix))
    return replace(block, X=X, origin=block.origin @ matrix)


def _weighted(weight: float, block: Block) -> Block:
    return replace(block, weight=weight * block.weight)
