"""The joint mode of a regression's coefficients and its unknown noise variance.

Given the coefficients, the best variance has a formula. Given the variance, the coefficients come
from a descent. A mode is a variance that leads back to itself. There can be several: a small one,
at which the data decides the coefficients, and a large one, at which the prior does.
"""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from bayesfit._functions.results import Estimate, Flag
from bayesfit._inference.coefficients import find_coefficients
from bayesfit._inference.report import Descent, absent, report, standard_errors
from bayesfit._inference.search import descend, search
from bayesfit._inference.task import Task
from bayesfit._model.model import Model
from bayesfit._model.noise import Noise
from bayesfit._numeric import FloatArray

NO_RESIDUAL = 1e-20
"""As a share of the total squares. Residuals this small are the round-off of an exact fit."""
NO_RESIDUAL_BY_DESCENT = 1e-17
"""The same for a descent without any prior, which stops at an optimality of 1e-9."""
SPARE_COLUMNS = 50
"""With twice the rows and this many more columns, least squares surely fits exactly."""
MARGIN = 1e-9
"""In log variance, by which the scan goes past its bounds, so that a mode on one is bracketed."""
LEAST_STRIDE = 0.3
"""Of the scan, in log variance. Two modes closer than this are of almost the same height."""
MOST_STRIDES = 60
"""Over a range so wide that it would take more, the strides grow."""
FEW_COEFFICIENTS = 3
"""With no more, a heavy-tailed prior can afford a search from several starts at each variance."""

EXACT_FIT = Flag(
    "exact_fit",
    "The model can fit y exactly, so with the noise unknown there is no MAP and no posterior. "
    "Give the likelihood sd=, let bf.tune estimate it, or put an InverseGamma on the noise "
    "variance with ByName.",
    warn=True,
)


def mode(task: Task) -> Estimate:
    model, noise = task.model, task.model.noise
    assert noise is not None
    # Under a flat prior, or one that scales with the noise, any variance gives the same mode.
    variance: float | None = 1.0
    if model.coefficient_prior.terms and not noise.scales_coefficients:
        variance = _variance_at_mode(model, noise)
    if variance is None:
        return absent(model, EXACT_FIT)
    descent = find_coefficients(task, np.array([variance]))
    squares = _squares(noise, descent)
    total_squares = 2 * descent.objective.cost.unit
    is_exact = bool(noise.n[0]) and noise.is_flat and squares <= NO_RESIDUAL * total_squares
    estimate = report(model, descent, noise.best(0.0 if is_exact else squares))
    if is_exact:
        exact = Flag("exact_fit", "The model fits y exactly, so the noise variance is zero.")
        estimate = replace(estimate, flags=(*estimate.flags, exact))
    if not model.joint.is_flat:
        return estimate
    return estimate.with_se(_standard_errors(model, descent, estimate.value[0, -1]))


def _squares(noise: Noise, descent: Descent) -> float:
    objective, z = descent.objective, descent.run.x
    if noise.scales_coefficients:
        return 2 * objective.value(z) / objective.data_weight
    return 2 * objective.cost.evaluate(z)[0]


def _standard_errors(model: Model, descent: Descent, variance: float) -> FloatArray:
    """The coefficients' use the unbiased variance, RSS / (n - p), as is the custom."""
    n = model.function.n[0]
    df = np.maximum(n - model.n_coefficients + descent.n_unidentified, 0)
    at_unit_noise = standard_errors(model, descent)
    return np.append(at_unit_noise * np.sqrt(variance * n / df), variance * np.sqrt(2 / n))


class _Point(NamedTuple):
    next_variance: float
    """T(v) = (RSS + 2 scale) / exponent, with the RSS of the coefficients that are best at v."""
    log_density: float


@dataclass
class _Profile:
    """The best coefficients at each variance, each descent starting where the last one ended."""

    model: Model
    noise: Noise
    start: FloatArray
    found: dict[float, _Point] = field(default_factory=dict)

    def __call__(self, variance: float) -> _Point:
        if variance not in self.found:
            self.found[variance] = self._solve(variance)
        return self.found[variance]

    def _solve(self, variance: float) -> _Point:
        model = self.model
        objective = model.conditional(np.array([variance]))
        is_small = model.function.is_log_concave and model.n_coefficients <= FEW_COEFFICIENTS
        if is_small or not self.found:
            run, _ = search(model, objective, 0, self.start)
        else:
            run = descend(model, objective, self.start)
        if np.isfinite(run.x).all():
            self.start = run.x
        rss = 2 * objective.cost.evaluate(self.start)[0]
        log_density = self.noise.log_profile(
            variance, objective.total(self.start) / objective.weight
        )
        return _Point(self.noise.best(rss).item(), log_density)


def _least_rss(model: Model, noise: Noise) -> float:
    """The least residual sum of squares of any coefficients, or a bound below it."""
    linear = model.linear
    if linear is not None and not linear.too_wide:
        surely_exact = model.n_coefficients >= 2 * linear.n[0] + SPARE_COLUMNS
        return 0.0 if surely_exact and not noise.is_flat else linear.least_squares.rss[0]
    objective = model.conditional(np.ones(1)).without_prior()
    cost = objective.cost
    rss = 2 * cost.evaluate(descend(model, objective, cost.start).x)[0]
    return rss if rss > NO_RESIDUAL_BY_DESCENT * cost.unit else 0.0


def _variance_at_mode(model: Model, noise: Noise) -> float | None:
    """None if the density is unbounded, since y can be fitted exactly as the variance vanishes."""
    least = noise.best(_least_rss(model, noise)).item()
    if not least > 0:
        return None
    objective = model.conditional(np.ones(1))
    most = noise.best(2 * objective.cost.evaluate(objective.start)[0]).item()
    profile = _Profile(model, noise, objective.start)
    modes = _fixed_points(profile, least, most) or [least]
    return max(modes, key=lambda variance: profile(variance).log_density)


def _fixed_points(profile: _Profile, least: float, most: float) -> list[float]:
    """The variances at which the posterior has a mode, by a scan from the largest down.

    A mode is a fixed point v = T(v). T rises with v, so it is one at which `excess`, the log of
    T(v) / v, goes from positive to negative as v grows.
    """
    from scipy.optimize import brentq

    def excess(log_variance: float) -> float:
        return float(np.log(profile(np.exp(log_variance)).next_variance) - log_variance)

    lowest = np.log(least) - MARGIN
    above = np.log(max(least, most)) + MARGIN
    excess_above = excess(above)
    while excess_above > 0:
        above += excess_above + LEAST_STRIDE
        excess_above = excess(above)
    stride = max(LEAST_STRIDE, (above - lowest) / MOST_STRIDES)
    modes = []
    while above > lowest - stride:
        # There is no fixed point between v and a smaller T(v), so the scan can skip there.
        below = above - max(stride, -excess_above)
        excess_below = excess(below)
        if excess_above <= 0 < excess_below:
            modes.append(float(np.exp(brentq(excess, below, above, xtol=1e-12))))
        above, excess_above = below, excess_below
    return modes
