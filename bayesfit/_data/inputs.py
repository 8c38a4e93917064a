"""Finding the inputs of a call: by name or as values, of one length and one index."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayesfit._data.frames import Frame, Headers, as_column, as_frame, is_frame
from bayesfit._errors import DataError, ModelError, listing, show

ROLES = ("y", "X", "trials", "exposure", "censored", "frequency", "by")
_ONE_FOR_ALL = ("trials", "exposure", "frequency", "censored")
"""The inputs of which one value may stand for every row."""
_IF_NONE = {
    "frequency": " If each new row occurs once, pass frequency=1.",
    "censored": " If no new row is censored, pass censored=False.",
}
Keys = tuple[Hashable | None, ...]
"""The names of the keys of by=, with None for one that has none."""


class Input(NamedTuple):
    """Values for each row, or one number for all; for a table, perhaps columns by name."""

    role: str
    name: Hashable
    values: Any
    sources: tuple[Hashable, ...] = ()
    """The names of the columns or Series that it came from."""

    @property
    def source(self) -> Hashable | None:
        """For an input of one column, that column's name if it has one."""
        return self.sources[0] if self.sources else None


class Names(list[Hashable]):
    """A list that is known to name columns, and not to hold a label for each row."""


def remembered(role: str, roles: Mapping[str, Any], data: Frame | None) -> Any:
    """The column or columns that an input was last time. Values are never used again."""
    if role not in roles:
        return None
    names = roles[role]
    if names is not None and data is not None:
        return Names(names) if isinstance(names, list) else names
    by_name = "" if names is None else f", or data= with the column {show(names)}"
    raise ModelError(
        f"The first fit had {role}=, so pass it here too{by_name}.{_IF_NONE.get(role, '')}"
    )


def resolve(role: str, value: Any, data: Frame | None, is_table: bool) -> tuple[Any, list[Input]]:
    """The column names that an input gives, if it gives any, and its values."""
    is_number = isinstance(value, int | float | np.number | np.bool_)
    if role in _ONE_FOR_ALL and is_number:
        return None, [Input(role, role, float(value))]
    if role == "y" and is_number and data is None:
        return None, [Input(role, role, [value])]
    if isinstance(value, np.ndarray) and not is_table:
        return None, [_series(role, None, value, "group" if role == "by" else role)]
    if hasattr(value, "to_delayed"):
        raise DataError(f"Pass the Dask DataFrame as data=, and name its columns in {role}=.")
    if names := _names(role, value, data, several=is_table or role == "by"):
        assert data is not None
        columns = {name: data.column(name) for name in names}
        given = list(names) if isinstance(value, list | tuple | pd.Index) else value
        if is_table:
            return given, [Input(role, role, columns, tuple(names))]
        return given, [Input(role, name, column, (name,)) for name, column in columns.items()]
    return None, _given_values(role, value, is_table)


def _names(role: str, value: Any, data: Frame | None, several: bool) -> list[Hashable]:
    """The columns that an input names, or none if it holds the values themselves."""
    if isinstance(value, str):
        if data is None:
            raise DataError(f"{role}={show(value)} names a column, so pass data= as well.")
        return [value]
    if data is None:
        return []

    def is_header(name: Any) -> bool:
        return isinstance(name, str | int | np.integer) and data.headers.has(name)

    if is_header(value):
        return [value]
    if not several or not isinstance(value, list | tuple | pd.Index) or not len(value):
        return []
    if not isinstance(value, Names):
        # A list with an entry for each row holds labels, unless it reads as a list of columns.
        by_row = len(value) == len(data)
        if not isinstance(value[0], str):
            are_names = all(map(is_header, value))
        else:
            are_names = not by_row or any(map(is_header, value))
        if not are_names or (by_row and len(set(value)) < len(value)):
            return []
    if len({data.headers.find(name) for name in value}) < len(value):
        raise DataError(f"{role}= names a column twice: {listing(value, 30)}.")
    return list(value)


def _given_values(role: str, value: Any, is_table: bool) -> list[Input]:
    if hasattr(value, "__iter__") and not hasattr(value, "__len__") and not hasattr(value, "shape"):
        value = list(value)
    if role == "by" and (keys := several_keys(value)):
        return [_series(role, name, key, f"group{j}") for j, (name, key) in enumerate(keys)]
    if is_table:
        return [Input(role, role, value)]
    if isinstance(value, Mapping | set):
        counts = " For counts by category, use Multinomial." if role == "y" else ""
        raise DataError(
            f"{role}= takes one value for each row, not a {type(value).__name__}.{counts}"
        )
    if is_frame(value) and not isinstance(value, pd.DataFrame):
        value = pd.DataFrame(as_frame(value).columns())
    return [_series(role, name_of(value), value, "group" if role == "by" else role)]


def _series(role: str, name: Hashable | None, values: Any, default: str) -> Input:
    if name is None:
        return Input(role, default, as_column(values))
    return Input(role, name, as_column(values), (name,))


def name_of(values: Any) -> Hashable | None:
    """A Series' name. Polars gives one without a name the empty text."""
    name = None if is_frame(values) else getattr(values, "name", None)
    return None if name == "" else name


def several_keys(value: Any) -> list[tuple[Hashable | None, Any]]:
    """The keys in a frame or in a list of Series, each with its name. Anything else has none."""
    if is_frame(value):
        return list(as_frame(value).columns().items())
    first = value[0] if isinstance(value, list) and value else None
    if not hasattr(first, "__array__") or np.isscalar(first):
        return []
    return [(name_of(key), key) for key in value]


def key_order(known: Keys, given: Sequence[Hashable | None]) -> list[int]:
    """Where each of a fit's keys stands among those given: by name, if both have one."""
    named = Headers(name for name in given if name is not None)
    matches = {
        own: given.index(named.find(name))
        for own, name in enumerate(known)
        if name is not None and named.has(name)
    }
    left = [own for own in range(len(known)) if own not in matches]
    spare = [j for j in range(len(given)) if j not in matches.values()]
    renamed = any(known[own] is not None and given[j] is not None for own, j in zip(left, spare))
    if renamed or len(given) != len(known) or len(left) != len(spare):
        raise DataError(
            f"The keys of by= were {_shown(known)}, and are now {_shown(given)}. If they mean the "
            "same, give them the same names."
        )
    matches.update(zip(left, spare))
    return [matches[own] for own in range(len(known))]


def _shown(keys: Sequence[Hashable | None]) -> str:
    return ", ".join("one without a name" if name is None else show(name) for name in keys)


def align(inputs: Iterable[Input]) -> tuple[int | None, pd.Index | None]:
    """The length and the pandas index that the inputs share."""
    parts = [
        (key if isinstance(values, dict) else name, part)
        for _, name, values, _ in inputs
        for key, part in (values.items() if isinstance(values, dict) else [(name, values)])
        if not isinstance(part, float)
    ]
    length, index, first, first_indexed = None, None, None, None
    for name, raw in parts:
        own = _length(name, raw)
        if length is None:
            length, first = own, name
        elif own != length:
            raise DataError(
                f"The lengths differ: {show(first)} has {length} rows and {show(name)} has {own}."
            )
        if not isinstance(raw, pd.Series | pd.DataFrame):
            continue
        if index is None:
            index, first_indexed = raw.index, name
        elif not raw.index.equals(index):
            row = next((i for i, (a, b) in enumerate(zip(index, raw.index)) if a != b), 0)
            raise DataError(
                f"The indexes differ: in row {row}, {show(first_indexed)} has "
                f"{show(index[row])} and {show(name)} has {show(raw.index[row])}. Align them, "
                "or pass .to_numpy() to pair the rows by position."
            )
    return length, index


def _length(name: Hashable, raw: Any) -> int:
    try:
        if not isinstance(raw, str):
            return int(raw.shape[0] if hasattr(raw, "shape") else len(raw))
    except (TypeError, IndexError):
        pass
    raise DataError(f"{show(name)} must be a list, array or Series, not {show(raw)}.")
