"""What the prior and the posterior each say of one parameter, at position j."""

import numpy as np

from bayesfit._distributions.base import ArrayDistribution
from bayesfit._distributions.beta import Dirichlet
from bayesfit._distributions.scipy_family import as_array_distribution
from bayesfit._distributions.symmetric import StudentT
from bayesfit._drawing.covariance_prior import as_reported
from bayesfit._drawing.density import has_density
from bayesfit._drawing.subject import declared_at
from bayesfit._estimation.estimation import Estimation
from bayesfit._estimation.held_population import population_marginal
from bayesfit._inference.inference import Inference
from bayesfit._model.model import Model
from bayesfit.parameters import SIMPLEX, UNIT


def marginal_posterior(estimation: Estimation, j: int, group: int = 0) -> ArrayDistribution | None:
    """The posterior in the group of that number, or None if it is improper or a single point."""
    posterior = estimation.posterior.distribution
    if estimation.data.groups is not None:
        posterior = posterior.rows([group])
    marginal = posterior.columns([j])
    return marginal if has_density(marginal) else None


def prior_of(estimation: Estimation, j: int, group: int = 0) -> ArrayDistribution | None:
    """For any kind of fit, or None if it is improper. A population is taken at its MAP."""
    if estimation.prior.is_hierarchical:
        return population_marginal(estimation, j, group)
    return prior_in_own_units(estimation.inference, j)


def prior_label(estimation: Estimation) -> str:
    return "population at its MAP" if estimation.prior.is_hierarchical else "prior"


def prior_in_own_units(inference: Inference, j: int) -> ArrayDistribution | None:
    """Like `marginal_prior`, but right for the priors that a mixed model reads in its own way."""
    prior = marginal_prior(inference.model, j)
    if prior is None or not inference.model.function.has_group_effects:
        return prior
    return as_reported(inference, j, prior)


def marginal_prior(model: Model, j: int) -> ArrayDistribution | None:
    """The prior in the first group, or None if it is improper."""
    if model.is_improper[j]:
        return None
    joint = model.joint.group(0)
    stated = joint.marginal(j)
    if stated is None:
        return _reference_prior(model, j)
    if joint.scaled_by is None or j >= joint.scaled_by:
        return stated
    # A Gaussian whose variance is multiplied by an inverse gamma is a Student t.
    shape, scale = joint.distributions[-1].parameters.values()
    return StudentT(stated.mean(), stated.sd() * np.sqrt(scale / shape), 2 * shape)


def _reference_prior(model: Model, j: int) -> ArrayDistribution:
    """The flat prior of a bounded parameter, or Jeffreys' prior of a proportion or a share."""
    parameter, place = declared_at(model, j)
    support = parameter.support
    alpha = 0.5 if model.joint.jeffreys else 1.0
    if support == SIMPLEX:
        return Dirichlet(np.full((1, len(parameter.names)), alpha)).columns([j - place.start])
    if support == UNIT:
        return Dirichlet(np.full((1, 2), alpha)).columns([0])
    from scipy import stats

    lower = np.full((1, 1), support.lower)
    return as_array_distribution(stats.uniform(lower, support.upper - lower))
