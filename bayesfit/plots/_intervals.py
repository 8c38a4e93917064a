"""Many estimates at once."""

from collections.abc import Hashable
from typing import TYPE_CHECKING

from bayesfit._drawing.forest import draw_forest
from bayesfit._drawing.shrinkage import draw_shrinkage
from bayesfit._errors import ModelError, show
from bayesfit._fit.fit import Fit, estimation_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def forest(
    fit: Fit,
    parameter: Hashable | None = None,
    *,
    top: int | None = 30,
    best: str = "high",
    level: float = 0.95,
    ax: "Axes | None" = None,
) -> "Axes":
    """Credible intervals with the MLE and the MAP, ranked by the posterior mean.

    With groups there is a row for each group. Without, there is one for each parameter, but not
    for a regression's intercept or noise. With group terms there is one for each slope or, if
    there is no slope, for each group sd.

    Where one axis would hide the small rows, groups of a positive quantity get a log axis. Other
    rows then each get a scale of their own, with their MAP and interval written beside them, and
    parameters keep the model's order. So it is for slopes whose columns' sds differ tenfold.

    Parameters
    ----------
    fit
        Any fit.
    parameter
        The one parameter to show. With groups, the default is the first that is not an intercept.
    top
        How many rows to keep: the best groups, or the parameters that are furthest from zero. On
        scales of their own, that distance is in widths of the interval. None keeps them all.
    best
        Whether "high" or "low" values come first.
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
    >>> shops = bf.fit(bf.likelihoods.Binomial(), bf.priors.Beta(2, 2), [1, 9, 12],
    ...                trials=[5, 10, 30], by=["east", "north", "west"])
    >>> [row.get_text() for row in bf.plots.forest(shops, top=2).get_yticklabels()]
    ['north', 'west']
    """
    estimation = estimation_of(fit)
    if best not in ("high", "low") or (top is not None and top < 1):
        raise ModelError(f"best is 'high' or 'low' and top 1 or more, not {show(best)} and {top}.")
    return draw_forest(estimation, parameter, top=top, best=best, level=level, ax=ax)


def shrinkage(
    fit: Fit,
    parameter: Hashable | None = None,
    *,
    factor: Hashable | None = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """Each group's MLE and MAP against its sample size. The prior moves small groups most.

    The MLE is the group's own, unpooled. An infinite or wild one is an arrow at the edge, and a
    remark counts those that are not identified. A line marks the mean of the prior, or the MAP of
    the population's mean. A skewed prior's peak, to which it pulls the MAP, is marked too. Groups
    that all have one size are ranked instead, and named.

    With group terms, a level's estimate is the coefficient plus its effect. The unpooled one fits
    all the level's effects to its own rows, with the other coefficients and the effects of crossed
    or enclosing factors held at the MAP.

    Parameters
    ----------
    fit
        A fit with `by=`, or of a formula with group terms.
    parameter
        Its name or, with group terms, that of one of the factor's terms. By default it is the
        first that is not an intercept.
    factor
        What follows the | in the formula. It may be left out if there is only one.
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
    >>> ax = bf.plots.shrinkage(shops)
    >>> ax.get_xlabel(), ax.get_ylabel()
    ('trials', 'p')
    """
    estimation = estimation_of(fit, "bayesfit.fit(..., by=...)")
    has_group_terms = estimation.schema.has_group_terms
    if estimation.data.groups is None and not has_group_terms:
        raise ModelError(
            "Shrinkage is shown across groups, so the fit needs by= or group terms. For the MLE "
            "and the MAP of coefficients, use plots.forest."
        )
    if factor is not None and not has_group_terms:
        raise ModelError("factor= is for a formula with group terms. Leave it out.")
    return draw_shrinkage(estimation, parameter, factor=factor, ax=ax)
