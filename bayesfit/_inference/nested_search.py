"""The joint mode of a regression with auxiliary parameters, such as a dispersion.

The few auxiliary parameters climb the profile: the log density at the best coefficients for them.
The many coefficients keep their own solver, and with it exact zeros, sparse X and Dask. At the best
coefficients the profile's gradient is the partial one (the envelope theorem), so a gradient costs
no further descent.
"""

from dataclasses import dataclass, replace

import numpy as np

from bayesfit._differences import LogDensity
from bayesfit._functions.linear import MOST_DENSE_COLUMNS
from bayesfit._functions.results import Estimate
from bayesfit._inference.climb import Maximum, climb
from bayesfit._inference.coefficients import SAME_COST, find_coefficients
from bayesfit._inference.maxima import limits_of, standard_errors_at, surface_of
from bayesfit._inference.report import report
from bayesfit._inference.search import descend, search
from bayesfit._inference.task import Task
from bayesfit._model.conditional import Conditional
from bayesfit._model.model import Model
from bayesfit._numeric import FloatArray

MOST_RESTARTS = 3
"""Of the climb, when other starts for the coefficients find a higher mode at its end."""


def mode(task: Task) -> Estimate:
    model, count = task.model, task.model.n_coefficients
    z, maximum = highest(model, task.seed, jacobian=False)
    auxiliary = model.transform.constrain(z)[count:]
    descent = find_coefficients(task, auxiliary, start=z[:count])
    estimate = report(model, descent, auxiliary)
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
    if not model.joint.is_flat or count > MOST_DENSE_COLUMNS:
        return estimate
    return estimate.with_se(standard_errors_at(model, z, maximum, descent.n_unidentified))


def highest(model: Model, seed: int, *, jacobian: bool) -> tuple[FloatArray, Maximum]:
    """All the coordinates at the mode, and the maximum of the auxiliary ones."""
    count = model.n_coefficients
    start = model.starts()[0]
    profile = _Profile(model, jacobian, model.conditional().start)
    surface = surface_of(model, profile.tangent, profile.coefficients_at)
    maximum = climb(surface, start[count:])
    for _ in range(MOST_RESTARTS):
        is_final = model.is_log_concave or maximum.is_unbounded
        if is_final or not profile.finds_higher_mode(maximum.z, seed):
            break
        maximum = climb(surface, maximum.z)
    return np.append(profile.coefficients_at(maximum.z), maximum.z), maximum


@dataclass
class _Profile:
    """Each descent for the coefficients starts where the last one ended."""

    model: Model
    jacobian: bool
    coefficients: FloatArray
    solved_at: FloatArray | None = None

    def _conditional(self, auxiliary: FloatArray) -> Conditional:
        theta = self.model.transform.constrain(np.append(self.coefficients, auxiliary))
        return self.model.conditional(theta[self.model.n_coefficients :])

    def coefficients_at(self, auxiliary: FloatArray) -> FloatArray:
        if self.solved_at is None or not np.array_equal(auxiliary, self.solved_at):
            run = descend(self.model, self._conditional(auxiliary), self.coefficients)
            if np.isfinite(run.x).all():
                self.coefficients = run.x
            self.solved_at = auxiliary
        return self.coefficients

    def tangent(self, auxiliary: FloatArray) -> LogDensity:
        """The log density of the auxiliary coordinates, at the coefficients best for these."""
        z = np.append(self.coefficients_at(auxiliary), auxiliary)
        columns = np.arange(self.model.n_coefficients, len(z))
        return self.model.along(z, columns, jacobian=self.jacobian)

    def finds_higher_mode(self, auxiliary: FloatArray, seed: int) -> bool:
        """Search from several starts, and move to what is found if that is higher."""
        here, objective = self.coefficients_at(auxiliary), self._conditional(auxiliary)
        run, _ = search(self.model, objective, seed, here)
        if not run.cost < objective.total(here) - SAME_COST * objective.unit:
            return False
        self.coefficients = run.x
        return True
