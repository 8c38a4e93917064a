"""Cutting a line into panels, on each of which a polynomial matches a log density.

A panel is an interval with the log density at its Gauss-Legendre nodes. Those values give both
its mass and a polynomial to interpolate with. The *depth* of a panel is how far its log mass lies
below that of the heaviest one.
"""

from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple, TypeAlias

import numpy as np

from bayesfit._numeric import EPS, BoolArray, FloatArray

LogDensity: TypeAlias = Callable[[FloatArray], FloatArray]

LOWER = 0
UPPER = -1
"""The two ends of the line, as positions among its limits or its edges."""

ORDER = 16
"""Nodes in a panel. The rule is exact for polynomials up to degree 31."""
LOG_FLOOR = -1e4
"""Stands in for a log density of -inf, which no polynomial could match. Its exp is still 0."""
LOG_UNDERFLOW = 700
"""A density this far below the top, in log, is 1e-304 of it: about the least a float can hold."""
FLOAT_RESOLUTION = 64 * EPS
"""The relative width below which an interval holds too few floats to place nodes in."""

# The first edges
GROWTH = 4.0
"""Each first edge lies this many times as far from its landmark or bound as the one before."""
RUNGS = 60
"""The number of such steps. They reach 1e35 widths, far enough to tell whether a tail is heavy."""
LEAST_GAP = 1e-14
"""Between a bound and the first edge, in widths. So little is left that a power law serves."""
SMALLEST_GAP = 1e-150
"""Whatever the widths. It is below any variance that data may have, and its square is a float."""
RELATIVE_GAP = 1e-9
"""The gap as a share of a bound that is not 0, so that x - bound keeps seven digits."""
MOST_GAP = 1e-5
"""In widths: the most that gap may take, since the power law is only right close to the bound."""
LEAST_POWER = 1e-6
"""A fitted power below this is 0 or less but for rounding, and the density has no integral."""

# Halving
MAX_ROUNDS = 80
"""A cap on the rounds of halving. Beside 0 the floats are too dense to stop it in time."""
MAX_PANELS = 3000
"""A cap on the work, for a log density too noisy for any polynomial to match."""
MAX_DEPTH = 120.0
"""Deeper panels, with less than 1e-52 of the mass, are kept but not refined."""
TOLERANCE = 1e-11
"""The error allowed in the log density at depth 0. It grows as a panel's mass falls."""
TAIL_TOLERANCE = 1e-6
"""The error allowed at any depth, so that a small tail probability still has six digits."""
ROUND_OFF = 30 * EPS
"""The relative noise in a log density, which is itself the result of many roundings."""
MAX_SPAN = 16
"""The most that the log density may vary in a panel, for the rule to integrate its exp too."""
JUMP_WIDTH = 1e-9
"""A panel that is still rough at this relative width is taken to hold a jump."""
JUMP_DEPTH = 25
"""A jump is left alone once its panel is this deep: exp(-25) is about `TOLERANCE`."""


@cache
def gauss_rule() -> tuple[FloatArray, FloatArray, FloatArray]:
    """Gauss-Legendre nodes and weights on [0, 1], and the matrix `to_series`.

    `values @ to_series` gives the Legendre coefficients of the polynomial through values at the
    nodes.
    """
    nodes, weights = np.polynomial.legendre.leggauss(ORDER)
    vandermonde = np.polynomial.legendre.legvander(nodes, ORDER - 1)
    to_series = np.linalg.inv(vandermonde).T.astype(np.float64)
    return (nodes + 1) / 2, weights / 2, to_series


def panel_nodes(edges: FloatArray) -> FloatArray:
    """A row of nodes for each panel between consecutive edges."""
    nodes, _, _ = gauss_rule()
    return edges[:-1, None] + np.diff(edges)[:, None] * nodes


def first_edges(
    log_density: LogDensity,
    limits: tuple[float, float],
    landmarks: Sequence[tuple[float, float]],
) -> FloatArray:
    """Edges that spread geometrically from each landmark and close in on each finite bound.

    A few dozen panels then cover every scale, so that a narrow peak is not missed and a heavy
    tail is followed a long way. They stop just short of a bound, where the density may be infinite.
    """
    lower, upper = limits
    widths = [width for _, width in landmarks]
    finest = min([*widths, upper - lower])

    ladder = GROWTH ** np.arange(-1, RUNGS)
    candidates = [
        place + np.concatenate([[0], width * ladder, -width * ladder]) for place, width in landmarks
    ]
    if np.isfinite(lower):
        distances = _distances(_gap(lower, finest), max(widths))
        candidates.append(lower + distances)
        lower += distances[0]
    if np.isfinite(upper):
        distances = _distances(_gap(upper, finest), max(widths))
        candidates.append(upper - distances)
        upper -= distances[0]

    edges = np.unique(np.concatenate(candidates))
    edges = edges[(edges >= lower) & (edges <= upper)]
    return _without_empty_tails(log_density, edges, finest)


def _gap(bound: float, width: float) -> float:
    """How far short of a bound the panels stop, given the narrowest landmark's width."""
    for_digits = min(RELATIVE_GAP * abs(bound), MOST_GAP * width)
    return max(LEAST_GAP * width, for_digits, FLOAT_RESOLUTION * abs(bound), SMALLEST_GAP)


def _distances(gap: float, widest: float) -> FloatArray:
    """Of edges from a bound. A spike there can span more scales than `RUNGS` steps do."""
    rungs = (np.log(widest) - np.log(gap)) / np.log(GROWTH)
    return gap * GROWTH ** np.arange(max(RUNGS, rungs))


def _without_empty_tails(log_density: LogDensity, edges: FloatArray, width: float) -> FloatArray:
    """The edges, up to the first one on each side beyond which nothing adds to the variance."""
    logs = log_density(edges)
    distance = abs(edges - edges[np.argmax(logs)]) / width
    # A panel adds density * distance^2 * its length to the variance, and its length is about its
    # distance.
    log_contribution = logs + 3 * np.log1p(distance)
    matters = np.flatnonzero(log_contribution >= logs.max() - LOG_UNDERFLOW)
    first = max(matters[0] - 1, 0)
    last = matters[-1] + 1
    return edges[first : last + 1]


class _Panels(NamedTuple):
    """Panels in no particular order, one to a row."""

    left: FloatArray
    right: FloatArray
    logs: FloatArray
    """The log density at the nodes."""
    top: FloatArray
    """The highest log density at the nodes and the two edges."""


def refine(log_density: LogDensity, edges: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Halve panels until a polynomial matches the log density on each that matters.

    The result is the new edges, and a row for each panel of the log density at its nodes.
    """
    panels = _evaluate(log_density, edges[:-1], edges[1:])
    for _ in range(1, MAX_ROUNDS):
        to_halve = _needs_halving(panels)
        if not to_halve.any() or len(panels.left) > MAX_PANELS:
            break
        panels = _halve(log_density, panels, to_halve)
    order = np.argsort(panels.left)
    return np.append(panels.left[order], panels.right.max()), panels.logs[order]


def _evaluate(log_density: LogDensity, left: FloatArray, right: FloatArray) -> _Panels:
    nodes, _, _ = gauss_rule()
    with_edges = np.array([0, *nodes, 1])
    logs = log_density(left[:, None] + (right - left)[:, None] * with_edges)
    return _Panels(left, right, logs=logs[:, 1:-1].copy(), top=logs.max(1))


def _halve(log_density: LogDensity, panels: _Panels, chosen: BoolArray) -> _Panels:
    """The panels, with each chosen one replaced by its two halves."""
    left = panels.left[chosen]
    right = panels.right[chosen]
    middle = (left + right) / 2
    halves = _evaluate(log_density, np.append(left, middle), np.append(middle, right))
    kept = ~chosen
    return _Panels(*(np.concatenate([old[kept], new]) for old, new in zip(panels, halves)))


def _needs_halving(panels: _Panels) -> BoolArray:
    """Which panels are not yet accurate enough, and would gain from being halved.

    The Legendre coefficients of a smooth function fall off quickly, so the last two show the
    error of a panel's polynomial.
    """
    left, right, logs, top = panels
    width = right - left
    magnitude = np.maximum(abs(left), abs(right))

    # To be safe, a high guess at each panel's mass is set against a low guess at the heaviest.
    log_width = np.log(width)
    depth = (logs.mean(1) + log_width).max() - (top + log_width)

    _, _, to_series = gauss_rule()
    relative = np.maximum(logs - top[:, None], LOG_FLOOR)
    error = abs(relative @ to_series[:, -2:]).sum(1)
    span = -relative.min(1)

    # No halving gets under the rounding of a large log density, or of x times the slope.
    noise = ROUND_OFF * (abs(top) + span * magnitude / width)
    tolerance = np.minimum(TOLERANCE * np.exp(depth), TAIL_TOLERANCE)
    is_rough = error > np.maximum(noise, tolerance)
    is_steep = span > MAX_SPAN

    matters = depth < MAX_DEPTH
    is_settled_jump = (depth > JUMP_DEPTH) & (width < JUMP_WIDTH * magnitude)
    has_room = width > FLOAT_RESOLUTION * abs(right)
    return (is_rough | is_steep) & matters & has_room & ~is_settled_jump


def fit_cap(log_density: LogDensity, bound: float, edge: float, top: float) -> tuple[float, float]:
    """The mass in the gap between a bound and the nearest edge, and the power law it follows.

    The density there is taken to be proportional to distance^(power - 1), as a Beta's or a
    Gamma's is. Its values at one and two gaps from the bound give the power, and the mass is then
    density * gap / power, in units of exp(`top`). It is NaN if the integral diverges.
    """
    no_cap = (0.0, 1.0)
    if np.isinf(bound):
        return no_cap
    gap = edge - bound
    near, far = log_density(np.array([edge, edge + gap]))
    power = 1 + (far - near) / np.log(2)
    has_mass = near - top > -LOG_UNDERFLOW
    if not has_mass or not np.isfinite(power):
        return no_cap
    if power <= LEAST_POWER:
        return np.nan, power
    return np.exp(near - top) * abs(gap) / power, power
