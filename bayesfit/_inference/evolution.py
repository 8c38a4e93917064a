"""The peak of a density that has cliffs or kinks, by an evolution strategy.

Each generation draws points from a normal, and moves the normal to the best of them: the rank-mu
update of CMA-ES. Only the order of the values counts, so an impossible point is merely a bad one.
The normal flattens against an edge and slides along it, or shrinks into a corner. It takes
thousands of values where Newton's method takes hundreds, so it serves only where that has failed.
"""

from typing import NamedTuple

import numpy as np

from bayesfit._differences import LogDensity
from bayesfit._numeric import FloatArray

POINTS_PER_COORDINATE = 40
"""In a generation. With few, the normal shrinks by chance before it reaches the peak."""
KEPT = 0.2
"""The share of a generation to which the normal moves."""
LEARNING_RATE = 0.7
"""The weight of the kept points in the new covariance. The rest keeps it of full rank."""
MOST_GENERATIONS = 400
"""A peak in three coordinates takes about 80. More than these means a ridge without end."""
LEVEL = 1e-11
"""In log density. When the kept points differ by less, they are at the peak."""
FLOAT_STEPS = 4
"""Points that are within so many floats of each other in a coordinate can come no closer."""


class Cloud(NamedTuple):
    """The last generation."""

    z: FloatArray
    """The best point of all."""
    log_density: float
    sds: FloatArray
    has_converged: bool


def evolve(
    log_density: LogDensity, start: FloatArray, sds: FloatArray, rng: np.random.Generator
) -> Cloud:
    """From a normal about `start`, at which the density must be finite."""
    size = len(start)
    count = POINTS_PER_COORDINATE * size
    n_kept = int(KEPT * count)
    mean, factor = start, np.diag(sds)
    best, height = start, log_density(start[None])[0]
    for _ in range(MOST_GENERATIONS):
        draws = rng.standard_normal((count, size))
        points = mean + draws @ factor
        values = log_density(points)
        possible = np.flatnonzero(np.isfinite(values))
        kept = possible[np.argsort(-values[possible])[:n_kept]]
        if not len(kept):
            mean, factor = best, factor / 2
            continue
        if values[kept[0]] > height:
            best, height = points[kept[0]], values[kept[0]]

        sds = np.linalg.norm(factor, axis=0)
        is_level = len(kept) == n_kept and np.ptp(values[kept]) < LEVEL * max(
            1, abs(height) / count
        )
        if is_level or np.all(sds < FLOAT_STEPS * np.spacing(abs(mean))):
            return Cloud(best, height, sds, has_converged=True)

        weights = np.log(len(kept) + 0.5) - np.log(np.arange(1, len(kept) + 1))
        weights /= weights.sum()
        mean, factor = _moved(mean, factor, draws[kept], weights)
    return Cloud(best, height, sds, has_converged=False)


def _moved(
    mean: FloatArray, factor: FloatArray, draws: FloatArray, weights: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """The next normal, whose covariance is factor' factor, from the kept standard normal draws.

    Their scatter is about the old mean, so the normal stretches in the direction in which it moves.
    """
    scatter = draws.T @ (weights[:, None] * draws)
    covariance = (1 - LEARNING_RATE) * np.eye(len(mean)) + LEARNING_RATE * scatter
    return mean + weights @ draws @ factor, np.linalg.cholesky(covariance).T @ factor
