"""Regression on ordered categories, and how their order is known."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from bayesfit import families
from bayesfit._data.batch import Batch
from bayesfit._data.column import Column
from bayesfit._data.labels import declared
from bayesfit._data.text import as_number, spelling
from bayesfit._errors import DataError, ModelError, listing, show
from bayesfit._statistics.reduced import Reduced
from bayesfit._statistics.rows import Rows
from bayesfit.families import Family
from bayesfit.likelihoods._regression import OfFamily
from bayesfit.priors import Prior


def _is_ordered(levels: pd.Index) -> bool:
    """Any other categorical may have its levels by the alphabet, or as they came in a file."""
    return isinstance(levels, pd.CategoricalIndex) and bool(levels.ordered)


@dataclass(frozen=True, repr=False)
class OrdinalRegression(OfFamily):
    """Ordered categories, with P(y <= k) = logistic(cut_k - X w): proportional odds.

    A positive coefficient favours the higher categories. There is no intercept, since the cut
    points do its work. They are named as in `cut[low|mid]`, and are flat unless the prior names
    them. `predict` gives each category's probability.

    Parameters
    ----------
    categories
        All the labels, from the lowest up. They are not needed if y holds numbers, or is a pandas
        categorical with `ordered=True`.

    Examples
    --------
    >>> import bayesfit as bf
    >>> rating = OrdinalRegression(["poor", "fair", "good"])
    >>> said = ["poor", "fair", "poor", "good", "fair", "good"]
    >>> bf.fit(rating, bf.priors.Flat(), said, X=range(6)).mle.round(2).to_dict()
    {'x0': 1.06, 'cut[poor|fair]': 1.45, 'cut[fair|good]': 3.85}
    """

    categories: Sequence[Hashable] | None = None

    intercept = False
    has_baselines = True

    def __post_init__(self) -> None:
        if self.categories is None:
            return
        if isinstance(self.categories, str | set | frozenset) or not np.iterable(self.categories):
            raise ModelError(
                f"categories= takes a list, from the lowest up, not {show(self.categories)}."
            )
        listed = tuple(declared(self.categories, "categories=").tolist())
        object.__setattr__(self, "categories", listed)

    def response_family(self) -> Family:
        return families.Ordinal()

    def _require_coefficients(self, data: Reduced) -> None:
        """The cut points are a model by themselves."""

    def _ordered(self, y: Column) -> Column:
        """y with the listed categories as its levels, or else with numbers for text that is one."""
        assert y.levels is not None
        labels = y.levels.tolist()
        if self.categories is not None:
            levels = declared(self.categories, "categories=")
            place: dict[Hashable, int] = {spelling(own): k for k, own in enumerate(self.categories)}
            place |= {own: k for k, own in enumerate(self.categories)}
            codes = np.array([place.get(own, place.get(spelling(own), -1)) for own in labels], int)
            y.require(codes[y.values] >= 0, f"the categories are {listing(self.categories)}.")
            return replace(y, values=codes[y.values], levels=levels)
        numbers = [as_number(label) if isinstance(label, str) else label for label in labels]
        if _is_ordered(y.levels) or not all(isinstance(own, int | float) for own in numbers):
            return y
        values, codes = np.unique(np.array(numbers, float), return_inverse=True)
        whole = values.astype(np.int64)
        levels = pd.Index(whole if (whole == values).all() else values)
        return replace(y, values=codes[y.values], levels=levels)

    def classes_of(self, batch: Batch) -> pd.Index | None:
        return self._ordered(batch.y).levels

    def classes_in(self, names: Sequence[Hashable]) -> pd.Index:
        if self.categories is None:
            raise ModelError("List the categories, as in OrdinalRegression(categories=[...]).")
        return declared(self.categories, "categories=")

    def with_coded_response(self, batch: Batch) -> Batch:
        return replace(batch, columns={**batch.columns, "y": self._ordered(batch.y)})

    def reduce(self, batch: Batch, keep_rows: bool) -> Rows:
        return super().reduce(self.with_coded_response(batch), keep_rows)

    def for_fit(self, data: Reduced, prior: Prior | None = None) -> Self:
        """A categorical's order becomes `categories`, since a later label would have no place."""
        assert data.classes is not None
        if self.categories is not None:
            return self
        if not _is_ordered(data.classes) and data.classes.dtype.kind not in "biuf":
            raise DataError(
                f"The order of {listing(data.classes)} is not known. List them from the lowest up, "
                "as in OrdinalRegression(categories=[...]), or use an ordered categorical."
            )
        if isinstance(data.classes, pd.CategoricalIndex):
            return replace(self, categories=data.classes.tolist())
        return self
