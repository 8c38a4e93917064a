"""Integrating out, and drawing, a noise variance under any prior.

With t = log variance, n rows and the sum of squares S, the integral is

    I(S) = integral of exp(-n t / 2 - S exp(-t) / 2) prior(t) dt.

One value takes adaptive quadrature. A sampler asks for thousands, but log I is a smooth function
of log S, so they are read from Chebyshev series, which are fitted wherever they are first needed.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev

from bayesfit._distributions.panels import gauss_rule
from bayesfit._model.noise_prior import ROUND_OFF, NoisePrior, log_likelihood
from bayesfit._numeric import EPS, BoolArray, FloatArray, IntArray, slices

# Quadrature
MOST_DEPTH = 36.0
"""A panel whose log mass lies this far below the heaviest's adds less than round-off."""
MOST_SPAN = 12.0
"""The most that the log density may vary in a panel, for a Gauss rule to integrate its exp."""
PANEL_TOLERANCE = 1e-10
"""The error that one panel may add to the integral, as a share of it."""
ROUNDINGS = 30
"""About how many spacings of floats a node is off by, once it has been turned into a variance."""
MOST_HALVINGS = 60
"""They narrow the widest panel to the spacing of floats."""
AT_ONCE = 500
"""Integrals that are worked out together. Each starts with about 1,000 nodes."""

# The table
CELL_WIDTH = 2.0
"""In log S. Each cell is tabulated on its own, so no value depends on what was asked before."""
CHEBYSHEV_NODES = 14
"""Of a series. With these, few cells of a smooth prior have to be halved."""
SERIES_TOLERANCE = 1e-9
"""In log I, for a series' last two coefficients."""
MOST_CELL_HALVINGS = 16
"""A bound of the prior bends log I within sqrt(2 / n), which these resolve for 1e10 rows."""
LEAST_SQUARES = 1e-280
"""Stands in for an S of zero, and leaves room below it for the variance."""

# Draws
CHORD_STEP = 1e-3
"""In t. A chord so short is as good as the tangent, and its slope still has ten digits."""
PROPOSALS = 4
"""For each draw in a round, so that one round is usually enough."""
MOST_ROUNDS = 4
"""Of those. A draw that is still missing then has a prior far sharper than its likelihood."""


class _Panels(NamedTuple):
    """Intervals of t, one to a row, with the log integrand at their edges and Gauss nodes."""

    owner: IntArray
    """Which of the integrals each belongs to."""
    t: FloatArray
    logs: FloatArray

    @property
    def width(self) -> FloatArray:
        return self.t[:, -1] - self.t[:, 0]

    def log_masses(self, logs: FloatArray) -> FloatArray:
        """The log of each panel's integral of exp(logs)."""
        _, weights, _ = gauss_rule()
        top = logs.max(1)
        # Only round-off, in a log density of 1e18 or so, leaves a node lower than this.
        relative = np.maximum(logs[:, 1:-1] - top[:, None], -MOST_SPAN - MOST_DEPTH)
        return top + np.log(np.exp(relative) @ weights * self.width)

    def at(self, index: IntArray | BoolArray) -> "_Panels":
        return _Panels(self.owner[index], self.t[index], self.logs[index])


class _Series(NamedTuple):
    """Pieces of the table, which run in log S from `left` for a `width`."""

    left: FloatArray
    width: FloatArray
    coefficients: FloatArray
    """By piece, by function (log I, and the log of the mean precision), and by degree."""


@dataclass(eq=False)
class NoiseIntegral:
    prior: NoisePrior
    rows: float
    _cells: dict[float, _Series] = field(default_factory=dict)
    _table: _Series | None = None
    """All the cells so far, in order."""

    def log_value(self, squares: FloatArray) -> FloatArray:
        """log I, which is inf where the integral diverges at either end."""
        at_zero, at_infinity = self.prior.tail_powers
        diverges = (self.rows / 2 <= at_infinity) | ((squares == 0) & (self.rows / 2 >= at_zero))
        return np.where(diverges, np.inf, self._look_up(squares, 0))

    def log_mean_precision(self, squares: FloatArray) -> FloatArray:
        """The log of the mean of exp(-t) under the integrand."""
        return self._look_up(squares, 1)

    # The table.

    def _look_up(self, squares: FloatArray, function: int) -> FloatArray:
        """Both functions are -inf at an infinite S."""
        values = np.where(np.isposinf(squares), -np.inf, np.nan)
        is_finite = np.isfinite(squares)
        if not is_finite.any():
            return values
        u = np.log(np.maximum(squares[is_finite], LEAST_SQUARES))
        table = self._covering(u)
        piece = np.searchsorted(table.left, u, side="right") - 1
        x = 2 * (u - table.left[piece]) / table.width[piece] - 1
        coefficients = table.coefficients[:, function].T.take(piece, axis=1)
        values[is_finite] = chebyshev.chebval(x, coefficients, tensor=False)
        return values

    def _covering(self, u: FloatArray) -> _Series:
        """The table, with the cells that hold these values of log S."""
        lefts = np.unique(np.floor(u / CELL_WIDTH)) * CELL_WIDTH
        missing = [left for left in lefts.tolist() if left not in self._cells]
        if missing or self._table is None:
            self._cells |= {left: _joined(list(self._fit_cell(left))) for left in missing}
            self._table = _joined(list(self._cells.values()))
        return self._table

    def _fit_cell(self, start: float) -> Iterator[_Series]:
        """Interpolate at Chebyshev points, and halve each piece whose series has not died away."""
        x = chebyshev.chebpts1(CHEBYSHEV_NODES)
        to_series = np.linalg.inv(chebyshev.chebvander(x, CHEBYSHEV_NODES - 1)).T
        left, width = np.array([start]), CELL_WIDTH
        for halvings in range(MOST_CELL_HALVINGS + 1):
            u = left[:, None] + width * (x + 1) / 2
            values = self._by_quadrature(u.ravel()).reshape(2, *u.shape).swapaxes(0, 1)
            coefficients = values @ to_series
            error = abs(coefficients[..., -2:]).sum(-1).max(-1)
            # Rounding log S moves log I by that error times its slope, which can be as large as it.
            round_off = ROUND_OFF * (abs(values).max((1, 2)) + self.rows) * (1 + abs(start))
            is_rough = (error > SERIES_TOLERANCE + round_off) & (halvings < MOST_CELL_HALVINGS)
            done = ~is_rough
            yield _Series(left[done], np.full(done.sum(), width), coefficients[done])
            if done.all():
                return
            width /= 2
            left = np.append(left[is_rough], left[is_rough] + width)

    # Quadrature.

    def _by_quadrature(self, log_squares: FloatArray) -> FloatArray:
        """A row of log I, and one of the log of the mean precision."""
        panels = self._panels(log_squares)
        totals = np.full((2, len(log_squares)), -np.inf)
        tops = _by_owner(panels, panels.logs.max(1), len(log_squares))
        relative = panels.logs - tops[panels.owner, None]  # so that a huge log I costs no digits
        np.logaddexp.at(totals[0], panels.owner, panels.log_masses(relative))
        np.logaddexp.at(totals[1], panels.owner, panels.log_masses(relative - panels.t))
        return np.array([tops + totals[0], totals[1] - totals[0]])

    def _log_integrand(self, t: FloatArray, log_squares: FloatArray) -> FloatArray:
        return log_likelihood(t, self.rows, log_squares) + self.prior.log_density(t)

    def _panels(self, log_squares: FloatArray) -> _Panels:
        """Those that hold each integral's mass, halved until a Gauss rule is exact on them.

        The others are dropped as soon as they are seen to be empty. So however far the prior and
        the data conflict, closing in on the peak between them costs only a few panels a round.
        """
        nodes, _, _ = gauss_rule()
        with_edges = np.concatenate([[0], nodes, [1]])
        edges = self.prior.edges(self.rows, log_squares)
        owner, place = np.nonzero(np.diff(edges))
        left, right = edges[owner, place], edges[owner, place + 1]
        heaviest_done = np.full(len(log_squares), -np.inf)
        done = []
        for halvings in range(MOST_HALVINGS + 1):
            t = left[:, None] + (right - left)[:, None] * with_edges
            panels = _Panels(owner, t, self._log_integrand(t, log_squares[owner, None]))
            most_mass = panels.logs.max(1) + np.log(panels.width)
            heaviest = np.maximum(heaviest_done, _by_owner(panels, most_mass, len(log_squares)))
            depth = heaviest[owner] - most_mass
            matters = depth < MOST_DEPTH
            is_rough = matters & _is_rough(panels, depth) & (halvings < MOST_HALVINGS)
            is_done = matters & ~is_rough
            done.append(panels.at(is_done))
            np.maximum.at(heaviest_done, owner[is_done], most_mass[is_done])
            if not is_rough.any():
                break
            owner, left, right = np.tile(owner[is_rough], 2), left[is_rough], right[is_rough]
            middle = (left + right) / 2
            left, right = np.append(left, middle), np.append(middle, right)
        return _Panels(*map(np.concatenate, zip(*done)))

    # Draws.

    def sample(self, squares: FloatArray, rng: np.random.Generator) -> FloatArray:
        """For each S, one draw of the variance from the integrand."""
        t = np.full(len(squares), np.nan)
        squares = np.maximum(squares, LEAST_SQUARES)
        waiting = np.flatnonzero(np.isfinite(squares))
        for _ in range(MOST_ROUNDS if self.prior.is_log_concave else 0):
            if len(waiting):
                t[waiting] = self._try_under_tangent(squares[waiting], rng)
                waiting = waiting[np.isnan(t[waiting])]
        for part in slices(len(waiting), AT_ONCE) if len(waiting) else ():
            t[waiting[part]] = self._draw_from_panels(np.log(squares[waiting[part]]), rng)
        return np.exp(t)

    def _try_under_tangent(self, squares: FloatArray, rng: np.random.Generator) -> FloatArray:
        """Rejection sampling of t under a log-concave prior, with NaN where nothing was accepted.

        The log prior lies below its tangent. With a line of slope k in its place, the variance is
        InverseGamma(n / 2 - k, S / 2), and that is the proposal. The tangent is a short chord,
        raised by twice the gap at its middle, which for a concave function clears it everywhere.
        """
        lower, upper = self.prior.limits
        step = min(CHORD_STEP, (upper - lower) / 2)
        middle = np.clip(-self.log_mean_precision(squares), lower + step, upper - step)
        before, at_middle, after = self.prior.log_density(np.add.outer([-step, 0, step], middle))
        slope = (after - before) / (2 * step)
        height = 2 * at_middle - (before + after) / 2

        shape = self.rows / 2 - slope
        is_usable = (shape > 0) & np.isfinite(shape)
        size = PROPOSALS, len(squares)
        t = np.log(squares / 2 / rng.standard_gamma(np.where(is_usable, shape, 1.0), size))
        shortfall = height + slope * (t - middle) - self.prior.log_density(t)
        is_accepted = is_usable & (lower <= t) & (t <= upper)
        is_accepted &= rng.standard_exponential(size) > shortfall
        first = t[is_accepted.argmax(0), np.arange(len(squares))]
        return np.where(is_accepted.any(0), first, np.nan)

    def _draw_from_panels(self, log_squares: FloatArray, rng: np.random.Generator) -> FloatArray:
        """Pick a panel by its mass (the Gumbel-max rule), and a point in it by rejection."""
        panels = self._panels(log_squares)
        tops = _by_owner(panels, panels.logs.max(1), len(log_squares))
        log_masses = panels.log_masses(panels.logs - tops[panels.owner, None])
        order = np.lexsort((-log_masses - rng.gumbel(size=len(log_masses)), panels.owner))
        panels = panels.at(order[np.unique(panels.owner[order], return_index=True)[1]])

        draws = np.full(len(log_squares), np.nan)
        while len(panels.owner):
            t = panels.t[:, 0] + panels.width * rng.random(len(panels.owner))
            # Between two nodes the density can pass the highest of them, but not by a factor of e.
            ceiling = panels.logs.max(1) + 1
            shortfall = ceiling - self._log_integrand(t, log_squares[panels.owner])
            is_accepted = rng.standard_exponential(len(t)) > shortfall - ROUND_OFF * abs(ceiling)
            is_accepted |= panels.width <= ROUNDINGS * _spacing(panels)  # it is all one point
            draws[panels.owner[is_accepted]] = t[is_accepted]
            panels = panels.at(~is_accepted)
        return draws


def _by_owner(panels: _Panels, values: FloatArray, count: int) -> FloatArray:
    """For each of `count` integrals, the greatest of its panels' values."""
    greatest = np.full(count, -np.inf)
    np.maximum.at(greatest, panels.owner, values)
    return greatest


def _spacing(panels: _Panels) -> FloatArray:
    """The least change in t that a panel's floats, and those of its variances, can show."""
    return EPS * (1 + abs(panels.t[:, 0]))


def _is_rough(panels: _Panels, depth: FloatArray) -> BoolArray:
    """Whether a panel is too steep, or the Legendre series of its log density ends too slowly."""
    _, _, to_series = gauss_rule()
    top = panels.logs.max(1)
    relative = panels.logs - top[:, None]
    span = -relative.min(1)
    spacing = _spacing(panels)
    # No halving gets under the rounding of a large log density, or of t times the slope.
    round_off = ROUND_OFF * abs(top) + ROUNDINGS * spacing * span / panels.width
    is_steep = span > MOST_SPAN + depth + ROUND_OFF * abs(top)
    error = abs(relative[:, 1:-1] @ to_series[:, -2:]).sum(1)
    is_inexact = error > PANEL_TOLERANCE * np.exp(depth) + round_off
    return (is_steep | is_inexact) & (panels.width > ROUNDINGS * spacing)


def _joined(parts: list[_Series]) -> _Series:
    left, width, coefficients = map(np.concatenate, zip(*parts))
    order = np.argsort(left)
    return _Series(left[order], width[order], coefficients[order])
