"""How solvers move, and the losses that they minimise."""

from collections.abc import Hashable, Mapping, Sequence
from typing import TYPE_CHECKING

from bayesfit._drawing.descent import draw_descent, draw_learning_rates, draw_losses, solver_of
from bayesfit._drawing.subject import ungrouped
from bayesfit._errors import ModelError
from bayesfit._estimation.estimation import Estimation
from bayesfit._fit.fit import Fit, estimation_of
from bayesfit.losses import Absolute, EpsilonInsensitive, Huber, Loss, Squared

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def learning_rates(
    fit: Fit, rates: Sequence[float] | None = None, *, steps: int = 50, ax: "Axes | None" = None
) -> "Axes":
    """The cost of textbook gradient descent, step by step, at each learning rate.

    Parameters
    ----------
    fit
        A model of coefficients that has a MAP.
    rates
        By default three are set from the cost's curvature: too low, good and too high.
    steps
        How many steps each run takes.
    ax
        Where to draw. By default a new figure is made.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import bayesfit as bf
    >>> line = bf.fit(bf.likelihoods.LinearRegression(sd=1), bf.priors.Flat(), [1, 3], X=[0, 1])
    >>> ax = bf.plots.learning_rates(line, [0.1, 1])
    >>> [text.get_text() for text in ax.get_legend().get_texts()]
    ['0.1', '1', 'minimum']
    """
    estimation = ungrouped(estimation_of(fit))
    return draw_learning_rates(estimation, rates, steps=steps, ax=ax)


def descent(
    fits: Mapping[Hashable, Fit] | Fit,
    first: Hashable | None = None,
    second: Hashable | None = None,
    *,
    ax: "Axes | None" = None,
) -> "Axes":
    """Each fit's solver on the contours of the cost, with other coefficients held at the MAP.

    Parameters
    ----------
    fits
        One fit or, by name, several fits of one model, each with its own `solver=`. A fit without
        a solver is shown with `GD()`. SGD's line goes through every mini-batch, with a ring at
        each epoch's estimate. After 2,000 mini-batches it is thinned, to at most as many again.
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
    >>> ridge = bf.fit(bf.likelihoods.LinearRegression(sd=1), bf.priors.Gaussian(sd=1),
    ...                [1, 3, 5, 6], X=X, solver=bf.optimize.GD())
    >>> ax = bf.plots.descent(ridge)
    >>> [text.get_text() for text in ax.get_legend().get_texts()]
    ['MAP', 'GD']
    """
    estimations: dict[Hashable, Estimation]
    if isinstance(fits, Mapping):
        estimations = {name: estimation_of(fit) for name, fit in fits.items()}
    else:
        estimation = estimation_of(fits)
        estimations = {type(solver_of(estimation)).__name__: estimation}
    if not estimations:
        raise ModelError("Give a fit, or a dict of fits by name.")
    return draw_descent(estimations, first, second, ax=ax)


def losses(chosen: Sequence[Loss] | None = None, *, ax: "Axes | None" = None) -> "Axes":
    """Losses against the residual or, for classification, against the margin.

    Parameters
    ----------
    chosen
        Losses that are all for regression, or all for classification. By default they are the
        squared, absolute, Huber and epsilon-insensitive losses.
    ax
        Where to draw. By default a new figure is made.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import bayesfit as bf
    >>> bf.plots.losses([bf.losses.Hinge(), bf.losses.Logistic()]).get_xlabel()
    'margin, y f'
    """
    if chosen is None:
        chosen = [Squared(), Absolute(), Huber(), EpsilonInsensitive(1)]
    kinds = {loss.classifies for loss in chosen}
    if len(kinds) != 1:
        raise ModelError("Give losses that are all for regression, or all for classification.")
    return draw_losses(list(chosen), ax=ax)
