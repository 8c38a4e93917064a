"""Step 3: matching a formula to the first data's columns, and refusing likely slips.

`terms` can expand a formula without data, but two things depend on the data's headers: which
columns `.` stands for, and whether names such as `share` and `SHARE` are one column. `bind` settles
both.

It also refuses formulas that are well formed but hardly what was meant. `y ~ x ** 2` would fit
plain x, and `y ~ pay-net` would not use the column named "pay-net". Each message gives the mend.
"""

import ast
import re
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from itertools import pairwise

from bayesfit._data.formula.syntax import Factor, column_of, without_quotes
from bayesfit._data.formula.terms import Formula, parse, term_name
from bayesfit._data.frames import Headers
from bayesfit._data.text import spelling
from bayesfit._errors import DataError, ModelError, show

_NAMES_JOINED_BY_OPERATORS = re.compile(r"[\w.]+(\s*[-+*/:^]+\s*[\w.]+)+")


def bind(
    text: str, headers: Headers, inputs: Collection[Hashable]
) -> tuple[tuple[str, ...], dict[str, str]]:
    """The columns that `.` stands for, and the synonyms: see `Design.dot` and `Design.synonyms`.

    `.` leaves out the response's columns, those after the | of a group term, and the `inputs`,
    which are given as by= and the like.
    """
    as_typed, header_of = _find_columns(text, headers)

    taken = {header_of[name] for name in (*as_typed.response.columns, *as_typed.keys)}
    taken |= {headers.find(name) for name in inputs if headers.has(name)}
    dot_headers = []
    if as_typed.has_dot:
        dot_headers = [header for header in headers if header not in taken]
    dot = _distinct_names(dot_headers)
    synonyms = _synonyms(header_of, dot_headers)

    left_out_of_dot = set()
    if as_typed.has_dot:
        left_out_of_dot = {
            synonyms.get(name, name) for name, header in header_of.items() if header in taken
        }
    formula = parse(text, dot, tuple(synonyms.items()))
    _refuse_idle_operators(formula, left_out_of_dot)
    of_groups = [term for group_term in formula.group_terms for term in group_term.terms]
    if (formula.response,) in (*formula.terms, *of_groups):
        raise ModelError(f"The response {show(formula.response.name)} is also a term. Remove it.")
    if formula.response.column in formula.keys:
        raise ModelError(f"The response {show(formula.response.name)} cannot also be the groups.")
    return dot, synonyms


def columns_used_as_labels(factors: Iterable[Factor]) -> set[str]:
    """The columns that the factors mark with `C()` or treat as text.

    These are read as labels even if they hold digits, so that `k == '2'` can be true.
    """
    names = set()
    for factor in factors:
        for node in ast.walk(factor.tree):
            name = _column_used_as_labels(node)
            if name is not None:
                names.add(name)
    return names


def _column_used_as_labels(node: ast.AST) -> str | None:
    match node:
        case ast.Call(ast.Name("C"), [operand, *_]):  # C(k)
            return column_of(operand)
        case ast.Attribute(operand, "str"):  # k.str
            return column_of(operand)
        case ast.Call(ast.Attribute(operand, "astype"), [ast.Name("str") | ast.Constant("str")]):
            return column_of(operand)
        case ast.Compare(operand, _, [ast.Constant(str())]):  # k == '2'
            return column_of(operand)
        case ast.Call(ast.Attribute(operand, "isin"), [ast.List([ast.Constant(str()), *_])]):
            return column_of(operand)
    return None


def _find_columns(text: str, headers: Headers) -> tuple[Formula, dict[str, Hashable]]:
    """The formula with `.` left empty, and the header that each name in it refers to."""
    unquoted = _headers_lacking_backticks(text, headers)
    _refuse_headers_read_as_terms(text, unquoted)
    try:
        formula = parse(text, (), ())
        names = [name for factor in formula.mentioned for name in factor.columns]
        return formula, {name: headers.find(name) for name in names}
    except (DataError, ModelError) as error:
        mend = _likely_mend(text, unquoted)
        if mend is None:
            raise
        raise type(error)(f"{error} {mend}") from None


def _likely_mend(text: str, unquoted: Sequence[str]) -> str | None:
    """Advice for a formula that cannot be read or names no known column, if there is any."""
    if ".dt." in without_quotes(text):
        return "Compute the parts of a date as columns."
    if unquoted:
        return f"To use the column {show(unquoted[0])}, write it in backticks: `{unquoted[0]}`."
    return None


def _distinct_names(dot_headers: Sequence[Hashable]) -> tuple[str, ...]:
    """The headers as text. Two that then coincide, such as 1 and "1", are refused."""
    names = tuple(map(str, dot_headers))
    if len(set(names)) < len(names):
        repeated = next(name for name, following in pairwise(sorted(names)) if name == following)
        raise DataError(
            f"Two of the columns that . stands for are named {show(repeated)}. Rename one."
        )
    return names


def _synonyms(header_of: Mapping[str, Hashable], dot_headers: Sequence[Hashable]) -> dict[str, str]:
    """A map from each other spelling of a column to its usual one.

    The usual spelling is the header's own if `.` holds the column, and else the first one typed.
    """
    usual_names = {header: str(header) for header in dot_headers}
    synonyms = {}
    for name, header in header_of.items():
        usual_name = usual_names.setdefault(header, name)
        if name != usual_name:
            synonyms[name] = usual_name
    return synonyms


def _headers_lacking_backticks(text: str, headers: Headers) -> list[str]:
    """The headers that need backticks, and stand in the formula without them."""
    unquoted_text = spelling(without_quotes(text))
    found = []
    for header in headers:
        name = spelling(header)
        if _needs_backticks(name) and _stands_alone_in(name, unquoted_text):
            found.append(str(header).strip())
    return found


def _needs_backticks(name: str) -> bool:
    """Whether a name mixes letters or digits with spaces or punctuation other than dots."""
    return bool(re.search(r"[^\w.]", name) and re.search(r"\w", name))


def _stands_alone_in(name: str, text: str) -> bool:
    """Whether the name is in the text, and not just as a part of a longer name."""
    if name not in text:  # which saves compiling a pattern for each header
        return False
    return re.search(rf"(?<![\w.]){re.escape(name)}(?![\w.])", text) is not None


def _refuse_headers_read_as_terms(text: str, unquoted: Sequence[str]) -> None:
    """Refuse `pay-net` between terms if a column has that name: it could mean either."""
    for header in unquoted:
        reads_as_terms = _NAMES_JOINED_BY_OPERATORS.fullmatch(header)
        if reads_as_terms and header.casefold() in _outside_calls(text).casefold():
            raise ModelError(
                f"In the formula, {header} is read as several terms, but it is also a column's "
                f"name. Write the column in backticks, `{header}`, or else each of the terms."
            )


def _outside_calls(text: str) -> str:
    """The formula with calls and braces blanked out. Inside those, a - b is plainly arithmetic."""
    letters = []
    in_call = [False]  # for the top level, and then for each bracket that is open
    for previous, letter in pairwise(" " + without_quotes(text)):
        if letter in "({":
            opens_call = letter == "{" or previous.isalnum()
            in_call.append(in_call[-1] or opens_call)
        elif letter in ")}" and len(in_call) > 1:
            in_call.pop()
        letters.append("`" if in_call[-1] else letter)
    return "".join(letters)


def _refuse_idle_operators(formula: Formula, left_out_of_dot: Collection[str]) -> None:
    """Refuse an operator between terms that changes nothing: it was probably meant as arithmetic.

    The exception is `. - w` where `.` has left w out already, say because it is the frequency.
    """
    if formula.squared_in_vain:
        name = term_name(formula.squared_in_vain[0])
        raise ModelError(
            f"Between terms, * and ** make interactions, so {name} times itself is just {name}. "
            f"For a power, write I({name} ** 2)."
        )
    for term in formula.removed_in_vain:
        is_intercept = not term
        if is_intercept or any(factor.column not in left_out_of_dot for factor in term):
            raise ModelError(
                f"Between terms, - removes a term, and there is no {term_name(term)} to remove. "
                "For a difference, write it inside I(...), as in I(a - b)."
            )
