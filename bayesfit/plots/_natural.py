"""The picture that suits a fit."""

from typing import TYPE_CHECKING

from bayesfit._drawing.natural import draw_natural
from bayesfit._fit.fit import Fit, estimation_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def natural(fit: Fit, *, ax: "Axes | None" = None) -> "Axes":
    """The picture that suits a fit, which `fit.plot()` draws.

    | The fit | Its picture |
    |---|---|
    | One parameter, a mean, or the slope of a two-level category | `update` |
    | Up to six groups or shares | `overlay` |
    | A regression on one column of numbers, such as a polynomial | `curve` |
    | Group terms of one factor, and no slope | `group_effects` |
    | Any other | `forest` |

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
