"""What a part of a formula comes to: a constant, a Series with a value for each row, or these."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayesfit._data.column import Column
from bayesfit._errors import show
from bayesfit._numeric import Array


@dataclass(frozen=True, eq=False)
class Basis:
    """Several columns, as from a spline."""

    values: Array
    labels: tuple[Hashable, ...]
    spans_intercept: bool = False
    """Whether the columns sum to one."""


@dataclass(frozen=True, eq=False)
class Category:
    """Labels, with the options of C()."""

    values: pd.Series
    contrasts: Any = None
    levels: Sequence[Hashable] | None = None
    spans_intercept: bool = True


def is_by_row(value: Any) -> bool:
    return isinstance(value, pd.Series | Basis | Category)


def is_text(value: Any) -> bool:
    """Whether it is text or a category, and no number."""
    if isinstance(value, pd.Series):
        return value.dtype.kind not in "biuf"
    return isinstance(value, str | Category)


def as_series(column: Column) -> pd.Series:
    """A column that was read, as a formula computes with it."""
    levels = column.levels
    if levels is None:
        return pd.Series(column.values, copy=False)
    if isinstance(levels, pd.CategoricalIndex):
        return pd.Series(pd.Categorical.from_codes(column.values, levels.tolist(), levels.ordered))
    return pd.Series(levels.take(column.values))


def undeclared(series: pd.Series) -> pd.Series:
    """A categorical as its plain values."""
    if isinstance(series.dtype, pd.CategoricalDtype):
        return series.astype(series.cat.categories.dtype)
    return series


def as_numbers(value: Any) -> Any:
    """An operand of arithmetic. True and false become 1 and 0, so that + counts them."""
    if isinstance(value, pd.Series) and value.empty:
        return pd.Series([], dtype=float)
    if is_text(value):
        example = value if isinstance(value, str) else _first(value)
        raise TypeError(f"arithmetic needs numbers, not labels such as {show(example)}.")
    return value.astype(float) if isinstance(value, pd.Series) else value


def as_flags(value: Any) -> pd.Series:
    """An operand of &, | or ~."""
    series = undeclared(value) if isinstance(value, pd.Series) else None
    if series is None or not series.isin([0, 1, False, True]).all():
        raise TypeError(
            "&, | and ~ join conditions, or columns of true and false. Put each comparison in "
            "brackets, as in (a > 1) & (b > 2)."
        )
    return series.astype(bool)


def _first(value: pd.Series | Category) -> Any:
    return next(iter(value.values if isinstance(value, Category) else value), "")


def require_single(value: Any) -> None:
    """Beside a column, a list of constants would be paired with the rows by position."""
    if not is_by_row(value) and (np.ndim(value) or isinstance(value, dict)):
        raise TypeError("a list cannot be paired with the rows. Put it in the data as a column.")


def apply(function: Callable[..., Any], operands: Sequence[Any]) -> Any:
    """A function of arrays, applied row by row to columns, bases and single values."""
    if not any(map(is_by_row, operands)):
        return function(*operands)
    wide = any(isinstance(operand, Basis) for operand in operands)
    arrays = []
    for operand in operands:
        require_single(operand)
        if isinstance(operand, pd.Series):
            arrays.append(operand.to_numpy()[:, None] if wide else operand.to_numpy())
        else:
            arrays.append(operand.values if isinstance(operand, Basis | Category) else operand)
    result = np.asarray(function(*arrays))
    return Basis(result, tuple(range(result.shape[1]))) if wide else pd.Series(result)
