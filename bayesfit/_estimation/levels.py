"""The tables of a multilevel fit's other level: its group effects, or its population."""

from collections.abc import Hashable
from dataclasses import replace

import numpy as np
import pandas as pd

from bayesfit._data.text import spelling
from bayesfit._distributions.base import ArrayDistribution
from bayesfit._distributions.labels import Labels
from bayesfit._distributions.symmetric import Normal
from bayesfit._errors import ModelError, listing, show
from bayesfit._estimation.derived import delta
from bayesfit._estimation.estimation import Estimation
from bayesfit._estimation.table import side_by_side
from bayesfit._inference.multilevel.latent import latent_of
from bayesfit._inference.multilevel.point import point_of
from bayesfit._inference.multilevel.strata import Stratum, hierarchical_prior, split_into_strata
from bayesfit._multilevel.combinations import Combinations
from bayesfit._multilevel.factors import Factor
from bayesfit._multilevel.function import Mixed
from bayesfit._numeric import FloatArray, norm, quietly

SPREAD_OF_KNOWN = ("mle_se", "sd")
"""The columns that are 0 for a mean or a spread that the prior gives as a number."""
ROUND_OFF = 1e-11
"""A share of a column that is smaller than this is zero."""


def mixed_function(estimation: Estimation) -> Mixed:
    function = estimation.model.function
    if not isinstance(function, Mixed):
        mend = "Its population is in population()." if estimation.prior.is_hierarchical else ""
        raise ModelError(
            "Only a formula with group terms, such as 'y ~ x + (1 | g)', has group effects. "
            f"{mend}".strip()
        )
    return function


def position_of_factor(function: Mixed, name: Hashable | None) -> int:
    """By its name, in which the order of the keys, case and spaces do not matter."""
    names = [factor.name for factor in function.factors]
    if name is None and len(names) == 1:
        return 0
    if name in names:
        return names.index(name)

    def keys(own: Hashable) -> list[str]:
        return sorted(spelling(key) for key in str(own).split(":"))

    alike = [j for j, own in enumerate(names) if keys(own) == keys(name)]
    if name is None or len(alike) != 1:
        given = "Name one" if name is None else f"There is no factor {show(name)}. Name one"
        is_term = any(name in factor.terms for factor in function.factors)
        hint = f" {show(name)} is a term, which a picture takes as term=." if is_term else ""
        raise ModelError(f"{given} of the model's factors: {listing(names)}.{hint}")
    return alike[0]


@quietly
def group_effects(
    estimation: Estimation,
    name: Hashable | None,
    level: float,
    interval: str,
    posterior: bool,
    total: bool = False,
) -> pd.DataFrame:
    """For the `total`, each effect has the coefficients of its term added."""
    function = mixed_function(estimation)
    position = position_of_factor(function, name)
    factor = function.factors[position]
    wanted = Combinations.of_effects(function, position)
    estimation.warn(posterior=posterior)

    points = dict.fromkeys(("mle", "mle_se", "map"), np.full(factor.shape, np.nan))
    at_mle, at_map = point_of(estimation.mle), point_of(estimation.map)
    if at_mle is not None:
        points["mle"] = at_mle.values(wanted).reshape(factor.shape)
        points["mle_se"] = at_mle.conditional_sds(wanted).reshape(factor.shape)
    if at_map is not None:
        points["map"] = at_map.values(wanted).reshape(factor.shape)
    if total:
        weights = _coefficients_in_terms(function, factor)
        wanted = replace(wanted, X=np.tile(weights, (len(factor.levels), 1)))
        for column, estimate in ("mle", estimation.mle), ("map", estimation.map):
            parts = weights * estimate.value[0, : function.n_coefficients]
            points[column] = points[column] + parts.sum(axis=1, where=weights != 0)
        of_parameters = _errors_of_parameters(estimation, wanted).reshape(factor.shape)
        errors = np.hypot(points["mle_se"], of_parameters)
        points["mle_se"] = np.where(np.isfinite(points["mle"]), errors, np.nan)
    distribution: ArrayDistribution | None = None
    if posterior:
        latent = latent_of(estimation.posterior)
        distribution = Normal(np.full(factor.shape, np.nan), np.nan)
        if latent is not None:
            distribution = latent.marginals(wanted, factor.shape)

    index = Labels(factor.levels, factor.terms).index
    index = index.set_names([*factor.levels.names, "term"])
    table = side_by_side(index, factor.shape, points, distribution, level, interval)
    if posterior:
        table["n"] = np.repeat(factor.sizes.round().astype(np.int64), len(factor.terms))
    return table


def _coefficients_in_terms(function: Mixed, factor: Factor) -> FloatArray:
    """What each coefficient adds to each of the factor's terms, as (terms, coefficients).

    A column of X counts if those terms make it up. So `x:h` belongs to `h:x`, and the intercept
    to each level of `0 + k`.
    """
    names = function.names[: function.n_coefficients]
    X = function.X.times(np.eye(len(names)))
    Z = factor.Z @ factor.inverse_basis
    weights = factor.basis @ np.linalg.lstsq(factor.Z, X)[0]
    least = ROUND_OFF * norm(X, axis=0)
    is_made_up = norm(X - Z @ weights, axis=0) < least
    is_part = abs(weights) * norm(Z, axis=0)[:, None] > least
    has_same_name = np.array([[name == term for name in names] for term in factor.terms], bool)
    return np.where(has_same_name.any(axis=0), has_same_name, weights * is_made_up * is_part)


def _errors_of_parameters(estimation: Estimation, wanted: Combinations) -> FloatArray:
    """What not knowing the parameters adds to each quantity's error, by the delta method."""
    mle = estimation.mle
    point = point_of(mle)
    if point is None:
        return np.full(len(wanted), np.nan)

    def values_at(thetas: FloatArray) -> FloatArray:
        return np.array([point.moved_to(theta).values(wanted) for theta in thetas])

    steps = delta.steps_of(mixed_function(estimation), mle)[:, 0]
    return norm(delta.derivatives(values_at, mle.best, steps), axis=0)


def strata(estimation: Estimation) -> list[Stratum]:
    if not estimation.prior.is_hierarchical:
        has_effects = estimation.model.function.has_group_effects
        mend = "The sds of its group terms are rows of summary()." if has_effects else ""
        raise ModelError(f"Only a fit under priors.Hierarchical has a population. {mend}".strip())
    return estimation.inference.strata


@quietly
def population(
    estimation: Estimation, level: float, interval: str, posterior: bool
) -> pd.DataFrame:
    own = strata(estimation)
    estimation.warn(posterior=posterior, mle=False)
    prior = hierarchical_prior(estimation.model)
    tables = [_of_stratum(stratum, prior.known, level, interval, posterior) for stratum in own]
    labels, _ = split_into_strata(estimation.data.groups, prior.within)
    if labels is None:
        return tables[0]
    return pd.concat(tables).set_axis(Labels(labels, own[0].pooling.labels).index)


def _of_stratum(
    stratum: Stratum, known: dict[str, float], level: float, interval: str, posterior: bool
) -> pd.DataFrame:
    inference, pooling = stratum.inference, stratum.pooling
    function = pooling.function
    points = {"mle": inference.mle.value, "mle_se": inference.mle.se, "map": inference.map.value}
    distribution = inference.posterior.distribution if posterior else None
    table = side_by_side(
        function.labels.index, function.shape, points, distribution, level, interval
    )
    table = table.reindex(Labels(None, pooling.labels).index)
    for label in pooling.labels:
        if pooling.kind_of(label) in known:
            value = known[pooling.kind_of(label)]
            table.loc[label] = np.where(table.columns.isin(SPREAD_OF_KNOWN), 0, value)
    return table
