"""The Gamma distribution and that of its reciprocal."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from bayesfit._distributions.base import ArrayDistribution, Generator
from bayesfit._distributions.tails import UNDERFLOW, log_tail, mend
from bayesfit._numeric import (
    BoolArray,
    FloatArray,
    Floats,
    log_gamma_density,
    log_gamma_ratio,
    log_poisson,
)

LARGE_SHAPE = 1e4
"""Above this shape, SciPy may stop its series for the lower tail before it has converged."""
FAR_TAIL = 4
"""In sds below the mean. SciPy is accurate nearer than this, and `log_tail` is from here on."""


@dataclass(frozen=True, eq=False)
class Gamma(ArrayDistribution):
    """Density proportional to x^(a - 1) exp(-rate x)."""

    a: Floats
    rate: Floats
    bounds = (0.0, np.inf)
    has_simple_shape = True

    def mean(self) -> FloatArray:
        return np.asarray(self.a / self.rate)

    def sd(self) -> FloatArray:
        return np.sqrt(self.a) / self.rate

    def mode(self) -> FloatArray:
        return np.maximum(self.a - 1, 0) / self.rate

    def cdf(self, x: Floats) -> FloatArray:
        z = self.rate * np.maximum(x, 0)
        cdf = special.gammainc(self.a, z)
        return mend(cdf, self._is_beyond_scipy(z), _far_tail, self.a, z)

    def sf(self, x: Floats) -> FloatArray:
        z = self.rate * np.maximum(x, 0)
        sf = special.gammaincc(self.a, z)
        return mend(sf, self._is_beyond_scipy(z), lambda a, z: 1 - _far_tail(a, z), self.a, z)

    def _is_beyond_scipy(self, z: FloatArray) -> BoolArray:
        """Whether z = rate * x lies far out in the lower tail of a large shape."""
        is_far_below = z < self.a - FAR_TAIL * np.sqrt(self.a)
        return (self.a > LARGE_SHAPE) & (z > 0) & is_far_below

    def logcdf(self, x: Floats) -> FloatArray:
        return self._log_of_tail(self.cdf(x), x)

    def logsf(self, x: Floats) -> FloatArray:
        return self._log_of_tail(self.sf(x), x)

    def _log_of_tail(self, tail: FloatArray, x: Floats) -> FloatArray:
        underflows = (tail < UNDERFLOW) & (x > 0) & (x < np.inf)
        return mend(np.log(tail), underflows, _log_far_tail, self.a, self.rate * x)

    def logpdf(self, x: Floats) -> FloatArray:
        return log_gamma_density(x, self.a, self.rate)

    @property
    def is_log_concave(self) -> bool:
        return bool(np.all(self.a >= 1))

    def smooth(self, x: FloatArray) -> tuple[FloatArray, FloatArray, Floats]:
        """A shape of 1 has no term in log x, and so has derivatives at zero too."""
        power = self.a - 1
        divisor = np.where(power == 0, 1.0, x)
        return -self.logpdf(x), self.rate - power / divisor, power / divisor**2

    def quantile(self, q: Floats) -> FloatArray:
        return self.checked_quantile(special.gammaincinv(self.a, q) / self.rate, q)

    def sample(self, rng: Generator, size: int) -> FloatArray:
        return rng.standard_gamma(self.a, (size, *self.shape)) / self.rate

    def to_scipy(self, stats: Any) -> Any:
        return stats.gamma(self.a, scale=1 / self.rate)


def _far_tail(a: FloatArray, z: FloatArray) -> FloatArray:
    return np.exp(_log_far_tail(a, z))


def _log_far_tail(a: FloatArray, z: FloatArray) -> FloatArray:
    """The log of the mass beyond a far z, at rate 1.

    It is integrated over log z, whose density z^a exp(-z) is always log-concave.
    """
    return log_tail(
        log_density=log_poisson(a, z) + np.log(a),
        slope=a - z,
        change=lambda t: a * t - z * np.expm1(t),
    )


@dataclass(frozen=True, eq=False)
class InverseGamma(ArrayDistribution):
    """Density proportional to x^(-a - 1) exp(-scale / x)."""

    a: Floats
    scale: Floats
    bounds = (0.0, np.inf)
    has_simple_shape = True

    def as_inverse_gamma(self) -> tuple[Floats, Floats]:
        return self.a, self.scale

    @property
    def _reciprocal(self) -> Gamma:
        """The distribution of 1 / x."""
        return Gamma(self.a, rate=self.scale)

    def mean(self) -> FloatArray:
        return self.scale / np.maximum(self.a - 1, 0)

    def sd(self) -> FloatArray:
        return self.mean() / np.sqrt(np.maximum(self.a - 2, 0))

    def mode(self) -> FloatArray:
        return np.asarray(self.scale / (self.a + 1))

    def cdf(self, x: Floats) -> FloatArray:
        return self._reciprocal.sf(1 / np.maximum(x, 0))

    def sf(self, x: Floats) -> FloatArray:
        return self._reciprocal.cdf(1 / np.maximum(x, 0))

    def logcdf(self, x: Floats) -> FloatArray:
        return self._reciprocal.logsf(1 / np.maximum(x, 0))

    def logsf(self, x: Floats) -> FloatArray:
        return self._reciprocal.logcdf(1 / np.maximum(x, 0))

    def logpdf(self, x: Floats) -> FloatArray:
        """The Poisson probability of the count `a` at mean scale / x, times a / x."""
        inside = log_poisson(self.a, self.scale / x) + np.log(self.a) - np.log(x)
        return np.where(x <= 0, -np.inf, inside)

    def quantile(self, q: Floats) -> FloatArray:
        return self.checked_quantile(self.scale / special.gammainccinv(self.a, q), q)

    def sample(self, rng: Generator, size: int) -> FloatArray:
        return 1 / self._reciprocal.sample(rng, size)

    def to_scipy(self, stats: Any) -> Any:
        return stats.invgamma(self.a, scale=self.scale)


@dataclass(frozen=True, eq=False)
class RootInverseGamma(ArrayDistribution):
    """An sd whose square is inverse gamma. The check of a prior needs only its cdf."""

    a: Floats
    scale: Floats
    bounds = (0.0, np.inf)

    def cdf(self, x: Floats) -> FloatArray:
        return InverseGamma(self.a, self.scale).cdf(np.maximum(x, 0) ** 2)


def integrate_variance(shape: Floats, scale: Floats, count: Floats, squares: Floats) -> FloatArray:
    """The log of a Gaussian likelihood with its variance v integrated out.

    The likelihood is (2 pi v)^(-n / 2) exp(-S / 2v), with n the `count` and S the `squares`.
    Under an InverseGamma(a, b) prior, given as `shape` and `scale`, the integral is

        Gamma(a + n / 2) / Gamma(a) * (1 + S / 2b)^(-a) * (2 pi (b + S / 2))^(-n / 2).

    A shape of zero means a prior of unit density in log sd. The first two factors then give way
    to Gamma(n / 2) / 2.
    """
    proper = log_gamma_ratio(shape, count / 2) - shape * np.log1p(squares / (2 * scale))
    flat = special.gammaln(count / 2) - np.log(2)
    updated_scale = scale + squares / 2
    return np.where(shape > 0, proper, flat) - count / 2 * np.log(2 * np.pi * updated_scale)
