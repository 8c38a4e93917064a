"""Models of a few bounded parameters: quadrature for one, and descent on request."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from bayesfit._distributions.base import ArrayDistribution
from bayesfit._distributions.grid import Grid
from bayesfit._distributions.symmetric import Normal
from bayesfit._functions.base import LikelihoodFunction
from bayesfit._functions.results import Diagnostic, Estimate, Evidence, Flag, Posterior
from bayesfit._inference.report import status_flags
from bayesfit._numeric import Array
from bayesfit.optimize import Solver, minimize

LogDensity = Callable[[Array], Array]


def improper(count: int, reason: Flag) -> Posterior:
    """One group's posterior, where there is none."""
    distribution = Normal(np.full((1, count), np.nan), np.nan)
    return Posterior(
        distribution,
        lambda: Evidence(np.full(1, np.nan)),
        (reason._replace(warn=True),),
        Diagnostic("none", "undefined"),
    )


def by_quadrature(
    log_density: LogDensity, prior: ArrayDistribution | None, marks: list[tuple[float, float]]
) -> Posterior:
    """The posterior of one parameter. `marks` are the places and widths that the data points to."""
    limits = (-np.inf, np.inf)
    if prior is not None:
        limits = (float(prior.support()[0]), float(prior.support()[1]))
        points = np.ravel(
            prior.quantile(np.array([0.001, 0.05, 0.25, 0.5, 0.75, 0.95, 0.999])[:, None, None])
        )
        marks = [*marks, *zip(points, np.gradient(points))]
    grid = Grid.of(log_density, limits, marks)
    if not np.isfinite(grid.log_normaliser):
        return improper(
            1,
            Flag(
                "improper_posterior",
                "The posterior is improper: its density has no finite integral.",
            ),
        )
    return Posterior(
        grid,
        lambda: Evidence(np.full(1, grid.log_normaliser)),
        (),
        Diagnostic("quadrature", "converged"),
    )


def scalar_posterior(function: LikelihoodFunction, prior: ArrayDistribution) -> Posterior:
    def log_density(x: Array) -> Array:
        return (function.log_likelihood(x[:, None, None]) + prior.joint_logpdf(x[:, None, None]))[
            :, 0
        ]

    mle, near = function.mle(), function.constrain(np.array([[0.0], [0.5]]))[:, 0]
    assert mle is not None
    return by_quadrature(
        log_density, prior, [(mle.value.item(), mle.se.item()), (near[0], near[1] - near[0])]
    )


def peak_of(posterior: Posterior) -> Estimate:
    mode, flags = posterior.distribution.mode(), posterior.flags
    if np.isnan(mode).any() and not flags:
        flags = (
            Flag(
                "no_unique_mode",
                "The posterior has no single highest point, so there is no MAP.",
                warn=True,
            ),
        )
    return Estimate(mode, np.nan, flags, replace(posterior.diagnostic, method="global scan"))


class _Unbounded:
    """-log posterior on the logit or log scale, with no Jacobian, so that the mode stays put.

    It is divided by its curvature, so that a textbook learning rate suits any amount of data.
    """

    n_rows, unit = 1, 1.0

    def __init__(self, function: LikelihoodFunction, log_prior: LogDensity) -> None:
        self.function, self.log_prior, self.weight = function, log_prior, 1.0

    def values(self, points: Array) -> Array:
        theta = self.function.constrain(points)[:, None]
        return (
            -np.nan_to_num(
                self.function.log_likelihood(theta) + self.log_prior(theta),
                nan=-np.inf,
                neginf=-np.inf,
                posinf=-np.inf,
            )[:, 0]
            / self.weight
        )

    def value(self, x: Array) -> float:
        return float(self.values(x[None])[0])

    def _around(self, x: Array, steps: list[float]) -> Array:
        points = x + np.array(steps)[:, None, None] * np.eye(len(x))
        return self.values(points.reshape(-1, len(x))).reshape(len(steps), -1)

    def gradient(self, x: Array) -> Array:
        a, b, c, d = self._around(x, [-2e-3, -1e-3, 1e-3, 2e-3])
        return (a - d + 8 * (c - b)) / 12e-3

    def batch_gradient(self, x: Array, rows: Array) -> Array:
        return self.gradient(x)

    def curvature(self, x: Array) -> Array:
        a, b, c = self._around(x, [-1e-2, 0, 1e-2])
        return abs(a - 2 * b + c) / 1e-4


def descend_to(
    function: LikelihoodFunction,
    log_prior: LogDensity,
    known: Estimate,
    solver: Solver,
    seed: int | None,
) -> Estimate:
    """The user's solver on one group. A mode that is on a bound, or absent, is left as `known`."""
    objective, start = _Unbounded(function, log_prior), np.zeros(function.n_free)
    if (
        not np.isfinite(known.value).all()
        or (np.isin(known.value, (0, 1)).any() and function.support in ("probability", "simplex"))
        or (known.value == 0).all()
    ):
        return known
    if (
        function.n_free == 1
    ):  # a prior of narrow support, or with two modes, needs a start near the top
        grid = np.linspace(-30, 30, 1201)[:, None]
        log_densities = objective.values(grid)
        best = int(log_densities.argmin())
        path = log_densities[min(best, 600) : max(best, 600) + 1]
        if not np.isfinite(log_densities[max(best - 1, 0) : best + 2]).all():
            return known
        start = (
            start
            if (np.diff(path) * (best - 600) <= 0).all() and np.isfinite(path).all()
            else grid[best]
        )
    end = minimize(objective, start).x
    objective.weight = (
        float(np.nanmax([objective.curvature(start), objective.curvature(end)])) or 1.0
    )
    tolerant = replace(solver, tol=1e-9) if solver.tol is None else solver
    run = minimize(objective, start, solver=tolerant, seed=seed, report=function.constrain)
    diagnostic = Diagnostic.of(replace(run, names=function.names))
    return Estimate(function.constrain(run.x)[None], np.nan, status_flags(run), diagnostic)
