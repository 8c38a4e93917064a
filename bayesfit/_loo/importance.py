"""The posterior without one row, by reweighting draws from the full posterior.

A draw has the weight 1 / p(row | theta). The row's score is the log of its density, averaged with
those weights once they are Pareto-smoothed (Vehtari, Gelman and Gabry, 2017).
"""

import numpy as np

from bayesfit._loo.approximation import Scores
from bayesfit._loo.parts import Part
from bayesfit._numeric import FloatArray, slices
from bayesfit._progress import with_progress
from bayesfit._sampling.pareto import MOST_PARETO_K, NEGLIGIBLE_LOG_RANGE, smoothed

CELLS = 2**19
"""Draws times rows that are worked on at once."""
MOST_ERROR = 0.12
"""The standard error of one row's score, beyond which the row is refitted whatever its k."""
REFIT_ERROR = 0.02
"""About that of a refit's own draws, so a row with less has nothing to gain."""


def scores(part: Part) -> Scores:
    n_rows = len(part.rows)
    draws = part.draws(n_rows)
    if np.isnan(draws).any():
        return Scores.exact(np.full(n_rows, np.nan))
    places = list(slices(n_rows, CELLS / len(draws)))
    of_all = part.log_densities(draws, slice(None)) if part.takes_all_rows else None
    found = []
    for some in with_progress("rows", places):
        log_densities = part.log_densities(draws, some) if of_all is None else of_all[:, some]
        found.append(_reweighted(np.ascontiguousarray(log_densities.T)))
    return Scores.joined(found, places)


def _reweighted(log_densities: FloatArray) -> Scores:
    """From each row's at all the draws."""
    n_draws = log_densities.shape[1]
    least = log_densities.min(1, keepdims=True)
    weights = np.exp(least - log_densities)
    # Before the smoothing, each weight times its density is e^least.
    numerator = np.full(len(weights), float(n_draws))
    k = np.zeros(len(weights))
    has_tail = log_densities.max(1) - least[:, 0] > NEGLIGIBLE_LOG_RANGE
    has_tail &= np.isfinite(least[:, 0])
    if has_tail.any():
        raw = weights[has_tail]
        weights[has_tail], k[has_tail] = smoothed(raw)
        numerator[has_tail] = np.where(raw > 0, weights[has_tail] / raw, 1).sum(1)

    total = weights.sum(1)
    values = least[:, 0] + np.log(numerator / total)
    error = np.sqrt(np.maximum(np.einsum("rs,rs->r", weights, weights) / total**2 - 1 / n_draws, 0))
    is_reliable = (k <= MOST_PARETO_K) & (error <= MOST_ERROR) & np.isfinite(values)
    error = np.where(is_reliable, np.where(error > REFIT_ERROR, error, 0), np.inf)
    return Scores(values, error, error.copy(), errors_are_random=True)
