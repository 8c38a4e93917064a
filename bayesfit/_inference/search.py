"""Descending a regression's cost: once if it is convex, and otherwise from several starts."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from bayesfit._inference.curves.descent import descend_curve
from bayesfit._inference.curves.objective import CurveObjective
from bayesfit._inference.curves.search import FIRST_TRIALS, CurveSearch
from bayesfit._inference.kinks import minimize_kinked
from bayesfit._inference.modes import OtherModes, other_modes, totals
from bayesfit._inference.starts import best_apart, prior_draws, users_coefficients
from bayesfit._model.conditional import Conditional
from bayesfit._model.model import Model
from bayesfit._numeric import FloatArray
from bayesfit.optimize import Newton, Result, Solver, minimize

LOOSE = 1e-6
"""The prior's weight in the descent that finds where the data alone would be."""
LOOSE_STEPS = 30
"""That descent's most steps. It is only a start, and under separation it never ends."""
MIXED_STARTS = 4
"""Each takes some coefficients from the data's mode and the rest from the prior's."""
SCATTERED_STARTS = 8
"""For a likelihood with several peaks: its own start, with each entry scaled at random."""
MOST_EXCHANGED = 500
"""With more coefficients, inverting the Hessian costs more than the rest of the search."""
COLLINEAR = 2.0
"""A variance inflation factor, at which the other columns explain half of this one."""
LEAST_EFFECT = 3.0
"""In standard errors. A smaller effect has no valley between it and the prior's centre."""
JITTER = 1e-8
"""Added to a matrix of correlations, so that equal columns leave it an inverse."""
MOST_FLIPPED = 50
"""With more coefficients, moving each in turn to its other mode takes too many descents."""
DRAWS = 250
"""From the prior. Their values together cost about as much as a descent or two."""
DRAWN_STARTS = 2
"""The best of those draws, from which descents are made."""
MOST_DRAWN = 10
"""With more coefficients, no draw from the prior comes near a mode in them all."""
UNCONVERGED = 1e-3
"""By how much a descent that did not converge must be lower, to be preferred to one that did."""
LOWER = 1e-11
"""A cost that is lower by less is the same mode again. Like the one above, it is in units."""


def descend(
    model: Model,
    objective: Conditional,
    start: FloatArray,
    solver: Solver | None = None,
    seed: int = 0,
) -> Result:
    """One descent, by default by Newton's method, or for a curve by Levenberg and Marquardt's."""
    if solver is None and model.curve is not None:
        return descend_curve(CurveObjective.of(objective), start)
    solver = solver or Newton()
    function = model.generalised
    if function is not None and function.family.hinges and solver.scales:
        return minimize_kinked(objective, start, solver, seed)
    return minimize(
        objective,
        start,
        penalty=objective.penalty,
        solver=solver,
        seed=seed,
        report=objective.uncentre,
    )


def search(
    model: Model, objective: Conditional, seed: int, start: FloatArray | None = None
) -> tuple[Result, OtherModes]:
    """The best of several descents, and the other modes at which some ended.

    The first is from `start`, or else from the user's, or else from the objective's own.
    """
    if model.curve is not None:
        return _search_curve(model, objective, np.random.default_rng(seed), start)
    descend_from = partial(descend, model, objective)
    users = users_coefficients(model, objective) if start is None else None
    if users is not None:
        first = descend_from_users(objective, users, objective.start, descend_from)
    else:
        first = descend_from(objective.start if start is None else start)
    if model.is_log_concave:
        return first, OtherModes()

    of_prior, of_data = objective.start, where_data_is(model, objective)
    starts = _starts(model, objective, of_prior, of_data, np.random.default_rng(seed))
    if start is None and users is None:
        starts = [own for own in starts if not np.array_equal(own, of_prior)]
    runs = [first, *map(descend_from, starts)]
    best = _best(objective, first, runs)
    for j in _flippable(objective):
        runs.append(descend_from(_flipped(best.x, j, of_prior, of_data)))
        best = _best(objective, best, runs)
    runs += map(descend_from, _exchanges(objective, best.x, of_prior))
    best = _best(objective, best, runs)
    ends = [run.x for run in sorted(runs, key=lambda run: run.cost) if run.converged]
    tolerance = LOWER * objective.unit
    return best, other_modes(partial(totals, objective), best.x, ends, first.x, tolerance)


def descend_from_users(
    objective: Conditional,
    users: FloatArray,
    usual: FloatArray,
    descend_from: Callable[[FloatArray], Result],
) -> Result:
    """From the user's start, or from the usual one if the user's was so far off as to do harm.

    From far away a cost can overflow, or round-off can hide the slope that is left.
    """
    run = descend_from(users)
    if run.status in ("stopped", "early_stopped"):
        return run
    at_users, at_usual = totals(objective, np.array([users, usual]))
    if run.converged and at_users <= at_usual:
        return run
    again = descend_from(usual)
    is_as_good = run.converged and run.cost <= again.cost + LOWER * objective.unit
    return run if is_as_good or not again.converged else again


def _search_curve(
    model: Model, objective: Conditional, rng: np.random.Generator, start: FloatArray | None
) -> tuple[Result, OtherModes]:
    """The starts are the user's, the MLE, the prior's centre and the best of a screen."""
    found = CurveSearch(CurveObjective.of(objective))
    found.descend_from(objective.cost.start if start is None else start)
    found.screen(rng)
    prior = objective.prior
    if prior.terms:
        of_data = where_data_is(model, objective, found.best.x)
        of_prior = np.where(prior.improper, of_data, prior.centre()[0])
        found.descend_from(of_data)
        found.descend_from(of_prior)
        for j in () if prior.is_log_concave else _flippable(objective):
            found.descend_from(_flipped(found.best.x, j, of_prior, of_data))
    return found.finish()


def where_data_is(
    model: Model, objective: Conditional, start: FloatArray | None = None
) -> FloatArray:
    """About the MLE, but within the prior's bounds, and finite even where there is none."""
    start = objective.cost.start if start is None else start
    loose = replace(objective, prior_weight=LOOSE * objective.prior_weight)
    if model.curve is not None:
        z = descend_curve(CurveObjective.of(loose), start, most_trials=FIRST_TRIALS).x
    else:
        z = descend(model, loose, start, Newton(max_iter=LOOSE_STEPS)).x
    return z if np.isfinite(z).all() else objective.start


def _starts(
    model: Model,
    objective: Conditional,
    of_prior: FloatArray,
    of_data: FloatArray,
    rng: np.random.Generator,
) -> list[FloatArray]:
    """A heavy-tailed prior gives each coefficient a mode near the prior and one near the data."""
    size = len(of_data)
    starts = [of_data, of_prior]
    if size > 1:
        starts += list(np.where(rng.random((MIXED_STARTS, size)) < 0.5, of_data, of_prior))
    if not model.function.is_log_concave:
        starts += list(objective.cost.start * np.exp(rng.standard_normal((SCATTERED_STARTS, size))))
    if not objective.prior.improper.all() and size <= MOST_DRAWN:
        coordinates = objective.cost.coordinates
        draws = prior_draws(objective.prior, coordinates.uncentre(of_data), rng, DRAWS)
        points = np.where(objective.prior.uncovered, of_data, coordinates.centre(draws))
        starts += list(points[best_apart(points, totals(objective, points), DRAWN_STARTS)])
    return list({own.tobytes(): own for own in starts}.values())


def _flippable(objective: Conditional) -> list[int]:
    """The coefficients that are moved, each in turn, to where their other mode would be."""
    prior = objective.prior
    return np.flatnonzero(~prior.uncovered).tolist() if 1 < prior.size <= MOST_FLIPPED else []


def _flipped(z: FloatArray, j: int, of_prior: FloatArray, of_data: FloatArray) -> FloatArray:
    is_at_prior = abs(z[j] - of_prior[j]) < abs(z[j] - of_data[j])
    flipped = z.copy()
    flipped[j] = of_data[j] if is_at_prior else of_prior[j]
    return flipped


def _exchanges(objective: Conditional, z: FloatArray, of_prior: FloatArray) -> list[FloatArray]:
    """Starts at which one coefficient has handed its effect over to those collinear with it.

    With H the data's Hessian, the others' least-squares change is in proportion to that
    coefficient's column of H^-1, and its own variance inflation factor is H_jj (H^-1)_jj.
    """
    has_prior = ~objective.prior.uncovered
    if has_prior.sum() < 2 or len(z) > MOST_EXCHANGED or not np.isfinite(z).all():
        return []
    hessian = objective.without_prior().hessian(z)
    scale = np.sqrt(np.diagonal(hessian))
    scale = np.where(scale > 0, scale, 1)
    correlations = np.nan_to_num(hessian / scale / scale[:, None])
    inverse = np.linalg.inv(correlations + JITTER * np.eye(len(z)))
    inflation = np.diagonal(inverse)
    effects = abs(z - of_prior) * scale / np.sqrt(objective.weight)  # in standard errors
    movable = np.flatnonzero(has_prior & (inflation > COLLINEAR) & (effects > LEAST_EFFECT))
    strongest = movable[np.argsort(-effects[movable], kind="stable")][:MOST_FLIPPED]
    steps = inverse[strongest] / inflation[strongest, None] * scale[strongest, None] / scale
    starts = z - (z - of_prior)[strongest, None] * steps
    return [
        start if objective.penalty is None else objective.penalty.prox(start, 0.0)
        for start in starts
    ]


def _best(objective: Conditional, so_far: Result, runs: list[Result]) -> Result:
    """The lowest of the runs, if that is plainly lower than the best so far."""

    def merit(run: Result) -> float:
        if not np.isfinite(run.cost):
            return np.inf
        return run.cost if run.converged else run.cost + UNCONVERGED * objective.unit

    lowest = min(runs, key=merit)
    return lowest if merit(lowest) < merit(so_far) - LOWER * objective.unit else so_far
