"""Which group is best, and by how much each differs from a baseline."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from bayesfit._comparison.lines import Line, integrate
from bayesfit._distributions.beta import Beta
from bayesfit._distributions.gamma import Gamma
from bayesfit._distributions.law import Law
from bayesfit._errors import ModelError, listing, show
from bayesfit._fit.checks import check_kind
from bayesfit._fit.fit import Fit
from bayesfit._numeric import Array, quietly, tanh_sinh

MOST_GROUPS = 50_000


def _column(fit: Fit, parameter: Hashable | None) -> tuple[Law, pd.Index, Array | None]:
    """One parameter's law by group, the groups, and draws (draws, groups) if it was sampled."""
    check_kind(fit, Fit, "first argument", "bayesfit.fit(..., by=...)")
    groups, names = fit._data.groups, fit._analysis.kernel.names
    if groups is None or not 2 <= len(groups) <= MOST_GROUPS:
        raise ModelError(
            f"Comparing groups needs from 2 to {MOST_GROUPS:,} of them, named with by=. "
            f"This fit has {1 if groups is None else len(groups):,}."
        )
    if parameter is None and len(names) > 1 and names[0] != "mean":
        raise ModelError(f"Say which to compare with parameter=, one of {listing(names)}.")
    law = fit.posterior.marginal(names[0] if parameter is None else parameter)._law
    if (lacking := np.isnan(law.cdf(np.full((1, 1), 0.5)))[:, 0] | (law.sd()[:, 0] == 0)).any():
        raise ModelError(
            f"{listing(groups[lacking])} has no posterior spread to compare. Use a proper prior "
            "with an sd above 0."
        )
    sampled = fit.diagnostics.posterior.ess is not None
    return law, groups, law.sample(np.random.default_rng(0), 40_000)[..., 0] if sampled else None


@quietly
def rank_groups(fit: Fit, best: str = "high", *, parameter: Hashable | None = None) -> pd.DataFrame:
    """For each group, the probability that it is the best, and the expected loss of choosing it.

    The loss is the distance to the best group's value. `best` is "high" or "low". `parameter`
    is needed if the fit has several, unless it is a mean. Rows are in the fit's order.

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
    law, groups, draws = _column(fit, parameter)
    if draws is not None:
        draws = draws if best == "high" else -draws
        regret = draws.max(1, keepdims=True) - draws
        chance, loss = (regret == 0).mean(0), regret.mean(0)
    else:
        line = Line(law)

        def integrand(u: Array) -> Array:
            cdf, sf, density, stretch = line.at(u)
            beaten, beats = (cdf, sf) if best == "high" else (sf, cdf)
            others = _sum_of_others(np.where(beats < 0.5, np.log1p(-beats), np.log(beaten)))
            return np.hstack([density * np.exp(others), -beaten * np.expm1(others) * stretch])

        chance, loss = integrate(integrand, line.edges(), 2 * len(groups)).reshape(2, -1)
        loss = loss if np.isfinite(law.mean()).all() else np.inf
    return pd.DataFrame({"prob_best": np.minimum(chance, 1), "expected_loss": loss}, groups)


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
    law, groups, draws = _column(fit, parameter)
    labels, relative = groups.tolist(), kind == "relative"
    if baseline not in labels:
        raise ModelError(
            f"The baseline {show(baseline)} is not a group. Choose from {listing(labels)}."
        )
    own = labels.index(baseline)
    others, tails = np.delete(np.arange(len(groups)), own), [(1 - level) / 2, (1 + level) / 2]
    base, rest = law.rows([own]), law.rows(others)
    if relative and base.cdf(np.zeros((1, 1))).item() > 1e-4:
        raise ModelError(
            f"The baseline {show(baseline)} may be zero or below, so a relative change means "
            "nothing. Use kind='difference'."
        )
    if draws is not None:
        first, second = draws[:, others], draws[:, [own]]
        values = first / second - 1 if relative else first - second
        columns = [values.mean(0), *np.quantile(values, tails, axis=0), (first > second).mean(0)]
    else:
        line = Line(law)

        def integrand(u: Array) -> Array:
            cdf, _, density, _ = line.at(u)
            return density[:, others] * cdf[:, [own]]

        mean = rest.mean() * _mean_inverse(base) - 1 if relative else rest.mean() - base.mean()
        ends = [_quantile(rest, base, q, relative) for q in tails]
        columns = [
            mean[:, 0],
            *ends,
            np.minimum(integrate(integrand, line.edges(), len(others)), 1),
        ]
    names = ("mean", "lower", "upper", "prob_greater")
    return pd.DataFrame(dict(zip(names, columns)), groups[others])


def _mean_inverse(law: Law) -> Array:
    """E[1 / x]. A law that reaches zero has none, so its far tail there is left out."""
    if isinstance(law, Beta | Gamma):
        return (law.a + law.b - 1 if isinstance(law, Beta) else law.rate) / np.maximum(law.a - 1, 0)
    (nodes, weights), cut = tanh_sinh(), 10 * law.cdf(np.zeros((1, 1)))
    return np.tensordot(weights, 1 / law.quantile(cut + (1 - cut) * nodes), 1)


def _below(inner: Law, outer: Law, slope: Array, shift: Array) -> Array:
    """P(inner <= slope * outer + shift), as an average over the outer law's quantiles."""
    nodes, weights = tanh_sinh()
    # Leave out where the inner cdf is 0 or 1, since its kinks there would spoil the rule.
    ends = [(end - shift) / slope for end in inner.support()]
    low, high = (outer.cdf(end) for end in (np.minimum(*ends), np.maximum(*ends)))
    levels = nodes if (low == 0).all() and (high == 1).all() else low + (high - low) * nodes
    heights = inner.cdf(slope * outer.quantile(levels) + shift)
    return (high - low) * np.tensordot(weights, heights, 1) + (1 - high)


def _quantile(groups: Law, base: Law, q: float, relative: bool) -> Array:
    """Of group - base, or of group / base - 1."""
    from scipy.optimize.elementwise import find_root

    def at(law: Law, *levels: float) -> Array:
        return law.quantile(np.array(levels)[:, None, None])[..., 0]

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
            law, s, d = groups.rows(index[rows]), slope[rows, None], shift[rows, None]
            share = _below(base, law, 1 / s, -d / s) if flipped else _below(law, base, s, d)
            below[rows] = np.where(flipped & (s > 0), 1 - share, share)[:, 0]
        return below - q

    found = find_root(
        excess, bracket, args=(np.arange(groups.shape[0]),), tolerances={"fatol": 1e-11}
    )
    # A bracket fails only where one side has no spread to speak of, and then its end is the answer.
    nearer = np.where(abs(found.f_bracket[0]) < abs(found.f_bracket[1]), *found.bracket)
    return np.where(found.success, found.x, nearer) - relative
