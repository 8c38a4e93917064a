"""A numerical distribution whose tails are known to be too heavy for some moments."""

from dataclasses import dataclass

import numpy as np

from bayesfit._distributions.base import ArrayDistribution, Generator, Index, Joint
from bayesfit._numeric import FloatArray


@dataclass(frozen=True, eq=False)
class HeavyTailed(Joint):
    """Quadrature stops somewhere, and so would give a finite number for a moment that diverges."""

    inner: ArrayDistribution
    orders: FloatArray
    """For each parameter or cell, the order from which it has no moments. A t's is its df."""

    @staticmethod
    def of(inner: ArrayDistribution, orders: FloatArray) -> ArrayDistribution:
        """`inner` itself, if every mean and sd exists."""
        return HeavyTailed(inner, orders) if (orders <= 2).any() else inner

    @property
    def marginals(self) -> ArrayDistribution:
        return self.inner

    @property
    def discrete(self) -> bool:
        return self.inner.discrete

    def rows(self, index: Index) -> ArrayDistribution:
        orders = np.broadcast_to(self.orders, self.shape)
        return HeavyTailed(self.inner.rows(index), orders[index])

    def columns(self, index: Index) -> ArrayDistribution:
        return HeavyTailed.of(self.inner.columns(index), self.orders[..., index])

    def mean(self) -> FloatArray:
        """With one heavy tail it is infinite, and with two it is undefined."""
        lower, _ = self.inner.support()
        missing = np.where(np.isfinite(lower), np.inf, np.nan)
        return np.where(self.orders > 1, self.inner.mean(), missing)

    def sd(self) -> FloatArray:
        return np.where(self.orders > 2, self.inner.sd(), np.inf)

    def mode(self) -> FloatArray:
        return self.inner.mode()

    def joint_logpdf(self, x: FloatArray) -> FloatArray:
        return self.inner.joint_logpdf(x)

    def sample(self, rng: Generator, size: int) -> FloatArray:
        return self.inner.sample(rng, size)

    def coupled_sample(self, rng: Generator, size: int, chooser: Generator) -> FloatArray:
        return self.inner.coupled_sample(rng, size, chooser)

    def nodes(self) -> tuple[FloatArray, FloatArray]:
        return self.inner.nodes()
