"""What the prior, the likelihood and the posterior each say of one parameter."""

from collections.abc import Hashable
from dataclasses import replace

import numpy as np

from bayesfit import priors
from bayesfit._distributions.beta import Dirichlet
from bayesfit._distributions.draws import Draws
from bayesfit._distributions.gamma import InverseGamma
from bayesfit._distributions.law import Law
from bayesfit._distributions.symmetric import Normal, StudentT
from bayesfit._errors import ModelError, listing, show
from bayesfit._fit.checks import check_kind
from bayesfit._fit.fit import Fit
from bayesfit._numeric import Array
from bayesfit.conjugacy._table import closed_form


def one_group(fit: Fit, group: Hashable | None = None) -> Fit:
    """The fit of one of the groups, or the fit itself if it has just one."""
    check_kind(fit, Fit, "first argument", "bayesfit.fit(...)")
    groups = fit._data.groups
    if group is None and len(fit._data.n) == 1:
        return fit
    labels = [] if groups is None else groups.tolist()
    if groups is None or group not in labels:
        raise ModelError(
            f"This picture shows one group. Choose with group= from: {listing(labels)}."
        )
    return replace(fit, _stored=fit._stored.with_groups(groups[[labels.index(group)]]))


def position(fit: Fit, parameter: Hashable | None) -> int:
    """Of the named parameter, or else of the first that is not an intercept."""
    names = fit._analysis.kernel.names
    if parameter is None:
        return int(names[0] == "intercept" and bool(fit._data.features))
    if parameter not in names:
        raise ModelError(f"There is no parameter {show(parameter)}. There are: {listing(names)}.")
    return names.index(parameter)


def prior_of(fit: Fit, j: int) -> Law | None:
    """None if it is improper."""
    analysis, prior = fit._analysis, fit.prior
    kernel = analysis.kernel
    if analysis.regression is not None:
        terms = analysis.terms.group(0)
        shape, scale = (np.full((1, 1), value) for value in terms.noise[:2])
        if j == terms.size:
            return InverseGamma(shape, scale) if shape else None
        for index, law in terms.terms:
            if j in index:
                own = law.columns(np.flatnonzero(index == j))
                if terms.noise.shared:
                    return StudentT(own.mean(), own.sd() * np.sqrt(scale / shape), 2 * shape)
                return own
        return None
    if (whole := prior._law_of(kernel)) is not None:
        return whole.columns([j]) if whole.shape[1] > 1 else whole
    if analysis.flat_parts:
        return None
    alpha = 1.0 if isinstance(prior, priors.Flat) else 0.5
    return Dirichlet(np.full((1, max(2, kernel.shape[1])), alpha)).columns([j])


def log_likelihood_of(fit: Fit, j: int, x: Array) -> Array:
    """Exact for one parameter. Others are integrated out, or else taken as normal."""
    kernel, mle = fit._analysis.kernel, fit._analysis.mle
    if kernel.shape[1] == 1:
        return np.ravel(kernel.log_likelihood(x[:, None, None]))
    flat = closed_form(kernel, priors.Flat()) if np.isfinite(mle.value[0, j]) else None
    se = np.broadcast_to(mle.se, mle.value.shape)
    law = flat.posterior.law if flat else Normal(mle.value, se)
    return np.ravel(law.columns([j]).logpdf(x[:, None, None]))


def density(law: Law, x: Array) -> Array:
    if isinstance(law, Draws):
        from scipy.stats import gaussian_kde

        draws = law.chains.ravel()[:: max(1, law.chains.size // 10_000)]
        inside = draws[(draws >= x[0]) & (draws <= x[-1])]
        if len(np.unique(inside)) < 2:
            return 0 * x
        return gaussian_kde(inside)(x) * len(inside) / len(draws)
    return np.exp(np.ravel(law.logpdf(x[:, None, None])))


def quantiles(law: Law, *levels: float) -> Array:
    return law.quantile(np.array(levels)[:, None, None]).reshape(len(levels), -1).squeeze(1)


def bulk(law: Law, tail: float = 0.001) -> Array:
    """Where the mass is, without a heavy tail's far reaches."""
    low, first, middle, third, high = quantiles(law, tail, 0.25, 0.5, 0.75, 1 - tail)
    reach = 7 * (third - first) or np.inf
    return np.array([max(low, middle - reach), min(high, middle + reach)])


def height(law: Law, x: Array) -> float:
    """How tall a picture must be. A density that is unbounded at an edge runs off the top."""
    peak = np.nanmax(density(law, x), initial=0)
    middle = quantiles(law, 0.5, 0.75, 0.25)
    return float(min(peak, 5 * 0.5 / (middle[1] - middle[2])))


def grid(window: Array, *laws: Law) -> Array:
    """Points across a window, and more across each law, so that a narrow one is not missed."""
    parts = [np.linspace(low, high, 301) for low, high in (window, *map(bulk, laws))]
    x = np.unique(np.concatenate(parts))
    return x[(x >= window[0]) & (x <= window[1])]


def padded(window: Array, law: Law | None = None) -> Array:
    """A little wider, within the law's support."""
    low, high = window + 0.05 * (np.ptp(window) or abs(window[0]) or 1) * np.array([-1, 1])
    least, most = (-np.inf, np.inf) if law is None else law.support()
    bounds = (-np.inf, np.inf) if isinstance(law, Draws) else (np.min(least), np.max(most))
    return np.clip([low, high], *bounds)
