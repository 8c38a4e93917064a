"""Running the functions that learn from the data: `center`, `scale`, `poly` and the splines.

formulaic implements them. Each takes a dict, its *state*. Given an empty one, it learns from its
column and fills the dict in: `center(x)` stores the mean of x. Given a full one, it uses what is
there. `Design.state` keeps one such dict for each call, so new rows are centred on the old mean.
"""

import ast
import inspect
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from bayesfit._data.formula import functions
from bayesfit._data.formula.functions import MAX_BASIS, MAX_DEGREE
from bayesfit._data.formula.syntax import Factor, function_of
from bayesfit._data.formula.values import Basis, Value
from bayesfit._errors import check_size

SPLINE_COPIES = 4
"""Arrays as large as its result that a spline takes.

Its recursion holds two sets of columns, and the result is then stacked and used.
"""
_BS_DEFAULT_DEGREE = 3
"""A B-spline is cubic unless it is told otherwise."""


def calls_in(factor: Factor) -> Iterator[tuple[str, ast.Call]]:
    """Each call of a transform within the factor, with the transform's name."""
    for node in ast.walk(factor.tree):
        name = function_of(node)
        if isinstance(node, ast.Call) and name in functions.TRANSFORMS:
            yield name, node


def state_key(call: ast.Call) -> str:
    """The key of a call's state, which is the call as text: "center(Q('x'))"."""
    return ast.unparse(call)


def split_arguments(name: str, call: ast.Call) -> tuple[ast.expr, dict[str, ast.expr]]:
    """A call's column, and its options by name, even those that were given by position."""
    from formulaic.transforms import TRANSFORMS

    keywords = {str(option.arg): option.value for option in call.keywords}
    bound = inspect.signature(TRANSFORMS[name]).bind(*call.args, **keywords)
    (_, column), *options = bound.arguments.items()
    return column, dict(options)


def width(name: str, options: Mapping[str, Value]) -> int:
    """About how many columns a transform will make. Too many, or too high a degree, is refused.

    A spline has `df` columns, or else as many as its inner knots and its degree together. The same
    sum serves the others: `poly` has no knots, and `center` and `scale` count as of degree 1.
    """
    default_degree = _BS_DEFAULT_DEGREE if name == "bs" else 1
    degree = options.get("degree", default_degree)
    count = options.get("df")
    if not count:
        count = np.size(options.get("knots", ())) + degree
    if not (count <= MAX_BASIS and degree <= MAX_DEGREE):  # which refuses NaN too
        raise ValueError(
            f"the limits are {MAX_BASIS:,} columns and a degree of {MAX_DEGREE}. Ask for fewer."
        )
    return int(count)


def run(
    name: str, x: pd.Series | Basis, options: Mapping[str, Value], state: dict[str, Any]
) -> pd.Series | Basis:
    """Apply a transform to `x`. If `state` is empty, what the transform learns is put into it."""
    from formulaic.transforms import TRANSFORMS

    must_learn = not state and not options.get("raw")  # poly(raw=True) is plain powers
    if must_learn and not len(x.values):
        raise ValueError("there are no complete rows for it to learn from.")
    cells = SPLINE_COPIES * x.values.size * width(name, options)
    check_size(cells, f"The formula's {name}()", "Ask for fewer columns, or fit in parts.")
    result = TRANSFORMS[name](np.asarray(x.values), **options, _state=state)
    return _as_value(result, x)


def _as_value(result: Any, x: pd.Series | Basis) -> pd.Series | Basis:
    """Convert what formulaic returns: an array or a dict of columns, perhaps with metadata."""
    metadata = getattr(result, "__formulaic_metadata__", None)
    if isinstance(result, dict):  # a spline
        columns = np.column_stack(list(result.values()))
        spans_intercept = bool(metadata and metadata.spans_intercept)
        return Basis(columns, tuple(result), spans_intercept)

    array = np.asarray(result)
    if array.ndim == 1:
        return pd.Series(array)
    if isinstance(x, Basis):  # as in scale(bs(x)), whose columns keep their labels
        return Basis(array, x.labels)
    if metadata:
        return Basis(array, metadata.column_names)
    return Basis(array, tuple(range(array.shape[1])))
