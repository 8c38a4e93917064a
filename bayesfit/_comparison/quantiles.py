"""Quantiles of the difference or the ratio of two independent variables.

Both come from one probability, P(x <= slope * y + shift). That is the cdf of x - y at `shift` if
the slope is 1, and the cdf of x / y at `slope` if the shift is 0 and y is positive. It is an
integral in one dimension, and a root finder inverts it for all the groups at once.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayesfit._distributions.base import ArrayDistribution
from bayesfit._numeric import FloatArray, IntArray, tanh_sinh

NODES_PER_UNIT = (8, 32, 128)
"""Of the tanh-sinh rules, in turn. The finer ones are for tails as heavy as a t's of three rows."""
HALF_THE_DIGITS = 1e-5
"""The gap allowed between a rule and one of half its nodes, which has about half its digits."""
PROBABILITY_TOLERANCE = 1e-11
"""The root finder stops this close to the level, since the integral is no more exact."""
LEAST_DIVISOR = 1e-300
"""Stands in for a quantile of y that has underflowed to zero."""
LARGEST_RATIO = 1e300
"""The ends of a bracket must be finite."""


def difference_quantile(x: ArrayDistribution, y: ArrayDistribution, q: float) -> FloatArray:
    """The quantile of x - y at level q, for a column of groups x and one baseline y."""
    pair = _Pair(x, y)
    of_x, of_y = pair.bracketing_quantiles(q)
    lower, upper = of_x - of_y

    def cdf(difference: FloatArray, groups: IntArray) -> FloatArray:
        return pair.probability_below(np.ones_like(difference), difference, groups)

    return _invert(cdf, q, lower, upper)


def ratio_quantile(x: ArrayDistribution, y: ArrayDistribution, q: float) -> FloatArray:
    """The quantile of x / y at level q, for a column of groups x and one positive baseline y."""
    pair = _Pair(x, y)
    of_x, of_y = pair.bracketing_quantiles(q)
    # A negative x reverses the effect of y, so each end of x is paired with both ends of y.
    ratios = of_x[:, None] / np.maximum(of_y, LEAST_DIVISOR)
    corners = np.clip(ratios, -LARGEST_RATIO, LARGEST_RATIO).reshape(4, -1)

    def cdf(ratio: FloatArray, groups: IntArray) -> FloatArray:
        return pair.probability_below(ratio, np.zeros_like(ratio), groups)

    return _invert(cdf, q, corners.min(axis=0), corners.max(axis=0))


def _invert(
    cdf: Callable[[FloatArray, IntArray], FloatArray],
    q: float,
    lower: FloatArray,
    upper: FloatArray,
) -> FloatArray:
    """For each group, the value between `lower` and `upper` at which its cdf is q."""
    from scipy.optimize.elementwise import find_root

    def excess(values: FloatArray, groups: FloatArray) -> FloatArray:
        return cdf(values, groups.astype(np.intp)) - q

    groups = np.arange(len(lower))
    tolerances = {"fatol": PROBABILITY_TOLERANCE}
    found = find_root(excess, (lower, upper), args=(groups,), tolerances=tolerances)
    # A bracket fails only where x or y has next to no spread, and then its end is the answer.
    at_lower, at_upper = found.f_bracket
    nearer_end = np.where(abs(at_lower) < abs(at_upper), *found.bracket)
    return np.where(found.success, found.x, nearer_end)


@dataclass(frozen=True, eq=False)
class _Pair:
    """A column of groups x, and one baseline y that is independent of them."""

    x: ArrayDistribution
    y: ArrayDistribution

    def bracketing_quantiles(self, q: float) -> tuple[FloatArray, FloatArray]:
        """Two values of x and two of y, whose contrasts lie on either side of the quantile.

        If x is below its quantile at level p, and y above its own at 1 - p, then the contrast is
        below that of those two values. This has probability p^2, so p = sqrt(q) gives an upper
        bound. The lower bound is its mirror image.
        """
        levels = np.array([1 - np.sqrt(1 - q), np.sqrt(q)])
        return _quantiles(self.x, levels), _quantiles(self.y, 1 - levels)

    @cached_property
    def _interquartile_ranges(self) -> tuple[FloatArray, FloatArray]:
        quartiles = np.array([0.25, 0.75])
        x_lower, x_upper = _quantiles(self.x, quartiles)
        y_lower, y_upper = _quantiles(self.y, quartiles)
        return x_upper - x_lower, y_upper - y_lower

    def probability_below(
        self, slope: FloatArray, shift: FloatArray, groups: IntArray
    ) -> FloatArray:
        """P(x <= slope * y + shift) for some of the groups, each with its own slope and shift.

        It averages over the narrower of the two sides, across which the other's cdf is smooth.
        """
        x_spread, y_spread = self._interquartile_ranges
        over_x = x_spread[groups] < abs(slope) * y_spread
        over_y = ~over_x
        probability = np.empty(len(groups))
        if over_y.any():
            x = self.x.rows(groups[over_y])
            probability[over_y] = _average_cdf(x, self.y, slope[over_y], shift[over_y])
        if over_x.any():
            x = self.x.rows(groups[over_x])
            slope, shift = slope[over_x], shift[over_x]
            # Solved for y, the event is y >= (x - shift) / slope, or <= if the slope is negative.
            y_below = _average_cdf(self.y, x, 1 / slope, -shift / slope)
            probability[over_x] = np.where(slope > 0, 1 - y_below, y_below)
        return probability


def _quantiles(distribution: ArrayDistribution, levels: FloatArray) -> FloatArray:
    """As levels by groups."""
    return distribution.quantile(levels[:, None, None])[..., 0]


def _average_cdf(
    inner: ArrayDistribution, outer: ArrayDistribution, slope: FloatArray, shift: FloatArray
) -> FloatArray:
    """P(inner <= slope * outer + shift), as the mean of a cdf over the outer one's quantiles."""
    slope, shift = slope[:, None], shift[:, None]
    # The inner cdf is 0 or 1 beyond its support. Leave that out, as the kinks would spoil the rule.
    ends = [(bound - shift) / slope for bound in inner.support()]
    low = outer.cdf(np.minimum(*ends))
    high = outer.cdf(np.maximum(*ends))
    is_whole = (low == 0).all() and (high == 1).all()

    for per_unit in NODES_PER_UNIT:
        nodes, weights = tanh_sinh(per_unit)
        # With the same levels for every group, a baseline's quantiles are found only once.
        levels = nodes if is_whole else low + (high - low) * nodes
        heights = inner.cdf(slope * outer.quantile(levels) + shift)
        average = np.tensordot(weights, heights, 1)
        coarser = np.tensordot(2 * weights[::2], heights[::2], 1)
        if not (abs(average - coarser) > HALF_THE_DIGITS).any():
            break
    return ((high - low) * average + (1 - high))[:, 0]
