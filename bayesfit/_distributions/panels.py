"""Cutting a line into panels, on each of which a polynomial matches a log density.

A panel is an interval with the log density at its Gauss-Legendre nodes. Those values give both
its mass and a polynomial to interpolate with. The *depth* of a panel is how far its log mass lies
below that of the heaviest one of its group. The panels of many groups are halved together.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple, TypeAlias

import numpy as np

from bayesfit._numeric import EPS, BoolArray, FloatArray, IntArray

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


@dataclass(frozen=True)
class Densities:
    """The log densities of some groups, each of one parameter."""

    log_density: LogDensity
    """Takes and gives a table with a column for each group."""
    n_groups: int

    def by_group(self, x: FloatArray) -> FloatArray:
        """At a row of points for each group. NaN is read as no density."""
        return np.fmax(self.log_density(x.T), -np.inf).T

    def __call__(self, x: FloatArray, groups: IntArray) -> FloatArray:
        """At rows of points, each of which belongs to the group beside it in `groups`."""
        if self.n_groups == 1:
            return self.by_group(x.reshape(1, -1)).reshape(x.shape)
        places = places_in_group(groups)
        table = np.full((self.n_groups, places.max() + 1, x.shape[1]), x[0, 0])
        table[groups, places] = x
        return self.by_group(table.reshape(self.n_groups, -1)).reshape(table.shape)[groups, places]


def places_in_group(groups: IntArray) -> IntArray:
    """For each entry, how many of its group come before it."""
    order = np.argsort(groups, kind="stable")
    sizes = np.bincount(groups)
    places = np.empty(len(groups), np.intp)
    places[order] = np.arange(len(groups)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    return places


def first_edges(
    densities: Densities, limits: tuple[float, float], places: FloatArray, widths: FloatArray
) -> FloatArray:
    """Edges that spread geometrically from each landmark and close in on each finite bound.

    A few dozen panels then cover every scale, so that a narrow peak is not missed and a heavy
    tail is followed a long way. They stop just short of a bound, where the density may be infinite.

    The landmarks and the edges have a row for each group, with NaN where that has no more.
    """
    lower, upper = limits
    finest = np.fmin(np.fmin.reduce(widths, axis=1, keepdims=True), upper - lower)
    widest = np.fmax.reduce(widths, axis=1, keepdims=True)

    candidates = _ladders(places, widths)
    first, last = np.full(finest.shape, lower, float), np.full(finest.shape, upper, float)
    if np.isfinite(lower):
        distances = _distances(_gap(lower, finest), widest)
        candidates.append(lower + distances)
        first += distances[:, :1]
    if np.isfinite(upper):
        distances = _distances(_gap(upper, finest), widest)
        candidates.append(upper - distances)
        last -= distances[:, :1]

    edges = np.sort(np.hstack(candidates))
    is_kept = (edges >= first) & (edges <= last)
    is_kept[:, 1:] &= edges[:, 1:] > edges[:, :-1]
    return _without_empty_tails(densities, _packed(edges, is_kept), finest)


def _ladders(places: FloatArray, widths: FloatArray) -> list[FloatArray]:
    """Edges on both sides of each landmark.

    Far from all the landmarks their edges would fall side by side, so only the widest's go on.
    """
    ladder = GROWTH ** np.arange(-1, RUNGS)
    widest = np.nan_to_num(widths).argmax(axis=1, keepdims=True)
    centre, width = (np.take_along_axis(own, widest, axis=1) for own in (places, widths))
    reach = GROWTH * (np.fmax.reduce(abs(places - centre), axis=1, keepdims=True) + width)
    rungs = ladder[ladder <= np.nanmax(reach / widths)]
    distances = widths[..., None] * rungs
    distances[distances > reach[..., None]] = np.nan
    near = places[..., None] + np.concatenate([distances, -distances], axis=-1)
    return [places, near.reshape(len(places), -1), centre + width * ladder, centre - width * ladder]


def _packed(edges: FloatArray, is_kept: BoolArray) -> FloatArray:
    """Each row's kept edges at its start, and NaN after them."""
    counts = is_kept.sum(axis=1, keepdims=True)
    packed = np.full((len(edges), counts.max()), np.nan)
    packed[np.arange(counts.max()) < counts] = edges[is_kept]
    return packed


def _gap(bound: float, width: FloatArray) -> FloatArray:
    """How far short of a bound the panels stop, given the narrowest landmark's width."""
    for_digits = np.minimum(RELATIVE_GAP * abs(bound), MOST_GAP * width)
    least = max(FLOAT_RESOLUTION * abs(bound), SMALLEST_GAP)
    return np.maximum(np.maximum(LEAST_GAP * width, for_digits), least)


def _distances(gap: FloatArray, widest: FloatArray) -> FloatArray:
    """Of edges from a bound. A spike there can span more scales than `RUNGS` steps do."""
    rungs = np.maximum((np.log(widest) - np.log(gap)) / np.log(GROWTH), RUNGS)
    steps = np.arange(rungs.max())
    return np.where(steps < rungs, gap * GROWTH**steps, np.nan)


def _without_empty_tails(densities: Densities, edges: FloatArray, width: FloatArray) -> FloatArray:
    """The edges, up to the first one on each side beyond which nothing adds to the variance."""
    is_edge = ~np.isnan(edges)
    logs = np.where(is_edge, densities.by_group(np.where(is_edge, edges, edges[:, :1])), -np.inf)
    highest = logs.argmax(axis=1, keepdims=True)
    distance = abs(edges - np.take_along_axis(edges, highest, axis=1)) / width
    # A panel adds density * distance^2 * its length to the variance, and its length is about its
    # distance.
    log_contribution = logs + 3 * np.log1p(distance)
    matters = log_contribution >= np.take_along_axis(logs, highest, axis=1) - LOG_UNDERFLOW
    positions = np.arange(edges.shape[1])
    first = matters.argmax(axis=1, keepdims=True) - 1
    last = len(positions) - matters[:, ::-1].argmax(axis=1, keepdims=True)
    return _packed(edges, is_edge & (first <= positions) & (positions <= last))


class Panels(NamedTuple):
    """Panels of any groups, one to a row."""

    group: IntArray
    left: FloatArray
    right: FloatArray
    logs: FloatArray
    """The log density at the nodes."""
    top: FloatArray
    """The highest log density at the nodes and the two edges."""

    @property
    def nodes(self) -> FloatArray:
        return self.left[:, None] + (self.right - self.left)[:, None] * gauss_rule()[0]


def refine(densities: Densities, edges: FloatArray) -> Panels:
    """Halve panels until a polynomial matches the log density on each that matters.

    The result is in order of group, and then from left to right.
    """
    group, place = np.nonzero(~np.isnan(edges[:, 1:]))
    panels = _evaluate(densities, group, edges[group, place], edges[group, place + 1])
    flaws = _flaws(panels)
    for _ in range(1, MAX_ROUNDS):
        has_room = np.bincount(panels.group) <= MAX_PANELS
        to_halve = _needs_halving(panels, flaws) & has_room[panels.group]
        if not to_halve.any():
            break
        halves = _halves(densities, panels, to_halve)
        kept = ~to_halve
        panels = Panels._make(np.concatenate([old[kept], new]) for old, new in zip(panels, halves))
        flaws = np.concatenate([flaws[kept], _flaws(halves)])
    order = np.lexsort([panels.left, panels.group])
    return Panels._make(field[order] for field in panels)


def _evaluate(densities: Densities, group: IntArray, left: FloatArray, right: FloatArray) -> Panels:
    nodes, _, _ = gauss_rule()
    with_edges = np.array([0, *nodes, 1])
    logs = densities(left[:, None] + (right - left)[:, None] * with_edges, group)
    return Panels(group, left, right, logs=logs[:, 1:-1].copy(), top=logs.max(1))


def _halves(densities: Densities, panels: Panels, chosen: BoolArray) -> Panels:
    left = panels.left[chosen]
    right = panels.right[chosen]
    middle = (left + right) / 2
    group = np.tile(panels.group[chosen], 2)
    return _evaluate(densities, group, np.append(left, middle), np.append(middle, right))


def _flaws(panels: Panels) -> FloatArray:
    """For each panel: its polynomial's error, its log density's span, and that one's mean.

    The Legendre coefficients of a smooth function fall off quickly, so the last two show the error.
    """
    _, _, to_series = gauss_rule()
    relative = np.maximum(panels.logs - panels.top[:, None], LOG_FLOOR)
    error = abs(relative @ to_series[:, -2:]).sum(1)
    return np.column_stack([error, -relative.min(1), panels.logs.mean(1)])


def _needs_halving(panels: Panels, flaws: FloatArray) -> BoolArray:
    """Which panels are not yet accurate enough, and would gain from being halved."""
    group, left, right, _, top = panels
    error, span, mean_log = flaws.T
    width = right - left
    magnitude = np.maximum(abs(left), abs(right))

    # To be safe, a high guess at each panel's mass is set against a low guess at the heaviest.
    log_width = np.log(width)
    heaviest = np.full(group.max() + 1, -np.inf)
    np.maximum.at(heaviest, group, mean_log + log_width)
    depth = heaviest[group] - (top + log_width)

    # No halving gets under the rounding of a large log density, or of x times the slope.
    noise = ROUND_OFF * (abs(top) + span * magnitude / width)
    tolerance = np.minimum(TOLERANCE * np.exp(depth), TAIL_TOLERANCE)
    is_rough = error > np.maximum(noise, tolerance)
    is_steep = span > MAX_SPAN

    matters = depth < MAX_DEPTH
    is_settled_jump = (depth > JUMP_DEPTH) & (width < JUMP_WIDTH * magnitude)
    has_room = width > FLOAT_RESOLUTION * abs(right)
    return (is_rough | is_steep) & matters & has_room & ~is_settled_jump


def fit_cap(densities: Densities, bound: float, edge: FloatArray, top: FloatArray) -> FloatArray:
    """By group, the mass in the gap between a bound and the nearest edge, and its power law.

    The density there is taken to be proportional to distance^(power - 1), as a Beta's or a
    Gamma's is. Its values at one and two gaps from the bound give the power, and the mass is then
    density * gap / power, in units of exp(`top`). It is NaN if the integral diverges.
    """
    no_cap = np.tile([0.0, 1.0], (len(edge), 1))
    if np.isinf(bound):
        return no_cap
    gap = edge - bound
    near, far = densities.by_group(np.column_stack([edge, edge + gap])).T
    power = 1 + (far - near) / np.log(2)
    has_cap = (near - top > -LOG_UNDERFLOW) & np.isfinite(power)
    mass = np.where(power <= LEAST_POWER, np.nan, np.exp(near - top) * abs(gap) / power)
    return np.where(has_cap[:, None], np.column_stack([mass, power]), no_cap)
