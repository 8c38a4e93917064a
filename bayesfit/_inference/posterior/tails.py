"""How fast a posterior's tails fall, which decides whether it and its moments exist.

A tail has the *index* a if the mass beyond x falls as |x|^-a. Student's t has its df, and a tail
that falls faster than any power has infinity. The sd exists if a > 2, the mean if a > 1, and the
distribution itself if a > 0. A flat density has -1. Tables of indices have a row for the lower
tails and a row for the upper ones.
"""

from dataclasses import dataclass, field, replace

import numpy as np

from bayesfit._inference.posterior.first_guess import prior_spreads
from bayesfit._inference.posterior.noise_tails import moment_orders, tail_index
from bayesfit._model.model import Model
from bayesfit._numeric import BoolArray, FloatArray
from bayesfit._sampling.ridges import Ridge

FAR = np.array([1e20, 1e30])
"""In interquartile ranges. A prior's index is measured between these two distances."""
FARTHEST = np.array([1e140, 1e150])
"""Beyond any scale that a prior may have. A density that overflows there is judged by the first."""
LIGHT = 50.0
"""A tail with a greater index is as good as exponential."""
DIGITS = 6
"""Of a prior's index, so that round-off cannot put a whole number on the wrong side of itself."""

LAST_STEPS = 8
"""Of a ridge, over which its index is measured. They span a factor of 128."""
LEAST_GROWTH = 0.25
"""In log distance for each step. A parameter that grows less along a ridge is staying finite."""
INDEX_ERROR = 0.15
"""A measured index that is this close to 0, 1 or 2 is taken to be that."""
AS_PRIOR = 0.4
"""One that is this close to its prior's is that: the likelihood has merely levelled off."""
NEGLIGIBLE = np.log(1e-5)
"""A step of a ridge that adds less than this share of the mass, or of a moment, is a valley.

Most curves level off somewhere, so that under a flat prior their posteriors have no finite
integral, and under a heavy tail no mean. Only a plateau before such a valley counts.
"""
LOW, SHALLOW = 15.0, np.log(1e-3)
"""Before a plateau that is this far below the mode in log density, such a valley is enough. With
few rows the noise is so uncertain that no valley is deeper.
"""


@dataclass(frozen=True, eq=False)
class Tails:
    indices: FloatArray
    cause: str = ""
    """Why the heaviest is so heavy, for a note."""
    directions: dict[int, FloatArray] = field(default_factory=dict)
    """For a coefficient that can grow alone, the change in all of them per unit of it."""

    @classmethod
    def light(cls, size: int) -> "Tails":
        return cls(np.full((2, size), np.inf))

    def __and__(self, other: "Tails") -> "Tails":
        """The heavier of the two, tail by tail."""
        cause = self.cause if self.indices.min() <= other.indices.min() else other.cause
        indices = np.minimum(self.indices, other.indices)
        return Tails(indices, cause, self.directions | other.directions)


def prior_indices(model: Model) -> FloatArray:
    """Those of each parameter's own prior, from its density far out. A bound counts as light.

    A power has the same index at any distance. One that grows, as a log-normal's does, is none.
    """
    spreads = np.minimum(np.nan_to_num(prior_spreads(model), nan=1.0, posinf=1.0), FARTHEST[0])
    indices = _indices_between(model, np.outer(FAR, spreads))
    farthest = _indices_between(model, np.outer(FARTHEST, np.ones(len(spreads))))
    keeps_growing = np.isfinite(farthest) & (farthest > indices + INDEX_ERROR)
    return np.where(np.isinf(model.bounds()) & (indices < LIGHT) & ~keeps_growing, indices, np.inf)


def _indices_between(model: Model, distances: FloatArray) -> FloatArray:
    """From the slope of each log prior on the log distance, between two rows of distances."""
    points = np.multiply.outer([-1, 1], distances)  # (side, distance, parameter)
    log_densities = np.zeros(points.shape)
    for parameter, place in model.parameters:
        if parameter.support.takes_scalar_priors:
            log_densities[..., place] = parameter.support.log_flat(points[..., place])
    for positions, distribution in model.joint.terms:
        log_densities[..., positions] = np.nan
        if not distribution.is_log_concave or not distribution.is_proper:
            own = distribution.logpdf(points[..., None, positions])
            log_densities[..., positions] = own[..., 0, :]
    fall = log_densities[:, 0] - log_densities[:, 1]
    return np.asarray(np.round(fall / np.log(distances[1] / distances[0]) - 1, DIGITS))


def tails_of_noise(model: Model) -> Tails:
    """Those of a linear regression, as its unknown noise sd grows and the coefficients with it.

    A flat coefficient has the sd's own index. One with a proper prior must be in that prior's tail
    as well, which adds its index.
    """
    of_sd = 2 * tail_index(model)
    of_coefficients = of_sd + np.maximum(prior_indices(model)[:, :-1], 0)
    indices = np.column_stack([of_coefficients, [np.inf, moment_orders(model)[-1]]])
    return Tails(np.where(indices < LIGHT, indices, np.inf), "the rows are too few")


def held_by_light_priors(model: Model, ridges: list[Ridge]) -> list[Ridge]:
    """The ridges, of which none is endless if it leads into a tail that is lighter than any power.

    A wide log-normal looks like a power for as far as a walk goes, and then ends it all the same.
    """
    if not any(ridge.is_endless for ridge in ridges):
        return ridges
    is_held = leads_into_light_prior(model, ridges)
    return [replace(own, is_endless=False) if held else own for own, held in zip(ridges, is_held)]


def leads_into_light_prior(model: Model, ridges: list[Ridge]) -> list[bool]:
    """For each ridge, whether it takes a parameter into a tail that is lighter than any power."""
    is_light_far_out = np.isinf(prior_indices(model)).all(axis=0) & ~model.is_improper
    is_light_at_zero = _is_light_at_zero(model)

    def leads(ridge: Ridge) -> bool:
        grows = _slope_at_end(ridge.distances) > LEAST_GROWTH
        vanishes = _slope_at_end(np.log(abs(ridge.values))) < -LEAST_GROWTH
        return bool(np.any(grows & is_light_far_out) or np.any(vanishes & is_light_at_zero))

    return [leads(ridge) for ridge in ridges]


def _is_light_at_zero(model: Model) -> BoolArray:
    """Marks the parameters whose prior vanishes there faster than any power."""
    ones = np.ones(model.parameters.size)
    _, near = _indices_between(model, np.outer(1 / FAR, ones))
    _, nearest = _indices_between(model, np.outer(1 / FARTHEST, ones))
    return np.asarray(nearest < near - INDEX_ERROR)


def tails_of_ridges(model: Model, ridges: list[Ridge]) -> Tails:
    """From how the mass falls as each parameter grows, at the ends of the ridges.

    No likelihood is taken to grow for ever. So a tail is no heavier than its proper prior's, but
    for the room that each flat parameter can add as it spreads.
    """
    indices = Tails.light(model.parameters.size).indices
    for ridge in ridges:
        if not ridge.is_endless or valley(ridge) is not None:
            continue
        own = _indices_at_end(ridge)
        if _is_level(ridge):  # also towards a bound, where no parameter grows
            is_own = np.arange(ridge.steps.dimension) == ridge.coordinate
            is_walked = model.transform.parameters_of(is_own)
            own[is_walked] = np.minimum(own[is_walked], 0)
        sides = (ridge.values[-1] > ridge.values[0]).astype(np.intp)
        every = np.arange(len(own))
        indices[sides, every] = np.minimum(indices[sides, every], own)
    of_priors = prior_indices(model)
    is_priors = (abs(indices - of_priors) < AS_PRIOR) & ~model.is_improper & (indices > 0)
    indices = np.where(is_priors, of_priors, indices)
    n_flat = np.count_nonzero(model.is_improper[: -1 if model.noise else None])
    indices = np.where(model.is_improper, indices, np.maximum(indices, of_priors - n_flat))
    return Tails(indices, "the fit is still good far from the mode")


def _slope_at_end(values: FloatArray) -> FloatArray:
    """Their change for each step, over a ridge's last steps, by least squares."""
    last = values[-LAST_STEPS:]
    steps = np.arange(len(last)) - (len(last) - 1) / 2
    return np.asarray(steps @ last / (steps @ steps))


def _is_level(ridge: Ridge) -> bool:
    """Whether the last steps, each of which doubles a distance, have stopped losing mass."""
    return bool(_slope_at_end(ridge.steps.log_masses) > -INDEX_ERROR * np.log(2))


def _indices_at_end(ridge: Ridge) -> FloatArray:
    """For each parameter, the fall in log mass over the growth in its log distance."""
    fall = -_slope_at_end(ridge.steps.log_masses)
    growth = _slope_at_end(ridge.distances)
    indices = np.where(growth > LEAST_GROWTH, fall / growth, np.inf)
    nearest = np.clip(np.round(indices), 0, 2)
    return np.where(abs(indices - nearest) < INDEX_ERROR, nearest, indices)


def valley(ridge: Ridge) -> int | None:
    """The step at which to cut a ridge off, if all that diverges along it lies beyond a valley.

    Under a proper prior a plateau has a finite mass, and is cut off only if that is negligible.
    """
    if not ridge.is_endless:
        return None
    log_masses = ridge.steps.log_masses
    log_shares = log_masses - np.maximum.accumulate(np.maximum(log_masses, 0))
    if not _is_level(ridge):
        orders = np.ceil(_indices_at_end(ridge))  # of each one's lowest moment that diverges
        if orders.min() > 2:
            return None
        most_beyond = np.maximum.accumulate(log_shares[::-1])[::-1]
        distances = ridge.distances[:, orders == orders.min()].max(axis=1)
        log_shares = most_beyond + orders.min() * distances
    is_deep = log_shares < NEGLIGIBLE
    if is_deep.any():
        return int(is_deep.argmax())
    is_low_plateau = _is_level(ridge) and ridge.fall > LOW and log_shares.min() < SHALLOW
    return int(log_shares.argmin()) if is_low_plateau else None


def last_step(ridge: Ridge) -> int | None:
    """Where to cut a ridge off: at a valley, or at its far end if next to no mass is left there.

    Beyond that end, round-off could give a user's density a false peak.
    """
    step = valley(ridge)
    if step is None and ridge.is_endless and ridge.steps.log_masses[-1] < NEGLIGIBLE:
        return -1
    return step
