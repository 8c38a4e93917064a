"""The mode of an ordinal regression whose cut points are flat, and so may have no finite value.

- A category without rows drops out. The cut points on its two sides meet or, if it is the lowest or
  the highest, the one beside it is infinite.
- The columns may separate the categories. A row says that its predictor lies below one cut point
  and above another, which are two rows of a logistic regression in the slopes and the cut points.
  That regression has another likelihood but the same recession directions, so it tells which
  estimates are infinite.
"""

from collections.abc import Hashable
from dataclasses import replace
from functools import partial
from typing import TypeVar

import numpy as np
import scipy

from bayesfit import families
from bayesfit._errors import listing
from bayesfit._functions.generalised import Generalised
from bayesfit._functions.results import Diagnostic, Estimate, Flag
from bayesfit._inference import coefficients, joint_newton
from bayesfit._inference.report import absent
from bayesfit._inference.task import Task
from bayesfit._model.model import Model
from bayesfit._numeric import FloatArray, IntArray
from bayesfit._statistics.rows import Block
from bayesfit.optimize import Newton, minimize

Found = TypeVar("Found", bound=Estimate)

FAR = 1e100
"""Stands in for an infinite cut point in predictions."""


def applies(model: Model) -> bool:
    function = model.generalised
    if function is None or not function.family.has_cut_points:
        return False
    return bool(model.joint.uncovered[model.n_coefficients :].all())


def mode(task: Task) -> Estimate | None:
    model = task.model
    counts = category_counts(model)
    if not counts.any():
        return absent(model, model.function.no_data()[0]._replace(warn=True))
    if counts.all():
        return _of_full_categories(task)
    seen = np.flatnonzero(counts)
    if len(seen) == 1:
        return padded(model, _without_information(model), seen)
    estimate = _of_full_categories(Task(restricted(model, seen), task.solver, task.seed))
    return None if estimate is None else padded(model, estimate, seen)


def _function(model: Model) -> Generalised:
    assert model.generalised is not None
    return model.generalised


def _classes(model: Model) -> tuple[Hashable, ...]:
    family = _function(model).family
    assert isinstance(family, families.Ordinal)
    return family.classes


def category_counts(model: Model) -> FloatArray:
    function = _function(model)
    return np.asarray(function.statistics.total(partial(_counts, function.family)))


def _counts(family: families.Family, block: Block) -> FloatArray:
    return family.totals(block.y, block.weight)


# Empty categories


def restricted(model: Model, seen: IntArray) -> Model:
    """The model of the categories that have rows."""
    function = _function(model)
    family = families.Ordinal(classes=tuple(_classes(model)[k] for k in seen))
    rows = function.statistics.reclass(seen)
    smaller = Generalised.of(None, function.n, rows, family, False, function.features)
    joint = model.joint.restricted(np.arange(model.joint.size) < smaller.parameters.size)
    assert joint is not None
    return replace(model, function=smaller, joint=joint, start={})


def _without_information(model: Model) -> Estimate:
    """If all the rows are of one category, each slope is where its prior has it."""
    prior = model.coefficient_prior
    centre = prior.centre()
    if prior.terms:
        objective = model.conditional()
        objective = replace(objective, data_weight=0.0, prior_weight=1.0)
        centre = minimize(objective, centre[0], penalty=objective.penalty, solver=Newton()).x[None]
    value = np.where(prior.improper, np.nan, centre)
    return Estimate(value, diagnostic=Diagnostic("none", "undefined"), solution=centre)


def padded(model: Model, estimate: Found, seen: IntArray) -> Found:
    """With all the cut points. Each is that above the highest category at or below it with rows.

    The `estimate` ends with those of the categories that were `seen`. The rest of it is kept.
    """
    count = estimate.value.shape[1] - (len(seen) - 1)
    place = np.searchsorted(seen, np.arange(model.n_auxiliary), side="right")

    def spread_out(values: FloatArray, ends: tuple[float, float]) -> FloatArray:
        rows = values + np.zeros(estimate.value.shape)
        lowest, highest = (np.full((*rows.shape[:-1], 1), end) for end in ends)
        cuts = np.concatenate([lowest, rows[..., count:], highest], axis=-1)
        return np.concatenate([rows[..., :count], cuts[..., place]], axis=-1)

    value = spread_out(estimate.value, (-np.inf, np.inf))
    among_all = np.append(np.arange(count), count + seen[:-1])
    spaces = tuple(replace(own, columns=among_all[own.columns]) for own in estimate.spaces)
    classes = _classes(model)
    empty = listing(label for k, label in enumerate(classes) if k not in seen)
    message = (
        f"No row is {empty}, so the cut points around that meet, or are infinite at an end of the "
        "scale. priors.Weak() keeps them apart and finite."
    )
    is_at_end = seen[0] > 0 or seen[-1] < len(classes) - 1
    return replace(
        estimate,
        value=value,
        se=spread_out(np.asarray(estimate.se), (np.nan, np.nan)),
        steps=None if estimate.steps is None else spread_out(estimate.steps, (np.nan, np.nan)),
        solution=spread_out(estimate.best, (-FAR, FAR)),
        flags=(*estimate.flags, Flag("boundary", message, warn=bool(is_at_end))),
        local_modes=None,
        spaces=spaces,
    )


# Separation and collinearity


def _of_full_categories(task: Task) -> Estimate | None:
    model = task.model
    if not joint_newton.applies(model):
        return None
    peaks = joint_newton.find_peaks(model, task.seed)
    if peaks and (not peaks[0].n_level or not model.coefficient_prior.uncovered.any()):
        return joint_newton.estimate_among(task, peaks)

    limits = coefficients.mode(Task(_as_logistic(model), None, task.seed))
    is_lost = ~np.isfinite(limits.value)
    if not is_lost.any():
        return joint_newton.estimate_among(task, peaks) if peaks else None
    far = joint_newton.far_end(model, task.seed)
    solution = model.transform.constrain(far.z)[None]
    estimate = Estimate(
        np.where(is_lost, limits.value, solution),
        flags=limits.flags,
        diagnostic=limits.diagnostic,
        solution=solution,
        spaces=limits.spaces,
    )
    return estimate.with_steps(far.error_steps(far.n_level)) if model.joint.is_flat else estimate


def _as_logistic(model: Model) -> Model:
    """Its coefficients are the ordinal model's parameters, and an outcome is y <= k."""
    function = _function(model)
    rows = function.statistics.map(partial(_binary_rows, model.n_auxiliary))
    binary = Generalised.of(None, function.n, rows, families.Binomial(), False, function.names)
    return replace(model, function=binary, start={})


def _binary_rows(n_cuts: int, block: Block) -> Block:
    """For each row, a success at the cut point above its category and a failure at that below."""
    has_top, has_bottom = np.flatnonzero(block.y < n_cuts), np.flatnonzero(block.y > 0)
    rows = block[np.append(has_top, has_bottom)]
    is_success = np.arange(len(rows)) < len(has_top)
    of_cuts = np.eye(n_cuts)[rows.y - 1 + is_success]
    if scipy.sparse.issparse(rows.X):
        X = scipy.sparse.hstack([-rows.X, scipy.sparse.csr_array(of_cuts)], format="csr")
    else:
        X = np.hstack([-rows.X, of_cuts])
    origin = np.append(-rows.origin, np.zeros(n_cuts))
    trials = {"trials": np.ones(len(rows))}
    return Block(X, origin, is_success.astype(float), trials, rows.weight, rows.codes)
