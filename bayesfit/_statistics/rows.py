"""The rows themselves, for models that have no sufficient statistic."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse

from bayesfit._data.batch import Batch
from bayesfit._data.column import dense
from bayesfit._numeric import Array, slices
from bayesfit._statistics.base import Statistics, take
from bayesfit._statistics.factor import TriangularFactor

BLOCK_CELLS = 2**18


@dataclass(frozen=True, eq=False)
class Block:
    """Rows held together. Row i of the design is `X[i] + origin`.

    A dense X is stored about a typical row so that no digits are lost far from zero. `inputs`
    holds what the model needs of each row beside y, such as its "trials" or "exposure".
    """

    X: Any
    origin: Array
    y: Array
    inputs: Mapping[str, Array]
    weight: Array
    codes: Array

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: Any) -> "Block":
        inputs = {name: values[rows] for name, values in self.inputs.items()}
        return Block(
            self.X[rows], self.origin, self.y[rows], inputs, self.weight[rows], self.codes[rows]
        )

    @cached_property
    def pieces(self) -> list["Block"]:
        """Views that fit the cache, so that X is read once for a value and a gradient."""
        if sparse.issparse(self.X):
            return [self]
        return [
            self[part] for part in slices(len(self), max(256, BLOCK_CELLS / (self.X.shape[1] + 8)))
        ]

    @property
    def unshifted(self) -> Any:
        return (
            _sparse_about(0 * self.origin, self)
            if sparse.issparse(self.X)
            else self.X + self.origin
        )

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "pieces"}


@dataclass(frozen=True, eq=False)
class Rows(Statistics):
    """A sequence of blocks. Whatever is computed from them is a sum over blocks."""

    blocks: Sequence[Any]
    is_local: ClassVar[bool] = True

    @classmethod
    def of(
        cls, batch: Batch, inputs: Mapping[str, Array] | None = None, shift: bool = True
    ) -> Self:
        X = batch.get("X", np.empty((batch.size, 0)))
        origin = np.zeros(X.shape[1])
        if sparse.issparse(X):
            own = X.copy()
            own.sum_duplicates()
            # Only a column without zeros can be far from zero, and shifting it adds no entries.
            full = np.bincount(own.indices, minlength=X.shape[1]) == batch.size
            if shift and batch.size and full.any():
                origin = own[[batch.size // 2]].toarray()[0] * full
                own.data -= origin[own.indices]
        else:
            if shift and batch.size:
                sample = np.asarray(X[:: max(1, batch.size // 63)], dtype=float)
                origin = np.sort(sample, axis=0)[len(sample) // 2]
            own = np.empty(X.shape)
            for part in slices(batch.size, BLOCK_CELLS / (X.shape[1] + 1)):
                np.subtract(X[part], origin, out=own[part])
        ones = np.ones(batch.size)
        codes = np.zeros(batch.size, np.intp) if batch.codes is None else batch.codes.copy()
        weight = np.array(batch.get("frequency", ones))
        block = Block(
            own,
            origin,
            np.array(batch.y.values),
            {name: np.array(values) for name, values in (inputs or {}).items()},
            weight,
            codes,
        )
        return cls([block if weight.all() else block[weight > 0]])

    def map(self, function: Callable[[Block], Block]) -> Self:
        return replace(self, blocks=[function(block) for block in self.blocks])

    def total(
        self, function: Callable[[Block], Any], add: Callable[[Any, Any], Any] | None = None
    ) -> Any:
        """The sum of `function` over the blocks, term by term if it returns a tuple."""
        return reduce(add or add_terms, map(function, self.blocks))

    def local_blocks(self, purpose: str) -> Sequence[Block]:
        """The blocks, for a `purpose` that needs them in this process."""
        return self.blocks

    @cached_property
    def whole(self) -> Block:
        """All the rows as one block."""
        blocks = list(self.local_blocks("This model or solver"))
        while len(blocks) > 1:
            blocks = [reduce(_concatenate, blocks[part]) for part in slices(len(blocks), 2)]
        return blocks[0]

    def __getstate__(self) -> dict[str, Any]:
        return {"blocks": self.blocks}

    def subset(self, rows: Array) -> "Rows":
        return Rows([self.whole[rows]])

    def merge(self, other: Self) -> Self:
        if not other.is_local:
            return other.merge(self)
        return replace(self, blocks=[*self.blocks, *other.blocks])

    def factor(self, groups: int) -> TriangularFactor:
        """The sufficient statistic of a linear model."""
        factor: TriangularFactor = self.total(partial(_factor, groups), TriangularFactor.merge)
        return factor

    def constants(self) -> Array:
        """For each column of X, its value if it has only one, and otherwise NaN."""
        least, negated_most = self.total(_extremes, np.minimum)
        return np.where(least == -negated_most, least, np.nan)

    def regroup(self, index: Array) -> Self:
        """The rows of a group that `index` leaves out are dropped."""
        return self.map(partial(_regroup, _new_positions(index)))

    def reclass(self, index: Array) -> Self:
        return self.map(partial(_reclass, _new_positions(index)))

    def refeature(self, index: Array) -> Self:
        return self.map(partial(_refeature, index))

    def recoded(self, matrix: Any) -> Self:
        return self.map(partial(_recoded, matrix))

    def split(self, groups: int) -> list[Any]:
        if groups == 1:
            return [self]
        block = self.whole
        order = np.argsort(block.codes, kind="stable")
        ends = np.cumsum(np.bincount(block.codes, minlength=groups))
        return [
            Rows([_regroup(np.zeros(groups, np.intp), block[rows])])
            for rows in np.split(order, ends)[:-1]
        ]


def add_terms(first: Any, second: Any) -> Any:
    return (
        tuple(a + b for a, b in zip(first, second)) if isinstance(first, tuple) else first + second
    )


def _concatenate(first: Block, second: Block) -> Block:
    if not len(first):
        return second
    if sparse.issparse(first.X) or sparse.issparse(second.X):
        origin = first.origin * (second.origin != 0)
        parts = [_sparse_about(origin, block) for block in (first, second)]
        X = sparse.vstack(parts, format="csr")
    else:
        X, origin = np.vstack([first.X, second.X + (second.origin - first.origin)]), first.origin
    inputs = {
        name: np.concatenate([own, second.inputs[name]]) for name, own in first.inputs.items()
    }
    return Block(
        X,
        origin,
        y=np.concatenate([first.y, second.y]),
        inputs=inputs,
        weight=np.concatenate([first.weight, second.weight]),
        codes=np.concatenate([first.codes, second.codes]),
    )


def _sparse_about(origin: Array, block: Block) -> Any:
    ones, shift = np.ones((len(block), 1)), (block.origin - origin)[None]
    return sparse.csr_array(block.X) + sparse.csr_array(ones) @ sparse.csr_array(shift)


def _factor(groups: int, block: Block) -> TriangularFactor:
    n = np.bincount(block.codes, block.weight, groups).astype(float)
    factor = TriangularFactor.of(
        block.X, block.y, block.weight, block.codes if groups > 1 else None, n
    )
    return replace(factor, origin=factor.origin + np.append(block.origin, 0) * (n > 0)[:, None])


def _new_positions(index: Array) -> Array:
    index = np.asarray(index)
    positions = np.full(index.max(initial=0) + 2, -1)
    positions[index[index >= 0]] = np.flatnonzero(index >= 0)
    return positions


def _regroup(positions: Array, block: Block) -> Block:
    codes = positions.take(block.codes, mode="clip")
    moved = replace(block, codes=codes)
    return moved if codes.min(initial=0) >= 0 else moved[codes >= 0]


def _reclass(positions: Array, block: Block) -> Block:
    return replace(block, y=positions[block.y])


def _refeature(index: Array, block: Block) -> Block:
    X = block.X[:, index] if sparse.issparse(block.X) else take(block.X, index, 1)
    return replace(block, X=X, origin=take(block.origin, index, 0))


def _recoded(matrix: Any, block: Block) -> Block:
    return replace(block, X=np.ascontiguousarray(block.X @ matrix), origin=block.origin @ matrix)


def _extremes(block: Block) -> Array:
    """Each column's least value, and its greatest negated, so that both merge by a minimum."""
    if not len(block):
        return np.full((2, len(block.origin)), np.inf)
    least, most = (np.ravel(dense(end)) + block.origin for end in (block.X.min(0), block.X.max(0)))
    return np.array([least, -most])
