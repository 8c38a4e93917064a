"""The errors, warnings and notes of bayesfit, and helpers for writing their messages."""

from collections.abc import Iterable
from importlib import import_module
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

MAX_CELLS = 500_000_000
"""The most numbers, 4 GB of them, in a dense array that is larger than the user's input."""
SOLVER_COPIES = 8
"""How many arrays the size of a regression's reduced design its MLE and posterior need."""
TABLE_COPIES = 4
"""How many arrays the size of a table, such as one of counts, it takes to make the table."""
GIGABYTES_PER_CELL = 8e-9
"""A float64 takes eight bytes."""
MAX_SHOWN_LENGTH = 80
"""A value in a message is cut to this many characters, about one line."""
MAX_SHOWN_WHOLE = 1e15
"""A whole float below this is shown as an integer. A larger one reads better as a float."""
SURELY_FINITE = 1e300
"""A Python number smaller than this converts to a finite float. A huge int would overflow."""

_PACKAGES = {"sklearn": "scikit-learn"}
"""The modules whose package goes by another name."""


class DataError(ValueError):
    """The data is impossible or ambiguous.

    Parameters
    ----------
    message
        Names the column, row and value at fault.

    Examples
    --------
    >>> import bayesfit as bf
    >>> try:
    ...     bf.fit(bf.likelihoods.Poisson(), bf.priors.Flat(), [3, -1])
    ... except bf.DataError as error:
    ...     print(error)
    Column 'y' has -1 in row 1: a count of events must be a whole number, 0 or more.
    """


class ModelError(ValueError):
    """The likelihood, prior and solver do not make a model, or it cannot give what was asked.

    Parameters
    ----------
    message
        Says what is wrong and, where there is one, what to do instead.

    Examples
    --------
    >>> import bayesfit as bf
    >>> try:
    ...     bf.priors.Beta(0, 1)
    ... except bf.ModelError as error:
    ...     print(error)
    Beta's a must be a finite number above 0, not 0.
    """


class FitWarning(UserWarning):
    """A MAP or posterior is missing or unconverged, counts vary too much, or labels look mistyped.

    Parameters
    ----------
    message
        Says what was found.

    Examples
    --------
    Turn the warning into an error:

    >>> import warnings
    >>> import bayesfit as bf
    >>> with warnings.catch_warnings(action="error", category=bf.FitWarning):
    ...     try:
    ...         bf.fit(bf.likelihoods.Poisson(), bf.priors.Flat(), [3, 1], by=["north", "North"])
    ...     except bf.FitWarning as warning:
    ...         print(warning)
    The labels 'North', 'north' differ only by case, spaces, punctuation or type, and are kept
    apart. If they mean the same, make them equal.
    """


class Note(NamedTuple):
    """Something to know about a fit, as listed in its `notes`.

    Parameters
    ----------
    code
        A stable name, for programs to test.
    message
        A sentence for people, whose wording may change.

    Examples
    --------
    >>> import bayesfit as bf
    >>> fit = bf.fit(bf.likelihoods.Poisson(), bf.priors.Flat(), [3, None, 5], missing="drop")
    >>> fit.notes[0]
    Note(code='dropped_rows', message='Dropped 1 row with a missing value.')
    >>> print(fit.notes[0])
    Note (dropped_rows): Dropped 1 row with a missing value.
    """

    code: str
    message: str

    def __str__(self) -> str:
        return f"Note ({self.code}): {self.message}"


def show(value: object) -> str:
    """A value as its user would type it: `np.float64(3.0)` is shown as 3."""
    if isinstance(value, tuple):
        items = ", ".join(map(show, value))
        return f"({items})"
    if isinstance(value, np.number | np.bool_ | np.str_):
        value = value.item()
    if isinstance(value, float) and value.is_integer() and abs(value) < MAX_SHOWN_WHOLE:
        value = int(value)
    text = repr(value)
    if len(text) <= MAX_SHOWN_LENGTH:
        return text
    return text[: MAX_SHOWN_LENGTH - len("...")] + "..."


def listing(values: Iterable[object], most: int = 8) -> str:
    """The first `most` values for a message, followed by "..." if there are more."""
    shown = [show(value) for value in islice(values, most + 1)]
    text = ", ".join(shown[:most])
    if len(shown) > most:
        return f"{text}, ..."
    return text


def check_size(cells: float, what: str, way_out: str) -> None:
    """Refuse an array of more than `MAX_CELLS` numbers before it is allocated."""
    if cells > MAX_CELLS:
        needed = cells * GIGABYTES_PER_CELL
        limit = MAX_CELLS * GIGABYTES_PER_CELL
        raise ModelError(
            f"{what} would take {needed:,.1f} GB, over the limit of {limit:.0f} GB. {way_out}"
        )


def real(value: Any, what: str, positive: bool) -> NDArray[np.float64]:
    """A user's argument as a new array of finite floats. `what` names it in an error."""
    least = 0 if positive else -SURELY_FINITE
    if type(value) in (int, float) and least < value < SURELY_FINITE:
        return np.array(float(value))  # the usual case, without the cost of the array checks
    array = as_floats(value, what)
    is_valid = np.isfinite(array)
    if positive:
        is_valid &= array > 0
    if is_valid.all():
        return array
    wanted = "a finite number above 0" if positive else "a finite number"
    given = array[~is_valid][0] if array.ndim else value
    raise ModelError(f"{what} must be {wanted}, not {show(given)}.")


def as_floats(value: Any, what: str) -> NDArray[np.float64]:
    """A new array of floats. Text gives NaN, although NumPy would read "2" as a number."""
    if isinstance(value, str):
        return np.array(np.nan)
    try:
        return np.array(value, dtype=float)
    except OverflowError:
        raise ModelError(f"{what} is too large for a float.") from None
    except (TypeError, ValueError):
        raise ModelError(f"{what} must be numeric, not {show(value)}.") from None


def optional(module: str, extra: str) -> Any:
    """Import a module that one of bayesfit's extras provides, or say how to install it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        package = _PACKAGES.get(module, module)
        raise ImportError(
            f"This needs {package}. Run `python -m pip install {package}`, or in bayesfit's "
            f'folder `python -m pip install ".[{extra}]"`.'
        ) from error
