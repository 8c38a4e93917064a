"""Minimising Newton's quadratic model: plain, matrix-free, and with a penalty."""

from collections.abc import Callable
from typing import Any

import numpy as np

from bayesfit._numeric import Array
from bayesfit.optimize._penalty import L1

DAMPING = 1e-13
"""Added to a scaled Hessian, so that a singular one gives a long step and not an error."""


def solve(hessian: Array, right: Array, metric: Callable[[], Array]) -> Array:
    """`hessian^-1 @ right`, with the eigenvalues made positive if they are not."""
    scale = np.sqrt(np.diagonal(hessian))
    try:
        scaled = hessian / scale / scale[:, None]
        if np.diagonal(np.linalg.cholesky(scaled)).min(initial=1) > 1e-6:
            return np.linalg.solve(scaled, right / scale) / scale
    except np.linalg.LinAlgError:
        pass
    scale = np.sqrt(metric())
    values, vectors = np.linalg.eigh(np.nan_to_num(hessian / scale / scale[:, None]))
    floor = DAMPING * max(1, abs(values).max())
    return vectors @ (vectors.T @ (right / scale) / (abs(values) + floor)) / scale


def conjugate_gradients(
    times: Callable[[Array], Array], right: Array, metric: Array, accuracy: float
) -> Array:
    """Solve `times(x) = right`, stopping at a direction of no curvature as SciPy's does not."""
    x, residual = np.zeros(len(right)), right
    direction = residual / metric
    size = first = residual @ direction
    for _ in range(2000):
        product = times(direction)
        curvature = direction @ product
        if not curvature > DAMPING * (direction**2 @ metric):
            return x if x.any() else direction
        x, residual = x + size / curvature * direction, residual - size / curvature * product
        size, before = residual @ (residual / metric), size
        if size <= accuracy**2 * first:
            break
        direction = residual / metric + size / before * direction
    return x


def penalised_minimum(
    hessian: Array, gradient: Array, x: Array, penalty: L1, metric: Array, tolerance: float
) -> Array:
    """Minimise `gradient @ d + d @ hessian @ d / 2 + penalty(x + d)`, and return `x + d`.

    Accelerated proximal steps find the support, and Newton steps on it finish exactly.
    `hessian` is a matrix, or a function that multiplies by one.
    """
    dense = not callable(hessian)
    if dense:
        hessian = hessian.copy()
        hessian.flat[:: len(x) + 1] += DAMPING * metric
    times: Any = hessian.__matmul__ if dense else hessian
    scale = np.sqrt(metric)
    v = np.cos(np.arange(len(x))) + 0.5
    for _ in range(6):
        v = times(v / np.linalg.norm(v) / scale) / scale
    largest, z, slope = 1.1 * float(np.linalg.norm(v)), x, gradient
    # A solve on the support costs as much as this many rounds of steps, so it waits its turn.
    patience, waited, worst = len(x) // 50, 0, np.inf
    for _ in range(100 * (1 + patience * dense)):
        before = np.sign(z - penalty.centre)
        z, slope, largest = _proximal_steps(times, z, slope, penalty, metric, largest)
        if np.max(abs(penalty.optimality(z, slope)) / scale) <= tolerance:
            break
        waited += 1
        if dense and (waited > patience or (np.sign(z - penalty.centre) == before).all()):
            (z, slope), waited = _on_support(hessian, z, slope, penalty), 0
            settled = (np.sign(z - penalty.centre) == before).all()
            last, worst = worst, np.max(abs(penalty.optimality(z, slope)) / scale)
            # With the signs settled, a solve that gains nothing has reached round-off.
            if worst <= tolerance or (settled and (worst <= 1e4 * tolerance or worst >= last)):
                break
    return z


def _proximal_steps(
    times: Callable[[Array], Array],
    z: Array,
    slope: Array,
    penalty: L1,
    metric: Array,
    largest: float,
) -> tuple[Array, Array, float]:
    """FISTA from z, where the model's gradient is `slope`. `largest` bounds its curvature."""
    ahead, ahead_slope, run = z, slope, 0
    for _ in range(15):
        step = 1 / (largest * metric)
        new = penalty.prox(ahead - step * ahead_slope, step)
        move = new - ahead
        change = times(move)
        if move @ change > largest * (move**2 @ metric):
            largest *= 2
            continue
        new_slope, advance = ahead_slope + change, new - z
        run = 0 if move @ (metric * advance) < 0 else run + 1
        share = run / (run + 3)
        ahead, ahead_slope = new + share * advance, new_slope + share * (new_slope - slope)
        z, slope = new, new_slope
    return z, slope, largest


def _on_support(hessian: Array, z: Array, slope: Array, penalty: L1) -> tuple[Array, Array]:
    """The model's minimum with the signs held; a coordinate that reaches a kink stays there."""
    low, high = penalty.piece(z)
    pull = penalty.weight * np.sign(z - penalty.centre)
    z = z.copy()
    while len(free := np.flatnonzero((low < z) & (z < high))):
        block, total = hessian.take(free, 0).take(free, 1), (slope + pull)[free]
        scale = np.sqrt(abs(np.diagonal(block)))
        try:  # pivoting is blind to the scale of the columns, so only the rows need it
            step = -np.linalg.solve((block / scale).T, total / scale)
        except np.linalg.LinAlgError:
            break
        if not total @ step < 0:
            break
        end = np.where(step > 0, high[free], low[free])
        room = np.where(step != 0, (end - z[free]) / step, np.inf)
        # Go as far along the clipped path as pays: that can drop many coordinates at once.
        lengths = np.geomspace(np.clip(room.min(), 1e-300, 1), 1, 8)[:, None]
        lengths[0] = min(room.min(), 1)
        points = np.where(lengths >= room, end, z[free] + lengths * step)
        moves = points - z[free]
        best = np.argmin(moves @ total + ((moves @ block) * moves).sum(1) / 2)
        slope = slope + hessian @ np.bincount(free, moves[best], len(z))
        z[free] = points[best]
        if room.min() > 1:
            break
    return z, slope
