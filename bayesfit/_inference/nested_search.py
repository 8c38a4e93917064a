"""The joint mode of a regression with auxiliary parameters, such as a dispersion.

The few auxiliary parameters climb the profile: the log density at the best coefficients for them.
The many coefficients keep their own solver, and with it exact zeros, sparse X and Dask. At the best
coefficients the profile's gradient is the partial one (the envelope theorem), so a gradient costs
no further descent.

Under a prior there can be a mode at each of two noise levels: a large one, at which the prior
decides the coefficients, and a small one, at which the data does. So a climb starts from each.
"""

from dataclasses import dataclass, field, replace
from functools import partial
from itertools import compress
from typing import NamedTuple

import numpy as np

from bayesfit._differences import LogDensity
from bayesfit._functions.linear import MOST_DENSE_COLUMNS
from bayesfit._functions.results import Estimate
from bayesfit._inference.climb import Maximum, climb, known_peak, merit
from bayesfit._inference.coefficients import find_coefficients
from bayesfit._inference.curves.objective import CurveObjective
from bayesfit._inference.maxima import error_steps_at, limits_of, surface_of
from bayesfit._inference.modes import (
    DIP,
    RIVAL,
    OtherModes,
    is_beyond_ridge,
    other_modes,
    totals,
    with_other_modes,
)
from bayesfit._inference.noise_modes import settled, with_best_noise
from bayesfit._inference.noise_search import without_mode
from bayesfit._inference.report import report
from bayesfit._inference.search import LOOSE, descend, search, where_data_is
from bayesfit._inference.starts import users_point
from bayesfit._inference.task import Task
from bayesfit._inference.vanishing_noise import without_noise
from bayesfit._model.conditional import Conditional
from bayesfit._model.model import Model
from bayesfit._model.noise import Noise
from bayesfit._numeric import FloatArray
from bayesfit.optimize import Result

MOST_RESTARTS = 3
"""Of the climb, when other starts for the coefficients find a higher mode at its end."""
MOST_RIVALS = 4
"""Of the coefficients' other modes there, from which climbs are made."""
FAILURES = 2
"""Of the descent. The first gives the noise its size, and the second the coefficients for that."""
SAME_LEVEL = 1.0
"""In widths. Auxiliary parameters this close to a mode's lead to no other noise level."""


class _Peak(NamedTuple):
    z: FloatArray
    """All the coordinates."""
    maximum: Maximum
    """Of the auxiliary ones."""
    is_mode: bool
    """False if the climb failed, ran away, or ended where the density is level."""


def mode(task: Task) -> Estimate:
    model, count = task.model, task.model.n_coefficients
    climbs = _Climbs(model, task.seed, jacobian=False)
    peaks = _peaks(climbs)
    z, maximum, _ = _highest(peaks)
    if _noise_vanishes(model, maximum):
        return without_mode(task)
    auxiliary = model.transform.constrain(z)[count:]
    descent = find_coefficients(task, auxiliary, found=climbs.search_at(z))
    estimate = report(model, replace(descent, others=OtherModes()), auxiliary)
    theta, flags = limits_of(model, z, maximum)
    value = np.append(estimate.value[0, :count], theta[count:])[None]
    diagnostic = estimate.diagnostic
    of_descent = estimate.flags
    if maximum.is_unbounded:
        value[0, np.isnan(theta)] = np.nan
        # In an exact fit the last descent can only stall in round-off, which is no failure.
        of_descent = tuple(own for own in of_descent if own.code != "stalled")
    if maximum.is_unbounded or not maximum.run.converged:
        diagnostic = replace(diagnostic, status=maximum.run.status)
    estimate = replace(estimate, value=value, flags=of_descent + flags, diagnostic=diagnostic)
    if model.joint.is_flat and count <= MOST_DENSE_COLUMNS:
        estimate = estimate.with_steps(error_steps_at(model, z, maximum, descent.n_unidentified))
    if maximum.is_unbounded:
        return without_noise(model, estimate)
    if descent.unidentified is not None:
        return estimate

    # A mode of the coefficients that is as high, and fits as well, is a twin of the joint one.
    best = model.transform.unconstrain(estimate.best[0])
    best[count:] = z[count:]
    costs = partial(_costs, model, False)
    beside = [np.append(point, z[count:]) for point in descent.others.points]
    twins = [own for own in beside if abs(np.diff(costs(np.array([best, own])))) < DIP]
    modes = sorted((own for own in peaks if own.is_mode), key=lambda own: -own.maximum.log_density)
    others = other_modes(costs, best, twins + [peak.z for peak in modes], peaks[0].z, DIP)
    return with_other_modes(model, estimate, others.map(model.transform.constrain))


def _noise_vanishes(model: Model, maximum: Maximum) -> bool:
    """Whether a stated prior lets Gaussian noise go to 0, as the rows are fitted exactly."""
    noise = model.noise
    if noise is None or noise.is_flat or not noise.n[0]:
        return False
    return bool(np.isneginf(maximum.limits[-1]) and noise.best(0.0).item() == 0)


def highest(model: Model, seed: int, *, jacobian: bool) -> tuple[FloatArray, Maximum]:
    """All the coordinates at the mode, and the maximum of the auxiliary ones."""
    z, maximum, _ = _highest(_peaks(_Climbs(model, seed, jacobian)))
    return z, maximum


def _highest(peaks: list[_Peak]) -> _Peak:
    """The earliest of those that are equally high."""
    top = max(merit(peak.maximum) for peak in peaks)
    return next((peak for peak in peaks if merit(peak.maximum) >= top - DIP), peaks[0])


def _costs(model: Model, jacobian: bool, points: FloatArray) -> FloatArray:
    return -model.log_density(points, jacobian=jacobian)


def _peaks(climbs: "_Climbs") -> list[_Peak]:
    """Where each climb ended, in the order of their starts."""
    model, count = climbs.model, climbs.model.n_coefficients
    users = users_point(model)
    coefficients = model.conditional().start if model.curve is None else model.curve.start
    usual = np.append(coefficients, model.starts()[0, count:])
    peaks = [climbs.climb_from(z) for z in (users, usual) if z is not None]
    # A user's absurd start can pass for an exact fit, since its climb never gets anywhere.
    if users is not None and not peaks[0].is_mode:
        del peaks[0]
    if peaks[0].maximum.is_unbounded:
        return peaks

    for z in climbs.noise_levels(peaks[-1].z) if model.coefficient_prior.terms else ():
        distances = [abs(z - peak.z)[count:] / peak.maximum.widths for peak in peaks]
        if min(own.max() for own in distances) > SAME_LEVEL:
            peaks.append(climbs.climb_from(z))
    for _ in range(0 if model.is_log_concave else MOST_RESTARTS):
        best = _highest(peaks)
        if best.maximum.is_unbounded:
            break
        peaks += map(climbs.climb_from, climbs.other_starts(best.z, peaks))
        if _highest(peaks) is best:
            break
    return peaks


@dataclass(frozen=True, eq=False)
class _Climbs:
    model: Model
    seed: int
    jacobian: bool
    searches: dict[bytes, tuple[Result, OtherModes]] = field(default_factory=dict)

    def search_at(self, z: FloatArray) -> tuple[Result, OtherModes]:
        """For the coefficients, from those of z and at its auxiliary parameters."""
        if z.tobytes() not in self.searches:
            model, start = self.model, z[: self.model.n_coefficients]
            self.searches[z.tobytes()] = search(model, _conditional(model, z), self.seed, start)
        return self.searches[z.tobytes()]

    def climb_from(self, z: FloatArray) -> _Peak:
        count = self.model.n_coefficients
        shortcut = self._settled(z)
        z = z if shortcut is None else shortcut
        profile = _Profile(self.model, self.jacobian, z[:count])
        surface = surface_of(self.model, profile.tangent, profile.coefficients_at)
        maximum = climb(surface, z[count:]) if shortcut is None else known_peak(surface, z[count:])
        z = np.append(profile.coefficients_at(maximum.z), maximum.z)
        is_mode = maximum.run.converged and profile.has_converged
        is_mode = is_mode and not maximum.is_unbounded and not np.isnan(maximum.limits).any()
        if is_mode and self.model.curve is not None:
            is_mode = CurveObjective.of(_conditional(self.model, z)).at(z[:count]).is_isolated
        return _Peak(z, maximum, is_mode)

    @property
    def _noise(self) -> Noise | None:
        """Gaussian noise, if it knows its own best value in the density that is climbed."""
        noise = self.model.noise
        return None if self.jacobian or noise is None or noise.scales_coefficients else noise

    def _settled(self, z: FloatArray) -> FloatArray | None:
        """The mode that such noise leads to. An exact fit or a bound is left to the climb."""
        model, transform = self.model, self.model.transform
        if self._noise is None:
            return None
        theta = settled(model, self._noise, transform.constrain(z), FAILURES)
        if theta is None:
            return None
        z = transform.unconstrain(theta)
        surface = surface_of(model, lambda auxiliary: model.log_density, lambda auxiliary: z[:-1])
        return z if np.isfinite(z).all() and not surface.is_unresolved(z[-1:]) else None

    def noise_levels(self, z: FloatArray) -> list[FloatArray]:
        """Starts at the coefficients that fit best and at the prior's centre, given a mode z."""
        model, count = self.model, self.model.n_coefficients
        objective = _conditional(model, z)
        if model.curve is None:
            starts = [where_data_is(model, objective, z[:count])]
        else:
            loose = replace(objective, prior_weight=LOOSE * objective.prior_weight)
            starts = [search(model, loose, self.seed)[0].x]
        centre = objective.prior.centre()[0]
        if model.curve is not None or centre.any():  # otherwise the usual start was there
            coordinates, flat = objective.cost.coordinates, objective.prior.improper
            theta = np.where(flat, coordinates.uncentre(z[:count]), centre)
            starts.append(np.where(flat, z[:count], coordinates.centre(theta)))
        possible = np.isfinite(totals(objective, np.array(starts)))
        return [self._suited(start, z) for start in compress(starts, possible)]

    def _suited(self, coefficients: FloatArray, z: FloatArray) -> FloatArray:
        """The coefficients with their best auxiliary parameters, which are sought from z's."""
        model, count = self.model, self.model.n_coefficients
        objective = _conditional(model, z)
        if self._noise is not None:
            theta = with_best_noise(model, self._noise, objective.uncentre(coefficients))
            suited = model.transform.unconstrain(theta)
            if np.isfinite(suited).all():
                return suited
        columns = np.arange(count, len(z))
        given = model.along(np.append(coefficients, z[count:]), columns, jacobian=self.jacobian)
        surface = surface_of(model, lambda auxiliary: given, lambda auxiliary: coefficients)
        return np.append(coefficients, climb(surface, z[count:]).z)

    def other_starts(self, z: FloatArray, known: list[_Peak]) -> list[FloatArray]:
        """The coefficients' modes at z's auxiliary parameters that are new, and high enough."""
        count = self.model.n_coefficients
        objective = _conditional(self.model, z)
        run, others = self.search_at(z)
        costs = partial(totals, objective)
        points = np.array([run.x, *others.points])
        points = points[costs(points) < run.cost + RIVAL * objective.weight][:MOST_RIVALS]

        def is_new(point: FloatArray) -> bool:
            ends = np.array([point, z[:count]])
            change = np.diff(costs(ends)).item() / objective.weight
            if abs(change) < DIP:  # the mode itself, or a twin
                return False
            return change > 0 or all(
                is_beyond_ridge(costs, point, peak.z[:count], DIP * objective.weight)
                for peak in known
            )

        return [np.append(point, z[count:]) for point in points if is_new(point)]


def _conditional(model: Model, z: FloatArray) -> Conditional:
    return model.conditional(model.transform.constrain(z)[model.n_coefficients :])


@dataclass
class _Profile:
    """Each descent for the coefficients starts where the last one ended."""

    model: Model
    jacobian: bool
    coefficients: FloatArray
    solved_at: FloatArray | None = None
    has_converged: bool = False

    def coefficients_at(self, auxiliary: FloatArray) -> FloatArray:
        if self.solved_at is None or not np.array_equal(auxiliary, self.solved_at):
            objective = _conditional(self.model, np.append(self.coefficients, auxiliary))
            run = descend(self.model, objective, self.coefficients)
            if np.isfinite(run.x).all():
                self.coefficients = run.x
            self.solved_at, self.has_converged = auxiliary, run.converged
        return self.coefficients

    def tangent(self, auxiliary: FloatArray) -> LogDensity:
        """The log density of the auxiliary coordinates, at the coefficients best for these."""
        z = np.append(self.coefficients_at(auxiliary), auxiliary)
        columns = np.arange(self.model.n_coefficients, len(z))
        return self.model.along(z, columns, jacobian=self.jacobian)
