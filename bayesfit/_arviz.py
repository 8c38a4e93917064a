"""Posterior draws for ArviZ."""

import math
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from bayesfit._distributions.draws import Draws
from bayesfit._errors import ModelError, check_size, optional, show
from bayesfit._estimation.estimation import Estimation
from bayesfit._estimation.levels import mixed_function
from bayesfit._fit.fit import Fit, estimation_of
from bayesfit._inference.multilevel.latent import identified, latent_of
from bayesfit._inference.multilevel.members import with_population
from bayesfit._inference.multilevel.strata import hierarchical_prior, split_into_strata
from bayesfit._multilevel.combinations import Combinations
from bayesfit._numeric import FloatArray, quietly

CHAINS = 4
"""Fresh draws are dealt into this many chains, the usual number for R-hat."""
RESERVED_NAMES = frozenset({"chain", "draw"})
"""ArviZ's own dimensions."""
DIVISION_SLASH = "\u2215"
"""Stands in for a slash, which netCDF reads as a path."""


@quietly
def to_arviz(fit: Fit, draws: int = 1000, *, seed: int | None = 0) -> Any:
    """The posterior's draws in ArviZ's format. It needs the `arviz` extra.

    A sampled posterior without groups gives its own chains, unless a faint mode has been added to
    them by weights. Any other gives four chains of fresh draws. So does a multilevel fit, whose
    levels are drawn together. Its draws come in a random order, so a sampler's convergence is
    judged by `Fit.diagnostics`, and not by their R-hat.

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
        dimension for the groups if there are any. A factor g of group terms adds "g_effect", with
        the dimensions "g" and "g_term". `priors.Hierarchical` adds "population_mean" and
        "population_spread", unless it is given them as numbers.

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
    size = CHAINS * draws
    if estimation.schema.has_group_terms:
        export = _with_effects(estimation, np.random.default_rng(seed), size)
    elif estimation.prior.is_hierarchical:
        export = _with_populations(estimation, np.random.default_rng(seed), size)
    else:
        export = _of_parameters(estimation, _chains(fit, draws, seed))

    options = {"coords": export.coords, "dims": export.dims}
    if arviz.__version__.startswith("0."):
        return arviz.from_dict(posterior=export.variables, **options)
    return arviz.from_dict({"posterior": export.variables}, **options)


@dataclass
class _Export:
    """Variables and dimensions, which share one space of names."""

    variables: dict[str, FloatArray] = field(default_factory=dict)
    dims: dict[str, list[str]] = field(default_factory=dict)
    coords: dict[str, list[Hashable]] = field(default_factory=dict)

    def _free(self, name: Hashable) -> str:
        return _free_name(str(name), {*RESERVED_NAMES, *self.variables, *self.coords})

    def add_dimension(self, labels: pd.Index) -> str:
        """It is named after the keys of the labels. Gives that name."""
        name = self._free("_".join(map(str, labels.names)))
        self.coords[name] = _coordinates(labels)
        return name

    def add(self, name: Hashable, chains: FloatArray, dimensions: Sequence[str]) -> None:
        """`chains` has an axis for each of the dimensions, after those of the chain and draw."""
        variable = self._free(name)
        self.variables[variable] = chains
        if dimensions:
            self.dims[variable] = list(dimensions)


def _chains(fit: Fit, draws: int, seed: int | None) -> FloatArray:
    """Draws of shape (chains, length, groups, parameters), which share no memory with the fit."""
    posterior = fit.posterior
    own = posterior.unlabelled
    if isinstance(own, Draws) and own.weights is None:
        return own.chains[:, :, None].copy()
    fresh = np.asarray(posterior.sample(CHAINS * draws, seed))
    return fresh.reshape(CHAINS, draws, *estimation_of(fit).model.function.shape)


def _dealt(draws: FloatArray) -> FloatArray:
    """The first axis as two, for the chain and the draw."""
    return draws.reshape(CHAINS, -1, *draws.shape[1:])


def _add_table(
    export: _Export, names: Sequence[Hashable], rows: pd.Index | None, chains: FloatArray
) -> None:
    """A variable for each name, from chains of shape (chains, length, rows, names)."""
    dimensions = [] if rows is None else [export.add_dimension(rows)]
    values = chains[:, :, 0] if rows is None else chains
    for j, name in enumerate(names):
        export.add(name, values[..., j], dimensions)


def _of_parameters(estimation: Estimation, chains: FloatArray) -> _Export:
    export = _Export()
    _add_table(export, estimation.model.function.names, estimation.data.groups, chains)
    return export


def _with_effects(estimation: Estimation, rng: np.random.Generator, size: int) -> _Export:
    """A mixed model's parameters, and the effects that were drawn with them."""
    function = mixed_function(estimation)
    latent = latent_of(estimation.posterior)
    if latent is None:
        raise ModelError("The posterior is improper, so it has no draws. The fit's notes say why.")
    sample = latent.sample(rng, size)
    coefficients = identified(latent.tails, Combinations.of_coefficients(function))
    theta = np.hstack([coefficients.at(sample.beta, sample.effects), sample.others])
    export = _of_parameters(estimation, _dealt(theta[:, None]))
    for position, factor in enumerate(function.factors):
        effects = Combinations.of_effects(function, position).at(sample.beta, sample.effects)
        terms = pd.Index(factor.terms, name=f"{factor.name}_term")
        dimensions = [export.add_dimension(factor.levels), export.add_dimension(terms)]
        export.add(
            f"{factor.name}_effect", _dealt(effects.reshape(size, *factor.shape)), dimensions
        )
    return export


def _with_populations(estimation: Estimation, rng: np.random.Generator, size: int) -> _Export:
    """The groups' parameters, and those of the populations from which they were drawn."""
    estimation.warn(posterior=True, mle=False)
    shape = estimation.model.function.shape
    check_size(2.0 * size * math.prod(shape), f"{size:,} draws of every group", "Ask for fewer.")
    prior = hierarchical_prior(estimation.model)
    strata = estimation.inference.strata
    pooling = strata[0].pooling
    learnt = [label for label in pooling.labels if pooling.kind_of(label) not in prior.known]
    positions = [pooling.function.names.index(label) for label in learnt]

    groups = np.empty((size, *shape))
    populations = np.empty((size, len(strata), len(learnt)))
    for k, stratum in enumerate(strata):
        groups[:, stratum.groups], own = with_population(stratum, rng, size)
        populations[:, k] = own[:, positions]
    export = _of_parameters(estimation, _dealt(groups))
    labels, _ = split_into_strata(estimation.data.groups, prior.within)
    _add_table(export, [f"population_{label}" for label in learnt], labels, _dealt(populations))
    return export


def _free_name(name: str, taken: Collection[str]) -> str:
    """The name as xarray and netCDF accept it: not empty, without a slash, and not yet taken."""
    name = name.replace("/", DIVISION_SLASH)
    while name in taken or not name:
        name += "_"
    return name


def _coordinates(groups: pd.Index) -> list[Hashable]:
    """The groups' labels, with the parts of a compound key joined into one string."""
    return [", ".join(map(str, key)) if isinstance(key, tuple) else key for key in groups]
