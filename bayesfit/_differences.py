"""Derivatives by finite differences, with steps that suit the function's own units."""

from collections.abc import Callable

import numpy as np

from bayesfit._numeric import EPS, BoolArray, FloatArray, Floats, IntArray

LogDensity = Callable[[FloatArray], FloatArray]
"""From points, as rows, to the log density at each."""

FIVE_POINTS = (-2, -1, 1, 2)
"""The multiples of a step in a five-point rule, beside the centre."""
STEP = 0.02
"""In widths. The five-point rule is then off by about STEP^4 / 30, which is 5e-9."""
MOST_RESCALING = 16.0
"""Of a trial step in one round, so that one wild value cannot throw it far off."""
MOST_ROUNDS = 130
"""Enough rescalings to reach any width from 1e-150 to 1e150."""
ROUND_OFF = 1e-8
"""A change in a log density is trusted if it is at least this share of the value."""

BEND = 0.01
"""The second difference over the first that a step for rows aims at: 1% of the way to a turn."""
BEND_SLACK = 5.0
"""A step within this factor of that aim is kept, so that most calls need only one round."""
TRUSTED_BEND = 1e6
"""A second difference is trusted if it is this many times the round-off in the values."""

SPREAD_STEP = 3e-4
"""As a share of a prior's spread. The rule's own error and its round-off are then alike."""
LEAST_ROOM = 1e-4
"""As a share of the spread. Nearer to a bound than this, the step shrinks no further."""
STEPS_FROM_BOUND = 3
"""The rule reaches two steps each way, so from here it stays a whole step inside the support."""
MOST_BEND = 1e-2
"""A second difference above this shows a step of over a twentieth of the density's own width."""
USUAL_BEND = 1e-5
"""About ten times what a normal density has over the usual step."""

MOST_ERROR = 0.01
"""Relative. A stated derivative that is further from the differences is another function's."""
MOST_EXCEPTIONS = 0.15
"""The share of points that may be further, as differences are beside a change of formula."""
NUDGE = 1e-5
"""As a share of the distance over which a function turns. It changes only the round-off."""
KINK_RATIO = 1.25
"""Between the curvatures over two short steps. A smooth density's differ by under 1%."""


def agree(stated: Floats, differences: FloatArray, least: float = 0.0) -> bool:
    """Whether stated derivatives are those by differences, where the latter are known.

    An error of less than `least` does not count, which allows for a derivative of zero.
    """
    is_close = abs(stated - differences) <= MOST_ERROR * abs(differences) + least
    return bool(np.mean(np.isfinite(differences) & ~is_close) <= MOST_EXCEPTIONS)


def trusted_row_derivatives(
    function: Callable[[FloatArray], FloatArray], x: FloatArray
) -> FloatArray:
    """`row_derivatives`, with NaN wherever round-off makes them differ from those just beside."""
    here = np.array(row_derivatives(function, x))
    beside = np.array(row_derivatives(function, x + NUDGE * row_scale(function, x)))
    return np.where(abs(here - beside) < MOST_ERROR / 10 * abs(here), here, np.nan)


def has_kink(log_density: LogDensity, z: FloatArray, width: FloatArray) -> BoolArray:
    """For each coordinate, whether the curvature at z depends on the step that measures it."""
    every, step = np.arange(len(z)), _power_of_two(STEP * width)
    changes = _around(log_density, z[None], every, step, (-4, -1, 1, 4))[:, 0] - log_density(
        z[None]
    )
    near = abs(changes[1] + changes[2])
    far = abs(changes[0] + changes[3]) / 4**2
    # A stretch without any curvature lies between two kinks, as for the median of an even number.
    is_straight = near < (STEP / 10) ** 2
    return is_straight | (near > KINK_RATIO * far) | (far > KINK_RATIO * near)


def five_point(values: FloatArray, step: Floats) -> FloatArray:
    """The first derivative, from the values at `FIVE_POINTS` steps along the first axis."""
    far_left, left, right, far_right = values
    return (far_left - 8 * left + 8 * right - far_right) / (12 * step)


def widths(log_density: LogDensity, z: FloatArray, most: FloatArray) -> FloatArray:
    """For each coordinate, a step over which the log density bends by about 1.

    For a normal density that is its sd, given the other coordinates. No width exceeds `most`.
    """
    height = log_density(z[None])[0]
    wanted = max(1.0, ROUND_OFF * abs(height))
    width = np.minimum(np.where(z == 0, 1.0, 0.01 * abs(z)), most)
    for _ in range(MOST_ROUNDS):
        steps = np.diag(width)
        ahead, behind = log_density(np.vstack([z + steps, z - steps])).reshape(2, -1)
        bend = abs(ahead - 2 * height + behind)
        factor = np.nan_to_num(np.sqrt(wanted / bend), nan=0.0)
        settled = ((factor > 0.5) & (factor < 2)) | ((factor > 1) & (width >= most))
        if settled.all():
            break
        # Going only part of the way keeps a step from swinging about a steep wall for ever.
        factor = np.clip(factor**0.6, 1 / MOST_RESCALING, MOST_RESCALING)
        width = np.where(settled, width, np.minimum(width * factor, most))
    return width


def gradient(
    log_density: LogDensity, points: FloatArray, columns: IntArray, width: FloatArray
) -> FloatArray:
    """At each point, the derivatives in the chosen `columns`, which have the given `width`."""
    step = _power_of_two(STEP * width)
    return five_point(_around(log_density, points, columns, step, FIVE_POINTS), step)


def rough_gradient(
    log_density: LogDensity, points: FloatArray, columns: IntArray, width: FloatArray
) -> FloatArray:
    """The same to four digits, at half the cost."""
    step = _power_of_two(STEP * width)
    behind, ahead = _around(log_density, points, columns, step, (-1, 1))
    return (ahead - behind) / (2 * step)


def _around(
    log_density: LogDensity,
    points: FloatArray,
    columns: IntArray,
    step: FloatArray,
    multiples: tuple[int, ...],
) -> FloatArray:
    """The values at multiples of each column's step, by multiple, point and column."""
    shifts = np.zeros((len(columns), points.shape[1]))
    shifts[np.arange(len(columns)), columns] = step
    around = np.array([points[:, None] + k * shifts for k in multiples])
    return log_density(around.reshape(-1, points.shape[1])).reshape(around.shape[:-1])


def row_derivatives(
    function: Callable[[FloatArray], FloatArray], x: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """The first two derivatives of a function that works cell by cell, by five-point rules.

    The last axis but one of x has length 1. The five points go there, so one call serves.
    """
    step, here, around = _row_stencil(function, x)
    far_left, left, right, far_right = around - here
    second = (16 * (left + right) - (far_left + far_right)) / (12 * step**2)
    return five_point(around, step), second


def row_scale(function: Callable[[FloatArray], FloatArray], x: FloatArray) -> float:
    """About the distance over which such a function turns."""
    return _row_stencil(function, x)[0] / BEND


def _row_stencil(
    function: Callable[[FloatArray], FloatArray], x: FloatArray
) -> tuple[float, FloatArray, FloatArray]:
    """A step that suits all the cells, the values at x, and those at `FIVE_POINTS` steps.

    The ratio of the second difference to the first is the step as a share of the distance over
    which the function turns. That ratio has no units, and no constant in the function alters it.
    """
    multiples = np.array([0, *FIVE_POINTS])[:, None]
    wanted = BEND
    for _ in range(MOST_ROUNDS):
        step = float(_power_of_two(wanted))
        values = np.moveaxis(function(x + multiples * step), -2, 0)[..., None, :]
        factor = _rescaling(values[0], values[1:] - values[0])
        if 1 / BEND_SLACK < factor < BEND_SLACK:
            break
        wanted *= np.clip(factor, 1 / MOST_RESCALING, MOST_RESCALING) ** 0.8
    return step, values[0], values[1:]


def _rescaling(here: FloatArray, changes: FloatArray) -> float:
    """By what to multiply a step, given the changes that its multiples make."""
    if not np.isfinite(changes)[:, np.isfinite(here)].all():
        return 1 / MOST_RESCALING
    _, behind, ahead, _ = changes
    bend = _total(ahead + behind)
    noise = TRUSTED_BEND * EPS * _total(here)
    if bend <= noise:
        return MOST_RESCALING
    to_aim = BEND * (_total(ahead) + _total(behind)) / bend
    # At the top of every row the first difference is nil, and round-off sets the step.
    return max(to_aim, float(np.sqrt(noise / bend)))


def bounded_derivatives(
    function: Callable[[FloatArray], FloatArray],
    x: FloatArray,
    support: tuple[Floats, Floats],
    spread: FloatArray,
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """A prior's log density at x, cell by cell, and its first two derivatives.

    The step is a small share of its `spread`, or of the distance to a bound if that is less.
    Right beside a bound the five points move inwards, and the curvature carries their slope back
    to x. A very heavy tail has a spread far wider than its peak, so there the step is cut down.
    """
    least, most = support
    room = np.minimum(x - least, most - x)
    step = SPREAD_STEP * np.clip(room, LEAST_ROOM * spread, spread)
    too_long = np.zeros(step.shape, bool)
    for _ in range(MOST_ROUNDS):
        margin = STEPS_FROM_BOUND * step
        middle = np.clip(x, least + margin, most - margin)
        values = function(np.stack([x, middle, *(middle + k * step for k in FIVE_POINTS)]))
        value, central, around = values[0], values[1], values[2:]
        bend = around[0] - 2 * central + around[-1]
        # Once a step has been found too long, it is cut until it is as fine as a usual one.
        too_long = (abs(bend) > np.where(too_long, USUAL_BEND, MOST_BEND)) & (room > 0)
        if not too_long.any():
            break
        step = np.where(too_long, step / MOST_RESCALING, step)
    curvature = bend / (2 * step) ** 2
    return value, five_point(around, step) + curvature * (x - middle), curvature


def _power_of_two(step: Floats) -> FloatArray:
    """The nearest, which can be added to a coordinate far from zero without being rounded."""
    return np.exp2(np.round(np.log2(step)))


def _total(values: FloatArray) -> float:
    """The sum of the finite values' sizes."""
    return float(abs(values[np.isfinite(values)]).sum())
