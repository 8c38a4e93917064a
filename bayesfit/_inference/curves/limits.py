"""A curve whose least squares has no finite minimum.

V x / (K + x) fits rows on a straight line ever better as V and K grow together. A descent then
stops at some huge values, where round-off hides the slope. The profile of one parameter, the least
cost with that parameter held, tells this from a minimum and from a level valley: it falls and
levels off outwards, and it rises inwards.
"""

from dataclasses import dataclass

import numpy as np

from bayesfit._functions.curve import Curve
from bayesfit._functions.rank import RowSpace
from bayesfit._inference.curves.descent import descend_curve
from bayesfit._inference.curves.linear import LinearPart
from bayesfit._inference.curves.objective import CurveObjective, Local
from bayesfit._inference.modes import totals
from bayesfit._numeric import BoolArray, FloatArray, norm
from bayesfit.optimize import Result

WEAK = 1e-6
"""For columns of unit length. A smaller singular value calls for a look at the profiles."""
INVOLVED = 1e-2
"""The share of a weak direction above which a parameter has its profile looked at."""
FACTOR = 10.0
"""From one point of a profile to the next."""
MOST_POINTS = 20
"""Each way. Within 20 decades, round-off has hidden any term that is dying away."""
TRIALS = 100
"""Of the curve at each point, which starts from the last one's solution."""
LEVEL = 1e-7
"""As a share of the squares that are left. A profile that changes by less is level."""
LEVEL_IF_EXACT = 1e-13
"""As a share of the total squares. Terms that cancel leave a curve about half its digits."""
MOVING = 1e-3
"""A parameter whose last change alone would move the curve by this share of y's spread."""
STEADY = 0.99
"""The ratio of two changes above which they are the same, as those of a logarithm are."""
QUICK = 0.5
"""The ratio below which they shrink as a power does. Those of 1 / log shrink far more slowly."""


def find_limits(objective: CurveObjective, run: Result) -> tuple[FloatArray, FloatArray] | None:
    """The limit of each parameter and a point far along the way, or None if the minimum is finite.

    Only a parameter whose prior is improper can run away.
    """
    flat = objective.whole.prior.improper
    if not flat.any() or not np.isfinite(run.cost):
        return None
    end = objective.at(run.x)
    profiles = _Profiles(objective, end, _level_tolerance(end))
    theta, limits = run.x, run.x.copy()
    for j in np.flatnonzero(flat & profiles.suspects(run.converged)).tolist():
        if limits[j] in (0, np.inf, -np.inf):
            continue
        last_two = profiles.outwards(theta, j)
        if last_two is None or not profiles.rises_inwards(theta, j):
            continue
        before, theta = last_two
        heading = profiles.limits(before, theta, j)
        limits = np.where(np.isinf(limits) | (limits == 0), limits, heading)
        limits[j] = np.inf * theta[j]
    if not np.isinf(limits).any():
        return None

    # V / K has the same limit if both are negative. Where that is so, the start's signs hold.
    is_at_limit = np.isinf(limits) | (limits == 0)
    signs = np.where(is_at_limit & (theta * objective.cost.start < 0), -1, 1)
    own, mirrored = totals(objective.whole, np.array([theta, signs * theta]))
    if mirrored <= own + profiles.tolerance:
        return np.where(limits == 0, 0.0, signs * limits), signs * theta
    return limits, theta


def find_plateau(curve: Curve, objective: CurveObjective, run: Result) -> RowSpace | None:
    """What is identified, if a parameter under a uniform prior has no effect at the minimum."""
    if not run.converged or not objective.has_prior:
        return None
    level = np.flatnonzero(objective.at(run.x).is_level)
    if not len(level):
        return None
    space = curve.row_space_at(run.x, level)
    return space if len(space.groups) else None


def _level_tolerance(end: Local) -> float:
    """The change in the cost up to which a profile through the end of a descent is level."""
    whole, cost = end.objective.whole, end.objective.cost
    total = cost.unit or norm(cost.target) ** 2 / 2
    return float(LEVEL * end.squares + LEVEL_IF_EXACT * whole.data_weight * total + end.resolution)


@dataclass(frozen=True, eq=False)
class _Profiles:
    objective: CurveObjective
    end: Local
    tolerance: float

    def suspects(self, has_converged: bool) -> BoolArray:
        """Marks the parameters that can double for nothing, or that a weak direction moves."""
        end = self.end
        doubled = totals(self.objective.whole, end.theta + np.diag(end.theta))
        singular, directions = end.spectrum(np.ones(len(end.theta), bool))
        is_weak = singular < WEAK
        is_weak[-1] |= not has_converged
        is_involved = (abs(directions[is_weak] * end.scale) > INVOLVED).any(0)
        return is_involved | (doubled <= end.value + self.tolerance)

    def outwards(self, theta: FloatArray, j: int) -> tuple[FloatArray, FloatArray] | None:
        """The last two points of a profile that levels off, or None if it rises."""
        cost = totals(self.objective.whole, theta[None])[0]
        for _ in range(MOST_POINTS):
            run = self._holding(theta, j, FACTOR * theta[j])
            if not run.cost <= cost + self.tolerance:
                return None
            if run.cost >= cost - self.tolerance:
                return theta, run.x
            theta, cost = run.x, run.cost
        return None

    def rises_inwards(self, theta: FloatArray, j: int) -> bool:
        """Where the other parameters need not follow, the steps grow, to cross a long plateau."""
        factor = FACTOR
        for _ in range(MOST_POINTS):
            run = self._holding(theta, j, theta[j] / factor)
            if run.cost > self.end.value + FACTOR * self.tolerance and run.converged:
                return True
            if not np.isfinite(run.cost):
                return False
            is_alone = np.allclose(np.delete(run.x, j), np.delete(theta, j), atol=0)
            factor = factor * FACTOR if is_alone else FACTOR
            theta = run.x
        return False

    def limits(self, before: FloatArray, after: FloatArray, j: int) -> FloatArray:
        """Where each parameter is heading, by its changes over two steps of the profile of j.

        Changes that shrink by a ratio r add up to r / (1 - r) of the last one (Aitken). Those that
        shrink too slowly for that, as 1 / log does, leave the limit unknown.
        """
        cost = self.objective.cost
        effects = abs(after - before) * norm(cost.jacobian(after), axis=0)
        is_moving = effects > MOVING * np.sqrt(2 * cost.unit)
        beyond = self._holding(after, j, FACTOR * after[j]).x
        ratio = (beyond - after) / (after - before)
        is_steady = (ratio > STEADY) & (abs(after) > abs(before))
        is_growing = is_steady | (abs(after) > 2 * abs(before))
        is_vanishing = abs(after) < abs(before) / 2
        by_aitken = beyond + (beyond - after) * ratio / (1 - ratio)
        return np.select(
            [~is_moving, is_vanishing, is_growing, abs(ratio) < QUICK],
            [after, np.zeros(len(after)), np.copysign(np.inf, after), by_aitken],
            default=np.nan,
        )

    def _holding(self, theta: FloatArray, j: int, value: float) -> Result:
        held = np.arange(len(theta)) == j
        start = np.where(held, value, theta)
        solved = LinearPart.of(self.objective, theta, ~held).solved(start[None])
        starts = np.vstack([start, solved])
        best = starts[totals(self.objective.whole, starts).argmin()]
        return descend_curve(self.objective, best, held, TRIALS)
