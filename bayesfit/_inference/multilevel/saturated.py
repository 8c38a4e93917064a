"""The posterior of the sds and the noise, where the effects can fit nearly every row.

Ridge with about as many columns as rows is the usual case. The data then fixes the sd far better
than the noise, so in log(sd / sigma) and log sigma the posterior is a thin ridge with a bend. With
one sd it is straightened for a table, and with more it is left to the lattice rules.
"""

import numpy as np

from bayesfit._differences import LogDensity
from bayesfit._distributions.base import ArrayDistribution
from bayesfit._distributions.heavy_tailed import HeavyTailed
from bayesfit._distributions.tabulated import Tabulated
from bayesfit._inference.multilevel.problem import Problem
from bayesfit._inference.multilevel.straightened import LEAST_FALL, Straightened
from bayesfit._inference.multilevel.tails import Tails
from bayesfit.optimize._ascent import Peak
from bayesfit.parameters import POSITIVE

ROWS_PER_EFFECT = 2
"""With so many, the spare rows bound the noise before the ridge bends."""
VANISHING = np.array([20.0, 25.0])
"""Two distances below the peak in the noise's log, at which the noise no longer matters."""


def noise_can_vanish(problem: Problem, log_density: LogDensity, peak: Peak) -> bool:
    """Whether known sds alone account for y, so that the density is level as the noise vanishes."""
    function = problem.function
    if not function.known_sds or not function.auxiliary:
        return False
    points = np.tile(peak.point, (len(VANISHING), 1))
    points[:, -1] -= VANISHING
    near, far = log_density(points)
    return bool(far > near - LEAST_FALL)


def is_saturated(problem: Problem) -> bool:
    """If so, a plain table would miss the ridge."""
    function = problem.function
    has_few_rows = function.n[0] < ROWS_PER_EFFECT * function.factors.n_effects
    is_slanted = any(map(problem.natural.is_relative, range(function.n_sds)))
    return bool(function.auxiliary and is_slanted and has_few_rows)


def can_be_straightened(problem: Problem) -> bool:
    """Whether there is one sd, and a noise without bounds."""
    lower, upper = problem.model.bounds()
    return bool(problem.function.n_covariance == 1 and lower[-1] <= 0 and upper[-1] == np.inf)


def marginals(tails: Tails, found: Straightened) -> list[ArrayDistribution]:
    """Of the sd and of the noise, whose coordinate is `power` times log sigma."""
    function = tails.point.problem.linear
    assert function is not None
    power = 1 if function.reports_sd else 2
    values, log_density = found.inner_marginal(slope=power)
    logs = (values / power, log_density), found.inner_marginal()
    return [
        HeavyTailed.of(
            Tabulated(*own, POSITIVE.constrain, POSITIVE.unconstrain), tails.of_others[1, [j]]
        )
        for j, own in enumerate(logs)
    ]
