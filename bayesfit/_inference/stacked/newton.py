"""Proximal Newton steps for a stack of regressions, which all advance as one array.

A group is settled if it soon converges to a point at which its cost plainly curves upwards in every
direction. That is then its only mode. Separation, collinearity and ties all fail that test.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bayesfit._functions.results import Diagnostic, Estimate
from bayesfit._inference.stacked.regressions import Regressions, regressions_of
from bayesfit._inference.task import Task
from bayesfit._model.model import Model
from bayesfit._numeric import BoolArray, FloatArray, IntArray, apply, diagonal, norm
from bayesfit.optimize import Result, Step
from bayesfit.optimize._newton import DEFAULT_TOL
from bayesfit.optimize._problem import COST_ROUND_OFF
from bayesfit.optimize._quadratic import DAMPING

MOST_STEPS = 20
"""A finite mode takes under ten. Along a separating direction the steps would go on to forty."""
MOST_HALVINGS = 30
"""Of a step that raises the cost."""
LEAST_CURVATURE = 1e-5
"""In any direction, as a share of each coordinate's at the start."""
SWEEPS = 3
"""Of coordinate descent, between two solves on the support."""
MOST_ROUNDS = 20
"""Of both, for one step. A group whose signs have not settled by then tries again at the next."""


class Modes(NamedTuple):
    """Of the groups of a stack that are settled."""

    stack: Regressions
    z: FloatArray
    hessian: FloatArray
    n_iter: IntArray
    history: FloatArray
    """By group and iteration: the cost, the gradient's norm and the optimality."""


def mode(task: Task) -> Estimate:
    found: dict[int, Estimate] = {}
    for modes in task.stacked_modes:
        found.update(zip(modes.stack.groups.tolist(), _estimates(task.model, modes)))
    return task.map_by_group(found)


def find_modes(model: Model) -> list[Modes]:
    return [_descend(stack) for stack in regressions_of(model) if len(stack.groups)]


def _descend(stack: Regressions) -> Modes:
    z, count = stack.start.copy(), len(stack.groups)
    hessians = np.empty((count, z.shape[1], z.shape[1]))
    n_iter = np.full(count, -1)
    history = np.empty((count, MOST_STEPS + 1, 3))
    cost, unit = stack.cost(z), stack.unit()

    active, moving = np.arange(count), stack
    for iteration in range(MOST_STEPS + 1):
        here = z[active]
        gradient, hessian = moving.derivatives(here)
        if iteration == 0:
            scale = np.sqrt(diagonal(hessian))
        target, is_exact = _model_minimum(moving, here, gradient, hessian, scale[active])
        step = target - here
        decrement = np.sqrt(abs(np.vecdot(step, apply(hessian, step))) / unit[active])
        slope = norm(_subgradient(moving, here, gradient))
        history[active, iteration] = np.column_stack([cost[active], slope, decrement])

        has_converged = (decrement <= DEFAULT_TOL) & is_exact
        n_iter[active[has_converged]] = iteration
        z[active[has_converged]] = target[has_converged]  # which is on any kinks exactly
        hessians[active] = hessian
        goes_on = ~has_converged & np.isfinite(decrement)
        if not goes_on.all():
            active, moving, target = active[goes_on], moving[goes_on], target[goes_on]
        if not len(active):
            break
        slack = COST_ROUND_OFF * (abs(cost[active]) + unit[active])
        z[active], cost[active] = _backtrack(moving, z[active], target, cost[active] + slack)

    scaled = np.nan_to_num(hessians / scale[:, None] / scale[..., None], posinf=0, neginf=0)
    is_settled = (n_iter >= 0) & (np.linalg.eigvalsh(scaled)[:, 0] > LEAST_CURVATURE)
    settled = np.flatnonzero(is_settled)
    return Modes(stack[settled], z[settled], hessians[settled], n_iter[settled], history[settled])


def _backtrack(
    stack: Regressions, z: FloatArray, target: FloatArray, highest: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Each target, moved halfway back to z for as long as its cost is too high, and that cost."""
    cost = stack.cost(target)
    for _ in range(MOST_HALVINGS):
        is_too_far = ~(cost <= highest)
        if not is_too_far.any():
            break
        target[is_too_far] = (z + target)[is_too_far] / 2
        cost[is_too_far] = stack[is_too_far].cost(target[is_too_far])
    return target, cost


def _subgradient(stack: Regressions, z: FloatArray, gradient: FloatArray) -> FloatArray:
    """The smallest, as `L1.optimality` has it."""
    side = np.sign(z - stack.centre)
    slope, leeway = gradient + side * stack.l1, stack.l1 * (side == 0)
    return slope - np.clip(slope, -leeway, leeway)


def _model_minimum(
    stack: Regressions, z: FloatArray, gradient: FloatArray, hessian: FloatArray, scale: FloatArray
) -> tuple[FloatArray, BoolArray]:
    """Where the quadratic model plus the penalty is least, and whether that was found exactly.

    Coordinate descent finds which coordinates sit at a kink, and the signs of the others. Given
    those the penalty is linear, and one solve gives the minimum, if it keeps them.
    """
    if not stack.l1.any():
        step = solve_in_free(hessian, -gradient, scale, np.ones(z.shape, bool))
        return z + step, np.ones(len(z), bool)
    point = z.copy()
    for _ in range(MOST_ROUNDS):
        for j in np.tile(np.arange(z.shape[1]), SWEEPS):
            slope = gradient[:, j] + np.vecdot(hessian[:, j], point - z)
            moved = point[:, j] - slope / hessian[:, j, j]
            reach = stack.l1[:, j] / hessian[:, j, j]
            point[:, j] = np.clip(stack.centre[:, j], moved - reach, moved + reach)
        side = np.sign(point - stack.centre)
        is_free = (side != 0) | (stack.l1 == 0)
        slope = gradient + apply(hessian, point - z) + side * stack.l1
        solved = point + solve_in_free(hessian, -slope, scale, is_free)

        keeps_signs = ((np.sign(solved - stack.centre) == side) | (stack.l1 == 0)).all(axis=1)
        point[keeps_signs] = solved[keeps_signs]
        stays = abs(gradient + apply(hessian, point - z)) <= stack.l1
        is_exact = keeps_signs & (is_free | stays).all(axis=1)
        if (is_exact | np.isnan(point).any(axis=1)).all():
            break
    return point, is_exact


def solve_in_free(
    hessian: FloatArray, right: FloatArray, scale: FloatArray, is_free: BoolArray
) -> FloatArray:
    """hessian^-1 @ right in the free coordinates, and 0 in the others. NaN where that fails."""
    scaled = hessian / scale[:, None] / scale[..., None]
    is_usable = np.all(np.isfinite(scaled), axis=(1, 2)) & np.all(diagonal(scaled) > 0, axis=1)
    identity = np.eye(right.shape[1])
    is_kept = is_free[:, None] & is_free[..., None] & is_usable[:, None, None]
    matrix = np.where(is_kept, scaled * (1 + DAMPING * identity), identity)
    solution = np.linalg.solve(matrix, (is_free * right / scale)[..., None])[..., 0] / scale
    return np.where(is_usable[:, None], solution, np.nan)


def _estimates(model: Model, modes: Modes) -> Iterator[Estimate]:
    """Each as the route for one group gives it. Its cost is a mean over the rows."""
    stack = modes.stack
    values = stack.coefficients(modes.z)[:, None]
    n = model.function.n[stack.groups, None, None]
    histories = modes.history[:, : modes.n_iter.max(initial=0) + 1] / np.where([1, 1, 0], n, 1)
    steps = errors = None
    if model.joint.is_flat:  # an MLE has standard errors
        steps = (np.linalg.inv(np.linalg.cholesky(modes.hessian)) @ stack.to_theta.mT)[:, None]
        errors = norm(steps, axis=2)

    for k, (n_iter, history) in enumerate(zip(modes.n_iter.tolist(), histories.tolist())):
        path = [Step._make((None, *history[i], None, i)) for i in range(n_iter + 1)]
        cost, _, optimality = history[n_iter]
        run = Result(modes.z[k], cost, "converged", n_iter, optimality, "Newton", path)
        yield Estimate(
            values[k],
            se=np.nan if errors is None else errors[k],
            diagnostic=Diagnostic.of(run),
            steps=None if steps is None else steps[k],
        )
