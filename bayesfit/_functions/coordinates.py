"""The centred coordinates in which solvers and samplers work."""

from dataclasses import dataclass

import numpy as np

from bayesfit._numeric import Array


@dataclass(frozen=True, eq=False)
class Coordinates:
    """Each intercept is measured at the row `means`, and from `level`. Slopes are unchanged.

    That frees the intercept from the slopes, however far the data lies from zero. With no
    `means`, these are the user's own coordinates.
    """

    means: Array | None = None
    level: float = 0.0

    def _moved(self, points: Array, sign: int) -> Array:
        if self.means is None:
            return points
        table = np.array(points).reshape(*points.shape[:-1], -1, len(self.means) + 1)
        table[..., 0] += sign * (self.level - table[..., 1:] @ self.means)
        return table.reshape(points.shape)

    def uncentre(self, z: Array) -> Array:
        """To the user's coordinates."""
        return self._moved(z, 1)

    def centre(self, theta: Array) -> Array:
        return self._moved(theta, -1)

    def uncentre_steps(self, steps: Array) -> Array:
        return Coordinates(self.means).uncentre(steps)

    def centre_gradient(self, gradient: Array) -> Array:
        """A gradient, or rows of a design, from the user's coordinates to these."""
        if self.means is None or not gradient.size:
            return gradient
        table = np.array(gradient).reshape(*gradient.shape[:-1], -1, len(self.means) + 1)
        table[..., 1:] -= table[..., :1] * self.means
        return table.reshape(gradient.shape)
