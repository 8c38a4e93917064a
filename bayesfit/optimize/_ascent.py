"""Newton's method for a log density of coefficients and of a few logs or logits.

The function gives its gradient in the coefficients, and takes many points at once. So one call on
a stencil of points gives the whole gradient and Hessian by differences.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bayesfit._numeric import EPS, FloatArray
from bayesfit.optimize._active_set import PenalisedQuadratic
from bayesfit.optimize._penalty import L1

Surface = Callable[[FloatArray, bool], tuple[FloatArray, FloatArray]]
"""From points as rows to their values and, if asked, their gradients in the coefficients."""

MOST_ITERATIONS = 100
"""A peak takes about five. One at infinity takes one for each factor of e in the height left."""
LAST_GAIN = 1e-7
"""Newton's decrement at which one more step ends the search. That step is 3e-4 sds long, and
leaves an error of about its square."""
SMALL_GAIN = 1e-2
"""A step with a smaller decrement is a tenth of an sd long, and is taken on trust. The gradient of
a quadrature differs a little from that of its values, which could not confirm such a step."""
QUICK_FALL = 4
"""That trust lasts while each decrement is this many times smaller than the one before."""
LOST_GAIN = 1e-4
"""If no step can collect a decrement that is this small, it was an error of the differences."""
TOO_WIDE = 10
"""If an sd was taken to be so many times too large, the differences are why a step failed."""
VALUE_STEP = 1e-3
"""In sds, for differences of values. They then place the peak to about 1e-7 sds."""
GRADIENT_STEP = 1e-4
"""In sds, for differences of the gradient, which are one-sided."""
FEW_PAIRS = 3
"""Moves along two coordinates need no gradient. For more, that is worth a second call."""
ROUND_OFF = 10 * EPS
"""Of a value, relative to the terms that it sums."""
LONGEST_STEP = 2.0
"""In a log or a logit. A longer one could land on a plateau, where there is no way back."""
LEAST_CURVATURE = 1e-9
"""Stands in for none, in coordinates that are scaled to about one sd."""
SADDLE_CURVATURE = 1e-3
"""An upward curvature of this size is no error of the differences, and the search leaves by it."""
LEAST_RISE = 1e-6
"""The share of the decrement that a step must gain, or of 1 if the decrement is larger."""
MOST_HALVINGS = 20
"""Of a step that does not rise."""
STEEPER = 1.2
"""A step that gains this many times what was predicted is doubled, as long as that gains more."""


class Peak(NamedTuple):
    point: FloatArray
    value: float
    information: FloatArray
    """Minus the Hessian, just before the last step."""
    n_iter: int
    optimality: float
    """The length of the last step, in sds."""
    status: str


class _Expansion(NamedTuple):
    value: float
    gradient: FloatArray
    information: FloatArray


def ascend(
    surface: Surface,
    start: FloatArray,
    n_coefficients: int = 0,
    penalty: L1 | None = None,
    magnitude: float = 0.0,
    last_gain: float = LAST_GAIN,
) -> Peak:
    """The nearest peak of the surface less the `penalty`.

    The first `n_coefficients` coordinates should be scaled to about one sd. `magnitude` is the
    size of any terms that cancel in a value, whose round-off calls for longer differences.
    """

    def height(point: FloatArray) -> float:
        return float(surface(point[None], False)[0][0]) - cost(point)

    def cost(point: FloatArray) -> float:
        return 0.0 if penalty is None else penalty.value(point)

    point = start
    widths = np.ones(len(start))
    is_unitless = np.arange(len(start)) >= n_coefficients
    status = "max_iter"
    gain = np.inf
    for iteration in range(1, MOST_ITERATIONS + 1):  # noqa: B007
        here = _expand(surface, point, widths, n_coefficients, magnitude)
        value = here.value - cost(point)
        if not np.isfinite(here.information).all():
            status = "stalled"
            break
        magnitude = max(magnitude, abs(here.value)) if gain < 1 else magnitude
        assumed = widths
        widths = np.maximum(abs(np.diagonal(here.information)), LEAST_CURVATURE) ** -0.5
        widths[is_unitless] = np.minimum(widths[is_unitless], 1)

        step = _newton_step(here, point, widths, penalty)
        previous_gain = gain
        gain = float(here.gradient @ step) - (cost(point + step) - cost(point))
        is_slow = gain > previous_gain / QUICK_FALL
        is_short = abs(step[is_unitless]).max(initial=0) < LONGEST_STEP / 4
        if abs(gain) < last_gain + ROUND_OFF * magnitude and is_short:
            point = point + step
            value += gain / 2
            status = "converged"
            break

        if is_short and gain < SMALL_GAIN and not is_slow:
            point = point + step
            continue

        room = LONGEST_STEP / abs(step[is_unitless]).max(initial=EPS)
        longest = room if penalty is None else min(room, 1)  # a longer step could cross a bound
        length, new_value = _step_length(height, point, step, value, gain, longest)
        if not new_value > value + ROUND_OFF * abs(value) + LEAST_RISE * min(gain, 1):
            if gain >= LOST_GAIN and np.any(assumed > TOO_WIDE * widths):
                continue
            status = "converged" if gain < LOST_GAIN else "stalled"
            break
        point = point + length * step
        value = new_value
    return Peak(point, value, here.information, iteration, float(np.sqrt(abs(gain))), status)


def _expand(
    surface: Surface, point: FloatArray, widths: FloatArray, count: int, magnitude: float
) -> _Expansion:
    """The value, gradient and information, where `count` coordinates have a known gradient."""
    value_step = max(VALUE_STEP, (ROUND_OFF * magnitude) ** 0.25)
    small = GRADIENT_STEP * widths[:count]
    h = value_step * widths[count:]
    axes = np.diag(np.concatenate([small, h]))
    singles = axes[count:]
    i, j = np.triu_indices(len(h), 1)
    pairs = singles[i] + singles[j]
    moves = [np.zeros((1, len(point))), axes[:count], singles, -singles]
    ends = np.cumsum([len(move) for move in moves])
    if count and len(pairs) > FEW_PAIRS:
        values, gradients = surface(point + np.vstack(moves), True)
        values = np.append(values, surface(point + np.vstack([pairs, -pairs]), False)[0])
    else:
        values, gradients = surface(point + np.vstack([*moves, pairs, -pairs]), count > 0)
    (centre,), _, up, down, both = np.split(values, ends)
    both_up, both_down = np.split(both, 2)

    bends = up + down - 2 * centre
    mixed = (both_up + both_down - 2 * centre - bends[i] - bends[j]) / 2
    hessian = np.empty(axes.shape)
    rest = hessian[count:, count:]
    rest[np.diag_indices(len(h))] = bends / h**2
    rest[i, j] = rest[j, i] = mixed / (h[i] * h[j])
    gradient = (up - down) / (2 * h)
    if count:
        (own,), moved, above, below, _ = np.split(gradients, ends)
        block = (moved - own) / small[:, None]
        hessian[:count, :count] = (block + block.T) / 2
        hessian[count:, :count] = (above - below) / (2 * h[:, None])
        hessian[:count, count:] = hessian[count:, :count].T
        gradient = np.concatenate([own, gradient])
    return _Expansion(float(centre), gradient, -hessian)


def _newton_step(
    here: _Expansion, point: FloatArray, widths: FloatArray, penalty: L1 | None
) -> FloatArray:
    """With each curvature taken to be downward, so that the step leads uphill.

    Along an upward curvature the step is at least one sd long, and so leaves a saddle.
    """
    curvatures, directions = np.linalg.eigh(here.information * np.outer(widths, widths))
    downward = np.maximum(abs(curvatures), LEAST_CURVATURE)
    if penalty is not None:
        roots = directions / widths[:, None]
        model = PenalisedQuadratic(point, -here.gradient, penalty, widths**-2)
        return model.minimum((roots * downward) @ roots.T, LAST_GAIN / 100) - point
    lengths = (here.gradient * widths) @ directions / downward
    is_upward = curvatures < -SADDLE_CURVATURE
    lengths = np.where(is_upward, np.copysign(np.maximum(abs(lengths), 1), lengths), lengths)
    is_level = abs(curvatures) < SADDLE_CURVATURE
    lengths = np.where(is_level, np.clip(lengths, -LONGEST_STEP, LONGEST_STEP), lengths)
    return widths * (directions @ lengths)


def _step_length(
    height: Callable[[FloatArray], float],
    point: FloatArray,
    step: FloatArray,
    value: float,
    gain: float,
    longest: float,
) -> tuple[float, float]:
    """A multiple of the step, up to `longest`, and the height there."""
    length = min(1.0, longest)
    found = height(point + length * step)
    if found > value + STEEPER * gain / 2:
        while 2 * length <= longest and (further := height(point + 2 * length * step)) > found:
            length *= 2
            found = further
    for _ in range(MOST_HALVINGS if gain > LAST_GAIN else 2):
        if found > value:
            break
        length /= 2
        found = height(point + length * step)
    return length, found
