"""The count, mean and centred sum of squares of one variable."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bayesfit._data.batch import Batch
from bayesfit._numeric import Array
from bayesfit._statistics.base import Statistics, ratio


@dataclass(frozen=True, eq=False)
class Moments(Statistics):
    """The mean is `origin + offset`: two floats, so that a merge far from zero keeps its digits."""

    n: Array
    origin: Array
    offset: Array
    squares: Array
    log_jacobian: Array

    @classmethod
    def of(cls, batch: Batch, y: Array, log_jacobian: Array | None = None) -> Self:
        """The corrected two-pass algorithm. `log_jacobian` is each row's, if y is a transform."""
        n = batch.n
        origin = ratio(batch.total(y), n)
        shifted = y - batch.by_row(origin)
        offset = ratio(batch.total(shifted), n)
        shifted -= batch.by_row(offset)
        squares = batch.total(np.square(shifted, out=shifted))
        jacobian = np.zeros_like(n) if log_jacobian is None else batch.total(log_jacobian)
        return cls(n, origin, offset, squares, jacobian)

    @property
    def mean(self) -> Array:
        return self.origin + self.offset

    def distance(self, point: Array) -> Array:
        """The mean minus `point`."""
        return (self.origin - point) + self.offset

    def sizes(self) -> Array:
        return np.maximum(abs(self.mean), np.sqrt(self.squares))

    def weighted(self, weight: float) -> Self:
        sums = {"squares": weight * self.squares, "log_jacobian": weight * self.log_jacobian}
        return replace(self, n=weight * self.n, **sums)

    def merge(self, other: Self) -> Self:
        n = self.n + other.n
        origin = np.where(self.n >= other.n, self.origin, other.origin)
        own, theirs = self.distance(origin), other.distance(origin)
        between = ratio(self.n * other.n, n) * (theirs - own) ** 2
        offset = ratio(self.n * own + other.n * theirs, n)
        squares = self.squares + other.squares + between
        return type(self)(n, origin, offset, squares, self.log_jacobian + other.log_jacobian)
