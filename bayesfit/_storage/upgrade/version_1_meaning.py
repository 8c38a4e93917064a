"""Rewriting the text of a format 1 formula so that it means what it meant then.

Format 1 left a formula's meaning to formulaic and NumPy, which read these otherwise:

    typed                        meant then            and is rewritten as
    exp10(x)                     x to the tenth        np.power(x, 10)
    (a > 0) + (b > 0)            either condition      (a > 0) | (b > 0)
    (a > 0) * (b > 0)            both conditions       (a > 0) & (b > 0)
    -(a > 0)                     its opposite          ~(a > 0)
    after - before ~ x           a model of `after`    after ~ x
    scale(poly(x, 2))            columns [0] and [1]   scale(1 * poly(x, 2))

Of two conditions, `np.maximum` and `np.minimum` were conditions too: either, and both. A scaled
polynomial now keeps its columns' numbers, [1] and [2], but arithmetic numbers them from 0 again.
"""

import ast
import keyword
from collections.abc import Mapping
from copy import deepcopy

from bayesfit._data.formula.syntax import Factor, column_of, function_of, tokenize
from bayesfit._data.formula.terms import parse

SCALINGS = ("center", "scale", "standardize")
"""The transforms that could be applied to the columns of a polynomial."""


def with_old_meaning(text: str) -> tuple[str, dict[Factor, Factor]]:
    """The rewritten formula, and for each factor that was changed, the one that it replaces."""
    tokens = tokenize(text, {})
    text_by_alias = {}
    originals = {}
    for alias, factor in tokens.factors.items():
        tree = _OldMeaning().visit(deepcopy(factor.tree))
        if ast.unparse(tree) == factor.key:
            text_by_alias[alias] = _factor_text(factor)
        else:
            rewritten = Factor.of(expression_text(tree), tree)
            text_by_alias[alias] = _factor_text(rewritten)
            originals[rewritten] = factor

    left_aliases, _, right_aliases = tokens.skeleton.partition("~")
    has_one_response = left_aliases.strip("( )") in tokens.factors
    if has_one_response and not originals:
        return text, originals
    left = _spelt_out(left_aliases, text_by_alias)
    right = _spelt_out(right_aliases, text_by_alias)
    if not has_one_response:
        left = _only_term(left)
    return f"{left} ~ {right}", originals


def expression_text(tree: ast.AST) -> str:
    """An expression as a user would type it, with `x` or a name in backticks for `Q('x')`."""
    return ast.unparse(_ColumnsByName().visit(deepcopy(tree)))


def _spelt_out(aliases: str, text_by_alias: Mapping[str, str]) -> str:
    """One side of a formula, from its skeleton such as "f1 + f2"."""
    return " ".join(text_by_alias.get(word, word) for word in aliases.split())


def _only_term(left: str) -> str:
    """The left side was a set of terms, as the right is, of which exactly one had to remain."""
    (term,) = parse(f"y ~ {left}", (), ()).terms
    (response,) = term
    return _factor_text(response)


def _factor_text(factor: Factor) -> str:
    """A factor as it stands in a formula. An expression that is no call needs braces."""
    if factor.name == factor.column:
        return _column_text(factor.name)
    if isinstance(factor.tree, ast.Call):
        return factor.name
    return "{" + factor.name + "}"


def _column_text(name: str) -> str:
    is_plain = name.isidentifier() and not keyword.iskeyword(name)
    return name if is_plain else f"`{name}`"


class _ColumnsByName(ast.NodeTransformer):
    def visit_Call(self, node: ast.Call) -> ast.AST:
        column = column_of(node)
        if column is None:
            return self.generic_visit(node)
        return ast.Name(_column_text(column))


class _OldMeaning(ast.NodeTransformer):
    """Makes the replacements within an expression, from the innermost outwards."""

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        function = function_of(node)
        if function == "exp10":
            power = ast.Attribute(ast.Name("np"), "power")
            return ast.Call(power, [*node.args, ast.Constant(10)], [])
        if function in ("np.maximum", "np.minimum") and all(map(_is_condition, node.args)):
            operator = ast.BitOr() if function == "np.maximum" else ast.BitAnd()
            return ast.BinOp(node.args[0], operator, node.args[1])
        if function in SCALINGS and node.args and _is_orthogonal_polynomial(node.args[0]):
            node.args[0] = ast.BinOp(ast.Constant(1), ast.Mult(), node.args[0])
        return node

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        self.generic_visit(node)
        if isinstance(node.op, ast.Add | ast.Mult) and _is_condition(node):
            node.op = ast.BitOr() if isinstance(node.op, ast.Add) else ast.BitAnd()
        return node

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        self.generic_visit(node)
        if isinstance(node.op, ast.USub) and _is_condition(node.operand):
            node.op = ast.Invert()
        return node


def _is_orthogonal_polynomial(node: ast.AST) -> bool:
    """Whether it is a call of `poly` without `raw=True`. Raw powers are still numbered from 0."""
    match node:
        case ast.Call(ast.Name("I"), [inner]):
            return _is_orthogonal_polynomial(inner)
        case ast.Call(ast.Name("poly"), arguments, keywords):
            raw = [*arguments[2:], *(given.value for given in keywords if given.arg == "raw")]
            return not any(isinstance(flag, ast.Constant) and flag.value for flag in raw)
    return False


def _is_condition(node: ast.AST) -> bool:
    """Whether an expression gave booleans: a comparison, or comparisons that are combined."""
    match node:
        case ast.BinOp(left, ast.Add() | ast.Mult(), right):
            return _is_condition(left) and _is_condition(right)
        case ast.BinOp(left, ast.BitAnd() | ast.BitOr() | ast.BitXor(), right):
            return _is_condition(left) and _is_condition(right)
        case ast.UnaryOp(ast.Invert(), operand) | ast.Call(ast.Name("I"), [operand]):
            return _is_condition(operand)
    return isinstance(node, ast.Compare)
