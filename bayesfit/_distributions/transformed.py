"""The distributions of a multiple and of the square of a number, as priors need them."""

from dataclasses import dataclass

import numpy as np

from bayesfit._distributions.base import ArrayDistribution, Index
from bayesfit._numeric import FloatArray, Floats


@dataclass(frozen=True, eq=False)
class Rescaled(ArrayDistribution):
    """`factor` times x, for independent parameters x that have the distribution `inner`."""

    inner: ArrayDistribution
    factor: FloatArray

    @property
    def shape(self) -> tuple[int, ...]:
        return self.inner.shape

    def rows(self, index: Index) -> "Rescaled":
        return Rescaled(self.inner.rows(index), self.factor)

    def columns(self, index: Index) -> "Rescaled":
        return Rescaled(self.inner.columns(index), self.factor[index])

    def support(self) -> tuple[Floats, Floats]:
        lower, upper = self.inner.support()
        return lower * self.factor, upper * self.factor

    def mean(self) -> FloatArray:
        return self.inner.mean() * self.factor

    def sd(self) -> FloatArray:
        return self.inner.sd() * self.factor

    def cdf(self, x: Floats) -> FloatArray:
        return self.inner.cdf(x / self.factor)

    def sf(self, x: Floats) -> FloatArray:
        return self.inner.sf(x / self.factor)

    def logpdf(self, x: Floats) -> FloatArray:
        return self.inner.logpdf(x / self.factor) - np.log(self.factor)

    def quantile(self, q: Floats) -> FloatArray:
        return self.inner.quantile(q) * self.factor

    def centre(self) -> FloatArray:
        return self.inner.centre() * self.factor

    def smooth(self, x: FloatArray) -> tuple[FloatArray, FloatArray, Floats]:
        value, slope, curvature = self.inner.smooth(x / self.factor)
        return value, slope / self.factor, curvature / self.factor**2

    @property
    def is_log_concave(self) -> bool:
        return self.inner.is_log_concave

    @property
    def is_proper(self) -> bool:
        return self.inner.is_proper


@dataclass(frozen=True, eq=False)
class Squared(ArrayDistribution):
    """The square of one positive number, which has the distribution `root`."""

    root: ArrayDistribution
    bounds = (0.0, np.inf)
    is_stated_on_root = True

    @property
    def shape(self) -> tuple[int, ...]:
        return self.root.shape

    def rows(self, index: Index) -> "Squared":
        return Squared(self.root.rows(index))

    def columns(self, index: Index) -> "Squared":
        return Squared(self.root.columns(index))

    def mean(self) -> FloatArray:
        return self.root.mean() ** 2 + self.root.sd() ** 2

    def cdf(self, x: Floats) -> FloatArray:
        return self.root.cdf(np.sqrt(np.maximum(x, 0)))

    def sf(self, x: Floats) -> FloatArray:
        return self.root.sf(np.sqrt(np.maximum(x, 0)))

    def logpdf(self, x: Floats) -> FloatArray:
        root = np.sqrt(np.maximum(x, 0))
        return np.where(x > 0, self.root.logpdf(root) - np.log(2 * root), -np.inf)

    def quantile(self, q: Floats) -> FloatArray:
        return self.root.quantile(q) ** 2
