"""Likelihood functions of a proportion, of shares and of a rate."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from bayesfit._functions.base import LikelihoodFunction
from bayesfit._functions.results import Estimate, flag
from bayesfit._numeric import Array, pair
from bayesfit._statistics.counts import Counts


@dataclass(frozen=True, eq=False)
class Counted(LikelihoodFunction):
    statistics: Counts
    jeffreys: tuple[float, ...]
    """The shapes of the Beta, Dirichlet or Gamma that is Jeffreys' prior for this sampling plan."""

    def log_likelihood(self, theta: Array) -> Array:
        return self.statistics.log_likelihood(theta)

    def _estimate(self, value: Array, variance: Array) -> Estimate:
        exposure = self.statistics.exposure
        edge = flag(
            "boundary",
            ((variance == 0) | np.isinf(value)).any(1),
            "The MLE is on the edge of its range, where its standard error says nothing.",
        )
        flags = self.no_data(np.isnan(value[:, 0])) + edge
        return Estimate(value, np.sqrt(variance / exposure[:, None]), flags)


@dataclass(frozen=True, eq=False)
class Proportion(Counted):
    """p^successes (1 - p)^failures."""

    support = "probability"

    def mle(self) -> Estimate:
        rates = self.statistics.rates
        return self._estimate(rates[:, :1], rates[:, :1] * rates[:, 1:])

    def log_likelihood(self, theta: Array) -> Array:
        return self.statistics.log_likelihood(pair(theta[..., 0], 1 - theta[..., 0]))

    def constrain(self, free: Array) -> Array:
        successes, failures = self.statistics.counts[0] + 1
        return special.expit(free + np.log(successes / failures))


@dataclass(frozen=True, eq=False)
class Shares(Counted):
    """The product of p_k^count_k."""

    support = "simplex"

    def mle(self) -> Estimate:
        p = self.statistics.rates
        return self._estimate(p, p * (1 - p))

    def constrain(self, free: Array) -> Array:
        return special.softmax(free + np.log(self.statistics.counts[0] + 1), axis=-1)


@dataclass(frozen=True, eq=False)
class Rate(Counted):
    """rate^events exp(-rate exposure)."""

    support = "positive"

    def mle(self) -> Estimate:
        rate = self.statistics.rates
        return self._estimate(rate, rate)

    def constrain(self, free: Array) -> Array:
        return np.exp(free) * (self.statistics.counts[0] + 1) / (self.statistics.exposure[0] or 1)
