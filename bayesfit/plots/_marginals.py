"""What the prior, the likelihood and the posterior each say of one parameter."""

from collections.abc import Hashable

import numpy as np

from bayesfit._distributions.base import ArrayDistribution
from bayesfit._distributions.beta import Dirichlet
from bayesfit._distributions.draws import Draws
from bayesfit._distributions.symmetric import Normal, StudentT
from bayesfit._errors import ModelError, listing, show
from bayesfit._fit.checks import check_kind
from bayesfit._fit.fit import Fit, estimation_of
from bayesfit._numeric import Array
from bayesfit.conjugacy._table import solve


def one_group(fit: Fit, group: Hashable | None = None) -> Fit:
    """The fit of one of the groups, or the fit itself if it has just one."""
    check_kind(fit, Fit, "first argument", "bayesfit.fit(...)")
    groups = estimation_of(fit).data.groups
    if group is None and len(estimation_of(fit).data.n) == 1:
        return fit
    labels = [] if groups is None else groups.tolist()
    if groups is None or group not in labels:
        raise ModelError(
            f"This picture shows one group. Choose with group= from: {listing(labels)}."
        )
    return Fit(estimation_of(fit).of_groups(groups[[labels.index(group)]]))


def position(fit: Fit, parameter: Hashable | None) -> int:
    """Of the named parameter, or else of the first that is not an intercept."""
    names = estimation_of(fit).model.function.names
    if parameter is None:
        return int(names[0] == "intercept" and bool(estimation_of(fit).data.features))
    if parameter not in names:
        raise ModelError(f"There is no parameter {show(parameter)}. There are: {listing(names)}.")
    return names.index(parameter)


def prior_of(fit: Fit, j: int) -> ArrayDistribution | None:
    """None if it is improper."""
    model = estimation_of(fit).model
    if model.is_improper[j]:
        return None
    joint = model.joint.group(0)
    own = joint.marginal(j)
    if own is None:  # flat or Jeffreys', for a proportion or for shares
        alpha = 0.5 if joint.jeffreys else 1.0
        return Dirichlet(np.full((1, max(2, joint.size)), alpha)).columns([j])
    if joint.scaled_by is not None and j < joint.scaled_by:
        shape, scale = joint.distributions[-1].parameters.values()
        return StudentT(own.mean(), own.sd() * np.sqrt(scale / shape), 2 * shape)
    return own


def log_likelihood_of(fit: Fit, j: int, x: Array) -> Array:
    """Exact for one parameter. Others are integrated out, or else taken as normal."""
    function, mle = estimation_of(fit).model.function, estimation_of(fit).inference.mle
    if function.shape[1] == 1:
        return np.ravel(function.log_likelihood(x[:, None, None]))
    flat = solve(estimation_of(fit).model.without_prior()) if np.isfinite(mle.value[0, j]) else None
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
