"""Step 4: computing a factor from the rows.

A factor is a tree of Python syntax, such as `log(Q('x') + 1)`. It is never run as Python.
`Evaluator` walks it from the leaves up, so only what is written out here can happen. A leaf is a
column or a constant. Any other node has its operands computed, and is then passed to `operations`
or `transforms`. The types of the results are in `values`.

>>> from bayesfit._data.column import Place
>>> from bayesfit._data.formula.terms import parse
>>> evaluate = Evaluator({"x": Column("x", np.array([1.0, 2.0, 6.0]), Place())}, state={})
>>> factor = parse("I(2 * center(x)) ~ 1", dot=(), synonyms=()).response
>>> evaluate(factor).tolist()
[-4.0, -2.0, 6.0]
>>> float(evaluate.state["center(Q('x'))"]["center"])
3.0
"""

import ast
import operator
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import reduce
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from bayesfit._data.column import Column
from bayesfit._data.formula import functions, operations, transforms
from bayesfit._data.formula.functions import Unlisted, may_read_other_rows
from bayesfit._data.formula.operations import Options
from bayesfit._data.formula.syntax import Factor, column_of, function_of, starts_with_module
from bayesfit._data.formula.values import Value, apply, as_flags, as_numbers, as_series, is_by_row
from bayesfit._errors import DataError, ModelError, show

_UNKNOWN_SYNTAX = "It could run code or read other rows. Compute it as a column."


@dataclass(frozen=True, eq=False)
class Evaluator:
    """Computes factors from columns that have no gaps."""

    columns: Mapping[str, Column]
    state: dict[str, Any]
    """What each call of a transform has learnt. A call that is not here yet adds itself."""
    may_summarise: bool = False
    """Whether `x.mean()` and the like are allowed, as they are in a remembered option."""

    def __call__(self, factor: Factor) -> Value:
        """The factor's value for each row, or one number for the 2 of `2:x`."""
        with _errors_naming(factor):
            value = self._value(factor.tree)
            if not is_by_row(value) and not isinstance(factor.tree, ast.Constant):
                raise Unlisted("It reads no column. Put its values in the data as a column.")
        return value

    def transform_widths(self, factor: Factor) -> list[int]:
        """About how many columns each transform in the factor will make, without making them."""
        widths = []
        with _errors_naming(factor):
            for name, call in transforms.calls_in(factor):
                _, option_nodes = transforms.split_arguments(name, call)
                options = self._transform_options(name, option_nodes, is_learnt=False)
                widths.append(transforms.width(name, options))
        return widths

    def _value(self, node: ast.expr) -> Value:
        """The value of any node."""
        name = column_of(node)
        if name is not None:
            return as_series(self.columns[name])
        match node:
            case ast.Name() | ast.Attribute(ast.Name()):  # Sum, np.pi
                return operations.named_constant(ast.unparse(node))
            case ast.Constant() | ast.List() | ast.Tuple() | ast.Set() | ast.Dict():
                return self._literal(node)
            case ast.Attribute() | ast.Subscript():
                return self._accessor(node)
            case ast.Call(ast.Attribute(ast.Attribute(owner, "str"), method)) if _is_data(owner):
                return self._text_method(owner, method, node)
            case ast.Call(ast.Attribute(owner, method)) if _is_data(owner):
                return self._method(owner, method, node)
            case ast.Call():
                return self._function(node)
        return self._operator(node)

    def _constant(self, node: ast.expr) -> Value:
        """The value of a node that must be the same for all rows."""
        value = self._value(node)
        if is_by_row(value):
            raise may_read_other_rows("A column in a list or an option")
        return value

    def _options(self, call: ast.Call) -> Options:
        return {str(option.arg): self._constant(option.value) for option in call.keywords}

    def _literal(self, node: ast.expr) -> Value:
        """A number, a string, or a list or dict of constants. A tuple or a set becomes a list."""
        match node:
            case ast.Constant(constant):
                return constant
            case ast.List(items) | ast.Tuple(items) | ast.Set(items):
                return [self._constant(item) for item in items]
            case ast.Dict(keys, items) if None not in keys:  # The key of **other is None.
                return {
                    self._constant(key): self._constant(item)
                    for key, item in zip(keys, items)
                    if key is not None
                }
        raise Unlisted(_UNKNOWN_SYNTAX)

    def _accessor(self, node: ast.expr) -> Value:
        """`g.cat.codes`, `x.values`, `g.str[1:3]` or `g.str[0]`."""
        match node:
            case ast.Attribute(ast.Attribute(column, "cat"), "codes"):
                return operations.level_codes(self._value(column))
            case ast.Attribute(column, "values"):
                return self._value(column)
            case ast.Subscript(ast.Attribute(column, "str"), ast.Slice(start, stop, step)):
                text = self._value(column).str
                bounds = [self._slice_bound(bound) for bound in (start, stop, step)]
                return text.slice(*bounds)
            case ast.Subscript(ast.Attribute(column, "str"), position):
                return self._value(column).str.get(self._constant(position))
        raise Unlisted(_UNKNOWN_SYNTAX)

    def _slice_bound(self, node: ast.expr | None) -> Value:
        return None if node is None else self._constant(node)

    def _operator(self, node: ast.expr) -> Value:
        """Arithmetic, logic or a comparison."""
        match node:
            case ast.UnaryOp(symbol, operand):
                return operations.operation(symbol, self._value(operand))
            case ast.BinOp(left, symbol, right):
                return operations.operation(symbol, self._value(left), self._value(right))
            case ast.Compare(first, symbols, rest):  # a < b < c is (a < b) & (b < c).
                sides = [self._value(side) for side in (first, *rest)]
                links = (
                    operations.comparison(symbol, *pair)
                    for symbol, pair in zip(symbols, pairwise(sides))
                )
                return reduce(operator.and_, links)
            case ast.BoolOp() | ast.IfExp():
                raise Unlisted("Join conditions with & and |, and choose with np.where.")
        raise Unlisted(_UNKNOWN_SYNTAX)

    def _function(self, call: ast.Call) -> Value:
        """A call such as `log(x)` or `np.clip(x, 0, 1)`."""
        name = function_of(call) or ""
        if name in functions.TRANSFORMS:
            return self._transform(name, call)
        if name == "np.select":
            return self._select(call)
        arguments = [self._value(argument) for argument in call.args]
        options = self._options(call)
        if self.may_summarise and name.removeprefix("np.") in functions.SUMMARIES:
            return operations.summary(name, arguments, options)
        return operations.call(name, arguments, options)

    def _select(self, call: ast.Call) -> Value:
        """`np.select(conditions, choices, default)`, the one call whose lists may hold columns."""
        given = dict(zip(("condlist", "choicelist", "default"), call.args))
        given |= {str(option.arg): option.value for option in call.keywords}
        conditions = given.pop("condlist")
        choices = given.pop("choicelist")
        default = given.pop("default", ast.Constant(0))
        operations.refuse_options("np.select", given)
        if not isinstance(conditions, ast.List) or not isinstance(choices, ast.List):
            raise TypeError("np.select takes a list of conditions and a list of choices.")

        # The first condition that holds must win, so it is applied last.
        result = self._value(default)
        for condition, choice in zip(conditions.elts[::-1], choices.elts[::-1], strict=True):
            holds = as_flags(self._value(condition))
            result = apply(np.where, [holds, self._value(choice), result])
        return result

    def _method(self, owner: ast.expr, name: str, call: ast.Call) -> Value:
        """A call such as `x.clip(0, 1)`."""
        column = self._value(owner)
        if not isinstance(column, pd.Series):
            raise may_read_other_rows(f".{name}()")
        options = self._options(call)
        if name in functions.METHODS:
            arguments = [self._value(argument) for argument in call.args]
        else:
            arguments = [self._constant(argument) for argument in call.args]
        if self.may_summarise and name in functions.SUMMARIES:
            return operations.summary_method(column, name, arguments, options)
        return operations.method(column, name, arguments, options)

    def _text_method(self, owner: ast.expr, name: str, call: ast.Call) -> Value:
        """A call such as `g.str.lower()`."""
        if name not in functions.TEXT_METHODS:
            raise may_read_other_rows(f".str.{name}()")
        text = self._value(owner).astype(str).str
        arguments = [self._constant(argument) for argument in call.args]
        return getattr(text, name)(*arguments, **self._options(call))

    def _transform(self, name: str, call: ast.Call) -> Value:
        """A call such as `center(x)`, which learns from these rows unless it has a state."""
        key = transforms.state_key(call)
        state = deepcopy(self.state.get(key, {}))  # formulaic writes to the dict that it is given
        column, option_nodes = transforms.split_arguments(name, call)
        options = self._transform_options(name, option_nodes, is_learnt=bool(state))
        x = as_numbers(self._value(column))
        if not is_by_row(x):
            raise TypeError(f"{name} takes a column.")
        result = transforms.run(name, x, options, state)
        if state:
            self.state[key] = state
        return result

    def _transform_options(
        self, name: str, nodes: Mapping[str, ast.expr], is_learnt: bool
    ) -> Options:
        """A transform's options, without those that its state holds already.

        An option such as `knots=np.quantile(x, [0.5])` may read all the rows, since it is computed
        only while the transform learns.
        """
        options = {}
        for option, node in nodes.items():
            if option.startswith("_"):  # formulaic's own, such as _state
                raise TypeError(f"{name} has no option {option}.")
            if option not in functions.REMEMBERED_OPTIONS:
                options[option] = self._constant(node)
            elif not is_learnt:
                summarising = replace(self, may_summarise=True)
                options[option] = summarising._constant(node)
        return options


def _is_data(owner: ast.expr) -> bool:
    """Whether a call after `owner` and a dot is a method, unlike the function `np.log`."""
    return not starts_with_module(owner)


@contextmanager
def _errors_naming(factor: Factor) -> Iterator[None]:
    """Turn whatever goes wrong in a factor into a ModelError or DataError that names it."""
    subject = f"The formula's {show(factor.name)}"
    try:
        yield
    except Unlisted as error:
        raise ModelError(f"{subject} cannot be used. {error}") from None
    except ModelError:  # It is a ValueError, but has its whole message already.
        raise
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise DataError(f"{subject} cannot be computed: {error}") from error
