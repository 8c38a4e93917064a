"""Inputs that are labels: categories, group keys and binary outcomes."""

import math
import warnings
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd

from bayesfit._data.column import Column, Place, as_array, one_axis
from bayesfit._data.text import as_number, spelling
from bayesfit._errors import DataError, FitWarning, ModelError, listing, show
from bayesfit._numeric import Array

MAX_EMPTY_GROUPS = 10_000_000
"""Groups that only the unused levels of categoricals make. Their number is a product of sizes."""
EXACT_INTEGERS = 2**53
"""Floats skip whole numbers from here on."""
_BINARY = {"1": 1, "true": 1, "yes": 1, "0": 0, "false": 0, "no": 0, "-1": 0}


def labels(raw: Any, name: Hashable, place: Place) -> Column:
    """Codes into sorted levels. A pandas categorical keeps its order and its unused levels."""
    if isinstance(getattr(raw, "dtype", None), pd.CategoricalDtype):
        given = pd.Categorical(raw)
        codes, levels = given.codes.astype(np.intp), _plain(given.categories)
        levels = pd.CategoricalIndex(levels, levels, ordered=given.ordered)
    else:
        codes, levels = _factorize(_exact(raw, name))
    column = Column(name, codes, place, levels)
    if levels.dtype.kind == "f" and np.isinf(levels).any():
        column.require(~np.isinf(levels)[codes] | (codes < 0), "a label must be finite.")
    if levels.dtype.kind == "f" and (rounded := abs(levels) >= EXACT_INTEGERS).any():
        column.require(
            ~rounded[codes] | (codes < 0),
            "so large a float may stand for several ids. Read them with dtype='Int64' or str.",
        )
    if levels.dtype.kind == "O":
        blank = [isinstance(level, str) and not level.strip() for level in levels.tolist()]
        if any(blank):
            column = _keep_levels(column, ~np.array(blank))
    return column


def declared(levels: Iterable[Hashable], what: str) -> pd.CategoricalIndex:
    """Levels that the user has listed, in that order."""
    index = pd.Index(list(levels), tupleize_cols=False)
    if not index.is_unique or index.hasnans:
        raise ModelError(f"{what} must list each label once, not {listing(index)}.")
    return pd.CategoricalIndex(index, index, ordered=True)


def has_stated_order(levels: pd.Index) -> bool:
    """Whether the order is the user's, or that of numbers, and not merely the alphabet's."""
    if getattr(levels, "ordered", False) or _undeclared(levels).dtype.kind != "O":
        return True
    # An unordered categorical whose levels are sorted is what astype("category") makes.
    return isinstance(levels, pd.CategoricalIndex) and not _is_sorted(levels)


def _is_sorted(levels: pd.Index) -> bool:
    return bool(_undeclared(levels).is_monotonic_increasing)


def _exact(raw: Any, name: Hashable) -> Any:
    """One axis of labels, in a form in which a gap does not turn large integers into floats."""
    if isinstance(raw, list | tuple) and raw and isinstance(raw[0], tuple):
        return pd.Series(raw)
    if isinstance(getattr(raw, "dtype", None), pd.api.extensions.ExtensionDtype):
        return pd.Series(raw)
    values = one_axis(as_array(raw, name), name)
    if (
        isinstance(raw, list | tuple)
        and values.dtype.kind == "f"
        and (abs(values) >= EXACT_INTEGERS).any()
    ):
        return np.array(raw, dtype=object).ravel()
    return values


def slots(raw: Any, name: Hashable, place: Place) -> Column:
    """`labels`, but close integers are their own codes, with a level for each in between."""
    if isinstance(dtype := getattr(raw, "dtype", None), np.dtype) and dtype.kind == "i":
        keys = one_axis(np.asarray(raw), name)
        if len(keys) > 1000 and (most := int(keys.max())) - (least := int(keys.min())) < len(keys):
            keys = keys.astype(np.intp, copy=False)
            return Column(
                name, keys - least if least else keys, place, pd.RangeIndex(least, most + 1)
            )
    return labels(raw, name, place)


def _factorize(values: Any) -> tuple[Array, pd.Index]:
    if isinstance(values, np.ndarray) and values.dtype.kind == "i" and len(values):
        least, most = int(values.min()), int(values.max())
        if most - least < 4 * len(values):  # dense keys need no hashing
            keys = values.astype(np.intp, copy=False)
            keys = keys - least if least else keys
            seen = np.zeros(most - least + 1, bool)
            seen[keys] = True
            codes = keys if seen.all() else (np.cumsum(seen, dtype=np.int32) - 1).take(keys)
            return codes.astype(np.intp, copy=False), pd.Index(np.flatnonzero(seen) + least)
    codes, found = pd.factorize(values)
    levels = _plain(pd.Index(found, tupleize_cols=False))
    order = sort_order(levels)
    rank = np.full(len(order) + 1, -1)
    rank[order] = np.arange(len(order))
    return rank[codes], levels[order]


def _plain(levels: pd.Index) -> pd.Index:
    """Levels in one type however they were stored: a gap turns a column of integers to floats."""
    if (
        levels.dtype.kind in "biuf"
        or levels.dtype == object
        or isinstance(levels.dtype, pd.ArrowDtype)
    ):
        given = levels.tolist()
        inferred = pd.Index(given, tupleize_cols=False) if given else levels
        levels = levels if inferred.dtype.kind == "f" and inferred.tolist() != given else inferred
    elif isinstance(levels.dtype, pd.StringDtype):
        levels = levels.astype(str)
    if levels.dtype.kind == "f":
        whole = (levels == np.floor(levels)) & (abs(levels) < EXACT_INTEGERS)
        levels = levels.astype(np.int64) if whole.all() else levels
    return levels.rename(None)


def sort_order(levels: pd.Index) -> Array:
    try:
        return levels.argsort()
    except TypeError:  # text among numbers
        return levels.map(repr).argsort()


def _keep_levels(column: Column, keep: Array) -> Column:
    assert column.levels is not None
    renumbered = np.append(np.where(keep, np.cumsum(keep) - 1, -1), -1)
    return replace(column, values=renumbered[column.values], levels=column.levels[keep])


def drop_vanished_levels(column: Column) -> Column:
    """Forget levels whose rows were all dropped, unless a categorical declared them."""
    if column.levels is None or isinstance(column.levels, pd.CategoricalIndex):
        return column
    return _keep_levels(column, np.bincount(column.values, minlength=len(column.levels)) > 0)


def _look(label: Hashable) -> str:
    """A label's spelling, without a last full stop, and with wide letters as plain ones."""
    plain = spelling(label).removesuffix(".")
    return plain if plain.isascii() else normalize("NFKC", plain)


def warn_of_lookalikes(levels: pd.Index) -> None:
    for index in levels.levels if isinstance(levels, pd.MultiIndex) else [levels]:
        if index.dtype.kind != "O":
            continue
        spellings = pd.Index([_look(label) for label in index.tolist()], dtype=object)
        if not spellings.is_unique:
            alike = np.flatnonzero(spellings.duplicated(keep=False))
            warnings.warn(
                f"The labels {listing(index[alike[spellings[alike].argsort()]])} differ only by "
                "case, spaces, punctuation or type, and are kept apart. If they mean the same, "
                "make them equal.",
                FitWarning,
                stacklevel=2,
            )


def binary(raw: Any, name: Hashable, place: Place, success: Hashable | None = None) -> Column:
    """Outcomes as 1.0 and 0.0."""
    if success is None:
        values = raw if hasattr(raw, "dtype") else as_array(raw, name)
        if isinstance(values.dtype, np.dtype) and values.dtype.kind in "biuf":
            values = one_axis(as_array(values, name), name)
            if values.dtype.kind in "biu":
                plain = np.bitwise_or.reduce(values) in (0, 1)
            else:
                plain = values.dtype.kind != "O" and ((values == 0) | (values == 1)).all()
            if plain:
                counted = True if values.dtype.kind == "b" else None
                zero = ("0",) if np.count_nonzero(values) < len(values) else ()
                outcomes = values.astype(float, copy=False)
                return Column(name, outcomes, place, success=counted, failures=zero)
    column = labels(raw, name, place)
    assert column.levels is not None
    spelt = [spelling(level).lstrip("+").removesuffix(".0") for level in column.levels]
    first_rows = np.sort(np.unique(column.values, return_index=True)[1])
    used = [(row, spelt[code]) for row in first_rows if (code := column.values[row]) >= 0]
    if success is None:
        advice = (
            "an outcome must be 0/1, -1/+1, yes/no or true/false. "
            "For two other labels, name the one that counts with success=."
        )
        seen: set[str] = set()
        for row, label in used:
            seen.add(label)
            if label not in _BINARY or {"0", "-1"} <= seen:
                column.refuse(row, advice)
        codings, failures = [_BINARY.get(label, np.nan) for label in spelt], [*seen & {"0", "-1"}]
    else:
        wanted = spelling(success).lstrip("+").removesuffix(".0")
        same = _BINARY.get(wanted) if wanted != "-1" and "-1" not in spelt else None
        codings = [label == wanted or _BINARY.get(label, 2) == same for label in spelt]
        failures = list({s: None for _, s in used if not codings[spelt.index(s)]})
        if len(failures) > 1:
            column.refuse(
                next(row for row, label in used if label == failures[1]),
                f"with success={show(success)} there can be one other label, and "
                f"{show(failures[0])} came first. Mend the labels or success=.",
            )
    values = np.array([*codings, np.nan], float)[column.values]
    ones = [level for level, outcome in zip(column.levels.tolist(), codings) if outcome == 1]
    counted = ones[0] if ones and success is None else None
    return Column(name, values, place, success=counted, failures=tuple(failures))


def group_keys(keys: Sequence[Column]) -> tuple[Array, pd.Index]:
    """Each row's group, and the groups: the combinations seen, and every declared level."""
    levels: list[pd.Index] = [key.levels for key in keys]
    if len(keys) == 1:
        return keys[0].values, levels[0].rename(keys[0].name)
    codes, parts = keys[0].values, [np.arange(len(levels[0]))]
    for key, level in zip(keys[1:], levels[1:]):
        size = max(len(level), 1)
        codes, seen = _factorize(codes * size + key.values)
        pairs = seen.to_numpy(np.intp)
        parts = [*(part[pairs // size] for part in parts), pairs % size]
    combinations = np.column_stack(parts)
    count = len(combinations)
    unused = [np.setdiff1d(np.arange(len(level)), part) for level, part in zip(levels, parts)]
    _check_empty_groups(count, levels, unused)
    for j, absent in enumerate(unused):
        if len(absent):
            others = np.unique(np.delete(combinations, j, axis=1), axis=0)
            tiled = np.tile(others, (len(absent), 1))
            added = np.insert(tiled, j, np.repeat(absent, len(others)), axis=1)
            combinations = np.vstack([combinations, added])
    if len(combinations) > count:
        order = np.lexsort(combinations.T[::-1])
        combinations, codes = combinations[order], np.argsort(order)[codes]
    names = [key.name for key in keys]
    return codes, pd.MultiIndex(levels, list(combinations.T), names=names, verify_integrity=False)


def _check_empty_groups(seen: int, levels: Sequence[pd.Index], unused: Sequence[Array]) -> None:
    """An unused level makes a group with each combination of the other keys."""
    most = min(math.prod(map(len, levels)), seen * math.prod(1 + len(part) for part in unused))
    if most - seen > MAX_EMPTY_GROUPS:
        raise ModelError(
            f"The unused levels of the keys would make up to {most - seen:,} empty groups, over "
            f"the limit of {MAX_EMPTY_GROUPS:,}. Drop them with .cat.remove_unused_categories()."
        )


def union(first: pd.Index, second: pd.Index) -> pd.Index:
    """The labels that one reading of both inputs would have found, in its order."""
    if not len(second):
        return first
    if not len(first):
        return second.set_names(first.names)
    if first.nlevels == second.nlevels:
        for pair in zip(*(getattr(index, "levels", [index]) for index in (first, second))):
            _require_one_kind(*map(_undeclared, pair))
    if first.dtype == second.dtype and first.equals(second):
        return first
    if isinstance(first, pd.MultiIndex):
        levels = [union(a, b) for a, b in zip(first.levels, second.levels)]
        codes = [
            np.concatenate([positions(level, i.levels[j])[i.codes[j]] for i in (first, second)])
            for j, level in enumerate(levels)
        ]
        keys = [Column(n, c, Place(), level) for n, c, level in zip(first.names, codes, levels)]
        return group_keys(keys)[1]
    known, new = _alike(_undeclared(first), _undeclared(second))
    new = new[positions(known, new) < 0]
    if known.dtype == object:  # append would infer a type, and round large integers
        both = _plain(pd.Index(np.append(known, new.astype(object)), dtype=object))
    else:
        both = known.append(new)
    listed = [index for index in (first, second) if isinstance(index, pd.CategoricalIndex)]
    if all(map(_is_sorted, listed)):
        both = both[sort_order(both)]
    if listed:
        both = pd.CategoricalIndex(both, both, ordered=any(index.ordered for index in listed))
    return both.rename(first.name)


def _require_one_kind(first: pd.Index, second: pd.Index) -> None:
    """Numbers and text can share a column. Pandas would take other kinds for each other."""

    def kind(index: pd.Index) -> str:
        found: str = index.inferred_type
        special = found in ("boolean", "date", "datetime64", "timedelta64", "period", "interval")
        return found + " with a time zone" * bool(getattr(index, "tz", None)) if special else ""

    if len(first) and len(second) and kind(first) != kind(second):
        raise DataError(
            f"Labels such as {show(first[0])} cannot be joined with labels such as "
            f"{show(second[0])}. Give them the same type in all the data, as with dtype=."
        )
    if first.inferred_type != second.inferred_type:
        _refuse_numbers_as_text(first, second)
        _refuse_numbers_as_text(second, first)


def _refuse_numbers_as_text(first: pd.Index, second: pd.Index) -> None:
    """A CSV reader makes 01 a number in one chunk, and leaves it text in a chunk that has an x."""
    numbers = (label for label in first if isinstance(label, int | float | np.number))
    if (number := next(numbers, None)) is None or second.dtype.kind != "O":
        return
    for label in second[~second.isin(first)]:
        if isinstance(label, str) and as_number(label) is not None:
            raise DataError(
                f"Labels are numbers in one part of the data, such as {show(number)}, and text in "
                f"another, such as {show(label)}. Give them the same type in all of it: "
                "read_csv takes dtype=, as in dtype={'key': str}."
            )


def _alike(first: pd.Index, second: pd.Index) -> tuple[pd.Index, pd.Index]:
    """As objects, where their common numeric type would round large integers."""
    kinds = {first.dtype.kind, second.dtype.kind}
    if len(kinds) > 1 and kinds <= set("iuf"):
        return first.astype(object), second.astype(object)
    return first, second


def _undeclared(index: pd.Index) -> pd.Index:
    if isinstance(index, pd.CategoricalIndex):
        return index.astype(index.categories.dtype)
    return index


def positions(labels: pd.Index, wanted: pd.Index) -> Array:
    """Where each of `wanted` stands among `labels`, or -1."""
    if labels.nlevels != wanted.nlevels:
        raise DataError(f"by= must have the keys {listing(labels.names)}.")
    if labels.nlevels > 1 and None not in labels.names and set(labels.names) == set(wanted.names):
        wanted = wanted.reorder_levels(labels.names)
    labels, wanted = _alike(_undeclared(labels), _undeclared(wanted))
    return labels.get_indexer(wanted)
