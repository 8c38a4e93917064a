"""Distributions of one observation: at known parameters, and for rates with a Gamma posterior."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from bayesfit._distributions.base import ArrayDistribution, Generator, Index, Joint
from bayesfit._distributions.beta import Beta
from bayesfit._distributions.counts import Count, binomial_draws, multinomial_draws, poisson_draws
from bayesfit._distributions.gamma import Gamma
from bayesfit._distributions.modes import count_below
from bayesfit._distributions.tails import mend
from bayesfit._numeric import FloatArray, Floats, log_multinomial, log_poisson, pair


@dataclass(frozen=True, eq=False)
class Binomial(Count):
    """Successes in `trials`, each with probability `p`."""

    trials: Floats
    p: Floats

    def support(self) -> tuple[Floats, Floats]:
        return 0.0, self.trials

    def mean(self) -> FloatArray:
        return np.asarray(self.trials * self.p)

    def sd(self) -> FloatArray:
        return np.sqrt(self.mean() * (1 - self.p))

    def mode(self) -> FloatArray:
        return count_below((self.trials + 1) * self.p, most=self.trials)

    def _log_mass(self, k: FloatArray) -> FloatArray:
        return log_multinomial(pair(k, self.trials - k), pair(self.p, 1 - self.p))

    def _tail(self, k: FloatArray, upper: bool) -> FloatArray:
        """K > k exactly when the (k + 1)th smallest of `trials` uniform draws is below p."""
        order_statistic = Beta(k + 1, self.trials - k)
        return order_statistic.cdf(self.p) if upper else order_statistic.sf(self.p)

    def sample(self, rng: Generator, size: int) -> FloatArray:
        p = np.broadcast_to(self.p, (size, *self.shape))
        return binomial_draws(rng, self.trials, p)


@dataclass(frozen=True, eq=False)
class Categorical(Joint):
    """One observation of a category, as a row of zeros with a single one."""

    p: FloatArray

    @property
    def discrete(self) -> bool:
        return True

    @property
    def marginals(self) -> Binomial:
        return Binomial(1.0, self.p)

    def joint_logpdf(self, x: FloatArray) -> FloatArray:
        is_one_hot = (x.sum(-1) == 1) & ((x == 0) | (x == 1)).all(-1)
        return np.where(is_one_hot, special.xlogy(x, self.p).sum(-1), -np.inf)

    def sample(self, rng: Generator, size: int) -> FloatArray:
        p = np.broadcast_to(self.p, (size, *self.shape))
        return multinomial_draws(rng, 1, p)


@dataclass(frozen=True, eq=False)
class Poisson(Count):
    """A count of independent events, with the mean `expected`."""

    expected: Floats

    def mean(self) -> FloatArray:
        return np.asarray(self.expected)

    def sd(self) -> FloatArray:
        return np.sqrt(self.expected)

    def mode(self) -> FloatArray:
        return count_below(self.expected)

    def _log_mass(self, k: FloatArray) -> FloatArray:
        return log_poisson(k, self.expected)

    def _tail(self, k: FloatArray, upper: bool) -> FloatArray:
        """K > k exactly when event k + 1 of a process of rate 1 arrives by the time `expected`."""
        arrival = Gamma(k + 1, rate=1.0)
        return arrival.cdf(self.expected) if upper else arrival.sf(self.expected)

    def sample(self, rng: Generator, size: int) -> FloatArray:
        return poisson_draws(rng, np.broadcast_to(self.expected, (size, *self.shape)))


@dataclass(frozen=True, eq=False)
class NegativeBinomial(Count):
    """`start` plus the failures before `successes` successes, given the `odds` of failure."""

    successes: Floats
    odds: Floats
    start: Floats

    @property
    def _chances(self) -> tuple[Floats, Floats]:
        """The chance p of a success and q of a failure. Even a tiny one keeps its digits."""
        p = 1 / (1 + self.odds)
        return p, self.odds * p

    def support(self) -> tuple[Floats, Floats]:
        return self.start, np.inf

    def mean(self) -> FloatArray:
        return np.asarray(self.start + self.successes * self.odds)

    def sd(self) -> FloatArray:
        return np.sqrt(self.successes * self.odds * (1 + self.odds))

    def mode(self) -> FloatArray:
        return self.start + count_below((self.successes - 1) * self.odds)

    def _log_mass(self, k: FloatArray) -> FloatArray:
        """The chance of these counts in any order, times that of a success coming last."""
        p, q = self._chances
        failures = k - self.start
        any_order = log_multinomial(pair(self.successes, failures), pair(p, q))
        success_last = np.log(self.successes / (self.successes + failures))
        return any_order + success_last

    def _tail(self, k: FloatArray, upper: bool) -> FloatArray:
        """P(K <= k) is the cdf of Beta(successes, failures + 1) at p.

        If q is the smaller chance, and so the more precise, the mirrored Beta is taken at q.
        """
        p, q = self._chances
        failures = k - self.start
        is_mirrored = p >= q
        a = np.where(is_mirrored, failures + 1, self.successes)
        b = np.where(is_mirrored, self.successes, failures + 1)
        x = np.minimum(p, q)
        is_below = is_mirrored == upper
        tail = mend(np.empty(a.shape), is_below, lambda a, b, x: Beta(a, b).cdf(x), a, b, x)
        return mend(tail, np.logical_not(is_below), lambda a, b, x: Beta(a, b).sf(x), a, b, x)

    def sample(self, rng: Generator, size: int) -> FloatArray:
        """The failures are Poisson with a mean that is Gamma distributed."""
        mean = rng.standard_gamma(self.successes, (size, *self.shape)) * self.odds
        return self.start + poisson_draws(rng, mean)

    def to_scipy(self, stats: Any) -> Any:
        p, _ = self._chances
        return stats.nbinom(self.successes, p, loc=self.start)


@dataclass(frozen=True, eq=False)
class Lomax(ArrayDistribution):
    """An exponential waiting time whose rate is Gamma(a, rate=scale).

    The chance of waiting longer than x is (1 + x / scale)^(-a).
    """

    a: Floats
    scale: Floats
    bounds = (0.0, np.inf)
    has_simple_shape = True

    def mean(self) -> FloatArray:
        return self.scale / np.maximum(self.a - 1, 0)

    def sd(self) -> FloatArray:
        return self.mean() * np.sqrt(self.a / np.maximum(self.a - 2, 0))

    def mode(self) -> FloatArray:
        return np.where(np.isnan(self.a + self.scale), np.nan, 0.0)

    def logsf(self, x: Floats) -> FloatArray:
        return -self.a * np.log1p(np.maximum(x, 0) / self.scale)

    def sf(self, x: Floats) -> FloatArray:
        return np.exp(self.logsf(x))

    def cdf(self, x: Floats) -> FloatArray:
        return -np.expm1(self.logsf(x))

    def logpdf(self, x: Floats) -> FloatArray:
        hazard = self.a / (self.scale + x)
        return np.where(x < 0, -np.inf, np.log(hazard) + self.logsf(x))

    def quantile(self, q: Floats) -> FloatArray:
        return self.scale * np.expm1(-np.log1p(-q) / self.a)

    def to_scipy(self, stats: Any) -> Any:
        return stats.lomax(self.a, scale=self.scale)


@dataclass(frozen=True, eq=False)
class Weibull(ArrayDistribution):
    """The chance of lasting longer than x is exp(-(x / scale)^a)."""

    a: Floats
    scale: Floats
    bounds = (0.0, np.inf)
    has_simple_shape = True

    def mean(self) -> FloatArray:
        return self.scale * special.gamma(1 + 1 / self.a)

    def sd(self) -> FloatArray:
        """(sd / mean)^2 is Gamma(1 + 2 / a) / Gamma(1 + 1 / a)^2 - 1."""
        log_ratio = special.gammaln(1 + 2 / self.a) - 2 * special.gammaln(1 + 1 / self.a)
        return self.mean() * np.sqrt(np.expm1(log_ratio))

    def mode(self) -> FloatArray:
        return self.scale * np.maximum(1 - 1 / self.a, 0) ** (1 / self.a)

    def logsf(self, x: Floats) -> FloatArray:
        return -((np.maximum(x, 0) / self.scale) ** self.a)

    def sf(self, x: Floats) -> FloatArray:
        return np.exp(self.logsf(x))

    def cdf(self, x: Floats) -> FloatArray:
        return -np.expm1(self.logsf(x))

    def logpdf(self, x: Floats) -> FloatArray:
        log_hazard = np.log(self.a / self.scale) + special.xlogy(self.a - 1, x / self.scale)
        return np.where((x < 0) | (x == np.inf), -np.inf, log_hazard + self.logsf(x))

    def quantile(self, q: Floats) -> FloatArray:
        return self.scale * (-np.log1p(-q)) ** (1 / self.a)

    def to_scipy(self, stats: Any) -> Any:
        return stats.weibull_min(self.a, scale=self.scale)


@dataclass(frozen=True, eq=False)
class Exponentiated(ArrayDistribution):
    """The distribution of e^x, where x has the distribution `log`."""

    log: ArrayDistribution
    light: bool = True
    """Whether x has tails as light as a Gaussian's. With a t's tails, e^x has no finite moment."""
    bounds = (0.0, np.inf)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.log.shape

    @property
    def has_simple_shape(self) -> bool:
        """With heavier tails than a Gaussian's, e^x has a pole at 0 beside its peak."""
        return self.log.is_gaussian

    def rows(self, index: Index) -> ArrayDistribution:
        return Exponentiated(self.log.rows(index), self.light)

    def columns(self, index: Index) -> ArrayDistribution:
        return Exponentiated(self.log.columns(index), self.light)

    def mean(self) -> FloatArray:
        if not self.light:
            return self._infinite_moment()
        return np.exp(self.log.log_mgf(1))

    def sd(self) -> FloatArray:
        """With M the moment generating function of x, (sd / mean)^2 is M(2) / M(1)^2 - 1."""
        if not self.light:
            return self._infinite_moment()
        log_mean = self.log.log_mgf(1)
        relative_variance = np.expm1(self.log.log_mgf(2) - 2 * log_mean)
        return np.exp(log_mean) * np.sqrt(relative_variance)

    def _infinite_moment(self) -> FloatArray:
        """Inf in each cell whose distribution exists, and NaN in the others."""
        exists = np.isfinite(self.log.quantile(0.5))
        return np.where(exists, np.inf, np.nan)

    def mode(self) -> FloatArray:
        if self.log.is_gaussian:
            return np.exp(self.log.mean() - self.log.sd() ** 2)
        return super().mode()

    def landmarks(self) -> FloatArray:
        return np.exp(self.log.landmarks())

    def cdf(self, x: Floats) -> FloatArray:
        return self.log.cdf(np.log(np.maximum(x, 0)))

    def sf(self, x: Floats) -> FloatArray:
        return self.log.sf(np.log(np.maximum(x, 0)))

    def logpdf(self, x: Floats) -> FloatArray:
        log_x = np.log(x)
        return np.where(x <= 0, -np.inf, self.log.logpdf(log_x) - log_x)

    def quantile(self, q: Floats) -> FloatArray:
        return np.exp(self.log.quantile(q))

    def sample(self, rng: Generator, size: int) -> FloatArray:
        return np.exp(self.log.sample(rng, size))

    def to_scipy(self, stats: Any) -> Any:
        is_log_normal = self.log.is_gaussian and self.log.is_independent
        if not is_log_normal:
            return super().to_scipy(stats)
        mean, sd = self.log.squeezed().parameters.values()
        return stats.lognorm(sd, scale=np.exp(mean))
