"""Derivatives by finite differences, for a log density that has no formula for them."""

from collections.abc import Callable

import numpy as np

from bayesfit._numeric import FloatArray, Floats

DIFFERENCE_STEP = 3e-4
"""As a share of the spread. A five-point rule's own error and its round-off are then alike."""
LEAST_ROOM = 1e-4
"""As a share of the spread. Nearer to a bound than this, the step shrinks no further."""
STEPS_FROM_BOUND = 3
"""The rule reaches two steps each way, so from here it stays a whole step inside the support."""


def five_point_derivatives(
    function: Callable[[FloatArray], FloatArray],
    x: FloatArray,
    support: tuple[Floats, Floats],
    spread: FloatArray,
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """The value of an elementwise function at x, and its first two derivatives.

    The slope is (f(x - 2h) - 8 f(x - h) + 8 f(x + h) - f(x + 2h)) / 12h, whose error is of order
    h^4. The step h is a small share of `spread`, the scale on which the function varies, or of
    the distance to a bound if that is less. Right beside a bound the five points move inwards,
    and the curvature carries their slope back to x.
    """
    least, most = support
    room = np.minimum(x - least, most - x)
    step = DIFFERENCE_STEP * np.clip(room, LEAST_ROOM * spread, spread)
    margin = STEPS_FROM_BOUND * step
    middle = np.clip(x, least + margin, most - margin)

    points = [middle + k * step for k in (-2, -1, 0, 1, 2)]
    far_left, left, central, right, far_right, value = function(np.stack([*points, x]))
    slope = (far_left - 8 * left + 8 * right - far_right) / (12 * step)
    curvature = (far_left - 2 * central + far_right) / (2 * step) ** 2
    return value, slope + curvature * (x - middle), curvature
