"""Distributions put together from others: weighted mixtures, and tables built a piece at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import special

from bayesfit._distributions.base import ArrayDistribution, Generator, Joint
from bayesfit._numeric import Array


@dataclass(frozen=True, eq=False)
class Mixture(ArrayDistribution):
    """`component` has one more leading axis, which is averaged over with `weights`."""

    component: ArrayDistribution
    weights: Array

    @property
    def discrete(self) -> bool:  # type: ignore[override]
        return self.component.discrete

    @property
    def shape(self) -> tuple[int, ...]:
        return self.component.shape[1:]

    def _average(self, values: Array) -> Array:
        return np.moveaxis(values, -3, -1) @ self.weights

    def _lifted(self, x: Array) -> Array:
        return np.broadcast_to(x, np.broadcast_shapes(np.shape(x), self.shape))[..., None, :, :]

    def rows(self, index: Array) -> ArrayDistribution:
        shape = self.component.shape
        return Mixture(
            self.component.map(lambda v: np.broadcast_to(v, shape)[:, index]), self.weights
        )

    def quantile(self, q: Array) -> Array:
        """A level at a time, since each needs only one of the costly tails."""
        if np.ndim(q) == 3 and 1 < len(q) <= 4:
            return np.stack([ArrayDistribution.quantile(self, level) for level in q])
        return super().quantile(q)

    def columns(self, index: Array) -> ArrayDistribution:
        shape = self.component.shape
        distribution = (
            self.component.marginals if isinstance(self.component, Joint) else self.component
        )
        return Mixture(
            distribution.map(lambda v: np.broadcast_to(v, shape)[..., index]), self.weights
        )

    def support(self) -> tuple[Array, Array]:
        least, most = (
            np.broadcast_to(end, self.component.shape)[0] for end in self.component.support()
        )
        return least, most

    def mean(self) -> Array:
        return self._average(self.component.mean())

    def sd(self) -> Array:
        mean = self.mean()
        variance = self._average(self.component.sd() ** 2 + (self.component.mean() - mean) ** 2)
        return np.where(np.isinf(mean), np.inf, np.sqrt(variance))

    def cdf(self, x: Array) -> Array:
        return np.minimum(self._average(self.component.cdf(self._lifted(x))), 1)

    def sf(self, x: Array) -> Array:
        return np.minimum(self._average(self.component.sf(self._lifted(x))), 1)

    def _log_average(self, logs: Array) -> Array:
        return special.logsumexp(logs + np.log(self.weights)[:, None, None], axis=-3)

    def logpdf(self, x: Array) -> Array:
        return self._log_average(self.component.logpdf(self._lifted(x)))

    def log_mgf(self, t: Array) -> Array:
        return self._log_average(self.component.log_mgf(t))

    def joint_logpdf(self, x: Array) -> Array:
        values = self.component.joint_logpdf(self._lifted(x))
        return special.logsumexp(values + np.log(self.weights)[:, None], axis=-2)

    def sample(self, rng: Generator, size: int, chooser: Generator | None = None) -> Array:
        chosen = (chooser or rng).choice(len(self.weights), size, p=self.weights)
        shape = self.component.shape
        return self.component.map(lambda v: np.broadcast_to(v, shape)[chosen]).sample(rng, 1)[0]


@dataclass(frozen=True, eq=False)
class Piecewise(Joint):
    """A table whose rows are built when they are asked about, so that memory stays bounded."""

    pieces: Sequence[Array]
    build: Callable[[Array], ArrayDistribution]

    @property
    def _first(self) -> ArrayDistribution:
        return self.build(self.pieces[0][:1])

    @property
    def discrete(self) -> bool:  # type: ignore[override]
        return self._first.discrete

    @property
    def shape(self) -> tuple[int, ...]:
        return sum(map(len, self.pieces)), self._first.shape[1]

    def _assemble(
        self, function: Callable[[ArrayDistribution, Array], Array], axis: int = -2
    ) -> Array:
        parts = [np.asarray(function(self.build(rows), rows)) for rows in self.pieces]
        return np.concatenate(parts, axis).take(np.argsort(np.concatenate(self.pieces)), axis)

    def each(self, verb: str, *arguments: Array, axis: int = -2) -> Array:
        def share(x: Array, rows: Array) -> Array:
            return x[..., rows, :] if np.ndim(x) > 1 and x.shape[-2] > 1 else x

        def function(distribution: ArrayDistribution, rows: Array) -> Array:
            return getattr(distribution, verb)(*(share(x, rows) for x in arguments))

        return self._assemble(function, axis)

    def columns(self, index: Array) -> ArrayDistribution:
        return Piecewise(self.pieces, partial(_columns, self.build, index))

    def joint_logpdf(self, x: Array) -> Array:
        return self.each("joint_logpdf", x, axis=-1)

    def sample(self, rng: Generator, size: int) -> Array:
        # Every piece picks the same components, so that a draw has one value of the parameters.
        shared = rng.integers(2**63)
        return self._assemble(
            lambda distribution, _: _sample(distribution, np.random.default_rng(shared), rng, size)
        )


def _columns(
    build: Callable[[Array], ArrayDistribution], index: Array, rows: Array
) -> ArrayDistribution:
    return build(rows).columns(index)


def _sample(
    distribution: ArrayDistribution, chooser: Generator, rng: Generator, size: int
) -> Array:
    return (
        distribution.sample(rng, size, chooser)
        if isinstance(distribution, Mixture)
        else distribution.sample(rng, size)
    )
