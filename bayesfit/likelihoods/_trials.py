"""Likelihoods of independent trials with one chance of success, `p`."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesfit._data.batch import Batch
from bayesfit._data.schema import Response
from bayesfit._distributions import counts, observations
from bayesfit._distributions.base import ArrayDistribution
from bayesfit._distributions.beta import Beta
from bayesfit._distributions.labels import Labels
from bayesfit._errors import ModelError, show
from bayesfit._functions.rates import Proportion
from bayesfit._numeric import Array, log_poisson, stirling
from bayesfit._statistics.counts import Counts
from bayesfit._statistics.reduced import Reduced
from bayesfit.likelihoods._base import Likelihood, NewData, trials_of


def _tally(successes: Array, failures: Array) -> Counts:
    return Counts.of_totals(np.array([successes, failures]).T, successes + failures)


def _log_binomial(successes: Array, failures: Array, p: Array, q: Array) -> Array:
    trials = successes + failures
    return stirling(trials) + log_poisson(successes, trials * p) + log_poisson(failures, trials * q)


class _FixedTrials(Likelihood):
    def _observations(self, data: Reduced) -> Array:
        assert isinstance(data.statistics, Counts)
        return data.statistics.exposure

    def is_possible(self, statistics: Counts, n: Array) -> Array:
        return statistics.counts_are_whole & statistics.counts_fill_exposure

    def _function(self, data: Reduced, prior: object) -> Proportion:
        assert isinstance(data.statistics, Counts)
        return Proportion(Labels(data.groups, ("p",)), data.n, data.statistics, (0.5, 0.5))

    def _observation(self, theta: Array, new: NewData, data: Reduced) -> ArrayDistribution:
        return observations.Binomial(new.size, theta)

    def _predictive(self, posterior: ArrayDistribution, new: NewData) -> ArrayDistribution | None:
        if not isinstance(posterior, Beta):
            return None
        return counts.BetaBinomial(new.size, **posterior.rows(new.codes).parameters)


@dataclass(frozen=True, repr=False)
class Bernoulli(_FixedTrials):
    """One trial a row: 0/1, -1/+1, yes/no or true/false, or two labels of which one is `success`.

    Examples
    --------
    >>> import bayesfit as bf
    >>> bf.fit(Bernoulli(success="won"), bf.priors.Beta(1, 1), ["won", "lost", "won"]).posterior
    Beta(a=3, b=2)
    """

    success: Hashable | None = None
    _forms = {"Bernoulli": Proportion}  # noqa: RUF012

    def response(self, given: Mapping[str, Any]) -> Response:
        return "binary"

    def is_possible(self, statistics: Counts, n: Array) -> Array:
        return super().is_possible(statistics, n) & np.isclose(statistics.exposure, n, 1e-12, 0)

    def reduce(self, batch: Batch, keep_rows: bool) -> Counts:
        successes = batch.count(batch.y.values)
        return _tally(successes, batch.n - successes)


@dataclass(frozen=True, repr=False)
class Binomial(_FixedTrials):
    """y successes in `trials=`.

    Examples
    --------
    >>> import bayesfit as bf
    >>> bf.fit(Binomial(), bf.priors.Beta(1, 1), [3, 4], trials=[10, 10]).posterior
    Beta(a=8, b=14)
    """

    inputs = required = ("trials",)
    _forms = {"Binomial": Proportion}  # noqa: RUF012

    def reduce(self, batch: Batch, keep_rows: bool) -> Counts:
        trials = trials_of(batch)
        return Counts.of_rows(
            batch, [batch.y.values, trials - batch.y.values], trials, _log_binomial
        )


class _Waiting(Likelihood):
    @property
    def _plan(self) -> tuple[float, float]:
        """The successes waited for, and the least possible y."""
        raise NotImplementedError

    def is_possible(self, statistics: Counts, n: Array) -> Array:
        failures = statistics.counts[:, 1]
        return (failures == np.floor(failures)) & statistics.counts_fill_exposure

    def _function(self, data: Reduced, prior: object) -> Proportion:
        assert isinstance(data.statistics, Counts)
        return Proportion(Labels(data.groups, ("p",)), data.n, data.statistics, (0.0, 0.5))

    def _observation(self, theta: Array, new: NewData, data: Reduced) -> ArrayDistribution:
        return observations.NegativeBinomial(
            self._plan[0] + 0 * new.size, (1 - theta) / theta, self._plan[1]
        )

    def _predictive(self, posterior: ArrayDistribution, new: NewData) -> ArrayDistribution | None:
        if not isinstance(posterior, Beta):
            return None
        a, b = posterior.rows(new.codes).parameters.values()
        return counts.BetaNegativeBinomial(self._plan[0], a, b, self._plan[1])


@dataclass(frozen=True, repr=False)
class Geometric(_Waiting):
    """The trial on which the first success came or, with `start=0`, the failures before it.

    A `censored=` row is one that was given up after y trials, all of them failures.

    Examples
    --------
    >>> import bayesfit as bf
    >>> bf.fit(Geometric(), bf.priors.Beta(1, 1), [2, 5], censored=[0, 1]).posterior
    Beta(a=2, b=7)
    """

    start: int = 1
    inputs = ("censored",)
    _forms = {"Geometric": Proportion}  # noqa: RUF012

    def __post_init__(self) -> None:
        if self.start not in (0, 1):
            raise ModelError(f"Geometric's start must be 0 or 1, not {show(self.start)}.")

    @property
    def _plan(self) -> tuple[float, float]:
        return 1.0, float(self.start)

    def reduce(self, batch: Batch, keep_rows: bool) -> Counts:
        ended = 1 - batch.get("censored", np.zeros(batch.size))
        failures = batch.y.counts("a waiting time") - self.start * ended
        batch.y.require(
            failures >= 0, "trials are counted from 1. To count failures, pass start=0."
        )
        return _tally(batch.total(ended), batch.total(failures))


@dataclass(frozen=True, repr=False)
class NegativeBinomial(_Waiting):
    """The failures before a known number of `successes`, as in `scipy.stats.nbinom`.

    Examples
    --------
    >>> import bayesfit as bf
    >>> bf.fit(NegativeBinomial(3), bf.priors.Beta(1, 1), [0, 4]).posterior
    Beta(a=7, b=5)
    """

    successes: float
    _forms = {"NegativeBinomial": Proportion}  # noqa: RUF012

    def __post_init__(self) -> None:
        self._set_number("successes")

    @property
    def _plan(self) -> tuple[float, float]:
        return self.successes, 0.0

    def reduce(self, batch: Batch, keep_rows: bool) -> Counts:
        failures = batch.y.counts("a count of failures")

        def log_probability(r: Array, k: Array, p: Array, q: Array) -> Array:
            return _log_binomial(r, k, p, q) + np.log(r / (r + k))

        successes = np.full(batch.size, self.successes)
        return Counts.of_rows(batch, [successes, failures], successes + failures, log_probability)
