"""Which group is best, and by how much each differs from a baseline."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from bayesfit._comparison.lines import Line, integrate
from bayesfit._comparison.quantity import Quantity, is_mean_log
from bayesfit._distributions.base import ArrayDistribution
from bayesfit._distributions.beta import Beta
from bayesfit._distributions.gamma import Gamma
from bayesfit._errors import ModelError, listing, show
from bayesfit._fit.fit import Fit
from bayesfit._numeric import Array, quietly, tanh_sinh

SURELY_POSITIVE = 1e-4
"""The most mass at or below zero that a baseline may have, for a relative change to be given."""
HALF_THE_DIGITS = 1e-5
"""Between a tanh-sinh rule and one of half its nodes, which has about half its digits."""


@quietly
def rank_groups(fit: Fit, best: str = "high", *, parameter: Hashable | None = None) -> pd.DataFrame:
    """For each group, the probability that it is the best, and the expected loss of choosing it.

    The loss is the distance to the best group's value. `best` is "high" or "low". `parameter`
    is needed if the fit has several, unless it is a mean. Rows are in the fit's order.

    A `LogNormal` fit is ranked by the median of y, exp(mean), and its loss is in the units of y.

    Examples
    --------
    >>> import bayesfit as bf
    >>> test = bf.fit(bf.likelihoods.Binomial(), bf.priors.Beta(1, 1), [3, 7], trials=20,
    ...               by=["A", "B"])
    >>> rank_groups(test).round(4)
           prob_best  expected_loss
    group
    A         0.0795         0.1866
    B         0.9205         0.0048
    """
    if best not in ("high", "low"):
        raise ModelError(f"best must be 'high' or 'low', not {show(best)}.")
    quantity = Quantity.of(fit, parameter)
    if quantity.draws is not None:
        values = np.exp(quantity.draws) if quantity.is_log else quantity.draws
        values = values if best == "high" else -values
        regret = values.max(1, keepdims=True) - values
        chance, loss = (regret == 0).mean(0), regret.mean(0)
    else:
        line = Line(quantity.parameter)

        def integrand(u: Array) -> Array:
            cdf, sf, density, stretch = line.at(u)
            if quantity.is_log:
                stretch = np.exp(u)[:, None] if quantity.has_mean else 0.0
            beaten, beats = (cdf, sf) if best == "high" else (sf, cdf)
            others = _sum_of_others(np.where(beats < 0.5, np.log1p(-beats), np.log(beaten)))
            return np.hstack([density * np.exp(others), -beaten * np.expm1(others) * stretch])

        chance, loss = integrate(integrand, line.edges(), 2 * len(quantity.groups)).reshape(2, -1)
    if not np.isfinite(quantity.distribution.mean()).all():
        loss = np.inf
    return quantity.table({"prob_best": np.minimum(chance, 1), "expected_loss": loss})


def _sum_of_others(logs: Array) -> Array:
    """From both sides, since the total less a group's own term would cancel."""
    sums = np.zeros(logs.shape)
    sums[:, 1:] += np.cumsum(logs[:, :-1], axis=1)
    sums[:, :-1] += np.cumsum(logs[:, :0:-1], axis=1)[:, ::-1]
    return sums


@quietly
def contrast(
    fit: Fit, baseline: Hashable, kind: str = "difference", *, level: float = 0.95,
    parameter: Hashable | None = None,
) -> pd.DataFrame:  # fmt: skip
    """Each other group against the baseline: `mean`, `lower`, `upper` and `prob_greater`.

    `kind` is "difference", or "relative" for group / baseline - 1. The interval is equal-tailed.

    A `LogNormal` fit is compared by the median of y, exp(mean), so a difference is in the units of
    y and a relative change has none. If its variance is unknown, the contrast usually has no finite
    `mean`, and the table has its `median` too.

    Examples
    --------
    >>> import bayesfit as bf
    >>> test = bf.fit(bf.likelihoods.Binomial(), bf.priors.Beta(1, 1), [3, 7], trials=20,
    ...               by=["A", "B"])
    >>> contrast(test, baseline="A").round(3)
            mean  lower  upper  prob_greater
    group
    B      0.182 -0.073  0.431         0.921
    """
    if kind not in ("difference", "relative"):
        raise ModelError(f"kind must be 'difference' or 'relative', not {show(kind)}.")
    if not 0 < level < 1:
        raise ModelError(f"level must lie between 0 and 1, such as 0.95, not {show(level)}.")
    relative = kind == "relative"
    quantity = Quantity.of(fit, parameter)
    if relative and is_mean_log(fit, parameter):
        raise ModelError(
            "A ratio of mean logs changes with the units of y. Leave parameter= out, to compare "
            "the medians of y."
        )
    labels = quantity.groups.tolist()
    if baseline not in labels:
        raise ModelError(
            f"The baseline {show(baseline)} is not a group. Choose from {listing(labels)}."
        )
    own = labels.index(baseline)
    others = np.delete(np.arange(len(labels)), own)
    if (
        relative
        and quantity.distribution.rows([own]).cdf(np.zeros((1, 1))).item() > SURELY_POSITIVE
    ):
        raise ModelError(
            f"The baseline {show(baseline)} may be zero or below, so a relative change means "
            "nothing. Use kind='difference'."
        )
    levels = {"lower": (1 - level) / 2, "upper": (1 + level) / 2}
    if not quantity.has_mean:
        levels["median"] = 0.5
    method = _by_quadrature if quantity.draws is None else _by_draws
    mean, quantiles, greater = method(quantity, own, others, relative, list(levels.values()))
    if not quantity.has_mean:  # a difference of two infinite means has none at all
        mean = np.full(len(others), np.inf if relative else np.nan)
    columns = {"mean": mean, **dict(zip(levels, quantiles)), "prob_greater": greater}
    return quantity.table(columns, others)


def _by_draws(
    quantity: Quantity, own: int, others: Array, relative: bool, levels: list[float]
) -> tuple[Array, Array, Array]:
    """The contrasts' means, their quantiles, and the probability that each is above zero."""
    assert quantity.draws is not None
    draws = np.exp(quantity.draws) if quantity.is_log else quantity.draws
    first, second = draws[:, others], draws[:, [own]]
    values = first / second - 1 if relative else first - second
    return values.mean(0), np.quantile(values, levels, axis=0), (first > second).mean(0)


def _by_quadrature(
    quantity: Quantity, own: int, others: Array, relative: bool, levels: list[float]
) -> tuple[Array, Array, Array]:
    line = Line(quantity.parameter)

    def integrand(u: Array) -> Array:
        cdf, _, density, _ = line.at(u)
        return density[:, others] * cdf[:, [own]]

    greater = np.minimum(integrate(integrand, line.edges(), len(others)), 1)
    if relative and quantity.is_log:  # a ratio of medians is e to the difference of the mean logs
        base, rest = quantity.parameter.rows([own]), quantity.parameter.rows(others)
        mean = np.expm1(rest.log_mgf(1) + base.log_mgf(-1))[:, 0] if quantity.has_mean else np.inf
        return mean, np.expm1([_quantile(rest, base, q, False) for q in levels]), greater
    base, rest = quantity.distribution.rows([own]), quantity.distribution.rows(others)
    mean = rest.mean() * _mean_inverse(base) - 1 if relative else rest.mean() - base.mean()
    return mean[:, 0], [_quantile(rest, base, q, relative) for q in levels], greater


def _mean_inverse(distribution: ArrayDistribution) -> Array:
    """E[1 / x]. A distribution that reaches zero has none, so its far tail there is left out."""
    if isinstance(distribution, Beta | Gamma):
        return (
            distribution.a + distribution.b - 1
            if isinstance(distribution, Beta)
            else distribution.rate
        ) / np.maximum(distribution.a - 1, 0)
    (nodes, weights), cut = tanh_sinh(), 10 * distribution.cdf(np.zeros((1, 1)))
    return np.tensordot(weights, 1 / distribution.quantile(cut + (1 - cut) * nodes), 1)


def _below(inner: ArrayDistribution, outer: ArrayDistribution, slope: Array, shift: Array) -> Array:
    """P(inner <= slope * outer + shift), as an average over the outer distribution's quantiles."""
    # Leave out where the inner cdf is 0 or 1, since its kinks there would spoil the rule.
    ends = [(end - shift) / slope for end in inner.support()]
    low, high = (outer.cdf(end) for end in (np.minimum(*ends), np.maximum(*ends)))
    for per_unit in (8, 32, 128):  # the finer rules are for tails as heavy as a t's of three rows
        nodes, weights = tanh_sinh(per_unit)
        levels = nodes if (low == 0).all() and (high == 1).all() else low + (high - low) * nodes
        heights = inner.cdf(slope * outer.quantile(levels) + shift)
        average = np.tensordot(weights, heights, 1)
        coarser = np.tensordot(2 * weights[::2], heights[::2], 1)
        if not (abs(average - coarser) > HALF_THE_DIGITS).any():
            break
    return (high - low) * average + (1 - high)


def _quantile(
    groups: ArrayDistribution, base: ArrayDistribution, q: float, relative: bool
) -> Array:
    """Of group - base, or of group / base - 1."""
    from scipy.optimize.elementwise import find_root

    def at(distribution: ArrayDistribution, *levels: float) -> Array:
        return distribution.quantile(np.array(levels)[:, None, None])[..., 0]

    # Both beyond their own quantiles at once has a known probability, which brackets the answer.
    reach = [1 - np.sqrt(1 - q), np.sqrt(q), 0.25, 0.75]
    own, other = at(groups, *reach), at(base, *(1 - np.array(reach)))
    if relative:
        other = np.maximum(other, 1e-300)
        corners = np.clip(own[:2, None] / other[None, :2], -1e300, 1e300).reshape(4, -1)
        bracket = corners.min(0), corners.max(0)
    else:
        bracket = own[0] - other[0], own[1] - other[1]

    def excess(value: Array, index: Array) -> Array:
        slope, shift = (value, 0 * value) if relative else (1 + 0 * value, value)
        index = index.astype(np.intp)
        # Average over the narrower of the two, so that the other's cdf is smooth across it.
        narrow = (own[3] - own[2])[index] < abs(slope) * (other[2] - other[3])
        below = np.empty(value.shape)
        for flipped in np.unique(narrow):
            rows = narrow == flipped
            distribution, s, d = groups.rows(index[rows]), slope[rows, None], shift[rows, None]
            share = (
                _below(base, distribution, 1 / s, -d / s)
                if flipped
                else _below(distribution, base, s, d)
            )
            below[rows] = np.where(flipped & (s > 0), 1 - share, share)[:, 0]
        return below - q

    found = find_root(
        excess, bracket, args=(np.arange(groups.shape[0]),), tolerances={"fatol": 1e-11}
    )
    # A bracket fails only where one side has no spread to speak of, and then its end is the answer.
    nearer = np.where(abs(found.f_bracket[0]) < abs(found.f_bracket[1]), *found.bracket)
    return np.where(found.success, found.x, nearer) - relative
