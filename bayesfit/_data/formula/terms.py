"""Expanding a formula's operators into terms (Wilkinson and Rogers, 1973)."""

import ast
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from bayesfit._data.formula.syntax import Factor, Tokens, tokenize, unreadable
from bayesfit._errors import ModelError, show

MAX_TERMS = 100_000
"""Above the widest `y ~ .` that a dense matrix can hold with a few thousand rows."""
MAX_PRODUCTS = 4 * MAX_TERMS
"""Of the pairs of terms that one operator multiplies, of which many may be the same term."""

Term = tuple[Factor, ...]
"""A product of factors. The intercept is the product of none."""
_Terms = dict[frozenset[str], Term]
"""Terms in order, each under the set of its factors' keys, since a:b is b:a."""


@dataclass(frozen=True)
class Formula:
    response: Factor
    terms: tuple[Term, ...]
    """Main effects first, and without the intercept."""
    intercept: bool
    has_dot: bool
    mentioned: tuple[Factor, ...]
    """Every factor that was typed, even one that is then removed."""
    removed_in_vain: tuple[Term, ...]
    """Factors that are subtracted from terms which do not have them."""
    squared_in_vain: tuple[Term, ...]
    """Terms that are multiplied by themselves, which leaves them as they are."""


@lru_cache(maxsize=8)
def parse(text: str, dot: tuple[str, ...], synonyms: tuple[tuple[str, str], ...]) -> Formula:
    """The formula, with `.` standing for the columns `dot`. For `synonyms`, see `tokenize`."""
    try:
        tokens = tokenize(text, dict(synonyms))
        left, right = _sides(text, tokens)
        expansion = _Expansion(text, tokens.factors, dot)
        terms = expansion.of(right)
    except (RecursionError, MemoryError):  # what Python's parser raises for deep brackets
        raise unreadable(text, "it is nested too deeply. Compute a part as a column.") from None
    expansion.refuse_numbers(terms)
    return Formula(
        response=tokens.factors[left],
        terms=tuple(sorted(filter(None, terms.values()), key=len)),
        intercept=frozenset() in terms,
        has_dot="." in tokens.skeleton.split(),
        mentioned=tuple(tokens.factors.values()),
        removed_in_vain=tuple(expansion.removed_in_vain),
        squared_in_vain=tuple(expansion.squared_in_vain),
    )


def _sides(text: str, tokens: Tokens) -> tuple[str, Any]:
    """The response's alias, and formulaic's tree of the operators to the right of the ~."""
    from formulaic.errors import FormulaicError
    from formulaic.parser import DefaultFormulaParser

    def as_typed(aliased: str) -> str:
        return re.sub(r"\bf\d+\b", lambda alias: tokens.factors[alias.group()].name, aliased)

    left, _, right = (side.strip() for side in tokens.skeleton.partition("~"))
    if not left or not right or "~" in right:
        raise ModelError(
            "A formula has one response, then ~, then the terms, as in 'y ~ a + b'; "
            f"{show(text)} does not."
        )
    if (response := left.strip("( )")) not in tokens.factors:
        raise ModelError(
            f"A formula has one response, and {show(as_typed(left))} is not one. For arithmetic "
            f"write I({as_typed(left)}), and put an unusual column name in backticks."
        )
    try:
        return response, DefaultFormulaParser().get_ast(right)
    except (FormulaicError, AttributeError, IndexError) as error:
        # Its first line is the cause. The rest marks the place with a terminal's colour codes.
        cause = as_typed(str(error).splitlines()[0]) if isinstance(error, FormulaicError) else ""
        cause = cause.replace("context marker", "bracket").replace("insuffient", "too few")
        raise unreadable(text, cause or "a bracket or an operator is misplaced.") from None


def _keyed(terms: Iterable[Term]) -> _Terms:
    return {frozenset(factor.key for factor in term): term for term in terms}


@dataclass
class _Expansion:
    """Works formulaic's tree out. Its own expansion of (a + b + c)**n takes 3^n steps."""

    text: str
    factors: Mapping[str, Factor]
    dot: Sequence[str]
    removed_in_vain: list[Term] = field(default_factory=list)
    squared_in_vain: list[Term] = field(default_factory=list)

    def of(self, node: Any) -> _Terms:
        # A long sum leans to the left, so it is walked in a loop and not by recursion.
        steps = []
        while _symbol(node) in ("+", "-") and len(node.args) == 2:
            steps.append((_symbol(node), node.args[1]))
            node = node.args[0]
        terms = self._operand(node)
        offered = set().union(*terms)
        had_intercept = frozenset() in terms
        for symbol, operand in reversed(steps):
            others = self.of(operand)
            if symbol == "+":
                terms |= {key: term for key, term in others.items() if key not in terms}
                offered.update(*others)
                had_intercept |= frozenset() in others
                self._check_count(len(terms), MAX_TERMS)
                continue
            for key, term in others.items():
                terms.pop(key, None)
                if not (key <= offered if term else had_intercept):
                    self.removed_in_vain.append(tuple(f for f in term if f.key not in offered))
        return terms

    def _operand(self, node: Any) -> _Terms:
        symbol = _symbol(node)
        if symbol is None:
            return _keyed([self._term(node.token)])
        if symbol == ".":
            self._check_count(len(self.dot), MAX_TERMS)
            return _keyed((Factor.of_column(name),) for name in self.dot)
        if symbol == "+":
            return self.of(node.args[0])
        if symbol == "-":
            self.removed_in_vain += self.of(node.args[0]).values()
            return {}
        if symbol in ("**", "^"):
            return self._power(self.of(node.args[0]), node.args[1])
        left, right = map(self.of, node.args)
        if len(left) == 1 and left.keys() == right.keys():
            self.squared_in_vain += left.values()
        if symbol == ":":
            return self._product(left, right)
        self.refuse_numbers(left | right)
        if symbol == "*":
            return _union(left, right, self._product(left, right))
        outer, inner = (left, right) if symbol == "/" else (right, left)
        every = tuple(dict.fromkeys(factor for term in outer.values() for factor in term))
        return _union(outer, self._product(_keyed([every]), inner))

    def _term(self, word: str) -> Term:
        if word in self.factors:
            return (self.factors[word],)
        if word == "1":
            return ()
        if not re.fullmatch(r"\d+\.?\d*|\.\d+", word):
            raise unreadable(self.text, f"{word} is no number. Put a column's name in backticks.")
        return (Factor.of(word, ast.Constant(float(word))),)

    def _product(self, left: _Terms, right: _Terms) -> _Terms:
        self._check_count(len(left) * len(right), MAX_PRODUCTS)
        terms: _Terms = {}
        for first_key, first in left.items():
            for second_key, second in right.items():
                if (key := first_key | second_key) not in terms:
                    terms[key] = first + tuple(f for f in second if f.key not in first_key)
        self._check_count(len(terms), MAX_TERMS)
        return terms

    def _power(self, base: _Terms, exponent: Any) -> _Terms:
        """All products of up to `exponent` of the terms."""
        if _symbol(exponent) or not exponent.token.isdecimal():
            raise unreadable(
                self.text,
                "between terms, ** takes a whole number above 0. For a power, write I(x ** 0.5).",
            )
        if len(base) == 1:
            self.squared_in_vain += base.values()
        terms = base
        for _ in range(min(int(exponent.token), len(base)) - 1):
            terms = self._product(terms, base)
        return terms

    def refuse_numbers(self, terms: _Terms) -> None:
        """A number may only scale a term, as in 2:x."""
        for term in terms.values():
            if term and all(isinstance(factor.tree, ast.Constant) for factor in term):
                raise unreadable(
                    self.text,
                    f"{term[0].name} is a number. Put arithmetic inside I(...), as in I(2 * x), "
                    "and a column with a number for its name in backticks.",
                )

    def _check_count(self, count: int, limit: int) -> None:
        if count > limit:
            raise ModelError(
                f"The formula {show(self.text)} expands past the limit of {MAX_TERMS:,} terms. "
                "Use fewer interactions, or pass the columns as X=."
            )


def _union(*parts: _Terms) -> _Terms:
    terms: _Terms = {}
    for part in parts:
        terms |= {key: term for key, term in part.items() if key not in terms}
    return terms


def _symbol(node: Any) -> str | None:
    """The operator of a node of formulaic's tree, or None for a leaf."""
    return node.operator.symbol if hasattr(node, "operator") else None
