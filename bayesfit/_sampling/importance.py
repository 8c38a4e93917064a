"""Importance sampling: checking a normal approximation, and estimating the evidence."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special

from bayesfit._differences import LogDensity
from bayesfit._distributions.wishart import MultivariateT, cholesky
from bayesfit._numeric import LOG_2PI, Array

MOST_EVIDENCE_ERROR = 0.1
MOST_SHIFT = 0.03
"""The normal stands only if reweighting moves no mean, and no sd, by more than this many sds."""


def pareto_k(log_weights: Array) -> float:
    """The shape of the weights' upper tail (Zhang and Stephens, 2009, as in Pareto smoothing)."""
    count = int(min(len(log_weights) / 5, 3 * np.sqrt(len(log_weights))))
    largest = np.exp(np.sort(log_weights)[-count - 1 :] - log_weights.max())
    tail = largest[1:] - largest[0]
    quartile = tail[int(count / 4 + 0.5) - 1]
    if not quartile > 0:
        return 0.0 if largest[0] > 0.5 else np.inf
    grid = 30 + int(np.sqrt(count))
    rates = 1 / tail[-1] + (1 - np.sqrt(grid / (np.arange(grid) + 0.5))) / (3 * quartile)
    shapes = np.log1p(-rates[:, None] * tail).mean(1)
    rate = special.softmax(count * (np.log(-rates / shapes) - shapes - 1)) @ rates
    return float((count * np.log1p(-rate * tail).mean() + 5) / (count + 10))


def _estimate(log_weights: Array) -> tuple[float, float]:
    """The log of the mean weight, and its standard error."""
    weights = np.exp(log_weights - log_weights.max())
    error = weights.std(ddof=1) / weights.mean() / np.sqrt(len(weights))
    return float(log_weights.max() + np.log(weights.mean())), float(error)


class NormalCheck(NamedTuple):
    pareto_k: float
    log_evidence: float
    error: float


def check_normal(
    log_density: LogDensity,
    mode: Array,
    factor: Array,
    shown: Callable[[Array], Array],
    rng: np.random.Generator,
) -> NormalCheck | None:
    """Pareto k and the evidence, if N(mode, factor factor') is right for `shown` of a draw."""
    z = rng.standard_normal((500, len(mode)))
    z = np.vstack([z, -z])
    points = mode + z @ factor.T
    constant = len(mode) * LOG_2PI / 2 + np.linalg.slogdet(factor)[1]
    log_weights = log_density(points) + (z**2).sum(1) / 2 + constant
    if not np.isfinite(log_weights).all() or log_weights.std() > 0.5:
        return None
    values = shown(points)
    standard = np.nan_to_num((values - values.mean(0)) / values.std(0))
    change = special.softmax(log_weights) - 1 / len(z)
    shift = max(abs(change @ standard).max(), abs(change @ standard**2).max() / 2)
    k = pareto_k(log_weights)
    # Weights that are all but equal have no tail to speak of, whatever its fitted shape.
    if shift > MOST_SHIFT or (k > 0.7 and np.ptp(log_weights) > 1):
        return None
    value, error = _estimate(np.logaddexp(*log_weights.reshape(2, -1)) - np.log(2))
    return NormalCheck(k, value, error)


def student(centre: Array, factor: Array, df: float) -> MultivariateT:
    return MultivariateT(centre[None], factor[None], np.full((1, 1), df))


def log_student(proposal: MultivariateT, points: Array) -> Array:
    return proposal.joint_logpdf(points[:, None])[:, 0]


def bridge_sampling(
    log_density: LogDensity, draws: Array, rng: np.random.Generator
) -> tuple[float, float] | None:
    """By bridge sampling (Meng and Wong, 1996) between the draws and a t fitted to half of them."""
    count = draws.shape[2]
    if count > 200:
        return None
    fitted, held = (part.reshape(-1, count) for part in np.array_split(draws, 2))
    chains = len(draws) // 2
    held = held.reshape(chains, -1, count)[:, :: max(1, len(held) // 6000)].reshape(-1, count)
    proposal = student(*location_and_factor(fitted), 8 + count)
    fresh = proposal.sample(rng, len(held))[:, 0]
    own, other = (log_density(points) - log_student(proposal, points) for points in (held, fresh))
    value = float(np.median(own))
    for _ in range(100):
        above, below = special.expit(other - value), special.expit(value - own)
        value += float(np.log(above.mean() / below.mean()))
    by_chain = below.reshape(chains, -1).mean(1)
    variance = (
        above.var() / above.mean() ** 2 / len(above)
        + by_chain.var(ddof=1) / below.mean() ** 2 / chains
    )
    if not variance < MOST_EVIDENCE_ERROR**2:
        return None
    return value, float(np.sqrt(variance))


def location_and_factor(points: Array) -> tuple[Array, Array]:
    """A centre and a square root of the covariance that far outliers do not set."""
    centre = np.median(points, axis=0)
    steps = points - centre
    distance = np.sqrt(np.mean((steps / np.median(abs(steps), axis=0)) ** 2, axis=1))
    steps *= np.minimum(1, 6 / distance)[:, None]
    return centre + steps.mean(0), cholesky(np.atleast_2d(np.cov(steps.T)))
