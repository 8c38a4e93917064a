"""The count, mean and centred sum of squares of one variable."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bayesfit._data.batch import Batch
from bayesfit._numeric import FloatArray, Floats
from bayesfit._statistics.base import FAR_ORIGIN, Statistics, are_close, ratio


@dataclass(frozen=True, eq=False)
class Moments(Statistics):
    """The sufficient statistic of a Gaussian sample, by group.

    The mean is kept as two floats, `origin + offset`. A merge needs the difference of two means,
    and near 1e9 one float for each would leave that only seven decimals.
    """

    n: FloatArray
    origin: FloatArray
    """A number close to the mean."""
    offset: FloatArray
    """The mean minus `origin`."""
    squares: FloatArray
    """The sum of squares about the mean."""
    log_jacobian: FloatArray
    """What the log likelihood gains if the variable is a transform of the data, such as its log."""

    @classmethod
    def of(cls, batch: Batch, y: FloatArray, log_jacobian: FloatArray | None = None) -> Self:
        """The moments of `y`. If it is a transform of the data, `log_jacobian` is each row's.

        The mean of the deviations from a first mean is that mean's round-off, and corrects it
        (the corrected two-pass algorithm; Chan, Golub and LeVeque, 1983).
        """
        n = batch.n
        origin = ratio(batch.total(y), n)
        deviations = y - batch.by_row(origin)
        offset = ratio(batch.total(deviations), n)
        deviations -= batch.by_row(offset)
        squares = batch.total(np.square(deviations, out=deviations))
        total_log_jacobian = np.zeros_like(n) if log_jacobian is None else batch.total(log_jacobian)
        return cls(n, origin, offset, squares, total_log_jacobian)

    @property
    def mean(self) -> FloatArray:
        return self.origin + self.offset

    def distance(self, point: Floats) -> FloatArray:
        """The mean minus `point`, with the digits that `self.mean - point` would lose."""
        return (self.origin - point) + self.offset

    def merge(self, other: Self) -> Self:
        """The squares within each part, plus n₁ n₂ / n (mean₁ - mean₂)² for those between."""
        n = self.n + other.n
        origin = np.where(self.n >= other.n, self.origin, other.origin)
        own_offset = self.distance(origin)
        other_offset = other.distance(origin)
        offset = ratio(self.n * own_offset + other.n * other_offset, n)
        between = ratio(self.n * other.n, n) * (other_offset - own_offset) ** 2
        squares = self.squares + other.squares + between
        return type(self)(n, origin, offset, squares, self.log_jacobian + other.log_jacobian)

    def weighted(self, weight: float) -> Self:
        return replace(
            self,
            n=weight * self.n,
            squares=weight * self.squares,
            log_jacobian=weight * self.log_jacobian,
        )

    def matches(self, other: Self) -> bool:
        scale = np.sqrt(ratio(self.squares, self.n)) + FAR_ORIGIN * abs(self.mean)
        return (
            are_close(self.n, other.n, self.n)
            and are_close(self.mean, other.mean, scale)
            and are_close(self.squares, other.squares, self.n * scale**2)
        )

    def sizes(self) -> FloatArray:
        return np.maximum(abs(self.mean), np.sqrt(self.squares))
