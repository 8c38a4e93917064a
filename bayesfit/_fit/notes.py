"""Flags put into words, with the groups that they concern."""

import numpy as np

from bayesfit._errors import Note, listing
from bayesfit._fit.analysis import Analysis
from bayesfit._functions.results import Flag
from bayesfit._statistics.reduced import Reduced


def worded(found: Flag, analysis: Analysis, result: str) -> Note:
    """The note for a flag on a `result`, such as the "mle"."""
    message, groups = found.message, analysis.function.labels.groups
    if found.coefficients is not None:
        message += " " + _remedy(found, analysis, result)
    if groups is None or found.groups is None:
        return Note(found.code, message)
    which = (
        f"{len(found.groups):,} of {len(groups):,} groups ({listing(groups[found.groups[:6]], 5)})"
    )
    return Note(found.code, f"In {which}: {message}")


def _remedy(found: Flag, analysis: Analysis, result: str) -> str:
    """What to do about coefficients that the data does not pin down, given the prior at hand."""
    function = analysis.regression
    assert function is not None and found.coefficients is not None
    if found.code == "rank_deficient" and function.intercepts.any():
        constants = function.constants()
        columns = [function.columns[1 + j] for j in np.flatnonzero(abs(constants) > 0)]
        if columns:
            return (
                f"The column {listing(columns)} is constant, and the model has an intercept "
                "already. Leave the column out, or give the likelihood intercept=False."
            )
    terms = analysis.terms
    if not terms.terms and not terms.jeffreys:
        fewer = ", or fewer columns," if found.code == "rank_deficient" else ""
        return f"A proper prior on them{fewer} gives a finite answer."
    if result == "mle" and not any(flag.code == found.code for flag in analysis.map.flags):
        return "That concerns the MLE alone: the prior keeps the MAP finite."
    flat = np.intersect1d(found.coefficients, terms.flat)
    if not len(flat):
        return "Use fewer columns."
    names = listing(function.names[j] for j in flat)
    return f"The prior leaves {names} flat. To change that, name it in priors.ByName."


def of_reading(data: Reduced) -> list[Note]:
    def rows(count: int) -> str:
        return f"{count:,} row{'s' * (count != 1)}"

    notes = []
    if data.dropped:
        notes.append(Note("dropped_rows", f"Dropped {rows(data.dropped)} with a missing value."))
    if data.blank:
        notes.append(Note("blank_rows", f"Skipped {rows(data.blank)} with nothing in any column."))
    return notes
