"""Computing a factor. Its tree is walked here, so only what is listed can happen."""

import ast
import inspect
import operator
from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any

import numpy as np
import pandas as pd

from bayesfit._data.column import Column
from bayesfit._data.formula import functions, values
from bayesfit._data.formula.syntax import CASTS, CONTRASTS, MODULES, Factor, column_of, function_of
from bayesfit._data.formula.values import Basis, Category, apply, as_flags, as_numbers, is_by_row
from bayesfit._errors import DataError, ModelError, check_size, show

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
SPLINE_COPIES = 4
"""A spline's recursion holds two sets of its columns, and the result is then stacked and used."""


class _Unlisted(Exception):
    """The formula does something that is not known to work row by row."""


@dataclass(frozen=True, eq=False)
class Evaluator:
    """Computes factors from complete columns."""

    columns: Mapping[str, Column]
    state: dict[str, Any]
    """What each call of a transform has learnt. A call that is not yet here adds itself."""
    may_summarise: bool = False

    def __call__(self, factor: Factor) -> Any:
        where = f"The formula's {show(factor.name)}"
        try:
            value = self._value(factor.tree)
        except _Unlisted as error:
            raise ModelError(f"{where} cannot be used. {error}") from None
        except ModelError:
            raise
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
            raise DataError(f"{where} cannot be computed: {error}") from error
        if not is_by_row(value) and not isinstance(factor.tree, ast.Constant):
            raise ModelError(f"{where} reads no column. Put its values in the data as a column.")
        return value

    def _value(self, node: ast.expr) -> Any:
        if (name := column_of(node)) is not None:
            return values.as_series(self.columns[name])
        match node:
            case ast.Constant(constant):
                return constant
            case ast.List(items) | ast.Tuple(items) | ast.Set(items):
                return [self._constant(item) for item in items]
            case ast.Dict(keys, items) if None not in keys:
                return {self._constant(k): self._constant(v) for k, v in zip(keys, items) if k}
            case ast.Name(name) | ast.Attribute(ast.Name(name)):
                return _named(ast.unparse(node))
            case ast.Attribute(column, "values"):
                return self._value(column)
            case ast.Subscript(ast.Attribute(column, "str"), ast.Slice() as part):
                ends = (end and self._constant(end) for end in (part.lower, part.upper, part.step))
                return self._value(column).str.slice(*ends)
            case ast.Subscript(ast.Attribute(column, "str"), position):
                return self._value(column).str.get(self._constant(position))
            case ast.UnaryOp(symbol, operand):
                return _operation(symbol, self._value(operand))
            case ast.BinOp(left, symbol, right):
                return _operation(symbol, self._value(left), self._value(right))
            case ast.Compare(first, symbols, rest):
                sides = [self._value(side) for side in (first, *rest)]
                return reduce(operator.and_, map(_comparison, symbols, sides, sides[1:]))
            case ast.BoolOp() | ast.IfExp():
                raise _Unlisted("Join conditions with & and |, and choose with np.where.")
            case ast.Call(ast.Attribute(owner, method)) if not _is_module(owner):
                return self._method(owner, method, node)
            case ast.Call():
                return self._call(function_of(node) or "", node)
        raise _Unlisted("It could run code or read other rows. Compute it as a column.")

    def _constant(self, node: ast.expr) -> Any:
        if is_by_row(value := self._value(node)):
            raise _Unlisted(_other_rows("A column in a list or an option"))
        return value

    def _options(self, call: ast.Call) -> dict[str, Any]:
        return {str(given.arg): self._constant(given.value) for given in call.keywords}

    def _call(self, name: str, call: ast.Call) -> Any:
        if name in functions.TRANSFORMS:
            return self._transform(name, call)
        if name == "np.select":
            return self._select(call)
        arguments = [self._value(argument) for argument in call.args]
        if name == "I" and len(arguments) == 1:
            return arguments[0]
        if name == "np.where" and len(arguments) == 3:
            return apply(np.where, [as_flags(arguments[0]), *arguments[1:]])
        if found := functions.elementwise(name):
            function, counts = found
            if len(arguments) not in counts:
                raise TypeError(f"{name} takes {counts[-1]} argument(s), not {len(arguments)}.")
            options = _safe(self._options(call))
            return apply(partial(function, **options), [*map(as_numbers, arguments)])
        if name in ("C", "hashed"):
            return (_category if name == "C" else _hashed)(*arguments, **self._options(call))
        if name in functions.LOOKUPS:
            return _lookup(name, arguments, self._options(call))
        if self.may_summarise and name.removeprefix("np.") in functions.SUMMARIES:
            return getattr(np, name.removeprefix("np."))(*arguments)
        if not any(map(is_by_row, arguments)):
            if name in functions.SEQUENCES:
                return functions.sequence(name, arguments, self._options(call))
            if name in CONTRASTS or name.startswith("contr."):
                return _named(name)(*arguments, **self._options(call))
        raise _Unlisted(functions.ADVICE.get(name) or _other_rows(f"{name}()"))

    def _select(self, call: ast.Call) -> Any:
        """np.select(conditions, choices, default), as one np.where inside another."""
        given = dict(zip(("condlist", "choicelist", "default"), call.args))
        given |= {str(option.arg): option.value for option in call.keywords}
        conditions, choices = given["condlist"], given["choicelist"]
        if not isinstance(conditions, ast.List) or not isinstance(choices, ast.List):
            raise TypeError("np.select takes a list of conditions and a list of choices.")
        result = self._value(given.get("default", ast.Constant(0)))
        for condition, choice in zip(conditions.elts[::-1], choices.elts[::-1], strict=True):
            result = apply(
                np.where, [as_flags(self._value(condition)), self._value(choice), result]
            )
        return result

    def _method(self, owner: ast.expr, name: str, call: ast.Call) -> Any:
        if isinstance(owner, ast.Attribute) and owner.attr == "str":
            if name not in functions.TEXT_METHODS:
                raise _Unlisted(_other_rows(f".str.{name}()"))
            text = self._value(owner.value).astype(str).str
            return getattr(text, name)(*map(self._constant, call.args), **self._options(call))
        column = self._value(owner)
        if not isinstance(column, pd.Series):
            raise _Unlisted(_other_rows(f".{name}()"))
        if name == "to_numpy":
            return column
        if name == "astype":
            return _cast(column, *map(self._constant, call.args))
        if name in functions.LOOKUP_METHODS:
            return _looked_up(column, name, [*map(self._constant, call.args)])
        if name in functions.METHODS:
            arguments = [self._value(argument) for argument in call.args]
            options = _safe(self._options(call))
            for argument in arguments:
                values.require_single(argument)
            column = column if values.is_text(column) else as_numbers(column)
            return getattr(column, name)(*arguments, **options)
        if self.may_summarise and name in functions.SUMMARIES:
            return np.asarray(getattr(column, name)(*map(self._constant, call.args))).tolist()
        raise _Unlisted(_other_rows(f".{name}()"))

    def _transform(self, name: str, call: ast.Call) -> Any:
        from formulaic.transforms import TRANSFORMS

        function, key = TRANSFORMS[name], ast.unparse(call)
        state = deepcopy(self.state.get(key, {}))
        given = inspect.signature(function).bind(
            *call.args, **{k.arg: k.value for k in call.keywords}
        )  # type: ignore[misc]
        (_, column), *rest = given.arguments.items()
        options = {}
        for option, node in rest:
            if option.startswith("_"):
                raise TypeError(f"{name} has no option {option}.")
            if option not in functions.REMEMBERED_OPTIONS:
                options[option] = self._constant(node)
            elif not state:
                options[option] = replace(self, may_summarise=True)._constant(node)
        x = as_numbers(self._value(column))
        if not is_by_row(x):
            raise TypeError(f"{name} takes a column.")
        if not state and not len(x.values) and not options.get("raw"):
            raise ValueError("there are no complete rows for it to learn from.")
        cells = SPLINE_COPIES * x.values.size * functions.width(name, options)
        check_size(cells, f"The formula's {name}()", "Ask for fewer columns, or fit in parts.")
        result = function(np.asarray(x.values), **options, _state=state)
        if state:
            self.state[key] = state
        return _transformed(result, x)


def _transformed(result: Any, given: pd.Series | Basis) -> pd.Series | Basis:
    """What a transform of formulaic's returns: an array, or columns by label, with metadata."""
    metadata = getattr(result, "__formulaic_metadata__", None)
    if isinstance(result, dict):
        stacked = np.column_stack(list(result.values()))
        return Basis(stacked, tuple(result), bool(metadata and metadata.spans_intercept))
    array = np.asarray(result)
    if array.ndim == 1:
        return pd.Series(array)
    if isinstance(given, Basis):
        return Basis(array, given.labels)
    return Basis(array, metadata.column_names if metadata else tuple(range(array.shape[1])))


def _is_module(node: ast.expr) -> bool:
    while isinstance(node, ast.Attribute):
        node = node.value
    return isinstance(node, ast.Name) and node.id in MODULES


def _named(name: str) -> Any:
    """A name that is no column: a contrast, a type, or a number of NumPy's."""
    from formulaic.transforms import TRANSFORMS, ContrastsRegistry

    module, _, attribute = name.partition(".")
    if name in CONTRASTS:
        return TRANSFORMS[name]
    if name in CASTS or name in ("np.float64", "np.int64"):
        return attribute or name
    if module == "np" and attribute in ("pi", "e", "inf", "nan"):
        return getattr(np, attribute)
    if module == "contr" and attribute in vars(ContrastsRegistry) and attribute[0] != "_":
        return getattr(ContrastsRegistry, attribute)
    raise _Unlisted(f"It knows no {name}.")


def _other_rows(what: str) -> str:
    return (
        f"{what} is not known to work row by row. If it reads other rows, it would change in "
        "predict and update. Use center(), scale(), poly() or bs(), which remember the first "
        "data, or compute it as a column."
    )


def _safe(options: dict[str, Any]) -> dict[str, Any]:
    for name, value in options.items():
        if name not in functions.SAFE_KEYWORDS:
            raise _Unlisted(_other_rows(f"The option {name}="))
        values.require_single(value)
    return options


def _operation(symbol: ast.AST, *operands: Any) -> Any:
    kind = type(symbol)
    if kind is ast.BitXor and not all(getattr(side, "dtype", None) == bool for side in operands):  # noqa: E721
        raise _Unlisted("Inside a call, ^ is not a power. Write **, as in I(x ** 2).")
    if kind in _LOGIC:
        return _LOGIC[kind](*map(as_flags, operands))
    if kind is ast.Not:
        raise _Unlisted("To negate a condition, write ~.")
    if kind not in _ARITHMETIC:
        raise _Unlisted(_other_rows("That operator"))
    if kind is ast.Add and all(map(values.is_text, operands)):  # joins labels
        return apply(lambda *parts: np.add(*(np.asarray(p, object) for p in parts)), operands)
    numbers = [*map(as_numbers, operands)]
    if any(map(is_by_row, numbers)):
        return apply(_ARITHMETIC[kind], numbers)
    # Constants are worked out in floats, since whole numbers such as 9**9**9 have no limit.
    result = _ARITHMETIC[kind](*(np.asarray(number, float) for number in numbers)).tolist()
    whole = all(isinstance(number, int) for number in numbers) and kind is not ast.Div
    return int(result) if whole and result.is_integer() else result


def _comparison(symbol: ast.cmpop, left: Any, right: Any) -> Any:
    if isinstance(symbol, ast.In | ast.NotIn):
        raise _Unlisted("To test for several values, write x.isin([...]).")
    if type(symbol) not in _COMPARISONS:
        raise _Unlisted("Compare with == or !=.")
    for side, other in ((left, right), (right, left)):
        values.require_single(side)
        if isinstance(side, pd.Series) and not is_by_row(other):
            _require_comparable(side, [other])
    if isinstance(left, pd.Series) and isinstance(right, pd.Series) and left.dtype != right.dtype:
        left, right = values.undeclared(left), values.undeclared(right)
    return _COMPARISONS[type(symbol)](left, right)


def _require_comparable(column: pd.Series, constants: list[Any]) -> None:
    """Text never equals a number, so such a test would be false in every row."""
    kind = pd.api.types.infer_dtype(values.undeclared(column)) if len(column) else "empty"
    for constant in constants:
        if isinstance(constant, str) and kind in ("integer", "floating", "boolean"):
            raise TypeError(f"the column holds numbers, and {show(constant)} is text.")
        if isinstance(constant, int | float) and kind == "string":
            raise TypeError(f"the column holds text, and {show(constant)} is a number.")


def _looked_up(column: pd.Series, method: str, arguments: list[Any]) -> pd.Series:
    """isin, map or replace."""
    if method == "replace" and len(arguments) == 2:
        arguments = [{arguments[0]: arguments[1]}]
    (table,) = arguments
    if not isinstance(table, list if method == "isin" else dict):
        raise TypeError(f"{method} takes a {'list' if method == 'isin' else 'dict'}.")
    column = values.undeclared(column)
    _require_comparable(column, list(table))
    if method == "replace":
        return column.astype(object).map(lambda cell: table.get(cell, cell)).infer_objects()
    return getattr(column, method)(table)


def _lookup(name: str, arguments: list[Any], options: dict[str, Any]) -> pd.Series:
    position = functions.LOOKUPS[name]
    if [j for j, argument in enumerate(arguments) if is_by_row(argument)] != [position]:
        raise _Unlisted(_other_rows(f"{name}() with a column as its table"))
    if name == "np.isin":
        _require_comparable(arguments[0], list(np.ravel(arguments[1]).tolist()))
    arguments[position] = arguments[position].to_numpy()
    return pd.Series(getattr(np, name.removeprefix("np."))(*arguments, **options))


def _cast(column: pd.Series, kind: str) -> pd.Series:
    if kind == "category":
        return column.astype(object)
    if kind not in (*CASTS, "int64", "float64"):
        raise TypeError("astype takes int, float, bool or str.")
    return values.undeclared(column).astype(kind)


def _category(
    data: Any, contrasts: Any = None, *, levels: Any = None, spans_intercept: bool = True
) -> Category:
    """C()."""
    data = data.values if isinstance(data, Category) else data
    if not isinstance(data, pd.Series) or is_by_row(contrasts):
        raise TypeError("C takes one column, and then a contrast such as Treatment('base').")
    return Category(data, contrasts, levels, spans_intercept)


def _hashed(
    data: pd.Series, levels: int, contrasts: Any = None, *, spans_intercept: bool = False
) -> Category:
    """formulaic's hashed(): labels sorted into a fixed number of bins."""
    from formulaic.transforms import hashed

    bins = functions.sequence("hashed", [levels], {})
    codes = np.asarray(hashed(data, levels)) if len(data) else np.zeros(0, int)
    return Category(pd.Series(codes), contrasts, bins, spans_intercept)
