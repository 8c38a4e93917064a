"""The means and a square root of the centred scatter of several variables."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from bayesfit._data.column import dense
from bayesfit._numeric import EPS, Array, apply, diagonal, slices, triangle
from bayesfit._statistics.base import Statistics, ratio, take
from bayesfit._statistics.refine import refined_solution, two_sum

BLOCK_CELLS = 2**18
SAFE_CONDITION = 300.0
"""A Gram matrix squares the condition number; up to here eleven digits are left."""
CHEAP_CELLS, CHEAP_CONDITION = 2**13, 15.0
"""On so little data the careful route costs next to nothing, so it is taken sooner."""


@dataclass(frozen=True, eq=False)
class TriangularFactor(Statistics):
    """Of the columns [X y]: `root.T @ root` is their scatter about `origin + offset`.

    `root` is triangular, or with fewer rows than columns is the centred rows themselves.
    `solution` is the least-squares fit (intercept, slopes, RSS) where the rows were needed to
    refine it, and zeros otherwise.
    """

    n: Array
    origin: Array
    offset: Array
    root: Array
    solution: Array

    @classmethod
    def of(
        cls, X: Any, y: Array, weights: Array | None, codes: Array | None, n: Array,
        intercept: bool | None = None,
    ) -> Self:  # fmt: skip
        """Reduce rows. With `intercept` given, an ill-conditioned regression is also refined."""
        groups, width = len(n), X.shape[1] + 1
        layouts = list(_layouts(len(y), codes, groups))
        height = min(width, max((rows.shape[1] for _, rows in layouts), default=0))
        origin, offset = np.zeros((2, groups, width))
        root, solution = np.zeros((groups, height, width)), np.zeros((groups, width + 1))
        for members, rows in layouts:
            reader = _Reader(X, y, weights, rows)
            origin[members] = reader.origin
            if rows.shape[1] <= width:
                offset[members], centred = reader.centred()
                origin[members] = reader.origin
                if centred.shape == root.shape:
                    root = centred
                else:
                    root[members, : rows.shape[1]] = centred
                continue
            full, delicate = reader.factor()
            offset[members] = ratio(full[:, 0, 1:] * np.sign(full[:, :1, 0]), abs(full[:, :1, 0]))
            root[members] = full[:, 1:, 1:]
            if intercept is not None:
                factor = cls(*(a[members] for a in (n, origin, offset, root, solution)))
                solution[members] = refined_solution(
                    factor.uncentred(intercept), delicate, reader.unshifted, intercept
                )
        # The origin was a value of the data, which a statistic should not give away.
        return cls(n, *two_sum(origin, offset), root, solution)

    @property
    def mean(self) -> Array:
        return self.origin + self.offset

    def constants(self) -> Array:
        """For each column of X, its value if it has only one, and otherwise NaN."""
        means = self.mean[self.n > 0, :-1]
        least, most = means.min(0, initial=np.inf), means.max(0, initial=-np.inf)
        return np.where((least == most) & ~self.root[..., :-1].any((0, 1)), least, np.nan)

    def sizes(self) -> Array:
        return np.maximum(abs(self.mean[:, -1]), abs(self.root[..., -1]).max(1, initial=0))

    def weighted(self, weight: float) -> Self:
        solution = np.column_stack([self.solution[:, :-1], weight * self.solution[:, -1]])
        return replace(self, n=weight * self.n, root=np.sqrt(weight) * self.root, solution=solution)

    def uncentred(self, with_ones: bool) -> Array:
        """A square root of the raw cross-products of [1 X y], or of [X y]."""
        groups, height, width = self.root.shape
        full = np.zeros((groups, height + 1, width + 1))
        full[:, 0, 0] = np.sqrt(self.n)
        full[:, 0, 1:] = np.sqrt(self.n)[:, None] * self.mean
        full[:, 1:, 1:] = self.root
        return full if with_ones else full[:, :, 1:]

    def less(self, slopes: Array) -> Self:
        """The statistic of [X, y - X @ slopes]."""
        if not np.any(slopes):
            return self
        origin, offset, root = self.origin.copy(), self.offset.copy(), self.root.copy()
        origin[:, -1] -= (origin[:, :-1] * slopes).sum(-1)
        offset[:, -1] -= (offset[:, :-1] * slopes).sum(-1)
        root[..., -1] -= apply(root[..., :-1], slopes)
        return replace(self, origin=origin, offset=offset, root=root, solution=0 * self.solution)

    def merge(self, other: Self) -> Self:
        n = self.n + other.n
        origin = np.where((self.n >= other.n)[:, None], self.origin, other.origin)
        own, theirs = ((part.origin - origin) + part.offset for part in (self, other))
        share = ratio(other.n, n)[:, None]
        between = np.sqrt(self.n[:, None] * share) * (theirs - own)
        root = np.concatenate([self.root, other.root, between[:, None]], axis=1)
        root = triangle(root) if root.shape[1] > root.shape[2] else root
        solution = self.solution * (share == 0) + other.solution * (self.n == 0)[:, None]
        return type(self)(n, origin, own * (1 - share) + theirs * share, root, solution)

    def reclass(self, index: Array) -> Self:
        origin, offset, root = (take(a, index, -1) for a in (self.origin, self.offset, self.root))
        solution = np.zeros((len(self.n), len(index) + 1))
        return replace(self, origin=origin, offset=offset, root=root, solution=solution)

    def refeature(self, index: Array) -> Self:
        return self.reclass(np.append(index, self.origin.shape[1] - 1))

    def recoded(self, matrix: Any) -> Self:
        def product(array: Array) -> Array:
            rows = array.reshape(-1, array.shape[-1])
            columns = np.column_stack([rows[:, :-1] @ matrix, rows[:, -1]])
            return columns.reshape(*array.shape[:-1], columns.shape[1])

        origin, offset, root = map(product, (self.origin, self.offset, self.root))
        root = triangle(root) if root.shape[1] > root.shape[2] else root
        return type(self)(self.n, origin, offset, root, np.zeros((len(self.n), root.shape[2] + 1)))


def _layouts(size: int, codes: Array | None, groups: int) -> Iterator[tuple[Array, Array]]:
    """Groups of like size, each with its row numbers padded by -1, so that they stack."""
    if codes is None:
        if size:
            yield (
                np.zeros(1, np.intp),
                np.arange(size, dtype=np.int32 if size < 2**31 else None)[None],
            )
        return
    sizes = np.bincount(codes, minlength=groups)
    order, starts = np.argsort(codes, kind="stable"), np.cumsum(sizes) - sizes
    classes = np.ceil(np.log2(sizes))
    for size_class in np.unique(classes[sizes > 0]):
        alike = np.flatnonzero(classes == size_class)
        steps = np.arange(sizes[alike].max())
        for part in slices(len(alike), 2**14 / len(steps)):
            members = alike[part, None]
            rows = order[np.minimum(starts[members] + steps, size - 1)]
            yield members[:, 0], np.where(steps < sizes[members], rows, -1)


class _Reader:
    """Blocks of [1, X - origin, y - origin] for a stack of groups, small enough for the cache."""

    def __init__(self, X: Any, y: Array, weights: Array | None, rows: Array) -> None:
        self.X, self.y, self.weights, self.rows = X, y, weights, rows
        self.width = X.shape[1] + 2
        self.step = max(BLOCK_CELLS // (self.width * len(rows)), min(4 * self.width, 2048))
        self.origin = np.zeros((len(rows), self.width - 2 + 1))
        # The row nearest the mean: being one of the data, it leaves a constant column exactly 0.
        block, weight = next(self._blocks(min(self.step, 64, 3 + 2**14 // self.width)))
        values = block[..., 1:]
        weight = np.ones(block.shape[:2]) if weight is None else weight
        mean = ratio((weight[..., None] * values).sum(1), weight.sum(1)[:, None])
        distance = np.where(weight[..., None] > 0, abs(values - mean[:, None]), np.inf)
        nearest = np.take_along_axis(values, distance.argmin(1)[:, None], 1)[:, 0]
        self.origin = nearest * weight.any(1, keepdims=True)

    def _blocks(self, step: int, shift: bool = True) -> Iterator[tuple[Array, Array | None]]:
        groups, count = self.rows.shape
        whole = groups == 1 and count == len(self.y)
        origin = self.origin[:, None] * shift
        by_column = whole and not getattr(getattr(self.X, "flags", None), "c_contiguous", False)
        shape = (groups, min(step, count), self.width)
        buffer = np.empty(shape[::-1]).T if by_column else np.empty(shape)
        for part in slices(count, step):
            rows = self.rows[:, part]
            index = part if whole else rows.ravel()
            block = buffer[:, : rows.shape[1]]
            block[..., 0] = 1
            X = dense(self.X[index]).reshape(*rows.shape, self.width - 2)
            np.subtract(X, origin[..., :-1], out=block[..., 1:-1])
            np.subtract(self.y[index].reshape(rows.shape), origin[..., -1], out=block[..., -1])
            weight = None if self.weights is None else self.weights[index].reshape(rows.shape)
            if not whole:
                weight = (rows >= 0) * (1.0 if weight is None else weight)
            yield block, weight

    def _weighted(self, step: int) -> Iterator[Array]:
        for block, weight in self._blocks(step):
            yield (
                block
                if weight is None
                else np.multiply(block, np.sqrt(weight)[..., None], out=block)
            )

    def unshifted(self) -> Iterator[tuple[Array, Array | None]]:
        return self._blocks(min(self.step, 1024), shift=False)

    def centred(self) -> tuple[Array, Array]:
        """The mean's offset and the centred rows, where there are too few to be worth reducing."""
        if isinstance(self.X, np.ndarray) and self.rows.shape == (1, len(self.y)):
            weights = np.ones(len(self.y)) if self.weights is None else self.weights
            self.origin[0, :-1] = ratio(weights @ self.X, weights.sum())
        block, weight = next(self._blocks(self.rows.shape[1]))
        rows = block[..., 1:]
        shares = np.ones(block.shape[:2]) if weight is None else weight
        offset = ratio((shares[:, None] @ rows)[:, 0], shares.sum(1)[:, None])
        # About a close origin, most columns are already centred to within round-off.
        off = (abs(offset) > 2 * EPS * abs(rows[:, :8]).max(1)).any(0)
        off = slice(None) if off.mean() > 0.1 else np.flatnonzero(off)
        rows[..., off] -= offset[:, None, off]
        if weight is not None:
            rows *= np.sqrt(weight)[..., None]
        return offset, rows

    def factor(self) -> tuple[Array, Array]:
        """The triangular factor, by Cholesky if that is safe and else by QR; and which need QR."""
        gram: Array = sum(block.mT @ block for block in self._weighted(self.step))
        norms = np.sqrt(diagonal(gram))[:, None]
        scaled = np.nan_to_num(gram / (norms * norms.mT))
        # Centring is the first step of the elimination; judge what is left after it.
        centred = scaled[:, 1:, 1:] - scaled[:, 1:, :1] * scaled[:, :1, 1:]
        cheap = self.rows.size * self.width <= CHEAP_CELLS
        delicate = (
            np.linalg.eigvalsh(centred)[:, 0] < (CHEAP_CONDITION if cheap else SAFE_CONDITION) ** -2
        )
        delicate |= (norms > 1e150).any((1, 2)) | (norms < 1e-150).any((1, 2))
        if not delicate.any():
            return np.linalg.cholesky(scaled).mT * norms, delicate
        full = np.zeros_like(gram)
        for block in self._weighted(self.step):
            full = triangle(np.concatenate([full, block], axis=1))
        return full, delicate
