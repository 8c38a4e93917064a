"""Empirical Bayes: the prior under which the data is most probable."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayesfit import priors
from bayesfit._data.labels import positions
from bayesfit._distributions import beta, gamma
from bayesfit._distributions.base import ArrayDistribution
from bayesfit._distributions.distribution import labelled
from bayesfit._distributions.labels import Labels
from bayesfit._distributions.symmetric import Normal
from bayesfit._errors import DataError, ModelError, Note, listing, show
from bayesfit._estimation.estimation import Estimation
from bayesfit._fit.fit import Fit
from bayesfit._functions.base import LikelihoodFunction
from bayesfit._functions.gaussian import Mean, MeanVariance, Variance
from bayesfit._functions.linear import Linear
from bayesfit._functions.rates import Proportion, Rate, Shares
from bayesfit._functions.ridge import RidgeSVD
from bayesfit._numeric import Array, quietly
from bayesfit._tuning import profiles
from bayesfit._tuning.profiles import Point, Profile
from bayesfit._tuning.tuning import Tuning
from bayesfit.parameters import SIMPLEX

FAMILIES: dict[type[LikelihoodFunction], type[priors.Prior]] = {
    Proportion: priors.Beta,
    Shares: priors.Dirichlet,
    Rate: priors.Gamma,
    Variance: priors.InverseGamma,
    Mean: priors.Gaussian,
    MeanVariance: priors.Gaussian,
    Linear: priors.Gaussian,
}
_NOTES = {
    "pooled": "The groups differ no more than chance would make them, so the evidence keeps "
    "rising towards complete pooling. The prior is held at the weight of all the data together.",
    "unpooled": "Each group has one outcome only, so the evidence keeps rising as the prior's "
    "weight goes to zero. The prior is a token one, and the groups are hardly shrunk.",
    "unseen": "An outcome never occurs, so the evidence has no finite optimum: it is highest as "
    "that outcome's prior mean goes to zero. It is given half a count out of all the data.",
    "null": "The columns explain no more than chance would, so the evidence is highest at a prior "
    "sd of 0, and the coefficients are exactly zero.",
    "exact": "The evidence keeps rising as the noise goes to zero, so the noise sd is a token one "
    "and the intervals are too narrow. Give the likelihood sd= if you know it.",
}


def learnable(function: LikelihoodFunction) -> type[priors.Prior] | None:
    """The family that can be learnt from this likelihood function's exact evidence."""
    return next((family for kind, family in FAMILIES.items() if isinstance(function, kind)), None)


@dataclass(frozen=True, eq=False)
class _Stratum:
    """Groups that share one prior. `base` is their fit under any prior."""

    base: Estimation
    variance: float | None

    @cached_property
    def profile(self) -> Profile:
        function = self.base.model.function
        if isinstance(function, Linear):
            terms = self.base.model.with_prior(priors.Gaussian(sd=1)).coefficient_prior
            parts = [RidgeSVD.of(part, terms) for part in function.split() if part.n[0] > 0]
            if not parts:
                raise DataError("There is no data to learn a prior from.")
            return profiles.OfRidge(parts, self.variance)
        filled = getattr(function.statistics, "exposure", function.n) > 0
        if filled.sum() < 2:
            raise DataError(
                f"A prior is learnt from how groups differ, but {filled.sum()} has data. "
                "Name two or more groups with by=, or use a coarser prior_by=."
            )
        if isinstance(function, Variance):
            halves = function.squares_about(function.mean)[filled] / 2
            return profiles.OfRates(function.n[filled] / 2, halves)
        data = function.statistics
        data = data if filled.all() else data.regroup(np.flatnonzero(filled))
        if isinstance(function, Rate):
            return profiles.OfRates(data.counts[:, 0], data.exposure)
        if isinstance(function, Proportion | Shares):
            return profiles.OfShares(data.counts, data.exposure)
        return profiles.OfMeans(data, self.variance)

    def at(self, weight: float) -> Point:
        point = self.profile.at(weight)
        if isinstance(self.profile, profiles.OfRidge) and weight == self.profile.most:
            return self.profile.at(1e20 * weight)._replace(
                distribution=Normal(np.zeros((1, 1)), 0.0)
            )
        return point

    def log_evidence(self, weight: float) -> float:
        point = self.at(weight)
        fit = _fitted(self.base, [point.distribution], None, self.variance or point.variance)
        return float(fit.inference.evidence.value.sum())

    @cached_property
    def weight(self) -> float:
        found = profiles.local_maxima(self.profile)
        return found[0] if len(found) == 1 else max(found, key=self.log_evidence)

    @cached_property
    def best(self) -> Point:
        return self.at(self.weight)

    @property
    def limit(self) -> str | None:
        """Which of `_NOTES` applies."""
        ridge = isinstance(self.profile, profiles.OfRidge)
        if self.profile.unseen:
            return "unseen"
        if self.weight == self.profile.most:
            return "null" if ridge else "pooled"
        if self.weight == self.profile.least:
            return "exact" if ridge else "unpooled"
        return None

    @quietly
    def scores(self) -> pd.DataFrame:
        curvature = abs(self.profile.at(self.weight * np.exp(-0.1)).slope) / 0.1
        reach = 2.5 if self.limit else min(2.5, 7 / np.sqrt(curvature))
        near = self.weight * np.exp(reach * np.arange(-12, 13) / 12)
        near = near[(near > self.profile.least) & (near < self.profile.most)]
        weights = np.unique([*profiles.scan_weights(self.profile), *near, self.weight])
        weights = weights[abs(np.log10(weights / self.weight)) <= 4 + 8 * bool(self.limit)]
        return pd.DataFrame(
            {"log_evidence": [*map(self.log_evidence, weights)], "chosen": weights == self.weight},
            pd.Index(weights, name="strength"),
        )


def _fitted(
    base: Estimation,
    distributions: Sequence[ArrayDistribution],
    strata: pd.Index | None,
    variance: float,
) -> Estimation:
    """The fit under the strata's distributions, with an unknown noise now known."""
    function, likelihood = base.model.function, base.likelihood
    fields = [
        np.vstack([np.atleast_2d(distribution.parameters[name]) for distribution in distributions])
        for name in distributions[0].parameters
    ]
    distribution = type(distributions[0])(*fields)
    if isinstance(function, Proportion):
        distribution = beta.Beta(*np.hsplit(fields[0], 2))
    elif isinstance(function, Variance):
        distribution = gamma.InverseGamma(*fields)
    elif likelihood.has_unknown_noise:
        likelihood = likelihood.with_noise(float(np.sqrt(variance)))
    prior: Any = labelled(
        distribution,
        Labels(
            strata, function.names if function.parameters.declared[0].support == SIMPLEX else None
        ),
    )
    return replace(base, likelihood=likelihood, prior=prior)


def _split(base: Estimation, keys: Sequence[Hashable]) -> tuple[pd.Index, list[Estimation]]:
    groups = base.data.groups
    assert groups is not None
    if len(keys) == groups.nlevels:
        raise ModelError("prior_by= must leave a key of by= to tell a stratum's groups apart.")
    labels = groups.droplevel([name for name in groups.names if name not in keys])
    strata = labels.unique()
    codes = positions(strata, labels)
    parts = [base.stored.with_groups(groups[codes == s]) for s in range(len(strata))]
    return strata, [replace(base, stored=part) for part in parts]


def _shared_variance(parts: Sequence[Estimation], start: float) -> float:
    """The one noise variance of several strata: the pooled one that their best priors call for."""
    for _ in range(500):
        strata = [_Stratum(part, start) for part in parts]
        counts = [getattr(stratum.profile, "count", stratum.profile.most) for stratum in strata]
        before, start = start, np.average([s.best.variance for s in strata], weights=counts)
        if abs(start / before - 1) < 1e-11:
            break
    return float(start)


def by_evidence(base: Estimation, keys: Sequence[Hashable]) -> Tuning:
    """`base` has a flat prior, and `keys` names the levels of its groups that make the strata."""
    sd = base.likelihood.noise_sd
    strata, parts = _split(base, keys) if keys else (None, [base])
    variance = sd and sd**2
    for j, part in enumerate(parts if keys else ()):
        try:
            _Stratum(part, 1.0).profile  # noqa: B018
        except DataError as error:
            raise DataError(f"In the stratum {show(strata[j])}: {error}") from None  # type: ignore[index]
    if keys and base.likelihood.has_unknown_noise:
        variance = _shared_variance(parts, _Stratum(base, None).best.variance)
    each = [_Stratum(part, variance) for part in parts]
    fit = _fitted(
        base, [s.best.distribution for s in each], strata, variance or each[0].best.variance
    )
    limits: Array = np.array([stratum.limit for stratum in each])
    notes = []
    for limit in filter(None, dict.fromkeys(limits)):
        where = "" if strata is None else f"In {listing(strata[limits == limit])}: "
        notes.append(Note("no_finite_optimum", where + _NOTES[limit]))
    return Tuning(Fit(fit), "evidence", tuple(notes), _Scores(each, strata))


@dataclass(frozen=True, eq=False)
class _Scores:
    each: Sequence[_Stratum]
    strata: pd.Index | None

    def __call__(self) -> pd.DataFrame:
        tables = [stratum.scores() for stratum in self.each]
        if self.strata is None:
            return tables[0]
        return pd.concat(tables, keys=self.strata, names=self.strata.names)
