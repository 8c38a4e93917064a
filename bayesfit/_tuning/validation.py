"""Choosing a prior's strength by cross-validation.

The data is read once, with the fold as one more group key. A training set is then a merger of the
other folds' statistics. Throughout, strengths run from the strongest to the weakest.
"""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from bayesfit._data.schema import Schema
from bayesfit._errors import DataError, Note
from bayesfit._estimation.checks import check_new_model
from bayesfit._estimation.estimation import Estimation
from bayesfit._fit.fit import Fit
from bayesfit._inference.sweep import is_proper_at, modes_along, strength_range
from bayesfit._model.model import Model
from bayesfit._numeric import FloatArray
from bayesfit._progress import with_progress
from bayesfit._statistics.reduced import Reduced
from bayesfit._statistics.rows import Rows
from bayesfit._tuning.noise import noise_variance
from bayesfit._tuning.scoring import own_costs, predictable_part, total_losses
from bayesfit._tuning.training_sets import Folds
from bayesfit._tuning.tuning import Tuning
from bayesfit.likelihoods import Likelihood
from bayesfit.losses import Loss
from bayesfit.priors import Prior

LINEAR_GRID_SIZE = 100
"""The strengths tried by default in a linear regression, as in scikit-learn's `LassoCV`."""
GRID_SIZE = 30
"""In any other regression, where each strength costs a descent over the rows."""

OUTLYING = 10
"""In sds of the other folds' scores. Of five Gaussian scores, one is this high in 0.7% of sets."""
CONSTANT = 0.25
"""An excess that varies by less than this share over the strengths has little to do with them."""
LEAST_OTHER_FOLDS = 3
"""With fewer, their sd is too rough to call any fold outlying."""

AT_STRONGEST = "The choice is the strongest prior tried, so the columns predict little or nothing."
AT_WEAKEST = "The choice is the weakest prior tried, so a weaker one might predict as well."
AT_WEAKEST_PROPER = (
    "The scores favour a prior so weak that its density has no finite integral. The choice is the "
    "weakest prior tried that has one."
)


def by_validation(
    likelihood: Likelihood,
    unit_prior: Prior,
    by_fold: Reduced,
    schema: Schema,
    seed: int,
    strengths: FloatArray | None,
    score: Loss | None,
    one_se: bool,
) -> Tuning:
    """Choose the k for which the MAP under `unit_prior.scaled(k)` best predicts held-out rows.

    An unknown noise variance is held at 1 meanwhile, which makes k an ordinary penalty on the sum
    of squares. It is estimated once k is chosen.
    """
    folds = Folds.of(by_fold)
    stored = folds.whole()
    learns_noise = likelihood.has_unknown_noise
    working = likelihood.with_noise(1.0) if learns_noise else likelihood
    coded, working_prior = stored.coded(schema.design), unit_prior
    if unit_prior.takes_units_from_data:  # from all the rows, and not from the working noise
        working_prior = Estimation(likelihood, unit_prior, coded, schema, None, seed).model.prior
    whole = Estimation(working, working_prior, coded, schema, None, seed)
    check_new_model(whole.model)
    folds = replace(folds, by_fold=by_fold.coded(schema.design))
    validation = _Validation(whole, folds, strengths, score)

    mean, se = validation.mean_and_se()
    preferred = _preferred(mean, se, one_se)
    # A heavy-tailed density to a low power has a MAP, but a fit needs a proper prior.
    for chosen in range(preferred, -1, -1):
        variance = validation.noise_variance(chosen) if learns_noise else 1.0
        k = float(validation.strengths[chosen]) / variance
        if is_proper_at(whole.model, k):
            break
    if learns_noise:
        likelihood = likelihood.with_noise(np.sqrt(variance))

    stored = _without_needless_rows(stored, validation.groups[0])
    own = Estimation(likelihood, unit_prior.scaled(k), stored, schema, None, seed)
    columns = {"score": mean, "se": se, "chosen": np.arange(len(mean)) == chosen}
    table = pd.DataFrame(columns, pd.Index(validation.strengths, name="strength"))[::-1]
    notes = _edge_notes(chosen, preferred, len(mean)) + _unscored_notes(
        validation.held_out.unscored
    )
    return Tuning(own.prior, own.likelihood, "cv", notes, partial(Fit, own), table.copy)


class _HeldOut(NamedTuple):
    """Means over each fold's rows, as folds by strengths."""

    own_cost: FloatArray
    score: FloatArray
    unscored: float
    """How many rows were left out, since no strength could predict them."""


@dataclass(frozen=True, eq=False)
class _Validation:
    """The fits that leave out one fold each, at every strength."""

    whole: Estimation
    """All the data, under the prior of strength 1."""
    folds: Folds
    grid: FloatArray | None
    score: Loss | None

    @cached_property
    def groups(self) -> list[Model]:
        """The model of all the data, for each group that has any."""
        return [model for model in self._models_to_fit(self.whole.data) if model.function.n[0] > 0]

    @cached_property
    def strengths(self) -> FloatArray:
        """The user's grid, or else one that covers the range of every group."""
        if self.grid is not None:
            return self.grid
        ranges = [strength_range(model, model.auxiliary_start()) for model in self.groups]
        count = GRID_SIZE if self.groups[0].linear is None else LINEAR_GRID_SIZE
        return np.geomspace(np.max(ranges), np.min(ranges), count)

    def _model(self, data: Reduced) -> Model:
        likelihood, prior = self.whole.likelihood, self.whole.prior
        return Model.of(likelihood, prior, likelihood.likelihood_function(data, prior))

    def _models_to_fit(self, data: Reduced) -> list[Model]:
        """One for each group, with its own prior if that differs by group."""
        rows = data.rows
        if self.whole.likelihood.is_linear and rows is not None and _is_dense(rows):
            # The rows were kept only for scoring, and a fit is far quicker from their factor.
            data = replace(data, statistics=rows.factor(len(data.n)))
        models = self._model(data).groups
        if data.groups is None:
            return models
        return [
            replace(model, prior=model.prior.of_group(data.groups, g))
            for g, model in enumerate(models)
        ]

    @cached_property
    def held_out(self) -> _HeldOut:
        folds = self.folds
        if np.count_nonzero(folds.n, axis=0).max() < 2:
            raise DataError(
                "Each group lies in one fold, so none can be validated. Use other folds."
            )
        training_sets = folds.training_sets()
        by_fold = [
            self._validate(next(training_sets), folds.held_out(fold))
            for fold in with_progress("folds", range(len(folds)))
        ]
        costs, scores, unscored = map(np.array, zip(*by_fold))
        is_scored = unscored < folds.n.sum(axis=1)
        if is_scored.sum() < 2:
            raise DataError(
                "Too few folds hold an outcome that also occurs in the others, so nothing can be "
                "validated. Use other folds."
            )
        return _HeldOut(costs[is_scored], scores[is_scored], unscored.sum())

    def _validate(self, train: Reduced, test: Reduced) -> _HeldOut:
        """The mean own cost and the mean score of one fold's rows, at each strength.

        The prior is scaled by the training set's share of the rows, so that the penalty per row is
        the same as in the final fit.
        """
        cost = np.zeros(len(self.strengths))
        score = np.zeros(len(self.strengths))
        unscored = 0.0
        pairs = zip(self._models_to_fit(train), self._model(test).groups)
        for g, (fitted, tested) in enumerate(pairs):
            if not train.n[g] or not test.n[g]:
                continue
            part = predictable_part(tested, fitted)
            unscored += test.n[g] - part.function.n[0]
            if not part.function.n[0]:
                continue
            thetas = modes_along(fitted, self.strengths * train.n[g] / self.whole.data.n[g])
            cost += own_costs(part, thetas)
            if self.score is not None:
                score += total_losses(part, thetas, self.score, test)
        count = test.n.sum() - unscored
        return _HeldOut(cost / count, (cost if self.score is None else score) / count, unscored)

    def mean_and_se(self) -> tuple[FloatArray, FloatArray]:
        """Each strength's mean score over the folds, and the standard error of that mean."""
        scores = self.held_out.score
        return scores.mean(axis=0), _without_constant_excess(scores).std(axis=0, ddof=1) / np.sqrt(
            len(scores)
        )

    def noise_variance(self, position: int) -> float:
        """An estimate at one strength."""
        thetas = [modes_along(model, self.strengths[: position + 1])[-1] for model in self.groups]
        variance = noise_variance(self.groups, thetas, self.held_out.own_cost[:, position].mean())
        if not variance > 0:
            raise DataError("y varies too little to learn the noise. Give the likelihood sd=.")
        return variance


def _is_dense(rows: Rows) -> bool:
    """Rows that are on Dask's workers come from a frame, and so are never sparse."""
    return not rows.is_local or not any(sparse.issparse(block.X) for block in rows.blocks)


def _without_needless_rows(stored: Reduced, model: Model) -> Reduced:
    """What an ordinary fit would keep, which for a dense linear regression is only the factor."""
    needs_rows = model.linear is None or model.linear.closed_form_is_costly
    if needs_rows or stored.rows is None:
        return stored
    return replace(stored, statistics=stored.rows.factor(len(stored.n)))


def _without_constant_excess(scores: FloatArray) -> FloatArray:
    """The scores, as folds by strengths, less what sets a fold far above the rest at all strengths.

    Rows that every candidate predicts equally badly add a constant to their fold's score. That
    tells no candidate from another, but it would swell the standard error until it covered all.
    """
    mean = scores.mean(axis=0)
    is_finite = np.isfinite(mean)
    if not is_finite.any():
        return scores
    finite = scores[:, is_finite]
    best = np.argmin(mean[is_finite])
    order = np.argsort(finite[:, best])
    for count in range(max(LEAST_OTHER_FOLDS, len(scores) // 2 + 1), len(scores)):
        others, high = finite[order[:count]], order[count:]
        excess = finite[high] - others.mean(axis=0)
        least = excess.min(axis=1)
        # The sd of fewer folds is rougher, so the bar rises with the number that are set apart.
        is_outlying = least > OUTLYING * len(high) * others[:, best].std(ddof=1)
        if (is_outlying & (np.ptp(excess, axis=1) < CONSTANT * least)).all():
            lowered = scores.copy()
            lowered[high] -= excess[:, [best]]
            return lowered
    return scores


def _preferred(mean: FloatArray, se: FloatArray, one_se: bool) -> int:
    """The position of the least mean score. Of equal scores, the strongest prior wins.

    The one-standard-error rule (Breiman, Friedman, Olshen and Stone, 1984) counts every score
    within one standard error of the least as equal to it.
    """
    if not np.isfinite(mean).any():
        raise DataError("No fold could be fitted and scored. Use fewer folds, or more data.")
    best = int(np.nanargmin(mean))
    if one_se:
        return int(np.argmax(mean <= mean[best] + se[best]))
    return best


def _unscored_notes(count: float) -> tuple[Note, ...]:
    if not count:
        return ()
    message = (
        f"The scores leave out {count:,.0f} of the rows. Their outcome occurs in no other fold, so "
        "no prior could predict it."
    )
    return (Note("unscored_rows", message),)


def _edge_notes(chosen: int, preferred: int, count: int) -> tuple[Note, ...]:
    """A note if a strength beyond those that could be chosen might have been better."""
    if chosen != preferred:
        return (Note("edge_of_grid", AT_WEAKEST_PROPER),)
    if count == 1 or 0 < chosen < count - 1:
        return ()
    return (Note("edge_of_grid", AT_STRONGEST if chosen == 0 else AT_WEAKEST),)
