"""What bayesfit raises, warns of and notes."""

from collections.abc import Iterable
from importlib import import_module
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

MAX_CELLS = 500_000_000
"""The most numbers, 4 GB of them, in a dense array that is larger than the user's input."""
SOLVER_COPIES = 8
"""Arrays as large as a regression's reduced design that its MLE and posterior take."""
TABLE_COPIES = 4
"""Arrays as large as a table, such as of counts, that making it takes."""


class DataError(ValueError):
    """The data is impossible or ambiguous. The message names the column, row and value."""


class ModelError(ValueError):
    """The likelihood, prior and solver do not make a model, or it cannot give what was asked."""


class FitWarning(UserWarning):
    """A MAP or posterior is missing or unconverged, or labels look like typing slips."""


class Note(NamedTuple):
    """Something to know about a fit: a stable `code` for programs and a `message` for people."""

    code: str
    message: str


def show(value: object) -> str:
    """A value as its user would type it."""
    if isinstance(value, tuple):
        return f"({', '.join(map(show, value))})"
    if isinstance(value, np.number | np.bool_ | np.str_):
        value = value.item()
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        value = int(value)
    text = repr(value)
    return text if len(text) <= 80 else text[:77] + "..."


def listing(values: Iterable[object], most: int = 8) -> str:
    """The first few values, for a message."""
    shown = [show(value) for value in islice(values, most + 1)]
    return ", ".join(shown[:most]) + (", ..." if len(shown) > most else "")


def check_size(cells: float, what: str, way_out: str) -> None:
    """Refuse an array of more than `MAX_CELLS` numbers before it is allocated."""
    if cells > MAX_CELLS:
        raise ModelError(
            f"{what} would take {cells * 8e-9:,.1f} GB, over the limit of "
            f"{MAX_CELLS * 8e-9:.0f} GB. {way_out}"
        )


def real(value: Any, what: str, positive: bool) -> Any:
    """An argument as an array of finite floats."""
    if type(value) in (int, float) and (0 if positive else -1e300) < value < 1e300:
        return np.array(float(value))
    try:
        array = np.array(None if isinstance(value, str) else value, dtype=float)
    except (TypeError, ValueError):
        raise ModelError(f"{what} must be numeric, not {show(value)}.") from None
    wrong = ~(np.isfinite(array) & (array > 0 if positive else True))
    if wrong.any():
        given = array[wrong][0] if array.ndim else value
        raise ModelError(
            f"{what} must be a finite number{' above 0' * positive}, not {show(given)}."
        )
    return array


def optional(module: str, extra: str) -> Any:
    """Import what an extra provides, or say how to install it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        package = {"sklearn": "scikit-learn"}.get(module, module)
        raise ImportError(
            f"This needs {package}. Run `python -m pip install {package}`, or in bayesfit's "
            f'folder `python -m pip install ".[{extra}]"`.'
        ) from error
