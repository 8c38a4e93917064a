"""Running chains until they can be trusted, and the measures of that trust."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
from scipy import special

from bayesfit._numeric import Array, slices
from bayesfit._progress import progress_bar

TARGET_ESS = 4000
TARGET_R_HAT = 1.01
MOST_DRAWS = 500_000
MOST_NUMBERS = 100_000_000
MOST_WORK = 2e12
"""Arithmetic operations: a budget in seconds would make the draws depend on the machine."""


class Run(NamedTuple):
    draws: Array
    ess: float
    r_hat: float
    trusted: bool


def run_chains(states: Iterator[Array], method: str, work: float) -> Run:
    """Collect (chains, length, parameters) from a warmed-up sampler that costs `work` a draw."""
    kept = [next(states)]
    chains, count = kept[0].shape
    longest = max(40, int(min(MOST_DRAWS, MOST_NUMBERS / count, MOST_WORK / work) / chains))
    length = min(longest, max(140, int(1.5 * TARGET_ESS / chains)))
    with progress_bar(method) as progress:
        while True:
            for state in islice(states, length - len(kept)):
                kept.append(state)
                progress.update(chains)
            draws = np.stack(kept, axis=1)
            ess, r_hat = convergence(draws)
            trusted = ess >= TARGET_ESS and r_hat < TARGET_R_HAT
            if trusted or length == longest:
                break
            shortfall = np.nan_to_num(
                max(TARGET_ESS / ess, (r_hat - 1) / (TARGET_R_HAT - 1)), nan=4
            )
            length = min(longest, int(length * np.clip(1.15 * shortfall, 1.3, 4)))
    return Run(draws, ess, r_hat, trusted)


def convergence(draws: Array) -> tuple[float, float]:
    """The least bulk ESS and largest R-hat of ranked, split chains (Vehtari et al., 2021)."""
    half = draws.shape[1] // 2
    esses, r_hats = [], []
    for part in slices(draws.shape[2], 2**21 / draws[..., 0].size):
        split = np.moveaxis(
            np.concatenate([draws[:, :half, part], draws[:, -half:, part]]), -1, 0
        ).copy()
        bulk = _normal_scores(split)
        folded = _normal_scores(abs(split - np.median(split, axis=(1, 2), keepdims=True)))
        esses.append(_effective_size(bulk).min())
        r_hats += [np.sqrt(np.divide(*_variances(scores))).max() for scores in (bulk, folded)]
    return float(np.min(esses)), float(np.max(r_hats))


def _normal_scores(draws: Array) -> Array:
    flat = draws.reshape(len(draws), -1)
    scores, size = np.empty(flat.shape), flat.shape[1]
    np.put_along_axis(
        scores, flat.argsort(), special.ndtri((np.arange(size) + 0.625) / (size + 0.25)), 1
    )
    return scores.reshape(draws.shape)


def _variances(draws: Array) -> tuple[Array, Array]:
    """Of all chains together, and within a chain."""
    within = draws.var(2, ddof=1).mean(1)
    return within * (1 - 1 / draws.shape[2]) + draws.mean(2).var(1, ddof=1), within


def _effective_size(draws: Array) -> Array:
    """With Geyer's initial monotone sequence of paired autocorrelations."""
    _, chains, length = draws.shape
    size = 1 << (2 * length - 1).bit_length()
    spectrum = np.fft.rfft(draws - draws.mean(2, keepdims=True), size)
    autocovariance = (
        np.fft.irfft((spectrum.real**2 + spectrum.imag**2).mean(1))[:, : length - length % 2]
        / length
    )
    total, within = _variances(draws)
    correlation = 1 - (within[:, None] - autocovariance) / total[:, None]
    correlation[:, 0] = 1
    pairs = np.maximum(np.minimum.accumulate(correlation[:, ::2] + correlation[:, 1::2], axis=1), 0)
    return chains * length / np.maximum(2 * pairs.sum(1) - 1, 1 / np.log10(chains * length))
