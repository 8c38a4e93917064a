"""The picture of an estimator's error over repeated samples."""

from collections.abc import Hashable
from typing import TYPE_CHECKING

import pandas as pd

from bayesfit._drawing.risk import draw_risk
from bayesfit._errors import ModelError
from bayesfit._usage import usage

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@usage("plots.risk(bayesfit.risk(likelihood, prior, truth, n=20)).")
def risk(
    table: pd.DataFrame,
    parameter: Hashable | None = None,
    *,
    measure: str = "mse",
    ax: "Axes | None" = None,
) -> "Axes":
    """The risk of the MLE, the MAP and the posterior mean, against the true value or n.

    The gap between the MLE and the MAP is blue where the prior helps, and red where it hurts.

    Parameters
    ----------
    table
        From `bayesfit.risk`, with an array for n or for one true value.
    parameter
        Whose estimates to show. By default the one that varies, or else the first slope.
    measure
        "mse", "bias", "variance", "coverage" or "undefined".
    ax
        Where to draw. By default a new figure is made.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import numpy as np
    >>> import bayesfit as bf
    >>> truth = {"p": np.linspace(0, 1, 51)}
    >>> table = bf.risk(bf.likelihoods.Bernoulli(), bf.priors.Beta(3, 3), truth, n=10)
    >>> [text.get_text() for text in bf.plots.risk(table).get_legend().get_texts()]
    ['MLE', 'MAP', 'posterior mean', 'prior helps', 'prior hurts']
    """
    if not isinstance(table, pd.DataFrame):
        raise ModelError("The first argument must be the table that bayesfit.risk made.")
    return draw_risk(table, parameter, measure, ax=ax)
