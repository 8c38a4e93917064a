"""One parameter's distribution as a curve: where to look, at which points, and how high."""

from collections.abc import Sequence

import numpy as np

from bayesfit._distributions.base import ArrayDistribution
from bayesfit._drawing.canvas import padded
from bayesfit._errors import ModelError
from bayesfit._numeric import FloatArray

TAIL = 0.001
"""The mass left out on each side. A normal density has fallen below 1% of its peak by then."""
MAX_REACH = 7
"""The furthest that a tail is followed from the median, in interquartile ranges.

A Cauchy's 0.1% tail begins 159 of them out, and showing it would squeeze the peak to a spike.
"""
MAX_HEIGHT = 5
"""The tallest that a density is shown, as a multiple of its mean between the quartiles."""
HEADROOM = 1.04
"""The y limit over the tallest curve's height, so that the frame does not cut the line."""
GRID_POINTS = 301
"""Enough points across a density for it to look smooth at the width of a page."""
KDE_DRAWS = 5000
"""So many quantiles stand in for the draws, since each one costs a term at every grid point."""
KDE_LEVELS = (np.arange(KDE_DRAWS) + 0.5) / KDE_DRAWS
FOLD_REACH = 0.01
"""A bound within this share of the window from its edge counts as being in the picture."""
NEIGHBOURS = 0.02
"""The share of the draws whose span shows how crowded a draw is."""
NEIGHBOUR_SPANS = 6
"""In a bandwidth. At the middle of a normal distribution that is just over the widest one."""


def quantiles(distribution: ArrayDistribution, *levels: float) -> FloatArray:
    """The quantile at each of the levels."""
    return distribution.quantile(np.array(levels)[:, None, None]).reshape(len(levels))


def bulk(distribution: ArrayDistribution, tail: float = TAIL) -> FloatArray:
    """The two ends of the range that holds nearly all the mass, without a heavy tail's far end."""
    low, q1, median, q3, high = quantiles(distribution, tail, 0.25, 0.5, 0.75, 1 - tail)
    reach = MAX_REACH * (q3 - q1) if q3 != q1 else np.inf
    return np.array([max(low, median - reach), min(high, median + reach)])


def has_density(distribution: ArrayDistribution) -> bool:
    """False for a single point, and for the NaN of a distribution that does not exist."""
    return bool(np.ptp(bulk(distribution)) > 0)


def padded_within_support(window: FloatArray, distribution: ArrayDistribution) -> FloatArray:
    """The window made a little wider, but not beyond the values that are possible."""
    lower, upper = distribution.support()
    return np.clip(padded(window), np.min(lower), np.max(upper))


def grid(window: FloatArray, distributions: Sequence[ArrayDistribution]) -> FloatArray:
    """Points across the window, and as many across each bulk, so that no narrow peak is missed."""
    ranges = [window, *map(bulk, distributions)]
    x = np.unique([np.linspace(low, high, GRID_POINTS) for low, high in ranges])
    return x[(window[0] <= x) & (x <= window[1])]


def density(distribution: ArrayDistribution, x: FloatArray) -> FloatArray:
    """The density at the ascending points x. That of draws is a kernel density estimate."""
    exact = _exact_density(distribution, x)
    return _kernel_density(quantiles(distribution, *KDE_LEVELS), x) if exact is None else exact


def is_estimated(distribution: ArrayDistribution) -> bool:
    """Whether `density` has only draws to go by."""
    return _exact_density(distribution, np.zeros(1)) is None


def _exact_density(distribution: ArrayDistribution, x: FloatArray) -> FloatArray | None:
    """None if it is known through draws, which refuse this even from inside a larger table."""
    try:
        return np.exp(np.ravel(distribution.logpdf(x[:, None, None])))
    except ModelError:
        return None


def density_within(
    distribution: ArrayDistribution,
    x: FloatArray,
    lower: float,
    upper: float,
    vanishes_at_zero: bool = False,
) -> FloatArray:
    """The density of a bounded parameter. What an estimate spills over a bound is folded back.

    Folding suits a density that is level at the bound. One that `vanishes_at_zero` is taken to
    rise as sqrt(x), as under the default prior of an sd, and only its ratio to that is estimated.
    """
    exact = _exact_density(distribution, x)
    if exact is not None:
        return exact
    draws = quantiles(distribution, *KDE_LEVELS)
    if not vanishes_at_zero:
        return _folded_density(draws, x, lower, upper)
    weights = draws**-0.5
    levels = (np.cumsum(weights) - weights / 2) / weights.sum()
    of_ratio = np.interp(KDE_LEVELS, levels, draws)
    return np.sqrt(x) * weights.mean() * _folded_density(of_ratio, x, lower, upper)


def _folded_density(draws: FloatArray, x: FloatArray, lower: float, upper: float) -> FloatArray:
    """The kernel estimate at x, plus that at the mirror image of x in each bound that is near."""
    reach = FOLD_REACH * np.ptp(x)
    ends = [end for end in (lower, upper) if x[0] - reach < end < x[-1] + reach]
    images = [x, *(2 * end - x for end in ends)]
    points = np.unique(images)
    y = _kernel_density(draws, points)
    folded = np.sum([np.interp(image, points, y) for image in images], axis=0)
    return np.where((lower <= x) & (x <= upper), folded, 0.0)


def _kernel_density(draws: FloatArray, x: FloatArray) -> FloatArray:
    """A Gaussian kernel estimate from the draws within the range of x, scaled to their share.

    The bandwidth is sd n^(-1/6), a little over Scott's n^(-1/5), at which chance often adds a false
    peak. It is narrowed wherever the draws crowd together, so that a spike or a far mode keeps its
    own width, and so that a few far outliers do not inflate it.
    """
    inside = np.sort(draws[(x[0] <= draws) & (draws <= x[-1])])
    if len(np.unique(inside)) < 2:
        return np.zeros(len(x))
    count = max(1, int(NEIGHBOURS * len(inside)))
    padded = np.pad(inside, count, constant_values=(-np.inf, np.inf))
    crowding = np.minimum(inside - padded[: -2 * count], padded[2 * count :] - inside)
    widest = inside.std() * len(inside) ** (-1 / 6)
    # A kernel that is narrower than the steps in x could fall between them.
    least = np.interp(inside, x, np.gradient(x))
    bandwidths = np.maximum(np.minimum(NEIGHBOUR_SPANS * crowding, widest), least)
    kernels = np.exp(-(((x[:, None] - inside) / bandwidths) ** 2) / 2) / bandwidths
    return np.asarray(kernels.sum(axis=1) / (np.sqrt(2 * np.pi) * len(draws)))


def height(distribution: ArrayDistribution, x: FloatArray) -> float:
    """How tall the picture must be. An unbounded density, as of Beta(0.5, 6), runs off the top."""
    peak = np.nanmax(density(distribution, x), initial=0)
    return float(min(peak, MAX_HEIGHT * typical_height(distribution)))


def typical_height(distribution: ArrayDistribution) -> float:
    """The mean of the density between the quartiles."""
    q1, q3 = quantiles(distribution, 0.25, 0.75)
    return float(0.5 / (q3 - q1))
