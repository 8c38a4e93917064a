"""Distributions of one observation: at known parameters, and for rates with a Gamma posterior."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from bayesfit._distributions.base import ArrayDistribution, Generator, Joint
from bayesfit._distributions.beta import Beta
from bayesfit._distributions.counts import Count, binomial_draws, poisson_draws
from bayesfit._distributions.gamma import Gamma
from bayesfit._distributions.symmetric import Normal
from bayesfit._numeric import Array, log_multinomial, log_poisson, pair


@dataclass(frozen=True, eq=False)
class Binomial(Count):
    trials: Array
    p: Array

    def support(self) -> tuple[Array, Array]:
        return 0.0, self.trials

    def mean(self) -> Array:
        return self.trials * self.p

    def sd(self) -> Array:
        return np.sqrt(self.mean() * (1 - self.p))

    def _log_mass(self, k: Array) -> Array:
        return log_multinomial(pair(k, self.trials - k), pair(self.p, 1 - self.p))

    def _tail(self, k: Array, upper: bool) -> Array:
        order_statistic = Beta(k + 1, self.trials - k)
        return order_statistic.cdf(self.p) if upper else order_statistic.sf(self.p)

    def sample(self, rng: Generator, size: int) -> Array:
        return binomial_draws(rng, self.trials, np.broadcast_to(self.p, (size, *self.shape)))


@dataclass(frozen=True, eq=False)
class Categorical(Joint):
    """One observation of a category, as a row of zeros with a single one."""

    p: Array
    discrete = True

    @property
    def marginals(self) -> Binomial:
        return Binomial(1.0, self.p)

    def joint_logpdf(self, x: Array) -> Array:
        possible = (x.sum(-1) == 1) & ((x == 0) | (x == 1)).all(-1)
        return np.where(possible, special.xlogy(x, self.p).sum(-1), -np.inf)

    def sample(self, rng: Generator, size: int) -> Array:
        p = np.broadcast_to(self.p, (size, *self.shape))
        return rng.multinomial(1, np.nan_to_num(p)) + 0 * p


@dataclass(frozen=True, eq=False)
class Poisson(Count):
    expected: Array

    def mean(self) -> Array:
        return self.expected

    def sd(self) -> Array:
        return np.sqrt(self.expected)

    def _log_mass(self, k: Array) -> Array:
        return log_poisson(k, self.expected)

    def _tail(self, k: Array, upper: bool) -> Array:
        arrival = Gamma(k + 1, 1.0)
        return arrival.cdf(self.expected) if upper else arrival.sf(self.expected)

    def sample(self, rng: Generator, size: int) -> Array:
        return poisson_draws(rng, np.broadcast_to(self.expected, (size, *self.shape)))


@dataclass(frozen=True, eq=False)
class NegativeBinomial(Count):
    """`start` plus the failures before `successes` successes, given the `odds` of failure."""

    successes: Array
    odds: Array
    start: Array

    def support(self) -> tuple[Array, Array]:
        return self.start, np.inf

    def mean(self) -> Array:
        return self.start + self.successes * self.odds

    def sd(self) -> Array:
        return np.sqrt(self.successes * self.odds * (1 + self.odds))

    def _log_mass(self, k: Array) -> Array:
        r, failures, p = self.successes, k - self.start, 1 / (1 + self.odds)
        any_order = log_multinomial(pair(r, failures), pair(p, self.odds * p))
        return any_order + np.log(r / (r + failures))

    def _tail(self, k: Array, upper: bool) -> Array:
        r, failures, p = self.successes, k - self.start + 1, 1 / (1 + self.odds)
        by_p, by_q, q = Beta(r, failures), Beta(failures, r), self.odds * p
        if upper:
            return np.where(p < q, by_p.sf(p), by_q.cdf(q))
        return np.where(p < q, by_p.cdf(p), by_q.sf(q))

    def sample(self, rng: Generator, size: int) -> Array:
        mean = rng.standard_gamma(self.successes, (size, *self.shape)) * self.odds
        return self.start + poisson_draws(rng, mean)

    def to_scipy(self, stats: Any) -> Any:
        return stats.nbinom(self.successes, 1 / (1 + self.odds), loc=self.start)


@dataclass(frozen=True, eq=False)
class Lomax(ArrayDistribution):
    """An exponential waiting time whose rate is Gamma(a, rate=scale)."""

    a: Array
    scale: Array
    bounds = (0.0, np.inf)

    def mean(self) -> Array:
        return self.scale / np.maximum(self.a - 1, 0)

    def sd(self) -> Array:
        return self.mean() * np.sqrt(self.a / np.maximum(self.a - 2, 0))

    def logsf(self, x: Array) -> Array:
        return -self.a * np.log1p(np.maximum(x, 0) / self.scale)

    def sf(self, x: Array) -> Array:
        return np.exp(self.logsf(x))

    def cdf(self, x: Array) -> Array:
        return -np.expm1(self.logsf(x))

    def logpdf(self, x: Array) -> Array:
        return np.where(x < 0, -np.inf, np.log(self.a / (self.scale + x)) + self.logsf(x))

    def quantile(self, q: Array) -> Array:
        return self.scale * np.expm1(-np.log1p(-q) / self.a)

    def to_scipy(self, stats: Any) -> Any:
        return stats.lomax(self.a, scale=self.scale)


@dataclass(frozen=True, eq=False)
class Exponentiated(ArrayDistribution):
    """e^x. Its moments are finite only if x has `light` tails: is Gaussian of known variance."""

    log: ArrayDistribution
    light: bool = True
    bounds = (0.0, np.inf)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.log.shape

    def rows(self, index: Array) -> ArrayDistribution:
        return Exponentiated(self.log.rows(index), self.light)

    def columns(self, index: Array) -> ArrayDistribution:
        return Exponentiated(self.log.columns(index), self.light)

    def _moment(self, power: int) -> Array:
        """The log of E[e^(power x)]."""
        return self.log.log_mgf(power) if self.light else np.inf + 0 * self.log.quantile(0.5)

    def mean(self) -> Array:
        return np.exp(self._moment(1))

    def sd(self) -> Array:
        if not self.light:
            return self.mean()
        return self.mean() * np.sqrt(np.expm1(self._moment(2) - 2 * self._moment(1)))

    def cdf(self, x: Array) -> Array:
        return self.log.cdf(np.log(np.maximum(x, 0)))

    def sf(self, x: Array) -> Array:
        return self.log.sf(np.log(np.maximum(x, 0)))

    def logpdf(self, x: Array) -> Array:
        return np.where(x <= 0, -np.inf, self.log.logpdf(np.log(x)) - np.log(x))

    def quantile(self, q: Array) -> Array:
        return np.exp(self.log.quantile(q))

    def sample(self, rng: Generator, size: int) -> Array:
        return np.exp(self.log.sample(rng, size))

    def to_scipy(self, stats: Any) -> Any:
        if not isinstance(self.log, Normal):
            return super().to_scipy(stats)
        log = self.log.squeezed()
        return stats.lognorm(log.scale, scale=np.exp(log.loc))
