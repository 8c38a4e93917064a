"""A frozen SciPy distribution as a distribution."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bayesfit._distributions.base import ArrayDistribution
from bayesfit._numeric import Array

ROUND_OFF = 1e-12
"""Relative, with room for a location some thousands of times the median."""


@dataclass(frozen=True, eq=False)
class External(ArrayDistribution):
    """One continuous distribution, in every cell of a table of the given shape."""

    frozen: Any
    cells: tuple[int, ...] = (1, 1)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.cells

    def rows(self, index: Array) -> ArrayDistribution:
        return self

    def columns(self, index: Array) -> ArrayDistribution:
        return External(self.frozen, (1, len(index)))

    def squeezed(self) -> "External":
        return self

    def support(self) -> tuple[Array, Array]:
        return self._ends

    @cached_property
    def _ends(self) -> tuple[float, float]:
        lower, upper = map(float, self.frozen.support())
        # SciPy works an end out as loc + scale * a, so a 0 or a 1 can fall just outside.
        if -np.inf < lower < 0 and -lower < ROUND_OFF * self.frozen.ppf(0.5):
            lower = 0.0
        if 1 < upper < 1 + ROUND_OFF:
            upper = 1.0
        return lower, upper

    def mean(self) -> Array:
        return np.full(self.cells, self.frozen.mean())

    def sd(self) -> Array:
        return np.full(self.cells, self.frozen.std())

    def cdf(self, x: Array) -> Array:
        return self.frozen.cdf(x)

    def sf(self, x: Array) -> Array:
        return self.frozen.sf(x)

    def logpdf(self, x: Array) -> Array:
        return self.frozen.logpdf(x)

    def quantile(self, q: Array) -> Array:
        return np.clip(self.frozen.ppf(q), *self.support()) + np.zeros(self.cells)

    def to_scipy(self, stats: Any) -> Any:
        return getattr(self.frozen, "variable", self.frozen)
