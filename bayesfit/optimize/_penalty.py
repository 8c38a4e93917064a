"""The part of a cost that has no gradient."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayesfit._numeric import Array


@dataclass(frozen=True, eq=False)
class L1:
    """`sum(weight * abs(x - centre))`, with x held between `lower` and `upper`.

    Each argument is one number, or one for each coordinate.

    Examples
    --------
    >>> import numpy as np
    >>> L1(1.0).prox(np.array([3.0, 0.5]), step=1.0)
    array([2., 0.])
    """

    weight: Array
    centre: Array = 0.0
    lower: Array = -np.inf
    upper: Array = np.inf

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            object.__setattr__(self, name, np.asarray(value, dtype=float))
        if not (self.weight >= 0).all():
            raise ValueError("An L1 weight cannot be negative.")

    def value(self, x: Array) -> float:
        return float((self.weight * abs(x - self.centre)).sum())

    def prox(self, x: Array, step: Array) -> Array:
        """The z that minimises `value(z) + (z - x)**2 / (2 * step)`: soft thresholding."""
        reach = step * self.weight
        moved = np.minimum(np.maximum(self.centre, x - reach), x + reach)
        return np.minimum(np.maximum(moved, self.lower), self.upper) if self._bounded else moved

    def optimality(self, x: Array, gradient: Array) -> Array:
        """The smallest subgradient of a smooth cost plus this penalty: all zero at a minimum."""
        side = np.sign(x - self.centre)
        slope, slack = gradient + side * self.weight, self.weight * (side == 0)
        least = slope - np.minimum(np.maximum(slope, -slack), slack)
        return (
            least * np.where(least > 0, x > self.lower, x < self.upper) if self._bounded else least
        )

    @cached_property
    def _bounded(self) -> bool:
        return bool(np.isfinite(self.lower).any() or np.isfinite(self.upper).any())

    def piece(self, x: Array) -> tuple[Array, Array]:
        """The interval around each x on which the penalty is linear. At a kink, x is an end."""
        kinked = self.weight > 0
        low = np.where(kinked & (x >= self.centre), np.maximum(self.centre, self.lower), self.lower)
        high = np.where(
            kinked & (x <= self.centre), np.minimum(self.centre, self.upper), self.upper
        )
        return low, high

    def __getitem__(self, index: Array) -> "L1":
        parts = self.weight, self.centre, self.lower, self.upper
        return L1(*(value[index] if value.ndim else value for value in parts))
