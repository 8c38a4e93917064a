"""Finding the inputs: columns by name, of one length and one index."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from bayesfit._data.labels import spelling
from bayesfit._errors import DataError, listing, show
from bayesfit._numeric import Array


def as_frame(data: Any) -> Any:
    """A pandas DataFrame or a mapping of columns, from those or any frame that narwhals reads."""
    if data is None or isinstance(data, pd.DataFrame | Mapping):
        return data
    import narwhals.stable.v1 as narwhals

    frame = narwhals.from_native(data, eager_only=True, pass_through=True)
    if frame is data or hasattr(data, "to_delayed"):
        library = type(data).__module__.partition(".")[0].replace("builtins", "Python")
        raise DataError(
            f"A {library} {type(data).__name__} cannot be read here. "
            "Pass a pandas, Polars or PyArrow frame, or a dict of columns. To fit, update or tune, "
            "data= also takes a Dask DataFrame or an iterator of frames."
        )
    return pd.DataFrame({name: _as_column(frame[name]) for name in frame.columns}, copy=False)


def _as_column(column: Any) -> Any:
    """A narwhals Series, with what NumPy would lose: declared levels, time zones and exact ids."""
    import narwhals.stable.v1 as narwhals

    kind = column.dtype
    if kind == narwhals.Categorical and column.implementation.is_pyarrow():
        return column.to_native().to_pandas().array
    if kind == narwhals.Enum:
        return pd.Categorical(column.to_numpy(), column.cat.get_categories().to_list())
    if kind.is_integer() and column.null_count():
        return np.array(column.to_list(), dtype=object)
    if zone := getattr(kind, "time_zone", None):
        return pd.to_datetime(column.to_numpy(), utc=True).tz_convert(zone)
    return column.to_numpy()


def lookup(data: Any, name: Hashable) -> Any:
    """A column by name. Case and stray spaces are forgiven where only one column is meant."""
    if name not in data:
        alike = [header for header in data if spelling(header) == spelling(name)]
        if len(alike) != 1:
            joined = len(headers := list(data)) == 1 and set(str(headers[0])) & set(";\t|,")
            raise DataError(
                f"There is no column {show(name)}. The columns are {listing(headers, 30)}."
                + " Was the file read with the wrong separator?" * bool(joined)
            )
        name = alike[0]
    column = data[name]
    if isinstance(column, pd.DataFrame):
        raise DataError(f"Two columns are named {show(name)}. Rename one.")
    return column


def has(data: Any, name: Hashable) -> bool:
    return any(spelling(header) == spelling(name) for header in data)


def is_name(value: Any, data: Any) -> bool:
    if isinstance(value, str):
        return True
    return data is not None and isinstance(value, int) and value in data


def are_names(value: Any, data: Any) -> bool:
    if data is None or not isinstance(value, list | tuple | pd.Index) or not len(value):
        return False
    if isinstance(value[0], str):  # a list of labels, one for each row, names no column
        return any(name in data for name in value) or len(value) != length(data)
    return all(is_name(name, data) for name in value)


def length(data: Any) -> int:
    return len(data) if isinstance(data, pd.DataFrame) else len(next(iter(data.values()), ()))


def align(inputs: Iterable[tuple[Hashable, Any]]) -> tuple[int, pd.Index | None]:
    """The length and the pandas index that the inputs share."""
    length, index, first, first_indexed = None, None, None, None
    for name, raw in inputs:
        try:
            own = raw.shape[0] if hasattr(raw, "shape") else len(raw)
        except (TypeError, IndexError):
            raise DataError(
                f"{show(name)} must be a list, array or Series, not {show(raw)}."
            ) from None
        if length is None:
            length, first = own, name
        elif own != length:
            raise DataError(
                f"The lengths differ: {show(first)} has {length} rows and {show(name)} has {own}."
            )
        if isinstance(raw, pd.Series | pd.DataFrame):
            if index is None:
                index, first_indexed = raw.index, name
            elif not raw.index.equals(index):
                row = next((i for i, (a, b) in enumerate(zip(index, raw.index)) if a != b), 0)
                raise DataError(
                    f"The indexes differ: in row {row}, {show(first_indexed)} has "
                    f"{show(index[row])} and {show(name)} has {show(raw.index[row])}. Align them, "
                    "or pass .to_numpy() to pair the rows by position."
                )
    return length or 0, index


def empty_rows(data: Any, suspects: Array) -> Array:
    """Which of the suspect rows hold nothing at all, like the spare lines of a spreadsheet."""
    empty = np.zeros(len(suspects), bool)
    if isinstance(data, pd.DataFrame) and data.shape[1] > 1 and len(data) == len(suspects):
        empty = suspects.copy()
        for _, column in data.items():
            cells = column[empty]
            empty[empty] = cells.isna() | (cells.astype(str).str.strip() == "")
    return empty
