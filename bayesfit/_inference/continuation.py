"""A regression's highest mode at many powers k of a prior that can give it several modes.

A whole fit searches from some dozens of starts. It is made about once in each decade of k, and the
mode is followed to the strengths between, with each descent starting where the last one ended.

Following keeps to one mode even after another has overtaken it. So its results are accepted only if
it leads from each of the two whole fits to the other, by the same points, and if no other mode that
those fits found comes near. Otherwise a whole fit is made halfway, and each half is tried again.
"""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from bayesfit._functions.results import Estimate
from bayesfit._inference.inference import Inference
from bayesfit._inference.modes import EQUAL, ROUND_OFF, log_heights
from bayesfit._inference.search import descend
from bayesfit._model.model import Model
from bayesfit._numeric import FloatArray
from bayesfit._progress import with_progress

WIDEST_RATIO = 12.0
"""Of two strengths between which a mode is followed. A mode that both appears and vanishes between
them would be missed, so this is small beside the decades over which a coefficient shrinks."""
MOST_NOISE_ROUNDS = 20
"""The secant method needs about five, unless the mode is about to vanish."""
NOISE_TOLERANCE = 1e-10
"""In log variance. It is below what the descents of the coefficients resolve."""


def can_follow(model: Model) -> bool:
    """Whether this is one smooth regression, in which only the prior can make several modes."""
    if model.regression is not model.function or model.function.groups is not None:
        return False
    if model.n_auxiliary and (model.noise is None or model.noise.scales_coefficients):
        return False
    if model.linear is None and (model.generalised is None or not model.function.is_likelihood):
        return False
    has_convex_cost = model.linear is not None or model.function.is_log_concave
    has_heavy_tails = not model.coefficient_prior.is_log_concave
    return has_convex_cost and has_heavy_tails and model.conditional().penalty is None


def highest_modes(model: Model, strengths: FloatArray, seed: int) -> FloatArray:
    """The MAP of likelihood * prior^k, with a row for each of some rising strengths k."""
    path = _Path(model, strengths, seed)
    ends = _whole_fits(strengths)
    path.fit(0)
    for first, last in with_progress("strengths", list(pairwise(ends))):
        path.fit(last)
        path.fill(first, last)
    return path.modes


def _whole_fits(strengths: FloatArray) -> list[int]:
    """The positions of the fewest strengths that leave no wide gap, with the first and the last."""
    positions = [0]
    while positions[-1] < len(strengths) - 1:
        furthest = np.searchsorted(strengths, WIDEST_RATIO * strengths[positions[-1]], "right") - 1
        positions.append(max(int(furthest), positions[-1] + 1))
    return positions


class _Path:
    """The modes so far. Its methods take positions among the strengths."""

    def __init__(self, model: Model, strengths: FloatArray, seed: int) -> None:
        self.models = [replace(model, joint=model.joint.to_the_power(k)) for k in strengths]
        self.strengths = strengths
        self.seed = seed
        self.modes = np.full((len(strengths), model.parameters.size), np.nan)
        self.leads: dict[int, float] = {}

    def fit(self, j: int) -> None:
        estimate = Inference(self.models[j], None, self.seed).map
        self.modes[j] = estimate.value.ravel()
        self.leads[j] = _lead(self.models[j], estimate)

    def fill(self, first: int, last: int) -> None:
        """Find the modes between two whole fits."""
        if last - first < 2 or self._follow_between(first, last):
            return
        middle = (first + last) // 2
        self.fit(middle)
        self.fill(first, middle)
        self.fill(middle, last)

    def _follow_between(self, first: int, last: int) -> bool:
        """Fill in the modes by following, and say whether they can be accepted."""
        modes, models = self.modes, self.models
        if not np.isfinite(modes[[first, last]]).all():
            return False
        for j in range(first + 1, last):
            modes[j] = _follow(models[j], modes[j - 1])
            if np.isnan(modes[j]).any():
                return False
        if not self._leads_to(last - 1, last):
            return False
        if min(self.leads[first], self.leads[last]) <= self._sag(first, last):
            return False
        return all(self._leads_to(j + 1, j) for j in range(first, last))

    def _leads_to(self, start: int, end: int) -> bool:
        """Whether following one mode ends at the other, with no valley between the two ends."""
        found, known = _follow(self.models[end], self.modes[start]), self.modes[end]
        heights = log_heights(self.models[end], np.array([known, found, (known + found) / 2]))
        return bool(np.ptp(heights) <= EQUAL + ROUND_OFF * abs(heights[0]))

    def _sag(self, first: int, last: int) -> float:
        """The most that another mode can gain between two strengths.

        The log density at any one point is linear in k, so a mode's height, the greatest near it,
        is convex in k. Another mode thus stays below its chord, and gains at most as much as this
        one sags below its own.
        """
        span = range(first, last + 1)
        heights = np.concatenate([log_heights(self.models[j], self.modes[[j]]) for j in span])
        k = self.strengths[span]
        chord = np.interp(k, k[[0, -1]], heights[[0, -1]])
        return float(np.max(chord - heights))


def _lead(model: Model, estimate: Estimate) -> float:
    """By how much the highest mode's log density exceeds that of any other that was found."""
    if estimate.local_modes is None or not len(estimate.local_modes):
        return np.inf
    top, *others = log_heights(model, np.vstack([estimate.best, estimate.local_modes]))
    return float(top - max(others))


def _follow(model: Model, theta: FloatArray) -> FloatArray:
    """The mode that is reached from theta, or NaN if none is."""
    if model.noise is not None:
        return _follow_with_noise(model, theta)
    objective = model.conditional()
    run = descend(model, objective, objective.cost.coordinates.centre(theta))
    return objective.uncentre(run.x) if run.converged else np.full(len(theta), np.nan)


def _follow_with_noise(model: Model, theta: FloatArray) -> FloatArray:
    """At a mode the variance v is T(v), the best one for the coefficients that are best at v.

    The secant method solves log T(v) - log v = 0. That falls through zero at a mode, so wherever
    it does not fall, the plain step to T(v) is taken.
    """
    noise = model.noise
    assert noise is not None
    log_variance = np.log(theta[-1]) * (2 if noise.is_sd else 1)
    z = model.conditional(theta[-1:]).cost.coordinates.centre(theta[:-1])
    step = last_excess = np.nan
    for _ in range(MOST_NOISE_ROUNDS):
        objective = model.conditional(noise.as_parameter(np.exp([log_variance])))
        run = descend(model, objective, z)
        if not run.converged:
            break
        z = run.x
        best = noise.best(2 * objective.cost.evaluate(z)[0])
        excess = np.log(best.item()) - log_variance
        if not np.isfinite(excess):
            break
        if abs(excess) < NOISE_TOLERANCE:
            return np.append(objective.uncentre(z), noise.as_parameter(best))
        slope = (excess - last_excess) / step
        step = -excess / slope if slope < 0 else excess
        log_variance += step
        last_excess = excess
    return np.full(len(theta), np.nan)
