"""Choosing a prior's strength by cross-validation, from statistics that were reduced by fold."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce

import numpy as np
import pandas as pd
from scipy import sparse

from bayesfit import losses
from bayesfit._data.schema import Schema
from bayesfit._errors import DataError, ModelError, Note
from bayesfit._estimation.checks import check_new_model
from bayesfit._estimation.estimation import Estimation
from bayesfit._fit.fit import Fit
from bayesfit._functions.linear import Linear
from bayesfit._inference.sweep import modes_along, strength_range
from bayesfit._model.model import Model
from bayesfit._numeric import Array
from bayesfit._progress import progress_bar
from bayesfit._statistics.reduced import Reduced
from bayesfit._statistics.rows import Block, Rows
from bayesfit._tuning.tuning import Tuning
from bayesfit.likelihoods import Likelihood, LogisticRegression, SoftmaxRegression
from bayesfit.likelihoods._inputs import NewData
from bayesfit.priors import Prior


def split_folds(data: Reduced) -> tuple[list[Reduced], Reduced]:
    """Each fold's statistics, and all of them merged. The fold is the groups' first key."""
    assert data.groups is not None
    labels, folds = data.groups.get_level_values(0), []
    for label in labels.unique():
        groups = data.groups[labels == label]
        own = groups.droplevel(0) if groups.nlevels > 1 else None
        folds.append(replace(data.with_groups(groups), groups=own))
    if len(filled := [fold for fold in folds if fold.n.any()]) < 2:
        raise DataError("Cross-validation needs rows in two or more folds.")
    whole = reduce(Reduced.merge, folds)
    whole = replace(whole, dropped=data.dropped, blank=data.blank, checksum=data.checksum)
    return [fold.like(whole) for fold in filled], whole


def _others(folds: Sequence[Reduced]) -> list[Reduced]:
    """For each fold the merger of all the others, in three merges a fold."""
    before, after = [folds[0]], [folds[-1]]
    for j in range(1, len(folds) - 1):
        before.append(before[-1].merge(folds[j]))
        after.append(after[-1].merge(folds[-1 - j]))
    return [after[-1], *(a.merge(b) for a, b in zip(before, after[-2::-1])), before[-1]]


@dataclass(frozen=True, eq=False)
class Scorer:
    """Totals of a loss over rows, for several vectors of coefficients."""

    likelihood: Likelihood
    loss: losses.Loss
    data: Reduced

    def __call__(self, thetas: Array, block: Block) -> Array:
        new = NewData(np.zeros(len(block), np.intp), block.inputs, block.unshifted)
        return np.array([self._rows(t[None, None], new, block) @ block.weight for t in thetas])

    def _rows(self, theta: Array, new: NewData, block: Block) -> Array:
        likelihood, loss = self.likelihood, self.loss
        if not loss.classifies:
            return loss.terms(block.y, likelihood.expected(theta, new, self.data)[0, :, 0])[0]
        if isinstance(likelihood, SoftmaxRegression):
            logs, rows = np.log(likelihood.expected(theta, new, self.data)[0]), range(len(block))
            own, logs[rows, block.y] = logs[rows, block.y], -np.inf
            rival = np.logaddexp.reduce(logs, 1) if loss.vanishes_at_infinity else logs.max(1)
            return loss.terms(np.ones(len(block)), own - rival)[0]
        eta = new.linear(theta, getattr(likelihood, "intercept", True))[0, :, 0]
        positive, negative = (loss.terms(np.full(len(block), y), eta)[0] for y in (1, 0))
        return block.y * positive + (block.inputs.get("trials", 1) - block.y) * negative


def check_score(likelihood: Likelihood, score: losses.Loss) -> None:
    if not isinstance(score, losses.Loss):
        raise ModelError(f"score= takes a loss such as losses.Absolute(), not {score!r}.")
    classifier = isinstance(likelihood, LogisticRegression | SoftmaxRegression) or getattr(
        getattr(likelihood, "loss", None), "classifies", False
    )
    probability = isinstance(likelihood, LogisticRegression)
    if score.classifies != classifier and not probability:
        kind = "classification" if classifier else "regression"
        raise ModelError(f"{score!r} cannot score {likelihood!r}. Use a {kind} loss.")


def _regressions(likelihood: Likelihood, data: Reduced, prior: Prior) -> Sequence[Model]:
    """One for each group. A dense linear model needs only its factor, even if it kept its rows."""
    function = likelihood.likelihood_function(data, prior)
    if isinstance(function, Linear) and isinstance(rows := function.statistics, Rows):
        dense = not rows.is_local or not any(sparse.issparse(block.X) for block in rows.blocks)
        function = replace(function, statistics=function.factor) if dense else function
    return Model.of(likelihood, prior, function).groups


def _own_cost(model: Model, thetas: Array) -> Array:
    """The total squared error of a Gaussian model, or else the negative log likelihood or loss."""
    function = model.regression
    assert function is not None
    if not function.has_gaussian_noise:
        return -function.log_likelihood_of_group(thetas)
    cost = function.cost()
    return 2 * cost.many(cost.coordinates.centre(thetas))[0]


def by_validation(
    likelihood: Likelihood, template: Prior, data: Reduced, schema: Schema, seed: int,
    grid: Array | None, score: losses.Loss | None, one_se: bool,
) -> Tuning:  # fmt: skip
    """A fold's prior is scaled by its share of the rows, to keep the penalty per row."""
    folds, stored = split_folds(data)
    folds, whole = [fold.coded(schema.design) for fold in folds], stored.coded(schema.design)
    unknown = likelihood.has_unknown_noise
    working = likelihood.with_noise(1.0) if unknown else likelihood
    check_new_model(Estimation(working, template, whole, schema, None, seed).model)
    wholes = [part for part in _regressions(working, whole, template) if part.function.n[0] > 0]
    strengths = _default_grid(wholes) if grid is None else np.unique(grid)[::-1]
    own, scored = np.zeros((2, len(folds), len(strengths)))
    if not any(((fold.n > 0) & (fold.n < whole.n)).any() for fold in folds):
        raise DataError("Each group lies in one fold, so none can be validated. Use other folds.")
    plain = replace(whole, statistics=Rows([]))
    with progress_bar("folds", len(folds)) as progress:
        for f, (held, rest) in enumerate(zip(folds, _others(folds))):
            tests = Model.of(working, template, working.likelihood_function(held, template))
            for g, (train, test) in enumerate(
                zip(_regressions(working, rest, template), tests.groups)
            ):
                if train.function.n[0] and test.function.n[0]:
                    thetas = modes_along(train, strengths * train.function.n[0] / whole.n[g])
                    own[f] += _own_cost(test, thetas) / held.n.sum()
                    if score is not None:
                        scorer = partial(Scorer(working, score, plain), thetas)
                        scored[f] += test.function.statistics.total(scorer) / held.n.sum()
            progress.update()
    table, best = _choose(strengths, own if score is None else scored, one_se)
    k = float(strengths[best])
    if unknown:
        # Training error is too low by the factor by which held-out error is too high.
        fitted = (modes_along(part, strengths[: best + 1])[-1:] for part in wholes)
        training = sum(map(_own_cost, wholes, fitted))[0] / whole.n.sum()  # type: ignore[index]
        if not (variance := float(np.sqrt(training * own[:, best].mean()))) > 0:
            raise DataError("y varies too little to learn the noise. Give the likelihood sd=.")
        working, k = likelihood.with_noise(np.sqrt(variance)), k / variance
    reducible = wholes[0].linear is not None and not wholes[0].function.closed_form_is_costly
    if reducible and isinstance(stored.statistics, Rows):
        stored = replace(stored, statistics=stored.statistics.factor(len(stored.n)))
    fit = Fit(Estimation(working, template.scaled(k), stored, schema, None, seed))
    return Tuning(fit, "cv", _edge_notes(best, len(strengths)), table.copy)


def _default_grid(models: Sequence[Model]) -> Array:
    ranges = [strength_range(model, model.auxiliary_start()) for model in models]
    count = 100 if models[0].linear is not None else 30
    return np.geomspace(np.max(ranges), np.min(ranges), count)


def _choose(strengths: Array, scores: Array, one_se: bool) -> tuple[pd.DataFrame, int]:
    """Of equal scores, the strongest prior wins."""
    mean, se = scores.mean(0), scores.std(0, ddof=1) / np.sqrt(len(scores))
    if not np.isfinite(mean).any():
        raise DataError("No fold could be fitted and scored. Use fewer folds, or more data.")
    best = int(np.nanargmin(mean))
    best = int(np.argmax(mean <= mean[best] + se[best])) if one_se else best
    columns = {"score": mean, "se": se, "chosen": np.arange(len(mean)) == best}
    return pd.DataFrame(columns, pd.Index(strengths, name="strength"))[::-1], best


def _edge_notes(best: int, count: int) -> tuple[Note, ...]:
    if count == 1 or 0 < best < count - 1:
        return ()
    which = "weakest prior tried, so the data needs little or no shrinkage"
    if not best:
        which = "strongest prior tried, so the columns predict little or nothing"
    return (Note("edge_of_grid", f"The choice is the {which}."),)
