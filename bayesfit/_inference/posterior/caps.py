"""The part of a posterior that lies closer to a bound than floats can tell.

Gamma(0.001, 0.001) has half its mass below the least float, and Beta(0.05, 0.05) has 8% between
the last float and 1. So close to a bound a density is a power of the distance, which is a straight
line in the log or logit. That line is measured where floats still serve, and continued.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from bayesfit._differences import LogDensity
from bayesfit._distributions.panels import SMALLEST_GAP
from bayesfit._model.model import Model
from bayesfit._numeric import BoolArray, FloatArray

RELATIVE_GAP = 1e-12
"""Between a cap's edge and a bound that is not 0, as a share of the bound: some 4,000 floats."""
BASELINE = 16.0
"""The line is measured between the edge and a point this many times as far from the bound."""
LEAST_MASS = 1e-5
"""Of the prior, beyond an edge. Less makes no difference, and the bound gets no cap."""


class Cap(NamedTuple):
    """The values of one coordinate beyond an edge."""

    coordinate: int
    edge: float
    inner: float
    """A value on the other side of the edge."""

    def covers(self, points: FloatArray) -> BoolArray:
        return (points[..., self.coordinate] - self.edge) * (self.edge - self.inner) > 0


def find_caps(
    model: Model, theta: FloatArray, coordinates: Callable[[FloatArray], FloatArray]
) -> Iterator[Cap]:
    """`coordinates` takes rows of parameters to points, and `theta` is any row within bounds."""
    for position, edge, inner in _crowded_ends(model):
        is_own = np.arange(len(theta)) == position
        points = coordinates(np.where(is_own, [[edge], [inner]], theta))
        coordinate = int(model.transform.coordinates_of(is_own).argmax())
        yield Cap(coordinate, *points[:, coordinate])


def _crowded_ends(model: Model) -> Iterator[tuple[int, float, float]]:
    """A parameter, an edge beyond which its prior has mass, and a value further in."""
    for positions, prior in model.joint.terms:
        if not (prior.is_independent and prior.is_proper):
            continue
        lower, upper = (bounds[positions] for bounds in model.bounds())
        for bounds, inwards, tail in ((lower, 1, prior.cdf), (upper, -1, prior.sf)):
            if np.isinf(bounds).all():
                continue
            gaps = inwards * np.maximum(RELATIVE_GAP * abs(bounds), SMALLEST_GAP)
            masses = np.ravel(tail(bounds + gaps) - tail(bounds))
            for k in np.flatnonzero(masses > LEAST_MASS):
                yield positions[k], bounds[k] + gaps[k], bounds[k] + BASELINE * gaps[k]


def held_at_edges(caps: tuple[Cap, ...], points: FloatArray) -> FloatArray:
    """The points, with those that lie in a cap moved to its edge."""
    for cap in caps:
        points = points.copy()
        points[cap.covers(points), cap.coordinate] = cap.edge
    return points


def continued(caps: tuple[Cap, ...], log_density: LogDensity, points: FloatArray) -> FloatArray:
    """The log density at the points, along a straight line for those in a cap."""
    held = held_at_edges(caps, points)
    at_edges = log_density(held)
    values = at_edges.copy()
    for cap in caps:
        rows = np.flatnonzero(cap.covers(points))
        if len(rows):
            inner = held[rows]
            inner[:, cap.coordinate] = cap.inner
            slopes = (at_edges[rows] - log_density(inner)) / (cap.edge - cap.inner)
            values[rows] += slopes * (points[rows, cap.coordinate] - cap.edge)
    return values
