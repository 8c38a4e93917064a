"""The types that a factor is computed with.

Each part of an expression comes to one of four things:

    a constant   the same for all rows      2, 'a', [1, 2], Treatment('a')
    a Series     one value a row            x, log(x), g == 'a'
    a Basis      several numbers a row      bs(x, df=4)
    a Category   one label a row            C(g, Sum)

The last three are *by row*. The functions here tell them apart and convert between them, and
`apply` runs a NumPy function on any mix of them.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from bayesfit._data.column import Column
from bayesfit._errors import show
from bayesfit._numeric import FloatArray

Value: TypeAlias = Any
"""One of the four. A constant is whatever the user wrote, so no narrower type would be true."""

NUMERIC_KINDS = "biuf"
"""The `dtype.kind` of booleans, signed and unsigned integers, and floats."""


@dataclass(frozen=True, eq=False)
class Basis:
    """Several columns of numbers, as from a spline or a polynomial."""

    values: FloatArray
    """Rows by columns."""
    labels: tuple[Hashable, ...]
    """One for each column: the 1 of `bs(x)[1]`."""
    spans_intercept: bool = False
    """Whether the columns sum to one."""


@dataclass(frozen=True, eq=False)
class Category:
    """A label for each row, with the options of `C()`."""

    values: pd.Series
    contrasts: Any = None
    """As the user gave them: a contrast of formulaic's, a matrix, or None for `Treatment`."""
    levels: Sequence[Hashable] | None = None
    """The levels in order, if the user listed them."""
    spans_intercept: bool = True
    """If false, every level keeps its column even beside an intercept."""


def is_by_row(value: Value) -> bool:
    """Whether it has an entry for each row, unlike a constant."""
    return isinstance(value, pd.Series | Basis | Category)


def is_text(value: Value) -> bool:
    """Whether it is a string or holds labels, as opposed to numbers."""
    if isinstance(value, pd.Series):
        return value.dtype.kind not in NUMERIC_KINDS
    return isinstance(value, str | Category)


def is_ordered(labels: pd.Series | pd.Index) -> bool:
    """Whether the labels are those of an ordered categorical."""
    return isinstance(labels.dtype, pd.CategoricalDtype) and bool(labels.dtype.ordered)


def as_series(column: Column) -> pd.Series:
    """A column of the data as a Series, with its labels in place of its codes."""
    levels = column.levels
    if levels is None:
        return pd.Series(column.values, copy=False)
    if isinstance(levels, pd.CategoricalIndex):
        return pd.Series(pd.Categorical.from_codes(column.values, levels.tolist(), levels.ordered))
    return pd.Series(levels.take(column.values))


def as_plain(series: pd.Series) -> pd.Series:
    """A categorical as its plain values, without levels or order. Any other Series as it is."""
    if isinstance(series.dtype, pd.CategoricalDtype):
        return series.astype(series.cat.categories.dtype)
    return series


def as_numbers(value: Value) -> Value:
    """An operand of arithmetic. True and false become 1 and 0, so that + counts them."""
    if isinstance(value, pd.Series) and value.empty:  # whatever its type, it holds no label
        return pd.Series([], dtype=float)
    if is_text(value):
        raise TypeError(f"arithmetic needs numbers, not labels such as {show(_example(value))}.")
    if isinstance(value, pd.Series):
        return value.astype(float)
    return value


def as_flags(value: Value) -> pd.Series:
    """An operand of &, | or ~: a column of true and false, or of 1 and 0."""
    if isinstance(value, pd.Series):
        series = as_plain(value)
        if series.isin([0, 1, False, True]).all():
            return series.astype(bool)
    raise TypeError(
        "&, | and ~ join conditions, or columns of true and false. Put each comparison in "
        "brackets, as in (a > 1) & (b > 2)."
    )


def refuse_list(value: Value) -> None:
    """Refuse a list of constants beside a column, where it would be matched to rows by position."""
    if not is_by_row(value) and (np.ndim(value) or isinstance(value, dict)):
        raise TypeError("a list cannot be paired with the rows. Put it in the data as a column.")


def apply(function: Callable[..., Any], operands: Sequence[Value]) -> Value:
    """Apply an elementwise function of arrays.

    The result is a Basis if any operand is one, a constant if all are, and otherwise a Series.
    """
    if not any(map(is_by_row, operands)):
        return function(*operands)
    has_basis = any(isinstance(operand, Basis) for operand in operands)
    arrays = [_broadcastable(operand, has_basis) for operand in operands]
    result = np.asarray(function(*arrays))
    if has_basis:
        return Basis(result, labels=tuple(range(result.shape[1])))
    return pd.Series(result)


def _broadcastable(operand: Value, beside_basis: bool) -> Any:
    """The operand as NumPy takes it. Beside a Basis, a Series meets each of its columns."""
    match operand:
        case pd.Series() if beside_basis:
            return operand.to_numpy()[:, None]
        case pd.Series():
            return operand.to_numpy()
        case Basis() | Category():
            return operand.values
    refuse_list(operand)
    return operand


def _example(text: str | pd.Series | Category) -> Hashable:
    """One label to show in a message."""
    if isinstance(text, str):
        return text
    labels = text.values if isinstance(text, Category) else text
    return next(iter(labels), "")
