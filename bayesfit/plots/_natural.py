"""Choosing the picture that suits a fit."""

from typing import TYPE_CHECKING

from bayesfit._fit.fit import Fit, estimation_of
from bayesfit.likelihoods import SoftmaxRegression
from bayesfit.parameters import SIMPLEX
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
    function, features = estimation_of(fit).model.function, estimation_of(fit).data.features
    groups, count = function.shape
    if len(features) == 1 and groups == 1 and not isinstance(fit.likelihood, SoftmaxRegression):
        if kept_column(fit) is not None:
            return curve(fit, ax=ax)
        if estimation_of(fit).inference.has_posterior:
            return update(fit, ax=ax)
    elif estimation_of(fit).inference.has_posterior and not features:
        single = count == 1 or (count == 2 and function.parameters.declared[-1].auxiliary)
        if single and groups == 1:
            return update(fit, ax=ax)
        if (single and 0 < groups <= FEW) or (
            function.parameters.declared[0].support == SIMPLEX
            and estimation_of(fit).data.groups is None
            and count <= FEW
        ):
            return overlay(fit, ax=ax)
    return forest(fit, ax=ax)
