"""Choosing the picture that suits a fit."""

from typing import TYPE_CHECKING

from bayesfit._fit.fit import Fit
from bayesfit.likelihoods import SoftmaxRegression
from bayesfit.plots._densities import overlay, update
from bayesfit.plots._intervals import forest
from bayesfit.plots._regression import curve, kept_column

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FEW = 6


def natural(fit: Fit, *, ax: "Axes | None" = None) -> "Axes":
    """What `fit.plot()` draws.

    That is `update` for one parameter, a mean or a lone slope, `overlay` for a few groups or
    shares, `curve` for a regression that kept its one column, and otherwise `forest`.
    """
    function, features = fit._analysis.function, fit._data.features
    groups, count = function.shape
    if len(features) == 1 and groups == 1 and not isinstance(fit.likelihood, SoftmaxRegression):
        if kept_column(fit) is not None:
            return curve(fit, ax=ax)
        if fit._analysis.has_posterior:
            return update(fit, ax=ax)
    elif fit._analysis.has_posterior and not features:
        single = count == 1 or function.support == "location-variance"
        if single and groups == 1:
            return update(fit, ax=ax)
        if (single and 0 < groups <= FEW) or (
            function.support == "simplex" and fit._data.groups is None and count <= FEW
        ):
            return overlay(fit, ax=ax)
    return forest(fit, ax=ax)
