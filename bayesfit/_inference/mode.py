"""The mode of a regression's posterior, by descent."""

from dataclasses import dataclass, replace

import numpy as np

from bayesfit._errors import listing
from bayesfit._functions.base import Regression
from bayesfit._functions.linear import MOST_DENSE_COLUMNS, Linear
from bayesfit._functions.links import OfLoss
from bayesfit._functions.results import Diagnostic, Estimate, Flag
from bayesfit._inference.identifiability import find_ties, find_unidentified, surely_finite
from bayesfit._inference.noise import EXACT_FIT, noise_mode
from bayesfit._inference.objective import Penalised
from bayesfit._inference.report import MESSAGES, report
from bayesfit._inference.search import descend, search
from bayesfit._numeric import Array
from bayesfit.optimize import Result, Solver
from bayesfit.priors._terms import JointPrior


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


def _absent(function: Regression, flag: Flag) -> Mode:
    return Mode(
        Estimate(np.full(function.shape, np.nan), np.nan, (flag,), Diagnostic("none", "undefined"))
    )


def find_mode(
    function: Regression, prior: JointPrior, solver: Solver | None, seed: int | None
) -> Mode:
    """The default solver settles what exists, the noise and which mode; then the user's runs."""
    if len(prior.flat) > MOST_DENSE_COLUMNS and not isinstance(function, Linear):
        message = (
            f"An estimate without a prior is not computed for over {MOST_DENSE_COLUMNS:,} "
            "coefficients."
        )
        return _absent(function, Flag("too_large", message, warn=True))
    objective = Penalised.of(function, prior)
    convex = function.convex and prior.is_log_concave
    own_noise = function.noisy and bool(prior.terms) and not prior.noise.shared
    if own_noise:
        if (variance := noise_mode(function, objective, convex)) is None:
            return _absent(function, EXACT_FIT)
        objective = objective.at_variance(variance)
    best, unidentified, tie = None, None, False
    if solver is None or not convex or not surely_finite(function, objective):
        best, tie = search(function, objective, convex, seed)
        if np.isfinite(best.x).all():
            unidentified = find_unidentified(function, objective, best.x, best.converged)
    run, used = best, objective
    if (
        solver is not None
        and not (unidentified and unidentified.code == "separation")
        and function.n[0] > 0
    ):
        used = replace(
            Penalised.of(function, prior, solver.scales), prior_weight=objective.prior_weight
        )
        run = descend(
            used, used.start if solver.scales or not convex else used.cost.start, solver, seed
        )
        if best and not convex and run.converged and run.cost > best.cost + 1e-9 * used.unit:
            run = descend(
                used, used.cost.coordinates.centre(objective.uncentre(best.x)), solver, seed
            )
    run = run or descend(objective, objective.start)
    if unidentified is None and run.converged:
        unidentified = find_ties(function, used, run.x)
    if unidentified and unidentified.code == "separation" and run.optimality < 1e-5:
        run = replace(run, status="converged")
    estimate = report(
        function,
        replace(used, constraint=unidentified.constraint)
        if unidentified and unidentified.constraint
        else used,
        run,
        unidentified,
        not convex,
    )
    if tie or _is_level(function, used, run):
        message = MESSAGES["no_unique_mode"].format(names=listing(function.coefficients))
        flags = (*estimate.flags, Flag("no_unique_mode", message, warn=True))
        estimate = replace(
            estimate,
            value=np.nan * estimate.value,
            flags=flags,
            solution=None if tie else estimate.best,
        )
    return Mode(estimate, objective, (best or run).x if used is objective or best else None)


def _is_level(function: Regression, objective: Penalised, run: Result) -> bool:
    """Whether a loss with a floor has reached it in every row, as a region of fits then does."""
    family = getattr(function, "family", None)
    if not isinstance(family, OfLoss) or family.separable or not run.converged or not function.n[0]:
        return False
    if objective.prior.terms:  # then only a flat intercept is free, and only if there is one class
        one_class = not getattr(objective.cost, "varies", True)
        return one_class and bool(function.intercepts[objective.prior.flat].any())
    floor = family.loss.classifies or getattr(family.loss, "epsilon", 0) > 0
    return bool(floor and objective.loss(run.x) <= 1e-9 * objective.unit)
