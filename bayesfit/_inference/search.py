"""Descending a regression's cost: once if it is convex, and otherwise from several starts."""

from dataclasses import replace
from functools import partial

import numpy as np

from bayesfit._inference.identifiability import surely_finite
from bayesfit._inference.kinks import minimize_kinked
from bayesfit._model.conditional import Conditional
from bayesfit._model.model import Model
from bayesfit._numeric import FloatArray, norm
from bayesfit.optimize import Newton, Result, Solver, minimize

LOOSE = 1e-6
"""The prior's weight in the descent that finds where the data alone would be."""
LOOSE_STEPS = 30
"""That descent's most steps. It is only a start, and under separation it never ends."""
MIXED_STARTS = 4
"""Each takes some coefficients from the data's mode and the rest from the prior's."""
SCATTERED_STARTS = 8
"""For a likelihood with several peaks: its own start, with each entry scaled at random."""
MOST_FLIPPED = 50
"""With more coefficients, moving each in turn to its other mode takes too many descents."""
PRIOR_LEVELS = np.linspace(0.002, 0.998, 250)
"""The quantiles of a lone coefficient's prior among which the best is one more start."""
UNCONVERGED = 1e-3
"""By how much a descent that did not converge must be lower, to be preferred to one that did."""
LOWER = 1e-11
"""A cost that is lower by less is the same mode again. Like the two around it, it is in units."""
EQUAL = 1e-13
"""Two modes whose costs are this close are equally high, to round-off."""
APART = 1e-2
"""The distance, in units of the cost's curvature, at which two modes are different ones."""


def descend(
    model: Model,
    objective: Conditional,
    start: FloatArray,
    solver: Solver | None = None,
    seed: int = 0,
) -> Result:
    """One descent, by default by Newton's method."""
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
) -> tuple[Result, bool]:
    """The best of several descents, and whether another reached the same height elsewhere.

    A heavy-tailed prior gives each coefficient a mode near the prior and one near the data, so the
    starts mix those two.
    """
    descend_from = partial(descend, model, objective)
    runs = [descend_from(objective.start if start is None else start)]
    if model.is_log_concave:
        return runs[0], False
    of_prior, of_data = objective.start, _where_data_is(model, objective)
    starts = _starts(model, objective, of_prior, of_data, np.random.default_rng(seed))
    runs += map(descend_from, starts)
    best = _best(objective, runs[0], runs)
    if objective.prior.terms and 1 < len(of_data) <= MOST_FLIPPED:
        for j in range(len(of_data)):
            is_at_prior = abs(best.x[j] - of_prior[j]) < abs(best.x[j] - of_data[j])
            flipped = best.x.copy()
            flipped[j] = of_data[j] if is_at_prior else of_prior[j]
            runs.append(descend_from(flipped))
            best = _best(objective, best, runs)
    # A curve whose parameters can swap has twins by its nature, and any one of them serves.
    twins_matter = model.function.is_log_concave and surely_finite(model, objective)
    return best, twins_matter and _has_twin(objective, best, runs)


def _where_data_is(model: Model, objective: Conditional) -> FloatArray:
    loose = replace(objective, prior_weight=LOOSE * objective.prior_weight)
    z = descend(model, loose, objective.cost.start, Newton(max_iter=LOOSE_STEPS)).x
    return z if np.isfinite(z).all() else objective.start


def _starts(
    model: Model,
    objective: Conditional,
    of_prior: FloatArray,
    of_data: FloatArray,
    rng: np.random.Generator,
) -> list[FloatArray]:
    size = len(of_data)
    starts = [of_data, of_prior]
    if size > 1:
        starts += list(np.where(rng.random((MIXED_STARTS, size)) < 0.5, of_data, of_prior))
    if not model.function.is_log_concave:
        starts += list(objective.cost.start * np.exp(rng.standard_normal((SCATTERED_STARTS, size))))
    if size == 1 and objective.prior.terms:
        quantiles = objective.prior.distributions[0].quantile(PRIOR_LEVELS[:, None, None])
        points = objective.cost.coordinates.centre(quantiles[:, 0])
        starts.append(points[np.nan_to_num(objective.values(points), nan=np.inf).argmin()])
    return starts


def _best(objective: Conditional, so_far: Result, runs: list[Result]) -> Result:
    """The lowest of the runs, if that is plainly lower than the best so far."""

    def merit(run: Result) -> float:
        if not np.isfinite(run.cost):
            return np.inf
        return run.cost if run.converged else run.cost + UNCONVERGED * objective.unit

    lowest = min(runs, key=merit)
    return lowest if merit(lowest) < merit(so_far) - LOWER * objective.unit else so_far


def _has_twin(objective: Conditional, best: Result, runs: list[Result]) -> bool:
    scale = np.sqrt(objective.curvature(best.x) / objective.unit)
    return any(
        run.converged
        and abs(run.cost - best.cost) <= EQUAL * objective.unit
        and norm((run.x - best.x) * scale) > APART
        for run in runs
    )
