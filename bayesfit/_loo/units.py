"""Importance-sampled scores under a prior that takes its units from the data.

A fit without a row takes them from the other rows, so each row has a prior of its own. Finding that
takes a pass over the data. With many rows it is therefore found for those that move the units most,
and for a random sample of the rest, whose mean change of score stands for that of the others.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from bayesfit._data.column import dense
from bayesfit._errors import DataError
from bayesfit._loo.approximation import Scores, standard_error
from bayesfit._loo.importance import Reweighting
from bayesfit._loo.parts import Part, Parts, cached_rows
from bayesfit._loo.refits import LEAST_TOLERANCE, TOLERANCE
from bayesfit._numeric import FloatArray, IntArray, slices
from bayesfit._progress import with_progress
from bayesfit.likelihoods._observations import Observations

FIRST_ROWS = 32
"""Of each kind, extreme and sampled. That many show the spread of the changes. It then doubles."""


def take_from_other_rows(
    scores: Scores, parts: Parts, reweighting_of: Callable[[Part], Reweighting]
) -> None:
    """Mend the scores, which were found under the full fit's prior."""
    sample, before = parts.sample, scores.values.copy()
    frequency = sample.rows.frequency
    tolerance = np.fmax(TOLERANCE * standard_error(before, frequency), LEAST_TOLERANCE)
    is_open = np.isfinite(scores.influence) & np.isfinite(before)  # the rest are refitted anyway
    by_extremity = np.argsort(-_shares_of_squares(sample.rows), kind="stable")
    shuffled = np.random.default_rng(sample.estimation.seed).permutation(len(before))

    count = FIRST_ROWS
    while is_open.any():
        extreme = by_extremity[is_open[by_extremity]][:count]
        is_open[extreme] = False
        sampled = shuffled[is_open[shuffled]][:count]
        is_open[sampled] = False
        _rescore(scores, parts, np.concatenate([extreme, sampled]), reweighting_of)
        changes = (scores.values - before)[sampled]
        if is_open.any() and np.isfinite(scores.influence[sampled]).all():
            error_of_total = frequency[is_open].sum() * changes.std(ddof=1) / np.sqrt(count)
            if error_of_total <= tolerance:
                scores.values[is_open] += np.average(changes, weights=frequency[sampled])
                return
        count *= 2


def _shares_of_squares(rows: Observations) -> FloatArray:
    """Each row's greatest share in the sum of squares of y or of a column, about its mean."""
    X, weights = rows.new.X, rows.frequency / rows.frequency.sum()
    y = np.reshape(rows.y, (len(rows), -1))
    means = np.append(weights @ y, weights @ X)
    places = list(slices(len(rows), cached_rows(len(means))))

    def squares(place: slice) -> FloatArray:
        return (np.hstack([y[place], dense(X[place])]) - means) ** 2

    variances = np.sum([weights[place] @ squares(place) for place in places], axis=0)
    variances[variances == 0] = np.inf
    return np.concatenate([(squares(place) / variances).max(1) for place in places])


def _rescore(
    scores: Scores, parts: Parts, rows: IntArray, reweighting_of: Callable[[Part], Reweighting]
) -> None:
    """Part by part, so that each one's draws are made once."""
    for row in with_progress("priors", rows[np.argsort(parts.owners[rows])].tolist()):
        part, place = parts.find(row)
        found = _score(reweighting_of(part), place)
        if found is None or np.isinf(found.influence[0]):
            scores.influence[row] = scores.doubt[row] = np.inf
        else:
            scores.values[row] = found.values[0]
            scores.influence[row] = scores.doubt[row] = found.influence[0]


def _score(reweighting: Reweighting, row: int) -> Scores | None:
    """None if the other rows give another model, or none, so that only a refit can tell."""
    part = reweighting.part
    try:
        others = part.model_of_others(row)
    except DataError:
        return None
    if others.parameters.names != part.model.parameters.names:
        return None
    model = replace(part.model, joint=others.joint.group(part.position))
    return reweighting.score_under(model, row)
