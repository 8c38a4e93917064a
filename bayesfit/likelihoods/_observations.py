"""Rows with their responses, for work that scores, leaves out or simulates single observations."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayesfit._data.batch import Batch
from bayesfit._data.column import Column, Place
from bayesfit._data.labels import are_unnamed_columns
from bayesfit._numeric import BoolArray, FloatArray, IntArray
from bayesfit._statistics.reduced import Reduced
from bayesfit.likelihoods._inputs import IF_LEFT_OUT, NewData

if TYPE_CHECKING:
    from bayesfit.likelihoods._base import Likelihood


@dataclass(frozen=True, eq=False)
class Observations:
    """Their groups, classes and columns are numbered as in a fit's `Reduced`."""

    new: NewData
    """All but the responses. Its inputs may include "censored" and "se"."""
    y: NDArray[Any]
    """Numbers, the codes of classes, or a table with a column for each class."""
    frequency: FloatArray

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: IntArray | BoolArray | slice) -> "Observations":
        return Observations(self.new[rows], self.y[rows], self.frequency[rows])

    def one(self, row: int) -> "Observations":
        return self[row : row + 1]

    @property
    def codes(self) -> IntArray:
        return self.new.codes

    def in_groups(self, codes: IntArray) -> "Observations":
        return replace(self, new=replace(self.new, codes=codes))

    def given(self, roles: tuple[str, ...]) -> dict[str, Any]:
        """Some inputs as `logpdf` gets them: numbers, and booleans for `censored`."""
        inputs = {role: self.new.column(role)[:, 0] for role in roles if role in IF_LEFT_OUT}
        return {role: own == 1 if role == "censored" else own for role, own in inputs.items()}

    def batch(self, like: Reduced) -> Batch:
        """As if they had just been read, under the labels of `like`."""
        place = Place()
        values = {role: np.asarray(own, float) for role, own in self.new.inputs.items()}
        if np.any(self.frequency != 1):
            values["frequency"] = self.frequency
        columns = {role: Column(role, own, place) for role, own in values.items()}
        if like.features:
            columns["X"] = Column("X", self.new.X, place, headers=like.features)
        columns["y"] = _response(self.y, like.classes, place)
        codes = None if like.groups is None else self.codes
        return Batch(len(self), place, columns, codes, like.groups)

    def reduced(self, likelihood: "Likelihood", like: Reduced) -> Reduced:
        """What a fit would keep of them."""
        batch = self.batch(like)
        statistics = likelihood.reduce(batch.weighted_by_se(), keep_rows=False)
        log_se = batch.total(np.log(batch.get("se"))) if "se" in batch.columns else None
        return replace(like, statistics=statistics, n=batch.n, log_se=log_se)

    def each_reduced(self, likelihood: "Likelihood", like: Reduced) -> Reduced:
        """With each row as a group."""
        each = self.in_groups(np.arange(len(self)))
        return each.reduced(likelihood, replace(like, groups=pd.RangeIndex(len(self))))


def _response(y: NDArray[Any], classes: pd.Index | None, place: Place) -> Column:
    if y.ndim == 1:
        return Column("y", y, place, levels=classes)
    assert classes is not None
    return Column("y", y, place, headers=None if are_unnamed_columns(classes) else tuple(classes))
