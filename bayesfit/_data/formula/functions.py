"""The lists of what a factor may call. `expressions` refuses whatever is not on them.

A function is listed only if its result for a row depends on that row alone. Otherwise a row would
get one value in the fit and another in `predict` or `update`, where other rows surround it. This
takes a list, since no trial can show it: `x > x.median()` can agree on any few rows that are tried.

The `TRANSFORMS` do read all the rows, but only the first data's, and remember what they learnt.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

MAX_BASIS = 1000
"""The most columns from one spline, or constants from one call. Real splines have some tens."""
MAX_DEGREE = 100
"""The highest degree of a polynomial or a spline.

The cost grows as the square of the degree, and powers overflow not far beyond this one.
"""
_LINSPACE_DEFAULT_NUM = 50
"""The number of values that `np.linspace` makes unless it is told otherwise."""


class Elementwise(NamedTuple):
    """A function of single numbers, which NumPy applies to each row."""

    function: Callable[..., Any]
    argument_counts: tuple[int, ...]
    """How many arguments it may be given by position. A ufunc would take one more as `out`."""


_UFUNCS_WITHOUT_PREFIX = ("abs", "exp", "exp2", "log", "log2", "log10", "sqrt")
"""NumPy's ufuncs that may be written without `np.`."""

_OTHER_ELEMENTWISE = {
    "exp10": Elementwise(lambda x: np.power(10.0, x), (1,)),
    "pow": Elementwise(np.power, (2,)),
    "round": Elementwise(np.round, (1, 2)),
    "np.round": Elementwise(np.round, (1, 2)),
    "np.around": Elementwise(np.round, (1, 2)),
    "np.clip": Elementwise(np.clip, (1, 2, 3)),
    "np.sinc": Elementwise(np.sinc, (1,)),
    "np.nan_to_num": Elementwise(np.nan_to_num, (1,)),
    # Columns stay in float64, so a conversion to integers truncates, and any other does nothing.
    "np.fix": Elementwise(np.trunc, (1,)),
    "np.int32": Elementwise(np.trunc, (1,)),
    "np.int64": Elementwise(np.trunc, (1,)),
    "np.float32": Elementwise(np.asarray, (1,)),
    "np.float64": Elementwise(np.asarray, (1,)),
    "np.array": Elementwise(np.asarray, (1,)),
    "np.asarray": Elementwise(np.asarray, (1,)),
}
"""Elementwise functions whose names are not those of ufuncs."""

LOOKUPS = {"np.isin": 0, "np.digitize": 0, "np.interp": 0, "np.polyval": 1, "np.searchsorted": 1}
"""Functions of one column and a table of constants, each with the position of the column."""

SEQUENCES = ("range", "np.arange", "np.linspace")
"""Functions that make a list of constants, such as a spline's knots."""

TRANSFORMS = ("center", "scale", "standardize", "poly", "bs", "cc", "cr", "cs")
"""Functions that learn from the first data, and then treat later rows one by one."""
REMEMBERED_OPTIONS = ("center", "scale", "knots", "lower_bound", "upper_bound")
"""Options that a transform stores with what it learns, so they are computed only once."""
SUMMARIES = ("min", "max", "mean", "median", "std", "quantile", "percentile")
"""Functions and methods that read all the rows. They serve only in `REMEMBERED_OPTIONS`."""

METHODS = (
    *("abs", "round", "clip", "between", "where", "mask", "fillna"),
    *("add", "sub", "mul", "div", "pow", "mod", "eq", "ne", "lt", "le", "gt", "ge"),
)
"""A column's methods whose arguments are columns or single values: `x.clip(0, z)`."""
LOOKUP_METHODS = ("isin", "map", "replace")
"""A column's methods whose argument is a table of constants: `g.isin(['a', 'b'])`."""
TEXT_METHODS = (
    *("lower", "upper", "title", "casefold", "strip", "lstrip", "rstrip", "slice", "replace"),
    *("len", "startswith", "endswith", "contains", "match", "fullmatch"),
)
"""The methods of a column's `.str`: `g.str.lower()`."""
SAFE_KEYWORDS = ("decimals", "a_min", "a_max", "min", "max", "lower", "upper", "inclusive", "other")
"""The options of elementwise functions and of `METHODS`.

Others, such as out=, inplace= and method=, write to a column or read other rows.
"""

ADVICE = {
    "offset": "A formula takes no offset(). For counts, pass exposure= the column itself, not "
    "its log. In a linear model, subtract it from the response: I(y - z) ~ x.",
    "cbind": "A formula has one response. Use the successes, and pass their total as trials=.",
    "Surv": "A formula has one response. Use the times, and mark the unfinished with censored=.",
    **dict.fromkeys(("factor", "as.factor", "c"), "For a category, write C(...)."),
    "ifelse": "For a choice, write np.where(condition, yes, no).",
    "ln": "For the natural logarithm, write log(...).",
    "ns": "For a natural spline, write cr(x, df=..., constraints='center').",
}
"""What to write in place of the functions that users of R and other libraries will try."""


class Unlisted(Exception):
    """A factor does something that is not listed here. `expressions` adds the factor's name."""


def may_read_other_rows(what: str) -> Unlisted:
    """The error for something unlisted, when there is no more specific advice."""
    return Unlisted(
        f"{what} is not known to work row by row. If it reads other rows, it would change in "
        "predict and update. Use center(), scale(), poly() or bs(), which remember the first "
        "data, or compute it as a column."
    )


def elementwise(name: str) -> Elementwise | None:
    """The elementwise function of this name, if there is one."""
    if name in _OTHER_ELEMENTWISE:
        return _OTHER_ELEMENTWISE[name]
    if name not in _UFUNCS_WITHOUT_PREFIX and not name.startswith("np."):
        return None
    # Unlike getattr, this neither imports a submodule nor warns of a deprecated name.
    function = vars(np).get(name.removeprefix("np."))
    # A ufunc with a signature, such as matmul, works along an axis.
    if isinstance(function, np.ufunc) and function.signature is None and function.nout == 1:
        return Elementwise(function, (function.nin,))
    return None


def sequence(name: str, arguments: list[Any], options: dict[str, Any]) -> list[Any]:
    """The values of one of `SEQUENCES`. A long one is refused before it is made."""
    length = _sequence_length(name, arguments, options)
    if not length <= MAX_BASIS:  # which refuses NaN too
        raise ValueError(
            f"{name} would make {length:,.0f} values, over the limit of {MAX_BASIS:,}."
        )
    if name == "np.linspace":
        return list(np.linspace(*arguments, **options).tolist())
    return list(np.arange(*arguments, **options).tolist())


def _sequence_length(name: str, arguments: list[Any], options: dict[str, Any]) -> float:
    if name == "np.linspace":
        if len(arguments) > 2:
            return arguments[2]
        return options.get("num", _LINSPACE_DEFAULT_NUM)
    parameters = ("start", "stop", "step") if len(arguments) > 1 else ("stop",)
    given = dict(zip(parameters, arguments)) | options
    return (given["stop"] - given.get("start", 0)) / given.get("step", 1)
