"""The new rows whose posterior moments are infinite, for each kind of fit with a log link."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy

from bayesfit._distributions.base import ArrayDistribution
from bayesfit._distributions.mixture import WithMoments
from bayesfit._estimation.estimation import Estimation
from bayesfit._estimation.log_link import LogLinkTails, MixedLogLinkTails, rate_of_effects
from bayesfit._estimation.moments import MEAN, SQUARE, Moment
from bayesfit._inference.multilevel.members import predictors_of
from bayesfit._inference.multilevel.strata import Stratum, hierarchical_prior
from bayesfit._inference.unused import Remainder
from bayesfit._multilevel.generalised import GeneralisedMixed
from bayesfit._numeric import BoolArray, FloatArray
from bayesfit.likelihoods._inputs import NewData

Marks = Callable[[Moment], BoolArray]
"""Marks the rows for which a moment is infinite."""


def infinite_rows(estimation: Estimation, new: NewData, moment: Moment) -> BoolArray:
    """For a fit without group terms."""
    is_infinite = np.zeros(len(new), bool)
    function = estimation.model.generalised
    if function is None:
        is_pooled = estimation.prior.is_hierarchical and estimation.schema.response == "positive"
        return _of_empty_groups(estimation, moment)[new.codes] if is_pooled else is_infinite
    if not function.family.has_known_tails:
        return is_infinite
    if estimation.prior.is_hierarchical:
        return _of_ridge(estimation, new, moment) & has_exposure(new)
    ones = np.ones((len(new), int(function.intercept)))
    design = scipy.sparse.hstack([ones, scipy.sparse.csr_array(new.X)], format="csr")
    for group in np.unique(new.codes):
        rows = np.flatnonzero(new.codes == group)
        model, own = estimation.inference.groups[group].model, design[rows]
        remainder = Remainder.of(model) if estimation.posterior.spaces else None
        if remainder is not None:
            model, own = remainder.model, own[:, np.flatnonzero(remainder.kept[: own.shape[1]])]
        is_infinite[rows] = LogLinkTails.of_regression(model).is_infinite(own, moment)
    return is_infinite & has_exposure(new)


def has_exposure(new: NewData) -> BoolArray:
    """A count without any is surely 0."""
    return np.asarray(new.column("exposure")[:, 0] > 0)


def _of_ridge(estimation: Estimation, new: NewData, moment: Moment) -> BoolArray:
    """Slopes that come from one population are the effects of a mixed model."""
    (stratum,) = estimation.inference.strata
    model, predictors = stratum.inference.model, predictors_of(stratum, new)
    assert isinstance(model.function, GeneralisedMixed) and predictors.Z is not None
    tails = MixedLogLinkTails(model, model.function)
    return tails.is_infinite(predictors.X, predictors.Z, (), moment)


def _of_empty_groups(estimation: Estimation, moment: Moment) -> BoolArray:
    """By group. The mean of log y in one without rows is a new draw from its population."""
    is_infinite = np.zeros(len(estimation.data.n), bool)
    for stratum in estimation.inference.strata:
        is_infinite[stratum.groups] = rate_in_population(estimation, stratum) < moment.tilt
    return is_infinite & (estimation.data.n == 0)


def rate_in_population(estimation: Estimation, stratum: Stratum) -> float:
    """At which the log density of a group's parameter falls far out, with its spread unknown."""
    if "spread" in hierarchical_prior(estimation.model).known:
        return np.inf
    model = stratum.inference.model
    kinds = map(stratum.pooling.kind_of, model.parameters.names)
    return max(rate_of_effects(model, j) for j, kind in enumerate(kinds) if kind == "spread")


def with_infinite_moments(predictive: ArrayDistribution, marks: Marks) -> ArrayDistribution:
    return WithMoments(predictive, _Moments(predictive, marks))


@dataclass(frozen=True, eq=False)
class _Moments:
    """Those of an average over nodes, except where they are known to be infinite."""

    averaged: ArrayDistribution
    marks: Marks

    @cached_property
    def _lacks_mean(self) -> BoolArray:
        return self.marks(MEAN)

    @cached_property
    def _lacks_sd(self) -> BoolArray:
        return self._lacks_mean | self.marks(SQUARE)

    def mean(self) -> FloatArray:
        return self._moment(self._lacks_mean, lambda own: own.mean())

    def sd(self) -> FloatArray:
        return self._moment(self._lacks_sd, lambda own: own.sd())

    def _moment(
        self, is_infinite: BoolArray, moment_of: Callable[[ArrayDistribution], FloatArray]
    ) -> FloatArray:
        """A row that has no distribution keeps its NaN."""
        if not is_infinite.any():
            return moment_of(self.averaged)
        moment = np.where(np.isnan(self.averaged.cdf(1.0)), np.nan, np.inf)
        rest = np.flatnonzero(~is_infinite)
        if len(rest):
            moment[rest] = moment_of(self.averaged.rows(rest))
        return moment
