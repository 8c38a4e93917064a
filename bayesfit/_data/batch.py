"""Checked rows, ready for a likelihood to reduce."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayesfit._data.column import Column, Place
from bayesfit._numeric import Array


@dataclass(frozen=True, eq=False)
class Batch:
    """Complete rows. Its arrays may be the user's own, so nothing keeps or changes them."""

    size: int
    place: Place
    columns: dict[str, Column]
    """By role: y, X, trials, exposure, censored and frequency, where given."""
    codes: Array | None = None
    groups: pd.Index | None = None
    """A `RangeIndex` may have slots that no row uses, and which are no groups."""
    dropped: int = 0
    blank: int = 0

    @property
    def y(self) -> Column:
        return self.columns["y"]

    def get(self, role: str, default: Any = None) -> Any:
        return self.columns[role].values if role in self.columns else default

    @property
    def n_groups(self) -> int:
        return 1 if self.groups is None else len(self.groups)

    @property
    def features(self) -> tuple[Hashable, ...]:
        return (self.columns["X"].headers or ()) if "X" in self.columns else ()

    @cached_property
    def n(self) -> Array:
        """The number of observations in each group."""
        if "frequency" in self.columns:
            return self.total(np.ones(self.size))
        return self.sizes

    @cached_property
    def sizes(self) -> Array:
        """The number of rows in each group."""
        return np.array([float(self.size)]) if self.codes is None else self._tally(self.codes)

    def _tally(self, codes: Array) -> Array:
        """`bincount` in half the memory, which is what decides its speed."""
        counts = np.zeros(self.n_groups, np.int32 if self.size < 2**31 else np.int64)
        np.add.at(counts, codes, counts.dtype.type(1))
        return counts.astype(float)

    def count(self, outcomes: Array) -> Array:
        """The `total` of zeros and ones, for which only the ones need visiting."""
        if "frequency" in self.columns:
            return self.total(outcomes)
        if self.codes is None:
            return np.array([outcomes @ outcomes])
        return self._tally(self.codes.take(np.flatnonzero(outcomes > 0)))

    def total(self, values: Array) -> Array:
        """Each group's sum of a value that is given by row, counting a row `frequency` times."""
        if "frequency" in self.columns:
            frequency = self.get("frequency")
            values = np.where(frequency > 0, values * frequency, 0)
        if self.codes is None:
            return values.sum(keepdims=True, dtype=float)
        return np.bincount(self.codes, values, self.n_groups).astype(float, copy=False)

    def by_row(self, values: Array) -> Array:
        """Each row's share of a value that is given by group."""
        return values if self.codes is None else values[self.codes]
