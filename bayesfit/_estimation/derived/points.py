"""A quantity's posterior, from its values at joint draws or at the nodes of a quadrature rule.

Any finite set of points has a mean and an sd, though a ratio or an exponential may have none. So
each is checked against the furthest points, and is NaN if those decide it.
"""

from dataclasses import dataclass

import numpy as np

from bayesfit._distributions.base import ArrayDistribution
from bayesfit._distributions.draws import Draws
from bayesfit._estimation.derived.columns import Columns, Wanted
from bayesfit._numeric import BoolArray, FloatArray, IntArray
from bayesfit._sampling.pareto import MOST_PARETO_K, fit_tail, tail_size
from bayesfit._sampling.scores_rule import ScoresRule

MOST_DRAWS = 20_000
"""They leave an error of 0.7% of an sd in a mean, and of 2% in the end of a 95% interval."""
LEAST_DRAWS = 2000
"""However many quantities there are."""
DRAW_CELLS = 2e7
"""Draws times quantities, beyond which there are fewer draws."""
CELLS_AT_ONCE = 2**21
"""Of those, how many are worked on together: 16 MB."""

RULE = ScoresRule(per_score=400)
"""For one parameter. The probability of an event is then right to 0.0005."""
MOST_GROUPS_BY_RULE = 50
"""A quantile costs as much as a hundred draws."""

NEGLIGIBLE_MASS = 1e-4
"""Where a function has no value on less than this, as draws would not show, that is left out."""
FAR = 6.0
"""In sds. Draws that are all nearer to their mean have no heavy tail."""
MOST_K_FOR_SD = 0.45
"""An sd is infinite at a shape of 0.5, and a fitted shape is uncertain by about 0.05."""
MOST_SHARE_OF_MEAN = 0.05
MOST_SHARE_OF_VARIANCE = 0.2
"""If one point makes up more of either, another set of points would give another value."""
LEAST_DISTINCT = 500
"""Draws with fewer distinct values are those of an event or a count, and have no tail to fit."""


@dataclass(frozen=True, eq=False)
class Points:
    """Values of the parameters, as (points, groups, parameters), that stand for their posterior."""

    theta: FloatArray
    rule: ScoresRule | None = None
    """That whose nodes they are, unless they are draws."""

    @classmethod
    def drawn(cls, posterior: ArrayDistribution, seed: int, quantities: int = 0) -> "Points":
        groups, size = posterior.shape
        count = number_of_draws(max(groups * size, quantities))
        return cls(posterior.sample(np.random.default_rng(seed), count))

    @classmethod
    def by_rule(cls, posterior: ArrayDistribution, used: IntArray) -> "Points | None":
        """Quantiles of the one parameter that is `used`, if they are known and quickly found."""
        groups, size = posterior.shape
        if len(used) != 1 or groups > MOST_GROUPS_BY_RULE:
            return None
        if posterior.as_independent_rows() is not posterior:  # they are then dear mixtures
            return None
        marginal = posterior.columns(used)
        if any(marginal.rows([g]).is_sampled for g in range(groups)):
            return None
        theta = np.full((len(RULE.levels), groups, size), np.nan)
        theta[..., used] = marginal.quantile(RULE.levels[:, None, None])
        return cls(theta, RULE)


def number_of_draws(cells: int) -> int:
    return int(np.clip(DRAW_CELLS / max(cells, 1), LEAST_DRAWS, MOST_DRAWS))


def columns_of(values: FloatArray, rule: ScoresRule | None, wanted: Wanted) -> Columns:
    """Of the quantities that are the columns of `values`, which has a row for each point."""
    weights = None if rule is None else rule.weights
    mass = np.full(len(values), 1 / len(values)) if weights is None else weights
    is_missing = np.isnan(values)
    is_undefined = np.zeros(values.shape[1], bool)
    if is_missing.any():
        is_undefined = mass @ is_missing > NEGLIGIBLE_MASS
        likeliest = (mass[:, None] * ~is_missing).argmax(0)
        values = np.where(is_missing, np.take_along_axis(values, likeliest[None], 0), values)

    light_tails = np.full((2, values.shape[1]), np.inf)
    found = wanted.columns_of(Draws(values[None], light_tails, weights))
    columns = {name: own[0] for name, own in found.items()}
    columns["mean"], columns["sd"] = _checked(values, rule, columns["mean"], columns["sd"])
    return {name: np.where(is_undefined, np.nan, own) for name, own in columns.items()}


def _checked(
    values: FloatArray, rule: ScoresRule | None, mean: FloatArray, sd: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """A probability has all its moments, however skewed it is."""
    least, most = values.min(0), values.max(0)
    is_unbounded = ~((least >= 0) & (most <= 1))
    if rule is None:
        is_far = ~(np.maximum(most - mean, mean - least) <= FAR * sd)
        lacks_mean, lacks_sd = _unsettled_among(values, is_unbounded & is_far)
    else:
        lacks_mean = is_unbounded & rule.is_unsettled(values, 1, MOST_SHARE_OF_MEAN)
        lacks_sd = is_unbounded & rule.is_unsettled(values, 2, MOST_SHARE_OF_VARIANCE)
    mean = np.where(lacks_mean, np.nan, mean)
    sd = np.where(lacks_mean | lacks_sd, np.nan, sd)
    return (mean, sd) if rule is None else rule.with_infinite_moments(values, mean, sd)


def _unsettled_among(draws: FloatArray, is_doubtful: BoolArray) -> BoolArray:
    """Marks the columns whose mean, and then those whose sd, depends on the furthest draws."""
    is_unsettled = np.zeros((2, draws.shape[1]), bool)
    for j in np.flatnonzero(is_doubtful):
        is_unsettled[:, j] = _unsettled(draws[:, j])
    return is_unsettled


def _unsettled(draws: FloatArray) -> tuple[bool, bool]:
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
        bool(k > MOST_PARETO_K or 1 / relative.sum() > MOST_SHARE_OF_MEAN),
        bool(k > MOST_K_FOR_SD or 1 / (relative**2).sum() > MOST_SHARE_OF_VARIANCE),
    )
