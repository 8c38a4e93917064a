"""A distribution that is known through draws from it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from bayesfit._distributions.base import ArrayDistribution, Generator, Index
from bayesfit._errors import ModelError
from bayesfit._numeric import FloatArray, Floats

THINNED_DRAWS = 3000
"""An expectation thins the draws down towards this many, since it pays for each one per row."""


@dataclass(frozen=True, eq=False)
class Draws(ArrayDistribution):
    """One group's draws, of shape (chains, length, parameters)."""

    chains: FloatArray
    is_sampled = True

    @cached_property
    def _pooled(self) -> FloatArray:
        """All the chains together, of shape (draws, 1, parameters)."""
        return self.chains.reshape(-1, 1, self.chains.shape[-1])

    @cached_property
    def _sorted(self) -> FloatArray:
        """A row of ascending draws for each parameter."""
        return np.sort(self._pooled[:, 0].T)

    @property
    def _count(self) -> int:
        return len(self._pooled)

    @property
    def shape(self) -> tuple[int, ...]:
        return 1, self.chains.shape[-1]

    def rows(self, index: Index) -> ArrayDistribution:
        return self

    def columns(self, index: Index) -> ArrayDistribution:
        return Draws(self.chains[..., index])

    def mean(self) -> FloatArray:
        return self._pooled.mean(0)

    def sd(self) -> FloatArray:
        return self._pooled.std(0, ddof=1)

    def log_mgf(self, t: float) -> FloatArray:
        return special.logsumexp(t * self._pooled, axis=0) - np.log(self._count)

    def cdf(self, x: Floats) -> FloatArray:
        """The share of the draws at or below x."""
        x = self._for_every_cell(x)
        counts = [np.searchsorted(row, x[..., j], "right") for j, row in enumerate(self._sorted)]
        shares = np.stack(counts, axis=-1) / self._count
        return np.where(np.isnan(x), np.nan, shares)

    def sf(self, x: Floats) -> FloatArray:
        return 1 - self.cdf(x)

    def logpdf(self, x: Floats) -> FloatArray:
        raise ModelError(
            "This posterior is known through draws, so it has no density: use sample()."
        )

    def quantile(self, q: Floats) -> FloatArray:
        """Linear interpolation between the sorted draws, as `np.quantile` does by default."""
        rank = self._for_every_cell(q) * (self._count - 1)
        below = np.minimum(rank.astype(int), self._count - 2)
        parameters = np.arange(self.shape[1])
        low = self._sorted[parameters, below]
        high = self._sorted[parameters, below + 1]
        return low + (rank - below) * (high - low)

    def hdi(self, level: float) -> tuple[FloatArray, FloatArray]:
        """The narrowest window over `level` of the sorted draws (Chen and Shao, 1999)."""
        span = min(int(level * self._count), self._count - 1)
        widths = self._sorted[:, span:] - self._sorted[:, : self._count - span]
        start = np.argmin(widths, axis=1)
        parameters = np.arange(self.shape[1])
        lower = self._sorted[parameters, start]
        upper = self._sorted[parameters, start + span]
        return lower[None], upper[None]

    def sample(self, rng: Generator, size: int) -> FloatArray:
        """Some of the draws, with none repeated unless there are too few."""
        chosen = rng.choice(self._count, size, replace=size > self._count)
        return self._pooled[chosen]

    def nodes(self) -> tuple[FloatArray, FloatArray]:
        stride = max(1, self._count // THINNED_DRAWS)
        thinned = self._pooled[::stride, 0]
        return thinned, np.full(len(thinned), 1 / len(thinned))
