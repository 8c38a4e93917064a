"""Distributions that are symmetric about a location."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from bayesfit._distributions.base import ArrayDistribution, Generator
from bayesfit._distributions.beta import Beta
from bayesfit._distributions.tails import UNDERFLOW, mend
from bayesfit._numeric import LOG_2PI, Array, log_gamma_ratio

MIN_DISTANCE = 1e-7
"""From `loc`, in scales. At `loc` itself a Laplace's precision has an infinite mean."""


@dataclass(frozen=True, eq=False)
class Symmetric(ArrayDistribution):
    """`loc + scale * z`, for a z that is symmetric about zero."""

    loc: Array
    scale: Array
    is_scale_mixture = True

    def _z(self, x: Array) -> Array:
        return (x - self.loc) / self.scale

    def _cdf(self, z: Array) -> Array:
        return np.exp(self._logcdf(z))

    def _logcdf(self, z: Array) -> Array:
        raise NotImplementedError

    def mean(self) -> Array:
        return self.mode()

    def mode(self) -> Array:
        return np.broadcast_to(self.loc, self.shape)

    def cdf(self, x: Array) -> Array:
        return self._cdf(self._z(x))

    def sf(self, x: Array) -> Array:
        return self._cdf(-self._z(x))

    def logcdf(self, x: Array) -> Array:
        return self._logcdf(self._z(x))

    def logsf(self, x: Array) -> Array:
        return self._logcdf(-self._z(x))

    def hdi(self, level: float) -> tuple[Array, Array]:
        return self.equal_tailed(level)

    def centre(self) -> Array:
        return self.loc

    def smooth(self, x: Array) -> tuple[Array, Array, Array]:
        """The smooth part of -log density, zero at `loc`, and its first two derivatives."""
        raise NotImplementedError

    def logpdf(self, x: Array) -> Array:
        return (
            self._log_peak()
            - self.smooth(x)[0]
            - np.where(self.l1_weight, self.l1_weight * abs(x - self.loc), 0)
        )

    def _log_peak(self) -> Array:
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class Normal(Symmetric):
    """The Gaussian, with `scale` its sd."""

    is_gaussian = True
    is_quadratic = True

    @property
    def is_point(self) -> bool:
        return not np.all(self.scale)

    def precision_root(self) -> Array:
        groups, count = self.shape
        root = np.zeros((groups, count, count))
        root[:, np.arange(count), np.arange(count)] = 1 / self.sd()
        return root

    def sample_precision(self, x: Array, rng: Generator) -> Array:
        return np.broadcast_to(self.scale**-2.0, x.shape)

    def sd(self) -> Array:
        return np.broadcast_to(self.scale, self.shape)

    def _cdf(self, z: Array) -> Array:
        return special.ndtr(z)

    def _logcdf(self, z: Array) -> Array:
        return special.log_ndtr(z)

    def _log_peak(self) -> Array:
        return -LOG_2PI / 2 - np.log(self.scale)

    def smooth(self, x: Array) -> tuple[Array, Array, Array]:
        z = self._z(x)
        return z * z / 2, z / self.scale, self.scale**-2.0

    def log_mgf(self, t: Array) -> Array:
        return self.loc * t + (self.scale * t) ** 2 / 2

    def quantile(self, q: Array) -> Array:
        return self.loc + self.scale * special.ndtri(q)

    def sample(self, rng: Generator, size: int) -> Array:
        return self.loc + self.scale * rng.standard_normal((size, *self.shape))

    def to_scipy(self, stats: Any) -> Any:
        return stats.norm(self.loc, self.scale)


@dataclass(frozen=True, eq=False)
class StudentT(Symmetric):
    """Density proportional to (1 + z^2 / df)^(-(df + 1) / 2)."""

    df: Array

    def sample_precision(self, x: Array, rng: Generator) -> Array:
        """Given x, the precision is Gamma((df + 1) / 2, rate=(df scale^2 + (x - loc)^2) / 2)."""
        rate = (self.df * self.scale**2 + (x - self.loc) ** 2) / 2
        return rng.standard_gamma((self.df + 1) / 2, x.shape) / rate

    def mean(self) -> Array:
        return np.where(self.df > 1, self.mode(), np.nan)

    def sd(self) -> Array:
        return self.scale * np.sqrt(self.df / np.maximum(self.df - 2, 0)) + 0 * self.loc

    def _cdf(self, z: Array) -> Array:
        return special.stdtr(self.df, z)

    def _logcdf(self, z: Array) -> Array:
        def far(df: Array, z: Array) -> Array:
            return Beta(df / 2, 0.5).logcdf(df / (df + z * z)) - np.log(2)

        tail = self._cdf(z)
        return mend(np.log(tail), tail < UNDERFLOW, far, self.df, z)

    def _log_peak(self) -> Array:
        return log_gamma_ratio(self.df / 2, 0.5) - np.log(np.pi * self.df) / 2 - np.log(self.scale)

    def smooth(self, x: Array) -> tuple[Array, Array, Array]:
        z, df = self._z(x), self.df
        weight = (df + 1) / (df + z * z)
        curvature = weight * (df - z * z) / (df + z * z) / self.scale**2
        return (df + 1) / 2 * np.log1p(z * z / df), weight * z / self.scale, curvature

    def quantile(self, q: Array) -> Array:
        tail = np.minimum(q, 1 - q)
        guess = np.where(tail == 0, -np.inf, special.stdtrit(self.df, tail))
        z = StudentT(0.0, 1.0, self.df).checked_quantile(guess, tail)
        return self.loc + self.scale * np.sign(0.5 - q) * z

    def sample(self, rng: Generator, size: int) -> Array:
        return self.loc + self.scale * rng.standard_t(self.df, (size, *self.shape))

    def to_scipy(self, stats: Any) -> Any:
        return stats.t(self.df, self.loc, self.scale)


@dataclass(frozen=True, eq=False)
class Laplace(Symmetric):
    """Density proportional to exp(-|z|)."""

    is_quadratic = True
    has_smooth_part = False

    def sample_precision(self, x: Array, rng: Generator) -> Array:
        """Given x, scale^2 times the precision is inverse Gaussian (Park and Casella, 2008)."""
        distance = np.maximum(abs(self._z(x)), MIN_DISTANCE)
        return rng.wald(1 / distance, 1.0) / self.scale**2

    def sd(self) -> Array:
        return np.broadcast_to(np.sqrt(2) * self.scale, self.shape)

    def _logcdf(self, z: Array) -> Array:
        return np.where(z < 0, z - np.log(2), np.log1p(-np.exp(-z) / 2))

    def _log_peak(self) -> Array:
        return -np.log(2 * self.scale)

    @property
    def l1_weight(self) -> Array:
        return 1 / self.scale

    def smooth(self, x: Array) -> tuple[Array, Array, Array]:
        zero = np.zeros(np.shape(x))
        return zero, zero, zero

    def quantile(self, q: Array) -> Array:
        return self.loc + self.scale * np.sign(0.5 - q) * np.log(2 * np.minimum(q, 1 - q))

    def to_scipy(self, stats: Any) -> Any:
        return stats.laplace(self.loc, self.scale)


@dataclass(frozen=True, eq=False)
class ElasticNet(Symmetric):
    """A Laplace density times a Gaussian one of sd `spread`: each half is a Gaussian's tail."""

    spread: Array
    is_quadratic = True

    def sample_precision(self, x: Array, rng: Generator) -> Array:
        return Laplace(self.loc, self.scale).sample_precision(x, rng) + self.spread**-2.0

    @property
    def l1_weight(self) -> Array:
        return 1 / self.scale

    def smooth(self, x: Array) -> tuple[Array, Array, Array]:
        return Normal(self.loc, self.spread).smooth(x)

    def _mills(self, z: Array) -> Array:
        ratio = self.spread / self.scale
        return special.erfcx((ratio + z / ratio) / np.sqrt(2))

    def _log_peak(self) -> Array:
        return -np.log(self.spread * np.sqrt(2 * np.pi) * self._mills(0.0))

    def _logcdf(self, z: Array) -> Array:
        far = abs(z)
        exponent = far + (far * self.scale / self.spread) ** 2 / 2
        tail = np.log(self._mills(far) / self._mills(0.0) / 2) - exponent
        return np.where(z < 0, tail, np.log1p(-np.exp(tail)))

    def sd(self) -> Array:
        c = self.spread / self.scale
        direct = 1 + c * c - c / (np.sqrt(np.pi / 2) * self._mills(0.0))
        # That cancels as the Laplace part takes over, where a continued fraction converges.
        rest = 0 * c
        for k in range(60, 1, -1):
            rest = k / (c + rest)
        return self.spread * np.sqrt(np.where(c < 4, direct, rest / (c + rest))) + 0 * self.loc
