"""The names on the two axes of every result."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayesfit._numeric import Array


@dataclass(frozen=True, eq=False)
class Labels:
    """Groups (or rows to predict), and parameter names. Either axis may be unnamed."""

    groups: pd.Index | None = None
    names: tuple[Hashable, ...] | None = None

    @cached_property
    def name_index(self) -> pd.Index:
        return pd.Index(self.names, name="parameter", tupleize_cols=False)

    @cached_property
    def index(self) -> pd.Index:
        """One entry a cell: (group levels..., parameter)."""
        groups = self.groups
        if self.names is None:
            return groups
        if groups is None:
            return self.name_index
        if isinstance(groups, pd.MultiIndex):
            levels, codes = list(groups.levels), list(groups.codes)
        elif groups.is_unique:
            levels, codes = [groups], [np.arange(len(groups))]
        else:
            code, level = groups.factorize()
            levels, codes = [level], [code]
        count = len(self.names)
        return pd.MultiIndex(
            levels=[*levels, self.name_index],
            codes=[*(np.repeat(c, count) for c in codes), np.tile(np.arange(count), len(groups))],
            names=[*groups.names, "parameter"],
            verify_integrity=False,
        )

    def series(self, values: Array, name: str | None = None) -> pd.Series:
        return pd.Series(np.ravel(values), index=self.index, name=name, dtype=float, copy=True)

    def present(self, values: Array) -> Any:
        """A float for one ungrouped cell, otherwise a Series."""
        if self.groups is None and (cells := np.asarray(values)).size == 1:
            return float(cells.item())
        return self.series(values)
