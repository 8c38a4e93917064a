"""The Gamma distribution and that of its reciprocal."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from bayesfit._distributions.base import ArrayDistribution, Generator
from bayesfit._distributions.tails import UNDERFLOW, log_tail, mend
from bayesfit._numeric import Array, log_gamma_density, log_gamma_ratio, log_poisson


@dataclass(frozen=True, eq=False)
class Gamma(ArrayDistribution):
    """Density proportional to x^(a-1) exp(-rate x)."""

    a: Array
    rate: Array
    bounds = (0.0, np.inf)

    def mean(self) -> Array:
        return self.a / self.rate

    def sd(self) -> Array:
        return np.sqrt(self.a) / self.rate

    def mode(self) -> Array:
        return np.maximum(self.a - 1, 0) / self.rate

    def cdf(self, x: Array) -> Array:
        return self._tail(special.gammainc, x, lambda below: below)

    def sf(self, x: Array) -> Array:
        return self._tail(special.gammaincc, x, lambda below: 1 - below)

    def _tail(self, function: Any, x: Array, from_cdf: Any) -> Array:
        a, x = self.a, self.rate * np.maximum(x, 0)
        # SciPy cuts its series short in the lower tail of a large shape.
        cut_short = (a > 1e4) & (x > 0) & (x < a - 4 * np.sqrt(a))
        return mend(function(a, x), cut_short, lambda a, x: from_cdf(np.exp(_log_tail(a, x))), a, x)

    def logcdf(self, x: Array) -> Array:
        return self._log(self.cdf(x), x)

    def logsf(self, x: Array) -> Array:
        return self._log(self.sf(x), x)

    def _log(self, tail: Array, x: Array) -> Array:
        lost = (tail < UNDERFLOW) & (x > 0) & (x < np.inf)
        return mend(np.log(tail), lost, _log_tail, self.a, self.rate * x)

    def logpdf(self, x: Array) -> Array:
        return log_gamma_density(x, self.a, self.rate)

    def quantile(self, q: Array) -> Array:
        return self.checked_quantile(special.gammaincinv(self.a, q) / self.rate, q)

    def sample(self, rng: Generator, size: int) -> Array:
        return rng.standard_gamma(self.a, (size, *self.shape)) / self.rate

    def to_scipy(self, stats: Any) -> Any:
        return stats.gamma(self.a, scale=1 / self.rate)


def _log_tail(a: Array, x: Array) -> Array:
    """The far tail at rate 1, integrated on the log scale."""
    return log_tail(log_poisson(a, x) + np.log(a), a - x, lambda t: a * t - x * np.expm1(t))


@dataclass(frozen=True, eq=False)
class InverseGamma(ArrayDistribution):
    """Density proportional to x^(-a-1) exp(-scale / x)."""

    a: Array
    scale: Array
    bounds = (0.0, np.inf)

    def as_inverse_gamma(self) -> tuple[Array, Array]:
        return self.a, self.scale

    @property
    def _reciprocal(self) -> Gamma:
        return Gamma(self.a, self.scale)

    def mean(self) -> Array:
        return self.scale / np.maximum(self.a - 1, 0)

    def sd(self) -> Array:
        return self.mean() / np.sqrt(np.maximum(self.a - 2, 0))

    def mode(self) -> Array:
        return self.scale / (self.a + 1)

    def cdf(self, x: Array) -> Array:
        return self._reciprocal.sf(1 / np.maximum(x, 0))

    def sf(self, x: Array) -> Array:
        return self._reciprocal.cdf(1 / np.maximum(x, 0))

    def logcdf(self, x: Array) -> Array:
        return self._reciprocal.logsf(1 / np.maximum(x, 0))

    def logsf(self, x: Array) -> Array:
        return self._reciprocal.logcdf(1 / np.maximum(x, 0))

    def logpdf(self, x: Array) -> Array:
        inside = log_poisson(self.a, self.scale / x) + np.log(self.a) - np.log(x)
        return np.where(x <= 0, -np.inf, inside)

    def quantile(self, q: Array) -> Array:
        return self.checked_quantile(self.scale / special.gammainccinv(self.a, q), q)

    def sample(self, rng: Generator, size: int) -> Array:
        return 1 / self._reciprocal.sample(rng, size)

    def to_scipy(self, stats: Any) -> Any:
        return stats.invgamma(self.a, scale=self.scale)


def integrate_variance(shape: Array, scale: Array, count: Array, squares: Array) -> Array:
    """The log of the integral of (2 pi v)^(-count / 2) exp(-squares / 2v) over the variance v.

    Its prior is InverseGamma(shape, scale), or of unit density in log sd if the shape is zero.
    """
    log_total = np.log(2 * np.pi * (scale + squares / 2))
    proper = log_gamma_ratio(shape, count / 2) - shape * np.log1p(squares / (2 * scale))
    return (
        np.where(shape > 0, proper, special.gammaln(count / 2) - np.log(2)) - count / 2 * log_total
    )
