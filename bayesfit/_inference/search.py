"""Descending a regression's cost: once if it is convex, and otherwise from several starts."""

from dataclasses import replace

import numpy as np

from bayesfit._functions.base import Regression
from bayesfit._inference.identifiability import surely_finite
from bayesfit._inference.kinks import is_kinked, minimize_kinked
from bayesfit._inference.objective import Penalised
from bayesfit._numeric import Array, norm
from bayesfit.optimize import Newton, Result, Solver, minimize


def descend(
    objective: Penalised, start: Array, solver: Solver | None = None, seed: int | None = 0
) -> Result:
    solver = solver or Newton()
    if is_kinked(objective) and solver.scales:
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
    function: Regression,
    objective: Penalised,
    convex: bool,
    seed: int | None,
    start: Array | None = None,
) -> tuple[Result, bool]:
    """The best of several descents, and whether another reached the same height elsewhere."""
    runs = [descend(objective, objective.start if start is None else start)]
    if convex:
        return runs[0], False
    rng, centre = np.random.default_rng(seed), objective.start
    loose = replace(objective, prior_weight=1e-6 * objective.prior_weight)
    data = descend(loose, objective.cost.start, Newton(max_iter=30)).x
    data = data if np.isfinite(data).all() else centre
    # A heavy-tailed prior gives each coefficient a mode near the prior and one near the data.
    starts = [
        data,
        centre,
        *(np.where(rng.random(len(data)) < 0.5, data, centre) for _ in range(4 * (len(data) > 1))),
    ]
    if not function.convex:
        starts += list(objective.cost.start * np.exp(rng.standard_normal((8, len(data)))))
    starts += _along_prior(objective, runs[0].x)

    def better(run: Result) -> float:
        return (
            (run.cost if run.converged else run.cost + 1e-3 * objective.unit)
            if np.isfinite(run.cost)
            else np.inf
        )

    runs += [descend(objective, start) for start in starts]
    best = runs[0]
    for flip in [None, *range(len(data) if 1 < len(data) <= 50 and objective.prior.terms else 0)]:
        if flip is not None:
            other = data if abs(best.x - centre)[flip] < abs(best.x - data)[flip] else centre
            runs.append(descend(objective, np.where(np.arange(len(data)) == flip, other, best.x)))
        lowest = min(runs, key=better)
        best = lowest if better(lowest) < better(best) - 1e-11 * objective.unit else best
    scale = np.sqrt(objective.curvature(best.x) / objective.unit)
    rivals = [
        run for run in runs if run.converged and abs(run.cost - best.cost) <= 1e-13 * objective.unit
    ]
    apart = any(norm((run.x - best.x) * scale) > 1e-2 for run in rivals)
    return best, apart and function.convex and surely_finite(function, objective)


def _along_prior(objective: Penalised, z: Array) -> list[Array]:
    """For a prior of unknown shape on one coefficient, the best of its own quantiles."""
    if len(z) > 1 or not objective.prior.terms:
        return []
    points = objective.cost.coordinates.centre(
        objective.prior.terms[0].distribution.quantile(
            np.linspace(0.002, 0.998, 250)[:, None, None]
        )[:, 0]
    )
    return [points[np.argmin(np.nan_to_num(objective.gradients(points)[0], nan=np.inf))]]
