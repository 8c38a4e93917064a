"""The mode of any model, by climbing its log density in unbounded coordinates.

The density has no Jacobian here, so that the mode is the same as in the parameters themselves.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from bayesfit._errors import ModelError
from bayesfit._functions.results import Diagnostic, Estimate, Flag
from bayesfit._inference.climb import InWidths, Maximum, Surface, climb
from bayesfit._inference.maxima import limits_of, standard_errors_at, surface_of
from bayesfit._inference.report import status_flags
from bayesfit._inference.task import Task
from bayesfit._model.model import Model
from bayesfit._numeric import FloatArray
from bayesfit.optimize import Solver, minimize

RIVAL = 10.0
"""A second mode that is lower by more than this, in log density, holds next to no mass."""
APART = 0.5
"""In widths. Two climbs that end closer than this have found the same mode."""
UNCONVERGED = 1e-3
"""By how much a climb that did not converge must be higher, to be preferred to one that did."""
PATH_POINTS = 200
"""At which the way from a start to the mode is checked to be uphill."""
CURVATURE_POINTS = 5
"""At which the curvature on that way is measured. That of a logit can be greatest in between."""
TOLERANCE = 1e-9
"""For a user's solver that has no `tol`. Its own default is meant for noisy gradients."""


def mode(task: Task) -> Estimate:
    if task.solver is not None:
        return _by_solver(task, task.solver)
    model = task.model
    best, *rivals = local_maxima(model, jacobian=False)
    theta, flags = limits_of(model, best.z, best)
    if rivals:
        message = "Different starts led to different modes. This is the highest of them."
        flags += (Flag("local_mode", message),)
    estimate = Estimate(
        theta[None],
        flags=flags,
        diagnostic=Diagnostic.of(best.run, may_be_local=not model.function.is_log_concave),
        solution=model.transform.constrain(best.z)[None],
    )
    if not model.joint.is_flat:
        return estimate
    return estimate.with_se(standard_errors_at(model, best.z, best))


def _surface(model: Model, jacobian: bool) -> Surface:
    log_density = partial(model.log_density, jacobian=jacobian)
    return surface_of(model, lambda z: log_density)


def _possible_starts(model: Model) -> FloatArray:
    starts = model.starts()
    possible = starts[np.isfinite(model.log_density(starts))]
    if not len(possible):
        raise ModelError(
            f"The log density of {model.likelihood!r} is not finite at any start of the search. "
            "Either some row is impossible, or the prior rules out all that the rows allow, or "
            "the parameters need a start=."
        )
    return possible


def first_maximum(model: Model) -> Maximum:
    """A peak of the coordinates' density, from the best start."""
    return climb(_surface(model, jacobian=True), _possible_starts(model)[0])


def local_maxima(model: Model, *, jacobian: bool) -> list[Maximum]:
    """The highest mode from the model's starts, and then any others that come near it."""
    surface = _surface(model, jacobian)
    found = [climb(surface, z) for z in _possible_starts(model)]
    found.sort(key=_merit, reverse=True)
    best = found[0]
    return [best, *(other for other in found[1:] if _is_rival(other, best))]


def _merit(maximum: Maximum) -> float:
    return maximum.log_density if maximum.run.converged else maximum.log_density - UNCONVERGED


def _is_rival(other: Maximum, best: Maximum) -> bool:
    if not other.run.converged or not other.is_inside.all() or not best.is_inside.all():
        return False
    is_apart = (abs(other.z - best.z) > APART * best.widths).any()
    return bool(is_apart) and other.log_density > best.log_density - RIVAL


def _by_solver(task: Task, solver: Solver) -> Estimate:
    """The user's solver finds the mode again. One that is on a bound, or absent, is left as it is.

    It moves in units that make the greatest curvature 1, so that a textbook learning rate suits
    any data.
    """
    model, known = task.model, task.default_mode
    peak = model.transform.unconstrain(known.value[0])
    if not len(peak) or not np.isfinite(peak).all():
        return known
    surface = _surface(model, jacobian=False)
    start = model.starts()[0]
    if not _is_uphill(model, start, peak):
        start = peak + surface.widths(peak) / 2
    objective = InWidths(surface, start, _unit_steps(surface, start, peak))

    def parameters(u: FloatArray) -> FloatArray:
        return model.transform.constrain(objective.z(u))

    run = minimize(
        objective,
        np.zeros(len(start)),
        penalty=objective.penalty() if surface.l1_weights.any() else None,
        solver=replace(solver, tol=TOLERANCE) if solver.tol is None else solver,
        seed=task.seed,
        report=parameters,
    )
    diagnostic = Diagnostic.of(replace(run, names=model.parameters.names))
    return Estimate(parameters(run.x)[None], known.se, status_flags(run), diagnostic)


def _unit_steps(surface: Surface, start: FloatArray, peak: FloatArray) -> FloatArray:
    """Each coordinate's unit, such that the greatest curvature from start to peak is 1."""
    widths = np.minimum(surface.widths(start), surface.widths(peak))
    origin = np.zeros(len(peak))
    way = np.linspace(start, peak, CURVATURE_POINTS)
    hessians = np.array([InWidths(surface, z, widths).hessian(origin) for z in way])
    # First each coordinate's own curvature becomes 1, and then that of the steepest direction.
    own = np.diagonal(hessians, axis1=1, axis2=2).max(axis=0)
    scale = 1 / np.sqrt(np.where(own > 0, own, 1))
    steepest = np.linalg.eigvalsh(hessians * np.outer(scale, scale)).max()
    return widths * scale / np.sqrt(max(steepest, 1))


def _is_uphill(model: Model, start: FloatArray, peak: FloatArray) -> bool:
    """Whether no valley, as before a second mode, lies on the straight way between them."""
    values = model.log_density(np.linspace(start, peak, PATH_POINTS), jacobian=False)
    round_off = TOLERANCE * (1 + abs(values[-1]))
    return bool(np.isfinite(values).all() and (np.diff(values) >= -round_off).all())
