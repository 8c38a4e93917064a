"""The mode of a regression's posterior, by descent."""

from dataclasses import dataclass, replace

import numpy as np

from bayesfit._errors import listing
from bayesfit._inference.kinks import is_kinked, minimize_kinked
from bayesfit._inference.limits import Limits, find_limits, find_ties, surely_finite
from bayesfit._inference.noise import EXACT_FIT, best_variance
from bayesfit._inference.objective import Penalised
from bayesfit._kernels.base import Regression
from bayesfit._kernels.linear import MOST_DENSE_COLUMNS, Linear
from bayesfit._kernels.links import OfLoss
from bayesfit._kernels.results import Diagnostic, Estimate, Flag
from bayesfit._numeric import Array, norm
from bayesfit.optimize import Newton, Result, Solver, minimize
from bayesfit.priors._terms import Terms

_MESSAGES = {
    "separation": "The outcomes are separated, so {names} can grow without bound and the fit "
    "only improves. A proper prior on them gives a finite answer.",
    "rank_deficient": "The data does not identify {names}: columns are collinear, or outnumber "
    "the rows. A proper prior on them, or fewer columns, gives an answer.",
    "no_unique_mode": "Many values of {names} fit equally well. A Gaussian or ElasticNet prior "
    "singles one out.",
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


def descend(
    objective: Penalised, start: Array, solver: Solver | None = None, seed: int | None = 0
) -> Result:
    solver = solver or Newton()
    if is_kinked(objective) and solver.scales:
        return minimize_kinked(objective, start, solver, seed)
    return minimize(
        objective, start, penalty=objective.penalty, solver=solver, seed=seed, report=objective.lift
    )


@dataclass(frozen=True, eq=False)
class Mode:
    """One group's mode, with the default solver's objective and end point for a sampler."""

    estimate: Estimate
    objective: Penalised | None = None
    z: Array = None

    @property
    def is_proper(self) -> bool:
        """Whether the posterior exists."""
        missing = ("separation", "rank_deficient", "no_data", "exact_fit", "too_large")
        return not any(flag.code in missing for flag in self.estimate.flags)


def _absent(kernel: Regression, flag: Flag) -> Mode:
    return Mode(
        Estimate(np.full(kernel.shape, np.nan), np.nan, (flag,), Diagnostic("none", "undefined"))
    )


def find_mode(
    kernel: Regression,
    prior: Terms,
    solver: Solver | None,
    seed: int | None,
    start: Array | None = None,
) -> Mode:
    """The default solver settles what exists, the noise and which mode; the user's then descends."""
    if len(prior.flat) > MOST_DENSE_COLUMNS and not isinstance(kernel, Linear):
        message = f"An estimate without a prior is not computed for over {MOST_DENSE_COLUMNS:,} coefficients."
        return _absent(kernel, Flag("too_large", message, warn=True))
    objective = Penalised.of(kernel, prior)
    convex = kernel.convex and prior.is_log_concave
    own_noise = kernel.noisy and bool(prior.terms) and not prior.noise.shared
    if own_noise:
        if (variance := _noise_mode(kernel, objective, convex)) is None:
            return _absent(kernel, EXACT_FIT)
        objective = objective.at_variance(variance)
    best, limits, tie = None, None, False
    if solver is None or not convex or not surely_finite(kernel, objective):
        best, tie = _search(kernel, objective, convex, seed, start)
        if np.isfinite(best.x).all():
            limits = find_limits(kernel, objective, best.x, best.converged)
    run, used = best, objective
    if solver is not None and not (limits and limits.code == "separation") and kernel.n[0] > 0:
        used = replace(
            Penalised.of(kernel, prior, solver.scales), prior_weight=objective.prior_weight
        )
        run = descend(
            used, used.start if solver.scales or not convex else used.cost.start, solver, seed
        )
        if best and not convex and run.converged and run.cost > best.cost + 1e-9 * used.unit:
            run = descend(used, used.cost.coordinates.lower(objective.lift(best.x)), solver, seed)
    run = run or descend(objective, objective.start)
    if limits is None and run.converged:
        limits = find_ties(kernel, used, run.x)
    if limits and limits.code == "separation" and run.optimality < 1e-5:
        run = replace(run, status="converged")
    estimate = _report(
        kernel,
        replace(used, gauge=limits.gauge) if limits and limits.gauge else used,
        run,
        limits,
        not convex,
    )
    if tie or _is_level(kernel, used, run):
        message = _MESSAGES["no_unique_mode"].format(names=listing(kernel.coefficients))
        flags = (*estimate.flags, Flag("no_unique_mode", message, warn=True))
        estimate = replace(
            estimate,
            value=np.nan * estimate.value,
            flags=flags,
            solution=None if tie else estimate.best,
        )
    return Mode(estimate, objective, (best or run).x if used is objective or best else None)


def _search(
    kernel: Regression,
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
    if not kernel.convex:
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
    return best, apart and kernel.convex and surely_finite(kernel, objective)


def _along_prior(objective: Penalised, z: Array) -> list[Array]:
    """For a prior of unknown shape on one coefficient, the best of its own quantiles."""
    if len(z) > 1 or not objective.prior.terms:
        return []
    points = objective.cost.coordinates.lower(
        objective.prior.terms[0].law.quantile(np.linspace(0.002, 0.998, 250)[:, None, None])[:, 0]
    )
    return [points[np.argmin(np.nan_to_num(objective.gradients(points)[0], nan=np.inf))]]


def _is_level(kernel: Regression, objective: Penalised, run: Result) -> bool:
    """Whether a loss with a floor has reached it in every row, as a whole region of fits then does."""
    link = getattr(kernel, "link", None)
    if not isinstance(link, OfLoss) or link.separable or objective.prior.terms or not run.converged:
        return False
    floor = link.loss.classifies or getattr(link.loss, "epsilon", 0) > 0
    return bool(floor and kernel.n[0] > 0 and objective.loss(run.x) <= 1e-9 * objective.unit)


def _noise_counts(kernel: Regression, prior: Terms) -> float:
    """The power of 1 / sd in the joint density."""
    noise = prior.noise
    shared = prior.size - len(prior.flat) if noise.shared else 0
    return float(kernel.n[0] + (0 if noise.mode_in_log else 2 * noise.shape + 2) + shared)


def _noise_mode(kernel: Regression, objective: Penalised, convex: bool) -> float | None:
    prior, cost = objective.prior, objective.cost
    count, extra = _noise_counts(kernel, prior), 2 * prior.noise.scale
    if isinstance(kernel, Linear) and not kernel.too_wide:
        rss = (
            kernel.least_squares.rss[0] if prior.size < 2 * kernel.n[0] + 50 or extra == 0 else 0.0
        )
    else:
        bare = replace(objective, prior=Terms(prior.size))
        rss = 2 * cost.evaluate(descend(bare, cost.start).x)[0]
        rss = rss if rss > 1e-17 * cost.unit else 0.0
    if not rss + extra > 0:
        return None
    found: dict[float, tuple[float, float]] = {}
    last = [objective.start]

    def profile(variance: float) -> tuple[float, float]:
        if variance not in found:
            at = objective.at_variance(variance)
            run = (
                descend(at, last[0])
                if convex
                else _search(kernel, at, False, 0, last[0])[0]
                if not found or (kernel.convex and prior.size <= 3)
                else descend(at, last[0])
            )
            last[0] = run.x if np.isfinite(run.x).all() else last[0]
            height = (at.total(last[0]) / at.data_weight + extra / 2) / variance + count * np.log(
                variance
            ) / 2
            found[variance] = (2 * cost.evaluate(last[0])[0] + extra) / count, height
        return found[variance]

    return best_variance(
        profile, (rss + extra) / count, (2 * cost.evaluate(objective.start)[0] + extra) / count
    )


def _report(
    kernel: Regression, objective: Penalised, run: Result, limits: Limits | None, local: bool
) -> Estimate:
    prior, solution = objective.prior, objective.lift(run.x)[None]
    value, flags = solution.copy(), status_flags(run)
    if limits:
        unknown = limits.space.unknown(value.shape)
        direction = np.zeros(prior.size) if limits.direction is None else limits.direction
        value[unknown] = (np.inf * np.sign(direction))[unknown[0]]
        code = limits.code if kernel.n[0] else "no_data"
        names = listing(name for name, lost in zip(kernel.names, unknown[0]) if lost)
        flags += (Flag(code, _MESSAGES[code].format(names=names), warn=True),)
    if local:
        flags += (
            Flag(
                "local_mode",
                "The posterior may have several modes. This is the best from several starts, but it may be local.",
            ),
        )
    if kernel.noisy:
        smooth = (
            objective.value(run.x) / objective.data_weight
            if prior.noise.shared
            else objective.cost.evaluate(run.x)[0]
        )
        variance = np.full((1, 1), 2 * (smooth + prior.noise.scale) / _noise_counts(kernel, prior))
        if prior.noise.scale == 0 and smooth <= 1e-20 * objective.cost.unit:
            variance[:] = 0
            flags += (
                Flag("exact_fit", "The model fits y exactly, so the noise variance is zero."),
            )
        value, solution = np.hstack([value, variance]), np.hstack([solution, variance])
    diagnostic = Diagnostic.of(replace(run, names=kernel.coefficients), local)
    spaces = (limits.space,) if limits and limits.code != "separation" else ()
    se = (
        np.nan
        if prior.terms or prior.jeffreys
        else _standard_errors(kernel, objective, run.x, limits, value)
    )
    return Estimate(value, se, flags, diagnostic, solution, spaces)


def _standard_errors(
    kernel: Regression, objective: Penalised, z: Array, limits: Limits | None, value: Array
) -> Array:
    """From the inverse of the observed information, for the coefficients that have an MLE."""
    if (
        isinstance(getattr(kernel, "link", None), OfLoss)
        or len(z) > MOST_DENSE_COLUMNS
        or not np.isfinite(z).all()
    ):
        return np.nan
    cost, n = objective.cost, kernel.n[0]
    scale = np.sqrt(np.where(cost.curvature() > 0, cost.curvature(), 1))
    pins = objective.gauge.pins(cost) / scale
    values, vectors = np.linalg.eigh(
        np.nan_to_num(cost.hessian(z) / scale / scale[:, None] + pins.T @ pins)
    )
    lost = len(z) - limits.space.rank[0] if limits else 0
    steps = (vectors[:, lost:] / np.sqrt(values[lost:])).T / scale
    se = (
        norm(objective.gauge.fix(cost.coordinates.lift_steps(steps)), axis=0)
        if lost < len(z)
        else np.nan * z
    )
    if kernel.noisy:
        variance = value[0, -1]
        se = np.append(
            se * np.sqrt(variance * n / np.maximum(n - len(z) + lost, 0)), variance * np.sqrt(2 / n)
        )
    return np.where(np.isfinite(value), se * (kernel.sd or 1), np.nan)
