"""How heavy the tail of some draws is, and Pareto-smoothed importance sampling.

Beyond a high threshold nearly any tail is a generalised Pareto, whose shape k tells which moments
exist: a variance if k < 1/2, and a mean if k < 1. The smoothing is that of Vehtari, Simpson,
Gelman, Yao and Gabry (2024).
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from bayesfit._numeric import FloatArray

MOST_PARETO_K = 0.7
"""With a heavier tail of weights, importance sampling is unreliable."""
NEGLIGIBLE_LOG_RANGE = 1.0
"""Log weights within this range have no tail to speak of, whatever its fitted shape."""
LEVEL_TAIL = 0.5
"""A tail that starts at over this share of the largest weight is level, and not a spike."""
PRIOR_DRAWS = 10
"""The fitted k is shrunk towards 1/2 as if by this many more draws."""


class Tail(NamedTuple):
    """P(excess > x) = (1 + k x / scale)^(-1 / k)."""

    k: FloatArray
    scale: FloatArray


def tail_size(draws: int) -> int:
    """How many of the largest draws make the tail."""
    return int(min(draws / 5, 3 * np.sqrt(draws)))


def fit_tail(excess: FloatArray) -> Tail:
    """From ascending excesses over the threshold, along the last axis. NaN if many are zero.

    The fit is that of Zhang and Stephens (2009). Given theta = -k / scale, the best k is the mean
    of log(1 - theta x). So theta is averaged over a grid, weighted by its profile likelihood.
    """
    size = excess.shape[-1]
    quartile = excess[..., [int(size / 4 + 0.5) - 1]]
    quartile = np.where(quartile > 0, quartile, np.nan)
    grid_size = 30 + int(np.sqrt(size))
    midpoints = np.arange(grid_size) + 0.5
    with np.errstate(divide="ignore"):  # if every excess is zero
        thetas = 1 / excess[..., -1:] + (1 - np.sqrt(grid_size / midpoints)) / (3 * quartile)
    shapes = np.log1p(-thetas[..., None] * excess[..., None, :]).mean(-1)
    log_profile = size * (np.log(-thetas / shapes) - shapes - 1)
    theta = (special.softmax(log_profile, axis=-1) * thetas).sum(-1)
    k = np.log1p(-theta[..., None] * excess).mean(-1)
    return Tail((size * k + PRIOR_DRAWS / 2) / (size + PRIOR_DRAWS), -k / theta)


def _tail_of_weights(largest: FloatArray) -> Tail:
    """From the threshold and the ascending weights above it, of which the last is 1.

    If they are tied, they are either all about equal, or zero but for a few.
    """
    k, scale = fit_tail(largest[..., 1:] - largest[..., :1])
    if_tied = np.where(largest[..., 0] > LEVEL_TAIL, 0.0, np.inf)
    return Tail(np.where(np.isnan(k), if_tied, k), scale)


def pareto_k(log_weights: FloatArray) -> float:
    """The shape of the tail of some importance weights."""
    largest = np.sort(log_weights)[-tail_size(len(log_weights)) - 1 :]
    return float(_tail_of_weights(np.exp(largest - largest[-1])).k)


def smoothed(weights: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Rows of weights, each with a largest of 1, whose tails are now their fitted quantiles, and k.

    That takes out the chance in the few largest weights, which would otherwise rule an average.
    """
    size = tail_size(weights.shape[1])
    places = np.argpartition(weights, -size - 1, axis=1)[:, -size - 1 :]
    order = np.argsort(np.take_along_axis(weights, places, axis=1), axis=1)
    places = np.take_along_axis(places, order, axis=1)
    largest = np.take_along_axis(weights, places, axis=1)

    tail = _tail_of_weights(largest)
    k, scale = tail.k[:, None], tail.scale[:, None]
    beyond = 1 - (np.arange(size) + 0.5) / size
    quantiles = largest[:, :1] + scale * special.boxcox(1 / beyond, k)
    new_tail = np.where(np.isnan(quantiles), largest[:, 1:], np.minimum(quantiles, 1))
    result = weights.copy()
    np.put_along_axis(result, places[:, 1:], new_tail, axis=1)
    return result, tail.k
