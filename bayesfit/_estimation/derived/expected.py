"""Tables of expected responses: of each new row, or of weighted sums over the rows."""

from collections.abc import Callable

import numpy as np
import pandas as pd
import scipy

from bayesfit._errors import DataError
from bayesfit._estimation import predicting
from bayesfit._estimation.derived import points
from bayesfit._estimation.derived.columns import OF_POSTERIOR, Columns, Wanted, as_table
from bayesfit._estimation.derived.responses import PlainResponses, Responses, weighted
from bayesfit._estimation.new_rows import NewRows
from bayesfit._numeric import FloatArray, IntArray, norm, slices
from bayesfit._progress import with_progress
from bayesfit._statistics.base import Matrix

SUMS_AT_ONCE = 500
"""With some thousand draws of each, these take a few MB."""
ROUND_OFF = 1e-12
"""A difference that varies by a smaller share of its terms is between rows that are the same."""


def expected(rows: NewRows, wanted: Wanted) -> pd.DataFrame:
    each_row = scipy.sparse.eye_array(len(rows.new), format="csr")
    index = pd.RangeIndex(1) if rows.position is None else rows.position
    labels = predicting.labels_of(rows.estimation, index)
    return as_table(weighted_sums(rows, each_row, wanted), labels.index)


def weighted_sums(rows: NewRows, sums: Matrix, wanted: Wanted) -> Columns:
    """Each row of the sparse matrix `sums` weighs some new rows of one group.

    The columns have the shape (sums, outputs). `mle`, `map` and `mean` come from what `predict`
    gives, which knows where an estimate or a mean is missing.
    """
    if not len(rows.new):
        raise DataError("There are no rows to predict for.")
    has_posterior = wanted.has_posterior(rows.estimation)
    rows.estimation.warn(posterior=has_posterior)
    responses = _responses(rows)
    mle, map_ = (sums @ predicting.expected_of(rows, using) for using in ("mle", "map"))

    errors, parts = [], []
    for part in with_progress("answers", list(slices(sums.shape[0], SUMS_AT_ONCE))):
        own = sums[part]
        of_parameters = norm(_summed(own, responses.derivatives, responses), axis=0)
        errors.append(np.hypot(of_parameters, responses.errors_of_effects(own)))
        if has_posterior:
            parts.append(_posterior(responses, own, wanted))
    mle_se = np.where(np.isfinite(mle), np.concatenate(errors), np.nan)
    columns = {"mle": mle, "mle_se": mle_se, "map": map_}
    if not has_posterior:
        return columns
    for name in OF_POSTERIOR:
        columns[name] = np.concatenate([np.ravel(own[name]) for own in parts]).reshape(mle.shape)
    if not rows.estimation.likelihood.is_linear:
        columns |= _with_far_tails(rows, sums, columns)
    columns["sd"] = np.where(np.isinf(columns["mean"]), np.inf, columns["sd"])
    return columns


def _with_far_tails(rows: NewRows, sums: Matrix, columns: Columns) -> Columns:
    """The mean and the sd. A difference of two infinite means has none, and an infinite sd."""
    means = predicting.expected_of(rows, "posterior")
    lacks_sd = np.isinf(means)
    if not lacks_sd.all():
        lacks_sd = lacks_sd | predicting.has_infinite_variance(rows)[:, None]
    if not lacks_sd.any():
        return {"mean": sums @ means}
    width = columns["upper"] - columns["lower"]
    size_of_terms = abs(sums) @ abs(predicting.expected_of(rows, "map"))
    cancels = (sums.sum(1) ** 2 < ROUND_OFF)[:, None] & (width <= ROUND_OFF * size_of_terms)
    is_infinite = (abs(sums) @ lacks_sd > 0) & ~np.isnan(width) & ~cancels
    return {
        "mean": np.where(cancels, 0, sums @ means),
        "sd": np.where(is_infinite, np.inf, np.where(cancels, 0, columns["sd"])),
    }


def _responses(rows: NewRows) -> Responses:
    if not rows.estimation.schema.has_group_terms:
        return PlainResponses(rows.estimation, rows.new)
    from bayesfit._estimation.derived.mixed import MixedResponses
    from bayesfit._estimation.levels import mixed_function
    from bayesfit._estimation.mixed_rows import MixedRows

    return MixedResponses(MixedRows.of(rows), mixed_function(rows.estimation))


def _posterior(responses: Responses, sums: Matrix, wanted: Wanted) -> Columns:
    columns = responses.exact_columns(sums, wanted)
    if len(columns) == len(OF_POSTERIOR):
        return columns
    values = _summed(sums, responses.values, responses)
    return points.columns_of(values.reshape(len(values), -1), responses.rule, wanted) | columns


def _summed(
    sums: Matrix, of_rows: Callable[[IntArray], FloatArray], responses: Responses
) -> FloatArray:
    """The sums of values as (points, rows, outputs), which are made for a few rows at a time."""
    rows = np.unique(sums.indices)
    by_column = sums.tocsc()
    n_points, _, n_outputs = of_rows(rows[:1]).shape
    total = np.zeros((n_points, sums.shape[0], n_outputs))
    cells_per_row = n_points * max(n_outputs, responses.cells_per_row)
    parts = list(slices(len(rows), points.CELLS_AT_ONCE / cells_per_row))
    for part in with_progress("rows", parts):
        own = by_column[:, rows[part]].tocsr()
        touched = np.flatnonzero(np.diff(own.indptr))
        total[:, touched] += weighted(own[touched], of_rows(rows[part]))
    return total
