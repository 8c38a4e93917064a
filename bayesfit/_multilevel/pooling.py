"""What `priors.Hierarchical` makes of a likelihood: the function of its population.

A Gaussian population is a mixed model. Its coefficients are the population's means, its sds the
spreads, and each of the fit's own parameters is a linear combination of those and of the effects.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import scipy

from bayesfit import priors
from bayesfit._errors import DataError, ModelError, check_size
from bayesfit._functions.base import LikelihoodFunction, regression_parameters
from bayesfit._functions.gaussian import Mean, MeanVariance, Variance
from bayesfit._functions.generalised import Generalised
from bayesfit._functions.linear import Linear
from bayesfit._functions.rank import tolerance
from bayesfit._functions.rates import Proportion, Rate, Shares
from bayesfit._multilevel import populations
from bayesfit._multilevel.building import column_sds, require_noise, rows_of
from bayesfit._multilevel.columns import Columns
from bayesfit._multilevel.combinations import ByRows, Combinations, Noise
from bayesfit._multilevel.factors import Block, Factor, Factors
from bayesfit._multilevel.function import Spread
from bayesfit._multilevel.gaussian import LinearMixed
from bayesfit._multilevel.generalised import GeneralisedMixed
from bayesfit._multilevel.populations import SPREAD
from bayesfit._numeric import FloatArray, IntArray, norm
from bayesfit._statistics.rows import Rows
from bayesfit.parameters import SCALE, SIMPLEX, UNIT, Parameter
from bayesfit.parameters._parameter import ParameterVector
from bayesfit.priors import Hierarchical, Prior

MOST_POOLED_SLOPES = 500
"""In a regression on a family, where each step factorises a dense matrix of them all."""
NO_CORRELATIONS = np.zeros(0, np.intp)


@dataclass(frozen=True, eq=False)
class Pooling:
    function: LikelihoodFunction
    """Of the population's parameters, and then of any that the groups share, such as the noise."""
    labels: tuple[Hashable, ...]
    """The rows of `Fit.population`. A known mean has one, even if it is no parameter."""
    members: Combinations | None = None
    """For a Gaussian population, the fit's own coefficients, group by group."""

    def kind_of(self, label: Hashable) -> str:
        """Whether it is a "mean" or a "spread"."""
        return str(label).partition("[")[0]


def population_family(function: LikelihoodFunction) -> type[Prior] | None:
    """The family of populations that goes with a likelihood function, if any does."""
    found = _POOLINGS.get(_nearest_kind(function))
    return None if found is None else found[0]


def pooling_of(function: LikelihoodFunction, prior: Hierarchical) -> Pooling:
    """The prior's family must be the function's `population_family`."""
    return _POOLINGS[_nearest_kind(function)][1](function, prior)


def _nearest_kind(function: LikelihoodFunction) -> Any:
    return next((kind for kind in type(function).__mro__ if kind in _POOLINGS), None)


def _require_groups(sizes: FloatArray) -> None:
    count = np.count_nonzero(sizes)
    if count < 2:
        raise DataError(
            f"A population is learnt from how groups differ, but {count} has data. Name two or "
            "more groups with by=."
        )


# Conjugate populations


def _conjugate(
    kind: type[populations.Population],
    mean: Parameter,
    prior: Hierarchical,
    counts: FloatArray,
    exposure: FloatArray,
    peak: FloatArray,
) -> Pooling:
    _require_groups(exposure + counts[:, 0])
    if np.any((exposure == 0) & (counts[:, 0] > 0)):
        raise DataError("A group has events but no exposure. Mend or leave out that group.")
    parameters = ParameterVector((mean, SPREAD))
    n = np.array([float(len(counts))])
    function = kind(parameters, None, n, None, prior.known, counts, exposure, float(peak.sum()))
    return Pooling(function, parameters.names)


def _of_proportions(function: Proportion, prior: Hierarchical) -> Pooling:
    own = function.statistics
    mean = Parameter("mean", UNIT)
    return _conjugate(populations.BetaPopulation, mean, prior, own.counts, own.exposure, own.peak)


def _of_shares(function: Shares, prior: Hierarchical) -> Pooling:
    own = function.statistics
    mean = Parameter("mean", SIMPLEX, entries=tuple(f"mean[{name}]" for name in function.names))
    kind = populations.DirichletPopulation
    return _conjugate(kind, mean, prior, own.counts, own.exposure, own.peak)


def _of_rates(function: Rate, prior: Hierarchical) -> Pooling:
    own = function.statistics
    mean = Parameter("mean", SCALE)
    return _conjugate(populations.GammaPopulation, mean, prior, own.counts, own.exposure, own.peak)


def _of_variances(function: Variance, prior: Hierarchical) -> Pooling:
    squares = function.squares_about(function.mean)
    if np.any((squares == 0) & (function.n > 0)):
        raise DataError("In one group every value equals the mean. Mend or leave out that group.")
    peak = np.nan_to_num(function.log_likelihood_at(function.mean, squares / function.n))
    kind = populations.InverseGammaPopulation
    mean = Parameter("mean", SCALE)
    return _conjugate(kind, mean, prior, function.n[:, None] / 2, squares / 2, peak)


# Gaussian populations


def _labels(kind: str, terms: Sequence[Hashable]) -> tuple[str, ...]:
    return (kind,) if len(terms) == 1 else tuple(f"{kind}[{term}]" for term in terms)


def _parameters(
    function: LikelihoodFunction, prior: Hierarchical, terms: Sequence[Hashable]
) -> ParameterVector:
    means = () if "mean" in prior.known else _labels("mean", terms)
    spreads = [replace(SPREAD, name=name) for name in _labels("spread", terms)]
    return regression_parameters(means, (), [*spreads, *function.parameters.declared[1:]])


def _linear(
    function: Linear,
    prior: Hierarchical,
    columns: Columns,
    factor: Factor,
    units: FloatArray,
    n_flat: int,
    log_flat: float,
) -> LinearMixed:
    """The model y = X (mean + b) + noise for the `columns` [X y], with an sd for each column.

    `n_flat` flat intercepts have been integrated out, which leaves `log_flat` in the likelihood.
    """
    count = len(factor.terms)
    known = prior.known
    X, y = columns[:-1], columns[-1:]
    if "mean" in known:
        less_mean = np.append(np.full(count, -known["mean"]), 1)[:, None]
        y = Columns(columns.ones, columns.centred @ less_mean, columns.shift @ less_mean)
        X = columns[:0]
    mixed = LinearMixed(
        parameters=_parameters(function, prior, factor.terms),
        groups=None,
        n=function.n.sum(keepdims=True) - n_flat,
        statistics=None,
        X=X,
        factors=Factors([factor]),
        blocks=[Block(0, slice(j, j + 1), np.array([j]), NO_CORRELATIONS) for j in range(count)],
        sd_units=units,
        known_sds=dict.fromkeys(range(count), known["spread"]) if "spread" in known else {},
        y=y,
        sd=function.sd,
        log_constant=float(np.sum(function.log_jacobian)) + log_flat,
    )
    return mixed


def _pooling(
    mixed: Any, prior: Hierarchical, terms: Sequence[Hashable], members: Combinations
) -> Pooling:
    """`members` has a column of X for each mean, which becomes an offset if that is known."""
    if "mean" in prior.known:
        offset = members.offset + prior.known["mean"] * members.X.sum(1)
        members = replace(members, offset=offset, X=members.X[:, :0])
    return Pooling(mixed, (*_labels("mean", terms), *_labels("spread", terms)), members)


def _of_means(function: Mean | MeanVariance, prior: Hierarchical) -> Pooling:
    _require_groups(function.n)
    regression = function.regression()
    if regression.sd is None and function.n.max() <= 1:
        raise DataError(
            "Each group has one row, so the population's spread cannot be told from the noise. "
            "Give each row's standard error with se=, or the likelihood sd=."
        )
    return _across_groups(regression, prior)


def _of_linear(function: Linear, prior: Hierarchical) -> Pooling:
    _require_slopes(function)
    if function.groups is None:
        return _ridge(function, prior)
    _require_groups(function.n)
    return _across_groups(function, prior)


def _require_slopes(function: Linear | Generalised) -> None:
    if function.intercepts.all():
        raise ModelError(
            "The model has only an intercept, which stays flat under Hierarchical. To pool the "
            "groups' intercepts, use a formula such as 'y ~ 1 + (1 | group)'."
        )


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
    factor = Factor("by", function.groups, terms, codes, Z, basis, function.n)
    weights = statistics.n[statistics.n > 0]
    n_flat = len(weights) if has_intercept else 0
    log_flat = -np.log(weights).sum() / 2 if has_intercept else 0.0
    units = sizes if has_intercept else column_sds(root)
    mixed = _linear(function, prior, columns[1:], factor, units, n_flat, log_flat)
    require_noise(mixed)

    n_groups, count = factor.shape
    of_slopes = np.tile(np.eye(count), (n_groups, 1, 1))
    offset = np.zeros((n_groups, count + has_intercept))
    unseen = []
    if has_intercept:  # it is the mean of y less the slopes' part, give or take that mean's error
        of_slopes = np.concatenate([-statistics.mean[:, None, :-1], of_slopes], axis=1)
        offset[:, 0] = np.where(statistics.n > 0, statistics.mean[:, -1], np.nan)
        errors = np.zeros(offset.shape)
        errors[:, 0] = np.where(statistics.n > 0, statistics.n**-0.5, 0)
        unseen.append(Noise(errors.ravel()))
    X = of_slopes.reshape(-1, count)
    levels = np.repeat(np.arange(n_groups), offset.shape[1])
    members = Combinations(offset.ravel(), X, mixed.factors.matrix([levels], [X @ basis]), unseen)
    return _pooling(mixed, prior, terms, members)


@dataclass(frozen=True, eq=False)
class _Unspanned:
    """The part of ridge's slopes in the directions that the rows do not span: their prior alone."""

    rotation: FloatArray
    """Orthonormal rows that span the others."""
    means: FloatArray | None
    """Those of the columns, if there is an intercept. It then comes first."""
    scale: float
    index: IntArray

    def _with_intercept(self, slopes: FloatArray) -> FloatArray:
        return slopes if self.means is None else np.column_stack([-slopes @ self.means, slopes])

    def variances(self, spread: Spread) -> FloatArray:
        whole = np.ones(self.rotation.shape[1])
        if self.means is not None:
            whole = np.append(self.means @ self.means, whole)
        shares = np.maximum(whole - (self._with_intercept(self.rotation) ** 2).sum(0), 0)
        return np.outer(self._sds(spread) ** 2, shares[self.index])

    def _sds(self, spread: Spread) -> FloatArray:
        return self.scale * spread.sigma * spread.lambdas[0][:, 0, 0]

    def draws(self, spread: Spread, rng: np.random.Generator) -> ByRows:
        slopes = rng.standard_normal((len(spread.sigma), self.rotation.shape[1]))
        slopes -= (slopes @ self.rotation.T) @ self.rotation
        values = self._with_intercept(self._sds(spread)[:, None] * slopes)[:, self.index]
        return lambda rows: values[:, rows]

    def rows(self, index: IntArray) -> "_Unspanned":
        return replace(self, index=self.index[index])


def _ridge(function: Linear, prior: Hierarchical) -> Pooling:
    """With X = U diag(s) V', the entries of V' b are independent effects of one row each."""
    statistics = function.factor
    has_intercept = function.intercept
    root = statistics.root[0] if has_intercept else statistics.uncentred(False)[0]
    design, y = root[:, :-1], root[:, -1]
    n_slopes = design.shape[1]
    check_size(4.0 * design.size, "The SVD of this X", "Use fewer columns.")
    left, singular, rotation = np.linalg.svd(design, full_matrices=False)
    is_spanned = singular > tolerance(n_slopes) * singular.max(initial=0)
    if not is_spanned.any():
        raise DataError("No column varies, so there is nothing to learn a prior from.")
    left, singular, rotation = left[:, is_spanned], singular[is_spanned], rotation[is_spanned]
    rank = len(singular)

    scores = left.T @ y
    has_spare_rows = function.n[0] - has_intercept > rank
    rest = norm(y - left @ scores) if has_spare_rows else 0.0
    table = np.column_stack([np.append(singular * rotation.sum(1), 0), np.append(scores, rest)])
    columns = Columns(np.zeros(rank + 1), table, np.zeros(2))
    unit = float(norm(singular) / np.sqrt(function.n[0] * n_slopes))  # the columns' typical sd
    codes = np.append(np.arange(rank), 0)
    Z = np.append(singular, 0)[:, None] / unit
    basis = np.full((1, 1), 1 / unit)
    factor = Factor("X", pd.RangeIndex(rank), ("slope",), codes, Z, basis, np.ones(rank))
    log_flat = -np.log(statistics.n[0]) / 2 if has_intercept else 0.0
    mixed = _linear(function, prior, columns, factor, np.array([unit]), has_intercept, log_flat)
    if function.sd is None and has_spare_rows and rest <= tolerance(n_slopes) * norm(y):
        raise DataError(
            "The columns fit y exactly, so there is no noise to estimate. Give the likelihood sd=."
        )

    means = statistics.mean[0, :-1] if has_intercept else None
    of_effects = rotation.T / unit
    members = Combinations(np.zeros(n_slopes), np.ones((n_slopes, 1)), of_effects)
    if means is not None:
        errors = np.append(statistics.n[0] ** -0.5, np.zeros(n_slopes))
        members = Combinations(
            np.append(statistics.mean[0, -1], members.offset),
            np.vstack([-means @ members.X, members.X]),
            np.vstack([-means @ of_effects, of_effects]),
            [Noise(errors)],
        )
    if rank < n_slopes:
        members = members.plus(_Unspanned(rotation, means, 1 / unit, np.arange(len(members))))
    return _pooling(mixed, prior, ("slope",), members)


def _of_family(function: Generalised, prior: Hierarchical) -> Pooling:
    """Ridge for any family. Each slope is a factor with one level, and all share their sd."""
    _require_slopes(function)
    if function.groups is not None or function.outputs > 1 or not function.is_likelihood:
        raise ModelError(
            "With by=, Hierarchical pools only linear regressions, and it never takes a loss or "
            "several classes. To pool across groups, use a formula such as 'y ~ x + (x | group)'."
        )
    count = len(function.features)
    if count > MOST_POOLED_SLOPES:
        raise ModelError(
            f"Outside linear regression Hierarchical takes up to {MOST_POOLED_SLOPES} columns, not "
            f"{count:,}. Choose the prior's strength with bayesfit.tune."
        )
    if prior.known.get("mean") != 0:
        raise ModelError(
            "Outside linear regression, Hierarchical on the coefficients needs mean=0."
        )
    rows = function.statistics.whole
    X = rows.X.toarray() if scipy.sparse.issparse(rows.X) else rows.X
    weight = rows.weight * rows.inputs.get("trials", 1)
    means = weight @ X / weight.sum()
    unit = float(np.sqrt(weight @ ((X - means) ** 2).mean(1) / weight.sum()))
    if unit == 0:
        raise DataError("No column varies, so there is nothing to learn a prior from.")
    centre = means + rows.origin if function.intercept else np.zeros(count)
    Z = (X + (rows.origin - centre)) / unit
    basis = np.full((1, 1), 1 / unit)
    sizes = np.array([weight.sum()])
    factors = [
        Factor(str(name), pd.RangeIndex(1), (name,), rows.codes, Z[:, [j]], basis, sizes)
        for j, name in enumerate(function.features)
    ]
    nothing = Rows([rows]).refeature(np.zeros(0, np.intp))
    plain = Generalised.of(None, function.n, nothing, function.family, function.intercept, ())
    intercept = Columns.with_intercept(np.ones(len(rows)), X[:, :0], np.zeros(0))
    auxiliary = [SPREAD, *function.parameters.declared[1:]]
    mixed = GeneralisedMixed(
        parameters=regression_parameters(
            plain.coefficients, plain.parameters.intercepts, auxiliary
        ),
        groups=None,
        n=function.n,
        statistics=None,
        X=intercept[: int(function.intercept)],
        factors=Factors(factors),
        blocks=[Block(j, slice(1), np.zeros(1, np.intp), NO_CORRELATIONS) for j in range(count)],
        sd_units=np.array([unit]),
        known_sds={0: prior.known["spread"]} if "spread" in prior.known else {},
        rows=rows,
        plain=plain,
    )
    of_slopes = np.vstack([-centre, np.eye(count)])[not function.intercept :] / unit
    X = np.eye(len(of_slopes), int(function.intercept))
    return Pooling(mixed, ("mean", "spread"), Combinations(np.zeros(len(X)), X, of_slopes))


_POOLINGS: dict[type[LikelihoodFunction], tuple[type[Prior], Any]] = {
    Proportion: (priors.Beta, _of_proportions),
    Shares: (priors.Dirichlet, _of_shares),
    Rate: (priors.Gamma, _of_rates),
    Variance: (priors.InverseGamma, _of_variances),
    Mean: (priors.Gaussian, _of_means),
    MeanVariance: (priors.Gaussian, _of_means),
    Linear: (priors.Gaussian, _of_linear),
    Generalised: (priors.Gaussian, _of_family),
}
"""For each kind of likelihood function, the family of its population and how that is built."""
