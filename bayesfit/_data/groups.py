"""From the keys of `by=` to groups."""

import math
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayesfit._data.column import Column, Place, one_axis
from bayesfit._data.levels import factorize, offsets_from
from bayesfit._errors import ModelError
from bayesfit._numeric import IntArray

MAX_EMPTY_GROUPS = 10_000_000
"""The limit on groups that only the unused levels of categoricals make. Their number is a product
over the keys, so a few rows could otherwise fill the memory."""
_FEW_ROWS = 1000
"""Up to this many rows are numbered so quickly that slots have nothing to save."""


def as_slots(raw: Any, name: Hashable, place: Place) -> Column | None:
    """A key of integers that lie close together, with a slot for every integer in their range.

    The ids 3, 4 and 7 get the slots 3 to 7, and so the codes 0, 1 and 4. That spares finding the
    distinct ids and renumbering every row. The unused slots are dropped after the rows have been
    reduced. Any other key gives None.
    """
    dtype = getattr(raw, "dtype", None)
    if not isinstance(dtype, np.dtype) or dtype.kind != "i":
        return None
    ids = one_axis(np.asarray(raw), name)
    if len(ids) <= _FEW_ROWS:
        return None
    least = int(ids.min())
    most = int(ids.max())
    if most - least >= len(ids):
        return None
    slots = pd.RangeIndex(least, most + 1)
    return Column(name, offsets_from(least, ids), place, slots, has_slots=True)


def group_keys(keys: Sequence[Column]) -> tuple[IntArray, pd.Index]:
    """Each row's group, and the groups' labels in the order of the keys' levels.

    The groups of several keys are the combinations that occur. A level that a categorical
    declares and no row has makes an empty group with each combination of the other keys.
    """
    levels: list[pd.Index] = [key.levels for key in keys]
    if len(keys) == 1:
        return keys[0].values, levels[0].rename(keys[0].name)

    codes, seen = _combinations(keys, levels)
    combinations = _with_unused_levels(seen, levels)
    if len(combinations) > len(seen):
        order = np.lexsort(combinations.T[::-1])  # lexsort takes its main key last
        combinations = combinations[order]
        codes = np.argsort(order)[codes]
    names = [key.name for key in keys]
    return codes, pd.MultiIndex(levels, list(combinations.T), names=names, verify_integrity=False)


def _combinations(keys: Sequence[Column], levels: Sequence[pd.Index]) -> tuple[IntArray, IntArray]:
    """Each row's combination of the keys, and a table of the combinations' codes, by key.

    The keys are joined one at a time. A pair of codes (i, j) is written as the one integer
    i * size + j, and the integers that occur are renumbered from 0, so they never overflow.
    """
    codes = keys[0].values
    by_key = [np.arange(len(levels[0]))]
    for key, key_levels in zip(keys[1:], levels[1:]):
        size = max(len(key_levels), 1)
        codes, pairs = factorize(codes * size + key.values)
        earlier, latest = np.divmod(pairs.to_numpy(np.intp), size)
        by_key = [key_codes[earlier] for key_codes in by_key]
        by_key.append(latest)
    return codes, np.column_stack(by_key)


def _with_unused_levels(combinations: IntArray, levels: Sequence[pd.Index]) -> IntArray:
    """The table of combinations, followed by those that the keys' unused levels make."""
    unused = [
        np.setdiff1d(np.arange(len(key_levels)), key_codes)
        for key_levels, key_codes in zip(levels, combinations.T)
    ]
    _check_empty_groups(len(combinations), levels, unused)
    for j, unused_codes in enumerate(unused):
        if not len(unused_codes):
            continue
        others = np.unique(np.delete(combinations, j, axis=1), axis=0)
        other_keys = np.tile(others, (len(unused_codes), 1))
        this_key = np.repeat(unused_codes, len(others))
        added = np.insert(other_keys, j, this_key, axis=1)
        combinations = np.vstack([combinations, added])
    return combinations


def _check_empty_groups(seen: int, levels: Sequence[pd.Index], unused: Sequence[IntArray]) -> None:
    """Refuse too many empty groups before making them, by the lesser of two upper bounds."""
    every_combination = math.prod(map(len, levels))
    # Each unused level of a key adds at most as many groups as there already are.
    by_growth = seen * math.prod(1 + len(codes) for codes in unused)
    empty = min(every_combination, by_growth) - seen
    if empty > MAX_EMPTY_GROUPS:
        raise ModelError(
            f"The unused levels of the keys would make up to {empty:,} empty groups, over "
            f"the limit of {MAX_EMPTY_GROUPS:,}. Drop them with .cat.remove_unused_categories()."
        )
