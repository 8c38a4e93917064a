"""Why a total score is not a number."""

import warnings
from collections.abc import Mapping

import numpy as np

from bayesfit._errors import FitWarning, Note, show
from bayesfit._estimation.notes import callers_level
from bayesfit._loo.approximation import Scores
from bayesfit._loo.rows import Sample
from bayesfit._numeric import FloatArray

NAMES = {"mle": "The MLE", "map": "The MAP", "posterior": "The posterior"}


def notes_of(scores: Mapping[str, Scores], sample: Sample, prefix: str) -> list[Note]:
    """A missing MLE is routine. A missing or unconverged MAP or posterior also warns."""
    notes = []
    for estimator, own in scores.items():
        for code, message in _reasons(own, sample):
            note = Note(code, f"{prefix}{NAMES[estimator]} {message}")
            notes.append(note)
            if code == "unconverged_refit" or (code == "undefined_score" and estimator != "mle"):
                warnings.warn(note.message, FitWarning, callers_level())
    return notes


def _reasons(scores: Scores, sample: Sample) -> list[tuple[str, str]]:
    values = scores.values
    if np.isneginf(values).any():
        message = (
            f"of the other rows can give {_row(sample, values)} no probability, so its score is "
            "-inf. That happens if they lack its outcome, are separated or are fitted exactly."
        )
        return [("no_probability", message)]
    if np.isnan(values).any():
        message = (
            f"of the other rows does not exist, or says nothing of {_row(sample, values)}, so its "
            "score is NaN. That happens if they are too few or separated, or if a row is the only "
            "one of its group or level."
        )
        return [("undefined_score", message)]
    if np.isposinf(values).any():
        return [("exact_fit", "fits y exactly, with or without any row, so its score is inf.")]
    if scores.is_unconverged:
        return [("unconverged_refit", "did not converge without some rows. Treat it as rough.")]
    return []


def _row(sample: Sample, values: FloatArray) -> str:
    """The first row with the worst score, by its response and its group."""
    is_impossible = np.isneginf(values)
    row = int(np.argmax(is_impossible if is_impossible.any() else np.isnan(values)))
    y, data = sample.rows.y[row], sample.data
    if np.ndim(y):
        y = tuple(y)
    elif data.classes is not None:
        y = data.classes[y]
    elif y != round(y):
        y = float(f"{y:.6g}")
    group = None if data.groups is None else data.groups[sample.rows.codes[row]]
    where = "" if group is None else f" in the group {show(group)}"
    return f"the row with y = {show(y)}{where}"
