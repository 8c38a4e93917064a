"""A one-parameter distribution from its unnormalised log density, by adaptive quadrature."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from bayesfit._distributions.base import ArrayDistribution, Generator, Index
from bayesfit._distributions.panels import (
    LOG_FLOOR,
    LOWER,
    UPPER,
    LogDensity,
    first_edges,
    fit_cap,
    gauss_rule,
    panel_nodes,
    refine,
)
from bayesfit._distributions.peak import find_peak
from bayesfit._numeric import FloatArray, Floats, IntArray

__all__ = ["Grid", "gauss_rule"]

HEAVY_TAIL_SHARE = 1e-6
"""A moment diverges if the outermost panel, some 1e35 widths out, still adds this share to it."""
MAX_OVERSHOOT = 1
"""How far a panel's polynomial may rise above its highest node. It can swing wildly at a jump."""
NEGLIGIBLE_MASS = 1e-22
"""Nodes with less mass are left out of expectations: together they are below rounding error."""


@dataclass(frozen=True, eq=False)
class Grid(ArrayDistribution):
    """A density that is known at the Gauss-Legendre nodes of some panels. `Grid.of` builds one.

    The panels stop just short of a finite bound, since the density may be infinite there. In the
    gap, called a *cap*, it follows a power law.
    """

    edges: FloatArray
    """The panels' edges, ascending."""
    logs: FloatArray
    """A row for each panel, of the normalised log density at its nodes."""
    caps: FloatArray
    """A row for each end, of the cap's mass and its power."""
    limits: tuple[float, float]
    """The support."""
    peak: float
    """The mode, or NaN if there are several."""
    log_normaliser: float
    """The log of the integral of the density that was given."""

    @classmethod
    def of(
        cls,
        log_density: LogDensity,
        limits: tuple[float, float],
        landmarks: Sequence[tuple[float, float]],
    ) -> "Grid":
        """Normalise a log density between `limits`.

        `landmarks` gives the place and rough width of whatever may be a peak or a kink.
        """

        def evaluate(x: FloatArray) -> FloatArray:
            """The log density at an array of any shape, with NaN read as no density."""
            logs = log_density(np.ravel(x))
            logs = np.nan_to_num(logs, nan=-np.inf, posinf=np.inf, neginf=-np.inf)
            return logs.reshape(np.shape(x))

        usable = [(x, width) for x, width in landmarks if np.isfinite(x + width) and width > 0]
        edges, logs = refine(evaluate, first_edges(evaluate, limits, usable))

        # Masses are in units of the highest density until they are normalised.
        top = logs.max()
        caps = np.array([fit_cap(evaluate, limits[end], edges[end], top) for end in (LOWER, UPPER)])
        _, weights, _ = gauss_rule()
        total = np.diff(edges) @ np.exp(logs - top) @ weights + caps[:, 0].sum()
        caps[:, 0] /= total
        log_normaliser = float(top + np.log(total))
        normalised = np.maximum(logs - log_normaliser, LOG_FLOOR)

        places = [x for x, _ in usable]
        peak = find_peak(evaluate, panel_nodes(edges).ravel(), logs.ravel(), limits, places)
        return cls(edges, normalised, caps, limits, peak, log_normaliser)

    @property
    def shape(self) -> tuple[int, ...]:
        return 1, 1

    def rows(self, index: Index) -> ArrayDistribution:
        return self

    def columns(self, index: Index) -> ArrayDistribution:
        return self

    def support(self) -> tuple[Floats, Floats]:
        return self.limits

    @cached_property
    def points(self) -> tuple[FloatArray, FloatArray]:
        """Every node and its mass, with a row for each panel."""
        _, weights, _ = gauss_rule()
        widths = np.diff(self.edges)[:, None]
        return panel_nodes(self.edges), widths * weights * np.exp(self.logs)

    @property
    def _outer_edges(self) -> FloatArray:
        """Where the two caps begin. In an expectation, each cap's mass sits there."""
        return self.edges[[LOWER, UPPER]]

    @property
    def _cap_masses(self) -> FloatArray:
        return self.caps[:, 0]

    def mean(self) -> FloatArray:
        # Taken about the heaviest node, so that a large offset costs no digits.
        x, mass = self.points
        origin = x.flat[np.argmax(np.nan_to_num(mass))]
        return np.full(self.shape, origin + self._moment(origin, 1))

    def sd(self) -> FloatArray:
        if np.isnan(self.log_normaliser):
            return np.full(self.shape, np.nan)
        mean = self.mean().item()
        if not np.isfinite(mean):
            return np.full(self.shape, np.inf)
        return np.full(self.shape, np.sqrt(self._moment(mean, 2)))

    def _moment(self, about: float, power: int) -> float:
        """E[(x - about)^power]: infinite if a tail diverges, and NaN if two pull opposite ways."""
        x, mass = self.points
        by_panel = (mass * (x - about) ** power).sum(1)
        moment = by_panel.sum() + self._cap_masses @ (self._outer_edges - about) ** power
        for end in (LOWER, UPPER):
            still_adds = abs(by_panel[end]) > HEAVY_TAIL_SHARE * abs(by_panel).sum()
            if np.isinf(self.limits[end]) and still_adds:
                moment += np.inf * np.sign(by_panel[end])
        return float(moment)

    def mode(self) -> FloatArray:
        return np.full(self.shape, self.peak)

    def log_mgf(self, t: float) -> FloatArray:
        x, mass = self.points
        return np.full(self.shape, special.logsumexp(t * x + np.log(mass)))

    def logpdf(self, x: Floats) -> FloatArray:
        inside, panel = self._locate(x)
        value = self._interpolate(inside, panel)
        value = np.where(x < inside, value + self._log_ratio_in_cap(x, LOWER), value)
        return np.where(x > inside, value + self._log_ratio_in_cap(x, UPPER), value)

    def cdf(self, x: Floats) -> FloatArray:
        inside, panel = self._locate(x)
        _, mass = self.points
        running_total = np.cumsum(mass.sum(1))
        in_panels_below = np.append(0, running_total[:-1])[panel]
        in_own_panel = self._mass_between(self.edges[panel], inside, panel)
        return self._with_caps(in_panels_below, in_own_panel, x, near=LOWER, far=UPPER)

    def sf(self, x: Floats) -> FloatArray:
        inside, panel = self._locate(x)
        _, mass = self.points
        running_total = np.cumsum(mass.sum(1)[::-1])[::-1]
        in_panels_above = np.append(running_total[1:], 0)[panel]
        in_own_panel = self._mass_between(self.edges[panel + 1], inside, panel)
        return self._with_caps(in_panels_above, in_own_panel, x, near=UPPER, far=LOWER)

    def _locate(self, x: Floats) -> tuple[FloatArray, IntArray]:
        """The nearest point to x that the panels cover, and the panel that holds it."""
        inside = np.clip(np.asarray(x), self.edges[LOWER], self.edges[UPPER])
        panel = np.searchsorted(self.edges, inside, "right") - 1
        return inside, np.clip(panel, 0, len(self.logs) - 1)

    def _interpolate(self, x: FloatArray, panel: IntArray) -> FloatArray:
        """The log density at x, from the polynomial through its panel's nodes."""
        _, _, to_series = gauss_rule()
        left = self.edges[panel]
        right = self.edges[panel + 1]
        logs = self.logs[panel]
        coefficients = np.moveaxis(logs @ to_series, -1, 0)
        t = 2 * (x - left) / (right - left) - 1
        value = np.polynomial.legendre.legval(t, coefficients, tensor=False)
        return np.minimum(value, logs.max(-1) + MAX_OVERSHOOT)

    def _mass_between(self, edge: FloatArray, x: FloatArray, panel: IntArray) -> FloatArray:
        """The mass between x and an edge of its panel, by a Gauss rule on that stretch."""
        nodes, weights, _ = gauss_rule()
        length = x - edge
        points = edge[..., None] + length[..., None] * nodes
        density = np.exp(self._interpolate(points, panel[..., None]))
        return abs(length) * (density @ weights)

    def _with_caps(
        self,
        in_whole_panels: FloatArray,
        in_own_panel: FloatArray,
        x: Floats,
        near: int,
        far: int,
    ) -> FloatArray:
        """The tail from the `near` end up to x, given the part of it that lies in the panels.

        The far cap adds something only if x lies in or beyond it.
        """
        total = self._mass_in_cap(x, near) + in_whole_panels + in_own_panel
        total = total + self._cap_masses[far] - self._mass_in_cap(x, far)
        return np.minimum(total, 1)

    def _share_of_cap(self, x: Floats, end: int) -> FloatArray:
        """How far x is from a bound, as a share of the cap's width. It is 0 with no bound."""
        bound = self.limits[end]
        return np.nan_to_num((x - bound) / (self.edges[end] - bound), nan=0.0)

    def _mass_in_cap(self, x: Floats, end: int) -> FloatArray:
        """The part of a cap's mass that lies between its bound and x."""
        mass, power = self.caps[end]
        return mass * np.clip(self._share_of_cap(x, end), 0, 1) ** power

    def _log_ratio_in_cap(self, x: Floats, end: int) -> FloatArray:
        """The log density at an x beyond the panels, less that at the outermost edge."""
        mass, power = self.caps[end]
        share = self._share_of_cap(x, end)
        has_density = (share >= 0) & (mass > 0)
        return np.where(has_density, special.xlogy(power - 1, share), -np.inf)

    def sample(self, rng: Generator, size: int) -> FloatArray:
        """Invert a cdf in which each node's mass is spread evenly over its share of the panel."""
        _, weights, _ = gauss_rule()
        _, mass = self.points
        widths = np.diff(self.edges)[:, None]
        share_ends = self.edges[:-1, None] + widths * np.cumsum(weights)
        knots = np.append(self.edges[LOWER], share_ends)
        cdf = self._cap_masses[LOWER] + np.append(0, np.cumsum(mass))
        return np.interp(rng.random((size, 1, 1)), cdf, knots)

    def nodes(self) -> tuple[FloatArray, FloatArray]:
        x, mass = self.points
        x = np.append(x, self._outer_edges)
        mass = np.append(mass, self._cap_masses)
        matters = mass > NEGLIGIBLE_MASS
        return x[matters, None], mass[matters] / mass[matters].sum()
