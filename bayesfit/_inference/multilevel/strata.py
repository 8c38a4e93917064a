"""The populations of a fit under `priors.Hierarchical`, each with a model of its own."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayesfit import priors
from bayesfit._data.frames import Headers
from bayesfit._data.labels import positions
from bayesfit._errors import DataError, ModelError, listing, show
from bayesfit._functions.base import LikelihoodFunction
from bayesfit._model.model import Model
from bayesfit._multilevel.pooled import Pooling
from bayesfit._multilevel.pooling import pooling_of, population_family
from bayesfit._numeric import IntArray

if TYPE_CHECKING:
    from bayesfit._inference.inference import Inference


@dataclass(frozen=True, eq=False)
class Stratum:
    """The groups of one population. Without `within=`, that is all of them."""

    groups: IntArray
    function: LikelihoodFunction
    """Of those groups' own parameters."""
    pooling: Pooling
    inference: "Inference"
    """Of the population's parameters."""


def hierarchical_prior(model: Model) -> priors.Hierarchical:
    assert isinstance(model.prior, priors.Hierarchical)
    return model.prior


def strata_of(model: Model, infer: Callable[[Model], "Inference"]) -> list[Stratum]:
    prior = hierarchical_prior(model)
    _check_family(model, prior)
    labels, members = split_into_strata(model.function.groups, prior.within)
    if labels is None:
        return [_stratum(model, np.arange(len(model.function.n)), model.function, infer)]
    strata = []
    for label, groups in zip(labels, members):
        if not model.function.n[groups].any():
            raise DataError(
                f"The stratum {show(label)} has no data, and each learns its population from its "
                "own groups alone. If it is an unused level, call remove_unused_categories()."
            )
        try:
            strata.append(_stratum(model, groups, model.function.of_groups(groups), infer))
        except DataError as error:
            raise DataError(f"In the stratum {show(label)}: {error}") from None
    return strata


def _stratum(
    model: Model,
    groups: IntArray,
    function: LikelihoodFunction,
    infer: Callable[[Model], "Inference"],
) -> Stratum:
    prior = hierarchical_prior(model)
    pooling = pooling_of(function, prior)
    named = {
        label: prior.hyperpriors[pooling.kind_of(label)]
        for label in pooling.labels
        if pooling.kind_of(label) in prior.hyperpriors
    }
    own = Model.of(model.likelihood, priors.ByName(named, priors.Flat()), pooling.function)
    return Stratum(groups, function, pooling, infer(own))


def _check_family(model: Model, prior: priors.Hierarchical) -> None:
    family = population_family(model.function)
    if family is prior.family:
        return
    mend = "Hierarchical serves rates, shares, Gaussian means and variances, and coefficients."
    if family is not None:
        mend = f"Use Hierarchical(priors.{family.__name__})."
    if model.function.has_group_effects:
        mend = "Its group terms have their populations already, so give the coefficients' prior."
    raise ModelError(f"{prior!r} cannot be the prior of {model.likelihood!r}. {mend}")


def split_into_strata(
    groups: pd.Index | None, keys: Sequence[Hashable]
) -> tuple[pd.Index | None, list[IntArray]]:
    """The labels of the strata that some of the groups' keys make, and the groups of each."""
    if not keys:
        return None, []
    names = Headers([] if groups is None else groups.names)
    if groups is None or not all(map(names.has, keys)) or len(keys) >= groups.nlevels:
        raise ModelError(
            f"within= takes some of the keys of by=, and must leave one to tell a stratum's groups "
            f"apart. It has {listing(keys)}, and by= has {listing(names) or 'none'}."
        )
    kept = [names.find(key) for key in keys]
    of_group = groups.droplevel([name for name in groups.names if name not in kept])
    labels = of_group.unique()
    codes = positions(labels, of_group)
    order = np.argsort(codes, kind="stable")
    return labels, np.split(order, np.cumsum(np.bincount(codes))[:-1])
