"""Array types, and the special functions that keep log densities exact at huge counts.

The textbook form of a log density subtracts terms like n log n from each other, which at
n = 1e12 leaves two or three digits. The functions here follow Loader (2000), who writes it as a
sum of two small parts: a `deviance`, and the remainder of Stirling's formula.
"""

from collections.abc import Iterator
from functools import cache
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

FloatArray: TypeAlias = NDArray[np.float64]
IntArray: TypeAlias = NDArray[np.intp]
BoolArray: TypeAlias = NDArray[np.bool_]
Floats: TypeAlias = FloatArray | float
"""An array, or one number that stands for all its entries."""

EPS = float(np.finfo(float).eps)
LOG_2PI = float(np.log(2 * np.pi))

STIRLING_SERIES_FROM = 16
"""From here on, five terms of Stirling's series suffice: the sixth is about 1e-16 or less."""
STIRLING_LOOKUP_SIZE = 4096
"""An array longer than this is worth checking for small counts, which can be looked up."""
DIGAMMA_SERIES_FROM = 100
"""From here on, the first term that the digamma series leaves out is below 1e-18."""
LOG1P_RANGE = 0.5
"""A ratio this close to 1 has its log taken by `log1p`, which would lose digits near 0."""
TANH_SINH_RANGE = 3
"""The rule runs over this many units each way, which brings its nodes within 2e-14 of 0 and 1."""
LARGEST_SAFE_LENGTH = 1e150
"""Above this, a sum of squares is close to overflow."""
SMALLEST_SAFE_LENGTH = 1e-150
"""Below this, a sum of squares is close to underflow."""
SMALLEST_DIVISOR = 1e-300
"""What a vector of zeros is rescaled by, so that its length is 0 and not NaN."""

quietly = np.errstate(all="ignore")
"""A decorator for entry points that silences NumPy's floating-point warnings.

Inside them inf and NaN are results, and each gets a note.
"""


def slices(length: int, step: float) -> Iterator[slice]:
    """Consecutive slices that cover `range(length)`; one empty slice if that is empty."""
    step = max(1, int(step))
    starts = range(0, max(length, 1), step)
    return (slice(start, min(start + step, length)) for start in starts)


def stirling(x: ArrayLike) -> FloatArray:
    """The small part of a log factorial: log x! - (x log x - x).

    For large x that difference would cancel, so it comes from Stirling's series,
    log(2 pi x) / 2 + 1 / (12 x) - 1 / (360 x^3) + ...
    """
    x = np.asarray(x, dtype=float)
    # Many small counts must repeat, so work each one out once.
    if x.size > STIRLING_LOOKUP_SIZE and 0 <= x.min() <= x.max() < x.size / 2:
        counts = x.astype(np.intp)
        if (counts == x).all():
            table = stirling(np.arange(counts.max() + 1))
            return table[counts]
    r = 1 / (x * x)
    series = (1 / 12 - r * (1 / 360 - r * (1 / 1260 - r * (1 / 1680 - r / 1188)))) / x
    direct = special.gammaln(x + 1) - special.xlogy(x, x) + x
    return np.where(x < STIRLING_SERIES_FROM, direct, (LOG_2PI + np.log(x)) / 2 + series)


def log_gamma_ratio(a: Floats, step: Floats) -> FloatArray:
    """log Gamma(a + step) - log Gamma(a), which keeps its digits when `a` is huge.

    With log Gamma(a) = stirling(a) + (a - 1) log a - a, the large terms cancel on paper.
    """
    remainders = stirling(a + step) - stirling(a)
    log_growth = np.log1p(step / a)
    return remainders + (a - 1) * log_growth + step * (np.log(a + step) - 1)


def digamma_step(a: Floats, step: Floats) -> FloatArray:
    """digamma(a + step) - digamma(a), which keeps its digits when `a` is huge.

    For large x, digamma(x) is log x less a short series, and the two logs combine in `log1p`.
    """
    if np.max(a) < DIGAMMA_SERIES_FROM:
        return special.digamma(a + step) - special.digamma(a)
    series = np.log1p(step / a) + (_log_minus_digamma(a) - _log_minus_digamma(a + step))
    if np.min(a) >= DIGAMMA_SERIES_FROM:
        return series
    direct = special.digamma(a + step) - special.digamma(a)
    return np.where(a < DIGAMMA_SERIES_FROM, direct, series)


def _log_minus_digamma(x: Floats) -> Floats:
    """log x - digamma(x) for large x: 1 / (2 x) + 1 / (12 x^2) - 1 / (120 x^4) + ..."""
    r = 1 / (x * x)
    return 0.5 / x + r * (1 / 12 - r * (1 / 120 - r / 252))


def deviance(count: Floats, expected: Floats) -> FloatArray:
    """Half the Poisson deviance: count log(count / expected) - count + expected.

    It stays accurate when a huge count is close to its expectation (Loader, 2000).
    """
    excess = count - expected
    relative = excess / expected
    is_close = np.abs(relative) < LOG1P_RANGE
    log_ratio = np.where(is_close, np.log1p(relative), np.log(count / expected))
    value = np.where(count == 0, expected, count * log_ratio - excess)
    return np.where(expected == np.inf, np.inf, value)


def log_poisson(count: Floats, expected: Floats) -> FloatArray:
    """The Poisson log probability, for a count that need not be whole."""
    return -stirling(count) - deviance(count, expected)


def log_multinomial(counts: FloatArray, p: FloatArray) -> FloatArray:
    """The multinomial log probability along the last axis.

    Multinomial counts are independent Poisson counts given their total n. The Poisson log
    probability of that total, at mean n, is -stirling(n).
    """
    total = counts.sum(-1)
    expected = total[..., None] * p
    return stirling(total) + log_poisson(counts, expected).sum(-1)


def log_dirichlet(p: FloatArray, alpha: FloatArray) -> FloatArray:
    """The Dirichlet log density along the last axis.

    It is the multinomial probability of the counts `alpha`, times prod(alpha / p) / sum(alpha).
    Where some p is 0 that reads 0 / 0, and the textbook form takes over.
    """
    total = alpha.sum(-1)
    inside = log_multinomial(alpha, p) + np.log(alpha / p).sum(-1) - np.log(total)
    if (p > 0).all():
        return inside
    log_beta = special.gammaln(alpha).sum(-1) - special.gammaln(total)
    on_edge = special.xlogy(alpha - 1, p).sum(-1) - log_beta
    value = np.where((p == 0).any(-1), on_edge, inside)
    return np.where((p < 0).any(-1), -np.inf, value)


def log_gamma_density(x: Floats, shape: Floats, rate: Floats) -> FloatArray:
    """The Gamma log density.

    It is the Poisson probability of the count `shape` at mean `rate * x`, times shape / x.
    """
    inside = log_poisson(shape, rate * x) + np.log(shape) - np.log(x)
    at_zero = special.xlogy(shape - 1, 0) + np.log(rate)
    value = np.where(x == 0, at_zero, inside)
    return np.where(x < 0, -np.inf, value)


def log_dirichlet_multinomial(counts: FloatArray, alpha: FloatArray) -> FloatArray:
    """The log probability of multinomial counts whose rates p are Dirichlet(alpha).

    By Bayes' rule it is likelihood * prior / posterior, at any p. At the posterior mean none of
    the three is needlessly far out in its tail.
    """
    updated = alpha + counts
    p = updated / updated.sum(-1, keepdims=True)
    return log_multinomial(counts, p) + log_dirichlet(p, alpha) - log_dirichlet(p, updated)


@cache
def tanh_sinh(per_unit: int = 8) -> tuple[FloatArray, FloatArray]:
    """Quadrature nodes and weights on (0, 1), for functions that are steep at the ends.

    This is the trapezoid rule in t, with `per_unit` steps to a unit, after the substitution
    q = expit(pi sinh t) (Takahasi and Mori, 1974). The nodes have shape (n, 1, 1), ready for a
    quantile function, and the weights sum to 1.
    """
    steps = TANH_SINH_RANGE * per_unit
    t = np.arange(-steps, steps + 1) / per_unit
    nodes = special.expit(np.pi * np.sinh(t))
    weights = np.cosh(t) * nodes * (1 - nodes)
    return nodes[:, None, None], weights / weights.sum()


def pair(first: Floats, second: Floats) -> FloatArray:
    """Two arrays side by side on a new last axis."""
    return np.stack(np.broadcast_arrays(first, second), axis=-1)


def triangle(matrix: FloatArray) -> FloatArray:
    """A square upper-triangular R with R'R = M'M, for each matrix M of a stack."""
    *batch, rows, columns = matrix.shape
    if rows < columns:
        padding = np.zeros((*batch, columns - rows, columns))
        matrix = np.concatenate([matrix, padding], axis=-2)
    return np.asarray(np.linalg.qr(matrix, mode="r"))


def diagonal(matrix: FloatArray) -> FloatArray:
    """The diagonal of each matrix of a stack."""
    return np.diagonal(matrix, axis1=-2, axis2=-1)


def apply(matrix: FloatArray, vector: FloatArray) -> FloatArray:
    """Matrix times vector, over any leading axes."""
    return (matrix @ vector[..., None])[..., 0]


def norm(array: NDArray[np.floating], axis: int = -1) -> FloatArray:
    """Euclidean length along an axis, rescaled where the squares would leave the float range."""
    vectors = np.moveaxis(array, axis, -1)
    length = np.sqrt(np.einsum("...i,...i->...", vectors, vectors))
    is_unsafe = (length > LARGEST_SAFE_LENGTH) | (length < SMALLEST_SAFE_LENGTH)
    if not is_unsafe.any():
        return length
    largest = abs(array).max(axis, keepdims=True, initial=SMALLEST_DIVISOR)
    return np.squeeze(largest, axis) * np.linalg.norm(array / largest, axis=axis)


def totals(codes: IntArray, values: FloatArray, count: int = 0) -> FloatArray:
    """For each of at least `count` codes, the sum of the values that have it."""
    return np.asarray(np.bincount(codes, values, count), float)
