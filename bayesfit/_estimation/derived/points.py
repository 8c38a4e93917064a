"""A quantity's posterior, from its values at joint draws or at the nodes of a quadrature rule.

Any finite set of points has a mean and an sd, though a ratio or an exponential may have none. So
each is checked against the furthest points, and is NaN if those decide it.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from bayesfit._distributions.base import ArrayDistribution
from bayesfit._distributions.draws import Draws
from bayesfit._estimation.derived.columns import Columns, Wanted
from bayesfit._numeric import BoolArray, FloatArray, IntArray
from bayesfit._sampling.pareto import MOST_PARETO_K, fit_tail, tail_size

MOST_DRAWS = 20_000
"""They leave an error of 0.7% of an sd in a mean, and of 2% in the end of a 95% interval."""
LEAST_DRAWS = 2000
"""However many quantities there are."""
DRAW_CELLS = 2e7
"""Draws times quantities, beyond which there are fewer draws."""

CELLS_AT_ONCE = 2**21
"""Of those, how many are worked on together: 16 MB."""

REACH = 7
"""Of the rule for one parameter, in normal scores. That leaves out a mass of 1e-12 on each side."""
NODES_PER_SCORE = 400
"""The probability of an event is then right to 0.0005."""
MOST_GROUPS_BY_RULE = 50
"""A quantile costs as much as a hundred draws."""

NEGLIGIBLE_MASS = 1e-4
"""Where a function has no value on less than this, as draws would not show, that is left out."""
FAR = 6.0
"""In sds. Draws that are all nearer to their mean have no heavy tail."""
MOST_K_FOR_SD = 0.45
"""An sd is infinite at a shape of 0.5, and a fitted shape is uncertain by about 0.05."""
MOST_SHARE = {1: 0.05, 2: 0.2}
"""For each order of a moment, the most of it that one point may make up."""
LEAST_DISTINCT = 500
"""Draws with fewer distinct values are those of an event or a count, and have no tail to fit."""
MOST_END_SHARE = 1e-3
"""Of a moment, in the last unit of a rule's scores. What lies beyond is then smaller still."""
SAME_POWER = 0.02
"""A tail whose shape changes by a smaller share from score to score is a power. That of a
log-normal changes by 15%."""


@dataclass(frozen=True, eq=False)
class Points:
    """Values of the parameters, as (points, groups, parameters), that stand for their posterior."""

    theta: FloatArray
    weights: FloatArray | None = None
    """None for draws. With weights the points are a rule's, in ascending order."""


def number_of_draws(cells: float) -> int:
    return int(np.clip(DRAW_CELLS / max(cells, 1), LEAST_DRAWS, MOST_DRAWS))


def normal_scores(per_score: int = NODES_PER_SCORE) -> tuple[FloatArray, FloatArray]:
    """The levels and the weights of the trapezoid rule, in the scores of a standard normal."""
    scores = np.linspace(-REACH, REACH, 2 * REACH * per_score + 1)
    return special.ndtr(scores), special.softmax(-(scores**2) / 2)


def rule_for(posterior: ArrayDistribution, used: IntArray) -> Points | None:
    """Quantiles of the one parameter that is `used`, if they are known and quickly found."""
    groups, size = posterior.shape
    if len(used) != 1 or groups > MOST_GROUPS_BY_RULE:
        return None
    marginal = posterior.columns(used)
    parts = (marginal.rows([g]) for g in range(groups))
    if marginal.as_independent_rows() is not marginal or any(own.is_sampled for own in parts):
        return None
    levels, weights = normal_scores()
    theta = np.full((len(levels), groups, size), np.nan)
    theta[..., used] = marginal.quantile(levels[:, None, None])
    return Points(theta, weights)


def columns_of(values: FloatArray, weights: FloatArray | None, wanted: Wanted) -> Columns:
    """Of the quantities that are the columns of `values`, which has a row for each point."""
    mass = np.full(len(values), 1 / len(values)) if weights is None else weights
    is_missing = np.isnan(values)
    is_undefined = mass @ is_missing > NEGLIGIBLE_MASS
    if is_missing.any():
        typical = np.take_along_axis(values, (mass[:, None] * ~is_missing).argmax(0)[None], 0)
        values = np.where(is_missing, typical, values)

    light_tails = np.full((2, values.shape[1]), np.inf)
    found = wanted.columns_of(Draws(values[None], light_tails, weights))
    columns = {name: np.array(own[0]) for name, own in found.items()}
    moments = Moments(columns["mean"], columns["sd"])
    checked = _of_draws(values, moments) if weights is None else of_rule(values, weights, moments)
    columns |= checked._asdict()
    return {name: np.where(is_undefined, np.nan, own) for name, own in columns.items()}


class Moments(NamedTuple):
    mean: FloatArray
    sd: FloatArray

    def without(self, mean: BoolArray, sd: BoolArray) -> "Moments":
        """NaN where they are marked."""
        return Moments(np.where(mean, np.nan, self.mean), np.where(mean | sd, np.nan, self.sd))


def _are_probabilities(values: FloatArray) -> BoolArray:
    """However skewed those are, they have all their moments."""
    return np.asarray((values.min(0) >= 0) & (values.max(0) <= 1))


def _of_draws(values: FloatArray, moments: Moments) -> Moments:
    furthest = np.maximum(values.max(0) - moments.mean, moments.mean - values.min(0))
    is_doubtful = ~(furthest <= FAR * moments.sd) & ~_are_probabilities(values)
    is_unsettled = np.zeros((2, values.shape[1]), bool)
    for j in np.flatnonzero(is_doubtful):
        is_unsettled[:, j] = _unsettled(values[:, j])
    return moments.without(*is_unsettled)


def _unsettled(draws: FloatArray) -> tuple[bool, bool]:
    """Whether the mean, and whether the sd, of one quantity depends on its furthest draws."""
    if not np.isfinite(draws).all():
        return True, True
    distances = abs(draws - np.median(draws))
    distinct = np.unique(distances)
    if len(distinct) < LEAST_DISTINCT:
        return False, False
    largest = distinct[-tail_size(len(distinct)) - 1 :]
    k = fit_tail((largest[1:] - largest[0]) / largest[-1]).k
    relative = distances / largest[-1]
    return (
        bool(k > MOST_PARETO_K or 1 / relative.sum() > MOST_SHARE[1]),
        bool(k > MOST_K_FOR_SD or 1 / (relative**2).sum() > MOST_SHARE[2]),
    )


def of_rule(values: FloatArray, weights: FloatArray, moments: Moments) -> Moments:
    """The moments that the rule of `normal_scores` gave, with inf or NaN for those it cannot give.

    A moment is infinite if a tail is a power that is too heavy for it. Otherwise it is NaN if it
    comes from the rule's ends, or from a pole between them.
    """
    per_score = len(values) // (2 * REACH)
    deviations = values - values[len(values) // 2]
    is_unsettled = []
    for order in (1, 2):
        terms = weights[:, None] * abs(deviations) ** order
        total = terms.sum(0)
        at_ends = terms[:per_score].sum(0) + terms[-per_score:].sum(0)
        most = max(MOST_SHARE[order], 2 * weights.max())
        is_settled = (at_ends <= MOST_END_SHARE * total) & (terms.max(0) <= most * total)
        is_unsettled.append(~(is_settled & np.isfinite(total)) & ~_are_probabilities(values))
    mean, sd = moments.without(*is_unsettled)

    infinite_part = np.zeros(values.shape[1])
    for towards_end in (deviations[::-1], deviations):
        outermost = towards_end[[-2 * per_score - 1, -per_score - 1, -1]]
        k = _power_of_tail(outermost) * (1 + SAME_POWER)
        infinite_part = infinite_part + np.where(k >= 1, np.sign(outermost[-1]) * np.inf, 0)
        sd = np.where(k >= 1 / 2, np.inf, sd)
    return Moments(np.where(infinite_part == 0, mean, infinite_part), sd)


def _power_of_tail(outermost: FloatArray) -> FloatArray:
    """The k for which values at the last three whole scores go as (the mass beyond)^-k, or NaN."""
    log_beyond = special.log_ndtr(-np.arange(REACH - 2, REACH + 1))
    nearer, further = -np.diff(np.log(abs(outermost)), axis=0) / np.diff(log_beyond)[:, None]
    return np.where(abs(further - nearer) <= SAME_POWER * further, further, np.nan)
