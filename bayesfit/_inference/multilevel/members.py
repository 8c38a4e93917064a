"""The groups' MAP and posterior under `priors.Hierarchical`, from those of their population.

The population has a model of its own, in which the groups are integrated out. A group's MAP is its
mode given the population's MAP, and its posterior is an average over the population's posterior.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from bayesfit._distributions.arranged import Arranged
from bayesfit._distributions.base import PARAMETER_AXIS, ArrayDistribution, Stack
from bayesfit._distributions.dependent import Dependent
from bayesfit._distributions.mixture import Mixture, Piecewise
from bayesfit._distributions.symmetric import Normal
from bayesfit._functions.results import Diagnostic, Estimate, Evidence, Flag, Posterior
from bayesfit._inference.multilevel import nodes
from bayesfit._inference.multilevel.latent import Latent, latent_of, sampler
from bayesfit._inference.multilevel.mode import point_of
from bayesfit._inference.multilevel.population import PopulationPosterior, population_of
from bayesfit._inference.multilevel.strata import Stratum
from bayesfit._inference.task import Task
from bayesfit._multilevel.combinations import Combinations, Noise
from bayesfit._multilevel.populations import Population
from bayesfit._numeric import FloatArray, IntArray
from bayesfit.likelihoods._inputs import NewData

PROBES = 16
"""Groups of each of three kinds, by which the number of nodes is chosen."""
SLIGHT = 0.004
"""If the population's uncertainty is a smaller share of every group's variance, two groups can be
compared as if they were independent. The sd of their difference is then off by half of that."""

Predictive = Callable[[NewData], ArrayDistribution | None]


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
    parts = [_posterior(task, stratum) for stratum in strata]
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


def _posterior(task: Task, stratum: Stratum) -> tuple[ArrayDistribution, Predictive]:
    found = stratum.inference.posterior
    latent = latent_of(found)
    if latent is not None:
        return _gaussian(stratum, latent)
    if isinstance(found, PopulationPosterior) and found.hyperposterior is not None:
        return _conjugate(task, stratum, found.hyperposterior)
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
    return distribution, partial(_mean_plus_noise, latent, members)


def _mean_plus_noise(
    latent: Latent, members: Combinations, new: NewData
) -> ArrayDistribution | None:
    if new.X.shape[1] or not latent.is_exact:
        return None
    noise = Noise(np.ravel(new.se * np.ones((len(new), 1))))
    return latent.marginals(members.rows(new.codes).plus(noise), (len(new), 1))


def _conjugate(
    task: Task, stratum: Stratum, hyperposterior: nodes.Hyperposterior
) -> tuple[ArrayDistribution, Predictive]:
    """A mixture for each group or, if it is as good, the one member that has its mean and sd."""
    model = stratum.inference.model
    function = population_of(model)
    probes = _probes(function)

    def probe(z: FloatArray) -> ArrayDistribution:
        return function.marginals(model.transform.constrain(z), probes)

    n_cells = int(np.prod(stratum.function.shape))
    (z, weights), of_probes = nodes.settled(hyperposterior, n_cells, probe)
    theta = model.transform.constrain(z)
    mean, variance = of_probes.mean(), of_probes.sd() ** 2
    marginals: ArrayDistribution
    if np.isfinite(variance).all() and nodes.are_alike(
        function.matching(mean, variance), of_probes
    ):
        marginals = function.matching(*_moments(function, theta, weights))
    else:
        marginals = Mixture(function.marginals(theta, slice(None)), weights)
    between = np.tensordot(weights, (of_probes.component.mean() - mean) ** 2, 1)
    is_slight = bool(np.all(between < SLIGHT * variance)) and not isinstance(marginals, Mixture)

    def draws(rng: np.random.Generator, size: int) -> FloatArray:
        populations = model.transform.constrain(hyperposterior.draw(rng, size))
        given = function.conditional(populations, slice(None))
        return given.sample(rng, 1).reshape(size, *stratum.function.shape)

    def predictive(new: NewData) -> ArrayDistribution | None:
        repeated = new[np.tile(np.arange(len(new)), len(weights))]
        given = function.conditional(theta, new.codes)
        closed = task.model.likelihood.predictive(
            given, replace(repeated, codes=np.arange(len(repeated)))
        )
        assert closed is not None
        return Mixture(closed.map(partial(_by_node, len(repeated), len(weights))), weights)

    return Dependent(marginals, draws, is_slight), predictive


def _by_node(n_rows: int, n_nodes: int, field: FloatArray) -> FloatArray:
    """A field with a row for each node and new row in turn, with those as two axes."""
    width = np.shape(field)[-1] if np.ndim(field) else 1
    return np.broadcast_to(field, (n_rows, width)).reshape(n_nodes, -1, width)


def _probes(function: Population) -> IntArray:
    """The groups that lean on the population most, the most extreme, and some of all sizes."""
    count = len(function.exposure)
    if count <= 3 * PROBES:
        return np.arange(count)
    shares = (function.counts[:, 0] + 0.5) / (function.exposure + function.exposure.mean())
    smallest = np.argpartition(function.exposure, PROBES)[:PROBES]
    extreme = [shares.argmin(), shares.argmax()]
    return np.unique([*smallest, *extreme, *np.linspace(0, count - 1, PROBES).astype(np.intp)])


def _moments(
    function: Population, theta: FloatArray, weights: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Each group's mean and variance, a node at a time, about its mean at the first node."""
    origin = function.marginals(theta[:1], slice(None)).mean()[0]
    shift, squares = np.zeros((2, *origin.shape))
    for point, weight in zip(theta, weights):
        given = function.marginals(point[None], slice(None))
        deviation = given.mean()[0] - origin
        shift += weight * deviation
        squares += weight * (given.sd()[0] ** 2 + deviation**2)
    return origin + shift, squares - shift**2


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
