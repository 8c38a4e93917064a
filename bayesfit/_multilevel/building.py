"""From a formula's group terms and a regression's statistics to a mixed model.

The rows were reduced by *cell*: a combination of all the grouping columns, as `by=` would make.
So they merge, and come from chunks or Dask, as those of any fit with groups do.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
import pandas as pd

from bayesfit._data.column import Column, Place
from bayesfit._data.formula.grouping import INTERCEPT, GroupColumns
from bayesfit._data.groups import group_keys
from bayesfit._data.labels import levels_by_key
from bayesfit._errors import DataError, ModelError, listing, show
from bayesfit._functions.base import regression_parameters
from bayesfit._functions.generalised import Generalised
from bayesfit._functions.linear import Linear
from bayesfit._multilevel.columns import LEAST_SINGULAR, Columns, whitening
from bayesfit._multilevel.factors import Block, Factor, Factors
from bayesfit._multilevel.gaussian import LinearMixed, within_levels
from bayesfit._multilevel.generalised import GeneralisedMixed
from bayesfit._numeric import FloatArray, IntArray, norm, totals
from bayesfit._statistics.factor import TriangularFactor
from bayesfit._statistics.rows import Rows
from bayesfit.parameters import POSITIVE, Interval, Parameter
from bayesfit.parameters._parameter import ParameterVector

MOST_COVARIANCE_PARAMETERS = 66
"""Sds and correlations: as many as eleven correlated terms have. The search takes differences in
every pair of them."""
EXACT_FIT = 1e-28
"""Of the sum of squares of y. If the groups and the columns leave less of it, that is round-off."""
FAR_FROM_ZERO = 4
"""In its own sds. If a slope's column is further from zero, as a year is, the intercept's effect
lies far outside the data, and is almost perfectly correlated with the slope's."""
CORRELATION = Interval(-1.0, 1.0)

_ONE_ROW = (
    "one row, so its sd cannot be told from the noise sd. Leave out its group term, or give the "
    "noise with se= or sd=."
)
_ONE_ROW_OF_FAMILY = "one row, so its sd cannot be told from the noise. Leave out its group term."
_ONE_TRIAL = "one trial, which cannot show how the levels differ. Leave out its group term."


@dataclass(frozen=True, eq=False)
class Source:
    """The rows from which a mixed model is built."""

    columns: Columns
    names: tuple[Hashable, ...]
    """Of the columns. The first is the intercept."""
    cells: IntArray
    """Each row's position in `groups`."""
    groups: pd.Index
    sizes: FloatArray
    """The observations in each cell."""
    weight: FloatArray | None = None
    """Of each row, in its columns' sds. Rows that stand for statistics have theirs built in."""
    unit: float = 1.0
    """That of Lambda. It is for a family whose predictor is in the units of y."""

    def of_names(self, names: Sequence[Hashable]) -> Columns:
        position = {name: j for j, name in enumerate(self.names)}
        return self.columns[[position[name] for name in names]]


@dataclass(frozen=True, eq=False)
class Effects:
    """A model's factors, with the parameters of their covariance."""

    factors: Factors
    blocks: list[Block]
    sd_units: FloatArray
    parameters: list[Parameter]


def linear_mixed(
    function: Linear,
    features: tuple[Hashable, ...],
    fixed: tuple[Hashable, ...],
    terms: Sequence[GroupColumns],
) -> LinearMixed:
    """From the regression on all the `features` by cell. The `fixed` ones get a coefficient."""
    assert function.groups is not None
    columns, cells = rows_of(function.factor)
    source = Source(columns[:-1], (INTERCEPT, *features), cells, function.groups, function.n)
    effects = effects_of(source, terms)
    if function.sd is None:
        _require_repeats(effects.factors, _ONE_ROW)
    mixed = LinearMixed(
        parameters=_parameters(fixed, effects, function.parameters),
        groups=None,
        n=function.n.sum(keepdims=True),
        statistics=None,
        X=source.of_names(fixed),
        factors=effects.factors,
        blocks=effects.blocks,
        sd_units=effects.sd_units,
        known_sds={},
        y=columns[-1:],
        sd=function.sd,
        log_constant=float(np.sum(function.log_jacobian)),
    )
    require_noise(mixed)
    return mixed


def generalised_mixed(
    function: Generalised, fixed: tuple[Hashable, ...], terms: Sequence[GroupColumns]
) -> GeneralisedMixed:
    """The same for a family."""
    assert function.groups is not None
    function.statistics.local_blocks("A family other than the Gaussian, with group terms,")
    rows = function.statistics.whole
    rows = rows[np.argsort(rows.codes, kind="stable")]
    columns = Columns.with_intercept(np.ones(len(rows)), rows.X, rows.origin)
    weight = rows.weight * rows.inputs.get("trials", 1)
    sizes = totals(rows.codes, weight, len(function.n))
    names = (INTERCEPT, *function.features)
    features = tuple(name for name in fixed if name != INTERCEPT)
    fixed = fixed if function.intercept else features  # cut points stand in for a formula's
    kept = np.array([function.features.index(name) for name in features], np.intp)
    ungrouped = Rows([replace(rows, codes=np.zeros(len(rows), np.intp))]).refeature(kept)
    n = function.n.sum(keepdims=True)
    plain = Generalised.of(None, n, ungrouped, function.family, function.intercept, features)

    unit = predictor_unit(plain)
    source = Source(columns, names, rows.codes, function.groups, sizes, weight, unit)
    effects = effects_of(source, terms)
    if function.family.response != "number":
        _require_repeats(effects.factors, _ONE_TRIAL)
    elif function.family.noise is not None:
        _require_repeats(effects.factors, _ONE_ROW_OF_FAMILY)
    return GeneralisedMixed(
        parameters=_parameters(fixed, effects, function.parameters),
        groups=None,
        n=n,
        statistics=None,
        X=source.of_names(fixed),
        factors=effects.factors,
        blocks=effects.blocks,
        sd_units=effects.sd_units,
        known_sds={},
        rows=rows,
        plain=plain,
    )


def predictor_unit(plain: Generalised) -> float:
    """A rough noise scale if the predictor is in the units of y, and otherwise 1."""
    if plain.family.link != "identity":
        return 1.0
    return float(plain.noise_sd(plain.auxiliary_start()[None])[0])


def rows_of(factor: TriangularFactor, with_means: bool = True) -> tuple[Columns, IntArray]:
    """Rows of [1 X y] with the same cross-products as each cell's own, and the cell of each.

    They are the cell's centred root and, `with_means`, the root of its size times [1 mean].
    """
    n_cells, height, width = factor.root.shape
    centred = factor.root.reshape(-1, width)
    is_used = np.zeros(len(centred), bool)
    for column in centred.T:
        is_used |= column != 0
    centred = centred[is_used]
    cells = np.repeat(np.arange(n_cells), height)[is_used]
    ones = np.zeros(len(centred))
    shift = np.zeros(width)
    if with_means:
        filled = np.flatnonzero(factor.n > 0)
        shift = factor.origin[factor.n.argmax()] if n_cells else shift
        root_n = np.sqrt(factor.n[filled])
        means = (factor.origin[filled] - shift) + factor.offset[filled]
        centred = np.vstack([root_n[:, None] * means, centred])
        cells = np.append(filled, cells)
        ones = np.append(root_n, ones)
    return Columns.with_intercept(ones, centred, shift), cells


def _parameters(
    fixed: tuple[Hashable, ...], effects: Effects, plain: ParameterVector
) -> ParameterVector:
    intercepts = (0,) if INTERCEPT in fixed else ()
    return regression_parameters(fixed, intercepts, [*effects.parameters, *plain.declared[1:]])


def effects_of(source: Source, terms: Sequence[GroupColumns]) -> Effects:
    """A factor for each set of keys, in which each group term is a block."""
    by_keys: dict[frozenset[str], list[GroupColumns]] = {}
    for term in terms:
        by_keys.setdefault(frozenset(term.keys), []).append(term)
    factors: list[Factor] = []
    blocks = []
    units: list[float] = []
    sds: list[Parameter] = []
    correlations: list[Parameter] = []
    for written in by_keys.values():
        own = _without_empty_levels(source, written)
        factor, own_units, far_means = _factor(source, own)
        first = 0
        for term in own:
            pairs = list(combinations(term.columns, 2))
            place = slice(first, first + len(term.columns))
            sd_positions = len(sds) + np.arange(len(term.columns))
            positions = len(correlations) + np.arange(len(pairs))
            anchor = far_means[place] if INTERCEPT in term.columns else None
            blocks.append(Block(len(factors), place, sd_positions, positions, anchor))
            sds += [_auxiliary(f"sd({name}|{factor.name})", POSITIVE) for name in term.columns]
            correlations += [
                _auxiliary(f"corr({one},{other}|{factor.name})", CORRELATION)
                for one, other in pairs
            ]
            first = place.stop
        factors.append(factor)
        units += own_units
    return Effects(Factors(factors), blocks, np.array(units), sds + correlations)


def _without_empty_levels(source: Source, terms: Sequence[GroupColumns]) -> list[GroupColumns]:
    """A category's level without rows has a column of zeros, and so no effects that could vary."""
    names = [column for term in terms for column in term.columns]
    sizes = norm(source.of_names(names).root(source.weight), axis=0)
    used = {name for name, size in zip(names, sizes) if size > 0}
    if not used:  # the factor is then refused, with the names of its columns
        return list(terms)
    kept = []
    for term in terms:
        columns = tuple(name for name in term.columns if name in used)
        if columns:
            kept.append(GroupColumns(term.keys, columns))
    return kept


def _auxiliary(name: str, support: Interval) -> Parameter:
    return Parameter(name, support, auxiliary=True)


def _factor(
    source: Source, terms: Sequence[GroupColumns]
) -> tuple[Factor, list[float], FloatArray]:
    """The factor of terms that have the same keys, its columns' sds, and any far means."""
    name = ":".join(terms[0].keys)
    names = [column for term in terms for column in term.columns]
    _check_terms(name, names, terms)
    level_of_cell, levels = levels_of(source.groups, terms[0].keys)
    sizes = totals(level_of_cell, source.sizes, len(levels))
    if np.count_nonzero(sizes) < 2:
        raise DataError(
            f"How groups vary is learnt from two or more, but {show(name)} has "
            f"{np.count_nonzero(sizes)} with data. Leave out its group term, or add groups."
        )

    columns = source.of_names([INTERCEPT, *names])
    root = columns.root(source.weight) / np.sqrt(sizes.sum())
    basis = np.zeros((len(names), len(names)))
    first = 0
    for term in terms:
        place = slice(first, first + len(term.columns))
        own = whitening(root[:, 1:][:, place])
        if own.shape[1] < len(term.columns):
            raise DataError(
                f"Of the effects {listing(term.columns)} of {show(name)}, one has a column that is "
                "all zeros or follows from the others, so their sds cannot be told apart. Leave "
                "it out."
            )
        basis[place, place] = source.unit * own
        first = place.stop
    Z = columns[1:].times(basis)
    factor = Factor(name, levels, tuple(names), level_of_cell[source.cells], Z, basis, sizes)
    sds = column_sds(root)
    means = root[0, 1:] / root[0, 0]
    is_far = abs(root[0, 1:]) > FAR_FROM_ZERO * sds
    return factor, sds.tolist(), np.where(is_far, means, 0)


def column_sds(root: FloatArray) -> FloatArray:
    """From the root of the mean products of [1 columns]. A constant column gives its size instead.

    The root is triangular in the ones, so the rest of each column is its deviation from its mean.
    """
    sds = np.linalg.norm(root[1:, 1:], axis=0)
    means = abs(root[0, 1:])
    return np.where(sds > LEAST_SINGULAR * means, sds, means)


def _check_terms(name: str, columns: Sequence[Hashable], terms: Sequence[GroupColumns]) -> None:
    twice = [column for j, column in enumerate(columns) if column in columns[:j]]
    if twice:
        raise ModelError(
            f"Two group terms give {show(name)} an effect of {listing(twice)}. A term has an "
            f"intercept unless it starts with 0, as in (1 | {name}) + (0 + x | {name})."
        )
    count = sum(len(term.columns) * (len(term.columns) + 1) // 2 for term in terms)
    if count > MOST_COVARIANCE_PARAMETERS:
        raise ModelError(
            f"The effects of {show(name)} have {count:,} sds and correlations, over the limit of "
            f"{MOST_COVARIANCE_PARAMETERS}. Write || for |, which leaves the correlations out. "
            f"For an effect of each level of a category f, write (1 | {name}:f)."
        )


def levels_of(cells: pd.Index, keys: Sequence[str]) -> tuple[IntArray, pd.Index]:
    """Each cell's level of the factor that has some of the keys, and those levels."""
    if cells.nlevels == len(keys) and list(cells.names) == list(keys):
        return np.arange(len(cells)), cells
    columns = []
    for key in keys:
        j = list(cells.names).index(key)
        codes = np.asarray(cells.codes[j], np.intp)
        columns.append(Column(key, codes, Place(), levels_by_key(cells)[j]))
    return group_keys(columns)


def _require_repeats(factors: Factors, problem: str) -> None:
    for factor in factors:
        if factor.sizes.max() <= 1:
            raise DataError(f"Each level of {show(factor.name)} has {problem}")


def require_noise(function: LinearMixed) -> None:
    """Refuse a y that the largest factor and the columns fit exactly, with rows to spare."""
    if function.sd is not None:
        return
    elimination = function.elimination
    n_fitted = np.count_nonzero(np.diagonal(elimination.A))
    _, left, rank = within_levels(elimination)
    if function.n[0] > n_fitted + rank and left <= EXACT_FIT * function.sum_of_squares:
        name = function.factors[function.factors.largest].name
        raise DataError(
            f"The model fits y exactly within each level of {show(name)}, so there is no noise to "
            "estimate. Give the noise with sd= or se=, or use one row for each level."
        )
