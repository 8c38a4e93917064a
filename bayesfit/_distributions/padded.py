"""A distribution of some of the parameters, among others that have none."""

from dataclasses import dataclass

import numpy as np

from bayesfit._distributions.base import ArrayDistribution, Generator, Joint
from bayesfit._distributions.symmetric import Normal
from bayesfit._numeric import Array


@dataclass(frozen=True, eq=False)
class Padded(Joint):
    """One group's `inner` distribution at `positions`. Elsewhere results are NaN, and draws are
    `fill`.
    """

    inner: ArrayDistribution
    positions: Array
    fill: Array

    @property
    def shape(self) -> tuple[int, ...]:
        return 1, len(self.fill)

    def _padded(self, values: Array, fill: Array = np.nan) -> Array:
        whole = np.full((*np.shape(values)[:-1], len(self.fill)), fill)
        whole[..., self.positions] = values
        return whole

    def _own(self, x: Array) -> Array:
        return np.broadcast_to(x, np.broadcast_shapes(np.shape(x), self.shape))[..., self.positions]

    def each(self, verb: str, *arguments: Array) -> Array:
        own = arguments if verb in ("hdi", "log_mgf") else map(self._own, arguments)
        return self._padded(getattr(self.inner, verb)(*own))

    def rows(self, index: Array) -> ArrayDistribution:
        return self

    def columns(self, index: Array) -> ArrayDistribution:
        places = np.full(len(self.fill), -1)
        places[self.positions] = np.arange(len(self.positions))
        own = places[index] >= 0
        if not own.any():
            return Normal(np.full((1, len(own)), np.nan), np.nan)
        inner = self.inner.columns(places[index][own])
        return inner if own.all() else Padded(inner, np.flatnonzero(own), self.fill[index])

    def support(self) -> tuple[Array, Array]:
        return self.bounds

    def joint_logpdf(self, x: Array) -> Array:
        return np.full(np.broadcast_shapes(np.shape(x), self.shape)[:-1], np.nan)

    def sample(self, rng: Generator, size: int) -> Array:
        return self._padded(self.inner.sample(rng, size), self.fill)

    def nodes(self) -> tuple[Array, Array]:
        points, weights = self.inner.nodes()
        return self._padded(points, self.fill), weights
