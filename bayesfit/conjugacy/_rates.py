"""Counts add to pseudo-counts: the Beta, Dirichlet and Gamma rules."""

import numpy as np
from scipy import special

from bayesfit._distributions import beta, gamma
from bayesfit._functions.rates import Counted, Proportion, Rate, Shares
from bayesfit._numeric import Array, log_dirichlet, pair
from bayesfit.conjugacy._table import ConjugateResult, rule, updated
from bayesfit.priors import Beta, Dirichlet, Flat, Gamma, Jeffreys, Prior


def _reference_shapes(function: Counted, prior: Prior) -> Array:
    count = function.statistics.counts.shape[1]
    return np.broadcast_to(1.0 if isinstance(prior, Flat) else function.jeffreys, (1, count))


def _log_shares(p: Array, alpha: Array) -> Array:
    """The Dirichlet log density; an improper one has no constant."""
    return log_dirichlet(p, alpha) if (alpha > 0).all() else special.xlogy(alpha - 1, p).sum(-1)


def _shares_evidence(function: Counted, alpha: Array) -> Array:
    """At the posterior's mean, with each share from its own count so that one near 1 is exact."""
    posterior = alpha + function.statistics.counts
    p = posterior / posterior.sum(-1, keepdims=True)
    return (
        function.statistics.log_likelihood(p) + _log_shares(p, alpha) - log_dirichlet(p, posterior)
    )


@rule(Proportion, Beta, Flat, Jeffreys, gives=Beta)
def beta_proportion(function: Proportion, prior: Beta | Flat | Jeffreys) -> ConjugateResult:
    if isinstance(prior, Beta):
        a, b = prior._for_groups(function.labels.groups).parameters.values()
    else:
        a, b = _reference_shapes(function, prior).T[..., None]
    counts = function.statistics.counts
    distribution = beta.Beta(a + counts[:, :1], b + counts[:, 1:])
    return updated(
        function,
        distribution,
        lambda p: _log_shares(pair(p[..., 0], 1 - p[..., 0]), pair(a[:, 0], b[:, 0])),
        proper=None if isinstance(prior, Beta) else distribution.a[:, 0] > 0,
        log_evidence=lambda: _shares_evidence(function, pair(a[:, 0], b[:, 0])),
    )


@rule(Shares, Dirichlet, Flat, Jeffreys, gives=Dirichlet)
def dirichlet_shares(function: Shares, prior: Dirichlet | Flat | Jeffreys) -> ConjugateResult:
    proper = isinstance(prior, Dirichlet)
    alpha = prior._alpha(function.labels) if proper else _reference_shapes(function, prior)  # type: ignore[union-attr]
    return updated(
        function,
        beta.Dirichlet(alpha + function.statistics.counts),
        lambda p: log_dirichlet(p, alpha),
        log_evidence=lambda: _shares_evidence(function, alpha),
    )


@rule(Rate, Gamma, Flat, Jeffreys, gives=Gamma)
def gamma_rate(function: Rate, prior: Gamma | Flat | Jeffreys) -> ConjugateResult:
    if isinstance(prior, Gamma):
        before = prior._for_groups(function.labels.groups)
        (shape, rate), log_prior = before.parameters.values(), before.joint_logpdf
    else:
        shape, rate = _reference_shapes(function, prior), 0.0

        def log_prior(x: Array) -> Array:
            return special.xlogy(shape - 1, x)[..., 0]

    distribution = gamma.Gamma(
        shape + function.statistics.counts, rate + function.statistics.exposure[:, None]
    )

    def log_evidence() -> Array:
        point = distribution.mean()
        return function.log_likelihood(point) + log_prior(point) - distribution.joint_logpdf(point)

    return updated(
        function,
        distribution,
        log_prior,
        ((distribution.a > 0) & (distribution.rate > 0))[:, 0],
        log_evidence,
    )
