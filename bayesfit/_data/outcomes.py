"""Binary outcomes, from 0/1, -1/+1, yes/no, true/false, or two labels of the user's own."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from bayesfit._data.column import NUMERIC_KINDS, Column, Place, as_array, one_axis
from bayesfit._data.labels import labels
from bayesfit._data.text import spelling
from bayesfit._errors import show
from bayesfit._numeric import FloatArray

_USUAL_OUTCOMES = {"1": 1, "true": 1, "yes": 1, "0": 0, "false": 0, "no": 0, "-1": 0}
"""The spellings that need no `success=`."""
_NUMERIC_FAILURES = frozenset({"0", "-1"})
"""Either can mean failure, but data with both has three outcomes."""
_NO_OUTCOME = (
    "an outcome must be 0/1, -1/+1, yes/no or true/false. "
    "For two other labels, name the one that counts with success=."
)
_NO_CENSORING = (
    "censored must be 1, yes or true for a row that had not ended, and otherwise 0, no or false. "
    "For other labels, compare the column with the one that means censored."
)


def binary(raw: Any, name: Hashable, place: Place, success: Hashable | None = None) -> Column:
    """Outcomes as 1.0 and 0.0, with NaN for a missing one. `success` is the label that is 1."""
    if success is not None:
        return _with_named_success(labels(raw, name, place), success)
    return _yes_or_no(raw, name, place, _NO_OUTCOME)


def censoring(raw: Any, name: Hashable, place: Place) -> Column:
    """1.0 for a row that had not ended, in the same spellings."""
    return _yes_or_no(raw, name, place, _NO_CENSORING)


def _yes_or_no(raw: Any, name: Hashable, place: Place, problem: str) -> Column:
    column = _zeros_and_ones(raw, name, place)
    if column is not None:
        return column
    return _with_usual_labels(labels(raw, name, place), problem)


def _zeros_and_ones(raw: Any, name: Hashable, place: Place) -> Column | None:
    """The quick way, for booleans and for numbers that are all 0 or 1. Otherwise None."""
    values = raw if hasattr(raw, "dtype") else as_array(raw, name)
    if not isinstance(values.dtype, np.dtype) or values.dtype.kind not in NUMERIC_KINDS:
        return None
    values = one_axis(as_array(values, name), name)
    kind = values.dtype.kind
    if kind == "O":  # it was a masked array
        return None
    if kind == "f":
        is_binary = ((values == 0) | (values == 1)).all()
    else:
        is_binary = np.bitwise_or.reduce(values) in (0, 1)  # no value has any higher bit set
    if not is_binary:
        return None

    has_zeros = np.count_nonzero(values) < len(values)
    return Column(
        name,
        values.astype(float, copy=False),
        place,
        success=True if kind == "b" else None,
        failures=("0",) if has_zeros else (),
        is_complete=True,
    )


def _with_usual_labels(column: Column, problem: str) -> Column:
    """Outcomes from labels whose meaning is plain, such as "yes" and "no"."""
    assert column.levels is not None
    spellings = [_outcome_spelling(level) for level in column.levels]
    seen: set[str] = set()
    for label, row in _first_rows(column, spellings).items():
        seen.add(label)
        if label not in _USUAL_OUTCOMES or seen >= _NUMERIC_FAILURES:
            column.refuse(row, problem)

    outcomes = [_USUAL_OUTCOMES.get(label, np.nan) for label in spellings]
    successes = [level for level, outcome in zip(column.levels.tolist(), outcomes) if outcome == 1]
    return Column(
        column.name,
        _by_row(column, outcomes),
        column.place,
        success=successes[0] if successes else None,
        failures=tuple(seen & _NUMERIC_FAILURES),
    )


def _with_named_success(column: Column, success: Hashable) -> Column:
    """Outcomes that are 1 for the label `success`, and 0 for the one other label."""
    assert column.levels is not None
    spellings = [_outcome_spelling(level) for level in column.levels]
    successes = _synonyms(_outcome_spelling(success), spellings)
    first_rows = _first_rows(column, spellings)
    failures = tuple(label for label in first_rows if label not in successes)
    if len(failures) > 1:
        column.refuse(
            first_rows[failures[1]],
            f"with success={show(success)} there can be one other label, and "
            f"{show(failures[0])} came first. Mend the labels or success=.",
        )
    outcomes = [label in successes for label in spellings]
    return Column(column.name, _by_row(column, outcomes), column.place, failures=failures)


def _synonyms(success: str, spellings: Sequence[str]) -> set[str]:
    """The spellings that count as success: success=True takes in "yes" and 1, for instance.

    Where -1 is involved, only the label itself counts, so that -1 and 0 are never run together.
    """
    if success not in _USUAL_OUTCOMES or success == "-1" or "-1" in spellings:
        return {success}
    meaning = _USUAL_OUTCOMES[success]
    return {label for label, outcome in _USUAL_OUTCOMES.items() if outcome == meaning}


def _outcome_spelling(label: Hashable) -> str:
    """A label's spelling, in which "+1" and "1.0" are "1"."""
    return spelling(label).lstrip("+").removesuffix(".0")


def _first_rows(column: Column, spellings: Sequence[str]) -> dict[str, int]:
    """The row in which each spelling first occurs, in the order of those rows."""
    _, rows = np.unique(column.values, return_index=True)
    first_rows: dict[str, int] = {}
    for row in np.sort(rows):
        code = column.values[row]
        if code >= 0:
            first_rows.setdefault(spellings[code], row)
    return first_rows


def _by_row(column: Column, outcomes: Sequence[float]) -> FloatArray:
    """Each row's outcome, given each level's. A missing label's code, -1, picks the NaN."""
    return np.array([*outcomes, np.nan], float)[column.values]
