"""The modes of one-parameter densities that have been laid out on panels."""

import numpy as np

from bayesfit._distributions.panels import LOWER, UPPER, Densities, places_in_group
from bayesfit._numeric import EPS, FloatArray, IntArray

NEAR_TOP = 1
"""Nodes within this of the highest, in log density, may lie beside the mode.

The stretch that they cover is the *top width*, 2.8 sds for a Gaussian.
"""
HALVINGS = 45
"""They narrow the bracket around a local maximum to 3e-14 of its first width."""
LONGEST_STEP = 1e-5
"""Of the central difference, in top widths. A longer one would be biased by skewness."""
SHORTEST_STEP = 1e-6
"""In top widths. Over a shorter step, rounding would hide the slope near the maximum."""
STEP_NEAR_BOUND = 1e-4
"""A share of the distance to a bound, which replaces that floor where it is less."""
ROUND_OFF = 8 * EPS
"""Relative. Log densities this close cannot be ranked, so a bound or a kink is preferred."""
TIE = 100
"""In units of that round-off. Maxima this close in log density count as equally high."""
SEPARATION = 1e-3
"""In top widths. Equally high maxima further apart than this are different modes."""


def find_peaks(
    densities: Densities,
    group: IntArray,
    nodes: FloatArray,
    logs: FloatArray,
    limits: tuple[float, float],
    landmarks: FloatArray,
) -> FloatArray:
    """Each group's highest point, or NaN if it has several.

    `logs` is the log density at the `nodes`, which are in order of `group` and then ascend. The
    candidates are the local maxima among those, each refined, along with the bounds and the group's
    row of `landmarks`. So a mode on a bound or at a kink, such as a Laplace prior's 0, is exact.
    """
    firsts = np.searchsorted(group, np.arange(densities.n_groups))
    lasts = np.append(firsts[1:], len(group)) - 1
    tops = np.maximum.reduceat(logs, firsts)
    exact = _exact_candidates(limits, landmarks)
    is_candidate = ~np.isnan(exact)
    at_exact = densities.by_group(np.where(is_candidate, exact, nodes[firsts, None]))
    at_exact = np.where(is_candidate, at_exact, -np.inf)
    # At a bound itself, 0 * log 0 may hide the density's limit. If the density rises all the way
    # there, the outermost node stands in.
    for end, outermost in ((LOWER, logs[firsts]), (UPPER, logs[lasts])):
        stands_in = (exact == limits[end]) & (outermost >= tops)[:, None]
        at_exact = np.where(stands_in, np.fmax(at_exact, outermost[:, None]), at_exact)

    near_top = np.flatnonzero(logs >= tops[group] - NEAR_TOP)
    owner = group[near_top]
    starts = np.searchsorted(owner, np.arange(densities.n_groups))
    top_width = np.maximum.reduceat(nodes[near_top], starts) - nodes[near_top[starts]]
    before = np.maximum(near_top - 1, firsts[owner])
    after = np.minimum(near_top + 1, lasts[owner])
    is_maximum = (logs[near_top] >= logs[before]) & (logs[near_top] >= logs[after])
    owner = owner[is_maximum]
    low, high = (_table(nodes[side[is_maximum]], owner) for side in (before, after))
    maxima = _bisect_on_slope(densities, low, high, limits, top_width[:, None])

    places = np.hstack([exact, maxima])
    heights = np.hstack([at_exact, densities.by_group(maxima)])
    n_poles = np.isposinf(at_exact).sum(axis=1)
    poles = np.where(n_poles == 1, _at(exact, at_exact.argmax(axis=1)), np.nan)
    return np.where(n_poles > 0, poles, _only_highest(places, heights, top_width))


def _exact_candidates(limits: tuple[float, float], landmarks: FloatArray) -> FloatArray:
    """By group, the finite bounds and the landmarks between them, once each, among NaNs."""
    lower, upper = limits
    places = np.sort(np.hstack([np.tile(limits, (len(landmarks), 1)), landmarks]))
    is_kept = np.isfinite(places) & (lower <= places) & (places <= upper)
    is_kept[:, 1:] &= places[:, 1:] > places[:, :-1]
    return np.where(is_kept, places, np.nan)


def _table(values: FloatArray, owner: IntArray) -> FloatArray:
    """A row for each group, which repeats its first value if it has fewer than another."""
    places = places_in_group(owner)
    table = np.repeat(values[places == 0, None], places.max() + 1, axis=1)
    table[owner, places] = values
    return table


def _at(table: FloatArray, columns: IntArray) -> FloatArray:
    return table[np.arange(len(table)), columns]


def _bisect_on_slope(
    densities: Densities,
    low: FloatArray,
    high: FloatArray,
    limits: tuple[float, float],
    top_width: FloatArray,
) -> FloatArray:
    """The maximum in each bracket, by bisection on the sign of a central difference.

    The density is flat at its top, so comparing heights would find only half the digits.
    """
    lower, upper = limits
    count = low.shape[1]
    for _ in range(HALVINGS):
        middle = (low + high) / 2
        to_bound = np.minimum(abs(middle - lower), abs(upper - middle))
        shortest = np.minimum(SHORTEST_STEP * top_width, STEP_NEAR_BOUND * to_bound)
        step = np.minimum(LONGEST_STEP * top_width, (high - low) / 4)
        step = np.maximum(step, shortest)

        heights = densities.by_group(np.concatenate([middle - step, middle + step], axis=1))
        is_rising = heights[:, count:] > heights[:, :count]
        low = np.where(is_rising, middle, low)
        high = np.where(is_rising, high, middle)
    return low


def _only_highest(places: FloatArray, heights: FloatArray, top_width: FloatArray) -> FloatArray:
    """The first place that is highest but for rounding, or NaN if a distant one ties with it."""
    highest = heights.max(axis=1, keepdims=True)
    round_off = ROUND_OFF * np.maximum(abs(highest), 1)
    tied = np.where(heights >= highest - TIE * round_off, places, np.nan)
    spread = np.fmax.reduce(tied, axis=1) - np.fmin.reduce(tied, axis=1)
    first = _at(places, (heights >= highest - round_off).argmax(axis=1))
    return np.where(spread > SEPARATION * top_width, np.nan, first)
