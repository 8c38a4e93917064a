"""Running Markov chains until they have converged, and the diagnostics that tell when.

Draws have the shape (chains, length, parameters). The diagnostics are the rank-normalised bulk
effective sample size (ESS) and R-hat of Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021).
"""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
from scipy import special

from bayesfit._numeric import FloatArray, slices
from bayesfit._progress import progress_bar

TARGET_ESS = 4000
"""With this many effective draws, a mean's Monte Carlo error is 1.6% of the posterior sd."""
TARGET_R_HAT = 1.01
"""The limit that Vehtari et al. recommend."""

MOST_DRAWS = 500_000
"""Over all the chains. That is enough for a sampler that takes 125 draws to an effective one."""
MOST_NUMBERS = 100_000_000
"""Draws times parameters, which is 800 MB."""
MOST_WORK = 2e12
"""Arithmetic operations. A budget in seconds would make the draws depend on the machine."""
LEAST_LENGTH = 40
"""Of a chain, whatever the budget, so that each half has 20 draws for the diagnostics."""

FIRST_DRAWS_PER_ESS = 1.5
"""The first check comes when a sampler with little autocorrelation would have finished."""
LEAST_FIRST_LENGTH = 140
"""Half-chains of length n have an R-hat of about 1 + (tau - 1) / 2n even once they have converged,
where tau is the autocorrelation time. So chains much shorter than this would seldom pass.
"""
OVERSHOOT = 1.15
"""Chains grow by this much more than seems needed, since the diagnostics are noisy."""
LEAST_GROWTH = 1.3
"""Of the length between two checks. Each check sorts all the draws, so they should be few."""
MOST_GROWTH = 4
"""Of the length between two checks, since short chains say little about how long they must be."""

CELLS = 2**21
"""Draws times parameters that are diagnosed at once, which keeps a temporary array to 16 MB."""


class Run(NamedTuple):
    """The draws, their least ESS and largest R-hat, and whether both met their targets."""

    draws: FloatArray
    ess: float
    r_hat: float
    trusted: bool


def run_chains(states: Iterator[FloatArray], method: str, work: float) -> Run:
    """Lengthen the chains until they meet the targets, or the budget runs out.

    `states` is a warmed-up sampler that yields (chains, parameters). One draw of one chain costs
    `work` arithmetic operations. `method` labels the progress bar.
    """
    kept = [next(states)]
    n_chains, n_parameters = kept[0].shape
    affordable = min(MOST_DRAWS, MOST_NUMBERS / n_parameters, MOST_WORK / work)
    longest = max(LEAST_LENGTH, int(affordable / n_chains))
    length = max(LEAST_FIRST_LENGTH, int(FIRST_DRAWS_PER_ESS * TARGET_ESS / n_chains))
    with progress_bar(method) as progress:
        while True:
            length = min(length, longest)
            for state in islice(states, length - len(kept)):
                kept.append(state)
                progress.update(n_chains)
            draws = np.stack(kept, axis=1)
            ess, r_hat = convergence(draws)
            trusted = ess >= TARGET_ESS and r_hat < TARGET_R_HAT
            if trusted or length == longest:
                return Run(draws, ess, r_hat, trusted)
            length = int(length * _growth(ess, r_hat))


def _growth(ess: float, r_hat: float) -> float:
    """By what factor to lengthen the chains. ESS and 1 / (R-hat - 1) grow as the length."""
    shortfall = max(TARGET_ESS / ess, (r_hat - 1) / (TARGET_R_HAT - 1))
    if np.isnan(shortfall):
        return MOST_GROWTH
    return float(np.clip(OVERSHOOT * shortfall, LEAST_GROWTH, MOST_GROWTH))


def convergence(draws: FloatArray) -> tuple[float, float]:
    """The least bulk ESS and the largest R-hat of any parameter.

    Each chain is split in half, so that a drift shows as a difference between chains. The draws
    are replaced by normal scores, so that heavy tails do no harm. R-hat is also taken of the
    distances from the median, which shows chains that agree in location but not in spread.
    """
    n_chains, length, n_parameters = draws.shape
    esses = []
    r_hats = []
    for part in slices(n_parameters, CELLS / (n_chains * length)):
        halves = _split_in_half(draws[..., part])
        median = np.median(halves, axis=(1, 2), keepdims=True)
        bulk = _normal_scores(halves)
        folded = _normal_scores(abs(halves - median))
        esses.append(_effective_size(bulk).min())
        r_hats.append(_r_hat(bulk).max())
        r_hats.append(_r_hat(folded).max())
    return float(np.min(esses)), float(np.max(r_hats))


def _split_in_half(draws: FloatArray) -> FloatArray:
    """Twice the chains at half the length, as (parameters, chains, length).

    The functions below take draws in that order, in which each chain is contiguous.
    """
    half = draws.shape[1] // 2
    halves = np.concatenate([draws[:, :half], draws[:, -half:]])
    return np.moveaxis(halves, -1, 0).copy()


def _normal_scores(draws: FloatArray) -> FloatArray:
    """The draw of rank r among S becomes the normal quantile at (r - 3/8) / (S + 1/4).

    The offsets are Blom's (1958). Ranks are taken over all the chains together.
    """
    pooled = draws.reshape(len(draws), -1)
    size = pooled.shape[1]
    ranks = np.arange(1, size + 1)
    ascending = special.ndtri((ranks - 3 / 8) / (size + 1 / 4))
    scores = np.empty(pooled.shape)
    np.put_along_axis(scores, pooled.argsort(), ascending, axis=1)
    return scores.reshape(draws.shape)


def _variances(draws: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The variance of all the chains together, W (n - 1) / n + B / n, and that within one, W."""
    length = draws.shape[2]
    within = draws.var(axis=2, ddof=1).mean(axis=1)
    of_means = draws.mean(axis=2).var(axis=1, ddof=1)
    return within * (1 - 1 / length) + of_means, within


def _r_hat(draws: FloatArray) -> FloatArray:
    """The sd of all the chains together over that within one (Gelman and Rubin, 1992)."""
    total, within = _variances(draws)
    return np.sqrt(total / within)


def _autocovariance(draws: FloatArray) -> FloatArray:
    """By parameter and lag, averaged over the chains: the inverse FFT of the power spectrum."""
    length = draws.shape[2]
    # A power of two that is at least twice the length, so that no lag wraps around.
    padded_length = 1 << (2 * length - 1).bit_length()
    spectrum = np.fft.rfft(draws - draws.mean(axis=2, keepdims=True), padded_length)
    power = (spectrum.real**2 + spectrum.imag**2).mean(axis=1)
    return np.fft.irfft(power)[:, :length] / length


def _effective_size(draws: FloatArray) -> FloatArray:
    """The number of draws over the autocorrelation time, tau = 1 + 2 (rho_1 + rho_2 + ...).

    The far lags are only noise, so the sum has to be cut off. For a reversible chain the pairs
    rho_2t + rho_2t+1 are positive and falling, and the estimates are made so: this is Geyer's
    (1992) initial monotone sequence. As in Stan, the ESS of S draws is at most S log10(S).
    """
    _, n_chains, length = draws.shape
    total, within = _variances(draws)
    even_length = length - length % 2
    autocovariance = _autocovariance(draws)[:, :even_length]
    rho = 1 - (within[:, None] - autocovariance) / total[:, None]
    rho[:, 0] = 1
    pairs = rho[:, ::2] + rho[:, 1::2]
    monotone = np.maximum(np.minimum.accumulate(pairs, axis=1), 0)
    tau = 2 * monotone.sum(axis=1) - 1
    n_draws = n_chains * length
    return n_draws / np.maximum(tau, 1 / np.log10(n_draws))
