"""Which group is best, and by how much each differs from a baseline.

Under a fixed prior the groups' posteriors are independent, so each answer is an integral in one
dimension over their cdfs. If the posterior was sampled, or if the groups depend on each other
through a population that is learnt, it is an average over joint draws.
"""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayesfit._comparison.integration import integrate
from bayesfit._comparison.lines import line_for
from bayesfit._comparison.quantiles import difference_quantile, ratio_quantile
from bayesfit._comparison.quantity import Quantity
from bayesfit._comparison.ranking import rank_by_quadrature
from bayesfit._errors import ModelError, listing, show
from bayesfit._fit.fit import Fit
from bayesfit._numeric import FloatArray, IntArray, quietly

SURELY_POSITIVE = 1e-4
"""The most mass at or below zero that a baseline may have, for a relative change to be given."""


@quietly
def rank_groups(fit: Fit, best: str = "high", *, parameter: Hashable | None = None) -> pd.DataFrame:
    """For each group, the probability that it is the best, and the expected loss of choosing it.

    A `LogNormal` fit is ranked by the median of y, exp(mean), and its loss is in the units of y. So
    is a negative binomial, Gamma, log-normal or Weibull regression without X, by exp(intercept).

    Parameters
    ----------
    fit
        A fit with two or more groups of `by=`.
    best
        Whether "high" or "low" values are better.
    parameter
        Which to compare. It is needed if the fit has several, unless the first is a mean, or the
        intercept of a family without X.

    Returns
    -------
    pandas.DataFrame
        `prob_best` and `expected_loss` by group, in the fit's order. The loss is the distance to
        the best group's value.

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
    high_is_best = best == "high"
    quantity = Quantity.of(fit, parameter)
    if quantity.draws is None:
        prob_best, loss = rank_by_quadrature(quantity, high_is_best)
    else:
        prob_best, loss = _rank_by_draws(quantity.draws, high_is_best)
    if not np.isfinite(quantity.distribution.mean()).all():
        loss = np.full(len(loss), np.inf)
    return quantity.table({"prob_best": np.minimum(prob_best, 1), "expected_loss": loss})


def _rank_by_draws(draws: FloatArray, high_is_best: bool) -> tuple[FloatArray, FloatArray]:
    merit = draws if high_is_best else -draws
    loss = merit.max(axis=1, keepdims=True) - merit
    is_best = loss == 0  # under complete pooling the groups tie, and share that probability
    return (is_best / is_best.sum(axis=1, keepdims=True)).mean(axis=0), loss.mean(axis=0)


@quietly
def contrast(
    fit: Fit,
    baseline: Hashable,
    kind: str = "difference",
    *,
    level: float = 0.95,
    parameter: Hashable | None = None,
) -> pd.DataFrame:
    """The posterior of each other group's difference from a baseline group.

    A `LogNormal` fit is compared by the median of y, exp(mean), so a difference is in the units of
    y and a relative change has none. If its variance is unknown, the contrast usually has no finite
    `mean`, and the table has its `median` too. A negative binomial, Gamma, log-normal or Weibull
    regression without X is compared by exp(intercept) in the same way.

    Parameters
    ----------
    fit
        A fit with two or more groups of `by=`.
    baseline
        The label of the group that the others are set against.
    kind
        "difference" for group - baseline, or "relative" for group / baseline - 1.
    level
        The probability inside the interval, which is equal-tailed.
    parameter
        Which to compare. It is needed if the fit has several, unless the first is a mean, or the
        intercept of a family without X.

    Returns
    -------
    pandas.DataFrame
        By group: the contrast's `mean`, its interval from `lower` to `upper`, and `prob_greater`,
        the probability that the group exceeds the baseline.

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
    is_relative = kind == "relative"
    quantity = Quantity.of(fit, parameter)
    base = _position_of_baseline(quantity, baseline, is_relative)
    others = np.delete(np.arange(len(quantity.groups)), base)

    levels = {"lower": (1 - level) / 2, "upper": (1 + level) / 2}
    if not quantity.has_mean:
        levels["median"] = 0.5
    method = _contrast_by_quadrature if quantity.draws is None else _contrast_by_draws
    mean, quantiles, prob_greater = method(quantity, base, others, is_relative, [*levels.values()])
    if not quantity.has_mean:  # the difference of two infinite means is undefined
        mean = np.full(len(others), np.inf if is_relative else np.nan)
    columns = {"mean": mean, **dict(zip(levels, quantiles)), "prob_greater": prob_greater}
    return quantity.table(columns, others)


def _position_of_baseline(quantity: Quantity, baseline: Hashable, is_relative: bool) -> int:
    """The baseline must be a group, and for a relative change one that can be divided by."""
    if is_relative and quantity.is_log and not quantity.typical:
        raise ModelError(
            "A ratio of mean logs changes with the units of y. Leave parameter= out, to compare "
            "the groups in the units of y."
        )
    labels = quantity.groups.tolist()
    if baseline not in labels:
        raise ModelError(
            f"The baseline {show(baseline)} is not a group. Choose from {listing(labels)}."
        )
    position: int = labels.index(baseline)
    if is_relative:
        mass_below_zero = quantity.distribution.rows([position]).cdf(np.zeros((1, 1))).item()
        if mass_below_zero > SURELY_POSITIVE:
            raise ModelError(
                f"The baseline {show(baseline)} may be zero or below, so a relative change means "
                "nothing. Use kind='difference'."
            )
    return position


class _Contrasts(NamedTuple):
    """Each has a last axis for the groups other than the baseline."""

    mean: FloatArray
    quantiles: FloatArray
    prob_greater: FloatArray


def _contrast_by_draws(
    quantity: Quantity, base: int, others: IntArray, is_relative: bool, levels: Sequence[float]
) -> _Contrasts:
    assert quantity.draws is not None
    x = quantity.draws[:, others]
    y = quantity.draws[:, [base]]
    values = x / y - 1 if is_relative else x - y
    quantiles = np.quantile(values, levels, axis=0)
    return _Contrasts(values.mean(axis=0), quantiles, (x > y).mean(axis=0))


def _contrast_by_quadrature(
    quantity: Quantity, base: int, others: IntArray, is_relative: bool, levels: Sequence[float]
) -> _Contrasts:
    prob_greater = _prob_greater(quantity, base, others)
    if is_relative and quantity.typical:
        # A ratio of medians is e to the difference of the mean logs.
        log_x = quantity.parameter.rows(others)
        log_y = quantity.parameter.rows([base])
        mean = np.full(log_x.shape, np.inf)
        if quantity.has_mean:
            mean = np.expm1(log_x.log_mgf(1) + log_y.log_mgf(-1))
        quantiles = np.expm1([difference_quantile(log_x, log_y, q) for q in levels])
        return _Contrasts(mean[:, 0], quantiles, prob_greater)

    x = quantity.distribution.rows(others)
    y = quantity.distribution.rows([base])
    if is_relative:
        mean = x.mean() * line_for(y).mean_inverse() - 1
        quantiles = np.array([ratio_quantile(x, y, q) - 1 for q in levels])
    else:
        mean = x.mean() - y.mean()
        quantiles = np.array([difference_quantile(x, y, q) for q in levels])
    return _Contrasts(mean[:, 0], quantiles, prob_greater)


def _prob_greater(quantity: Quantity, base: int, others: IntArray) -> FloatArray:
    """The integral of each other group's density times the baseline's cdf."""
    line = line_for(quantity.parameter)

    def integrand(u: FloatArray) -> FloatArray:
        heights = line.at(u)
        return heights.density[:, others] * heights.cdf[:, [base]]

    return np.minimum(integrate(integrand, line.edges(), len(others)), 1)
