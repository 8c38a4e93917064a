"""Independent groups whose marginals are known as one table, before their joint distributions."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from bayesfit._distributions.base import (
    GROUP_AXIS,
    ArrayDistribution,
    Generator,
    Index,
    Joint,
    Stack,
)
from bayesfit._numeric import FloatArray, IntArray

OfGroup = Callable[[int], ArrayDistribution]


@dataclass(frozen=True, eq=False)
class Summarised(Joint):
    """A summary needs only the table. Other questions go to each group's own distribution."""

    table: ArrayDistribution
    groups: IntArray
    """The number of each of the table's rows."""
    of_group: OfGroup

    @property
    def marginals(self) -> ArrayDistribution:
        return self.table

    @property
    def _one_by_one(self) -> Stack:
        return Stack([self.of_group(group) for group in self.groups.tolist()], GROUP_AXIS)

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds the groups' own distributions, since `of_group` holds the whole fit."""
        return Stack, (self._one_by_one.parts, GROUP_AXIS)

    def rows(self, index: Index) -> ArrayDistribution:
        groups = self.groups[index]
        if len(groups) == 1:
            return self.of_group(int(groups[0]))
        return Summarised(self.table.rows(np.asarray(index)), groups, self.of_group)

    def columns(self, index: Index) -> ArrayDistribution:
        of_group = partial(_columns, self.of_group, index)
        return Summarised(self.table.columns(index), self.groups, of_group)

    def mode(self) -> FloatArray:
        return self._one_by_one.mode()

    def joint_logpdf(self, x: FloatArray) -> FloatArray:
        return self._one_by_one.joint_logpdf(x)

    def sample(self, rng: Generator, size: int) -> FloatArray:
        return self._one_by_one.sample(rng, size)

    def nodes(self) -> tuple[FloatArray, FloatArray]:
        return self.rows([0]).nodes()


def _columns(of_group: OfGroup, index: Index, group: int) -> ArrayDistribution:
    return of_group(group).columns(index)
