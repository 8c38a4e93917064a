"""Showing and comparing the arguments that define a distribution."""

from typing import Any

import numpy as np
import pandas as pd

from bayesfit._errors import show

MAX_SHOWN_VALUES = 6
"""A repr lists up to this many values of an argument, which fit on a line, and counts more."""


def are_equal(first: Any, second: Any) -> bool:
    """Whether two arguments have the same values, and the same labels if they have any."""
    if isinstance(first, pd.Series | pd.DataFrame):
        return first.equals(second)
    return np.array_equal(first, second)


def brief(value: Any) -> str:
    """A number, a Series or a matrix, short enough for a repr."""
    if np.ndim(value) == 0:
        return f"{value:.6g}"
    if np.ndim(value) > 1:
        rows, columns = value.shape[:2]
        return f"<{rows} x {columns} matrix>"
    if len(value) > MAX_SHOWN_VALUES:
        return f"<{len(value):,} values>"
    if isinstance(value.index, pd.RangeIndex):
        return "[" + ", ".join(map(brief, value)) + "]"
    entries = [f"{show(label)}: {brief(number)}" for label, number in value.items()]
    return "{" + ", ".join(entries) + "}"
