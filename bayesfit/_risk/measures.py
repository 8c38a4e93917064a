"""Bias, variance, mean squared error and coverage, from the estimates of many samples."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

from bayesfit._numeric import BoolArray, FloatArray
from bayesfit._risk.samples import Estimates

MEASURES = ("bias", "variance", "mse", "coverage", "undefined")
ERRORS = tuple(f"{name}_se" for name in MEASURES)
"""Their Monte Carlo standard errors."""
FAR = 10.0
"""In normal scores. It stands in for the infinite distance of a truth whose cdf rounds to 1."""


def measures_of(estimates: Estimates, truth: FloatArray, level: float) -> FloatArray:
    """The `MEASURES` and then their `ERRORS`, each as (estimators, parameters)."""
    outcomes, shape = estimates.outcomes, estimates.values.shape
    errors = (estimates.values - truth).reshape(shape[0], -1)
    margins = special.ndtri((1 + level) / 2) - estimates.distances.reshape(errors.shape)
    weights = np.full(shape[0], 1 / shape[0]) if outcomes is None else outcomes.weights
    is_defined = np.isfinite(errors)
    # An MLE on a bound may have no standard error. It then has no interval that could cover.
    has_intervals = ~np.isnan(margins).all(0)

    bias = _average(errors, weights, is_defined)
    terms: list[NDArray[Any]] = [errors, (errors - bias) ** 2, errors**2, margins >= 0, ~is_defined]
    among = [is_defined] * 3 + [is_defined & has_intervals, np.ones_like(is_defined)]
    found = np.array([_average(own, weights, counted) for own, counted in zip(terms, among)])

    monte_carlo = np.zeros(found.shape)
    if outcomes is None:
        for j, (own, counted) in enumerate(zip(terms, among)):
            variance = _average((own - found[j]) ** 2, weights, counted)
            monte_carlo[j] = np.sqrt(variance / (counted.sum(0) - 1))
    elif outcomes.rule is not None:
        rule = outcomes.rule
        found[0], found[1] = rule.with_infinite_moments(errors, found[0], found[1])
        found[2] = np.where(np.isinf(found[1]), np.inf, found[2])
        is_complete = np.all(is_defined & ~np.isnan(margins), axis=0)
        between_nodes = rule.mass_where_positive(np.maximum(margins, -FAR))
        found[3] = np.where(is_complete, between_nodes, found[3])
    return np.vstack([found, monte_carlo]).reshape(-1, *shape[1:])


def _average(values: FloatArray, weights: FloatArray, counted: BoolArray) -> FloatArray:
    """Over the samples that are `counted`, for each column."""
    return weights @ np.where(counted, values, 0) / (weights @ counted)
