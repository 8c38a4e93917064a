"""How fast a log grows along a path that leads far out, from its values at a few distances."""

from typing import NamedTuple

import numpy as np

from bayesfit._numeric import BoolArray, FloatArray

LOG_STEP = np.log(2) / 2
"""From one distance to the next."""
WINDOW = 6
"""The last distances of a path. They give four estimates of an order, which must agree."""
SAME_ORDER = 0.1
"""Orders that differ by less are not told apart. One that is less than this is a power's."""
HIGHER_ORDER = 1.3
"""An order that is this many times another is surely higher, though it was measured nearby."""
ORDER_DIGITS = 2
"""So that round-off cannot move a whole order, and with it a rate that was measured far out."""
LEVEL = 1.0
"""A log density whose slope against log distance is under about this has levelled off."""
TIE = 1e-6
"""Rates that differ by a smaller share are equal, and the integral then diverges."""


class Growth(NamedTuple):
    """The slope of a log against log t is rate * t^order, at the distance t. One for each group.

    For t^3 that is the order 0 and the rate 3. For e^t the order is 1, and for e^(t^2) it is 2.
    Both are NaN where the slope is not steady.
    """

    order: FloatArray
    rate: FloatArray

    @classmethod
    def of_function(cls, logs: FloatArray, t: FloatArray) -> "Growth":
        """From a window that ends at t. An order that still rises, as exp(exp(t))'s, is no less."""
        slopes = np.diff(logs, axis=0) / LOG_STEP
        orders = np.diff(np.log(slopes), axis=0) / LOG_STEP
        is_rising = (np.diff(orders, axis=0) > 0).all(0) & (orders[0] > 1)
        return cls._of(slopes[-1], orders[-1], t, _is_steady(orders) | is_rising)

    @classmethod
    def of_fall(cls, log_densities: FloatArray, t: FloatArray | float) -> "Growth":
        """Likewise. A density that is level has the order 0."""
        slopes = -np.diff(log_densities, axis=0) / LOG_STEP
        orders = np.diff(np.log(abs(slopes) + LEVEL), axis=0) / LOG_STEP
        return cls._of(slopes[-1], orders[-1], t, _is_steady(orders))

    @classmethod
    def _of(
        cls, slope: FloatArray, order: FloatArray, t: FloatArray | float, is_known: BoolArray
    ) -> "Growth":
        order = np.where(is_known, np.round(order, ORDER_DIGITS), np.nan)
        return cls(order, slope / t**order)

    def plus(self, other: "Growth") -> "Growth":
        """Of the sum of two logs, in which one of a lower order counts for nothing."""
        order = np.maximum(self.order, other.order)
        first, second = (own.rate * (own.order > order - SAME_ORDER) for own in (self, other))
        return Growth(order, first + second)

    def times(self, factor: float) -> "Growth":
        return Growth(self.order, factor * self.rate)

    @property
    def beats_any_power(self) -> BoolArray:
        return (self.order > SAME_ORDER) & (self.rate > 0)

    def outgrows(self, fall: "Growth") -> BoolArray:
        """A power never outgrows a fall that steepens, however slowly, as a log-normal's does."""
        is_higher = self.order > HIGHER_ORDER * fall.order + SAME_ORDER
        is_as_high = HIGHER_ORDER * self.order >= fall.order
        is_faster = self.rate >= (1 - TIE) * fall.rate
        return (self.rate > 0) & (is_higher | (is_as_high & is_faster))


def _is_steady(orders: FloatArray) -> BoolArray:
    return np.asarray(np.ptp(orders, axis=0) <= SAME_ORDER * (1 + abs(orders[-1])))
