"""The rows that each sample has, and the model that goes with them."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayesfit._data.column import dense
from bayesfit._data.inputs import ROLES
from bayesfit._data.labels import declared
from bayesfit._data.schema import Schema
from bayesfit._errors import ModelError, as_floats, show
from bayesfit._estimation.new_rows import as_new_data
from bayesfit._fit.call import prepare
from bayesfit._fit.checks import check_inputs
from bayesfit._functions.base import LikelihoodFunction
from bayesfit._numeric import FloatArray
from bayesfit._statistics.base import Statistics
from bayesfit._statistics.reduced import Reduced
from bayesfit.likelihoods import Likelihood
from bayesfit.likelihoods._inputs import NewData
from bayesfit.likelihoods._observations import Observations
from bayesfit.parameters._parameter import ParameterVector
from bayesfit.priors import Prior

MOST_ROWS = 10**12
"""Of a sample. Counts near this are still whole numbers as floats."""


@dataclass(frozen=True, eq=False)
class Plan:
    likelihood: Likelihood
    prior: Prior
    schema: Schema
    empty: Reduced
    """A sample without rows, which has the labels of them all."""
    function: LikelihoodFunction
    """Of that."""
    new: NewData
    frequency: FloatArray
    """How many times a sample has each of those rows."""

    @property
    def parameters(self) -> ParameterVector:
        return self.function.parameters

    @property
    def size(self) -> int:
        return int(self.frequency.sum())

    @cached_property
    def each_row(self) -> NewData:
        """With every row repeated as often as it occurs."""
        return self.new[np.repeat(np.arange(len(self.new)), self.frequency.astype(np.intp))]

    def with_statistics(self, statistics: Statistics, count: int) -> Reduced:
        """So many samples, as groups."""
        log_se = None if self.empty.log_se is None else np.zeros(count)
        n, groups = np.full(count, float(self.size)), pd.RangeIndex(count)
        return replace(self.empty, statistics=statistics, n=n, groups=groups, log_se=log_se)


def plans_of(
    likelihood: Likelihood,
    prior: Prior,
    names: Sequence[Hashable],
    n: Any,
    inputs: Mapping[str, Any],
    formula: str | None,
    data: Any,
) -> list[Plan]:
    """One for each size in `n`. `names` are those of the true values."""
    given = {role: value for role, value in inputs.items() if value is not None}
    if n is None and not given and formula is None:
        raise ModelError("Say how large a sample is, with n= or for a regression X=.")
    if formula is None:
        schema = Schema(likelihood.response(given), roles=dict.fromkeys(given))
        check_inputs(likelihood, given, schema)
        classes = likelihood.classes_in(names)
    else:
        all_roles = dict.fromkeys(ROLES) | given
        likelihood, seen, schema = prepare(likelihood, all_roles, formula, data, "raise", False)
        classes = seen.classes
    likelihood.new_inputs  # noqa: B018, which refuses a likelihood that cannot draw a row
    _check_rows(likelihood, prior, schema, given)
    new, features = _rows(schema, given, data)

    labels = Reduced(Statistics(), np.zeros(1), classes=classes, features=features)
    is_table = schema.response == "table"
    y = np.zeros((0, len(classes)) if classes is not None and is_table else 0)
    y = y.astype(np.intp) if schema.response == "label" else y
    empty = Observations(new[:0], y, np.zeros(0)).reduced(likelihood, labels)
    likelihood = likelihood.for_fit(empty, prior)
    outputs = likelihood.output_names(empty, prior)
    if outputs is not None and not features:  # a prior may have more categories, in another order
        empty = empty.with_classes(declared(outputs, "truth"))
    function = likelihood.likelihood_function(empty, prior)
    if not function.is_likelihood:
        raise ModelError("FromLoss minimises a loss, so there is no distribution to draw y from.")

    schema = replace(schema, design=None)
    sizes = [len(new)] if n is None else _sizes(n)
    frequencies = (_evenly(size, new) for size in sizes)
    return [Plan(likelihood, prior, schema, empty, function, new, own) for own in frequencies]


def _check_rows(
    likelihood: Likelihood, prior: Prior, schema: Schema, given: Mapping[str, Any]
) -> None:
    has_columns = "X" in given or schema.design is not None
    if "X" in likelihood.required and not has_columns:
        raise ModelError(f"{likelihood!r} needs X=.")
    if schema.has_group_terms or (prior.is_hierarchical and not has_columns):
        raise ModelError(
            "risk draws samples of one group, so it takes no group terms and no population of "
            "groups. To compare such fits on your data, use loo."
        )


def _rows(
    schema: Schema, given: Mapping[str, Any], data: Any
) -> tuple[NewData, tuple[Hashable, ...]]:
    """With the names of the columns. If nothing tells rows apart, one stands for all."""
    if schema.design is not None:
        given = {"X": None, **given}
    elif all(isinstance(value, int | float | np.number) for value in given.values()):
        given, data = {role: [value] for role, value in given.items()}, None
    if not given:
        return NewData(np.zeros(1, np.intp), {}, np.empty((1, 0))), ()
    batch, _ = schema.read(given, data, "predict")
    if not batch.size:
        raise ModelError("There are no rows to draw y for.")
    return as_new_data(batch, np.zeros(batch.size, np.intp)), batch.features


def _sizes(n: Any) -> list[int]:
    sizes = np.atleast_1d(as_floats(n, "n"))
    is_size = (sizes == np.floor(sizes)) & (sizes >= 1) & (sizes <= MOST_ROWS)
    if sizes.ndim > 1 or not sizes.size or not is_size.all():
        raise ModelError(
            f"n must be a whole number from 1 to {MOST_ROWS:,}, or a list of them, not {show(n)}."
        )
    return [int(size) for size in sizes]


def _evenly(size: int, new: NewData) -> FloatArray:
    """Frequencies that sum to `size`: whole copies of the rows, and a stratified sample of them.

    The strata are runs of the sorted rows. Each gives a row at random, since a fixed stride can
    keep step with a factorial design and miss one of its arms.
    """
    copies, rest = divmod(size, len(new))
    frequency = np.full(len(new), float(copies))
    if rest:
        columns = [*dense(new.X).T, *new.inputs.values()]
        in_order = np.lexsort(columns[::-1])
        edges = np.arange(rest + 1) * len(new) // rest
        frequency[in_order[np.random.default_rng(0).integers(edges[:-1], edges[1:])]] += 1
    return frequency
