"""The likelihood function of a formula with group terms, and what it cannot go with."""

from dataclasses import replace

from bayesfit._data.formula.design import Design
from bayesfit._data.formula.grouping import INTERCEPT
from bayesfit._errors import ModelError
from bayesfit._functions.base import LikelihoodFunction
from bayesfit._functions.generalised import Generalised
from bayesfit._functions.linear import Linear
from bayesfit._multilevel.building import generalised_mixed, linear_mixed
from bayesfit._multilevel.function import Mixed
from bayesfit._statistics.reduced import Reduced
from bayesfit.likelihoods import Likelihood


def mixed_function(
    likelihood: Likelihood, by_cell: LikelihoodFunction, data: Reduced, design: Design
) -> Mixed:
    """From the regression in each cell, on the columns of the group terms too."""
    if isinstance(by_cell, Linear):
        return linear_mixed(by_cell, data.features, design.coefficients, design.group_columns)
    if isinstance(by_cell, Generalised) and by_cell.is_likelihood and by_cell.outputs == 1:
        return generalised_mixed(by_cell, design.coefficients, design.group_columns)
    raise ModelError(
        f"{likelihood!r} takes no group terms. Their effects are integrated out of a likelihood "
        "with one linear predictor, which a loss, a curve and several classes are not."
    )


def as_one_group(data: Reduced, design: Design) -> Reduced:
    """The data as the rest of the library sees it: no groups, and a column for each slope."""
    features = tuple(name for name in design.coefficients if name != INTERCEPT)
    return replace(data, n=data.n.sum(keepdims=True), groups=None, features=features)
