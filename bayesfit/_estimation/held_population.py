"""A `priors.Hierarchical` population at its MAP, which is the prior behind the groups' own MAP."""

from dataclasses import replace

import numpy as np

from bayesfit import priors
from bayesfit._distributions.base import ArrayDistribution
from bayesfit._distributions.distribution import labelled_rows
from bayesfit._distributions.labels import Labels
from bayesfit._distributions.symmetric import Normal
from bayesfit._errors import ModelError
from bayesfit._estimation.estimation import Estimation
from bayesfit._inference.multilevel.population import population_of
from bayesfit._inference.multilevel.strata import Stratum, hierarchical_prior, split_into_strata
from bayesfit._numeric import FloatArray, IntArray


def stratum_of(estimation: Estimation, group: int) -> Stratum:
    """The one that holds the group of this number."""
    return next(stratum for stratum in estimation.inference.strata if group in stratum.groups)


def population_values(estimation: Estimation, kind: str) -> FloatArray:
    """The MAP of the "mean" or the "spread", for each stratum and parameter. NaN if not pooled."""
    return np.array([_values(estimation, own, kind) for own in estimation.inference.strata])


def _values(estimation: Estimation, stratum: Stratum, kind: str) -> FloatArray:
    pooling = stratum.pooling
    known = hierarchical_prior(estimation.model).known
    is_of_kind = [pooling.kind_of(name) == kind for name in pooling.function.names]
    found = known[kind] if kind in known else stratum.inference.map.value[0, is_of_kind]
    if kind == "spread" and pooling.divisors is not None:
        found = found / pooling.divisors
    values = np.full(len(stratum.function.names), np.nan)
    values[_pooled(stratum)] = found
    return values


def _pooled(stratum: Stratum) -> IntArray:
    """The positions of all but the noise and a regression's intercept. A lone mean is pooled."""
    parameters = stratum.function.parameters
    own = np.arange(len(parameters.declared[0].names))
    return own[~parameters.is_intercept[own]] if len(own) > 1 else own


def population_marginal(estimation: Estimation, j: int, group: int) -> ArrayDistribution | None:
    """That from which a group's parameter at position j comes, or None if it is not pooled."""
    stratum = stratum_of(estimation, group)
    if stratum.pooling.members is None:
        return conjugate_population(stratum).columns([j])
    mean = _values(estimation, stratum, "mean")[j]
    spread = _values(estimation, stratum, "spread")[j]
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
    return estimation.variant(likelihood=likelihood, prior=_as_prior(estimation))


def _noise_sd(estimation: Estimation) -> float:
    """At its MAP. The variances of several strata are averaged over the rows."""
    function = estimation.model.function
    noises = estimation.map.value[:, -1]
    variances = noises**2 if function.reports_sd else noises
    return float(np.sqrt(np.average(variances, weights=function.n)))


def _as_prior(estimation: Estimation) -> priors.Prior:
    """It has a row for each stratum, and a column for each parameter that is pooled."""
    strata = estimation.inference.strata
    pooled = _pooled(strata[0])
    spreads = population_values(estimation, "spread")[:, pooled]
    means = population_values(estimation, "mean")[:, pooled]
    support = strata[0].function.parameters.declared[0].support
    is_inside = (support.lower < means) & (means < support.upper)
    if not np.all(is_inside & (spreads > 0) & np.isfinite(spreads)):
        raise ModelError(
            "The population's MAP is on the edge of its range, as when an outcome never occurs, so "
            "it is no prior. Use a fit with a fixed one, such as fit.with_prior(tuning.prior)."
        )
    if strata[0].pooling.members is None:
        populations = [conjugate_population(stratum) for stratum in strata]
    else:
        populations = [Normal(mean, spread) for mean, spread in zip(means, spreads)]
    within = hierarchical_prior(estimation.model).within
    rows, _ = split_into_strata(estimation.model.function.groups, within)
    columns = tuple(strata[0].function.names[j] for j in pooled)
    prior = labelled_rows(populations, Labels(rows, columns if len(columns) > 1 else None))
    assert isinstance(prior, priors.Prior)
    return prior
