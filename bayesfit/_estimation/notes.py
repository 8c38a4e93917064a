"""Flags put into words, with the groups that they concern."""

import functools
import inspect
import warnings
from pathlib import Path

import numpy as np

from bayesfit._errors import FitWarning, Note, listing
from bayesfit._functions.results import Flag
from bayesfit._inference.inference import Inference
from bayesfit._statistics.reduced import Reduced

GROUPS_SHOWN = 5
"""Of those that a note concerns."""
_NOT_THE_CALLER = (
    str(Path(__file__).parents[1]),
    functools.__file__,
    str(Path(np.__file__).parent),
)
"""The files of this package, and of the decorators around its methods."""


def warn_of(flag: Flag, inference: Inference, result: str) -> None:
    """Warn of a flag on a `result` if it calls for that, at the line of the user's code."""
    if flag.warn:
        warnings.warn(worded(flag, inference, result).message, FitWarning, callers_level())


def callers_level() -> int:
    """The `stacklevel` of the user's own line, for a warning from the function that asks."""
    frame, level = inspect.currentframe(), 0
    while frame is not None and frame.f_code.co_filename.startswith(_NOT_THE_CALLER):
        frame, level = frame.f_back, level + 1
    return level


def worded(flag: Flag, inference: Inference, result: str) -> Note:
    """The note for a flag on a `result`, such as the "mle"."""
    message, groups = flag.message, inference.model.function.groups
    if flag.coefficients is not None:
        message += " " + _remedy(flag, inference, result)
    if groups is None or flag.groups is None:
        return Note(flag.code, message)
    shown = listing(groups[flag.groups[: GROUPS_SHOWN + 1]], GROUPS_SHOWN)
    return Note(
        flag.code, f"In {len(flag.groups):,} of {len(groups):,} groups ({shown}): {message}"
    )


def _remedy(flag: Flag, inference: Inference, result: str) -> str:
    """What to do about coefficients that the data does not pin down, given the prior at hand."""
    model, function = inference.model, inference.model.regression
    assert flag.coefficients is not None
    if function is None or model.joint.is_hierarchical:
        if result == "mle" and np.isfinite(inference.map.value[:, flag.coefficients]).all():
            return "That concerns the MLE alone: the prior keeps the MAP finite."
        return "A proper prior on them gives a finite answer."
    is_collinear = flag.code == "rank_deficient"
    if is_collinear and function.intercepts.any():
        constant = [function.columns[1 + j] for j in np.flatnonzero(abs(function.constants()) > 0)]
        if constant:
            return (
                f"The column {listing(constant)} is constant, and the model has an intercept "
                "already. Leave the column out, or give the likelihood intercept=False."
            )
    is_firth = model.joint.jeffreys and model.generalised is not None
    if not model.coefficient_prior.terms and not is_firth:
        or_fewer = ", or fewer columns," if is_collinear and model.curve is None else ""
        return f"A proper prior on them{or_fewer} gives a finite answer."
    if result == "mle" and not inference.map.has_flag(flag.code):
        if np.isnan(inference.map.value[:, flag.coefficients]).any():
            return "That concerns the MLE."
        return "That concerns the MLE alone: the prior keeps the MAP finite."
    flat = np.intersect1d(flag.coefficients, np.flatnonzero(model.coefficient_prior.improper))
    if not len(flat):
        return "Use fewer columns."
    names = listing(function.names[j] for j in flat)
    return f"The prior leaves {names} flat. To change that, name it in priors.ByName."


def of_reading(data: Reduced) -> list[Note]:
    notes = []
    if data.dropped:
        notes.append(Note("dropped_rows", f"Dropped {_rows(data.dropped)} with a missing value."))
    if data.blank:
        notes.append(Note("blank_rows", f"Skipped {_rows(data.blank)} with nothing in any column."))
    return notes


def _rows(count: int) -> str:
    return "1 row" if count == 1 else f"{count:,} rows"
