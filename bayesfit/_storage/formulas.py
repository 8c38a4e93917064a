"""Which formulas may be stored: those of a short list, which every later release must honour."""

import ast

from bayesfit._data.formula.design import Design
from bayesfit._data.formula.syntax import CONTRASTS, column_of
from bayesfit._errors import ModelError, show

_NUMPY = (
    *("abs", "clip", "cos", "exp", "expm1", "log", "log10", "log1p", "log2", "maximum", "minimum"),
    *("pi", "power", "sign", "sin", "sqrt", "square", "tanh", "where"),
)
FUNCTIONS = (
    *("I", "Q", "C", "abs", "sqrt", "log", "log10", "log2", "exp", "exp10", "exp2"),
    *("center", "scale", "standardize", "poly", "bs", "cc", "cr", "cs"),
    *CONTRASTS,
    *(f"contr.{name.lower()}" for name in CONTRASTS),
    *(f"np.{name}" for name in _NUMPY),
)
_PLAIN = (
    ast.Name, ast.Load, ast.Constant, ast.List, ast.Tuple, ast.keyword,
    ast.UnaryOp, ast.BinOp, ast.Compare, ast.operator, ast.unaryop, ast.cmpop,
)  # fmt: skip


def check_storable(design: Design) -> None:
    for factor in (design.response, *design.factors):
        if not _is_listed(factor.tree):
            raise ModelError(
                f"The formula's {show(factor.name)} cannot be stored. A file is held to a short "
                "list, to keep out whatever could run code or change its meaning: columns, "
                f"operators, numbers, text and {', '.join(FUNCTIONS)}. Compute it as a column."
            )


def _is_listed(node: ast.AST) -> bool:
    if column_of(node) is not None:
        return True
    if isinstance(node, ast.Attribute):
        return ast.unparse(node) in FUNCTIONS
    known = (
        ast.unparse(node.func) in FUNCTIONS
        if isinstance(node, ast.Call)
        else isinstance(node, _PLAIN)
    )
    return known and all(map(_is_listed, ast.iter_child_nodes(node)))
