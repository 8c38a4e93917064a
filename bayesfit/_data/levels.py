"""Labels as integer codes into sorted levels, in which -1 stands for a missing label."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayesfit._data.column import NUMERIC_KINDS, Column
from bayesfit._data.short_texts import ShortTexts
from bayesfit._numeric import BoolArray, IntArray

EXACT_INTEGERS = 2**53
"""Floats skip whole numbers from here on."""
_TEXT = pd.Index([""]).dtype
"""pandas' default type for text. In pandas 2, a cast to `str` would strip trailing NULs."""
_MOST_RANGE_PER_ROW = 4
"""Integers are coded by a table of their whole range if it has fewer entries than this for each
row. The table then takes memory of the same order as the column, and saves hashing it."""


def factorize(values: Any) -> tuple[IntArray, pd.Index]:
    """Each value's code, and the distinct values in sorted order."""
    if isinstance(values, np.ndarray) and values.dtype.kind == "i" and len(values):
        least = int(values.min())
        most = int(values.max())
        if most - least < _MOST_RANGE_PER_ROW * len(values):
            return _factorize_range(values, least, most)

    texts = ShortTexts.of(values)
    if texts is not None:
        codes, distinct = texts.factorize()
        return codes, in_plain_type(pd.Index(distinct))

    codes, distinct = _factorize_by_hashing(values)
    levels = in_plain_type(pd.Index(distinct, tupleize_cols=False))
    order = sort_order(levels)
    rank = np.full(len(order) + 1, -1)  # the extra entry keeps a code of -1 at -1
    rank[order] = np.arange(len(order))
    return rank[codes], levels[order]


def _factorize_by_hashing(values: Any) -> tuple[IntArray, Any]:
    """pandas 2 reads a text only up to its first NUL, unless some value is not a text."""
    if not _are_texts_with_a_nul(values):
        return pd.factorize(values)
    codes, distinct = pd.factorize(np.append(np.asarray(values, object), np.nan))
    return codes[:-1], distinct


def _are_texts_with_a_nul(values: Any) -> bool:
    """Of those that Python or NumPy stores. Arrow hashes its own texts, and reads them whole."""
    is_arrow = getattr(values.dtype, "storage", None) == "pyarrow"
    if is_arrow or not pd.api.types.is_string_dtype(values.dtype):
        return False
    try:
        return "\0" in "".join(np.asarray(values, object))
    except TypeError:  # some value is not a text
        return False


def _factorize_range(values: IntArray, least: int, most: int) -> tuple[IntArray, pd.Index]:
    """Tick off the integers that occur. Each one's code is the number of ticks before its own."""
    offsets = offsets_from(least, values)
    occurs = np.zeros(most - least + 1, bool)
    occurs[offsets] = True
    levels = pd.Index(np.flatnonzero(occurs) + least)
    if occurs.all():
        return offsets, levels
    rank = np.cumsum(occurs, dtype=np.int32) - 1
    return rank.take(offsets).astype(np.intp, copy=False), levels


def offsets_from(least: int, integers: IntArray) -> IntArray:
    """`integers - least`, without a copy if they already start at 0."""
    integers = integers.astype(np.intp, copy=False)
    return integers - least if least else integers


def in_plain_type(levels: pd.Index) -> pd.Index:
    """Levels in a type that depends on their values alone, and not on how they were stored.

    A missing value turns a column of integers into floats or objects, for instance. Its levels
    must still match those of another chunk that has no missing value.
    """
    dtype = levels.dtype
    if dtype.kind in NUMERIC_KINDS or dtype == np.dtype(object) or isinstance(dtype, pd.ArrowDtype):
        levels = _in_inferred_type(levels)
    elif isinstance(dtype, pd.StringDtype):
        levels = levels.astype(_TEXT)
    if levels.dtype.kind == "f":
        is_integer = (levels == np.floor(levels)) & (abs(levels) < EXACT_INTEGERS)
        if is_integer.all():
            levels = levels.astype(np.int64)
    return levels.rename(None)


def _in_inferred_type(levels: pd.Index) -> pd.Index:
    """In the type that pandas gives a list of them, unless that rounds a large integer."""
    values = levels.tolist()
    if not values:
        return levels
    inferred = pd.Index(values, tupleize_cols=False)
    was_rounded = inferred.dtype.kind == "f" and inferred.tolist() != values
    return levels if was_rounded else inferred


def sort_order(levels: pd.Index) -> IntArray:
    """The positions that sort the levels. A mix of text and numbers is sorted by its `repr`."""
    try:
        return levels.argsort()
    except TypeError:
        return levels.map(repr).argsort()


def keep_levels(column: Column, keep: BoolArray) -> Column:
    """The column with only these levels. A row that had another becomes a missing label."""
    assert column.levels is not None
    new_codes = np.where(keep, np.cumsum(keep) - 1, -1)
    new_codes = np.append(new_codes, -1)  # for the labels that were already missing
    if column.has_slots:
        levels = slot_labels(column.levels, np.flatnonzero(keep))
    else:
        levels = column.levels[keep]
    return replace(column, values=new_codes[column.values], levels=levels, has_slots=False)


def drop_unused_levels(column: Column) -> Column:
    """Forget the levels that no row has, unless a categorical declared them."""
    if column.levels is None or isinstance(column.levels, pd.CategoricalIndex):
        return column
    return with_used_levels(column)


def with_used_levels(column: Column) -> Column:
    """The column with only the levels that some row has."""
    assert column.levels is not None
    is_used = np.bincount(column.values, minlength=len(column.levels)) > 0
    return column if is_used.all() and not column.has_slots else keep_levels(column, is_used)


def slot_labels(slots: pd.RangeIndex, used: IntArray) -> pd.Index:
    """The integers at the positions `used` of a range of slots, as ordinary labels."""
    return pd.Index(slots.start + used, name=slots.name, copy=False)
