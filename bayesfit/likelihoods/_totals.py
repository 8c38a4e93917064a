"""The sampling distribution of a sufficient statistic, over which an estimate's risk is summed."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np

from bayesfit._distributions.base import ArrayDistribution
from bayesfit._numeric import FloatArray, log_multinomial
from bayesfit._sampling.scores_rule import ScoresRule
from bayesfit._statistics.base import Statistics

NEGLIGIBLE = 1e-15
"""The probability of the counts that are left out at each end."""


class Outcomes(NamedTuple):
    """Totals as rows, with their probabilities."""

    totals: FloatArray
    weights: FloatArray
    rule: ScoresRule | None = None
    """For a continuous total, that whose nodes they are."""


@dataclass(frozen=True, eq=False)
class Total:
    """All that a sample says of the parameters."""

    statistics: Callable[[FloatArray], Statistics]
    """From totals as rows, to statistics with a group for each."""

    def outcomes(self, most: int, rule: ScoresRule) -> Outcomes | None:
        """All those that matter, unless there are more than `most`."""
        raise NotImplementedError

    def sample(self, rng: np.random.Generator, size: int) -> FloatArray:
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class OneTotal(Total):
    """A count, or a sum of measurements."""

    distribution: ArrayDistribution

    def outcomes(self, most: int, rule: ScoresRule) -> Outcomes | None:
        distribution = self.distribution
        if not distribution.discrete:
            nodes = distribution.quantile(rule.levels[:, None, None])
            return Outcomes(nodes[:, 0], rule.weights, rule)
        ends = np.array([NEGLIGIBLE, 1 - NEGLIGIBLE])[:, None, None]
        first, last = distribution.quantile(ends).ravel()
        if not last - first < most:
            return None
        counts = np.arange(first, last + 1)
        weights = np.exp(distribution.logpdf(counts[:, None, None])).ravel()
        return Outcomes(counts[:, None], weights / weights.sum())

    def sample(self, rng: np.random.Generator, size: int) -> FloatArray:
        return self.distribution.sample(rng, size)[:, 0]


@dataclass(frozen=True, eq=False)
class CategoryTotals(Total):
    """Multinomial counts."""

    n: int
    shares: FloatArray

    def outcomes(self, most: int, rule: ScoresRule) -> Outcomes | None:
        """Each way to put bars between n things is one way to share them out."""
        n_bars = len(self.shares) - 1
        places = self.n + n_bars
        if math.comb(places, n_bars) * len(self.shares) > most:
            return None
        bars = np.array(list(combinations(range(places), n_bars)), float)
        counts = np.diff(bars, prepend=-1, append=places) - 1
        return Outcomes(counts, np.exp(log_multinomial(counts, self.shares)))

    def sample(self, rng: np.random.Generator, size: int) -> FloatArray:
        return rng.multinomial(self.n, self.shares / self.shares.sum(), size).astype(float)
