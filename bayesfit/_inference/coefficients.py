"""The mode of a regression's coefficients, by proximal Newton steps or by the user's solver."""

from dataclasses import replace
from functools import partial

import numpy as np

from bayesfit._functions.curve import Curve
from bayesfit._functions.linear import MOST_DENSE_COLUMNS
from bayesfit._functions.results import Estimate, Flag
from bayesfit._functions.row_cost import RowCost
from bayesfit._inference.curves.limits import find_limits, find_plateau
from bayesfit._inference.curves.objective import CurveObjective
from bayesfit._inference.identifiability import (
    Identifiability,
    find_unidentified,
    surely_finite,
    with_ties,
)
from bayesfit._inference.modes import OtherModes, is_beyond_ridge, totals
from bayesfit._inference.report import Descent, absent, error_steps, report
from bayesfit._inference.search import descend, descend_from_users, search
from bayesfit._inference.separation import Margins
from bayesfit._inference.starts import users_coefficients
from bayesfit._inference.task import Task
from bayesfit._model.conditional import Conditional
from bayesfit._model.model import Model
from bayesfit._numeric import EPS, FloatArray
from bayesfit.optimize import Result, Solver

SAME_COST = 1e-9
"""As a share of the cost's unit. Two descents that end this close are at the same level."""
AT_INFINITY = 1e-5
"""The optimality at which a descent along a separating direction has nothing left to gain."""


def mode(task: Task) -> Estimate:
    model = task.model
    descent = find_coefficients(task, np.zeros(0))
    estimate = report(model, descent, np.zeros(0))
    if not model.joint.is_flat:
        return estimate
    return estimate.with_steps(error_steps(model, descent))


def too_many(task: Task) -> Estimate:
    message = (
        f"An estimate without a prior is not computed for over {MOST_DENSE_COLUMNS:,} coefficients."
    )
    return absent(task.model, Flag("too_large", message, warn=True))


def find_coefficients(
    task: Task, auxiliary: FloatArray, found: tuple[Result, OtherModes] | None = None
) -> Descent:
    """Their mode at fixed auxiliary parameters, for which `search` may have `found` it already.

    A user's solver cannot tell whether there is a mode, or which is the highest. So unless those
    are sure, Newton's method settles them first.
    """
    model, solver = task.model, task.solver
    objective = model.conditional(auxiliary)
    if solver is None or not model.function.n[0]:
        descent = _by_newton(model, objective, task.seed, found)
    elif model.is_log_concave and surely_finite(model, objective):
        descent = Descent(*_by_solver(task, solver, auxiliary, None))
    else:
        descent = _by_newton(model, objective, task.seed, found)
        if not descent.is_separated and descent.limits is None:
            own, run = _by_solver(task, solver, auxiliary, descent)
            others = descent.others.map(objective.uncentre).map(own.cost.coordinates.centre)
            descent = replace(descent, objective=own, run=run, others=others)
    if descent.run.converged and not descent.is_separated:
        tied = with_ties(descent.unidentified, model, descent.objective, descent.run.x)
        return replace(descent, unidentified=tied)
    if descent.is_separated and descent.run.optimality < AT_INFINITY + _round_off(descent):
        return replace(descent, run=replace(descent.run, status="converged"))
    return descent


def _round_off(descent: Descent) -> float:
    """The round-off in a descent's optimality: EPS times the sum of |x_j| times column j's size.

    It matters past a thin gap, where a predictor is the difference of terms that are huge.
    """
    objective = descent.objective
    column_sizes = np.sqrt(objective.cost.curvature() / objective.unit)
    return float(EPS * abs(descent.run.x) @ column_sizes)


def _by_newton(
    model: Model, objective: Conditional, seed: int, found: tuple[Result, OtherModes] | None
) -> Descent:
    run, others = found or search(model, objective, seed)
    if model.curve is not None:
        return _end_of_curve(model, model.curve, objective, run, others)
    unidentified = None
    if np.isfinite(run.x).all():
        unidentified = find_unidentified(model, objective, run.x, run.converged)
    if unidentified is not None and unidentified.beyond is not None:
        run = descend(model, objective, unidentified.beyond)
        finite = _without_separated_rows(model, objective, run.x)
        return Descent(objective, run, unidentified, others, finite=finite)
    return Descent(objective, run, unidentified, others)


def _without_separated_rows(
    model: Model, objective: Conditional, z: FloatArray
) -> FloatArray | None:
    """Past a thin gap z is huge, and the finite coefficients are differences of its entries.

    They keep their digits if they are found afresh, from the rows that still pull on them.
    """
    cost = objective.cost
    if not isinstance(cost, RowCost) or cost.predictor.family.outputs > 1:
        return None
    margins = Margins(cost.predictor, z, objective.prior.flat, doubt=EPS)
    rest = replace(objective, cost=replace(cost, rows=cost.rows.map(margins.without_certain)))
    run = descend(model, rest, objective.start)
    return rest.uncentre(run.x) if run.converged and model.is_log_concave else None


def _end_of_curve(
    model: Model, curve: Curve, objective: Conditional, run: Result, others: OtherModes
) -> Descent:
    """A curve can run away, or end in a level valley or on a plateau."""
    own, limits = CurveObjective.of(objective), None
    runaway = find_limits(own, run) if model.function.n[0] else None
    if runaway is not None:
        limits, far = runaway
        run = replace(run, x=far, cost=objective.total(far), status="converged")
    unidentified = find_unidentified(model, objective, run.x, run.converged)
    plateau = find_plateau(curve, own, run) if unidentified is None else None
    if plateau is not None:
        unidentified = Identifiability("no_unique_mode", plateau)
    return Descent(objective, run, unidentified, others, limits)


def _by_solver(
    task: Task, solver: Solver, auxiliary: FloatArray, best: Descent | None
) -> tuple[Conditional, Result]:
    """With a fixed learning rate it is the textbook's descent: uncentred, from zero or `start=`."""
    model = task.model
    objective = model.conditional(auxiliary, centred=solver.scales)
    descend_from = partial(descend, model, objective, solver=solver, seed=task.seed)
    is_textbook = not solver.scales and model.is_log_concave
    usual = objective.cost.start if is_textbook else objective.start
    users = users_coefficients(model, objective)
    if users is None:
        run = descend_from(usual)
    elif solver.scales and solver.max_iter is None:
        run = descend_from_users(objective, users, usual, descend_from)
    else:  # the user has asked for just these steps
        run = descend_from(users)
    if best is None or model.is_log_concave or not run.converged:
        return objective, run
    start = objective.cost.coordinates.centre(best.coefficients)
    if is_beyond_ridge(partial(totals, objective), run.x, start, SAME_COST * objective.unit):
        return objective, descend_from(start)  # it found another mode
    is_higher = run.cost > best.run.cost + SAME_COST * objective.unit
    return objective, descend_from(start) if is_higher else run
