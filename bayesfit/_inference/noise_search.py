"""The joint mode of a regression's coefficients and its unknown noise variance.

Given the coefficients, the noise knows its best variance. Given the variance, the coefficients
come from a descent. A mode is a variance that leads back to itself. There can be several: a small
one, at which the data decides the coefficients, and a large one, at which the prior does.
"""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from bayesfit._functions.base import noise_mle
from bayesfit._functions.results import Estimate, Flag
from bayesfit._inference.coefficients import find_coefficients
from bayesfit._inference.report import Descent, absent, error_steps, report
from bayesfit._inference.search import descend, search
from bayesfit._inference.task import Task
from bayesfit._model.model import Model
from bayesfit._model.noise import Noise
from bayesfit._numeric import FloatArray
from bayesfit.optimize import L1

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
NO_MAP = Flag(
    "exact_fit",
    "The model can fit y exactly, and the prior lets the noise vanish, so the density has no "
    "highest point and there is no MAP. A prior that is zero at zero, such as LogNormal, "
    "gives one.",
    warn=True,
)
LEVEL_PRIOR = Flag(
    "no_unique_mode",
    "There is no data, and the noise's prior is level, so the noise has no MAP.",
    warn=True,
)


def mode(task: Task) -> Estimate:
    model, noise = task.model, task.model.noise
    assert noise is not None
    # Under a flat prior, or one that scales with the noise, any variance gives the same mode.
    variance: float | None = 1.0
    other_levels: list[FloatArray] = []
    if model.coefficient_prior.terms and not noise.scales_coefficients and _has_rows(noise):
        variance, other_levels = _variance_at_mode(model, noise)
    if variance is None:
        return absent(model, EXACT_FIT) if noise.is_flat else without_mode(task)
    descent = find_coefficients(task, noise.as_parameter(np.array([variance])))
    squares = _squares(noise, descent)
    total_squares = 2 * descent.objective.cost.unit
    is_exact = bool(noise.n[0]) and squares <= NO_RESIDUAL * total_squares
    is_exact = is_exact and noise.best(0.0).item() == 0
    best = noise.best(0.0 if is_exact else squares)
    estimate = report(model, descent.beside(other_levels), noise.as_parameter(best))
    if np.isnan(best).any() and not noise.n[0] and not noise.is_flat:
        estimate = replace(estimate, flags=(*estimate.flags, LEVEL_PRIOR))
    if is_exact:
        exact = Flag("exact_fit", "The model fits y exactly, so the noise variance is zero.")
        estimate = replace(estimate, flags=(*estimate.flags, exact))
    if not model.joint.is_flat:
        return estimate
    return estimate.with_steps(_error_steps(model, descent, best, noise.is_sd))


def _has_rows(noise: Noise) -> bool:
    """Without any, a stated prior alone decides the noise. A flat one still has no mode."""
    return noise.is_flat or bool(noise.n[0])


def without_mode(task: Task) -> Estimate:
    """There may still be a posterior, so this keeps a fair fit from which a sampler can start."""
    model = task.model
    lower, upper = (bound[-1] for bound in model.bounds())
    auxiliary = np.clip(model.auxiliary_start(), lower, upper)
    start = np.append(find_coefficients(task, auxiliary).coefficients, auxiliary)
    return replace(absent(model, NO_MAP), solution=start[None], predicts=False)


def _squares(noise: Noise, descent: Descent) -> float:
    objective, z = descent.objective, descent.run.x
    if noise.scales_coefficients:
        return 2 * objective.value(z) / objective.data_weight
    return 2 * objective.cost.evaluate(z)[0]


def _error_steps(model: Model, descent: Descent, variance: FloatArray, as_sd: bool) -> FloatArray:
    """The coefficients' use the unbiased variance, RSS / (n - p), as is the custom."""
    n = model.function.n
    df = np.maximum(n - model.n_coefficients + descent.n_unidentified, 0)
    at_unit_noise = error_steps(model, descent)
    _, of_noise = noise_mle(variance, n, as_sd)
    steps = np.pad(at_unit_noise * np.sqrt(variance * n / df), (0, 1))
    steps[-1, -1] = of_noise.item()
    return steps


class _Point(NamedTuple):
    next_variance: float
    """T(v): the best variance for the coefficients that are best at v."""
    log_density: float
    coefficients: FloatArray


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
        objective = model.conditional(self.noise.as_parameter(np.array([variance])))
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
        return _Point(self.noise.best(rss).item(), log_density, objective.uncentre(self.start))


def _least_rss(model: Model, noise: Noise) -> float:
    """The least residual sum of squares of any coefficients, or a bound below it."""
    linear = model.linear
    lower, upper = model.coefficient_prior.bounds()
    has_bounds = np.isfinite([lower, upper]).any()
    if linear is not None and not linear.too_wide:
        surely_exact = model.n_coefficients >= 2 * linear.n[0] + SPARE_COLUMNS
        rss = 0.0 if surely_exact and not noise.is_flat else linear.least_squares.rss[0]
        if rss > 0 or not has_bounds:  # otherwise the bounds may rule the exact fit out
            return rss
    bounds = L1(0.0, 0.0, lower, upper) if has_bounds else None
    objective = model.conditional(np.ones(1)).without_prior(bounds)
    cost = objective.cost
    rss = 2 * cost.evaluate(descend(model, objective, cost.start).x)[0]
    return rss if rss > NO_RESIDUAL_BY_DESCENT * cost.unit else 0.0


def _variance_at_mode(model: Model, noise: Noise) -> tuple[float | None, list[FloatArray]]:
    """That variance, and the coefficients at any other modes.

    It is None if the density is unbounded, since y can be fitted exactly as the variance vanishes.
    """
    least = noise.best(_least_rss(model, noise)).item()
    if not least > 0:
        return None, []
    objective = model.conditional(np.ones(1))
    most = noise.best(2 * objective.cost.evaluate(objective.start)[0]).item()
    profile = _Profile(model, noise, objective.start)
    modes = _fixed_points(profile, least, most) or [least]
    best, *others = sorted(modes, key=lambda variance: -profile(variance).log_density)
    return best, [profile(variance).coefficients for variance in others]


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
