"""How a fit changes with the strength of its prior."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayesfit._errors import ModelError, check_size, real
from bayesfit._estimation.estimation import Estimation
from bayesfit._estimation.held_population import with_population_held
from bayesfit._fit.fit import Fit, estimation_of
from bayesfit._inference.continuation import can_follow, highest_modes
from bayesfit._inference.inference import Inference
from bayesfit._inference.routes import is_conjugate
from bayesfit._inference.sweep import modes_along
from bayesfit._model.model import Model
from bayesfit._numeric import FloatArray, quietly
from bayesfit._progress import with_progress
from bayesfit._tuning import ranges
from bayesfit._tuning.ranges import Range

LINEAR_PATH_POINTS = 200
"""A linear regression's path is cheap, and takes many points to show the lasso's corners."""
PATH_POINTS = 40
"""For any other path, where each point costs a descent or a whole fit."""
CLOSED_FORM_SUMMARIES = 24
"""The strengths that `sensitivity` takes by default, if a posterior costs next to nothing."""
NUMERICAL_SUMMARIES = 8
"""The same if each takes quadrature or a sampler."""
SUMMARY_COLUMNS = 8
"""The most that a summary has, by which the size of the result is judged."""
TRACKED_LEVEL = 0.6
"""A quantile beside the median, which moves even if only the posterior's spread does."""


@quietly
def path(fit: Fit, strengths: Any = None) -> pd.DataFrame:
    """The MAP with the log prior multiplied by k, for each of several strengths k.

    Under `priors.Hierarchical` the prior is the population at its MAP, and an unknown noise is held
    at its MAP too. With group terms the prior is `fit.prior.scaled(k)`, so the default priors of
    the sds and correlations stay as they are.

    Parameters
    ----------
    fit
        A fit whose prior is neither flat nor Jeffreys'.
    strengths
        The values of k. By default they run from almost the MLE to almost the prior's mode, and
        include 1, the fit itself.

    Returns
    -------
    pandas.DataFrame
        A row for each strength, in rising order, and a column for each parameter.

    Examples
    --------
    >>> import bayesfit as bf
    >>> lasso = bf.fit(bf.likelihoods.LinearRegression(sd=1), bf.priors.Laplace(scale=1),
    ...                [1, 3, 5], X=[0, 1, 2])
    >>> path(lasso, [0.01, 1, 4])["x0"].round(3).tolist()
    [1.995, 1.5, 0.0]
    """
    estimation = with_population_held(estimation_of(fit))
    model = estimation.model
    if model.prior.is_flat or model.prior.is_jeffreys:
        raise ModelError(f"{model.prior!r} has no strength to scale.")
    _check_has_spread(model)

    can_sweep = _can_sweep(estimation)
    if strengths is None:
        count = LINEAR_PATH_POINTS if can_sweep and model.linear is not None else PATH_POINTS
        strengths = _spread_over(_path_range(estimation), count)
    strengths = _checked(strengths, model)

    if can_sweep:
        modes = modes_along(model, strengths[::-1])[::-1]
    elif can_follow(model):
        modes = highest_modes(model, strengths, estimation.seed)
    else:
        steps = with_progress("strengths", strengths)
        modes = np.array([_mode_at(estimation, k).ravel() for k in steps])
    return pd.DataFrame(modes, pd.Index(strengths, name="strength"), estimation.labels.index)


@quietly
def sensitivity(
    fit: Fit, strengths: Any = None, *, level: float = 0.95, interval: str = "equal-tailed"
) -> pd.DataFrame:
    """The summary under `fit.prior.scaled(k)`, for each of several strengths k.

    For pseudo-counts this k is not that of `path`. Beta(2, 2) scaled by 0.5 is the flat
    Beta(1, 1), which `path` reaches only at k = 0.

    Under `priors.Hierarchical` the population and an unknown noise are held at their MAP, as for
    `path`. Each summary takes them as known, so at k = 1 it is narrower than the fit's own.

    Parameters
    ----------
    fit
        A fit whose prior can be scaled.
    strengths
        The values of k. By default they run from where the data decides the posterior to where
        the prior does, as far as the prior stays proper, and include 1, the fit itself.
    level, interval
        As for `Fit.summary`.

    Returns
    -------
    pandas.DataFrame
        The summaries one below the other, with the strength as the index's first level.

    Examples
    --------
    >>> import bayesfit as bf
    >>> coin = bf.fit(bf.likelihoods.Bernoulli(), bf.priors.Beta(2, 2), [1, 1, 1, 0])
    >>> sensitivity(coin, [0.5, 1, 4])["mean"].round(3).tolist()
    [0.667, 0.625, 0.55]
    """
    estimation = with_population_held(estimation_of(fit))
    model, inference = estimation.model, estimation.inference
    model.prior.scaled(1)  # refuses a prior that has no strength
    _check_has_spread(model)

    if strengths is None:
        count = CLOSED_FORM_SUMMARIES if inference.is_direct else NUMERICAL_SUMMARIES
        strengths = _spread_over(_sensitivity_range(estimation), count)
    strengths = _checked(strengths, model)

    tables = []
    for k in with_progress("strengths", strengths):
        scaled = estimation.with_scaled_prior(k)
        scaled.warn(mle=False, posterior=inference.has_posterior)
        tables.append(scaled.table(level, interval, inference.has_posterior, estimation.mle))
    return pd.concat(tables, keys=strengths, names=["strength"])


def _check_has_spread(model: Model) -> None:
    if model.joint.is_point:
        raise ModelError("A prior with an sd of 0 stays the same at any strength.")
    has_only_defaults = len(model.joint.terms) == len(model.defaults)
    if model.function.has_group_effects and has_only_defaults:
        raise ModelError(
            "The coefficients are flat, and the default priors of group terms have no strength to "
            "scale. plots.group_sd shows what an sd's prior does."
        )


def _checked(given: Any, model: Model) -> FloatArray:
    """The distinct strengths, in rising order."""
    strengths = np.unique(real(given, "A strength", positive=True))
    if not strengths.size:
        raise ModelError("Give one or more strengths, or leave them out.")
    cells = len(strengths) * SUMMARY_COLUMNS * math.prod(model.function.shape)
    check_size(cells, f"{len(strengths)} tables of this fit", "Give fewer strengths.")
    return strengths


def _can_sweep(estimation: Estimation) -> bool:
    """Whether this is one regression with exactly one mode, so that one sweep finds its path.

    Otherwise each strength needs all the checks of a whole fit.
    """
    model = estimation.model
    is_one_regression = model.regression is model.function and model.function.groups is None
    if not is_one_regression or model.n_auxiliary or not model.is_log_concave:
        return False
    return bool(np.isfinite(estimation.inference.map.value).all())


def _has_closed_form(estimation: Estimation) -> bool:
    """Whether the posterior is a formula in sufficient statistics."""
    return estimation.inference.is_direct and estimation.data.rows is None


def _mode_at(estimation: Estimation, k: float) -> FloatArray:
    """Each group's mode of likelihood * prior^k."""
    model = estimation.model
    if model.function.has_group_effects:
        return estimation.with_scaled_prior(k).inference.map.value
    if model.joint.is_uniform:
        # Any power is uniform too. Below, counts / k could be rounded away beside Beta(1, 1).
        return estimation.inference.map.value
    if _has_closed_form(estimation):
        # likelihood^(1 / k) * prior has the same mode, and keeps the prior proper and conjugate.
        data = estimation.data
        weighted = replace(data, statistics=data.statistics.weighted(1 / k), n=data.n / k)
        return replace(estimation, stored=weighted, solver=None).inference.map.value
    powered = replace(model, joint=model.joint.to_the_power(k))
    return Inference(powered, None, estimation.seed).map.value


def _quantile_at(estimation: Estimation, k: float) -> FloatArray:
    """A quantile of each parameter's posterior under `prior.scaled(k)`."""
    distribution = estimation.with_scaled_prior(k).inference.posterior.distribution
    return distribution.quantile(np.full((1, 1), TRACKED_LEVEL))


# The strengths that are taken by default.


def _spread_over(span: Range, count: int) -> FloatArray:
    """Strengths that are evenly spaced in their logs, and 1 as well."""
    return np.append(np.geomspace(*span, count), 1.0)


def _is_numerical_regression(estimation: Estimation) -> bool:
    """If so, a formula gives the range for far less than trying each decade would cost."""
    return estimation.model.regression is not None and not estimation.inference.is_direct


def _path_range(estimation: Estimation) -> Range:
    if _is_numerical_regression(estimation):
        return ranges.of_regression(estimation)
    scan = ranges.WIDE_SCAN if _has_closed_form(estimation) else ranges.NARROW_SCAN
    return ranges.by_scan(estimation, _mode_at, scan)


def _sensitivity_range(estimation: Estimation) -> Range:
    model = estimation.model
    if _is_numerical_regression(estimation):
        return ranges.proper_part(ranges.of_regression(estimation), model)
    if model.function.has_group_effects:  # the MAP moves as the posterior does, and costs far less
        scan = ranges.NARROW_SCAN
        proper = scan._replace(strengths=ranges.proper_strengths(scan.strengths, model))
        return ranges.by_scan(estimation, _mode_at, proper)
    # A user's rule for a prior of their own does not serve the powers of that prior.
    stays_conjugate = is_conjugate(model.with_prior(model.prior.scaled(2)))
    is_cheap = _has_closed_form(estimation) and stays_conjugate
    scan = ranges.WIDE_SCAN if is_cheap else ranges.NARROW_SCAN
    proper = scan._replace(strengths=ranges.proper_strengths(scan.strengths, model))
    return ranges.by_scan(estimation, _quantile_at, proper)
