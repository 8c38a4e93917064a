"""Checked rows, ready for a likelihood to reduce."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayesfit._data.column import Column, Place
from bayesfit._data.span import Span
from bayesfit._numeric import FloatArray, IntArray

_INT32_LIMIT = 2**31
"""The first count that a 32-bit integer cannot hold."""


@dataclass(eq=False)
class Batch:
    """Rows that have been checked, and in which no value is missing.

    The arrays may be the user's own, so a likelihood must copy what it keeps and change nothing.
    Without `by=`, all the rows make one group.
    """

    size: int
    """The number of rows."""
    place: Place
    columns: dict[str, Column]
    """By role: y, X, trials, exposure, censored, frequency and se, where given."""
    codes: IntArray | None = None
    """Each row's position in `groups`."""
    groups: pd.Index | None = None
    """The groups' labels."""
    dropped: int = 0
    """How many rows were left out because they lacked a value."""
    blank: int = 0
    """How many rows were skipped because they were empty in every column."""
    has_slots: bool = False
    """Whether `groups` is a range of integers, of which only those that have rows are groups."""
    are_cells: bool = False
    """Whether the groups are those of a formula's group terms, and get no fit of their own."""
    span: Span | None = None
    """The range of a regression's only predictor, before any formula transformed it."""

    @property
    def y(self) -> Column:
        """The response."""
        return self.columns["y"]

    def get(self, role: str, default: Any = None) -> Any:
        """The values of an input such as "trials", or `default` if it was not given."""
        return self.columns[role].values if role in self.columns else default

    @property
    def n_groups(self) -> int:
        """The length of the group axis, which counts unused slots too."""
        return 1 if self.groups is None else len(self.groups)

    @property
    def features(self) -> tuple[Hashable, ...]:
        """The names of the columns of X."""
        if "X" not in self.columns:
            return ()
        return self.columns["X"].headers or ()

    @cached_property
    def n(self) -> FloatArray:
        """The number of observations in each group, counting a row `frequency` times."""
        if "frequency" in self.columns:
            return self.total(np.ones(self.size))
        return self.sizes

    @cached_property
    def sizes(self) -> FloatArray:
        """The number of rows in each group."""
        if self.codes is None:
            return np.array([float(self.size)])
        return self._count_codes(self.codes)

    def total(self, values: FloatArray) -> FloatArray:
        """Each group's sum of a value that is given by row, counting a row `frequency` times."""
        if "frequency" in self.columns:
            frequency = self.get("frequency")
            # A row that occurs no times adds 0, even if its value is infinite.
            values = np.where(frequency > 0, values * frequency, 0)
        if self.codes is None:
            return values.sum(keepdims=True, dtype=float)
        totals = np.bincount(self.codes, weights=values, minlength=self.n_groups)
        return totals.astype(float, copy=False)

    def weighted_by_se(self) -> "Batch":
        """The rows with each one's se folded into its frequency, as the weight 1 / se^2."""
        if "se" not in self.columns:
            return self
        weights = self.get("frequency", 1.0) / self.get("se") ** 2
        frequency = Column("frequency", weights, self.place)
        return replace(self, columns={**self.columns, "frequency": frequency})

    def count(self, outcomes: FloatArray) -> FloatArray:
        """Each group's number of ones: a faster `total`, for values that are all 0 or 1."""
        if "frequency" in self.columns:
            return self.total(outcomes)
        if self.codes is None:
            return np.array([outcomes @ outcomes])
        ones = np.flatnonzero(outcomes > 0)
        return self._count_codes(self.codes.take(ones))

    def by_row(self, values: FloatArray) -> FloatArray:
        """Give each row the value of its group. A single group's value is left to broadcast."""
        return values if self.codes is None else values[self.codes]

    def _count_codes(self, codes: IntArray) -> FloatArray:
        """How often each group occurs among the codes.

        This is `np.bincount` with 32-bit counters. With many groups the time goes on scattered
        reads of memory, so halving the counters' size makes it faster.
        """
        dtype = np.int32 if self.size < _INT32_LIMIT else np.int64
        counts = np.zeros(self.n_groups, dtype)
        np.add.at(counts, codes, dtype(1))
        return counts.astype(float)
