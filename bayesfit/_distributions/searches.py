"""Searches for the quantiles and highest density intervals that have no closed form.

Each search moves all the cells of a table at once, until the slowest has finished.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from scipy import special

from bayesfit._numeric import BoolArray, FloatArray, Floats

if TYPE_CHECKING:
    from bayesfit._distributions.base import ArrayDistribution

BRACKET_MARGIN = 1.01
"""Widens Cantelli's bounds, which a two-point distribution attains, to allow for rounding."""
TAIL_TOLERANCE = 1e-13
"""A quantile is found when the smaller tail beyond it has this relative error or less."""
STALL_TOLERANCE = 1e-9
"""The same, once Newton's step is too small to move x. A larger error there may be at a pole."""
TIE_TOLERANCE = 1e-14
"""A discrete cdf this close to q, relative to the smaller tail, equals q but for rounding."""
NEWTON_STEPS = 20
"""Newton's method needs a handful of steps where it works. After these, bisection takes over."""
MAX_STEPS = 90
"""Enough for the Newton steps and then for the 64 halvings that any bracket needs at most."""
HDI_HALVINGS = 42
"""Fixes the mass below an interval to about 1e-13 of the mass outside it."""
WIDTH_TIE = 1e-9
"""Intervals whose widths differ by less than this share count as equally short."""
LARGEST_WHOLE = 1e300
"""Stands in for an infinite or unknown upper end, which could not be bisected."""
WHOLE_RESOLUTION = 1e-15
"""The relative width at which a search among whole numbers ends: floats skip the largest ones."""


def search_quantile(
    distribution: "ArrayDistribution",
    q: Floats,
    tail_tolerance: float = TAIL_TOLERANCE,
    guess: FloatArray | None = None,
) -> FloatArray:
    """The least x with cdf(x) >= q. A continuous one's search begins at any `guess`.

    Cantelli's inequality puts it between mean - sd sqrt((1 - q) / q) and
    mean + sd sqrt(q / (1 - q)). Where a moment is infinite, the support is the bracket.
    """
    mean = distribution.mean()
    sd = distribution.sd()
    least, most = distribution.support()
    low = np.fmax(least, mean - BRACKET_MARGIN * sd * np.sqrt((1 - q) / q))
    high = np.fmin(most, mean + BRACKET_MARGIN * sd * np.sqrt(q / (1 - q)))

    if distribution.discrete:
        slack = TIE_TOLERANCE * np.fmin(q, 1 - q)
        x = first_whole(lambda k: cdf_excess(distribution, k, q) >= -slack, low, high)
    else:
        start = mean + sd * special.ndtri(q)
        if guess is not None:
            start = np.where(np.isfinite(guess), guess, start)
        x = _bracketed_newton(distribution, q, start, low, high, tail_tolerance)

    x = np.where(q == 1, most, x)
    x = np.where(q == 0, least, x)
    return np.where(np.isnan(q + sd), np.nan, x)


def _bracketed_newton(
    distribution: "ArrayDistribution",
    q: Floats,
    guess: FloatArray,
    low: FloatArray,
    high: FloatArray,
    tail_tolerance: float,
) -> FloatArray:
    """Solve cdf(x) = q by Newton's method, bisecting whenever a step would leave the bracket.

    Each point tried becomes one end of the bracket, so the bracket always shrinks.
    """
    tolerance = tail_tolerance * np.fmin(q, 1 - q)
    x = np.where((low < guess) & (guess < high), guess, midpoint(low, high))
    for step in range(MAX_STEPS):
        excess = cdf_excess(distribution, x, q)
        is_below = excess < 0
        low = np.where(is_below, x, low)
        high = np.where(is_below, high, x)
        middle = midpoint(low, high)

        is_off = abs(excess) > tolerance  # false for NaN, so a missing cell is done at once
        is_done = ~is_off | (middle <= low)
        if is_done.all():
            break

        proposal = middle
        if step < NEWTON_STEPS:
            newton = x - excess / np.exp(distribution.logpdf(x))
            proposal = np.where((low < newton) & (newton < high), newton, middle)
            # Far from zero, the tolerance can lie between two floats.
            is_close = abs(excess) < STALL_TOLERANCE * np.fmin(q, 1 - q)
            is_done |= is_close & (newton == x)
            if is_done.all():
                break
        x = np.where(is_done, x, proposal)
    return x


def cdf_excess(distribution: "ArrayDistribution", x: FloatArray, q: Floats) -> FloatArray:
    """cdf(x) - q, through the smaller tail, which is the one that keeps its digits."""
    is_lower = np.asarray(q) <= 0.5
    if is_lower.all():
        return distribution.cdf(x) - q
    if not is_lower.any():
        return (1 - q) - distribution.sf(x)
    if is_lower.shape[1:] == (1, 1):  # each level is that of a whole table, and needs one tail
        level, below = np.asarray(q), is_lower[:, 0, 0]
        excess = np.empty(x.shape)
        excess[below] = distribution.cdf(x[below]) - level[below]
        excess[~below] = (1 - level[~below]) - distribution.sf(x[~below])
        return excess
    return np.where(is_lower, distribution.cdf(x) - q, (1 - q) - distribution.sf(x))


def continuous_hdi(
    distribution: "ArrayDistribution", level: float
) -> tuple[FloatArray, FloatArray]:
    """The shortest interval that holds `level` of a density with one peak, or one trough.

    It either touches an end of the support, or has equal density at its two ends. So there are
    three candidates, each given by the mass below it, and the shortest wins.
    """
    outside = 1 - level
    balanced = _mass_below_balanced_interval(distribution, level)
    below = np.stack(np.broadcast_arrays(0.0, outside, balanced))
    lower = distribution.quantile(below)
    upper = distribution.quantile(np.minimum(below + level, 1))
    upper[1] = distribution.quantile(np.ones(distribution.shape))  # the sum may round below 1

    # A tie goes to an interval that touches an end, as it should for a monotone density. But if
    # the search never left the central interval, as for a flat density, that one wins the tie.
    width = upper - lower
    width[2] *= 1 + WIDTH_TIE
    is_central = balanced == outside / 2
    width[2] = np.where(is_central, width[2] * (1 - 2 * WIDTH_TIE), width[2])
    shortest = np.argmin(width, axis=0)
    return np.choose(shortest, lower), np.choose(shortest, upper)


def _mass_below_balanced_interval(distribution: "ArrayDistribution", level: float) -> FloatArray:
    """The mass below the interval that holds `level` and is equally dense at both ends.

    The equal-tailed interval slides towards its denser end, by steps that halve.
    """
    step = (1 - level) / 2
    below = np.full(distribution.shape, step)
    for _ in range(HDI_HALVINGS):
        step /= 2
        ends = distribution.quantile(np.stack([below, below + level]))
        at_lower, at_upper = distribution.logpdf(ends)
        direction = np.nan_to_num(np.sign(at_upper - at_lower))
        below = below + direction * step
    return below


def discrete_hdi(
    distribution: "ArrayDistribution", level: float, starts: tuple[Floats, Floats] | None = None
) -> tuple[FloatArray, FloatArray]:
    """The shortest run of whole numbers that holds at least `level`, given a single mode.

    The run slides up until its first value is as probable as the one just past its end. Then it
    drops any values at its lower end that it can spare. `starts` bounds where it may start.
    """

    def end_of_run(start: FloatArray) -> FloatArray:
        below = distribution.cdf(start - 1)
        return distribution.quantile(np.minimum(below + level, 1))

    def is_far_enough(start: FloatArray) -> BoolArray:
        return distribution.logpdf(start) >= distribution.logpdf(end_of_run(start) + 1)

    if starts is None:
        least, _ = distribution.support()
        starts = least, distribution.quantile(np.full(distribution.shape, 1 - level))
    start = first_whole(is_far_enough, *starts)
    upper = end_of_run(start)

    def is_needed(k: FloatArray) -> BoolArray:
        return distribution.cdf(upper) - distribution.cdf(k) < level

    lower = first_whole(is_needed, start, upper)
    return lower + 0 * upper, upper  # the zero makes a missing cell NaN at both ends


def first_whole(holds: Callable[[FloatArray], BoolArray], low: Floats, high: Floats) -> FloatArray:
    """The least whole number in [low, high] at which a condition holds, or else `high`.

    The condition must go on holding above that number, so that bisection can find it.
    """
    first, last = np.broadcast_arrays(np.floor(low), np.ceil(np.fmin(high, LARGEST_WHOLE)))
    while True:
        is_open = first + np.fmax(0.5, first * WHOLE_RESOLUTION) < last
        if not is_open.any():
            return last
        # Shifted by 1, since half of all the positive floats lie between 0 and 1.
        middle = np.floor(midpoint(first + 1, last + 1)) - 1
        middle = np.clip(middle, first, last - 1)
        is_found = holds(middle)
        last = np.where(is_open & is_found, middle, last)
        first = np.where(is_open & ~is_found, middle + 1, first)


def midpoint(low: Floats, high: Floats) -> FloatArray:
    """The float with as many floats between it and `low` as between it and `high`.

    There are fewer than 2^64 floats, so bisection by this rule ends within 64 steps, even from
    an infinite bracket.
    """
    a = _swap_bits_and_rank(np.asarray(low, dtype=float).view(np.int64))
    b = _swap_bits_and_rank(np.asarray(high, dtype=float).view(np.int64))
    mean_rank = (a >> 1) + (b >> 1) + (a & b & 1)  # (a + b) // 2, which would overflow
    return _swap_bits_and_rank(mean_rank).view(np.float64)


def _swap_bits_and_rank(values: NDArray[np.int64]) -> NDArray[np.int64]:
    """Turn the bits of floats into their rank among all floats, or ranks back into bits.

    Read as integers, the positive floats are already in order and the negative ones are reversed.
    """
    return np.where(values < 0, np.iinfo(np.int64).min - values, values)
