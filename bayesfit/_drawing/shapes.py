"""How one number's distribution is drawn: as a curve, as stems, or as a mere remark."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from bayesfit._distributions.base import ArrayDistribution
from bayesfit._drawing.canvas import NEUTRAL, X_TICK_BINS, padded
from bayesfit._drawing.curves import draw_below
from bayesfit._drawing.density import (
    GRID_POINTS,
    MAX_HEIGHT,
    bulk,
    density,
    density_within,
    grid,
    has_density,
    is_estimated,
    padded_within_support,
    quantiles,
    typical_height,
)
from bayesfit._drawing.labels import PLAIN_TEXT
from bayesfit._numeric import FloatArray

if TYPE_CHECKING:
    from matplotlib.axes import Axes

SHADE = 0.15
"""The opacity of the area under a curve, light enough for other curves to show through."""
WHOLE_SUPPORT = 0.25
"""A bounded support is shown whole if the bulk takes up this share of it."""
POLE_MASS = 0.02
"""A peak with less mass than this on one side is a pole, or as thin as one, and is cut off."""
JUST_INSIDE = 1e-6
"""As a share of the step from a bound to the next point. It is too little to see."""
TAIL_MARGIN = 0.1
"""The share of the window, on each side, whose draws still reach into it when they are smoothed."""
MARGIN_POINTS = 30
"""Across that margin, so that they are as far apart as those in the window."""
MAX_STEMS = 100
"""More counts than this run together at the width of a page, and become a curve."""
DECADES_APART = 1e6
"""Quartiles that differ by this factor, as Gamma(0.001, 0.001)'s do, need a log axis."""
LOG_TAIL = 1e-6
"""The mass left out on a log axis. Such a density may be low and level until its last 0.1%."""
LOG_REACH = 1e20
"""A log axis that would run on for hundreds of decades stops at this number, or its inverse."""
IMPROPER_REACH = 10
"""An improper density has no scale. It is shown this many units, or sizes of its bound, wide."""
LEVEL_TOP = 2
"""The least height of its picture, which puts a level density halfway up."""


class Shape:
    """The picture of one number. By itself, this class draws nothing."""

    ylabel: ClassVar[str] = "density"
    shares_axis: ClassVar[bool] = False
    """Whether its window says where its mass is, so that others may be drawn on the same one."""

    @property
    def window(self) -> FloatArray:
        """The range of x that shows it best."""
        return np.array([0.0, 1.0])

    def quantiles(self, *levels: float) -> FloatArray:
        return np.full(len(levels), np.nan)

    def with_poles_below(self, height: float) -> "Shape":
        return self

    def draw(self, ax: "Axes", window: FloatArray, colour: str, label: str | None = None) -> float:
        """Draw it across the window, and give the height that it needs."""
        raise NotImplementedError

    def frame(self, ax: "Axes", window: FloatArray) -> None:
        """Set up the x axis, with room beside a bound so that the frame hides no pole."""
        ax.set_xlim(*padded(window))
        ax.locator_params("x", nbins=X_TICK_BINS)


@dataclass(frozen=True)
class Remark(Shape):
    """Words in place of a picture."""

    text: str

    def draw(self, ax: "Axes", window: FloatArray, colour: str, label: str | None = None) -> float:
        ax.text(
            0.5,
            0.5,
            self.text,
            color=NEUTRAL,
            ha="center",
            va="center",
            transform=ax.transAxes,
            **PLAIN_TEXT,
        )
        return 1.0

    def frame(self, ax: "Axes", window: FloatArray) -> None:
        ax.set_xticks([])


MISSING = Remark("does not exist")


@dataclass(frozen=True, eq=False)
class _OfDistribution(Shape):
    distribution: ArrayDistribution
    pole_height: float = np.inf
    """The most that an infinite density is shown to, if other curves need the room."""

    def with_poles_below(self, height: float) -> Shape:
        return replace(self, pole_height=height)

    @property
    def _support(self) -> FloatArray:
        return np.array([np.ravel(end)[0] for end in self.distribution.support()], float)

    def quantiles(self, *levels: float) -> FloatArray:
        return quantiles(self.distribution, *levels)

    def _or_whole_support(self, window: FloatArray) -> FloatArray:
        is_most = np.ptp(window) >= WHOLE_SUPPORT * np.ptp(self._support)
        return self._support if is_most else window


class Curve(_OfDistribution):
    """A density, shaded. A pole ends in an arrow."""

    shares_axis = True

    @cached_property
    def window(self) -> FloatArray:
        window = padded_within_support(bulk(self.distribution), self.distribution)
        return self._or_whole_support(np.clip(window, *self._support))

    def draw(self, ax: "Axes", window: FloatArray, colour: str, label: str | None = None) -> float:
        x = self._points(np.clip(window, *self._support))
        y = self._heights(x)
        top = self._top(x, y)
        draw_below(ax, x, y, top, color=colour, label=label)
        ax.fill_between(x, np.minimum(y, top), color=colour, alpha=SHADE, linewidth=0)
        return top

    def _points(self, window: FloatArray) -> FloatArray:
        """Even ones would miss a peak beside a long tail, so some follow the mass."""
        x = np.union1d(grid(window, [self.distribution]), self.distribution.landmarks())
        return x[(window[0] <= x) & (x <= window[1])]

    def _heights(self, x: FloatArray) -> FloatArray:
        """A formula may give 0 on a bound that it does not fall to, so that is read just inside."""
        inside = x.copy()
        inside[[0, -1]] += JUST_INSIDE * (x[[1, -2]] - x[[0, -1]])
        y = density(self.distribution, x)
        return np.where(y == 0, density(self.distribution, inside), y)

    def _top(self, x: FloatArray, y: FloatArray) -> float:
        peak = np.nanargmax(y)
        below = self.distribution.cdf(x[peak].reshape(1, 1)).item()
        if POLE_MASS < below < 1 - POLE_MASS and np.isfinite(y[peak]):
            return float(y[peak])
        top = min(y[peak], MAX_HEIGHT * typical_height(self.distribution))
        return float(top if np.isfinite(y[peak]) else min(top, self.pole_height))


class SmoothedDraws(Curve):
    """Draws do not say where their bounds are. If all are positive, 0 is taken to be one."""

    ylabel = "density, smoothed from draws"

    @cached_property
    def _support(self) -> FloatArray:
        is_positive = self.quantiles(0.0).item() >= 0
        return np.array([0 if is_positive else -np.inf, np.inf])

    def _points(self, window: FloatArray) -> FloatArray:
        return grid(window, [self.distribution])

    def _heights(self, x: FloatArray) -> FloatArray:
        """Estimated over a wider range, since the estimate droops where its points end."""
        margin = np.linspace(0, np.ptp(x) * TAIL_MARGIN, MARGIN_POINTS)[1:]
        wider = np.concatenate([x[0] - margin[::-1], x, x[-1] + margin])
        lower, upper = self._support
        wider = wider[wider >= lower]
        return np.interp(x, wider, density_within(self.distribution, wider, lower, upper))


class LogCurve(_OfDistribution):
    """A positive number that spreads over many powers of ten, as the density of its log."""

    ylabel = "probability per power of ten"

    @cached_property
    def window(self) -> FloatArray:
        limits = np.finfo(float)
        ends = np.clip(self.quantiles(LOG_TAIL, 1 - LOG_TAIL), limits.tiny, limits.max)
        nearer = np.clip(ends, 1 / LOG_REACH, LOG_REACH)
        return nearer if np.ptp(nearer) > 0 else ends

    def draw(self, ax: "Axes", window: FloatArray, colour: str, label: str | None = None) -> float:
        low, high = self.window
        x = np.geomspace(low, high, GRID_POINTS)
        y = np.log(10) * x * density(self.distribution, x)
        ax.plot(x, y, color=colour, label=label)
        ax.fill_between(x, y, color=colour, alpha=SHADE, linewidth=0)
        return float(y[np.isfinite(y)].max())

    def frame(self, ax: "Axes", window: FloatArray) -> None:
        ax.set(xscale="log", xlim=self.window)


class Stems(_OfDistribution):
    """The probability of each count."""

    ylabel = "probability"
    shares_axis = True

    @cached_property
    def window(self) -> FloatArray:
        return self._or_whole_support(bulk(self.distribution))

    def draw(self, ax: "Axes", window: FloatArray, colour: str, label: str | None = None) -> float:
        low, high = np.clip([np.ceil(window[0]), np.floor(window[1])], *self._support)
        if high - low < MAX_STEMS:
            k = np.arange(low, high + 1)
            y = density(self.distribution, k)
            _draw_stems(ax, k, y, colour, label)
        else:
            k = np.unique(np.round(grid(np.array([low, high]), [self.distribution])))
            y = density(self.distribution, k)
            ax.plot(k, y, color=colour, label=label)
            ax.fill_between(k, y, color=colour, alpha=SHADE, linewidth=0)
        return float(y.max())

    def frame(self, ax: "Axes", window: FloatArray) -> None:
        ax.set_xlim(*padded(window + np.array([-0.5, 0.5])))
        ax.locator_params("x", nbins=X_TICK_BINS, integer=True, min_n_ticks=1)


class Point(_OfDistribution):
    """All the mass on one value, or on a range too narrow for floats."""

    ylabel = "probability"

    @property
    def window(self) -> FloatArray:
        return padded(self.quantiles(0.5, 0.5))

    def draw(self, ax: "Axes", window: FloatArray, colour: str, label: str | None = None) -> float:
        _draw_stems(ax, self.quantiles(0.5), np.ones(1), colour, label)
        return 1.0


class Improper(_OfDistribution):
    """A density without a finite integral: its shape, dotted, at a typical height of 1."""

    ylabel = "relative density (improper)"

    @property
    def window(self) -> FloatArray:
        lower, upper = self._support
        bounds = self._support[np.isfinite(self._support)]
        if len(bounds) == 2:
            return bounds
        anchor = bounds.sum()  # the one finite bound, or else 0
        reach = max(IMPROPER_REACH, abs(anchor))
        return np.array([max(lower, anchor - reach), min(upper, anchor + reach)])

    def quantiles(self, *levels: float) -> FloatArray:
        return np.full(len(levels), np.nan)

    def draw(self, ax: "Axes", window: FloatArray, colour: str, label: str | None = None) -> float:
        low, high = np.clip(window, *self._support)
        x = np.linspace(low, high, GRID_POINTS)
        logs = np.ravel(self.distribution.logpdf(x[:, None, None]))
        y = np.exp(logs - np.median(logs[np.isfinite(logs)]))
        top = float(np.clip(y.max(), LEVEL_TOP, MAX_HEIGHT))
        draw_below(ax, x, y, top, color=colour, linestyle=":", label=label)
        return top


def shape_of(distribution: ArrayDistribution) -> Shape:
    """The picture that suits a table of one cell."""
    if not distribution.is_proper:
        return Improper(distribution)
    q1, q3 = quantiles(distribution, 0.25, 0.75)
    if np.isnan(q1):
        return MISSING
    if distribution.discrete:
        return Stems(distribution)
    lower, upper = (np.ravel(end)[0] for end in distribution.support())
    is_spread_in_log = q3 >= DECADES_APART * q1 or np.isinf(q3)
    if lower == 0 and (np.isinf(upper) or q3 < upper / 2) and is_spread_in_log:
        return LogCurve(distribution)
    if not has_density(distribution):
        return Point(distribution)
    return SmoothedDraws(distribution) if is_estimated(distribution) else Curve(distribution)


def _draw_stems(ax: "Axes", x: FloatArray, y: FloatArray, colour: str, label: str | None) -> None:
    ax.vlines(x, 0, y, color=colour)
    ax.plot(x, y, "o", color=colour, markersize=4, label=label, clip_on=False)
