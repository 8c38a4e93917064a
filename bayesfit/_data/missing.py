"""The third step of reading: dealing with rows that lack a value.

A *blank* row is empty in every column of the data, like a spreadsheet's spare line, and a fit
skips it. Any other incomplete row is refused, unless the user asked for it to be dropped. In
predicting both kinds are refused, since every row must get an answer.
"""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from bayesfit._data.converting import Converted
from bayesfit._data.frames import Frame
from bayesfit._data.levels import drop_unused_levels
from bayesfit._numeric import BoolArray

if TYPE_CHECKING:
    from bayesfit._data.schema import Schema

_MISSING_IN_FIT = "the value is missing. Fill it in, or pass missing='drop' to leave such rows out."
_MISSING_IN_PREDICTION = "the value is missing."


def complete_rows(
    schema: "Schema", rows: Converted, data: Frame | None, predicting: bool
) -> Converted:
    """The rows that have all their values. A value that is infinite or too large is refused."""
    gaps = _gaps(schema, rows)
    never_occur = _never_occur(schema, rows)
    if not gaps and never_occur is None:
        return rows

    incomplete = np.zeros(rows.size, bool)
    for lacking in gaps:
        incomplete |= lacking
    blank = np.zeros(rows.size, bool)
    if data is not None and not predicting:
        blank = data.blank_rows(incomplete)
    n_blank = int(blank.sum())
    n_dropped = int(incomplete.sum()) - n_blank

    if n_dropped and predicting:
        _refuse_first_gap(schema, rows, blank, _MISSING_IN_PREDICTION)
    if n_dropped and schema.missing != "drop":
        _refuse_first_gap(schema, rows, blank, _MISSING_IN_FIT)

    left_out = incomplete if never_occur is None else incomplete | never_occur
    keep = ~left_out
    kept = np.flatnonzero(keep)
    place = replace(rows.place, kept=kept)
    columns = [
        (role, drop_unused_levels(column.subset(place, keep))) for role, column in rows.columns
    ]
    return Converted(columns, len(kept), place, dropped=n_dropped, blank=n_blank)


def _gaps(schema: "Schema", rows: Converted) -> list[BoolArray]:
    """For each column that lacks any values, the rows in which it does."""
    by_column = (column.gaps(None, schema.size_limit(role)) for role, column in rows.columns)
    return [lacking for lacking in by_column if lacking is not None]


def _never_occur(schema: "Schema", rows: Converted) -> BoolArray | None:
    """The rows with a frequency of 0, which must not give a formula a level or a spline's knot.

    Without a formula they can stay, as they count for nothing.
    """
    if schema.design is None:
        return None
    frequency = rows.by_role().get("frequency")
    return None if frequency is None else frequency.values == 0


def _refuse_first_gap(schema: "Schema", rows: Converted, blank: BoolArray, problem: str) -> None:
    """Raise a DataError about the first missing value that is not in a blank row."""
    filled = ~blank
    place = replace(rows.place, kept=np.flatnonzero(filled))
    for role, column in rows.columns:
        column.subset(place, filled).gaps(problem, schema.size_limit(role))
