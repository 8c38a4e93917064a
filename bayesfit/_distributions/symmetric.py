"""Distributions that are symmetric about a location."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from scipy import special

from bayesfit._distributions.base import ArrayDistribution, Generator
from bayesfit._distributions.beta import Beta
from bayesfit._distributions.tails import UNDERFLOW, mend
from bayesfit._numeric import LOG_2PI, FloatArray, Floats, log_gamma_ratio

MIN_DISTANCE = 1e-7
"""From `loc`, in scales. At `loc` itself a Laplace's precision has an infinite mean."""
FRACTION_FROM = 4
"""From this spread / scale on, an elastic net's variance comes from a continued fraction.

The direct formula has lost two digits to cancellation there, and the fraction converges quickly.
"""
FRACTION_TERMS = 60
"""Enough for that fraction to reach rounding error at `FRACTION_FROM`, where it is slowest."""


@dataclass(frozen=True, eq=False)
class Symmetric(ArrayDistribution):
    """`loc + scale * z`, for a z that is symmetric about zero.

    A subclass gives the log cdf of z, and the log density in three parts:
    `_log_peak() - smooth(x) - l1_weight * |x - loc|`.
    """

    loc: Floats
    scale: Floats
    is_scale_mixture = True

    def _standardise(self, x: Floats) -> FloatArray:
        return np.subtract(x, self.loc) / self.scale

    def _standard_cdf(self, z: FloatArray) -> FloatArray:
        return np.exp(self._standard_logcdf(z))

    def _standard_logcdf(self, z: FloatArray) -> FloatArray:
        raise NotImplementedError

    def _log_peak(self) -> FloatArray:
        """The log density at `loc`."""
        raise NotImplementedError

    def smooth(self, x: FloatArray) -> tuple[FloatArray, FloatArray, Floats]:
        """The smooth part of -log density, zero at `loc`, and its first two derivatives."""
        raise NotImplementedError

    def mean(self) -> FloatArray:
        return self.mode()

    def mode(self) -> FloatArray:
        return np.broadcast_to(self.loc, self.shape)

    def centre(self) -> FloatArray:
        return np.asarray(self.loc)

    def cdf(self, x: Floats) -> FloatArray:
        return self._standard_cdf(self._standardise(x))

    def sf(self, x: Floats) -> FloatArray:
        return self._standard_cdf(-self._standardise(x))

    def logcdf(self, x: Floats) -> FloatArray:
        return self._standard_logcdf(self._standardise(x))

    def logsf(self, x: Floats) -> FloatArray:
        return self._standard_logcdf(-self._standardise(x))

    def logpdf(self, x: Floats) -> FloatArray:
        smooth_part, _, _ = self.smooth(np.asarray(x))
        weight = self.l1_weight
        l1_part = np.where(weight != 0, weight * np.abs(x - self.loc), 0)  # 0 * inf would be NaN
        return self._log_peak() - smooth_part - l1_part

    def hdi(self, level: float) -> tuple[FloatArray, FloatArray]:
        return self.equal_tailed(level)

    def times(self, factor: FloatArray) -> Self:
        return replace(self, loc=self.loc * factor, scale=self.scale * factor)


@dataclass(frozen=True, eq=False)
class Normal(Symmetric):
    """The Gaussian, with `scale` its sd."""

    is_gaussian = True
    is_quadratic = True

    @property
    def is_point(self) -> bool:
        return not np.all(self.scale)

    def sd(self) -> FloatArray:
        return np.broadcast_to(self.scale, self.shape)

    def log_mgf(self, t: float) -> FloatArray:
        return np.asarray(self.loc * t + (self.scale * t) ** 2 / 2)

    def _standard_cdf(self, z: FloatArray) -> FloatArray:
        return special.ndtr(z)

    def _standard_logcdf(self, z: FloatArray) -> FloatArray:
        return special.log_ndtr(z)

    def _log_peak(self) -> FloatArray:
        return -LOG_2PI / 2 - np.log(self.scale)

    def smooth(self, x: FloatArray) -> tuple[FloatArray, FloatArray, Floats]:
        z = self._standardise(x)
        return z * z / 2, z / self.scale, self.scale**-2.0

    def quantile(self, q: Floats) -> FloatArray:
        return self.loc + self.scale * special.ndtri(q)

    def sample(self, rng: Generator, size: int) -> FloatArray:
        return self.loc + self.scale * rng.standard_normal((size, *self.shape))

    def precision_root(self) -> FloatArray:
        groups, count = self.shape
        root = np.zeros((groups, count, count))
        index = np.arange(count)
        root[:, index, index] = 1 / self.sd()
        return root

    def sample_precision(self, x: FloatArray, rng: Generator) -> FloatArray:
        """The precision is fixed, whatever x is."""
        return np.broadcast_to(self.scale**-2.0, x.shape)

    def to_scipy(self, stats: Any) -> Any:
        return stats.norm(self.loc, self.scale)


@dataclass(frozen=True, eq=False)
class StudentT(Symmetric):
    """Density proportional to (1 + z^2 / df)^(-(df + 1) / 2)."""

    df: Floats

    def mean(self) -> FloatArray:
        return np.where(self.df > 1, self.mode(), np.nan)

    def sd(self) -> FloatArray:
        sd = self.scale * np.sqrt(self.df / np.maximum(self.df - 2, 0))
        return sd + 0 * self.loc  # the zero gives it the shape of `loc`, and its NaNs

    def _standard_cdf(self, z: FloatArray) -> FloatArray:
        return special.stdtr(self.df, z)

    def _standard_logcdf(self, z: FloatArray) -> FloatArray:
        cdf = self._standard_cdf(z)
        return mend(np.log(cdf), cdf < UNDERFLOW, _log_far_t_tail, self.df, z)

    def _log_peak(self) -> FloatArray:
        return log_gamma_ratio(self.df / 2, 0.5) - np.log(np.pi * self.df) / 2 - np.log(self.scale)

    def smooth(self, x: FloatArray) -> tuple[FloatArray, FloatArray, Floats]:
        df = self.df
        z = self._standardise(x)
        weight = (df + 1) / (df + z * z)
        value = (df + 1) / 2 * np.log1p(z * z / df)
        slope = weight * z / self.scale
        curvature = weight * (df - z * z) / (df + z * z) / self.scale**2
        return value, slope, curvature

    def quantile(self, q: Floats) -> FloatArray:
        """Solved in the lower tail, where the cdf keeps its digits, and mirrored for q > 0.5."""
        tail = np.minimum(q, 1 - q)
        guess = np.where(tail == 0, -np.inf, special.stdtrit(self.df, tail))
        z = StudentT(0.0, 1.0, self.df).checked_quantile(guess, tail)
        return self.loc + self.scale * np.sign(0.5 - q) * z

    def sample(self, rng: Generator, size: int) -> FloatArray:
        return self.loc + self.scale * rng.standard_t(self.df, (size, *self.shape))

    def sample_precision(self, x: FloatArray, rng: Generator) -> FloatArray:
        """Given x, the precision is Gamma((df + 1) / 2, rate=(df scale^2 + (x - loc)^2) / 2)."""
        rate = (self.df * self.scale**2 + (x - self.loc) ** 2) / 2
        return rng.standard_gamma((self.df + 1) / 2, x.shape) / rate

    def to_scipy(self, stats: Any) -> Any:
        return stats.t(self.df, self.loc, self.scale)


@dataclass(frozen=True, eq=False)
class Cauchy(StudentT):
    df: Floats = field(default=1.0, init=False)

    def to_scipy(self, stats: Any) -> Any:
        return stats.cauchy(self.loc, self.scale)


def _log_far_t_tail(df: FloatArray, z: FloatArray) -> FloatArray:
    """The log of one tail of a t. Both together are the Beta(df/2, 1/2) cdf at df / (df + z^2)."""
    return Beta(df / 2, 0.5).logcdf(df / (df + z * z)) - np.log(2)


@dataclass(frozen=True, eq=False)
class Laplace(Symmetric):
    """Density proportional to exp(-|z|)."""

    is_quadratic = True
    has_smooth_part = False

    @property
    def l1_weight(self) -> Floats:
        return 1 / self.scale

    def sd(self) -> FloatArray:
        return np.broadcast_to(np.sqrt(2) * self.scale, self.shape)

    def _standard_logcdf(self, z: FloatArray) -> FloatArray:
        return np.where(z < 0, z - np.log(2), np.log1p(-np.exp(-z) / 2))

    def _log_peak(self) -> FloatArray:
        return -np.log(2 * self.scale)

    def smooth(self, x: FloatArray) -> tuple[FloatArray, FloatArray, Floats]:
        zero = np.zeros(np.shape(x))
        return zero, zero, zero

    def quantile(self, q: Floats) -> FloatArray:
        tail = np.minimum(q, 1 - q)
        return self.loc + self.scale * np.sign(0.5 - q) * np.log(2 * tail)

    def sample_precision(self, x: FloatArray, rng: Generator) -> FloatArray:
        """Given x, scale^2 times the precision is inverse Gaussian (Park and Casella, 2008)."""
        distance = np.maximum(abs(self._standardise(x)), MIN_DISTANCE)
        return rng.wald(1 / distance, 1.0) / self.scale**2

    def to_scipy(self, stats: Any) -> Any:
        return stats.laplace(self.loc, self.scale)


@dataclass(frozen=True, eq=False)
class ElasticNet(Symmetric):
    """A Laplace density times a Gaussian one of sd `spread`.

    Completing the square shows that each half is the tail of a Gaussian, cut off
    c = spread / scale sds from its mean. So the formulas are in terms of the Mills ratio
    M(c) = P(Z > c) / density(c) of the standard normal.
    """

    spread: Floats
    is_quadratic = True

    @property
    def l1_weight(self) -> Floats:
        return 1 / self.scale

    def times(self, factor: FloatArray) -> Self:
        return replace(super().times(factor), spread=self.spread * factor)

    def _mills(self, z: Floats) -> FloatArray:
        """sqrt(2 / pi) times the Mills ratio, at the point that lies z scales from `loc`."""
        c = self.spread / self.scale
        return special.erfcx((c + z / c) / np.sqrt(2))

    def sd(self) -> FloatArray:
        """The variance is spread^2 (1 + c^2 - c / M(c)).

        That cancels for large c, where the Laplace part takes over. There, the continued fraction
        1 / M(c) = c + 1 / (c + r), with r = 2 / (c + 3 / (c + ...)), turns it into r / (c + r).
        """
        c = self.spread / self.scale
        mills_ratio = np.sqrt(np.pi / 2) * self._mills(0.0)
        direct = 1 + c * c - c / mills_ratio
        r: Floats = 0.0
        for k in range(FRACTION_TERMS, 1, -1):
            r = k / (c + r)
        sd = self.spread * np.sqrt(np.where(c < FRACTION_FROM, direct, r / (c + r)))
        return sd + 0 * self.loc  # the zero gives it the shape of `loc`, and its NaNs

    def _standard_logcdf(self, z: FloatArray) -> FloatArray:
        distance = abs(z)
        log_density_drop = distance + (distance * self.scale / self.spread) ** 2 / 2
        log_tail = np.log(self._mills(distance) / self._mills(0.0) / 2) - log_density_drop
        return np.where(z < 0, log_tail, np.log1p(-np.exp(log_tail)))

    def _log_peak(self) -> FloatArray:
        return -np.log(self.spread * np.sqrt(2 * np.pi) * self._mills(0.0))

    def smooth(self, x: FloatArray) -> tuple[FloatArray, FloatArray, Floats]:
        return Normal(self.loc, self.spread).smooth(x)

    def sample_precision(self, x: FloatArray, rng: Generator) -> FloatArray:
        """The Laplace part's random precision plus the Gaussian part's fixed one."""
        return Laplace(self.loc, self.scale).sample_precision(x, rng) + self.spread**-2.0
