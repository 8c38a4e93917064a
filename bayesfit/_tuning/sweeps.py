"""How a fit changes with the strength of its prior."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayesfit._errors import ModelError, check_size, real
from bayesfit._fit.checks import check_kind
from bayesfit._fit.fit import Fit
from bayesfit._functions.linear import Linear
from bayesfit._inference.mode import find_mode
from bayesfit._inference.sweep import modes_along, strength_range
from bayesfit._numeric import Array, quietly
from bayesfit._progress import with_progress
from bayesfit.priors import Flat, Jeffreys

Tracked = Callable[[Fit, float], Array]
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
    check_kind(fit, Fit, "first argument", "bayesfit.fit(...)")
    analysis, prior = fit._analysis, fit.prior
    if isinstance(prior, Flat | Jeffreys):
        raise ModelError(f"{prior!r} has no strength to scale.")
    function = analysis.regression
    # One sweep serves where the mode is unique. Otherwise each point needs all of a fit's checks.
    swept = (
        function is analysis.function
        and not function.noisy
        and function.convex
        and analysis.terms.is_log_concave
        and function.labels.groups is None
        and np.isfinite(analysis.map.value).all()
    )
    count = 200 if swept and isinstance(function, Linear) else 40
    strengths = _strengths(fit, strengths, count, _mode_at)
    if swept and function is not None:
        values = modes_along(function, prior, strengths[::-1])[::-1]
    else:
        modes = [_mode_at(fit, k).ravel() for k in with_progress("strengths", strengths)]
        values = np.array(modes)
    return pd.DataFrame(values, pd.Index(strengths, name="strength"), fit._labels.index)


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
    check_kind(fit, Fit, "first argument", "bayesfit.fit(...)")
    fit.prior.scaled(1)  # refuses a prior that has no strength
    strengths = _strengths(fit, strengths, 24 if fit._analysis.is_direct else 8, _quantile_at)
    tables = [
        _scaled(fit, k).summary(level, interval=interval)
        for k in with_progress("strengths", strengths)
    ]
    return pd.concat(tables, keys=strengths, names=["strength"])


def _mode_at(fit: Fit, k: float) -> Array:
    """The mode of likelihood times prior^k, by group."""
    analysis = fit._analysis
    if fit.prior._is_uniform:  # exactly, where counts over a large k would be lost beside the ones
        return analysis.map.value
    if analysis.regression is not None and not analysis.is_direct:
        terms = analysis.terms.to_the_power(k)
        modes = [
            find_mode(part, terms.group(g), None, fit._seed)
            for g, part in enumerate(analysis.parts)
        ]
        return np.vstack([mode.estimate.value for mode in modes])
    # Likelihood^(1/k) times prior has the same mode, and keeps the prior proper and conjugate.
    data = fit._data
    weighted = replace(data, statistics=data.statistics.weighted(1 / k), n=data.n / k)
    return replace(fit, _stored=weighted, _solver=None)._analysis.map.value


def _scaled(fit: Fit, k: float) -> Fit:
    scaled = replace(fit, prior=fit.prior.scaled(k), _solver=None)
    vars(scaled._analysis)["mle"] = fit._analysis.mle  # it does not depend on the prior
    return scaled


def _quantile_at(fit: Fit, k: float) -> Array:
    """Off the middle, so that it moves even if only the posterior's spread does."""
    distribution = replace(fit, prior=fit.prior.scaled(k))._analysis.posterior.distribution
    return distribution.quantile(np.full((1, 1), 0.6))


def _strengths(fit: Fit, given: Any, count: int, tracked: Tracked) -> Array:
    if fit.prior._is_point:
        raise ModelError("A prior with an sd of 0 stays the same at any strength.")
    if given is None:
        given = [*np.geomspace(*_range(fit, tracked), count), 1.0]
    strengths = np.unique(real(given, "A strength", positive=True))
    if not strengths.size:
        raise ModelError("Give one or more strengths, or leave them out.")
    cells = len(strengths) * 8 * math.prod(fit._analysis.function.shape)
    check_size(cells, f"{len(strengths)} tables of this fit", "Give fewer strengths.")
    return strengths


def _range(fit: Fit, tracked: Tracked) -> tuple[float, float]:
    analysis = fit._analysis
    if analysis.is_direct or (function := analysis.regression) is None:
        return _moving_range(fit, tracked)
    ranges = []
    for g, part in enumerate(function.split()[:50]):
        if part.n[0]:
            terms = analysis.terms.group(g)
            variances = [part.sd**2] if part.sd else [analysis.mle.value[g, -1] or np.nan]
            variances += [] if part.sd else [2 * part.cost().unit / part.n[0]]
            ranges += [strength_range(part, terms, v) for v in variances if v > 0]
    return (0.1 * float(np.min(ranges)), float(np.max(ranges))) if ranges else (1e-3, 1e3)


def _moving_range(fit: Fit, tracked: Tracked) -> tuple[float, float]:
    """Look at every decade, and keep those over which what is `tracked` moves."""
    direct = fit._analysis.is_direct
    strengths = 10.0 ** (np.arange(-16, 17) if direct else np.arange(-6, 9))
    shown = np.unique(np.linspace(0, len(fit._data.n) - 1, 200 if direct else 5).astype(int))
    if (groups := fit._data.groups) is not None:
        fit = replace(fit, _stored=fit._stored.with_groups(groups[shown]))
    rows = [np.ravel(tracked(fit, k)) for k in strengths]
    values = np.nan_to_num(rows, posinf=0, neginf=0)
    travelled = np.cumsum(abs(np.diff(values, axis=0)), axis=0)
    share = np.nan_to_num(travelled / travelled[-1], nan=0.5)[:, travelled[-1] > 0]
    if not share.size:
        return 1e-3, 1e3
    first, last = np.argmax(share.max(1) > 0.005), np.argmax(share.min(1) > 0.995) + 1
    return strengths[first], strengths[last]
