"""Array types, and the special functions that keep log densities exact at huge counts."""

from collections.abc import Iterator
from functools import cache
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import special

FloatArray: TypeAlias = NDArray[np.float64]
IntArray: TypeAlias = NDArray[np.intp]
BoolArray: TypeAlias = NDArray[np.bool_]
Floats: TypeAlias = FloatArray | float
"""An array, or one number that stands for all its entries."""
Array: TypeAlias = NDArray[Any] | Any

EPS = float(np.finfo(float).eps)
LOG_2PI = float(np.log(2 * np.pi))

quietly = np.errstate(all="ignore")
"""Decorates entry points. Inside them inf and NaN are results, and each gets a note."""


def slices(length: int, step: float) -> Iterator[slice]:
    """Consecutive slices that cover `range(length)`; one empty slice if that is empty."""
    step = max(1, int(step))
    return (slice(start, min(start + step, length)) for start in range(0, max(length, 1), step))


def stirling(x: Array) -> Array:
    """log x! - (x log x - x): the small part of a log factorial."""
    x = np.asarray(x, dtype=float)
    if x.size > 4096 and 0 <= x.min() <= x.max() < x.size / 2:
        whole = x.astype(np.intp)
        if (whole == x).all():
            return stirling(np.arange(whole.max() + 1))[whole]
    r = 1 / (x * x)
    series = (1 / 12 - r * (1 / 360 - r * (1 / 1260 - r * (1 / 1680 - r / 1188)))) / x
    direct = special.gammaln(x + 1) - special.xlogy(x, x) + x
    return np.where(x < 16, direct, (LOG_2PI + np.log(x)) / 2 + series)


def log_gamma_ratio(a: Array, step: Array) -> Array:
    """log Gamma(a + step) - log Gamma(a), which keeps its digits when `a` is huge."""
    growth = np.log1p(step / a)
    return stirling(a + step) - stirling(a) + (a - 1) * growth + step * (np.log(a + step) - 1)


def digamma_step(a: Array, step: Array) -> Array:
    """digamma(a + step) - digamma(a), which keeps its digits when `a` is huge."""
    if np.max(a) < 100:
        return special.digamma(a + step) - special.digamma(a)

    def excess(x: Array) -> Array:
        r = 1 / (x * x)
        return 0.5 / x + r * (1 / 12 - r * (1 / 120 - r / 252))

    series = np.log1p(step / a) + (excess(a) - excess(a + step))
    if np.min(a) >= 100:
        return series
    return np.where(a < 100, special.digamma(a + step) - special.digamma(a), series)


def deviance(count: Array, expected: Array) -> Array:
    """count log(count / expected) - count + expected, without cancellation (Loader, 2000)."""
    excess = count - expected
    relative = excess / expected
    log_ratio = np.where(abs(relative) < 0.5, np.log1p(relative), np.log(count / expected))
    value = np.where(count == 0, expected, count * log_ratio - excess)
    return np.where(expected == np.inf, np.inf, value)


def log_poisson(count: Array, expected: Array) -> Array:
    """The Poisson log probability, for a count that need not be whole."""
    return -stirling(count) - deviance(count, expected)


def log_multinomial(counts: Array, p: Array) -> Array:
    """The multinomial log probability along the last axis."""
    total = counts.sum(-1)
    return stirling(total) + log_poisson(counts, total[..., None] * p).sum(-1)


def log_dirichlet(p: Array, alpha: Array) -> Array:
    """The Dirichlet log density along the last axis."""
    total = alpha.sum(-1)
    inside = log_multinomial(alpha, p) + np.log(alpha / p).sum(-1) - np.log(total)
    if (p > 0).all():
        return inside
    normaliser = special.gammaln(alpha).sum(-1) - special.gammaln(total)
    on_edge = special.xlogy(alpha - 1, p).sum(-1) - normaliser
    return np.where((p < 0).any(-1), -np.inf, np.where((p == 0).any(-1), on_edge, inside))


def log_gamma_density(x: Array, shape: Array, rate: Array) -> Array:
    """The Gamma log density."""
    inside = log_poisson(shape, rate * x) + np.log(shape) - np.log(x)
    at_zero = special.xlogy(shape - 1, 0) + np.log(rate)
    return np.where(x < 0, -np.inf, np.where(x == 0, at_zero, inside))


def log_dirichlet_multinomial(counts: Array, alpha: Array) -> Array:
    """log P(counts) under a Dirichlet: likelihood times prior over posterior, at any point."""
    updated = alpha + counts
    p = updated / updated.sum(-1, keepdims=True)
    return log_multinomial(counts, p) + log_dirichlet(p, alpha) - log_dirichlet(p, updated)


@cache
def tanh_sinh(per_unit: int = 8) -> tuple[Array, Array]:
    """Nodes and weights on (0, 1) that crowd the ends, where quantile functions are steep."""
    t = np.arange(-3 * per_unit, 3 * per_unit + 1) / per_unit
    nodes = special.expit(np.pi * np.sinh(t))
    weights = np.cosh(t) * nodes * (1 - nodes)
    return nodes[:, None, None], weights / weights.sum()


def pair(first: Array, second: Array) -> Array:
    """Two arrays side by side on a new last axis."""
    return np.stack(np.broadcast_arrays(first, second), axis=-1)


def triangle(matrix: Array) -> Array:
    """A square upper-triangular R with R'R = M'M, for each matrix M of a stack."""
    *batch, rows, columns = matrix.shape
    if rows < columns:
        matrix = np.concatenate([matrix, np.zeros((*batch, columns - rows, columns))], axis=-2)
    return np.linalg.qr(matrix, mode="r")


def diagonal(matrix: Array) -> Array:
    """The diagonal of each matrix of a stack."""
    return np.diagonal(matrix, axis1=-2, axis2=-1)


def apply(matrix: Array, vector: Array) -> Array:
    """Matrix times vector, over any leading axes."""
    return (matrix @ vector[..., None])[..., 0]


def norm(array: Array, axis: int = -1) -> Array:
    """Euclidean length along an axis, rescaled where the squares would leave the float range."""
    length = np.sqrt(np.einsum("...i,...i->...", *[np.moveaxis(array, axis, -1)] * 2))
    if ((length > 1e150) | (length < 1e-150)).any():
        largest = abs(array).max(axis, keepdims=True, initial=1e-300)
        return np.squeeze(largest, axis) * np.linalg.norm(array / largest, axis=axis)
    return length
