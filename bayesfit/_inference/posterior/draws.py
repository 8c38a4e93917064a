"""A sampler's draws as a posterior, with their diagnostics and their evidence."""

from collections.abc import Callable

import numpy as np

from bayesfit._functions.results import Diagnostic, Evidence, Flag, Posterior
from bayesfit._inference.posterior.faint import are_faint, with_faint_modes
from bayesfit._inference.task import Task
from bayesfit._numeric import FloatArray
from bayesfit._sampling.accuracy import TARGET_ESS
from bayesfit._sampling.chains import MOST_END_ERROR, TARGET_R_HAT, TARGET_TAIL_ESS, Run
from bayesfit._sampling.importance import (
    MOST_BRIDGE_DIMENSIONS,
    MOST_EVIDENCE_ERROR,
    bridge_sampling,
)

_UNRELIABLE = Flag(
    "evidence_unreliable",
    f"The log evidence could not be estimated to within {MOST_EVIDENCE_ERROR}, so it is NaN.",
)
NO_EVIDENCE = Evidence(np.full(1, np.nan), np.nan, (_UNRELIABLE,))


def sampled_posterior(
    task: Task, run: Run, method: str, points: Callable[[], FloatArray]
) -> Posterior:
    """`points` gives the draws in the coordinates of the survey's target, for the evidence."""
    diagnostic, flags = diagnostic_and_flags(run, method)
    found = Posterior(run.draws, lambda: _evidence(task, points), flags, diagnostic)
    survey = task.survey
    if run.trusted and survey.may_have_several_modes and are_faint(survey.landmarks).any():
        return with_faint_modes(task, found, run.draws, np.vstack([*points()]))
    return found


def diagnostic_and_flags(run: Run, method: str) -> tuple[Diagnostic, tuple[Flag, ...]]:
    quality = run.quality
    diagnostic = Diagnostic(
        method,
        "converged" if run.trusted else "max_iter",
        n_iter=run.draws.chains.shape[1],
        ess=quality.ess,
        tail_ess=quality.tail_ess,
        r_hat=quality.r_hat,
        mcse=float(quality.ess**-0.5),
    )
    flags: tuple[Flag, ...] = ()
    if not run.trusted:
        message = (
            "Sampling could not converge within its budget. It has a bulk ESS of "
            f"{quality.ess:,.0f}, a tail ESS of {quality.tail_ess:,.0f}, an R-hat of "
            f"{quality.r_hat:.3f} and an error of {quality.end_error:.2g} of its width in an "
            f"interval's end. The targets are {TARGET_ESS:,}, {TARGET_TAIL_ESS:,}, {TARGET_R_HAT} "
            f"and {MOST_END_ERROR}. Treat the posterior as rough."
        )
        flags = (Flag("sampling_budget", message, warn=True),)
    return diagnostic, flags


def _evidence(task: Task, points: Callable[[], FloatArray]) -> Evidence:
    """By bridge sampling, with any noise integrated out."""
    found = None
    if task.model.n_coefficients <= MOST_BRIDGE_DIMENSIONS:
        target = task.survey.target.smallest()
        modes = task.survey.landmarks.leading(target.dimension)
        own = points()[..., : target.dimension]
        found = bridge_sampling(target.log_density, own, modes, task.rng)
    if found is None:
        return NO_EVIDENCE
    value, error = found
    return Evidence(np.full(1, value), np.full(1, error))
