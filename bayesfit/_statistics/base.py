"""What every statistic can do."""

from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np

from bayesfit._numeric import Array


@dataclass(frozen=True, eq=False)
class Statistics:
    """Arrays with a leading group axis, all zero for a group without rows."""

    def merge(self, other: Self) -> Self:
        """The statistics of both sets of rows, which share their groups and columns."""
        raise NotImplementedError

    def regroup(self, index: Array) -> Self:
        """The groups at `index`, with -1 for a new, empty one."""
        arrays = {field.name: getattr(self, field.name) for field in fields(self)}
        return replace(self, **{name: take(array, index, 0) for name, array in arrays.items()})

    def split(self, groups: int) -> list[Self]:
        """Each group's statistics."""
        return [self.regroup(np.array([g])) for g in range(groups)]

    def sizes(self) -> Array:
        """For each group, about how large its measurements are: 0 where that does not apply."""
        return np.zeros(0)

    def weighted(self, weight: float) -> Self:
        """The statistics if every row counted `weight` times."""
        raise NotImplementedError

    def reclass(self, index: Array) -> Self:
        """The response's categories at `index`, with -1 for one that was never seen."""
        raise NotImplementedError

    def refeature(self, index: Array) -> Self:
        """The columns of X at `index`, with -1 for a column of zeros."""
        raise NotImplementedError

    def recoded(self, matrix: Any) -> Self:
        """With the columns `X @ matrix`, for a sparse matrix."""
        raise NotImplementedError


def take(array: Array, index: Array, axis: int) -> Array:
    """`array.take`, with zeros where the index is -1."""
    index = np.asarray(index)
    if not array.shape[axis]:
        return np.zeros((*array.shape[:axis], len(index), *array.shape[axis:][1:]))
    taken = array.take(index, axis)
    np.moveaxis(taken, axis, 0)[np.flatnonzero(index < 0)] = 0
    return taken


def ratio(top: Array, bottom: Array) -> Array:
    """top / bottom, with zero for an empty group."""
    return np.where(bottom > 0, top / bottom, 0.0)
