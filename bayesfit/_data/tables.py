"""Inputs with several columns: X, and the y of counts by category or of several measurements."""

from collections.abc import Hashable, Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
import scipy

from bayesfit._data.column import NUMERIC_KINDS, Column, Place, as_array, numbers, one_axis
from bayesfit._data.frames import as_column, as_frame, is_frame
from bayesfit._data.inputs import Input, name_of
from bayesfit._data.matrices import SideBySide
from bayesfit._errors import DataError, ModelError, listing, show

TALLY = "value_counts()"
"""The name of a y whose columns pandas ordered by their counts, and not the user."""
_NAMES_OF_TALLIES = ("count", "proportion")
"""What pandas calls the result of `value_counts()`, without and with `normalize=True`."""
_NAMES_OF_COUNTS = (None, "n", "size", "counts", "frequency")
"""What other Series of counts tend to be called. That of `groupby().size()` has no name."""


def as_table(given: Input, features: Sequence[Hashable] | None, named: bool) -> Input:
    """The input as rows by columns, even if it came as one number, one row or one column.

    `features` are the columns of the fit's X, once it has any. If they were `named`, they are
    picked from a frame by name, and its other columns are ignored.
    """
    if scipy.sparse.issparse(given.values):
        if given.role == "y":
            raise DataError("Only X may be sparse. Pass y.toarray().")
        return given._replace(values=given.values.tocsr())
    if not is_frame(given.values):
        given = _with_two_axes(given, features or (), named)
    if is_frame(given.values):
        wanted = features if given.role == "X" and named else None
        given = given._replace(values=_columns_of(given.values, wanted))
    return given


def _with_two_axes(given: Input, features: Sequence[Hashable], named: bool) -> Input:
    """An array-like as a dict of columns if it has names for them, and otherwise as rows."""
    value = given.values
    if np.isscalar(value):
        return given._replace(values=[[value]])
    if not _is_one_row(value, given.role, features):
        name = name_of(value)
        return given._replace(values=as_column(value) if name is None else {name: value})

    index_names_columns = isinstance(value, pd.Series) and (given.role == "y" or named)
    if not index_names_columns:
        return given._replace(values=[list(as_column(value))])
    name = TALLY if _is_tally(value) else given.name
    return given._replace(name=name, values=_row_by_name(value))


def _is_one_row(value: Any, role: str, features: Sequence[Hashable]) -> bool:
    """Whether a vector is one row of a table, and not one column.

    It is for y, and for an X that has an entry for each of a fit's several features.
    """
    is_vector = hasattr(value, "__len__") and getattr(value, "ndim", 1) == 1
    if not is_vector or not len(value):
        return False
    if role != "y" and not 1 < len(features) == len(value):
        return False
    first = next(iter(as_column(value)))
    return np.isscalar(first)


def _row_by_name(row: pd.Series) -> dict[Hashable, Any]:
    if not row.index.is_unique:
        raise DataError(f"Two entries are named {listing(row.index[row.index.duplicated()])}.")
    return dict(row.items())


def _columns_of(value: Any, wanted: Sequence[Hashable] | None) -> Any:
    """A frame's `wanted` columns, or all of them, as a dict or a pandas DataFrame."""
    if isinstance(value, Mapping):  # it may be one row, such as {"a": 1, "b": 3}
        value = {name: [cell] if np.isscalar(cell) else cell for name, cell in value.items()}
    frame = as_frame(value)
    if wanted:
        # A fit holds its features' names as text, even if the headers were numbers.
        by_text = {str(header): header for header in frame.headers}
        return {name: frame.column(by_text.get(str(name), name)) for name in wanted}
    if isinstance(value, pd.DataFrame) and value.columns.is_unique:
        return value
    return frame.columns()


def table(raw: Any, name: Hashable, place: Place, predictor: bool) -> Column:
    """What `as_table` gave, as a matrix of numbers. Numbers are not copied.

    Narrow types such as int8 are kept, and widened to float64 a block of rows at a time when they
    are used. For `predictor`, see `numbers`.
    """
    if scipy.sparse.issparse(raw):
        return Column(name, raw.astype(float, copy=False), place)
    if isinstance(raw, dict | pd.DataFrame):
        return Column(name, _side_by_side(raw, place, predictor), place, headers=tuple(raw))

    values = as_array(raw, name)
    if values.ndim == 1:
        values = values[:, None]
    if values.ndim != 2:
        raise DataError(f"{show(name)} must be rows by columns, but has shape {values.shape}.")
    if values.dtype.kind in NUMERIC_KINDS:
        return Column(name, values, place)
    columns = {f"x{j}": column for j, column in enumerate(values.T)}
    return Column(name, _side_by_side(columns, place, predictor), place)


def _side_by_side(columns: Any, place: Place, predictor: bool) -> Any:
    """A dict or DataFrame of columns as a matrix, with those that are not yet numbers parsed."""
    arrays = []
    for header, column in columns.items():
        values = one_axis(as_array(column, header), header)
        if values.dtype.kind not in NUMERIC_KINDS:
            values = numbers(values, header, place, predictor).values
        arrays.append(values)
    if not arrays:
        return np.empty((len(columns), 0))
    return SideBySide(arrays)


def feature_names(X: Column) -> tuple[str, ...]:
    """The headers as text, or x0, x1, ... if there are none."""
    if X.headers:
        return tuple(map(str, X.headers))
    return _numbered(X.values.shape[1])


@lru_cache(maxsize=1)  # a wide sparse X can have a million columns
def _numbered(width: int) -> tuple[str, ...]:
    return tuple(f"x{j}" for j in range(width))


def _is_tally(values: pd.Series) -> bool:
    """Whether a Series is what `value_counts()` makes."""
    if values.name not in _NAMES_OF_TALLIES or not values.index.is_unique:
        return False
    # Under the index 0, 1, ... it could as well be a frame's column named "count". A tally would
    # have its largest count first.
    if isinstance(values.index, pd.RangeIndex):
        return bool(values.is_monotonic_decreasing)
    return True


def refuse_counts(y: Any) -> None:
    """Where each row is to hold a label, refuse counts that have the labels as their index."""
    if not isinstance(y, pd.Series) or y.dtype.kind not in "iuf":
        return
    index = y.index
    indexed_by_label = index.is_unique and (index.dtype.kind == "O" or index.name is not None)
    if _is_tally(y) or (indexed_by_label and y.name in _NAMES_OF_COUNTS):
        raise DataError(
            f"y looks like counts of the categories {listing(index, most=3)}. For counts, use "
            "Multinomial. If its values are the labels, pass y.to_numpy()."
        )


def refuse_response_in_X(found: Sequence[Input]) -> None:
    """Refuse an X that has a column with both the name and the values of y."""
    by_role = {given.role: given for given in found}
    if "y" not in by_role or "X" not in by_role:
        return
    y = by_role["y"]
    columns = by_role["X"].values
    if not isinstance(columns, dict | pd.DataFrame):
        return
    for name in y.sources:
        if name in columns and np.array_equal(columns[name], y.values):
            raise ModelError(f"The response {show(name)} is also a column of X. Leave it out.")
