"""A distribution that is known through points: a sampler's draws, or a quadrature rule's nodes."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import special

from bayesfit._distributions.base import ArrayDistribution, Generator, Index
from bayesfit._errors import ModelError
from bayesfit._numeric import BoolArray, FloatArray, Floats, IntArray

THINNED_DRAWS = 4000
"""An expectation thins the draws down to this many, since it pays for each one per row."""
NEGLIGIBLE = 1e-40
"""A node with a smaller share of the mass may lie so far out that its square overflows."""


@dataclass(frozen=True, eq=False)
class Draws(ArrayDistribution):
    """One group's points, of shape (chains, length, parameters)."""

    chains: FloatArray
    tail_indices: FloatArray
    """For the lower and the upper tail of each parameter, the a in P(beyond x) ~ |x|^-a.

    Moments of order a or more do not exist, though any finite set of points has them all.
    """
    weights: FloatArray | None = None
    """Of the points, in one row that sums to 1. Without, they are a Markov chain's draws."""
    is_sampled = True

    @classmethod
    def weighted(
        cls, points: FloatArray, log_weights: FloatArray, tail_indices: FloatArray
    ) -> "Draws":
        """A point of no weight, whose values may be anything, moves to the heaviest one."""
        weights = special.softmax(log_weights)
        heaviest = points[np.unravel_index(weights.argmax(), weights.shape)]
        has_weight = weights > NEGLIGIBLE
        points = np.where(has_weight[..., None], points, heaviest)
        return cls(points, tail_indices, np.ravel(weights * has_weight))

    @cached_property
    def _pooled(self) -> FloatArray:
        """All the chains together, of shape (draws, parameters)."""
        return self.chains.reshape(-1, self.chains.shape[-1])

    @cached_property
    def _weights(self) -> FloatArray:
        count = len(self._pooled)
        return np.full(count, 1 / count) if self.weights is None else self.weights

    @cached_property
    def _sorted(self) -> tuple[FloatArray, FloatArray]:
        """For each parameter a row of ascending points, and a row of the mass up to each."""
        columns = np.ascontiguousarray(self._pooled.T)
        if self.weights is None:  # one row of masses serves all, which halves the memory
            return np.sort(columns), np.broadcast_to(np.cumsum(self._weights), columns.shape)
        order = np.argsort(columns)
        return np.sort(columns), np.cumsum(self.weights.take(order), axis=1)

    @property
    def shape(self) -> tuple[int, ...]:
        return 1, self.chains.shape[-1]

    def rows(self, index: Index) -> ArrayDistribution:
        return self

    def columns(self, index: Index) -> ArrayDistribution:
        tail_indices = self.tail_indices[:, index]
        return replace(self, chains=self.chains[..., index], tail_indices=tail_indices)

    def has_moment(self, order: float) -> BoolArray:
        return np.asarray(self.tail_indices.min(axis=0) > order)

    @cached_property
    def _mean(self) -> FloatArray:
        """Taken about one of the points, so that a large offset costs no digits."""
        origin = self._pooled[self._weights.argmax()]
        return origin + self._weights @ (self._pooled - origin)

    def mean(self) -> FloatArray:
        """Infinite if one tail is too heavy, and NaN if both are."""
        below, above = np.where(self.tail_indices > 1, 0, np.inf)
        with np.errstate(invalid="ignore"):
            return (self._mean + above - below)[None]

    @cached_property
    def _sd(self) -> FloatArray:
        return np.sqrt(self._weights @ (self._pooled - self._mean) ** 2)

    def sd(self) -> FloatArray:
        return np.where(self.has_moment(2), self._sd, np.inf)[None]

    def mode(self) -> FloatArray:
        raise ModelError(
            "This posterior is known through draws, so it has no density and no mode. Use fit.map. "
            "For the shape of one parameter, marginal(name).plot() smooths its draws."
        )

    def log_mgf(self, t: float) -> FloatArray:
        """Infinite under a tail that falls only as a power."""
        found = special.logsumexp(t * self._pooled, axis=0, b=self._weights[:, None])
        return np.where(np.isinf(self.tail_indices[int(t > 0)]), found, np.inf)[None]

    def cdf(self, x: Floats) -> FloatArray:
        """The mass of the points at or below x."""
        x = self._for_every_cell(x)
        masses = [
            np.append(0, up_to)[np.searchsorted(points, x[..., j], "right")] / up_to[-1]
            for j, (points, up_to) in enumerate(zip(*self._sorted))
        ]
        return np.where(np.isnan(x), np.nan, np.stack(masses, axis=-1))

    def sf(self, x: Floats) -> FloatArray:
        return 1 - self.cdf(x)

    def logpdf(self, x: Floats) -> FloatArray:
        raise ModelError(
            "This posterior is known through draws, so it has no density: use sample()."
        )

    def quantile(self, q: Floats) -> FloatArray:
        """Linear interpolation between the sorted points, each at the middle of its own mass."""
        q = self._for_every_cell(q)
        points, up_to = self._sorted
        if self.weights is None:
            reached = np.searchsorted(up_to[0], q)
        else:
            reached = np.stack([own.searchsorted(q[..., j]) for j, own in enumerate(up_to)], -1)
        return _quantile(q, reached, points, up_to)

    def hdi(self, level: float) -> tuple[FloatArray, FloatArray]:
        """The narrowest window over `level` of the mass (Chen and Shao, 1999)."""
        windows = [_narrowest(level, *rows) for rows in zip(*self._sorted)]
        lower, upper = np.array(windows).T
        return lower[None], upper[None]

    def sample(self, rng: Generator, size: int) -> FloatArray:
        """Some of the points, in a random order, with as few repeated as their weights allow."""
        order = rng.permutation(len(self._pooled))
        up_to = np.cumsum(self._weights[order])
        levels = (rng.permutation(size) + rng.random()) / size * up_to[-1]
        return self._pooled[order[np.searchsorted(up_to, levels)], None]

    def nodes(self) -> tuple[FloatArray, FloatArray]:
        """Points of equal weight, taken at even steps through the mass."""
        up_to = np.cumsum(self._weights)
        levels = (np.arange(THINNED_DRAWS) + 0.5) / THINNED_DRAWS * up_to[-1]
        points = self._pooled[np.searchsorted(up_to, levels)]
        return points, np.full(len(points), 1 / len(points))


def _quantile(
    q: FloatArray, reached: IntArray, points: FloatArray, up_to: FloatArray
) -> FloatArray:
    """The middle of the mass of the point numbered k is halfway from up_to[k - 1] to up_to[k].

    Each parameter has a column of q, of the points at which q is `reached`, and a row of the rest.
    """
    row = np.arange(len(points))

    def middle(k: IntArray) -> FloatArray:
        return (up_to[row, k - 1] * (k > 0) + up_to[row, k]) / 2

    last = points.shape[1] - 1
    own = np.minimum(reached, last)
    below = np.minimum(np.maximum(own - (q < middle(own)), 0), last - 1)
    start, end = middle(below), middle(below + 1)
    share = np.clip((q - start) / np.maximum(end - start, np.finfo(float).tiny), 0, 1)
    return np.asarray(points[row, below] + share * (points[row, below + 1] - points[row, below]))


def _narrowest(level: float, points: FloatArray, up_to: FloatArray) -> tuple[float, float]:
    starts = np.flatnonzero(up_to + level <= up_to[-1])
    if not len(starts):
        return points[0], points[-1]
    ends = np.searchsorted(up_to, up_to[starts] + level)
    best = np.argmin(points[ends] - points[starts])
    return points[starts[best]], points[ends[best]]
