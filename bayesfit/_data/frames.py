"""One way to get at a frame's columns, whichever library holds them.

pandas frames and mappings are read directly. Polars, PyArrow and their like are read through
narwhals, which is imported only when one turns up. A column is converted only if it is asked for.
"""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import scipy

from bayesfit._data.text import spelling
from bayesfit._errors import DataError, listing, show
from bayesfit._numeric import BoolArray, IntArray

MOST_COLUMNS_LISTED = 30
"""How many column names a message shows: more than usual, as the user must find one among them."""
_SEPARATORS = frozenset(";\t|,")
"""A lone header with one of these in it is probably the whole first line of a CSV file."""
_READ_WITHOUT_NARWHALS = ("builtins", "numpy", "pandas", "scipy", "dask")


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
        """Whether any column goes by this name."""
        return name in self._exact or spelling(name) in self._by_spelling

    def find(self, name: Hashable) -> Hashable:
        """The header that `name` means, as the frame spells it. There must be exactly one."""
        if name in self._exact:
            return self._exact[name]
        alike = self._by_spelling.get(spelling(name), [])
        if len(alike) == 1:
            return alike[0]
        if alike:
            raise DataError(
                f"{show(name)} could be any of the columns {listing(alike)}. Spell it out."
            )
        columns = listing(self._names, MOST_COLUMNS_LISTED)
        message = f"There is no column {show(name)}. The columns are {columns}."
        if len(self._names) == 1 and _SEPARATORS.intersection(str(self._names[0])):
            message += " Was the file read with the wrong separator?"
        raise DataError(message)


@dataclass(frozen=True, eq=False)
class Frame:
    """Named columns that are in memory."""

    table: Any
    """A pandas DataFrame, a mapping of columns, or a narwhals DataFrame."""
    headers: Headers

    def __len__(self) -> int:
        if isinstance(self.table, Mapping):
            lengths = [len(column) for column in self.table.values() if _has_rows(column)]
            return max(lengths, default=0)
        return len(self.table)

    @property
    def index(self) -> pd.Index | None:
        """The rows' labels, which only pandas has."""
        return self.table.index if isinstance(self.table, pd.DataFrame) else None

    def column(self, name: Hashable) -> Any:
        """One column, in a form that pandas and NumPy can read."""
        header = self.headers.find(name)
        column = self.table[header]
        if isinstance(column, pd.DataFrame):
            raise DataError(f"Two columns are named {show(header)}. Rename one.")
        return as_column(column)

    def columns(self) -> dict[Hashable, Any]:
        """Every column, by its header."""
        return {header: self.column(header) for header in self.headers}

    def blank_rows(self, suspects: BoolArray) -> BoolArray:
        """Which of the suspect rows hold nothing at all, like the spare lines of a spreadsheet.

        In a frame of one column that cannot be told from a missing value, so no row is blank.
        """
        size = len(suspects)
        blank = np.zeros(size, bool)
        if len(list(self.headers)) < 2 or len(self) != size:
            return blank
        rows = np.flatnonzero(suspects)
        for column in self._unconverted_columns():
            if not len(rows):
                break
            if _has_rows(column) and len(column) == size:
                rows = rows[_are_blank(column, rows)]
        blank[rows] = True
        return blank

    def incomplete_rows(self, names: Iterable[Hashable]) -> BoolArray:
        """Which rows lack a value in any of these columns."""
        rows = np.arange(len(self))
        is_incomplete = np.zeros(len(rows), bool)
        for name in names:
            column = pd.Series(self.column(name))
            is_number = pd.api.types.is_numeric_dtype(column)
            is_incomplete |= column.isna().to_numpy() if is_number else _are_blank(column, rows)
        return is_incomplete

    def _unconverted_columns(self) -> Iterable[Any]:
        if isinstance(self.table, pd.DataFrame | Mapping):
            return (column for _, column in self.table.items())
        return self.table.iter_columns()


def _has_rows(column: Any) -> bool:
    """A mapping may hold single values, such as a note, beside its columns."""
    return hasattr(column, "__len__") and not isinstance(column, str)


def _are_blank(column: Any, rows: IntArray) -> BoolArray:
    """Whether each of these cells is missing, or is text with only spaces in it."""
    cells = _cells(column, rows)
    is_empty_text = cells.astype(str).str.strip() == ""
    return (cells.isna() | is_empty_text).to_numpy(bool)


def _cells(column: Any, rows: IntArray) -> pd.Series:
    """Some rows of a column of any type, without converting the others."""
    series = _through_narwhals(column)
    if series is not None:
        return pd.Series(series[rows.tolist()].to_list(), dtype=object)
    if isinstance(column, list | tuple):
        return pd.Series([column[row] for row in rows], dtype=object)
    if np.ndim(column) != 1:
        column = list(column)
    return pd.Series(column).iloc[rows]


def is_frame(value: Any) -> bool:
    """Whether it has named columns: any library's DataFrame, or a mapping."""
    if isinstance(value, Frame | Mapping):
        return not scipy.sparse.issparse(value)  # a matrix in DOK format is a dict
    return hasattr(value, "columns")


def is_dask(value: Any) -> bool:
    """Whether it is one of Dask's collections, found out without importing Dask."""
    return hasattr(value, "to_delayed")


def is_stream(data: Any) -> bool:
    """Whether `data=` is chunks of rows: an iterator, or a list of DataFrames."""
    if isinstance(data, list | tuple):
        return len(data) > 0 and hasattr(data[0], "columns")
    return isinstance(data, Iterator)


def as_frame(data: Any) -> Frame:
    """What the user passed as a frame. One that is lazy, or no frame at all, is refused."""
    if isinstance(data, Frame):
        return data
    if isinstance(data, pd.DataFrame | Mapping):
        return Frame(data, Headers(data))
    table = _through_narwhals(data)
    if table is None or _is_series(table):
        library = _library_of(data).replace("builtins", "Python")
        raise DataError(
            f"A {library} {type(data).__name__} cannot be read here. Pass a pandas, Polars or "
            "PyArrow frame that is in memory, or a dict of columns. To fit, update or tune, "
            "data= also takes a Dask DataFrame or an iterator of frames."
        )
    return Frame(table, Headers(table.columns))


def as_column(raw: Any) -> Any:
    """A Series of another library, as pandas would hold it. Anything else stays as it is."""
    series = _through_narwhals(raw)
    if series is None or not _is_series(series):
        return raw
    return _as_pandas_array(series)


def _as_pandas_array(series: Any) -> Any:
    """A narwhals Series as a NumPy array, or as one of pandas' arrays if NumPy would lose facts.

    Those are the levels of a categorical, a time zone, and the last digits of large integers,
    which a missing value would turn into floats.
    """
    import narwhals.stable.v1 as narwhals

    dtype = series.dtype
    if dtype == narwhals.Categorical:
        if series.implementation.is_pyarrow():
            return series.to_native().to_pandas().array
        # Polars lists other columns' labels among the levels, so find them afresh.
        return pd.Categorical(series.to_numpy())
    if dtype == narwhals.Enum:
        levels = series.to_native().dtype.categories.to_list()
        return pd.Categorical(series.to_numpy(), levels, ordered=True)
    if dtype.is_integer() and series.null_count():
        integers = series.fill_null(0).to_numpy()
        return pd.arrays.IntegerArray(integers, mask=series.is_null().to_numpy())
    if dtype == narwhals.Datetime and dtype.time_zone:
        in_utc = pd.to_datetime(series.to_numpy(), utc=True)
        return in_utc.tz_convert(dtype.time_zone).array
    return series.to_numpy()


def _library_of(value: Any) -> str:
    return type(value).__module__.partition(".")[0]


def _is_series(wrapped: Any) -> bool:
    """Whether an object of narwhals is a Series, and not a frame."""
    import narwhals

    return isinstance(wrapped, narwhals.Series)


def _through_narwhals(value: Any) -> Any:
    """A frame or Series of Polars, PyArrow and their like as one of narwhals, or else None."""
    library = _library_of(value)
    if library == "narwhals":
        return value
    if library in _READ_WITHOUT_NARWHALS:
        return None
    import narwhals.stable.v1 as narwhals

    if library == "pyarrow":
        value = _in_chunks(value)
    try:
        wrapped = narwhals.from_native(value, eager_only=True, allow_series=True, pass_through=True)
    except ValueError as error:
        raise DataError(f"The frame cannot be read: {error}") from error
    return None if wrapped is value else wrapped


def _in_chunks(value: Any) -> Any:
    """PyArrow's RecordBatch as a Table and its Array as a ChunkedArray, which narwhals reads."""
    import pyarrow

    if isinstance(value, pyarrow.RecordBatch):
        return pyarrow.table(value)
    if isinstance(value, pyarrow.Array):
        return pyarrow.chunked_array([value])
    return value
