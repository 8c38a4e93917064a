"""The parameter values over which a predictive distribution is averaged.

A new row can say more about the parameter than the data did, as a count with a huge exposure does.
Its distributions at neighbouring nodes then do not overlap, and their average is a comb. For one
parameter the nodes are therefore made finer until they do overlap.
"""

from collections.abc import Callable, Iterable

import numpy as np
from scipy import special

from bayesfit._distributions.base import ArrayDistribution
from bayesfit._numeric import FloatArray, quietly

Observation = Callable[[FloatArray], ArrayDistribution]
"""From parameter values, as rows, to the distribution of some new rows at each."""

MOST_SHIFT = 0.3
"""In a new row's cdf from node to node. That is 0.8 sd, at which the comb's ripple is 1e-13."""
PROBED_LEVELS = special.ndtr(np.arange(-4.0, 4.5))
"""The posterior's quantiles at which the step for that shift is found. It is smooth in between."""
MOST_HALVINGS = 20
"""Of that step. A finer one would need more nodes than are allowed."""
NEGLIGIBLE_MASS = 1e-9
"""A gap between nodes that holds less is left as wide as it is."""
ORDER = 4
"""Of the Gauss rule on a panel two steps wide. It integrates a normal density to about 1e-6."""
MOST_NODES = 2**15
"""An array of so many for 200 rows takes 52 MB."""


@quietly
def predictive_nodes(
    posterior: ArrayDistribution, observations: Iterable[Observation]
) -> tuple[FloatArray, FloatArray]:
    """Points (nodes, parameters) and weights for one group's posterior."""
    points, weights = posterior.nodes()
    if posterior.shape[1] > 1:
        return points, weights
    edges = np.unique(points)
    if len(edges) == 1 or not np.isfinite(edges).all():
        return points, weights
    probes = posterior.quantile(PROBED_LEVELS[:, None, None]).ravel()
    steps = np.min([_steps(observation, probes) for observation in observations], axis=0)
    if (steps == np.diff(probes)).all():  # the usual case: new rows are wider than the posterior
        return points, weights
    steps_in_gap = np.diff(edges) / np.interp(edges[:-1], probes[:-1], steps)
    steps_in_gap[_mass_between(posterior, edges) < NEGLIGIBLE_MASS] = 0
    if not (steps_in_gap > 1).any():
        return points, weights
    return _gauss_rule(posterior, _subdivided(edges, steps_in_gap / 2))


def _steps(observation: Observation, probes: FloatArray) -> FloatArray:
    """From each probe but the last, a step over which no row's cdf shifts far."""
    starts = probes[:-1, None]
    at_start = observation(starts)
    median = at_start.quantile(0.5)
    level = at_start.cdf(median)
    steps = np.diff(probes)
    for _ in range(MOST_HALVINGS):
        shift = abs(observation(starts + steps[:, None]).cdf(median) - level)
        is_too_long = np.any(shift > MOST_SHIFT, axis=(1, 2))
        if not is_too_long.any():
            break
        steps = np.where(is_too_long, steps / 2, steps)
    return steps


def _subdivided(edges: FloatArray, wanted: FloatArray) -> FloatArray:
    """The edges with each gap cut into the `wanted` number of parts, or as many as are allowed."""
    parts = np.fmin(np.fmax(np.ceil(wanted), 1), MOST_NODES)
    while ORDER * parts.sum() > MOST_NODES and parts.max() > 1:
        parts = np.minimum(parts, parts.max() // 2)
    positions = np.append(0, np.cumsum(parts))
    return np.interp(np.arange(positions[-1] + 1), positions, edges)


def _mass_between(posterior: ArrayDistribution, edges: FloatArray) -> FloatArray:
    """From the nearer tail, which keeps its digits."""
    below = posterior.cdf(edges[:, None, None]).ravel()
    above = posterior.sf(edges[:, None, None]).ravel()
    return np.maximum(np.where(below[1:] < 0.5, np.diff(below), -np.diff(above)), 0)


def _gauss_rule(posterior: ArrayDistribution, edges: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Gauss-Legendre nodes on each panel, whose weights are scaled to that panel's mass."""
    nodes, weights = np.polynomial.legendre.leggauss(ORDER)
    points = edges[:-1, None] + np.diff(edges)[:, None] * (nodes + 1) / 2
    log_density = posterior.logpdf(points.reshape(-1, 1, 1)).reshape(points.shape)
    shares = special.softmax(log_density + np.log(weights), axis=1)
    mass = _mass_between(posterior, edges)[:, None] * shares
    has_mass = mass > 0
    return points[has_mass, None], mass[has_mass] / mass[has_mass].sum()
