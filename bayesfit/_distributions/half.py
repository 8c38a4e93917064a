"""The distributions of |x|, for an x that is symmetric about zero."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import special

from bayesfit._distributions.base import ArrayDistribution, Generator
from bayesfit._distributions.beta import Beta
from bayesfit._distributions.symmetric import Normal, StudentT, Symmetric
from bayesfit._numeric import FloatArray, Floats, log_gamma_ratio


@dataclass(frozen=True, eq=False)
class Half(ArrayDistribution):
    """Twice the density of `whole`, from zero up.

    A subclass gives its own cdf and lower quantiles. Those of `whole` are close to 1/2 there, and
    would lose the digits of a small probability.
    """

    scale: Floats
    bounds = (0.0, np.inf)

    @property
    def whole(self) -> Symmetric:
        raise NotImplementedError

    def _lower_quantile(self, q: Floats) -> FloatArray:
        """For q up to 1/2."""
        raise NotImplementedError

    def mode(self) -> FloatArray:
        return np.zeros(self.shape)

    def sf(self, x: Floats) -> FloatArray:
        return 2 * self.whole.sf(np.maximum(x, 0))

    def logsf(self, x: Floats) -> FloatArray:
        return np.log(2) + self.whole.logsf(np.maximum(x, 0))

    def logpdf(self, x: Floats) -> FloatArray:
        return np.where(x < 0, -np.inf, np.log(2) + self.whole.logpdf(x))

    def smooth(self, x: FloatArray) -> tuple[FloatArray, FloatArray, Floats]:
        return self.whole.smooth(x)

    def quantile(self, q: Floats) -> FloatArray:
        from_above = -self.whole.quantile((1 - q) / 2)
        return np.where(q < 0.5, self._lower_quantile(q), from_above)

    def hdi(self, level: float) -> tuple[FloatArray, FloatArray]:
        """The density only falls, so the shortest interval starts at zero."""
        return self.mode(), self.quantile(np.full(self.shape, level))

    def sample(self, rng: Generator, size: int) -> FloatArray:
        return abs(self.whole.sample(rng, size))


@dataclass(frozen=True, eq=False)
class HalfNormal(Half):
    """`scale` is the sd of the whole Gaussian."""

    @property
    def whole(self) -> Normal:
        return Normal(0.0, self.scale)

    @property
    def is_log_concave(self) -> bool:
        return True

    def mean(self) -> FloatArray:
        return np.sqrt(2 / np.pi) * self.scale

    def sd(self) -> FloatArray:
        return np.sqrt(1 - 2 / np.pi) * self.scale

    def cdf(self, x: Floats) -> FloatArray:
        return special.erf(np.maximum(x, 0) / self.scale / np.sqrt(2))

    def _lower_quantile(self, q: Floats) -> FloatArray:
        return self.scale * np.sqrt(2) * special.erfinv(q)

    def to_scipy(self, stats: Any) -> Any:
        return stats.halfnorm(scale=self.scale)


@dataclass(frozen=True, eq=False)
class HalfStudentT(Half):
    """With z = x / scale, the ratio z^2 / (df + z^2) is Beta(1/2, df/2)."""

    df: Floats

    @property
    def whole(self) -> StudentT:
        return StudentT(0.0, self.scale, self.df)

    def mean(self) -> FloatArray:
        """2 scale sqrt(df / pi) Gamma((df + 1) / 2) / Gamma(df / 2) / (df - 1)."""
        gammas = np.exp(log_gamma_ratio(self.df / 2, 0.5))
        return 2 * self.scale * np.sqrt(self.df / np.pi) * gammas / np.maximum(self.df - 1, 0)

    def sd(self) -> FloatArray:
        """The mean square is that of the whole t."""
        whole_sd = self.whole.sd()
        return np.where(self.df > 2, whole_sd * np.sqrt(1 - (self.mean() / whole_sd) ** 2), np.inf)

    def cdf(self, x: Floats) -> FloatArray:
        square = (np.maximum(x, 0) / self.scale) ** 2
        near_zero = Beta(0.5, self.df / 2).cdf(square / (self.df + square))
        return np.where(square < self.df, near_zero, 1 - super().sf(x))

    def sf(self, x: Floats) -> FloatArray:
        """SciPy's t loses digits close to its middle."""
        return np.where(x < self.scale, 1 - self.cdf(x), super().sf(x))

    def _lower_quantile(self, q: Floats) -> FloatArray:
        ratio = special.betaincinv(0.5, self.df / 2, q)
        rest = special.betainccinv(self.df / 2, 0.5, q)  # 1 - ratio, with its own digits
        return self.scale * np.sqrt(self.df * ratio / rest)

    def to_scipy(self, stats: Any) -> Any:
        return _half_t_family(stats)(self.df, scale=self.scale)


@dataclass(frozen=True, eq=False)
class HalfCauchy(HalfStudentT):
    df: Floats = field(default=1.0, init=False)

    def to_scipy(self, stats: Any) -> Any:
        return stats.halfcauchy(scale=self.scale)


def _half_t_family(stats: Any) -> Any:
    """SciPy has no half t. This one rests on its t, and on t^2 being F(1, df)."""

    class Family(stats.rv_continuous):  # type: ignore[misc]
        def _pdf(self, x: FloatArray, df: FloatArray) -> FloatArray:
            return 2 * stats.t.pdf(x, df)

        def _logpdf(self, x: FloatArray, df: FloatArray) -> FloatArray:
            return np.log(2) + stats.t.logpdf(x, df)

        def _cdf(self, x: FloatArray, df: FloatArray) -> FloatArray:
            return stats.f.cdf(x * x, 1, df)

        def _sf(self, x: FloatArray, df: FloatArray) -> FloatArray:
            return np.where(x < 1, 1 - self._cdf(x, df), 2 * stats.t.sf(x, df))

        def _ppf(self, q: FloatArray, df: FloatArray) -> FloatArray:
            return np.sqrt(stats.f.ppf(q, 1, df))

        def _stats(self, df: FloatArray) -> tuple[FloatArray, FloatArray, None, None]:
            standard = HalfStudentT(1.0, df)
            with np.errstate(divide="ignore", invalid="ignore"):  # moments that diverge
                return standard.mean(), standard.sd() ** 2, None, None

    return Family(a=0.0, name="half_t")
