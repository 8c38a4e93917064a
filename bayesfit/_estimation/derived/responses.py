"""The expected responses of some new rows, as functions of a fit's parameters."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Protocol

import numpy as np

from bayesfit._estimation import predicting
from bayesfit._estimation.derived import delta, points
from bayesfit._estimation.derived.columns import Columns, Wanted
from bayesfit._estimation.derived.linear import Linear, as_linear, exact_columns
from bayesfit._estimation.estimation import Estimation
from bayesfit._numeric import FloatArray, Floats, IntArray
from bayesfit._sampling.scores_rule import ScoresRule
from bayesfit._statistics.base import Matrix
from bayesfit.likelihoods._inputs import NewData


class Responses(Protocol):
    """`sums` is a sparse matrix, each of whose rows weighs the new rows of one group."""

    @property
    def cells_per_row(self) -> int:
        """How many numbers a row takes at one value of the parameters."""

    def derivatives(self, rows: IntArray) -> FloatArray:
        """Along each of the MLE's steps, as (steps, rows, outputs)."""

    def errors_of_effects(self, sums: Matrix) -> Floats:
        """The standard errors that any group effects would leave if the parameters were known."""

    def exact_columns(self, sums: Matrix, wanted: Wanted) -> Columns:
        """Those of the posterior's columns that need no points."""

    def values(self, rows: IntArray) -> FloatArray:
        """At points that stand for the posterior, as (points, rows, outputs)."""

    @property
    def rule(self) -> ScoresRule | None:
        """That whose nodes those points are, unless they are draws."""


@dataclass(frozen=True, eq=False)
class PlainResponses:
    """Those of a fit without group terms."""

    estimation: Estimation
    new: NewData

    @property
    def cells_per_row(self) -> int:
        groups, size = self.estimation.model.function.shape
        return size if groups > 1 else 1

    def _at(self, theta: FloatArray, new: NewData) -> FloatArray:
        """For theta of shape (points, groups or 1, parameters)."""
        by_row = theta[:, new.codes] if theta.shape[1] > 1 else theta
        found = self.estimation.likelihood.expected(by_row, new, self.estimation.data)
        return np.broadcast_to(found, (len(theta), len(new), found.shape[-1]))

    # The MLE

    @cached_property
    def _steps(self) -> FloatArray:
        return delta.steps_of(self.estimation.model.function, self.estimation.mle)

    def derivatives(self, rows: IntArray) -> FloatArray:
        new, model = self.new[rows], self.estimation.model
        if model.likelihood.is_linear:  # which keeps the digits that a difference would lose
            changes = self._at(np.nan_to_num(self._steps), new)
        else:
            at_rows = partial(self._at, new=new)
            changes = delta.derivatives(at_rows, self.estimation.mle.for_prediction, self._steps)
        has_no_errors = np.isnan(self._steps[0][:, ~model.parameters.is_auxiliary]).all(1)
        if model.parameters.is_auxiliary.all():
            has_no_errors = np.isnan(self._steps[0]).all(1)
        return np.where(has_no_errors[new.codes, None], np.nan, changes)

    def errors_of_effects(self, sums: Matrix) -> Floats:
        return 0.0

    # The posterior

    def _linear(self, sums: Matrix) -> Linear | None:
        """With a quantity for each sum and output in turn."""
        estimation, size = self.estimation, self.estimation.model.parameters.size
        rows = np.unique(sums.indices)
        new, sums = self.new[rows], sums[:, rows]
        if estimation.likelihood.is_linear:
            design = new.design(bool(estimation.likelihood.has_intercept))
            weights = np.pad(sums @ design, [(0, 0), (0, size - design.shape[1])])
            offset = np.zeros(len(weights))
        elif estimation.model.generalised is not None or estimation.model.curve is not None:
            return None
        else:

            def function(theta: FloatArray) -> FloatArray:
                return weighted(sums, self._at(theta[:, None], new)).reshape(len(theta), -1)

            found = as_linear(function, estimation.map.best[new.codes[0]])
            if found is None:
                return None
            offset, weights = found
        codes = new.codes[sums.indices[sums.indptr[:-1]]]
        return Linear(offset, weights, np.repeat(codes, len(offset) // len(codes)))

    def exact_columns(self, sums: Matrix, wanted: Wanted) -> Columns:
        linear, posterior = self._linear(sums), self.estimation.posterior
        if linear is None:
            return {}
        columns = exact_columns(posterior.for_prediction, linear, wanted)
        is_unknown = np.zeros(len(linear.codes), bool)
        for space in posterior.spaces:
            is_unknown |= space.misses(linear.weights, linear.codes)
        return {name: np.where(is_unknown, np.nan, own) for name, own in columns.items()}

    @cached_property
    def _points(self) -> points.Points:
        posterior = self.estimation.posterior.for_prediction
        by_rule = points.Points.by_rule(posterior, np.arange(posterior.shape[1]))
        return by_rule or points.Points.drawn(posterior, self.estimation.seed, len(self.new))

    def values(self, rows: IntArray) -> FloatArray:
        estimation, new = self.estimation, self.new[rows]
        is_unknown = predicting.undetermined_rows(estimation, estimation.posterior.spaces, new)
        values = self._at(self._points.theta, new)
        return np.where(is_unknown[:, None], np.nan, values) if is_unknown.any() else values

    @property
    def rule(self) -> ScoresRule | None:
        return self._points.rule


def weighted(sums: Matrix, values: FloatArray) -> FloatArray:
    """Of values as (points, rows, outputs), which gives (points, sums, outputs)."""
    n_points, n_rows, n_outputs = values.shape
    by_row = values.swapaxes(0, 1).reshape(n_rows, -1)
    return np.asarray(sums @ by_row).reshape(-1, n_points, n_outputs).swapaxes(0, 1)
