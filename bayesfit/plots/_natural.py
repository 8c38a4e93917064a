"""The picture that suits a fit."""

from typing import TYPE_CHECKING

from bayesfit._drawing.natural import draw_natural
from bayesfit._fit.fit import Fit, estimation_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def natural(fit: Fit, *, ax: "Axes | None" = None) -> "Axes":
    """The picture that suits a fit, which `fit.plot()` draws.

    That is `update` for one parameter, a mean or a lone slope, `overlay` for up to six groups or
    shares, `curve` for a regression that kept its one column, and otherwise `forest`. A formula
    with group terms but no slope gets `group_effects` if it has one factor, and else a forest of
    its sds.

    Parameters
    ----------
    fit
        Any fit.
    ax
        Where to draw. By default a new figure is made.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import bayesfit as bf
    >>> coin = bf.fit(bf.likelihoods.Bernoulli(), bf.priors.Beta(2, 2), [1, 0, 1, 1])
    >>> bf.plots.natural(coin).get_ylabel()
    'density'
    """
    return draw_natural(estimation_of(fit), ax=ax)
