"""A frozen SciPy distribution behind the interface of our own."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from bayesfit._distributions.base import ArrayDistribution, Index
from bayesfit._distributions.grid import Grid
from bayesfit._numeric import FloatArray, Floats

ROUND_OFF = 1e-12
"""The relative error in an end of the support, even if `loc` is some thousands of medians."""
MODE_LEVELS = np.array([0.05, 0.25, 0.5, 0.75, 0.95])
"""The quantiles from which the search for the mode spreads."""


@dataclass(frozen=True, eq=False)
class External(ArrayDistribution):
    """One continuous distribution, repeated in every cell of a table of shape `cells`."""

    frozen: Any
    cells: tuple[int, ...] = (1, 1)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.cells

    def rows(self, index: Index) -> ArrayDistribution:
        return self

    def columns(self, index: Index) -> ArrayDistribution:
        return External(self.frozen, (1, len(index)))

    def squeezed(self) -> Self:
        return self

    def support(self) -> tuple[Floats, Floats]:
        return self._ends

    @cached_property
    def _ends(self) -> tuple[float, float]:
        """SciPy's support, with an end that misses 0 or 1 only by rounding put back there.

        SciPy works an end out as loc + scale * a. If that fell just outside [0, 1], the
        distribution could not be the prior of a probability.
        """
        lower, upper = map(float, self.frozen.support())
        if -np.inf < lower < 0 and -lower < ROUND_OFF * self.frozen.ppf(0.5):
            lower = 0.0
        if 1 < upper < 1 + ROUND_OFF:
            upper = 1.0
        return lower, upper

    def mean(self) -> FloatArray:
        return np.full(self.cells, self.frozen.mean())

    def sd(self) -> FloatArray:
        return np.full(self.cells, self.frozen.std())

    def mode(self) -> FloatArray:
        """SciPy has none, so it is the peak of a grid."""
        quantiles = self.frozen.ppf(MODE_LEVELS)
        landmarks = list(zip(quantiles, np.gradient(quantiles)))
        return np.full(self.cells, Grid.of(self.frozen.logpdf, self._ends, landmarks).peak[0])

    def cdf(self, x: Floats) -> FloatArray:
        return self.frozen.cdf(x)

    def sf(self, x: Floats) -> FloatArray:
        return self.frozen.sf(x)

    def logpdf(self, x: Floats) -> FloatArray:
        return self.frozen.logpdf(x)

    def quantile(self, q: Floats) -> FloatArray:
        least, most = self.support()
        x = np.clip(self.frozen.ppf(q), least, most)
        return x + np.zeros(self.cells)  # a writable value for every cell

    def to_scipy(self, stats: Any) -> Any:
        # One of SciPy's newer random variables comes in an adapter, which holds it as `variable`.
        return getattr(self.frozen, "variable", self.frozen)
