"""A one-parameter distribution from its unnormalised log density, by adaptive quadrature."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from scipy import special

from bayesfit._distributions.base import ArrayDistribution, Generator
from bayesfit._numeric import EPS, Array

ORDER = 16
DEPTH = 120.0
"""Panels this far below the top, in log mass, are kept but not refined."""
LogDensity = Callable[[Array], Array]


@cache
def gauss_rule() -> tuple[Array, Array, Array]:
    """Gauss-Legendre nodes and weights on [0, 1], and the map from values to Legendre series."""
    nodes, weights = np.polynomial.legendre.leggauss(ORDER)
    to_series = np.linalg.inv(np.polynomial.legendre.legvander(nodes, ORDER - 1))
    return (nodes + 1) / 2, weights / 2, to_series.T


@dataclass(frozen=True, eq=False)
class Grid(ArrayDistribution):
    """The log density at Gauss nodes on panels between `edges`.

    Beside a finite bound, a last sliver follows a power law, since the density may be infinite
    there: `caps` holds each sliver's mass and exponent.
    """

    edges: Array
    logs: Array
    caps: Array
    limits: tuple[float, float]
    peak: float
    log_normaliser: float

    @classmethod
    def of(
        cls,
        log_density: LogDensity,
        limits: tuple[float, float],
        landmarks: Sequence[tuple[float, float]],
    ) -> "Grid":
        """`landmarks` are (place, width) of whatever may be a peak or a kink."""

        def f(x: Array) -> Array:
            return np.nan_to_num(
                log_density(np.ravel(x)), nan=-np.inf, posinf=np.inf, neginf=-np.inf
            ).reshape(np.shape(x))

        marks = [(x, w) for x, w in landmarks if np.isfinite(x + w) and w > 0]
        edges = _first_edges(f, limits, marks)
        edges, logs = _refine(f, edges)
        top = logs.max()
        caps = np.array([_cap(f, bound, edge, top) for bound, edge in zip(limits, edges[[0, -1]])])
        total = np.diff(edges) @ np.exp(logs - top) @ gauss_rule()[1] + caps[:, 0].sum()
        caps[:, 0] /= total
        log_total = float(top + np.log(total))
        peak = _peak(f, edges, logs, limits, [x for x, _ in marks])
        return cls(edges, np.maximum(logs - log_total, -1e4), caps, limits, peak, log_total)

    @property
    def shape(self) -> tuple[int, ...]:
        return 1, 1

    def rows(self, index: Array) -> ArrayDistribution:
        return self

    columns = rows

    def support(self) -> tuple[Array, Array]:
        return self.limits

    @cached_property
    def _points(self) -> tuple[Array, Array]:
        """Every node and its mass, by panel."""
        nodes, weights, _ = gauss_rule()
        widths = np.diff(self.edges)[:, None]
        return self.edges[:-1, None] + widths * nodes, widths * weights * np.exp(self.logs)

    def _moment(self, about: float, power: int) -> float:
        x, mass = self._points
        terms = (mass * (x - about) ** power).sum(1)
        # A heavy tail still adds to the sum in the outermost panel, where a light one has died.
        alive = [
            np.isinf(self.limits[i]) and abs(terms[i]) > 1e-6 * abs(terms).sum() for i in (0, -1)
        ]
        beyond = sum(np.inf * np.sign(terms[i]) for i in (0, -1) if alive[i])
        return float(
            terms.sum() + self.caps[:, 0] @ (self.edges[[0, -1]] - about) ** power + beyond
        )

    def mean(self) -> Array:
        x, mass = self._points
        centre = x.flat[np.argmax(np.nan_to_num(mass))]
        return np.full((1, 1), centre + self._moment(centre, 1))

    def sd(self) -> Array:
        mean = self.mean().item()
        if np.isnan(self.log_normaliser):
            return np.full((1, 1), np.nan)
        return np.full((1, 1), np.sqrt(self._moment(mean, 2)) if np.isfinite(mean) else np.inf)

    def log_mgf(self, t: Array) -> Array:
        x, mass = self._points
        return np.full((1, 1), special.logsumexp(t * x + np.log(mass)))

    def mode(self) -> Array:
        return np.full((1, 1), self.peak)

    def _panel(self, x: Array) -> Array:
        return np.clip(np.searchsorted(self.edges, x, "right") - 1, 0, len(self.logs) - 1)

    def _interpolate(self, x: Array, panel: Array) -> Array:
        left, right = self.edges[panel], self.edges[panel + 1]
        series = np.moveaxis(self.logs[panel] @ gauss_rule()[2], -1, 0)
        value = np.polynomial.legendre.legval(
            2 * (x - left) / (right - left) - 1, series, tensor=False
        )
        return np.minimum(value, self.logs[panel].max(-1) + 1)

    def _in_cap(self, x: Array, side: int) -> Array:
        """How far x is from a bound, as a share of the sliver beside it."""
        bound = self.limits[side]
        return np.nan_to_num((x - bound) / (self.edges[side] - bound), nan=0.0)

    def logpdf(self, x: Array) -> Array:
        inside = np.clip(x, self.edges[0], self.edges[-1])
        value = self._interpolate(inside, self._panel(inside))
        for side, outside in ((0, x < inside), (-1, x > inside)):
            share, (mass, power) = self._in_cap(x, side), self.caps[side]
            capped = np.where((share >= 0) & (mass > 0), special.xlogy(power - 1, share), -np.inf)
            value = np.where(outside, value + capped, value)
        return value

    def _tail(self, x: Array, side: int) -> Array:
        """The mass between x and one end of the support."""
        nodes, weights, _ = gauss_rule()
        inside = np.clip(x, self.edges[0], self.edges[-1])
        panel, masses = self._panel(inside), self._points[1].sum(1)
        start = self.edges[panel - side]
        points = start[..., None] + (inside - start)[..., None] * nodes
        partial = abs(inside - start) * (
            np.exp(self._interpolate(points, panel[..., None])) @ weights
        )
        whole = np.cumsum(masses[::-1])[::-1] if side else np.cumsum(masses)
        whole = np.append(whole[1:], 0) if side else np.append(0, whole[:-1])
        near, far = (
            mass * np.clip(self._in_cap(x, end), 0, 1) ** power
            for end, (mass, power) in ((side, self.caps[side]), (-1 - side, self.caps[-1 - side]))
        )
        return np.minimum(near + whole[panel] + partial + self.caps[-1 - side, 0] - far, 1)

    def cdf(self, x: Array) -> Array:
        return self._tail(np.asarray(x), 0)

    def sf(self, x: Array) -> Array:
        return self._tail(np.asarray(x), -1)

    def sample(self, rng: Generator, size: int) -> Array:
        """A node's mass is spread evenly over its own stretch of the panel."""
        mass, widths = self._points[1].ravel(), np.diff(self.edges)[:, None]
        ends = np.append(self.edges[0], self.edges[:-1, None] + widths * np.cumsum(gauss_rule()[1]))
        levels = self.caps[0, 0] + np.append(0, np.cumsum(mass))
        return np.interp(rng.random((size, 1, 1)), levels, ends)

    def nodes(self) -> tuple[Array, Array]:
        x, mass = (
            np.append(self._points[0], self.edges[[0, -1]]),
            np.append(self._points[1], self.caps[:, 0]),
        )
        keep = mass > 1e-22
        return x[keep, None], mass[keep] / mass[keep].sum()


def _first_edges(
    f: LogDensity, limits: tuple[float, float], marks: list[tuple[float, float]]
) -> Array:
    """Edges that spread geometrically from each landmark and close in on each finite bound."""
    ladder = 4.0 ** np.arange(-1, 60)
    points = [x + np.concatenate([[0], w * ladder, -w * ladder]) for x, w in marks]
    finest = min([w for _, w in marks] + [limits[1] - limits[0]])
    inner = list(limits)
    for side, sign in enumerate((1, -1)):
        if np.isfinite(bound := limits[side]):
            gap = max(1e-14 * finest, min(1e-9 * abs(bound), 1e-5 * finest), 64 * EPS * abs(bound))
            inner[side] = bound + sign * gap
            points.append(bound + sign * gap * 4.0 ** np.arange(60))
    edges = np.unique(np.concatenate(points))
    edges = edges[(edges >= inner[0]) & (edges <= inner[1])]
    logs = f(edges)
    # Weigh by distance cubed, to keep a tail for as long as it bears on the variance.
    best = edges[np.argmax(logs)]
    reach = logs + 3 * np.log1p(abs(edges - best) / finest)
    alive = np.flatnonzero(reach >= logs.max() - 700)
    return edges[max(alive[0] - 1, 0) : alive[-1] + 2]


def _refine(f: LogDensity, edges: Array) -> tuple[Array, Array]:
    """Halve panels until a polynomial matches the log density on each that matters."""
    nodes, _, to_series = gauss_rule()
    left, right, logs = np.empty(0), np.empty(0), np.empty((0, ORDER))
    ends = np.empty(0)
    new_left, new_right = edges[:-1], edges[1:]
    for _ in range(80):
        points = new_left[:, None] + (new_right - new_left)[:, None] * np.array([0, *nodes, 1])
        values = f(points)
        left, right = np.append(left, new_left), np.append(right, new_right)
        logs, ends = np.vstack([logs, values[:, 1:-1]]), np.append(ends, values.max(1))
        bound = ends + np.log(right - left)
        depth = (logs.mean(1) + np.log(right - left)).max() - bound
        relative = np.maximum(logs - ends[:, None], -1e4)
        error = abs(relative @ to_series[:, -2:]).sum(1)
        # Rounding x, or a large log density, sets a floor that no halving gets under.
        span = -relative.min(1)
        noise = 30 * EPS * (abs(ends) + span * np.maximum(abs(left), abs(right)) / (right - left))
        rough = error > np.maximum(noise, np.minimum(1e-11 * np.exp(depth), 1e-6))
        jump = (depth > 25) & (right - left < 1e-9 * np.maximum(abs(left), abs(right)))
        split = (
            (depth < DEPTH) & (rough | (span > 16)) & ~jump & (right - left > 64 * EPS * abs(right))
        )
        if not split.any() or len(left) > 3000:
            break
        middle = (left[split] + right[split]) / 2
        new_left, new_right = np.append(left[split], middle), np.append(middle, right[split])
        kept = left, right, logs, ends
        left, right, logs, ends = (part[~split] for part in kept)
    else:
        left, right, logs, ends = kept
    order = np.argsort(left)
    return np.append(left[order], right.max()), logs[order]


def _cap(f: LogDensity, bound: float, edge: float, top: float) -> tuple[float, float]:
    """The mass between a bound and the first edge, if the density is distance^(power - 1)."""
    if np.isinf(bound):
        return 0.0, 1.0
    near, far = f(np.array([edge, edge + (edge - bound)]))
    power = 1 + (far - near) / np.log(2)
    if not near - top > -700 or not np.isfinite(power):
        return 0.0, 1.0
    return (np.exp(near - top) * abs(edge - bound) / power if power > 1e-6 else np.nan), power


def _peak(
    f: LogDensity, edges: Array, logs: Array, limits: tuple[float, float], marks: list[float]
) -> float:
    """The highest point, or NaN if there are several. Kinks and bounds are hit exactly."""
    exact = np.array(
        [x for x in (*limits, *marks) if np.isfinite(x) and limits[0] <= x <= limits[1]]
    )
    exact, nodes = (
        np.unique(exact),
        (edges[:-1, None] + np.diff(edges)[:, None] * gauss_rule()[0]).ravel(),
    )
    heights, logs = f(exact), logs.ravel()
    for side in (0, -1):  # 0 * log 0 may have hidden the density's limit at a bound
        near, far = (
            logs[[0, ORDER] if side == 0 else [-1, -1 - ORDER]] if len(logs) > ORDER else (0, 0)
        )
        if near >= max(far, logs.max()):
            heights = np.where(exact == limits[side], np.fmax(heights, near), heights)
    if np.isposinf(heights).any():
        return float(exact[heights.argmax()]) if np.isposinf(heights).sum() == 1 else np.nan
    padded = np.concatenate([[-np.inf], logs, [-np.inf]])
    summits = np.flatnonzero((logs >= padded[:-2]) & (logs >= padded[2:]) & (logs > logs.max() - 1))
    low, high = nodes[np.maximum(summits - 1, 0)], nodes[np.minimum(summits + 1, len(nodes) - 1)]
    reach = np.ptp(nodes[logs > logs.max() - 1])
    for _ in range(45):
        middle, step = (low + high) / 2, np.minimum(1e-5 * reach, (high - low) / 4)
        step = np.maximum(
            step,
            np.minimum(
                1e-6 * reach, 1e-4 * np.min(abs(middle[:, None] - np.array(limits)), axis=1)
            ),
        )
        rising = np.diff(f(np.array([middle - step, middle + step])), axis=0)[0] > 0
        low, high = np.where(rising, middle, low), np.where(rising, high, middle)
    places, heights = np.append(exact, low), np.append(heights, f(low))
    slack = 8 * EPS * max(abs(heights.max()), 1)
    tied = places[heights >= heights.max() - 100 * slack]
    if np.ptp(tied) > 1e-3 * reach:
        return np.nan
    return float(places[np.argmax(heights >= heights.max() - slack)])
