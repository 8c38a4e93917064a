"""Likelihoods of draws from a set of categories, each with its own share `p`."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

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
from bayesfit._numeric import BoolArray, FloatArray, log_multinomial, quietly
from bayesfit._statistics.base import ratio, take
from bayesfit._statistics.counts import Counts
from bayesfit._statistics.reduced import Reduced, check_categories
from bayesfit.likelihoods._base import Likelihood
from bayesfit.likelihoods._inputs import NewData
from bayesfit.likelihoods._observations import Observations
from bayesfit.likelihoods._totals import CategoryTotals, Total
from bayesfit.parameters import SIMPLEX, Parameter
from bayesfit.parameters._parameter import ParameterVector
from bayesfit.priors import Prior

JEFFREYS_CONCENTRATION = 0.5
"""Jeffreys' prior for shares is the Dirichlet with this for every category."""


def _as_index(labels: Sequence[Hashable] | None) -> pd.Index:
    """An index in which a tuple is one label, and does not make a MultiIndex."""
    return pd.Index(labels, tupleize_cols=False)


def _categories_last(p: ArrayLike) -> FloatArray:
    """Like any vector parameter, `p` comes to `logpdf` with its entries along the first axis."""
    return np.moveaxis(np.asarray(p, dtype=float), 0, -1)


@dataclass(frozen=True, repr=False)
class _Categories(Likelihood):
    """A likelihood whose statistic is each category's total count."""

    categories: Sequence[Hashable] | None = None
    discrete = True

    def __post_init__(self) -> None:
        if self.categories is None:
            return
        listed = tuple(_as_index(list(self.categories)).tolist())  # NumPy's scalars become Python's
        if not listed or len(set(listed)) < len(listed):
            raise ModelError(f"categories= must list each label once, not {listing(listed)}.")
        object.__setattr__(self, "categories", listed)

    def sample_sizes(self, data: Reduced) -> FloatArray:
        assert isinstance(data.statistics, Counts)
        return data.statistics.exposure

    def is_possible(self, statistics: Counts, n: FloatArray) -> BoolArray:
        return statistics.counts_are_whole & statistics.counts_fill_exposure

    def _all_categories(self, data: Reduced, prior: Prior) -> pd.Index:
        """Those listed here or else found in the data, and any more that the prior has."""
        assert data.classes is not None
        if self.categories is None:
            classes = prior.categories(data.classes, False)
        else:
            classes = prior.categories(_as_index(self.categories), True)
        if not len(classes):
            raise DataError("There is no data to find the categories in. List them in categories=.")
        return classes

    def likelihood_function(self, data: Reduced, prior: Prior) -> Shares:
        classes = self._all_categories(data, prior)
        counts = data.with_classes(classes).statistics
        assert isinstance(counts, Counts)
        shares = Parameter("p", SIMPLEX, entries=tuple(classes.tolist()))
        parameters = ParameterVector((shares,))
        return Shares(parameters, data.groups, data.n, counts, jeffreys=(JEFFREYS_CONCENTRATION,))

    @property
    def new_inputs(self) -> tuple[str, ...]:
        """A row to predict can be of several `trials`."""
        return ("trials",)

    def output_names(self, data: Reduced, prior: Prior) -> tuple[Hashable, ...]:
        return tuple(self._all_categories(data, prior).tolist())

    def expected(self, theta: FloatArray, new: NewData, data: Reduced) -> FloatArray:
        return new.column("trials") * theta

    def predictive(self, posterior: ArrayDistribution, new: NewData) -> ArrayDistribution | None:
        if not isinstance(posterior, Dirichlet):
            return None
        return DirichletMultinomial(new.column("trials"), posterior.alpha[new.codes])

    def observation(self, theta: FloatArray, new: NewData, data: Reduced) -> ArrayDistribution:
        return observations.Categorical(theta)

    def classes_in(self, names: Sequence[Hashable]) -> pd.Index:
        return declared(self.categories or names, "truth")

    def total(self, theta: FloatArray, new: NewData, frequency: FloatArray) -> Total:
        n = frequency.sum()

        def statistics(counts: FloatArray) -> Counts:
            return Counts.of_totals(counts, np.full(len(counts), n))

        return CategoryTotals(statistics, int(n), theta)

    def log_densities(
        self, theta: FloatArray, rows: Observations, data: Reduced, prior: Prior
    ) -> FloatArray:
        """The shares may have more categories than the data, and another order."""
        assert data.classes is not None
        categories = self._all_categories(data, prior)
        if rows.y.ndim == 1:
            place = positions(categories, data.classes)[rows.y]
            return np.log(np.take_along_axis(theta, place[None, :, None], axis=-1)[..., 0])
        return log_multinomial(take(rows.y, positions(data.classes, categories), 1), theta)


@dataclass(frozen=True, repr=False)
class Categorical(_Categories):
    """One label a row, which is that of category k with probability `p[k]`.

    Parameters
    ----------
    categories
        All the labels, in order. By default they are those of the prior, or else of the data.

    Examples
    --------
    >>> import bayesfit as bf
    >>> bf.fit(Categorical(["a", "b", "c"]), bf.priors.Dirichlet(1), ["c", "c", "a"]).posterior
    Dirichlet(alpha={'a': 2, 'b': 1, 'c': 3})
    """

    forms = {"Categorical": Shares}  # noqa: RUF012

    @quietly
    def logpdf(self, y: ArrayLike, p: ArrayLike) -> FloatArray:
        """Each row's log probability, log p[y].

        Parameters
        ----------
        y
            The position of each row's category, from 0, and not its label.
        p
            Shares that sum to 1, of shape (categories, ...). Each `p[k]` broadcasts with the rows.

        Returns
        -------
        ndarray
            Of the shape to which `y` and `p[k]` broadcast. It is -inf for no such position.

        Examples
        --------
        >>> np.exp(Categorical().logpdf([2, 0], p=[0.2, 0.3, 0.5]))
        array([0.5, 0.2])
        """
        position = np.asarray(y, dtype=float)
        shares = _categories_last(p)
        is_observed = position[..., None] == np.arange(shares.shape[-1])
        return np.log(np.where(is_observed, shares, 0).sum(-1))

    def response(self, given: Mapping[str, Any]) -> Response:
        return "label"

    def classes_of(self, batch: Batch) -> pd.Index:
        return batch.y.levels

    def reduce(self, batch: Batch, keep_rows: bool) -> Counts:
        y = batch.y
        if self.categories is not None:
            is_listed = positions(_as_index(self.categories), y.levels) >= 0
            reason = f"it is not among the categories {listing(self.categories)}."
            y.require(is_listed[y.values], reason)
        n_categories = len(self.classes_of(batch))
        check_categories(batch.n_groups, n_categories)

        # Number the cells of the table of groups by categories, so that one pass fills it.
        cells = y.values if batch.codes is None else batch.codes * n_categories + y.values
        counts = np.bincount(cells, batch.get("frequency"), batch.n_groups * n_categories)
        table = counts.reshape(batch.n_groups, n_categories).astype(float)
        return Counts.of_totals(table, batch.n)


@dataclass(frozen=True, repr=False)
class Multinomial(_Categories):
    """Counts by category: a column for each, or one row as a list, dict or `value_counts()`.

    Parameters
    ----------
    categories
        All the labels, in order. They name the columns of a y that has no names of its own.

    Examples
    --------
    >>> import bayesfit as bf
    >>> bf.fit(Multinomial(), bf.priors.Dirichlet(1), {"a": 1, "c": 3}).posterior
    Dirichlet(alpha={'a': 2, 'c': 4})
    """

    forms = {"Multinomial": Shares}  # noqa: RUF012

    @quietly
    def logpdf(self, y: ArrayLike, p: ArrayLike) -> FloatArray:
        """Each row's log probability, log(n! prod p[k]^y[k] / y[k]!), where n is its total.

        Parameters
        ----------
        y
            Counts, of shape (..., categories).
        p
            Shares that sum to 1, of shape (categories, ...). Each `p[k]` broadcasts with the rows.

        Returns
        -------
        ndarray
            Of the shape to which `y[..., k]` and `p[k]` broadcast.

        Examples
        --------
        >>> np.exp(Multinomial().logpdf([[1, 1], [0, 2]], p=[0.2, 0.8]))
        array([0.32, 0.64])
        """
        return log_multinomial(np.asarray(y, dtype=float), _categories_last(p))

    def response(self, given: Mapping[str, Any]) -> Response:
        return "table"

    def classes_of(self, batch: Batch) -> pd.Index:
        """The labels of the columns of y: their own, or else the listed categories."""
        headers = batch.y.headers
        n_columns = batch.y.values.shape[1]
        if headers is None and not batch.size:
            return unnamed_columns(0)
        if headers is None and self.categories is None:
            return unnamed_columns(n_columns)
        classes = _as_index(headers or self.categories)
        are_listed = self.categories is None or set(classes) <= set(self.categories)
        if len(classes) != n_columns or not are_listed:
            raise DataError(
                f"The counts are of {listing(headers or range(n_columns))}, but the categories "
                f"are {listing(self.categories or ())}."
            )
        if batch.y.name == TALLY:  # pandas chose their order, and not the user
            return classes
        return declared(classes, "y")

    def reduce(self, batch: Batch, keep_rows: bool) -> Counts:
        counts = np.asarray(batch.y.counts("a count"), dtype=float)
        n_categories = len(self.classes_of(batch))
        counts = counts[:, :n_categories]  # a y with no rows and no names has no categories
        by_category = np.array([batch.total(column) for column in counts.T])
        totals = by_category.reshape(n_categories, batch.n_groups).T
        trials = totals.sum(1)
        mle = ratio(totals, trials[:, None])
        log_likelihood_at_mle = batch.total(self.logpdf(counts, batch.by_row(mle).T))
        return Counts(totals, trials, log_likelihood_at_mle)
