"""The routes that have a formula, and so take all the groups at once."""

import numpy as np

from bayesfit._functions.results import Estimate, Posterior
from bayesfit._inference.task import Task
from bayesfit._model.model import Model
from bayesfit.conjugacy._table import mode_of
from bayesfit.optimize._newton import MOST_DENSE

LEAST_EIGENVALUE = 1e-6
"""Of a Hessian with a unit diagonal. Below it, a Newton step has fewer than ten digits."""


def mle_as_map(task: Task) -> Estimate | None:
    mle = task.model.function.mle()
    return None if mle is None else mle.as_map()


def conjugate_mode(task: Task) -> Estimate | None:
    """A sparse X is left to Newton's method, which keeps it sparse, unless that loses digits."""
    model = task.model
    if model.function.closed_form_is_costly and not any(map(_is_ill_conditioned, model.groups)):
        return None
    return None if task.closed_form is None else mode_of(model, task.closed_form)


def conjugate_posterior(task: Task) -> Posterior | None:
    closed = task.closed_form
    return None if closed is None else closed.posterior


def _is_ill_conditioned(model: Model) -> bool:
    """Whether a ridge needs the closed form's QR. Cross-products square the condition number."""
    prior = model.coefficient_prior
    if prior.size > MOST_DENSE or not prior.is_gaussian:
        return False
    objective = model.conditional()
    z = objective.cost.start  # the Hessian of least squares is the same everywhere
    total = objective.curvature(z)
    prior_share = 1 - objective.data_weight * objective.cost.curvature() / total
    if (prior_share[~prior.uncovered] > LEAST_EIGENVALUE).all():
        return False  # the prior alone keeps the eigenvalues up
    scaled = objective.hessian(z) / np.sqrt(np.outer(total, total))
    return not np.linalg.eigvalsh(np.nan_to_num(scaled))[0] > LEAST_EIGENVALUE
