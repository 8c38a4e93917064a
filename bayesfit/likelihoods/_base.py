"""What a likelihood does: reduce rows, make a likelihood function of them, and describe a new
observation.
"""

from collections import Counter
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from bayesfit._data.batch import Batch
from bayesfit._data.column import dense
from bayesfit._data.schema import Response
from bayesfit._distributions.base import ArrayDistribution
from bayesfit._errors import DataError, ModelError, listing, show
from bayesfit._functions.base import LikelihoodFunction
from bayesfit._numeric import Array
from bayesfit._statistics.base import Statistics
from bayesfit._statistics.reduced import Reduced


@dataclass(frozen=True, eq=False)
class NewData:
    """Rows to predict: each one's group, its trials or exposure as a column, and its X."""

    codes: Array
    size: Array
    X: Any

    def __getitem__(self, rows: Array) -> "NewData":
        return replace(self, codes=self.codes[rows], size=self.size[rows], X=self.X[rows])

    def design(self, intercept: bool) -> Array:
        return np.hstack([np.ones((len(self.codes), int(intercept))), dense(self.X)])

    def linear(self, theta: Array, intercept: bool, outputs: int = 1) -> Array:
        """The predictors (nodes, rows, outputs), for `theta` of shape (nodes, rows or 1, all)."""
        width = self.X.shape[1] + intercept
        table = theta[..., : outputs * width].reshape(*theta.shape[:2], outputs, width)
        slopes = table[..., int(intercept) :]
        if theta.shape[1] == 1:
            product = self.X @ slopes.reshape(len(theta) * outputs, width - intercept).T
            eta = product.reshape(len(self.codes), len(theta), outputs).swapaxes(0, 1)
        else:
            eta = np.einsum("rj,srkj->srk", dense(self.X), slopes)
        return eta + table[..., 0] if intercept else eta


@dataclass(frozen=True, repr=False)
class Likelihood:
    """The base of all likelihoods."""

    inputs: ClassVar[tuple[str, ...]] = ()
    """The inputs that it takes beside y, frequency and by."""
    required: ClassVar[tuple[str, ...]] = ()
    _forms: ClassVar[Mapping[str, type[LikelihoodFunction]]] = {}
    """How it is listed in the conjugacy table, for each likelihood function that it can make."""

    @staticmethod
    def _all() -> list[type["Likelihood"]]:
        def below(kind: type[Likelihood]) -> list[type[Likelihood]]:
            return [kind, *(found for child in kind.__subclasses__() for found in below(child))]

        return sorted(below(Likelihood)[1:], key=lambda kind: kind.__name__)

    @property
    def goes_by_position(self) -> bool:
        """Whether it holds values for the columns of y without naming them."""
        return False

    def _penalty_terms(self) -> tuple[float | None, tuple[str, ...]]:
        """The noise variance that a penalty is set against, and the conventions that follow it.

        In the other conventions, a prior from `from_penalty` keeps the sd that it was made with.
        """
        return None, ()

    def response(self, given: Mapping[str, Any]) -> Response:
        """How y is read, given the other inputs."""
        return "number"

    def reduce(self, batch: Batch, keep_rows: bool) -> Statistics:
        """Check the rows and reduce them. `keep_rows` is set if the solver needs them."""
        raise NotImplementedError

    def is_possible(self, statistics: Any, n: Array) -> Array:
        """For each group, whether `n` rows could have given these statistics of a saved fit."""
        return np.ones(len(n), bool)

    def _observations(self, data: Reduced) -> Array:
        """Each group's sample size. That is its rows, unless a row holds several trials."""
        return data.n

    def classes_of(self, batch: Batch) -> pd.Index | None:
        """The labels of the statistics' category axis, if they have one."""
        return None

    def _function(self, data: Reduced, prior: object) -> LikelihoodFunction:
        raise NotImplementedError

    def _outputs(self, data: Reduced, function: LikelihoodFunction) -> tuple[Hashable, ...] | None:
        """The names of an observation's parts, if it has several."""
        return None

    def _observation(self, theta: Array, new: NewData, data: Reduced) -> ArrayDistribution:
        """The distribution of new rows, for parameters of shape (nodes, rows or 1, parameters)."""
        raise NotImplementedError

    def _expected(self, theta: Array, new: NewData, data: Reduced) -> Array:
        return self._observation(theta, new, data).mean()

    def _predictive(self, posterior: ArrayDistribution, new: NewData) -> ArrayDistribution | None:
        """The posterior predictive distribution, if it has a closed form."""
        return None

    def _observed(self, predictive: ArrayDistribution) -> ArrayDistribution:
        """The distribution of y, for a likelihood whose other methods describe a transform of
        it.
        """
        return predictive

    def _set_number(self, name: str, positive: bool = True) -> None:
        value = getattr(self, name)
        if value is not None:
            real = isinstance(value, int | float | np.number) and np.isfinite(value)
            if not real or (positive and value <= 0):
                wanted = "a finite number" + " above 0" * positive
                raise ModelError(
                    f"{type(self).__name__}'s {name} must be {wanted}, not {show(value)}."
                )
            object.__setattr__(self, name, float(value))

    def __repr__(self) -> str:
        def shown(value: Any) -> str:
            return (
                f"{value:.6g}"
                if isinstance(value, float)
                else getattr(value, "__name__", show(value))
            )

        given = [(f.name, getattr(self, f.name), f.default) for f in fields(self)]
        changed = [f"{name}={shown(value)}" for name, value, default in given if value != default]
        return f"{type(self).__name__}({', '.join(changed)})"


def parameter_names(*names: Hashable) -> tuple[Hashable, ...]:
    if len(set(names)) < len(names):
        twice = [name for name, count in Counter(names).items() if count > 1]
        mend = "Rename the column."
        if any(str(name).startswith("intercept") for name in twice):
            mend = "Rename the column or, if it is a column of ones, pass intercept=False."
        raise DataError(f"Two parameters would be named {listing(twice)}. {mend}")
    return names


def trials_of(batch: Batch) -> Array:
    """The rows' trials, checked against their successes."""
    successes, column = batch.y.counts("a count of successes"), batch.columns["trials"]
    trials = column.counts("a number of trials")
    for row in np.flatnonzero(successes > trials)[:1]:
        batch.y.refuse(
            row, f"that is more than the {show(trials[row])} trials in {show(column.name)}."
        )
    return trials


def exposure_of(batch: Batch) -> Array:
    """The rows' exposure, checked against their events."""
    events = batch.y.counts("a count of events")
    if "exposure" not in batch.columns:
        return np.ones(batch.size)
    column = batch.columns["exposure"]
    column.require(column.values >= 0, "an exposure cannot be negative.")
    column.require(
        (column.values > 0) | (events == 0), "there are events in that row, so it must be above 0."
    )
    return column.values
