"""What the prior, the likelihood and the posterior each say of one parameter."""

from collections.abc import Hashable
from dataclasses import replace

import numpy as np

from bayesfit import priors
from bayesfit._distributions.base import ArrayDistribution
from bayesfit._distributions.beta import Dirichlet
from bayesfit._distributions.draws import Draws
from bayesfit._distributions.gamma import InverseGamma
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
    names = fit._analysis.function.names
    if parameter is None:
        return int(names[0] == "intercept" and bool(fit._data.features))
    if parameter not in names:
        raise ModelError(f"There is no parameter {show(parameter)}. There are: {listing(names)}.")
    return names.index(parameter)


def prior_of(fit: Fit, j: int) -> ArrayDistribution | None:
    """None if it is improper."""
    analysis, prior = fit._analysis, fit.prior
    function = analysis.function
    if analysis.regression is not None:
        terms = analysis.terms.group(0)
        shape, scale = (np.full((1, 1), value) for value in terms.noise[:2])
        if j == terms.size:
            return InverseGamma(shape, scale) if shape else None
        for index, distribution in terms.terms:
            if j in index:
                own = distribution.columns(np.flatnonzero(index == j))
                if terms.noise.shared:
                    return StudentT(own.mean(), own.sd() * np.sqrt(scale / shape), 2 * shape)
                return own
        return None
    if (whole := prior._distribution_of(function)) is not None:
        return whole.columns([j]) if whole.shape[1] > 1 else whole
    if analysis.flat_parts:
        return None
    alpha = 1.0 if isinstance(prior, priors.Flat) else 0.5
    return Dirichlet(np.full((1, max(2, function.shape[1])), alpha)).columns([j])


def log_likelihood_of(fit: Fit, j: int, x: Array) -> Array:
    """Exact for one parameter. Others are integrated out, or else taken as normal."""
    function, mle = fit._analysis.function, fit._analysis.mle
    if function.shape[1] == 1:
        return np.ravel(function.log_likelihood(x[:, None, None]))
    flat = closed_form(function, priors.Flat()) if np.isfinite(mle.value[0, j]) else None
    se = np.broadcast_to(mle.se, mle.value.shape)
    distribution = flat.posterior.distribution if flat else Normal(mle.value, se)
    return np.ravel(distribution.columns([j]).logpdf(x[:, None, None]))


def density(distribution: ArrayDistribution, x: Array) -> Array:
    if isinstance(distribution, Draws):
        from scipy.stats import gaussian_kde

        draws = distribution.chains.ravel()[:: max(1, distribution.chains.size // 10_000)]
        inside = draws[(draws >= x[0]) & (draws <= x[-1])]
        if len(np.unique(inside)) < 2:
            return 0 * x
        return gaussian_kde(inside)(x) * len(inside) / len(draws)
    return np.exp(np.ravel(distribution.logpdf(x[:, None, None])))


def quantiles(distribution: ArrayDistribution, *levels: float) -> Array:
    return (
        distribution.quantile(np.array(levels)[:, None, None]).reshape(len(levels), -1).squeeze(1)
    )


def bulk(distribution: ArrayDistribution, tail: float = 0.001) -> Array:
    """Where the mass is, without a heavy tail's far reaches."""
    low, first, middle, third, high = quantiles(distribution, tail, 0.25, 0.5, 0.75, 1 - tail)
    reach = 7 * (third - first) or np.inf
    return np.array([max(low, middle - reach), min(high, middle + reach)])


def height(distribution: ArrayDistribution, x: Array) -> float:
    """How tall a picture must be. A density that is unbounded at an edge runs off the top."""
    peak = np.nanmax(density(distribution, x), initial=0)
    middle = quantiles(distribution, 0.5, 0.75, 0.25)
    return float(min(peak, 5 * 0.5 / (middle[1] - middle[2])))


def grid(window: Array, *distributions: ArrayDistribution) -> Array:
    """Points across a window, and more across each distribution, so that a narrow one is not
    missed.
    """
    parts = [np.linspace(low, high, 301) for low, high in (window, *map(bulk, distributions))]
    x = np.unique(np.concatenate(parts))
    return x[(x >= window[0]) & (x <= window[1])]


def padded(window: Array, distribution: ArrayDistribution | None = None) -> Array:
    """A little wider, within the distribution's support."""
    low, high = window + 0.05 * (np.ptp(window) or abs(window[0]) or 1) * np.array([-1, 1])
    least, most = (-np.inf, np.inf) if distribution is None else distribution.support()
    bounds = (-np.inf, np.inf) if isinstance(distribution, Draws) else (np.min(least), np.max(most))
    return np.clip([low, high], *bounds)
