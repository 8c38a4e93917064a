"""One input, converted to numbers or labels, that can say which of its rows is wrong."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NoReturn

import numpy as np
import pandas as pd
from scipy import sparse

from bayesfit._data import text
from bayesfit._errors import DataError, show
from bayesfit._numeric import Array, slices

LARGEST, SMALLEST = 1e70, 1e-70
"""The variance of a variance is a fourth power, and floats end near 1e308 and 1e-308."""
BLOCK_CELLS = 2**20
_RESCALE = "Change the column's units."


@dataclass(frozen=True, eq=False)
class Place:
    """Where a batch's rows stand in the user's input."""

    index: pd.Index | None = None
    start: int = 0
    kept: Array | None = None

    def describe(self, row: int) -> str:
        row = int(row if self.kept is None else self.kept[row])
        label = None if self.index is None else self.index[row]
        plain = label is None or str(label) == str(self.start + row)
        return f"row {self.start + row}" + ("" if plain else f" (index {show(label)})")


@dataclass(frozen=True, eq=False)
class SideBySide:
    """A frame's columns as a matrix, stacked only for the rows that are asked for."""

    columns: Sequence[Array]
    ndim = 2

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.columns[0]), len(self.columns)

    def __getitem__(self, rows: Any) -> Array:
        return np.moveaxis(np.array([column[rows] for column in self.columns], float), 0, -1)


@dataclass(frozen=True, eq=False)
class Column:
    """Numbers with NaN for a gap, or codes into `levels` with -1 for a gap.

    A table has two axes, and `headers` if its columns came with names.
    """

    name: Hashable
    values: Any
    place: Place
    levels: pd.Index | None = None
    headers: tuple[Hashable, ...] | None = None
    success: Hashable | None = None
    """For outcomes, the label that was taken for 1, unless that is plain."""
    failures: tuple[Hashable, ...] = ()
    """For outcomes, the failure's label where another one would make them ambiguous."""

    def refuse(self, row: int, problem: str, column: int = 0) -> NoReturn:
        name, value = self.name, dense(self.values[row : row + 1])[0]
        if np.ndim(value):
            name, value = self.headers[column] if self.headers else f"x{column}", value[column]
        if self.levels is not None:
            value = self.levels[value] if value >= 0 else np.nan
        raise DataError(
            f"Column {show(name)} has {show(value)} in {self.place.describe(row)}: {problem}"
        )

    def require(self, holds: Array, problem: str) -> None:
        """Raise a DataError about the first cell in which `holds` is false."""
        if not holds.all():
            row, *column = np.argwhere(~holds)[0]
            self.refuse(row, problem, *column)

    def counts(self, what: str, least: int = 0) -> Array:
        """The values, checked to be whole numbers from `least` up."""
        values = self.values[:]
        whole = (values >= least) & (values == np.floor(values))
        self.require(whole, f"{what} must be a whole number, {least} or more.")
        return values

    def gaps(self, problem: str | None, limit: float = LARGEST) -> Array | None:
        """Which rows lack a value, if any do. One that is infinite or past `limit` is refused.

        So is a gap, if there is a `problem` to say of it.
        """
        if self.levels is not None:
            if problem is not None:
                self.require(self.values >= 0, problem)
            return self.values < 0 if self.values.size and self.values.min() < 0 else None
        if _sum_of_squares(self.values) < limit**2:  # false if any is NaN
            return None
        rows = np.zeros(self.values.shape[0], bool)
        for part in slices(len(rows), BLOCK_CELLS / np.prod(self.values.shape[1:])):
            block = dense(self.values[part]).reshape(part.stop - part.start, -1).astype(float)
            missing, too_large = np.isnan(block), np.isinf(block) | (abs(block) > limit)
            wrong = too_large if problem is None else too_large | missing
            if wrong.any():
                row, column = np.argwhere(wrong)[0]
                why = problem if missing[row, column] else _too_large(block[row, column])
                self.refuse(part.start + row, str(why), column)
            rows[part] = missing.any(1)
        return rows if rows.any() else None

    def require_size(self) -> None:
        """Refuse a column that is not all zeros, but whose squares would underflow."""
        values = self.values
        if self.levels is not None or not values.shape[0]:
            return
        if values.ndim == 1 and abs(values[0]) >= SMALLEST:
            return
        if sparse.issparse(values):
            tiny = (values.data != 0) & (abs(values.data) < SMALLEST)
            largest = abs(values).max(0).toarray().ravel() if tiny.any() else np.zeros(0)
        else:
            largest = _largest_so_far(values)
        if (found := np.flatnonzero((largest > 0) & (largest < SMALLEST))).size:
            column = int(found[0])
            own = dense(values[:]).reshape(values.shape[0], -1)[:, column]
            problem = f"no value of it reaches {SMALLEST:g} in size, which is the limit. {_RESCALE}"
            self.refuse(int(abs(own).argmax()), problem, column)

    def subset(self, place: Place, keep: Array) -> "Column":
        return replace(self, values=self.values[keep], place=place)


def _too_large(value: float) -> str:
    if np.isinf(value):
        return "values must be finite. Mend or remove that row."
    return f"the limit on a value's size is {LARGEST:g}. {_RESCALE}"


def _sum_of_squares(values: Any) -> float:
    """In one quick pass. It is not finite if a value is not."""
    if isinstance(values, SideBySide):
        return sum(map(_sum_of_squares, values.columns))
    cells = values if isinstance(values, np.ndarray) else values.data
    if cells.dtype.kind != "f":
        return 0.0
    if cells.ndim == 2 and not cells.flags.forc:  # flattening would copy it
        return float(np.einsum("ij,ij->", cells, cells))
    flat = cells if cells.ndim == 1 else cells.ravel("K")
    return float(flat @ flat)


def _largest_so_far(values: Any) -> Array:
    """Each column's largest size, read only as far as it takes to find one of ordinary size."""
    if isinstance(values, SideBySide):
        return np.concatenate([_largest_so_far(column) for column in values.columns])
    table = values.reshape(len(values), -1)
    largest = abs(table[0].astype(float))
    start = 1
    while start < len(table) and (open_ := np.flatnonzero(largest < SMALLEST)).size:
        stop = start + min(8 * start, 1 + BLOCK_CELLS // len(open_))
        block = abs(table[start:stop, open_].astype(float))
        largest[open_], start = np.maximum(largest[open_], block.max(0)), stop
    return largest


def dense(values: Any) -> Array:
    return values.toarray() if sparse.issparse(values) else values


def as_array(raw: Any, name: Hashable) -> Array:
    """Any array-like as an array, with a masked entry as a gap."""
    if isinstance(raw, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(raw), np.array(None), raw.data)
    try:
        values = np.asarray(raw)
    except ValueError:
        raise DataError(f"The rows of {show(name)} differ in length.") from None
    # NumPy turns a list that mixes text and numbers into text.
    return np.asarray(raw, dtype=object) if values.dtype.kind in "UST" else values


def one_axis(values: Array, name: Hashable) -> Array:
    if values.ndim == 1:
        return values
    if values.ndim == 2 and values.shape[1] == 1:
        return values[:, 0]
    raise DataError(f"{show(name)} must be one column of values, but has shape {values.shape}.")


def numbers(raw: Any, name: Hashable, place: Place, predictor: bool = False) -> Column:
    """One column as float64. A new `predictor` could be a category, so it may not hold codes."""
    values = one_axis(as_array(raw, name), name)
    if values.dtype.kind in "biuf":
        return Column(name, values.astype(float, copy=False), place)
    as_given = Column(name, values, place)
    if values.dtype.kind != "O":
        what = "dates and durations" if values.dtype.kind in "mM" else "complex numbers"
        advice = f"{what} must first be turned into plain numbers, in units of your choice."
        as_given.require(np.zeros(len(values), bool), advice)
    if pd.api.types.infer_dtype(values) in ("floating", "mixed-integer-float", "boolean"):
        return Column(name, np.where(pd.isna(values), np.nan, values).astype(float), place)
    not_a_number = "it is not a number. Mend it, or use C() in a formula if it is a category."
    try:
        codes, distinct = pd.factorize(values)
    except TypeError:  # a list or a dict in a cell
        as_given.require(np.array([isinstance(v, Hashable) for v in values]), not_a_number)
        raise
    cells = [*map(_number, distinct), np.nan]  # the code of a gap is -1
    as_given.require(np.array([cell is not None for cell in cells])[codes], not_a_number)
    if predictor:
        are_codes = np.array([*(isinstance(v, str) and text.is_code(v) for v in distinct), False])
        as_given.require(
            ~are_codes[codes],
            "a leading zero marks a code. If it is a category, use C() in a formula; if it is a "
            "number, convert it with astype(float).",
        )
    return Column(name, np.array(cells)[codes], place)


def _number(value: Any) -> float | None:
    if isinstance(value, str):
        return text.as_number(value) if value.strip() else np.nan
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        return None


def table(raw: Any, name: Hashable, place: Place, predictor: bool) -> Column:
    """Several numeric columns as a matrix, uncopied where they already are one."""
    if sparse.issparse(raw):
        return Column(name, raw.tocsr().astype(float, copy=False), place)
    headers = tuple(raw) if isinstance(raw, dict | pd.DataFrame) else None
    if headers is None:
        values = as_array(raw, name)
        values = values[:, None] if values.ndim == 1 else values
        if values.ndim != 2:
            raise DataError(f"{show(name)} must be rows by columns, but has shape {values.shape}.")
        if values.dtype.kind in "biuf":
            return Column(name, values, place)
        raw = {f"x{j}": column for j, column in enumerate(values.T)}
    columns = []
    for header, column in raw.items():
        values = one_axis(as_array(column, header), header)
        if values.dtype.kind not in "biuf":  # a narrow type is widened a block at a time, later
            values = numbers(values, header, place, predictor).values
        columns.append(values)
    return Column(
        name, SideBySide(columns) if columns else np.empty((len(raw), 0)), place, None, headers
    )
