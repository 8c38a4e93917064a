"""Inputs with several columns: X, and the y of counts by category or of several measurements."""

from collections.abc import Hashable, Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from bayesfit._data.column import Column
from bayesfit._data.frames import as_column, as_frame, is_frame
from bayesfit._data.inputs import Input, name_of
from bayesfit._errors import DataError, ModelError, listing, show

TALLY = "value_counts()"
"""The name of a y whose columns pandas ordered by their counts, and not the user."""


def as_table(given: Input, features: Sequence[Hashable] | None, named: bool) -> Input:
    """A table as rows by columns, even if it is one row or one column.

    X has the fit's `features`, which are picked by name if they were `named`.
    """
    role, value = given.role, given.values
    if role == "y" and sparse.issparse(value):
        raise DataError("Only X may be sparse. Pass y.toarray().")
    if not is_frame(value) and not sparse.issparse(value):
        if np.isscalar(value):
            return given._replace(values=[[value]])
        if _is_one_row(value, role, features or ()):
            if not (isinstance(value, pd.Series) and (role == "y" or named)):
                return given._replace(values=[list(as_column(value))])
            given = given._replace(name=TALLY) if _is_tally(value) else given
            value = _row_by_name(value)
        elif (name := name_of(value)) is not None:
            value = {name: value}
    if not is_frame(value):
        return given._replace(values=as_column(value))
    if isinstance(value, Mapping):
        value = {name: [cell] if np.isscalar(cell) else cell for name, cell in value.items()}
    frame = as_frame(value)
    if role == "X" and named and features:
        headers = {str(header): header for header in frame.headers}
        return given._replace(values={n: frame.column(headers.get(str(n), n)) for n in features})
    is_pandas = isinstance(value, pd.DataFrame) and value.columns.is_unique
    return given._replace(values=value if is_pandas else frame.columns())


def _is_one_row(value: Any, role: str, features: Sequence[Hashable]) -> bool:
    if not hasattr(value, "__len__") or getattr(value, "ndim", 1) != 1 or not len(value):
        return False
    may_be_row = role == "y" or 1 < len(features) == len(value)
    return may_be_row and np.isscalar(next(iter(as_column(value))))


def _row_by_name(row: pd.Series) -> dict[Hashable, Any]:
    if not row.index.is_unique:
        raise DataError(f"Two entries are named {listing(row.index[row.index.duplicated()])}.")
    return dict(row.items())


def _is_tally(values: pd.Series) -> bool:
    """Whether a Series is what `value_counts()` makes."""
    plain_rows = isinstance(values.index, pd.RangeIndex) and not values.is_monotonic_decreasing
    return values.name in ("count", "proportion") and values.index.is_unique and not plain_rows


def refuse_counts(y: Any) -> None:
    """Where each row is to hold a label, refuse counts that have the labels as their index."""
    if not isinstance(y, pd.Series) or y.dtype.kind not in "iuf":
        return
    # As groupby().size() or a dict gives.
    labelled = y.index.is_unique and (y.index.dtype.kind == "O" or y.index.name is not None)
    by_label = labelled and y.name in (None, "n", "size", "counts", "frequency")
    if _is_tally(y) or by_label:
        raise DataError(
            f"y looks like counts of the categories {listing(y.index, 3)}. For counts, use "
            "Multinomial. If its values are the labels, pass y.to_numpy()."
        )


def refuse_response_in_X(found: Sequence[Input]) -> None:
    by_role = {given.role: given for given in found}
    if "y" not in by_role or not isinstance(X := by_role.get("X"), Input):
        return
    y = by_role["y"]
    for name in y.sources if isinstance(X.values, dict | pd.DataFrame) else ():
        if name in X.values and np.array_equal(X.values[name], y.values):
            raise ModelError(f"The response {show(name)} is also a column of X. Leave it out.")


def feature_names(X: Column) -> tuple[str, ...]:
    return tuple(map(str, X.headers)) if X.headers else _numbered(X.values.shape[1])


@lru_cache(maxsize=1)
def _numbered(width: int) -> tuple[str, ...]:
    return tuple(f"x{j}" for j in range(width))
