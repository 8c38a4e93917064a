"""Laplace's approximation: a normal at the mode, whose precision is the curvature there.

It is right when the rows are many, and is taken only if importance sampling confirms that.
"""

import numpy as np

from bayesfit._distributions.gaussian import MultivariateNormal
from bayesfit._distributions.wishart import inverse_factor
from bayesfit._functions.results import Diagnostic, Evidence, Posterior
from bayesfit._inference.posterior.first_guess import information_at
from bayesfit._inference.posterior.survey import Survey
from bayesfit._inference.task import Task
from bayesfit._sampling.importance import check_normal


def posterior(task: Task) -> Posterior | None:
    model, theta = task.model, task.default_mode.best
    if not _has_one_light_tailed_mode(task.survey):
        return None
    z = model.transform.unconstrain(theta[0])
    factor = inverse_factor(information_at(model, z)).T
    if not np.isfinite(factor).all():
        return None
    check = check_normal(model.log_density, z, factor, model.transform.constrain, task.rng)
    if check is None:
        return None
    steps = model.conditional().uncentre_steps(factor.T)
    evidence = Evidence(np.full(1, check.log_evidence), np.full(1, check.error))
    return Posterior(
        MultivariateNormal(theta, steps.T[None]),
        lambda: evidence,
        diagnostic=Diagnostic("normal approximation", "converged", pareto_k=check.pareto_k),
    )


def _has_one_light_tailed_mode(survey: Survey) -> bool:
    """Draws from the normal would show neither another mode nor a far tail."""
    if survey.is_log_concave:
        return True
    is_single = len(survey.landmarks) == 1 and np.isfinite(survey.map.value).all()
    return bool(is_single and survey.is_map_in(survey.modes) and survey.tails.indices.min() > 2)
