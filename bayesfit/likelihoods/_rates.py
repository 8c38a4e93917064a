"""Likelihoods of events that come at a constant `rate`."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from bayesfit._data.batch import Batch
from bayesfit._distributions import observations
from bayesfit._distributions.base import ArrayDistribution
from bayesfit._distributions.gamma import Gamma
from bayesfit._distributions.labels import Labels
from bayesfit._functions.rates import Rate
from bayesfit._numeric import Array, log_poisson
from bayesfit._statistics.counts import Counts
from bayesfit._statistics.reduced import Reduced
from bayesfit.likelihoods._base import Likelihood, NewData, exposure_of


class _Events(Likelihood):
    _jeffreys: ClassVar[float]

    def is_possible(self, statistics: Counts, n: Array) -> Array:
        return statistics.counts_are_whole

    def _function(self, data: Reduced, prior: object) -> Rate:
        assert isinstance(data.statistics, Counts)
        return Rate(Labels(data.groups, ("rate",)), data.n, data.statistics, (self._jeffreys,))


@dataclass(frozen=True, repr=False)
class Poisson(_Events):
    """y events, in an `exposure=` of time or space that is 1 by default.

    Examples
    --------
    >>> import bayesfit as bf
    >>> bf.fit(Poisson(), bf.priors.Gamma(1, rate=1), [3, 5], exposure=[2, 2]).posterior
    Gamma(shape=9, rate=5)
    """

    inputs = ("exposure",)
    _forms = {"Poisson": Rate}  # noqa: RUF012
    _jeffreys = 0.5

    def reduce(self, batch: Batch, keep_rows: bool) -> Counts:
        exposure = exposure_of(batch)
        return Counts.of_rows(
            batch, [batch.y.values], exposure, lambda y, rate: log_poisson(y, rate * exposure)
        )

    def _observation(self, theta: Array, new: NewData, data: Reduced) -> ArrayDistribution:
        return observations.Poisson(theta * new.size)

    def _predictive(self, posterior: ArrayDistribution, new: NewData) -> ArrayDistribution | None:
        if not isinstance(posterior, Gamma):
            return None
        shape, rate = posterior.rows(new.codes).parameters.values()
        return observations.NegativeBinomial(shape, new.size / rate, 0.0)


@dataclass(frozen=True, repr=False)
class Exponential(_Events):
    """Waiting times. A `censored=` row had not ended by its time.

    Examples
    --------
    >>> import bayesfit as bf
    >>> bf.fit(Exponential(), bf.priors.Gamma(1, rate=1), [2.0, 5.0], censored=[0, 1]).posterior
    Gamma(shape=2, rate=8)
    """

    inputs = ("censored",)
    _forms = {"Exponential": Rate}  # noqa: RUF012
    _jeffreys = 0.0

    def reduce(self, batch: Batch, keep_rows: bool) -> Counts:
        batch.y.require(batch.y.values >= 0, "a waiting time cannot be negative.")
        events = batch.total(1 - batch.get("censored", np.zeros(batch.size)))
        return Counts.of_totals(events[:, None], batch.total(batch.y.values), -events)

    def _observation(self, theta: Array, new: NewData, data: Reduced) -> ArrayDistribution:
        return Gamma(np.ones_like(new.size), theta)

    def _predictive(self, posterior: ArrayDistribution, new: NewData) -> ArrayDistribution | None:
        if not isinstance(posterior, Gamma):
            return None
        return observations.Lomax(*posterior.rows(new.codes).parameters.values())
