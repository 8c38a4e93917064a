"""The mode of any model, by climbing its log density in unbounded coordinates.

The density has no Jacobian here, so that the mode is the same as in the parameters themselves.
"""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from bayesfit._errors import ModelError
from bayesfit._functions.results import Diagnostic, Estimate
from bayesfit._inference import edges
from bayesfit._inference.climb import InWidths, Maximum, Surface, climb, merit
from bayesfit._inference.edge_probes import reaches_at
from bayesfit._inference.irregular import UNBOUNDED, at_pole, with_note_on_pole, with_notes_on_peak
from bayesfit._inference.maxima import error_steps_at, limits_of, surface_of
from bayesfit._inference.modes import (
    DIP,
    Costs,
    OtherModes,
    is_beyond_ridge,
    is_natural_twin,
    nearest,
    other_modes,
    with_other_modes,
)
from bayesfit._inference.report import status_flags
from bayesfit._inference.smoothness import with_flat_top
from bayesfit._inference.starts import best_apart, mirror_images, prior_draws, users_point
from bayesfit._inference.task import Task
from bayesfit._model.model import Model
from bayesfit._numeric import FloatArray
from bayesfit.optimize import Result, Solver, minimize

SCREEN_WORK = 1e8
"""The arithmetic that a screen of starts may take, which is some 10 ms."""
SCREENED = (64, 2048)
"""The fewest and the most points in it."""
SCREENED_CLIMBS = 6
"""Its best points in different places, from which those that lead somewhere new are climbed."""
MOST_POLES = 3
"""Once so many climbs have ended at a pole, which is slow to reach, no more of those are tried."""
MIRROR_WORK = 1e10
"""The same for a mode's mirror images. With many rows, those of the simplest kinds are tried."""
SCATTER = 1.0
"""The sd of a guess, in the log of a parameter that the prior leaves flat."""
FAR_ORIGIN = 1000.0
"""In one row's spreads. A parameter that is further from zero is a location, such as a date, and
its guesses are scattered by that spread and not by its size.
"""
PATH_POINTS = 200
"""At which the way from a start to the mode is checked to be uphill."""
CURVATURE_POINTS = 5
"""At which the curvature on that way is measured. That of a logit can be greatest in between."""
TOLERANCE = 1e-9
"""For a user's solver that has no `tol`. Its own default is meant for noisy gradients."""
ARRIVED = 1e-5
"""In widths. At that tolerance a solver ends this close to the mode."""


def mode(task: Task) -> Estimate:
    if task.solver is not None:
        return _by_solver(task, task.solver)
    model = task.model
    best, others = _maxima(model, task.seed, jacobian=False)
    if best.is_pole:
        return at_pole(model, best)
    if not model.function.is_tested:
        best = with_flat_top(_surface(model, jacobian=False), best)
    theta, flags = limits_of(model, best.z, best)
    estimate = Estimate(
        theta[None],
        flags=flags,
        diagnostic=Diagnostic.of(best.run, may_be_local=not _has_one_mode(model)),
        solution=model.transform.constrain(best.z)[None],
    )
    if model.joint.is_flat:
        held = replace(best, limits=np.where(best.is_on_edge, np.inf, best.limits))
        estimate = estimate.with_steps(error_steps_at(model, best.z, held))
    estimate = with_notes_on_peak(model, estimate, best)
    if others.unbounded is not None:
        estimate = with_note_on_pole(model, estimate, others.unbounded)
    points = [model.transform.constrain(other.z) for other in others.maxima]
    return with_other_modes(model, estimate, OtherModes(points, others.first))


def _has_one_mode(model: Model) -> bool:
    return model.function.is_log_concave and model.joint.is_log_concave


def _surface(model: Model, jacobian: bool) -> Surface:
    log_density = partial(model.log_density, jacobian=jacobian)
    return surface_of(model, lambda z: log_density)


def _possible_starts(model: Model) -> FloatArray:
    """The user's, if there is one, and then the model's own."""
    users = users_point(model)
    starts = model.starts() if users is None else np.vstack([users, model.starts()])
    possible = starts[np.isfinite(model.log_density(starts))]
    if not len(possible):
        raise ModelError(
            f"The log density of {model.likelihood!r} is not finite at any start of the search. "
            "Either some row is impossible, or the prior rules out all that the rows allow, or "
            "the parameters need a start=."
        )
    return possible


def first_maximum(model: Model) -> Maximum:
    """A peak of the coordinates' density, from the best start, the user's, or a higher draw."""
    surface = _surface(model, jacobian=True)
    starts = _possible_starts(model)[: 2 if model.start else 1]
    best = max((_climb_near_peak(model, surface, z) for z in starts), key=merit)
    if model.function.is_log_concave or model.joint.improper.all():
        return best
    draws = _draws(model, best.z, np.random.default_rng(0))
    heights = model.log_density(draws)
    if heights.max() > merit(best) + DIP:
        return _climb_near_peak(model, surface, draws[heights.argmax()])
    return best


def _climb_near_peak(model: Model, surface: Surface, start: FloatArray) -> Maximum:
    """A posterior needs only a place to set out from, so an edge or a flat top is left as it is."""
    maximum = climb(surface, start)
    if model.function.is_tested or not maximum.run.converged:
        return maximum
    if with_flat_top(surface, maximum).is_smooth and not edges.is_unfinished(surface, maximum):
        return maximum
    return replace(maximum, limits=maximum.z, is_at_cliff=True)


def widths_beside_edge(model: Model, z: FloatArray) -> FloatArray:
    """`Model.widths`, but measured on the open side for a coordinate that an edge cuts short."""
    widths = model.widths(z)
    if model.function.is_tested:
        return widths
    surface = _surface(model, jacobian=True)
    steps = edges.NEAR_EDGE * np.diag(widths) + np.diag(np.spacing(abs(z)))
    is_cut = ~np.isfinite(model.log_density(z - steps) + model.log_density(z + steps))
    if not is_cut.any():
        return widths
    return np.where(is_cut, reaches_at(surface, z, widths), widths)


class _Others(NamedTuple):
    maxima: list[Maximum]
    first: int | None = None
    """As in `OtherModes`."""
    unbounded: Maximum | None = None
    """Where a climb found that a user's density rises above the mode, and without bound."""


def _maxima(model: Model, seed: int, *, jacobian: bool) -> tuple[Maximum, _Others]:
    surface = _surface(model, jacobian)

    def costs(points: FloatArray) -> FloatArray:
        return -model.log_density(points, jacobian=jacobian)

    def climb_from(z: FloatArray) -> None:
        is_users = not model.function.is_tested
        maximum = climb(surface, z, until_stalled=is_users)
        if is_users and edges.is_unfinished(surface, maximum):
            # Finishing is slow, and a climb below a finished peak seldom leads elsewhere.
            peaks = (own for own in finished if not _has_no_top(own) and _is_irregular(own))
            if any(own.log_density > maximum.log_density - DIP for own in peaks):
                return
            maximum = edges.finish(surface, z, maximum)
            finished.append(maximum)
        found.append(maximum)

    def climb_if_new(z: FloatArray) -> None:
        cost = costs(z[None])[0]
        known = (own for own in found if _is_mode(own) and -own.log_density <= cost + DIP)
        if np.isfinite(cost) and all(is_beyond_ridge(costs, z, own.z, DIP) for own in known):
            climb_from(z)

    found: list[Maximum] = []
    finished: list[Maximum] = []
    starts = _possible_starts(model)
    for z in starts:
        climb_from(z)
    best = max(_candidates(model, found), key=merit)
    if not _has_one_mode(model) and not best.is_unbounded and model.function.n[0]:
        centre = starts[0] if best.is_pole else best.z
        for z in _screened_starts(model, costs, centre, np.random.default_rng(seed)):
            if sum(own.is_pole for own in found) < MOST_POLES:
                climb_if_new(z)
        best = max(_candidates(model, found), key=merit)
        if not model.function.is_tested and _is_mode(best) and not _is_irregular(best):
            found += edges.beside_mode(surface, best)
        for z in _images(model, max(_candidates(model, found), key=merit)):
            climb_if_new(z)
        best = _nearest_twin(model, _candidates(model, found), starts[0])
    if not _is_mode(best):
        return best, _Others([])
    modes = sorted(filter(_is_mode, found), key=merit, reverse=True)
    others = other_modes(costs, best.z, [own.z for own in modes], found[0].z, DIP)
    maxima = [next(own for own in modes if own.z is z) for z in others.points]
    higher = (own for own in found if _has_no_top(own) and own.log_density > best.log_density)
    unbounded = next(higher, None)
    return best, _Others(maxima, others.first, unbounded)


def _candidates(model: Model, found: list[Maximum]) -> list[Maximum]:
    """Where a user's density has no upper bound, its best mode serves, if it has any.

    That is the usual estimate for a mixture, or for a Gamma or Weibull with an unknown loc.
    """
    unbounded = [own for own in found if _has_no_top(own)]
    if model.function.is_tested or not unbounded:
        return found
    return [own for own in found if _is_mode(own)] or unbounded


def _is_irregular(maximum: Maximum) -> bool:
    return bool(np.any(maximum.is_on_edge)) or not (maximum.is_smooth and maximum.run.converged)


def _has_no_top(maximum: Maximum) -> bool:
    return maximum.is_pole or maximum.is_unbounded


def _is_mode(maximum: Maximum) -> bool:
    return maximum.run.converged and bool(maximum.is_inside.all()) and not maximum.is_pole


def _screened_starts(
    model: Model, costs: Costs, z: FloatArray, rng: np.random.Generator
) -> FloatArray:
    """The best of draws from the prior and of guesses scattered about the mode z, and the MLE."""
    transform = model.transform
    count = _affordable(model)
    noise = SCATTER * rng.standard_normal((count, len(z)))
    points = np.where(transform.has_units, z * np.exp(noise), z + noise)
    spreads = widths_beside_edge(model, z) * np.sqrt(model.function.n[0])
    has_far_origin = transform.has_units & (abs(z) > FAR_ORIGIN * spreads)
    points = np.where(has_far_origin, z + spreads * noise, points)
    if not model.joint.terms:
        return points[best_apart(points, costs(points), SCREENED_CLIMBS)]
    points = np.vstack([points[: count // 2], _draws(model, z, rng)])
    flat = model.without_prior()
    mle = climb(_surface(flat, jacobian=False), _possible_starts(flat)[0]).z
    screened = points[best_apart(points, costs(points), SCREENED_CLIMBS)]
    return np.vstack([transform.unconstrain(flat.transform.constrain(mle)), screened])


def _affordable(model: Model) -> int:
    return int(np.clip(SCREEN_WORK / model.function.work, *SCREENED))


def _draws(model: Model, z: FloatArray, rng: np.random.Generator) -> FloatArray:
    """From the prior, in coordinates. Where it is improper they stay at z."""
    theta = model.transform.constrain(z)
    return model.transform.unconstrain(prior_draws(model.joint, theta, rng, _affordable(model)))


def _images(model: Model, maximum: Maximum) -> list[FloatArray]:
    """The points to which sign changes and exchanges take a mode, and that fit as well."""
    if not _is_mode(maximum):
        return []
    theta = model.transform.constrain(maximum.z)
    images = mirror_images(theta)[: max(len(theta), int(MIRROR_WORK / model.function.work))]
    z = model.transform.unconstrain(images)
    is_possible = np.isfinite(z).all(1)
    points = model.transform.constrain(np.vstack([maximum.z, z[is_possible]]))
    own, *heights = model.function.log_likelihood(points[:, None])[:, 0]
    return list(z[is_possible][abs(np.subtract(heights, own)) < DIP])


def _nearest_twin(model: Model, found: list[Maximum], start: FloatArray) -> Maximum:
    """The highest mode, or of its natural twins that which is nearest to the start."""
    best = max(found, key=merit)
    if not _is_mode(best):
        return best
    constrain = model.transform.constrain
    twins = [
        own
        for own in found
        if _is_mode(own) and is_natural_twin(model, constrain(best.z), constrain(own.z))
    ]
    if len(twins) < 2:
        return best
    return twins[nearest(constrain(np.array([own.z for own in twins])), constrain(start))]


def _by_solver(task: Task, solver: Solver) -> Estimate:
    """The user's solver finds the mode again. One on a bound or edge, or absent, is left as it is.

    It moves in units that make the greatest curvature 1, so that a textbook learning rate suits
    any data.
    """
    model, known = task.model, task.default_mode
    peak = model.transform.unconstrain(known.value[0])
    if not len(peak) or not np.isfinite(peak).all() or not known.is_regular:
        return known
    surface = _surface(model, jacobian=False)
    start, users = model.starts()[0], users_point(model)
    if not _is_uphill(model, start, peak):
        start = peak + surface.widths(peak) / 2
    run, theta = _descend(task, solver, surface, start if users is None else users, peak)
    if users is not None:
        # From far away a solver can fail, end at another mode, or stop short in units too fine.
        distance = abs(model.transform.unconstrain(theta) - peak) / surface.widths(peak)
        has_arrived = (distance < (ARRIVED if solver.tol is None else 1)).all()
        has_failed = solver.max_iter is None and "stopped" not in run.status
        if not has_arrived and (run.converged or has_failed):
            run, theta = _descend(task, solver, surface, start, peak)
    diagnostic = Diagnostic.of(
        replace(run, names=model.parameters.names), known.diagnostic.may_be_local
    )
    of_other_peaks = (own for own in known.flags if own.code in ("local_mode", UNBOUNDED))
    flags = (*status_flags(run), *of_other_peaks)
    return Estimate(theta[None], known.se, flags, diagnostic, local_modes=known.local_modes)


def _descend(
    task: Task, solver: Solver, surface: Surface, start: FloatArray, peak: FloatArray
) -> tuple[Result, FloatArray]:
    """The solver's run, and the parameters at its end."""
    objective = InWidths(surface, start, _unit_steps(surface, start, peak))

    def parameters(u: FloatArray) -> FloatArray:
        return task.model.transform.constrain(objective.z(u))

    run = minimize(
        objective,
        np.zeros(len(start)),
        penalty=objective.penalty() if surface.l1_weights.any() else None,
        solver=replace(solver, tol=TOLERANCE) if solver.tol is None else solver,
        seed=task.seed,
        report=parameters,
    )
    return run, parameters(run.x)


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
