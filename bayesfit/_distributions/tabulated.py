"""One parameter's distribution, from its log density at finely spaced points."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayesfit._distributions.base import ArrayDistribution, Index
from bayesfit._distributions.modes import SLIVER
from bayesfit._numeric import FloatArray, Floats

UNSETTLED = 0.015
"""A moment is infinite if the last unit of the coordinate still adds this share of it. The points
reach to where the density has fallen by e^20. A tail that just has the moment, with an index
greater by 1, adds a tenth as much there, and one that just lacks it adds six times as much."""
LEVEL = 1e-3
"""In log density. The table is no more exact, so a bound within this of the top is the top."""
SLOPE_STEP = 1e-3
"""In z, of a central difference. The slope of e^z or of a logistic then has six digits."""


@dataclass(frozen=True, eq=False)
class Tabulated(ArrayDistribution):
    """The parameter is a rising function of a coordinate z, such as e^z."""

    z: FloatArray
    log_density: FloatArray
    """Of z, up to a constant. Between the points it is taken to be straight."""
    constrain: Callable[[FloatArray], FloatArray]
    unconstrain: Callable[[FloatArray], FloatArray]

    @property
    def shape(self) -> tuple[int, ...]:
        return 1, 1

    def rows(self, index: Index) -> ArrayDistribution:
        return self

    def columns(self, index: Index) -> ArrayDistribution:
        return self

    def support(self) -> tuple[Floats, Floats]:
        lower, upper = self.constrain(np.array([-np.inf, np.inf]))
        return lower, upper

    @cached_property
    def _heights(self) -> FloatArray:
        heights = np.exp(self.log_density - self.log_density.max())
        return np.asarray(heights / np.trapezoid(heights, self.z))

    @cached_property
    def _below(self) -> FloatArray:
        masses = (self._heights[:-1] + self._heights[1:]) / 2 * np.diff(self.z)
        return np.append(0, np.cumsum(masses))

    def _expected(self, values: FloatArray) -> float:
        """The mean of a function of the parameter, if that settles before the points end."""
        terms = values * self._heights
        total = float(np.trapezoid(terms, self.z))
        has_open_end = np.isinf(self.support()[1])
        if has_open_end and terms[-1] > UNSETTLED * abs(total):
            return np.inf
        return total

    def mean(self) -> FloatArray:
        return np.full(self.shape, self._expected(self.constrain(self.z)))

    def sd(self) -> FloatArray:
        mean = self.mean()
        if np.isinf(mean).any():
            return mean
        variance = self._expected((self.constrain(self.z) - mean.item()) ** 2)
        return np.full(self.shape, np.sqrt(variance))

    def mode(self) -> FloatArray:
        """A bound that the density rises to, or else the top of a parabola through three points."""
        # The table is rough in the sliver of mass at each end, which is left out.
        is_inside = (self._below >= SLIVER) & (self._below <= 1 - SLIVER)
        z = self.z[is_inside]
        slopes = (self.constrain(z + SLOPE_STEP) - self.constrain(z - SLOPE_STEP)) / (
            2 * SLOPE_STEP
        )
        logs = self.log_density[is_inside] - np.log(slopes)

        bounds = np.array(self.support())[logs[[0, -1]] >= logs.max() - LEVEL]
        if len(bounds):
            return np.full(self.shape, bounds[0] if len(bounds) == 1 else np.nan)
        highest = logs.argmax()
        around = slice(highest - 1, highest + 2)
        curvature, slope, _ = np.polyfit(z[around] - z[highest], logs[around], deg=2)
        return self.constrain(np.full(self.shape, z[highest] - slope / (2 * curvature)))

    def _coordinate(self, x: Floats) -> FloatArray:
        return self.unconstrain(np.clip(self._for_every_cell(x), *self.support()))

    def cdf(self, x: Floats) -> FloatArray:
        return np.minimum(np.interp(self._coordinate(x), self.z, self._below, right=1), 1)

    def sf(self, x: Floats) -> FloatArray:
        return 1 - self.cdf(x)

    def logpdf(self, x: Floats) -> FloatArray:
        middles = (self.z[:-1] + self.z[1:]) / 2
        densities = np.diff(self._below) / np.diff(self.constrain(self.z))
        logs = np.log(np.clip(np.nan_to_num(densities), np.finfo(float).tiny, None))
        return np.interp(self._coordinate(x), middles, logs, left=-np.inf, right=-np.inf)

    def quantile(self, q: Floats) -> FloatArray:
        levels = self._for_every_cell(q)
        z = np.interp(levels, self._below, self.z)
        return self.constrain(np.select([levels == 0, levels == 1], [-np.inf, np.inf], z))
