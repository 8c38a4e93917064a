"""Results against the strength of the prior."""

from collections.abc import Hashable
from typing import TYPE_CHECKING

import pandas as pd

from bayesfit._drawing.sweeps import draw_path, draw_sensitivity, draw_tuning
from bayesfit._fit.checks import check_kind
from bayesfit._fit.fit import Fit, estimation_of
from bayesfit._tuning import sweeps
from bayesfit._tuning.tuning import Tuning

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def path(source: Fit | pd.DataFrame, *, ax: "Axes | None" = None) -> "Axes":
    """The MAP against the prior's strength.

    The twelve coefficients that move most are named. Intercepts, the noise, and the sds and
    correlations of group terms are left out. If the sds of a fit's columns differ tenfold, each
    slope is drawn for one sd of its column. A table is drawn as it is.

    Parameters
    ----------
    source
        A fit, or the table that `bayesfit.path` made of one.
    ax
        Where to draw. By default a new figure is made.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import bayesfit as bf
    >>> X = {"dose": [0, 1, 2, 3], "age": [1, 0, 0, 2]}
    >>> lasso = bf.fit(bf.likelihoods.LinearRegression(sd=1), bf.priors.Laplace(scale=1),
    ...                [1, 3, 5, 6], X=X)
    >>> ax = bf.plots.path(lasso)
    >>> [text.get_text() for text in ax.get_legend().get_texts()]
    ['this prior', 'dose', 'age']
    """
    if isinstance(source, pd.DataFrame):
        return draw_path(source, None, ax=ax)
    return draw_path(sweeps.path(source), estimation_of(source), ax=ax)


def sensitivity(
    source: Fit | pd.DataFrame,
    parameter: Hashable | None = None,
    *,
    group: Hashable | None = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """One parameter's estimates and credible interval against the prior's strength.

    Parameters
    ----------
    source
        A fit, or the table that `bayesfit.sensitivity` made of one.
    parameter
        Its name. By default it is the first that is not an intercept.
    group
        Which group to show. By default it is the first.
    ax
        Where to draw. By default a new figure is made.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import bayesfit as bf
    >>> coin = bf.fit(bf.likelihoods.Bernoulli(), bf.priors.Beta(2, 2), [1, 0, 1, 1])
    >>> ax = bf.plots.sensitivity(coin)
    >>> [text.get_text() for text in ax.get_legend().get_texts()]
    ['interval', 'mean', 'MAP', 'MLE', 'this prior']
    """
    table = source if isinstance(source, pd.DataFrame) else sweeps.sensitivity(source)
    return draw_sensitivity(table, parameter, group=group, ax=ax)


def tuning(result: Tuning, *, ax: "Axes | None" = None) -> "Axes":
    """The scores against the prior's strength, and the choice, as `Tuning.plot()` draws them.

    Parameters
    ----------
    result
        What `bayesfit.tune` returned.
    ax
        Where to draw. By default a new figure is made.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import bayesfit as bf
    >>> tuned = bf.tune(bf.likelihoods.Binomial(), bf.priors.Beta, [1, 9, 4], trials=20,
    ...                 by=list("abc"))
    >>> bf.plots.tuning(tuned).get_xlabel()
    'strength of the prior'
    """
    check_kind(result, Tuning, "first argument", "bayesfit.tune(...)")
    return draw_tuning(result.scores, result.method, ax=ax)
