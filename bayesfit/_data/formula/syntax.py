"""Cutting a formula's text into factors, so that no name can be taken for anything else."""

import ast
import keyword
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from bayesfit._errors import ModelError, show

MODULES = ("np", "contr")
CONTRASTS = ("Treatment", "Sum", "Helmert", "Diff", "Poly")
CASTS = ("int", "float", "bool", "str")
ATTRIBUTES = ("str", "values")
"""What may follow a column and a dot. Any other dotted name is a column's, as in Sepal.Length."""

_QUOTED = re.compile(
    r"""
      `[^`]*`                                # a column's name
    | (?:\br)? " (?: \\. | [^"\\] )* "       # text
    | (?:\br)? ' (?: \\. | [^'\\] )* '
    """,
    re.VERBOSE,
)
_OPERATORS = re.compile(r"[-+*/:^~]+|in")


@dataclass(frozen=True)
class Factor:
    """A column, or an expression of columns such as `log(x)`.

    In `tree` every column is written `Q('name')`, and `key` is that tree as text. So a column
    cannot hide a function, and two ways of typing one factor are equal.
    """

    key: str
    name: str = field(compare=False)
    """As it appears in the names of the coefficients."""
    tree: ast.expr = field(compare=False)

    @classmethod
    def of(cls, name: str, tree: ast.expr) -> "Factor":
        return cls(ast.unparse(tree), name, tree)

    @classmethod
    def of_column(cls, name: str) -> "Factor":
        return cls(f"Q({name!r})", name, _column_node(name))

    @property
    def column(self) -> str | None:
        """The column's name, if the factor is nothing more."""
        return column_of(self.tree)

    @property
    def columns(self) -> list[str]:
        """All the columns that it reads."""
        return [self.column] if self.column is not None else list(columns_in(self.tree))


def _column_node(name: str) -> ast.Call:
    return ast.Call(ast.Name("Q"), [ast.Constant(name)], [])


def function_of(node: ast.AST) -> str | None:
    """The name that a node calls, such as "log" or "np.where"; None for a method or no call."""
    return _dotted(node.func) if isinstance(node, ast.Call) else None


def column_of(node: ast.AST) -> str | None:
    """The name in `Q('name')`, or None for any other node."""
    match node:
        case ast.Call(ast.Name("Q"), [ast.Constant(str(name) | int(name))], []):
            return str(name)
    return None


def columns_in(tree: ast.AST) -> Iterator[str]:
    return (name for node in ast.walk(tree) if (name := column_of(node)) is not None)


def _dotted(node: ast.AST) -> str | None:
    match node:
        case ast.Name(name):
            return name
        case ast.Attribute(owner, attribute) if root := _dotted(owner):
            return f"{root}.{attribute}"
    return None


def unreadable(text: str, problem: str) -> ModelError:
    return ModelError(f"The formula {show(text)} cannot be read: {problem}")


@dataclass(frozen=True)
class Tokens:
    """A formula with each factor replaced by an alias: "f0 ~ f1 + f2"."""

    skeleton: str
    factors: Mapping[str, Factor]


def without_quotes(text: str) -> str:
    """The parts of a formula that are in neither backticks nor quotation marks."""
    return _QUOTED.sub(" ` ", text)


def tokenize(text: str, synonyms: Mapping[str, str]) -> Tokens:
    """`synonyms` gives the name under which a column goes, if it was also typed another way."""
    from formulaic.errors import FormulaicError
    from formulaic.parser.algos import tokenize as split

    # formulaic's tokenizer counts brackets inside quotes, so it is shown placeholders.
    prefix = "_q" + "_" * max(map(len, re.findall("_+", text)), default=0)
    quoted: dict[str, str] = {}

    def placeholder(match: re.Match[str]) -> str:
        name = f"{prefix}{len(quoted)}"
        quoted[name] = match.group()
        return f" {name} "

    try:
        tokens: list[Any] = list(split(_QUOTED.sub(placeholder, text)))
    except FormulaicError:
        raise unreadable(text, "a bracket, backtick or quotation mark is not closed.") from None
    words: list[str] = []
    factors: dict[str, Factor] = {}
    for token in tokens:
        word, kind = token.token, token.kind.value
        if kind in ("name", "python"):
            word = f"f{len(factors)}"
            factors[word] = _Reader(text, quoted, synonyms).factor(token.token, kind)
        elif kind == "operator":
            _check_operator(text, word)
            word = "%in%" if word == "in" else word
        words.append(word)
    return Tokens(" ".join(words), factors)


def _check_operator(text: str, symbol: str) -> None:
    if "|" in symbol:
        raise unreadable(text, "it takes no terms with |. For groups, use by= or C(group).")
    if not _OPERATORS.fullmatch(symbol):
        raise unreadable(
            text,
            f"{show(symbol)} is not an operator between terms. Put arithmetic and comparisons "
            "inside I(...), and an unusual column name in backticks.",
        )


@dataclass
class _Reader:
    """Makes a factor of one token, putting back what the placeholders stand for."""

    text: str
    quoted: Mapping[str, str]
    synonyms: Mapping[str, str]

    def factor(self, token: str, kind: str) -> Factor:
        if kind == "name":
            name = self.quoted.get(token, f"`{token}`")
            if not name.startswith("`"):
                raise unreadable(self.text, f"{name} is text. Put a column's name in backticks.")
            return Factor.of(name[1:-1], self._column(name[1:-1]))
        try:
            name = ast.unparse(self._parse(token))
            return Factor.of(name, self._canonical(self._parse(token)))
        except (SyntaxError, ValueError):
            typed = re.sub(r" (\w+) ", lambda m: self.quoted.get(m[1], m[0]), token)
            raise unreadable(
                self.text,
                f"{show(typed)} is not a valid expression. A column's name needs backticks if it "
                "has spaces or punctuation, or is a word of Python such as class.",
            ) from None

    def _parse(self, token: str) -> ast.expr:
        """The expression as it was typed, with backticks only where they are needed."""
        source, quoted = token.strip(), self.quoted

        class Restore(ast.NodeTransformer):
            def visit_Name(self, node: ast.Name) -> ast.expr:
                # Python would normalise the letters of a name, so they come from the source.
                word = node.id if source.isascii() else ast.get_source_segment(source, node) or ""
                word = quoted.get(word, word)
                if word[-1] in "'\"":
                    return ast.Constant(ast.literal_eval(word))
                bare = word.removeprefix("`").removesuffix("`")
                plain = bare.isidentifier() and not keyword.iskeyword(bare)
                return ast.Name(bare if plain else word)

        restored: ast.expr = Restore().visit(ast.parse(source, mode="eval").body)
        return restored

    def _column(self, name: str) -> ast.expr:
        return _column_node(self.synonyms.get(name, name))

    def _canonical(self, node: Any) -> Any:
        """The tree with every name that stands for a column written as `Q('name')`."""
        if (name := column_of(node)) is not None:
            return self._column(name)
        if isinstance(node, ast.Call):
            return self._canonical_call(node)
        if isinstance(node, ast.Name):
            return self._column(node.id.removeprefix("`").removesuffix("`"))
        if (dotted := _dotted(node)) and dotted.partition(".")[0] in MODULES:
            return node
        if dotted and dotted.endswith(".cat.codes"):
            node.value.value = self._canonical(node.value.value)
            return node
        if dotted and node.attr not in ATTRIBUTES:
            return self._column(dotted)
        for part, child in ast.iter_fields(node):
            if isinstance(child, list):
                setattr(node, part, [item and self._canonical(item) for item in child])
            elif isinstance(child, ast.AST):
                setattr(node, part, self._canonical(child))
        return node

    def _canonical_call(self, call: ast.Call) -> ast.Call:
        """A name is no column where a function, a contrast or a type is expected."""
        function = function_of(call) or ""

        def option(node: ast.expr, names: tuple[str, ...]) -> Any:
            return node if _dotted(node) in names else self._canonical(node)

        options: tuple[str, ...] = ()
        first_option = 0
        if function in ("C", "hashed"):
            options, first_option = CONTRASTS, 1
        elif isinstance(call.func, ast.Attribute):
            options = CASTS if call.func.attr == "astype" else ()
            if function.partition(".")[0] not in MODULES or "." not in function:
                call.func.value = self._canonical(call.func.value)
        call.args = [
            option(argument, options if position >= first_option else ())
            for position, argument in enumerate(call.args)
        ]
        for given in call.keywords:
            given.value = option(given.value, options)
        return call
