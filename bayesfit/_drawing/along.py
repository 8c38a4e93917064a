"""The points along its column at which a regression's curve is drawn."""

from collections.abc import Callable

import numpy as np

from bayesfit._drawing.canvas import LOG_AXIS_RATIO
from bayesfit._numeric import FloatArray

EVEN_POINTS = 120
"""Enough for a smooth curve, wherever the model's columns change at a steady pace."""
LONGEST_STEP = 0.04
"""Between two points, as a share of a column's range. A longer step gets a point in its middle."""
MOST_ROUNDS = 40
"""Of halving such steps. That follows a log over 14 powers of ten, and ends at a jump."""
CROWDED = 5
"""So many points in the first even step show a column that changes as a log does."""
MOST_POINTS = 400
"""No round starts with more, as a formula with many jumps would have."""


def points_along(
    least: float, greatest: float, columns_at: Callable[[FloatArray], FloatArray]
) -> FloatArray:
    """Evenly spaced, with more where a model's column changes fast, as a log does near 0."""
    x = np.linspace(least, greatest, EVEN_POINTS)
    for _ in range(MOST_ROUNDS):
        columns = columns_at(x)
        is_long = (abs(np.diff(columns, axis=0)) > LONGEST_STEP * np.ptp(columns, axis=0)).any(1)
        if not is_long.any() or len(x) > MOST_POINTS:
            break
        x = np.union1d(x, (x[:-1] + np.diff(x) / 2)[is_long])
    return x


def suits_log_axis(x: FloatArray) -> bool:
    """Whether the points span powers of ten, and crowd into the first of the even steps."""
    n_in_first_step = np.sum(x < x[0] + np.ptp(x) / (EVEN_POINTS - 1))
    return bool(0 < LOG_AXIS_RATIO * x[0] < x[-1] and n_in_first_step >= CROWDED)
