"""What a picture is of: which group, which parameter, and its estimates."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from bayesfit._errors import ModelError, listing, show
from bayesfit._estimation.estimation import Estimation
from bayesfit._model.model import Model
from bayesfit._numeric import FloatArray
from bayesfit.parameters import SIMPLEX, Parameter
from bayesfit.priors import Flat

UNLIKE_SDS = 10
"""If the columns' sds differ by this factor, a wide column's raw slope would look like zero."""


def group_number(estimation: Estimation, group: Hashable | None) -> int:
    """The position of the named group. If there is only one, it need not be named."""
    if group is None and len(estimation.data.n) == 1:
        return 0
    groups = estimation.data.groups
    if groups is None:
        mend = " Use plots.group_effects." if estimation.schema.has_group_terms else ""
        raise ModelError(f"group= is one of the groups of by=, and this fit has none.{mend}")
    labels = groups.tolist()
    if group not in labels:
        raise ModelError(
            f"This picture shows one group. Choose with group= from: {listing(labels)}."
        )
    return labels.index(group)


def one_group(estimation: Estimation, group: Hashable | None) -> Estimation:
    """The estimation of the named group alone, under a prior that is not learnt from the others."""
    assert not estimation.prior.is_hierarchical
    g = group_number(estimation, group)
    groups = estimation.data.groups
    return estimation if groups is None or group is None else estimation.of_groups(groups[[g]])


def unpooled(estimation: Estimation, g: int) -> Estimation:
    """The group of this number alone and under a flat prior, which leaves its own likelihood."""
    groups, stored = estimation.data.groups, estimation.stored
    if groups is not None:
        stored = stored.with_groups(groups[[g]])
    return estimation.variant(prior=Flat(), stored=stored)


def ungrouped(estimation: Estimation) -> Estimation:
    """The estimation itself, for a picture that has no group= to choose among several."""
    if len(estimation.data.n) != 1:
        raise ModelError(
            "This picture shows one group, and the fit has several. Use plots.forest or "
            "plots.shrinkage, or plots.update with group=."
        )
    return estimation


def position_of(estimation: Estimation, parameter: Hashable | None) -> int:
    """The position of the named parameter, or else of the first that is not an intercept."""
    names = estimation.model.function.names
    if parameter is None:
        starts_with_intercept = estimation.model.parameters.is_intercept[0]
        return 1 if starts_with_intercept and estimation.data.features else 0
    if parameter not in names:
        raise ModelError(f"There is no parameter {show(parameter)}. There are: {listing(names)}.")
    return names.index(parameter)


def declared_at(model: Model, j: int) -> tuple[Parameter, slice]:
    """The declared parameter of which position j is an entry, and the positions of them all."""
    return next((parameter, place) for parameter, place in model.parameters if j < place.stop)


def is_of_shares(estimation: Estimation) -> bool:
    """Whether the parameters are the shares of some categories, which sum to 1."""
    declared = estimation.model.parameters.declared
    return len(declared) == 1 and declared[0].support == SIMPLEX


def classes_of(estimation: Estimation) -> tuple[Hashable, ...] | None:
    """The parts of a row's prediction if it has several, such as a probability for each class."""
    return estimation.likelihood.output_names(estimation.data, estimation.prior)


def sds_of_unlike_columns(estimation: Estimation) -> FloatArray | None:
    """The sd of each parameter's column, if the slopes are in units that do not compare."""
    try:
        columns = estimation.units.of_columns(estimation.prior)
    except ModelError:  # it is no regression, or not linear in its columns
        return None
    if not len(columns.sds) or columns.sds.max() < UNLIKE_SDS * columns.sds.min():
        return None
    return columns.sds_at(np.arange(estimation.model.parameters.size))


def estimates(estimation: Estimation, level: float) -> pd.DataFrame:
    """The summary's `mle`, `map`, `mean`, `lower` and `upper`, with the summary's warnings.

    The last three are NaN if the model has no posterior.
    """
    has_posterior = estimation.inference.has_posterior
    estimation.warn(posterior=has_posterior)
    table = estimation.table(level, "equal-tailed", has_posterior)
    return table.reindex(columns=["mle", "map", "mean", "lower", "upper"])
