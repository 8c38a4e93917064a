"""Likelihood functions of a proportion, of shares and of a rate."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from bayesfit._functions.base import LikelihoodFunction
from bayesfit._functions.results import Estimate, flag
from bayesfit._numeric import FloatArray, log_dirichlet, pair
from bayesfit._statistics.counts import Counts


def log_shares(p: FloatArray, alpha: FloatArray) -> FloatArray:
    """The Dirichlet log density. An improper one, with an alpha of 0, has no constant."""
    if (alpha > 0).all():
        return log_dirichlet(p, alpha)
    return special.xlogy(alpha - 1, p).sum(-1)


@dataclass(frozen=True, eq=False)
class Counted(LikelihoodFunction):
    """A function of counts, whose MLE is the counts over their exposure."""

    statistics: Counts
    jeffreys: tuple[float, ...]
    """The shapes of the Beta, Dirichlet or Gamma that is Jeffreys' prior for this sampling plan."""

    def log_likelihood(self, theta: FloatArray) -> FloatArray:
        return self.statistics.log_likelihood(theta)

    @property
    def totals(self) -> tuple[FloatArray, FloatArray]:
        return self.statistics.counts, self.statistics.exposure

    @property
    def jeffreys_shapes(self) -> FloatArray:
        """As one row, with an entry for each count."""
        return np.broadcast_to(self.jeffreys, (1, self.statistics.counts.shape[1]))

    def _estimate(self, value: FloatArray, unit_variance: FloatArray) -> Estimate:
        """`unit_variance` is that of the count in one trial, or in one unit of exposure."""
        on_edge = ((unit_variance == 0) | np.isinf(value)).any(1)
        message = "The MLE is on the edge of its range, where its standard error says nothing."
        flags = self.no_data(np.isnan(value[:, 0])) + flag("boundary", on_edge, message)
        return Estimate(value, np.sqrt(unit_variance / self.statistics.exposure[:, None]), flags)


@dataclass(frozen=True, eq=False)
class Shares(Counted):
    """The product of p_k^count_k."""

    def mle(self) -> Estimate:
        p = self.statistics.rates
        return self._estimate(p, p * (1 - p))

    def mle_steps(self, mle: Estimate) -> FloatArray:
        """The covariance (diag(p) - p p') / n is the sum of p_k (e_k - p)(e_k - p)' / n."""
        p = self.statistics.rates
        sizes = np.sqrt(p / self.statistics.exposure[:, None])
        steps = sizes[..., None] * (np.eye(p.shape[1]) - p[:, None])
        return steps[..., : self.parameters.size]

    def starts(self) -> FloatArray:
        """Laplace's rule of succession, which is never on an edge."""
        counts = self.statistics.counts + 1
        return (counts / counts.sum())[:, : self.parameters.size]

    def summary(self) -> dict[str, Any]:
        return {"counts": dict(zip(self.names, self.statistics.counts[0].tolist()))}

    @property
    def jeffreys_is_proper(self) -> bool:
        return min(self.jeffreys) > 0

    def log_jeffreys(self, theta: FloatArray) -> FloatArray:
        return log_shares(theta, self.jeffreys_shapes)


@dataclass(frozen=True, eq=False)
class Proportion(Shares):
    """p^successes (1 - p)^failures: two shares, of which only the first is a parameter."""

    def mle(self) -> Estimate:
        rates = self.statistics.rates
        return self._estimate(rates[:, :1], rates[:, :1] * rates[:, 1:])

    def log_likelihood(self, theta: FloatArray) -> FloatArray:
        return super().log_likelihood(pair(theta[..., 0], 1 - theta[..., 0]))

    def log_jeffreys(self, theta: FloatArray) -> FloatArray:
        return super().log_jeffreys(pair(theta[..., 0], 1 - theta[..., 0]))

    def summary(self) -> dict[str, Any]:
        successes, failures = self.statistics.counts[0].tolist()
        return {"successes": successes, "failures": failures}


@dataclass(frozen=True, eq=False)
class Rate(Counted):
    """rate^events exp(-rate exposure)."""

    def mle(self) -> Estimate:
        rate = self.statistics.rates
        return self._estimate(rate, rate)

    def starts(self) -> FloatArray:
        return (self.statistics.counts + 1) / (self.statistics.exposure[0] or 1)

    def log_jeffreys(self, theta: FloatArray) -> FloatArray:
        return special.xlogy(self.jeffreys_shapes - 1, theta)[..., 0]

    def summary(self) -> dict[str, Any]:
        counts = self.statistics
        return {"events": counts.counts.item(), "exposure": counts.exposure.item()}
