"""Ridge regression, where the coefficients integrate out exactly at any noise variance.

What is left is the posterior of the noise alone, which quadrature gives under any prior. That of
the coefficients is then a mixture of Gaussians over it. With the noise known there is just one.
"""

from dataclasses import replace

import numpy as np

from bayesfit._distributions.grid import Grid
from bayesfit._functions.results import Diagnostic, Evidence, Posterior
from bayesfit._functions.ridge import RidgeSVD
from bayesfit._functions.ridge_posterior import NoisePosterior, RidgePosterior
from bayesfit._inference.posterior import noise_tails
from bayesfit._inference.task import Task
from bayesfit._model.model import Model
from bayesfit._model.noise import Landmarks, LogDensity, Noise
from bayesfit._numeric import FloatArray

NEGLIGIBLE = 1e-18
"""A share of the mass, or of the mean, that the mixture can do without."""
LONGEST_STEP = 0.25
"""In log variance. The trapezoid rule is then exact to round-off for a smooth function."""
FEWEST_NODES, MOST_NODES = 60, 2000
"""Of the mixture: enough for a narrow posterior, and a bound on the work for a very wide one."""
GAUSS_NODES, STEPS_IN_PANEL = 8, 4
"""A Gauss rule needs about twice the nodes of the trapezoid rule to be as accurate."""
LEAST_WIDTH = 1e-11
"""Of a peak on a bound, relative to the bound. It spans some 50,000 floats."""
MOST_HEIGHT = 1e14
"""Of a log density. Beyond it, round-off is no longer small beside the shape of the peak."""


def posterior(task: Task) -> Posterior:
    model, linear = task.model, task.model.linear
    assert linear is not None
    svd = RidgeSVD.of(linear, model.coefficient_prior)
    if model.noise is None:
        variances = np.array([linear.dispersion(np.zeros(0))])
        known = RidgePosterior(svd, variances, np.ones(1), None)
        return Posterior(known, lambda: Evidence(svd.log_evidence(variances)))
    grid = _noise_grid(model, model.noise, svd)
    of_noise = NoisePosterior(grid, model.noise.is_sd, noise_tails.moment_orders(model))
    return Posterior(
        RidgePosterior(svd, *_mixture_nodes(of_noise, model.noise), of_noise),
        lambda: Evidence(grid.log_normaliser),
        diagnostic=Diagnostic("quadrature over the noise", "converged"),
    )


def _noise_grid(model: Model, noise: Noise, svd: RidgeSVD) -> Grid:
    """The posterior of the model's last parameter, which is the sd or the variance."""

    def log_density(x: FloatArray) -> FloatArray:
        return svd.log_evidence(x**2 if noise.is_sd else x) + noise.log_stated(x)

    # The noise can peak where the columns explain all that they can, or where they explain nothing.
    fits = (
        (svd.count - np.count_nonzero(svd.singular), svd.rest),
        (svd.count, svd.rest + (svd.scores**2).sum()),
    )
    lower, upper = (bound[-1] for bound in model.bounds())
    landmarks = noise.landmarks(log_density, fits)
    if noise.is_conjugate:
        return Grid.of(log_density, (lower, upper), landmarks)
    return _resolved_grid(log_density, (lower, upper), landmarks)


def _resolved_grid(
    log_density: LogDensity, limits: tuple[float, float], landmarks: Landmarks
) -> Grid:
    """A prior can contradict the data so sharply that floats cannot resolve the peak between them.

    The log density is then divided until they can, which still leaves it a point for any purpose.
    """
    place, width = landmarks[0]
    is_on_bound = place in limits
    divisor = abs(log_density(np.array([place])).item()) / MOST_HEIGHT
    if is_on_bound:
        divisor = max(divisor, LEAST_WIDTH * place / width)
    if not 1 < divisor < np.inf:
        return Grid.of(log_density, limits, landmarks)
    grid = Grid.of(lambda x: log_density(x) / divisor, limits, [(place, width * divisor)])
    peak = np.array([place]) if is_on_bound else grid.quantile(0.5).ravel()
    height = log_density(peak).item()
    log_width = grid.log_normaliser - height / divisor - np.log(divisor)
    return replace(grid, log_normaliser=height + log_width)


def _mixture_nodes(posterior: NoisePosterior, noise: Noise) -> tuple[FloatArray, FloatArray]:
    """Few variances and weights that still integrate well, by a rule in the log of the noise.

    The trapezoid rule is best for a smooth density that dies away at both ends. Any other may have
    a bound or a kink, and gets Gauss rules on panels, each scaled to its exact mass.
    """
    grid = posterior.grid
    (x,), (mass,) = grid.points
    median = np.median(grid.quantile(0.5))
    ratio = posterior.variance(x / median)
    matters = np.maximum(mass, mass * ratio) > NEGLIGIBLE
    low, high = np.log([x[matters].min(), x[matters].max()])
    middle_fifth = np.ptp(np.log(grid.quantile(np.array([0.4, 0.6])[:, None, None])))
    longest = np.log(noise.as_parameter(np.exp(LONGEST_STEP)))
    step = min(longest, float(middle_fifth), (high - low) / FEWEST_NODES)
    count = min(MOST_NODES, int((high - low) / step) + 2)
    if noise.is_conjugate:
        nodes = np.exp(np.linspace(low, high, count))
        weights = np.exp(grid.logpdf(nodes)) * nodes
    else:
        panels = np.flatnonzero(matters.any(1))
        low, high = np.log(grid.edges[0, [panels[0], panels[-1] + 1]])
        nodes, weights = _gauss_panels(grid, np.linspace(low, high, count // STEPS_IN_PANEL + 2))
    return posterior.variance(nodes), weights / weights.sum()


def _gauss_panels(grid: Grid, log_edges: FloatArray) -> tuple[FloatArray, FloatArray]:
    points, rule = np.polynomial.legendre.leggauss(GAUSS_NODES)
    nodes = np.exp(log_edges[:-1, None] + np.diff(log_edges)[:, None] * (points + 1) / 2)
    shares = rule * nodes * np.exp(grid.logpdf(nodes))
    edges = np.exp(log_edges)
    below, above = grid.cdf(edges), grid.sf(edges)
    mass = np.where(below[1:] < 0.5, np.diff(below), -np.diff(above))  # from the nearer tail
    weights = shares * (mass / shares.sum(1))[:, None]
    return nodes[weights > 0], weights[weights > 0]
