"""The mode of an ordinal mixed model with flat cut points, if some categories have no rows.

As without group terms, those categories drop out: see `cut_points.py`.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from bayesfit._functions.base import regression_parameters
from bayesfit._functions.results import Diagnostic
from bayesfit._inference import cut_points
from bayesfit._inference.multilevel.point import MixedEstimate, Point
from bayesfit._inference.multilevel.problem import Problem, plain_model
from bayesfit._model.model import Model
from bayesfit._multilevel.generalised import GeneralisedMixed
from bayesfit._numeric import FloatArray, IntArray

BEYOND = 50.0
"""In logits, from the outermost predictor. A cut point so far out leaves a probability of 2e-22."""
LEAST_GAP = 1e-14
"""Relative to their size, between cut points that meet. It gives their gap a finite log."""


def _function(problem: Problem) -> GeneralisedMixed:
    assert problem.generalised is not None
    return problem.generalised


def _plain(problem: Problem) -> Model:
    return plain_model(problem.model, _function(problem))


def has_empty(problem: Problem) -> bool:
    if not problem.has_cut_points:
        return False
    plain = _plain(problem)
    return cut_points.applies(plain) and not cut_points.category_counts(plain).all()


def mode(problem: Problem, search: Callable[[Model], MixedEstimate]) -> MixedEstimate:
    """`search` finds the mode of a model whose categories all have rows."""
    plain = _plain(problem)
    seen = np.flatnonzero(cut_points.category_counts(plain))
    if len(seen) < 2:
        return _of_one_category(problem)
    found = search(_restricted(problem, seen))
    estimate = cut_points.padded(plain, found, seen)
    if found.point is None:
        return estimate
    cuts = _stand_ins(estimate.best[0, -plain.n_auxiliary :], found.point)
    spread = found.point.spread._replace(auxiliary=cuts[None])
    return replace(estimate, point=Point.at(problem, found.point.beta[0], spread))


def _restricted(problem: Problem, seen: IntArray) -> Model:
    """The model of the categories that have rows."""
    model, function = problem.model, _function(problem)
    plain = cut_points.restricted(_plain(problem), seen).generalised
    assert plain is not None
    declared = (*function.parameters.declared[1:-1], plain.parameters.declared[-1])
    parameters = regression_parameters(plain.coefficients, (), declared)
    rows = replace(function.rows, y=np.searchsorted(seen, function.rows.y))
    joint = model.joint.restricted(np.arange(model.joint.size) < parameters.size)
    assert joint is not None
    smaller = replace(function, parameters=parameters, rows=rows, plain=plain)
    return replace(model, function=smaller, joint=joint, start={})


def _stand_ins(cuts: FloatArray, point: Point) -> FloatArray:
    """Finite, rising cut points that predict as these do, and from which a search can set out."""
    eta = point.problem.function.X.times(point.beta.T)
    reach = np.append(eta, point.spread.auxiliary)
    cuts = np.clip(cuts, reach.min() - BEYOND, reach.max() + BEYOND)
    n_ties = np.cumsum(np.diff(cuts, prepend=-np.inf) == 0)
    return np.asarray(cuts + n_ties * LEAST_GAP * abs(cuts).max())


def _of_one_category(problem: Problem) -> MixedEstimate:
    """Infinite cut points fit every row, so the data says nothing of the rest."""
    plain, function = problem.plain, problem.function
    assert plain is not None
    slopes, cuts = np.hsplit(plain.value, [function.n_coefficients])
    value = np.hstack([slopes, np.full((1, function.n_covariance), np.nan), cuts])
    diagnostic = Diagnostic("none", "undefined")
    return MixedEstimate(
        value, flags=plain.flags, diagnostic=diagnostic, log_likelihood=lambda: np.zeros(1)
    )
