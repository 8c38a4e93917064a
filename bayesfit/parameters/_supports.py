"""Where a parameter lives, and the map that takes unbounded coordinates there.

The maps are the usual ones, as in Stan. Every method takes arrays whose last axis holds the
parameter's entries, or its coordinates.
"""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy import special

from bayesfit._distributions.wishart import cholesky
from bayesfit._errors import ModelError, show
from bayesfit._numeric import BoolArray, FloatArray, diagonal

SUM_TOLERANCE = 1e-9
"""By how much shares may miss a sum of 1 through round-off."""


class Support:
    """The values that a parameter can take. Subclass it for a set that is not listed.

    Searches and samplers move in unbounded coordinates z, and `constrain` takes those to the
    parameter's values x.

    Attributes
    ----------
    lower, upper
        Bounds on each entry.

    Examples
    --------
    >>> SIMPLEX.constrain(np.zeros(2)).round(3)
    array([0.333, 0.333, 0.333])
    """

    lower: float = -np.inf
    upper: float = np.inf
    takes_scalar_priors: ClassVar[bool] = True
    """Whether each entry can have a prior of its own."""

    def constrain(self, z: FloatArray) -> FloatArray:
        """The values at the coordinates z."""
        raise NotImplementedError

    def unconstrain(self, x: FloatArray) -> FloatArray:
        """The coordinates of the values x."""
        raise NotImplementedError

    def log_jacobian(self, z: FloatArray) -> FloatArray:
        """log |dx / dz|, which turns a density of x into one of z."""
        raise NotImplementedError

    def has_units(self, entries: int) -> BoolArray:
        """For each coordinate, whether it is in the data's units. A log or a logit is not."""
        return np.zeros(entries, bool)

    def contains(self, x: FloatArray) -> BoolArray:
        """Whether the values lie in the support or on its edge."""
        return np.all((self.lower <= x) & (x <= self.upper), axis=-1)

    def includes(self, other: "Support") -> bool:
        """Whether the other's bounds lie within its own."""
        return self.lower <= other.lower and other.upper <= self.upper

    def log_flat(self, x: FloatArray) -> FloatArray:
        """Each entry's share of the log density that `priors.Flat()` stands for."""
        return np.zeros(x.shape)

    @property
    def flat_is_proper(self) -> bool:
        """Whether `log_flat` is a distribution."""
        return False

    @property
    def flat_in_words(self) -> str:
        """How a printed fit describes `log_flat`."""
        return "flat"

    def entry(self, lower: float, upper: float) -> "Support | None":
        """The support of one entry that a prior keeps within bounds, if entries stand alone."""
        return None


@dataclass(frozen=True)
class Interval(Support):
    """The numbers between two bounds. Its coordinate is a logit, a log or the number itself.

    Parameters
    ----------
    lower, upper
        Either may be infinite.

    Examples
    --------
    >>> Interval(-1, 1).constrain(np.zeros(1))
    array([0.])
    """

    lower: float = -np.inf
    upper: float = np.inf

    def __post_init__(self) -> None:
        if not self.lower < self.upper:
            raise ModelError(
                f"An Interval must rise, not run from {show(self.lower)} to {show(self.upper)}."
            )

    @property
    def _finite_bounds(self) -> int:
        return math.isfinite(self.lower) + math.isfinite(self.upper)

    def constrain(self, z: FloatArray) -> FloatArray:
        if self._finite_bounds == 2:
            return self.lower + (self.upper - self.lower) * special.expit(z)
        if math.isfinite(self.lower):
            return self.lower + np.exp(z)
        if math.isfinite(self.upper):
            return self.upper - np.exp(-z)
        return z

    def unconstrain(self, x: FloatArray) -> FloatArray:
        if self._finite_bounds == 2:
            return np.log((x - self.lower) / (self.upper - x))
        if math.isfinite(self.lower):
            return np.log(x - self.lower)
        if math.isfinite(self.upper):
            return -np.log(self.upper - x)
        return x

    def log_jacobian(self, z: FloatArray) -> FloatArray:
        if self._finite_bounds == 2:
            log_slope = special.log_expit(z) + special.log_expit(-z)
            return (np.log(self.upper - self.lower) + log_slope).sum(-1)
        if math.isfinite(self.lower):
            return z.sum(-1)
        if math.isfinite(self.upper):
            return -z.sum(-1)
        return np.zeros(z.shape[:-1])

    def has_units(self, entries: int) -> BoolArray:
        return np.full(entries, self._finite_bounds == 0)

    def log_flat(self, x: FloatArray) -> FloatArray:
        if self.flat_is_proper:
            return np.full(x.shape, -np.log(self.upper - self.lower))
        return np.zeros(x.shape)

    @property
    def flat_is_proper(self) -> bool:
        return self._finite_bounds == 2

    def entry(self, lower: float, upper: float) -> "Interval":
        return Interval(max(self.lower, lower), min(self.upper, upper))


@dataclass(frozen=True)
class Scale(Interval):
    """A positive number that is a scale to the given `power`. Flat is flat in log scale."""

    power: float = 1

    def log_flat(self, x: FloatArray) -> FloatArray:
        return -np.log(self.power * x)

    @property
    def flat_in_words(self) -> str:
        return "flat in its log"


@dataclass(frozen=True)
class Degrees(Interval):
    """Degrees of freedom. Flat is flat in their reciprocal, whose 0 is the Gaussian."""

    def log_flat(self, x: FloatArray) -> FloatArray:
        return -2 * np.log(x)

    @property
    def flat_in_words(self) -> str:
        return "flat in its reciprocal"


@dataclass(frozen=True)
class Simplex(Support):
    """Shares that sum to 1, by breaking a stick: each takes a logit's part of what is left."""

    lower = 0.0
    upper = 1.0
    takes_scalar_priors = False

    @staticmethod
    def _even_logits(coordinates: int) -> FloatArray:
        """The logits that break the stick into equal shares, which z = 0 stands for."""
        return -np.log(np.arange(coordinates, 0, -1))

    def _log_shares(self, z: FloatArray) -> FloatArray:
        logits = z + self._even_logits(z.shape[-1])
        nothing = np.zeros((*z.shape[:-1], 1))
        log_left = np.concatenate([nothing, np.cumsum(special.log_expit(-logits), -1)], -1)
        return log_left + np.concatenate([special.log_expit(logits), nothing], -1)

    def constrain(self, z: FloatArray) -> FloatArray:
        return np.exp(self._log_shares(z))

    def unconstrain(self, x: FloatArray) -> FloatArray:
        later = np.cumsum(x[..., :0:-1], -1)[..., ::-1]
        return np.log(x[..., :-1] / later) - self._even_logits(x.shape[-1] - 1)

    def log_jacobian(self, z: FloatArray) -> FloatArray:
        return self._log_shares(z).sum(-1)

    def has_units(self, entries: int) -> BoolArray:
        return np.zeros(entries - 1, bool)

    def contains(self, x: FloatArray) -> BoolArray:
        return (x >= 0).all(-1) & (abs(x.sum(-1) - 1) <= SUM_TOLERANCE)

    def log_flat(self, x: FloatArray) -> FloatArray:
        """The uniform density on K shares is (K - 1)!."""
        count = x.shape[-1]
        return np.full(x.shape, special.gammaln(count) / count)

    @property
    def flat_is_proper(self) -> bool:
        return True


@dataclass(frozen=True)
class Ordered(Support):
    """Numbers that rise. The coordinates are the first of them, and the logs of the gaps."""

    def constrain(self, z: FloatArray) -> FloatArray:
        return np.cumsum(np.concatenate([z[..., :1], np.exp(z[..., 1:])], -1), -1)

    def unconstrain(self, x: FloatArray) -> FloatArray:
        return np.concatenate([x[..., :1], np.log(np.diff(x))], -1)

    def log_jacobian(self, z: FloatArray) -> FloatArray:
        return z[..., 1:].sum(-1)

    def has_units(self, entries: int) -> BoolArray:
        return np.arange(entries) == 0

    def contains(self, x: FloatArray) -> BoolArray:
        return np.all(np.diff(x) >= 0, axis=-1)


@dataclass(frozen=True)
class Covariance(Support):
    """A covariance matrix, as its variances and then its covariances row by row.

    Its Cholesky factor is D U, with D diagonal and U lower triangular with ones on its diagonal.
    The coordinates are log D and the rest of U, none of which has units.
    """

    takes_scalar_priors = False

    @staticmethod
    def _size(entries: int) -> int:
        """The matrix's size p, from its p (p + 1) / 2 entries."""
        return math.isqrt(2 * entries)

    def _matrix(self, x: FloatArray) -> FloatArray:
        size = self._size(x.shape[-1])
        i, j = np.triu_indices(size, 1)
        matrix = x[..., :size, None] * np.eye(size)
        matrix[..., i, j] = matrix[..., j, i] = x[..., size:]
        return matrix

    def constrain(self, z: FloatArray) -> FloatArray:
        size = self._size(z.shape[-1])
        i, j = np.triu_indices(size, 1)
        unit_triangle = np.tril(self._matrix(z), -1) + np.eye(size)
        factor = np.exp(z[..., :size, None]) * unit_triangle
        matrix = factor @ factor.mT
        return np.concatenate([diagonal(matrix), matrix[..., i, j]], -1)

    def unconstrain(self, x: FloatArray) -> FloatArray:
        factor = cholesky(self._matrix(x))
        i, j = np.triu_indices(factor.shape[-1], 1)
        scales = diagonal(factor)
        return np.concatenate([np.log(scales), factor[..., j, i] / scales[..., j]], -1)

    def log_jacobian(self, z: FloatArray) -> FloatArray:
        size = self._size(z.shape[-1])
        return size * np.log(2) + (size + 1) * z[..., :size].sum(-1)

    def contains(self, x: FloatArray) -> BoolArray:
        return np.all(np.isfinite(self.unconstrain(x)), axis=-1)

    def log_flat(self, x: FloatArray) -> FloatArray:
        """|2 cov|^(-(p + 1) / 2), which for one column is flat in log sd."""
        factor = cholesky(2 * self._matrix(x))
        total = -(factor.shape[-1] + 1) * np.log(diagonal(factor)).sum(-1, keepdims=True)
        return np.broadcast_to(total / x.shape[-1], x.shape)

    @property
    def flat_in_words(self) -> str:
        return "flat in its log"


REAL = Interval(-np.inf, np.inf)
POSITIVE = Interval(0.0, np.inf)
SCALE = Scale(0.0, np.inf, power=1)
VARIANCE = Scale(0.0, np.inf, power=2)
DEGREES = Degrees(0.0, np.inf)
UNIT = Interval(0.0, 1.0)
SIMPLEX = Simplex()
ORDERED = Ordered()
COVARIANCE = Covariance()
