"""Likelihoods of events that come at a constant `rate`."""

from dataclasses import dataclass

import numpy as np

from bayesfit._data.batch import Batch
from bayesfit._data.column import Column
from bayesfit._distributions import observations
from bayesfit._distributions.base import ArrayDistribution
from bayesfit._distributions.gamma import Gamma
from bayesfit._functions.rates import Rate
from bayesfit._numeric import BoolArray, FloatArray, Floats, log_poisson
from bayesfit._statistics.counts import Counts
from bayesfit._statistics.reduced import Reduced
from bayesfit._statistics.scatter import ScatteredCounts
from bayesfit.families._poisson import check_exposure
from bayesfit.likelihoods._base import Likelihood
from bayesfit.likelihoods._declared import check_rows
from bayesfit.likelihoods._inputs import NewData, row_input
from bayesfit.likelihoods._totals import OneTotal, Total
from bayesfit.parameters import POSITIVE, Parameter
from bayesfit.priors import Prior


class _Events(Likelihood):
    parameters = (Parameter("rate", POSITIVE),)
    _jeffreys_shape: float

    def is_possible(self, statistics: Counts, n: FloatArray) -> BoolArray:
        return statistics.counts_are_whole

    def likelihood_function(self, data: Reduced, prior: Prior) -> Rate:
        assert isinstance(data.statistics, Counts)
        jeffreys = (self._jeffreys_shape,)
        return Rate(self.parameter_vector(), data.groups, data.n, data.statistics, jeffreys)

    def predictive(self, posterior: ArrayDistribution, new: NewData) -> ArrayDistribution | None:
        if not isinstance(posterior, Gamma):
            return None
        shape, rate = posterior.rows(new.codes).parameters.values()
        return self._gamma_predictive(shape, rate, new)

    def _gamma_predictive(
        self, shape: FloatArray, rate: FloatArray, new: NewData
    ) -> ArrayDistribution:
        raise NotImplementedError


@dataclass(frozen=True, repr=False)
class Poisson(_Events):
    """y events at a `rate`, in an `exposure=` of time or space that is 1 by default.

    Examples
    --------
    >>> import bayesfit as bf
    >>> bf.fit(Poisson(), bf.priors.Gamma(1, rate=1), [3, 5], exposure=[2, 2]).posterior
    Gamma(shape=9, rate=5)
    """

    inputs = ("exposure",)
    discrete = True
    forms = {"Poisson": Rate}  # noqa: RUF012
    overdispersion_advice = (
        'Use likelihoods.NegativeBinomialRegression() with formula="y ~ 1" and any by=, under a '
        "prior such as priors.Weak()."
    )
    _jeffreys_shape = 0.5

    def logpdf(self, y: FloatArray, rate: FloatArray, exposure: Floats = 1.0) -> FloatArray:
        return log_poisson(y, rate * exposure)

    def distribution(self, rate: FloatArray, exposure: Floats = 1.0) -> observations.Poisson:
        return observations.Poisson(rate * exposure)

    def check(self, y: Column, exposure: Column | None = None) -> None:
        check_exposure(y, exposure)

    def reduce(self, batch: Batch, keep_rows: bool) -> Counts:
        check_rows(self, batch, self.inputs)
        exposure = row_input(batch, "exposure")
        return ScatteredCounts.of_rows(batch, [batch.y.values], exposure, self.logpdf)

    def total(self, theta: FloatArray, new: NewData, frequency: FloatArray) -> Total:
        exposure = frequency @ new.column("exposure")

        def statistics(events: FloatArray) -> Counts:
            return Counts.of_totals(events, np.repeat(exposure, len(events)))

        return OneTotal(statistics, observations.Poisson(theta[None] * exposure))

    def _gamma_predictive(
        self, shape: FloatArray, rate: FloatArray, new: NewData
    ) -> ArrayDistribution:
        return observations.NegativeBinomial(shape, new.column("exposure") / rate, 0.0)


@dataclass(frozen=True, repr=False)
class Exponential(_Events):
    """Waiting times for an event of a `rate`. A `censored=` row had not ended by its time.

    Examples
    --------
    >>> import bayesfit as bf
    >>> bf.fit(Exponential(), bf.priors.Gamma(1, rate=1), [2.0, 5.0], censored=[0, 1]).posterior
    Gamma(shape=2, rate=8)
    """

    inputs = ("censored",)
    forms = {"Exponential": Rate}  # noqa: RUF012
    _jeffreys_shape = 0.0

    def distribution(self, rate: FloatArray) -> Gamma:
        return Gamma(np.ones_like(rate), rate)

    def check(self, y: Column, censored: Column | None = None) -> None:
        y.require(y.values >= 0, "a waiting time cannot be negative.")

    def reduce(self, batch: Batch, keep_rows: bool) -> Counts:
        check_rows(self, batch, self.inputs)
        events = batch.total(1 - row_input(batch, "censored"))
        # At the MLE, rate times the total time is the number of events.
        return Counts.of_totals(events[:, None], batch.total(batch.y.values), constant=-events)

    def total(self, theta: FloatArray, new: NewData, frequency: FloatArray) -> Total:
        events = frequency.sum()

        def statistics(times: FloatArray) -> Counts:
            return Counts.of_totals(np.full(times.shape, events), times[:, 0], constant=-events)

        return OneTotal(statistics, Gamma(events, theta[None]))

    def _gamma_predictive(
        self, shape: FloatArray, rate: FloatArray, new: NewData
    ) -> ArrayDistribution:
        return observations.Lomax(shape, rate)
