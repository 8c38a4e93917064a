"""Distributions of counts: what a new observation does when its rate is uncertain."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from bayesfit._distributions.base import ArrayDistribution, Generator, Joint
from bayesfit._distributions.beta import Beta, Dirichlet
from bayesfit._distributions.modes import count_below, first_of_largest
from bayesfit._distributions.tails import mend
from bayesfit._numeric import FloatArray, Floats, log_dirichlet_multinomial, pair

MAX_POISSON_MEAN = 1e18
"""NumPy's Poisson draws are 64-bit integers. Past this, a draw equals its mean to nine digits."""
MOST_TERMS = 2**13
"""The longest sum that `beta_exceeds` takes. Its quadrature costs the same at any length."""
BLOCK_SIZE = 2**15
"""The terms of those sums that are held at once, so that each array stays in the cache."""
QUADRATURE_STEP = 1 / 24
"""Of the trapezoid rule in t. At the peak that is 24 nodes to an sd."""
QUADRATURE_RANGE = 5
"""Of t, each way. It reaches sinh(5) = 74 sds, where even an exponential tail has died away."""


@dataclass(frozen=True, eq=False)
class Count(ArrayDistribution):
    """A distribution on whole numbers.

    A subclass gives its formulas for the whole numbers of its support, and this class answers for
    every other x.
    """

    bounds = (0.0, np.inf)

    @property
    def has_simple_shape(self) -> bool:
        return True

    @property
    def discrete(self) -> bool:
        return True

    def _log_mass(self, k: FloatArray) -> FloatArray:
        """log P(K = k), for a whole k in the support."""
        raise NotImplementedError

    def _tail(self, k: FloatArray, upper: bool) -> FloatArray:
        """P(K > k) if `upper`, else P(K <= k), for a whole k below the top of the support."""
        raise NotImplementedError

    def logpdf(self, x: Floats) -> FloatArray:
        least, most = self.support()
        is_impossible = (x < least) | (x > most) | (np.floor(x) < x) | (x == np.inf)
        k = np.where(is_impossible, least, x)
        return np.where(is_impossible, -np.inf, self._log_mass(k))

    def cdf(self, x: Floats) -> FloatArray:
        return self._tail_anywhere(x, upper=False)

    def sf(self, x: Floats) -> FloatArray:
        return self._tail_anywhere(x, upper=True)

    def _tail_anywhere(self, x: Floats, upper: bool) -> FloatArray:
        least, most = self.support()
        is_before = x < least
        is_past = x >= most
        k = np.where(is_before | is_past, least, np.floor(x))
        tail = np.minimum(self._tail(k, upper), 1)
        tail = np.where(is_past, 0.0 if upper else 1.0, tail)
        return np.where(is_before, 1.0 if upper else 0.0, tail)


@dataclass(frozen=True, eq=False)
class BetaBinomial(Count):
    """Successes in `trials`, at a rate that is Beta(a, b)."""

    trials: Floats
    a: Floats
    b: Floats

    def support(self) -> tuple[Floats, Floats]:
        return 0.0, self.trials

    @property
    def has_simple_shape(self) -> bool:
        """Not if the rate's density is U-shaped."""
        return not np.any((self.a < 1) & (self.b < 1))

    def mean(self) -> FloatArray:
        return self.trials * Beta(self.a, self.b).mean()

    def sd(self) -> FloatArray:
        return Beta(self.a, self.b).sd() * np.sqrt(self.trials * (self.a + self.b + self.trials))

    def mode(self) -> FloatArray:
        """Unless a + b > 2 the mass has no inner peak, and the heavier end is the mode."""
        excess = self.a + self.b - 2
        peak = count_below((self.trials + 1) * np.divide(self.a - 1, excess), most=self.trials)
        heavier_end = np.where(self.a > self.b, self.trials, 0.0)
        return np.where(excess <= 0, heavier_end, peak)

    def _log_mass(self, k: FloatArray) -> FloatArray:
        return log_dirichlet_multinomial(pair(k, self.trials - k), pair(self.a, self.b))

    def _tail(self, k: FloatArray, upper: bool) -> FloatArray:
        """A tail as the chance that one Beta variable exceeds another.

        Let a trial succeed if its own uniform draw is below the rate. Then K <= k exactly when the
        (k + 1)th smallest of those draws, which is Beta(k + 1, trials - k), exceeds the rate.
        """
        failures = self.trials - k
        if upper:
            return beta_exceeds(failures, k + 1, self.b, self.a)
        return beta_exceeds(k + 1, failures, self.a, self.b)

    def sample(self, rng: Generator, size: int) -> FloatArray:
        a, b, trials = np.broadcast_arrays(self.a, self.b, self.trials)
        p = Beta(a, b).sample(rng, size)
        return binomial_draws(rng, trials, p)

    def to_scipy(self, stats: Any) -> Any:
        trials = np.asarray(self.trials).astype(np.int64)
        return stats.betabinom(trials, self.a, self.b)


@dataclass(frozen=True, eq=False)
class BetaNegativeBinomial(Count):
    """`start` plus the failures before `successes` successes, at a rate that is Beta(a, b)."""

    successes: Floats
    a: Floats
    b: Floats
    start: Floats

    def support(self) -> tuple[Floats, Floats]:
        return self.start, np.inf

    def mean(self) -> FloatArray:
        return self.start + self.successes * self.b / np.maximum(self.a - 1, 0)

    def sd(self) -> FloatArray:
        r = self.successes
        a = self.a
        b = self.b
        sd = np.sqrt(r * b * (r + a - 1) * (a + b - 1) / (a - 2)) / (a - 1)
        return np.where(a <= 2, np.inf, sd)

    def mode(self) -> FloatArray:
        return self.start + count_below((self.successes - 1) * (self.b - 1) / (self.a + 1))

    def _log_mass(self, k: FloatArray) -> FloatArray:
        """The chance of these counts in any order, times that of a success coming last."""
        failures = k - self.start
        any_order = log_dirichlet_multinomial(pair(self.successes, failures), pair(self.a, self.b))
        success_last = np.log(self.successes / (self.successes + failures))
        return any_order + success_last

    def _tail(self, k: FloatArray, upper: bool) -> FloatArray:
        """At a known rate p, P(K > k) is P(Beta(successes, failures + 1) > p). Here p is Beta."""
        failures = k - self.start
        if upper:
            return beta_exceeds(self.successes, failures + 1, self.a, self.b)
        return beta_exceeds(failures + 1, self.successes, self.b, self.a)

    def sample(self, rng: Generator, size: int) -> FloatArray:
        """Given the rate, the failures are Poisson with a mean that is Gamma distributed."""
        a, b, successes = np.broadcast_arrays(self.a, self.b, self.successes)
        p = Beta(a, b).sample(rng, size)
        mean = rng.standard_gamma(successes, p.shape) * (1 - p) / p
        return self.start + poisson_draws(rng, mean)

    def to_scipy(self, stats: Any) -> Any:
        return stats.betanbinom(self.successes, self.a, self.b, loc=self.start)


@dataclass(frozen=True, eq=False)
class DirichletMultinomial(Joint):
    """Counts by category in `trials`, at rates that are Dirichlet(alpha)."""

    trials: FloatArray
    alpha: FloatArray

    @property
    def discrete(self) -> bool:
        return True

    @property
    def marginals(self) -> BetaBinomial:
        rates = Dirichlet(self.alpha).marginals
        return BetaBinomial(self.trials, rates.a, rates.b)

    def mode(self) -> FloatArray:
        """Hand out the trials one by one, each to the category whose count then gains most.

        Raising a count to k multiplies the mass by 1 + (alpha - 1) / k. Where alpha > 1 that gain
        falls with k, so the greedy choice is the best. It gives each category at least the whole
        part of its share of the alpha - 1, which leaves fewer trials than categories to hand out.
        With no alpha above 1 the gains do not fall, and the largest alpha takes every trial.
        """
        alpha = np.broadcast_to(self.alpha, self.shape)
        excess = np.maximum(alpha - 1, 0)
        total = excess.sum(-1, keepdims=True)
        in_one_category = self.trials * first_of_largest(alpha)
        counts = np.where(total > 0, np.floor(self.trials * excess / total), in_one_category)
        for _ in range(self.shape[1]):
            has_trials_left = counts.sum(-1, keepdims=True) < self.trials
            if not has_trials_left.any():
                break
            counts += has_trials_left * first_of_largest(excess / (counts + 1))
        return counts

    def joint_logpdf(self, x: FloatArray) -> FloatArray:
        are_counts = ((x >= 0) & (x == np.floor(x))).all(-1)
        add_up = x.sum(-1) == self.trials[..., 0]
        return np.where(are_counts & add_up, log_dirichlet_multinomial(x, self.alpha), -np.inf)

    def sample(self, rng: Generator, size: int) -> FloatArray:
        rates = Dirichlet(np.broadcast_to(self.alpha, self.shape))
        return multinomial_draws(rng, self.trials[..., 0], rates.sample(rng, size))

    def to_scipy(self, stats: Any) -> Any:
        return stats.dirichlet_multinomial(self.alpha, int(self.trials))


def binomial_draws(rng: Generator, trials: Floats, p: FloatArray) -> FloatArray:
    """Binomial draws as floats, NaN where `p` is."""
    counts = rng.binomial(np.asarray(trials).astype(np.int64), np.nan_to_num(p))
    return counts + 0 * p  # NumPy refuses a NaN rate, so the zero brings it back


def multinomial_draws(rng: Generator, trials: Floats, p: FloatArray) -> FloatArray:
    """Multinomial draws along the last axis as floats, NaN where `p` is."""
    counts = rng.multinomial(np.asarray(trials).astype(np.int64), np.nan_to_num(p))
    return counts + 0 * p  # NumPy refuses a NaN rate, so the zero brings it back


def poisson_draws(rng: Generator, mean: FloatArray) -> FloatArray:
    """Poisson draws as floats. A mean that is NaN or out of NumPy's range is its own draw."""
    is_in_range = mean < MAX_POISSON_MEAN
    counts = rng.poisson(np.where(is_in_range, mean, 0))
    return np.where(is_in_range, counts, np.floor(mean))


def beta_exceeds(a: Floats, b: Floats, c: Floats, d: Floats) -> FloatArray:
    """P(Beta(a, b) > Beta(c, d)), to full relative precision however small it is."""
    a, b, c, d = np.broadcast_arrays(a, b, c, d)
    is_short_sum = (a <= MOST_TERMS) & (a == np.floor(a))
    is_valid = b > 0
    chance = np.zeros(np.shape(a))
    chance = mend(chance, is_valid & is_short_sum, _exceeds_by_sum, a, b, c, d)
    return mend(chance, is_valid & ~is_short_sum, _exceeds_by_quadrature, a, b, c, d)


def _exceeds_by_sum(a: FloatArray, b: FloatArray, c: FloatArray, d: FloatArray) -> FloatArray:
    """`beta_exceeds` for a whole `a`, as a sum of `a` positive terms.

    Beta(a, b) exceeds p as often as trials at the rate p give fewer than `a` successes before
    failure number `b`. With p ~ Beta(c, d), that number of successes is beta negative binomial.
    """
    # Its own "successes" are the failures here, so its rate is 1 - p ~ Beta(d, c).
    successes = BetaNegativeBinomial(b, d, c, start=0.0)
    largest = np.minimum(successes.mode(), a - 1)
    total = np.exp(successes._log_mass(largest))
    longest_first = np.argsort(-a)
    while len(longest_first):
        count = int(BLOCK_SIZE // a[longest_first[0]])
        block, longest_first = longest_first[:count], longest_first[count:]
        total[block] *= _relative_sum(*(own[block, None] for own in (a, b, c, d, largest)))
    return total


def _relative_sum(
    a: FloatArray, b: FloatArray, c: FloatArray, d: FloatArray, largest: FloatArray
) -> FloatArray:
    """The sum of those terms over the `largest`, from which they fall away on both sides.

    Term k + 1 is term k times (b + k) (c + k) / ((b + c + d + k) (k + 1)).
    """
    k = np.arange(a.max() - 1)
    ratio = (b + k) / (b + c + d + k) * ((c + k) / (k + 1))
    is_before = k < largest
    before = np.cumprod(np.where(is_before, 1 / ratio, 1)[:, ::-1], axis=1)[:, ::-1]
    after = np.cumprod(np.where(is_before, 1, ratio), axis=1)
    return 1 + np.where(is_before, before, after).sum(axis=1, where=k < a - 1)


def _exceeds_by_quadrature(
    a: FloatArray, b: FloatArray, c: FloatArray, d: FloatArray
) -> FloatArray:
    """`beta_exceeds` as the integral of one Beta's density times the other's cdf.

    The narrower Beta supplies the density, so that the cdf varies slowly beside it. The integral
    is over the logit u = centre + sd sinh(t), by the trapezoid rule in t, which converges
    exponentially for a smooth integrand that dies away at both ends.
    """
    # A logit's variance is about 1 / a + 1 / b. Swapping is allowed because
    # Beta(a, b) > Beta(c, d) exactly when their mirror images have Beta(d, c) > Beta(b, a).
    is_wider = 1 / a + 1 / b > 1 / c + 1 / d
    a, b, c, d = np.where(is_wider, [d, c, b, a], [a, b, c, d])

    # The integrand peaks near the density's own peak, unless the cdf is tiny there. The cdf then
    # behaves like its density, and the peak is near that of the two densities' product.
    own_peak = np.log(a / b)
    product_peak = np.log((a + c) / (b + d))
    centre = np.maximum(own_peak, product_peak)
    sd = np.sqrt(1 / a + 1 / b)

    t = np.arange(-QUADRATURE_RANGE, QUADRATURE_RANGE + QUADRATURE_STEP, QUADRATURE_STEP)[:, None]
    u = centre + sd * np.sinh(t)
    heights = np.exp(_log_density_times_cdf(u, a, b, c, d)) * np.cosh(t)
    integral = heights.sum(0) * sd * QUADRATURE_STEP
    return integral + 0 * (a + b + c + d)  # the zero makes it NaN where a shape is


def _log_density_times_cdf(
    u: FloatArray, a: FloatArray, b: FloatArray, c: FloatArray, d: FloatArray
) -> FloatArray:
    """At the logit u, the log of Beta(a, b)'s density on that scale times Beta(c, d)'s cdf."""
    x = special.expit(u)
    complement = special.expit(-u)
    # Near 1, x has lost its digits. So above a half, use 1 - x and the mirrored distributions.
    is_low = u < 0
    smaller = np.minimum(x, complement)
    narrow = Beta(np.where(is_low, a, b), np.where(is_low, b, a))
    wide = Beta(np.where(is_low, c, d), np.where(is_low, d, c))

    log_density = narrow.logpdf(smaller) + np.log(x * complement)
    log_cdf = np.log(np.where(is_low, wide.cdf(smaller), wide.sf(smaller)))
    return np.nan_to_num(log_density + log_cdf, nan=-np.inf, neginf=-np.inf)
