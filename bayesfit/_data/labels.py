"""Labels, such as categories and group keys: reading them, and matching two sets of them.

A set of labels is a pandas Index. It is a `CategoricalIndex` if the user declared the labels, as
a pandas categorical does. Declared labels keep their order, and stay even if no row has them.
"""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayesfit._data.column import Column, Place, as_array, one_axis
from bayesfit._data.groups import group_keys
from bayesfit._data.levels import EXACT_INTEGERS, factorize, in_plain_type, keep_levels, sort_order
from bayesfit._data.text import as_number
from bayesfit._errors import DataError, ModelError, listing, show
from bayesfit._numeric import BoolArray, IntArray

_SEPARATE_KINDS = ("boolean", "date", "datetime64", "timedelta64", "period", "interval")
"""Kinds of label that cannot be joined with another kind. pandas would take True for 1, or the
text "2020-01-01" for a date."""


def labels(raw: Any, name: Hashable, place: Place) -> Column:
    """A column of labels, as codes into its levels. Blank text counts as missing.

    The levels are sorted, except that a pandas categorical keeps its order and its unused levels.
    """
    if isinstance(getattr(raw, "dtype", None), pd.CategoricalDtype):
        codes, levels = _of_categorical(pd.Categorical(raw))
    else:
        codes, levels = factorize(_without_rounding(raw, name))
    column = Column(name, codes, place, levels)

    if levels.dtype.kind == "f":
        _refuse_levels(column, np.isinf(levels), "a label must be finite.")
        _refuse_levels(
            column,
            abs(levels) >= EXACT_INTEGERS,
            "so large a float may stand for several ids. Read them with dtype='Int64' or str.",
        )
    if levels.dtype.kind == "O" and _may_have_blanks(levels):
        blank = [isinstance(level, str) and not level.strip() for level in levels.tolist()]
        if any(blank):
            return keep_levels(column, ~np.array(blank))
    return column


def _may_have_blanks(levels: pd.Index) -> bool:
    """Levels that are all text can be cleared in one quick pass."""
    return levels.inferred_type != "string" or not all(map(str.strip, levels.tolist()))


def _of_categorical(categorical: pd.Categorical) -> tuple[IntArray, pd.CategoricalIndex]:
    categories = in_plain_type(categorical.categories)
    levels = pd.CategoricalIndex(categories, categories, ordered=categorical.ordered)
    return categorical.codes.astype(np.intp), levels


def _without_rounding(raw: Any, name: Hashable) -> Any:
    """One axis of labels, in a form in which a missing one does not turn large ids into floats."""
    is_list = isinstance(raw, list | tuple)
    if is_list and raw and isinstance(raw[0], tuple):
        return pd.Series(raw)  # each tuple is one label, where NumPy would see a row
    if isinstance(getattr(raw, "dtype", None), pd.api.extensions.ExtensionDtype):
        return pd.Series(raw)
    values = one_axis(as_array(raw, name), name)
    if values.dtype == np.float16:  # pandas has no index of those
        return values.astype(float)
    if is_list and values.dtype.kind == "f" and (abs(values) >= EXACT_INTEGERS).any():
        return np.array(raw, dtype=object).ravel()
    return values


def _refuse_levels(column: Column, is_wrong: BoolArray, problem: str) -> None:
    """Refuse the first row that has one of the wrong levels."""
    if is_wrong.any():
        codes = column.values
        is_missing = codes < 0
        column.require(is_missing | ~is_wrong[codes], problem)


def declared(levels: Iterable[Hashable], what: str) -> pd.CategoricalIndex:
    """Levels that the user has listed, in that order. `what` names the list in a message."""
    index = pd.Index(list(levels), tupleize_cols=False)
    if not index.is_unique or index.hasnans:
        raise ModelError(f"{what} must list each label once, not {listing(index)}.")
    return pd.CategoricalIndex(index, index, ordered=True)


def unnamed_columns(count: int) -> pd.Index:
    """The labels 0, 1, ... for the columns of a y that came without names.

    These differ from categories that happen to be called 0, 1, ...: later data can bring a new
    category, but a table without names must keep its width. The difference is carried by the
    index's type, `RangeIndex`, which `union` and saved files preserve. Make such labels only here,
    and recognise them only with `are_unnamed_columns`.
    """
    return pd.RangeIndex(count)


def are_unnamed_columns(classes: pd.Index) -> bool:
    """Whether these labels are the mere positions that `unnamed_columns` gives."""
    return isinstance(classes, pd.RangeIndex)


def has_stated_order(levels: pd.Index) -> bool:
    """Whether the order is the user's, or that of numbers, and not merely the alphabet's."""
    are_text = _undeclared(levels).dtype.kind == "O"
    if not are_text:
        return True
    if not isinstance(levels, pd.CategoricalIndex):
        return False
    # An unordered categorical whose levels are sorted is what astype("category") makes.
    return bool(levels.ordered) or not _is_sorted(levels)


def _undeclared(index: pd.Index) -> pd.Index:
    """The same labels in an ordinary index."""
    if isinstance(index, pd.CategoricalIndex):
        return index.astype(index.categories.dtype)
    return index


def _is_sorted(levels: pd.Index) -> bool:
    return bool(_undeclared(levels).is_monotonic_increasing)


def levels_by_key(index: pd.Index) -> Sequence[pd.Index]:
    """The levels of each key of a MultiIndex. Any other index is the levels of its one key."""
    return index.levels if isinstance(index, pd.MultiIndex) else [index]


def positions(labels: pd.Index, wanted: pd.Index) -> IntArray:
    """Where each of `wanted` stands among `labels`, or -1. Named keys may be in any order."""
    if labels.nlevels != wanted.nlevels:
        raise DataError(f"by= must have the keys {listing(labels.names)}.")
    if labels.nlevels > 1 and None not in labels.names and set(labels.names) == set(wanted.names):
        wanted = wanted.reorder_levels(labels.names)
    labels, wanted = _comparable(labels, wanted)
    return labels.get_indexer(wanted)


def _comparable(first: pd.Index, second: pd.Index) -> tuple[pd.Index, pd.Index]:
    """Both as ordinary indexes, and as objects if a common numeric type would round integers."""
    first = _undeclared(first)
    second = _undeclared(second)
    kinds = {first.dtype.kind, second.dtype.kind}
    if len(kinds) > 1 and kinds <= set("iuf"):
        return first.astype(object), second.astype(object)
    return first, second


def union(first: pd.Index, second: pd.Index) -> pd.Index:
    """The labels of two parts of the data, as one reading of all the rows would give them."""
    if not len(second):
        return first
    if not len(first):
        return second.set_names(first.names)
    if first.nlevels == second.nlevels:
        for own, theirs in zip(levels_by_key(first), levels_by_key(second)):
            _require_one_kind(_undeclared(own), _undeclared(theirs))
    if first.dtype == second.dtype and first.equals(second):
        return first
    if isinstance(first, pd.MultiIndex):
        return _union_of_several_keys(first, second)
    return _union_of_one_key(first, second)


def _union_of_several_keys(first: pd.MultiIndex, second: pd.MultiIndex) -> pd.MultiIndex:
    """Take the groups of both as if they were rows, and group those."""
    keys = []
    for j, (own, theirs) in enumerate(zip(first.levels, second.levels)):
        levels = union(own, theirs)
        own_codes = positions(levels, own)[first.codes[j]]
        their_codes = positions(levels, theirs)[second.codes[j]]
        codes = np.concatenate([own_codes, their_codes])
        keys.append(Column(first.names[j], codes, Place(), levels))
    _, groups = group_keys(keys)
    return groups


def _union_of_one_key(first: pd.Index, second: pd.Index) -> pd.Index:
    """Sorted, unless the user declared another order. New labels then come last."""
    known, offered = _comparable(first, second)
    new = offered[positions(known, offered) < 0]
    if known.dtype == object:  # Index.append would infer a type, and round large integers
        objects = np.append(known, new.astype(object))
        both = in_plain_type(pd.Index(objects, dtype=object))
    else:
        both = known.append(new)

    categoricals = [index for index in (first, second) if isinstance(index, pd.CategoricalIndex)]
    if all(map(_is_sorted, categoricals)):
        both = both[sort_order(both)]
    if categoricals:
        ordered = any(index.ordered for index in categoricals)
        both = pd.CategoricalIndex(both, both, ordered=ordered)
    return both.rename(first.name)


def _require_one_kind(first: pd.Index, second: pd.Index) -> None:
    """Refuse labels whose type changes from one part of the data to another."""
    if len(first) and len(second) and _kind(first) != _kind(second):
        raise DataError(
            f"Labels such as {show(first[0])} cannot be joined with labels such as "
            f"{show(second[0])}. Give them the same type in all the data, as with dtype=."
        )
    if first.inferred_type != second.inferred_type:
        _refuse_numbers_as_text(first, second)
        _refuse_numbers_as_text(second, first)


def _kind(index: pd.Index) -> str:
    """A name that is the same for labels that can share a column."""
    kind: str = index.inferred_type
    if kind not in _SEPARATE_KINDS:
        return "numbers or text"
    if getattr(index, "tz", None):
        return f"{kind} with a time zone"
    return kind


def _refuse_numbers_as_text(first: pd.Index, second: pd.Index) -> None:
    """Refuse labels that are numbers in `first` if `second` has text that spells a number.

    A CSV reader takes 01 for the number 1 in one chunk, and leaves it as the text "01" in a chunk
    that also has an "x". One group would then silently become two.
    """
    numbers = (label for label in first if isinstance(label, int | float | np.number))
    number = next(numbers, None)
    if number is None or second.dtype.kind != "O":
        return
    for label in second[~second.isin(first)]:
        if isinstance(label, str) and as_number(label) is not None:
            raise DataError(
                f"Labels are numbers in one part of the data, such as {show(number)}, and text in "
                f"another, such as {show(label)}. Give them the same type in all of it: "
                "read_csv takes dtype=, as in dtype={'key': str}."
            )
