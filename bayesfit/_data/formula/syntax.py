"""Step 1: cutting a formula's text into factors.

A column may be named `log`, `Sepal.Length` or `cost ($)`. So that no later step can take such a
name for a function or for arithmetic, `tokenize` settles here which words are columns. It parses
each factor as a Python expression and rewrites every column in it as `Q('name')`. What is left of
the text is a skeleton of aliases and operators, which `terms` expands.

>>> tokens = tokenize("y ~ log(log) * `cost ($)`", synonyms={})
>>> tokens.skeleton
'f0 ~ f1 * f2'
>>> [factor.key for factor in tokens.factors.values()]
["Q('y')", "log(Q('log'))", "Q('cost ($)')"]
"""

import ast
import keyword
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from bayesfit._errors import ModelError, show

MODULES = ("np", "contr")
"""Before a dot, these are NumPy and formulaic's contrasts: `np.log(x)`, `contr.sum`."""
CONTRASTS = ("Treatment", "Sum", "Helmert", "Diff", "Poly")
"""As an option of `C()` or `hashed()`, these are contrasts: `C(g, Sum)`."""
CASTS = ("int", "float", "bool", "str")
"""As an argument of `.astype()`, these are types."""
ATTRIBUTES = ("str", "values")
"""What may follow a column and a dot. Any other dotted name is a column's, as in Sepal.Length."""

_QUOTED = re.compile(
    r"""
      `[^`]*`                                # a column's name in backticks
    | (?:\br)? " (?: \\. | [^"\\] )* "       # a string, perhaps raw, in double quotes
    | (?:\br)? ' (?: \\. | [^'\\] )* '       # or in single quotes
    """,
    re.VERBOSE,
)
_TERM_OPERATOR = re.compile(r"[-+*/:^~]+|in")


@dataclass(frozen=True)
class Factor:
    """A column, or an expression of columns such as `log(x)`.

    Factors are compared by `key` alone, so two ways of typing one factor are equal.
    """

    key: str
    """`tree` as text: "log(Q('x'))"."""
    name: str = field(compare=False)
    """As it appears in the names of the coefficients: "log(x)"."""
    tree: ast.expr = field(compare=False)
    """The parsed expression, with every column written `Q('name')`."""

    @classmethod
    def of(cls, name: str, tree: ast.expr) -> "Factor":
        """The factor that computes `tree`."""
        return cls(ast.unparse(tree), name, tree)

    @classmethod
    def of_column(cls, name: str) -> "Factor":
        """The factor that is just the column `name`."""
        return cls(f"Q({name!r})", name, _column_node(name))

    @property
    def column(self) -> str | None:
        """The column's name if the factor is a bare column, and None if it is computed."""
        return column_of(self.tree)

    @property
    def columns(self) -> list[str]:
        """All the columns that the factor reads."""
        column = self.column
        if column is not None:
            return [column]
        return list(_columns_in(self.tree))


@dataclass(frozen=True)
class Tokens:
    """A formula whose factors have been replaced by aliases."""

    skeleton: str
    """The aliases, operators, brackets and numbers, with spaces between: "f0 ~ f1 + f2 - 1"."""
    factors: Mapping[str, Factor]
    """The factor that each alias stands for."""


def tokenize(text: str, synonyms: Mapping[str, str]) -> Tokens:
    """Cut a formula into its factors and the skeleton that joins them.

    If one column is typed in two ways, such as `share` and `SHARE`, then `synonyms` maps the
    second spelling to the first, and both become the same factor.
    """
    masked_text, quoted = _mask_quotes(text)
    reader = _FactorReader(text, quoted, _MarkColumns(synonyms))
    words: list[str] = []
    factors: dict[str, Factor] = {}
    for word, kind in _split(masked_text, text):
        if kind in ("name", "python"):
            alias = f"f{len(factors)}"
            factors[alias] = reader.column(word) if kind == "name" else reader.expression(word)
            words.append(alias)
        elif kind == "operator":
            words.append(_term_operator(word, text))
        else:
            words.append(word)
    return Tokens(" ".join(words), factors)


def without_quotes(text: str) -> str:
    """The formula with a lone backtick in place of each string and each name in backticks."""
    return _QUOTED.sub(" ` ", text)


def unreadable(text: str, problem: str) -> ModelError:
    """The error for a formula that is not well formed."""
    return ModelError(f"The formula {show(text)} cannot be read: {problem}")


def column_of(node: ast.AST) -> str | None:
    """The name in `Q('name')`, or None for any other node."""
    match node:
        case ast.Call(ast.Name("Q"), [ast.Constant(str(name) | int(name))], []):
            return str(name)
    return None


def function_of(node: ast.AST) -> str | None:
    """The name that a node calls, such as "log" or "np.where"; None for a method or no call."""
    return _dotted_name(node.func) if isinstance(node, ast.Call) else None


def starts_with_module(node: ast.expr) -> bool:
    """Whether the node is one of `MODULES` or a dotted name within one, such as `np.pi`."""
    while isinstance(node, ast.Attribute):
        node = node.value
    return isinstance(node, ast.Name) and node.id in MODULES


def _column_node(name: str) -> ast.Call:
    return ast.Call(ast.Name("Q"), [ast.Constant(name)], [])


def _columns_in(tree: ast.AST) -> Iterator[str]:
    for node in ast.walk(tree):
        name = column_of(node)
        if name is not None:
            yield name


def _dotted_name(node: ast.AST) -> str | None:
    """The text of a node such as `a` or `a.b.c`, or None for any other node."""
    match node:
        case ast.Name(name):
            return name
        case ast.Attribute(owner, attribute):
            owner_name = _dotted_name(owner)
            if owner_name:
                return f"{owner_name}.{attribute}"
    return None


def _without_backticks(word: str) -> str:
    return word.removeprefix("`").removesuffix("`")


def _mask_quotes(text: str) -> tuple[str, dict[str, str]]:
    """The text with a placeholder for each quoted part, and the part that each stands for.

    formulaic's tokenizer counts brackets even inside quotes, so it must not see what they hold.
    """
    prefix = "_q"
    while prefix in text:  # so that no column's name can be a placeholder
        prefix += "_"
    quoted: dict[str, str] = {}

    def mask(match: re.Match[str]) -> str:
        placeholder = f"{prefix}{len(quoted)}"
        quoted[placeholder] = match.group()
        return f" {placeholder} "

    return _QUOTED.sub(mask, text), quoted


def _split(masked_text: str, text: str) -> list[tuple[str, str]]:
    """formulaic's tokens, each with its kind. "python" is a call or an expression in braces."""
    from formulaic.errors import FormulaicError
    from formulaic.parser import algos

    try:
        tokens: list[Any] = list(algos.tokenize(masked_text))
    except FormulaicError:
        raise unreadable(text, "a bracket, backtick or quotation mark is not closed.") from None
    return [(token.token, token.kind.value) for token in tokens]


def _term_operator(symbol: str, text: str) -> str:
    """An operator as the skeleton spells it. One that cannot stand between terms is refused."""
    if symbol in ("|", "||"):
        return symbol
    if not _TERM_OPERATOR.fullmatch(symbol):
        raise unreadable(
            text,
            f"{show(symbol)} is not an operator between terms. Put arithmetic and comparisons "
            "inside I(...), and an unusual column name in backticks.",
        )
    # The tokenizer strips the percent signs from %in%.
    return "%in%" if symbol == "in" else symbol


@dataclass(frozen=True)
class _FactorReader:
    """Makes a factor of one token of the masked text."""

    text: str
    """The whole formula, for messages."""
    quoted: Mapping[str, str]
    """What each placeholder stands for, with its quotation marks or backticks."""
    marker: "_MarkColumns"

    def column(self, token: str) -> Factor:
        """The factor for a name that stands alone between operators."""
        name = token
        if token in self.quoted:
            typed = self.quoted[token]
            if not typed.startswith("`"):
                raise unreadable(self.text, f"{typed} is text. Put a column's name in backticks.")
            name = _without_backticks(typed)
        return Factor.of(name, self.marker.column(name))

    def expression(self, token: str) -> Factor:
        """The factor for a call such as `log(x)`, or for an expression in braces."""
        source = token.strip()
        try:
            masked_tree = ast.parse(source, mode="eval").body
            typed_tree = _UnmaskQuotes(source, self.quoted).visit(masked_tree)
            name = ast.unparse(typed_tree)
            return Factor.of(name, self.marker.visit(typed_tree))
        except (SyntaxError, ValueError):
            raise unreadable(
                self.text,
                f"{show(self._as_typed(token))} is not a valid expression. A column's name needs "
                "backticks if it has spaces or punctuation, or is a word of Python such as class.",
            ) from None

    def _as_typed(self, token: str) -> str:
        return re.sub(r" (\w+) ", lambda match: self.quoted.get(match[1], match[0]), token)


@dataclass
class _UnmaskQuotes(ast.NodeTransformer):
    """Puts strings and quoted names back into a tree. A name keeps backticks if it needs them."""

    source: str
    quoted: Mapping[str, str]

    def visit_Name(self, node: ast.Name) -> ast.expr:
        word = self._spelling(node)
        word = self.quoted.get(word, word)
        if word[-1] in "'\"":
            return ast.Constant(ast.literal_eval(word))
        bare = _without_backticks(word)
        if bare.isidentifier() and not keyword.iskeyword(bare):
            return ast.Name(bare)
        return ast.Name(word)

    def _spelling(self, node: ast.Name) -> str:
        """The name as it was typed. Python's parser would turn a micro sign into a Greek mu."""
        if self.source.isascii():
            return node.id
        return ast.get_source_segment(self.source, node) or ""


@dataclass
class _MarkColumns(ast.NodeTransformer):
    """Rewrites every name that stands for a column as `Q('name')`.

    Its place decides what a name is. In `C(Sum, Sum)`, `C` is called and so is a function, the
    first `Sum` is a column, and the second is a contrast.
    """

    synonyms: Mapping[str, str]

    def column(self, name: str) -> ast.expr:
        return _column_node(self.synonyms.get(name, name))

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return self.column(_without_backticks(node.id))

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        if starts_with_module(node):
            return node
        dotted_name = _dotted_name(node)
        if dotted_name is None or node.attr in ATTRIBUTES:
            return self.generic_visit(node)
        match node:
            case ast.Attribute(ast.Attribute(column, "cat") as accessor, "codes"):
                accessor.value = self.visit(column)
                return node
        return self.column(dotted_name)

    def visit_Call(self, call: ast.Call) -> ast.expr:
        name = column_of(call)
        if name is not None:
            return self.column(name)
        if isinstance(call.func, ast.Attribute) and not starts_with_module(call.func):
            call.func.value = self.visit(call.func.value)  # the column whose method this is

        reserved, first_option = _reserved_names(call)
        for position, argument in enumerate(call.args):
            if position < first_option or _dotted_name(argument) not in reserved:
                call.args[position] = self.visit(argument)
        for option in call.keywords:
            if _dotted_name(option.value) not in reserved:
                option.value = self.visit(option.value)
        return call


def _reserved_names(call: ast.Call) -> tuple[tuple[str, ...], int]:
    """The names that are not columns in a call's options, and the position of its first option."""
    match call.func:
        case ast.Name("C" | "hashed"):
            return CONTRASTS, 1
        case ast.Attribute(attr="astype"):
            return CASTS, 0
    return (), 0
