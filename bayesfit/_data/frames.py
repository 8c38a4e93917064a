"""One way to get at a column, whichever library holds it. No other column is converted."""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayesfit._data.text import spelling
from bayesfit._errors import DataError, listing, show
from bayesfit._numeric import Array


class Headers:
    """A frame's column names. Case and stray spaces are forgiven where only one column is meant."""

    def __init__(self, names: Iterable[Hashable]) -> None:
        self._names = list(names)
        self._exact = {name: name for name in self._names}

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self._names)

    @cached_property
    def _by_spelling(self) -> dict[str, list[Hashable]]:
        alike: dict[str, list[Hashable]] = {}
        for name in self._exact:
            alike.setdefault(spelling(name), []).append(name)
        return alike

    def has(self, name: Hashable) -> bool:
        return name in self._exact or spelling(name) in self._by_spelling

    def find(self, name: Hashable) -> Hashable:
        if name in self._exact:
            return self._exact[name]
        alike = self._by_spelling.get(spelling(name), [])
        if len(alike) == 1:
            return alike[0]
        if alike:
            raise DataError(
                f"{show(name)} could be any of the columns {listing(alike)}. Spell it out."
            )
        message = f"There is no column {show(name)}. The columns are {listing(self._names, 30)}."
        if len(self._names) == 1 and set(str(self._names[0])) & set(";\t|,"):
            message += " Was the file read with the wrong separator?"
        raise DataError(message)


@dataclass(frozen=True, eq=False)
class Frame:
    """A pandas DataFrame, a mapping of columns, or a narwhals DataFrame."""

    table: Any
    headers: Headers

    def __len__(self) -> int:
        if isinstance(self.table, Mapping):
            return max((len(c) for c in self.table.values() if _has_rows(c)), default=0)
        return len(self.table)

    @property
    def index(self) -> pd.Index | None:
        return self.table.index if isinstance(self.table, pd.DataFrame) else None

    def column(self, name: Hashable) -> Any:
        column = self.table[header := self.headers.find(name)]
        if isinstance(column, pd.DataFrame):
            raise DataError(f"Two columns are named {show(header)}. Rename one.")
        return as_column(column)

    def columns(self) -> dict[Hashable, Any]:
        return {header: self.column(header) for header in self.headers}

    def blank_rows(self, suspects: Array) -> Array:
        """Which of the suspect rows hold nothing at all, like the spare lines of a spreadsheet."""
        blank = np.zeros(len(suspects), bool)
        if len(list(self.headers)) < 2 or len(self) != len(suspects):
            return blank
        rows = np.flatnonzero(suspects)
        table = self.table
        pairs = table.items() if hasattr(table, "items") else table.to_dict().items()
        for _, column in pairs:
            if not len(rows):
                break
            if _has_rows(column) and len(column) == len(suspects):
                rows = rows[_are_blank(column, rows)]
        blank[rows] = True
        return blank


def _has_rows(column: Any) -> bool:
    return hasattr(column, "__len__") and not isinstance(column, str)


def _are_blank(column: Any, rows: Array) -> Array:
    if (series := _narwhals(column)) is not None:
        cells = pd.Series(series[rows.tolist()].to_list(), dtype=object)
    elif isinstance(column, list | tuple):
        cells = pd.Series([column[row] for row in rows], dtype=object)
    else:
        cells = pd.Series(column if np.ndim(column) == 1 else list(column)).iloc[rows]
    return (cells.isna() | (cells.astype(str).str.strip() == "")).to_numpy(bool)


def _narwhals(value: Any) -> Any:
    """A frame or Series of Polars, Arrow and their like, through narwhals; or else None."""
    library = type(value).__module__.partition(".")[0]
    if library == "narwhals":
        return value
    if library in ("builtins", "numpy", "pandas", "scipy", "dask"):
        return None
    import narwhals.stable.v1 as narwhals

    if library == "pyarrow" and hasattr(value, "__arrow_c_array__"):  # it has a single chunk
        import pyarrow

        is_batch = isinstance(value, pyarrow.RecordBatch)
        value = pyarrow.table(value) if is_batch else pyarrow.chunked_array([value])
    try:
        wrapped = narwhals.from_native(value, eager_only=True, allow_series=True, pass_through=True)
    except ValueError as error:
        raise DataError(f"The frame cannot be read: {error}") from error
    return None if wrapped is value else wrapped


def is_frame(value: Any) -> bool:
    return isinstance(value, Frame | Mapping) or hasattr(value, "columns")


def as_frame(data: Any) -> Frame:
    if isinstance(data, Frame):
        return data
    if isinstance(data, pd.DataFrame | Mapping):
        return Frame(data, Headers(data))
    table = _narwhals(data)
    if table is None or not hasattr(table, "columns"):
        library = type(data).__module__.partition(".")[0].replace("builtins", "Python")
        raise DataError(
            f"A {library} {type(data).__name__} cannot be read here. Pass a pandas, Polars or "
            "PyArrow frame that is in memory, or a dict of columns. To fit, update or tune, "
            "data= also takes a Dask DataFrame or an iterator of frames."
        )
    return Frame(table, Headers(table.columns))


def as_column(raw: Any) -> Any:
    """A Series of another library, as pandas would hold it. Anything else stays as it is.

    NumPy alone would lose the levels of categoricals, time zones, and large ids beside a gap.
    """
    series = _narwhals(raw)
    if series is None or hasattr(series, "columns"):
        return raw
    import narwhals.stable.v1 as narwhals

    kind = series.dtype
    if kind == narwhals.Categorical and series.implementation.is_pyarrow():
        return series.to_native().to_pandas().array
    if kind == narwhals.Categorical:  # Polars lists those of other columns among its levels
        return pd.Categorical(series.to_numpy())
    if kind == narwhals.Enum:
        levels = series.to_native().dtype.categories.to_list()
        return pd.Categorical(series.to_numpy(), levels, ordered=True)
    if kind.is_integer() and series.null_count():
        return pd.arrays.IntegerArray(series.fill_null(0).to_numpy(), series.is_null().to_numpy())
    if zone := getattr(kind, "time_zone", None):
        return pd.to_datetime(series.to_numpy(), utc=True).tz_convert(zone).array
    return series.to_numpy()
