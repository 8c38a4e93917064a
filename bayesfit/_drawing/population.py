"""A `priors.Hierarchical` population at its MAP, which is the prior behind the groups' own MAP."""

from collections.abc import Hashable
from dataclasses import replace

import numpy as np

from bayesfit import priors
from bayesfit._distributions.base import ArrayDistribution
from bayesfit._distributions.symmetric import Normal
from bayesfit._errors import ModelError
from bayesfit._estimation.estimation import Estimation
from bayesfit._inference.multilevel.population import population_of
from bayesfit._inference.multilevel.strata import Stratum, hierarchical_prior

PLUG_IN = "Give it a fit with a fixed prior, such as fit.with_prior(tuning.prior)."


def stratum_of(estimation: Estimation, group: int) -> Stratum:
    """The one that holds the group of this number."""
    return next(stratum for stratum in estimation.inference.strata if group in stratum.groups)


def population_value(
    estimation: Estimation, stratum: Stratum, kind: str, parameter: Hashable
) -> float:
    """The MAP of the "mean" or the "spread" of a parameter's population. NaN if it has none."""
    function = stratum.function
    j = function.names.index(parameter)
    is_gaussian = stratum.pooling.members is not None
    is_shared_or_flat = j >= len(function.parameters.declared[0].names) or _is_intercept(stratum, j)
    if is_gaussian and is_shared_or_flat:
        return np.nan
    known = hierarchical_prior(estimation.model).known
    if kind in known:
        return known[kind]
    names = stratum.pooling.function.names
    label = kind if kind in names else f"{kind}[{parameter}]"
    return float(stratum.inference.map.value[0, names.index(label)])


def _is_intercept(stratum: Stratum, j: int) -> bool:
    """That of a regression on columns, which stays flat. A lone mean is pooled."""
    function = stratum.function
    return len(function.parameters.declared[0].names) > 1 and bool(
        function.parameters.is_intercept[j]
    )


def population_marginal(estimation: Estimation, j: int, group: int) -> ArrayDistribution | None:
    """That from which a group's parameter at position j comes, or None if it is not pooled."""
    stratum = stratum_of(estimation, group)
    if stratum.pooling.members is None:
        return conjugate_population(stratum).columns([j])
    name = stratum.function.names[j]
    mean = population_value(estimation, stratum, "mean", name)
    spread = population_value(estimation, stratum, "spread", name)
    return None if np.isnan(mean) else Normal(np.full((1, 1), mean), spread)


def conjugate_population(stratum: Stratum) -> ArrayDistribution:
    """It is the posterior of a group without data, given the population's MAP."""
    function = population_of(stratum.inference.model)
    empty = replace(function, counts=0 * function.counts[:1], exposure=np.zeros(1))
    return empty.conditional(stratum.inference.map.best, slice(None))


def with_population_held(estimation: Estimation) -> Estimation:
    """The ordinary fit whose prior and noise are a hierarchical fit's, held at their MAP.

    It serves pictures of the MAP and of the cost. Its intervals would be too narrow. Any other
    fit is returned as it is.
    """
    if not estimation.prior.is_hierarchical:
        return estimation
    stratum, *others = estimation.inference.strata
    if others:
        raise ModelError(f"This needs one prior, and within= makes several. {PLUG_IN}")
    prior = _as_prior(estimation, stratum)
    likelihood = estimation.likelihood
    if likelihood.has_unknown_noise and stratum.pooling.members is not None:
        noise = float(estimation.map.value[0, -1])
        is_sd = estimation.model.function.reports_sd
        likelihood = likelihood.with_noise(noise if is_sd else noise**0.5)
    return replace(estimation, likelihood=likelihood, prior=prior)


def _as_prior(estimation: Estimation, stratum: Stratum) -> priors.Prior:
    names = stratum.function.names
    spreads = np.array([population_value(estimation, stratum, "spread", name) for name in names])
    pooled = spreads[~np.isnan(spreads)]
    if not len(pooled) or not np.all((pooled > 0) & np.isfinite(pooled)):
        raise ModelError(f"The population has no MAP with a finite spread above 0. {PLUG_IN}")
    family = hierarchical_prior(estimation.model).family
    if family is priors.Gaussian:
        by_name: dict[Hashable, priors.Prior] = {
            name: priors.Gaussian(population_value(estimation, stratum, "mean", name), sd=spread)
            for name, spread in zip(names, spreads)
            if not np.isnan(spread)
        }
        return priors.ByName(by_name, default=priors.Flat())
    fields = conjugate_population(stratum).squeezed().parameters
    if family is priors.Dirichlet:
        return priors.Dirichlet(dict(zip(names, fields["alpha"])))
    if family is priors.Gamma:
        return priors.Gamma(fields["a"], rate=fields["rate"])
    if family is priors.InverseGamma:
        return priors.InverseGamma(fields["a"], scale=fields["scale"])
    return priors.Beta(fields["a"], fields["b"])
