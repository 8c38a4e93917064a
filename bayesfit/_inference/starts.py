"""Points from which to search for modes: the user's, draws from the prior, and mirror images."""

from collections.abc import Iterator
from functools import cache
from itertools import combinations, islice

import numpy as np

from bayesfit._model.conditional import Conditional
from bayesfit._model.model import Model
from bayesfit._numeric import FloatArray, IntArray
from bayesfit.priors._joint_prior import JointPrior

MOST_COMPARED = 400
"""The best of a screen, among which those are picked that no better one lies near."""
NEIGHBOURS = 10
"""About how many points of a screen count as near to each."""
MOST_FLIPS = 511
"""Every choice of signs for nine parameters. For more, those that change the fewest."""
MOST_SWAPS = 1700
"""Every exchange of up to three pairs among nine parameters."""
MOST_PAIRS = 3
"""Two peaks change places by exchanging their heights, their positions and their widths."""


def with_users_values(model: Model, theta: FloatArray) -> FloatArray:
    """The first parameters, as many as theta has, with those that `start=` names replaced."""
    names = model.parameters.names
    return np.array([model.start.get(name, value) for name, value in zip(names, theta)])


def users_coefficients(model: Model, objective: Conditional) -> FloatArray | None:
    """`start=` in the objective's coordinates, or None if it names no coefficient."""
    if not model.start or not model.start.keys() & model.parameters.names[: model.n_coefficients]:
        return None
    coordinates = objective.cost.coordinates
    return coordinates.centre(with_users_values(model, coordinates.uncentre(objective.cost.start)))


def users_point(model: Model) -> FloatArray | None:
    """`start=` in the model's coordinates z, or None if it is absent, on a bound or impossible."""
    if not model.start:
        return None
    theta = with_users_values(model, model.transform.constrain(model.starts()[0]))
    z = model.transform.unconstrain(theta)
    return z if np.isfinite(z).all() and np.isfinite(model.log_density(z[None])[0]) else None


def even_levels(rng: np.random.Generator, count: int, size: int) -> FloatArray:
    """Uniform draws, of which each column has one in every part of equal width."""
    parts = rng.permuted(np.tile(np.arange(count), (size, 1)), axis=1).T
    return (parts + rng.random((count, size))) / count


def prior_draws(
    prior: JointPrior, theta: FloatArray, rng: np.random.Generator, count: int
) -> FloatArray:
    """Draws from one group's prior, as rows. Where it is improper, they keep theta's value."""
    draws = np.tile(theta, (count, 1))
    for positions, distribution in prior.terms:
        if not distribution.is_proper:
            continue
        if distribution.is_independent:
            levels = even_levels(rng, count, len(positions))
            draws[:, positions] = distribution.quantile(levels[:, None])[:, 0]
        else:
            draws[:, positions] = distribution.sample(rng, count)[:, 0]
    return draws


def best_apart(points: FloatArray, costs: FloatArray, count: int) -> IntArray:
    """The positions of the cheapest points that have no cheaper neighbour, the cheapest first.

    Each then tends to lie in a basin of its own (Rinnooy Kan and Timmer, 1987). Distances are in
    ranks, which have no units.
    """
    finite = np.flatnonzero(np.isfinite(costs))
    top = finite[np.argsort(costs[finite], kind="stable")][:MOST_COMPARED]
    varying = [column for column in points.T if (column != column[0]).any()]
    if not varying:
        return top[:1]
    radius = (NEIGHBOURS / len(points)) ** (1 / len(varying)) / 2
    is_near = np.tri(len(top), k=-1, dtype=bool)  # each against those that are cheaper
    for column in varying:
        ranks = np.searchsorted(np.sort(column), column[top]) / len(points)
        is_near &= abs(ranks[:, None] - ranks) < radius
    return top[~is_near.any(1)][:count]


def mirror_images(point: FloatArray) -> FloatArray:
    """The point with some signs changed, or with some pairs of its entries exchanged, as rows."""
    signs, orders = _mirrors(len(point))
    images = np.vstack([point * signs, point[orders]])
    return images[(images != point).any(1)]


@cache
def _mirrors(size: int) -> tuple[FloatArray, IntArray]:
    subsets = (own for count in range(1, size + 1) for own in combinations(range(size), count))
    flips = list(islice(subsets, MOST_FLIPS))
    signs = np.ones((len(flips), size))
    for row, flipped in zip(signs, flips):
        row[list(flipped)] = -1

    swaps = list(islice(_disjoint_pairs(size), MOST_SWAPS))
    orders = np.tile(np.arange(size), (len(swaps), 1))
    for order, pairs in zip(orders, swaps):
        for i, j in pairs:
            order[[i, j]] = j, i
    return signs, orders


def _disjoint_pairs(size: int) -> Iterator[tuple[tuple[int, int], ...]]:
    for count in range(1, MOST_PAIRS + 1):
        for pairs in combinations(combinations(range(size), 2), count):
            if len({j for pair in pairs for j in pair}) == 2 * count:
                yield pairs
