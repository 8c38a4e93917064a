"""Real refits of the rows whose approximate scores cannot be trusted.

The most influential rows go first. Each refit shows the error of its approximation, and refits go
on until the error that the other rows would add at that rate is small beside the standard error.
"""

from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np
from scipy import special

from bayesfit._data.column import dense
from bayesfit._errors import DataError, ModelError
from bayesfit._loo import separation
from bayesfit._loo.approximation import Scores, standard_error, total
from bayesfit._loo.parts import Part, Parts
from bayesfit._numeric import FloatArray
from bayesfit._progress import progress_bar

TOLERANCE = 1 / 40
"""Of the total's standard error. The promise is a tenth, and the error is only estimated."""
LEAST_TOLERANCE = 0.01
"""If all the rows score alike, the standard error is 0."""
WINDOW = 8
"""The latest refits, from which the error of a row is judged against its influence."""
SAFETY = 2.0
"""For its influence, a later row's error may be this many times theirs."""
MOST_REFITS = 5000
"""Of one estimator. At a tenth of a second each, they take several minutes."""
SEARCH_FOR_WORSE = 20
"""Once the total is NaN, so many more rows are tried in case one of them makes it -inf."""
GOOD_ERROR = 0.02
"""Of a refitted posterior's score. With more, the other way to compute it is tried too."""
UNCONVERGED = ("max_iter", "stalled", "diverged")


def refine(scores: Scores, parts: Parts, estimator: str) -> None:
    frequency = parts.sample.rows.frequency
    _refit(scores, parts, estimator, _doubtful(scores, frequency, estimator))
    is_unreached = np.isinf(scores.influence)  # they could not change a total that is not finite
    scores.values[is_unreached & ~np.isfinite(scores.values)] = 0


def refit_rows(scores: Scores, parts: Parts, estimator: str, rows: Sequence[int]) -> None:
    """Those of them that are approximate, if the total is a number."""
    if np.isfinite(scores.values).all():
        _refit(scores, parts, estimator, (row for row in rows if scores.influence[row]))


# Which rows


def _doubtful(scores: Scores, frequency: FloatArray, estimator: str) -> Iterator[int]:
    """The rows to refit. Each is chosen once the score of the one before has been written."""
    return chain(_unreliable(scores, estimator), _influential(scores, frequency))


def _unreliable(scores: Scores, estimator: str) -> Iterator[int]:
    """The lowest scores first, since one of -inf settles the total."""
    is_open = np.isinf(scores.influence)
    rows = np.flatnonzero(is_open)
    if not len(rows):
        return
    known = scores.values[~is_open]
    is_settled, is_undefined = np.isneginf(known).any(), not np.isfinite(known).all()
    tried = 0
    for count, row in enumerate(rows[np.argsort(scores.values[rows])].tolist()):
        if is_settled or tried == SEARCH_FOR_WORSE:
            return
        if count == SEARCH_FOR_WORSE and len(rows) > MOST_REFITS and not is_undefined:
            raise _too_many(len(rows), estimator)
        yield row
        tried += is_undefined
        is_settled = np.isneginf(scores.values[row])
        is_undefined = is_undefined or not np.isfinite(scores.values[row])


def _too_many(count: int, estimator: str) -> ModelError:
    way_out = "Pass posterior=False, or use" if estimator == "posterior" else "Use"
    return ModelError(
        f"{count:,} rows each move the {estimator} so far that they need a refit, over the limit "
        f"of {MOST_REFITS:,}. {way_out} cross-validation in folds, as bayesfit.tune does."
    )


def _influential(scores: Scores, frequency: FloatArray) -> Iterator[int]:
    if np.isinf(scores.influence).any() or not np.isfinite(total(scores.values, frequency)):
        return
    tolerance = np.fmax(TOLERANCE * standard_error(scores.values, frequency), LEAST_TOLERANCE)
    power = 2 if scores.errors_are_random else 1
    if np.sum((frequency * scores.doubt) ** power) <= tolerance**power:
        return

    rows = np.flatnonzero(scores.influence)
    rows = rows[np.argsort(-(frequency * scores.influence)[rows], kind="stable")]
    approximate, doubt, influence = scores.values[rows], scores.doubt[rows], scores.influence[rows]
    doubt_left, influence_left = (
        np.cumsum(((frequency[rows] * own) ** power)[::-1])[::-1] ** (1 / power)
        for own in (doubt, influence)
    )
    for count, row in enumerate(rows.tolist()):
        latest = slice(max(count - WINDOW, 0), count)
        seen = abs(scores.values[rows[latest]] - approximate[latest]).sum()
        error_left = doubt_left[count] * np.fmax(seen / doubt[latest].sum(), 1)
        if count >= WINDOW:
            rate = SAFETY * seen / influence[latest].sum()
            error_left = min(error_left, rate * influence_left[count])
        if error_left <= tolerance:
            return
        if count == MOST_REFITS:
            scores.is_unconverged = True
            return
        yield row
        if not np.isfinite(scores.values[row]):
            return


# Their scores


def _refit(scores: Scores, parts: Parts, estimator: str, rows: Iterator[int]) -> None:
    first = next(rows, None)
    if first is None:
        return
    known: dict[bytes, float] = {}
    with progress_bar(f"refits of the {estimator}") as progress:
        for row in chain([first], rows):
            part, place = parts.find(row)
            key = _key(part, place)
            if key not in known:
                known[key], is_unconverged = _score(part, place, estimator)
                scores.is_unconverged |= is_unconverged
            scores.values[row], scores.influence[row], scores.doubt[row] = known[key], 0, 0
            scores.refitted.append(row)
            progress.update()


def _key(part: Part, row: int) -> bytes:
    """Equal rows have the same refit."""
    own = part.rows.one(row)
    values = [own.codes, own.y, dense(own.new.X), *own.new.inputs.values()]
    return np.concatenate([np.ravel(value) for value in values], dtype=float).tobytes()


def _score(part: Part, row: int, estimator: str) -> tuple[float, bool]:
    """That of one row, and whether its refit failed to converge."""
    try:
        refit = part.without(row)
    except DataError:  # the other rows are too few for this model, as if they leave one group
        return np.nan, False
    if refit.inference.model.parameters.names != part.inference.model.parameters.names:
        return np.nan, False
    if estimator == "posterior":
        status = refit.inference.posterior.diagnostic.status
        return _of_posterior(part, refit, row), status in UNCONVERGED
    is_separated = refit.has_flag(estimator, "separation")
    status = refit.estimate(estimator).diagnostic.status
    is_unconverged = status in UNCONVERGED and not is_separated
    if np.isnan(refit.theta(estimator)).any():
        return np.nan, is_unconverged
    value = part.score_after(refit, estimator, row).item()
    if part.is_undetermined(refit, estimator, row):  # but without noise any fit of it is a miss
        return -np.inf if refit.has_flag(estimator, "exact_fit") else np.nan, is_unconverged
    if is_separated:
        value += separation.penalty(part, refit.theta(estimator), estimator, row)
    return value, is_unconverged


def _of_posterior(part: Part, refit: Part, row: int) -> float:
    """The row's density averaged over the refit's posterior, or else the ratio of two evidences.

    For an outlier the average rests on the posterior's far tail, and only the ratio is accurate.
    """
    draws = refit.draws(len(part.rows) if part.takes_all_rows else 1)
    if np.isnan(draws).any() or part.is_undetermined(refit, "posterior", row):
        return np.nan
    ways = [lambda: _average(part, draws, row), lambda: _ratio_of_evidences(part, refit)]
    if not refit.posterior.is_sampled:  # then its evidence is at hand
        ways.reverse()
    first = ways[0]()
    if first[1] <= GOOD_ERROR:
        return first[0]
    return min(first, ways[1](), key=lambda found: found[1])[0]


def _average(part: Part, draws: FloatArray, row: int) -> tuple[float, float]:
    """With its standard error. Where a few draws make the average, that can be far larger."""
    log_densities = part.log_densities(draws, np.array([row]))[:, 0]
    log_densities = np.where(np.isnan(log_densities), -np.inf, log_densities)
    value = special.logsumexp(log_densities) - np.log(len(draws))
    shares = special.softmax(log_densities)
    error = np.sqrt(max(shares @ shares - 1 / len(draws), 0))
    return float(value), float(np.nan_to_num(error / (1 - shares.max()), nan=np.inf))


def _ratio_of_evidences(part: Part, refit: Part) -> tuple[float, float]:
    """p(all the rows) / p(the others), under one prior. That of Jeffreys depends on the rows."""
    estimation = part.sample.estimation
    if estimation.model.joint.jeffreys and estimation.model.generalised is not None:
        return np.nan, np.inf
    whole = part
    if estimation.prior.takes_units_from_data or len(part.inference.model.function.n) > 1:
        whole = part.refitted(part.rows, refit.sample.estimation.model.prior)
    of_all, of_others = whole.inference.evidence, refit.inference.evidence
    value = (of_all.value - of_others.value).item()
    error = np.hypot(of_all.error, of_others.error).item()
    return value, error if np.isfinite(value + error) else np.inf
