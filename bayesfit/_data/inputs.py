"""The inputs of a call, such as y= and by=, each of which is either values or columns' names.

An input's *role* is the keyword that it was passed as. Its *keys*, for by=, are the one or more
columns whose labels make the groups.
"""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayesfit._data.frames import (
    MOST_COLUMNS_LISTED,
    Frame,
    Headers,
    as_column,
    as_frame,
    is_dask,
    is_frame,
)
from bayesfit._errors import DataError, ModelError, listing, show

ROLES = ("y", "X", "trials", "exposure", "censored", "frequency", "by", "se")
_ONE_FOR_ALL = ("trials", "exposure", "frequency", "censored", "se")
"""The inputs of which one value may stand for every row."""
_KEY_NAMES = {"by": "group", "prior_by": "stratum"}
"""The inputs that hold keys, and what a key of each is called if it has no name."""
_HINT_IF_LEFT_OUT = {
    "frequency": " If each new row occurs once, pass frequency=1.",
    "censored": " If no new row is censored, pass censored=False.",
}

Keys = tuple[Hashable | None, ...]
"""The names of the keys of by=, with None for one that has none."""


class Input(NamedTuple):
    """An input that has been found, and is not yet converted. Each key of by= is one."""

    role: str
    name: Hashable
    """What messages call it."""
    values: Any
    """A value for each row, or one float for all. A table may be a dict of columns."""
    sources: tuple[Hashable, ...] = ()
    """The names of the columns or Series that it came from."""

    @property
    def source(self) -> Hashable | None:
        """For an input of one column, that column's name if it has one."""
        return self.sources[0] if self.sources else None


class Names(list[Hashable]):
    """A list that is known to name columns, and not to hold a label for each row."""


def formula_data(inputs: Mapping[str, Any], data: Any) -> tuple[Mapping[str, Any], Any]:
    """The inputs and data of a formula, which takes a frame in X= as if it were data=."""
    if data is None and is_frame(inputs.get("X")):
        return {**inputs, "X": None}, inputs["X"]
    return inputs, data


def remembered(role: str, roles: Mapping[str, Any], data: Frame | None) -> Any:
    """What to use for an input that a later call leaves out: the columns that it first named.

    It is None if the first fit had no such input. One that came as values must be given again.
    """
    if role not in roles:
        return None
    names = roles[role]
    if names is not None and data is not None:
        return Names(names) if isinstance(names, list) else names
    or_by_name = "" if names is None else f", or data= with the column {show(names)}"
    hint = _HINT_IF_LEFT_OUT.get(role, "")
    raise ModelError(f"The first fit had {role}=, so pass it here too{or_by_name}.{hint}")


def resolve(role: str, value: Any, data: Frame | None, is_table: bool) -> tuple[Any, list[Input]]:
    """Find the values of one argument, in `data` if it names columns.

    This gives the name or list of names to remember, which is None for values, and the inputs:
    one for each key of by=, and otherwise just one.
    """
    is_number = isinstance(value, int | float | np.number | np.bool_)
    if is_number and role in _ONE_FOR_ALL:
        return None, [Input(role, role, float(value))]
    if is_number and role == "y" and data is None:
        return None, [Input(role, role, [value])]
    if isinstance(value, np.ndarray) and not is_table:
        return None, [Input(role, _KEY_NAMES.get(role, role), as_column(value))]
    if is_dask(value):
        raise DataError(f"Pass the Dask DataFrame as data=, and name its columns in {role}=.")

    names = named_columns(role, value, data, is_table)
    if not names:
        return None, _given_values(role, value, is_table)
    assert data is not None
    columns = {name: data.column(name) for name in names}
    to_remember = list(names) if _is_list(value) else value
    if is_table:
        return to_remember, [Input(role, role, columns, tuple(names))]
    return to_remember, [Input(role, name, column, (name,)) for name, column in columns.items()]


def named_columns(role: str, value: Any, data: Frame | None, is_table: bool) -> list[Hashable]:
    """The columns that an argument names, or none if it holds the values themselves."""
    if isinstance(value, str):
        if data is None:
            raise DataError(f"{role}={show(value)} names a column, so pass data= as well.")
        return [value]
    if data is None:
        return []
    if _is_header(value, data):
        return [value]

    takes_several = is_table or role in _KEY_NAMES
    if not (takes_several and _is_list(value) and _lists_columns(value, data)):
        return []
    headers = {data.headers.find(name) for name in value}
    if len(headers) < len(value):
        raise DataError(f"{role}= names a column twice: {listing(value, MOST_COLUMNS_LISTED)}.")
    return list(value)


def _is_list(value: Any) -> bool:
    return isinstance(value, list | tuple | pd.Index)


def _is_header(name: Any, data: Frame) -> bool:
    return isinstance(name, str | int | np.integer) and data.headers.has(name)


def _lists_columns(entries: Sequence[Any], data: Frame) -> bool:
    """Whether a list such as ["a", "b"] names columns, or else holds a label for each row.

    Text is taken for names more readily than numbers are, so that a misspelt name is reported as
    such. A list as long as the data is taken for labels if it repeats an entry.
    """
    if not len(entries):
        return False
    if isinstance(entries, Names):
        return True
    one_for_each_row = len(entries) == len(data)
    are_headers = (_is_header(entry, data) for entry in entries)
    if isinstance(entries[0], str):
        could_be_names = not one_for_each_row or any(are_headers)
    else:
        could_be_names = all(are_headers)
    if could_be_names and one_for_each_row:
        return len(set(entries)) == len(entries)
    return could_be_names


def as_names(role: str, value: Any) -> Any:
    """An argument for data that comes in parts, as chunks or from Dask.

    It cannot hold a value for each row there, so a list always names columns.
    """
    if value is None or np.isscalar(value):
        return value
    takes_several = role in ("y", "X", *_KEY_NAMES)
    if takes_several and _is_list(value) and all(isinstance(name, str | int) for name in value):
        return Names(value)
    raise DataError(f"With chunks or Dask, {role}= must name columns of the data.")


def _given_values(role: str, value: Any, is_table: bool) -> list[Input]:
    """The inputs of an argument that holds values."""
    has_length = hasattr(value, "__len__") or hasattr(value, "shape")
    if hasattr(value, "__iter__") and not has_length:  # such as a generator
        value = list(value)
    if is_table:
        return [Input(role, role, value)]

    default = _KEY_NAMES.get(role, role)
    keys = _several_keys(value) if role in _KEY_NAMES else []
    if keys:
        return [_one_column(role, name, key, f"{default}{j}") for j, (name, key) in enumerate(keys)]
    if isinstance(value, Mapping | set):
        hint = " For counts by category, use Multinomial." if role == "y" else ""
        raise DataError(
            f"{role}= takes one value for each row, not a {type(value).__name__}.{hint}"
        )
    if is_frame(value) and not isinstance(value, pd.DataFrame):
        value = pd.DataFrame(as_frame(value).columns())
    return [_one_column(role, name_of(value), value, default)]


def _one_column(role: str, name: Hashable | None, values: Any, default: str) -> Input:
    if name is None:
        return Input(role, default, as_column(values))
    return Input(role, name, as_column(values), sources=(name,))


def name_of(values: Any) -> Hashable | None:
    """A Series' name, or None. Polars gives one without a name the empty text."""
    if is_frame(values):  # in which .name could be a column
        return None
    name = getattr(values, "name", None)
    return None if name == "" else name


def _several_keys(value: Any) -> list[tuple[Hashable | None, Any]]:
    """The keys in a frame or in a list of arrays, each with its name. Anything else has none."""
    if is_frame(value):
        return list(as_frame(value).columns().items())
    if not isinstance(value, list) or not value:
        return []
    if hasattr(value[0], "__array__") and not np.isscalar(value[0]):
        return [(name_of(key), key) for key in value]
    return []


def require_distinct_names(keys: Sequence[Input]) -> None:
    """Refuse two keys with one name, since later calls tell the keys apart by name."""
    names = [key.name for key in keys]
    if len(set(names)) < len(names):
        raise DataError(
            f"Two keys of {keys[0].role}= have the same name: {listing(names)}. Rename one."
        )


def key_order(known: Keys, given: Sequence[Hashable | None]) -> list[int]:
    """Where each of a fit's `known` keys stands among those that are now `given`.

    Keys are paired by name. The rest are paired in order, which is safe only if one of each pair
    has no name: two different names are refused.
    """
    named = Headers(name for name in given if name is not None)
    position = {
        i: given.index(named.find(name))
        for i, name in enumerate(known)
        if name is not None and named.has(name)
    }
    known_left = [i for i in range(len(known)) if i not in position]
    given_left = [j for j in range(len(given)) if j not in position.values()]
    in_order = list(zip(known_left, given_left))

    pair_up = len(given) == len(known) and len(given_left) == len(known_left)
    renamed = any(known[i] is not None and given[j] is not None for i, j in in_order)
    if renamed or not pair_up:
        raise DataError(
            f"The keys of by= were {_shown(known)}, and are now {_shown(given)}. If they mean the "
            "same, give them the same names."
        )
    position.update(in_order)
    return [position[i] for i in range(len(known))]


def _shown(keys: Sequence[Hashable | None]) -> str:
    return ", ".join("one without a name" if name is None else show(name) for name in keys)


def align(inputs: Sequence[Input]) -> tuple[int | None, pd.Index | None]:
    """The length and the pandas index that the inputs must share, or None where none has one."""
    length: int | None = None
    index: pd.Index | None = None
    first: Hashable = None
    first_with_index: Hashable = None
    for name, raw in _with_rows(inputs):
        own_length = _length(name, raw)
        if length is None:
            length = own_length
            first = name
        elif own_length != length:
            raise DataError(
                f"The lengths differ: {show(first)} has {length} rows and {show(name)} has "
                f"{own_length}."
            )

        if not isinstance(raw, pd.Series | pd.DataFrame):
            continue
        if index is None:
            index = raw.index
            first_with_index = name
        elif not raw.index.equals(index):
            raise _indexes_differ(first_with_index, index, name, raw.index)
    return length, index


def _with_rows(inputs: Sequence[Input]) -> Iterator[tuple[Hashable, Any]]:
    """Each column or matrix among the inputs, with its name. One float for all rows is neither."""
    for given in inputs:
        parts = given.values if isinstance(given.values, dict) else {given.name: given.values}
        for name, raw in parts.items():
            if not isinstance(raw, float):
                yield name, raw


def _length(name: Hashable, raw: Any) -> int:
    try:
        if not isinstance(raw, str):
            return int(raw.shape[0] if hasattr(raw, "shape") else len(raw))
    except (TypeError, IndexError):
        pass
    raise DataError(f"{show(name)} must be a list, array or Series, not {show(raw)}.")


def _indexes_differ(
    name: Hashable, index: pd.Index, other_name: Hashable, other_index: pd.Index
) -> DataError:
    differing = (row for row, (a, b) in enumerate(zip(index, other_index)) if a != b)
    row = next(differing, 0)
    return DataError(
        f"The indexes differ: in row {row}, {show(name)} has {show(index[row])} and "
        f"{show(other_name)} has {show(other_index[row])}. Align them, or pass .to_numpy() to "
        "pair the rows by position."
    )
