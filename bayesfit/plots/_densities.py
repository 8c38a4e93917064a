"""Priors and posteriors as densities, and how data moves them."""

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING

from bayesfit._drawing.posteriors import draw_convergence, draw_narrowing, draw_overlay
from bayesfit._drawing.simplex import draw_simplex
from bayesfit._drawing.subject import ungrouped
from bayesfit._drawing.update import draw_update
from bayesfit._errors import ModelError
from bayesfit._estimation.estimation import Estimation
from bayesfit._fit.fit import Fit, estimation_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def update(
    fit: Fit,
    parameter: Hashable | None = None,
    *,
    group: Hashable | None = None,
    level: float = 0.95,
    ax: "Axes | None" = None,
) -> "Axes":
    """The prior, scaled likelihood and posterior of one parameter, zoomed to where the mass is.

    The likelihood peaks at the MLE. With other parameters it is a profile, for which those are at
    their best. A large or a multilevel model has a normal curve instead, labelled as approximate.
    The MAP is the peak of the joint posterior, and a remark says so if that is visibly not the peak
    of the curve.

    Under `priors.Hierarchical` the prior that is drawn is the population at its MAP, and the
    likelihood is the group's own. A group sd is drawn as by `group_sd`.

    Parameters
    ----------
    fit
        A fit that has a posterior.
    parameter
        Its name. By default it is the first that is not an intercept.
    group
        Which group to show, if the fit has several.
    level
        The credible interval's mass.
    ax
        Where to draw. By default a new figure is made.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import bayesfit as bf
    >>> coin = bf.fit(bf.likelihoods.Bernoulli(), bf.priors.Beta(2, 2), [1, 0, 1, 1])
    >>> ax = bf.plots.update(coin)
    >>> [text.get_text() for text in ax.get_legend().get_texts()]
    ['prior', 'likelihood (scaled)', 'posterior', '95% interval', 'MLE = 0.75', 'MAP = 0.667']
    """
    return draw_update(estimation_of(fit), parameter, group=group, level=level, ax=ax)


def overlay(fit: Fit, parameter: Hashable | None = None, *, ax: "Axes | None" = None) -> "Axes":
    """Up to twelve posteriors on one axis, each with its MLE and its MAP.

    With groups, they are one parameter's in each group. Without, they are those of all the
    parameters, such as the shares of some categories, with their priors dotted.

    Parameters
    ----------
    fit
        A fit that has a posterior.
    parameter
        For a fit with groups, its name. By default it is the first that is not an intercept.
    ax
        Where to draw. By default a new figure is made.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import bayesfit as bf
    >>> shops = bf.fit(bf.likelihoods.Binomial(), bf.priors.Beta(2, 2), [1, 9, 12],
    ...                trials=[5, 10, 30], by=["east", "north", "west"])
    >>> ax = bf.plots.overlay(shops)
    >>> [text.get_text() for text in ax.get_legend().get_texts()]
    ['east', 'north', 'west', 'MLE', 'MAP']
    """
    return draw_overlay(estimation_of(fit), parameter, ax=ax)


def narrowing(
    fits: Sequence[Fit], parameter: Hashable | None = None, *, ax: "Axes | None" = None
) -> "Axes":
    """The prior, and the posterior as it narrows with more and more data.

    Parameters
    ----------
    fits
        Fits of one model to more and more data, as `Fit.update` makes them, in any order.
    parameter
        Its name. By default it is the first that is not an intercept.
    ax
        Where to draw. By default a new figure is made.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import bayesfit as bf
    >>> coin = bf.fit(bf.likelihoods.Bernoulli(), bf.priors.Beta(2, 2), [1, 0, 1, 1])
    >>> ax = bf.plots.narrowing([coin, coin.update([1, 0] * 10)])
    >>> [text.get_text() for text in ax.get_legend().get_texts()]
    ['prior', 'n = 4', 'n = 24']
    """
    return draw_narrowing(_by_size(fits), parameter, ax=ax)


def convergence(
    fits: Sequence[Fit],
    parameter: Hashable | None = None,
    *,
    level: float = 0.95,
    ax: "Axes | None" = None,
) -> "Axes":
    """The MLE, the MAP and the credible interval against the number of observations.

    Parameters
    ----------
    fits
        Fits of one model to more and more data, as `Fit.update` makes them, in any order.
    parameter
        Its name. By default it is the first that is not an intercept.
    level
        The credible interval's mass.
    ax
        Where to draw. By default a new figure is made.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import bayesfit as bf
    >>> coin = bf.fit(bf.likelihoods.Bernoulli(), bf.priors.Beta(2, 2), [1, 0, 1, 1])
    >>> ax = bf.plots.convergence([coin, coin.update([1, 0] * 10)])
    >>> ax.get_xlabel(), ax.get_ylabel()
    ('observations', 'p')
    """
    return draw_convergence(_by_size(fits), parameter, level=level, ax=ax)


def simplex(fit: Fit, *, group: Hashable | None = None, ax: "Axes | None" = None) -> "Axes":
    """Three shares on their triangle: the regions with 50% and 95% of the prior and posterior.

    The MLE and the MAP are marked.

    Parameters
    ----------
    fit
        A fit of three categories, whose posterior has a closed form or whose prior is
        `Hierarchical`. The population is then drawn at its MAP.
    group
        Which group to show, if the fit has several.
    ax
        Where to draw. By default a new figure is made.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import bayesfit as bf
    >>> votes = bf.fit(bf.likelihoods.Categorical(), bf.priors.Dirichlet(2), list("aabbbc"))
    >>> [corner.get_text() for corner in bf.plots.simplex(votes).texts]
    ['a', 'b', 'c']
    """
    return draw_simplex(estimation_of(fit), group, ax=ax)


def _by_size(fits: Sequence[Fit]) -> list[Estimation]:
    """The estimations of a list of fits, the smallest first."""
    stages = [] if isinstance(fits, Fit) else [ungrouped(estimation_of(fit)) for fit in fits]
    if not stages:
        raise ModelError("Give a list of fits of more and more data, as update makes them.")
    return sorted(stages, key=lambda stage: stage.n)
