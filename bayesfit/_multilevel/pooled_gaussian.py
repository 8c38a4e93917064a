"""Gaussian populations of the groups' means or slopes.

Such a population is a mixed model. Its coefficients are the population's means, its sds the
spreads, and each of the fit's own parameters is a linear combination of those and of the effects.
"""

from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np

from bayesfit._errors import DataError, ModelError
from bayesfit._functions.base import LikelihoodFunction, regression_parameters
from bayesfit._functions.gaussian import Mean, MeanVariance
from bayesfit._functions.generalised import Generalised
from bayesfit._functions.linear import Linear
from bayesfit._multilevel.building import column_sds, require_noise, rows_of
from bayesfit._multilevel.columns import Columns
from bayesfit._multilevel.combinations import Combinations, Noise
from bayesfit._multilevel.factors import Block, Factor, Factors
from bayesfit._multilevel.gaussian import LinearMixed
from bayesfit._multilevel.pooled import Pooling, require_groups
from bayesfit._multilevel.populations import SPREAD
from bayesfit._numeric import FloatArray, norm
from bayesfit.parameters._parameter import ParameterVector
from bayesfit.priors import Hierarchical

MOST_SPREADS = 3
"""By default more slopes than this share one spread. With the noise, these just fit in a table."""
MOST_SLOPES = 60
"""With by=. Each step factorises a dense matrix of them for each group."""
MOST_WORK = 1e7
"""Groups times the cube of the slopes, if those share a spread. It takes up to half a minute."""
MOST_SLOPES_APART = 8
MOST_WORK_APART = 1e4
"""The same limits if a prior for the spread asks for one each, which takes a lattice rule."""
SHARED_SPREAD = "spread[standardized]"
"""That of each slope times its column's sd."""
NO_CORRELATIONS = np.zeros(0, np.intp)


def _labels(kind: str, terms: Sequence[Hashable]) -> tuple[str, ...]:
    return (kind,) if len(terms) == 1 else tuple(f"{kind}[{term}]" for term in terms)


def _spread_labels(prior: Hierarchical, terms: Sequence[Hashable]) -> tuple[str, ...]:
    if "spread" in prior.known:
        return ("spread",)
    is_shared = len(terms) > MOST_SPREADS and prior.spread is None
    return (SHARED_SPREAD,) if is_shared else _labels("spread", terms)


def _parameters(
    function: LikelihoodFunction, prior: Hierarchical, terms: Sequence[Hashable]
) -> ParameterVector:
    means = () if "mean" in prior.known else _labels("mean", terms)
    spreads = [replace(SPREAD, name=name) for name in _spread_labels(prior, terms)]
    return regression_parameters(means, (), [*spreads, *function.parameters.declared[1:]])


def linear_mixed(
    function: Linear,
    prior: Hierarchical,
    columns: Columns,
    factor: Factor,
    units: FloatArray,
    n_flat: int,
    log_flat: float,
) -> LinearMixed:
    """The model y = X (mean + b) + noise for the `columns` [X y].

    `n_flat` flat intercepts have been integrated out, which leaves `log_flat` in the likelihood.
    """
    count = len(factor.terms)
    known = prior.known
    n_spreads = len(_spread_labels(prior, factor.terms))
    sds = np.arange(count) % n_spreads
    X, y = columns[:-1], columns[-1:]
    if "mean" in known:
        less_mean = np.append(np.full(count, -known["mean"]), 1)[:, None]
        y = Columns(columns.ones, columns.centred @ less_mean, columns.shift @ less_mean)
        X = columns[:0]
    return LinearMixed(
        parameters=_parameters(function, prior, factor.terms),
        groups=None,
        n=function.n.sum(keepdims=True) - n_flat,
        statistics=None,
        X=X,
        factors=Factors([factor]),
        blocks=[Block(0, slice(j, j + 1), sds[[j]], NO_CORRELATIONS) for j in range(count)],
        sd_units=units[:n_spreads],
        known_sds={0: known["spread"]} if "spread" in known else {},
        y=y,
        sd=function.sd,
        log_constant=float(np.sum(function.log_jacobian)) + log_flat,
    )


def gaussian_pooling(
    mixed: LinearMixed, prior: Hierarchical, terms: Sequence[Hashable], members: Combinations
) -> Pooling:
    """`members` has a column of X for each mean, which becomes an offset if that is known."""
    if "mean" in prior.known:
        offset = members.offset + prior.known["mean"] * members.X.sum(1)
        members = replace(members, offset=offset, X=members.X[:, :0])
    return Pooling(mixed, (*_labels("mean", terms), *_spread_labels(prior, terms)), members)


def of_means(function: Mean | MeanVariance, prior: Hierarchical) -> Pooling:
    require_groups(function.n)
    regression = function.regression()
    if regression.sd is None and function.n.max() <= 1:
        raise DataError(
            "Each group has one row, so the population's spread cannot be told from the noise. "
            "Give each row's standard error with se=, or the likelihood sd=."
        )
    return _across_groups(regression, prior)


def require_slopes(function: Linear | Generalised) -> None:
    if function.intercepts.all():
        raise ModelError(
            "The model has only an intercept, which stays flat under Hierarchical. To pool the "
            "groups' intercepts, use a formula such as 'y ~ 1 + (1 | group)'."
        )


def of_slopes(function: Linear, prior: Hierarchical) -> Pooling:
    require_groups(function.n)
    count = len(function.coefficients) - function.intercept
    most_slopes, most_work = MOST_SLOPES, MOST_WORK
    mend = "Use fewer columns, or a fixed prior."
    if "spread" in prior.hyperpriors:
        most_slopes, most_work = MOST_SLOPES_APART, MOST_WORK_APART
        mend = "Leave spread= out, so that the slopes share one standardized spread."
    if count > MOST_SPREADS and (count > most_slopes or len(function.n) * count**3 > most_work):
        raise DataError(
            f"With by=, {prior!r} pools up to {most_slopes} slopes, and groups times the cube of "
            f"the slopes may be {most_work:,.0f} at most. Here are {count:,} slopes in "
            f"{len(function.n):,} groups. {mend}"
        )
    return _across_groups(function, prior)


def _across_groups(function: Linear, prior: Hierarchical) -> Pooling:
    """Each slope has its own population. A group's intercept is flat, so its rows are centred."""
    statistics = function.factor
    has_intercept = function.intercept
    columns, codes = rows_of(statistics, with_means=not has_intercept)
    terms = function.coefficients[has_intercept:]
    root = columns[:-1].root() / np.sqrt(function.n.sum())
    sizes = norm(root[:, 1:], axis=0)
    if not sizes.all():
        raise DataError(
            f"{terms[int(sizes.argmin())]!r} varies within no group, so its slopes have no "
            "population to learn. Leave it out, or use a formula with group terms."
        )
    basis = np.diag(1 / sizes)
    Z = columns[1:-1].times(basis)
    units = sizes if has_intercept else column_sds(root)
    divisors = units if _spread_labels(prior, terms) == (SHARED_SPREAD,) else None
    factor = Factor("by", function.groups, terms, codes, Z, basis, function.n)
    if divisors is not None:  # the effects are then those of the columns over their sds
        basis = np.diag(1 / divisors)
        factor = replace(factor, Z=columns[1:-1].times(basis), basis=np.eye(len(terms)))
        units = np.ones(1)
    weights = statistics.n[statistics.n > 0]
    n_flat = len(weights) if has_intercept else 0
    log_flat = -np.log(weights).sum() / 2 if has_intercept else 0.0
    mixed = linear_mixed(function, prior, columns[1:], factor, units, n_flat, log_flat)
    require_noise(mixed)

    n_groups, count = factor.shape
    by_group = np.tile(np.eye(count), (n_groups, 1, 1))
    offset = np.zeros((n_groups, count + has_intercept))
    errors = np.zeros(offset.shape)
    unseen = []
    if has_intercept:  # it is the mean of y less the slopes' part, give or take that mean's error
        by_group = np.concatenate([-statistics.mean[:, None, :-1], by_group], axis=1)
        offset[:, 0] = np.where(statistics.n > 0, statistics.mean[:, -1], np.nan)
        errors[:, 0] = np.where(statistics.n > 0, statistics.n**-0.5, 0)
        unseen.append(Noise(errors.ravel()))
    X = by_group.reshape(-1, count)
    levels = np.repeat(np.arange(n_groups), offset.shape[1])
    members = Combinations(offset.ravel(), X, mixed.factors.matrix([levels], [X @ basis]), unseen)
    pooling = gaussian_pooling(mixed, prior, terms, members)
    return replace(pooling, errors=errors[:, 0], divisors=divisors)
