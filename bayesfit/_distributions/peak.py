"""The mode of a one-parameter density that has been laid out on panels."""

from collections.abc import Sequence

import numpy as np

from bayesfit._distributions.panels import LOWER, UPPER, LogDensity
from bayesfit._numeric import EPS, FloatArray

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


def find_peak(
    log_density: LogDensity,
    nodes: FloatArray,
    logs: FloatArray,
    limits: tuple[float, float],
    landmarks: Sequence[float],
) -> float:
    """The highest point of a density, or NaN if it has several.

    `logs` is the log density at the ascending `nodes`. The candidates are the local maxima among
    those, each refined, along with the bounds and `landmarks`. So a mode on a bound or at a kink,
    such as a Laplace prior's 0, is hit exactly.
    """
    exact, at_exact = _exact_candidates(log_density, logs, limits, landmarks)
    poles = exact[np.isposinf(at_exact)]
    if len(poles) == 1:
        return float(poles[0])
    if len(poles) > 1:
        return np.nan

    is_near_top = logs >= logs.max() - NEAR_TOP
    top_width = np.ptp(nodes[is_near_top])
    padded = np.concatenate([[-np.inf], logs, [-np.inf]])
    is_local_maximum = (logs >= padded[:-2]) & (logs >= padded[2:])
    index = np.flatnonzero(is_local_maximum & is_near_top)
    low = nodes[np.maximum(index - 1, 0)]
    high = nodes[np.minimum(index + 1, len(nodes) - 1)]
    maxima = _bisect_on_slope(log_density, low, high, limits, top_width)

    places = np.append(exact, maxima)
    heights = np.append(at_exact, log_density(maxima))
    return _only_highest(places, heights, top_width)


def _exact_candidates(
    log_density: LogDensity,
    logs: FloatArray,
    limits: tuple[float, float],
    landmarks: Sequence[float],
) -> tuple[FloatArray, FloatArray]:
    """The finite bounds and the landmarks between them, and the log density at each."""
    lower, upper = limits
    places = np.unique([x for x in (*limits, *landmarks) if np.isfinite(x) and lower <= x <= upper])
    heights = log_density(places)
    # At a bound itself, 0 * log 0 may hide the density's limit. If the density rises all the way
    # there, the outermost node stands in.
    for end in (LOWER, UPPER):
        if logs[end] >= logs.max():
            heights = np.where(places == limits[end], np.fmax(heights, logs[end]), heights)
    return places, heights


def _bisect_on_slope(
    log_density: LogDensity,
    low: FloatArray,
    high: FloatArray,
    limits: tuple[float, float],
    top_width: float,
) -> FloatArray:
    """The maximum in each bracket, by bisection on the sign of a central difference.

    The density is flat at its top, so comparing heights would find only half the digits.
    """
    for _ in range(HALVINGS):
        middle = (low + high) / 2
        to_bound = np.min(abs(middle[:, None] - np.array(limits)), axis=1)
        shortest = np.minimum(SHORTEST_STEP * top_width, STEP_NEAR_BOUND * to_bound)
        step = np.minimum(LONGEST_STEP * top_width, (high - low) / 4)
        step = np.maximum(step, shortest)

        before, after = log_density(np.array([middle - step, middle + step]))
        is_rising = after > before
        low = np.where(is_rising, middle, low)
        high = np.where(is_rising, high, middle)
    return low


def _only_highest(places: FloatArray, heights: FloatArray, top_width: float) -> float:
    """The first place that is highest but for rounding, or NaN if a distant one ties with it."""
    highest = heights.max()
    round_off = ROUND_OFF * max(abs(highest), 1)
    tied = places[heights >= highest - TIE * round_off]
    if np.ptp(tied) > SEPARATION * top_width:
        return np.nan
    return float(places[np.argmax(heights >= highest - round_off)])
