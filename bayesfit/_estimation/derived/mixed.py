"""The expected responses of new rows, under a formula with group terms."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bayesfit._estimation.derived import delta, points
from bayesfit._estimation.derived.columns import Columns, Wanted
from bayesfit._estimation.mixed_rows import MixedRows
from bayesfit._inference.multilevel.latent import Latent, identified, latent_of
from bayesfit._inference.multilevel.point import Point, point_of
from bayesfit._multilevel.combinations import ByRows, Combinations, Sample
from bayesfit._multilevel.function import Mixed
from bayesfit._numeric import FloatArray, Floats, IntArray
from bayesfit._statistics.base import Matrix

SMALL_CHANGE = 1e-4
"""In a predictor's own unit, over which the slope of the expected response is taken."""


@dataclass(frozen=True, eq=False)
class MixedResponses:
    """As `Responses`. The MLE's error is that of the parameters, and of the effects given those."""

    rows: MixedRows
    function: Mixed

    cells_per_row = 1
    rule = None

    def _expected(self, eta: FloatArray, auxiliary: FloatArray, rows: IntArray) -> FloatArray:
        return self.function.expected(eta[..., None], auxiliary, self.rows.new[rows])

    # The MLE

    @cached_property
    def _mle(self) -> Point | None:
        return point_of(self.rows.estimation.mle)

    @cached_property
    def _around_mle(self) -> list[Point]:
        """The points a little way along each step, and then those against each."""
        assert self._mle is not None
        mle = self.rows.estimation.mle
        moves = delta.small_moves(delta.steps_of(self.function, mle)[:, 0])
        return [self._mle.moved_to(theta) for theta in mle.best + np.vstack([moves, -moves])]

    def derivatives(self, rows: IntArray) -> FloatArray:
        if self._mle is None:
            return self.rows.unknown[None, rows]
        predictors = self.rows.predictors.rows(rows)
        eta = np.array([point.values(predictors) for point in self._around_mle])
        auxiliary = np.vstack([point.spread.auxiliary for point in self._around_mle])
        ahead, behind = np.split(self._expected(eta, auxiliary, rows), 2)
        return (ahead - behind) / (2 * delta.SHARE_OF_STEP)

    def errors_of_effects(self, sums: Matrix) -> Floats:
        """Each row's response is taken as linear in its predictor, near the effects' modes."""
        if self._mle is None:
            return np.nan
        rows = np.unique(sums.indices)
        predictors, auxiliary = self.rows.predictors.rows(rows), self._mle.spread.auxiliary
        step = SMALL_CHANGE * self.function.noise_unit(auxiliary)
        eta = self._mle.values(predictors) + np.outer([1, -1], step)
        ahead, behind = self._expected(eta, np.repeat(auxiliary, 2, axis=0), rows)
        slopes = (ahead - behind) / (2 * step)
        by_output = [_summed(sums[:, rows].multiply(own), predictors) for own in slopes.T]
        return np.column_stack([self._mle.conditional_sds(own) for own in by_output])

    # The posterior

    @cached_property
    def _latent(self) -> Latent | None:
        return latent_of(self.rows.estimation.posterior)

    def exact_columns(self, sums: Matrix, wanted: Wanted) -> Columns:
        """Under Gaussian noise a response is its predictor. New groups' effects are not summed."""
        latent, rows = self._latent, np.unique(sums.indices)
        if latent is None or not self.rows.estimation.likelihood.is_linear:
            return {}
        predictors = self.rows.predictors.rows(rows)
        is_each_row = sums.nnz == sums.shape[0] == len(rows)
        if predictors.unseen and not is_each_row:
            return {}
        combinations = predictors if is_each_row else _summed(sums[:, rows], predictors)
        return wanted.columns_of(latent.marginals(combinations, (len(combinations), 1)))

    @cached_property
    def _draws(self) -> tuple[Sample, ByRows]:
        assert self._latent is not None
        rng = np.random.default_rng(self.rows.estimation.seed)
        size = points.number_of_draws(max(self.function.factors.n_effects, len(self.rows.new)))
        sample = self._latent.sample(rng, size)
        return sample, identified(self._latent.tails, self.rows.predictors).draws(sample, rng)

    def values(self, rows: IntArray) -> FloatArray:
        if self._latent is None:
            return np.repeat(self.rows.unknown[None, rows], 2, axis=0)
        sample, predictors = self._draws
        return self._expected(predictors(rows), sample.spread.auxiliary, rows)


def _summed(sums: Matrix, predictors: Combinations) -> Combinations:
    sums = sums.tocsr()
    offset, X, Z = (sums @ own for own in (predictors.offset, predictors.X, predictors.Z))
    return replace(predictors, offset=offset, X=X, Z=Z, unseen=())
