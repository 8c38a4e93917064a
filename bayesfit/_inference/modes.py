"""Telling the modes at which searches ended apart, and saying so in an estimate.

*Twins* are modes of equal height. Some are in a model's nature: a sin(w x) is the same curve at
(-a, -w). Where the prior is flat in all that differs between such twins, any one of them serves,
and that nearest to the start is kept. Otherwise the posterior has no single highest point.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from bayesfit._errors import listing
from bayesfit._functions.results import Estimate, Flag
from bayesfit._model.conditional import Conditional
from bayesfit._model.model import Model
from bayesfit._numeric import BoolArray, FloatArray

RIVAL = 10.0
"""A mode that is lower by more than this, in log density, holds next to no mass."""
EQUAL = 1e-8
"""In log density. Modes whose heights are this close are equally high."""
DIP = 1e-6
"""In log density. A deeper dip between two points is no error of a descent."""
ROUND_OFF = 1e-12
"""Of a log density's own size, which is added to both."""
SHARES = np.array([0.004, 0.03, 0.15, 0.382, 0.7, 0.95])
"""Of the way from a lower mode to a higher, at which a valley is looked for. A low mode may be a
mere ledge, and simple fractions could land on a third mode of a periodic curve."""
DISTANCE_DIGITS = 5
"""Twins whose distances from the start agree to these are equally near."""

Costs = Callable[[FloatArray], FloatArray]
"""From points, as rows, to what is minimised at each."""

_LOCAL_MODE = Flag(
    "local_mode", "Different starts led to different modes. This is the highest of them."
)


@dataclass(frozen=True, eq=False)
class OtherModes:
    """The distinct modes that a search found beside its best."""

    points: Sequence[FloatArray] = ()
    first: int | None = None
    """The position of the one at which the first start ended, unless that ended at the best."""

    def after(self, points: Sequence[FloatArray]) -> "OtherModes":
        """With more modes ahead of these."""
        first = None if self.first is None else len(points) + self.first
        return OtherModes([*points, *self.points], first)

    def map(self, function: Callable[[FloatArray], FloatArray]) -> "OtherModes":
        return replace(self, points=[function(point) for point in self.points])


def totals(objective: Conditional, points: FloatArray) -> FloatArray:
    """An objective with its kinks at each point. It is infinite beyond its bounds."""
    values = objective.values(points)
    penalty = objective.penalty
    if penalty is not None:
        values = values + (penalty.weight * abs(points - penalty.centre)).sum(1)
        values[((points < penalty.lower) | (points > penalty.upper)).any(1)] = np.inf
    return np.where(np.isnan(values), np.inf, values)


def is_beyond_ridge(costs: Costs, point: FloatArray, lower: FloatArray, tolerance: float) -> bool:
    """Whether the cost rises on the straight way from one minimum to a `lower` one."""
    values = costs(point + np.append(0, SHARES)[:, None] * (lower - point))
    return bool(values[1:].max() > values[0] + tolerance)


def other_modes(
    costs: Costs,
    best: FloatArray,
    ends: Sequence[FloatArray],
    first: FloatArray | None,
    tolerance: float,
) -> OtherModes:
    """The distinct ones among the `ends` of some descents, which come with the lowest first.

    `first` is the end of the first start, which is one of them, or None if that did not converge.
    """
    modes, of_first = [best], 0
    for end in ends:
        joined = (
            i
            for i, mode in enumerate(modes)
            if end is mode or not is_beyond_ridge(costs, end, mode, tolerance)
        )
        position = next(joined, len(modes))
        if position == len(modes):
            modes.append(end)
        if end is first:
            of_first = position
    return OtherModes(modes[1:], of_first - 1 if of_first else None)


def nearest(points: FloatArray, start: FloatArray) -> int:
    """The position of the twin that is nearest to the start, in shares of the start's own size.

    Of those equally near, as to a start of 0, it is the greatest in the first parameter that
    differs.
    """
    sizes = np.where(start == 0, abs(points).max(0), abs(start))
    moves = np.nan_to_num((points - start) / sizes)
    keys = np.column_stack([np.linalg.norm(moves, axis=1), -moves]).round(DISTANCE_DIGITS)
    return int(np.lexsort(keys.T[::-1])[0])


def log_heights(model: Model, theta: FloatArray) -> FloatArray:
    """What the MAP maximises, at each row of one group's parameters."""
    heights = model.log_posterior(theta[:, None], with_flat=False)[:, 0]
    return np.where(np.isnan(heights), -np.inf, heights)


def is_natural_twin(model: Model, best: FloatArray, other: FloatArray) -> bool:
    """Whether the two fit alike, and differ only in parameters that the prior leaves flat."""
    if not model.function.fits_alike(best, other):
        return False
    return model.joint.is_flat or not _differs(model, best, other)[~model.joint.improper].any()


def with_other_modes(model: Model, estimate: Estimate, others: OtherModes) -> Estimate:
    """One group's estimate with its `local_modes` and their notes. They hold all the parameters.

    A lower mode is noted if the first start ended there, or if it is high enough to matter.
    """
    if not len(others.points):
        return estimate
    best, modes = estimate.best[0], np.array(others.points)
    top, *heights = log_heights(model, np.vstack([best, modes]))
    differs = np.zeros(len(best), bool)
    predicts, is_disputed = estimate.predicts, False
    for i, (mode, height) in enumerate(zip(modes, heights)):
        if is_natural_twin(model, best, mode):
            continue
        if abs(height - top) <= EQUAL + ROUND_OFF * abs(top) < np.inf:
            differs |= _differs(model, best, mode)
            predicts = predicts and model.function.predicts_alike(best, mode)
        elif i == others.first or height > top - RIVAL:
            is_disputed = True

    flags = estimate.flags + ((_LOCAL_MODE,) if is_disputed else ())
    if differs.any():
        message = (
            f"Several modes are equally high, and differ in {listing(model.names(differs))}. A "
            "prior that favours one of them, as by a bound, singles it out."
        )
        flags += (Flag("no_unique_mode", message, warn=True),)
    return replace(
        estimate,
        value=np.where(differs, np.nan, estimate.value),
        se=np.where(differs, np.nan, estimate.se),
        flags=flags,
        solution=best[None],
        predicts=predicts,
        local_modes=modes,
    )


def _differs(model: Model, best: FloatArray, other: FloatArray) -> BoolArray:
    """Marks the parameters that change the density when moved alone towards the other mode."""
    moves = np.multiply.outer(SHARES, np.diag(other - best)).reshape(-1, len(best))
    top, *heights = log_heights(model, np.vstack([best, best + moves]))
    falls = abs(top - np.reshape(heights, (len(SHARES), -1)))
    return falls.max(0) > DIP + ROUND_OFF * abs(top)
