"""A distribution that is known through draws from it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from bayesfit._distributions.base import ArrayDistribution, Generator
from bayesfit._errors import ModelError
from bayesfit._numeric import Array


@dataclass(frozen=True, eq=False)
class Draws(ArrayDistribution):
    """One group's draws, of shape (chains, length, parameters)."""

    chains: Array
    is_sampled = True

    @cached_property
    def _flat(self) -> Array:
        return self.chains.reshape(-1, 1, self.chains.shape[-1])

    @cached_property
    def _sorted(self) -> Array:
        return np.sort(self._flat[:, 0].T)

    @property
    def shape(self) -> tuple[int, ...]:
        return 1, self.chains.shape[-1]

    def rows(self, index: Array) -> ArrayDistribution:
        return self

    def columns(self, index: Array) -> ArrayDistribution:
        return Draws(self.chains[..., index])

    def mean(self) -> Array:
        return self._flat.mean(0)

    def sd(self) -> Array:
        return self._flat.std(0, ddof=1)

    def log_mgf(self, t: Array) -> Array:
        return special.logsumexp(t * self._flat, axis=0) - np.log(len(self._flat))

    def cdf(self, x: Array) -> Array:
        x = np.broadcast_to(x, np.broadcast_shapes(np.shape(x), self.shape))
        counts = [np.searchsorted(row, x[..., j], "right") for j, row in enumerate(self._sorted)]
        return np.where(np.isnan(x), np.nan, np.stack(counts, -1) / len(self._flat))

    def sf(self, x: Array) -> Array:
        return 1 - self.cdf(x)

    def quantile(self, q: Array) -> Array:
        place = np.asarray(q) * (len(self._flat) - 1) + np.zeros(self.shape)
        below, columns = (
            np.minimum(place.astype(int), len(self._flat) - 2),
            np.arange(self.shape[1]),
        )
        low, high = self._sorted[columns, below], self._sorted[columns, below + 1]
        return low + (place - below) * (high - low)

    def hdi(self, level: float) -> tuple[Array, Array]:
        span, columns = (
            min(int(level * len(self._flat)), len(self._flat) - 1),
            np.arange(self.shape[1]),
        )
        start = np.argmin(
            self._sorted[:, span:] - self._sorted[:, : len(self._flat) - span], axis=1
        )
        return self._sorted[columns, start][None], self._sorted[columns, start + span][None]

    def logpdf(self, x: Array) -> Array:
        raise ModelError(
            "This posterior is known through draws, so it has no density: use sample()."
        )

    def sample(self, rng: Generator, size: int) -> Array:
        return self._flat[rng.choice(len(self._flat), size, replace=size > len(self._flat))]

    def nodes(self) -> tuple[Array, Array]:
        thinned = self._flat[:: max(1, len(self._flat) // 3000), 0]
        return thinned, np.full(len(thinned), 1 / len(thinned))
