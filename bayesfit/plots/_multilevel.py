"""How groups vary, in a formula with group terms or under `priors.Hierarchical`."""

from collections.abc import Hashable
from numbers import Integral
from typing import TYPE_CHECKING

from bayesfit._drawing.group_effects import draw_group_effects
from bayesfit._drawing.group_sd import draw_group_sd
from bayesfit._errors import ModelError, show
from bayesfit._fit.fit import Fit, estimation_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def group_sd(
    fit: Fit,
    parameter: Hashable | None = None,
    *,
    stratum: Hashable | None = None,
    level: float = 0.95,
    ax: "Axes | None" = None,
) -> "Axes":
    """The profile likelihood, prior and posterior of a group sd, or of a population's spread.

    The axis starts at 0, where the MLE often lies if the groups are few. The likelihood is
    maximised over the other parameters and scaled to fit, and the posterior averages over them. A
    prior that is relative to the noise, as the default is, is drawn in the sd's own units at the
    noise's MAP.

    Parameters
    ----------
    fit
        A fit of a formula with group terms, or one under `priors.Hierarchical`.
    parameter
        Its name in `summary` or `population`, such as "sd(x|g)". By default it is the first.
    stratum
        Whose population to show, if the prior has `within=`.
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
    >>> pool = bf.priors.Hierarchical(bf.priors.Gaussian)
    >>> trials = bf.fit(bf.likelihoods.Gaussian(), pool, [5, 1, 3, 2], se=2, by=list("abcd"))
    >>> ax = bf.plots.group_sd(trials)
    >>> [text.get_text() for text in ax.get_legend().get_texts()][-2:]
    ['MLE = 0', 'MAP = 0.408']
    """
    return draw_group_sd(estimation_of(fit), parameter, stratum=stratum, level=level, ax=ax)


def group_effects(
    fit: Fit,
    factor: Hashable | None = None,
    term: Hashable | None = None,
    *,
    top: int | None = None,
    level: float = 0.95,
    ax: "Axes | None" = None,
) -> "Axes":
    """Each level's effect with its credible interval, ranked by the posterior mean.

    Up to 40 levels have a labelled row each, and more make one band against their rank. As in
    `Fit.group_effects`, "MLE" and "MAP" are the effect's modes given those estimates, so both are
    pooled. `shrinkage` shows the unpooled estimates.

    Parameters
    ----------
    fit
        A fit of a formula with group terms.
    factor
        What follows the | in the formula. It may be left out if there is only one.
    term
        One of those before the |. By default it is the first that is not an intercept.
    top
        How many levels to keep, of those whose effects are furthest from zero. None keeps all.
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
    >>> crop = {"y": [4, 5, 1, 2, 8, 10], "field": list("aabbcc")}
    >>> flat = bf.priors.ByName({}, default=bf.priors.Flat())
    >>> fit = bf.fit(bf.likelihoods.LinearRegression(), flat,
    ...              formula="y ~ 1 + (1 | field)", data=crop)
    >>> [row.get_text() for row in bf.plots.group_effects(fit).get_yticklabels()]
    ['c', 'a', 'b']
    """
    estimation = estimation_of(fit)
    if top is not None and (not isinstance(top, Integral) or top < 1):
        raise ModelError(f"top is a whole number, 1 or more, or None, not {show(top)}.")
    return draw_group_effects(estimation, factor, term, top=top, level=level, ax=ax)
