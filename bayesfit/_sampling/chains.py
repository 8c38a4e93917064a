"""Running Markov chains until they have converged, and the diagnostics that tell when.

Draws have the shape (chains, length, parameters). The diagnostics are the rank-normalised bulk
effective sample size (ESS), the tail ESS and R-hat of Vehtari, Gelman, Simpson, Carpenter and
Bürkner (2021).
"""

from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

import numpy as np
import scipy
from numpy.typing import DTypeLike
from scipy import special

from bayesfit._distributions.draws import Draws
from bayesfit._numeric import FloatArray, IntArray, slices
from bayesfit._progress import progress_bar
from bayesfit._sampling.accuracy import ENDS, TARGET_ESS, end_errors

TARGET_TAIL_ESS = 2000
"""With this many, the ends of a normal's 95% interval have a Monte Carlo error of 0.06 sd."""
TAIL = 0.05
"""The tail ESS is the lesser of those for being in the lowest and in the highest such share."""
MOST_END_ERROR = 0.018
"""The standard error of an end of a 95% interval, over its width. A long tail needs more draws."""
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

FAIR_LENGTH = 2000
"""Chains so long show how fast they mix."""
HOPELESS_ESS = TARGET_ESS / 10
"""If at that rate the whole budget would give no more, it is not spent."""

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

CELLS = 2**17
"""Draws times parameters that are diagnosed at once, so that they stay in the cache."""
SCORE: DTypeLike = np.float32
"""The type of the normal scores. A diagnostic needs few digits, and this halves its time."""


class Quality(NamedTuple):
    """The worst figures of any parameter."""

    ess: float
    tail_ess: float
    r_hat: float
    end_error: float

    @property
    def shortfall(self) -> float:
        """By what factor the chains seem too short for the targets. It is NaN if they are stuck."""
        factors = (
            TARGET_ESS / self.ess,
            TARGET_TAIL_ESS / self.tail_ess,
            (self.r_hat - 1) / (TARGET_R_HAT - 1),
            (self.end_error / MOST_END_ERROR) ** 2,
        )
        return float(np.max(factors))


class Run(NamedTuple):
    draws: Draws
    quality: Quality

    @property
    def trusted(self) -> bool:
        return self.quality.shortfall <= 1


def run_chains(
    states: Iterator[FloatArray],
    tail_indices: FloatArray,
    method: str,
    work: float,
    has_failed: Callable[[], bool],
) -> Run:
    """Lengthen the chains until they meet the targets, or the budget runs out.

    `states` is a warmed-up sampler that yields (chains, parameters). One draw of one chain costs
    `work` arithmetic operations. `method` labels the progress bar. If the sampler finds that it
    `has_failed`, no more draws could mend that, and none are made.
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
            draws = Draws(np.stack(kept, axis=1), tail_indices)
            run = Run(draws, convergence(draws))
            best_hope = run.quality.ess * longest / length
            is_hopeless = length >= FAIR_LENGTH and not best_hope > HOPELESS_ESS
            if run.trusted or length == longest or is_hopeless or has_failed():
                return run
            wanted = np.nan_to_num(OVERSHOOT * run.quality.shortfall, nan=MOST_GROWTH)
            length = int(length * np.clip(wanted, LEAST_GROWTH, MOST_GROWTH))


def convergence(draws: Draws) -> Quality:
    """How well the chains have mixed.

    Each chain is split in half, so that a drift shows as a difference between chains. The draws
    are replaced by normal scores, so that heavy tails do no harm. R-hat is also taken of the
    distances from the median, which shows chains that agree in location but not in spread.
    """
    n_chains, length, n_parameters = draws.chains.shape
    medians = draws.quantile(0.5)[0]
    ess, r_hat = np.empty((2, n_parameters))
    tail_ess = np.empty((2, 1, n_parameters))
    for part in slices(n_parameters, CELLS / (n_chains * length)):
        halves = _split_in_half(draws.chains[..., part])
        bulk = _normal_scores(halves)
        folded = _normal_scores(abs(halves - medians[part, None, None]))
        ess[part] = _effective_size(bulk)
        r_hat[part] = np.maximum(_r_hat(bulk), _r_hat(folded))
        tail_ess[0, 0, part] = _effective_size((bulk < special.ndtri(TAIL)).astype(SCORE))
        tail_ess[1, 0, part] = _effective_size((bulk > -special.ndtri(TAIL)).astype(SCORE))
    level_errors = np.sqrt(ENDS * (1 - ENDS) / tail_ess)
    end_error = end_errors(draws, level_errors).max()
    return Quality(*map(float, (ess.min(), tail_ess.min(), r_hat.max(), end_error)))


def _split_in_half(draws: FloatArray) -> FloatArray:
    """Twice the chains at half the length, as (parameters, chains, length).

    The functions below take draws in that order, in which each chain is contiguous.
    """
    half = draws.shape[1] // 2
    halves = np.concatenate([draws[:, :half], draws[:, -half:]])
    return np.moveaxis(halves, -1, 0).copy()


def _normal_scores(draws: FloatArray) -> FloatArray:
    """The draw of rank r among S becomes the normal quantile at (r - 3/8) / (S + 1/4).

    The offsets are Blom's (1958). Ranks are taken over all the chains together. Ties, as on a
    bound, are broken at random, since by their order they would look like a drift.
    """
    pooled = draws.reshape(len(draws), -1)
    ascending, shuffle = _scores_and_shuffle(pooled.shape[1])
    scores = np.empty(pooled.shape, SCORE)
    for row, order in zip(scores, pooled.take(shuffle, axis=1).argsort()):
        row[shuffle.take(order)] = ascending
    return scores.reshape(draws.shape)


@lru_cache(maxsize=1)
def _scores_and_shuffle(size: int) -> tuple[FloatArray, IntArray]:
    ranks = np.arange(1, size + 1)
    ascending = special.ndtri((ranks - 3 / 8) / (size + 1 / 4))
    return ascending.astype(SCORE), np.random.default_rng(0).permutation(size)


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
    padded_length = scipy.fft.next_fast_len(2 * length, real=True)  # so that no lag wraps around
    spectrum = scipy.fft.rfft(draws - draws.mean(axis=2, keepdims=True), padded_length)
    power = (abs(spectrum) ** 2).mean(axis=1, dtype=float)
    return np.asarray(scipy.fft.irfft(power, padded_length)[:, :length] / length)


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
