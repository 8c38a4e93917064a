"""The default priors of a group sd and of a correlation. Each is a Beta on another scale."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from bayesfit._distributions.base import ArrayDistribution
from bayesfit._distributions.beta import Beta
from bayesfit._numeric import FloatArray, Floats


@dataclass(frozen=True, eq=False)
class BoundaryAvoiding(ArrayDistribution):
    """t / (1 + t) is Beta(a, 1), so the density is a t^(a - 1) / (1 + t)^(a + 1)."""

    a: Floats
    bounds = (0.0, np.inf)
    has_simple_shape = True
    is_relative = True

    def mean(self) -> FloatArray:
        return np.full(self.shape, np.inf)

    def sd(self) -> FloatArray:
        return np.full(self.shape, np.inf)

    def mode(self) -> FloatArray:
        return np.maximum(self.a - 1, 0) / 2

    def logpdf(self, x: Floats) -> FloatArray:
        inside = np.log(self.a) + special.xlogy(self.a - 1, x) - (self.a + 1) * np.log1p(x)
        return np.where((x < 0) | (x == np.inf), -np.inf, inside)

    def logcdf(self, x: Floats) -> FloatArray:
        return -self.a * np.log1p(1 / np.maximum(x, 0))

    def cdf(self, x: Floats) -> FloatArray:
        return np.exp(self.logcdf(x))

    def sf(self, x: Floats) -> FloatArray:
        return -np.expm1(self.logcdf(x))

    def quantile(self, q: Floats) -> FloatArray:
        return 1 / np.expm1(abs(np.log(q)) / self.a)


@dataclass(frozen=True, eq=False)
class LKJ(ArrayDistribution):
    """The correlation of two effects: (1 + r) / 2 is Beta(eta, eta)."""

    eta: Floats
    bounds = (-1.0, 1.0)
    has_simple_shape = True

    @property
    def _beta(self) -> Beta:
        return Beta(self.eta, self.eta)

    def as_lkj(self) -> float:
        return float(np.ravel(self.eta)[0])

    def mean(self) -> FloatArray:
        return np.zeros(self.shape)

    def sd(self) -> FloatArray:
        return 2 * self._beta.sd()

    def mode(self) -> FloatArray:
        return 2 * self._beta.mode() - 1

    def logpdf(self, x: Floats) -> FloatArray:
        return self._beta.logpdf((1 + x) / 2) - np.log(2)

    def cdf(self, x: Floats) -> FloatArray:
        return self._beta.cdf((1 + x) / 2)

    def sf(self, x: Floats) -> FloatArray:
        return self._beta.cdf((1 - x) / 2)

    def quantile(self, q: Floats) -> FloatArray:
        return 2 * self._beta.quantile(q) - 1
