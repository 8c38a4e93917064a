"""The names on the two axes of every result."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray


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
        """One entry for each cell, group by group: (group levels..., parameter)."""
        groups = self.groups
        if self.names is None:
            return groups
        if groups is None:
            return self.name_index
        count = len(self.names)
        levels, codes = _levels_and_codes(groups)
        group_codes = [np.repeat(level_codes, count) for level_codes in codes]
        name_codes = np.tile(np.arange(count), len(groups))
        return pd.MultiIndex(
            levels=[*levels, self.name_index],
            codes=[*group_codes, name_codes],
            names=[*groups.names, "parameter"],
            verify_integrity=False,
        )

    def series(self, values: ArrayLike, name: str | None = None) -> pd.Series:
        """A labelled copy of a value for each cell."""
        return pd.Series(np.ravel(values), index=self.index, name=name, dtype=float, copy=True)

    def present(self, values: ArrayLike) -> Any:
        """A float for one ungrouped cell, otherwise a Series."""
        cells = np.asarray(values)
        if self.groups is None and cells.size == 1:
            return float(cells.item())
        return self.series(cells)


def _levels_and_codes(index: pd.Index) -> tuple[list[pd.Index], list[NDArray[np.integer]]]:
    """Any index as a MultiIndex holds it: each level's distinct labels, and positions in them."""
    if isinstance(index, pd.MultiIndex):
        return list(index.levels), list(index.codes)
    if _is_rising_text(index) or index.is_unique:
        return [index], [np.arange(len(index))]
    codes, level = index.factorize()
    return [level], [codes]


def _is_rising_text(index: pd.Index) -> bool:
    """Sorted labels show that they are distinct far more quickly than by being hashed."""
    is_text = isinstance(index.dtype, pd.StringDtype) and not index.hasnans
    return is_text and bool((index[:-1] < index[1:]).all())
