"""Likelihoods of draws from a set of categories."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayesfit._data.batch import Batch
from bayesfit._data.labels import declared, positions, unnamed_columns
from bayesfit._data.schema import Response
from bayesfit._data.tables import TALLY
from bayesfit._distributions import observations
from bayesfit._distributions.base import ArrayDistribution
from bayesfit._distributions.beta import Dirichlet
from bayesfit._distributions.counts import DirichletMultinomial
from bayesfit._errors import DataError, ModelError, listing
from bayesfit._functions.rates import Shares
from bayesfit._numeric import Array, log_multinomial
from bayesfit._statistics.base import ratio
from bayesfit._statistics.counts import Counts
from bayesfit._statistics.reduced import Reduced, check_categories
from bayesfit.likelihoods._base import Likelihood
from bayesfit.likelihoods._inputs import NewData
from bayesfit.parameters import SIMPLEX, Parameter
from bayesfit.parameters._parameter import ParameterVector
from bayesfit.priors import Prior


@dataclass(frozen=True, repr=False)
class _Categories(Likelihood):
    categories: Sequence[Hashable] | None = None
    discrete = True

    def __post_init__(self) -> None:
        if self.categories is not None:
            listed = tuple(pd.Index(list(self.categories), tupleize_cols=False).tolist())
            if not listed or len(set(listed)) < len(listed):
                raise ModelError(f"categories= must list each label once, not {listing(listed)}.")
            object.__setattr__(self, "categories", listed)

    @property
    def _listed(self) -> pd.Index:
        return pd.Index(self.categories, tupleize_cols=False)

    def sample_sizes(self, data: Reduced) -> Array:
        assert isinstance(data.statistics, Counts)
        return data.statistics.exposure

    def is_possible(self, statistics: Counts, n: Array) -> Array:
        return statistics.counts_are_whole & statistics.counts_fill_exposure

    def _all_categories(self, data: Reduced, prior: Prior) -> pd.Index:
        """Those listed here or else found in the data, and any more that the prior has."""
        assert data.classes is not None
        fixed = self.categories is not None
        classes = prior.categories(self._listed if fixed else data.classes, fixed)
        if not len(classes):
            raise DataError("There is no data to find the categories in. List them in categories=.")
        return classes

    def likelihood_function(self, data: Reduced, prior: Prior) -> Shares:
        classes = self._all_categories(data, prior)
        counts = data.with_classes(classes).statistics
        assert isinstance(counts, Counts)
        shares = Parameter("p", SIMPLEX, entries=tuple(classes.tolist()))
        return Shares(ParameterVector((shares,)), data.groups, data.n, counts, jeffreys=(0.5,))

    @property
    def new_inputs(self) -> tuple[str, ...]:
        return ("trials",)

    def output_names(self, data: Reduced, prior: Prior) -> tuple[Hashable, ...]:
        return tuple(self._all_categories(data, prior).tolist())

    def expected(self, theta: Array, new: NewData, data: Reduced) -> Array:
        return new.column("trials") * theta

    def predictive(self, posterior: ArrayDistribution, new: NewData) -> ArrayDistribution | None:
        if not isinstance(posterior, Dirichlet):
            return None
        return DirichletMultinomial(new.column("trials"), posterior.alpha[new.codes])

    def observation(self, theta: Array, new: NewData, data: Reduced) -> ArrayDistribution:
        return observations.Categorical(theta)


@dataclass(frozen=True, repr=False)
class Categorical(_Categories):
    """One label a row. The categories are those listed here, in the prior, or else in the data.

    Examples
    --------
    >>> import bayesfit as bf
    >>> bf.fit(Categorical(["a", "b", "c"]), bf.priors.Dirichlet(1), ["c", "c", "a"]).posterior
    Dirichlet(alpha={'a': 2, 'b': 1, 'c': 3})
    """

    forms = {"Categorical": Shares}  # noqa: RUF012

    def response(self, given: Mapping[str, Any]) -> Response:
        return "label"

    def classes_of(self, batch: Batch) -> pd.Index:
        return batch.y.levels

    def reduce(self, batch: Batch, keep_rows: bool) -> Counts:
        y, count = batch.y, len(self.classes_of(batch))
        if self.categories is not None:
            known = positions(self._listed, y.levels) >= 0
            y.require(
                known[y.values], f"it is not among the categories {listing(self.categories)}."
            )
        check_categories(batch.n_groups, count)
        cells = y.values if batch.codes is None else batch.codes * count + y.values
        counts = np.bincount(cells, batch.get("frequency"), batch.n_groups * count)
        return Counts.of_totals(counts.reshape(batch.n_groups, count).astype(float), batch.n)


@dataclass(frozen=True, repr=False)
class Multinomial(_Categories):
    """Counts by category: a column for each, or one row as a list, dict or `value_counts()`.

    Examples
    --------
    >>> import bayesfit as bf
    >>> bf.fit(Multinomial(), bf.priors.Dirichlet(1), {"a": 1, "c": 3}).posterior
    Dirichlet(alpha={'a': 2, 'c': 4})
    """

    forms = {"Multinomial": Shares}  # noqa: RUF012

    def response(self, given: Mapping[str, Any]) -> Response:
        return "table"

    def classes_of(self, batch: Batch) -> pd.Index:
        headers, count = batch.y.headers, batch.y.values.shape[1]
        if not batch.size and headers is None:
            return unnamed_columns(0)
        if headers is None and self.categories is None:
            return unnamed_columns(count)
        classes = pd.Index(headers or self.categories, tupleize_cols=False)
        if len(classes) != count or not set(classes) <= set(self.categories or classes):
            raise DataError(
                f"The counts are of {listing(headers or range(count))}, but the categories are "
                f"{listing(self.categories or ())}."
            )
        if batch.y.name == TALLY:
            return classes
        return declared(classes, "y")

    def reduce(self, batch: Batch, keep_rows: bool) -> Counts:
        counts = np.asarray(batch.y.counts("a count"), dtype=float)[
            :, : len(self.classes_of(batch))
        ]
        totals = (
            np.array([batch.total(column) for column in counts.T])
            .reshape(counts.shape[1], batch.n_groups)
            .T
        )
        trials = totals.sum(1)
        shares = batch.by_row(ratio(totals, trials[:, None]))
        return Counts(totals, trials, batch.total(log_multinomial(counts, shares)))
