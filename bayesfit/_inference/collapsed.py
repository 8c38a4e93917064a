"""Ridge regression, where the coefficients integrate out exactly at any noise variance.

What is left is the posterior of the variance alone, which quadrature gives. That of the
coefficients is then a mixture of Gaussians over it. With the noise known there is just one.
"""

import numpy as np

from bayesfit._distributions.grid import Grid
from bayesfit._functions.results import Diagnostic, Evidence, Posterior
from bayesfit._functions.ridge import RidgeSVD
from bayesfit._functions.ridge_posterior import RidgePosterior
from bayesfit._inference.task import Task
from bayesfit._model.noise import Noise
from bayesfit._numeric import FloatArray

NEGLIGIBLE = 1e-18
"""A share of the mass, or of the mean, that the mixture can do without."""
LONGEST_STEP = 0.25
"""In log variance. The trapezoid rule is then exact to round-off for a smooth function."""
FEWEST_NODES, MOST_NODES = 60, 2000
"""Of the mixture: enough for a narrow posterior, and a bound on the work for a very wide one."""


def posterior(task: Task) -> Posterior:
    model, linear = task.model, task.model.linear
    assert linear is not None
    svd = RidgeSVD.of(linear, model.coefficient_prior)
    if model.noise is None:
        variances = np.array([linear.dispersion(np.zeros(0))])
        known = RidgePosterior(svd, variances, np.ones(1), None)
        return Posterior(known, lambda: Evidence(svd.log_evidence(variances)))
    noise = model.noise
    grid = Grid.of(
        lambda variance: svd.log_evidence(variance) + noise.log_prior(variance),
        (0, np.inf),
        _landmarks(svd, noise),
    )
    return Posterior(
        RidgePosterior(svd, *_mixture_nodes(grid), grid),
        lambda: Evidence(np.full(1, grid.log_normaliser)),
        diagnostic=Diagnostic("quadrature over the noise", "converged"),
    )


def _landmarks(svd: RidgeSVD, noise: Noise) -> list[tuple[float, float]]:
    """The variance can peak where the columns explain all that they can, or where nothing."""
    rows = svd.count + 2 * noise.shape.item()
    least_squares = svd.rest + 2 * noise.scale.item()
    all_squares = least_squares + (svd.scores**2).sum()
    variances = (
        least_squares / max(rows - np.count_nonzero(svd.singular), 1),
        all_squares / max(rows, 1),
    )
    return [(variance, variance * np.sqrt(2 / max(rows, 2))) for variance in variances]


def _mixture_nodes(noise: Grid) -> tuple[FloatArray, FloatArray]:
    """Few variances and weights that still integrate well: the trapezoid rule in log variance."""
    x, mass = noise.points
    median = np.median(noise.quantile(0.5))
    matters = x[np.maximum(mass, mass * x / median) > NEGLIGIBLE]
    low, high = np.log([matters.min(), matters.max()])
    middle_fifth = np.ptp(np.log(noise.quantile(np.array([0.4, 0.6])[:, None, None])))
    step = min(LONGEST_STEP, float(middle_fifth), (high - low) / FEWEST_NODES)
    count = min(MOST_NODES, int((high - low) / step) + 2)
    variances = np.exp(np.linspace(low, high, count))
    weights = np.exp(noise.logpdf(variances)) * variances
    return variances, weights / weights.sum()
