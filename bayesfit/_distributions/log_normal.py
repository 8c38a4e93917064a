"""The distribution of a positive number whose log is Gaussian."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesfit._distributions.base import ArrayDistribution
from bayesfit._distributions.symmetric import Normal
from bayesfit._numeric import FloatArray, Floats


@dataclass(frozen=True, eq=False)
class LogNormal(ArrayDistribution):
    """`loc` and `scale` are the mean and the sd of the log."""

    loc: Floats
    scale: Floats
    bounds = (0.0, np.inf)

    @property
    def _of_log(self) -> Normal:
        return Normal(self.loc, self.scale)

    def mean(self) -> FloatArray:
        return np.exp(self.loc + self.scale**2 / 2)

    def sd(self) -> FloatArray:
        return self.mean() * np.sqrt(np.expm1(self.scale**2))

    def mode(self) -> FloatArray:
        return np.exp(self.loc - self.scale**2)

    def cdf(self, x: Floats) -> FloatArray:
        return self._of_log.cdf(_log(x))

    def sf(self, x: Floats) -> FloatArray:
        return self._of_log.sf(_log(x))

    def logcdf(self, x: Floats) -> FloatArray:
        return self._of_log.logcdf(_log(x))

    def logsf(self, x: Floats) -> FloatArray:
        return self._of_log.logsf(_log(x))

    def logpdf(self, x: Floats) -> FloatArray:
        return np.where(x <= 0, -np.inf, self._of_log.logpdf(_log(x)) - _log(x))

    def smooth(self, x: FloatArray) -> tuple[FloatArray, FloatArray, Floats]:
        slope_in_log = 1 + (_log(x) - self.loc) / self.scale**2
        return -self.logpdf(x), slope_in_log / x, (self.scale**-2.0 - slope_in_log) / x**2

    def quantile(self, q: Floats) -> FloatArray:
        return np.exp(self._of_log.quantile(q))

    def to_scipy(self, stats: Any) -> Any:
        return stats.lognorm(self.scale, scale=np.exp(self.loc))


def _log(x: Floats) -> FloatArray:
    """With -inf for all that is not above zero."""
    return np.log(np.maximum(x, 0))
