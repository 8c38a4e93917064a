"""How a fit changes with the strength of its prior."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayesfit._errors import ModelError, check_size, real
from bayesfit._estimation.estimation import Estimation
from bayesfit._fit.fit import Fit, estimation_of
from bayesfit._inference.inference import Inference
from bayesfit._inference.sweep import modes_along, strength_range
from bayesfit._numeric import Array, quietly
from bayesfit._progress import with_progress

Tracked = Callable[[Estimation, float], Array]
"""A result of a fit, at a strength of its prior."""


@quietly
def path(fit: Fit, strengths: Any = None) -> pd.DataFrame:
    """The MAP with the log prior multiplied by k: a row for each k, a column for each parameter.

    By default k runs from almost the MLE to almost the prior, and includes 1, the fit itself.

    Examples
    --------
    >>> import bayesfit as bf
    >>> lasso = bf.fit(bf.likelihoods.LinearRegression(sd=1), bf.priors.Laplace(scale=1),
    ...                [1, 3, 5], X=[0, 1, 2])
    >>> path(lasso, [0.01, 1, 4])["x0"].round(3).tolist()
    [1.995, 1.5, 0.0]
    """
    estimation = estimation_of(fit)
    model, prior = estimation.model, fit.prior
    if prior.is_flat or prior.is_jeffreys:
        raise ModelError(f"{prior!r} has no strength to scale.")
    # One sweep serves where the mode is unique. Otherwise each point needs all of a fit's checks.
    swept = (
        model.regression is model.function
        and not model.n_auxiliary
        and model.is_log_concave
        and model.function.groups is None
        and np.isfinite(estimation.inference.map.value).all()
    )
    count = 200 if swept and model.linear is not None else 40
    strengths = _strengths(estimation, strengths, count, _mode_at)
    if swept:
        values = modes_along(model, strengths[::-1])[::-1]
    else:
        modes = [_mode_at(estimation, k).ravel() for k in with_progress("strengths", strengths)]
        values = np.array(modes)
    return pd.DataFrame(values, pd.Index(strengths, name="strength"), estimation.labels.index)


@quietly
def sensitivity(
    fit: Fit, strengths: Any = None, *, level: float = 0.95, interval: str = "equal-tailed"
) -> pd.DataFrame:
    """The summary under `fit.prior.scaled(k)`, with the strength k as the index's first level.

    By default k runs from where the data decides the posterior to where the prior does, and
    includes 1, the fit itself. For pseudo-counts this k is not that of `path`: Beta(2, 2) scaled
    by 0.5 is Beta(1, 1), which is flat, and whose log is 0 times that of Beta(2, 2).

    Examples
    --------
    >>> import bayesfit as bf
    >>> coin = bf.fit(bf.likelihoods.Bernoulli(), bf.priors.Beta(2, 2), [1, 1, 1, 0])
    >>> sensitivity(coin, [0.5, 1, 4])["mean"].round(3).tolist()
    [0.667, 0.625, 0.55]
    """
    estimation = estimation_of(fit)
    fit.prior.scaled(1)  # refuses a prior that has no strength
    inference = estimation.inference
    strengths = _strengths(estimation, strengths, 24 if inference.is_direct else 8, _quantile_at)
    tables = []
    for k in with_progress("strengths", strengths):
        scaled = estimation.with_scaled_prior(k)
        scaled.warn(mle=False, posterior=inference.has_posterior)
        tables.append(scaled.table(level, interval, inference.has_posterior, estimation.mle))
    return pd.concat(tables, keys=strengths, names=["strength"])


def _mode_at(fit: Estimation, k: float) -> Array:
    """The mode of likelihood times prior^k, by group."""
    model = fit.model
    if model.joint.is_uniform:  # exactly, where counts over a large k would be lost beside the ones
        return fit.inference.map.value
    if not fit.inference.is_direct or fit.data.rows is not None:
        powered = Inference(replace(model, joint=model.joint.to_the_power(k)), None, fit.seed)
        return powered.map.value
    # Likelihood^(1/k) times prior has the same mode, and keeps the prior proper and conjugate.
    data = fit.data
    weighted = replace(data, statistics=data.statistics.weighted(1 / k), n=data.n / k)
    return replace(fit, stored=weighted, solver=None).inference.map.value


def _quantile_at(fit: Estimation, k: float) -> Array:
    """Off the middle, so that it moves even if only the posterior's spread does."""
    distribution = fit.with_scaled_prior(k).inference.posterior.distribution
    return distribution.quantile(np.full((1, 1), 0.6))


def _strengths(fit: Estimation, given: Any, count: int, tracked: Tracked) -> Array:
    if fit.model.joint.is_point:
        raise ModelError("A prior with an sd of 0 stays the same at any strength.")
    if given is None:
        given = [*np.geomspace(*_range(fit, tracked), count), 1.0]
    strengths = np.unique(real(given, "A strength", positive=True))
    if not strengths.size:
        raise ModelError("Give one or more strengths, or leave them out.")
    cells = len(strengths) * 8 * math.prod(fit.model.function.shape)
    check_size(cells, f"{len(strengths)} tables of this fit", "Give fewer strengths.")
    return strengths


def _range(fit: Estimation, tracked: Tracked) -> tuple[float, float]:
    if fit.inference.is_direct or fit.model.regression is None:
        return _moving_range(fit, tracked)
    ranges = []
    for g, group in enumerate(fit.model.groups[:50]):
        if group.function.n[0]:
            ranges.append(strength_range(group, group.auxiliary_start()))
            at_mle = (
                fit.inference.mle.best[g, group.n_coefficients :] if group.n_auxiliary else None
            )
            if at_mle is not None and np.isfinite(at_mle).all() and at_mle.all():
                ranges.append(strength_range(group, at_mle))
    return (0.1 * float(np.min(ranges)), float(np.max(ranges))) if ranges else (1e-3, 1e3)


def _moving_range(fit: Estimation, tracked: Tracked) -> tuple[float, float]:
    """Look at every decade, and keep those over which what is `tracked` moves."""
    direct = fit.inference.is_direct
    strengths = 10.0 ** (np.arange(-16, 17) if direct else np.arange(-6, 9))
    shown = np.unique(np.linspace(0, len(fit.data.n) - 1, 200 if direct else 5).astype(int))
    if (groups := fit.data.groups) is not None:
        fit = fit.of_groups(groups[shown])
    rows = [np.ravel(tracked(fit, k)) for k in strengths]
    values = np.nan_to_num(rows, posinf=0, neginf=0)
    travelled = np.cumsum(abs(np.diff(values, axis=0)), axis=0)
    share = np.nan_to_num(travelled / travelled[-1], nan=0.5)[:, travelled[-1] > 0]
    if not share.size:
        return 1e-3, 1e3
    first, last = np.argmax(share.max(1) > 0.005), np.argmax(share.min(1) > 0.995) + 1
    return strengths[first], strengths[last]
