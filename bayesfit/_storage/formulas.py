"""Which formulas may be stored.

A formula is text that is evaluated when the file is loaded, so it is held to a short list of
functions. None of them can run other code, and every later release must keep their meaning.
"""

import ast

from bayesfit._data.formula.design import Design
from bayesfit._data.formula.syntax import CONTRASTS, column_of
from bayesfit._errors import ModelError, show

NUMPY_NAMES = (
    *("abs", "clip", "cos", "exp", "expm1", "log", "log10", "log1p", "log2", "maximum", "minimum"),
    *("pi", "power", "sign", "sin", "sqrt", "square", "tanh", "where"),
)
FUNCTIONS = (
    *("I", "Q", "C", "abs", "sqrt", "log", "log10", "log2", "exp", "exp10", "exp2"),
    *("center", "scale", "standardize", "poly", "bs", "cc", "cr", "cs"),
    *CONTRASTS,
    *(f"contr.{name.lower()}" for name in CONTRASTS),
    *(f"np.{name}" for name in NUMPY_NAMES),
)
"""All that a stored formula may call or look up, as it is typed."""
PLAIN_SYNTAX = (
    ast.Name,
    ast.Load,
    ast.Constant,
    ast.List,
    ast.Tuple,
    ast.keyword,
    ast.UnaryOp,
    ast.unaryop,
    ast.BinOp,
    ast.operator,
    ast.Compare,
    ast.cmpop,
)
"""Names, literals, arithmetic and comparisons: no subscripts, lambdas or comprehensions."""


def check_storable(design: Design) -> None:
    """Raise a ModelError that names the first factor of the formula that is beyond the list."""
    for factor in (design.response, *design.factors):
        if not _is_listed(factor.tree):
            raise ModelError(
                f"The formula's {show(factor.name)} cannot be stored. A file is held to a short "
                "list, to keep out whatever could run code or change its meaning: columns, "
                f"operators, numbers, text and {', '.join(FUNCTIONS)}. Compute it as a column."
            )


def _is_listed(node: ast.AST) -> bool:
    """Whether an expression is made only of columns, plain syntax and the listed functions."""
    if column_of(node) is not None:
        return True
    if isinstance(node, ast.Attribute):
        return ast.unparse(node) in FUNCTIONS
    if isinstance(node, ast.Call):
        is_allowed = ast.unparse(node.func) in FUNCTIONS
    else:
        is_allowed = isinstance(node, PLAIN_SYNTAX)
    return is_allowed and all(_is_listed(child) for child in ast.iter_child_nodes(node))
