"""One-parameter distributions from their unnormalised log densities, by adaptive quadrature."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import special

from bayesfit._distributions.base import ArrayDistribution, Generator, Index
from bayesfit._distributions.panels import (
    LOG_FLOOR,
    LOWER,
    UPPER,
    Densities,
    LogDensity,
    Panels,
    first_edges,
    fit_cap,
    gauss_rule,
    places_in_group,
    refine,
)
from bayesfit._distributions.peak import find_peaks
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

    Each array has a leading axis for the groups. A group that needs fewer panels than another has
    empty ones before its last.
    """

    edges: FloatArray
    """The panels' edges, ascending."""
    logs: FloatArray
    """A row for each panel, of the normalised log density at its nodes."""
    caps: FloatArray
    """A row for each end, of the cap's mass and its power."""
    limits: tuple[float, float]
    """The support, which the groups share."""
    peak: FloatArray
    """The mode, or NaN if there are several."""
    log_normaliser: FloatArray
    """The log of the integral of the density that was given."""

    @classmethod
    def of(
        cls,
        log_density: LogDensity,
        limits: tuple[float, float],
        landmarks: Sequence[tuple[float, float]],
    ) -> "Grid":
        """Normalise one log density between `limits`.

        `landmarks` gives the place and rough width of whatever may be a peak or a kink.
        """
        places, widths = np.array(landmarks, float).T[:, None]
        return cls.of_many(lambda x: log_density(x[:, 0])[:, None], limits, places, widths)

    @classmethod
    def of_many(
        cls,
        log_density: LogDensity,
        limits: tuple[float, float],
        places: FloatArray,
        widths: FloatArray,
    ) -> "Grid":
        """The same for groups, which are the density's columns and the landmarks' rows."""
        densities = Densities(log_density, len(places))
        is_usable = np.isfinite(places + widths) & (widths > 0)
        places, widths = np.where(is_usable, [places, widths], np.nan)
        panels = refine(densities, first_edges(densities, limits, places, widths))
        edges, logs = _by_group(panels)

        # Masses are in units of the highest density until they are normalised.
        top = logs.max(axis=(1, 2))
        ends = [fit_cap(densities, limits[end], edges[:, end], top) for end in (LOWER, UPPER)]
        caps = np.stack(ends, axis=1)
        _, weights, _ = gauss_rule()
        in_panels = np.vecdot(np.diff(edges), np.exp(logs - top[:, None, None]) @ weights)
        total = in_panels + caps[..., 0].sum(axis=1)
        caps[..., 0] /= total[:, None]
        log_normaliser = top + np.log(total)
        normalised = np.maximum(logs - log_normaliser[:, None, None], LOG_FLOOR)

        group = np.repeat(panels.group, len(weights))
        nodes, heights = panels.nodes.ravel(), panels.logs.ravel()
        peak = find_peaks(densities, group, nodes, heights, limits, places)
        return cls(edges, normalised, caps, limits, peak, log_normaliser)

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self.edges), 1

    def rows(self, index: Index) -> ArrayDistribution:
        if len(self.edges) == 1:
            return self
        by_group = ("edges", "logs", "caps", "peak", "log_normaliser")
        return replace(self, **{name: self.parameters[name][index] for name in by_group})

    def columns(self, index: Index) -> ArrayDistribution:
        return self

    def support(self) -> tuple[Floats, Floats]:
        return self.limits

    @cached_property
    def _group(self) -> IntArray | int:
        """Each cell's group. An only group serves points of any shape."""
        return np.arange(len(self.edges))[:, None] if len(self.edges) > 1 else 0

    @property
    def points(self) -> tuple[FloatArray, FloatArray]:
        """Every node and its mass: for each group, a row for each panel."""
        nodes, weights, _ = gauss_rule()
        widths = np.diff(self.edges)[..., None]
        return self.edges[:, :-1, None] + widths * nodes, widths * weights * np.exp(self.logs)

    @cached_property
    def _panel_masses(self) -> FloatArray:
        _, weights, _ = gauss_rule()
        return np.diff(self.edges) * (np.exp(self.logs) @ weights)

    @property
    def _outer_edges(self) -> FloatArray:
        """Where the two caps begin. In an expectation, each cap's mass sits there."""
        return self.edges[:, [LOWER, UPPER]]

    @property
    def _cap_masses(self) -> FloatArray:
        return self.caps[..., 0]

    @cached_property
    def _mean_and_sd(self) -> tuple[FloatArray, FloatArray]:
        """The mean is taken about the heaviest panel, so that a large offset costs no digits."""
        x, mass = self.points
        heaviest = np.nan_to_num(self._panel_masses).argmax(axis=1)
        origin = x[np.arange(len(x)), heaviest, :1]
        mean = origin + self._moment(x, mass, origin, 1)
        sd = np.where(np.isfinite(mean), np.sqrt(self._moment(x, mass, mean, 2)), np.inf)
        return mean, np.where(np.isnan(self.log_normaliser[:, None]), np.nan, sd)

    def mean(self) -> FloatArray:
        return self._mean_and_sd[0].copy()

    def sd(self) -> FloatArray:
        return self._mean_and_sd[1].copy()

    def _moment(self, x: FloatArray, mass: FloatArray, about: FloatArray, power: int) -> FloatArray:
        """E[(x - about)^power]: infinite if a tail diverges, and NaN if two pull opposite ways."""
        with np.errstate(invalid="ignore"):  # about an infinite mean, or with two infinite tails
            by_panel = np.vecdot(mass, (x - about[..., None]) ** power)
            in_caps = np.vecdot(self._cap_masses, (self._outer_edges - about) ** power)
            moment = by_panel.sum(axis=1) + in_caps
            for end in (LOWER, UPPER):
                still_adds = abs(by_panel[:, end]) > HEAVY_TAIL_SHARE * abs(by_panel).sum(axis=1)
                if np.isinf(self.limits[end]):
                    moment += np.where(still_adds, np.copysign(np.inf, by_panel[:, end]), 0)
        return moment[:, None]

    def mode(self) -> FloatArray:
        return self.peak[:, None].copy()

    def log_mgf(self, t: float) -> FloatArray:
        x, mass = self.points
        return special.logsumexp(t * x + np.log(mass), axis=(1, 2))[:, None]

    def logpdf(self, x: Floats) -> FloatArray:
        inside, panel = self._locate(x)
        value = self._interpolate(inside[..., None], panel)[..., 0]
        value = np.where(x < inside, value + self._log_ratio_in_cap(x, LOWER), value)
        return np.where(x > inside, value + self._log_ratio_in_cap(x, UPPER), value)

    def cdf(self, x: Floats) -> FloatArray:
        inside, panel = self._locate(x)
        running_total = np.cumsum(self._panel_masses, axis=1)
        in_panels_below = np.where(panel > 0, running_total[self._group, panel - 1], 0)
        in_own_panel = self._mass_between(self.edges[self._group, panel], inside, panel)
        return self._with_caps(in_panels_below, in_own_panel, x, near=LOWER, far=UPPER)

    def sf(self, x: Floats) -> FloatArray:
        inside, panel = self._locate(x)
        from_top = np.cumsum(self._panel_masses[:, ::-1], axis=1)
        n_above = from_top.shape[1] - 1 - panel
        in_panels_above = np.where(n_above > 0, from_top[self._group, n_above - 1], 0)
        in_own_panel = self._mass_between(self.edges[self._group, panel + 1], inside, panel)
        return self._with_caps(in_panels_above, in_own_panel, x, near=UPPER, far=LOWER)

    @cached_property
    def _sorted_edges(self) -> NDArray[np.complex128]:
        """Complex numbers sort by their real part first, which here is the group."""
        return np.ravel(self._group + 1j * self.edges)

    def _locate(self, x: Floats) -> tuple[FloatArray, IntArray]:
        """The nearest point to x that the panels cover, and the panel that holds it."""
        group, n_edges = self._group, self.edges.shape[1]
        inside = np.asarray(np.clip(x, self.edges[group, LOWER], self.edges[group, UPPER]))
        panel = np.searchsorted(self._sorted_edges, group + 1j * inside, "right") - 1
        return inside, np.clip(panel - group * n_edges, 0, n_edges - 2)

    def _interpolate(self, x: FloatArray, panel: IntArray) -> FloatArray:
        """The log density at some points x in each panel, from the polynomial through its nodes."""
        _, _, to_series = gauss_rule()
        left = self.edges[self._group, panel][..., None]
        right = self.edges[self._group, panel + 1][..., None]
        logs = self.logs[self._group, panel]
        coefficients = np.moveaxis(logs @ to_series, -1, 0)[..., None]
        t = 2 * (x - left) / (right - left) - 1
        value = np.polynomial.legendre.legval(t, coefficients, tensor=False)
        return np.minimum(value, logs.max(-1, keepdims=True) + MAX_OVERSHOOT)

    def _mass_between(self, edge: FloatArray, x: FloatArray, panel: IntArray) -> FloatArray:
        """The mass between x and an edge of its panel, by a Gauss rule on that stretch."""
        nodes, weights, _ = gauss_rule()
        length = x - edge
        points = edge[..., None] + length[..., None] * nodes
        return abs(length) * (np.exp(self._interpolate(points, panel)) @ weights)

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
        total = total + self._cap_masses[self._group, far] - self._mass_in_cap(x, far)
        return np.minimum(total, 1)

    def _cap(self, end: int) -> tuple[FloatArray, FloatArray]:
        """Each cell's mass and power there."""
        return self.caps[self._group, end, 0], self.caps[self._group, end, 1]

    def _share_of_cap(self, x: Floats, end: int) -> FloatArray:
        """How far x is from a bound, as a share of the cap's width. It is 0 with no bound."""
        bound = self.limits[end]
        return np.nan_to_num((x - bound) / (self.edges[self._group, end] - bound), nan=0.0)

    def _mass_in_cap(self, x: Floats, end: int) -> FloatArray:
        """The part of a cap's mass that lies between its bound and x."""
        mass, power = self._cap(end)
        return mass * np.clip(self._share_of_cap(x, end), 0, 1) ** power

    def _log_ratio_in_cap(self, x: Floats, end: int) -> FloatArray:
        """The log density at an x beyond the panels, less that at the outermost edge."""
        mass, power = self._cap(end)
        share = self._share_of_cap(x, end)
        has_density = (share >= 0) & (mass > 0)
        return np.where(has_density, special.xlogy(power - 1, share), -np.inf)

    def sample(self, rng: Generator, size: int) -> FloatArray:
        """Invert a cdf in which each node's mass is spread evenly over its share of the panel."""
        _, weights, _ = gauss_rule()
        _, mass = self.points
        widths = np.diff(self.edges)[..., None]
        share_ends = self.edges[:, :-1, None] + widths * np.cumsum(weights)
        draws = rng.random((size, *self.shape))
        for g, first_edge in enumerate(self.edges[:, LOWER]):
            cdf = self._cap_masses[g, LOWER] + np.append(0, np.cumsum(mass[g]))
            draws[:, g] = np.interp(draws[:, g], cdf, np.append(first_edge, share_ends[g]))
        return draws

    def nodes(self) -> tuple[FloatArray, FloatArray]:
        x, mass = self.points
        x = np.append(x, self._outer_edges)
        mass = np.append(mass, self._cap_masses)
        matters = mass > NEGLIGIBLE_MASS
        return x[matters, None], mass[matters] / mass[matters].sum()


def _by_group(panels: Panels) -> tuple[FloatArray, FloatArray]:
    """The edges and the log densities, with the empty panels that make the groups alike in size."""
    group, counts = panels.group, np.bincount(panels.group)
    places = places_in_group(group)
    is_last = places == counts[group] - 1
    places[is_last] = counts.max() - 1

    edges = np.repeat(panels.left[is_last, None], counts.max() + 1, axis=1)
    edges[group, places] = panels.left
    edges[:, UPPER] = panels.right[is_last]
    logs = np.full((len(counts), counts.max(), panels.logs.shape[1]), -np.inf)
    logs[group, places] = panels.logs
    return edges, logs
