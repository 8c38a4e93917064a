"""One input, converted to numbers or labels, that can say which of its rows is wrong."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from bayesfit._errors import DataError, show
from bayesfit._numeric import Array, slices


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

    def gaps(self, problem: str | None) -> Array | None:
        """Which rows lack a value, if any do. An infinite value is refused at once."""
        if self.levels is not None:
            return self.values < 0 if self.values.size and self.values.min() < 0 else None
        values = self.values
        if isinstance(values, SideBySide):
            total = sum(column.sum(dtype=float) for column in values.columns)
        else:
            total = values.sum() if values.ndim == 1 else (values @ _ones(values)).sum()
        if np.isfinite(total):
            return None
        rows = np.zeros(values.shape[0], bool)
        for part in slices(len(rows), 2**20 / np.prod(values.shape[1:])):
            block = dense(values[part]).reshape(part.stop - part.start, -1)
            wrong = np.isinf(block) if problem is None else ~np.isfinite(block)
            for row, column in np.argwhere(wrong)[:1]:
                infinite = np.isinf(block[row, column])
                why = "values must be finite. Mend or remove that row." if infinite else problem
                self.refuse(part.start + row, str(why), column)
            rows[part] = np.isnan(block).any(1)
        return rows

    def subset(self, place: Place, keep: Array) -> "Column":
        return replace(self, values=self.values[keep], place=place)


def _ones(matrix: Any) -> Array:
    return np.ones(matrix.shape[1], matrix.dtype)


def is_sparse(values: Any) -> bool:
    return hasattr(values, "tocsr")


def dense(values: Any) -> Array:
    return values.toarray() if is_sparse(values) else values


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


def numbers(raw: Any, name: Hashable, place: Place, widen: bool = True) -> Column:
    """One column as float64. Unless `widen`, a narrower NumPy type is left for its reader."""
    values = one_axis(as_array(raw, name), name)
    if values.dtype.kind in "biuf":
        return Column(name, values.astype(float, copy=False) if widen else values, place)
    as_given = Column(name, values, place)
    if values.dtype.kind != "O":
        what = "dates and durations" if values.dtype.kind in "mM" else "complex numbers"
        advice = f"{what} must first be turned into plain numbers, in units of your choice."
        as_given.require(np.zeros(len(values), bool), advice)
    try:
        return Column(name, np.where(pd.isna(values), np.nan, values).astype(float), place)
    except (TypeError, ValueError, OverflowError):
        cells = [_number(value) for value in values]
    advice = "it is not a number. Mend it, or use C() in a formula if it is a category."
    as_given.require(np.array([cell is not None for cell in cells]), advice)
    return Column(name, np.array(cells), place)


def _number(value: Any) -> float | None:
    try:
        blank = not value.strip() if isinstance(value, str) else pd.isna(value)
        return np.nan if blank else float(value)
    except (TypeError, ValueError, OverflowError):
        return None


def table(raw: Any, name: Hashable, place: Place) -> Column:
    """Several numeric columns as a matrix, uncopied where they already are one."""
    if is_sparse(raw):
        return Column(name, raw.tocsr().astype(float, copy=False), place)
    if isinstance(raw, pd.Series) and raw.name is not None:
        raw = {raw.name: raw}
    headers = tuple(raw) if isinstance(raw, dict | pd.DataFrame) else None
    if headers is None:
        values = as_array(raw, name)
        values = values[:, None] if values.ndim == 1 else values
        if values.ndim != 2:
            raise DataError(f"{show(name)} must be rows by columns, but has shape {values.shape}.")
        if values.dtype.kind in "biuf":
            return Column(name, values, place)
        raw = {f"x{j}": column for j, column in enumerate(values.T)}
    columns = [numbers(column, header, place, widen=False).values for header, column in raw.items()]
    return Column(
        name, SideBySide(columns) if columns else np.empty((len(raw), 0)), place, None, headers
    )
