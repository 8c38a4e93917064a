"""The MLE, the MAP and the posterior of a conjugate population's mean and spread."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from bayesfit._distributions.base import PARAMETER_AXIS, ArrayDistribution, Stack
from bayesfit._distributions.tabulated import Tabulated
from bayesfit._functions.results import Estimate, Flag, Posterior
from bayesfit._inference.multilevel import nodes, peaks
from bayesfit._inference.posterior.existence import no_posterior
from bayesfit._inference.task import Task
from bayesfit._model.model import Model
from bayesfit._multilevel.populations import Population
from bayesfit._numeric import BoolArray, FloatArray
from bayesfit._sampling.chains import MOST_WORK
from bayesfit.optimize._ascent import ascend

SCAN = np.geomspace(1e-5, 1e2, 15)
"""The spreads that are tried as a start."""
MOST_STARTS = 2
"""Of the scan's peaks. The likelihood can have one at a spread of zero and another inside."""
MOST_NODES = 600_000
"""Of the lattice rules, for a Dirichlet's many shares."""


@dataclass(frozen=True, eq=False)
class PopulationPosterior(Posterior):
    hyperposterior: nodes.Hyperposterior | None = None


def population_of(model: Model) -> Population:
    assert isinstance(model.function, Population)
    return model.function


def _scan(model: Model) -> FloatArray:
    """Points z with the pooled mean and a range of spreads, as far as the prior allows those."""
    means = np.tile(population_of(model).pooled_mean(), (len(SCAN), 1))
    z = model.transform.unconstrain(np.column_stack([means, SCAN]))
    return np.where(np.isfinite(z), z, 0)


def mode(task: Task) -> Estimate:
    model = task.model
    function = population_of(model)
    surface = nodes.as_surface(partial(model.log_density, jacobian=False))
    scan = _scan(model)
    heights = np.concatenate([[-np.inf], surface(scan, False)[0], [-np.inf]])
    tops = np.flatnonzero((heights[1:-1] > heights[:-2]) & (heights[1:-1] >= heights[2:]))
    tops = tops[np.argsort(-heights[1 + tops])][:MOST_STARTS]
    magnitude = function.magnitude
    peak = peaks.highest([ascend(surface, scan[j], magnitude=magnitude) for j in tops])

    is_known = np.array([name in function.known for name in function.names])
    scalars = range(-1, -2, -1) if len(is_known) > 2 else range(-2, 0)  # a share is never fixed
    ends = [(len(peak.point) + j, sign) for j in scalars if not is_known[j] for sign in (-1, 1)]
    found = peaks.onto_bounds(surface, peak, ends, magnitude=magnitude)
    solution = function.with_known(model.transform.constrain(found.peak.point))
    errors, is_unknown = peaks.standard_errors(found, model.transform.constrain)

    value = solution.copy()
    lower, upper = model.bounds()
    is_on_edge = np.zeros(len(value), bool)
    for j in np.flatnonzero(~found.free) - len(found.free):
        mirrored = np.array([found.peak.point, found.peak.point])
        mirrored[1, j] *= -1
        is_unknown[j] = abs(np.diff(surface(mirrored, False)[0])).item() <= peaks.TIE
        is_on_edge[j] = not is_unknown[j]
        value[j] = lower[j] if found.peak.point[j] < 0 else upper[j]
    is_unknown &= ~is_known
    value[is_unknown] = np.nan
    errors[is_unknown | is_on_edge | is_known] = np.nan
    diagnostic, flags = peaks.diagnostic_and_flags(found.peak, "Newton")
    flags += _flags(model, value, is_on_edge)
    return Estimate(value[None], errors[None], flags, diagnostic, solution[None])


def _flags(model: Model, value: FloatArray, is_on_edge: BoolArray) -> tuple[Flag, ...]:
    name = "MLE" if model.prior.is_flat else "MAP"
    spread = value[-1]
    if np.isnan(spread):
        message = (
            f"The data says nothing of the population's spread, so it has no {name}: there is one "
            "trial in each group, or an outcome never occurs."
        )
        return (Flag("rank_deficient", message),)
    if spread == 0 and is_on_edge[-1]:
        message = (
            f"The {name} of the population's spread is 0: the groups differ no more than chance "
            "would make them. That is common with few groups, and no sign that they are all alike."
        )
        return (Flag("boundary", message),)
    if np.isinf(spread):
        message = f"Each group has one outcome only, so the {name} of the spread is infinite."
        return (Flag("separation", message),)
    if is_on_edge.any():
        message = f"The {name} of the population is on the edge of its range."
        return (Flag("boundary", message),)
    return ()


def posterior(task: Task) -> Posterior:
    model = task.model
    function = population_of(model)
    at_map = model.transform.unconstrain(task.default_mode.best)
    is_inside = (abs(at_map) < peaks.FAR / 2).all()
    starts = at_map if is_inside else _scan(model)
    peak = nodes.rough_mode(model.log_density, starts, function.magnitude)
    has_own_axes = len(peak.point) == function.parameters.size
    table = nodes.table_at(model.log_density, peak, function.work) if has_own_axes else None
    if table is not None and not table.is_proper:
        message = (
            "The posterior is improper, since the data does not bound what the prior leaves flat "
            "in the population, as when there are no events at all. Give Hierarchical a proper "
            "prior for mean= and spread=."
        )
        return no_posterior(model, Flag("improper_posterior", message))

    hyperposterior: nodes.Hyperposterior
    distribution: ArrayDistribution
    if table is not None and table.is_accurate:
        hyperposterior = nodes.Tabled(table)
        parts = [
            Tabulated(*table.marginal(j), support.constrain, support.unconstrain)
            for j, (support, _, _) in enumerate(model.transform.pieces)
        ]
        distribution = Stack(parts, PARAMETER_AXIS)
    else:
        tail_indices = np.full((2, function.parameters.size), np.inf)
        root = nodes.covariance_root(peak)
        most = min(MOST_NODES, MOST_WORK / function.work)
        constrain = model.transform.constrain
        hyperposterior = nodes.weighted_nodes(
            model.log_density, constrain, peak.point, root, tail_indices, most, task.rng
        )
        distribution = hyperposterior.rule.distribution
    diagnostic = hyperposterior.diagnostic
    return PopulationPosterior(
        distribution,
        lambda: hyperposterior.evidence,
        nodes.budget_flags(diagnostic),
        diagnostic,
        hyperposterior=hyperposterior,
    )
