"""Posterior draws for ArviZ."""

from collections.abc import Collection, Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayesfit._distributions.draws import Draws
from bayesfit._errors import ModelError, optional, show
from bayesfit._fit.fit import Fit, estimation_of
from bayesfit._numeric import FloatArray

CHAINS = 4
"""Fresh draws are dealt into this many chains, the usual number for R-hat."""
RESERVED_NAMES = frozenset({"chain", "draw"})
"""ArviZ's own dimensions."""
DIVISION_SLASH = "\u2215"
"""Stands in for a slash, which netCDF reads as a path."""


def to_arviz(fit: Fit, draws: int = 1000, *, seed: int | None = 0) -> Any:
    """The posterior's draws in ArviZ's format. It needs the `arviz` extra.

    A sampled posterior without groups gives its own chains, unless a faint mode has been added to
    them by weights. Any other gives four chains of fresh draws.

    Parameters
    ----------
    fit
        A fit that has a posterior.
    draws
        The length of each chain of fresh draws.
    seed
        Makes those draws repeatable.

    Returns
    -------
    arviz.InferenceData or xarray.DataTree
        The first under ArviZ 0.x, and the second under 1.x. Each parameter is a variable, with a
        dimension for the groups if there are any.

    Examples
    --------
    >>> import bayesfit as bf
    >>> coin = bf.fit(bf.likelihoods.Bernoulli(), bf.priors.Beta(1, 1), [1, 0])
    >>> bf.to_arviz(coin).posterior["p"].shape  # doctest: +SKIP
    (4, 1000)
    """
    estimation = estimation_of(fit)
    if not isinstance(draws, int | np.integer) or draws < 1:
        raise ModelError(f"draws must be a whole number, 1 or more, not {show(draws)}.")
    arviz = optional("arviz", extra="arviz")
    names = estimation.model.function.names
    groups = estimation.data.groups
    chains = _chains(fit, draws, seed, len(names))

    options: dict[str, Any] = {}
    if groups is None:
        chains = chains[:, :, 0]
        variables = _variable_names(names, RESERVED_NAMES)
    else:
        dimension = _free_name("_".join(map(str, groups.names)), RESERVED_NAMES)
        variables = _variable_names(names, {*RESERVED_NAMES, dimension})
        options["coords"] = {dimension: _coordinates(groups)}
        options["dims"] = {variable: [dimension] for variable in variables}

    posterior = {variable: chains[..., j] for j, variable in enumerate(variables)}
    if arviz.__version__.startswith("0."):
        return arviz.from_dict(posterior=posterior, **options)
    return arviz.from_dict({"posterior": posterior}, **options)


def _chains(fit: Fit, draws: int, seed: int | None, n_parameters: int) -> FloatArray:
    """Draws of shape (chains, length, groups, parameters), which share no memory with the fit."""
    posterior = fit.posterior
    own = posterior.unlabelled
    if isinstance(own, Draws) and own.weights is None:
        return own.chains[:, :, None].copy()
    fresh = np.asarray(posterior.sample(CHAINS * draws, seed))
    return fresh.reshape(CHAINS, draws, -1, n_parameters)


def _free_name(name: str, taken: Collection[str]) -> str:
    """The name as xarray and netCDF accept it: not empty, without a slash, and not yet taken."""
    name = name.replace("/", DIVISION_SLASH)
    while name in taken or not name:
        name += "_"
    return name


def _variable_names(parameters: Sequence[Hashable], reserved: Collection[str]) -> list[str]:
    """A different name for each parameter, none of which is `reserved`."""
    taken = set(reserved)
    variables = []
    for parameter in parameters:
        variable = _free_name(str(parameter), taken)
        taken.add(variable)
        variables.append(variable)
    return variables


def _coordinates(groups: pd.Index) -> list[Hashable]:
    """The groups' labels, with the parts of a compound key joined into one string."""
    return [", ".join(map(str, key)) if isinstance(key, tuple) else key for key in groups]
