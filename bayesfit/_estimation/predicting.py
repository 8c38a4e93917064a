"""Expected responses and predictive distributions for new rows."""

from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import pandas as pd

from bayesfit._distributions.base import ArrayDistribution
from bayesfit._distributions.heavy_tailed import HeavyTailed
from bayesfit._distributions.labels import Labels
from bayesfit._distributions.mixture import Mixture, Piecewise, WithMoments
from bayesfit._distributions.observations import Exponentiated
from bayesfit._distributions.symmetric import Normal
from bayesfit._errors import DataError, show
from bayesfit._estimation.estimation import Estimation
from bayesfit._estimation.far_moments import (
    CountMoments,
    LogNormalMoments,
    has_infinite_square_of_rate,
)
from bayesfit._estimation.moments import SQUARE_OF_EXPECTED
from bayesfit._estimation.new_rows import NewRows
from bayesfit._estimation.nodes import predictive_nodes
from bayesfit._estimation.unsettled import mixture_for
from bayesfit._functions.rank import RowSpace
from bayesfit._numeric import BoolArray, FloatArray, IntArray, slices
from bayesfit.likelihoods._inputs import NewData

ROWS_AT_ONCE = 200
"""In a mixture over some thousands of parameter values, which bounds its memory."""


def labels_of(estimation: Estimation, index: pd.Index | None) -> Labels:
    """For the predictions of the rows in `index`."""
    return Labels(index, estimation.likelihood.output_names(estimation.data, estimation.prior))


def expected_of(rows: NewRows, using: str) -> FloatArray:
    """Of shape (rows, outputs), for any kind of model."""
    estimation = rows.estimation
    if using not in ("mle", "map", "posterior"):
        raise ValueError(f"using must be 'mle', 'map' or 'posterior', not {show(using)}.")
    if not estimation.schema.has_group_terms:
        return expected(estimation, rows.new, using)
    if using == "posterior":
        return predictive_of(rows).mean() if len(rows.new) else np.zeros((0, 1))
    from bayesfit._estimation.mixed_rows import MixedRows

    mixed = MixedRows.of(rows)
    return mixed.at(estimation.mle if using == "mle" else estimation.map)


def predictive_of(rows: NewRows) -> ArrayDistribution:
    """Likewise."""
    if rows.estimation.schema.has_group_terms and len(rows.new):
        from bayesfit._estimation.mixed_rows import MixedRows

        return MixedRows.of(rows).predictive()
    return predictive(rows.estimation, rows.new)


def has_infinite_variance(rows: NewRows) -> BoolArray:
    """Marks the rows whose expected response has an infinite posterior mean square."""
    estimation, new = rows.estimation, rows.new
    if estimation.schema.has_group_terms:
        from bayesfit._estimation.mixed_rows import MixedRows

        return MixedRows.of(rows).is_infinite(SQUARE_OF_EXPECTED)
    if not estimation.prior.is_hierarchical:
        if _is_poisson(estimation):
            return has_infinite_square_of_rate(estimation, new)
        if _is_log_normal_without_closed_form(estimation):
            return LogNormalMoments(estimation, new).has_infinite_square_of_mean()
    from bayesfit._estimation.infinite_rows import infinite_rows

    return infinite_rows(estimation, new, SQUARE_OF_EXPECTED)


def expected(estimation: Estimation, new: NewData, using: str) -> FloatArray:
    """Of shape (rows, outputs)."""
    likelihood = estimation.likelihood
    if using in ("mle", "map"):
        estimate = estimation.mle if using == "mle" else estimation.map
        theta, spaces = estimate.for_prediction, estimate.spaces
        if using == "mle" and estimation.prior.is_hierarchical:
            theta = _with_population_for_empty_groups(estimation, theta)
    else:
        theta, spaces = estimation.posterior.for_prediction.mean(), estimation.posterior.spaces
        # A coefficient without a mean need not spoil a row's, as when the row does not involve it.
        is_linear = likelihood.is_linear or _link(estimation) == "identity"
        if not is_linear or _lacks_coefficient_means(estimation, theta):
            return predictive(estimation, new).mean()
    by_row = theta[new.codes] if len(theta) > 1 else theta
    values = likelihood.expected(by_row[None], new, estimation.data)[0]
    return np.where(undetermined_rows(estimation, spaces, new)[:, None], np.nan, values)


def _link(estimation: Estimation) -> str | None:
    function = estimation.model.generalised
    return None if function is None else function.family.link


def _with_population_for_empty_groups(estimation: Estimation, mle: FloatArray) -> FloatArray:
    """A group without data has no MLE of its own, but its population has."""
    is_empty = estimation.data.n == 0
    if not is_empty.any():
        return mle
    inference = estimation.inference
    from bayesfit._inference.multilevel.members import given_populations

    pooled = given_populations(inference, [stratum.inference.mle for stratum in inference.strata])
    return np.where(is_empty[:, None], pooled.for_prediction, mle)


def _lacks_coefficient_means(estimation: Estimation, means: FloatArray) -> bool:
    is_missing = ~np.isfinite(means[:, : estimation.model.n_coefficients])
    return bool(is_missing.any()) and estimation.inference.closed_form is None


def predictive(estimation: Estimation, new: NewData) -> ArrayDistribution:
    """The distribution of each new row, averaged over the posterior."""
    likelihood, posterior = estimation.likelihood, estimation.posterior
    if not len(new):
        raise DataError("There are no rows to predict for.")
    if estimation.prior.is_hierarchical:
        from bayesfit._estimation.pooled_rows import pooled_predictive

        return _with_infinite_moments(estimation, new, pooled_predictive(estimation, new))
    undetermined = undetermined_rows(estimation, posterior.spaces, new)
    if estimation.inference.closed_form is not None:
        closed = likelihood.predictive(posterior.for_prediction, new)
        if closed is not None:
            return likelihood.observed(_masked(closed, undetermined))
    order = np.argsort(new.codes, kind="stable")
    by_group = np.split(order, np.flatnonzero(np.diff(new.codes[order])) + 1)
    pieces_by_group = {
        int(new.codes[rows[0]]): [rows[part] for part in slices(len(rows), ROWS_AT_ONCE)]
        for rows in by_group
    }
    pieces = [piece for own in pieces_by_group.values() for piece in own]
    averaging = _Averaging(estimation, new, pieces_by_group, undetermined)
    return _with_far_moments(estimation, new, likelihood.observed(Piecewise(pieces, averaging)))


def _with_far_moments(
    estimation: Estimation, new: NewData, averaged: ArrayDistribution
) -> ArrayDistribution:
    """Mend the mean and sd of an average over nodes, if they may come from beyond the nodes."""
    if _is_poisson(estimation):
        return WithMoments(averaged, CountMoments(estimation, new, averaged))
    if _is_log_normal_without_closed_form(estimation):
        return WithMoments(averaged, LogNormalMoments(estimation, new))
    return _with_infinite_moments(estimation, new, averaged)


def _with_infinite_moments(
    estimation: Estimation, new: NewData, averaged: ArrayDistribution
) -> ArrayDistribution:
    is_pooled = estimation.prior.is_hierarchical and estimation.schema.response == "positive"
    if _link(estimation) != "log" and not is_pooled:
        return averaged
    from bayesfit._estimation.infinite_rows import infinite_rows, with_infinite_moments

    return with_infinite_moments(averaged, partial(infinite_rows, estimation, new))


def _is_poisson(estimation: Estimation) -> bool:
    function = estimation.model.generalised
    return function is not None and function.family.is_poisson


def _is_log_normal_without_closed_form(estimation: Estimation) -> bool:
    """Whether it is one sample's, and its variance is unknown and has no inverse-gamma tail."""
    observed = estimation.likelihood.observed(Normal(0.0, 1.0))
    has_unknown_variance = isinstance(observed, Exponentiated) and not observed.light
    if not has_unknown_variance or estimation.inference.closed_form is not None:
        return False
    noise = estimation.model.noise
    return noise is None or not noise.is_conjugate


@dataclass(frozen=True, eq=False)
class _Averaging:
    """Builds the predictive distribution of some rows, which are all of one group."""

    estimation: Estimation
    new: NewData
    pieces_by_group: dict[int, list[IntArray]]
    undetermined: BoolArray
    nodes: dict[int, tuple[FloatArray, FloatArray]] = field(default_factory=dict)

    def __call__(self, rows: IntArray) -> ArrayDistribution:
        likelihood, part = self.estimation.likelihood, self.new[rows]
        group = int(part.codes[0])
        posterior = self.estimation.posterior.for_prediction.rows(np.array([group]))
        closed = likelihood.predictive(posterior, replace(part, codes=np.zeros_like(part.codes)))
        if closed is not None:
            return closed
        if group not in self.nodes:
            # All the group's rows share the nodes, so that one draw of them shares one value.
            pieces = self.pieces_by_group[group]
            observations = (partial(self._observation, self.new[piece]) for piece in pieces)
            self.nodes[group] = predictive_nodes(posterior, observations)
        theta, weights = self.nodes[group]
        function = self.estimation.model.generalised
        kind = Mixture if function is None else mixture_for(function.family)
        mixture = kind(_masked(self._observation(part, theta), self.undetermined[rows]), weights)
        regression = self.estimation.model.regression
        if not posterior.is_sampled or regression is None or not regression.has_gaussian_noise:
            return mixture
        return HeavyTailed.of(mixture, self._tail_indices(part, group)[:, None])

    def _tail_indices(self, new: NewData, group: int) -> FloatArray:
        """Those of new rows with Gaussian noise, which no finite set of nodes can show.

        A row has the noise sd's own. If the data says nothing of its mean, it also has those of
        the coefficients that it involves.
        """
        inference = self.estimation.inference.groups[group]
        model, indices = inference.model, inference.survey.tails.indices.min(axis=0)
        found = np.full(len(new), np.inf)
        if model.noise is not None:
            found[:] = indices[-1] if model.noise.is_sd else 2 * indices[-1]
        of_coefficients = indices[: model.n_coefficients]
        design = design_of(self.estimation, new)
        if model.linear is None or design is None or of_coefficients.min() > 2:
            return found
        space = model.linear.row_space(np.arange(model.n_coefficients))
        is_outside = space.misses(design, np.zeros(len(new), np.intp))
        of_rows = np.where(design != 0, of_coefficients, np.inf).min(axis=1)
        return np.where(is_outside, np.minimum(found, of_rows), found)

    def _observation(self, new: NewData, theta: FloatArray) -> ArrayDistribution:
        return self.estimation.likelihood.observation(theta[:, None], new, self.estimation.data)


def _masked(distribution: ArrayDistribution, undetermined: BoolArray) -> ArrayDistribution:
    if not undetermined.any():
        return distribution
    return distribution.map(lambda field: np.where(undetermined[:, None], np.nan, field))


def undetermined_rows(
    estimation: Estimation, spaces: tuple[RowSpace, ...], new: NewData
) -> BoolArray:
    """Which rows ask about a combination of coefficients that the data could not identify."""
    missed = np.zeros(len(new), bool)
    spaces = tuple(space for space in spaces if len(space.groups))
    design = design_of(estimation, new) if spaces else None
    if design is None:
        return missed
    function = estimation.model.regression
    assert function is not None
    contrasts = np.eye(function.outputs)
    if function.outputs_shift_together:  # then only the differences between classes matter
        contrasts = contrasts - contrasts[0]
    for space in spaces:
        for contrast in contrasts:
            missed |= space.misses_rows(np.kron(contrast, design), new.codes)
    return missed


def design_of(estimation: Estimation, new: NewData) -> FloatArray | None:
    """What one output's coefficients are multiplied by, if the prediction is linear in them."""
    intercept = estimation.likelihood.has_intercept
    if intercept is not None:
        return new.design(intercept)
    is_one_mean = not estimation.data.features and estimation.model.n_coefficients == 1
    return np.ones((len(new), 1)) if is_one_mean else None
