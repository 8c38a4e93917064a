"""What every statistic can do."""

from dataclasses import dataclass, fields, replace
from typing import Any, Self, TypeAlias

import numpy as np

from bayesfit._numeric import FloatArray, Floats, IntArray
from bayesfit._statistics.pearson import Pearson

Matrix: TypeAlias = Any
"""A float array or one of SciPy's sparse arrays, which are untyped."""

SAME_TERMS = 1e-10
"""The relative difference allowed between two sums of up to 1e10 terms, in different orders."""
FAR_ORIGIN = 1e-4
"""Of a mean, in the scale of its column's round-off. Values far from zero have fewer digits."""


@dataclass(frozen=True, eq=False)
class Statistics:
    """A summary of rows. Its fields are arrays by group, all zero for a group without rows.

    Two parts of the data may have different groups, categories or columns. `regroup`, `reclass`
    and `refeature` line them up, so that they can `merge`.
    """

    def merge(self, other: Self) -> Self:
        """The statistics of both sets of rows, which share their groups and columns."""
        raise NotImplementedError

    def regroup(self, index: IntArray) -> Self:
        """The groups at `index`, with -1 for a new, empty one."""
        arrays = {field.name: take(getattr(self, field.name), index, 0) for field in fields(self)}
        return replace(self, **arrays)

    def reclass(self, index: IntArray) -> Self:
        """The response's categories at `index`, with -1 for one that was never seen."""
        raise NotImplementedError

    def refeature(self, index: IntArray) -> Self:
        """The columns of X at `index`, with -1 for a column of zeros."""
        raise NotImplementedError

    def recoded(self, matrix: Matrix) -> Self:
        """The statistics if the columns were `X @ matrix`, for a sparse matrix."""
        raise NotImplementedError

    def weighted(self, weight: float) -> Self:
        """The statistics if every row counted `weight` times, for a weight above 0."""
        raise NotImplementedError

    def split(self, groups: int) -> list[Self]:
        """The statistics of each group alone."""
        return [self.regroup(np.array([group])) for group in range(groups)]

    def sizes(self) -> FloatArray:
        """For each group, about how large its measurements are. Empty where that does not apply."""
        return np.zeros(0)

    def comparable(self, groups: int) -> "Statistics":
        """In a form that does not depend on the order of the rows."""
        return self

    def matches(self, other: Self) -> bool:
        """Whether two that are `comparable` could come from the same rows, but for round-off."""
        raise NotImplementedError

    def pearson(self) -> Pearson | None:
        """How much the rows vary about their group's MLE, if that can be told from these."""
        return None


def take(array: FloatArray, index: IntArray, axis: int) -> FloatArray:
    """`array.take`, with zeros where the index is -1."""
    index = np.asarray(index)
    if array.shape[axis] == 0:  # NumPy cannot take from an empty axis
        shape = list(array.shape)
        shape[axis] = len(index)
        return np.zeros(shape)
    taken = array.take(index, axis)
    np.moveaxis(taken, axis, 0)[np.flatnonzero(index < 0)] = 0
    return taken


def are_close(first: Floats, second: Floats, scale: Floats) -> bool:
    """Whether two sums of the same terms differ by no more than the round-off at this scale."""
    return bool(np.all(np.abs(first - second) <= SAME_TERMS * scale))


def ratio(top: Floats, bottom: Floats) -> FloatArray:
    """top / bottom, with zero for an empty group."""
    return np.where(bottom > 0, top / bottom, 0.0)
