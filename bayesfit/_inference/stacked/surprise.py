"""The score test of `_inference/surprise.py` for stacks, which clears most groups at once."""

from dataclasses import replace

import numpy as np

from bayesfit._inference.stacked.newton import solve_in_free
from bayesfit._inference.stacked.regressions import Regressions, can_stack
from bayesfit._inference.surprise import NULL_TOLERANCE, prior_variances
from bayesfit._inference.task import Task
from bayesfit._numeric import BoolArray, FloatArray, apply, diagonal

NULL_STEPS = 6
"""Of Newton's method, for the flat coefficients. A group that needs more is not cleared."""
MARGIN = 0.95
"""Of the limit. A statistic that is nearer to it is left to the test of that group alone."""


def cleared_groups(task: Task, limit: float) -> BoolArray:
    """Marks the groups in which no coefficient's statistic reaches the limit."""
    model = task.model
    is_cleared = np.zeros(len(model.function.n), bool)
    if model.generalised is None or not can_stack(model):
        return is_cleared
    is_held = ~model.joint.uncovered
    variances = np.broadcast_to(prior_variances(model.joint, limit), model.function.shape)
    for modes in task.stacked_modes:
        groups = modes.stack.groups
        statistics = _statistics(modes.stack, is_held, variances[groups])
        is_cleared[groups] = np.all(abs(statistics[:, is_held]) < MARGIN * limit, axis=1)
    return is_cleared


def _statistics(stack: Regressions, is_held: BoolArray, variances: FloatArray) -> FloatArray:
    """At the best fit with the held coefficients at the prior's centre. NaN if it was not found."""
    likelihood = replace(stack, root=0 * stack.root)
    theta = np.where(is_held, stack.centre, stack.coefficients(stack.start))
    central = np.linalg.solve(stack.to_theta, (theta - stack.at_zero)[..., None])[..., 0]
    z = np.where(is_held, central, stack.start)
    is_free = np.broadcast_to(~is_held, z.shape)
    for _ in range(NULL_STEPS):
        gradient, hessian = likelihood.derivatives(z)
        step = solve_in_free(hessian, -gradient, np.sqrt(diagonal(hessian)), is_free)
        is_found = abs(np.vecdot(step, gradient)) < NULL_TOLERANCE**2
        if is_found.all():
            break
        z = z + step
    statistics = gradient / np.sqrt(diagonal(hessian) + apply(hessian**2, variances))
    return np.where(is_found[:, None], statistics, np.nan)
