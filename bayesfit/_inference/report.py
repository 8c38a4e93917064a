"""The end of a descent as an estimate, with its flags and standard errors."""

from dataclasses import replace

import numpy as np

from bayesfit._errors import listing
from bayesfit._functions.base import Regression
from bayesfit._functions.linear import MOST_DENSE_COLUMNS
from bayesfit._functions.links import OfLoss
from bayesfit._functions.results import Diagnostic, Estimate, Flag
from bayesfit._inference.identifiability import Identifiability
from bayesfit._inference.noise import noise_counts
from bayesfit._inference.objective import Penalised
from bayesfit._numeric import Array, norm
from bayesfit.optimize import Result

MESSAGES = {
    "separation": "The outcomes are separated, so {names} can grow without bound and the fit "
    "only improves.",
    "rank_deficient": "The data does not identify {names}: columns are collinear, or outnumber "
    "the rows.",
    "no_unique_mode": "Many values of {names} fit equally well. A Gaussian or ElasticNet prior "
    "on all of them singles one out.",
    "no_data": "There is no data to estimate {names} from.",
}
_STATUS = {
    "diverged": "{method} diverged, so there is no estimate. Lower learning_rate, or leave it out.",
    "max_iter": "{method} had not converged after {n_iter} iterations (optimality "
    "{optimality:.2g}). Raise max_iter, or use the default solver.",
    "stalled": "{method} could not lower the cost any further, but had not converged "
    "(optimality {optimality:.2g}).",
    "stopped": "The callback stopped {method} after {n_iter} iterations.",
    "early_stopped": "{method} stopped on its validation loss, short of the optimum.",
}


def status_flags(run: Result) -> tuple[Flag, ...]:
    if run.converged:
        return ()
    message = _STATUS[run.status].format(**vars(run))
    return (Flag(run.status, message, warn="stopped" not in run.status),)


def report(
    function: Regression,
    objective: Penalised,
    run: Result,
    unidentified: Identifiability | None,
    local: bool,
) -> Estimate:
    prior, solution = objective.prior, objective.uncentre(run.x)[None]
    value, flags = solution.copy(), status_flags(run)
    if unidentified:
        unknown = unidentified.space.unknown(value.shape)
        direction = (
            np.zeros(prior.size) if unidentified.direction is None else unidentified.direction
        )
        value[unknown] = (np.inf * np.sign(direction))[unknown[0]]
        code = unidentified.code if function.n[0] else "no_data"
        names = listing(name for name, lost in zip(function.names, unknown[0]) if lost)
        lost = np.flatnonzero(unknown[0]) if code in ("separation", "rank_deficient") else None
        flags += (Flag(code, MESSAGES[code].format(names=names), None, True, lost),)
    if local:
        flags += (
            Flag(
                "local_mode",
                "The posterior may have several modes. This is the best from several starts, "
                "but it may be local.",
            ),
        )
    if function.noisy:
        smooth = (
            objective.value(run.x) / objective.data_weight
            if prior.noise.shared
            else objective.cost.evaluate(run.x)[0]
        )
        variance = np.full((1, 1), 2 * (smooth + prior.noise.scale) / noise_counts(function, prior))
        if function.n[0] and prior.noise.scale == 0 and smooth <= 1e-20 * objective.cost.unit:
            variance[:] = 0
            flags += (
                Flag("exact_fit", "The model fits y exactly, so the noise variance is zero."),
            )
        value, solution = np.hstack([value, variance]), np.hstack([solution, variance])
    diagnostic = Diagnostic.of(replace(run, names=function.coefficients), local)
    spaces = (unidentified.space,) if unidentified and unidentified.code != "separation" else ()
    se = (
        np.nan
        if prior.terms or prior.jeffreys
        else _standard_errors(function, objective, run.x, unidentified, value)
    )
    return Estimate(value, se, flags, diagnostic, solution, spaces)


def _standard_errors(
    function: Regression,
    objective: Penalised,
    z: Array,
    unidentified: Identifiability | None,
    value: Array,
) -> Array:
    """From the inverse of the observed information, for the coefficients that have an MLE."""
    if (
        isinstance(getattr(function, "family", None), OfLoss)
        or len(z) > MOST_DENSE_COLUMNS
        or not np.isfinite(z).all()
    ):
        return np.nan
    cost, n = objective.cost, function.n[0]
    scale = np.sqrt(np.where(cost.curvature() > 0, cost.curvature(), 1))
    constraint_rows = objective.constraint.constraint_rows(cost) / scale
    values, vectors = np.linalg.eigh(
        np.nan_to_num(
            cost.hessian(z) / scale / scale[:, None] + constraint_rows.T @ constraint_rows
        )
    )
    lost = len(z) - unidentified.space.rank[0] if unidentified else 0
    steps = (vectors[:, lost:] / np.sqrt(values[lost:])).T / scale
    se = (
        norm(objective.constraint.fix(cost.coordinates.uncentre_steps(steps)), axis=0)
        if lost < len(z)
        else np.nan * z
    )
    if function.noisy:
        variance = value[0, -1]
        se = np.append(
            se * np.sqrt(variance * n / np.maximum(n - len(z) + lost, 0)), variance * np.sqrt(2 / n)
        )
    return np.where(np.isfinite(value), se * (function.sd or 1), np.nan)
