"""Likelihoods of independent trials with one chance of success, `p`."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from bayesfit._data.batch import Batch
from bayesfit._data.column import Column
from bayesfit._data.schema import Response
from bayesfit._distributions import counts, observations
from bayesfit._distributions.base import ArrayDistribution
from bayesfit._distributions.beta import Beta
from bayesfit._errors import ModelError, show
from bayesfit._functions.rates import Proportion
from bayesfit._numeric import BoolArray, FloatArray, Floats, log_poisson, stirling
from bayesfit._statistics.counts import Counts
from bayesfit._statistics.reduced import Reduced
from bayesfit._statistics.scatter import ScatteredCounts
from bayesfit.families._binomial import check_trials
from bayesfit.likelihoods._base import Likelihood
from bayesfit.likelihoods._declared import check_rows
from bayesfit.likelihoods._inputs import NewData, row_input
from bayesfit.likelihoods._totals import OneTotal, Total
from bayesfit.parameters import UNIT, Parameter
from bayesfit.priors import Prior

ROUND_OFF = 1e-12
"""Between two totals of the same weights."""


def _counts(successes: FloatArray, failures: FloatArray, trials: FloatArray) -> Counts:
    return Counts.of_totals(np.array([successes, failures]).T, trials)


def _log_binomial(
    successes: FloatArray, failures: FloatArray, p: FloatArray, q: FloatArray, trials: FloatArray
) -> FloatArray:
    """As two Poisson counts given their total, which is exact at huge counts. q is 1 - p."""
    return stirling(trials) + log_poisson(successes, trials * p) + log_poisson(failures, trials * q)


class _Trials(Likelihood):
    parameters = (Parameter("p", UNIT),)
    discrete = True
    _jeffreys_shapes: tuple[float, float]

    def likelihood_function(self, data: Reduced, prior: Prior) -> Proportion:
        assert isinstance(data.statistics, Counts)
        return Proportion(
            self.parameter_vector(), data.groups, data.n, data.statistics, self._jeffreys_shapes
        )

    def predictive(self, posterior: ArrayDistribution, new: NewData) -> ArrayDistribution | None:
        if not isinstance(posterior, Beta):
            return None
        a, b = posterior.rows(new.codes).parameters.values()
        return self._beta_predictive(a, b, new)

    def _beta_predictive(self, a: FloatArray, b: FloatArray, new: NewData) -> ArrayDistribution:
        raise NotImplementedError


class _FixedTrials(_Trials):
    """The number of trials was fixed, and the successes were counted."""

    _jeffreys_shapes = (0.5, 0.5)

    @property
    def new_inputs(self) -> tuple[str, ...]:
        return ("trials",)

    def sample_sizes(self, data: Reduced) -> FloatArray:
        assert isinstance(data.statistics, Counts)
        return data.statistics.exposure

    def is_possible(self, statistics: Counts, n: FloatArray) -> BoolArray:
        return statistics.counts_are_whole & statistics.counts_fill_exposure

    def _beta_predictive(self, a: FloatArray, b: FloatArray, new: NewData) -> ArrayDistribution:
        return counts.BetaBinomial(new.column("trials"), a, b)

    def total(self, theta: FloatArray, new: NewData, frequency: FloatArray) -> Total:
        trials = frequency @ new.column("trials")

        def statistics(totals: FloatArray) -> Counts:
            successes = totals[:, 0]
            return _counts(successes, trials - successes, np.repeat(trials, len(totals)))

        return OneTotal(statistics, observations.Binomial(trials, theta[None]))


@dataclass(frozen=True, repr=False)
class Bernoulli(_FixedTrials):
    """One trial a row, which succeeds with probability `p`.

    Parameters
    ----------
    success
        Which of two labels is the success. It is not needed for 0/1, -1/+1, yes/no or true/false.

    Examples
    --------
    >>> import bayesfit as bf
    >>> bf.fit(Bernoulli(success="won"), bf.priors.Beta(1, 1), ["won", "lost", "won"]).posterior
    Beta(a=3, b=2)
    """

    success: Hashable | None = None
    forms = {"Bernoulli": Proportion}  # noqa: RUF012

    def distribution(self, p: FloatArray, trials: Floats = 1.0) -> observations.Binomial:
        return observations.Binomial(trials, p)

    def response(self, given: Mapping[str, Any]) -> Response:
        return "binary"

    def reduce(self, batch: Batch, keep_rows: bool) -> Counts:
        successes = batch.count(batch.y.values)
        return _counts(successes, batch.n - successes, batch.n)

    def is_possible(self, statistics: Counts, n: FloatArray) -> BoolArray:
        one_trial_a_row = np.isclose(statistics.exposure, n, ROUND_OFF, 0)
        return super().is_possible(statistics, n) & one_trial_a_row


@dataclass(frozen=True, repr=False)
class Binomial(_FixedTrials):
    """y successes in `trials=`, each with probability `p`.

    Examples
    --------
    >>> import bayesfit as bf
    >>> bf.fit(Binomial(), bf.priors.Beta(1, 1), [3, 4], trials=[10, 10]).posterior
    Beta(a=8, b=14)
    """

    inputs = ("trials",)
    required = ("trials",)
    forms = {"Binomial": Proportion}  # noqa: RUF012
    overdispersion_advice = (
        "Give each row its own p: use priors.Hierarchical(priors.Beta) with by= the row's id, or "
        'to compare groups, likelihoods.LogisticRegression() with formula="y ~ group + (1 | row)".'
    )

    def distribution(self, p: FloatArray, trials: Floats) -> observations.Binomial:
        return observations.Binomial(trials, p)

    def check(self, y: Column, trials: Column) -> None:
        check_trials(y, trials)

    def reduce(self, batch: Batch, keep_rows: bool) -> Counts:
        check_rows(self, batch, self.inputs)
        successes, trials = batch.y.values, row_input(batch, "trials")
        outcomes = [successes, trials - successes]
        return ScatteredCounts.of_rows(batch, outcomes, trials, _log_binomial)


class _Waiting(_Trials):
    """The number of successes was fixed, and the failures were counted."""

    _jeffreys_shapes = (0.0, 0.5)

    def is_possible(self, statistics: Counts, n: FloatArray) -> BoolArray:
        failures = statistics.counts[:, 1]
        return (failures == np.floor(failures)) & statistics.counts_fill_exposure

    @property
    def _successes_in_a_row(self) -> float:
        return 1.0

    def total(self, theta: FloatArray, new: NewData, frequency: FloatArray) -> Total:
        successes = self._successes_in_a_row * frequency.sum()

        def statistics(totals: FloatArray) -> Counts:
            failures = totals[:, 0]
            return _counts(np.full(len(totals), successes), failures, successes + failures)

        odds = (1 - theta[None]) / theta
        return OneTotal(statistics, observations.NegativeBinomial(successes, odds, 0.0))


@dataclass(frozen=True, repr=False)
class Geometric(_Waiting):
    """The wait for the first success, which each trial brings with probability `p`.

    A `censored=` row is one that was given up after y trials, all of them failures.

    Parameters
    ----------
    start
        1 if y is the trial on which the success came, or 0 if y is the failures before it.

    Examples
    --------
    >>> import bayesfit as bf
    >>> bf.fit(Geometric(), bf.priors.Beta(1, 1), [2, 5], censored=[0, 1]).posterior
    Beta(a=2, b=7)
    """

    start: int = 1
    inputs = ("censored",)
    forms = {"Geometric": Proportion}  # noqa: RUF012

    def __post_init__(self) -> None:
        if self.start not in (0, 1):
            raise ModelError(f"Geometric's start must be 0 or 1, not {show(self.start)}.")

    def logpdf(self, y: FloatArray, p: FloatArray, censored: Floats = 0.0) -> FloatArray:
        ended = 1 - censored
        return special.xlogy(ended, p) + special.xlog1py(y - self.start * ended, -p)

    def distribution(self, p: FloatArray) -> observations.NegativeBinomial:
        return observations.NegativeBinomial(1.0, (1 - p) / p, float(self.start))

    def reduce(self, batch: Batch, keep_rows: bool) -> Counts:
        ended = 1 - row_input(batch, "censored")
        failures = batch.y.counts("a waiting time") - self.start * ended
        batch.y.require(
            failures >= 0, "trials are counted from 1. To count failures, pass start=0."
        )
        successes, failures = batch.total(ended), batch.total(failures)
        return _counts(successes, failures, successes + failures)

    def _beta_predictive(self, a: FloatArray, b: FloatArray, new: NewData) -> ArrayDistribution:
        return counts.BetaNegativeBinomial(1.0, a, b, float(self.start))


@dataclass(frozen=True, repr=False)
class NegativeBinomial(_Waiting):
    """The failures before a known number of successes, as in `scipy.stats.nbinom`.

    Parameters
    ----------
    successes
        How many were waited for, each with probability `p`.

    Examples
    --------
    >>> import bayesfit as bf
    >>> bf.fit(NegativeBinomial(3), bf.priors.Beta(1, 1), [0, 4]).posterior
    Beta(a=7, b=5)
    """

    successes: float
    forms = {"NegativeBinomial": Proportion}  # noqa: RUF012

    def __post_init__(self) -> None:
        self._set_number("successes")

    @property
    def _successes_in_a_row(self) -> float:
        return self.successes

    def distribution(self, p: FloatArray) -> observations.NegativeBinomial:
        return observations.NegativeBinomial(self.successes, (1 - p) / p, 0.0)

    def reduce(self, batch: Batch, keep_rows: bool) -> Counts:
        failures = batch.y.counts("a count of failures")
        successes = np.full(batch.size, self.successes)
        return Counts.of_rows(batch, [successes, failures], successes + failures, _log_last_wins)

    def _beta_predictive(self, a: FloatArray, b: FloatArray, new: NewData) -> ArrayDistribution:
        return counts.BetaNegativeBinomial(self.successes, a, b, 0.0)


def _log_last_wins(
    successes: FloatArray, failures: FloatArray, p: FloatArray, q: FloatArray, trials: FloatArray
) -> FloatArray:
    """The binomial probability, times the chance that the last trial is a success."""
    return _log_binomial(successes, failures, p, q, trials) + np.log(successes / trials)
