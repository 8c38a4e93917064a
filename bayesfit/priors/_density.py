"""A distribution that is known only through its log density, as a user's prior is."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bayesfit._differences import agree, bounded_derivatives, widths
from bayesfit._distributions.base import ArrayDistribution, Index
from bayesfit._distributions.grid import Grid
from bayesfit._errors import ModelError
from bayesfit._numeric import FloatArray, Floats, quietly
from bayesfit.parameters import Interval

SIZES = 10.0 ** np.arange(-30, 30.1, 0.125)
"""Where to look for the mass of a prior on the whole line, on both sides of zero."""
LOGITS = np.arange(-70, 70.1, 0.125)
"""Where to look for it in the log or logit of a bounded parameter."""
MOST_PEAKS = 8
"""Local maxima of that scan that are followed up. More are round-off on a plateau."""
ZOOMS = 16
"""Each narrows a peak's bracket eightfold, so that these reach round-off."""
MOST_IN_LAST_PANEL = 1e-3
"""Of the mass. The panels reach 1e35 widths out, so more than this is a tail that never ends."""
CHECKED_LEVELS = np.linspace(0.03, 0.97, 20)
"""The quantiles at which stated derivatives are compared with differences."""
NO_CHANGE = 1e-3
"""In log density. An error in a derivative that adds up to less over the spread is no slip."""


def has_finite_mass(grid: Grid) -> bool:
    """Whether each density that a grid was made of has a finite integral."""
    if not np.isfinite(grid.log_normaliser).all():
        return False
    lower, upper = grid.limits
    if np.isinf(lower) and np.any(grid.cdf(grid.edges[:, [1]]) > MOST_IN_LAST_PANEL):
        return False
    return not (np.isinf(upper) and np.any(grid.sf(grid.edges[:, [-2]]) > MOST_IN_LAST_PANEL))


@dataclass(frozen=True, eq=False)
class Density:
    """A log density of one number, up to a constant. Quadrature supplies the rest."""

    log_density: Callable[[FloatArray], FloatArray]
    derivatives: Callable[[FloatArray], tuple[FloatArray, FloatArray] | None]
    interval: Interval
    log_concave: bool

    def __call__(self, x: Floats) -> FloatArray:
        x = np.asarray(x, float)
        values = self.log_density(x) + np.zeros(x.shape)
        inside = (self.interval.lower <= x) & (x <= self.interval.upper)
        return np.where(inside & ~np.isnan(values), values, -np.inf)

    @quietly
    def check(self, name: str) -> None:
        """Refuse a `log_density` that sums, and `derivatives` that are not its own."""
        inside = self.interval.constrain(np.array([0.3, 0.7]))
        of_both, of_first = self.log_density(inside), self.log_density(inside[:1])
        if np.ndim(of_both) == 0 and np.isfinite(of_both) and of_both != of_first:
            raise ModelError(
                f"{name}'s logpdf() must give each x its own value, and not their sum."
            )
        if self.derivatives(inside) is not None and self.is_proper:
            self._check_derivatives(name)

    def _check_derivatives(self, name: str) -> None:
        x = self.grid.quantile(CHECKED_LEVELS[:, None, None]).ravel()
        spread = len(x) * np.median(np.diff(x))
        _, *differences = bounded_derivatives(self, x, self.grid.limits, np.full(len(x), spread))
        stated = self.derivatives(x) or differences
        for order, own, expected in zip((1, 2), stated, differences):
            if not agree(own, expected, least=NO_CHANGE / spread**order):
                raise ModelError(f"{name}'s derivatives() are not those of its logpdf().")

    @cached_property
    def grid(self) -> Grid:
        limits = (self.interval.lower, self.interval.upper)
        return Grid.of(self, limits, self._landmarks())

    @cached_property
    def is_proper(self) -> bool:
        return has_finite_mass(self.grid)

    def _in_coordinates(self, z: FloatArray) -> FloatArray:
        """The log density of the unbounded coordinate, at each row of z."""
        return self(self.interval.constrain(z)[:, 0]) + self.interval.log_jacobian(z)

    def _landmarks(self) -> list[tuple[float, float]]:
        """The place and the width of each peak that a scan over all sizes finds."""
        has_units = self.interval.has_units(1)[0]
        scan = np.concatenate([-SIZES[::-1], [0.0], SIZES]) if has_units else LOGITS
        heights = self._in_coordinates(scan[:, None])
        if not np.isfinite(heights).any():
            raise ModelError("The prior's logpdf is finite nowhere in its support.")
        padded = np.concatenate([[-np.inf], heights, [-np.inf]])
        peaks = np.flatnonzero((heights > padded[:-2]) & (heights >= padded[2:]))
        landmarks = []
        for peak in peaks[np.argsort(-heights[peaks])][:MOST_PEAKS]:
            z = self._zoom(scan[max(peak - 1, 0)], scan[min(peak + 1, len(scan) - 1)])
            most = np.full(1, SIZES[-1] if has_units else 1.0)
            width = widths(self._in_coordinates, z, most)
            place, beside = self.interval.constrain(np.array([z, z + width]))[:, 0]
            landmarks.append((place, beside - place))
        middle, beside = self.interval.constrain(np.array([0.0, 0.5]))
        return [*landmarks, (middle, beside - middle)]

    def _zoom(self, low: float, high: float) -> FloatArray:
        """The highest point between two coordinates."""
        for _ in range(ZOOMS):
            points = np.linspace(low, high, 17)
            best = int(self._in_coordinates(points[:, None]).argmax())
            low, high = points[max(best - 1, 0)], points[min(best + 1, 16)]
        return points[[best]]


@dataclass(frozen=True, eq=False)
class FromDensity(ArrayDistribution):
    """That distribution for each of `count` independent parameters."""

    density: Density
    count: int = 1

    @property
    def shape(self) -> tuple[int, ...]:
        return 1, self.count

    def rows(self, index: Index) -> ArrayDistribution:
        return self

    def columns(self, index: Index) -> ArrayDistribution:
        return replace(self, count=len(np.arange(self.count)[index]))

    def support(self) -> tuple[Floats, Floats]:
        return self.density.interval.lower, self.density.interval.upper

    @property
    def is_proper(self) -> bool:
        return self.density.is_proper

    @property
    def is_log_concave(self) -> bool:
        return self.density.log_concave

    def _for_each(self, values: FloatArray) -> FloatArray:
        return values + np.zeros(self.shape)

    def mean(self) -> FloatArray:
        return self._for_each(self.density.grid.mean())

    def sd(self) -> FloatArray:
        return self._for_each(self.density.grid.sd())

    def mode(self) -> FloatArray:
        return self._for_each(self.density.grid.mode())

    def cdf(self, x: Floats) -> FloatArray:
        return self._for_each(self.density.grid.cdf(x))

    def sf(self, x: Floats) -> FloatArray:
        return self._for_each(self.density.grid.sf(x))

    def quantile(self, q: Floats) -> FloatArray:
        return self._for_each(self.density.grid.quantile(q))

    def logpdf(self, x: Floats) -> FloatArray:
        """Normalised if it can be. An improper density stays as it was stated."""
        constant = self.density.grid.log_normaliser[0] if self.is_proper else 0.0
        return self.density(x) - constant

    def smooth(self, x: FloatArray) -> tuple[FloatArray, FloatArray, Floats]:
        known = self.density.derivatives(x)
        if known is None:
            return super().smooth(x)
        first, second = known
        return -self.logpdf(x), -first, -second
