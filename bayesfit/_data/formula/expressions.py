"""Computing a factor. Its tree is walked here, so only what is listed can happen."""

import ast
import inspect
import operator
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any

import numpy as np
import pandas as pd

from bayesfit._data.column import Column
from bayesfit._data.formula import functions, operations, values
from bayesfit._data.formula.operations import Unlisted, other_rows
from bayesfit._data.formula.syntax import CASTS, CONTRASTS, MODULES, Factor, column_of, function_of
from bayesfit._data.formula.values import Basis, apply, as_flags, as_numbers, is_by_row
from bayesfit._errors import DataError, ModelError, check_size, show

SPLINE_COPIES = 4
"""A spline's recursion holds two sets of its columns, and the result is then stacked and used."""


@contextmanager
def _named_errors(factor: Factor) -> Iterator[None]:
    where = f"The formula's {show(factor.name)}"
    try:
        yield
    except Unlisted as error:
        raise ModelError(f"{where} cannot be used. {error}") from None
    except ModelError:
        raise
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise DataError(f"{where} cannot be computed: {error}") from error


@dataclass(frozen=True, eq=False)
class Evaluator:
    """Computes factors from complete columns."""

    columns: Mapping[str, Column]
    state: dict[str, Any]
    """What each call of a transform has learnt. A call that is not yet here adds itself."""
    may_summarise: bool = False

    def __call__(self, factor: Factor) -> Any:
        with _named_errors(factor):
            value = self._value(factor.tree)
            if not is_by_row(value) and not isinstance(factor.tree, ast.Constant):
                raise Unlisted("It reads no column. Put its values in the data as a column.")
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
            case ast.Attribute(ast.Attribute(column, "cat"), "codes"):
                return operations.ranks(self._value(column))
            case ast.Attribute(column, "values"):
                return self._value(column)
            case ast.Subscript(ast.Attribute(column, "str"), ast.Slice() as part):
                ends = (end and self._constant(end) for end in (part.lower, part.upper, part.step))
                return self._value(column).str.slice(*ends)
            case ast.Subscript(ast.Attribute(column, "str"), position):
                return self._value(column).str.get(self._constant(position))
            case ast.UnaryOp(symbol, operand):
                return operations.operation(symbol, self._value(operand))
            case ast.BinOp(left, symbol, right):
                return operations.operation(symbol, self._value(left), self._value(right))
            case ast.Compare(first, symbols, rest):
                sides = [self._value(side) for side in (first, *rest)]
                return reduce(operator.and_, map(operations.comparison, symbols, sides, sides[1:]))
            case ast.BoolOp() | ast.IfExp():
                raise Unlisted("Join conditions with & and |, and choose with np.where.")
            case ast.Call(ast.Attribute(owner, method)) if not _is_module(owner):
                return self._method(owner, method, node)
            case ast.Call():
                return self._call(function_of(node) or "", node)
        raise Unlisted("It could run code or read other rows. Compute it as a column.")

    def _constant(self, node: ast.expr) -> Any:
        if is_by_row(value := self._value(node)):
            raise Unlisted(other_rows("A column in a list or an option"))
        return value

    def _options(self, call: ast.Call) -> dict[str, Any]:
        return {str(given.arg): self._constant(given.value) for given in call.keywords}

    def _call(self, name: str, call: ast.Call) -> Any:
        if name in functions.TRANSFORMS:
            return self._transform(name, call)
        if name == "np.select":
            return self._select(call)
        arguments = [self._value(argument) for argument in call.args]
        options = self._options(call)
        if name == "I" and len(arguments) == 1:
            operations.refuse_options(name, options)
            return arguments[0]
        if name == "np.where" and len(arguments) == 3:
            operations.refuse_options(name, options)
            return apply(np.where, [as_numbers(arguments[0]), *arguments[1:]])
        if found := functions.elementwise(name):
            function, counts = found
            if len(arguments) not in counts:
                raise TypeError(f"{name} takes {counts[-1]} argument(s), not {len(arguments)}.")
            operations.require_safe(options)
            return apply(partial(function, **options), [*map(as_numbers, arguments)])
        if name == "C":
            return operations.category(*arguments, **options)
        if name == "hashed":
            return operations.hashed(*arguments, **options)
        if name in functions.LOOKUPS:
            return operations.lookup(name, arguments, options)
        if self.may_summarise and name.removeprefix("np.") in functions.SUMMARIES:
            column = np.array(arguments[0])  # a copy, which overwrite_input= may sort
            return getattr(np, name.removeprefix("np."))(column, *arguments[1:], **options)
        if not any(map(is_by_row, arguments)):
            if name in functions.SEQUENCES:
                return functions.sequence(name, arguments, options)
            if name in CONTRASTS or name.startswith("contr."):
                return _named(name)(*arguments, **options)
        raise Unlisted(functions.ADVICE.get(name) or other_rows(f"{name}()"))

    def _select(self, call: ast.Call) -> Any:
        """np.select(conditions, choices, default), as one np.where inside another."""
        given = dict(zip(("condlist", "choicelist", "default"), call.args))
        given |= {str(option.arg): option.value for option in call.keywords}
        conditions, choices = given.pop("condlist"), given.pop("choicelist")
        default = given.pop("default", ast.Constant(0))
        operations.refuse_options("np.select", given)
        if not isinstance(conditions, ast.List) or not isinstance(choices, ast.List):
            raise TypeError("np.select takes a list of conditions and a list of choices.")
        result = self._value(default)
        for condition, choice in zip(conditions.elts[::-1], choices.elts[::-1], strict=True):
            result = apply(
                np.where, [as_flags(self._value(condition)), self._value(choice), result]
            )
        return result

    def _method(self, owner: ast.expr, name: str, call: ast.Call) -> Any:
        if isinstance(owner, ast.Attribute) and owner.attr == "str":
            if name not in functions.TEXT_METHODS:
                raise Unlisted(other_rows(f".str.{name}()"))
            text = self._value(owner.value).astype(str).str
            return getattr(text, name)(*map(self._constant, call.args), **self._options(call))
        column = self._value(owner)
        if not isinstance(column, pd.Series):
            raise Unlisted(other_rows(f".{name}()"))
        options = self._options(call)
        if name in functions.METHODS:
            return operations.method(column, name, [*map(self._value, call.args)], options)
        constants = [*map(self._constant, call.args)]
        if name == "to_numpy":
            if constants or options:
                raise TypeError("to_numpy takes no arguments. To convert, write .astype(...).")
            return column
        if name == "astype":
            operations.refuse_options(name, options)
            return operations.cast(column, *constants)
        if name in functions.LOOKUP_METHODS:
            operations.refuse_options(name, options)
            return operations.lookup_method(column, name, constants)
        if self.may_summarise and name in functions.SUMMARIES:
            return np.asarray(getattr(column, name)(*constants, **options)).tolist()
        raise Unlisted(other_rows(f".{name}()"))

    def basis_widths(self, factor: Factor) -> list[int]:
        """About how many columns each transform in the factor will make, without making them."""
        calls = [node for node in ast.walk(factor.tree) if isinstance(node, ast.Call)]
        with _named_errors(factor):
            return [
                functions.width(name, self._arguments(name, call, is_learnt=False)[1])
                for call in calls
                if (name := function_of(call)) in functions.TRANSFORMS
            ]

    def _arguments(
        self, name: str, call: ast.Call, is_learnt: bool
    ) -> tuple[ast.expr, dict[str, Any]]:
        """A transform's column, and its options but for those that it remembers already."""
        from formulaic.transforms import TRANSFORMS

        keywords = {str(given.arg): given.value for given in call.keywords}
        bound = inspect.signature(TRANSFORMS[name]).bind(*call.args, **keywords)
        (_, column), *rest = bound.arguments.items()
        options = {}
        for option, node in rest:
            if option.startswith("_"):
                raise TypeError(f"{name} has no option {option}.")
            if option not in functions.REMEMBERED_OPTIONS:
                options[option] = self._constant(node)
            elif not is_learnt:
                options[option] = replace(self, may_summarise=True)._constant(node)
        return column, options

    def _transform(self, name: str, call: ast.Call) -> Any:
        from formulaic.transforms import TRANSFORMS

        key = ast.unparse(call)
        state = deepcopy(self.state.get(key, {}))
        column, options = self._arguments(name, call, is_learnt=bool(state))
        x = as_numbers(self._value(column))
        if not is_by_row(x):
            raise TypeError(f"{name} takes a column.")
        if not state and not len(x.values) and not options.get("raw"):
            raise ValueError("there are no complete rows for it to learn from.")
        cells = SPLINE_COPIES * x.values.size * functions.width(name, options)
        check_size(cells, f"The formula's {name}()", "Ask for fewer columns, or fit in parts.")
        result = TRANSFORMS[name](np.asarray(x.values), **options, _state=state)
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
    raise Unlisted(f"It knows no {name}.")
