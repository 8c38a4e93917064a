"""A Gaussian population of one regression's slopes: ridge, written as a mixed model."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import scipy

from bayesfit._errors import DataError, ModelError, check_size
from bayesfit._functions.base import regression_parameters
from bayesfit._functions.generalised import Generalised
from bayesfit._functions.linear import Linear
from bayesfit._functions.rank import tolerance
from bayesfit._multilevel.building import predictor_unit
from bayesfit._multilevel.columns import Columns
from bayesfit._multilevel.combinations import ByRows, Combinations, Noise
from bayesfit._multilevel.factors import Block, Factor, Factors, Spread
from bayesfit._multilevel.generalised import GeneralisedMixed
from bayesfit._multilevel.pooled import Pooling
from bayesfit._multilevel.pooled_gaussian import (
    NO_CORRELATIONS,
    gaussian_pooling,
    linear_mixed,
    require_slopes,
)
from bayesfit._multilevel.populations import SPREAD
from bayesfit._numeric import FloatArray, IntArray, norm
from bayesfit._statistics.rows import Rows
from bayesfit.priors import Hierarchical

MOST_POOLED_SLOPES = 500
"""In a regression on a family, where each step factorises a dense matrix of them all."""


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


def ridge(function: Linear, prior: Hierarchical) -> Pooling:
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
    mixed = linear_mixed(
        function, prior, columns, factor, np.array([unit]), has_intercept, log_flat
    )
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
    return gaussian_pooling(mixed, prior, ("slope",), members)


def of_family(function: Generalised, prior: Hierarchical) -> Pooling:
    """Ridge for any family. Each slope is a factor with one level, and all share their sd."""
    require_slopes(function)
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
    per_effect = predictor_unit(function) / unit
    Z = (X + (rows.origin - centre)) * per_effect
    basis = np.full((1, 1), per_effect)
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
    of_slopes = np.vstack([-centre, np.eye(count)])[not function.intercept :] * per_effect
    X = np.eye(len(of_slopes), int(function.intercept))
    members = Combinations(np.zeros(len(X)), X, scipy.sparse.csr_array(of_slopes))
    return Pooling(mixed, ("mean", "spread"), members)
