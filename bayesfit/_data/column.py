"""One input, converted to numbers or labels, that can say which of its rows is wrong."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any, NoReturn

import numpy as np
import pandas as pd
import scipy
from numpy.typing import NDArray

from bayesfit._data import text
from bayesfit._data.matrices import BLOCK_CELLS, first_tiny_column, sum_of_squares
from bayesfit._errors import DataError, show
from bayesfit._numeric import BoolArray, FloatArray, IntArray, slices

LARGEST = 1e70
"""The limit on a value's size. The variance of a variance is a fourth power of the data, and
floats overflow near 1e308."""
SMALLEST = 1e-70
"""The size that some value of a column must reach, for its fourth power not to underflow."""
NUMERIC_KINDS = "biuf"
"""NumPy's `dtype.kind` of booleans, signed and unsigned integers, and floats."""

_RESCALE = "Change the column's units."
_NOT_A_NUMBER = "it is not a number. Mend it, or use C() in a formula if it is a category."
_LEADING_ZERO = (
    "a leading zero marks a code. If it is a category, use C() in a formula; if it is a number, "
    "convert it with astype(float)."
)


@dataclass(frozen=True, eq=False)
class Place:
    """Where a batch's rows stand in the user's input, so that a message can point to one."""

    index: pd.Index | None = None
    """The input's pandas index, if it has one."""
    start: int = 0
    """How many rows came in earlier chunks."""
    kept: IntArray | None = None
    """Each row's position in the input, if some rows were left out or repeated."""

    def describe(self, row: int) -> str:
        """Such as "row 3", or "row 3 (index 'ann')" where the index says something else."""
        position = int(row if self.kept is None else self.kept[row])
        number = self.start + position
        label = None if self.index is None else self.index[position]
        if label is None or str(label) == str(number):
            return f"row {number}"
        return f"row {number} (index {show(label)})"


@dataclass(eq=False)
class Column:
    """One input, such as y, with checks whose errors name the column, the row and the value.

    Attributes
    ----------
    name
        What messages call the input.
    values
        One entry for each row. Numbers and binary outcomes are a float64 array, and labels are
        integer codes into `levels`. A table, such as X, has two axes and may be stored in other
        ways: `values[:]` gives an array, or a sparse matrix if the user passed one.

        Rows with a missing value are dropped or refused before a likelihood sees them. The array
        may be the user's own, so never change it, and copy it to keep it.
    levels
        The distinct labels, or None for numbers.
    headers
        The names of a table's columns, if they came with names.

    Examples
    --------
    >>> y = Column("visits", np.array([2.0, 0.0, 5.0]), Place())
    >>> y.values
    array([2., 0., 5.])
    """

    name: Hashable
    values: Any
    """Until incomplete rows are dealt with, a missing number is NaN and a missing label is -1."""
    place: Place
    levels: pd.Index | None = None
    headers: tuple[Hashable, ...] | None = None
    success: Hashable | None = None
    """For outcomes, the label that was taken for 1 without being named, such as "yes"."""
    failures: tuple[Hashable, ...] = ()
    """For outcomes, the label that was taken for 0, if a second would make them ambiguous."""
    has_slots: bool = False
    """Whether `levels` is a range of integers, of which the rows may use only some."""
    is_complete: bool = False
    """Whether every value is already known to be there, and of a usual size."""

    def require(self, holds: BoolArray, problem: str) -> None:
        """Check a condition on every value, and report the first value that breaks it.

        Parameters
        ----------
        holds
            A boolean array with the shape of `values`: True where the value is acceptable.
        problem
            The end of the message: the rule that was broken, in lower case and with a full stop.

        Raises
        ------
        DataError
            If `holds` is False anywhere. The row is numbered as in the user's input.

        Examples
        --------
        >>> y = Column("hours", np.array([2.5, -1.0, 4.0]), Place())
        >>> y.require(y.values > 0, "a duration must be positive.")
        Traceback (most recent call last):
        bayesfit._errors.DataError: Column 'hours' has -1 in row 1: a duration must be positive.
        """
        if not holds.all():
            row, *column = np.argwhere(~holds)[0]
            self.refuse(row, problem, *column)

    def counts(self, what: str, least: int = 0) -> FloatArray:
        """The values, checked to be whole numbers.

        Parameters
        ----------
        what
            What one value is, as the subject of a sentence, such as "a count of events".
        least
            The smallest count that is allowed.

        Returns
        -------
        numpy.ndarray
            The values, not converted to integers and perhaps not copied.

        Raises
        ------
        DataError
            If a value has a fractional part or is below `least`.

        Examples
        --------
        >>> Column("y", np.array([2.0, 0.0]), Place()).counts("a count")
        array([2., 0.])
        >>> Column("y", np.array([2.0, 0.5]), Place()).counts("a count")
        Traceback (most recent call last):
        bayesfit._errors.DataError: Column 'y' has 0.5 in row 1: a count must be a whole number...
        """
        values = self.values[:]
        is_count = (values >= least) & (values == np.floor(values))
        self.require(is_count, f"{what} must be a whole number, {least} or more.")
        return values

    def refuse(self, row: int, problem: str, column: int = 0) -> NoReturn:
        """Raise a DataError about the value in this row and, for a table, this column."""
        name = self.name
        value = dense(self.values[row : row + 1])[0]
        if np.ndim(value):
            name = self.headers[column] if self.headers else f"x{column}"
            value = value[column]
        if self.levels is not None:
            value = self.levels[value] if value >= 0 else np.nan
        raise DataError(
            f"Column {show(name)} has {show(value)} in {self.place.describe(row)}: {problem}"
        )

    def gaps(self, problem: str | None, limit: float = LARGEST) -> BoolArray | None:
        """Which rows lack a value, or None if no row does.

        If a `problem` is given, a missing value is refused with that message. A number that is
        infinite or larger than `limit` is always refused.
        """
        if self.is_complete:
            return None
        if self.levels is not None:
            return self._missing_labels(problem)
        if sum_of_squares(self.values) < limit**2:  # false if any value is NaN
            return None
        return self._missing_numbers(problem, limit)

    def _missing_labels(self, problem: str | None) -> BoolArray | None:
        codes = self.values
        if problem is not None:
            self.require(codes >= 0, problem)
        if codes.size and codes.min() < 0:
            return codes < 0
        return None

    def _missing_numbers(self, problem: str | None, limit: float) -> BoolArray | None:
        size = self.values.shape[0]
        width = np.prod(self.values.shape[1:])
        incomplete = np.zeros(size, bool)
        for rows in slices(size, BLOCK_CELLS / width):
            block = dense(self.values[rows]).reshape(rows.stop - rows.start, -1).astype(float)
            missing = np.isnan(block)
            wrong = np.isinf(block) | (abs(block) > limit)
            if problem is not None:
                wrong |= missing
            if wrong.any():
                row, column = np.argwhere(wrong)[0]
                reason = problem if missing[row, column] else _too_large(block[row, column])
                self.refuse(rows.start + row, str(reason), column)
            incomplete[rows] = missing.any(axis=1)
        return incomplete if incomplete.any() else None

    def require_size(self) -> None:
        """Refuse a column that is not all zeros, but has no value as large as `SMALLEST`."""
        values = self.values
        size = values.shape[0]
        if self.levels is not None or size == 0:
            return
        if values.ndim == 1 and abs(values[0]) >= SMALLEST:
            return
        column = first_tiny_column(values, SMALLEST)
        if column is None:
            return
        tiny_values = dense(values[:]).reshape(size, -1)[:, column]
        row_of_largest = int(abs(tiny_values).argmax())
        problem = f"no value of it reaches {SMALLEST:g} in size, which is the limit. {_RESCALE}"
        self.refuse(row_of_largest, problem, column)

    def subset(self, place: Place, keep: BoolArray | IntArray) -> "Column":
        """The rows that `keep` selects, which stand at `place` in the user's input."""
        return replace(self, values=self.values[keep], place=place)


def _too_large(value: float) -> str:
    if np.isinf(value):
        return "values must be finite. Mend or remove that row."
    return f"the limit on a value's size is {LARGEST:g}. {_RESCALE}"


def dense(values: Any) -> NDArray[Any]:
    """A sparse matrix as an array. An array stays as it is."""
    return values.toarray() if scipy.sparse.issparse(values) else values


def as_array(raw: Any, name: Hashable) -> NDArray[Any]:
    """Any array-like as an array. Text is held as objects, and a masked entry becomes None."""
    if isinstance(raw, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(raw), np.array(None), raw.data)
    try:
        values = np.asarray(raw)
    except ValueError:
        raise DataError(f"The rows of {show(name)} differ in length.") from None
    if values.dtype.kind in "UST":
        # NumPy has turned any numbers among the text into text, so start again from the input.
        return np.asarray(raw, dtype=object)
    return values


def one_axis(values: NDArray[Any], name: Hashable) -> NDArray[Any]:
    """A vector, or a matrix with a single column, as a vector. Other shapes are refused."""
    if values.ndim == 1:
        return values
    if values.ndim == 2 and values.shape[1] == 1:
        return values[:, 0]
    raise DataError(f"{show(name)} must be one column of values, but has shape {values.shape}.")


def numbers(raw: Any, name: Hashable, place: Place, predictor: bool = False) -> Column:
    """One column as float64, with NaN for a missing value. Text such as "1.5" is parsed.

    A `predictor` that is read for the first time could be meant as a category, so text with a
    leading zero, such as the postcode "02134", is refused there.
    """
    values = one_axis(as_array(raw, name), name)
    if values.dtype.kind in NUMERIC_KINDS:
        return Column(name, values.astype(float, copy=False), place)

    given = Column(name, values, place)
    if values.dtype.kind != "O":
        what = "dates and durations" if values.dtype.kind in "mM" else "complex numbers"
        advice = f"{what} must first be turned into plain numbers, in units of your choice."
        given.require(np.zeros(len(values), bool), advice)
    if pd.api.types.infer_dtype(values) in ("floating", "mixed-integer-float", "boolean"):
        with_nan = np.where(pd.isna(values), np.nan, values)
        return Column(name, with_nan.astype(float), place)
    return Column(name, _parse_objects(given, predictor), place)


def _parse_objects(given: Column, predictor: bool) -> FloatArray:
    """Python objects as floats. Each distinct one is parsed once."""
    try:
        codes, distinct = pd.factorize(given.values)
    except TypeError:  # a list or a dict in a cell
        is_hashable = [isinstance(value, Hashable) for value in given.values]
        given.require(np.array(is_hashable), _NOT_A_NUMBER)
        raise

    # A missing value has the code -1, which picks the extra entry at the end of each list.
    parsed = [*map(_as_float, distinct), np.nan]
    is_number = np.array([number is not None for number in parsed])
    given.require(is_number[codes], _NOT_A_NUMBER)
    if predictor:
        is_code = [isinstance(value, str) and text.is_code(value) for value in distinct]
        given.require(~np.array([*is_code, False])[codes], _LEADING_ZERO)
    return np.array(parsed)[codes]


def _as_float(value: Any) -> float | None:
    """The number that a cell holds: NaN if it is blank, and None if it is no number."""
    if isinstance(value, str):
        return text.as_number(value) if value.strip() else np.nan
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        return None
