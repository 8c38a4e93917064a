"""Pearson's statistic for a regression of counts, from its rows.

A row whose variance v is below 1 has its squared residual divided by 1, and not by v. It then
counts as v of a row, so one event where next to none were expected cannot swamp all the others.
"""

from functools import partial

import numpy as np

from bayesfit._distributions.scipy_family import as_array_distribution
from bayesfit._functions.predictor import Predictor
from bayesfit._functions.results import Estimate
from bayesfit._inference.inference import FAILURES
from bayesfit._model.model import Model
from bayesfit._numeric import BoolArray, FloatArray, totals
from bayesfit._statistics.base import ratio
from bayesfit._statistics.pearson import Pearson
from bayesfit._statistics.rows import Block
from bayesfit.families import Family

UNFINISHED = (*FAILURES, "stopped", "early_stopped")
"""The notes on a descent that ended early. Its residuals show that, and not the data's scatter."""


def has_count_residuals(model: Model) -> bool:
    """Whether it is a regression whose family fixes each row's variance."""
    is_regression = model.generalised is not None or model.function.has_group_effects
    return is_regression and model.likelihood.overdispersion_advice is not None


def pearson_at(model: Model, estimate: Estimate) -> Pearson:
    """By group. One that has no finished fit gets no degrees of freedom."""
    if model.function.has_group_effects:
        sums, n_coefficients = _mixed_sums(estimate)
    else:
        sums, n_coefficients = _group_sums(model, estimate.best), model.n_coefficients
    statistic, expected, sparse_variance, rows = sums.T

    # A coefficient that diverges or is not identified may use up no row, so it is not counted.
    n_fitted = np.isfinite(estimate.value[:, :n_coefficients]).sum(1)
    df = expected * ratio(rows - n_fitted, rows)
    can_vary = (df > 0) & _is_finished(estimate)
    rare_variance = 0.0  # since no divisor is below 1
    fields = statistic, df, sparse_variance, rare_variance
    return Pearson(*(np.where(can_vary, field, 0.0) for field in fields))


def _is_finished(estimate: Estimate) -> BoolArray:
    is_finished = np.ones(len(estimate.value), bool)
    for flag in estimate.flags:
        if flag.code in UNFINISHED:
            is_finished[slice(None) if flag.groups is None else flag.groups] = False
    return is_finished


def _group_sums(model: Model, coefficients: FloatArray) -> FloatArray:
    function = model.generalised
    assert function is not None
    predictor = Predictor(function.family, function.intercept, np.zeros(len(function.features)))
    return function.statistics.total(partial(_block_sums, predictor, coefficients))


def _block_sums(predictor: Predictor, coefficients: FloatArray, block: Block) -> FloatArray:
    """By group, as the coefficients are."""
    sums = np.zeros((len(coefficients), 4))
    for piece in block.pieces:
        terms = _terms(predictor.family, predictor.eta_by_group(coefficients, piece), piece)
        sums += np.column_stack([totals(piece.codes, own, len(sums)) for own in terms])
    return sums


def _mixed_sums(estimate: Estimate) -> tuple[FloatArray, int]:
    """With each effect at its conditional mode, and also the number of coefficients.

    The effects are not taken off the degrees of freedom, which errs towards saying nothing.
    """
    from bayesfit._inference.multilevel.point import point_of

    point = point_of(estimate)
    if point is None:
        return np.zeros((1, 4)), 0
    function = point.problem.generalised
    assert function is not None
    eta = function.whitened_X @ point.c[0] + function.factors.Z @ point.effects[0]
    return _terms(function.family, eta, function.rows).sum(axis=1)[None], function.n_coefficients


def _terms(family: Family, eta: FloatArray, rows: Block) -> FloatArray:
    """Each row's part of X^2, its mean, its variance from small counts, and the number of rows.

    The mean and the variance are those if eta were true.
    """
    fitted = as_array_distribution(family.distribution(eta, **rows.inputs))
    variance = fitted.sd() ** 2
    divisor = np.maximum(variance, 1)
    terms = np.array([(rows.y - fitted.mean()) ** 2, variance, variance / divisor]) / divisor
    can_vary = rows.inputs.get("trials", np.inf) > 1  # one trial's variance follows from its mean
    return np.vstack([terms * can_vary, variance > 0]) * rows.weight
