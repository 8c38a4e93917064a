"""Importance sampling: checking a normal approximation, and estimating the evidence.

A draw from a proposal q has the weight p / q, where p is the posterior without its normalising
constant. The mean weight estimates that constant, which is the evidence.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special

from bayesfit._differences import LogDensity
from bayesfit._numeric import LOG_2PI, FloatArray
from bayesfit._sampling.normals import Normals
from bayesfit._sampling.pareto import MOST_PARETO_K, NEGLIGIBLE_LOG_RANGE, pareto_k
from bayesfit._sampling.proposal import StudentMixture

# Checking a normal approximation

ANTITHETIC_PAIRS = 500
"""Draws z, each used with -z. Skewness, a normal's leading error, cancels in a pair's weight."""
MOST_LOG_WEIGHT_SD = 0.5
"""Log weights that vary by more show at once that the normal is a poor fit."""
MOST_SHIFT = 0.03
"""The normal stands only if reweighting moves no mean, and no sd, by more than this many sds."""

# Bridge sampling

MOST_EVIDENCE_ERROR = 0.1
"""The standard error of a log evidence that is still reported: 10% of a Bayes factor."""
MOST_BRIDGE_DIMENSIONS = 200
"""With more, a t fitted to some thousand draws overlaps the posterior too little."""
BRIDGE_DRAWS = 6000
"""More draws are thinned to about this many, since each costs two values of the log density."""
EXTRA_DF = 8
"""The fitted t's degrees of freedom are this plus the dimension: tails a little over a normal's."""
REFITS = 2
"""Of the t. Each keeps a little of the last, and the first is only the mode's curvature."""
BRIDGE_ITERATIONS = 100
"""Of the fixed point. It settles in far fewer, but they cost nothing beside the log densities."""


class NormalCheck(NamedTuple):
    """What importance sampling found of a normal that passed. `error` is the log evidence's."""

    pareto_k: float
    log_evidence: float
    error: float


def check_normal(
    log_density: LogDensity,
    mode: FloatArray,
    factor: FloatArray,
    shown: Callable[[FloatArray], FloatArray],
    rng: np.random.Generator,
) -> NormalCheck | None:
    """Test N(mode, factor factor') as a stand-in for the density. None means that it failed.

    Draws from the normal are reweighted to the density. It passes if the weights are reliable,
    and barely change the means and sds of the parameters that `shown` makes of the draws.
    """
    z = rng.standard_normal((ANTITHETIC_PAIRS, len(mode)))
    z = np.vstack([z, -z])
    points = mode + z @ factor.T
    log_normaliser = len(mode) * LOG_2PI / 2 + np.linalg.slogdet(factor).logabsdet
    log_weights = log_density(points) + (z**2).sum(axis=1) / 2 + log_normaliser
    if not np.isfinite(log_weights).all() or log_weights.std() > MOST_LOG_WEIGHT_SD:
        return None
    if _largest_shift(shown(points), log_weights) > MOST_SHIFT:
        return None
    k = pareto_k(log_weights)
    if k > MOST_PARETO_K and np.ptp(log_weights) > NEGLIGIBLE_LOG_RANGE:
        return None
    # The two draws of a pair are dependent, so the standard error comes from the pairs' means.
    of_draws, of_mirrored = log_weights.reshape(2, -1)
    log_evidence, error = _log_mean(np.logaddexp(of_draws, of_mirrored) - np.log(2))
    return NormalCheck(k, log_evidence, error)


def _largest_shift(values: FloatArray, log_weights: FloatArray) -> float:
    """The most that the weights move a column's mean or sd, in units of its sd."""
    standardised = np.nan_to_num((values - values.mean(axis=0)) / values.std(axis=0))
    reweighting = special.softmax(log_weights) - 1 / len(values)
    of_means = reweighting @ standardised
    of_sds = reweighting @ standardised**2 / 2  # an sd moves by half as much as its variance
    return max(abs(of_means).max(), abs(of_sds).max())


def _log_mean(log_weights: FloatArray) -> tuple[float, float]:
    """The log of the mean weight, and its standard error by the delta method."""
    largest = log_weights.max()
    weights = np.exp(log_weights - largest)
    error = weights.std(ddof=1) / weights.mean() / np.sqrt(len(weights))
    return float(largest + np.log(weights.mean())), float(error)


def bridge_sampling(
    log_density: LogDensity, draws: FloatArray, modes: Normals, rng: np.random.Generator
) -> tuple[float, float] | None:
    """The log evidence and its standard error, or None if it cannot be had accurately enough.

    `draws` are the posterior's, as (chains, length, coordinates). A t for each of the `modes` is
    fitted to half of the chains and bridged to the other half, since to use the same draws for both
    would bias the estimate. Unlike importance sampling, this does not need the t to have the
    heavier tails.
    """
    dimension = draws.shape[2]
    for_fitting, held_out = np.array_split(draws, 2)
    student = StudentMixture(modes, EXTRA_DF + dimension)
    for _ in range(REFITS):
        student = student.fitted_to(for_fitting.reshape(-1, dimension))

    def log_weights(points: FloatArray) -> FloatArray:
        return log_density(points) - student.logpdf(points)

    n_chains, length, _ = held_out.shape
    thinning = max(1, n_chains * length // BRIDGE_DRAWS)
    of_posterior = held_out[:, ::thinning].reshape(-1, dimension)
    of_proposal = student.sample(rng, len(of_posterior))
    log_evidence, variance = bridge(log_weights(of_posterior), log_weights(of_proposal), n_chains)
    if not variance < MOST_EVIDENCE_ERROR**2:
        return None
    return log_evidence, float(np.sqrt(variance))


def bridge(at_posterior: FloatArray, at_proposal: FloatArray, n_chains: int) -> tuple[float, float]:
    """The log evidence and its variance, from the log weights of equally many draws of each kind.

    With weights w, the optimal bridge (Meng and Wong, 1996) gives the evidence Z that solves

        the proposal's mean of w / (w + Z) = the posterior's mean of Z / (w + Z).

    The variance of log Z is the sum of those two means' relative variances (Frühwirth-Schnatter,
    2004). The posterior's draws are autocorrelated, so theirs comes from the chains' means.
    """
    log_evidence = float(np.median(at_posterior))
    for _ in range(BRIDGE_ITERATIONS):
        left = special.expit(at_proposal - log_evidence)
        right = special.expit(log_evidence - at_posterior)
        log_evidence += float(np.log(left.mean() / right.mean()))
    right_by_chain = right.reshape(n_chains, -1).mean(axis=1)
    of_left = left.var() / left.mean() ** 2 / len(left)
    of_right = right_by_chain.var(ddof=1) / right.mean() ** 2 / n_chains
    return log_evidence, float(of_left + of_right)
