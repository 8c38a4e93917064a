"""What the operators, functions and methods inside a factor do.

`expressions` computes the operands and hands them to `operation`, `comparison`, `call` or `method`.
NumPy and pandas do the work. The code here refuses what is not listed in `functions`, and what
those libraries would accept with a misleading result, such as comparing numbers with text.

A TypeError or ValueError raised here ends the sentence "The formula's ... cannot be computed: ".
"""

import ast
import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from bayesfit._data.formula import functions
from bayesfit._data.formula.functions import Elementwise, Unlisted, may_read_other_rows
from bayesfit._data.formula.syntax import CASTS, CONTRASTS
from bayesfit._data.formula.values import (
    Category,
    Value,
    apply,
    as_flags,
    as_numbers,
    as_plain,
    is_by_row,
    is_ordered,
    is_text,
    refuse_list,
)
from bayesfit._errors import show

Options: TypeAlias = dict[str, Value]
"""A call's keyword arguments, which are all constants."""

_ARITHMETIC: dict[type[ast.AST], np.ufunc] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.FloorDiv: np.floor_divide,
    ast.Mod: np.mod,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
}
_LOGIC: dict[type[ast.AST], Callable[..., Any]] = {
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.BitXor: operator.xor,
    ast.Invert: operator.invert,
}
_COMPARISONS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_COMPARING_METHODS: dict[str, ast.cmpop] = {
    "eq": ast.Eq(),
    "ne": ast.NotEq(),
    "lt": ast.Lt(),
    "le": ast.LtE(),
    "gt": ast.Gt(),
    "ge": ast.GtE(),
}
_NUMPY_CONSTANTS = {"np.pi": np.pi, "np.e": np.e, "np.inf": np.inf, "np.nan": np.nan}


# Operators


def operation(symbol: ast.operator | ast.unaryop, *operands: Value) -> Value:
    """Apply an operator of arithmetic or logic to its one or two operands."""
    kind = type(symbol)
    if kind is ast.BitXor and not all(map(_is_boolean, operands)):
        raise Unlisted(
            "Inside a call, ^ is not a power. Write **, as in I(x ** 2). For one of two true and "
            "false columns but not both, write I(a != b)."
        )
    if kind in _LOGIC:
        return _LOGIC[kind](*map(as_flags, operands))
    if kind is ast.Not:
        raise Unlisted("To negate a condition, write ~.")
    if kind not in _ARITHMETIC:
        raise may_read_other_rows("That operator")
    if kind is ast.Add and all(map(is_text, operands)):
        return apply(_join_text, operands)

    numbers = [as_numbers(operand) for operand in operands]
    if any(map(is_by_row, numbers)):
        return apply(_ARITHMETIC[kind], numbers)
    return _constant_arithmetic(_ARITHMETIC[kind], numbers)


def _is_boolean(value: Value) -> bool:
    has_dtype = isinstance(value, pd.Series | np.ndarray | np.generic)
    return has_dtype and value.dtype == np.bool_


def _join_text(left: Any, right: Any) -> Any:
    return np.add(np.asarray(left, object), np.asarray(right, object))


def _constant_arithmetic(function: np.ufunc, numbers: Sequence[Value]) -> Value:
    """Arithmetic on constants, done in floats: Python's integers would never finish 9**9**9.

    Integers still give an integer where Python's would, so that `df=2 + 3` works.
    """
    floats = [np.asarray(number, float) for number in numbers]
    result = function(*floats).tolist()
    all_integers = all(isinstance(number, int) for number in numbers)
    if all_integers and function is not np.divide and result.is_integer():
        return int(result)
    return result


def comparison(symbol: ast.cmpop, left: Value, right: Value) -> Value:
    """Apply one of ==, !=, <, <=, > and >=."""
    if isinstance(symbol, ast.In | ast.NotIn):
        raise Unlisted("To test for several values, write x.isin([...]).")
    if type(symbol) not in _COMPARISONS:
        raise Unlisted("Compare with == or !=.")
    for side, other in ((left, right), (right, left)):
        refuse_list(side)
        if isinstance(side, pd.Series) and not is_by_row(other):
            _require_comparable(side, [other])

    both_columns = isinstance(left, pd.Series) and isinstance(right, pd.Series)
    if both_columns and left.dtype != right.dtype:
        # pandas compares two categoricals only if they have the same levels.
        if isinstance(symbol, ast.Eq | ast.NotEq):
            left = as_plain(left)
            right = as_plain(right)
        else:
            left, right = _in_one_order(left, right)
    return _COMPARISONS[type(symbol)](left, right)


def _in_one_order(left: pd.Series, right: pd.Series) -> tuple[pd.Series, pd.Series]:
    """If one is an ordered categorical, the other's labels take that order, not the alphabet's."""
    orders = [side.dtype for side in (left, right) if is_ordered(side)]
    left = as_plain(left)
    right = as_plain(right)
    if not orders:
        return left, right
    order = orders[0]
    if len(orders) > 1 or not all(side.isin(order.categories).all() for side in (left, right)):
        raise TypeError("the two columns must have the same levels, in the same order.")
    return left.astype(order), right.astype(order)


def _require_comparable(column: pd.Series, constants: Sequence[Value]) -> None:
    """Refuse to compare text with a number, which would be false in every row."""
    if not len(column):
        return
    kind = pd.api.types.infer_dtype(as_plain(column))
    for constant in constants:
        if isinstance(constant, str) and kind in ("integer", "floating", "boolean"):
            raise TypeError(f"the column holds numbers, and {show(constant)} is text.")
        if isinstance(constant, int | float) and kind == "string":
            raise TypeError(f"the column holds text, and {show(constant)} is a number.")


# Functions


def call(name: str, arguments: list[Value], options: Options) -> Value:
    """Call a listed function. `expressions` itself sees to transforms and to `np.select`."""
    if name == "I" and len(arguments) == 1:
        refuse_options(name, options)
        return arguments[0]
    if name == "np.where" and len(arguments) == 3:
        refuse_options(name, options)
        condition, if_true, if_false = arguments
        return apply(np.where, [as_numbers(condition), if_true, if_false])
    if elementwise := functions.elementwise(name):
        return _call_elementwise(name, elementwise, arguments, options)
    if name == "C":
        return category(*arguments, **options)
    if name == "hashed":
        return hashed(*arguments, **options)
    if name in functions.LOOKUPS:
        return _lookup(name, arguments, options)

    all_constant = not any(map(is_by_row, arguments))
    if all_constant and name in functions.SEQUENCES:
        return functions.sequence(name, arguments, options)
    if all_constant and (name in CONTRASTS or name.startswith("contr.")):
        return named_constant(name)(*arguments, **options)
    if name in functions.ADVICE:
        raise Unlisted(functions.ADVICE[name])
    raise may_read_other_rows(f"{name}()")


def _call_elementwise(
    name: str, elementwise: Elementwise, arguments: list[Value], options: Options
) -> Value:
    function, counts = elementwise
    if len(arguments) not in counts:
        raise TypeError(f"{name} takes {counts[-1]} argument(s), not {len(arguments)}.")
    _require_safe(options)
    numbers = [as_numbers(argument) for argument in arguments]
    return apply(partial(function, **options), numbers)


def _lookup(name: str, arguments: list[Value], options: Options) -> pd.Series:
    """One of `functions.LOOKUPS`, such as `np.digitize(x, [1, 2])`."""
    position = functions.LOOKUPS[name]
    column_positions = [j for j, argument in enumerate(arguments) if is_by_row(argument)]
    if column_positions != [position]:
        raise may_read_other_rows(f"{name}() with a column as its table")
    column = arguments[position]
    if name == "np.isin":
        _require_comparable(column, np.ravel(arguments[1]).tolist())
    arguments[position] = column.to_numpy()
    return pd.Series(_numpy_function(name)(*arguments, **options))


def summary(name: str, arguments: list[Value], options: Options) -> Value:
    """One of `functions.SUMMARIES`, such as `np.quantile(x, 0.5)`."""
    column = np.array(arguments[0])  # a copy, which overwrite_input= may sort
    return _numpy_function(name)(column, *arguments[1:], **options)


def _numpy_function(name: str) -> Callable[..., Any]:
    return getattr(np, name.removeprefix("np."))


def category(
    data: Value, contrasts: Value = None, *, levels: Value = None, spans_intercept: bool = True
) -> Category:
    """`C()`: mark a column as a category, and choose its contrasts or its levels."""
    if isinstance(data, Category):
        data = data.values
    if not isinstance(data, pd.Series) or is_by_row(contrasts):
        raise TypeError("C takes one column, and then a contrast such as Treatment('base').")
    return Category(data, contrasts, levels, spans_intercept)


def hashed(
    data: pd.Series, levels: int, contrasts: Value = None, *, spans_intercept: bool = False
) -> Category:
    """`hashed()`: sort labels into `levels` bins by their hash, as formulaic does."""
    from formulaic import transforms

    bins = functions.sequence("hashed", [levels], {})  # range(levels), within the limit
    codes = np.asarray(transforms.hashed(data, levels)) if len(data) else np.zeros(0, int)
    return Category(pd.Series(codes), contrasts, bins, spans_intercept)


def named_constant(name: str) -> Value:
    """What a name stands for if it is no column: a contrast, a type's name, or a number."""
    from formulaic.transforms import TRANSFORMS, ContrastsRegistry

    if name in CONTRASTS:
        return TRANSFORMS[name]
    if name in (*CASTS, "np.float64", "np.int64"):
        return name.removeprefix("np.")
    if name in _NUMPY_CONSTANTS:
        return _NUMPY_CONSTANTS[name]
    module, _, attribute = name.partition(".")
    registered = vars(ContrastsRegistry)
    if module == "contr" and attribute in registered and not attribute.startswith("_"):
        return registered[attribute]
    raise Unlisted(f"It knows no {name}.")


# Methods of a column


def method(column: pd.Series, name: str, arguments: list[Value], options: Options) -> Value:
    """Call a listed method. Only those in `functions.METHODS` may be given other columns."""
    if name in _COMPARING_METHODS:
        return _comparing_method(column, name, arguments, options)
    if name in functions.METHODS:
        return _elementwise_method(column, name, arguments, options)
    if name == "to_numpy":
        if arguments or options:
            raise TypeError("to_numpy takes no arguments. To convert, write .astype(...).")
        return column
    if name == "astype":
        refuse_options(name, options)
        return cast(column, *arguments)
    if name in functions.LOOKUP_METHODS:
        refuse_options(name, options)
        return _lookup_method(column, name, arguments)
    raise may_read_other_rows(f".{name}()")


def _comparing_method(
    column: pd.Series, name: str, arguments: list[Value], options: Options
) -> pd.Series:
    """`x.gt(1)` is `x > 1`, with the same checks."""
    _require_safe(options)
    others = [*arguments, *options.values()]
    if len(others) != 1:
        raise TypeError(f"{name} takes one value or column.")
    return comparison(_COMPARING_METHODS[name], column, others[0])


def _elementwise_method(
    column: pd.Series, name: str, arguments: list[Value], options: Options
) -> pd.Series:
    _require_safe(options)
    for argument in arguments:
        refuse_list(argument)
    if not is_text(column):
        column = as_numbers(column)
    return getattr(column, name)(*arguments, **options)


def _lookup_method(column: pd.Series, name: str, arguments: list[Value]) -> pd.Series:
    """`.isin(list)`, `.map(dict)`, `.replace(dict)` or `.replace(old, new)`."""
    if name == "replace" and len(arguments) == 2:
        old, new = arguments
        arguments = [{old: new}]
    (table,) = arguments
    if name == "isin" and not isinstance(table, list):
        raise TypeError("isin takes a list.")
    if name != "isin" and not isinstance(table, dict):
        raise TypeError(f"{name} takes a dict.")

    column = as_plain(column)
    _require_comparable(column, list(table))
    if name == "isin":
        return column.isin(table)
    if name == "map":
        return column.map(table)
    replaced = column.astype(object).map(lambda cell: table.get(cell, cell))
    return replaced.infer_objects()


def summary_method(column: pd.Series, name: str, arguments: list[Value], options: Options) -> Value:
    """One of `functions.SUMMARIES` as a method, such as `x.quantile([0.3, 0.6])`."""
    result = getattr(column, name)(*arguments, **options)
    # Several quantiles come as a Series, which would pass for a column.
    return np.asarray(result).tolist()


def cast(column: pd.Series, kind: str) -> pd.Series:
    """`.astype()`."""
    if kind == "category":  # A column of objects is read as labels.
        return column.astype(object)
    if kind not in (*CASTS, "int64", "float64"):
        raise TypeError("astype takes int, float, bool or str.")
    return as_plain(column).astype(kind)


def level_codes(column: pd.Series) -> pd.Series:
    """`.cat.codes`. Only an ordered categorical's are the same in all data: see `Design.orders`."""
    if len(column) and not is_ordered(column):
        raise may_read_other_rows(".cat.codes of a column that is not an ordered categorical")
    return column.astype("category").cat.codes


# Options


def refuse_options(function: str, options: Options) -> None:
    """Refuse any keyword argument, for a function that takes none in a formula."""
    if options:
        first = next(iter(options))
        raise TypeError(f"in a formula, {function} takes no {first}=.")


def _require_safe(options: Options) -> None:
    """Allow only `functions.SAFE_KEYWORDS`, each with a single value."""
    for name, value in options.items():
        if name not in functions.SAFE_KEYWORDS:
            raise may_read_other_rows(f"The option {name}=")
        refuse_list(value)
