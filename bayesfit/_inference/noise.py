"""The joint mode over an unknown noise variance, of which there can be several."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from bayesfit._functions.base import Regression
from bayesfit._functions.linear import Linear
from bayesfit._functions.results import Flag
from bayesfit._inference.objective import Penalised
from bayesfit._inference.search import descend, search
from bayesfit.priors._terms import JointPrior

EXACT_FIT = Flag(
    "exact_fit",
    "The model can fit y exactly, so with the noise unknown there is no MAP and no posterior. "
    "Give the likelihood sd=, let bf.tune estimate it, or put an InverseGamma on the noise "
    "variance with ByName.",
    warn=True,
)


def best_variance(
    profile: Callable[[float], tuple[float, float]], least: float, most: float
) -> float:
    """The variance at the highest mode, searched for between `least` and `most`.

    `profile(v)` gives the variance that the best coefficients at v call for, and the negative
    log posterior there. The first rises with v, and a mode is where it crosses v from above.
    """
    from scipy.optimize import brentq

    def excess(log_variance: float) -> float:
        return float(np.log(profile(np.exp(log_variance))[0]) - log_variance)

    floor, above = np.log(least) - 1e-9, np.log(max(least, most)) + 1e-9
    while (rise := excess(above)) > 0:
        above += rise + 0.3
    stride, modes = max(0.3, (above - floor) / 60), []
    while above > floor - stride:
        # Nothing crosses between v and a smaller variance that it calls for.
        below = above - max(stride, -rise)
        lower_rise = excess(below)
        if rise <= 0 < lower_rise:
            modes.append(np.exp(brentq(excess, below, above, xtol=1e-12)))
        above, rise = below, lower_rise
    return float(min(modes or [least], key=lambda variance: profile(variance)[1]))


def noise_counts(function: Regression, prior: JointPrior) -> float:
    """The power of 1 / sd in the joint density."""
    noise = prior.noise
    shared = prior.size - len(prior.flat) if noise.shared else 0
    return float(function.n[0] + (0 if noise.mode_in_log else 2 * noise.shape + 2) + shared)


def noise_mode(function: Regression, objective: Penalised, convex: bool) -> float | None:
    """The variance at the joint mode, or None if the model can fit y exactly."""
    prior, cost = objective.prior, objective.cost
    count, extra = noise_counts(function, prior), 2 * prior.noise.scale
    if isinstance(function, Linear) and not function.too_wide:
        rss = (
            function.least_squares.rss[0]
            if prior.size < 2 * function.n[0] + 50 or extra == 0
            else 0.0
        )
    else:
        bare = replace(objective, prior=JointPrior(prior.size))
        rss = 2 * cost.evaluate(descend(bare, cost.start).x)[0]
        rss = rss if rss > 1e-17 * cost.unit else 0.0
    if not rss + extra > 0:
        return None
    found: dict[float, tuple[float, float]] = {}
    last = [objective.start]

    def profile(variance: float) -> tuple[float, float]:
        if variance not in found:
            at = objective.at_variance(variance)
            # A full search at every variance would be slow, so large problems have one only.
            thorough = not convex and (not found or (function.convex and prior.size <= 3))
            run = search(function, at, False, 0, last[0])[0] if thorough else descend(at, last[0])
            last[0] = run.x if np.isfinite(run.x).all() else last[0]
            log_density = (
                at.total(last[0]) / at.data_weight + extra / 2
            ) / variance + count * np.log(variance) / 2
            found[variance] = (2 * cost.evaluate(last[0])[0] + extra) / count, log_density
        return found[variance]

    return best_variance(
        profile, (rss + extra) / count, (2 * cost.evaluate(objective.start)[0] + extra) / count
    )
