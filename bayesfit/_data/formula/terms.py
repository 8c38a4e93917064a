"""Step 2: expanding the operators between factors into a list of terms.

The notation is that of Wilkinson and Rogers (1973). Each side of an operator is a set of terms:

    a + b            the terms of both
    a - b            the terms of a, without those of b
    a:b              each term of a times each term of b
    a * b            a + b + a:b
    a / b, b %in% a  a + a:b, where the second a is the product of all the factors of a
    a ** n, a ^ n    all products of up to n terms of a
    .                every column that has no other role

formulaic turns the skeleton from `syntax` into a tree of operators. It starts the sum with `1`,
the intercept, and reads `0` as `- 1`. `parse` then works the tree out. No data is needed yet.

>>> formula = parse("y ~ a * log(b) - 1", dot=(), synonyms=())
>>> [term_name(term) for term in formula.terms], formula.intercept
(['a', 'log(b)', 'a:log(b)'], False)
"""

import ast
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, TypeAlias

from bayesfit._data.formula.grouping import TypedGroupTerm, split_off
from bayesfit._data.formula.syntax import Factor, Tokens, column_of, tokenize, unreadable
from bayesfit._errors import ModelError, show

MAX_TERMS = 100_000
"""The most terms in a formula. With 5,000 rows, this many columns reach `MAX_CELLS`."""
MAX_PRODUCTS = 4 * MAX_TERMS
"""The most pairs of terms that one operator multiplies. Many pairs can give the same term."""
CACHED_FORMULAS = 8
"""Parses that are kept. A fit asks for the same few again, and a wide formula's is large."""

Term: TypeAlias = tuple[Factor, ...]
"""A product of factors. The intercept is the product of none."""
_TermSet: TypeAlias = dict[frozenset[str], Term]
"""Terms in order, each under the set of its factors' keys, since a:b is the same term as b:a."""
_Node: TypeAlias = Any
"""A node of formulaic's tree: an operator with its `args`, or a leaf with its `token`."""

_INTERCEPT_KEY: frozenset[str] = frozenset()
_NUMBER = re.compile(r"\d+\.?\d*|\.\d+")
_ALIAS = re.compile(r"\bf\d+\b")


@dataclass(frozen=True)
class GroupTerm:
    """Terms whose effects vary among the levels that some columns, the `keys`, make."""

    keys: tuple[str, ...]
    terms: tuple[Term, ...]
    intercept: bool
    is_correlated: bool


@dataclass(frozen=True)
class Formula:
    """A formula's response and terms, and what `intent` needs to know of how it was typed."""

    response: Factor
    terms: tuple[Term, ...]
    """Main effects first, then pairs, and so on. The intercept is not among them."""
    intercept: bool
    has_dot: bool
    mentioned: tuple[Factor, ...]
    """Every factor that was typed, even one that is then removed."""
    removed_in_vain: tuple[Term, ...]
    """What was subtracted without having been added, such as the b of `a - b`."""
    squared_in_vain: tuple[Term, ...]
    """Terms that were multiplied by themselves, which changes nothing, such as the a of `a * a`."""
    group_terms: tuple[GroupTerm, ...]

    @property
    def keys(self) -> tuple[str, ...]:
        """The columns that group the rows, each once."""
        return tuple(dict.fromkeys(key for term in self.group_terms for key in term.keys))


@lru_cache(maxsize=CACHED_FORMULAS)
def parse(text: str, dot: tuple[str, ...], synonyms: tuple[tuple[str, str], ...]) -> Formula:
    """The formula, with `.` standing for the columns `dot`. For `synonyms`, see `tokenize`."""
    try:
        tokens = tokenize(text, dict(synonyms))
        left, right = _sides(text, tokens)
        response = _response(left, tokens)
        expansion = _Expansion(text, tokens.factors, dot)
        fixed, typed_groups = split_off(right, text)
        terms = expansion.expand(_operator_tree(fixed, text, tokens))
        groups = [own for typed in typed_groups for own in _group_terms(typed, expansion, tokens)]
    except (RecursionError, MemoryError):  # what Python's parser raises for deep brackets
        raise unreadable(text, "it is nested too deeply. Compute a part as a column.") from None
    expansion.refuse_numbers(terms)
    return Formula(
        response=response,
        terms=_in_order(terms),
        intercept=_INTERCEPT_KEY in terms,
        has_dot="." in tokens.skeleton.split(),
        mentioned=tuple(tokens.factors.values()),
        removed_in_vain=tuple(expansion.removed_in_vain),
        squared_in_vain=tuple(expansion.squared_in_vain),
        group_terms=tuple(groups),
    )


def _in_order(terms: _TermSet) -> tuple[Term, ...]:
    """Without the intercept, and with the main effects first."""
    return tuple(sorted((term for term in terms.values() if term), key=len))


def _group_terms(typed: TypedGroupTerm, expansion: "_Expansion", tokens: Tokens) -> list[GroupTerm]:
    """One for each term to the right of the bar: a/b has the terms a and a:b."""
    text = expansion.text
    effects = expansion.expand(_operator_tree(typed.effects, text, tokens))
    expansion.refuse_numbers(effects)
    if not effects:
        raise unreadable(text, "a group term has no effects. For an intercept, write (1 | g).")
    groupings = _in_order(expansion.expand(_operator_tree(typed.keys, text, tokens)))
    if not groupings or "." in typed.keys.split():
        raise unreadable(text, "after the | of a group term comes a column, as in (1 | g).")
    has_intercept = _INTERCEPT_KEY in effects
    return [
        GroupTerm(_keys(grouping, text), _in_order(effects), has_intercept, typed.is_correlated)
        for grouping in groupings
    ]


def _keys(grouping: Term, text: str) -> tuple[str, ...]:
    """The columns of a grouping. Each is read as labels, so a C() around it changes nothing."""
    keys = []
    for factor in grouping:
        match factor.tree:
            case ast.Call(ast.Name("C"), [operand], []):
                column = column_of(operand)
            case _:
                column = factor.column
        if column is None:
            raise unreadable(
                text,
                f"the groups after a | must be a column, and {factor.name} is computed. Add it to "
                "the data as a column.",
            )
        keys.append(column)
    return tuple(dict.fromkeys(keys))


def term_name(term: Term) -> str:
    """The term as it is written in a formula: "a:b", or "1" for the intercept."""
    return ":".join(factor.name for factor in term) or "1"


def _sides(text: str, tokens: Tokens) -> tuple[str, str]:
    """The skeleton to the left and to the right of the ~."""
    sides = [side.strip() for side in tokens.skeleton.split("~")]
    if len(sides) != 2 or not all(sides):
        raise ModelError(
            "A formula has one response, then ~, then the terms, as in 'y ~ a + b'; "
            f"{show(text)} does not."
        )
    left, right = sides
    return left, right


def _response(left: str, tokens: Tokens) -> Factor:
    """The one factor on the left side, which may be in brackets."""
    alias = left.strip("( )")
    if alias not in tokens.factors:
        typed = _with_names(left, tokens)
        raise ModelError(
            f"A formula has one response, and {show(typed)} is not one. For arithmetic "
            f"write I({typed}), and put an unusual column name in backticks."
        )
    return tokens.factors[alias]


def _operator_tree(right: str, text: str, tokens: Tokens) -> _Node:
    """formulaic's tree of the operators on the right side."""
    from formulaic.errors import FormulaicError
    from formulaic.parser import DefaultFormulaParser

    cause = ""
    try:
        return DefaultFormulaParser().get_ast(right)
    except FormulaicError as error:
        # Its first line is the cause. The rest marks the place with a terminal's colour codes.
        cause = _with_names(str(error).splitlines()[0], tokens)
        cause = cause.replace("context marker", "bracket").replace("insuffient", "too few")
    except (AttributeError, IndexError):
        pass  # The parser trips over some malformed input, and gives no cause.
    raise unreadable(text, cause or "a bracket or an operator is misplaced.")


def _with_names(aliased: str, tokens: Tokens) -> str:
    """Text about the skeleton, with each alias turned back into its factor's name."""
    return _ALIAS.sub(lambda alias: tokens.factors[alias.group()].name, aliased)


@dataclass
class _Expansion:
    """Works a tree of operators out into terms, and notes the operators that changed nothing.

    formulaic can do so too, but its expansion of (a + b + c) ** n takes 3^n steps.
    """

    text: str
    factors: Mapping[str, Factor]
    dot: Sequence[str]
    removed_in_vain: list[Term] = field(default_factory=list)
    squared_in_vain: list[Term] = field(default_factory=list)

    def expand(self, node: _Node) -> _TermSet:
        """The terms that a node stands for. Any node is a sum, if only of one operand."""
        first, rest = _summands(node)
        total = _Sum(self._summand(first))
        for sign, operand in rest:
            terms = self.expand(operand)
            if sign == "+":
                total.add(terms)
                self._check_count(len(total.terms), MAX_TERMS)
            else:
                self.removed_in_vain += total.remove(terms)
        return total.terms

    def refuse_numbers(self, terms: _TermSet) -> None:
        """Refuse a term that is only a number. A number may scale a term, as in `2:x`."""
        for term in terms.values():
            if term and all(isinstance(factor.tree, ast.Constant) for factor in term):
                raise unreadable(
                    self.text,
                    f"{term[0].name} is a number. Put arithmetic inside I(...), as in I(2 * x), "
                    "and a column with a number for its name in backticks.",
                )

    def _summand(self, node: _Node) -> _TermSet:
        """The terms of any node but `a + b` and `a - b`."""
        symbol = _symbol(node)
        if symbol is None:
            return _term_set([self._leaf(node.token)])
        if symbol == ".":
            self._check_count(len(self.dot), MAX_TERMS)
            return _term_set((Factor.of_column(name),) for name in self.dot)

        left = self.expand(node.args[0])
        if symbol == "+":  # as a sign: +a
            return left
        if symbol == "-":  # as a sign, with nothing before it to remove from
            self.removed_in_vain += left.values()
            return {}
        if symbol in ("**", "^"):
            return self._power(left, node.args[1])
        return self._interaction(symbol, left, self.expand(node.args[1]))

    def _leaf(self, word: str) -> Term:
        """The term for an alias or a number."""
        if word in self.factors:
            return (self.factors[word],)
        if word == "1":
            return ()
        if not _NUMBER.fullmatch(word):
            raise unreadable(self.text, f"{word} is no number. Put a column's name in backticks.")
        return (Factor.of(word, ast.Constant(float(word))),)

    def _interaction(self, symbol: str, left: _TermSet, right: _TermSet) -> _TermSet:
        """The terms of `a:b`, `a * b`, `a / b` or `a %in% b`."""
        if len(left) == 1 and left.keys() == right.keys():
            self.squared_in_vain += left.values()
        if symbol == ":":
            return self._product(left, right)
        self.refuse_numbers(left | right)
        if symbol == "*":
            return _union(left, right, self._product(left, right))
        if symbol == "/":
            return self._nested(outer=left, inner=right)
        return self._nested(outer=right, inner=left)

    def _nested(self, outer: _TermSet, inner: _TermSet) -> _TermSet:
        """`inner` within each combination of `outer`: (a + b) / c is a + b + a:b:c."""
        outer_factors = dict.fromkeys(factor for term in outer.values() for factor in term)
        combination = _term_set([tuple(outer_factors)])
        return _union(outer, self._product(combination, inner))

    def _product(self, left: _TermSet, right: _TermSet) -> _TermSet:
        """Each term on the left times each on the right. A factor in both is taken once."""
        self._check_count(len(left) * len(right), MAX_PRODUCTS)
        terms: _TermSet = {}
        for left_key, left_term in left.items():
            for right_key, right_term in right.items():
                key = left_key | right_key
                if key not in terms:
                    new_factors = (factor for factor in right_term if factor.key not in left_key)
                    terms[key] = left_term + tuple(new_factors)
        self._check_count(len(terms), MAX_TERMS)
        return terms

    def _power(self, base: _TermSet, exponent: _Node) -> _TermSet:
        """All products of up to `exponent` of the terms in `base`."""
        if _symbol(exponent) is not None or not exponent.token.isdecimal():
            raise unreadable(
                self.text,
                "between terms, ** takes a whole number above 0. For a power, write I(x ** 0.5).",
            )
        if len(base) == 1:
            self.squared_in_vain += base.values()
        # Once the product of all the terms is there, a higher power adds nothing.
        order = min(int(exponent.token), len(base))
        terms = base
        for _ in range(order - 1):
            terms = self._product(terms, base)
        return terms

    def _check_count(self, count: int, limit: int) -> None:
        if count > limit:
            raise ModelError(
                f"The formula {show(self.text)} expands past the limit of {MAX_TERMS:,} terms. "
                "Use fewer interactions, or pass the columns as X=."
            )


class _Sum:
    """The terms of a sum so far, and a record of all that was ever added to it."""

    def __init__(self, terms: _TermSet) -> None:
        self.terms = terms
        self._added_factors: set[str] = set().union(*terms)
        self._added_intercept = _INTERCEPT_KEY in terms

    def add(self, terms: _TermSet) -> None:
        for key, term in terms.items():
            self.terms.setdefault(key, term)
            self._added_factors |= key
        if _INTERCEPT_KEY in terms:
            self._added_intercept = True

    def remove(self, terms: _TermSet) -> list[Term]:
        """Remove the terms, and return the parts of them that were never added.

        So `a + b - a:b` returns nothing, since both factors were added, and `a - a:b` returns b.
        """
        in_vain = []
        for key, term in terms.items():
            self.terms.pop(key, None)
            never_added = tuple(factor for factor in term if factor.key not in self._added_factors)
            if never_added or (key == _INTERCEPT_KEY and not self._added_intercept):
                in_vain.append(never_added)
        return in_vain


def _summands(node: _Node) -> tuple[_Node, list[tuple[str, _Node]]]:
    """The first operand of a sum, and each later one with its sign.

    The tree of a + b - c is (a + b) - c, one level deeper for every term. Recursion would
    overflow on a sum of thousands, so a loop walks down its left edge.
    """
    later = []
    while (sign := _symbol(node)) in ("+", "-") and len(node.args) == 2:
        node, operand = node.args
        later.append((sign, operand))
    return node, later[::-1]


def _symbol(node: _Node) -> str | None:
    """The operator of a node of formulaic's tree, or None for a leaf."""
    from formulaic.parser.types import ASTNode

    return node.operator.symbol if isinstance(node, ASTNode) else None


def _term_set(terms: Iterable[Term]) -> _TermSet:
    return {frozenset(factor.key for factor in term): term for term in terms}


def _union(*parts: _TermSet) -> _TermSet:
    """The terms of all the parts. Of a:b and b:a, the one that comes first is kept."""
    terms: _TermSet = {}
    for part in parts:
        for key, term in part.items():
            terms.setdefault(key, term)
    return terms
