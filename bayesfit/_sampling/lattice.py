"""Points that are spread evenly: over the unit cube, and over a multivariate t distribution."""

from functools import lru_cache

import numpy as np
from scipy import special

from bayesfit._numeric import FloatArray

DF = 2
"""Of the t. Its tails cover most posteriors', and the quantiles of its radius have a formula."""
TABLE_SIZE = 1000
"""The radii that are tabulated for another t, at even steps in their normal scores."""
CANDIDATES = 64
"""Multipliers that are compared. About one in ten is nearly as good as the best."""


@lru_cache(maxsize=64)
def lattice(size: int, dimension: int) -> FloatArray:
    """Korobov's (1959) points k (1, a, a^2, ...) / size, modulo 1, for an even `size`.

    The multiplier a is the candidate whose rule has the least worst error on smooth periodic
    functions. That error is the points' mean of prod(1 + B(x)), where B(x) = 6 (x^2 - x) + 1 is
    Bernoulli's second polynomial, scaled (Sloan and Joe, 1994).
    """

    def points(multiplier: int) -> FloatArray:
        powers = [pow(multiplier, j, size) for j in range(dimension)]
        return np.outer(np.arange(size), powers) % size / size

    def worst_error(x: FloatArray) -> float:
        return float(np.prod(2 + 6 * x * (x - 1), axis=1).mean())

    odd = np.arange(1, max(size // 2, 2), 2)
    candidates = np.random.default_rng(0).permutation(odd)[:CANDIDATES]
    return min((points(int(multiplier)) for multiplier in candidates), key=worst_error)


def standard_t(uniform: FloatArray, df: float = DF) -> FloatArray:
    """Points of the unit cube as points of the standard multivariate t.

    They become normal, and then each radius moves to the same quantile of the t's radii. A normal's
    squared radius is chi-squared, and for the t's radius r the share r^2 / (df + r^2) is
    Beta(d / 2, df / 2). With 2 df its cdf is that share to the power d / 2.
    """
    dimension = uniform.shape[-1]
    normal = special.ndtri(uniform)
    squared_radii = np.einsum("...i,...i->...", normal, normal)[..., None]
    if df != 2:
        log_squares, log_ratios = _radius_table(dimension, df)
        return normal * np.exp(np.interp(np.log(squared_radii), log_squares, log_ratios))
    share = special.chdtr(dimension, squared_radii) ** (2 / dimension)
    return np.asarray(normal * np.sqrt(DF * share / (1 - share) / squared_radii))


@lru_cache(maxsize=16)
def _radius_table(dimension: int, df: float) -> tuple[FloatArray, FloatArray]:
    """The logs of a normal's squared radii, and of the t's radii over them.

    It is several times quicker than a quantile for each point, and off by under 1e-4.
    """
    beyond = special.ndtr(-np.linspace(-7, 7, TABLE_SIZE))
    squares = special.chdtri(dimension, beyond)
    rest = special.betaincinv(df / 2, dimension / 2, beyond)
    is_usable = (squares > 0) & (rest < 1)
    squares, rest = squares[is_usable], rest[is_usable]
    return np.log(squares), np.log(df * (1 - rest) / rest / squares) / 2
