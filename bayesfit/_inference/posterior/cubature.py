"""The posterior of a few parameters, and any unknown noise, by adaptive quadrature."""

import numpy as np

from bayesfit._functions.results import Diagnostic, Evidence, Flag, Posterior
from bayesfit._inference.posterior.notes import with_note_on_modes
from bayesfit._inference.posterior.recession import HEAVY
from bayesfit._inference.task import Task
from bayesfit._sampling.accuracy import TARGET_ESS
from bayesfit._sampling.chains import MOST_WORK
from bayesfit._sampling.cubature import MOST_ERROR, integrate

MOST_PARAMETERS = 6
"""With more, evenly spread nodes gain nothing on random draws."""
ALWAYS = 3
"""With more than this many they gain little, so a posterior of a plain shape is left to a sampler.
So is one to which the mixture cannot be fitted.
"""
LAST_SLACK = 2.0
"""A rule that has spent its budget may have this many times the errors, which a sampler has too."""


def posterior(task: Task) -> Posterior | None:
    model, survey = task.model, task.survey
    is_optional = len(model.transform.has_units) - (model.noise is not None) > ALWAYS
    if is_optional and model.function.is_log_concave and survey.tails.indices.min() > HEAVY:
        return None
    target = survey.target
    rule = integrate(
        target.log_density,
        target.parameters,
        survey.tails.indices,
        survey.landmarks,
        MOST_WORK / target.work,
        task.rng,
    )
    is_accurate = rule.is_accurate(LAST_SLACK)
    if is_optional and rule.ess < TARGET_ESS:
        return None
    diagnostic = Diagnostic(
        "adaptive quadrature",
        "converged" if is_accurate else "max_iter",
        n_iter=rule.log_weights.size,
        ess=rule.ess,
        mcse=rule.mean_error,
    )
    flags: tuple[Flag, ...] = ()
    if not is_accurate:
        message = (
            f"Quadrature ran out of its budget with an error of about {rule.error:.2g} and "
            f"{rule.ess:,.0f} effective nodes, where it aims at {MOST_ERROR}. Treat the posterior "
            "as rough."
        )
        flags = (Flag("sampling_budget", message, warn=True),)
    evidence = Evidence(np.full(1, rule.log_integral), np.full(1, rule.integral_error))
    found = Posterior(rule.distribution, lambda: evidence, flags, diagnostic)
    return with_note_on_modes(survey, found)
