"""A frozen SciPy distribution as a law."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesfit._distributions.law import Law
from bayesfit._numeric import Array


@dataclass(frozen=True, eq=False)
class External(Law):
    """One continuous distribution, in every cell of a table of the given shape."""

    frozen: Any
    cells: tuple[int, ...] = (1, 1)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.cells

    def rows(self, index: Array) -> Law:
        return self

    def columns(self, index: Array) -> Law:
        return External(self.frozen, (1, len(index)))

    def squeezed(self) -> "External":
        return self

    def support(self) -> tuple[Array, Array]:
        lower, upper = self.frozen.support()
        return float(lower), float(upper)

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
        return self.frozen.ppf(q) + np.zeros(self.cells)

    def to_scipy(self, stats: Any) -> Any:
        return self.frozen
