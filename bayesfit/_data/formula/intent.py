"""Matching a formula to the first data's columns, and refusing what is likely to be a slip."""

import re
from collections.abc import Collection, Hashable, Sequence
from itertools import pairwise

from bayesfit._data.formula.syntax import without_quotes
from bayesfit._data.formula.terms import Formula, Term, parse
from bayesfit._data.frames import Headers
from bayesfit._data.text import spelling
from bayesfit._errors import DataError, ModelError, show

_TERMS_AND_OPERATORS = re.compile(r"[\w.]+(\s*[-+*/:^]+\s*[\w.]+)+")


def bind(
    text: str, headers: Headers, inputs: Collection[Hashable]
) -> tuple[tuple[str, ...], dict[str, str]]:
    """The columns that `.` stands for, and one name for each column that is typed in two ways.

    `.` leaves out the response's columns, and the `inputs` that are given as by= and the like.
    """
    unquoted = _unquoted_headers(text, headers)
    for header in unquoted:
        if _TERMS_AND_OPERATORS.fullmatch(header) and header.casefold() in _outside_calls(text):
            raise ModelError(
                f"In the formula, {header} is read as several terms, but it is also a column's "
                f"name. Write the column in backticks, `{header}`, or else each of the terms."
            )
    try:
        typed = parse(text, (), ())
        meant = {name: headers.find(name) for factor in typed.mentioned for name in factor.columns}
    except (DataError, ModelError) as error:
        if ".dt." in without_quotes(text):
            raise type(error)(f"{error} Compute the parts of a date as columns.") from None
        if not unquoted:
            raise
        mend = f"To use the column {show(unquoted[0])}, write it in backticks: `{unquoted[0]}`."
        raise type(error)(f"{error} {mend}") from None

    taken = {meant[name] for name in typed.response.columns}
    taken |= {headers.find(name) for name in inputs if headers.has(name)}
    dot = [header for header in headers if header not in taken] if typed.has_dot else []
    names = {header: str(header) for header in dot}
    if len(set(names.values())) < len(dot):
        raise DataError(
            f"Two of the columns that . stands for are named {show(_repeated(dot))}. Rename one."
        )
    synonyms = {name: names.setdefault(header, name) for name, header in meant.items()}
    synonyms = {name: usual for name, usual in synonyms.items() if name != usual}
    columns = tuple(map(str, dot))
    left_out = {synonyms.get(name, name) for name, header in meant.items() if header in taken}
    formula = parse(text, columns, tuple(synonyms.items()))
    _check_terms(formula, left_out if typed.has_dot else set())
    return columns, synonyms


def _repeated(headers: Sequence[Hashable]) -> str:
    names = sorted(map(str, headers))
    return next(name for name, following in pairwise(names) if name == following)


def _unquoted_headers(text: str, headers: Headers) -> list[str]:
    """The columns whose names need backticks, and stand in the formula without them."""
    bare = spelling(without_quotes(text))
    found = []
    for header in headers:
        name = spelling(header)
        unusual = re.search(r"[^\w.]", name) and re.search(r"\w", name)
        if unusual and name in bare and re.search(rf"(?<![\w.]){re.escape(name)}(?![\w.])", bare):
            found.append(str(header).strip())
    return found


def _outside_calls(text: str) -> str:
    """The formula without what is inside I(...) and the like, where a - b is plainly arithmetic."""
    kept: list[str] = []
    in_call = [False]
    previous = " "
    for letter in without_quotes(text):
        if letter in "({":
            in_call.append(in_call[-1] or letter == "{" or previous.isalnum())
        elif letter in ")}" and len(in_call) > 1:
            in_call.pop()
        kept.append("`" if in_call[-1] else letter)
        previous = letter
    return "".join(kept).casefold()


def _check_terms(formula: Formula, left_out_of_dot: Collection[str]) -> None:
    """Between terms, operators do no arithmetic. One that changes nothing was meant to."""
    for term in formula.squared_in_vain:
        name = _name(term)
        raise ModelError(
            f"Between terms, * and ** make interactions, so {name} times itself is just {name}. "
            f"For a power, write I({name} ** 2)."
        )
    for term in formula.removed_in_vain:
        if not (term and all(factor.column in left_out_of_dot for factor in term)):
            raise ModelError(
                f"Between terms, - removes a term, and there is no {_name(term)} to remove. For "
                "a difference, write it inside I(...), as in I(a - b)."
            )
    if (formula.response,) in formula.terms:
        raise ModelError(f"The response {show(formula.response.name)} is also a term. Remove it.")


def _name(term: Term) -> str:
    return ":".join(factor.name for factor in term) or "1"
