"""What a formula's operators and lookups do to the values that they are given."""

import ast
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from bayesfit._data.formula import functions, values
from bayesfit._data.formula.syntax import CASTS
from bayesfit._data.formula.values import Category, apply, as_flags, as_numbers, is_by_row
from bayesfit._errors import show

_ARITHMETIC: dict[type, Callable[..., Any]] = {
    ast.Add: np.add, ast.Sub: np.subtract, ast.Mult: np.multiply, ast.Div: np.divide,
    ast.FloorDiv: np.floor_divide, ast.Mod: np.mod, ast.Pow: np.power,
    ast.USub: np.negative, ast.UAdd: np.positive,
}  # fmt: skip
_LOGIC: dict[type, Callable[..., Any]] = {
    ast.BitAnd: operator.and_, ast.BitOr: operator.or_, ast.BitXor: operator.xor,
    ast.Invert: operator.invert,
}  # fmt: skip
_COMPARISONS: dict[type, Callable[..., Any]] = {
    ast.Eq: operator.eq, ast.NotEq: operator.ne, ast.Lt: operator.lt, ast.LtE: operator.le,
    ast.Gt: operator.gt, ast.GtE: operator.ge,
}  # fmt: skip
_COMPARING_METHODS: dict[str, ast.cmpop] = {
    "eq": ast.Eq(), "ne": ast.NotEq(), "lt": ast.Lt(), "le": ast.LtE(), "gt": ast.Gt(),
    "ge": ast.GtE(),
}  # fmt: skip


class Unlisted(Exception):
    """The formula does something that is not known to work row by row."""


def other_rows(what: str) -> str:
    return (
        f"{what} is not known to work row by row. If it reads other rows, it would change in "
        "predict and update. Use center(), scale(), poly() or bs(), which remember the first "
        "data, or compute it as a column."
    )


def require_safe(options: dict[str, Any]) -> None:
    for name, value in options.items():
        if name not in functions.SAFE_KEYWORDS:
            raise Unlisted(other_rows(f"The option {name}="))
        values.require_single(value)


def refuse_options(function: str, options: dict[str, Any]) -> None:
    if options:
        raise TypeError(f"in a formula, {function} takes no {next(iter(options))}=.")


def operation(symbol: ast.AST, *operands: Any) -> Any:
    kind = type(symbol)
    if kind is ast.BitXor and not all(getattr(side, "dtype", None) == bool for side in operands):  # noqa: E721
        raise Unlisted(
            "Inside a call, ^ is not a power. Write **, as in I(x ** 2). For one of two true and "
            "false columns but not both, write I(a != b)."
        )
    if kind in _LOGIC:
        return _LOGIC[kind](*map(as_flags, operands))
    if kind is ast.Not:
        raise Unlisted("To negate a condition, write ~.")
    if kind not in _ARITHMETIC:
        raise Unlisted(other_rows("That operator"))
    if kind is ast.Add and all(map(values.is_text, operands)):  # joins labels
        return apply(lambda *parts: np.add(*(np.asarray(p, object) for p in parts)), operands)
    numbers = [*map(as_numbers, operands)]
    if any(map(is_by_row, numbers)):
        return apply(_ARITHMETIC[kind], numbers)
    # Constants are worked out in floats, since whole numbers such as 9**9**9 have no limit.
    result = _ARITHMETIC[kind](*(np.asarray(number, float) for number in numbers)).tolist()
    whole = all(isinstance(number, int) for number in numbers) and kind is not ast.Div
    return int(result) if whole and result.is_integer() else result


def comparison(symbol: ast.cmpop, left: Any, right: Any) -> Any:
    if isinstance(symbol, ast.In | ast.NotIn):
        raise Unlisted("To test for several values, write x.isin([...]).")
    if type(symbol) not in _COMPARISONS:
        raise Unlisted("Compare with == or !=.")
    for side, other in ((left, right), (right, left)):
        values.require_single(side)
        if isinstance(side, pd.Series) and not is_by_row(other):
            _require_comparable(side, [other])
    if isinstance(left, pd.Series) and isinstance(right, pd.Series) and left.dtype != right.dtype:
        if isinstance(symbol, ast.Eq | ast.NotEq):
            left, right = values.undeclared(left), values.undeclared(right)
        else:
            left, right = _in_one_order(left, right)
    return _COMPARISONS[type(symbol)](left, right)


def _in_one_order(left: pd.Series, right: pd.Series) -> tuple[pd.Series, pd.Series]:
    """If one is an ordered categorical, the other's labels take that order, not the alphabet's."""
    orders = [side.dtype for side in (left, right) if getattr(side.dtype, "ordered", False)]
    left, right = values.undeclared(left), values.undeclared(right)
    if not orders:
        return left, right
    if len(orders) > 1 or not all(side.isin(orders[0].categories).all() for side in (left, right)):
        raise TypeError("the two columns must have the same levels, in the same order.")
    return left.astype(orders[0]), right.astype(orders[0])


def _require_comparable(column: pd.Series, constants: list[Any]) -> None:
    """Text never equals a number, so such a test would be false in every row."""
    kind = pd.api.types.infer_dtype(values.undeclared(column)) if len(column) else "empty"
    for constant in constants:
        if isinstance(constant, str) and kind in ("integer", "floating", "boolean"):
            raise TypeError(f"the column holds numbers, and {show(constant)} is text.")
        if isinstance(constant, int | float) and kind == "string":
            raise TypeError(f"the column holds text, and {show(constant)} is a number.")


def method(column: pd.Series, name: str, arguments: list[Any], options: dict[str, Any]) -> Any:
    """One of `functions.METHODS`. x.gt(1) is x > 1, with the same checks."""
    require_safe(options)
    if name in _COMPARING_METHODS:
        if len(others := [*arguments, *options.values()]) != 1:
            raise TypeError(f"{name} takes one value or column.")
        return comparison(_COMPARING_METHODS[name], column, others[0])
    for argument in arguments:
        values.require_single(argument)
    column = column if values.is_text(column) else as_numbers(column)
    return getattr(column, name)(*arguments, **options)


def lookup_method(column: pd.Series, method: str, arguments: list[Any]) -> pd.Series:
    """isin, map or replace."""
    if method == "replace" and len(arguments) == 2:
        arguments = [{arguments[0]: arguments[1]}]
    (table,) = arguments
    if not isinstance(table, list if method == "isin" else dict):
        raise TypeError(f"{method} takes a {'list' if method == 'isin' else 'dict'}.")
    column = values.undeclared(column)
    _require_comparable(column, list(table))
    if method == "replace":
        new = dict(table)
        return column.astype(object).map(lambda cell: new.get(cell, cell)).infer_objects()
    return getattr(column, method)(table)


def lookup(name: str, arguments: list[Any], options: dict[str, Any]) -> pd.Series:
    position = functions.LOOKUPS[name]
    if [j for j, argument in enumerate(arguments) if is_by_row(argument)] != [position]:
        raise Unlisted(other_rows(f"{name}() with a column as its table"))
    if name == "np.isin":
        _require_comparable(arguments[0], list(np.ravel(arguments[1]).tolist()))
    arguments[position] = arguments[position].to_numpy()
    return pd.Series(getattr(np, name.removeprefix("np."))(*arguments, **options))


def ranks(column: pd.Series) -> pd.Series:
    """.cat.codes, where the fit remembers the levels that they count."""
    if len(column) and not getattr(column.dtype, "ordered", False):
        raise Unlisted(other_rows(".cat.codes of a column that is not an ordered categorical"))
    return column.astype("category").cat.codes


def cast(column: pd.Series, kind: str) -> pd.Series:
    if kind == "category":
        return column.astype(object)
    if kind not in (*CASTS, "int64", "float64"):
        raise TypeError("astype takes int, float, bool or str.")
    return values.undeclared(column).astype(kind)


def category(
    data: Any, contrasts: Any = None, *, levels: Any = None, spans_intercept: bool = True
) -> Category:
    """C()."""
    data = data.values if isinstance(data, Category) else data
    if not isinstance(data, pd.Series) or is_by_row(contrasts):
        raise TypeError("C takes one column, and then a contrast such as Treatment('base').")
    return Category(data, contrasts, levels, spans_intercept)


def hashed(
    data: pd.Series, levels: int, contrasts: Any = None, *, spans_intercept: bool = False
) -> Category:
    """formulaic's hashed(): labels sorted into a fixed number of bins."""
    from formulaic import transforms

    bins = functions.sequence("hashed", [levels], {})
    codes = np.asarray(transforms.hashed(data, levels)) if len(data) else np.zeros(0, int)
    return Category(pd.Series(codes), contrasts, bins, spans_intercept)
