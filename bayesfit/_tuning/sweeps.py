"""How a fit changes with the strength of its prior."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayesfit._errors import ModelError, check_size, real
from bayesfit._fit.checks import check_kind
from bayesfit._fit.fit import Fit
from bayesfit._inference.sweep import modes_along, strength_range
from bayesfit._kernels.linear import Linear
from bayesfit._numeric import Array, quietly
from bayesfit._progress import Progress


@quietly
def path(fit: Fit, strengths: Any = None) -> pd.DataFrame:
    """The MAP under `fit.prior.scaled(k)`: a row for each strength k, a column for each parameter.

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
    kernel = analysis.regression
    # One sweep serves where the mode is unique. Otherwise each point needs all of a fit's checks.
    swept = (
        kernel is analysis.kernel
        and not kernel.noisy
        and kernel.convex
        and analysis.terms.is_log_concave
        and kernel.labels.groups is None
        and np.isfinite(analysis.map.value).all()
    )
    strengths = _strengths(fit, strengths, 200 if swept and isinstance(kernel, Linear) else 40)
    if swept and kernel is not None:
        values = modes_along(kernel, prior, strengths[::-1])[::-1]
    else:
        values = np.array([part._analysis.map.value.ravel() for part in _fits(fit, strengths)])
    return pd.DataFrame(values, pd.Index(strengths, name="strength"), fit._labels.index)


@quietly
def sensitivity(
    fit: Fit, strengths: Any = None, *, level: float = 0.95, interval: str = "equal-tailed"
) -> pd.DataFrame:
    """The summary under `fit.prior.scaled(k)`, with the strength k as the index's first level.

    By default k runs from almost the MLE to almost the prior, and includes 1, the fit itself.

    Examples
    --------
    >>> import bayesfit as bf
    >>> coin = bf.fit(bf.likelihoods.Bernoulli(), bf.priors.Beta(2, 2), [1, 1, 1, 0])
    >>> sensitivity(coin, [0.5, 1, 4])["mean"].round(3).tolist()
    [0.667, 0.625, 0.55]
    """
    check_kind(fit, Fit, "first argument", "bayesfit.fit(...)")
    strengths = _strengths(fit, strengths, 24 if fit._analysis.is_direct else 8)
    tables = [part.summary(level, interval=interval) for part in _fits(fit, strengths)]
    return pd.concat(tables, keys=strengths, names=["strength"])


def _fits(fit: Fit, strengths: Array) -> Any:
    with Progress("strengths", len(strengths)) as progress:
        for k in strengths:
            part = replace(fit, prior=fit.prior.scaled(k), _solver=None)
            vars(part._analysis)["mle"] = fit._analysis.mle  # it does not depend on the prior
            yield part
            progress.advance()


def _strengths(fit: Fit, given: Any, count: int) -> Array:
    fit.prior.scaled(1)  # refuses a prior that has no strength
    if fit.prior._is_point:
        raise ModelError("A prior with an sd of 0 stays the same at any strength.")
    if given is None:
        given = [*np.geomspace(*_range(fit), count), 1.0]
    strengths = np.unique(real(given, "A strength", positive=True))
    if not strengths.size:
        raise ModelError("Give one or more strengths, or leave them out.")
    cells = len(strengths) * 8 * math.prod(fit._analysis.kernel.shape)
    check_size(cells, f"{len(strengths)} tables of this fit", "Give fewer strengths.")
    return strengths


def _range(fit: Fit) -> tuple[float, float]:
    analysis = fit._analysis
    if analysis.is_direct:
        return _moving_range(fit)
    if (kernel := analysis.regression) is None:
        return 1e-3, 1e3
    ranges = []
    for g, part in enumerate(kernel.split()[:50]):
        if part.n[0]:
            terms = analysis.terms.group(g)
            variances = [part.sd**2] if part.sd else [analysis.mle.value[g, -1] or np.nan]
            variances += [] if part.sd else [2 * part.cost().unit / part.n[0]]
            ranges += [strength_range(part, terms, v) for v in variances if v > 0]
    return (0.1 * float(np.min(ranges)), float(np.max(ranges))) if ranges else (1e-3, 1e3)


def _moving_range(fit: Fit) -> tuple[float, float]:
    """For a closed form, look at every decade and keep those over which the posterior moves."""
    strengths, rows = 10.0 ** np.arange(-16, 17), []
    shown = np.unique(np.linspace(0, len(fit._data.n) - 1, 200).astype(int))
    if (groups := fit._data.groups) is not None:
        fit = replace(fit, _stored=fit._stored.with_groups(groups[shown]))
    for k in strengths:
        law = fit.with_prior(fit.prior.scaled(k))._analysis.posterior.law
        rows.append(np.ravel(law.quantile(np.full((1, 1), 0.6))))
    values = np.nan_to_num(rows, posinf=0, neginf=0)
    travelled = np.cumsum(abs(np.diff(values, axis=0)), axis=0)
    share = np.nan_to_num(travelled / travelled[-1], nan=0.5)[:, travelled[-1] > 0]
    if not share.size:
        return 1e-3, 1e3
    first, last = np.argmax(share.max(1) > 0.005), np.argmax(share.min(1) > 0.995) + 1
    return strengths[first], strengths[last]
