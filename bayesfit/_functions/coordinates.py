"""The centred coordinates in which solvers and samplers work."""

from dataclasses import dataclass

import numpy as np

from bayesfit._numeric import FloatArray


@dataclass(frozen=True, eq=False)
class Coordinates:
    """Coordinates z in which each intercept is measured at the columns' `means`, from `level`.

        intercept + slopes @ x = level + z_intercept + slopes @ (x - means)

    The slopes are unchanged. When x lies far from zero, as years do, the user's intercept is
    almost perfectly correlated with the slopes, while the centred one is nearly free of them.
    With no `means`, z is the user's own theta.

    The coefficients lie along the last axis: output by output, each output's intercept first.
    """

    means: FloatArray | None = None
    level: float = 0.0

    def uncentre(self, z: FloatArray) -> FloatArray:
        """From these coordinates to the user's."""
        if self.means is None:
            return z
        table = _copy_by_output(z, len(self.means))
        table[..., 0] += self.level - table[..., 1:] @ self.means
        return table.reshape(z.shape)

    def centre(self, theta: FloatArray) -> FloatArray:
        """From the user's coordinates to these."""
        if self.means is None:
            return theta
        table = _copy_by_output(theta, len(self.means))
        table[..., 0] -= self.level - table[..., 1:] @ self.means
        return table.reshape(theta.shape)

    def uncentre_steps(self, steps: FloatArray) -> FloatArray:
        """`uncentre` for differences between points, in which the level cancels."""
        return Coordinates(self.means).uncentre(steps)

    def centre_gradient(self, gradient: FloatArray) -> FloatArray:
        """A gradient, or rows of a design, from the user's coordinates to these."""
        if self.means is None or not gradient.size:
            return gradient
        table = _copy_by_output(gradient, len(self.means))
        table[..., 1:] -= table[..., :1] * self.means
        return table.reshape(gradient.shape)


def _copy_by_output(points: FloatArray, n_slopes: int) -> FloatArray:
    """A copy whose last axis is split into a row for each output: its intercept and slopes."""
    return np.array(points).reshape(*points.shape[:-1], -1, n_slopes + 1)
