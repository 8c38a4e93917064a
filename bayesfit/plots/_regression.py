"""A model against its data, and two coefficients against each other."""

from collections.abc import Hashable
from typing import TYPE_CHECKING, Any

from bayesfit._drawing.contours import draw_contours
from bayesfit._drawing.curve import draw_curve
from bayesfit._drawing.predictive import draw_predictive
from bayesfit._drawing.subject import ungrouped
from bayesfit._errors import ModelError
from bayesfit._fit.fit import Fit, estimation_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def curve(
    fit: Fit,
    x: Any = None,
    y: Any = None,
    *,
    data: Any = None,
    level: float = 0.95,
    ax: "Axes | None" = None,
) -> "Axes":
    """A regression along one column: the MLE and the MAP, with credible and predictive bands.

    The credible band is for the expected response, and the predictive band for one new row. With
    classes there is a curve for each one's probability. With group terms the curves and the
    credible band are those of a typical group, whose effects are zero, and the predictive band is
    for a row from a new group.

    A `LinearRegression` keeps only sums of its rows, so give it `data` to see the points.

    Parameters
    ----------
    fit
        A regression, with up to seven classes if its response is a class.
    x
        The column's values or, beside `data`, its name. It may be left out if there is only one
        column. Without `x` and `data`, the curve runs over the range that was fitted.
    y
        The responses to draw at the values `x`.
    data
        The rows to draw. Its other columns are held at their mean, or their commonest label.
        Without a response, it only says where to draw.
    level
        The mass of both bands.
    ax
        Where to draw. By default a new figure is made.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import bayesfit as bf
    >>> x, y = [0, 1, 2, 3], [1.1, 2.9, 5.2, 6.8]
    >>> line = bf.fit(bf.likelihoods.LinearRegression(sd=1), bf.priors.Gaussian(sd=2), y, X=x)
    >>> ax = bf.plots.curve(line, x, y)
    >>> [text.get_text() for text in ax.get_legend().get_texts()]
    ['95% predictive', '95% credible', 'data', 'MAP', 'MLE']
    """
    estimation = ungrouped(estimation_of(fit))
    return draw_curve(estimation, x, y, data=data, level=level, ax=ax)


def predictive(
    fit: Fit, y: Any = None, *, data: Any = None, ax: "Axes | None" = None, **inputs: Any
) -> "Axes":
    """A histogram of observed responses, against what the posterior predicts for the same rows.

    Parameters
    ----------
    fit
        A fit that has a posterior, and one response in each row.
    y, data
        The observed rows, as for `Fit.update`. None of them may be censored.
    ax
        Where to draw. By default a new figure is made.
    **inputs
        Their `X`, `trials`, `exposure`, `se` or `by`, as for `Fit.update`.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import bayesfit as bf
    >>> goals = [0, 1, 1, 2, 2, 3, 5]
    >>> fit = bf.fit(bf.likelihoods.Poisson(), bf.priors.Gamma(2, rate=1), goals)
    >>> bf.plots.predictive(fit, goals).get_ylabel()
    'share of the rows'
    """
    estimation = estimation_of(fit)
    if estimation.schema.response == "table":
        raise ModelError("This picture is for one response a row, and this fit has several.")
    return draw_predictive(estimation, y, data, inputs, ax=ax)


def contours(
    fit: Fit,
    first: Hashable | None = None,
    second: Hashable | None = None,
    *,
    ax: "Axes | None" = None,
) -> "Axes":
    """The likelihood, prior and posterior of two coefficients, with the others held at the MAP.

    The bold contours touch at the MAP. A Laplace prior's has corners, where a coefficient is zero.
    The two priors' widths are drawn equally long, so a Gaussian prior gives circles and a Laplace
    prior diamonds. The posterior is shaded over about 50% and 95% of its mass in this plane. Under
    `priors.Hierarchical` the population is held at its MAP too.

    Parameters
    ----------
    fit
        A regression with two or more coefficients, and no group terms.
    first, second
        The coefficients on the x and the y axis. By default they are the first two slopes.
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
    >>> ax = bf.plots.contours(lasso)
    >>> ax.get_xlabel(), ax.get_ylabel()
    ('dose', 'age')
    """
    estimation = ungrouped(estimation_of(fit))
    return draw_contours(estimation, first, second, ax=ax)
