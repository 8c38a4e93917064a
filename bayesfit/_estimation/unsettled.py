"""A predictive's mean and sd, where they may rest on a tail that the posterior's nodes miss.

Under a log link the expected response is e to the power of something uncertain. With few rows, or
far outside the data, its average is then made by the furthest nodes, and may well be infinite.
"""

import warnings
from dataclasses import dataclass, replace

import numpy as np

from bayesfit._distributions.base import ArrayDistribution, Index
from bayesfit._distributions.mixture import COMPONENT_AXIS, Mixture
from bayesfit._errors import FitWarning
from bayesfit._estimation.notes import callers_level
from bayesfit._numeric import FloatArray, Floats
from bayesfit.families import Family

MOST_SHARE = 0.05
"""Of an average over thousands of nodes. If one of them makes up more, the average is no guide."""


def mixture_for(family: Family) -> type[Mixture]:
    """Poisson counts need no check, since `far_moments.py` integrates their tail."""
    return CheckedMixture if family.link == "log" and not family.is_poisson else Mixture


@dataclass(frozen=True, eq=False)
class CheckedMixture(Mixture):
    """Of positive numbers. A moment that its nodes do not settle is NaN, with a warning."""

    def rows(self, index: Index) -> ArrayDistribution:
        shape = self.component.shape
        chosen = self.component.map(lambda field: np.broadcast_to(field, shape)[:, index])
        return replace(self, component=chosen)

    def columns(self, index: Index) -> ArrayDistribution:
        return self

    @property
    def _unchecked(self) -> Mixture:
        """A search for a quantile starts from the moments, for which rough ones will do."""
        return Mixture(self.component, self.weights)

    def quantile(self, q: Floats) -> FloatArray:
        return self._unchecked.quantile(q)

    def hdi(self, level: float) -> tuple[FloatArray, FloatArray]:
        return self._unchecked.hdi(level)

    def mean(self) -> FloatArray:
        return self._checked(self._unchecked.mean(), self.component.mean(), "mean")

    def sd(self) -> FloatArray:
        squares = self.component.mean() ** 2 + self.component.sd() ** 2
        return self._checked(self._unchecked.sd(), squares, "sd")

    def _checked(self, moment: FloatArray, by_node: FloatArray, name: str) -> FloatArray:
        terms = by_node * self.weights[:, None, None]
        largest, total = terms.max(COMPONENT_AXIS), terms.sum(COMPONENT_AXIS)
        is_unsettled = (largest > (MOST_SHARE + self.weights.max()) * total) | np.isinf(total)
        if is_unsettled.any():
            warn_of_far_tail(name)
        return np.where(is_unsettled, np.nan, moment)


def warn_of_far_tail(name: str) -> None:
    warnings.warn(
        f"For some rows the predictive {name} comes from the posterior's far tail, and may "
        "be infinite, so it is NaN. Use the median or an interval, or predict at the MAP.",
        FitWarning,
        callers_level(),
    )
