"""Which formulas may be stored. A formula evaluates Python, so a stored one is held to a list."""

import ast

from bayesfit._data.formula import Design, syntax
from bayesfit._errors import ModelError, show

_NUMPY = "abs cos exp expm1 log log10 log1p log2 maximum minimum power sign sin sqrt square tanh"
_CONTRASTS = "Treatment Sum Helmert Diff Poly"
FUNCTIONS = (
    *"I Q C log log10 log2 exp exp10 exp2 center scale standardize poly bs cc cr cs".split(),  # noqa: SIM905
    *_CONTRASTS.split(),
    *(f"contr.{name}" for name in _CONTRASTS.lower().split()),
    *(f"np.{name}" for name in _NUMPY.split()),
)
_PLAIN = (
    ast.Expression, ast.Name, ast.Load, ast.List, ast.Tuple, ast.keyword,
    ast.UnaryOp, ast.Compare, ast.operator, ast.unaryop, ast.cmpop,
)  # fmt: skip


def check_storable(design: Design) -> None:
    for factor in (design.response, *design.factors):
        if factor.eval_method.value == "python" and (part := _forbidden(syntax(factor.expr)[0])):
            raise ModelError(
                f"The formula's {show(ast.unparse(part))} could run code, so it cannot be stored. "
                "Compute it as a column. A stored formula has column names, operators, numbers, "
                f"plain text and {', '.join(FUNCTIONS)}."
            )


def _forbidden(node: ast.AST) -> ast.AST | None:
    children = list(ast.iter_child_nodes(node))
    if isinstance(node, ast.Call):
        allowed, children = ast.unparse(node.func) in FUNCTIONS, children[1:]
    elif isinstance(node, ast.Attribute):  # a contrast may be named without being called
        allowed, children = ast.unparse(node) in FUNCTIONS, []
    elif isinstance(node, ast.Constant):
        # formulaic pastes a transform's text into code, where a quotation mark would end a string.
        allowed = not isinstance(node.value, bytes) and not set(str(node.value)) & set("\"'\\`")
    elif isinstance(node, ast.BinOp):
        # A power of whole numbers, such as 9**9**9, can take for ever.
        on_column = any(isinstance(part, ast.Name) for part in ast.walk(node))
        short = len(ast.unparse(node.right)) <= 4 and "**" not in ast.unparse(node.left)
        allowed = on_column or short or not isinstance(node.op, ast.Pow | ast.LShift)
    else:
        allowed = isinstance(node, _PLAIN)
    return next(filter(None, map(_forbidden, children)), None) if allowed else node
