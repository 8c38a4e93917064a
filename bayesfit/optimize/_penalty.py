"""The part of a cost that has no gradient: kinks and bounds."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from bayesfit._numeric import BoolArray, FloatArray, Floats, IntArray


@dataclass(frozen=True, eq=False, init=False)
class L1:
    """The penalty `sum(weight * abs(x - centre))`, with x held between `lower` and `upper`.

    Each argument is one number, or one for each coordinate.

    Parameters
    ----------
    weight
        The slope on either side of the kink: 0 or more. With 0, only the bounds apply.
    centre
        Where the kink is.
    lower, upper
        The bounds on x.

    Examples
    --------
    The least of (x + 2)² for x >= 0:

    >>> from bayesfit.optimize import minimize
    >>> minimize(lambda x: (x[0] + 2) ** 2, [1.0], gradient=lambda x: 2 * (x + 2),
    ...          penalty=L1(0, lower=0)).x
    array([0.])
    """

    weight: FloatArray
    centre: FloatArray
    lower: FloatArray
    upper: FloatArray

    def __init__(
        self,
        weight: ArrayLike,
        centre: ArrayLike = 0.0,
        lower: ArrayLike = -np.inf,
        upper: ArrayLike = np.inf,
    ) -> None:
        object.__setattr__(self, "weight", np.asarray(weight, dtype=float))
        object.__setattr__(self, "centre", np.asarray(centre, dtype=float))
        object.__setattr__(self, "lower", np.asarray(lower, dtype=float))
        object.__setattr__(self, "upper", np.asarray(upper, dtype=float))
        if not (self.weight >= 0).all():
            raise ValueError("An L1 weight cannot be negative.")

    def value(self, x: FloatArray) -> float:
        """The penalty at `x`.

        Parameters
        ----------
        x
            Coordinates within the bounds, which are not checked.

        Returns
        -------
        float
            `sum(weight * abs(x - centre))`.

        Examples
        --------
        >>> L1(2.0).value(np.array([3.0, -0.5]))
        7.0
        """
        return float((self.weight * abs(x - self.centre)).sum())

    def prox(self, x: FloatArray, step: Floats) -> FloatArray:
        """The proximal step: the z that minimises `value(z) + (z - x)**2 / (2 * step)`.

        This is soft thresholding. Each coordinate moves towards the centre by `step * weight`,
        stops there if it arrives, and is then clipped to its bounds.

        Parameters
        ----------
        x
            The coordinates after a gradient step.
        step
            That step's rate: one number, or one for each coordinate. With 0, x is only clipped.

        Returns
        -------
        numpy.ndarray
            The new coordinates.

        Examples
        --------
        >>> L1(1.0).prox(np.array([3.0, 0.5]), step=1.0)
        array([2., 0.])
        """
        return self._prox_for(step)(x)

    def _prox_for(self, step: Floats) -> Callable[[FloatArray], FloatArray]:
        """`prox` as a function of x, for many steps at one rate."""
        reach, centre = step * self.weight, self.centre

        def threshold(x: FloatArray) -> FloatArray:
            # On short vectors, a minimum and a maximum are faster than np.clip.
            return np.minimum(np.maximum(centre, x - reach), x + reach)

        if not self._is_bounded:
            return threshold
        return lambda x: np.minimum(np.maximum(threshold(x), self.lower), self.upper)

    def optimality(self, x: FloatArray, gradient: FloatArray) -> FloatArray:
        """The smallest subgradient of a smooth cost plus this penalty.

        At its kink, the penalty can have any slope between -weight and weight, and so cancels that
        much of the gradient. A bound cancels any slope that pushes against it.

        Parameters
        ----------
        x
            The coordinates.
        gradient
            The smooth cost's gradient at `x`.

        Returns
        -------
        numpy.ndarray
            A slope for each coordinate. At a minimum they are all zero.

        Examples
        --------
        >>> L1(1.0).optimality(np.array([0.0, 0.0, 2.0]), np.array([0.5, 3.0, -1.0]))
        array([0., 2., 0.])
        """
        side = np.sign(x - self.centre)
        slope = gradient + side * self.weight
        leeway = self.weight * (side == 0)
        cancelled = np.minimum(np.maximum(slope, -leeway), leeway)
        smallest = slope - cancelled
        if not self._is_bounded:
            return smallest
        can_descend = np.where(smallest > 0, x > self.lower, x < self.upper)
        return smallest * can_descend

    def piece(self, x: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The interval around each coordinate on which the penalty is linear.

        Parameters
        ----------
        x
            The coordinates.

        Returns
        -------
        low, high : numpy.ndarray
            The nearest kink or bound on each side. At a kink both are x, and at a bound one is.

        Examples
        --------
        >>> L1(1.0, upper=5).piece(np.array([-2.0, 0.0, 2.0]))
        (array([-inf,   0.,   0.]), array([0., 0., 5.]))
        """
        has_kink = self.weight > 0
        kink_below = has_kink & (x >= self.centre)
        kink_above = has_kink & (x <= self.centre)
        low = np.where(kink_below, np.maximum(self.centre, self.lower), self.lower)
        high = np.where(kink_above, np.minimum(self.centre, self.upper), self.upper)
        return low, high

    def __getitem__(self, index: IntArray | BoolArray | slice) -> "L1":
        """The penalty on the coordinates at `index`."""
        parts = self.weight, self.centre, self.lower, self.upper
        return L1(*(part[index] if part.ndim else part for part in parts))

    @cached_property
    def _is_bounded(self) -> bool:
        return bool(np.isfinite(self.lower).any() or np.isfinite(self.upper).any())
