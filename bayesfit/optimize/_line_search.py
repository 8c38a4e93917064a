"""How far to go along a Newton direction."""

from dataclasses import dataclass

import numpy as np

from bayesfit._numeric import FloatArray
from bayesfit.optimize._penalty import L1
from bayesfit.optimize._problem import Point, Problem

MOST_TRIALS = 100
"""Enough to lengthen or shorten a step by 50 orders of magnitude."""
EXPANSION = 4
"""A step that is too short is multiplied by this, until one is too long."""
NARROWEST_BRACKET = 1e-12
"""Lengths that differ by this share are as good as equal, so the search ends."""

# Where in the bracket the next trial may be, as a share of its width.
LEAST_SHARE = 0.1
"""With `MOST_SHARE`, this keeps a trial off the ends, so that the bracket shrinks by a tenth."""
MOST_SHARE = 0.9
FIRST_CUT = 0.7
"""When the full Newton step fails, at most this much of it is tried next."""
LATER_CUT = 0.3
"""When that fails too the quadratic model is poor, so the step shrinks faster."""


def line_search(problem: Problem, start: Point, target: FloatArray) -> Point | None:
    """A point on the line from `start` through `target` where the slope has at least halved.

    The cost must not have risen either. These are the strong Wolfe conditions (Nocedal and Wright,
    2006, chapter 3), but with no least decrease: near a minimum the values differ only by
    round-off, while the slopes are still accurate. The full step is tried first. Failing that,
    the minimum is bracketed and then approached by the secant method on the slope.

    A penalty is replaced by its chord from `start` to `target`. That is smooth, and lies above
    the penalty between the two, so with a penalty the search never goes beyond `target`.

    If no trial meets the conditions, the result is the furthest that was still going downhill.
    It is None if there is none.
    """
    direction = target - start.x
    chord_slope = _penalty_change(problem.penalty, start.x, target)
    first_slope = float(start.gradient @ direction) + chord_slope
    if not first_slope < 0:
        return None
    highest = start.value + problem.slack(start.value)
    bracket = _Bracket(low_slope=first_slope)
    length = 1.0
    furthest = None
    for _ in range(MOST_TRIALS):
        # The full step is `target` itself, since x + (target - x) could miss a kink by round-off.
        trial = problem.point(target if length == 1 else start.x + length * direction)
        slope = float(trial.gradient @ direction) + chord_slope
        is_lower = trial.value + length * chord_slope <= highest
        if is_lower and abs(slope) <= -first_slope / 2:
            return trial
        if is_lower and slope < 0:
            if length == 1 and problem.penalty is not None:
                return trial
            furthest = trial
            bracket.too_short(length, slope)
        else:
            bracket.too_long(length, slope)
        if bracket.is_closed or np.array_equal(trial.x, start.x):
            break
        length = bracket.next_length()
    return furthest


def _penalty_change(penalty: L1 | None, x: FloatArray, target: FloatArray) -> float:
    """The penalty at `target` minus that at `x`, term by term so that little cancels."""
    if penalty is None:
        return 0.0
    further = abs(target - penalty.centre) - abs(x - penalty.centre)
    return (penalty.weight * further).sum()


@dataclass
class _Bracket:
    """The longest step known to be too short, the shortest known to be too long, and slopes."""

    low_slope: float
    low: float = 0.0
    high: float = np.inf
    high_slope: float = np.nan
    """NaN unless it is positive, since the secant needs a change of sign."""

    def too_short(self, length: float, slope: float) -> None:
        self.low = length
        self.low_slope = slope

    def too_long(self, length: float, slope: float) -> None:
        self.high = length
        self.high_slope = slope if slope > 0 else np.nan

    @property
    def is_closed(self) -> bool:
        return self.high - self.low <= NARROWEST_BRACKET * self.low

    def next_length(self) -> float:
        """Where the line through the two slopes crosses zero, kept away from the ends."""
        if self.high == np.inf:
            return EXPANSION * self.low
        if self.low > 0:
            fallback = 0.5
            most = MOST_SHARE
        else:  # every trial so far was too long
            fallback = LEAST_SHARE
            most = FIRST_CUT if self.high == 1 else LATER_CUT
        secant = self.low_slope / (self.low_slope - self.high_slope)
        share = fallback if np.isnan(secant) else np.clip(secant, LEAST_SHARE, most)
        return self.low + (self.high - self.low) * share
