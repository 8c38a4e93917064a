"""The MLE, the MAP and the posterior of a conjugate population's mean and spread."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from bayesfit._differences import LogDensity
from bayesfit._distributions.base import (
    PARAMETER_AXIS,
    ArrayDistribution,
    Generator,
    Index,
    Joint,
    Stack,
)
from bayesfit._distributions.tabulated import Tabulated
from bayesfit._functions.results import Diagnostic, Estimate, Flag, Posterior
from bayesfit._inference.multilevel import nodes, peaks
from bayesfit._inference.multilevel.shares import Shares, SharesSample
from bayesfit._inference.multilevel.straightened import Straightened, straighten
from bayesfit._inference.posterior.existence import no_posterior
from bayesfit._inference.task import Task
from bayesfit._model.model import Model
from bayesfit._multilevel.populations import Population
from bayesfit._numeric import BoolArray, FloatArray, norm
from bayesfit.optimize._ascent import Surface, ascend

SCAN = np.geomspace(1e-7, 1e2, 19)
"""The spreads that are tried as a start."""
LOG_WEIGHT_ON_BOUND = 55
"""At a spread of 0, each count is multiplied by up to this in the terms that cancel."""
MOST_STARTS = 2
"""Of the scan's peaks. The likelihood can have one at a spread of zero and another inside."""
FARTHEST = 250.0
"""The log of a mean. The log density is a straight line beyond, where a rate could overflow."""
SLOPE_DIGITS = 8
"""To which a prior's slope is rounded out there, so that a flat one's is exactly zero."""

_IMPROPER = Flag(
    "improper_posterior",
    "The posterior is improper, since the data does not bound what the prior leaves flat in the "
    "population, as when there are no events at all. Give Hierarchical a proper prior for mean= "
    "and spread=.",
)


@dataclass(frozen=True, eq=False)
class PopulationPosterior(Posterior):
    hyperposterior: Straightened | None = None
    """That of a mean which is one number, and of the spread."""
    sample: SharesSample | None = None
    """That of a Dirichlet."""


def population_of(model: Model) -> Population:
    assert isinstance(model.function, Population)
    return model.function


def populations_at(model: Model, z: FloatArray) -> FloatArray:
    """The mean and the spread at each point, with the mean kept within the range of floats."""
    return model.transform.constrain(np.clip(z, -FARTHEST, FARTHEST))


def _scan(model: Model) -> FloatArray:
    """Points z with the pooled mean and a range of spreads, as far as the prior allows those."""
    means = np.tile(population_of(model).pooled_mean(), (len(SCAN), 1))
    z = model.transform.unconstrain(np.column_stack([means, SCAN]))
    return np.where(np.isfinite(z), z, 0)


# Estimates


def mode(task: Task) -> Estimate:
    model = task.model
    if not population_of(model).has_shares:
        log_density = partial(model.log_density, jacobian=False)
        return _mode(model, log_density, model.transform.constrain, _scan(model))

    shares = Shares(model)
    estimate = _mode(model, shares.profile, shares.best, _scan(model)[:, -1:])
    given_spread = np.append(shares.standard_errors(estimate.best), 0)
    assert estimate.steps is not None
    return estimate.with_steps(np.vstack([estimate.steps[0], np.diag(given_spread)]))


def _mode(
    model: Model,
    log_density: LogDensity,
    constrain: Callable[[FloatArray], FloatArray],
    scan: FloatArray,
) -> Estimate:
    """The coordinates are those of the last parameters: the spread's, and perhaps the mean's."""
    function = population_of(model)
    is_known = np.array([name in function.known for name in function.names])
    surface = nodes.as_surface(log_density)
    found = _highest(surface, scan, is_known[-scan.shape[1] :], function.magnitude)
    solution = function.with_known(constrain(found.peak.point[None])[0])
    steps, is_unknown = peaks.error_steps(found, constrain)
    errors = norm(steps, axis=0)

    value = solution.copy()
    lower, upper = model.bounds()
    is_on_edge = np.zeros(len(value), bool)
    for j in np.flatnonzero(~found.free) - len(found.free):
        mirrored = np.array([found.peak.point, found.peak.point])
        mirrored[1, j] *= -1
        is_unknown[j] = abs(np.diff(log_density(mirrored))).item() <= peaks.TIE
        is_on_edge[j] = not is_unknown[j]
        value[j] = lower[j] if found.peak.point[j] < 0 else upper[j]
    is_unknown &= ~is_known
    is_unknown[: -len(found.free)] = False  # the shares that go with the spread
    value[is_unknown] = np.nan
    errors[is_unknown | is_on_edge | is_known] = np.nan
    diagnostic, flags = peaks.diagnostic_and_flags(found.peak, "Newton")
    flags += _flags(model, value, is_on_edge)
    steps = np.where(np.isnan(errors), np.nan, steps)
    return Estimate(value[None], errors[None], flags, diagnostic, solution[None], steps=steps[None])


def _highest(
    surface: Surface, scan: FloatArray, is_known: BoolArray, magnitude: float
) -> peaks.Mode:
    heights = np.concatenate([[-np.inf], surface(scan, False)[0], [-np.inf]])
    tops = np.flatnonzero((heights[1:-1] > heights[:-2]) & (heights[1:-1] >= heights[2:]))
    tops = tops[np.argsort(-heights[1 + tops])][:MOST_STARTS]
    peak = peaks.highest([ascend(surface, scan[j], magnitude=magnitude) for j in tops])
    ends = [(j, sign) for j in np.flatnonzero(~is_known).tolist() for sign in (-1, 1)]
    return peaks.onto_bounds(surface, peak, ends, magnitude=LOG_WEIGHT_ON_BOUND * magnitude)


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


# The posterior


def posterior(task: Task) -> Posterior:
    model = task.model
    function = population_of(model)
    if function.has_shares:
        return _of_shares(task)
    if function.slow_side and model.is_improper[0] and not function.counts.any():
        return no_posterior(model, _IMPROPER)

    at_map = model.transform.unconstrain(task.default_mode.best)
    is_inside = (abs(at_map) < peaks.FAR / 2).all() and not function.known
    peak = nodes.rough_mode(
        model.log_density, at_map if is_inside else _scan(model), function.magnitude
    )
    is_idle = tuple(name in function.known for name in function.names)
    tail = _SlowTail.of(model)
    if tail is None:
        found = straighten(model.log_density, peak, 0, is_idle)
    else:
        found = straighten(tail.log_density, peak, 0, is_idle, tail.length)
    if not found.table.is_proper:
        return no_posterior(model, _IMPROPER)
    return PopulationPosterior(
        _MeanAndSpread(model, found),
        lambda: found.evidence,
        _budget_flags(found.diagnostic),
        found.diagnostic,
        hyperposterior=found,
    )


@dataclass(frozen=True, eq=False)
class _MeanAndSpread(Joint):
    """Their marginals, which are found when they are asked for. The groups seldom need them."""

    model: Model
    table: Straightened

    @property
    def shape(self) -> tuple[int, ...]:
        return 1, 2

    @cached_property
    def marginals(self) -> ArrayDistribution:
        of_mean, of_spread = (piece.support for piece in self.model.transform.pieces)
        parts = [
            Tabulated(*self.table.inner_marginal(), of_mean.constrain, of_mean.unconstrain),
            Tabulated(*self.table.table.marginal(0), of_spread.constrain, of_spread.unconstrain),
        ]
        return Stack(parts, PARAMETER_AXIS)

    def rows(self, index: Index) -> ArrayDistribution:
        return self.marginals.rows(index)

    def mode(self) -> FloatArray:
        return self.marginals.mode()

    def joint_logpdf(self, x: FloatArray) -> FloatArray:
        return self.marginals.joint_logpdf(x)

    def sample(self, rng: Generator, size: int) -> FloatArray:
        return self.marginals.sample(rng, size)


@dataclass(frozen=True, eq=False)
class _SlowTail:
    """The side on which the log of a Gamma's mean is hardly bounded, if the spread is large.

    Under a prior that is flat in that log, few groups leave mass where the mean is no float.
    """

    model: Model
    side: int
    prior_fall: float
    """Of its log density, for each unit of the log mean."""

    @classmethod
    def of(cls, model: Model) -> "_SlowTail | None":
        function = population_of(model)
        side = function.slow_side
        lower, upper = model.bounds()
        is_open = upper[0] == np.inf if side > 0 else lower[0] == 0
        if not side or not is_open or "mean" in function.known:
            return None
        edge = np.array([[side * (FARTHEST - 1), 0], [side * FARTHEST, 0]])
        near, far = model.log_density(edge) - function.log_likelihood(populations_at(model, edge))
        fall = np.round(near - far, SLOPE_DIGITS)
        return cls(model, side, float(fall)) if np.isfinite(fall) else None

    def _fall(self, z: FloatArray) -> FloatArray:
        return self.prior_fall + population_of(self.model).far_slope(populations_at(self.model, z))

    def length(self, of_spread: FloatArray) -> FloatArray:
        fall = self._fall(np.column_stack([np.zeros(len(of_spread)), of_spread]))
        return np.where(fall > 0, self.side / fall, 0)

    def log_density(self, z: FloatArray) -> FloatArray:
        excess = self.side * z[:, 0] - FARTHEST
        is_beyond = excess > 0
        near = z.copy()
        near[is_beyond, 0] = self.side * FARTHEST
        values = self.model.log_density(near)
        values[is_beyond] -= self._fall(near[is_beyond]) * excess[is_beyond]
        return values


def _of_shares(task: Task) -> Posterior:
    sample = Shares(task.model).sample(_scan(task.model)[:, -1:], task.rng)
    if sample is None:
        return no_posterior(task.model, _IMPROPER)
    return PopulationPosterior(
        sample.distribution,
        lambda: sample.evidence,
        _budget_flags(sample.diagnostic),
        sample.diagnostic,
        sample=sample,
    )


def _budget_flags(diagnostic: Diagnostic) -> tuple[Flag, ...]:
    if diagnostic.status == "converged":
        return ()
    message = "The population's posterior ran out of its budget of points. Treat it as rough."
    return (Flag("sampling_budget", message, warn=True),)
