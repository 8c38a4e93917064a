"""The groups' MAP and posterior under `priors.Hierarchical`, from those of their population.

The population has a model of its own, in which the groups are integrated out. A group's MAP is its
mode given the population's MAP, and its posterior is an average over the population's posterior.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import scipy

from bayesfit._distributions.arranged import Arranged
from bayesfit._distributions.base import PARAMETER_AXIS, ArrayDistribution, Stack
from bayesfit._distributions.dependent import Dependent
from bayesfit._distributions.mixture import Piecewise
from bayesfit._distributions.symmetric import Normal
from bayesfit._functions.results import Diagnostic, Estimate, Evidence, Flag, Posterior
from bayesfit._inference.multilevel import conjugate_groups
from bayesfit._inference.multilevel.conjugate_groups import Predictive
from bayesfit._inference.multilevel.latent import Latent, identified, latent_of, sampler
from bayesfit._inference.multilevel.point import point_of
from bayesfit._inference.multilevel.population import (
    PopulationPosterior,
    population_of,
    populations_at,
)
from bayesfit._inference.multilevel.strata import Stratum
from bayesfit._inference.task import Task
from bayesfit._multilevel.combinations import Combinations, Noise
from bayesfit._numeric import FloatArray, IntArray
from bayesfit.likelihoods._inputs import NewData


@dataclass(frozen=True, eq=False)
class PooledPosterior(Posterior):
    predictive: Predictive | None = None
    """Gives each new row's own distribution, or None if that has to come from draws."""


# Estimates


def mode(task: Task) -> Estimate:
    return given_populations(task, [stratum.inference.map for stratum in task.strata])


def given_populations(task: Task, estimates: Sequence[Estimate]) -> Estimate:
    """The groups' modes, given an estimate of each population.

    A group without data predicts by the population's mean, since its mode may be on an edge.
    """
    value, solution = np.empty((2, *task.model.function.shape))
    for stratum, estimate in zip(task.strata, estimates):
        value[stratum.groups], solution[stratum.groups] = _modes(stratum, estimate)
    diagnostic = Diagnostic.worst([estimate.diagnostic for estimate in estimates], None)
    flags = flags_by_stratum(task.strata, [estimate.flags for estimate in estimates])
    return Estimate(value, flags=flags, diagnostic=diagnostic, solution=solution)


def _modes(stratum: Stratum, estimate: Estimate) -> tuple[FloatArray, FloatArray]:
    members = stratum.pooling.members
    if members is None:
        given = population_of(stratum.inference.model).conditional(estimate.best, slice(None))
        modes = given.mode()
        return modes, np.where(stratum.function.n[:, None] > 0, modes, given.mean())
    n_groups, _ = stratum.function.shape
    modes = np.full(stratum.function.shape, np.nan)
    point = point_of(estimate)
    if point is not None:
        own = point.values(members).reshape(n_groups, -1)
        modes[:, : own.shape[1]] = own
        modes[:, own.shape[1] :] = point.spread.auxiliary
    return modes, modes


def flags_by_stratum(
    strata: Sequence[Stratum], flags: Sequence[Sequence[Flag]]
) -> tuple[Flag, ...]:
    """The populations' flags as the fit's own: one for each message, with the groups concerned."""
    concerned: dict[Flag, list[IntArray]] = {}
    for stratum, own in zip(strata, flags):
        for flag in own:
            bare = flag._replace(groups=None, coefficients=None)
            concerned.setdefault(bare, []).append(stratum.groups)
    return tuple(
        flag if len(groups) == len(strata) else flag._replace(groups=np.concatenate(groups))
        for flag, groups in concerned.items()
    )


# The posterior


def posterior(task: Task) -> Posterior:
    strata = task.strata
    of_populations = [stratum.inference.posterior for stratum in strata]
    parts = [_posterior(stratum) for stratum in strata]
    distribution, predictive = parts[0] if len(parts) == 1 else _joined(strata, parts)
    # The population's own missing moments are shown in its table, and are no group's concern.
    flags = [[own for own in found.flags if own.code != "no_moment"] for found in of_populations]
    return PooledPosterior(
        distribution,
        partial(_evidence, strata),
        flags_by_stratum(strata, flags),
        Diagnostic.worst([found.diagnostic for found in of_populations], None),
        predictive=predictive,
    )


def _evidence(strata: Sequence[Stratum]) -> Evidence:
    """It has an entry for each population, and not for each group."""
    found = [stratum.inference.posterior.evidence() for stratum in strata]
    return Evidence(
        np.concatenate([own.value for own in found]),
        np.concatenate([np.ravel(own.error) for own in found]),
        flags_by_stratum(strata, [own.flags for own in found]),
    )


def _posterior(stratum: Stratum) -> tuple[ArrayDistribution, Predictive]:
    found = stratum.inference.posterior
    latent = latent_of(found)
    if latent is not None:
        return _gaussian(stratum, latent)
    if isinstance(found, PopulationPosterior) and found.hyperposterior is not None:
        return conjugate_groups.over_table(stratum, found.hyperposterior)
    if isinstance(found, PopulationPosterior) and found.sample is not None:
        return conjugate_groups.over_sample(stratum, found.sample)
    return Normal(np.full(stratum.function.shape, np.nan), np.nan), lambda new: None


def _gaussian(stratum: Stratum, latent: Latent) -> tuple[ArrayDistribution, Predictive]:
    """The groups' coefficients, with any noise that they share beside each group's."""
    members = stratum.pooling.members
    assert members is not None
    n_groups, n_parameters = stratum.function.shape
    shape = n_groups, len(members) // n_groups
    parts = [latent.marginals(members, shape)]
    shared = range(shape[1] - n_parameters, 0)
    for j in shared:
        own = stratum.inference.posterior.distribution.columns([j])
        parts.append(Arranged(own, np.zeros((n_groups, 1), np.intp)))
    n_others = len(latent.tails.of_others.T)
    draws = sampler(latent, members, shape, slice(n_others - len(shared), None))
    distribution = Dependent(Stack(parts, PARAMETER_AXIS), draws)
    return distribution, partial(_mean_plus_noise, stratum, latent)


def _mean_plus_noise(stratum: Stratum, latent: Latent, new: NewData) -> ArrayDistribution | None:
    """A new row of a group is a combination of that group's coefficients. Ridge takes draws."""
    members, errors = stratum.pooling.members, stratum.pooling.errors
    if members is None or errors is None or not latent.is_exact:
        return None
    noise = Noise(np.hypot(np.ravel(new.se), errors[new.codes]))
    return latent.marginals(predictors_of(stratum, new).plus(noise), (len(new), 1))


def predictors_of(stratum: Stratum, new: NewData) -> Combinations:
    """Under a Gaussian population, each row's predictor, less any part that is unseen."""
    members = stratum.pooling.members
    assert members is not None
    width = len(members) // len(stratum.groups)
    design = new.design(width > new.X.shape[1])
    columns = width * new.codes[:, None] + np.arange(width)
    parts = np.ravel(design), columns.ravel(), width * np.arange(len(new) + 1)
    rows = scipy.sparse.csr_array(parts, (len(new), len(members)))
    return Combinations(rows @ members.offset, rows @ members.X, rows @ members.Z)


def _joined(
    strata: Sequence[Stratum], parts: Sequence[tuple[ArrayDistribution, Predictive]]
) -> tuple[ArrayDistribution, Predictive]:
    """Those of all the groups, in their own order."""
    pieces = [stratum.groups for stratum in strata]
    order = np.argsort(np.concatenate(pieces))
    owner = np.repeat(np.arange(len(strata)), [len(piece) for piece in pieces])[order]
    place = np.concatenate([np.arange(len(piece)) for piece in pieces])[order]

    def of_groups(groups: IntArray) -> ArrayDistribution:
        return parts[owner[groups[0]]][0].rows(place[groups])

    def draws(rng: np.random.Generator, size: int) -> FloatArray:
        return np.concatenate([own.sample(rng, size) for own, _ in parts], axis=1)[:, order]

    def predictive(new: NewData) -> ArrayDistribution | None:
        owners = owner[new.codes]
        local = replace(new, codes=place[new.codes])
        rows = {k: np.flatnonzero(owners == k) for k in np.unique(owners)}
        found = {k: parts[k][1](local[own]) for k, own in rows.items()}
        known = {k: own for k, own in found.items() if own is not None}
        if len(known) < len(found):
            return None

        def of_rows(chosen: IntArray) -> ArrayDistribution:
            k = owners[chosen[0]]
            return known[k].rows(np.searchsorted(rows[k], chosen))

        return Piecewise(list(rows.values()), of_rows)

    return Dependent(Piecewise(pieces, of_groups), draws), predictive


# Draws of both levels


def with_population(
    stratum: Stratum, rng: np.random.Generator, size: int
) -> tuple[FloatArray, FloatArray]:
    """Joint draws of the groups' parameters, and of those of the population's own model."""
    model, found = stratum.inference.model, stratum.inference.posterior
    shape = size, *stratum.function.shape
    latent, members = latent_of(found), stratum.pooling.members
    if latent is not None and members is not None:
        sample = latent.sample(rng, size)
        own = identified(latent.tails, members).draws(sample, rng)(slice(None))
        own = own.reshape(*shape[:2], -1)
        first_shared = sample.others.shape[1] - (shape[2] - own.shape[2])
        shared = np.repeat(sample.others[:, None, first_shared:], shape[1], axis=1)
        return np.concatenate([own, shared], axis=2), np.hstack([sample.beta, sample.others])
    if isinstance(found, PopulationPosterior) and found.hyperposterior is not None:
        theta = populations_at(model, found.hyperposterior.draw(rng, size))
    elif isinstance(found, PopulationPosterior) and found.sample is not None:
        theta = found.sample.draw(rng, size)
    else:
        return np.full(shape, np.nan), np.full((size, model.parameters.size), np.nan)
    given = population_of(model).conditional(theta, slice(None))
    return given.sample(rng, 1).reshape(shape), theta
