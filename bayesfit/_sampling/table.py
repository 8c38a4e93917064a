"""A log density in up to four coordinates, as a table of its values on a grid.

A log density is far smoother than the density: a normal's is a parabola, and a heavy tail in the
log of an sd is a straight line. So a coarse grid, read by polynomial interpolation, stands in for
a function that may be costly. Each axis is lengthened until it holds all the mass, and an interval
is halved wherever polynomials of two degrees disagree, or a ridge could pass unseen. All integrals
are then of the interpolant.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
from scipy import special

from bayesfit._differences import LogDensity
from bayesfit._numeric import BoolArray, FloatArray, IntArray

FIRST_NODES = np.array([-7, -4, -1.7, 0, 1.7, 4, 7])
"""In sds from the mode. A nearly normal density needs no others."""
STENCIL = 6
"""The nodes through which each polynomial passes. Its error is judged by one through two fewer."""
NEGLIGIBLE = 20.0
"""An axis ends where the log density has fallen by this much."""
GROWTH = 1.5
"""Of the gaps between nodes, as an axis is lengthened."""
LONGEST_AXIS = 100.0
"""From the mode, in a log or a logit. A density that has not fallen by then has no integral."""
TOLERANCE = {1: 2e-4, 2: 4e-4, 3: 4e-4, 4: 1.5e-3}
"""By the number of axes, the share of the mass in one interval by which the two polynomials may
differ. The ends of a 95% interval are then right to 0.005 sds, and with four axes to 0.015."""
HIDDEN_RISE = 5.0
"""Of a ceiling over its interval's ends. The interval is then about three sds of a peak wide."""
UNEVEN = 4.5
"""Across an interval so many times as long as its neighbour, both polynomials can be far off."""
EXCESS = (-0.7, 0.1)
"""The range of the log of the integral over the trapezoid rule's. That rule gives a normal up to
15% too much along each axis, and anything further off is a ridge that passes between the nodes."""
MOST_DISAGREEMENT = 0.01
"""Between the logs of the integral, if the axes are taken in several orders."""
MOST_ROUNDS = 30
"""Of lengthening and halving."""
FLOOR = -1e6
"""Stands in for the log of a density of zero."""
GAUSS_NODES = 5
"""In each interval, for an integral over an axis."""
CELLS = 32
"""In each interval, for a cdf. They are then a tenth of an sd wide at most."""


class _Reading(NamedTuple):
    """How a function is read at some points x, from its values at the nodes."""

    nodes: FloatArray
    matrix: FloatArray
    """It takes values at the nodes to those of Lagrange's polynomials at x."""
    interval: IntArray
    """Of each x."""

    @classmethod
    def at(cls, nodes: FloatArray, x: FloatArray, stencil: int = STENCIL) -> "_Reading":
        interval = nodes[1:-1].searchsorted(x)
        first = np.minimum(np.maximum(interval + 1 - stencil // 2, 0), len(nodes) - stencil)
        places = np.arange(stencil)[:, None]
        stencils = nodes[places + np.arange(len(nodes) - stencil + 1)]
        others = _others(stencil)
        tops = (x - stencils.take(first, axis=1))[others].prod(0)
        bottoms = (stencils - stencils[others]).prod(0)
        matrix = np.zeros((len(x), len(nodes)))
        matrix[np.arange(len(x)), first + places] = tops / bottoms.take(first, axis=1)
        return cls(nodes, matrix, interval)

    def of(self, values: FloatArray) -> FloatArray:
        """The nodes are along the last axis."""
        rows = values.reshape(-1, len(self.nodes))
        found = rows @ self.matrix.T
        np.minimum(found, _ceilings(self.nodes, rows).take(self.interval, axis=1), out=found)
        return found.reshape(*values.shape[:-1], len(self.interval))


@cache
def _others(count: int) -> IntArray:
    """Column j holds all the numbers below `count` but j."""
    return (np.arange(1, count)[:, None] + np.arange(count)) % count


def _ceilings(nodes: FloatArray, values: FloatArray) -> FloatArray:
    """For each interval, a height that the function does not pass.

    Beside a cliff a polynomial swings wildly, and would make up mass. A true peak within an
    interval lies below the lines that continue the two neighbouring intervals.
    """
    gaps = nodes[1:] - nodes[:-1]
    slopes = (values[..., 1:] - values[..., :-1]) / gaps
    rise = np.zeros(slopes.shape)
    rise[..., 1:-1] = np.minimum(slopes[..., :-2], -slopes[..., 2:])
    return np.maximum(values[..., :-1], values[..., 1:]) + np.maximum(rise, 0) * gaps


def interpolate(
    nodes: FloatArray, values: FloatArray, x: FloatArray, stencil: int = STENCIL
) -> FloatArray:
    """The log density at x, from its values at the nodes along the last axis."""
    return _Reading.at(nodes, x, stencil).of(values)


def subdivided(nodes: FloatArray, parts: int = CELLS) -> FloatArray:
    """The nodes with each interval cut into equal parts."""
    positions = np.arange((len(nodes) - 1) * parts + 1) / parts
    return np.interp(positions, np.arange(len(nodes)), nodes)


def _gauss_rule(nodes: FloatArray) -> tuple[FloatArray, FloatArray]:
    standard, weights = _LEGENDRE
    halves = np.diff(nodes)[:, None] / 2
    return np.ravel(nodes[:-1, None] + halves * (standard + 1)), np.ravel(halves * weights)


_LEGENDRE = np.polynomial.legendre.leggauss(GAUSS_NODES)


@cache
def hermite_rule(count: int) -> tuple[FloatArray, FloatArray]:
    """Gauss's points and weights for a standard normal."""
    points, weights = special.roots_hermitenorm(count)
    return points, weights


def _log_sum(logs: FloatArray, weights: FloatArray) -> FloatArray:
    """log(exp(logs) @ weights)."""
    top = logs.max(-1, keepdims=True)
    return np.log(np.exp(logs - top) @ weights) + top[..., 0]


@dataclass(frozen=True, eq=False)
class Table:
    """A log density, up to a constant, at every combination of the nodes of its axes."""

    axes: Sequence[FloatArray]
    values: FloatArray
    is_accurate: bool = True
    is_proper: bool = True
    """False if the density had not fallen at the end of the longest axis."""

    def without(self, axis: int) -> "Table":
        """The marginal density of the other coordinates."""
        if axis not in self._margins:
            x, weights = _gauss_rule(self.axes[axis])
            fine = interpolate(self.axes[axis], np.moveaxis(self.values, axis, -1), x)
            others = [nodes for k, nodes in enumerate(self.axes) if k != axis]
            self._margins[axis] = Table(others, _log_sum(fine, weights))
        return self._margins[axis]

    @cached_property
    def _margins(self) -> dict[int, "Table"]:
        return {}

    def of(self, kept: Sequence[int]) -> "Table":
        """The marginal density of some coordinates."""
        table = self
        for axis in reversed(range(len(self.axes))):
            if axis not in kept:
                table = table.without(axis)
        return table

    @property
    def log_integral(self) -> float:
        return float(self.of([]).values)

    @property
    def is_resolved(self) -> bool:
        """Whether the nodes themselves hold the mass.

        Across a thin slanting ridge the polynomials make up far more, and agree with each other.
        """
        top = self.values.max()
        total = np.exp(self.values - top)
        for nodes in reversed(self.axes):
            total = np.trapezoid(total, nodes)
        by_axis = np.array([self.of([axis]).log_integral for axis in range(len(self.axes))])
        least, most = EXCESS
        is_near_nodes = least < by_axis[0] - top - np.log(total) < most
        return bool(is_near_nodes and np.ptp(by_axis) < MOST_DISAGREEMENT)

    def marginal(self, axis: int) -> tuple[FloatArray, FloatArray]:
        """Finely spaced values of one coordinate, and their log density up to a constant."""
        x = subdivided(self.axes[axis])
        return x, interpolate(self.axes[axis], self.of([axis]).values, x)

    def marginal_of_sum(self, axis: int, shifts: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The same for the sum of one coordinate and a smooth function of the last.

        `shifts` are that function's values at the nodes. The density of s = x + f(y) is the
        integral over y of p(s - f(y), y).
        """
        pair = self.of([axis, len(self.axes) - 1])
        own, last = pair.axes
        y, weights = _gauss_rule(subdivided(last, 2))
        lines = interpolate(last, pair.values - pair.values.max(), y).T
        shift = _Reading.at(last, y).matrix @ shifts

        x = subdivided(own)
        fine = interpolate(own, lines, x)
        likeliest_shift = shift[fine.argmax(0)]
        ends = np.sort(own + likeliest_shift[::CELLS])
        sums = np.unique(subdivided(ends, CELLS // 2))
        moved = [np.interp(sums - by, x, line, FLOOR, FLOOR) for by, line in zip(shift, fine)]
        return sums, _log_sum(np.array(moved).T, weights)

    def draw(self, levels: FloatArray) -> FloatArray:
        """The points with these conditional quantile levels, as rows (Rosenblatt, 1952).

        Uniform levels give draws from the density.
        """
        points = np.empty((len(levels), 0))
        for level in levels.T:
            points = np.column_stack([points, self._next_quantiles(points, level[:, None])])
        return points

    def gauss_nodes(self, count: int) -> tuple[FloatArray, FloatArray]:
        """Those of the Gauss-Hermite rule along every axis."""
        return self.product_nodes([hermite_rule(count)] * len(self.axes))

    def product_nodes(
        self, rules: Sequence[tuple[FloatArray, FloatArray]]
    ) -> tuple[FloatArray, FloatArray]:
        """Points and weights: a product of rules for normal scores, carried over by `draw`.

        Points that differ in the last coordinate alone follow each other.
        """
        points = np.empty((1, 0))
        weights = np.ones(1)
        for scores, own_weights in rules:
            found = self._next_quantiles(points, special.ndtr(scores)[None])
            points = np.column_stack([np.repeat(points, len(scores), axis=0), found.ravel()])
            weights = np.outer(weights, own_weights / own_weights.sum()).ravel()
            matters = weights > np.exp(-NEGLIGIBLE)
            points = points[matters]
            weights = weights[matters]
        return points, weights / weights.sum()

    def _next_quantiles(self, points: FloatArray, levels: FloatArray) -> FloatArray:
        """Those of the next coordinate, given the earlier ones in each row of `points`."""
        count, known = points.shape
        values = self.of(range(known + 1)).values[None]
        for nodes, x in zip(self.axes, points.T):
            matrix = _Reading.at(nodes, x).matrix
            values = matrix[:, None] @ values.reshape(len(values), len(nodes), -1)
        edges, at_middles = self._cells[known]
        widths = np.diff(edges)
        heights = at_middles.of(values.reshape(len(values), -1))
        heights = np.broadcast_to(heights, (count, len(widths)))
        masses = np.exp(heights - heights.max(1, keepdims=True)) * widths
        up_to = np.cumsum(masses, axis=1)
        wanted = levels * up_to[:, -1:]
        cell = np.minimum((up_to[:, None, :] < wanted[..., None]).sum(-1), len(widths) - 1)
        row = np.arange(count)[:, None]
        share = (up_to[row, cell] - wanted) / masses[row, cell]
        return edges[cell + 1] - np.fmin(np.fmax(share, 0), 1) * widths[cell]

    @cached_property
    def _cells(self) -> list[tuple[FloatArray, _Reading]]:
        """For each axis, the edges of the cells of a cdf, and the reading at their middles."""
        found = []
        for nodes in self.axes:
            edges = subdivided(nodes)
            found.append((edges, _Reading.at(nodes, (edges[:-1] + edges[1:]) / 2)))
        return found


def tabulate(
    log_density: LogDensity, mode: FloatArray, sds: FloatArray, most_nodes: float
) -> Table:
    """A table that holds all the mass accurately, or the best that `most_nodes` allow."""
    axes = [centre + sd * FIRST_NODES for centre, sd in zip(mode, sds)]
    values = _evaluate(log_density, axes)
    rough_in_margin: dict[int, BoolArray] = {}
    for _ in range(MOST_ROUNDS):
        is_done = True
        for axis, nodes in enumerate(axes):
            lines = np.moveaxis(values - values.max(), axis, -1)
            outer = _further_out(nodes, lines)
            if np.any(abs(outer - mode[axis]) > LONGEST_AXIS):
                return Table(axes, values, is_accurate=False, is_proper=False)
            middles = (nodes[:-1] + nodes[1:]) / 2
            is_wide = _is_rough(axes, axis, lines, middles, TOLERANCE[len(axes)])
            is_wide |= rough_in_margin.pop(axis, False)
            if not is_wide.any():
                is_wide = _may_hide_a_ridge(nodes, lines) | _is_uneven(nodes, lines)
            new = np.append(outer, middles[is_wide])
            if not len(new):
                continue
            is_done = False
            if values.size * (1 + len(new) / len(nodes)) > most_nodes:
                return Table(axes, values, is_accurate=False)
            added = _evaluate(log_density, [*axes[:axis], new, *axes[axis + 1 :]])
            order = np.argsort(np.append(nodes, new))
            values = np.concatenate([values, added], axis).take(order, axis)
            axes[axis] = np.append(nodes, new)[order]
        if is_done:
            table = Table(axes, values)
            rough_in_margin = _rough_in_margins(table)
            if not rough_in_margin:
                return table
    return Table(axes, values, is_accurate=False)


def _rough_in_margins(table: Table) -> dict[int, BoolArray]:
    """By axis, marks the intervals in which a marginal density cannot be interpolated, if any.

    A sum of smooth lines has a corner in its log where a shoulder meets the peak.
    """
    found = {}
    for axis, nodes in enumerate(table.axes):
        line = table.of([axis]).values
        middles = (nodes[:-1] + nodes[1:]) / 2
        is_rough = _is_rough([nodes], 0, line - line.max(), middles, TOLERANCE[len(table.axes)])
        if is_rough.any():
            found[axis] = is_rough
    return found


def _evaluate(log_density: LogDensity, axes: Sequence[FloatArray]) -> FloatArray:
    points = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1)
    values = log_density(points.reshape(-1, len(axes))).reshape(points.shape[:-1])
    is_usable = np.isfinite(values)
    least = values.max(where=is_usable, initial=-np.inf) + FLOOR
    return np.where(is_usable, np.maximum(values, least), np.nan_to_num(least, neginf=-1e100))


def _further_out(nodes: FloatArray, lines: FloatArray) -> FloatArray:
    """A new node beyond each end at which there is still mass."""
    new = []
    for end, inner in ((0, 1), (-1, -2)):
        if lines[..., end].max() > -NEGLIGIBLE:
            new.append(nodes[end] + GROWTH * (nodes[end] - nodes[inner]))
    return np.array(new)


def _may_hide_a_ridge(nodes: FloatArray, lines: FloatArray) -> BoolArray:
    """Marks the intervals in which some line could rise far above both ends, and so hold mass.

    Nothing is known beyond an axis, so a line is taken to drop there as steeply as it can.
    """
    rows = lines.reshape(-1, len(nodes))
    beyond = np.full((len(rows), 1), 2 * FLOOR)
    longer = np.concatenate([nodes[:1] - 1, nodes, nodes[-1:] + 1])
    ceilings = _ceilings(longer, np.hstack([beyond, rows, beyond]))[:, 1:-1]
    rise = ceilings - np.maximum(rows[:, :-1], rows[:, 1:])
    return np.asarray(np.any((rise > HIDDEN_RISE) & (ceilings > -NEGLIGIBLE / 2), axis=0))


def _is_uneven(nodes: FloatArray, lines: FloatArray) -> BoolArray:
    """Marks the intervals with mass at an end that are far longer than the one before or after."""
    gaps = np.diff(nodes)
    padded = np.concatenate([[np.inf], gaps, [np.inf]])
    neighbours = np.minimum(padded[:-2], padded[2:])
    has_mass = lines.reshape(-1, len(nodes)).max(0) > -NEGLIGIBLE / 2
    return np.asarray((gaps > UNEVEN * neighbours) & (has_mass[:-1] | has_mass[1:]))


def _spacings(nodes: FloatArray) -> FloatArray:
    """The mean of the gaps beside each node."""
    gaps = nodes[1:] - nodes[:-1]
    return np.concatenate([gaps[:1], (gaps[:-1] + gaps[1:]) / 2, gaps[-1:]])


def _is_rough(
    axes: Sequence[FloatArray], axis: int, lines: FloatArray, middles: FloatArray, tolerance: float
) -> BoolArray:
    """Marks the intervals of an axis in whose middle the two polynomials disagree."""
    nodes = axes[axis]
    volumes = np.ones(1)
    for k, other in enumerate(axes):
        if k != axis:
            volumes = np.outer(volumes, _spacings(other)).ravel()
    rows = lines.reshape(-1, len(nodes))
    matters = rows.max(1) > -NEGLIGIBLE
    rows = rows[matters]
    volumes = volumes[matters]
    fine = interpolate(nodes, rows, middles)
    coarse = interpolate(nodes, rows, middles, STENCIL - 2)
    top = max(fine.max(), coarse.max(), 0)
    density = np.exp(fine - top)
    gaps = np.diff(nodes)
    errors = volumes @ abs(density - np.exp(coarse - top)) * gaps
    total = volumes @ density @ gaps
    return np.asarray(errors > tolerance * total)
