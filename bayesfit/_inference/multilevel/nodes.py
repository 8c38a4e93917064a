"""The posterior of a few hyperparameters, over which all else is then averaged.

Up to four are tabulated. More, or a shape that a table cannot follow, are left to the adaptive
lattice rules that any small model gets.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from bayesfit._differences import LogDensity
from bayesfit._distributions.base import ArrayDistribution
from bayesfit._distributions.mixture import Mixture
from bayesfit._functions.results import Diagnostic, Evidence, Flag
from bayesfit._numeric import FloatArray
from bayesfit._sampling.accuracy import TARGET_ESS
from bayesfit._sampling.chains import MOST_WORK
from bayesfit._sampling.cubature import Rule, integrate
from bayesfit._sampling.normals import Normals
from bayesfit._sampling.table import Table, tabulate
from bayesfit.optimize._ascent import Peak, Surface, ascend

MOST_TABULATED = 4
"""Coordinates. With the seven nodes that each needs at least, one more would cost too much."""
MOST_TABLE_NODES = 400_000
"""A shape that needs more, such as a thin slanting ridge, is left to the lattice rules."""
NEAR_ENOUGH = 0.1
"""Newton's decrement at which a mode serves as the centre of a rule. One more step is taken."""
WIDEST = 1.5
"""The sd of a log or a logit that a rule starts with at most. Curvature says little of more."""
ORDERS = (2, 3, 5, 8, 12, 18, 27)
"""The nodes along each axis, in the product rules over which a mixture is tried in turn."""
THINNED = (64, 256, 1024, 4096)
"""The same for nodes that are taken from a lattice rule."""
MOST_NODES = 5000
"""Of a mixture."""
MOST_CELLS = 3e7
"""Nodes times quantities in a mixture. There are many only with many groups, which pin the
hyperparameters down, so that a few nodes are enough."""
MOST_SHIFT = 0.003
"""In sds. A mixture has settled if more nodes move no mean, sd or end of an interval by more."""
DENSITY_AT_END = 0.058
"""A normal's, 1.96 sds out. It turns a change in the cdf there into a shift in sds."""
EXTRA_DF = 4
"""A lattice rule's t has this many degrees of freedom, plus half its dimension. A heavy tail of an
sd falls exponentially in its log, so any t covers it."""
LAST_SLACK = 2.0
"""A lattice rule that has spent its budget may have this many times the errors that it aims at."""


class Nodes(NamedTuple):
    points: FloatArray
    weights: FloatArray


class Hyperposterior(Protocol):
    """Of the unbounded coordinates z."""

    @property
    def diagnostic(self) -> Diagnostic: ...

    @property
    def evidence(self) -> Evidence: ...

    def node_sets(self) -> Iterator[Nodes]:
        """Ever finer rules for an average over it."""

    def draw(self, rng: np.random.Generator, size: int) -> FloatArray: ...


@dataclass(frozen=True, eq=False)
class Tabled:
    table: Table

    @property
    def diagnostic(self) -> Diagnostic:
        return Diagnostic("quadrature", "converged", n_iter=self.table.values.size)

    @property
    def evidence(self) -> Evidence:
        return Evidence(np.full(1, self.table.log_integral))

    def node_sets(self) -> Iterator[Nodes]:
        for order in ORDERS:
            if order ** len(self.table.axes) <= MOST_NODES:
                yield Nodes(*self.table.gauss_nodes(order))

    def draw(self, rng: np.random.Generator, size: int) -> FloatArray:
        parts = np.array_split(rng.random((size, len(self.table.axes))), 1 + size // MOST_NODES)
        return np.vstack([self.table.draw(levels) for levels in parts])


@dataclass(frozen=True, eq=False)
class Weighted:
    rule: Rule

    @property
    def is_usable(self) -> bool:
        return self.rule.ess >= TARGET_ESS

    @cached_property
    def diagnostic(self) -> Diagnostic:
        rule = self.rule
        status = "converged" if rule.is_accurate(LAST_SLACK) else "max_iter"
        size = rule.log_weights.size
        return Diagnostic("adaptive quadrature", status, size, ess=rule.ess, mcse=rule.mean_error)

    @property
    def evidence(self) -> Evidence:
        return Evidence(np.full(1, self.rule.log_integral), np.full(1, self.rule.integral_error))

    def _at_levels(self, order: FloatArray, levels: FloatArray) -> FloatArray:
        """The nodes at some shares of the total weight, if they are lined up by `order`."""
        points = self.rule.nodes.reshape(-1, self.rule.nodes.shape[-1])
        assert self.rule.distribution.weights is not None
        ranks = np.argsort(order)
        up_to = np.cumsum(self.rule.distribution.weights[ranks])
        return points[ranks[np.searchsorted(up_to, levels * up_to[-1])]]

    def node_sets(self) -> Iterator[Nodes]:
        """Taken at even steps through the weight, in the order of the first coordinate."""
        for size in THINNED:
            points = self._at_levels(
                self.rule.nodes[..., 0].ravel(), (np.arange(size) + 0.5) / size
            )
            yield Nodes(points, np.full(size, 1 / size))

    def draw(self, rng: np.random.Generator, size: int) -> FloatArray:
        levels = (rng.permutation(size) + rng.random()) / max(size, 1)
        return self._at_levels(rng.random(self.rule.log_weights.size), levels)


def budget_flags(diagnostic: Diagnostic) -> tuple[Flag, ...]:
    if diagnostic.status == "converged":
        return ()
    message = (
        f"Quadrature ran out of its budget with {diagnostic.ess:,.0f} effective nodes. Treat the "
        "posterior as rough."
    )
    return (Flag("sampling_budget", message, warn=True),)


def as_surface(log_density: LogDensity) -> Surface:
    """For a function of logs and logits alone."""
    return lambda points, _: (log_density(points), np.zeros((len(points), 0)))


def rough_mode(log_density: LogDensity, starts: FloatArray, magnitude: float = 0.0) -> Peak:
    """From the highest of some starts."""
    start = starts[0] if len(starts) == 1 else starts[np.argmax(log_density(starts))]
    return ascend(as_surface(log_density), start, magnitude=magnitude, last_gain=NEAR_ENOUGH)


def covariance_root(peak: Peak, n_coefficients: int = 0) -> FloatArray:
    """That of the normal at a mode, in which no log or logit is wider than `WIDEST`."""
    information = np.nan_to_num(peak.information)
    least = np.where(np.arange(len(information)) < n_coefficients, 1e-12, WIDEST**-2)
    widths = np.maximum(np.diagonal(information), least) ** -0.5
    curvatures, directions = np.linalg.eigh(information * np.outer(widths, widths))
    roots = widths[:, None] * directions
    floors = ((roots**2) * least[:, None]).sum(0)
    return np.asarray(roots / np.sqrt(np.maximum(abs(curvatures), floors)))


def table_at(log_density: LogDensity, peak: Peak, work: float) -> Table | None:
    """None if there are too many coordinates. One value of the density costs `work`."""
    if len(peak.point) > MOST_TABULATED:
        return None
    sds = np.linalg.norm(covariance_root(peak), axis=1)
    return tabulate(log_density, peak.point, sds, min(MOST_TABLE_NODES, MOST_WORK / work))


def weighted_nodes(
    log_density: LogDensity,
    reported: Callable[[FloatArray], FloatArray],
    centre: FloatArray,
    root: FloatArray,
    tail_indices: FloatArray,
    most_nodes: float,
    rng: np.random.Generator,
) -> Weighted:
    """From the normal with this centre and covariance root. It is judged by what is `reported`."""
    normal = Normals(centre[None], root[None], np.zeros(1))
    df = EXTRA_DF + len(centre) / 2
    return Weighted(integrate(log_density, reported, tail_indices, normal, most_nodes, rng, df))


# How many nodes a mixture needs


def settled(
    posterior: Hyperposterior, n_cells: int, probe: Callable[[FloatArray], ArrayDistribution]
) -> tuple[Nodes, Mixture]:
    """The first nodes whose mixture more nodes do not change, and that mixture.

    `probe` gives the distribution of some of the `n_cells` quantities at each of some points.
    """
    found = None
    ends, below = None, None
    for nodes in posterior.node_sets():
        if found is not None and len(nodes.weights) * n_cells > MOST_CELLS:
            break
        mixture = Mixture(probe(nodes.points), nodes.weights)
        if found is None or not _have_same_moments(found[1], mixture):
            ends, below = None, None
        else:
            if ends is None or below is None:  # they stay for as long as the moments do
                ends = _ends(mixture)
                below = found[1].cdf(ends)
            previous, below = below, mixture.cdf(ends)
            if not np.any(abs(below - previous) > MOST_SHIFT * DENSITY_AT_END):
                break
        found = nodes, mixture
    assert found is not None
    return found


def _have_same_moments(first: ArrayDistribution, second: ArrayDistribution) -> bool:
    """In mean and sd. One that is infinite is passed over."""
    sd = second.sd()
    shifts = [(first.mean() - second.mean()) / sd, first.sd() / sd - 1]
    return not any(np.any(abs(shift) > MOST_SHIFT) for shift in shifts)


def _ends(distribution: ArrayDistribution) -> FloatArray:
    """Two sds from the mean or, without those moments, the ends of the 95% interval."""
    ends = distribution.mean() + distribution.sd() * np.array([-2, 2])[:, None, None]
    return ends if np.isfinite(ends).all() else np.array(distribution.equal_tailed(0.95))
