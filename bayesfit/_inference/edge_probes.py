"""Finding the edges near a point, beyond which a density is zero, from its values alone.

Beside an edge a width is only the distance to the edge. So lengths here are in *reaches*: how far a
coordinate can go on its freer side before the log density has changed by 1.
"""

import numpy as np

from bayesfit._differences import LogDensity
from bayesfit._inference.climb import Surface
from bayesfit._numeric import FloatArray

STEPS = 2.0 ** np.arange(-48, 49, 2)
"""Trials for a reach, as multiples of the coordinate's width at the start of the climb."""
TOUCHING = 1e-6
"""In reaches. A coordinate that is this near to an edge is on it."""
FLOAT_STEPS = 16
"""The same in floats, for a coordinate so far from zero that they are further apart."""
TINY = 1e-100
"""A coordinate that is smaller counts as 0."""
MOST_HALVINGS = 64
"""They take a bisection to neighbouring floats, or else to 5e-20 of where it began."""
POLE_RATIO = 30.0
"""Between the three distances from an edge at which the density's rise is measured."""
POLE_RISE = 1e-3
"""In log density. A pole rises by more over that ratio of distances."""


def reaches_at(surface: Surface, z: FloatArray, widths: FloatArray) -> FloatArray:
    """A coordinate that meets an edge on both sides, as in a corner, keeps its given width."""
    log_density, here = surface.tangent(z), surface.log_density(z)
    # Right on an edge a width has shrunk to nothing, and the coordinate's own size must serve.
    is_nothing = widths < FLOAT_STEPS * np.spacing(np.maximum(abs(z), TINY))
    widths = np.where(is_nothing, np.where(abs(z) > TINY, abs(z), 1.0), widths)
    reaches = widths.copy()
    for j, axis in enumerate(np.diag(widths)):
        values = np.array([log_density(z + sign * np.outer(STEPS, axis)) for sign in (-1, 1)])
        is_far = ~(abs(values - here) < 1)
        is_far[:, -1] = True
        first_far = is_far.argmax(axis=1)
        if np.isfinite(values[[0, 1], first_far]).any():
            reaches[j] *= STEPS[max(first_far.max() - 1, 0)]
    return np.where(surface.has_units, reaches, np.minimum(reaches, 1))


def inward_steps(log_density: LogDensity, z: FloatArray, reaches: FloatArray) -> FloatArray:
    """For each coordinate, a small step away from the edge that it is on, or 0 if it is on none."""
    touch = np.maximum(TOUCHING * reaches, FLOAT_STEPS * np.spacing(abs(z)))
    is_edge_below = ~np.isfinite(log_density(z - np.diag(touch)))
    is_edge_above = ~np.isfinite(log_density(z + np.diag(touch)))
    return np.where(is_edge_below, touch, np.where(is_edge_above, -touch, 0))


def last_possible(log_density: LogDensity, inside: FloatArray, outside: FloatArray) -> FloatArray:
    """On the way from each row of `inside` to that of `outside`, which is along one axis."""
    for _ in range(MOST_HALVINGS):
        # Floats crowd about 0, so halving would never reach an edge that lies just there.
        middle = np.where(inside * outside < 0, 0.0, (inside + outside) / 2)
        if np.all((middle == inside) | (middle == outside)):
            break
        is_possible = np.isfinite(log_density(middle))[:, None]
        inside = np.where(is_possible, middle, inside)
        outside = np.where(is_possible, outside, middle)
    return inside


def onto_edges(log_density: LogDensity, z: FloatArray, steps: FloatArray) -> FloatArray:
    """Each coordinate in turn goes to any edge within its step, if the density is higher there."""
    for step in np.vstack([np.diag(steps), -np.diag(steps)]):
        beyond = (z + step)[None]
        if np.isfinite(log_density(beyond)[0]):
            continue
        edge = last_possible(log_density, z[None], beyond)[0]
        here, there = log_density(np.array([z, edge]))
        if there > here:
            z = edge
    return z


def is_pole(log_density: LogDensity, z: FloatArray, reaches: FloatArray) -> bool:
    """Towards a pole, each equal ratio of the distance adds about as much to the log density.

    Towards any other edge those gains die away in proportion to the distance.
    """
    inward = inward_steps(log_density, z, reaches)
    for step in np.diag(inward)[inward != 0]:
        edge = last_possible(log_density, z[None], (z - step)[None])
        near, middle, far = log_density(edge + np.outer(POLE_RATIO ** np.arange(3), step))
        if np.isfinite(far) and near - middle > max(POLE_RISE, (middle - far) / 2):
            return True
    return False
