"""The held-out and training sets of cross-validation, from data that was reduced by fold.

The sets are made one at a time, and each is dropped before the next. So memory holds the reduced
data and about one training set, however many folds there are.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Self

import numpy as np
import pandas as pd

from bayesfit._data.labels import positions, union
from bayesfit._errors import DataError
from bayesfit._numeric import FloatArray, IntArray, slices, triangle
from bayesfit._statistics.base import Statistics, ratio, take
from bayesfit._statistics.factor import TriangularFactor
from bayesfit._statistics.reduced import Reduced
from bayesfit._statistics.rows import Block

STACKED_ROWS_PER_COLUMN = 3
"""Of the roots that are triangulated at one time. A taller stack saves little more arithmetic."""
LEAST_STACKED_CELLS = 2**15
"""Small roots are stacked up to this many numbers, so that many folds take few calls."""


@dataclass(frozen=True, eq=False)
class Folds:
    """Data that has the fold as its first group key."""

    by_fold: Reduced
    groups: pd.Index | None
    """The labels of the other keys."""
    table: IntArray
    """For each fold that has rows and each of `groups`, the position in `by_fold`, or -1."""

    @classmethod
    def of(cls, by_fold: Reduced) -> Self:
        assert by_fold.groups is not None
        fold_of_pair, labels = pd.factorize(by_fold.groups.get_level_values(0))
        groups, group_of_pair = None, np.zeros(len(fold_of_pair), np.intp)
        if by_fold.groups.nlevels > 1:
            keys = by_fold.groups.droplevel(0)
            groups = reduce(union, (keys[fold_of_pair == fold] for fold in range(len(labels))))
            group_of_pair = positions(groups, keys)
        table = np.full((len(labels), 1 if groups is None else len(groups)), -1)
        table[fold_of_pair, group_of_pair] = np.arange(len(fold_of_pair))

        has_rows = _of_pairs(by_fold.n, table).any(axis=1)
        if has_rows.sum() < 2:
            raise DataError("Cross-validation needs rows in two or more folds.")
        return cls(by_fold, groups, table[has_rows])

    def __len__(self) -> int:
        return len(self.table)

    @property
    def n(self) -> FloatArray:
        """The number of observations, by fold and group."""
        return _of_pairs(self.by_fold.n, self.table)

    def whole(self) -> Reduced:
        """All the folds together."""
        return self._reduced(self.table, self._pooled(self.table))

    def held_out(self, fold: int) -> Reduced:
        """One fold alone."""
        return self._reduced(self.table[[fold]], self.by_fold.statistics.regroup(self.table[fold]))

    def training_sets(self) -> Iterator[Reduced]:
        """For each fold in turn, all the others together."""
        statistics = self._without_each(self.table, None)
        for fold in range(len(self)):
            yield self._reduced(np.delete(self.table, fold, axis=0), next(statistics))

    def _without_each(
        self, table: IntArray, outside: TriangularFactor | None
    ) -> Iterator[Statistics]:
        """For each fold of `table`, its other folds together with those `outside` it.

        All the training sets of one half of the folds contain the whole other half, which is
        therefore pooled only once. Halving again and again pools k log k folds rather than k^2.
        """
        if not self._shrinks_when_pooled(table):
            for fold in range(len(table)):
                yield self._pooled(np.delete(table, fold, axis=0), outside)
            return
        first, second = np.array_split(table, 2)
        yield from self._without_each(first, self._pooled_factor(second, outside))
        yield from self._without_each(second, self._pooled_factor(first, outside))

    def _shrinks_when_pooled(self, table: IntArray) -> bool:
        """Whether half of these folds make a triangle. Rows, and wide roots, would only pile up."""
        factor = self.by_fold.statistics
        if not isinstance(factor, TriangularFactor):
            return False
        _, height, width = factor.root.shape
        return len(table) // 2 * height >= width

    def _pooled(self, table: IntArray, outside: TriangularFactor | None = None) -> Statistics:
        """The statistics of the folds of `table` and of those `outside` it, by group."""
        rows = self.by_fold.rows
        if rows is None:
            return self._pooled_factor(table, outside)
        group_of_pair = np.full(len(self.by_fold.n), -1)
        group_of_pair[table[table >= 0]] = np.nonzero(table >= 0)[1]
        return rows.map(partial(_in_groups, group_of_pair))

    def _pooled_factor(self, table: IntArray, outside: TriangularFactor | None) -> TriangularFactor:
        factor = self.by_fold.statistics
        assert isinstance(factor, TriangularFactor)
        _, height, width = factor.root.shape
        most_rows = max(STACKED_ROWS_PER_COLUMN * width, LEAST_STACKED_CELLS / width)
        pooled = outside
        for part in slices(len(table), most_rows / height):
            pooled = _merged(factor, table[part], pooled)
        assert pooled is not None
        return pooled

    def _reduced(self, table: IntArray, statistics: Statistics) -> Reduced:
        """The statistics of the folds of `table`, with their totals and labels."""
        data = self.by_fold
        n = _of_pairs(data.n, table).sum(axis=0)
        log_se = None if data.log_se is None else _of_pairs(data.log_se, table).sum(axis=0)
        return replace(data, statistics=statistics, n=n, groups=self.groups, log_se=log_se)


def _of_pairs(values: FloatArray, table: IntArray) -> FloatArray:
    """The values of the pairs in `table`, with the fold and the group as their first two axes."""
    return take(values, table.ravel(), 0).reshape(*table.shape, *values.shape[1:])


def _in_groups(group_of_pair: IntArray, block: Block) -> Block:
    """The rows numbered by group alone, without those whose group is -1."""
    codes = group_of_pair[block.codes]
    moved = replace(block, codes=codes)
    return moved[codes >= 0] if codes.min(initial=0) < 0 else moved


def _merged(
    by_fold: TriangularFactor, table: IntArray, outside: TriangularFactor | None
) -> TriangularFactor:
    """`TriangularFactor.merge` of many parts in one step: the folds of `table`, and any `outside`.

    The scatter is that within the parts, plus n_k d_k d_k' for each part, where d_k is the
    distance of its mean from the mean of all.
    """
    if outside is not None and len(table) == 0:
        return outside
    sizes = _of_pairs(by_fold.n, table)
    offsets = _of_pairs(by_fold.offset, table)
    origins = _of_pairs(by_fold.origin, table)
    roots = list(_of_pairs(by_fold.root, table))
    if outside is not None:
        sizes = np.concatenate([sizes, outside.n[None]])
        offsets = np.concatenate([offsets, outside.offset[None]])
        origins = np.concatenate([origins, outside.origin[None]])
        roots.append(outside.root)
    n = sizes.sum(axis=0)
    origin = origins[sizes.argmax(axis=0), np.arange(len(n))]  # that of each group's largest part

    # With a fold for each row these are as large as X, so they are changed in place.
    origins -= origin
    offsets += origins
    del origins
    offset = np.einsum("kg,kgj->gj", ratio(sizes, n), offsets)
    offsets -= offset
    offsets *= np.sqrt(sizes)[..., None]

    # The root of a single row is zero. Leaving those out halves the stack of leave-one-out.
    root = np.concatenate([*filter(np.any, roots), offsets.swapaxes(0, 1)], axis=1)
    _, height, width = root.shape
    if height > width:
        root = triangle(root)

    # A refined solution still holds only for a group that has all its rows in one part.
    is_in_one_part = np.count_nonzero(sizes, axis=0) == 1
    solution = np.zeros((len(n), width + 1))
    solution[is_in_one_part] = _of_pairs(by_fold.solution, table[:, is_in_one_part]).sum(axis=0)
    if outside is not None:
        solution[is_in_one_part] += outside.solution[is_in_one_part]
    return TriangularFactor(n, origin, offset, root, solution)
