"""Distributions of counts: what a new observation does when its rate is uncertain."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from bayesfit._distributions.base import ArrayDistribution, Generator, Joint
from bayesfit._distributions.beta import Beta, Dirichlet
from bayesfit._distributions.tails import mend
from bayesfit._numeric import Array, log_dirichlet_multinomial, pair, slices

MOST_TERMS = 128


@dataclass(frozen=True, eq=False)
class Count(ArrayDistribution):
    """A distribution on whole numbers."""

    discrete = True
    bounds = (0.0, np.inf)

    def _log_mass(self, k: Array) -> Array:
        raise NotImplementedError

    def _tail(self, k: Array, upper: bool) -> Array:
        """P(K > k) if `upper`, else P(K <= k), for a whole k below the top of the support."""
        raise NotImplementedError

    def logpdf(self, x: Array) -> Array:
        least, most = self.support()
        outside = (x < least) | (x > most) | (np.floor(x) < x) | (x == np.inf)
        return np.where(outside, -np.inf, self._log_mass(np.where(outside, least, x)))

    def _clipped_tail(self, x: Array, upper: bool) -> Array:
        least, most = self.support()
        tail = self._tail(np.where((x < least) | (x >= most), least, np.floor(x)), upper)
        return np.where(x < least, upper, np.where(x >= most, not upper, np.minimum(tail, 1)))

    def cdf(self, x: Array) -> Array:
        return self._clipped_tail(x, upper=False)

    def sf(self, x: Array) -> Array:
        return self._clipped_tail(x, upper=True)


@dataclass(frozen=True, eq=False)
class BetaBinomial(Count):
    """Successes in `trials`, at a rate that is Beta(a, b)."""

    trials: Array
    a: Array
    b: Array

    def support(self) -> tuple[Array, Array]:
        return 0.0, self.trials

    def mean(self) -> Array:
        return self.trials * Beta(self.a, self.b).mean()

    def sd(self) -> Array:
        return Beta(self.a, self.b).sd() * np.sqrt(self.trials * (self.a + self.b + self.trials))

    def _log_mass(self, k: Array) -> Array:
        return log_dirichlet_multinomial(pair(k, self.trials - k), pair(self.a, self.b))

    def _tail(self, k: Array, upper: bool) -> Array:
        # K <= k exactly when the (k + 1)th smallest of the trials' uniforms exceeds the rate.
        below, above = k + 1, self.trials - k
        if upper:
            return beta_exceeds(above, below, self.b, self.a)
        return beta_exceeds(below, above, self.a, self.b)

    def sample(self, rng: Generator, size: int) -> Array:
        a, b, trials = np.broadcast_arrays(self.a, self.b, self.trials)
        return binomial_draws(rng, trials, Beta(a, b).sample(rng, size))

    def to_scipy(self, stats: Any) -> Any:
        return stats.betabinom(np.asarray(self.trials).astype(np.int64), self.a, self.b)


@dataclass(frozen=True, eq=False)
class BetaNegativeBinomial(Count):
    """`start` plus the failures before `successes` successes, at a rate that is Beta(a, b)."""

    successes: Array
    a: Array
    b: Array
    start: Array

    def support(self) -> tuple[Array, Array]:
        return self.start, np.inf

    def mean(self) -> Array:
        return self.start + self.successes * self.b / np.maximum(self.a - 1, 0)

    def sd(self) -> Array:
        r, a, b = self.successes, self.a, self.b
        spread = np.sqrt(r * b * (r + a - 1) * (a + b - 1) / (a - 2)) / (a - 1)
        return np.where(a <= 2, np.inf, spread)

    def _log_mass(self, k: Array) -> Array:
        r, failures = self.successes, k - self.start
        any_order = log_dirichlet_multinomial(pair(r, failures), pair(self.a, self.b))
        return any_order + np.log(r / (r + failures))

    def _tail(self, k: Array, upper: bool) -> Array:
        r, failures = self.successes, k - self.start
        if upper:
            return beta_exceeds(r, failures + 1, self.a, self.b)
        return beta_exceeds(failures + 1, r, self.b, self.a)

    def sample(self, rng: Generator, size: int) -> Array:
        a, b, r = np.broadcast_arrays(self.a, self.b, self.successes)
        p = Beta(a, b).sample(rng, size)
        return self.start + poisson_draws(rng, rng.standard_gamma(r, p.shape) * (1 - p) / p)

    def to_scipy(self, stats: Any) -> Any:
        return stats.betanbinom(self.successes, self.a, self.b, loc=self.start)


@dataclass(frozen=True, eq=False)
class DirichletMultinomial(Joint):
    """Counts by category in `trials`, at rates that are Dirichlet(alpha)."""

    trials: Array
    alpha: Array
    discrete = True

    @property
    def marginals(self) -> BetaBinomial:
        rates = Dirichlet(self.alpha).marginals
        return BetaBinomial(self.trials, rates.a, rates.b)

    def joint_logpdf(self, x: Array) -> Array:
        possible = (x.sum(-1) == self.trials[:, 0]) & ((x >= 0) & (x == np.floor(x))).all(-1)
        return np.where(possible, log_dirichlet_multinomial(x, self.alpha), -np.inf)

    def sample(self, rng: Generator, size: int) -> Array:
        p = Dirichlet(np.broadcast_to(self.alpha, self.shape)).sample(rng, size)
        return rng.multinomial(self.trials[:, 0].astype(np.int64), np.nan_to_num(p)) + 0 * p

    def to_scipy(self, stats: Any) -> Any:
        return stats.dirichlet_multinomial(self.alpha, int(self.trials))


def binomial_draws(rng: Generator, trials: Array, p: Array) -> Array:
    """Binomial draws as floats, NaN where `p` is."""
    return rng.binomial(np.asarray(trials).astype(np.int64), np.nan_to_num(p)) + 0 * p


def poisson_draws(rng: Generator, mean: Array) -> Array:
    """Poisson draws as floats. Past NumPy's range a draw equals its mean to nine digits."""
    usable = mean < 1e18
    return np.where(usable, rng.poisson(np.where(usable, mean, 0)), np.floor(mean))


def beta_exceeds(a: Array, b: Array, c: Array, d: Array) -> Array:
    """P(Beta(a, b) > Beta(c, d)), to full relative precision however small it is."""
    a, b, c, d = np.broadcast_arrays(a, b, c, d)
    short = (a <= MOST_TERMS) & (a == np.floor(a))
    result = mend(np.zeros(a.shape), short & (b > 0), _by_sum, a, b, c, d)
    return mend(result, ~short & (b > 0), _by_quadrature, a, b, c, d)


def _by_sum(a: Array, b: Array, c: Array, d: Array) -> Array:
    """For a whole `a`: the chance of fewer than `a` successes before failure number `b`."""
    total = np.zeros(a.shape)
    k = np.arange(a.max())[:, None]
    for part in slices(len(a), 2**18 / len(k)):
        log_mass = BetaNegativeBinomial(b[part], d[part], c[part], 0.0)._log_mass(k)
        total[part] = np.where(k < a[part], np.exp(log_mass), 0).sum(0)
    return total


def _by_quadrature(a: Array, b: Array, c: Array, d: Array) -> Array:
    """The density of the narrower distribution against the tail of the wider, on the logit
    scale.
    """
    # Beta(a, b) > Beta(c, d) exactly when Beta(d, c) > Beta(b, a).
    swap = 1 / a + 1 / b > 1 / c + 1 / d
    a, b, c, d = np.where(swap, [d, c, b, a], [a, b, c, d])

    def log_integrand(u: Array) -> Array:
        x, y = special.expit(u), special.expit(-u)
        wide = Beta(np.where(u < 0, c, d), np.where(u < 0, d, c))
        small = np.minimum(x, y)
        tail = np.log(np.where(u < 0, wide.cdf(small), wide.sf(small)))
        narrow = Beta(np.where(u < 0, a, b), np.where(u < 0, b, a)).logpdf(small)
        return np.nan_to_num(narrow + np.log(x * y) + tail, nan=-np.inf, neginf=-np.inf)

    # The peak lies between the narrow distribution's own and that of the two densities' product.
    width = np.sqrt(1 / a + 1 / b)
    own, shared = np.log(a / b), np.log((a + c) / (b + d))
    centre = np.maximum(own, shared)
    step = 1 / 24
    t = np.arange(-5, 5 + step, step)[:, None]
    values = np.exp(log_integrand(centre + width * np.sinh(t))) * np.cosh(t)
    return values.sum(0) * width * step + 0 * (a + b + c + d)
