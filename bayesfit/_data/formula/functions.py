"""What a formula may call. A function is listed only if each row's result is that row's alone.

Trying a few rows cannot show that: x > x.median() can agree on any rows that are tried.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

MAX_BASIS = 1000
"""Columns from one spline, or constants from one call. Real splines have some tens."""
MAX_DEGREE = 100
"""Of a polynomial or a spline, whose cost grows as its square. Powers overflow not far beyond."""

_SHORT_NAMES = ("abs", "exp", "exp2", "log", "log2", "log10", "sqrt")
_ELEMENTWISE: dict[str, tuple[Callable[..., Any], tuple[int, ...]]] = {
    "exp10": (lambda x: np.power(10.0, x), (1,)),
    "pow": (np.power, (2,)),
    "round": (np.round, (1, 2)),
    "np.round": (np.round, (1, 2)),
    "np.around": (np.round, (1, 2)),
    "np.clip": (np.clip, (1, 2, 3)),
    **dict.fromkeys(("np.fix", "np.int32", "np.int64"), (np.trunc, (1,))),
    "np.sinc": (np.sinc, (1,)),
    "np.nan_to_num": (np.nan_to_num, (1,)),
    **dict.fromkeys(("np.float32", "np.float64", "np.array", "np.asarray"), (np.asarray, (1,))),
}

LOOKUPS = {"np.isin": 0, "np.digitize": 0, "np.interp": 0, "np.polyval": 1, "np.searchsorted": 1}
"""Functions that take a table of constants, and the position of the one column beside it."""

TRANSFORMS = ("center", "scale", "standardize", "poly", "bs", "cc", "cr", "cs")
"""They learn from the first data and remember, so that later rows are treated one by one."""
REMEMBERED_OPTIONS = ("center", "scale", "knots", "lower_bound", "upper_bound")
SUMMARIES = ("min", "max", "mean", "median", "std", "quantile", "percentile")
"""They read all the rows, so they serve only in an option that its transform remembers."""

METHODS = (
    *("abs", "round", "clip", "between", "where", "mask", "fillna"),
    *("add", "sub", "mul", "div", "pow", "mod", "eq", "ne", "lt", "le", "gt", "ge"),
)
"""Of a column. Their arguments are columns or single values."""
LOOKUP_METHODS = ("isin", "map", "replace")
"""Of a column. Their argument is a table of constants."""
TEXT_METHODS = (
    *("lower", "upper", "title", "casefold", "strip", "lstrip", "rstrip", "slice", "replace"),
    *("len", "startswith", "endswith", "contains", "match", "fullmatch"),
)
SAFE_KEYWORDS = ("decimals", "a_min", "a_max", "min", "max", "lower", "upper", "inclusive", "other")
"""Others, such as out=, inplace= and method=, write to a column or read other rows."""

SEQUENCES = ("range", "np.arange", "np.linspace")
"""They make constants, such as a spline's knots."""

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
"""For what users of other libraries will try."""


def elementwise(name: str) -> tuple[Callable[..., Any], tuple[int, ...]] | None:
    """A function of single numbers, and how many arguments it takes by position."""
    if name in _ELEMENTWISE:
        return _ELEMENTWISE[name]
    if name in _SHORT_NAMES or name.startswith("np."):
        function = vars(np).get(name.removeprefix("np."))
        # One with a signature, such as matmul, works along an axis.
        if isinstance(function, np.ufunc) and function.signature is None and function.nout == 1:
            return function, (function.nin,)
    return None


def sequence(name: str, arguments: list[Any], options: dict[str, Any]) -> list[Any]:
    """range, np.arange or np.linspace, refused before it is made if it is long."""
    if name == "np.linspace":
        count = arguments[2] if len(arguments) > 2 else options.get("num", 50)
    else:
        given = dict(zip(("start", "stop", "step") if arguments[1:] else ("stop",), arguments))
        given |= options
        count = (given["stop"] - given.get("start", 0)) / given.get("step", 1)
    if not count <= MAX_BASIS:
        raise ValueError(f"{name} would make {count:,.0f} values, over the limit of {MAX_BASIS:,}.")
    values = (np.linspace if name == "np.linspace" else np.arange)(*arguments, **options)
    return list(values.tolist())


def width(name: str, options: dict[str, Any]) -> int:
    """About how many columns a transform will make. Past the limits it is refused."""
    degree = options.get("degree", 3 if name == "bs" else 1)
    count = options.get("df") or np.size(options.get("knots", ())) + degree
    if not (count <= MAX_BASIS and degree <= MAX_DEGREE):
        raise ValueError(
            f"the limits are {MAX_BASIS:,} columns and a degree of {MAX_DEGREE}. Ask for fewer."
        )
    return int(count)
