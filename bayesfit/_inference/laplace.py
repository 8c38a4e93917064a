"""Laplace's approximation: a normal at the mode, whose precision is the curvature there.

It is right when the rows are many, and is taken only if importance sampling confirms that.
"""

import numpy as np

from bayesfit._distributions.gaussian import MultivariateNormal
from bayesfit._distributions.wishart import inverse_factor
from bayesfit._functions.results import Diagnostic, Evidence, Posterior
from bayesfit._inference.targets import target_at
from bayesfit._inference.task import Task
from bayesfit._sampling.importance import check_normal


def posterior(task: Task) -> Posterior | None:
    model, theta = task.model, task.default_mode.best
    target = target_at(model, theta[0])
    factor = inverse_factor(target.information()).T
    if not np.isfinite(factor).all():
        return None
    check = check_normal(
        target.log_density, target.mode, factor, model.transform.constrain, task.rng
    )
    if check is None:
        return None
    steps = model.conditional().uncentre_steps(factor.T)
    evidence = Evidence(np.full(1, check.log_evidence), np.full(1, check.error))
    return Posterior(
        MultivariateNormal(theta, steps.T[None]),
        lambda: evidence,
        diagnostic=Diagnostic("normal approximation", "converged", pareto_k=check.pareto_k),
    )
