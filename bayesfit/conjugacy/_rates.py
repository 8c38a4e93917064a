"""Counts add to pseudo-counts: the Beta, Dirichlet and Gamma rules."""

import numpy as np

from bayesfit._distributions import beta, gamma
from bayesfit._functions.rates import Counted, Proportion, Rate, Shares, log_shares
from bayesfit._model.model import Model
from bayesfit._numeric import FloatArray, log_dirichlet, pair
from bayesfit.conjugacy._table import ConjugateResult, closed_form, updated
from bayesfit.priors import Beta, Dirichlet, Flat, Gamma, Jeffreys


def _reference_shapes(function: Counted, model: Model) -> FloatArray:
    """The pseudo-counts that Jeffreys' prior or a flat one amounts to, as one row."""
    shapes = function.jeffreys_shapes
    return shapes if model.joint.jeffreys else np.ones(shapes.shape)


def _shares_evidence(function: Counted, alpha: FloatArray) -> FloatArray:
    """At the posterior's mean, with each share from its own count so that one near 1 is exact."""
    posterior = alpha + function.statistics.counts
    p = posterior / posterior.sum(-1, keepdims=True)
    log_likelihood = function.statistics.log_likelihood(p)
    return log_likelihood + log_shares(p, alpha) - log_dirichlet(p, posterior)


@closed_form(Proportion, Beta, Flat, Jeffreys, gives=Beta)
def beta_proportion(function: Proportion, model: Model) -> ConjugateResult:
    """Beta(a, b) becomes Beta(a + successes, b + failures)."""
    if model.joint.terms:
        a, b = model.joint.terms[0].distribution.parameters.values()
    else:
        a, b = np.hsplit(_reference_shapes(function, model), 2)
    counts = function.statistics.counts
    posterior = beta.Beta(a + counts[:, :1], b + counts[:, 1:])
    return updated(
        model,
        posterior,
        proper=None if model.joint.terms else (a + counts[:, :1] > 0)[:, 0],
        log_evidence=lambda: _shares_evidence(function, pair(a[:, 0], b[:, 0])),
    )


@closed_form(Shares, Dirichlet, Flat, Jeffreys, gives=Dirichlet)
def dirichlet_shares(function: Shares, model: Model) -> ConjugateResult:
    """Dirichlet(alpha) becomes Dirichlet(alpha + counts)."""
    if model.joint.terms:
        alpha = model.joint.distributions[0].parameters["alpha"]
    else:
        alpha = _reference_shapes(function, model)
    posterior = beta.Dirichlet(alpha + function.statistics.counts)
    return updated(model, posterior, log_evidence=lambda: _shares_evidence(function, alpha))


@closed_form(Rate, Gamma, Flat, Jeffreys, gives=Gamma)
def gamma_rate(function: Rate, model: Model) -> ConjugateResult:
    """Gamma(shape, rate) becomes Gamma(shape + events, rate + exposure)."""
    if model.joint.terms:
        shape, rate = model.joint.distributions[0].parameters.values()
    else:
        shape, rate = _reference_shapes(function, model), 0.0
    shape = shape + function.statistics.counts
    rate = rate + function.statistics.exposure[:, None]
    posterior = gamma.Gamma(shape, rate)

    def log_evidence() -> FloatArray:
        point = posterior.mean()  # the mode may be 0, where a density can be infinite
        return model.log_posterior(point) - posterior.joint_logpdf(point)

    return updated(model, posterior, ((shape > 0) & (rate > 0))[:, 0], log_evidence)
