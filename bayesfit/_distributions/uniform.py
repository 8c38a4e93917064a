"""A constant density between two bounds."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesfit._distributions.base import ArrayDistribution
from bayesfit._numeric import BoolArray, FloatArray, Floats


@dataclass(frozen=True, eq=False)
class Uniform(ArrayDistribution):
    """A cell with an infinite bound is improper, and has a density of 1.

    Its probabilities and quantiles are the limits as that bound moves out, so all its mass lies at
    infinity. With two infinite bounds they are NaN.
    """

    lower: Floats
    upper: Floats
    has_smooth_part = False

    @property
    def _width(self) -> FloatArray:
        return np.subtract(self.upper, self.lower)

    @property
    def _is_bounded(self) -> BoolArray:
        return np.isfinite(self._width)

    @property
    def is_proper(self) -> bool:
        return bool(self._is_bounded.all())

    @property
    def is_uniform(self) -> bool:
        return True

    @property
    def is_log_concave(self) -> bool:
        return True

    def support(self) -> tuple[Floats, Floats]:
        return self.lower, self.upper

    def times(self, factor: FloatArray) -> "Uniform":
        return Uniform(self.lower * factor, self.upper * factor)

    def mean(self) -> FloatArray:
        return np.add(self.lower, self.upper) / 2

    def sd(self) -> FloatArray:
        return self._width / np.sqrt(12)

    def mode(self) -> FloatArray:
        return np.full(self.shape, np.nan)

    def centre(self) -> FloatArray:
        """A search may start here, so beside a single bound it is a finite point just inside."""
        above_lower = self.lower + np.maximum(np.abs(self.lower), 1)
        below_upper = self.upper - np.maximum(np.abs(self.upper), 1)
        choices = [self._is_bounded, np.isfinite(self.lower), np.isfinite(self.upper)]
        return np.select(choices, [self.mean(), above_lower, below_upper], 0.0)

    def cdf(self, x: Floats) -> FloatArray:
        from_above = 1 - (self.upper - x) / self._width
        share = np.where(np.isfinite(self.lower), (x - self.lower) / self._width, from_above)
        return np.clip(share, 0, 1)

    def sf(self, x: Floats) -> FloatArray:
        return Uniform(-self.upper, -self.lower).cdf(-x)

    def logpdf(self, x: Floats) -> FloatArray:
        inside = np.where(self._is_bounded, -np.log(self._width), 0.0)
        return np.where((self.lower <= x) & (x <= self.upper), inside, -np.inf)

    def smooth(self, x: FloatArray) -> tuple[FloatArray, FloatArray, Floats]:
        zero = np.zeros(np.shape(x))
        return zero, zero, zero

    def quantile(self, q: Floats) -> FloatArray:
        between = np.clip((1 - q) * self.lower + q * self.upper, self.lower, self.upper)
        return np.where(q == 0, self.lower, np.where(q == 1, self.upper, between))

    def hdi(self, level: float) -> tuple[FloatArray, FloatArray]:
        """All the intervals are equally short, and this is the middle one."""
        return self.equal_tailed(level)

    def to_scipy(self, stats: Any) -> Any:
        return stats.uniform(self.lower, self._width)
