"""A mode that may lie on a bound, and its standard errors."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from bayesfit._functions.results import Diagnostic, Flag
from bayesfit._numeric import BoolArray, FloatArray, norm
from bayesfit.optimize import L1
from bayesfit.optimize._ascent import ROUND_OFF, Peak, Surface, ascend

FAR = 300.0
"""A log or a logit that stands for a bound. Its exponential can still be squared."""
TIE = 1e-7
"""A bound whose log density is within this of the peak's is as good. The search stops as close."""
LEAST_INFORMATION = 1e-4
"""In coordinates scaled to about one sd each. A direction with less is level, but for the error of
the differences."""
WIDEST = 3.0
"""The most that a log or a logit is scaled by, so that one without any information shows."""
INVOLVED = 1e-2
"""A parameter is not identified if this share of its gradient lies along a level direction."""
STEP = 1e-5
"""In those coordinates, for the differences that give that gradient."""


class Mode(NamedTuple):
    peak: Peak
    """Its `information` is that of the `free` coordinates."""
    free: BoolArray
    """Marks the coordinates that are not on a bound."""


def highest(peaks: Sequence[Peak]) -> Peak:
    return max(peaks, key=lambda peak: np.nan_to_num(peak.value, nan=-np.inf))


def onto_bounds(
    surface: Surface,
    peak: Peak,
    ends: Sequence[tuple[int, int]],
    n_coefficients: int = 0,
    penalty: L1 | None = None,
    magnitude: float = 0.0,
) -> Mode:
    """Move each coordinate to a bound if that is no lower, and climb again in the others.

    A search only ever nears a bound, which lies at an infinite coordinate. `ends` has the position
    and the sign of each bound that is to be tried.
    """
    free = np.ones(len(peak.point), bool)
    point = peak.point.copy()  # towards an infinite density, the search goes further still
    point[n_coefficients:] = np.clip(point[n_coefficients:], -FAR, FAR)
    peak = peak._replace(point=point)
    for _ in ends:
        left = [(j, sign) for j, sign in ends if free[j]]
        trials = np.tile(peak.point, (len(left) + 1, 1))
        for row, (j, sign) in zip(trials[1:], left):
            row[j] = sign * FAR
        here, *there = np.nan_to_num(surface(trials, False)[0], nan=-np.inf)
        if not there or max(there) < here - TIE - ROUND_OFF * max(magnitude, abs(here)):
            break
        best = int(np.argmax(there))
        free[left[best][0]] = False
        peak = _climb(surface, trials[1 + best], free, n_coefficients, penalty, magnitude)
    return Mode(peak, free)


def _climb(
    surface: Surface,
    start: FloatArray,
    free: BoolArray,
    n_coefficients: int,
    penalty: L1 | None,
    magnitude: float,
) -> Peak:
    def whole(points: FloatArray) -> FloatArray:
        filled = np.tile(start, (len(points), 1))
        filled[:, free] = points
        return filled

    def restricted(points: FloatArray, with_gradient: bool) -> tuple[FloatArray, FloatArray]:
        return surface(whole(points), with_gradient)

    if penalty is not None:
        parts = penalty.weight, penalty.centre, penalty.lower, penalty.upper
        penalty = L1(*(part[free] for part in parts))
    peak = ascend(restricted, start[free], n_coefficients, penalty, magnitude)
    return peak._replace(point=whole(peak.point[None])[0])


def error_steps(
    mode: Mode, report: Callable[[FloatArray], FloatArray], n_coefficients: int = 0
) -> tuple[FloatArray, BoolArray]:
    """By the delta method, for what `report` makes of a point, and which are not identified.

    The steps are rows S, and S'S is the covariance.
    """
    information = np.nan_to_num(mode.peak.information)
    if not mode.free.any():
        nothing = np.zeros(report(mode.peak.point[None]).shape[1])
        return nothing[None], nothing > 0
    widths = np.maximum(abs(np.diagonal(information)), 1e-12) ** -0.5
    widths[n_coefficients:] = np.minimum(widths[n_coefficients:], WIDEST)
    steps = np.eye(len(mode.free))[mode.free] * (STEP * widths[:, None])
    above = report(mode.peak.point + steps)
    below = report(mode.peak.point - steps)
    gradients = (above - below) / (2 * STEP)

    curvatures, directions = np.linalg.eigh(information * np.outer(widths, widths))
    along = directions.T @ gradients
    is_level = curvatures < LEAST_INFORMATION
    steps = along[~is_level] / np.sqrt(curvatures[~is_level, None])
    return steps, norm(along[is_level], axis=0) > INVOLVED * norm(along, axis=0)


def diagnostic_and_flags(peak: Peak, method: str) -> tuple[Diagnostic, tuple[Flag, ...]]:
    diagnostic = Diagnostic(method, peak.status, peak.n_iter, peak.optimality)
    if peak.status == "converged":
        return diagnostic, ()
    message = (
        f"The search stopped after {peak.n_iter} iterations, about {peak.optimality:.2g} standard "
        "errors from the mode. A simpler model may be easier to fit."
    )
    return diagnostic, (Flag(peak.status, message, warn=True),)
