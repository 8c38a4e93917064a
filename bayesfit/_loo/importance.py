"""The posterior without one row, by reweighting draws from the full posterior.

A draw has the weight 1 / p(row | theta). The row's score is the log of its density, averaged with
those weights once they are Pareto-smoothed (Vehtari, Gelman and Gabry, 2017). If the prior changes
without the row, the weight is also multiplied by the new prior over the old.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from bayesfit._loo.approximation import Scores
from bayesfit._loo.parts import Part, Some
from bayesfit._model.model import Model
from bayesfit._numeric import FloatArray, slices
from bayesfit._progress import with_progress
from bayesfit._sampling.pareto import MOST_PARETO_K, NEGLIGIBLE_LOG_RANGE, smoothed

CELLS = 2**19
"""Draws times rows that are worked on at once."""
MOST_ERROR = 0.12
"""The standard error of one row's score, beyond which the row is refitted whatever its k."""
REFIT_ERROR = 0.02
"""About that of a refit's own draws, so a row with less has nothing to gain."""


@dataclass(frozen=True, eq=False)
class Reweighting:
    """Of one part's draws."""

    part: Part

    @cached_property
    def _draws(self) -> FloatArray:
        return self.part.draws(len(self.part.rows))

    @cached_property
    def _log_corrections(self) -> FloatArray:
        return self.part.log_corrections(self._draws)

    @cached_property
    def _of_all_rows(self) -> FloatArray:
        return self.part.log_densities(self._draws, slice(None))

    def _log_densities(self, some: Some) -> FloatArray:
        """As (rows, draws)."""
        if self.part.takes_all_rows:
            return np.ascontiguousarray(self._of_all_rows[:, some].T)
        return np.ascontiguousarray(self.part.log_densities(self._draws, some).T)

    def scores(self) -> Scores:
        """Of all the rows, under the full fit's prior."""
        n_rows = len(self.part.rows)
        if np.isnan(self._draws).any():
            return Scores.exact(np.full(n_rows, np.nan))
        places = list(slices(n_rows, CELLS / len(self._draws)))
        found = []
        for some in with_progress("rows", places):
            log_densities = self._log_densities(some)
            found.append(_reweighted(log_densities, self._log_corrections))
        return Scores.joined(found, places)

    def score_under(self, model: Model, row: int) -> Scores:
        """Of one row, if the fit without it has the prior of this model."""
        log_prior_ratios = self._log_prior(model) - self._own_log_prior
        log_densities = self._log_densities(np.array([row]))
        return _reweighted(log_densities, self._log_corrections + log_prior_ratios)

    @cached_property
    def _own_log_prior(self) -> FloatArray:
        return self._log_prior(self.part.model)

    def _log_prior(self, model: Model) -> FloatArray:
        theta = self._draws[:, None]
        return (model.log_prior(theta) + model.log_flat(theta))[:, 0]


def _reweighted(log_densities: FloatArray, log_factors: FloatArray) -> Scores:
    """From each row's at all the draws, and the log of any further factor in each draw's weight."""
    log_weights = log_factors - log_densities
    greatest = log_weights.max(1)
    has_tail = (greatest - log_weights.min(1) > NEGLIGIBLE_LOG_RANGE) & np.isfinite(greatest)
    log_weights -= greatest[:, None]
    weights = np.exp(log_weights, out=log_weights)  # a new array would cost as much as the exp

    # Before the smoothing, each weight times its density is its factor over e^greatest.
    shares = special.softmax(log_factors)
    numerator, k = np.ones(len(weights)), np.zeros(len(weights))
    if has_tail.any():
        raw = weights[has_tail]
        weights[has_tail], k[has_tail] = smoothed(raw)
        numerator[has_tail] = np.where(raw > 0, weights[has_tail] / raw, 1) @ shares

    total = weights.sum(1)
    values = special.logsumexp(log_factors) - greatest + np.log(numerator / total)
    # By the delta method, the variance is the sum of (weights / total - shares)^2.
    squares = np.einsum("rs,rs->r", weights, weights) / total**2
    variance = squares - 2 * (weights @ shares) / total + shares @ shares
    error = np.sqrt(np.maximum(variance, 0))
    is_reliable = (k <= MOST_PARETO_K) & (error <= MOST_ERROR) & np.isfinite(values)
    error = np.where(is_reliable, np.where(error > REFIT_ERROR, error, 0), np.inf)
    return Scores(values, error, error.copy(), errors_are_random=True)
