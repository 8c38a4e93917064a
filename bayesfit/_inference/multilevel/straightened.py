"""A posterior in two coordinates that is a funnel or a bent ridge, made fit for a table.

The *outer* coordinate z is the log of a spread. The *inner* one, u, has a peak whose place and
width change with z: a population's mean is known closely only if the spread is small. So u is
written as centre(z) + scale(z) sinh(shift(z) + w), and the table is one of (z, w). The sinh brings
in a long tail of u, and the shift follows the mass if it moves out into that tail. Any smooth
centre, scale and shift give the same integrals.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import scipy

from bayesfit._differences import LogDensity
from bayesfit._functions.results import Diagnostic, Evidence
from bayesfit._inference.multilevel.nodes import MOST_NODES, ORDERS, Nodes, covariance_root
from bayesfit._numeric import FloatArray, slices
from bayesfit._sampling.table import (
    NEGLIGIBLE,
    Table,
    hermite_rule,
    interpolate,
    subdivided,
    tabulate,
)
from bayesfit.optimize._ascent import Peak

STRAIGHT = 4.0
"""The scale, in sds of u. So far the sinh is nearly straight, and leaves a normal as it is."""
WIDE_KNOTS = np.linspace(-24, 24, 97)
"""From the peak, the z at which the centre and the scale are found."""
NARROW_KNOTS = np.linspace(-12, 12, 7)
"""The same in sds, if those are below `NARROW`. There are then many groups, and values are dear."""
NARROW = 0.04
WIDEST = 1.0
"""The largest sd of u that is used. The sinh sees to anything wider."""
MOST_STEPS = 200
"""Of the search for the centres. Down an exponential wall, each step goes only one unit."""
CLOSE = 0.02
"""In sds. A centre is found when Newton's step is shorter."""
LEVEL = 1e-5
"""A log density that changes by less on either side has no peak worth finding."""
LEAST_FALL = 0.01
"""From one knot to the next. A density that falls by less at the last has no integral."""
DEPTH = 30.0
"""Below the top, where a log density levels off. That adds 1e-13 of the mass per unit of area."""
MOST_TABLE_NODES = 100_000
"""A safeguard. The hardest shapes take a few thousand."""
GAUSS_ORDERS = tuple(order for order in ORDERS if order > 2)
"""Two nodes and three would agree on a cdf of steps, since neither reaches two sds out."""
FINE_RULES = ((14, 80), (18, 270))
"""Few nodes in a point's second coordinate and many in its first, such as a population's mean. A
quantity may follow that so closely that Gauss's rules would give its cdf steps."""
FINEST_LINE = (200, 2000)
"""The same if nothing depends on z."""
FINE_REACH = 5.0
"""Those nodes are evenly spaced normal scores, between minus and plus this."""
MARGINAL_POINTS = 2000
"""At which the marginal density of u is found."""
LINES = 16
"""The values of z in each interval of the table, over which that density is averaged."""

Curve = Callable[[FloatArray], FloatArray]


@dataclass(frozen=True, eq=False)
class _Frame:
    knots: FloatArray
    spline: Curve
    """Of the centre, the log of the scale, and the shift."""
    inner: int
    """The position of u in a point."""

    def at(self, z: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
        centre, log_scale, shift = self.spline(np.clip(z, self.knots[0], self.knots[-1])).T
        return centre, np.exp(log_scale), shift

    def points(self, straight: FloatArray) -> FloatArray:
        z, w = straight.T
        centre, scale, shift = self.at(z)
        return _joined(z, centre + scale * np.sinh(shift + w), self.inner)

    def log_jacobian(self, straight: FloatArray) -> FloatArray:
        z, w = straight.T
        _, scale, shift = self.at(z)
        return np.log(scale * np.cosh(shift + w))


def _joined(z: FloatArray, u: FloatArray, inner: int) -> FloatArray:
    return np.column_stack([z, u] if inner else [u, z])


@dataclass(frozen=True, eq=False)
class Straightened:
    """A `Hyperposterior`. Its points are in the original coordinates."""

    table: Table
    frame: _Frame
    is_idle: tuple[bool, ...]
    """Marks the coordinates on which nothing depends, and which so need only one node."""

    @property
    def diagnostic(self) -> Diagnostic:
        size = self.table.values.size
        return Diagnostic("quadrature", "converged" if self.table.is_accurate else "max_iter", size)

    @property
    def evidence(self) -> Evidence:
        return Evidence(np.full(1, self.table.log_integral))

    def node_sets(self) -> Iterator[Nodes]:
        if not any(self.is_idle):
            for order in GAUSS_ORDERS:
                yield self._product(_gauss(order), _gauss(order))
            for few, many in FINE_RULES:
                if self.frame.inner == 0:
                    yield self._product(_gauss(few), _even(many))
                else:
                    yield self._product(_even(many), _gauss(few))
            return
        rules = [*map(_gauss, GAUSS_ORDERS), *map(_even, FINEST_LINE)]
        for rule in rules:
            if self.is_idle[self.frame.inner]:
                yield self._product(rule, _gauss(1))
            else:
                yield self._product(_gauss(1), rule)

    def _product(self, outer: Nodes, inner: Nodes) -> Nodes:
        """From rules for normal scores."""
        points, weights = self.table.product_nodes([outer, inner])
        return Nodes(self.frame.points(points), weights)

    def draw(self, rng: np.random.Generator, size: int) -> FloatArray:
        levels = rng.random((size, 2))
        points = np.empty((size, 2))
        for part in slices(size, MOST_NODES) if size else ():
            points[part] = self.frame.points(self.table.draw(levels[part]))
        return points

    def inner_marginal(self, slope: float = 0.0) -> tuple[FloatArray, FloatArray]:
        """Finely spaced values of u + slope * z, and their log density up to a constant."""
        z_edges, w_edges = subdivided(self.table.axes[0], LINES), subdivided(self.table.axes[1])
        z, w = _middles(z_edges), _middles(w_edges)
        lines = interpolate(self.table.axes[0], self.table.values.T, z).T
        heights = interpolate(self.table.axes[1], lines, w)
        masses = np.exp(heights - heights.max()) * np.outer(np.diff(z_edges), np.diff(w_edges))
        matters = masses.sum(1) > np.exp(-NEGLIGIBLE) * masses.sum(1).max()
        z, masses = z[matters], masses[matters] / masses.sum()
        centres, scales, shifts = self.frame.at(z)
        values = scales[:, None] * np.sinh(shifts[:, None] + w_edges)
        values += (centres + slope * z)[:, None]

        middle = (centres + slope * z)[masses.sum(1).argmax()]
        unit = scales.min() / STRAIGHT
        first, last = np.arcsinh((np.array([values.min(), values.max()]) - middle) / unit)
        edges = middle + unit * np.sinh(np.linspace(first, last, MARGINAL_POINTS))
        below = np.column_stack([np.zeros(len(z)), np.cumsum(masses, axis=1)])
        cdf = np.sum([np.interp(edges, *line) for line in zip(values, below)], axis=0)
        is_kept = np.minimum(cdf[1:], cdf[-1] - cdf[:-1]) > np.exp(-NEGLIGIBLE)
        density = np.maximum(np.diff(cdf) / np.diff(edges), np.finfo(float).tiny)
        return _middles(edges)[is_kept], np.log(density[is_kept])


def _middles(edges: FloatArray) -> FloatArray:
    return (edges[:-1] + edges[1:]) / 2


def _gauss(count: int) -> Nodes:
    return Nodes(*hermite_rule(count))


def _even(count: int) -> Nodes:
    scores = np.linspace(-FINE_REACH, FINE_REACH, count)
    return Nodes(scores, np.exp(-(scores**2) / 2))


def straighten(
    log_density: LogDensity,
    peak: Peak,
    inner: int,
    is_idle: tuple[bool, ...] = (False, False),
    tail_length: Curve = np.zeros_like,
) -> Straightened:
    """`inner` is the position of u. The `peak` need not be the highest.

    If u has a long exponential tail, `tail_length` gives its mean at each z, with its sign.
    """
    outer = 1 - inner
    sds = np.linalg.norm(covariance_root(peak), axis=1)
    is_narrow = sds[outer] < NARROW or is_idle[outer]
    knots = peak.point[outer] + (sds[outer] * NARROW_KNOTS if is_narrow else WIDE_KNOTS)
    centres, widths, heights = _ridge(
        lambda z, u: log_density(_joined(z, u, inner)), knots, peak.point[inner], sds[inner]
    )
    scales = STRAIGHT * widths
    shifts = np.arcsinh(tail_length(knots) / scales)
    fitted = np.column_stack([centres, np.log(scales), shifts])
    frame = _Frame(knots, scipy.interpolate.CubicSpline(knots, fitted), inner)
    masses = heights + np.log(scales * np.cosh(shifts))

    def of_straight(straight: FloatArray) -> FloatArray:
        values = log_density(frame.points(straight)) + frame.log_jacobian(straight)
        return values if is_narrow else _without_cliffs(values, masses.max())

    start = np.array([knots[np.argmax(masses)], 0])
    table = tabulate(of_straight, start, np.array([sds[outer], 1 / STRAIGHT]), MOST_TABLE_NODES)
    is_endless = masses[-1] > max(masses[-2] - LEAST_FALL, masses.max() - NEGLIGIBLE)
    if is_endless and not is_narrow:
        table = replace(table, is_proper=False)
    return Straightened(table, frame, is_idle)


def _without_cliffs(values: FloatArray, top: float) -> FloatArray:
    """Far below the top they level off, since a polynomial through a cliff would make up mass."""
    return np.asarray(np.logaddexp(values, top - DEPTH))


def _ridge(
    log_density: Callable[[FloatArray, FloatArray], FloatArray],
    z: FloatArray,
    start: float,
    sd: float,
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """At each z the peak in u, its sd and its height, by Newton's method in a trust region."""
    centres, widths = np.full(len(z), start), np.full(len(z), min(sd, WIDEST))
    heights, last_steps = np.full(len(z), -np.inf), np.zeros(len(z))
    radii = np.ones(len(z))
    rows = np.arange(len(z))
    for _ in range(MOST_STEPS):
        gaps = widths[rows] / 2
        trials = centres[rows] + np.outer([-1, 0, 1], gaps)
        below, here, above = log_density(np.tile(z[rows], 3), trials.ravel()).reshape(3, -1)
        heights[rows] = here
        is_usable = np.isfinite(below + here + above)
        slopes = np.where(is_usable, above - below, 0) / (2 * gaps)
        curvatures = np.where(is_usable, 2 * here - below - above, 0) / gaps**2
        found = np.maximum(curvatures, WIDEST**-2) ** -0.5
        is_level = abs(slopes) * gaps < LEVEL
        steps = np.where(is_level, 0, slopes / np.maximum(curvatures, LEVEL))

        radii[rows] *= np.where(steps * last_steps[rows] < 0, 0.5, 1.5)
        steps = np.clip(steps, -radii[rows], radii[rows])
        radii[rows] = np.maximum(abs(steps), CLOSE * found)
        centres[rows] += steps
        last_steps[rows] = steps
        is_done = (abs(steps) < CLOSE * found) & (abs(np.log(found / widths[rows])) < CLOSE)
        widths[rows] = found
        rows = rows[~is_done]
        if not len(rows):
            break
    return centres, widths, heights
