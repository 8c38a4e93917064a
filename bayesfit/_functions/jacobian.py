"""A curve's derivatives by central differences, with steps that the curve itself chooses.

A step h changes the curve by d1 = |f(+h) - f(-h)| / 2, and bends it by d2 = |f(+h) - 2 f + f(-h)|.
The ratio d2 / d1 is h as a share of the distance over which the curve turns. The derivative then
has the relative error

    (d2 / d1)^2 / 6  +  eps |f| / d1,

from truncation and from round-off. Neither term has units, so a step that makes their sum small
suits a parameter of any size and origin, and one that is 0 (Gill, Murray, Saunders and Wright,
1983).
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bayesfit._differences import FIVE_POINTS, five_point
from bayesfit._numeric import EPS, FloatArray, Floats, IntArray

STEP = 6e-6
"""As a share of that distance: the cube root of the machine epsilon, where the errors balance."""
ACCURACY = 1e-9
"""A step whose error is below this is kept."""
NEARLY_BEST = 4.0
"""So is one within this factor of the best, where no step is that accurate."""
LEAST_RELATIVE_STEP = 1e-14
"""Of the parameter's own size, so that a step spans some tens of floats."""
BEND_NOISE = 8.0
"""A second difference is round-off up to this many times that of one value."""
TOO_BENT = 0.3
"""A step of this share of the distance says only that it is too long, and not by how much."""
FIRST_LEAP = 1e3
"""The factor by which such a step is cut, or one without effect lengthened. It is then squared."""
MOST_LEAP = 1e48
"""Leaps up to this reach 1e93 times the first guess, which is beyond the limits on the data."""
MOST_ROUNDS = 14
"""Enough for those leaps, and to bisect the last one."""
ONE_SIDED = 1.5
"""d2 / d1 is 2 for a step that changes the curve on one side only, as at the end of a plateau."""
NOISY = 2.0
"""A shorter step has a smaller d2 / d1, or at a kink the same. One this much larger shows noise."""
LONGER = 64.0
"""The five-point rule's step over the central difference's. Its round-off is less by as much."""
LONG_SHARE = 0.125
"""Of the parameter's size, so that two such steps leave its sign alone."""
STRAIGHT = 1e-11
"""A curve whose slopes over one long step and over two differ by less is straight."""
REFINEMENT = 1e-7
"""The most by which that rule can rightly differ. Beyond this, its steps have met a kink."""

Curves = Callable[[FloatArray], FloatArray]
"""From points, as rows, to the curve at each."""


class _Trial(NamedTuple):
    slopes: FloatArray
    factors: FloatArray
    """By what to multiply each step: 1 if it is good, 0 if far too long, inf if without effect."""
    shares: FloatArray
    """d2 / d1."""
    bends: FloatArray


def first_steps(points: FloatArray) -> FloatArray:
    """A guess, for parameters that turn the curve over a distance of their own size."""
    return STEP * np.where(points == 0, 1.0, abs(points))


def derivatives(
    curves_at: Curves, points: FloatArray, curves: FloatArray, steps: FloatArray, spread: float
) -> tuple[FloatArray, FloatArray]:
    """The derivatives by point, parameter and row, and the steps that gave them.

    `curves` are the values at the points, `steps` are first guesses, and `spread` is a change in
    the curve that counts as large. A parameter that no step can measure has the derivative 0.
    """
    count, size = points.shape
    guesses = steps.ravel()
    pairs = np.arange(guesses.size)
    trial = _try(curves_at, points, curves, pairs, guesses, spread, 0.0)
    slopes, factors = trial.slopes, trial.factors
    if (factors == 1).all():
        return slopes.reshape(count, size, -1), steps.reshape(count, size)

    steps = guesses.copy()
    sizes = abs(points).ravel()
    shortest = LEAST_RELATIVE_STEP * sizes
    longest = np.full(steps.size, np.inf)
    noise = np.zeros(steps.size)
    leap = FIRST_LEAP
    for _ in range(MOST_ROUNDS):
        # Each trial narrows a bracket, and a next step that would leave it bisects it instead.
        tried = steps[pairs]
        low = shortest[pairs] = np.where(factors > 1, tried, shortest[pairs])
        high = longest[pairs] = np.where(factors < 1, tried, longest[pairs])
        wanted = tried * np.where(factors == 0, 1 / leap, np.where(factors < np.inf, factors, leap))
        # A plateau ends within the parameter's own size, and wild values can hang a function.
        wanted = np.where(tried < sizes[pairs], np.minimum(wanted, sizes[pairs]), wanted)
        wanted = np.where((low < wanted) & (wanted < high), wanted, np.sqrt(low) * np.sqrt(high))
        is_over = (high < NEARLY_BEST * low) | ((leap > MOST_LEAP) & np.isinf(factors * high))
        goes_on = (factors != 1) & ~is_over
        pairs = pairs[goes_on]
        if not len(pairs):
            break
        steps[pairs] = wanted[goes_on]
        was_shortened = ((factors > 0) & (factors < 1))[goes_on]
        last_shares, last_bends = trial.shares[goes_on], trial.bends[goes_on]
        trial = _try(curves_at, points, curves, pairs, steps[pairs], spread, noise[pairs])
        slopes[pairs], factors = trial.slopes, trial.factors
        leap = min(leap, MOST_LEAP) ** 2

        # If a shorter step bends more, the bend was noise, as from terms that cancel.
        is_noisy = was_shortened & ~(trial.shares < NOISY * last_shares) & (noise[pairs] == 0)
        noise[pairs[is_noisy]] = last_bends[is_noisy]
        longest[pairs[is_noisy]] = np.inf
        factors[is_noisy] = (tried[goes_on] / steps[pairs])[is_noisy]
    steps = np.where(slopes.any(1), steps, guesses)
    return slopes.reshape(count, size, -1), steps.reshape(count, size)


def refined(
    curves_at: Curves, point: FloatArray, slopes: FloatArray, steps: FloatArray
) -> FloatArray:
    """One point's derivatives to about twelve digits, by the five-point rule.

    An error in the Jacobian moves the minimum by that error times its condition number. Where the
    curve is straight, steps of the parameter's own size are exact even if its terms cancel.
    """
    long_steps = LONG_SHARE * np.maximum(abs(point), steps / STEP)
    both = np.exp2(np.round(np.log2([LONGER * steps, long_steps])))  # adding these rounds nothing
    around = point + np.multiply.outer(FIVE_POINTS, both[..., None] * np.eye(len(point)))
    values = curves_at(around.reshape(-1, len(point))).reshape(*around.shape[:-1], -1)
    finer, straight = five_point(values, both[..., None])
    far_left, left, right, far_right = values[:, 1]

    size = _length(slopes)
    bend = _length(far_right - far_left - 2 * (right - left)) / long_steps
    is_straight = (bend < STRAIGHT * size) & (_length(straight - slopes) < TOO_BENT * size)
    agrees = _length(finer - slopes) < REFINEMENT * size
    return np.where(is_straight[:, None], straight, np.where(agrees[:, None], finer, slopes))


def _try(
    curves_at: Curves,
    points: FloatArray,
    curves: FloatArray,
    pairs: IntArray,
    steps: FloatArray,
    spread: float,
    least_noise: Floats,
) -> _Trial:
    """Take a step each way, for some pairs of a point and a parameter."""
    owners, columns = np.divmod(pairs, points.shape[1])
    each = np.arange(len(pairs))
    moved = np.stack([points[owners]] * 2)
    moved[0, each, columns] += steps
    moved[1, each, columns] -= steps
    distance = moved[0, each, columns] - moved[1, each, columns]  # twice the step, as rounded
    here = curves[owners] if len(curves) > 1 else curves
    ahead, behind = curves_at(moved.reshape(2 * len(pairs), -1)).reshape(2, len(pairs), -1) - here

    rise = ahead - behind
    change, bend = _length(rise) / 2, _length(ahead + behind)
    if not np.isfinite(change).all():
        # At the edge of the function's domain, the parabola through the other side has to serve.
        halfway = curves_at(((moved + points[owners]) / 2).reshape(2 * len(pairs), -1))
        half_ahead, half_behind = halfway.reshape(2, len(pairs), -1) - here
        for own, other, half in ((ahead, behind, half_behind), (behind, ahead, half_ahead)):
            is_outside = ~np.isfinite(own).all(1)
            own[is_outside] = (3 * other - 8 * half)[is_outside]
        rise = ahead - behind
        change, bend = _length(rise) / 2, _length(ahead + behind)

    size = _length(here)
    noise = np.maximum(EPS * size, least_noise)
    # A curve that is odd in the parameter has no bend, so a large change counts as one too.
    share = np.maximum((bend - BEND_NOISE * noise) / change, change / np.maximum(spread, size))
    truncation, round_off = share**2 / 6, noise / change
    # A bend that round-off hides may be as large as that, which limits how fast a step grows.
    factors = np.cbrt(np.maximum(round_off, EPS) / (2 * truncation + round_off**2))
    is_good = (truncation + round_off < ACCURACY) | (abs(np.log(factors)) < np.log(NEARLY_BEST))
    slopes = rise / distance[:, None]
    is_lost = np.maximum(change, bend / BEND_NOISE) <= noise
    is_wild = ~is_lost & ~(share < TOO_BENT)
    factors[is_good] = 1
    if is_lost.any() or is_wild.any():
        factors[is_wild] = 0
        factors[is_lost] = np.inf
        factors[np.broadcast_to(~np.isfinite(size), factors.shape)] = 1  # no step can help there
        slopes[is_lost | (is_wild & ~(share < ONE_SIDED))] = 0
    return _Trial(slopes, factors, np.where(is_lost, np.inf, share), bend)


def _length(rows: FloatArray) -> FloatArray:
    return np.sqrt(np.vecdot(rows, rows))
