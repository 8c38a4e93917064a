"""A part of a fit whose results no other row touches, such as one group of `by=`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from bayesfit._distributions.base import ArrayDistribution
from bayesfit._estimation import predicting
from bayesfit._estimation.estimation import Estimation
from bayesfit._functions.generalised import Generalised
from bayesfit._functions.rank import RowSpace
from bayesfit._functions.results import Estimate
from bayesfit._inference.cut_points import FAR
from bayesfit._inference.inference import Inference
from bayesfit._loo.rows import Sample
from bayesfit._model.model import Model
from bayesfit._numeric import FloatArray, IntArray
from bayesfit._statistics.reduced import Reduced
from bayesfit._statistics.stacks import BLOCK_CELLS
from bayesfit.likelihoods._inputs import NewData
from bayesfit.likelihoods._observations import Observations
from bayesfit.priors import Prior

Some = IntArray | slice
"""Some of a part's rows."""

MOST_DRAWS = 4000
"""Of a posterior. They leave an error of about sqrt(parameters / 8000) in the total score."""
LEAST_DRAWS = 400
"""With so many rows that there are no more, each row hardly moves the posterior."""
MOST_CORRECTED_ROWS = 2000
"""With more, a normal approximation's error is small beside the standard error of the total."""
LEAST_CACHED_ROWS = 256
"""However wide X is, so that its matrix products stay efficient."""


@dataclass(frozen=True, eq=False)
class Part:
    """Its methods take values of its own parameters as rows, and give (values, rows)."""

    sample: Sample
    places: IntArray
    """The positions of its rows in the sample."""
    groups: IntArray
    """Those of the fit's groups that it holds, in ascending order."""

    draw_cells = 1e8
    """Draws times rows that take a few seconds."""
    takes_all_rows = False
    """Whether the densities of a few rows take as long as those of all."""

    @classmethod
    def of_group(cls, sample: Sample, group: int) -> Self:
        if len(sample.data.n) == 1:
            return cls(sample, np.arange(len(sample.rows)), np.zeros(1, np.intp))
        return cls(sample, sample.by_group[group], np.array([group]))

    @cached_property
    def rows(self) -> Observations:
        whole = self.sample.rows
        return whole if len(self.places) == len(whole) else whole[self.places]

    # Its results

    @property
    def inference(self) -> Inference:
        return self.sample.estimation.inference

    @property
    def position(self) -> int:
        """Among the groups of its `inference`."""
        return int(self.groups[0])

    @property
    def model(self) -> Model:
        return self.inference.model.groups[self.position]

    def estimate(self, estimator: str) -> Estimate:
        """That of all the groups of its `inference`."""
        return self.inference.mle if estimator == "mle" else self.inference.map

    def theta(self, estimator: str) -> FloatArray:
        return self.estimate(estimator).for_prediction[self.position]

    def has_flag(self, estimator: str, code: str) -> bool:
        flags = (flag for flag in self.estimate(estimator).flags if flag.code == code)
        return any(flag.groups is None or self.position in flag.groups for flag in flags)

    @property
    def posterior(self) -> ArrayDistribution:
        return self.inference.posterior.for_prediction.rows([self.position])

    def draws(self, n_rows: int) -> FloatArray:
        """Of equal weight. For one parameter they are evenly spaced quantiles."""
        size = self._number_of_draws(n_rows)
        levels = (np.arange(size) + 0.5) / size
        posterior = self.posterior
        if posterior.shape[1] == 1:
            return posterior.quantile(levels[:, None, None])[:, 0]
        points, weights = posterior.nodes()
        return points[np.searchsorted(np.cumsum(weights), levels)]

    def log_corrections(self, draws: FloatArray) -> FloatArray:
        """The log weights that take draws from a normal approximation to the posterior itself."""
        if len(self.rows) > MOST_CORRECTED_ROWS or not self.posterior.is_gaussian:
            return np.zeros(len(draws))
        regression = self.model.regression
        if regression is not None and regression.outputs_shift_together:
            return np.zeros(len(draws))  # a normal whose classes sum to zero has no density
        theta = draws[:, None]
        return (self.model.log_posterior(theta) - self.posterior.joint_logpdf(theta))[:, 0]

    def _number_of_draws(self, n_rows: int) -> int:
        """It is even, since some draws come in mirrored pairs."""
        return 2 * int(np.clip(self.draw_cells / n_rows, LEAST_DRAWS, MOST_DRAWS) / 2)

    # Its rows' densities

    def log_densities(self, theta: FloatArray, some: Some) -> FloatArray:
        """What the log likelihood loses with one observation of each row."""
        return self.sample.log_densities(theta[:, None], self.rows[some])

    def scores(self, theta: FloatArray, some: Some) -> FloatArray | None:
        """Those of an estimate at theta, if they are not the `log_densities`."""
        return None

    def predictor_derivatives(
        self, theta: FloatArray, some: Some
    ) -> tuple[FloatArray, FloatArray] | None:
        likelihood = self.sample.estimation.likelihood
        return likelihood.predictor_derivatives(theta, self.rows[some], self.sample.data)

    def regression(self) -> tuple[Generalised, NewData] | None:
        """If it has a family, the regression whose coefficients come first in theta, and its X."""
        function = self.sample.estimation.model.generalised
        return None if function is None else (function, self.rows.new)

    # A refit

    def without(self, row: int) -> Self:
        """The same part of a new fit, which lacks one observation of a row."""
        frequency = self.rows.frequency.copy()
        frequency[row] -= 1
        return self.refitted(replace(self.rows, frequency=frequency), self._prior_without(row))

    def _prior_without(self, row: int) -> Prior:
        """One that takes its units from the data takes them from the rows of all the parts."""
        sample, estimation = self.sample, self.sample.estimation
        if len(self.groups) == len(sample.data.n):
            return estimation.prior
        if not estimation.prior.takes_units_from_data:
            return estimation.model.prior
        return self.model_of_others(row).prior

    def model_of_others(self, row: int) -> Model:
        """That of all the parts, without one observation of a row of this one."""
        sample, estimation = self.sample, self.sample.estimation
        frequency = sample.rows.frequency.copy()
        frequency[self.places[row]] -= 1
        others = replace(sample.rows, frequency=frequency)
        stored = others.reduced(estimation.likelihood, sample.data)
        return self._variant(estimation, stored, estimation.prior).model

    def refitted(self, rows: Observations, prior: Prior) -> Self:
        """It serves only for its results."""
        estimation, like = self.sample.estimation, self.sample.data
        if like.groups is not None:
            like = replace(like, groups=like.groups[self.groups])
        own = rows.in_groups(np.searchsorted(self.groups, rows.codes))
        stored = own.reduced(estimation.likelihood, like)
        sample = Sample(self._variant(estimation, stored, prior), stored, own)
        return replace(self, sample=sample, groups=np.arange(len(self.groups)))

    def _variant(self, estimation: Estimation, stored: Reduced, prior: Prior) -> Estimation:
        return estimation.variant(stored=stored, prior=prior)

    def is_undetermined(self, refit: Self, estimator: str, row: int) -> bool:
        """Whether the other rows say nothing of some coefficient that this row involves."""
        if self.model.curve is not None:  # whose rows have no columns to tell by
            return refit._n_unidentified(estimator) > self._n_unidentified(estimator)
        new = self.rows.one(row).in_groups(np.zeros(1, np.intp)).new
        spaces = refit._spaces(estimator)
        return bool(predicting.undetermined_rows(refit.sample.estimation, spaces, new)[0])

    def _spaces(self, estimator: str) -> tuple[RowSpace, ...]:
        is_estimate = estimator != "posterior"
        return (self.estimate(estimator) if is_estimate else self.inference.posterior).spaces

    def _n_unidentified(self, estimator: str) -> int:
        """How many directions among its coefficients the rows say nothing of."""
        return sum(
            np.sum(len(space.columns) - space.rank[space.groups == self.position])
            for space in self._spaces(estimator)
        )

    def score_after(self, refit: Self, estimator: str, row: int) -> FloatArray:
        """The row's log density at the refit's estimate, as an array of one."""
        theta = refit.theta(estimator)[None]
        values = self.log_densities(theta, np.array([row]))[0]
        if np.any(abs(theta) == FAR):  # an infinite cut point, beyond which nothing is possible
            values = np.where(values < -FAR / 2, -np.inf, values)
        return at_limit(values, theta, self.sample, self.rows.codes[[row]])


@dataclass(frozen=True, eq=False)
class Parts:
    """All those of a sample. Each is made when it is first asked for."""

    sample: Sample
    owners: IntArray
    """For each row, the number of its part."""
    make: Callable[[int], Part]

    def members(self) -> list[Part]:
        return [self.make(number) for number in np.flatnonzero(np.bincount(self.owners)).tolist()]

    def find(self, row: int) -> tuple[Part, int]:
        """The part that holds a row of the sample, and the row's position there."""
        part = self.make(int(self.owners[row]))
        return part, int(np.searchsorted(part.places, row))


def at_limit(values: FloatArray, theta: FloatArray, sample: Sample, codes: IntArray) -> FloatArray:
    """Mend the log densities that are NaN at an estimate such as a variance of 0.

    All the probability is then on the other rows' fit. A row that lies on it too, so that the
    likelihood of all the rows is unbounded, scores inf. Any other row scores -inf.
    """
    is_degenerate = np.isnan(values) & ~np.isnan(theta).any(-1)
    if not is_degenerate.any():
        return values
    mle = sample.estimation.inference.mle
    is_unbounded = np.any(np.isposinf(mle.best), axis=1)
    for flag in mle.flags:
        if flag.code == "exact_fit":
            is_unbounded[slice(None) if flag.groups is None else flag.groups] = True
    of_rows = is_unbounded[codes if len(is_unbounded) > 1 else 0]
    return np.where(is_degenerate, np.where(of_rows, np.inf, -np.inf), values)


def cached_rows(width: int) -> int:
    """How many rows of this width to work on at once."""
    return max(LEAST_CACHED_ROWS, BLOCK_CELLS // (width + 1))


def along_steps(new: NewData, intercept: bool, steps: FloatArray, outputs: int = 1) -> FloatArray:
    """The change in the predictors along each row of `steps`, as (rows, outputs, steps)."""
    return np.moveaxis(new.linear(steps[:, None], intercept, outputs), 0, -1)
