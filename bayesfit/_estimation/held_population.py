"""A `priors.Hierarchical` population at its MAP, which is the prior behind the groups' own MAP."""

from collections.abc import Hashable
from dataclasses import replace
from itertools import compress

import numpy as np

from bayesfit import priors
from bayesfit._distributions.base import ArrayDistribution
from bayesfit._distributions.distribution import labelled
from bayesfit._distributions.labels import Labels
from bayesfit._distributions.symmetric import Normal
from bayesfit._errors import ModelError
from bayesfit._estimation.estimation import Estimation
from bayesfit._inference.multilevel.population import population_of
from bayesfit._inference.multilevel.strata import Stratum, hierarchical_prior, split_into_strata
from bayesfit._numeric import FloatArray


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

    It serves questions about one prior, such as what a stronger one would do. Any other fit is
    returned as it is.
    """
    if not estimation.prior.is_hierarchical:
        return estimation
    likelihood = estimation.likelihood
    if likelihood.has_unknown_noise and estimation.inference.strata[0].pooling.members is not None:
        likelihood = likelihood.with_noise(_noise_sd(estimation))
    return replace(estimation, likelihood=likelihood, prior=_as_prior(estimation))


def _noise_sd(estimation: Estimation) -> float:
    """At its MAP. The variances of several strata are averaged over the rows."""
    function = estimation.model.function
    noises = estimation.map.value[:, -1]
    variances = noises**2 if function.reports_sd else noises
    return float(np.sqrt(np.average(variances, weights=function.n)))


def _as_prior(estimation: Estimation) -> priors.Prior:
    """It has a row for each stratum, and a column for each parameter that is pooled."""
    strata = estimation.inference.strata
    names = strata[0].function.names
    spreads = _values(estimation, "spread")
    is_pooled = ~np.isnan(spreads).all(axis=0)
    spreads = spreads[:, is_pooled]
    if not spreads.size or not np.all((spreads > 0) & np.isfinite(spreads)):
        raise ModelError(
            "The population has no MAP with a finite spread above 0. Give the fit a fixed prior, "
            "with with_prior."
        )
    if strata[0].pooling.members is None:
        parts = [conjugate_population(stratum) for stratum in strata]
        fields = [
            np.vstack([part.parameters[name] for part in parts]) for name in parts[0].parameters
        ]
        population = type(parts[0])(*fields)
    else:
        population = Normal(_values(estimation, "mean")[:, is_pooled], spreads)
    within = hierarchical_prior(estimation.model).within
    rows, _ = split_into_strata(estimation.model.function.groups, within)
    columns = tuple(compress(names, is_pooled))
    prior = labelled(population, Labels(rows, columns if len(columns) > 1 else None))
    assert isinstance(prior, priors.Prior)
    return prior


def _values(estimation: Estimation, kind: str) -> FloatArray:
    """`population_value` for each stratum and parameter."""
    return np.array(
        [
            [population_value(estimation, stratum, kind, name) for name in stratum.function.names]
            for stratum in estimation.inference.strata
        ]
    )
